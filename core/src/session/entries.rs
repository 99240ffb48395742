//! The entries that a client has not acknowledged. Every frame repeats them.
//!
//! Until its entry is acknowledged, an entity travels by that entry alone. Its updates are left out, since they could tell
//! what it did while it was hidden. An entry is encoded once, and again in each frame only if its entity changes.

use purview_soa::{BitSet, Buffer, prefetch_slice};

use super::context::Context;
use crate::ids::Stamp;
use crate::log::Access;
use crate::workers::List;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Its stored bytes are right.
    Stored,
    /// Its entity has changed since a tick that the client may have.
    Changing,
    /// Its entity has left, has despawned, or has a later entry.
    Cancelled,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub stamp: Stamp,
    pub index: u32,
    /// 0 for a whole entity.
    pub baseline: Stamp,
    pub access: Access,
    /// Whether its entity was absent before. If not, it is sent again for a change of access.
    pub is_arrival: bool,
}

#[derive(Clone, Copy, Debug)]
struct Item {
    entry: Entry,
    state: State,
    /// The length of its stored bytes, and the length that it had in the last frame.
    stored: u32,
    length: u32,
}

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct Entries {
    items: Buffer<Item>,
    bytes: Buffer<u8>,
}

impl Entries {
    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.items);
        prefetch_slice(&self.bytes);
    }

    /// Adds an entry that has just been written as `bytes`.
    #[inline]
    pub fn push(&mut self, entry: Entry, bytes: &[u8], is_changing: bool) {
        let (state, stored) = if is_changing { (State::Changing, &[][..]) } else { (State::Stored, bytes) };
        self.items.push(Item { entry, state, stored: stored.len() as u32, length: bytes.len() as u32 });
        self.bytes.extend_from_slice(stored);
    }

    /// Drops the entries up to a tick. Call it once a tick.
    #[inline]
    pub fn acknowledge(&mut self, acked: Stamp) {
        self.items.trim();
        self.bytes.trim();
        let acknowledged = self.items.iter().take_while(|item| item.entry.stamp <= acked);
        let (count, length) =
            acknowledged.fold((0, 0), |(count, sum), item| (count + 1, sum + item.stored as usize));
        if count > 0 {
            self.items.drain(..count);
            self.bytes.drain(..length);
        }
    }

    /// Each entry with its length in the last frame, the latest first.
    #[inline]
    pub fn latest_first(&self) -> impl Iterator<Item = (Entry, usize)> + '_ {
        self.items
            .iter()
            .rev()
            .filter(|item| item.state != State::Cancelled)
            .map(|item| (item.entry, item.length as usize))
    }

    /// Cancels the entries of some entities, and tells `each` the index and the baseline of each.
    #[inline]
    pub fn cancel(&mut self, entities: &BitSet, mut each: impl FnMut(u32, Stamp)) {
        for Item { entry, state, .. } in
            self.items.iter_mut().filter(|item| entities.contains(item.entry.index))
        {
            if std::mem::replace(state, State::Cancelled) != State::Cancelled {
                each(entry.index, entry.baseline);
            }
        }
    }

    /// Writes them all, and lists the entities whose updates must be left out.
    #[inline]
    pub fn write(&mut self, context: &Context<'_>, frame: &mut Vec<u8>, changing: &mut List<'_, u32>) {
        let (changed, mut start, mut end) = (&context.scene.log.changed, 0, 0);
        for Item { entry, state, stored, length } in self.items.iter_mut() {
            end += *stored as usize;
            if *state == State::Stored && !changed.contains(entry.index) {
                continue;
            }
            if start + (*stored as usize) < end {
                frame.extend_from_slice(&self.bytes[start..end - *stored as usize]);
            }
            start = end;
            if *state != State::Cancelled {
                let before = frame.len();
                context.encoder.entry(frame, entry.index, entry.baseline, entry.access);
                (*state, *length) = (State::Changing, (frame.len() - before) as u32);
                changing.push(entry.index);
            }
        }
        frame.extend_from_slice(&self.bytes[start..]);
    }
}
