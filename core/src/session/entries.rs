//! The entries that a client has not acknowledged. Every frame repeats them.
//!
//! Until its entry is acknowledged, nothing is picked for an entity, since that could tell what it did while it was hidden. An
//! entry is encoded once. If its entity only moves by steps, this tick's step follows it. After any other change it is encoded again
//! for each frame, and its components too if any has changed.

use purview_soa::{BitSet, Buffer, prefetch, prefetch_slice};

use super::context::Context;
use crate::chunks::Address;
use crate::ids::Stamp;
use crate::log::{Access, Pick};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Its stored bytes were right in the last frame.
    Stored,
    /// They were not.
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
    /// How many of its stored bytes come before the components.
    head: u8,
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

    /// Adds an entry of `length` bytes, which [`store`](Self::store) brings. Its components start after `head` of them.
    pub fn push(&mut self, entry: Entry, head: usize, length: usize) {
        self.items.push(Item {
            entry,
            state: State::Stored,
            head: head as u8,
            stored: length as u32,
            length: length as u32,
        });
    }

    /// Keeps the bytes of this tick's entries.
    #[inline]
    pub fn store(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The entities that have entered at the last tick, `now`.
    #[inline]
    pub fn arrivals(&self, now: Stamp) -> impl Iterator<Item = u32> + Clone + '_ {
        let newest = self.latest_first().take_while(move |(entry, _)| entry.stamp == now);
        newest.filter(|(entry, _)| entry.is_arrival).map(|(entry, _)| entry.index)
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
    pub fn latest_first(&self) -> impl Iterator<Item = (Entry, usize)> + Clone + '_ {
        self.items
            .iter()
            .rev()
            .filter(|item| item.state != State::Cancelled)
            .map(|item| (item.entry, item.length as usize))
    }

    /// Cancels the entries of some entities, and tells `each` the index and the baseline of each.
    pub fn cancel(&mut self, entities: &BitSet, mut each: impl FnMut(u32, Stamp)) {
        for Item { entry, state, .. } in
            self.items.iter_mut().filter(|item| entities.contains(item.entry.index))
        {
            if std::mem::replace(state, State::Cancelled) != State::Cancelled {
                each(entry.index, entry.baseline);
            }
        }
    }

    /// Writes them all, and tells `moved` the address of each entity whose move of this tick is in its entry. With
    /// `steps_follow`, the frame will have every other step.
    pub fn write(
        &mut self,
        context: &Context<'_>,
        steps_follow: bool,
        frame: &mut Vec<u8>,
        mut moved: impl FnMut(Address),
    ) {
        let (Context { scene, encoder, .. }, mut start, mut end) = (*context, 0, 0);
        let is_undisturbed = |item: &Item| {
            let index = item.entry.index;
            item.state == State::Stored
                && !scene.log.moves.disturbed.contains(index)
                && (steps_follow || !scene.log.moves.moving.contains(index))
        };
        let changing = self.items.iter().filter(|item| item.state == State::Changing);
        changing.for_each(|item| prefetch(encoder.record(item.entry.index)));
        for item in self.items.iter_mut() {
            end += item.stored as usize;
            if is_undisturbed(item) {
                continue;
            }
            let Entry { index, stamp, baseline, access, .. } = item.entry;
            let pick = |stepped| Pick { index, baseline: stamp, access, stepped };
            // This must rest only on what the session may read, though any write disturbs.
            if item.state != State::Cancelled
                && !encoder.has_update(pick(steps_follow && scene.log.moves.of(index).is_step))
            {
                (item.state, item.length) = (State::Stored, item.stored);
                continue;
            }
            if start + (item.stored as usize) < end {
                frame.extend_from_slice(&self.bytes[start..end - item.stored as usize]);
            }
            start = end;
            if item.state != State::Cancelled {
                let before = frame.len();
                if encoder.has_update(pick(true)) {
                    encoder.entry(frame, index, baseline, access);
                } else {
                    let components = &self.bytes[end - item.stored as usize + usize::from(item.head)..end];
                    encoder.entry_with(frame, index, baseline, components);
                }
                (item.state, item.length) = (State::Changing, (frame.len() - before) as u32);
                if scene.log.moves.moving.contains(index) {
                    moved(encoder.record(index).address);
                }
            }
        }
        frame.extend_from_slice(&self.bytes[start..]);
    }
}
