//! Where things are: the arithmetic of the rules, operation for operation.

use std::f32::consts::SQRT_2;
use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use purview::{Entity, EntityKind, Sense, Signal, Up};

use super::boxes::{self, Solid};
use super::orientation::{inverse, turn};
use super::walls::{self, Sight, Tile};
use super::{Model, Node};
use crate::call::{Position, ViewerSpec};

/// The two ground axes, then the height.
pub(super) type Point = [f32; 3];

/// A point on a map.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub map: Entity,
    /// The map or the grid that it is on.
    pub anchor: Entity,
    pub point: Point,
    /// For an event, where it is on that anchor.
    pub aboard: Option<Point>,
}

pub(super) fn within([ax, ay, ah]: Point, [bx, by, bh]: Point, reach: f32) -> bool {
    let (dx, dy, dh) = (ax - bx, ay - by, ah - bh);
    (dx * dx + dy * dy) + dh * dh <= reach * reach
}

impl Model {
    /// From the game's axes to a [`Point`], and back.
    pub(crate) fn swap_axes(&self, [x, y, z]: [f32; 3]) -> [f32; 3] {
        match self.config.up {
            Up::Z => [x, y, z],
            Up::Y => [x, z, y],
        }
    }

    pub(super) fn on_game_axes(&self, position: Position) -> [f32; 3] {
        match position {
            Position::Ground([x, y]) => self.swap_axes([x, y, 0.0]),
            Position::Full(position) => position,
        }
    }

    pub(super) fn rounded(&self, value: f32) -> f32 {
        let step = self.config.position_step;
        if step == 0.0 { value } else { (f64::from(value) / f64::from(step) + 0.5).floor() as f32 * step }
    }

    pub(super) fn rounded_angle(&self, rotation: f32) -> f32 {
        let (step, mut angle) = (self.config.angle_step, f64::from(rotation));
        if step == 0.0 {
            return rotation;
        }
        if angle.abs() > PI {
            angle = (angle + PI).rem_euclid(TAU) - PI;
        }
        (angle / f64::from(step) + 0.5).floor() as f32 * step
    }

    fn sin_cos(&self, node: &Node) -> (f32, f32) {
        let (sin, cos) = libm::sincosf(node.rotation);
        (if self.config.up == Up::Y { -sin } else { sin }, cos)
    }

    /// Takes a point in the entity's coordinates up to its map. None in null space.
    pub(crate) fn on_map(&self, entity: Entity, mut point: Point) -> Option<Spot> {
        for (link, node) in self.lineage(entity) {
            if node.kind == EntityKind::Map {
                return Some(Spot { map: link, anchor: self.anchor(entity)?, point, aboard: None });
            }
            point = self.outward(node, point);
        }
        None
    }

    /// A spot in the anchor's coordinates. None if the anchor is on another map.
    pub(super) fn on_anchor(&self, anchor: Entity, spot: Spot) -> Option<Point> {
        if anchor == spot.map {
            return Some(spot.point);
        }
        let grid = Some(&self.nodes[&anchor]).filter(|grid| grid.parent == Some(spot.map))?;
        Some(self.inward(grid, spot.point))
    }

    /// From a node's coordinates to its parent's.
    pub(super) fn outward(&self, node: &Node, [x, y, h]: Point) -> Point {
        let ([px, py, ph], (sin, cos)) = (self.swap_axes(node.position), self.sin_cos(node));
        if let Some(orientation) = node.orientation {
            let [x, y, h] = self.swap_axes(turn(orientation, self.swap_axes([x, y, h])));
            return [px + x, py + y, ph + h];
        }
        [px + (x * cos - y * sin), py + (x * sin + y * cos), ph + h]
    }

    /// From a map's coordinates to those of one of its grids.
    pub(super) fn inward(&self, grid: &Node, [x, y, h]: Point) -> Point {
        let ([gx, gy, gh], (sin, cos)) = (self.swap_axes(grid.position), self.sin_cos(grid));
        let (dx, dy) = (x - gx, y - gy);
        if let Some(orientation) = grid.orientation {
            return self.swap_axes(turn(inverse(orientation), self.swap_axes([dx, dy, h - gh])));
        }
        [dx * cos + dy * sin, dy * cos - dx * sin, h - gh]
    }

    /// Where an entity is located: at its top-level entity's position or, being an anchor, at its own.
    pub(super) fn location(&self, entity: Entity) -> Option<Spot> {
        let top = self.nest(entity).last().map_or(entity, |(top, _)| top);
        self.on_map(top, [0.0; 3])
    }

    pub(super) fn standpoint(&self, entity: Entity, viewer: &ViewerSpec) -> Option<Spot> {
        let Spot { map, anchor, point: [x, y, h], .. } = self.on_map(entity, [0.0; 3])?;
        let [dx, dy, dh] = self.swap_axes(viewer.offset);
        Some(Spot { map, anchor, point: [x + dx, y + dy, h + dh], aboard: None })
    }

    pub(super) fn cell(&self, value: f32) -> i64 {
        (value / self.config.chunk_size).floor() as i64
    }

    /// The chunks along one axis that are within `half` of `centre`.
    pub(super) fn cells(&self, centre: f32, half: f32) -> RangeInclusive<i64> {
        self.cell(centre - half)..=self.cell(centre + half)
    }

    pub(super) fn radius(&self, viewer: &ViewerSpec, sense: Sense) -> f32 {
        match viewer.radii.iter().find(|set| set.0 == sense) {
            Some(&(_, radius)) => radius,
            None if sense == Sense::SIGHT => self.config.priority_range * viewer.scale * 0.5 * SQRT_2,
            None => 0.0,
        }
    }

    /// How far off the viewer senses the signal, times a weight. None unless radius, strength and signal are all above 0.
    pub(super) fn reach(
        &self,
        viewer: &ViewerSpec,
        signal: Signal,
        sense: Sense,
        weight: f32,
    ) -> Option<f32> {
        let (radius, signal) = (self.radius(viewer, sense), signal.radius(sense));
        let strength = viewer.strengths.iter().find(|set| set.0 == sense).map_or(1.0, |set| set.1);
        (radius > 0.0 && strength > 0.0 && signal > 0.0)
            .then(|| (radius * weight).min(strength * weight * signal))
    }

    /// Whether a wall keeps this sense of a viewer from something on the same map.
    pub(super) fn is_walled_off(&self, sense: Sense, viewer: Spot, source: Spot) -> bool {
        if !self.config.walls_block.contains(&sense) {
            return false;
        }
        let is_here = |anchor: Entity| anchor == viewer.map || self.nodes[&anchor].parent == Some(viewer.map);
        let (size, peek) = (f64::from(self.config.tile_size), f64::from(self.config.peek));
        let (mut level, mut sights) = (Vec::new(), Vec::new());
        for (&anchor, node) in
            self.nodes.iter().filter(|&(&anchor, node)| !node.walls.is_empty() && is_here(anchor))
        {
            if node.orientation.is_none() {
                let (origin, turn) = (flat(self.swap_axes(node.position)), node.rotation);
                let turn = if self.config.up == Up::Y { -turn } else { turn };
                level.extend(node.walls.iter().map(|&cell| Tile::new(origin, turn, size, cell)));
            } else if anchor == viewer.anchor || anchor == source.anchor {
                let tiles =
                    Vec::from_iter(node.walls.iter().map(|&cell| Tile::new([0.0; 2], 0.0, size, cell)));
                let [source, viewer] = [source, viewer].map(|spot| flat(self.inward(node, spot.point)));
                sights.push(walls::sight(&tiles, source, viewer, peek));
            }
        }
        sights.push(walls::sight(&level, flat(source.point), flat(viewer.point), peek));

        let solids = self.boxes.values().filter(|&&(anchor, _)| is_here(anchor)).map(|&(anchor, corners)| {
            let node = &self.nodes[&anchor];
            let (_, orientation) = self.both_forms(node.rotation, node.orientation);
            Solid::new(node.position, orientation, corners, if self.config.up == Up::Y { 1 } else { 2 })
        });
        let is_still_here = self.nodes.contains_key(&source.anchor) && is_here(source.anchor);
        let source = source
            .aboard
            .filter(|_| is_still_here)
            .and_then(|point| self.on_map(source.anchor, point))
            .unwrap_or(source);
        let [source, viewer] = [source, viewer].map(|spot| self.swap_axes(spot.point).map(f64::from));
        sights.push(boxes::sight(&Vec::from_iter(solids), source, viewer, peek));

        let is_blocked = sights.contains(&Sight::Blocked);
        self.in_doubt.update(|in_doubt| in_doubt || (!is_blocked && sights.contains(&Sight::Either)));
        is_blocked
    }
}

fn flat([x, y, _]: Point) -> [f64; 2] {
    [x.into(), y.into()]
}
