//! The ground that wanderers walk on.

use crate::{Result, Strip, axes::Axes};
use fastrand::Rng;
use purview::{Config, Entity, Server};
use std::f32::consts::{PI, TAU};

/// The square from the origin to `[side, side]`, which is flat or hilly.
#[derive(Clone, Copy, Debug)]
pub struct Terrain {
    pub(super) axes: Axes,
    pub(super) side: f32,
    pub(super) is_hilly: bool,
    /// The part of the square that is walked on.
    pub(super) strip: Strip,
}

impl Terrain {
    /// Ground at height 0. The settings say which way is up.
    pub fn flat(side: f32, config: &Config) -> Self {
        Self { axes: Axes::of(config), side, is_hilly: false, strip: Strip::WHOLE }
    }

    /// Ground that rolls between heights of 1 and 39 m.
    pub fn hilly(side: f32, config: &Config) -> Self {
        Self { is_hilly: true, ..Self::flat(side, config) }
    }

    /// The position on the ground at a place.
    pub(super) fn position(self, [x, y]: [f32; 2]) -> [f32; 3] {
        let height =
            if self.is_hilly { 20.0 + 12.0 * (x / 90.0).sin() + 7.0 * (y / 53.0).cos() } else { 0.0 };
        self.axes.point([x, y], height)
    }

    /// Any place in the square, each as likely as another.
    pub fn random_place(self, rng: &mut Rng) -> [f32; 2] {
        [self.strip.fit(rng.f32() * self.side, self.side), rng.f32() * self.side]
    }

    /// Spawns an entity on the ground, and gives it with a random heading. Among hills it is turned to face that way.
    pub fn spawn(
        self,
        server: &mut Server,
        map: Entity,
        place: [f32; 2],
        rng: &mut Rng,
    ) -> Result<(Entity, f32)> {
        let (entity, heading) = (server.spawn(map, self.position(place))?, rng.f32() * TAU - PI);
        if self.is_hilly {
            server.set_rotation(entity, self.axes.rotation(heading))?;
        }
        Ok((entity, heading))
    }

    pub(super) fn holds(self, axis: usize, coordinate: f32) -> bool {
        [self.strip, Strip::WHOLE][axis].range(self.side).contains(&coordinate)
    }
}
