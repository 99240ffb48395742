//! Errors. The caller's mistakes are an [`Error`]; what comes over the network has types of its own.

use std::fmt;

use crate::{Entity, EntityKind, Group, Senses, Session, Tick, Wall};

/// The result of a call into the engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The entity was despawned, or never existed.
    StaleEntity(Entity),
    /// The session has disconnected, or never existed.
    UnknownSession(Session),
    /// The group was removed, or never existed.
    UnknownGroup(Group),
    /// The wall was removed, or never existed.
    UnknownWall(Wall),
    /// The kind of component or event comes from another schema.
    UnknownKind,
    /// The entity has no watcher.
    NotAWatcher(Entity),
    /// A sense cannot be used in this way.
    #[non_exhaustive]
    WrongSense {
        /// The senses given.
        senses: Senses,
        /// What is wrong with them.
        cause: &'static str,
    },
    /// The step of a [vague sense](crate::Config::vague_senses) does not go into `chunk_size` a whole number of times.
    #[non_exhaustive]
    UnevenStep {
        /// The step.
        step: f32,
        /// The side of a chunk.
        chunk_size: f32,
    },
    /// The entity would become its own ancestor.
    #[non_exhaustive]
    ParentCycle {
        /// The entity that was to move.
        entity: Entity,
        /// Itself, or one of its descendants.
        parent: Entity,
    },
    /// The call does not suit this kind of entity.
    #[non_exhaustive]
    WrongKind {
        /// The entity.
        entity: Entity,
        /// What it is.
        found: EntityKind,
        /// What the call needs, in words.
        needs: &'static str,
    },
    /// An argument or a setting is out of its range, or is not a number.
    #[non_exhaustive]
    OutOfRange {
        /// Its name.
        what: &'static str,
        /// The value given.
        value: f64,
        /// The least allowed.
        min: f64,
        /// The most allowed.
        max: f64,
    },
    /// The named setting cannot change once the server exists.
    FixedSetting(&'static str),
    /// The named setting or feature was used under protocol 1.
    NeedsProtocol2(&'static str),
    /// The schema already has this name.
    DuplicateName(String),
    /// A value has the wrong size for its kind, or two slices differ in length.
    #[non_exhaustive]
    WrongLength {
        /// The length needed.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A kind of component was given bytes though it holds links, or the reverse.
    #[non_exhaustive]
    WrongContents {
        /// Its name.
        name: String,
        /// Whether it holds links.
        holds_links: bool,
    },
    /// A subtree has this kind of component, which the schema lacks or has in another version.
    OtherKind(String),
    /// A subtree cannot be read, or cannot go there, for the reason given.
    BadSubtree(&'static str),
    /// A typed value could not be turned into bytes.
    #[non_exhaustive]
    Encode {
        /// The name of its type.
        type_name: &'static str,
        /// Why not, in words.
        cause: String,
    },
    /// Some bytes are not a value of the type that the reader has registered for them.
    #[non_exhaustive]
    Decode {
        /// The name of that type.
        type_name: &'static str,
        /// Why not, in words.
        cause: String,
    },
    /// The call would pass one of the [`limits`](crate::limits).
    #[non_exhaustive]
    Limit {
        /// What is limited.
        what: &'static str,
        /// The most allowed.
        limit: usize,
    },
}

/// Refuses a `value` outside `min..=max`, and NaN.
#[inline]
pub(crate) fn in_range<T: Into<f64> + PartialOrd>(
    what: &'static str,
    value: T,
    min: T,
    max: T,
) -> Result<()> {
    if min <= value && value <= max {
        return Ok(());
    }
    Err(Error::OutOfRange { what, value: value.into(), min: min.into(), max: max.into() })
}

/// Refuses a `count` above `limit`.
#[inline]
pub(crate) fn within(what: &'static str, count: usize, limit: usize) -> Result<()> {
    if count <= limit { Ok(()) } else { Err(Error::Limit { what, limit }) }
}

/// Refuses a length other than the one `expected`.
#[inline]
pub(crate) fn same_length(expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::WrongLength { expected, found }) }
}

/// Prints a number that began as an `f32` without the digits that widening it added.
struct Short(f64);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let narrow = self.0 as f32;
        if f64::from(narrow) == self.0 { narrow.fmt(f) } else { self.0.fmt(f) }
    }
}

fn contents(holds_links: bool) -> &'static str {
    if holds_links { "links" } else { "bytes" }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StaleEntity(entity) => write!(f, "entity {entity} does not exist"),
            Self::UnknownSession(session) => write!(f, "session {session} is not connected"),
            Self::UnknownGroup(group) => write!(f, "group {group} does not exist"),
            Self::UnknownWall(wall) => write!(f, "wall {wall} does not exist"),
            Self::UnknownKind => write!(f, "that kind of component or event is not in this schema"),
            Self::NotAWatcher(entity) => write!(f, "entity {entity} has no watcher"),
            Self::WrongSense { senses, cause } => write!(f, "{senses} {cause}"),
            Self::UnevenStep { step, chunk_size } => {
                write!(f, "a vague sense's step is {step}, and must divide chunk_size, which is {chunk_size}")
            }
            Self::ParentCycle { entity, parent } => {
                write!(f, "entity {entity} would be its own ancestor under {parent}")
            }
            Self::WrongKind { entity, found, needs } => {
                let found = match found {
                    EntityKind::Map => "a map",
                    EntityKind::Grid => "a grid",
                    EntityKind::Plain => "a plain entity",
                };
                write!(f, "entity {entity} is {found}, and this needs {needs}")
            }
            &Self::OutOfRange { what, value, min, max } => {
                write!(f, "{what} is {}, and must be from {} to {}", Short(value), Short(min), Short(max))
            }
            Self::FixedSetting(name) => write!(f, "{name} cannot change once the server exists"),
            Self::NeedsProtocol2(name) => write!(f, "{name} needs protocol 2, and the protocol is 1"),
            Self::DuplicateName(name) => write!(f, "the name {name:?} is already registered"),
            Self::WrongLength { expected, found } => {
                write!(f, "the length is {found}, and must be {expected}")
            }
            Self::WrongContents { name, holds_links } => {
                write!(f, "{name:?} holds {}, not {}", contents(*holds_links), contents(!holds_links))
            }
            Self::OtherKind(name) => {
                write!(f, "the subtree has {name:?}, which this schema lacks or has in another version")
            }
            Self::BadSubtree(cause) => write!(f, "the subtree cannot be imported: {cause}"),
            Self::Encode { type_name, cause } => write!(f, "a {type_name} does not encode: {cause}"),
            Self::Decode { type_name, cause } => write!(f, "the bytes are not a {type_name}: {cause}"),
            Self::Limit { what, limit } => write!(f, "too many {what}: the limit is {limit}"),
        }
    }
}

/// Why an ack was refused. A refused ack changes nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AckError {
    /// The session has disconnected, or never existed.
    UnknownSession(Session),
    /// It has this many bytes, which no ack has.
    Length(usize),
    /// It is in this other version of the format.
    Version(u8),
    /// It was corrupted on the way.
    Checksum,
    /// It has a flag that the format does not, or a tick with no epoch.
    Malformed,
    /// It names an epoch that has not opened.
    FutureEpoch(u64),
    /// It names a tick that its epoch has not sent.
    UnsentTick(Tick),
    /// It answers the frames of another session, or of another [run](crate::Config::run).
    OtherSession,
}

impl fmt::Display for AckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownSession(session) => {
                write!(f, "the ack is for session {session}, which is not connected")
            }
            Self::Length(length) => write!(f, "{length} bytes is the wrong length for an ack"),
            Self::Version(version) => {
                write!(f, "the ack is in version {version} of the format, not this one")
            }
            Self::Checksum => write!(f, "the ack is corrupt: its checksum is wrong"),
            Self::Malformed => write!(f, "the ack has an unknown flag, or a tick with no epoch"),
            Self::FutureEpoch(epoch) => write!(f, "the ack is for epoch {epoch}, which has not opened"),
            Self::UnsentTick(tick) => write!(f, "the ack is for tick {tick}, which its epoch has not sent"),
            Self::OtherSession => write!(f, "the ack is for another session, or another run of the server"),
        }
    }
}

/// Why a frame was refused. A refused frame changes nothing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FrameError {
    /// It ends too soon.
    Truncated,
    /// It is in this other version of the format.
    Version(u8),
    /// It was cut or corrupted on the way.
    Checksum,
    /// Under protocol 1, the server registered other components or events than this replica did.
    Schema,
    /// The server and this replica have a kind of component with one name and two sizes.
    #[non_exhaustive]
    KindSize {
        /// Its name.
        name: String,
        /// Its size on the server, or `None` if its values have any length.
        server: Option<usize>,
        /// Its size here.
        replica: Option<usize>,
    },
    /// The server and this replica have a kind of component or event with one name and two versions.
    #[non_exhaustive]
    KindVersion {
        /// Its name.
        name: String,
        /// Its version on the server.
        server: u32,
        /// Its version here.
        replica: u32,
    },
    /// The server and this replica have a kind of component with one name, which holds links for only one of them.
    #[non_exhaustive]
    KindContents {
        /// Its name.
        name: String,
        /// Whether it holds links on the server.
        holds_links: bool,
    },
    /// It is for another session than the replica has followed, or from another [run](crate::Config::run). Make a new replica.
    OtherSession,
    /// It breaks the format in the way given.
    Malformed(&'static str),
    /// It does not fit what the replica holds, in the way given.
    /// [`Replica::request_restart`](crate::Replica::request_restart) recovers from this.
    Inconsistent(&'static str),
    /// The bytes given to [`Replica::restore`](crate::Replica::restore) are not a saved replica, for the reason given.
    BadSave(&'static str),
    /// It would pass one of the [`limits`](crate::limits).
    #[non_exhaustive]
    Limit {
        /// What is limited.
        what: &'static str,
        /// The most allowed.
        limit: usize,
    },
}

impl fmt::Display for FrameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => write!(f, "the frame ends too soon"),
            Self::Version(version) => {
                write!(f, "the frame is in version {version} of the format, not this one")
            }
            Self::Checksum => write!(f, "the frame is cut or corrupt: its checksum is wrong"),
            Self::Schema => write!(f, "the server's components or events differ from this replica's"),
            Self::KindSize { name, server, replica } => {
                let [server, replica] = [server, replica]
                    .map(|size| size.map_or("any length".into(), |size| format!("{size} bytes")));
                write!(f, "the server has {name:?} with {server}, and this replica has it with {replica}")
            }
            Self::KindContents { name, holds_links } => {
                let [server, replica] = [*holds_links, !holds_links].map(contents);
                write!(f, "the server has {name:?} with {server}, and this replica has it with {replica}")
            }
            Self::KindVersion { name, server, replica } => {
                write!(
                    f,
                    "the server has {name:?} in version {server}, and this replica has it in version {replica}"
                )
            }
            Self::OtherSession => {
                write!(f, "the frame is for another session, or from another run of the server")
            }
            Self::Malformed(cause) => write!(f, "the frame is malformed: {cause}"),
            Self::BadSave(cause) => write!(f, "the saved replica cannot be read: {cause}"),
            Self::Inconsistent(cause) => write!(f, "the frame does not fit this replica: {cause}"),
            Self::Limit { what, limit } => write!(f, "too many {what}: the limit is {limit}"),
        }
    }
}

impl std::error::Error for Error {}
impl std::error::Error for AckError {}
impl std::error::Error for FrameError {}
