//! The limits of the engine. A call or a frame that would pass one is refused and changes nothing, except where one
//! says otherwise.

/// Entities alive at once, counting those despawned since the last tick.
pub const ENTITIES: usize = (1 << 24) - 1;

/// Sessions connected at once.
pub const SESSIONS: usize = 1 << 16;

/// Groups that exist at once.
pub const GROUPS: usize = 1 << 16;

/// Walls that are boxes, on all maps and grids together.
pub const WALLS: usize = 1 << 24;

/// Viewers of one session: its own and its cameras.
pub const VIEWERS: usize = 256;

/// Ancestors of one entity.
pub const DEPTH: usize = 250;

/// The size of a coordinate, offset, range, radius, signal, strength or scale. When positions are rounded, a coordinate is
/// also at most 2³⁰ steps.
pub const COORDINATE: f32 = 16_777_216.0;

/// An extent, in chunks.
pub const EXTENT_CHUNKS: usize = 32;

/// Component kinds in a schema.
pub const COMPONENT_KINDS: usize = 1024;

/// Event kinds in a schema.
pub const EVENT_KINDS: usize = 1024;

/// Bytes in the name of a kind of component or event, under protocol 2.
pub const NAME_BYTES: usize = 1024;

/// Bytes in one component.
pub const COMPONENT_BYTES: usize = 1 << 20;

/// Bytes in all the components of one entity.
pub const ENTITY_BYTES: usize = 1 << 22;

/// Entities that one entity links to by one kind of component.
pub const LINKS: usize = 256;

/// How deeply the options, lists, maps, structs and enums of a typed value may nest, for it to decode.
pub const VALUE_DEPTH: usize = 128;

/// Bytes that a typed value may take once it is decoded. Each thing in it counts as its size in memory, and at least 1.
pub const VALUE_BYTES: usize = 1 << 26;

/// Bytes in the payload of one event.
pub const EVENT_BYTES: usize = 1 << 16;

/// Bytes of reliable events that one session has not acknowledged, each counted as its payload plus 16. Past this the
/// session gets a new epoch, and the events are reported as a gap.
pub const UNACKED_EVENT_BYTES: usize = 1 << 22;

/// Leaves and despawns that one session has not acknowledged, all of which a frame may repeat. Nothing is refused past this.
/// Instead [`Config::silence_limit`](crate::Config::silence_limit) counts from the tick that the client has acknowledged, so a
/// client that far behind gets a new epoch even if its acks keep advancing.
pub const UNACKED_REMOVALS: usize = 1 << 18;

/// Classes of access. Kinds of component with a [weight](crate::Schema::set_component_weight) share one if they have the same
/// weight, senses and audience, and all hold links or none does. Each different list of kinds that a
/// [limited override](crate::Server::add_limited_override) has ever had takes one more.
pub const CLASSES: usize = 16;

/// Bytes in a session's note.
pub const NOTE_BYTES: usize = 64;

/// Bytes in a frame that a replica will read, both before and after decompression.
pub const FRAME_BYTES: usize = 1 << 28;

/// Entries, updates and events in a frame that a replica will read.
pub const FRAME_OPS: usize = 1 << 24;

/// Bytes of components that a replica holds, with those in the frame that it is reading. Each counts as its length plus 32.
pub const REPLICA_BYTES: usize = 1 << 30;

/// Acks that wait in one session's inbox. A further one pushes out the oldest.
pub const INBOX: usize = 16;

/// Pairs in [`Config::rates`](crate::Config::rates).
pub const RATES: usize = 8;

/// The period of a rate, in ticks.
pub const PERIOD: u32 = 60;

/// Entries and updates that travel to one client in pieces at the same time. Further ones wait.
pub const TRANSFERS: usize = 16;

/// Bytes in one of those, which is room for the largest entity.
pub const TRANSFER_BYTES: usize = ENTITY_BYTES + (1 << 14);

/// Frames that a replica keeps because they came before their basis, and their bytes. Past either, it keeps no more.
pub const EARLY_FRAMES: usize = 64;

/// See [`EARLY_FRAMES`].
pub const EARLY_BYTES: usize = 1 << 20;

/// The most inputs that a client may have made and the server not confirmed.
pub const PENDING_INPUTS: usize = 4096;
