//! Which walls hide a point from a viewer. Tiles are tested in two dimensions and boxes in three, each sort by itself.

use purview_soa::kernels::{Segment, SignalBlock};
use smallvec::SmallVec;

use super::beam::{Beam, Face, WIDENING};
use super::scene::Scene;
use super::tiles::{TileSet, tile_between};
use super::umbra::Umbras;
use super::viewer::ActiveViewer;
use super::window::Window;
use crate::geometry::{Cell, Point, difference};
use crate::pose::Pose;
use crate::{EntityKind, Wall};

/// A smaller peek counts as this, so that the lines to it form a cone.
const LEAST_PEEK: f32 = 1e-4;

/// One of the walls that hide a point.
#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    Tile { anchor: u32, tile: Cell },
    Box { anchor: u32, wall: Wall },
}

/// A viewer's lines of sight to the points of one window.
#[derive(Clone, Copy)]
pub(crate) struct Sightlines<'a> {
    pub scene: Scene<'a>,
    pub viewer: &'a ActiveViewer,
    pub on: &'a Window,
    /// The map or the grid that the points are on, whatever their coordinates.
    pub anchor: u32,
}

impl Sightlines<'_> {
    pub fn obstacle(&self, point: Point) -> Option<Obstacle> {
        self.tile(point)
            .or_else(|| self.face(point).map(|Face { anchor, wall, .. }| Obstacle::Box { anchor, wall }))
    }

    /// Those of a block's lanes that no wall hides. A face that hides one of them is tried on all that follow, in lanes.
    pub(super) fn clear(&self, block: &SignalBlock, lanes: u8, umbras: &mut Umbras) -> u8 {
        let (mut rest, mut clear) = (umbras.outside(block, self.on.centre, lanes), 0);
        while rest != 0 {
            let (lane, bit) = (rest.trailing_zeros() as usize, rest & rest.wrapping_neg());
            let point = block.position.each_ref().map(|axis| axis[lane]);
            rest &= !bit;
            if self.tile(point).is_some() {
                continue;
            }
            match self.face(point) {
                None => clear |= bit,
                Some(face) => {
                    let margin = self.rounding(&face.pose);
                    rest &= !umbras.add(&face, self.on, [self.peek(), margin], block);
                }
            }
        }
        clear
    }

    fn peek(&self) -> f32 {
        self.scene.config.peek.max(LEAST_PEEK)
    }

    /// More than rounding can move a point within the viewer's reach, on its way to or from an anchor with this pose.
    fn rounding(&self, pose: &Pose) -> f32 {
        let points = [self.on.centre, self.on.pose.origin, pose.origin];
        4e-6 * points.as_flattened().iter().fold(self.viewer.ranges.reach, |sum, part| sum + part.abs())
    }

    /// A point in the coordinates of another anchor.
    #[inline]
    fn on_anchor(&self, anchor: u32, pose: &Pose, point: Point) -> Point {
        if anchor == self.on.anchor { point } else { pose.inward(self.on.pose.outward(point)) }
    }

    /// The tiles of the level anchors count together. Those of an oriented grid may lean, and so have no end in any direction.
    /// They count by themselves, and only if the viewer or the point is on that grid.
    #[inline]
    fn tile(&self, point: Point) -> Option<Obstacle> {
        let Scene { world, config, .. } = self.scene;
        let (map, standpoint) = self.viewer.place.filter(|_| !world.walls.is_empty())?;
        let set = |anchor: u32, pose: &Pose, centre: Point| {
            Some(TileSet {
                anchor,
                tiles: world.walls.get(&anchor)?,
                ends: [self.on_anchor(anchor, pose, point), centre],
            })
        };
        let level = self.viewer.windows.iter().filter(|window| !window.pose.is_oriented());
        let level = level.filter_map(|window| set(window.anchor, &window.pose, window.centre));
        let aboard = |grid: u32| {
            let is_here =
                world.kinds.get(grid as usize) == Some(&EntityKind::Grid) && world.tree.parent(grid) == map;
            let pose = is_here.then(|| world.pose(grid)).filter(Pose::is_oriented)?;
            tile_between(
                set(grid, &pose, pose.inward(standpoint)).into_iter(),
                config.tile_size,
                self.peek().into(),
            )
        };
        let (anchor, tile) = tile_between(level, config.tile_size, self.peek().into()).or_else(|| {
            world.uses_heights.then(|| [self.anchor, self.viewer.anchor].into_iter().find_map(aboard))?
        })?;
        Some(Obstacle::Tile { anchor, tile })
    }

    #[inline]
    fn face(&self, point: Point) -> Option<Face> {
        let Scene { world, chunks, .. } = self.scene;
        let (map, standpoint) = self.viewer.place.filter(|_| !world.boxes.is_empty())?;
        let mut beam = Beam::new(&world.boxes, difference(self.on.centre, point), self.peek())?;
        let mut anchors = SmallVec::<[_; 4]>::new();
        let mut add = |anchor: u32, pose: &Pose| {
            let Some(boxes) = world.boxes.on(anchor) else { return };
            let turn = |direction| match anchor == self.on.anchor {
                true => direction,
                false => pose.turn_inward(self.on.pose.turn_outward(direction)),
            };
            anchors.push(beam.on_anchor((anchor, pose, boxes), self.on_anchor(anchor, pose, point), turn));
        };
        let from = self.on.pose.outward(point);
        let padding = WIDENING * self.peek() + self.rounding(&Pose::IDENTITY);
        chunks.grids.along(map, &Segment::new(from, difference(standpoint, from), padding), &mut add);
        add(map, &Pose::IDENTITY);
        beam.trace(&anchors)
    }
}
