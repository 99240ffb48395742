//! Characters who walk over a terrain.

use super::Terrain;
use crate::{Result, TICKS_PER_SECOND, workload::game::Moves};
use fastrand::Rng;
use purview::{Entity, Server};
use std::f32::consts::{PI, TAU};

/// The share of its rate of turn that a wanderer keeps from one tick to the next.
const TURN_KEPT: f32 = 0.9;
/// The most by which chance changes that rate in a tick, in radians a tick.
const MOST_TURN_CHANGE: f32 = 0.02;

/// Entities that walk at one speed and bounce off the border. On flat ground they go straight. Among hills they follow
/// the ground in curves, and their rotation faces the way that they go.
pub struct Wanderers {
    terrain: Terrain,
    /// In metres a tick.
    step_length: f32,
    all: Vec<Wanderer>,
    /// Those that the last step moved. The next two are in the same order.
    moved: Vec<Entity>,
    positions: Vec<[f32; 3]>,
    rotations: Vec<f32>,
}

struct Wanderer {
    entity: Entity,
    place: [f32; 2],
    /// In radians, anticlockwise from the first ground axis.
    heading: f32,
    /// In radians a tick.
    turn: f32,
    gait: Gait,
}

#[derive(Clone, Copy)]
enum Gait {
    Wandering,
    Resting,
    /// Keeps its heading, at this share of full speed.
    Steered(f32),
}

impl Wanderers {
    /// An empty group, whose members will walk at `speed` metres a second.
    pub fn new(terrain: Terrain, speed: f32) -> Self {
        let (all, moved, positions, rotations) = Default::default();
        Self { terrain, step_length: speed / TICKS_PER_SECOND as f32, all, moved, positions, rotations }
    }

    /// Spawns one on a map, with a random heading. It gets the next index.
    pub fn spawn(
        &mut self,
        server: &mut Server,
        map: Entity,
        place: [f32; 2],
        rng: &mut Rng,
    ) -> Result<Entity> {
        let (entity, heading) = self.terrain.spawn(server, map, place, rng)?;
        self.all.push(Wanderer { entity, place, heading, turn: 0.0, gait: Gait::Wandering });
        Ok(entity)
    }

    /// Adds an entity that is there already. It stands until it is steered.
    pub(super) fn adopt(&mut self, entity: Entity, position: [f32; 3]) {
        let (place, _) = self.terrain.axes.split(position);
        self.all.push(Wanderer { entity, place, heading: 0.0, turn: 0.0, gait: Gait::Steered(0.0) });
    }

    /// The position and the heading of the one with this index.
    pub fn pose(&self, index: usize) -> ([f32; 3], f32) {
        let Wanderer { place, heading, .. } = self.all[index];
        (self.terrain.position(place), heading)
    }

    /// Decides one tick's moves.
    pub fn step(&mut self, rng: &mut Rng) {
        self.moved.clear();
        self.positions.clear();
        self.rotations.clear();
        for wanderer in &mut self.all {
            match wanderer.gait {
                Gait::Resting | Gait::Steered(0.0) => continue,
                Gait::Steered(share) => wanderer.advance(share * self.step_length, self.terrain),
                Gait::Wandering => wanderer.wander(self.step_length, self.terrain, rng),
            }
            self.moved.push(wanderer.entity);
            self.positions.push(self.terrain.position(wanderer.place));
            self.rotations.push(self.terrain.axes.rotation(wanderer.heading));
        }
    }

    /// Gives those moves to the server, one call at a time, as a game does that updates each of its characters in turn.
    pub fn write(&self, server: &mut Server) -> Result<()> {
        for ((&entity, &position), &rotation) in self.moved.iter().zip(&self.positions).zip(&self.rotations) {
            server.set_position(entity, position)?;
            if self.terrain.is_hilly {
                server.set_rotation(entity, rotation)?;
            }
        }
        Ok(())
    }

    pub(super) fn moves(&self) -> Moves<'_> {
        (&self.moved, &self.positions)
    }

    pub(super) fn swap_remove(&mut self, index: usize) {
        self.all.swap_remove(index);
    }

    /// Has one that wanders rest, or one that rests wander.
    pub(super) fn toggle_rest(&mut self, index: usize) {
        let gait = &mut self.all[index].gait;
        *gait = if matches!(gait, Gait::Resting) { Gait::Wandering } else { Gait::Resting };
    }

    pub(super) fn steer(&mut self, index: usize, [x, y]: [f32; 2]) {
        let (wanderer, length) = (&mut self.all[index], x.hypot(y));
        if length.is_finite() && length > 0.0 {
            (wanderer.heading, wanderer.gait) = (y.atan2(x), Gait::Steered(length.min(1.0)));
        } else {
            wanderer.gait = Gait::Steered(0.0);
        }
    }
}

impl Wanderer {
    fn ahead(&self, distance: f32) -> [f32; 2] {
        let (sin, cos) = self.heading.sin_cos();
        [self.place[0] + distance * cos, self.place[1] + distance * sin]
    }

    /// Goes forward, but along no axis past the border.
    fn advance(&mut self, distance: f32, terrain: Terrain) {
        let ahead = self.ahead(distance);
        self.place =
            [0, 1].map(|axis| if terrain.holds(axis, ahead[axis]) { ahead[axis] } else { self.place[axis] });
    }

    fn wander(&mut self, distance: f32, terrain: Terrain, rng: &mut Rng) {
        if terrain.is_hilly {
            self.turn = TURN_KEPT * self.turn + MOST_TURN_CHANGE * (2.0 * rng.f32() - 1.0);
            self.heading += self.turn;
        }
        match self.ahead(distance) {
            [x, _] if !terrain.holds(0, x) => self.bounce(PI - self.heading, distance, terrain),
            [_, y] if !terrain.holds(1, y) => self.bounce(-self.heading, distance, terrain),
            place => self.place = place,
        }
        if self.heading.abs() > PI {
            self.heading = (self.heading + PI).rem_euclid(TAU) - PI;
        }
    }

    fn bounce(&mut self, heading: f32, distance: f32, terrain: Terrain) {
        self.heading = heading;
        self.advance(distance, terrain);
    }
}
