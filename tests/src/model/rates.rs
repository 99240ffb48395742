//! How often a session's entities are updated.

use purview::{Entity, Session};

use super::Model;

impl Model {
    /// The anchor and the cell of the chunk in which an entity is located.
    fn chunk(&self, entity: Entity) -> Option<(Entity, [f32; 2])> {
        let (anchor, (_, top)) = (self.anchor(entity)?, self.nest(entity).last()?);
        let [x, y, _] = self.swap_axes(top.position);
        Some((anchor, [x, y].map(|value| (value / self.config.chunk_size).floor())))
    }

    /// The ticks between the updates of a present entity.
    pub(crate) fn period(&self, session: Session, entity: Entity) -> u32 {
        let Some(chunk @ (anchor, cell)) = self.chunk(entity).filter(|_| !self.config.rates.is_empty())
        else {
            return 1;
        };
        let (state, size) = (&self.sessions[&session], self.config.chunk_size);
        let is_beside = |other: &Entity| self.chunk(*other) == Some(chunk);
        if state.forced.iter().any(is_beside) {
            return 1;
        }
        let stayers =
            state.present.iter().filter(|&other| is_beside(other) && state.entered_at[other] < self.now);
        let importance = stayers.map(|other| self.nodes[other].importance).reduce(f32::max).unwrap_or(1.0);

        let own = state.own.iter().chain(&state.cameras).map(|(entity, viewer)| (entity, viewer));
        let shared = state
            .groups
            .iter()
            .flat_map(|group| &self.groups[group])
            .map(|(entity, lookout)| (entity, &lookout.viewer));
        let points = own
            .chain(shared)
            .filter_map(|(&entity, viewer)| self.on_anchor(anchor, self.standpoint(entity, viewer)?));
        let squared = points.map(|point| {
            let past = [0, 1].map(|axis| cell[axis] * size - point[axis]);
            let [x, y] = past.map(|past| past.max(-past - size).max(0.0));
            x * x + y * y
        });
        let nearest = squared.fold(f32::INFINITY, f32::min);
        let beyond = self
            .config
            .rates
            .iter()
            .filter(|&&(distance, _)| nearest > (distance * importance) * (distance * importance));
        beyond.map(|&(_, period)| period).max().unwrap_or(1)
    }
}
