//! The calls that make entities and walls, and set an entity's traits.

use bytemuck::cast;
use purview::{Entity, Group, Mask, Session, Wall};

use crate::pointers::{array, output};
use crate::server::{PurviewServer, SERVERS};
use crate::status::PurviewStatus;
use crate::values::{PurviewEntities, PurviewSignal, PurviewVector, optional, to_audience};

/// Spawns a map: a root, which sees no other map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_spawn_map(
    server: *mut PurviewServer,
    map: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| unsafe { output(map, "map") }?.set(server.engine.spawn_map()?.to_bits()))
}

/// Spawns a grid, such as a ship. Moving or turning it costs nothing for what is aboard.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_spawn_grid(
    server: *mut PurviewServer,
    map: u64,
    position: PurviewVector,
    grid: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(grid, "grid") }?
            .set(server.engine.spawn_grid(Entity::from_bits(map), cast::<_, [f32; 3]>(position))?.to_bits())
    })
}

/// Spawns an entity on a map or a grid, or under another entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_spawn(
    server: *mut PurviewServer,
    parent: u64,
    position: PurviewVector,
    entity: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(entity, "entity") }?
            .set(server.engine.spawn(Entity::from_bits(parent), cast::<_, [f32; 3]>(position))?.to_bits())
    })
}

/// Spawns an entity with no parent, such as a scoreboard. It must be forced or overridden to be seen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_spawn_in_null_space(
    server: *mut PurviewServer,
    entity: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(entity, "entity") }?.set(server.engine.spawn_in_null_space()?.to_bits())
    })
}

/// Despawns an entity and its descendants. It lends their ids, parents first, until the next tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_despawn(
    server: *mut PurviewServer,
    entity: u64,
    despawned: *mut PurviewEntities,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let despawned = unsafe { output(despawned, "despawned") }?;
        let gone = server.engine.despawn(Entity::from_bits(entity))?;
        despawned.set(server.despawned.lend(entity, gone.iter().map(|gone| gone.entity)))
    })
}

/// Moves an entity to a position under another parent, or with `PURVIEW_NONE` into null space.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_parent(
    server: *mut PurviewServer,
    entity: u64,
    parent: u64,
    position: PurviewVector,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.set_parent(
            Entity::from_bits(entity),
            optional(parent).map(Entity::from_bits),
            cast::<_, [f32; 3]>(position),
        )?)
    })
}

/// Puts a top-level entity in the first tier, whose square is the largest.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_priority(
    server: *mut PurviewServer,
    entity: u64,
    priority: bool,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_priority(Entity::from_bits(entity), priority)?))
}

/// Puts a top-level entity in the second tier.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_anchored(
    server: *mut PurviewServer,
    entity: u64,
    anchored: bool,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_anchored(Entity::from_bits(entity), anchored)?))
}

/// Sets the layers that a viewer needs to see an entity and its descendants.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_mask(
    server: *mut PurviewServer,
    entity: u64,
    mask: u32,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_mask(Entity::from_bits(entity), Mask(mask))?))
}

/// Makes an entity one that is sensed by its signal, and not seen by its chunk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_signal(
    server: *mut PurviewServer,
    entity: u64,
    signal: *const PurviewSignal,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server
            .engine
            .set_signal(Entity::from_bits(entity), Some(unsafe { array(signal, 1, "signal") }?[0].into()))?)
    })
}

/// Takes an entity's signal away.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_clear_signal(server: *mut PurviewServer, entity: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_signal(Entity::from_bits(entity), None)?))
}

/// Says how far a large top-level entity reaches along each ground axis.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_extent(
    server: *mut PurviewServer,
    entity: u64,
    extent: f32,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_extent(Entity::from_bits(entity), extent)?))
}

/// Hides an entity and its descendants in a pocket or a locker. Whoever carries it still gets it.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_concealed(
    server: *mut PurviewServer,
    entity: u64,
    concealed: bool,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_concealed(Entity::from_bits(entity), concealed)?))
}

/// Makes an entity enter and change together with its parent.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_part(
    server: *mut PurviewServer,
    entity: u64,
    is_part: bool,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_part(Entity::from_bits(entity), is_part)?))
}

/// Sets how strongly an entity's updates compete under a byte budget, from 1/16 to 16.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_importance(
    server: *mut PurviewServer,
    entity: u64,
    importance: f32,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_importance(Entity::from_bits(entity), importance)?))
}

/// Sets the session that owns an entity and its descendants, or `PURVIEW_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_owner(
    server: *mut PurviewServer,
    entity: u64,
    session: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.set_owner(Entity::from_bits(entity), optional(session).map(Session::from_bits))?)
    })
}

/// Sets the group that is the team of an entity and its descendants, or `PURVIEW_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_team(
    server: *mut PurviewServer,
    entity: u64,
    group: u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.set_team(Entity::from_bits(entity), optional(group).map(Group::from_bits))?)
    })
}

/// Limits an entity and its descendants to a `PurviewAudience`.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_audience(
    server: *mut PurviewServer,
    entity: u64,
    audience: u32,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        Ok(server.engine.set_audience(Entity::from_bits(entity), to_audience(audience)?)?)
    })
}

/// Makes a tile of a map or a grid a wall of any height, or clears it.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_set_opaque(
    server: *mut PurviewServer,
    anchor: u64,
    x: i32,
    y: i32,
    opaque: bool,
) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.set_opaque(Entity::from_bits(anchor), [x, y], opaque)?))
}

/// Puts a wall or a floor on a map or a grid: the box between two corners.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_add_wall(
    server: *mut PurviewServer,
    anchor: u64,
    min: PurviewVector,
    max: PurviewVector,
    wall: *mut u64,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        unsafe { output(wall, "wall") }?
            .set(server.engine.add_wall(Entity::from_bits(anchor), cast(min), cast(max))?.to_bits())
    })
}

/// Removes such a wall.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_wall(server: *mut PurviewServer, wall: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.remove_wall(Wall::from_bits(wall))?))
}
