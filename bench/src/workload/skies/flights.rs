//! Ships that fly in circles, and pitch and roll as they go.

use crate::{Result, TICKS_PER_SECOND, axes::Axes};
use fastrand::Rng;
use purview::{Entity, Server};
use std::f32::consts::{FRAC_PI_2, TAU};

/// In metres a second.
const SPEED: f32 = 20.0;
/// The least and the greatest radius of a circle, and height of one.
const RADII: [f32; 2] = [100.0, 300.0];
const HEIGHTS: [f32; 2] = [150.0, 300.0];
/// The greatest pitch and roll in radians, and how many swings of each there are in one lap.
const SWINGS: [(f32, f32); 2] = [(0.25, 5.0), (0.45, 8.0)];

struct Flight {
    centre: [f32; 2],
    radius: f32,
    height: f32,
    /// How far round it is.
    angle: f32,
}

/// The lists are in one order.
#[derive(Default)]
pub struct Flights {
    all: Vec<Flight>,
    grids: Vec<Entity>,
    positions: Vec<[f32; 3]>,
    orientations: Vec<[f32; 4]>,
}

impl Flights {
    /// Adds a grid, which will fly round a place.
    pub fn add(&mut self, grid: Entity, centre: [f32; 2], rng: &mut Rng) {
        let [radius, height, angle] =
            [RADII, HEIGHTS, [0.0, TAU]].map(|[least, most]| least + rng.f32() * (most - least));
        self.all.push(Flight { centre, radius, height, angle });
        self.grids.push(grid);
    }

    /// Decides one tick's poses.
    pub fn step(&mut self, axes: Axes) {
        self.positions.clear();
        self.orientations.clear();
        for Flight { centre, radius, height, angle } in &mut self.all {
            *angle = (*angle + SPEED / TICKS_PER_SECOND as f32 / *radius) % TAU;
            let (sin, cos) = angle.sin_cos();
            let [pitch, roll] = SWINGS.map(|(most, swings)| most * (swings * *angle).sin());
            self.positions.push(axes.point([centre[0] + *radius * cos, centre[1] + *radius * sin], *height));
            self.orientations.push(axes.orientation(*angle + FRAC_PI_2, pitch, roll));
        }
    }

    pub fn write(&self, server: &mut Server) -> Result<()> {
        Ok(server.set_poses(&self.grids, &self.positions, &self.orientations)?)
    }
}
