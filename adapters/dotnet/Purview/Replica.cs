using System;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>A client's copy of what its session may know. It serves one session.</summary>
    public sealed unsafe class Replica : IDisposable
    {
        internal readonly ReplicaHandle Handle;

        /// <summary>Makes a replica that holds nothing.</summary>
        public Replica(Schema schema) => Check(purview_replica_new(schema.Handle, out Handle));

        /// <summary>Makes one that takes its kinds from the server's frames. It needs protocol 2.</summary>
        public Replica() => Check(purview_replica_new_without_schema(out Handle));

        /// <summary>Applies a frame whole, or not at all. Only interpolation uses the time at which it arrived, on the client's own clock.</summary>
        public Applied Apply(ReadOnlySpan<byte> frame, TimeSpan now = default)
        {
            var applied = new PurviewApplied { struct_size = SizeOf<PurviewApplied>() };
            fixed (byte* bytes = frame)
            {
                Check(purview_replica_apply(Handle, bytes, frame.Count(), now.TotalSeconds, &applied));
            }
            return new(applied);
        }

        /// <summary>Applies the next frame that came early. Call it after <see cref="Apply"/> for as long as the result is new.</summary>
        public Applied CatchUp(TimeSpan now = default)
        {
            var applied = new PurviewApplied { struct_size = SizeOf<PurviewApplied>() };
            Check(purview_replica_catch_up(Handle, now.TotalSeconds, &applied));
            return new(applied);
        }

        /// <summary>Gives what to send to the server, once a tick.</summary>
        public Ack GetAck()
        {
            Ack ack;
            Check(purview_replica_ack(Handle, &ack.Raw));
            return ack;
        }

        /// <summary>Asks in its acks to be sent everything afresh.</summary>
        public void RequestRestart() => Check(purview_replica_request_restart(Handle));

        /// <summary>Finds a kind of component by its name.</summary>
        public ComponentKind FindComponent(string name)
        {
            uint index;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_replica_find_component(Handle, text, &index));
            }
            return new(index);
        }

        /// <summary>Finds a kind of event by its name.</summary>
        public EventKind FindEvent(string name)
        {
            uint index;
            fixed (byte* text = Utf8(name))
            {
                Check(purview_replica_find_event(Handle, text, &index));
            }
            return new(index);
        }

        /// <summary>Tells what it has of an entity.</summary>
        public Presence GetPresence(Entity entity)
        {
            PurviewPresence presence;
            Check(purview_replica_presence(Handle, entity.Bits, &presence));
            return (Presence)presence;
        }

        /// <summary>Lends the present entities, in no set order, until the next frame.</summary>
        public ReadOnlySpan<Entity> GetPresent()
        {
            PurviewEntities present;
            Check(purview_replica_present(Handle, &present));
            return present.Span;
        }

        /// <summary>Gives the state of an entity that is present or detached.</summary>
        public EntityState GetState(Entity entity)
        {
            var state = new PurviewEntityState { struct_size = SizeOf<PurviewEntityState>() };
            Check(purview_replica_entity(Handle, entity.Bits, &state));
            return new(state);
        }

        /// <summary>Gives the value of a component, if the entity has it.</summary>
        public T? Get<T>(Entity entity, Component<T> component) where T : unmanaged
        {
            T? value = TryGetBytes(entity, component, out var bytes) ? Read<T>(bytes) : null;
            GC.KeepAlive(Handle);
            return value;
        }

        /// <summary>Lends the bytes of a component, until the next frame.</summary>
        public bool TryGetBytes(Entity entity, ComponentKind kind, out ReadOnlySpan<byte> value)
        {
            PurviewBytes bytes;
            Check(purview_replica_component(Handle, entity.Bits, kind.Index, &bytes));
            value = new(bytes.data, (int)bytes.length);
            return bytes.data != null;
        }

        /// <summary>Lends an entity's links of one kind, until the next frame.</summary>
        public ReadOnlySpan<Entity> GetLinks(Entity entity, ComponentKind kind)
        {
            PurviewEntities targets;
            Check(purview_replica_links(Handle, entity.Bits, kind.Index, &targets));
            return targets.Span;
        }

        /// <summary>Has it keep poses for drawing between ticks. Call it before the first frame. The last two are in seconds.</summary>
        public void Interpolate(double tickRate, double extrapolation = 0.2, double longestDelay = 0.5) =>
            Check(purview_replica_interpolate(Handle, tickRate, extrapolation, longestDelay));

        /// <summary>Moves the clock on. Call it once for each picture.</summary>
        public Picture Advance(TimeSpan now)
        {
            var picture = new PurviewPicture { struct_size = SizeOf<PurviewPicture>() };
            Check(purview_replica_advance(Handle, now.TotalSeconds, &picture));
            return new(picture);
        }

        /// <summary>Gives where to draw a present entity, within its parent.</summary>
        public EntityPose GetPose(Entity entity)
        {
            PurviewPose pose;
            Check(purview_replica_pose(Handle, entity.Bits, &pose));
            return new(pose);
        }

        /// <summary>The same on its map, for a game without a scene tree.</summary>
        public EntityPose GetMapPose(Entity entity)
        {
            PurviewPose pose;
            Check(purview_replica_map_pose(Handle, entity.Bits, &pose));
            return new(pose);
        }

        /// <inheritdoc/>
        public void Dispose() => Handle.Dispose();
    }
}
