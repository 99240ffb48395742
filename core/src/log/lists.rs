//! For each chunk, the entities that have changed, ordered by when they last did. So the changes after any stamp are the end
//! of a list, however old the stamp is. An entity is listed once, so a list is never longer than its chunk.

use purview_soa::{Span, SpanEdits};

use crate::chunks::Chunks;
use crate::ids::Stamp;

/// Where an entity is listed. With a stamp of 0 it is not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Listing {
    pub chunk: u32,
    pub stamp: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Lists {
    /// By chunk. A key is a stamp above an index, and its value is the entity's slot.
    spans: Vec<Span<u64, u32>>,
    /// By chunk and by page, a stamp that nothing listed there is later than.
    chunks: Vec<Stamp>,
    pages: Vec<Stamp>,
    edits: SpanEdits<u64, u32>,
}

impl Lists {
    pub(super) fn extend(&mut self, chunks: &Chunks) {
        self.spans.resize_with(chunks.table.len(), Span::default);
        self.chunks.resize(chunks.table.len(), 0);
        self.pages.resize(chunks.lattice.pages.len(), 0);
    }

    /// Notes that an entity's listing changes. Each may change once between two calls of [`apply`](Self::apply).
    #[inline]
    pub(super) fn relist(&mut self, chunks: &Chunks, index: u32, old: Listing, new: Listing) {
        let key = |stamp: Stamp| u64::from(stamp) << 32 | u64::from(index);
        if old == new {
            return;
        }
        if old.stamp != 0 {
            self.edits.remove(old.chunk, key(old.stamp));
        }
        if new.stamp != 0 {
            let address = chunks.derived(index).address;
            self.edits.insert(new.chunk, key(new.stamp), address.slot);
            for latest in
                [&mut self.chunks[new.chunk as usize], &mut self.pages[address.place.page() as usize]]
            {
                *latest = new.stamp.max(*latest);
            }
        }
    }

    pub(super) fn apply(&mut self) {
        self.edits.apply(&mut self.spans, |span| span, |span| span);
    }

    /// Whether a page may list a change after `baseline`.
    #[inline]
    pub fn page_changed(&self, page: u32, baseline: Stamp) -> bool {
        self.pages[page as usize] > baseline
    }

    /// The index and the slot of each entity in a chunk that is listed after `baseline`, the latest first.
    #[inline]
    pub fn since(&self, chunk: u32, baseline: Stamp) -> impl Iterator<Item = (u32, u32)> {
        let span = (self.chunks[chunk as usize] > baseline).then(|| &self.spans[chunk as usize]);
        let (keys, slots) = span.map_or((&[][..], &[][..]), |span| (span.keys(), span.values()));
        let later = keys.iter().zip(slots).rev().take_while(move |&(key, _)| key >> 32 > baseline.into());
        later.map(|(&key, &slot)| (key as u32, slot))
    }
}
