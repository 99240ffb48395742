//! The entries that a client has not acknowledged. Those after a frame's basis are *in flight*, and that frame repeats them.
//!
//! Nothing is picked for an entity from before its entry, since that could tell what it did while it was hidden. An entry is
//! encoded once. If its entity only moves by steps, this tick's step follows it. After any other change it is encoded again
//! for each frame, and its components too if any has changed.

use purview_soa::{BitSet, Buffer, prefetch, prefetch_slice};

use super::context::Context;
use super::transfers::Buffered;
use crate::access::Access;
use crate::chunks::Address;
use crate::ids::Stamp;
use crate::log::{Encoder, Pick};
use crate::wire::write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Its stored bytes were right in the last frame.
    Stored,
    /// They may not have been.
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
    /// The access that the client had at the baseline.
    pub had: Access,
    /// Whether its entity was absent before. If not, it is sent again for a change of access.
    pub is_arrival: bool,
    /// Where the client has the whole entity as of `baseline`, if it came in pieces.
    pub buffer: Option<Buffered>,
}

impl Entry {
    /// Writes it as its entity is now, and gives how many of its bytes come before the components.
    #[inline]
    pub fn encode(self, encoder: &Encoder<'_>, frame: &mut Vec<u8>) -> usize {
        let (Self { stamp, index, baseline, access, had, .. }, start) = (self, frame.len());
        write::senses(frame, access.sensed());
        let senses = frame.len() - start;
        senses
            + match self.buffer {
                None if baseline != 0 && self.reads_otherwise() => {
                    encoder.entry_after(frame, self.pick(), (had, stamp))
                }
                None => encoder.entry(frame, index, baseline, access),
                Some(buffer) => {
                    buffer.write(frame, encoder.world.now - baseline);
                    encoder.update(frame, self.pick())
                }
            }
    }

    #[inline]
    fn pick(self) -> Pick {
        Pick { index: self.index, baseline: self.baseline, access: self.access, stepped: false }
    }

    #[inline]
    fn reads_otherwise(self) -> bool {
        self.had.without_senses() != self.access.without_senses()
    }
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
    /// Where those in flight start in each.
    first_item: usize,
    first_byte: usize,
    /// The index and the stamp of each acknowledged entry, until every chunk's baseline has reached it.
    settled: Buffer<(u32, Stamp)>,
}

impl Entries {
    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.items[self.items.len().saturating_sub(64).min(self.first_item)..]);
        prefetch_slice(&self.bytes[self.first_byte..]);
    }

    /// Adds an entry of `length` bytes, which [`store`](Self::store) brings. Its components start after `head` of them.
    pub fn push(&mut self, entry: Entry, head: usize, length: usize) {
        let state = if entry.buffer.is_some() { State::Changing } else { State::Stored };
        self.items.push(Item {
            entry,
            state,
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
        let newest = self.in_flight().take_while(move |(entry, _)| entry.stamp == now);
        newest.filter(|(entry, _)| entry.is_arrival).map(|(entry, _)| entry.index)
    }

    /// Puts those after `basis` in flight. `least` is the earliest baseline of any chunk.
    #[inline]
    pub fn begin_tick(&mut self, basis: Stamp, acked: Stamp, least: Stamp) {
        self.items.trim();
        self.bytes.trim();
        while let Some(item) =
            self.items[..self.first_item].last_mut().filter(|item| item.entry.stamp > basis)
        {
            item.state = if item.state == State::Cancelled { State::Cancelled } else { State::Changing };
            (self.first_item, self.first_byte) =
                (self.first_item - 1, self.first_byte - item.stored as usize);
        }
        while let Some(item) = self.items.get(self.first_item).filter(|item| item.entry.stamp <= basis) {
            (self.first_item, self.first_byte) =
                (self.first_item + 1, self.first_byte + item.stored as usize);
        }
        // Waiting until half can go keeps a late client from moving all of them in every tick.
        if self.items.get(self.items.len() / 2).is_some_and(|item| item.entry.stamp <= acked) {
            let count = self.items.partition_point(|item| item.entry.stamp <= acked);
            let outdated = self.settled.partition_point(|&(_, stamp)| stamp <= least);
            self.settled.drain(..outdated);
            self.settled.trim();
            let recent = &self.items[self.items.partition_point(|item| item.entry.stamp <= least)..count];
            let kept = recent.iter().filter(|item| item.state != State::Cancelled);
            self.settled.extend(kept.map(|item| (item.entry.index, item.entry.stamp)));
            let length: usize = self.items.drain(..count).map(|item| item.stored as usize).sum();
            self.bytes.drain(..length);
            (self.first_item, self.first_byte) = (self.first_item - count, self.first_byte - length);
        }
    }

    /// Each entry in flight with its length in the last frame that had it, the latest first.
    #[inline]
    pub fn in_flight(&self) -> impl Iterator<Item = (Entry, usize)> + Clone + '_ {
        let items = self.items[self.first_item..].iter().rev();
        items.filter(|item| item.state != State::Cancelled).map(|item| (item.entry, item.length as usize))
    }

    /// The entities that have entered after a stamp, each with the stamp of its entry.
    #[inline]
    pub fn after(&self, stamp: Stamp) -> impl Iterator<Item = (u32, Stamp)> + Clone + '_ {
        let items = self.items.iter().rev().take_while(move |item| item.entry.stamp > stamp);
        let live = items
            .filter(|item| item.state != State::Cancelled)
            .map(|item| (item.entry.index, item.entry.stamp));
        live.chain(self.settled.iter().rev().copied().take_while(move |&(_, entered)| entered > stamp))
    }

    /// Cancels the entries of some entities that came after `least`, and tells `each` the index and the baseline of each.
    pub fn cancel(
        &mut self,
        entities: &BitSet,
        [least, acked]: [Stamp; 2],
        mut each: impl FnMut(u32, Stamp),
    ) {
        let recent = self.items.iter_mut().rev().take_while(|item| item.entry.stamp > least);
        for Item { entry, state, .. } in recent.filter(|item| entities.contains(item.entry.index)) {
            if std::mem::replace(state, State::Cancelled) != State::Cancelled {
                let before =
                    if entry.buffer.is_some() || entry.reads_otherwise() { 0 } else { entry.baseline };
                each(entry.index, if entry.stamp <= acked { entry.stamp } else { before });
            }
        }
        let cancelled = self.settled.extract_if(.., |&mut (index, _)| entities.contains(index));
        cancelled.filter(|&(_, stamp)| stamp > least).for_each(|(index, stamp)| each(index, stamp));
    }

    /// Writes those in flight, and tells `moved` the address of each entity whose move of this tick is in its entry. With
    /// `steps_follow`, the frame will have every other step.
    pub fn write(
        &mut self,
        context: &Context<'_>,
        steps_follow: bool,
        frame: &mut Vec<u8>,
        mut moved: impl FnMut(Address),
    ) {
        let (Context { scene, encoder, .. }, mut start, mut end) =
            (*context, self.first_byte, self.first_byte);
        let items = &mut self.items[self.first_item..];
        let is_undisturbed = |item: &Item| {
            let index = item.entry.index;
            item.state == State::Stored
                && !scene.log.moves.disturbed.contains(index)
                && (steps_follow && !item.entry.access.is_restricted()
                    || !scene.log.moves.moving.contains(index))
        };
        let changing = items.iter().filter(|item| item.state == State::Changing);
        changing.for_each(|item| prefetch(encoder.record(item.entry.index)));
        for item in items {
            end += item.stored as usize;
            if is_undisturbed(item) {
                continue;
            }
            let Entry { index, stamp, access, buffer, .. } = item.entry;
            let has_changed = |stepped| {
                buffer.is_some() || encoder.has_update(Pick { index, baseline: stamp, access, stepped })
            };
            // This must rest only on what the session may read, though any write disturbs.
            if item.state != State::Cancelled
                && !has_changed(steps_follow && !access.is_restricted() && scene.log.moves.of(index).is_step)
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
                if has_changed(true) {
                    item.entry.encode(&encoder, frame);
                } else {
                    let components = &self.bytes[end - item.stored as usize + usize::from(item.head)..end];
                    write::senses(frame, access.sensed());
                    encoder.entry_with(frame, item.entry.pick(), components);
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
