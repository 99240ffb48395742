//! Each map's grids, indexed so that a viewer finds those near it, and a line of sight those whose boxes it may cross.

use ahash::AHashMap;
use purview_soa::kernels::Segment;
use purview_soa::{Aabb, BoxTree, Discs};

use super::lattice::Lattice;
use crate::geometry::{Point, distance_squared, slack, surroundings};
use crate::pose::Pose;
use crate::world::World;
use crate::{Config, EntityKind};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub index: u32,
    pub pose: Pose,
    /// No signal on it is stronger.
    pub signal: f32,
    /// Its chunks, extents and tiles lie within this of its origin: along the ground, or in any direction if it is oriented.
    radius: f32,
}

#[derive(Debug, Default)]
struct OnMap {
    grids: Vec<Grid>,
    /// One for each of them.
    discs: Discs,
    has_oriented: bool,
    /// The cubes round those that have boxes, as a list and as a tree.
    cubes: Vec<(Aabb, u32)>,
    walled: BoxTree,
}

#[derive(Debug, Default)]
pub(crate) struct Grids {
    by_map: AHashMap<u32, OnMap>,
}

impl Grids {
    pub(super) fn rebuild(
        &mut self,
        anchors: impl Iterator<Item = u32>,
        lattice: &Lattice,
        world: &World,
        config: &Config,
    ) {
        for on_map in self.by_map.values_mut() {
            on_map.grids.clear();
            on_map.discs.clear();
            on_map.cubes.clear();
            on_map.has_oriented = false;
        }
        for index in anchors.filter(|&anchor| world.kinds[anchor as usize] == EntityKind::Grid) {
            let (pose, on_map) =
                (world.pose(index), self.by_map.entry(world.tree.parent(index)).or_default());
            let widened = |radius: f32| radius + slack(pose.origin, radius + pose.origin[2].abs());
            if let Some(boxes) = world.boxes.on(index) {
                let cube = [-1.0, 1.0].map(|side| pose.origin.map(|at| at + side * widened(boxes.radius)));
                on_map.cubes.push((cube, on_map.grids.len() as u32));
            }
            let radius = widened(radius(index, pose.is_oriented(), lattice, world, config));
            on_map.discs.push([pose.origin[0], pose.origin[1]], radius);
            on_map.grids.push(Grid { index, pose, signal: lattice.strongest_signal(index), radius });
            on_map.has_oriented |= pose.is_oriented();
        }
        self.by_map.retain(|_, on_map| !on_map.grids.is_empty());
        self.by_map.values_mut().for_each(|on_map| on_map.walled.rebuild(&mut on_map.cubes));
    }

    /// Visits, in index order, every grid of `map` that may have a chunk or a tile within reach of a point. The first reach is
    /// along the ground. The second, which is no shorter, is in any direction and applies to the oriented grids.
    #[inline]
    pub fn near(&self, map: u32, point: Point, [level, oriented]: [f32; 2], mut visit: impl FnMut(&Grid)) {
        let Some(OnMap { discs, grids, has_oriented, .. }) = self.by_map.get(&map) else { return };
        let (centre, reach) = surroundings(point, if *has_oriented { oriented } else { level });
        discs.near(&[(centre, reach)], |at| {
            let grid @ Grid { pose, radius, .. } = &grids[at];
            if !pose.is_oriented()
                || distance_squared(pose.origin, point) <= (radius + reach) * (radius + reach)
            {
                visit(grid);
            }
        });
    }

    /// Visits every grid of `map` that may have a box which a segment crosses.
    #[inline]
    pub fn along(&self, map: u32, segment: &Segment, mut visit: impl FnMut(u32, &Pose)) {
        let Some(OnMap { walled, grids, .. }) = self.by_map.get(&map) else { return };
        walled.find_map(segment, |at| {
            visit(grids[at as usize].index, &grids[at as usize].pose);
            None::<()>
        });
    }
}

fn radius(grid: u32, is_oriented: bool, lattice: &Lattice, world: &World, config: &Config) -> f32 {
    let corner = |[x, y]: [i32; 2], size: f32| libm::hypotf(x as f32 * size, y as f32 * size);
    let chunks = lattice.directory(grid).map_or(0.0, |directory| {
        let ground = corner(directory.spread.map(|cells| cells + directory.extent), config.chunk_size);
        let height = directory.height + (directory.extent + 1) as f32 * config.chunk_size;
        if is_oriented { libm::hypotf(ground, height) } else { ground }
    });
    let tiles = world.walls.get(&grid).map_or(0.0, |tiles| {
        corner([0, 1].map(|axis| (-tiles.bounds[axis]).max(tiles.bounds[axis + 2] + 1)), config.tile_size)
    });
    chunks.max(tiles)
}
