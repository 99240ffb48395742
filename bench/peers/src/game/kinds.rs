//! Converts between plain states and the components of the workloads' schemas.

use anyhow::{Context, Result};
use purview::{ComponentKind, Entity, Schema, Server};

use super::{Body, Character, Inventory};

#[derive(Clone, Copy)]
pub enum Kinds {
    Field { state: ComponentKind },
    Realm(RealmKinds),
}

#[derive(Clone, Copy)]
pub struct RealmKinds {
    kind: ComponentKind,
    name: ComponentKind,
    pub stats: ComponentKind,
    pub action: ComponentKind,
    pub inventory: ComponentKind,
}

impl Kinds {
    pub fn of(schema: &Schema) -> Result<Self> {
        let find = |wanted| {
            let found = schema.components().find_map(|(kind, name)| (name == wanted).then_some(kind));
            found.with_context(|| format!("the schema has no `{wanted}`"))
        };
        if let Ok(state) = find("state") {
            return Ok(Self::Field { state });
        }
        Ok(Self::Realm(RealmKinds {
            kind: find("kind")?,
            name: find("name")?,
            stats: find("stats")?,
            action: find("action")?,
            inventory: find("inventory")?,
        }))
    }

    pub fn realm(self) -> Option<RealmKinds> {
        if let Self::Realm(kinds) = self { Some(kinds) } else { None }
    }

    /// Reads an entity, of a server or of a replica, by its `bytes` method. The map has no body.
    pub fn body<'a>(self, bytes: impl Fn(ComponentKind) -> Option<&'a [u8]>) -> Option<Body> {
        let kinds = match self {
            Self::Field { state } => return Some(Body::Thing(bytes(state)?.try_into().ok()?)),
            Self::Realm(kinds) => kinds,
        };
        let [kind] = fields(bytes(kinds.kind)?)?;
        let Some(name) = bytes(kinds.name) else { return Some(Body::Object { kind }) };
        let (stats, [action]) = (fields(bytes(kinds.stats)?)?, fields(bytes(kinds.action)?)?);
        let name = String::from_utf8_lossy(name).into();
        Some(Body::Character(Box::new(Character { kind, name, stats, action })))
    }

    pub fn inventory<'a>(self, bytes: impl Fn(ComponentKind) -> Option<&'a [u8]>) -> Option<Inventory> {
        fields(bytes(self.realm()?.inventory)?)
    }

    pub fn set_body(self, server: &mut Server, entity: Entity, body: &Body) -> purview::Result<()> {
        let mut set = |kind, bytes: &[u8]| server.set_bytes(entity, kind, bytes);
        match (self, body) {
            (Self::Field { state }, Body::Thing(payload)) => set(state, payload),
            (Self::Realm(kinds), Body::Object { kind }) => set(kinds.kind, &kind.to_le_bytes()),
            (Self::Realm(kinds), Body::Character(character)) => {
                set(kinds.kind, &character.kind.to_le_bytes())?;
                set(kinds.name, character.name.as_bytes())?;
                set(kinds.stats, character.stats.map(u32::to_le_bytes).as_flattened())?;
                set(kinds.action, &character.action.to_le_bytes())
            }
            _ => Err(purview::Error::UnknownKind),
        }
    }
}

fn fields<const N: usize>(bytes: &[u8]) -> Option<[u32; N]> {
    let (fields, []) = bytes.as_chunks() else { return None };
    Some(<[[u8; 4]; N]>::try_from(fields).ok()?.map(u32::from_le_bytes))
}
