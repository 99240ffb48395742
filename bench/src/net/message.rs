//! What `serve` and `join` tell each other, besides frames and acks.

use crate::{
    Result,
    verify::{self, Depth, Views},
};
use purview::{Entity, Replica, Server, Session, Tick};

/// A session's view is digested once in so many ticks.
pub const DIGEST_INTERVAL: u64 = 10;

/// From a client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// Walk in this direction.
    Steer([f32; 2]),
    /// Put digests in this session's notes from now on.
    Verify,
}

impl Input {
    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Steer(direction) => [&[0], direction.map(f32::to_le_bytes).as_flattened()].concat(),
            Self::Verify => vec![1],
        }
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first().map(|(tag, body)| (tag, body.as_chunks()))? {
            (0, (&[x, y], [])) => Some(Self::Steer([x, y].map(f32::from_le_bytes))),
            (1, ([], [])) => Some(Self::Verify),
            _ => None,
        }
    }
}

/// A frame's note. A view is known only after its tick, so this is always of an earlier one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest {
    pub tick: Tick,
    depth: Depth,
    /// The session's own entity. It is never slowed or held back, so its values count whatever the depth.
    own: Option<Entity>,
    value: u64,
}

impl Digest {
    pub fn of_view(server: &Server, views: &Views, session: Session) -> Result<Self> {
        let (view, has_rates) = (server.session(session)?, !server.config().rates.is_empty());
        // A byte budget, which the link may set, makes values lag only when it holds something back.
        let (stats, own) = (view.stats(), view.own().map(|(own, _)| own));
        let is_whole = !has_rates && stats.held_back == 0 && stats.transfers == 0;
        let depth = if is_whole { Depth::Values } else { Depth::Structure };
        let own = own.filter(|_| !is_whole && stats.transfers == 0);
        let of_own = own.map_or(Ok(0), |own| verify::of_entity_in_view(server, session, own))?;
        Ok(Self { tick: server.last_tick(), depth, own, value: views.digest(session, depth)? ^ of_own })
    }

    /// The two can differ in what they cover when a budget has begun or ceased to hold values back.
    pub fn covers_the_same(self, other: Self) -> bool {
        (self.tick, self.depth, self.own) == (other.tick, other.depth, other.own)
    }

    /// Digests as much of a replica as this one covers.
    pub fn of_replica(self, replica: &Replica) -> Self {
        let of_own = self.own.and_then(|own| replica.get(own)).map_or(0, verify::of_entity);
        let value = verify::of_replica(replica, self.depth) ^ of_own;
        Self { tick: replica.tick().unwrap_or_default(), value, ..self }
    }

    pub fn encode(self) -> Vec<u8> {
        let words = [self.tick.0, self.value].into_iter().chain(self.own.map(Entity::to_bits));
        words.flat_map(u64::to_le_bytes).chain([u8::from(self.depth == Depth::Values)]).collect()
    }

    pub fn decode(note: &[u8]) -> Option<Self> {
        let (&[tick, value, ref own @ ..], &[has_values]) = note.as_chunks() else { return None };
        Some(Self {
            tick: Tick(u64::from_le_bytes(tick)),
            depth: if has_values == 0 { Depth::Structure } else { Depth::Values },
            own: own.first().map(|&own| Entity::from_bits(u64::from_le_bytes(own))),
            value: u64::from_le_bytes(value),
        })
    }
}
