//! The plain objects that JavaScript gets, and their types.

use purview::{Applied, ComponentInfo, Entity, EntityKind, Origin, ReplicaEntity, SampledPose, Schema};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::Result;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("values.d.ts");

pub fn to_js(value: &impl Serialize) -> Result<JsValue> {
    let serializer = serde_wasm_bindgen::Serializer::new().serialize_large_number_types_as_bigints(true);
    value.serialize(&serializer).map_err(|cause| JsError::new(&cause.to_string()))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes<'a> {
    changes: Vec<Change<'a>>,
    events: Vec<Event<'a>>,
    events_lost: f64,
}

#[derive(Serialize)]
struct Change<'a> {
    r#type: &'static str,
    entity: u64,
    kind: Option<&'a str>,
}

#[derive(Serialize)]
struct Event<'a> {
    kind: &'a str,
    source: Option<u64>,
    map: Option<u64>,
    position: Option<[f32; 3]>,
    #[serde(with = "serde_bytes")]
    payload: &'a [u8],
}

impl<'a> From<Applied<'a>> for Changes<'a> {
    fn from(applied: Applied<'a>) -> Self {
        let schema = applied.replica().schema();
        Self {
            changes: applied.scene_changes().filter_map(|change| Change::new(change, schema)).collect(),
            events: applied.events().filter_map(|event| Event::new(event, schema)).collect(),
            events_lost: applied.events_lost() as f64,
        }
    }
}

impl<'a> Change<'a> {
    fn new(change: purview::Change, schema: &'a Schema) -> Option<Self> {
        use purview::Change::*;
        let (r#type, entity, kind) = match change {
            Entered(entity) => ("entered", entity, None),
            ReEntered(entity) => ("reentered", entity, None),
            Moved(entity) => ("moved", entity, None),
            Reparented(entity) => ("reparented", entity, None),
            ComponentSet(entity, kind) => ("componentSet", entity, Some(kind)),
            ComponentRemoved(entity, kind) => ("componentRemoved", entity, Some(kind)),
            Left(entity) => ("left", entity, None),
            Despawned(entity) => ("despawned", entity, None),
            Forgotten(entity) => ("forgotten", entity, None),
            Relinked(entity, kind) => ("relinked", entity, Some(kind)),
            SensesChanged(entity) => ("sensesChanged", entity, None),
            _ => return None,
        };
        let kind = kind.and_then(|kind| schema.component_info(kind).ok()).map(|info| &info.name[..]);
        Some(Self { r#type, entity: entity.to_bits(), kind })
    }
}

impl<'a> Event<'a> {
    fn new(event: purview::Event<'a>, schema: &'a Schema) -> Option<Self> {
        let (source, map, position) = match event.origin {
            Origin::Entity(source) => (Some(source.to_bits()), None, None),
            Origin::Place { map, position } => (None, Some(map.to_bits()), Some(position)),
        };
        Some(Self {
            kind: &schema.event_info(event.kind).ok()?.name,
            source,
            map,
            position,
            payload: event.payload,
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EntityState {
    kind: &'static str,
    parent: Option<u64>,
    position: [f32; 3],
    rotation: f32,
    orientation: [f32; 4],
    tick: f64,
    senses: Option<u8>,
    is_present: bool,
    is_vague: bool,
    is_part: bool,
}

impl From<ReplicaEntity<'_>> for EntityState {
    fn from(entity: ReplicaEntity) -> Self {
        Self {
            kind: match entity.kind() {
                EntityKind::Map => "map",
                EntityKind::Grid => "grid",
                EntityKind::Plain => "plain",
            },
            parent: entity.parent().map(Entity::to_bits),
            position: entity.position(),
            rotation: entity.rotation(),
            orientation: entity.orientation(),
            tick: entity.tick().0 as f64,
            senses: entity.senses().map(|senses| senses.0),
            is_present: entity.is_present(),
            is_vague: entity.is_vague(),
            is_part: entity.is_part(),
        }
    }
}

#[derive(Serialize)]
pub struct Pose {
    entity: u64,
    position: [f32; 3],
    rotation: f32,
    orientation: [f32; 4],
}

impl Pose {
    pub fn new(entity: u64, pose: SampledPose) -> Self {
        Self { entity, position: pose.position, rotation: pose.rotation(), orientation: pose.orientation }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind<'a> {
    name: &'a str,
    size: Option<u32>,
    version: u32,
    holds_links: bool,
}

impl<'a> From<&'a ComponentInfo> for Kind<'a> {
    fn from(info: &'a ComponentInfo) -> Self {
        Self {
            name: &info.name,
            size: info.size.map(|size| size as u32),
            version: info.version,
            holds_links: info.holds_links,
        }
    }
}
