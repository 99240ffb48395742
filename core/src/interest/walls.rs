//! Which walls hide a point from a viewer. Tiles are tested in two dimensions and boxes in three, each sort by itself.

use purview_soa::kernels::{LANES, Segment, SignalBlock, load, shaded};
use purview_soa::ones;
use smallvec::SmallVec;

use super::beam::{Beam, Face, SINKING, WIDENING};
use super::scene::Scene;
use super::tiles::{TileSet, tile_between};
use super::viewer::ActiveViewer;
use super::window::Window;
use crate::geometry::{Cell, Point, difference};
use crate::ids::NONE;
use crate::pose::Pose;
use crate::world::{Emitter, Placed};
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
        let boxes = &self.scene.world.boxes;
        let of_face = |face: Face| Obstacle::Box {
            anchor: boxes.get(face.wall()).anchor,
            wall: boxes.handle(face.wall()),
        };
        self.tile(point).or_else(|| self.face(point).map(of_face))
    }

    /// Whether walls hide an event from the map's window. Boxes are tested from where it is aboard its grid, or else rounding or
    /// the grid's last move could put it under the deck.
    pub(super) fn hide_event(&self, &Emitter { map, position, anchor, aboard, .. }: &Emitter) -> bool {
        let world = self.scene.world;
        let grid = world
            .index(anchor)
            .ok()
            .filter(|&grid| !world.boxes.is_empty() && world.tree.parent(grid) == map.index());
        let from_grid = |grid: u32| {
            let pose = world.pose(grid);
            let on = &Window { anchor: grid, pose, centre: pose.inward(self.on.centre), ..Window::NONE };
            Sightlines { on, ..*self }.face(aboard)
        };
        self.tile(position).is_some() || grid.map_or_else(|| self.face(position), from_grid).is_some()
    }

    /// Those of a block's lanes that no wall hides. `occluders` starts with the face that last hid each lane. It is empty if there are no boxes.
    pub(super) fn clear(&self, block: &SignalBlock, lanes: u8, occluders: &mut [Option<Face>]) -> u8 {
        let radius = self.peek() + self.rounding(&Pose::IDENTITY);
        let last = load(occluders, 0);
        let mut remember = |face: Option<Face>, lanes: u8| {
            ones(lanes)
                .take(if occluders.is_empty() { 0 } else { LANES })
                .for_each(|lane| occluders[lane] = face);
        };
        // A signal that comes or goes moves those after it by a lane, so each face is tried on all that are left.
        let (mut rest, mut clear, mut tried) = (lanes, 0, None);
        for lane in ones(lanes) {
            if let Some(face) = last[lane].filter(|_| rest >> lane & 1 != 0 && last[lane] != tried) {
                let hidden = rest & self.shaded_by(face, block, radius);
                remember(Some(face), hidden);
                (rest, tried) = (rest & !hidden, Some(face));
            }
        }
        while rest != 0 {
            let lane = rest.trailing_zeros() as usize;
            let (point, mut done) = (block.position.each_ref().map(|axis| axis[lane]), 1 << lane);
            if self.tile(point).is_none() {
                let face = self.face(point);
                match face {
                    None => clear |= done,
                    Some(face) if rest != done => done |= rest & self.shaded_by(face, block, radius),
                    Some(_) => {}
                }
                remember(face, done);
            }
            rest &= !done;
        }
        clear
    }

    /// The lanes that one face alone hides from a ball round the viewer.
    #[inline]
    fn shaded_by(&self, face: Face, block: &SignalBlock, radius: f32) -> u8 {
        let Placed { aabb, anchor } = self.scene.world.boxes.get(face.wall());
        let sunk = (aabb, [0.0, 0.0, -SINKING]);
        if *anchor == self.on.anchor && *anchor != NONE {
            return shaded(&block.position, sunk, face.axis(), (self.on.centre, radius));
        }
        self.viewer.window(*anchor).map_or(0, |Window { pose, centre, .. }| {
            let mut points = block.position;
            for lane in (0..LANES).take_while(|&lane| block.ids[lane] != NONE) {
                [points[0][lane], points[1][lane], points[2][lane]] =
                    self.on_anchor(*anchor, pose, points.each_ref().map(|axis| axis[lane]));
            }
            shaded(&points, sunk, face.axis(), (*centre, radius + self.rounding(pose)))
        })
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
            anchors.push(beam.on_anchor(boxes, self.on_anchor(anchor, pose, point), turn));
        };
        let from = self.on.pose.outward(point);
        let padding = WIDENING * self.peek() + self.rounding(&Pose::IDENTITY);
        chunks.grids.along(map, &Segment::new(from, difference(standpoint, from), padding), &mut add);
        add(map, &Pose::IDENTITY);
        beam.trace(&anchors)
    }
}
