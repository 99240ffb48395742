//! Why a session reads one kind of an entity's components. The verdict is the session's own bits.

use std::fmt;

use bumpalo::Bump;

use super::session::SessionRef;
use crate::access::Grade;
use crate::chunks::{is, word_and_bit};
use crate::geometry::distance_squared;
use crate::interest::{Perception, Pinned, Row, View};
use crate::{Audience, ComponentKind, Entity, Group, Sense, Senses};

/// What [`Server::explain_component`](crate::Server::explain_component) found. It prints as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComponentExplanation {
    /// The name of the kind.
    pub name: String,
    /// The rule by which it is read, or the test that keeps it back.
    pub reason: ComponentReason,
}

/// The rule by which a session reads a kind of component, or the test that keeps it back.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ComponentReason {
    /// Read: it has no weight, and the session is in its audience.
    #[non_exhaustive]
    Admitted {
        /// That audience.
        audience: Audience,
    },
    /// Read: the entity is forced or overridden, or is a map or a grid.
    InFull,
    /// Read: a limited override lists it.
    Listed,
    /// Read: a viewer senses the entity from near enough.
    #[non_exhaustive]
    InRange {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The sense.
        sense: Sense,
        /// How far it is from the viewer.
        distance: f32,
        /// Within what distance that sense reads the kind, before any margin.
        reach: f32,
    },
    /// Read: the entity has no signal, and is in a viewer's square times the weight.
    #[non_exhaustive]
    InSquare {
        /// The viewer's entity.
        viewer: Entity,
        /// The side of that smaller square.
        side: f32,
    },
    /// Read: a group's viewer is near enough.
    #[non_exhaustive]
    SharedSight {
        /// The group.
        group: Group,
    },
    /// Not read: the entity is not present.
    Absent,
    /// Not read: the session is not in its audience.
    #[non_exhaustive]
    Audience {
        /// That audience.
        audience: Audience,
    },
    /// Not read: the entity is present only for a limited override, which does not list it.
    Unlisted,
    /// Not read: none of the session's own viewers has the entity by one of the kind's senses, and no group's is near enough.
    #[non_exhaustive]
    NotSensed {
        /// Those senses.
        senses: Senses,
    },
    /// Not read: the viewer that comes nearest to it is too far.
    #[non_exhaustive]
    OutOfRange {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The sense.
        sense: Sense,
        /// How far it is from the viewer.
        distance: f32,
        /// Within what distance that sense reads the kind, before any margin.
        reach: f32,
    },
    /// Not read: the entity has no signal, and is outside the viewer's square times the weight.
    #[non_exhaustive]
    OutOfSquare {
        /// The viewer's entity.
        viewer: Entity,
        /// The side of that smaller square.
        side: f32,
    },
}

impl ComponentReason {
    /// Whether the session reads the kind.
    pub fn reads(&self) -> bool {
        use ComponentReason::*;
        matches!(
            self,
            Admitted { .. } | InFull | Listed | InRange { .. } | InSquare { .. } | SharedSight { .. }
        )
    }
}

impl fmt::Display for ComponentExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} is {}: {}.",
            self.name,
            if self.reason.reads() { "read" } else { "not read" },
            self.reason
        )
    }
}

/// A clause about the kind, with no capital and no full stop.
impl fmt::Display for ComponentReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose =
            |audience| if audience == Audience::Team { "the entity's team" } else { "the entity's owner" };
        match *self {
            Self::Admitted { audience: Audience::Everyone } => write!(f, "it is for everyone"),
            Self::Admitted { audience } => {
                write!(f, "it is for {}, which includes this session", whose(audience))
            }
            Self::Audience { audience } => write!(f, "it is only for {}", whose(audience)),
            Self::InFull => write!(f, "maps, grids and what is forced or overridden are read in full"),
            Self::Listed => write!(f, "a limited override lists it"),
            Self::Unlisted => {
                write!(f, "the entity is present only for a limited override, which does not list it")
            }
            Self::SharedSight { group } => write!(f, "a viewer of group {group} is near enough"),
            Self::Absent => write!(f, "the entity is not present"),
            Self::NotSensed { senses } => {
                write!(f, "it is read by {senses}, and no viewer has the entity so from near enough")
            }
            Self::InRange { viewer, entity, sense, distance, reach }
            | Self::OutOfRange { viewer, entity, sense, distance, reach } => {
                write!(
                    f,
                    "it is read by {sense} within {reach:.1}, and entity {entity} is {distance:.1} from viewer {viewer}"
                )
            }
            Self::InSquare { viewer, side } | Self::OutOfSquare { viewer, side } => {
                let relation = if self.reads() { "is in" } else { "is outside" };
                write!(
                    f,
                    "it is read within a square of {side:.1} round viewer {viewer}, and the entity's chunk {relation} that"
                )
            }
        }
    }
}

impl SessionRef<'_> {
    pub(super) fn component_reason(&self, index: u32, kind: ComponentKind) -> ComponentReason {
        let (scene, rows, interest) = (self.server.scene(), &self.client.ledger.rows, &self.client.interest);
        let (classes, audience) =
            (&scene.world.classes, self.server.schema.components[kind.index()].audience);
        let Some(row) = rows.of_present(scene.chunks, index) else { return ComponentReason::Absent };
        let access = rows.access(classes, row);
        let is_in_full = matches!(interest.pinned(scene, index), Some(Pinned::Forced | Pinned::Overridden));
        match classes.grade_of(kind) {
            _ if !access.has(audience) => ComponentReason::Audience { audience },
            None if !access.is_limited() => ComponentReason::Admitted { audience },
            _ if classes.is_listed(access.0, kind) => ComponentReason::Listed,
            Some(grade) if !access.is_limited() => {
                match is_in_full || scene.chunks.derived(index).is(is::ANCHOR) {
                    true => ComponentReason::InFull,
                    false => self.grade_reason(index, row, grade),
                }
            }
            _ => ComponentReason::Unlisted,
        }
    }

    /// Why a present entity is near enough for a grade, or is not.
    fn grade_reason(&self, index: u32, row: Row, grade: usize) -> ComponentReason {
        let (scene, rows, interest) = (self.server.scene(), &self.client.ledger.rows, &self.client.interest);
        let (classes, derived, arena) = (&scene.world.classes, scene.chunks.derived(index), Bump::new());
        let (chunk, (at, bit)) = (scene.chunks.get(derived.chunk), word_and_bit(derived.address.slot));
        let is_near = rows.in_planes(row) >> grade & 1 != 0;
        let is_near_for = |perception: &Perception<'_>| perception.grade(at, grade) & bit != 0;
        let unsensed = ComponentReason::NotSensed { senses: classes.grades[grade].senses };
        let before = rows.perceived(classes, rows.list[row.subscription as usize]);
        let past_filter = interest.past_filter();
        let tests =
            interest.views(scene, past_filter.as_ref().map(|filter| filter as _)).filter_map(|view| {
                let perception = Perception::of(&view, chunk, before, &arena)
                    .filter(|own| is_near_for(own) || !is_near)?;
                nearest_test(&view, &perception, index, (classes.grades[grade], is_near))
            });
        let shares = |&group: &Group| {
            let shared = self.server.shared.groups.get(group).perception(classes, chunk, &arena);
            shared.is_some_and(|perception| is_near_for(&perception))
        };
        let nearest = tests.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, reason)| reason);
        let group = || interest.identity.groups.iter().copied().find(shares).filter(|_| is_near);
        nearest.or_else(|| group().map(|group| ComponentReason::SharedSight { group })).unwrap_or(unsensed)
    }
}

/// Of a viewer's tests for a grade, the one that an entity passes best or fails least, with by how much it is too far.
fn nearest_test(
    view: &View<'_>,
    perception: &Perception<'_>,
    index: u32,
    (grade, is_near): (Grade, bool),
) -> Option<(f32, ComponentReason)> {
    let (world, ranges) = (view.scene.world, &view.viewer.ranges);
    let (index, derived) = super::explain::tested(view.scene.chunks, index);
    let ((at, bit), viewer, entity) =
        (word_and_bit(derived.address.slot), world.entity(view.viewer.entity), world.entity(index));
    let finds = |sense: Sense| grade.senses.contains(sense) && perception.sense(at, sense) & bit != 0;
    if !derived.is(is::SIGNAL) {
        let side = 2.0 * ranges.halves?[derived.tier()] * grade.weight;
        let reason = if is_near {
            ComponentReason::InSquare { viewer, side }
        } else {
            ComponentReason::OutOfSquare { viewer, side }
        };
        return finds(Sense::SIGHT).then_some((0.0, reason));
    }
    let (centre, position) =
        (view.viewer.window(derived.anchor)?.centre, world.position(world.top_level(index)));
    let tests = ranges.sensors.iter().filter(|sensor| finds(Sense::at(sensor.sense))).map(|sensor| {
        let sense = Sense::at(sensor.sense);
        let distance = distance_squared(world.classes.vagueness.place(sense, position), centre).sqrt();
        let reach =
            grade.weight * sensor.radius.min(sensor.strength * world.signals[index as usize].radius(sense));
        let reason = match is_near {
            true => ComponentReason::InRange { viewer, entity, sense, distance, reach },
            false => ComponentReason::OutOfRange { viewer, entity, sense, distance, reach },
        };
        (distance - reach, reason)
    });
    tests.min_by(|(a, _), (b, _)| a.total_cmp(b))
}
