//! The steps that move and turn things, and build walls.

use std::f32::consts::{FRAC_PI_2, PI};

use purview::{EntityKind, Up};

use super::director::{Director, Outcome};
use crate::call::EntityCall::*;
use crate::call::{Call, Position};

impl Director<'_> {
    pub fn move_something(&mut self) -> Outcome {
        let bodies = self.run.model.sessions.values().filter_map(|state| state.own.as_ref());
        let body = self.dice.choose(bodies).map(|&(body, _)| body);
        let entity = match (self.dice.below(6), body) {
            (0 | 1, Some(body)) => body,
            (2, _) => self.entity_of(&[EntityKind::Grid]),
            _ => self.plain(),
        };
        let stride = self.dice.pick(&[2.0, 2.0, 0.01]);
        let call = match self.dice.below(8) {
            0..3 => {
                SetPosition(self.position_on(self.run.model.nodes.get(&entity).and_then(|node| node.parent)))
            }
            3..6 => SetPosition(Position::Full(self.near(entity, stride))),
            6 if self.slips() => SetRotation(f32::NAN),
            6 => SetRotation(self.dice.pick(&[0.0, FRAC_PI_2, PI, -7.0, 0.3])),
            _ => {
                let mut entities = Vec::from_iter((0..self.dice.below(6)).map(|_| self.plain()));
                let positions = Vec::from_iter(entities.iter().map(|&entity| self.near(entity, stride)));
                entities.extend(self.slips().then_some(entity));
                return self.call(Call::SetPositions(entities, positions));
            }
        };
        self.on_entity(entity, call)
    }

    /// Moves two plain entities in three along the ground, each the same way as in the last tick.
    pub fn stroll(&mut self) -> Outcome {
        let Some((stride, mood)) = self.stroll else { return Ok(()) };
        let (model, mut steps) = (&self.run.model, Vec::new());
        for (&entity, node) in model.nodes.iter().filter(|(_, node)| node.kind == EntityKind::Plain) {
            let (number, mut position) = (entity.index() + mood, node.position);
            position[0] += stride * (number as f32).cos();
            position[if model.config.up == Up::Z { 1 } else { 2 }] += stride * (number as f32).sin();
            steps.extend((number % 3 != 0).then_some((entity, SetPosition(Position::Full(position)))));
        }
        steps.into_iter().try_for_each(|(entity, call)| self.on_entity(entity, call))
    }

    pub fn build_or_open_a_wall(&mut self) -> Outcome {
        let anchor = self.anchor();
        let walls = self.run.model.nodes.get(&anchor).map(|node| &node.walls);
        let is_full = walls.is_some_and(|walls| walls.len() > 12);
        let door = walls.and_then(|walls| self.dice.choose(walls.iter().copied()));
        if let Some(door) = door.filter(|_| is_full || self.dice.one_in(3)) {
            return self.on_entity(anchor, SetOpaque(door, false));
        }
        let [x, y] = [(); 2].map(|()| self.dice.below(9) as i32 - 4);
        let x = if self.slips() { i32::MIN } else { x };
        let [dx, dy] = self.dice.pick(&[[1, 0], [0, 1], [1, 1], [1, -1]]);
        (0..=self.dice.below(4) as i32)
            .try_for_each(|i| self.on_entity(anchor, SetOpaque([x + i * dx, y + i * dy], true)))
    }

    pub fn tilt(&mut self) -> Outcome {
        if !self.dice.one_in(4) {
            let entity =
                if self.dice.one_in(2) { self.entity_of(&[EntityKind::Grid]) } else { self.entity() };
            let orientation = self.orientation();
            return self.on_entity(entity, SetOrientation(orientation));
        }
        let entities = Vec::from_iter((0..self.dice.below(4)).map(|_| self.plain()));
        let count = entities.len() + usize::from(self.slips());
        if self.dice.one_in(3) {
            let rotations = Vec::from_iter((0..count).map(|_| self.length(&[0.0, 0.3, 4.0])));
            return self.call(Call::SetRotations(entities, rotations));
        }
        let positions = Vec::from_iter(entities.iter().map(|&entity| self.near(entity, 0.3)));
        let orientations = Vec::from_iter((0..count).map(|_| self.orientation()));
        self.call(Call::SetPoses(entities, positions, orientations))
    }

    /// Most are flat or thin along one axis. Some are floors at the height 0, on which many things stand.
    pub fn add_or_remove_a_box(&mut self) -> Outcome {
        if self.dice.below(24) < self.run.model.boxes.len() {
            let wall = self.wall();
            // The second call names a wall that has gone.
            return (0..=usize::from(self.dice.one_in(8)))
                .try_for_each(|_| self.call(Call::RemoveWall(wall)));
        }
        let (anchor, point, thin) = (self.anchor(), self.point(), self.dice.below(4));
        let mut max = self.run.model.swap_axes(point);
        if self.dice.one_in(3) {
            max[2] = 0.0;
        }
        let sizes =
            [0, 1, 2].map(|axis| self.length(if axis == thin { &[0.0, 0.2] } else { &[1.0, 6.0, 12.0] }));
        let [min, max] = [[0, 1, 2].map(|axis| max[axis] - sizes[axis]), max]
            .map(|corner| self.run.model.swap_axes(corner));
        self.call(Call::AddWall(anchor, min, max))
    }
}
