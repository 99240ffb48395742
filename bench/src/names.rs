//! Names for people. An entity's tag holds its prototype in the high half, and its uid plus one in the low half.

use crate::error::Plain;
use purview::{EntityKind, EntityRef};
use std::{fmt, sync::Arc};

/// The prototypes of what the bench makes itself. They are numbered before those of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Thing,
    Map,
    Ship,
    Unit,
    Player,
    Ghost,
    Sneak,
    Bag,
    Litter,
    Objective,
    Scoreboard,
    Prop,
    Creature,
    Projectile,
    Tool,
    Hull,
}

const ROLES: [&str; Role::Hull as usize + 1] = [
    "Thing",
    "Map",
    "Ship",
    "Unit",
    "Player",
    "Ghost",
    "Sneak",
    "Bag",
    "Litter",
    "Objective",
    "Scoreboard",
    "Prop",
    "Creature",
    "Projectile",
    "Tool",
    "Hull",
];

impl Role {
    pub fn tag(self) -> u64 {
        (self as u64) << 32
    }
}

/// The tag of an entity of a map.
pub fn tag(prototype: usize, uid: u32) -> u64 {
    ((ROLES.len() + prototype) as u64) << 32 | u64::from(uid + 1)
}

/// Turns the tags of a workload's entities into names. It is cheap to clone, and holds for the workload's life.
#[derive(Clone, Debug, Default)]
pub struct Names(Arc<[String]>);

impl Names {
    pub(crate) fn new(prototypes: &[String]) -> Self {
        Self(prototypes.into())
    }

    /// What the inspector and a replay call an entity. Maps and grids have no prototype, and a bare uid would say little.
    pub fn of_entity(&self, entity: EntityRef<'_>) -> String {
        let name = self.of(entity.tag());
        match (name.prototype, entity.kind()) {
            ("", EntityKind::Map) => format!("Map {name}"),
            ("", EntityKind::Grid) => format!("Grid {name}"),
            _ => name.to_string(),
        }
    }

    /// The name of the entity with this tag.
    pub fn of(&self, tag: u64) -> Name<'_> {
        let index = (tag >> 32) as usize;
        let prototype = match index.checked_sub(ROLES.len()) {
            None => ROLES[index],
            Some(index) => self.0.get(index).map_or("", String::as_str),
        };
        Name { prototype, uid: (tag as u32).checked_sub(1) }
    }
}

/// What people call an entity. It displays as `WallSolid #4404`, with control characters escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// Its prototype in the map, which may be empty, or its role in the workload, such as `Ghost`.
    pub prototype: &'a str,
    /// Its uid, if it comes from a map.
    pub uid: Option<u32>,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.prototype, self.uid) {
            ("", Some(uid)) => write!(f, "#{uid}"),
            (prototype, Some(uid)) => write!(f, "{} #{uid}", Plain(prototype)),
            (prototype, None) => Plain(prototype).fmt(f),
        }
    }
}
