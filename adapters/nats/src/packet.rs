//! What a client and the zones tell each other through a gateway, in postcard's encoding.

use std::net::SocketAddr;
use std::{fmt, iter};

use purview::Delivery;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Starts the token of a [`Client`](crate::Client), before its [`Hello`]. Any other token is a plain client's.
pub(crate) const HELLO: &[u8] = b"\0purview zones 1\0";

/// The one refusal of a resuming client that no other gateway would overturn.
pub(crate) const NO_SESSION: &str = "there is no such session to resume";

/// Names a player to gateways and zones. Whoever knows it is that player.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Secret([u8; 16]);

impl Secret {
    pub fn new() -> Result<Self, Error> {
        random().map(Self)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret")
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|cause| purview_quic::Error::Io(std::io::Error::other(cause.to_string())))?;
    Ok(bytes)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hello<'a> {
    pub secret: Secret,
    /// Counts the player's connections. Zones answer to the latest.
    pub attempt: u32,
    #[serde(borrow)]
    pub purpose: Purpose<'a>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Purpose<'a> {
    /// With the game's token.
    Join(#[serde(with = "serde_bytes")] &'a [u8]),
    /// With the zones that may know the player.
    Resume(Vec<u16>),
}

/// Names one session in the cluster. In one zone, a later session is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SessionId {
    pub zone: u16,
    pub run: u32,
    pub serial: u32,
}

/// The zone that has a player's own entity, and gets its messages. A later one is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Home {
    pub hops: u32,
    pub zone: u16,
}

/// What the two ends of a [`Channel`](crate::channel::Channel) exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mail<'a> {
    /// With its number, from 0.
    Reliable(u64, #[serde(with = "serde_bytes")] &'a [u8]),
    Unreliable(#[serde(with = "serde_bytes")] &'a [u8]),
    /// So many reliable messages have come.
    Receipt(u64),
}

impl Mail<'_> {
    pub fn length(&self) -> usize {
        match self {
            Self::Reliable(_, message) | Self::Unreliable(message) => message.len(),
            Self::Receipt(_) => 0,
        }
    }

    /// How it travels between a gateway and its client.
    pub fn delivery(&self) -> Delivery {
        if matches!(self, Self::Reliable(..)) { Delivery::Reliable } else { Delivery::Unreliable }
    }
}

/// One message from a client holds any number of these.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FromClient<'a> {
    Ack(SessionId, #[serde(with = "serde_bytes")] &'a [u8]),
    /// For that zone.
    Mail(u16, #[serde(borrow)] Mail<'a>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToClient<'a> {
    Frame(SessionId, Home, #[serde(with = "serde_bytes")] &'a [u8]),
    Mail(#[serde(borrow)] Mail<'a>),
    /// That session is over.
    Closed(SessionId),
    /// The runs of a zone before this one have stopped.
    Lost {
        zone: u16,
        before: u32,
    },
    /// Where else to resume. It comes regularly, which shows that the gateway works.
    Gateways(Vec<SocketAddr>),
}

/// What a player whose home has stopped is told.
pub(crate) fn home_has_stopped(zone: u16) -> String {
    format!("zone {zone}, which had this player, has stopped")
}

pub(crate) fn append(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, bytes).expect("a vector takes any bytes, and these types have known lengths");
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(&mut bytes, value);
    bytes
}

/// The values that stand one after another in `bytes`, up to the first that is malformed.
pub(crate) fn decode_all<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = T> {
    iter::from_fn(move || {
        let value;
        (value, bytes) = postcard::take_from_bytes(bytes).ok()?;
        Some(value)
    })
}

#[cfg(test)]
mod tests {
    use purview_quic::limits as quic;

    use super::*;
    use crate::limits;

    #[test]
    fn the_longest_token_message_and_acks_fit_the_transport_with_their_headers() {
        let bytes = vec![0; limits::RELIABLE_BYTES];
        let length = |mail| encode(&FromClient::Mail(u16::MAX, mail)).len();
        let purpose = Purpose::Join(&bytes[..limits::TOKEN_BYTES]);
        let hello = Hello { secret: Secret::new().unwrap(), attempt: u32::MAX, purpose };
        let session = SessionId { zone: u16::MAX, run: u32::MAX, serial: u32::MAX };
        let ack = encode(&FromClient::Ack(session, &bytes[..size_of::<purview::Ack>()])).len();

        assert!(HELLO.len() + encode(&hello).len() <= quic::TOKEN_BYTES);
        assert!(length(Mail::Reliable(u64::MAX, &bytes)) <= quic::RELIABLE_BYTES);
        assert!(length(Mail::Unreliable(&bytes[..limits::UNRELIABLE_BYTES])) <= quic::UNRELIABLE_BYTES);
        assert!(limits::ZONES_PER_PLAYER * ack + length(Mail::Receipt(u64::MAX)) <= quic::UNRELIABLE_BYTES);
    }
}
