using System;
using System.Diagnostics;
using System.Net;
using System.Numerics;
using System.Threading;

namespace Purview.Tests
{
    internal static class Checks
    {
        private static readonly byte[] Token = { 1, 2, 3 };

        public static void AMistakeThrowsWithItsCause()
        {
            using var schema = new Schema();
            var health = schema.AddComponent<int>("health");
            using var server = new Server(Config.Station(), schema);
            using var replica = new Replica(schema);
            var (thing, session) = (server.Spawn(server.SpawnMap(), Vector3.Zero), server.Connect());

            Throws(Status.StaleHandle, "77v0", () => server.SetPosition(new Entity(77), Vector3.Zero));
            Throws(Status.WrongLength, "must be 1", () => server.SetPositions(new[] { thing }, new Vector3[2]));
            Throws(Status.WrongLength, "must be 4", () => server.Set(thing, new Component<long>(health), 1));
            Throws(Status.WrongLength, "struct_size", () => server.Possess(session, thing, default));
            Throws(Status.InvalidArgument, "PurviewTargetType", () => server.Force(thing, default));
            Throws(Status.InvalidArgument, "\"health\"", () => schema.AddBytesComponent("health"));
            Throws(Status.InvalidArgument, "U+0000", () => schema.AddBytesComponent("a\0b"));
            Throws(Status.InvalidArgument, "not a sense", () => Signal.Sight(1).With((Sense)8, 1));
            Throws(Status.InvalidArgument, "threads", () => _ = new Server(Config.Station(), schema, -1));
            Throws(Status.Limit, "rates", () => Config.Station().SetRates(new (float, uint)[9]));
            Throws(Status.BadPacket, "frame", () => replica.Apply(Token));
            Throws(Status.BadPacket, "61", () => _ = new Ack(new byte[61]));
            Throws(Status.Io, "missing.pem", () => Connector.FromPemFile("missing.pem"));
        }

        public static void ADisposedObjectIsNotReached()
        {
            using var schema = new Schema();
            var server = new Server(Config.Station(), schema, threads: 2);
            server.Dispose();
            server.Dispose();

            Assert(Catch(() => server.SpawnMap()) is ObjectDisposedException);
        }

        public static void AWrongTokenIsRefusedWithTheReason()
        {
            using var game = new NetworkGame(new byte[] { 9 });

            game.Until(() => game.Ended != null);

            Assert(game.Ended == (Disconnect.Refused, "refused: nø"));
        }

        public static void AClientPlaysOverQuicWithoutGarbage()
        {
            using var game = new NetworkGame(Token);
            game.Until(() => game.Drawn.X > 1 && game.Barks > 10);

            var (before, barks) = (GC.GetAllocatedBytesForCurrentThread(), game.Barks);
            for (var tick = 0; tick < 30; tick++)
            {
                game.Step();
            }
            var garbage = GC.GetAllocatedBytesForCurrentThread() - before;

            Assert(garbage == 0 && game.Barks > barks && game.Health == 100);
            Assert(game.Host.GetLinkStats(game.Session).BytesSent > 0 && game.Client.GetLinkStats().BytesReceived > 0);
            Assert(game.Client.GetResumeToken().Length > 0);
            game.Host.Kick(game.Session, "bye");
            game.Until(() => game.Ended != null);
            Assert(game.Ended == (Disconnect.Kicked, "kicked: bye"));
        }

        private static void Assert(bool holds)
        {
            if (!holds)
            {
                throw new InvalidOperationException("A check has failed.");
            }
        }

        private static void Throws(Status status, string words, Action call) =>
            Assert(Catch(call) is PurviewException error && error.Status == status && error.Message.Contains(words));

        private static Exception? Catch(Action call)
        {
            try
            {
                call();
                return null;
            }
            catch (Exception error)
            {
                return error;
            }
        }

        private sealed class NetworkGame : IDisposable
        {
            public readonly Host Host;
            public readonly Client Client;
            public Session Session;
            public Vector3 Drawn;
            public int Barks, Health;
            public (Disconnect, string)? Ended;

            private readonly Stopwatch clock = Stopwatch.StartNew();
            private readonly Server server;
            private readonly Replica replica = new();
            private readonly Component<int> health;
            private readonly EventKind bark;
            private readonly Entity hero;
            private Vector3 position;
            private bool hasJoined;

            public NetworkGame(byte[] token)
            {
                using var schema = new Schema();
                (health, bark) = (schema.AddComponent<int>("health"), schema.AddEvent("bark", Delivery.Reliable));
                server = new(Config.Station(), schema);
                hero = server.Spawn(server.SpawnMap(), position);
                using var identity = Identity.Generate("localhost", forBrowsers: true);
                var options = new NetworkOptions { Grace = TimeSpan.FromMinutes(1), Origins = { "https://example.com" } };
                Host = new(new(IPAddress.Loopback, 0), identity, options);
                using var connector = Connector.FromCertificate(identity.GetCertificate());
                Client = connector.Connect(Host.Address, "localhost", token);
                replica.Interpolate(60);
            }

            public void Until(Func<bool> isDone)
            {
                while (!isDone())
                {
                    Assert(clock.Elapsed < TimeSpan.FromMinutes(2));
                    Step();
                }
            }

            public void Step()
            {
                Serve();
                Thread.Sleep(16);
                Play();
            }

            public void Dispose()
            {
                Client.Dispose();
                Host.Dispose();
                replica.Dispose();
                server.Dispose();
            }

            private void Serve()
            {
                foreach (var happened in Host.Poll(server))
                {
                    switch (happened.Type)
                    {
                        case NetworkEventType.Request when Host.HasToken(happened.Request, Token):
                            server.Possess(Session = Host.Admit(happened.Request, server)!.Value, hero, Viewer.Default);
                            break;
                        case NetworkEventType.Request:
                            Host.Refuse(happened.Request, "nø");
                            break;
                        case NetworkEventType.Message:
                            server.SetPosition(hero, position += happened.Read<Vector3>());
                            break;
                    }
                }
                server.Set(hero, health, 100);
                server.Emit(hero, bark, 7);
                server.Tick();
                Host.SendFrames(server);
            }

            private void Play()
            {
                foreach (var happened in Client.Poll())
                {
                    switch (happened.Type)
                    {
                        case NetworkEventType.Joined:
                            hasJoined = true;
                            break;
                        case NetworkEventType.Frame:
                            for (var applied = replica.Apply(happened.Data, clock.Elapsed); applied.IsNew; applied = replica.CatchUp(clock.Elapsed))
                            {
                                foreach (var heard in applied.Events)
                                {
                                    Barks += heard.Source == hero && heard.Read<int>() == 7 ? 1 : 0;
                                }
                                Health = replica.Get(hero, health) ?? 0;
                            }
                            break;
                        case NetworkEventType.Disconnected:
                            (hasJoined, Ended) = (false, (happened.Cause, happened.Text));
                            break;
                    }
                }
                foreach (var pose in replica.Advance(clock.Elapsed).Poses)
                {
                    Drawn = pose.Entity == hero ? pose.Position : Drawn;
                }
                if (hasJoined)
                {
                    Client.SendAck(replica);
                    Client.Send(Delivery.Unreliable, Vector3.UnitX / 8);
                }
            }
        }
    }
}
