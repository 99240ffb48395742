//! The fixed limits of a cluster. Some are a little below those of a [`Host`](purview_quic::Host), to leave room for headers.

use std::time::Duration;

use purview_quic::limits as quic;

/// The most that a header adds to a token or a message.
const HEADER_BYTES: usize = 64;

/// The longest join token.
pub const TOKEN_BYTES: usize = quic::TOKEN_BYTES - HEADER_BYTES;

/// The longest reliable message.
pub const RELIABLE_BYTES: usize = quic::RELIABLE_BYTES - HEADER_BYTES;

/// The longest unreliable message.
pub const UNRELIABLE_BYTES: usize = quic::UNRELIABLE_BYTES - HEADER_BYTES;

/// What the reliable messages that the other end has not confirmed may weigh. Each weighs its length, and at least
/// [`MESSAGE_WEIGHT`](quic::MESSAGE_WEIGHT).
pub const QUEUE_BYTES: usize = quic::QUEUE_BYTES / 4 * 3;

/// What a gateway passes on from one client in a second, where acks and messages weigh as above. It drops the rest, and the
/// reliable messages among that are sent again.
pub const UPLINK_BYTES: usize = 1 << 19;

/// The most that a zone sends to one gateway in a tick. A frame that does not fit is skipped, and the next makes up for it.
pub const BUNDLE_BYTES: usize = 1 << 25;

/// The most zones that one player has sessions in.
pub const ZONES_PER_PLAYER: usize = 16;

/// The longest label of a zone.
pub const LABEL_BYTES: usize = 256;

/// How long a client goes on with no frame from any zone.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(60);
