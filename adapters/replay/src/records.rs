//! The contents of a tick or a keyframe: a frame or a saved replica, and then records of what frames do not tell.

use purview::{Config, Entity, Sense, Viewer};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::Error;

/// Handles are their bits.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// Drops all that earlier records have said.
    Reset,
    Spawned {
        entity: u64,
        tag: u64,
        tier: Option<u8>,
        has_signal: bool,
        name: &'a str,
    },
    Despawned(u64),
    /// Each tick has one for every session. The two lists are [`Indices`].
    Session {
        session: u64,
        frames: u64,
        bytes: u64,
        /// `None` if they are as they were.
        viewers: Option<Vec<Sight>>,
        has_restarted: bool,
        #[serde(with = "serde_bytes")]
        left: &'a [u8],
        #[serde(with = "serde_bytes")]
        entered: &'a [u8],
    },
}

/// How far one of a session's viewers sees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sight {
    entity: u64,
    /// How far it stands from its entity.
    pub offset: [f32; 3],
    /// The side of its square for each tier.
    pub sides: [f32; 5],
    /// The farthest that each sense reaches.
    pub radii: [f32; 8],
    /// How far its squares reach below it and above it, if that is set.
    pub vertical_range: Option<[f32; 2]>,
}

impl Sight {
    /// That of a viewer on an entity, under these settings.
    pub fn new(entity: Entity, viewer: &Viewer, config: &Config) -> Self {
        let radius = |index| Sense::new(index).map_or(0.0, |sense| viewer.radius(sense, config));
        Self {
            entity: entity.to_bits(),
            offset: viewer.offset(),
            sides: viewer.ranges(config),
            radii: std::array::from_fn(radius),
            vertical_range: viewer.vertical_range(),
        }
    }

    /// The entity that it is on.
    pub fn entity(&self) -> Entity {
        Entity::from_bits(self.entity)
    }
}

fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    *out =
        postcard::to_extend(value, std::mem::take(out)).expect("a record has no type that postcard refuses");
}

/// Contents that have a frame or a saved replica, and no records yet.
pub(crate) fn begin(frame: &[u8], capacity: usize) -> Vec<u8> {
    let mut contents = Vec::with_capacity(capacity.max(frame.len() + 5));
    append(&mut contents, &Bytes::new(frame));
    contents
}

/// The frame or the saved replica, and the records.
pub(crate) fn split(
    contents: &[u8],
) -> Result<(&[u8], impl Iterator<Item = Result<Record<'_>, Error>>), Error> {
    let (frame, records) = postcard::take_from_bytes::<&Bytes>(contents)?;
    Ok((frame, each(records)))
}

/// Ends after an error.
fn each<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<T, Error>> {
    std::iter::from_fn(move || {
        let unread = Some(std::mem::take(&mut bytes)).filter(|unread| !unread.is_empty())?;
        Some(postcard::take_from_bytes(unread).map_err(Error::from).map(|(value, rest)| {
            bytes = rest;
            value
        }))
    })
}

impl Record<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        append(out, self);
    }
}

/// A list of the indices of entities, each as its difference from the one before.
#[derive(Debug, Default)]
pub(crate) struct Indices(Vec<u8>);

impl Indices {
    /// Writes each as postcard would, but with no branch on its length. Those branches took half of the game's share of recording.
    pub fn encode(&mut self, indices: impl Iterator<Item = u32>) -> &[u8] {
        const { assert!(2 * purview::limits::ENTITIES < 1 << 28) };
        self.0.clear();
        indices.fold(0, |last, index| {
            let difference = index.wrapping_sub(last).cast_signed();
            let bits = (difference << 1 ^ difference >> 31).cast_unsigned();
            let spread =
                bits & 0x7f | (bits & 0x3f80) << 1 | (bits & 0x1f_c000) << 2 | (bits & 0xfe0_0000) << 3;
            let (start, more) = (self.0.len(), (spread | 1).ilog2() as usize / 8);
            self.0.extend_from_slice(&(spread | [0, 0x80, 0x8080, 0x80_8080][more]).to_le_bytes());
            self.0.truncate(start + more + 1);
            index
        });
        &self.0
    }

    pub fn decode(bytes: &[u8]) -> impl Iterator<Item = Result<u32, Error>> {
        let mut last = 0u32;
        each(bytes).map(move |difference| {
            last = last.wrapping_add_signed(difference?);
            let is_valid = (last as usize) < purview::limits::ENTITIES;
            is_valid.then_some(last).ok_or_else(|| Error::Invalid("an entity's index is too large".into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_of_every_width_and_sign_read_back() {
        let highest = purview::limits::ENTITIES as u32 - 1;
        let indices = Vec::from_iter((0..24).flat_map(|bit| [1 << bit, 0, (1 << bit) - 1, highest]));
        let decoded = Indices::decode(Indices::default().encode(indices.iter().copied()))
            .collect::<Result<Vec<_>, _>>();
        assert_eq!(decoded.unwrap(), indices);
    }
}
