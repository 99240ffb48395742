//! The kinds of component and event. C names each by its index.

use std::ffi::c_char;

use purview::{ComponentKind, Error, EventKind, Schema};

use crate::config::to_senses;
use crate::handles::Table;
use crate::pointers::{output, text};
use crate::status::{PurviewStatus, Result, guard};
use crate::values::{to_audience, to_delivery};

/// The size of a kind of component whose values may have any.
pub const PURVIEW_ANY_SIZE: u32 = 0xffff_ffff;

/// The kinds of component and event that a game has, and the names of its layers.
pub struct PurviewSchema {
    pub kinds: Schema,
}

pub static SCHEMAS: Table<PurviewSchema> = Table::new("schema");

pub fn component_kind(schema: &Schema, index: u32) -> Result<ComponentKind> {
    Ok(schema.components().nth(index as usize).ok_or(Error::UnknownKind)?.0)
}

pub fn event_kind(schema: &Schema, index: u32) -> Result<EventKind> {
    Ok(schema.events().nth(index as usize).ok_or(Error::UnknownKind)?.0)
}

/// Makes a schema with no kinds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_new(schema: *mut *mut PurviewSchema) -> PurviewStatus {
    guard(|| unsafe { output(schema, "schema") }?.set(SCHEMAS.insert(PurviewSchema { kinds: Schema::new() })))
}

/// Frees a schema. Servers and replicas have copies of their own.
#[unsafe(no_mangle)]
pub extern "C" fn purview_schema_free(schema: *mut PurviewSchema) -> PurviewStatus {
    SCHEMAS.free(schema)
}

/// Registers a kind of component whose values have `size` bytes, or `PURVIEW_ANY_SIZE`. `audience` is a `PurviewAudience`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_add_component(
    schema: *mut PurviewSchema,
    name: *const c_char,
    size: u32,
    audience: u32,
    kind: *mut u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        let (name, audience) = (unsafe { text(name, "name") }?, to_audience(audience)?);
        unsafe { output(kind, "kind") }?.set(
            match size {
                PURVIEW_ANY_SIZE => schema.kinds.bytes_component(name, audience),
                _ => schema.kinds.sized_component(name, size as usize, audience),
            }?
            .index() as u32,
        )
    })
}

/// Registers a kind of component that holds entities. A session reads only those that it has present.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_add_link_component(
    schema: *mut PurviewSchema,
    name: *const c_char,
    audience: u32,
    kind: *mut u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        let (name, audience) = (unsafe { text(name, "name") }?, to_audience(audience)?);
        unsafe { output(kind, "kind") }?.set(schema.kinds.link_component(name, audience)?.index() as u32)
    })
}

/// Registers a kind of event. `delivery` is a `PurviewDelivery`. It carries `weight` times as far as its source is sensed, from 0 to 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_add_event(
    schema: *mut PurviewSchema,
    name: *const c_char,
    delivery: u32,
    weight: f32,
    kind: *mut u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        let (name, delivery) = (unsafe { text(name, "name") }?, to_delivery(delivery)?);
        unsafe { output(kind, "kind") }?.set(schema.kinds.event(name, delivery, weight)?.index() as u32)
    })
}

/// Registers the event that `purview_server_mark_teleport` needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_add_teleport_event(
    schema: *mut PurviewSchema,
    kind: *mut u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        unsafe { output(kind, "kind") }?.set(schema.kinds.teleport_event()?.index() as u32)
    })
}

/// Names the next free layer, and gives the mask that has it alone. The first layer, with the mask 1, is everything's default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_schema_add_layer(
    schema: *mut PurviewSchema,
    name: *const c_char,
    mask: *mut u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        let name = unsafe { text(name, "name") }?;
        unsafe { output(mask, "mask") }?.set(schema.kinds.layer(name)?.0)
    })
}

/// Has a kind of component read only by one of a set of `senses`, within `weight` times the distance at which that picks up the entity.
#[unsafe(no_mangle)]
pub extern "C" fn purview_schema_set_component_weight(
    schema: *mut PurviewSchema,
    kind: u32,
    weight: f32,
    senses: u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        let kind = component_kind(&schema.kinds, kind)?;
        Ok(schema.kinds.set_component_weight(kind, weight, to_senses(senses, "senses")?)?)
    })
}

/// Declares the version of a kind of component, which starts as 0. A replica refuses a server that has another.
#[unsafe(no_mangle)]
pub extern "C" fn purview_schema_set_component_version(
    schema: *mut PurviewSchema,
    kind: u32,
    version: u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        Ok(schema.kinds.set_component_version(component_kind(&schema.kinds, kind)?, version)?)
    })
}

/// The same for a kind of event.
#[unsafe(no_mangle)]
pub extern "C" fn purview_schema_set_event_version(
    schema: *mut PurviewSchema,
    kind: u32,
    version: u32,
) -> PurviewStatus {
    SCHEMAS.call(schema, |schema| {
        Ok(schema.kinds.set_event_version(event_kind(&schema.kinds, kind)?, version)?)
    })
}
