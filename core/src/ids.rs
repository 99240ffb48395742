//! Handles, and the small values that name things.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use purview_soa::Key;

/// The index that stands for no entity or chunk.
pub(crate) const NONE: u32 = u32::MAX;

/// A tick as the engine's tables store it: its number within the current era of 2³² ticks. Zero is before every tick.
pub(crate) type Stamp = u32;

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// No handle is given out twice, so a stale one never reaches its slot's next owner. It prints as `12v0`: its index,
        /// then its generation.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub(crate) Key);

        impl $name {
            /// Its slot, a small number. Slots are reused, so whatever a game keeps by slot must check the whole handle.
            pub fn index(self) -> u32 {
                self.0.index
            }

            /// How many owners its slot had before it.
            pub fn generation(self) -> u32 {
                self.0.generation
            }

            /// The handle as one number, for a message or a file.
            pub fn to_bits(self) -> u64 {
                u64::from(self.0.generation) << 32 | u64::from(self.0.index)
            }

            /// The reverse of [`to_bits`](Self::to_bits). Any number is safe: a handle that names nothing is refused where
            /// it is used.
            pub fn from_bits(bits: u64) -> Self {
                Self(Key { index: bits as u32, generation: (bits >> 32) as u32 })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}v{}", self.0.index, self.0.generation)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }
    };
}

handle! {
    /// A thing in the world. It is the same on the server and in every replica, and can be a field of a component.
    Entity
}

impl Entity {
    /// A handle that never names an entity, for a field of a component that may be empty. A zeroed handle is not that: it
    /// names the first entity spawned.
    pub const NONE: Self = Self(Key { index: u32::MAX, generation: u32::MAX });
}

handle! {
/// One client, as the server knows it.
    Session
}

handle! {
    /// A set of sessions, such as a team.
    Group
}

handle! {
    /// A wall or a floor that is a box. See [`Server::add_wall`](crate::Server::add_wall).
    Wall
}

/// The number of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub u64);

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whom a force, an override or an event is for. A [`Session`] or a [`Group`] converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Every session, those that join later too.
    Everyone,
    /// One session.
    Session(Session),
    /// Whoever is in a group at the time.
    Group(Group),
}

impl From<Session> for Target {
    fn from(session: Session) -> Self {
        Self::Session(session)
    }
}

impl From<Group> for Target {
    fn from(group: Group) -> Self {
        Self::Group(group)
    }
}

/// Who may have an entity or a kind of component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Audience {
    /// Anyone.
    #[default]
    Everyone,
    /// The session that owns the entity.
    Owner,
    /// The sessions in the entity's team.
    Team,
}

/// The part that an entity plays in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum EntityKind {
    /// A root. Maps do not see each other.
    Map,
    /// A child of a map with chunks of its own, so that moving it costs nothing for what is aboard.
    Grid,
    /// Anything else.
    #[default]
    Plain,
}

/// What a client has of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Presence {
    /// It is in the client's world, and is kept up to date.
    Present,
    /// It has left. The client keeps its last state, so that its return is cheap.
    Detached,
    /// Nothing.
    Unknown,
}
