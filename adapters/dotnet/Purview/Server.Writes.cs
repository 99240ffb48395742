using System;
using System.Numerics;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    public sealed unsafe partial class Server
    {
        /// <summary>Moves an entity within its parent.</summary>
        public void SetPosition(Entity entity, Vector3 position) =>
            Check(purview_server_set_positions(Handle, (ulong*)&entity, 1, (PurviewVector*)&position, 1));

        /// <summary>The same on the ground.</summary>
        public void SetPosition(Entity entity, Vector2 position) =>
            Check(purview_server_set_ground_positions(Handle, (ulong*)&entity, 1, (float*)&position, 2));

        /// <summary>Moves many entities in one call, or on an error none.</summary>
        public void SetPositions(ReadOnlySpan<Entity> entities, ReadOnlySpan<Vector3> positions)
        {
            fixed (Entity* ids = entities)
            fixed (Vector3* values = positions)
            {
                Check(purview_server_set_positions(Handle, (ulong*)ids, entities.Count(), (PurviewVector*)values, positions.Count()));
            }
        }

        /// <summary>The same on the ground.</summary>
        public void SetPositions(ReadOnlySpan<Entity> entities, ReadOnlySpan<Vector2> positions)
        {
            fixed (Entity* ids = entities)
            fixed (Vector2* values = positions)
            {
                Check(purview_server_set_ground_positions(Handle, (ulong*)ids, entities.Count(), (float*)values, 2 * positions.Count()));
            }
        }

        /// <summary>Turns an entity about the up axis, to an angle in radians.</summary>
        public void SetRotation(Entity entity, float rotation) =>
            Check(purview_server_set_rotations(Handle, (ulong*)&entity, 1, &rotation, 1));

        /// <summary>Turns many entities, or on an error none.</summary>
        public void SetRotations(ReadOnlySpan<Entity> entities, ReadOnlySpan<float> rotations)
        {
            fixed (Entity* ids = entities)
            fixed (float* values = rotations)
            {
                Check(purview_server_set_rotations(Handle, (ulong*)ids, entities.Count(), values, rotations.Count()));
            }
        }

        /// <summary>Gives an entity a position and an orientation.</summary>
        public void SetPose(Entity entity, Vector3 position, Quaternion orientation) =>
            Check(purview_server_set_poses(Handle, (ulong*)&entity, 1, (PurviewVector*)&position, 1, (PurviewQuaternion*)&orientation, 1));

        /// <summary>The same for many, or on an error for none.</summary>
        public void SetPoses(ReadOnlySpan<Entity> entities, ReadOnlySpan<Vector3> positions, ReadOnlySpan<Quaternion> orientations)
        {
            fixed (Entity* ids = entities)
            fixed (Vector3* places = positions)
            fixed (Quaternion* turns = orientations)
            {
                Check(purview_server_set_poses(Handle, (ulong*)ids, entities.Count(), (PurviewVector*)places, positions.Count(),
                    (PurviewQuaternion*)turns, orientations.Count()));
            }
        }

        /// <summary>Says that an entity's move in this tick is a jump, which clients do not interpolate.</summary>
        public void MarkTeleport(Entity entity) => Check(purview_server_mark_teleport(Handle, entity.Bits));

        /// <summary>Sets a component. An equal value is no change, and sends nothing.</summary>
        public void Set<T>(Entity entity, Component<T> component, T value) where T : unmanaged => SetBytes(entity, component, BytesOf(&value));

        /// <summary>Sets a component of many entities, or on an error of none.</summary>
        public void SetMany<T>(ReadOnlySpan<Entity> entities, Component<T> component, ReadOnlySpan<T> values) where T : unmanaged
        {
            fixed (Entity* ids = entities)
            fixed (T* first = values)
            {
                Check(purview_server_set_components(Handle, (ulong*)ids, entities.Count(), component.Kind.Index, SizeOf<T>(),
                    first, values.Count() * SizeOf<T>()));
            }
        }

        /// <summary>Sets a component from its bytes.</summary>
        public void SetBytes(Entity entity, ComponentKind kind, ReadOnlySpan<byte> value)
        {
            fixed (byte* bytes = value)
            {
                Check(purview_server_set_component(Handle, entity.Bits, kind.Index, bytes, value.Count()));
            }
        }

        /// <summary>Sets the entities that a kind of link holds.</summary>
        public void SetLinks(Entity entity, ComponentKind kind, ReadOnlySpan<Entity> targets)
        {
            fixed (Entity* ids = targets)
            {
                Check(purview_server_set_links(Handle, entity.Bits, kind.Index, (ulong*)ids, targets.Count()));
            }
        }

        /// <summary>Removes a component, if the entity has it.</summary>
        public void RemoveComponent(Entity entity, ComponentKind kind) =>
            Check(purview_server_remove_component(Handle, entity.Bits, kind.Index));

        /// <summary>Emits an event to the sessions that have its source present.</summary>
        public void Emit<T>(Entity source, EventKind kind, T payload, Target? to = null, Session? except = null) where T : unmanaged =>
            EmitBytes(source, kind, BytesOf(&payload), to, except);

        /// <summary>The same with bytes.</summary>
        public void EmitBytes(Entity source, EventKind kind, ReadOnlySpan<byte> payload, Target? to = null, Session? except = null)
        {
            fixed (byte* bytes = payload)
            {
                Check(purview_server_emit(Handle, source.Bits, kind.Index, (to ?? Target.Everyone).Raw, except?.Bits ?? None, bytes, payload.Count()));
            }
        }

        /// <summary>Emits an event from a place on a map or a grid, to the sessions that sense its signal. It names no entity.</summary>
        public void EmitAt(
            Entity anchor, Vector3 position, Signal signal, EventKind kind, ReadOnlySpan<byte> payload,
            Target? to = null, Session? except = null, Mask mask = Mask.Default)
        {
            var place = new PurviewPlace { struct_size = SizeOf<PurviewPlace>() };
            (place.parent, place.position, place.mask, place.signal) = (anchor.Bits, position, (uint)mask, signal.Raw);
            fixed (byte* bytes = payload)
            {
                Check(purview_server_emit_at(Handle, &place, kind.Index, (to ?? Target.Everyone).Raw, except?.Bits ?? None, bytes, payload.Count()));
            }
        }
    }
}
