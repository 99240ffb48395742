using System;
using System.Numerics;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    public sealed unsafe partial class Server
    {
        /// <summary>Spawns a map: a root, which sees no other map.</summary>
        public Entity SpawnMap()
        {
            ulong id;
            Check(purview_server_spawn_map(Handle, &id));
            return new(id);
        }

        /// <summary>Spawns a grid, such as a ship. Moving or turning it costs nothing for what is aboard.</summary>
        public Entity SpawnGrid(Entity map, Vector3 position)
        {
            ulong id;
            Check(purview_server_spawn_grid(Handle, map.Bits, position, &id));
            return new(id);
        }

        /// <summary>Spawns an entity on a map or a grid, or under another entity.</summary>
        public Entity Spawn(Entity parent, Vector3 position)
        {
            ulong id;
            Check(purview_server_spawn(Handle, parent.Bits, position, &id));
            return new(id);
        }

        /// <summary>Spawns an entity with no parent. It must be forced or overridden to be seen.</summary>
        public Entity SpawnInNullSpace()
        {
            ulong id;
            Check(purview_server_spawn_in_null_space(Handle, &id));
            return new(id);
        }

        /// <summary>Despawns an entity and its descendants. It lends them, parents first, until the next tick.</summary>
        public ReadOnlySpan<Entity> Despawn(Entity entity)
        {
            PurviewEntities gone;
            Check(purview_server_despawn(Handle, entity.Bits, &gone));
            return gone.Span;
        }

        /// <summary>Moves an entity to a position under another parent, or into null space.</summary>
        public void SetParent(Entity entity, Entity? parent, Vector3 position) =>
            Check(purview_server_set_parent(Handle, entity.Bits, parent?.Bits ?? None, position));

        /// <summary>Puts a top-level entity in the first tier, whose square is the largest.</summary>
        public void SetPriority(Entity entity, bool priority) => Check(purview_server_set_priority(Handle, entity.Bits, priority));

        /// <summary>Puts a top-level entity in the second tier.</summary>
        public void SetAnchored(Entity entity, bool anchored) => Check(purview_server_set_anchored(Handle, entity.Bits, anchored));

        /// <summary>Sets the layers that a viewer needs to see an entity and its descendants.</summary>
        public void SetMask(Entity entity, Mask mask) => Check(purview_server_set_mask(Handle, entity.Bits, (uint)mask));

        /// <summary>Makes an entity one that is sensed by its signal, and not seen by its chunk.</summary>
        public void SetSignal(Entity entity, Signal signal) => Check(purview_server_set_signal(Handle, entity.Bits, &signal.Raw));

        /// <summary>Takes an entity's signal away.</summary>
        public void ClearSignal(Entity entity) => Check(purview_server_clear_signal(Handle, entity.Bits));

        /// <summary>Says how far a large top-level entity reaches along each ground axis.</summary>
        public void SetExtent(Entity entity, float extent) => Check(purview_server_set_extent(Handle, entity.Bits, extent));

        /// <summary>Hides an entity in a pocket or a locker. Whoever carries it still gets it.</summary>
        public void SetConcealed(Entity entity, bool concealed) => Check(purview_server_set_concealed(Handle, entity.Bits, concealed));

        /// <summary>Makes an entity enter and change together with its parent.</summary>
        public void SetPart(Entity entity, bool isPart) => Check(purview_server_set_part(Handle, entity.Bits, isPart));

        /// <summary>Sets how strongly an entity's updates compete under a byte budget, from 1/16 to 16.</summary>
        public void SetImportance(Entity entity, float importance) =>
            Check(purview_server_set_importance(Handle, entity.Bits, importance));

        /// <summary>Sets the owner of an entity and its descendants.</summary>
        public void SetOwner(Entity entity, Session? owner) => Check(purview_server_set_owner(Handle, entity.Bits, owner?.Bits ?? None));

        /// <summary>Sets the team of an entity and its descendants.</summary>
        public void SetTeam(Entity entity, Group? team) => Check(purview_server_set_team(Handle, entity.Bits, team?.Bits ?? None));

        /// <summary>Limits an entity and its descendants to its owner or its team.</summary>
        public void SetAudience(Entity entity, Audience audience) =>
            Check(purview_server_set_audience(Handle, entity.Bits, (uint)audience));

        /// <summary>Makes a tile of a map or a grid a wall of any height, or clears it.</summary>
        public void SetOpaque(Entity anchor, int x, int y, bool opaque) =>
            Check(purview_server_set_opaque(Handle, anchor.Bits, x, y, opaque));

        /// <summary>Puts a wall or a floor on a map or a grid: the box between two corners.</summary>
        public Wall AddWall(Entity anchor, Vector3 min, Vector3 max)
        {
            ulong id;
            Check(purview_server_add_wall(Handle, anchor.Bits, min, max, &id));
            return new(id);
        }

        /// <summary>Removes such a wall.</summary>
        public void RemoveWall(Wall wall) => Check(purview_server_remove_wall(Handle, wall.Bits));
    }
}
