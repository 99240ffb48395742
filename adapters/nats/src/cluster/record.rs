//! What the bundles between gateways and zones hold, in postcard's encoding. Each record follows the secret of its player.

use std::net::SocketAddr;

use purview::Viewer;
use purview_quic::Disconnect;
use serde::{Deserialize, Serialize};

use crate::packet::{Home, Mail, SessionId, ToClient};

/// The way to a client. A later one is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Route {
    pub attempt: u32,
    pub gateway: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToZone<'a> {
    /// From a gateway, about the player's connection of that attempt.
    Client(u32, #[serde(borrow)] Uplink<'a>),
    /// From the player's home, each tick: keep a session for it.
    Guest(Guest),
    /// From the player's home: it needs that session no more.
    EndGuest(Home),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Uplink<'a> {
    /// This and the next are repeated until they are answered.
    Join {
        #[serde(with = "serde_bytes")]
        token: &'a [u8],
        address: SocketAddr,
        is_plain: bool,
    },
    Resume,
    /// The connection is up.
    Alive,
    Ack {
        session: SessionId,
        #[serde(with = "serde_bytes")]
        ack: &'a [u8],
        /// This zone's share of what the link carries in a tick.
        budget: Option<u32>,
    },
    /// The link had no room for a frame.
    Unsent,
    Mail(#[serde(borrow)] Mail<'a>),
    Left(Reason),
}

/// Why a player's game is over. The store holds these too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reason {
    Closed,
    TimedOut,
    Flooding,
    Broken(String),
    Kicked(String),
    Replaced,
}

impl From<Reason> for Disconnect {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Closed => Self::Closed,
            Reason::TimedOut => Self::TimedOut,
            Reason::Flooding => Self::Flooding,
            Reason::Broken(cause) => Self::Broken(cause),
            Reason::Kicked(reason) => Self::Kicked(reason),
            Reason::Replaced => Self::Replaced,
        }
    }
}

/// How a player sees. The store holds this too, and so a change needs a new version of its values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guest {
    pub home: Home,
    pub route: Route,
    /// The numbers of the shared groups that it is in.
    pub groups: Vec<u32>,
    /// Each with its position on the map. Its own comes first.
    pub viewers: Vec<([f32; 3], Viewer)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToGateway<'a> {
    /// That zone's verdict on the attempt of that number.
    Verdict(u16, u32, #[serde(borrow)] Result<(), &'a str>),
    Kick(&'a str),
    Client(#[serde(borrow)] ToClient<'a>),
}

/// As much of a reason as its client will get.
pub(crate) fn shorten(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(purview_quic::limits::REASON_BYTES)]
}
