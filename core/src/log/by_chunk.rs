//! Some numbers of this tick, filed under chunks, so that a session reads only those of the chunks that it subscribes to.

use purview_soa::Grouped;

use crate::chunks::{Chunks, Derived};

#[derive(Debug, Default)]
pub(crate) struct ByChunk {
    numbers: Grouped<u32>,
    /// By page, the chunks that have any. It reaches only as far as the last such page.
    pages: Vec<u64>,
}

impl ByChunk {
    /// Files each number under the chunk of the entity that comes before it.
    pub(super) fn rebuild(&mut self, chunks: &Chunks, items: impl Iterator<Item = (u32, u32)>) {
        self.numbers.clear();
        self.pages.clear();
        for (index, number) in items {
            let &Derived { chunk, address, .. } = chunks.derived(index);
            let page = address.place.page() as usize;
            self.numbers.push(chunk, number);
            self.pages.resize(self.pages.len().max(page + 1), 0);
            self.pages[page] |= address.place.bit();
        }
        self.numbers.sort();
    }

    /// The chunks of a page that have any.
    #[inline]
    pub fn chunks(&self, page: u32) -> u64 {
        self.pages.get(page as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn get(&self, chunk: u32) -> &[u32] {
        self.numbers.get(chunk)
    }
}
