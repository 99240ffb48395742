//! People who walk about a deck, each with a tool.

use super::{
    buildings::Deck,
    kinds::{Kinds, Sheet, Tool},
};
use crate::{Result, TICKS_PER_SECOND, axes::Axes, names::Role};
use fastrand::Rng;
use purview::{Entity, Server, Signal};
use std::f32::consts::{PI, TAU};

/// How far away a character is seen.
const SIGNAL: f32 = 100.0;
/// The most by which a walker turns in a tick, in radians.
const MOST_TURN: f32 = 0.05;

pub struct Character {
    pub entity: Entity,
    pub sheet: Sheet,
    /// Its part, and that part's component.
    pub held: Entity,
    pub tool: Tool,
    deck: Deck,
    place: [f32; 2],
    heading: f32,
    /// In metres a second.
    pub speed: f32,
    is_steered: bool,
}

impl Character {
    /// Spawns one that stands still.
    pub fn spawn(server: &mut Server, kinds: &Kinds, deck: Deck, role: Role, rng: &mut Rng) -> Result<Self> {
        let (axes, place) = (Axes::of(server.config()), deck.random_place(rng));
        let entity = server.spawn(deck.anchor, axes.point(place, deck.height))?;
        let held = server.spawn(entity, axes.point([0.3, 0.0], 1.0))?;
        let (sheet, tool) = (Sheet::new(entity.index() as usize, rng), Tool::new(rng));
        server.set_tag(entity, role.tag())?;
        server.set_signal(entity, Some(Signal::sight(SIGNAL)))?;
        server.set_typed(entity, kinds.sheet, &sheet)?;
        server.set_tag(held, Role::Tool.tag())?;
        server.set_part(held, true)?;
        server.set_typed(held, kinds.tool, &tool)?;
        let heading = rng.f32() * TAU - PI;
        Ok(Self { entity, sheet, held, tool, deck, place, heading, speed: 0.0, is_steered: false })
    }

    pub fn steer(&mut self, [x, y]: [f32; 2], full_speed: f32) {
        let length = Some(x.hypot(y)).filter(|length| length.is_finite()).unwrap_or(0.0);
        (self.is_steered, self.speed) = (true, full_speed * length.min(1.0));
        self.heading = if length > 0.0 { y.atan2(x) } else { self.heading };
    }

    /// Takes a step, and gives its position and its rotation. At the edge of its deck it turns back, unless it is steered.
    pub fn step(&mut self, axes: Axes, rng: &mut Rng) -> ([f32; 3], f32) {
        let ((sin, cos), Deck { least, most, height, .. }) = (self.heading.sin_cos(), self.deck);
        let ahead =
            [0, 1].map(|axis| self.place[axis] + [cos, sin][axis] * self.speed / TICKS_PER_SECOND as f32);
        self.place = [0, 1].map(|axis| ahead[axis].clamp(least[axis], most[axis]));
        if !self.is_steered {
            let turn = if self.place == ahead { MOST_TURN * (2.0 * rng.f32() - 1.0) } else { PI };
            self.heading = (self.heading + turn + PI).rem_euclid(TAU) - PI;
        }
        (axes.point(self.place, height), axes.rotation(self.heading))
    }
}
