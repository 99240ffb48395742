using System;
using System.Linq;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Text;
using static Purview.Tests.Dice;

namespace Purview.Tests
{
    // Plays the scripted game of adapters/c/tests/game.rs, and prints the same.
    internal static class Game
    {
        private const int Things = 300, Movers = 40;

        public static void Play()
        {
            using var schema = new Schema();
            var health = schema.AddComponent<uint>("health");
            var secret = schema.AddComponent<uint>("secret", Audience.Owner);
            var orders = schema.AddComponent<uint>("orders", Audience.Team);
            var name = schema.AddBytesComponent("name");
            var target = schema.AddLinkComponent("target");
            var bark = schema.AddEvent("bark", Delivery.Unreliable, 0.5f);
            var chat = schema.AddEvent("chat", Delivery.Reliable);
            schema.AddTeleportEvent();
            var ghosts = schema.AddLayer("ghosts");
            schema.SetWeight(name, 0.5f, Senses.Sight);
            schema.SetVersion(health, 2);
            schema.SetVersion(chat, 3);

            var config = Config.Station();
            (config.Run, config.FirstTick, config.Margin) = (7, 100, 1);
            config.SetVagueStep(Sense.Hearing, 4);
            config.SetRates((10, 2));
            using var server = new Server(config, schema);
            using var replica = new Replica(schema);
            replica.Interpolate(32);

            var map = server.SpawnMap();
            var ship = server.SpawnGrid(map, new(4, 0, 0));
            var things = new Entity[Things];
            for (var index = 0; index < Things; index++)
            {
                var thing = things[index] = server.Spawn(index % 3 == 0 ? ship : map, Place());
                server.SetBytes(thing, name, Encoding.ASCII.GetBytes("abcdefgh"[..(index % 8)]));
                switch (index % 10)
                {
                    case 1: server.SetSignal(thing, Signal.Sight(6).With(Sense.Hearing, 18)); break;
                    case 2: server.SetMask(thing, ghosts); break;
                    case 3: server.SetPriority(thing, true); break;
                    case 4: server.SetAnchored(thing, true); break;
                    case 5: server.SetExtent(thing, 9); break;
                    case 6: server.SetImportance(thing, 4); break;
                }
            }
            server.SetOpaque(map, 2, 1, true);
            var wall = server.AddWall(map, new(-3, -9, -1), new(-2, 9, 3));
            var (alice, bob, carol) = (server.Connect(), server.Connect(), server.Connect());
            var (team, board, hero) = (server.CreateGroup(), server.SpawnInNullSpace(), server.Spawn(map, Vector3.Zero));
            var listener = Viewer.Default.WithSense(Sense.Hearing, 30).WithStrength(Sense.Hearing, 1.5f);
            server.Possess(alice, hero, listener);
            server.Possess(bob, things[7], Viewer.Default.WithMask(Mask.Default | ghosts).WithScale(0.5f).WithOffset(new(1, 2, 0)));
            server.AddCamera(carol, things[8], Viewer.Default.WithVerticalRange(1, 2));
            server.Join(carol, team);
            server.AddGroupViewer(team, things[9], Viewer.Default);
            server.AddWatcher(things[10], listener);
            server.SetOwner(hero, alice);
            server.SetTeam(things[9], team);
            server.SetAudience(things[9], Audience.Team);
            server.Set(hero, secret, 42u);
            server.Set(things[9], orders, 43u);
            server.LendSecrets(alice, bob);
            server.Force(board, Target.Everyone);
            server.AddOverride(things[50], team);
            server.AddLimitedOverride(things[60], alice, new[] { health.Kind });
            server.SetBudget(carol, 20, 10, 400);

            for (uint tick = 0; tick < 120; tick++)
            {
                var movers = things.AsSpan((int)Roll(200), Movers);
                server.SetPositions(movers, Enumerable.Range(0, Movers).Select(_ => Place()).ToArray());
                server.SetMany<uint>(movers, health, Enumerable.Range(0, Movers).Select(_ => Roll(100)).ToArray());
                server.SetPositions(new[] { hero }, new[] { new Vector2(tick / 16f, 1) });
                server.SetRotations(new[] { ship }, new[] { tick / 64f });
                server.SetLinks(hero, target, movers[..3]);
                server.Emit(movers[0], bark, tick, except: bob);
                server.EmitAt(map, Place(), Signal.Sight(15), chat, Encoding.ASCII.GetBytes("hi"), to: alice);
                server.SetNote(alice, BitConverter.GetBytes(tick));
                switch (tick)
                {
                    case 20:
                        server.SetParent(things[290], hero, Vector3.Zero);
                        server.SetParent(things[291], hero, Vector3.UnitX);
                        server.SetConcealed(things[290], true);
                        server.SetPart(things[291], true);
                        server.SetParent(things[292], null, Vector3.Zero);
                        server.SetPoses(things.AsSpan(293, 1), new[] { new Vector3(1, 2, 0.5f) }, new[] { new Quaternion(0.5f, 0.5f, 0.5f, 0.5f) });
                        server.MarkTeleport(things[293]);
                        break;
                    case 60:
                        Console.WriteLine($"despawned {server.Despawn(things[294]).Length}");
                        server.RemoveWall(wall);
                        server.RemoveComponent(hero, secret);
                        server.ClearSignal(things[11]);
                        server.EndLoan(alice, bob);
                        server.Unforce(board, Target.Everyone);
                        server.RemoveOverride(things[50], team);
                        server.RemoveLimitedOverride(things[60], alice);
                        server.RemoveCamera(carol, things[8]);
                        server.ClearBudget(carol);
                        config = server.GetConfig();
                        config.Peek = 0.25f;
                        server.SetConfig(config);
                        break;
                    case 90:
                        server.RemoveGroupViewer(team, things[9]);
                        server.Leave(carol, team);
                        server.RemoveGroup(team);
                        server.Unpossess(bob);
                        replica.RequestRestart();
                        break;
                }

                var now = TimeSpan.FromTicks(tick * TimeSpan.TicksPerSecond / 32);
                foreach (var frame in server.Tick())
                {
                    Console.WriteLine($"frame {frame.Session.Bits} {Hex(frame.Bytes)}");
                    if (frame.Session == alice && tick % 7 != 3)
                    {
                        Apply(replica, frame.Bytes, now);
                    }
                }
                Console.WriteLine($"moving {replica.Advance(now).Poses.Length}");
                var ack = replica.GetAck().WriteTo(new byte[Ack.MaxLength]);
                Console.WriteLine($"ack {Hex(ack)}");
                server.Receive(alice, ack);
                server.Receive(new[] { bob, carol }, new[] { Ack.Of(server.GetFrame(bob)), Ack.Of(server.GetFrame(carol)) });
            }

            Console.WriteLine($"why {server.Explain(alice, things[2])}");
            Console.WriteLine($"why {server.Explain(alice, things[4], name)}");
            Console.WriteLine($"watched {server.GetWatched(things[10]).Length}");
            foreach (var entity in replica.GetPresent().ToArray().OrderBy(entity => entity.Bits))
            {
                var state = replica.GetState(entity);
                var numbers = Hex(state.Position) + Hex(state.Rotation) + Hex(state.Orientation) + Hex(replica.GetMapPose(entity).Position);
                var points = replica.Get(entity, health) is uint value ? Hex(value) : "";
                replica.TryGetBytes(entity, name, out var called);
                var (parent, links) = (state.Parent?.Bits ?? ulong.MaxValue, Hex(MemoryMarshal.AsBytes(replica.GetLinks(entity, target))));
                Console.WriteLine($"entity {entity.Bits} {parent} {state.Tick} {(int)state.Senses} {numbers} {points} {Hex(called)} {links}");
            }
        }

        private static void Apply(Replica replica, ReadOnlySpan<byte> frame, TimeSpan now)
        {
            for (var applied = replica.Apply(frame, now); applied.IsNew; applied = replica.CatchUp(now))
            {
                var payloads = "";
                foreach (var happened in applied.Events)
                {
                    payloads += Hex(happened.Payload);
                }
                Console.WriteLine($"applied {applied.Changes.Length} {payloads} {Hex(applied.Note)}");
            }
        }

        private static Vector3 Place() => new(Roll(640) / 16f - 20, Roll(640) / 16f - 20, 0);

        private static string Hex(ReadOnlySpan<byte> bytes) => Convert.ToHexString(bytes).ToLowerInvariant();

        private static string Hex<T>(T value) where T : unmanaged => Hex(MemoryMarshal.AsBytes<T>(new[] { value }));
    }
}
