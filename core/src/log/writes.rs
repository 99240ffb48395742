//! The component changes of recent ticks, each encoded once.

use super::encoder::{Encoder, Pick};
use super::record::Access;
use crate::ids::Stamp;

/// For how many ticks the bytes are kept.
const TICKS: usize = 64;

/// A longer update is not kept. Copying it from the world costs no more.
const LONGEST: usize = 512;

/// What a chunk's list has of an entity.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Listing {
    pub slot: u32,
    /// The bytes serve a session whose baseline is this or later. An earlier one has missed more than they say.
    since: Stamp,
    start: u32,
    length: u16,
    buffer: u16,
}

#[derive(Debug)]
pub(crate) struct Writes {
    /// What was encoded at each stamp, modulo their number.
    buffers: [Vec<u8>; TICKS],
}

impl Default for Writes {
    fn default() -> Self {
        Self { buffers: std::array::from_fn(|_| Vec::new()) }
    }
}

impl Writes {
    pub(super) fn begin_tick(&mut self, now: Stamp) {
        let last = self.buffers[(now as usize + TICKS - 1) % TICKS].len();
        let buffer = &mut self.buffers[now as usize % TICKS];
        buffer.clear();
        // Each is used once in many ticks, so it is trimmed by what the last tick needed.
        if buffer.capacity() > 8 * last + 4096 {
            buffer.shrink_to(2 * last);
        }
    }

    /// Encodes an entity's last change, if that is a recent write of components and nothing else.
    #[inline]
    pub(super) fn encode(&mut self, encoder: &Encoder<'_>, index: u32, slot: u32) -> Listing {
        let (record, now) = (encoder.record(index), encoder.world.now);
        let (mut since, mut length) =
            (record.reparented.max(if record.moved == now { 0 } else { record.moved }), 0);
        let none = Listing { slot, since: Stamp::MAX, ..Listing::default() };
        if since >= record.written
            || record.listed > record.written
            || (now - record.written) as usize >= TICKS
        {
            return none;
        }
        for stored in
            encoder.components(Pick { index, baseline: since, access: Access::PUBLIC, stepped: true })
        {
            if stored.written == record.written {
                length += stored.value.map_or(0, <[u8]>::len) + 4;
            } else {
                since = since.max(stored.written);
            }
        }
        let out = &mut self.buffers[now as usize % TICKS];
        let Some(start) = u32::try_from(out.len()).ok().filter(|_| length <= LONGEST) else { return none };
        encoder.update(out, Pick { index, baseline: since, access: Access::PUBLIC, stepped: true });
        Listing {
            slot,
            since,
            start,
            length: (out.len() - start as usize) as u16,
            buffer: (now as usize % TICKS) as u16,
        }
    }

    /// If an entity's update for a baseline, but for this tick's move, is encoded: the bytes from there on, and its length.
    /// `stamp` is the one under which it is listed.
    #[inline]
    pub fn get(&self, change: &Listing, stamp: Stamp, baseline: Stamp, now: Stamp) -> Option<(&[u8], usize)> {
        (change.since <= baseline && ((now - stamp) as usize) < TICKS).then(|| {
            (&self.buffers[usize::from(change.buffer) % TICKS][change.start as usize..], change.length.into())
        })
    }
}
