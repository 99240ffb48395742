//! Each map's grids as discs, so that a viewer finds those near it in lanes.

use ahash::AHashMap;
use purview_soa::Discs;

use super::lattice::Lattice;
use crate::geometry::{Point, Pose, slack, surroundings};
use crate::world::World;
use crate::{Config, EntityKind};

#[derive(Debug, Default)]
struct OnMap {
    /// Each covers its grid's chunks, extents and walls.
    discs: Discs,
    grids: Vec<(u32, Pose)>,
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
        for OnMap { discs, grids } in self.by_map.values_mut() {
            discs.clear();
            grids.clear();
        }
        let corner = |[x, y]: [i32; 2], size: f32| libm::hypotf(x as f32 * size, y as f32 * size);
        for grid in anchors.filter(|&anchor| world.kinds[anchor as usize] == EntityKind::Grid) {
            let chunks = lattice.directory(grid).map_or(0.0, |directory| {
                corner(directory.spread.map(|cells| cells + directory.extent), config.chunk_size)
            });
            let walls = world.walls.get(&grid).map_or(0.0, |tiles| {
                corner(
                    [0, 1].map(|axis| (-tiles.bounds[axis]).max(tiles.bounds[axis + 2] + 1)),
                    config.tile_size,
                )
            });
            let (pose, radius) = (world.pose(grid), chunks.max(walls));
            let OnMap { discs, grids } = self.by_map.entry(world.tree.parent(grid)).or_default();
            discs.push([pose.origin[0], pose.origin[1]], radius + slack(pose.origin, radius));
            grids.push((grid, pose));
        }
        self.by_map.retain(|_, on_map| !on_map.grids.is_empty());
    }

    /// Visits, in index order, every grid of `map` that may have a chunk or a wall within `reach` of a point.
    #[inline]
    pub fn near(&self, map: u32, point: Point, reach: f32, mut visit: impl FnMut(u32, Pose)) {
        let Some(OnMap { discs, grids }) = self.by_map.get(&map) else { return };
        discs.near(&[surroundings(point, reach)], |at| visit(grids[at].0, grids[at].1));
    }
}
