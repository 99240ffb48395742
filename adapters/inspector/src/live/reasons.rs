//! The engine's reasons, with names and links in place of its ids and bits.

use purview::{Audience, ComponentReason, Entity, EntityRef, Group, Mask, Reason};

use super::Live;
use crate::link::{Link, Phrase, Span, phrase};

/// One of a group's viewers that has an entity in view.
pub(super) fn ally(entity: EntityRef<'_>, group: Group) -> Option<Entity> {
    entity.seen_by().into_iter().find(|&(other, _)| other == group).map(|(_, viewer)| viewer)
}

impl Live<'_> {
    pub(super) fn layer_names(&self, mask: Mask) -> Vec<String> {
        let name = |bit: u32| {
            let named = self.server.schema().layers().find(|&(layer, _)| layer == Mask(1 << bit));
            named.map_or_else(|| format!("layer {bit}"), |(_, name)| name.to_owned())
        };
        (0..u32::BITS).filter(|bit| mask.0 >> bit & 1 == 1).map(name).collect()
    }

    /// The entity on the card is "it".
    fn mention(&self, entity: Entity, subject: Entity) -> Span {
        if entity == subject { Span::text("it") } else { self.link(entity).into() }
    }

    pub(super) fn reason(&self, reason: &Reason, subject: EntityRef<'_>) -> Phrase {
        let the = |entity| self.mention(entity, subject.id());
        let named = |entity| Span::from(self.link(entity));
        match *reason {
            Reason::Forced { target, .. } => phrase("it is forced for @", [self.target(target)]),
            Reason::LimitedOverride { target, .. } => {
                phrase("it has a limited override for @", [self.target(target)])
            }
            Reason::Overridden { root, target, .. } => {
                let is_override =
                    self.server.entity(root).is_ok_and(|root| root.overridden_for().contains(&target));
                let pattern = if is_override {
                    "@ is overridden for @"
                } else {
                    "@ sees for @, which this session is in"
                };
                phrase(pattern, [the(root), self.target(target)])
            }
            Reason::Carried { root, .. } => phrase("the session's own entity, @, carries it", [named(root)]),
            Reason::Expanded { root, .. } => phrase("the expand hook added @", [the(root)]),
            Reason::SharedSight { group, .. } => {
                let viewer = ally(subject, group).map_or_else(|| Span::text("a viewer"), named);
                phrase(
                    "@ has it in view for @, which this session is in",
                    [viewer, Link::group(group).into()],
                )
            }
            Reason::InSquare { viewer, tier, chunk: [x, y], square: [left, low, right, high], .. }
            | Reason::OutOfSquare { viewer, tier, chunk: [x, y], square: [left, low, right, high], .. } => {
                let relation = match (left..=right).contains(&x) && (low..=high).contains(&y) {
                    _ if !reason.shows() => "is outside",
                    true => "is in",
                    false => "reaches by an extent into",
                };
                let square = format!("for tier {tier}, from ({left}, {low}) to ({right}, {high})");
                phrase(&format!("its chunk ({x}, {y}) {relation} the square of @ {square}"), [named(viewer)])
            }
            Reason::Sensed { viewer, entity, sense, distance, reach, .. }
            | Reason::TooFaint { viewer, entity, sense, distance, reach, .. } => {
                let test = match reach {
                    0.0 => "and has no signal for any of its senses".into(),
                    _ => format!("whose {sense} picks it up within {reach:.1}"),
                };
                phrase(&format!("@ is {distance:.1} from @, {test}"), [the(entity), named(viewer)])
            }
            Reason::Masked { viewer_mask, mask, .. } => {
                let lacking = self.layer_names(Mask(mask.0 & !viewer_mask.0));
                let pattern = if lacking.len() == 1 {
                    "the viewer lacks its layer @"
                } else {
                    "the viewer lacks its layers @"
                };
                phrase(pattern, [Span::text(lacking.join(", "))])
            }
            Reason::Audience { entity, audience, .. } => {
                let whom = self.server.entity(entity).ok().and_then(|entity| match audience {
                    Audience::Team => entity.team().map(Link::group),
                    _ => entity.owner().map(|owner| self.session_link(owner)),
                });
                let pattern = if audience == Audience::Team {
                    "@ is limited to its team, @"
                } else {
                    "@ is limited to its owner, @"
                };
                phrase(pattern, [the(entity), whom.map_or_else(|| Span::text("and has none"), Span::from)])
            }
            Reason::Concealed { entity, .. } => phrase("@ is concealed", [the(entity)]),
            Reason::VagueAncestor { entity, .. } => {
                phrase("it is under @, which is sensed only vaguely", [named(entity)])
            }
            Reason::OutOfVerticalRange { viewer, height, range: [least, most], .. } => phrase(
                &format!("its height is {height:.1}, and @ sees from {least:.1} to {most:.1}"),
                [named(viewer)],
            ),
            Reason::Wall { viewer, entity, anchor, .. } | Reason::Occluded { viewer, entity, anchor, .. } => {
                let what = if matches!(reason, Reason::Wall { .. }) { "a wall" } else { "a wall or a floor" };
                phrase(
                    &format!("{what} of @ is between @ and @"),
                    [named(anchor), named(viewer), the(entity)],
                )
            }
            Reason::Filtered { viewer, entity, .. } => {
                phrase("the filter hook keeps @ from sensing @", [named(viewer), the(entity)])
            }
            _ => vec![Span::text(reason)],
        }
    }

    pub(super) fn component_reason(&self, reason: &ComponentReason, subject: Entity) -> Phrase {
        match *reason {
            ComponentReason::SharedSight { group, .. } => {
                phrase("a viewer of @ is near enough", [Link::group(group).into()])
            }
            ComponentReason::InRange { viewer, entity, sense, distance, reach, .. }
            | ComponentReason::OutOfRange { viewer, entity, sense, distance, reach, .. } => {
                let entity =
                    if entity == subject { Span::text("the entity") } else { self.link(entity).into() };
                let pattern =
                    format!("it is read by {sense} within {reach:.1}, and @ is {distance:.1} from @");
                phrase(&pattern, [entity, self.link(viewer).into()])
            }
            ComponentReason::InSquare { viewer, side, .. }
            | ComponentReason::OutOfSquare { viewer, side, .. } => {
                let relation = if reason.reads() { "is in" } else { "is outside" };
                let pattern = format!(
                    "it is read within a square of {side:.1} round @, and the entity's chunk {relation} that"
                );
                phrase(&pattern, [self.link(viewer).into()])
            }
            _ => vec![Span::text(reason)],
        }
    }
}
