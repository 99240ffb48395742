//! The entries in flight. One is encoded when it is admitted, and copied into each later frame unless its entity changes.
//!
//! If that has only moved, the old bytes still serve, as long as a move later in the same frame says where it is now.

use purview_soa::{BitSet, Words, prefetch_slice};

use super::Context;
use super::retire::retire_with_ops;
use crate::changes::Access;
use crate::ids::Stamp;
use crate::workers::List;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Its stored bytes are right, unless its entity is recent.
    Stored,
    /// Its entity may have done more than move since they were, or it has none.
    Changing,
    Superseded,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    stamp: Stamp,
    index: u32,
    /// 0 for none.
    baseline: Stamp,
    /// Of its stored bytes.
    length: u32,
    access: Access,
    state: State,
}

impl Entry {
    /// Whether this tick's move is all that its stored bytes lack. That rests only on what the session has been allowed to see.
    #[inline]
    fn lacks_only_a_move(&self, context: &Context<'_>) -> bool {
        let (Self { stamp, index, access, .. }, Context { scene, encoder, .. }) = (*self, context);
        let published = encoder.published(index);
        published.moved == scene.world.now
            && published.reparented.max(encoder.written(index, stamp, access)) <= stamp
    }
}

/// Oldest first.
#[derive(Debug, Default)]
pub(crate) struct Entries {
    list: Vec<Entry>,
    bytes: Vec<u8>,
}

impl Entries {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.iter().all(|entry| entry.state == State::Superseded)
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_slice(&self.list);
        prefetch_slice(&self.bytes);
    }

    /// Adds an entry. If it is already in the frame it has a `length`, and must be [stored](Self::store) from there.
    #[inline]
    pub fn push(&mut self, stamp: Stamp, index: u32, baseline: Option<Stamp>, access: Access, length: usize) {
        let state = if length == 0 { State::Changing } else { State::Stored };
        self.list.push(Entry {
            stamp,
            index,
            baseline: baseline.unwrap_or(0),
            length: length as u32,
            access,
            state,
        });
    }

    /// Keeps the bytes of the entries pushed since the last call.
    #[inline]
    pub fn store(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn retire(&mut self, acked: Stamp) {
        retire_with_ops(&mut self.list, &mut self.bytes, |entry| {
            (entry.stamp <= acked).then_some(entry.length as usize)
        });
    }

    /// The entities of those from `now`.
    #[inline]
    pub fn newest(&self, now: Stamp) -> impl Iterator<Item = u32> + '_ {
        self.list.iter().rev().take_while(move |entry| entry.stamp == now).map(|entry| entry.index)
    }

    /// Drops those of these entities from before `now`.
    pub fn supersede(&mut self, entities: &BitSet, now: Stamp) {
        let superseded =
            self.list.iter_mut().filter(|entry| entry.stamp != now && entities.contains(entry.index));
        superseded.for_each(|entry| entry.state = State::Superseded);
    }

    /// Writes them, and lists in `changing` those that may have ops to be left out. If the frame `has_moves`, it is sure
    /// to have this tick's moves of all entities but the `loose`.
    #[inline(never)]
    pub fn write(
        &mut self,
        context: &Context<'_>,
        has_moves: bool,
        loose: &Words,
        changing: &mut List<'_, Changing>,
        frame: &mut Vec<u8>,
    ) {
        let (changes, mut start, mut end, mut rest) = (context.changes, 0, 0, &mut self.list[..]);
        // No walker stops, or does anything else, without being eventful for a tick.
        let watches_walkers = !has_moves || !loose.is_empty();
        loop {
            let (eventful, recent) =
                (|index| changes.eventful.contains(index), |index| changes.recent.contains(index));
            let found = if watches_walkers {
                next_unsettled(&mut rest, &mut end, |index| eventful(index) | recent(index))
            } else {
                next_unsettled(&mut rest, &mut end, eventful)
            };
            let Some(entry) = found else { break };
            let Entry { stamp, index, baseline, length, access, state } = *entry;
            if state != State::Superseded {
                entry.state = State::Changing;
                let may_trail = length != 0 && has_moves && !loose.contains(index);
                if may_trail && changes.register.walks(index) {
                    continue;
                }
                changing.push(Changing { index, entered: stamp });
                if may_trail && entry.lacks_only_a_move(context) {
                    continue;
                }
            }
            frame.extend_from_slice(&self.bytes[start..end - length as usize]);
            start = end;
            if state != State::Superseded {
                context.entry(frame, index, Some(baseline).filter(|&stamp| stamp != 0), access);
            }
        }
        frame.extend_from_slice(&self.bytes[start..]);
    }
}

/// Takes entries off the front of a list up to one whose stored bytes may not serve. `end` follows where theirs end.
#[inline(always)]
fn next_unsettled<'a>(
    list: &mut &'a mut [Entry],
    end: &mut usize,
    watched: impl Fn(u32) -> bool,
) -> Option<&'a mut Entry> {
    let at = list.iter().position(|entry| {
        *end += entry.length as usize;
        entry.state != State::Stored || watched(entry.index)
    })?;
    list.split_off_mut(..=at)?.last_mut()
}

/// An entity whose entry is in the frame, and that may have changed of late.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Changing {
    pub index: u32,
    pub entered: Stamp,
}
