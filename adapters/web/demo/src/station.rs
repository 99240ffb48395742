//! Copies what a player would see of the generated station into the demo's own server.

use std::collections::HashSet;

use purview::{Component, Entity, Server};
use purview_bench::{Options, Workload, World};

use crate::Result;

const ENTITIES: usize = 9_000;

/// How the page draws an entity. `page/scene.js` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    Wall,
    Window,
    Door,
    GlassDoor,
    Furniture,
    Item,
    Person,
    Sneak,
}

pub struct Station {
    pub map: Entity,
    /// The middle of a tile in each room.
    pub rooms: Vec<[f32; 2]>,
    solid: HashSet<[i32; 2]>,
}

fn look_of(prototype: &str) -> Option<Look> {
    Some(match prototype {
        "WallSolid" | "WallReinforced" => Look::Wall,
        "Window" | "ReinforcedWindow" => Look::Window,
        "Airlock" => Look::Door,
        "AirlockGlass" => Look::GlassDoor,
        "Table" | "LockerSteel" => Look::Furniture,
        "Wrench" | "DrinkMug" => Look::Item,
        _ => return None,
    })
}

fn tile(place: [f32; 2]) -> [i32; 2] {
    place.map(|coordinate| coordinate.floor() as i32)
}

impl Station {
    pub fn build(server: &mut Server, look: Component<u8>) -> Result<Self> {
        let source =
            Workload::new(&World::Station, &Options { entities: Some(ENTITIES), ..Options::default() })?;
        let mut station = Self { map: server.spawn_map()?, rooms: Vec::new(), solid: HashSet::new() };
        for entity in source.server().entities() {
            let (prototype, [x, y, _]) = (source.name(entity.id())?.prototype, entity.position());
            if entity
                .parent()
                .map(|grid| source.name(grid))
                .transpose()?
                .is_none_or(|grid| grid.prototype != "Station")
            {
                continue;
            }
            station.rooms.extend((prototype == "SpawnPointPassenger").then_some([x, y]));
            let Some(kind) = look_of(prototype).filter(|_| !station.solid.contains(&tile([x, y]))) else {
                continue;
            };
            let copy = server.spawn(station.map, [x, y])?;
            server.set(copy, look, &(kind as u8))?;
            station.solid.extend(matches!(kind, Look::Wall | Look::Window).then_some(tile([x, y])));
            if matches!(kind, Look::Wall | Look::Door) {
                server.set_opaque(station.map, tile([x, y]), true)?;
            }
        }
        Ok(station)
    }

    /// Whether a person fits there.
    pub fn is_open(&self, [x, y]: [f32; 2]) -> bool {
        const HALF: f32 = 0.25;
        let corners =
            [[x - HALF, y - HALF], [x - HALF, y + HALF], [x + HALF, y - HALF], [x + HALF, y + HALF]];
        !corners.into_iter().any(|corner| self.solid.contains(&tile(corner)))
    }
}
