using System;
using System.Diagnostics;
using System.Numerics;
using static Purview.Tests.Dice;

namespace Purview.Tests
{
    // The world of adapters/c/benches/field.rs, by the bulk calls.
    internal static class Field
    {
        private const int Entities = 100_000, Movers = 10_000, Clients = 500, Side = 316;

        public static void Measure()
        {
            using var schema = new Schema();
            var (kind, config) = (schema.AddComponent<(int, int, int, int)>("state"), Config.Station());
            (config.TierRanges, config.CompressAbove) = ((32.5f, 32.5f, 32.5f, 32.5f), 0);
            using var server = new Server(config, schema);
            var (map, movers, places, steps) = (server.SpawnMap(), new Entity[Movers], new Vector3[Movers], new Vector2[Movers]);
            var (sessions, acks, acked, times) = (new Session[Clients], new Ack[Clients], 0, new double[10]);
            for (var index = 0; index < Entities; index++)
            {
                var place = new Vector3(Roll(Side * 16) / 16f, Roll(Side * 16) / 16f, 0);
                var entity = server.Spawn(map, place);
                server.Set(entity, kind, (index, index, index, index));
                if (index < Movers)
                {
                    (movers[index], places[index], steps[index]) = (entity, place, new((Roll(21) - 10f) / 64, (Roll(21) - 10f) / 64));
                }
                if (index < Clients)
                {
                    server.Possess(sessions[index] = server.Connect(), entity, Viewer.Default);
                }
            }

            while (Console.ReadLine() != null)
            {
                var bytes = 0;
                foreach (ref var time in times.AsSpan())
                {
                    for (var index = 0; index < Movers; index++)
                    {
                        Walk(ref places[index].X, ref steps[index].X);
                        Walk(ref places[index].Y, ref steps[index].Y);
                    }
                    var start = Stopwatch.GetTimestamp();
                    server.Receive(sessions.AsSpan(0, acked), acks.AsSpan(0, acked));
                    server.SetPositions(movers, places);
                    foreach (var frame in server.Tick())
                    {
                        bytes += frame.Bytes.Length;
                    }
                    time = Stopwatch.GetElapsedTime(start).TotalMilliseconds;

                    for (acked = 0; acked < Clients; acked++)
                    {
                        acks[acked] = Ack.Of(server.GetFrame(sessions[acked]));
                    }
                }
                Array.Sort(times);
                Console.WriteLine($"{times[5]} {bytes}");
            }
        }

        private static void Walk(ref float place, ref float step)
        {
            step *= place + step is >= 0 and <= Side ? 1 : -1;
            place += step;
        }
    }
}
