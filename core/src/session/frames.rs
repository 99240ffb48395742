//! The last tick's frames. Those of one batch of sessions lie end to end in one buffer, so that writing and sending them streams
//! through memory.

use std::ops::Range;

use purview_soa::Buffer;

use crate::Session;

#[derive(Debug, Default)]
pub(super) struct Batch {
    pub bytes: Buffer<u8>,
    /// Whose each frame is, and where it ends.
    pub ends: Vec<(Session, usize)>,
    /// How long `bytes` has been before compression.
    pub needed: usize,
}

#[derive(Clone, Debug)]
struct Location {
    session: Session,
    batch: usize,
    range: Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct FrameStore {
    pub(super) batches: Vec<Batch>,
    /// By the session's slot.
    locations: Vec<Option<Location>>,
}

impl FrameStore {
    pub fn clear(&mut self) {
        self.locations.clear();
        for Batch { bytes, ends, needed } in &mut self.batches {
            bytes.trim_for(std::mem::take(needed));
            bytes.clear();
            ends.clear();
        }
    }

    /// Notes where each frame in the batches is. Their sessions are all in the first so many slots.
    pub(super) fn index(&mut self, slots: usize) {
        self.locations.resize(slots, None);
        for (batch, Batch { ends, .. }) in self.batches.iter().enumerate() {
            let mut start = 0;
            for &(session, end) in ends {
                let range = std::mem::replace(&mut start, end)..end;
                self.locations[session.index() as usize] = Some(Location { session, batch, range });
            }
        }
    }

    pub(super) fn discard(&mut self, session: Session) {
        self.locations.get_mut(session.index() as usize).map(Option::take);
    }

    pub fn iter(&self) -> Frames<'_> {
        Frames { store: self, next: 0 }
    }

    pub fn get(&self, session: Session) -> Option<&[u8]> {
        Some(self.read(self.locations.get(session.index() as usize)?.as_ref()?).1)
    }

    /// The first frame at or after a slot.
    #[inline]
    fn first_from(&self, slot: u32) -> Option<(Session, &[u8])> {
        Some(self.read(self.locations.get(slot as usize..)?.iter().flatten().next()?))
    }

    #[inline]
    fn read(&self, Location { session, batch, range }: &Location) -> (Session, &[u8]) {
        (*session, &self.batches[*batch].bytes[range.clone()])
    }
}

/// Each session's frame from one tick, by the session's index. Send each to its client by any means, reliable or not.
#[derive(Clone)]
pub struct Frames<'a> {
    store: &'a FrameStore,
    next: u32,
}

impl<'a> Iterator for Frames<'a> {
    type Item = (Session, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.store.first_from(self.next).inspect(|(session, _)| self.next = session.index() + 1)
    }
}

impl std::fmt::Debug for Frames<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.clone().map(|(session, frame)| (session, frame.len()))).finish()
    }
}
