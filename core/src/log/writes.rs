//! The changes of recent ticks that are on the lists, each encoded once.

use std::hint::select_unpredictable;
use std::num::NonZero;

use super::encoder::{Encoder, Pick};
use super::record::Access;
use crate::ids::Stamp;

/// For how many ticks the bytes are kept.
const TICKS: usize = 64;

/// A longer update is not kept. Copying it from the world costs no more.
const LONGEST: usize = 512;

/// So that a location fits in 32 bits.
const LONGEST_BUFFER: usize = (1 << 31) / TICKS;

/// An entity's last two changes are encoded together too, if they are no farther apart than this.
const CLOSE: Stamp = 16;

/// An entity's changes after some stamp, as one update.
#[derive(Clone, Copy, Debug, Default)]
struct Update {
    length: u16,
    /// It serves a baseline up to so many ticks before the entity's last change. An earlier one has missed more than it says.
    ticks: u8,
    /// Whether it has only components, so that a later move can go with it.
    is_components: bool,
}

/// What the list of changes has of an entity.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Listing {
    /// Where its bytes start, above the number of their buffer.
    location: u32,
    /// Its last change, and after that its last two.
    updates: [Update; 2],
}

impl Listing {
    /// Its entity's update for a baseline, but for this tick's move, if that is encoded. `stamp` is the one under which it is
    /// listed.
    #[inline(always)]
    pub fn get(&self, [baseline, stamp, now]: [Stamp; 3], is_moving: bool) -> Option<Encoded> {
        let [last, both] = self.updates;
        let is_last = stamp - baseline <= last.ticks.into();
        let (update, skipped) = select_unpredictable(is_last, (last, 0), (both, last.length));
        let serves = (stamp - baseline <= update.ticks.into())
            & (((now - stamp) as usize) < TICKS)
            & (update.is_components | !is_moving);
        let location = self.location + u32::from(skipped) * TICKS as u32;
        NonZero::new(update.length).filter(|_| serves).map(|length| Encoded { location, length })
    }
}

/// Where an update is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoded {
    location: u32,
    length: NonZero<u16>,
}

impl Encoded {
    #[inline]
    pub fn len(self) -> usize {
        self.length.get().into()
    }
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

    /// Encodes an entity's last changes, but for this tick's move, if they are recent and short.
    #[inline]
    pub(super) fn encode(&mut self, encoder: &Encoder<'_>, index: u32) -> Listing {
        let (record, now) = (encoder.record(index), encoder.world.now);
        let (mut listing, is_moving) = (Listing::default(), record.moved == now);
        let (moved, close) = (if is_moving { 0 } else { record.moved }, record.listed.saturating_sub(CLOSE));
        let pick = |baseline| Pick { index, baseline, access: Access::PUBLIC, stepped: is_moving };
        if record.reparented.max(record.written).max(moved) < record.listed
            || (now - record.listed) as usize >= TICKS
        {
            return listing;
        }
        // The stamps of the two changes before the last.
        let (mut earlier, mut length) = ([0; 2], 0);
        let mut note = |stamp: Stamp| {
            if stamp < record.listed && stamp != earlier[0] {
                earlier = [earlier[0].max(stamp), earlier[1].max(earlier[0].min(stamp))];
            }
        };
        [record.reparented, moved, record.written].into_iter().for_each(&mut note);
        if record.written > close {
            for stored in encoder.components(pick(0)) {
                note(stored.written);
                length += if stored.written > close { stored.value.map_or(0, <[u8]>::len) + 4 } else { 0 };
            }
        }
        let buffer = now as usize % TICKS;
        let out = &mut self.buffers[buffer];
        if length > LONGEST || out.len() > LONGEST_BUFFER {
            return listing;
        }
        listing.location = (out.len() * TICKS + buffer) as u32;
        for (update, baseline) in
            listing.updates.iter_mut().zip(earlier).take(1 + usize::from(earlier[0] > close))
        {
            let start = out.len();
            encoder.update(out, pick(baseline));
            *update = Update {
                length: (out.len() - start) as u16,
                ticks: (record.listed - baseline).min(u8::MAX.into()) as u8,
                is_components: record.reparented.max(moved) <= baseline,
            };
        }
        listing
    }

    /// The bytes from an update on, and its length.
    #[inline(always)]
    pub fn bytes(&self, encoded: Encoded) -> (&[u8], usize) {
        let (start, buffer) = (encoded.location as usize / TICKS, encoded.location as usize % TICKS);
        (&self.buffers[buffer][start..], encoded.len())
    }
}
