//! Whether a session would want an entity that has despawned, as it was when it emitted an event.

use purview::{Audience, Entity, EntityKind, Mask, Observer, Sense, Session, Target};

use super::geometry::{Spot, within};
use super::{Model, Node, passes};
use crate::call::ViewerSpec;

/// An entity and then its ancestors.
type Lineage = [(Entity, Node)];

impl Model {
    /// A copy of a node, in which being a viewer is written down as the force or the override that it amounts to.
    pub(super) fn with_viewers_pinned(&self, entity: Entity, node: &Node) -> Node {
        let mut copy = node.clone();
        for (&session, state) in &self.sessions {
            let is_own = state.own.iter().any(|own| own.0 == entity);
            copy.own_of.extend(is_own.then_some(session));
            copy.forced.extend(
                (is_own || state.cameras.iter().any(|camera| camera.0 == entity))
                    .then_some(Target::Session(session)),
            );
        }
        let groups = self.groups.iter().filter(|(_, viewers)| viewers.contains_key(&entity));
        copy.overridden.extend(groups.map(|(&group, _)| Target::Group(group)));
        copy
    }

    pub(super) fn would_want(&self, session: Session, lineage: &Lineage) -> bool {
        let (source, state) = (&lineage[0].1, &self.sessions[&session]);
        let includes = |targets: &[Target]| targets.iter().any(|&target| self.includes(target, session));
        if !self.config.culling
            || (self.config.force_grids && source.kind != EntityKind::Plain)
            || includes(&source.forced)
        {
            return true;
        }
        let admits = (0..lineage.len()).all(|at| {
            let mut upward = lineage[at..].iter().map(|(_, node)| node);
            match lineage[at].1.audience {
                Audience::Owner => self.counts_as(upward.find_map(|node| node.owner), session),
                Audience::Team => {
                    upward.find_map(|node| node.team).is_some_and(|team| state.groups.contains(&team))
                }
                _ => true,
            }
        });
        let mask = Mask(lineage.iter().fold(0, |mask, (_, node)| mask | node.mask.0));
        let is_reached = (0..lineage.len()).any(|at| {
            let (root, node) = &lineage[at];
            let stops = |below: &Node| {
                below.signal.is_some()
                    || (self.is_concealed(below, Observer::Session(session)) && below.parent != Some(*root))
            };
            node.own_of.contains(&session)
                || (includes(&node.overridden) && !lineage[..at].iter().any(|(_, below)| stops(below)))
        });
        let own = self
            .own_viewers(session)
            .map(|(entity, viewer, mask)| (Observer::Session(session), entity, viewer, mask));
        let shared = state.groups.iter().flat_map(|&group| {
            let viewers = self.groups[&group].iter();
            viewers.map(move |(&entity, lookout)| {
                (Observer::Group(group), entity, &lookout.viewer, lookout.viewer.mask)
            })
        });
        let is_seen = own.chain(shared).any(|(observer, entity, viewer, viewer_mask)| {
            let sees = |here| self.would_see(observer, viewer, here, lineage);
            passes(viewer_mask, mask) && self.standpoint(entity, viewer).is_some_and(sees)
        });
        admits
            && (is_seen
                || (is_reached
                    && self.override_masks(session).into_iter().any(|viewer| passes(viewer, mask))))
    }

    fn would_see(&self, observer: Observer, viewer: &ViewerSpec, here: Spot, lineage: &Lineage) -> bool {
        let (nest, anchors) =
            lineage.split_at(lineage.iter().take_while(|(_, node)| node.kind == EntityKind::Plain).count());
        let (Some((_, top)), Some(&(map, _))) = (nest.last(), anchors.last()) else { return false };
        let position = self.swap_axes(top.position);
        let centre = if let [(_, grid), _] = anchors { self.inward(grid, here.point) } else { here.point };
        let meets_test = |at: usize| {
            let (node, above) = (&nest[at].1, &nest[at + 1..]);
            if let Some(signal) = node.signal {
                return self.script.veto.is_none()
                    && Sense::all().filter(|&sense| at == 0 || self.step(sense).is_none()).any(|sense| {
                        let position = self.as_sensed(sense, position);
                        let point = if let [(_, grid), _] = anchors {
                            self.outward(grid, position)
                        } else {
                            position
                        };
                        self.reach(viewer, signal, sense, 1.0)
                            .is_some_and(|reach| within(position, centre, reach))
                            && !self.is_walled_off(
                                sense,
                                here,
                                Spot { map, anchor: anchors[0].0, point, aboard: None },
                            )
                    });
            }
            (node.part && !above.is_empty())
                || above.iter().any(|(_, node)| node.signal.is_some())
                || self.is_in_square(viewer, (super::tier_of(node, nest.len() - at), 1.0), 0.0, top, centre)
                    && self.is_level(viewer, 0.0, [top, &anchors[0].1], centre)
        };
        map == here.map
            && (0..nest.len()).all(|at| !self.is_concealed(&nest[at].1, observer) && meets_test(at))
    }
}
