//! The three rules: what a session wants, and in which order it is tried.

use std::collections::{BTreeMap, BTreeSet};

use purview::{Audience, Entity, EntityKind, Mask, Observer, Sense, Session, Target};

use super::geometry::{Point, Spot, within};
use super::grades::Percept;
use super::{Lookout, Model, Node, passes};
use crate::call::ViewerSpec;

/// A viewer at work.
struct Gaze<'a> {
    observer: Observer,
    entity: Entity,
    viewer: &'a ViewerSpec,
    mask: Mask,
    spot: Spot,
    /// The entities that take their test with the margin.
    held: &'a BTreeSet<Entity>,
    /// How it had those, unless each has the margin for every sense.
    before: Option<&'a BTreeMap<Entity, Percept>>,
}

/// How far down from a root rule 2 goes.
#[derive(Clone, Copy, PartialEq)]
enum Descent {
    None,
    WithStops,
    WithoutStops,
}

impl Model {
    /// Rule 1.
    pub(super) fn forced(&self, session: Session) -> BTreeSet<Entity> {
        let is_forced = |entity: Entity, node: &Node| {
            !self.config.culling
                || (self.config.force_grids && node.kind != EntityKind::Plain)
                || node.forced.iter().any(|&target| self.includes(target, session))
                || self.own_viewers(session).any(|(viewer, ..)| viewer == entity)
        };
        self.with_ancestors(
            self.nodes.iter().filter(|&(&entity, node)| is_forced(entity, node)).map(|e| *e.0),
        )
    }

    /// Rule 2, but for the limited overrides.
    pub(super) fn overridden(&self, session: Session) -> BTreeSet<Entity> {
        let roots = self.roots(session);
        self.with_ancestors(self.nodes.keys().copied().filter(|&entity| {
            roots.iter().any(|&(root, descent)| self.descends(session, root, descent, entity))
                && self.passes_rule_2(session, entity)
        }))
    }

    /// What the limited overrides bring.
    pub(super) fn limited(&self, session: Session) -> BTreeSet<Entity> {
        let roots = self
            .nodes
            .iter()
            .filter(|(_, node)| node.limited.keys().any(|&target| self.includes(target, session)));
        self.with_ancestors(roots.map(|(&root, _)| root).filter(|&root| self.passes_rule_2(session, root)))
    }

    pub(super) fn passes_rule_2(&self, session: Session, entity: Entity) -> bool {
        self.override_masks(session).iter().any(|&mask| passes(mask, self.mask(entity)))
            && self.admits(entity, session)
    }

    /// The masks of which one must pass an entity under rule 2.
    pub(super) fn override_masks(&self, session: Session) -> Vec<Mask> {
        let masks = Vec::from_iter(self.own_viewers(session).map(|(_, _, mask)| mask));
        if masks.is_empty() { vec![self.replaced_mask(session).unwrap_or(Mask(1))] } else { masks }
    }

    fn roots(&self, session: Session) -> Vec<(Entity, Descent)> {
        let state = &self.sessions[&session];
        let includes = |targets: &[Target]| targets.iter().any(|&target| self.includes(target, session));
        let overridden =
            self.nodes.iter().filter(|(_, node)| includes(&node.overridden)).map(|(root, _)| root);
        let group_viewers = state.groups.iter().flat_map(|group| self.groups[group].keys());
        let mut roots: Vec<_> =
            overridden.chain(group_viewers).map(|&root| (root, Descent::WithStops)).collect();
        roots.extend(state.own.iter().map(|&(own, _)| (own, Descent::WithoutStops)));
        for &(root, subtree) in self.script.expansions.get(&session).iter().flat_map(|hook| &hook.roots) {
            roots.push((root, if subtree { Descent::WithStops } else { Descent::None }));
        }
        roots
    }

    fn descends(&self, session: Session, root: Entity, descent: Descent, entity: Entity) -> bool {
        for (link, node) in self.lineage(entity) {
            if link == root {
                return true;
            }
            let stops = node.signal.is_some()
                || (self.is_concealed(node, Observer::Session(session)) && node.parent != Some(root));
            if descent == Descent::None || (descent == Descent::WithStops && stops) {
                return false;
            }
        }
        false
    }

    pub(super) fn is_concealed(&self, node: &Node, observer: Observer) -> bool {
        let Observer::Session(session) = observer else { return node.concealed };
        let is_beside = |own: &Node| own.concealed && own.parent == node.parent;
        node.concealed && !self.sessions[&session].own.iter().any(|(own, _)| is_beside(&self.nodes[own]))
    }

    /// Rule 3 without the anchors: the order of admission, and how the session has each entity.
    pub(super) fn in_view(&self, session: Session) -> (Vec<Entity>, BTreeMap<Entity, Percept>) {
        let state = &self.sessions[&session];
        let (mut order, mut each) = (Vec::new(), Vec::new());
        for (entity, viewer, mask) in self.own_viewers(session) {
            let Some(spot) = self.standpoint(entity, viewer) else { continue };
            let observer = Observer::Session(session);
            let gaze = Gaze {
                observer,
                entity,
                viewer,
                mask,
                spot,
                held: &state.present,
                before: Some(&state.percepts),
            };
            let mut seen = self.seen_by(&gaze);
            each.extend(seen.clone());
            if self.reports_senses() {
                seen = self.seen_by(&Gaze { before: None, ..gaze });
            }
            let mut seen = Vec::from_iter(seen.into_keys());
            seen.sort_by_cached_key(|&entity| self.rank(spot, entity));
            order.extend(seen);
        }
        let lookouts = state.groups.iter().flat_map(|group| self.groups[group].values());
        order.extend(self.by_depth(lookouts.clone().flat_map(|lookout| &lookout.seen).copied().collect()));
        each.extend(lookouts.flat_map(|lookout| lookout.percepts.clone()));

        let mut percepts = BTreeMap::<Entity, Percept>::new();
        for (entity, Percept { senses, kinds }) in
            each.into_iter().filter(|&(entity, _)| self.admits(entity, session))
        {
            let joined = percepts.entry(entity).or_default();
            joined.senses.extend(senses);
            joined.kinds.extend(kinds);
        }
        order.retain(|entity| percepts.contains_key(entity));
        (order, percepts)
    }

    /// What a group viewer or a watcher has in view.
    pub(super) fn look_out(
        &self,
        observer: Observer,
        entity: Entity,
        lookout: &Lookout,
    ) -> BTreeMap<Entity, Percept> {
        let (viewer, before) =
            (&lookout.viewer, (observer != Observer::Watcher).then_some(&lookout.percepts));
        let Some(spot) = self.standpoint(entity, viewer) else { return BTreeMap::new() };
        let mut seen = self.seen_by(&Gaze {
            observer,
            entity,
            viewer,
            mask: viewer.mask,
            spot,
            held: &lookout.seen,
            before,
        });
        if observer == Observer::Watcher {
            seen.retain(|&other, _| {
                other != entity
                    && self.nodes[&other].signal.is_some()
                    && self.lineage(other).all(|(_, node)| node.audience == Audience::Everyone)
            });
        }
        seen
    }

    fn seen_by(&self, gaze: &Gaze) -> BTreeMap<Entity, Percept> {
        self.nodes.keys().filter_map(|&entity| Some((entity, self.perceive(gaze, entity)?))).collect()
    }

    /// How a viewer has an entity in view, if it does.
    fn perceive(&self, gaze: &Gaze, entity: Entity) -> Option<Percept> {
        let (node, (anchor, top, centre)) = (&self.nodes[&entity], self.relative_to(gaze.spot, entity)?);
        if !passes(gaze.mask, self.mask(entity)) || self.is_concealed(node, gaze.observer) {
            return None;
        }
        if let Some(parent) = node.parent.filter(|&parent| parent != anchor) {
            let mut above = self.perceive(gaze, parent)?;
            above.senses.retain(|&sense| self.step(sense).is_none());
            if above.senses.is_empty() {
                return None;
            }
            if node.signal.is_none()
                && (node.part || self.nest(entity).any(|(_, node)| node.signal.is_some()))
            {
                return Some(above);
            }
        }

        let is_held = gaze.held.contains(&entity);
        let before = gaze.before.filter(|_| is_held).and_then(|before| before.get(&entity));
        let is_within = |sense: Sense, weight: f32, has_margin: bool| {
            let margin = if has_margin { self.config.margin } else { 0.0 };
            let Some(signal) = node.signal else {
                let tier = self.tier(entity).expect("it is located");
                return sense == Sense::SIGHT
                    && (gaze.observer == Observer::Watcher
                        || self.is_in_square(gaze.viewer, (tier, weight), margin, top, centre));
            };
            let position = self.as_sensed(sense, self.swap_axes(top.position));
            self.reach(gaze.viewer, signal, sense, weight)
                .is_some_and(|reach| within(position, centre, reach + margin))
        };
        let senses = BTreeSet::from_iter(Sense::all().filter(|&sense| {
            let has_margin = match self.reports_senses() && gaze.before.is_some() {
                true => before.is_some_and(|before| before.senses.contains(&sense)),
                false => is_held,
            };
            let is_clear = || {
                let spot = self.spot_as_sensed(sense, anchor, self.swap_axes(top.position));
                self.script.allows(gaze.observer, gaze.entity, entity, sense)
                    && spot.is_some_and(|spot| !self.is_walled_off(sense, gaze.spot, spot))
            };
            let margin = if has_margin { self.config.margin } else { 0.0 };
            let is_level = || {
                gaze.observer == Observer::Watcher
                    || self.is_level(gaze.viewer, margin, [top, &self.nodes[&anchor]], centre)
            };
            is_within(sense, 1.0, has_margin) && if node.signal.is_some() { is_clear() } else { is_level() }
        }));
        let kinds = self.kit.weights.iter().filter(|&&(kind, weight, by)| {
            let has_margin = before.is_some_and(|before| before.kinds.contains(&kind));
            senses.iter().any(|&sense| by.contains(sense) && is_within(sense, weight, has_margin))
        });
        let kinds = kinds.map(|&(kind, ..)| kind).collect();
        (!senses.is_empty()).then_some(Percept { senses, kinds })
    }

    /// The entity's anchor and top-level entity, and the spot in that anchor's coordinates.
    /// None for an anchor, in null space and on another map.
    fn relative_to(&self, spot: Spot, entity: Entity) -> Option<(Entity, &Node, Point)> {
        let (_, top) = self.nest(entity).last()?;
        let anchor = top.parent?;
        Some((anchor, top, self.on_anchor(anchor, spot)?))
    }

    /// Whether a top-level entity, with its extent, is in the square for a tier, times a weight, of a viewer at `centre` on its anchor.
    pub(super) fn is_in_square(
        &self,
        viewer: &ViewerSpec,
        (tier, weight): (usize, f32),
        margin: f32,
        top: &Node,
        centre: Point,
    ) -> bool {
        let side = if tier == 0 { self.config.priority_range } else { self.config.tier_ranges[tier - 1] };
        let (half, position) = (side * viewer.scale * 0.5 * weight + margin, self.swap_axes(top.position));
        (0..2).all(|axis| {
            let (square, covered) = (self.cells(centre[axis], half), self.cells(position[axis], top.extent));
            square.start() <= covered.end() && covered.start() <= square.end()
        })
    }

    /// Likewise whether it is in the vertical range.
    pub(super) fn is_level(
        &self,
        viewer: &ViewerSpec,
        margin: f32,
        [top, anchor]: [&Node; 2],
        centre: Point,
    ) -> bool {
        let cube = anchor.orientation.map(|_| [self.config.priority_range * viewer.scale * 0.5; 2]);
        let [.., height] = self.swap_axes(top.position);
        viewer.vertical_range.or(cube).is_none_or(|[below, above]| {
            centre[2] - (below + margin) <= height + top.extent
                && height - top.extent <= centre[2] + (above + margin)
        })
    }

    fn rank(&self, spot: Spot, entity: Entity) -> impl Ord + use<> {
        let (anchor, top, [x, y, _]) = self.relative_to(spot, entity).expect("it is in view");
        let [cx, cy, _] = self.swap_axes(top.position).map(|value| self.cell(value));
        let size = self.config.chunk_size;
        let (dx, dy) = ((cx as f32 + 0.5) * size - x, (cy as f32 + 0.5) * size - y);
        // Floats that are not negative sort as their bits do.
        let distance = (dx * dx + dy * dy).to_bits();
        (distance, anchor.index(), cy, cx, self.tier(entity), self.depth(entity), entity.index())
    }

    /// The own viewer, then the cameras, each with the mask that it has this tick.
    pub(super) fn own_viewers(&self, session: Session) -> impl Iterator<Item = (Entity, &ViewerSpec, Mask)> {
        let (state, replaced) = (&self.sessions[&session], self.replaced_mask(session));
        let viewers = state.own.iter().chain(&state.cameras);
        viewers.map(move |(entity, viewer)| (*entity, viewer, replaced.unwrap_or(viewer.mask)))
    }

    fn replaced_mask(&self, session: Session) -> Option<Mask> {
        self.script.expansions.get(&session)?.mask
    }

    pub(super) fn with_ancestors(&self, entities: impl Iterator<Item = Entity>) -> BTreeSet<Entity> {
        let mut all = BTreeSet::new();
        all.extend(entities.flat_map(|entity| self.lineage(entity)).map(|(link, _)| link));
        all
    }

    pub(super) fn by_depth(&self, entities: BTreeSet<Entity>) -> Vec<Entity> {
        let mut order = Vec::from_iter(entities);
        order.sort_by_cached_key(|&entity| (self.depth(entity), entity.index()));
        order
    }
}
