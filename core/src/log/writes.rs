//! The updates of the entities on the list of changes, encoded once for all sessions.
//!
//! Each tick lays them out again in the order of their lists, each joined to its entity's move of that tick. So a session
//! reads a few short runs of bytes, and a pick is one copy.

use std::hint::select_unpredictable;

use super::encoder::{Encoder, Pick};
use super::lists::Key;
use super::moves::Moves;
use crate::ids::Stamp;
use crate::wire::append;

/// A longer update is not kept. Copying it from the world costs no more.
const LONGEST: usize = 512;

/// No more are kept once they take so many bytes, which leaves room in 32 bits for their moves.
const MOST_BYTES: usize = 1 << 28;

/// An update of up to this length is copied with stores of a fixed size.
const SHORT: usize = 80;

/// An entity's last two changes are encoded together too, if they are no farther apart than this.
const CLOSE: Stamp = 16;

/// An entity's changes after some stamp, as one update.
#[derive(Clone, Copy, Debug, Default)]
struct Update {
    length: u16,
    /// How many of its bytes come before the components.
    head: u8,
    /// It serves a baseline up to so many ticks before the entity's last change. An earlier one has missed more than it says.
    ticks: u8,
}

/// What the list of changes has of an entity. The default serves no baseline.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Listing {
    start: u32,
    /// Its last change, and after that its last two.
    updates: [Update; 2],
    /// Whether they have its move of this tick.
    pub has_move: bool,
    /// Whether they may have a pose of any tick.
    has_pose: bool,
}

impl Listing {
    /// Its entity's update for a baseline so many ticks before its last change, if that is encoded.
    #[inline(always)]
    pub fn get(&self, ticks: Stamp) -> Option<Encoded> {
        let [last, both] = self.updates;
        let (update, skipped) =
            select_unpredictable(ticks <= last.ticks.into(), (last, 0), (both, last.length));
        (ticks <= update.ticks.into())
            .then_some(Encoded { start: self.start + u32::from(skipped), length: update.length })
    }
}

/// Where an update is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoded {
    start: u32,
    pub length: u16,
}

#[derive(Debug, Default)]
pub(crate) struct Writes {
    bytes: Vec<u8>,
    /// The last tick's, and after them this tick's new ones.
    old: Vec<u8>,
    /// Changes up to this stamp are not kept, because few sessions lack them.
    since: Stamp,
}

impl Writes {
    /// Gives the stamp after which a listing may have bytes.
    pub(super) fn begin_tick(&mut self, since: Stamp) -> Stamp {
        std::mem::swap(&mut self.bytes, &mut self.old);
        self.bytes.clear();
        if self.bytes.capacity() > 8 * self.old.len() + 4096 {
            self.bytes.shrink_to(2 * self.old.len());
        }
        std::mem::replace(&mut self.since, since).min(since)
    }

    /// Encodes an entity's last changes, if they are recent and short.
    pub(super) fn encode(&mut self, encoder: &Encoder<'_>, index: u32) -> Listing {
        let (record, out) = (encoder.record(index), &mut self.old);
        if record.listed <= self.since || out.len() > MOST_BYTES {
            return Listing::default();
        }
        let is_moving = record.moved == encoder.world.now;
        let (moved, close) = (if is_moving { 0 } else { record.moved }, record.listed.saturating_sub(CLOSE));
        let pick = |baseline| Pick::public(index, baseline, is_moving);
        // The stamps of the two changes before the last.
        let mut earlier = [0; 2];
        let mut note = |stamp: Stamp| {
            if stamp < record.listed && stamp != earlier[0] {
                earlier = [earlier[0].max(stamp), earlier[1].max(earlier[0].min(stamp))];
            }
        };
        [record.reparented, moved, record.written].into_iter().for_each(&mut note);
        if record.written > close {
            for stored in encoder.components(pick(0)) {
                note(stored.written);
                stored.edits.each_stamp(&mut note);
            }
        }
        let mut listing = Listing { start: out.len() as u32, has_pose: !is_moving, ..Listing::default() };
        let count = if earlier[0] > close { 2 } else { 1 };
        for (update, before) in listing.updates[..count].iter_mut().zip(earlier) {
            let (start, ticks) = (out.len(), (record.listed - before).min(u8::MAX.into()));
            if encoder.is_longer(pick(record.listed - ticks), LONGEST) {
                break;
            }
            let head = encoder.update(out, pick(record.listed - ticks)) as u8;
            *update = Update { length: (out.len() - start) as u16, head, ticks: ticks as u8 };
        }
        listing
    }

    /// Carries an entity's updates over to this tick's bytes, with its move of this tick.
    #[inline]
    pub(super) fn lay_out(&mut self, encoder: &Encoder<'_>, moves: &Moves, key: Key, listing: &mut Listing) {
        let mut old = &self.old[listing.start as usize..];
        listing.start = self.bytes.len() as u32;
        if key.stamp <= self.since {
            *listing = Listing::default();
        } else if !moves.moving.contains(key.index) || !listing.has_pose && moves.of(key.index).is_step {
            let [last, both] = listing.updates;
            append::<SHORT>(&mut self.bytes, old, usize::from(last.length + both.length));
        } else {
            let stepped = moves.of(key.index).is_step;
            (listing.has_move, listing.has_pose) = (!stepped, !stepped);
            for update in listing.updates.iter_mut().take_while(|update| update.ticks != 0) {
                let pick = Pick::public(key.index, key.stamp - Stamp::from(update.ticks), stepped);
                let (start, components) = (self.bytes.len(), &old[update.head.into()..update.length.into()]);
                old = &old[update.length.into()..];
                update.head = encoder.update_with(&mut self.bytes, pick, components) as u8;
                update.length = (self.bytes.len() - start) as u16;
            }
        }
    }

    #[inline(always)]
    pub fn write(&self, Encoded { start, length }: Encoded, out: &mut Vec<u8>) {
        append::<SHORT>(out, &self.bytes[start as usize..], length.into());
    }

    #[inline(always)]
    pub fn prefetch(&self, encoded: Encoded) {
        let ends = [encoded.start as usize, encoded.start as usize + usize::from(encoded.length)];
        ends.into_iter().for_each(|at| purview_soa::prefetch_index(&self.bytes, at));
    }
}
