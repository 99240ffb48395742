//! The calls that a tick's changes go through: poses, components and events.

use std::ffi::c_void;
use std::mem::offset_of;

use bytemuck::{Zeroable, cast, cast_slice};
use purview::{Emission, Entity, Mask, Place, Schema, Session};

use crate::pointers::{Growable, array, read_struct, size_through};
use crate::schema::{component_kind, event_kind};
use crate::server::{PurviewServer, SERVERS};
use crate::status::{PurviewStatus, Result};
use crate::values::{
    PurviewQuaternion, PurviewSignal, PurviewTarget, PurviewVector, entity_array, optional, to_target,
};

/// Where an event that names no entity comes from.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewPlace {
    pub struct_size: usize,
    /// A map or a grid.
    pub parent: u64,
    pub position: PurviewVector,
    /// The layers that a viewer needs.
    pub mask: u32,
    pub signal: PurviewSignal,
}

unsafe impl Growable for PurviewPlace {
    const FIRST_SIZE: usize = size_through::<Self, PurviewSignal>(offset_of!(Self, signal));
}

fn emission(schema: &Schema, kind: u32, target: PurviewTarget, except: u64) -> Result<Emission> {
    let emission = event_kind(schema, kind)?.to(to_target(target)?);
    Ok(optional(except).map_or(emission, |session| emission.except(Session::from_bits(session))))
}

/// Moves entities within their parents, or on an error none. The two counts must be equal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_positions(
    server: *mut PurviewServer,
    entities: *const u64,
    count: usize,
    positions: *const PurviewVector,
    position_count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let positions: &[[f32; 3]] = cast_slice(unsafe { array(positions, position_count, "positions") }?);
        Ok(server.engine.set_positions(unsafe { entity_array(entities, count, "entities") }?, positions)?)
    })
}

/// The same on the ground, from two coordinates for each entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_ground_positions(
    server: *mut PurviewServer,
    entities: *const u64,
    count: usize,
    coordinates: *const f32,
    coordinate_count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let (positions, []) =
            unsafe { array(coordinates, coordinate_count, "coordinates") }?.as_chunks::<2>()
        else {
            return Err(PurviewStatus::WrongLength
                .because(format!("`coordinate_count` is {coordinate_count}, which is odd")));
        };
        Ok(server.engine.set_positions(unsafe { entity_array(entities, count, "entities") }?, positions)?)
    })
}

/// Turns entities about the up axis, to angles in radians.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_rotations(
    server: *mut PurviewServer,
    entities: *const u64,
    count: usize,
    rotations: *const f32,
    rotation_count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let rotations = unsafe { array(rotations, rotation_count, "rotations") }?;
        Ok(server.engine.set_rotations(unsafe { entity_array(entities, count, "entities") }?, rotations)?)
    })
}

/// Gives entities a position and an orientation each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_poses(
    server: *mut PurviewServer,
    entities: *const u64,
    count: usize,
    positions: *const PurviewVector,
    position_count: usize,
    orientations: *const PurviewQuaternion,
    orientation_count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let positions = cast_slice(unsafe { array(positions, position_count, "positions") }?);
        let orientations = cast_slice(unsafe { array(orientations, orientation_count, "orientations") }?);
        Ok(server.engine.set_poses(
            unsafe { entity_array(entities, count, "entities") }?,
            positions,
            orientations,
        )?)
    })
}

/// Says that an entity's move in this tick is a jump, which clients do not interpolate.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_mark_teleport(server: *mut PurviewServer, entity: u64) -> PurviewStatus {
    SERVERS.call(server, |server| Ok(server.engine.mark_teleport(Entity::from_bits(entity))?))
}

/// Sets a component. An equal value is no change, and sends nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_component(
    server: *mut PurviewServer,
    entity: u64,
    kind: u32,
    value: *const c_void,
    size: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let (kind, value) =
            (component_kind(server.engine.schema(), kind)?, unsafe { array(value.cast(), size, "value") }?);
        Ok(server.engine.set_bytes(Entity::from_bits(entity), kind, value)?)
    })
}

/// Sets a component of many entities, or on an error of none. `values` has `length` bytes, which are `size` for each entity in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_components(
    server: *mut PurviewServer,
    entities: *const u64,
    count: usize,
    kind: u32,
    size: usize,
    values: *const c_void,
    length: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let (kind, values) = (component_kind(server.engine.schema(), kind)?, unsafe {
            array(values.cast(), length, "values")
        }?);
        Ok(server.engine.set_many_bytes(
            unsafe { entity_array(entities, count, "entities") }?,
            kind,
            size,
            values,
        )?)
    })
}

/// Sets the entities that a kind of link holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_set_links(
    server: *mut PurviewServer,
    entity: u64,
    kind: u32,
    targets: *const u64,
    count: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let kind = component_kind(server.engine.schema(), kind)?;
        Ok(server.engine.set_links(Entity::from_bits(entity), kind, unsafe {
            entity_array(targets, count, "targets")
        }?)?)
    })
}

/// Removes a component, if the entity has it.
#[unsafe(no_mangle)]
pub extern "C" fn purview_server_remove_component(
    server: *mut PurviewServer,
    entity: u64,
    kind: u32,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let kind = component_kind(server.engine.schema(), kind)?;
        Ok(server.engine.remove_component(Entity::from_bits(entity), kind)?)
    })
}

/// Emits an event to those of `target` who have its source present, but for the session `except`, which may be `PURVIEW_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_emit(
    server: *mut PurviewServer,
    source: u64,
    kind: u32,
    target: PurviewTarget,
    except: u64,
    payload: *const c_void,
    size: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let emission = emission(server.engine.schema(), kind, target, except)?;
        Ok(server
            .engine
            .emit(Entity::from_bits(source), emission, unsafe { array(payload.cast(), size, "payload") }?)?)
    })
}

/// The same from a place, to those who sense its signal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_server_emit_at(
    server: *mut PurviewServer,
    place: *const PurviewPlace,
    kind: u32,
    target: PurviewTarget,
    except: u64,
    payload: *const c_void,
    size: usize,
) -> PurviewStatus {
    SERVERS.call(server, |server| {
        let PurviewPlace { parent, position, mask, signal, .. } = unsafe { read_struct(place, "place") }?;
        let place = Place::new(Entity::from_bits(parent), cast::<_, [f32; 3]>(position), signal.into())
            .with_mask(Mask(mask));
        let emission = emission(server.engine.schema(), kind, target, except)?;
        Ok(server.engine.emit_at(place, emission, unsafe { array(payload.cast(), size, "payload") }?)?)
    })
}
