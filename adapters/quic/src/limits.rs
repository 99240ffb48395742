//! The fixed limits of a connection. Those that a game chooses are in [`Options`](crate::Options).

/// The longest join token.
pub const TOKEN_BYTES: usize = 1 << 14;

/// The longest reliable message.
pub const RELIABLE_BYTES: usize = 1 << 16;

/// The longest unreliable message. It fits one datagram on any path that can carry QUIC.
pub const UNRELIABLE_BYTES: usize = 1 << 10;

/// The longest reason for a refusal or a kick. A longer one is cut.
pub const REASON_BYTES: usize = 256;

/// What the reliable messages that the other game has not taken yet may weigh, and also the messages that wait for a poll.
/// Each weighs its length, and at least [`MESSAGE_WEIGHT`].
pub const QUEUE_BYTES: usize = 1 << 18;

/// The least that a message weighs in a queue, so that a flood of empty ones is bounded too.
pub const MESSAGE_WEIGHT: usize = 256;

/// The frames that a client keeps between two polls. The oldest makes way, and counts as lost.
pub const QUEUED_FRAMES: usize = 16;

/// The longest file of certificates or keys.
pub const PEM_BYTES: usize = 1 << 22;
