//! Graded perception: by which senses a session has an entity, and what it then reads of it.

use std::collections::BTreeSet;

use purview::{Audience, ComponentKind, Entity, Sense, Senses, Session};

use super::Model;
use super::geometry::{Point, Spot};

/// How some viewers have an entity in view.
#[derive(Clone, Debug, Default)]
pub(super) struct Percept {
    pub senses: BTreeSet<Sense>,
    /// The indices of the kinds with a weight for which it is near enough.
    pub kinds: BTreeSet<usize>,
}

impl Model {
    pub(super) fn reports_senses(&self) -> bool {
        self.config.report_senses || !self.config.vague_senses.is_empty()
    }

    /// None for a sense that is exact.
    pub(super) fn step(&self, sense: Sense) -> Option<f32> {
        self.config.vague_senses.iter().find(|vague| vague.0 == sense).map(|vague| vague.1)
    }

    /// An exact one if there is any, or else the first of those with the least step.
    pub(super) fn finest(&self, senses: impl Iterator<Item = Sense>) -> Option<Sense> {
        senses.min_by_key(|&sense| (self.step(sense).map(f32::to_bits), sense))
    }

    /// Where a sense takes a point to be.
    pub(super) fn as_sensed(&self, sense: Sense, [x, y, height]: Point) -> Point {
        let Some(step) = self.step(sense) else { return [x, y, height] };
        let size = self.config.chunk_size;
        let along = |value: f32| {
            let start = self.cell(value) as f32 * size;
            let count = ((value - start) / step).floor().max(0.0).min((size / step).round() - 1.0);
            start + (count + 0.5) * step
        };
        [along(x), along(y), (height / step + 0.5).floor() * step]
    }

    /// The same for a point on an anchor, taken up to its map.
    pub(super) fn spot_as_sensed(&self, sense: Sense, anchor: Entity, point: Point) -> Option<Spot> {
        self.on_map(anchor, self.as_sensed(sense, point))
    }

    /// Whether a session wants an entity only for a limited override.
    pub(crate) fn is_limited(&self, session: Session, entity: Entity) -> bool {
        let state = &self.sessions[&session];
        !state.in_full.contains(&entity) && !state.percepts.contains_key(&entity)
    }

    pub(crate) fn senses(&self, session: Session, entity: Entity) -> Option<Senses> {
        let percept = self.sessions[&session].percepts.get(&entity);
        self.reports_senses().then(|| percept.iter().flat_map(|percept| &percept.senses).copied().collect())
    }

    /// The sense to whose step the session has an entity rounded. Any override shows its true place.
    pub(crate) fn vague_sense(&self, session: Session, entity: Entity) -> Option<Sense> {
        let state = &self.sessions[&session];
        let sense = self.finest(state.percepts.get(&entity)?.senses.iter().copied())?;
        let is_pinned = || state.in_full.contains(&entity) || self.limited(session).contains(&entity);
        (self.step(sense).is_some() && !is_pinned()).then_some(sense)
    }

    /// Whether a session reads one kind of a present entity.
    pub(crate) fn reads(&self, session: Session, entity: Entity, kind: ComponentKind) -> bool {
        let state = &self.sessions[&session];
        let audience = match self.kit.components.get(kind.index()) {
            Some(spec) => spec.audience,
            None if kind == self.kit.friends => Audience::Owner,
            None => Audience::Everyone,
        };
        let has_weight =
            self.kit.weights.iter().any(|&(index, weight, senses)| {
                index == kind.index() && (weight, senses) != (1.0, Senses::ALL)
            });
        let is_near = state
            .percepts
            .get(&entity)
            .is_some_and(|percept| !has_weight || percept.kinds.contains(&kind.index()));
        let is_listed = || {
            let mut lists = self.nodes[&entity].limited.iter();
            lists.any(|(&target, kinds)| self.includes(target, session) && kinds.contains(&kind))
                && self.passes_rule_2(session, entity)
        };
        self.is_in(audience, entity, session) && (state.in_full.contains(&entity) || is_near || is_listed())
    }
}
