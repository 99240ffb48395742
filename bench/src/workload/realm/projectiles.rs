//! Short-lived entities that fly in straight lines.

use super::Terrain;
use crate::{Result, axes::Axes, names::Role};
use purview::{ComponentKind, Entity, Server};
use std::collections::VecDeque;

const LIFE_TICKS: u64 = 15;
const METRES_PER_TICK: f32 = 1.0;

/// Projectiles that fly level at 30 m/s, and despawn after half a second.
pub struct Projectiles {
    axes: Axes,
    tick: u64,
    /// Oldest first.
    flying: VecDeque<(Entity, Flight)>,
    /// Those that the next write spawns.
    fired: Vec<Flight>,
    /// Those that the next write despawns.
    spent: Vec<Entity>,
}

struct Flight {
    position: [f32; 3],
    /// In metres a tick.
    velocity: [f32; 3],
    last_tick: u64,
}

impl Projectiles {
    /// None are in the air yet.
    pub fn new(terrain: Terrain) -> Self {
        let (flying, fired, spent) = Default::default();
        Self { axes: terrain.axes, tick: 0, flying, fired, spent }
    }

    /// Decides one tick's moves and despawns. It comes before that tick's calls of [`fire`](Self::fire).
    pub fn step(&mut self) {
        self.tick += 1;
        while let Some((entity, _)) = self.flying.pop_front_if(|(_, flight)| flight.last_tick < self.tick) {
            self.spent.push(entity);
        }
        for (_, Flight { position, velocity, .. }) in &mut self.flying {
            *position = [0, 1, 2].map(|axis| position[axis] + velocity[axis]);
        }
    }

    /// Decides that one starts from a position, with a heading.
    pub fn fire(&mut self, (position, heading): ([f32; 3], f32)) {
        let (sin, cos) = heading.sin_cos();
        let velocity = self.axes.point([cos, sin].map(|part| part * METRES_PER_TICK), 0.0);
        self.fired.push(Flight { position, velocity, last_tick: self.tick + LIFE_TICKS - 1 });
    }

    /// Gives what was decided to the server. The new ones go on `map`, and have one component with this `value`.
    pub fn write(
        &mut self,
        server: &mut Server,
        map: Entity,
        kind: ComponentKind,
        value: &[u8],
    ) -> Result<()> {
        for entity in self.spent.drain(..) {
            server.despawn(entity)?;
        }
        for (entity, flight) in &self.flying {
            server.set_position(*entity, flight.position)?;
        }
        for flight in self.fired.drain(..) {
            let entity = server.spawn(map, flight.position)?;
            server.set_tag(entity, Role::Projectile.tag())?;
            server.set_bytes(entity, kind, value)?;
            self.flying.push_back((entity, flight));
        }
        Ok(())
    }
}
