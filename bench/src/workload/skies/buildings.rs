//! The walls of towers and ships, and the decks that people walk on.

use crate::{Result, axes::Axes};
use fastrand::Rng;
use purview::{Entity, Server};

pub const FLOORS: usize = 30;
pub const TOWER_SIDE: f32 = 32.0;
const STOREY: f32 = 4.0;
const THICKNESS: f32 = 0.3;

/// Each side of a storey has four windows, between these heights and of this width.
const WINDOW_HEIGHTS: [f32; 2] = [1.0, 2.4];
const WINDOW_WIDTH: f32 = 2.0;

/// From a ship's middle to its bow and to its side.
const SHIP_HALVES: [f32; 2] = [12.0, 4.0];
const UPPER_DECK: f32 = 3.0;
const RAIL: f32 = 1.0;

/// A level rectangle on a map or a grid: a floor of a tower, a deck of a ship, or the streets.
#[derive(Clone, Copy)]
pub struct Deck {
    pub anchor: Entity,
    pub least: [f32; 2],
    pub most: [f32; 2],
    pub height: f32,
}

impl Deck {
    pub fn random_place(&self, rng: &mut Rng) -> [f32; 2] {
        [0, 1].map(|axis| self.least[axis] + rng.f32() * (self.most[axis] - self.least[axis]))
    }

    /// Puts a box over a rectangle, between two heights above the deck.
    fn build(
        &self,
        server: &mut Server,
        [least, most]: [[f32; 2]; 2],
        [bottom, top]: [f32; 2],
    ) -> Result<()> {
        let axes = Axes::of(server.config());
        server.add_wall(
            self.anchor,
            axes.point(least, self.height + bottom),
            axes.point(most, self.height + top),
        )?;
        Ok(())
    }

    fn build_floor(&self, server: &mut Server) -> Result<()> {
        self.build(
            server,
            [self.least.map(|at| at - THICKNESS), self.most.map(|at| at + THICKNESS)],
            [-THICKNESS, 0.0],
        )
    }

    /// Builds a wall on each of the four sides, over a stretch that is measured from the side's start.
    fn build_sides(&self, server: &mut Server, [from, to]: [f32; 2], heights: [f32; 2]) -> Result<()> {
        for (along, across) in [(0, 1), (1, 0)] {
            for start in [self.least[across] - THICKNESS, self.most[across]] {
                let mut corners = [[start; 2], [start + THICKNESS; 2]];
                corners[0][along] = self.least[along] + from;
                corners[1][along] = (self.least[along] + to).min(self.most[along] + THICKNESS);
                self.build(server, corners, heights)?;
            }
        }
        Ok(())
    }

    /// Builds two walls across it, each of which leaves a quarter of the width open.
    fn build_partitions(&self, server: &mut Server, top: f32) -> Result<()> {
        let at = |axis: usize, share: f32| self.least[axis] + share * (self.most[axis] - self.least[axis]);
        [(1.0 / 3.0, 0.0), (2.0 / 3.0, 0.25)].into_iter().try_for_each(|(x, y)| {
            self.build(server, [[at(0, x), at(1, y)], [at(0, x) + THICKNESS, at(1, y + 0.75)]], [0.0, top])
        })
    }
}

const WHOLE_SIDE: [f32; 2] = [-THICKNESS, f32::MAX];

/// Builds a tower from its least corner, and gives its floors.
pub fn tower(server: &mut Server, map: Entity, least: [f32; 2]) -> Result<Vec<Deck>> {
    let floor = |number| Deck {
        anchor: map,
        least,
        most: least.map(|at| at + TOWER_SIDE),
        height: number as f32 * STOREY,
    };
    let ([sill, lintel], bay) = (WINDOW_HEIGHTS, TOWER_SIDE / 4.0);
    for floor in (0..FLOORS).map(floor) {
        floor.build_floor(server)?;
        floor.build_partitions(server, STOREY)?;
        floor.build_sides(server, WHOLE_SIDE, [0.0, sill])?;
        floor.build_sides(server, WHOLE_SIDE, [lintel, STOREY])?;
        for middle in (0..5u8).map(|pier| f32::from(pier) * bay) {
            let half = (bay - WINDOW_WIDTH) / 2.0;
            floor.build_sides(server, [(middle - half).max(-THICKNESS), middle + half], WINDOW_HEIGHTS)?;
        }
    }
    floor(FLOORS).build_floor(server)?;
    Ok((0..FLOORS).map(floor).collect())
}

/// Builds a ship on a grid, and gives its decks: a closed one, and above that an open one with a rail.
pub fn ship(server: &mut Server, grid: Entity) -> Result<[Deck; 2]> {
    let decks @ [lower, upper] = [0.0, UPPER_DECK].map(|height| Deck {
        anchor: grid,
        least: SHIP_HALVES.map(|half| -half),
        most: SHIP_HALVES,
        height,
    });
    decks.iter().try_for_each(|deck| deck.build_floor(server))?;
    lower.build_partitions(server, UPPER_DECK)?;
    lower.build_sides(server, WHOLE_SIDE, [0.0, UPPER_DECK])?;
    upper.build_sides(server, WHOLE_SIDE, [0.0, RAIL])?;
    Ok(decks)
}
