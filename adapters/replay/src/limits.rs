//! The limits of a replay. A file that passes one is refused. Its frames are also within [the engine's](purview::limits).

/// Bytes in one tick or keyframe, before compression.
pub const BLOCK_BYTES: usize = 1 << 29;

/// Bytes in the description of the schema and the settings.
pub const HEADER_BYTES: usize = 1 << 24;

/// Characters in the name of an entity. A longer one is cut when it is recorded.
pub const NAME_CHARS: usize = 120;

/// The number of sessions times the highest index of an entity that one of them has had. Each such pair takes a bit of memory.
pub const PRESENCE_BITS: usize = 1 << 33;
