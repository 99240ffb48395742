//! The answers that `explain` gives, and their words.

use std::fmt;

use crate::{Audience, Entity, Group, Mask, Presence, Sense, Target, Wall};

/// What [`Server::explain`](crate::Server::explain) found. It prints as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// What the session holds of the entity. If the reason shows it and it is not present, it waits for a budget.
    pub presence: Presence,
    /// The rule that shows it, or the test that hides it.
    pub reason: Reason,
    /// If it is present, how many ticks lie between its updates.
    pub period: Option<u32>,
}

/// The rule that shows an entity to a session, or the test that hides it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reason {
    /// Shown: culling is off.
    CullingOff,
    /// Shown: it is forced.
    #[non_exhaustive]
    Forced {
        /// For whom.
        target: Target,
    },
    /// Shown: it is the session's own entity, or has one of its cameras.
    Viewer,
    /// Shown: it is a map or a grid, and those are forced.
    Anchor,
    /// Shown: it or an ancestor is overridden, or is a group viewer.
    #[non_exhaustive]
    Overridden {
        /// The root from which descent reaches the entity.
        root: Entity,
        /// For whom.
        target: Target,
    },
    /// Shown: the session's own entity carries it.
    #[non_exhaustive]
    Carried {
        /// The root from which descent reaches the entity.
        root: Entity,
    },
    /// Shown: the expand hook added it or an ancestor.
    #[non_exhaustive]
    Expanded {
        /// The root from which descent reaches the entity.
        root: Entity,
    },
    /// Shown: it has a limited override, and no viewer has it in view.
    #[non_exhaustive]
    LimitedOverride {
        /// For whom.
        target: Target,
    },
    /// Shown: something under it is.
    Ancestor,
    /// Shown: its chunk, or one that its extent covers, is in a viewer's square.
    #[non_exhaustive]
    InSquare {
        /// The viewer's entity.
        viewer: Entity,
        /// The tier tested, from 0 to 4.
        tier: usize,
        /// The entity's chunk.
        chunk: [i32; 2],
        /// The chunks in view for that tier, as `[min x, min y, max x, max y]`.
        square: [i32; 4],
    },
    /// Shown: a viewer senses its signal.
    #[non_exhaustive]
    Sensed {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The sense that comes nearest to it.
        sense: Sense,
        /// How far it is from the viewer.
        distance: f32,
        /// How far that sense picks it up, with the margin if it has earned one.
        reach: f32,
    },
    /// Shown: a group's viewer has it in view.
    #[non_exhaustive]
    SharedSight {
        /// The group.
        group: Group,
    },
    /// Hidden: it was spawned after the last tick.
    Pending,
    /// Hidden: the session has no viewer on any map, and no group viewer has it in view.
    NoViewer,
    /// Hidden: it is in null space, and no force or override brings it to the session.
    NullSpace,
    /// Hidden: the session has no viewer on its map.
    OtherMap,
    /// Hidden: it is a map or a grid on which nothing is wanted.
    UnusedAnchor,
    /// Hidden: it has a layer that the viewer lacks.
    #[non_exhaustive]
    Masked {
        /// The first viewer's mask if none passes it, or else the nearest one's.
        viewer_mask: Mask,
        /// The entity's effective mask.
        mask: Mask,
    },
    /// Hidden: it is limited to an audience that leaves the session out.
    #[non_exhaustive]
    Audience {
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// That audience.
        audience: Audience,
    },
    /// Hidden: it is concealed.
    #[non_exhaustive]
    Concealed {
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
    },
    /// Hidden: it is under an entity that the nearest viewer senses only vaguely.
    #[non_exhaustive]
    VagueAncestor {
        /// That entity.
        entity: Entity,
    },
    /// Hidden: its chunk is outside the nearest viewer's square.
    #[non_exhaustive]
    OutOfSquare {
        /// The viewer's entity.
        viewer: Entity,
        /// The tier tested, from 0 to 4.
        tier: usize,
        /// The entity's chunk.
        chunk: [i32; 2],
        /// The chunks in view for that tier, as `[min x, min y, max x, max y]`.
        square: [i32; 4],
    },
    /// Hidden: its chunk is in the nearest viewer's square, but it is too far above or below.
    #[non_exhaustive]
    OutOfVerticalRange {
        /// The viewer's entity.
        viewer: Entity,
        /// Its height on its map or grid.
        height: f32,
        /// The least and the greatest height that are in view there.
        range: [f32; 2],
    },
    /// Hidden: its signal does not reach the nearest viewer.
    #[non_exhaustive]
    TooFaint {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The sense that comes nearest to it.
        sense: Sense,
        /// How far it is from the viewer.
        distance: f32,
        /// How far that sense picks it up, with the margin if it has earned one.
        reach: f32,
    },
    /// Hidden: opaque tiles are in the way.
    #[non_exhaustive]
    Wall {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The wall's map or grid.
        anchor: Entity,
        /// One of the tiles in the way.
        tile: [i32; 2],
    },
    /// Hidden: walls or floors that are boxes are in the way.
    #[non_exhaustive]
    Occluded {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
        /// The wall's map or grid.
        anchor: Entity,
        /// One of the walls in the way.
        wall: Wall,
    },
    /// Hidden: the filter hook vetoed it.
    #[non_exhaustive]
    Filtered {
        /// The viewer's entity.
        viewer: Entity,
        /// The entity, or the ancestor of it, that the test is about.
        entity: Entity,
    },
}

impl Reason {
    /// Whether the session wants the entity.
    pub fn shows(&self) -> bool {
        matches!(
            self,
            Self::CullingOff
                | Self::Forced { .. }
                | Self::Viewer
                | Self::Anchor
                | Self::Overridden { .. }
                | Self::Carried { .. }
                | Self::Expanded { .. }
                | Self::LimitedOverride { .. }
                | Self::Ancestor
                | Self::InSquare { .. }
                | Self::Sensed { .. }
                | Self::SharedSight { .. }
        )
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = match (self.presence, self.reason.shows()) {
            (Presence::Present, _) => "Present",
            (_, true) => "Waiting for budget",
            (Presence::Detached, false) => "Detached",
            (Presence::Unknown, false) => "Hidden",
        };
        match self.period {
            Some(period @ 2..) => write!(f, "{state}, and updated every {period} ticks: {}.", self.reason),
            _ => write!(f, "{state}: {}.", self.reason),
        }
    }
}

/// A clause about the entity, with no capital and no full stop.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CullingOff => write!(f, "culling is off"),
            Self::Forced { target } => write!(f, "it is forced for {}", whom(target)),
            Self::Viewer => write!(f, "it is one of the session's viewers"),
            Self::Anchor => write!(f, "every map and grid is forced"),
            Self::Overridden { root, target } => {
                write!(f, "entity {root} is overridden for {}", whom(target))
            }
            Self::Carried { root } => write!(f, "the session's own entity, {root}, carries it"),
            Self::Expanded { root } => write!(f, "the expand hook added entity {root}"),
            Self::LimitedOverride { target } => write!(f, "it has a limited override for {}", whom(target)),
            Self::VagueAncestor { entity } => {
                write!(f, "it is under entity {entity}, which is sensed only vaguely")
            }
            Self::Ancestor => write!(f, "it is an ancestor of a wanted entity"),
            Self::InSquare { viewer, tier, chunk: [x, y], square: [left, low, right, high] }
            | Self::OutOfSquare { viewer, tier, chunk: [x, y], square: [left, low, right, high] } => {
                let inside = (left..=right).contains(&x) && (low..=high).contains(&y);
                let relation = if !self.shows() {
                    "is outside"
                } else if inside {
                    "is in"
                } else {
                    "reaches by an extent into"
                };
                write!(f, "its chunk ({x}, {y}) {relation} viewer {viewer}'s square for tier {tier}, ")?;
                write!(f, "from ({left}, {low}) to ({right}, {high})")
            }
            Self::TooFaint { viewer, entity, distance, reach: 0.0, .. } => {
                write!(
                    f,
                    "entity {entity} is {distance:.1} from viewer {viewer}, and has no signal for any of its senses"
                )
            }
            Self::Sensed { viewer, entity, sense, distance, reach }
            | Self::TooFaint { viewer, entity, sense, distance, reach } => {
                write!(f, "entity {entity} is {distance:.1} from viewer {viewer}, ")?;
                write!(f, "whose {sense} picks it up within {reach:.1}")
            }
            Self::SharedSight { group } => write!(f, "a viewer of group {group} has it in view"),
            Self::Pending => write!(f, "it was spawned after the last tick"),
            Self::NoViewer => {
                write!(f, "the session has no viewer on any map, and no group's viewer has it in view")
            }
            Self::NullSpace => {
                write!(f, "it is in null space, and no force or override brings it to this session")
            }
            Self::OtherMap => write!(f, "the session has no viewer on its map"),
            Self::UnusedAnchor => {
                write!(f, "maps and grids are not forced, and nothing on this one is wanted")
            }
            Self::Masked { viewer_mask: Mask(viewer), mask: Mask(mask) } => {
                write!(f, "its mask is {mask:#b}, and the viewer's, {viewer:#b}, lacks {:#b}", mask & !viewer)
            }
            Self::Audience { entity, audience } => {
                write!(
                    f,
                    "entity {entity} is limited to its {}",
                    if audience == Audience::Team { "team" } else { "owner" }
                )
            }
            Self::Concealed { entity } => write!(f, "entity {entity} is concealed"),
            Self::Wall { viewer, entity, anchor, tile: [x, y] } => {
                write!(
                    f,
                    "the wall at tile ({x}, {y}) of {anchor} is between viewer {viewer} and entity {entity}"
                )
            }
            Self::Occluded { viewer, entity, anchor, wall } => {
                write!(f, "wall {wall} of {anchor} is between viewer {viewer} and entity {entity}")
            }
            Self::OutOfVerticalRange { viewer, height, range: [least, most] } => {
                write!(f, "its height is {height:.1}, and viewer {viewer} sees from {least:.1} to {most:.1}")
            }
            Self::Filtered { viewer, entity } => {
                write!(f, "the filter hook keeps viewer {viewer} from sensing entity {entity}")
            }
        }
    }
}

fn whom(target: Target) -> String {
    match target {
        Target::Everyone => "everyone".into(),
        Target::Session(_) => "this session".into(),
        Target::Group(group) => format!("group {group}"),
    }
}
