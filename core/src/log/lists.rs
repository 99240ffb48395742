//! For each chunk, the entities that have changed, ordered by when they last did. So the changes after any stamp are the end
//! of a list, however old the stamp is. An entity is listed once, so a list is never longer than its chunk.

use purview_soa::{Span, SpanEdits, prefetch};

use crate::chunks::{Chunks, Derived};
use crate::ids::Stamp;

/// Lists sort by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub stamp: Stamp,
    pub index: u32,
}

/// `V` is what is listed with each entity.
#[derive(Debug, Default)]
pub(crate) struct Lists<V> {
    /// By chunk, each with a stamp that nothing in it is later than.
    chunks: Vec<(Stamp, Span<Key, V>)>,
    /// The same stamp by page.
    pages: Vec<Stamp>,
    edits: SpanEdits<Key, V>,
}

impl<V: Copy + Default> Lists<V> {
    pub(super) fn extend(&mut self, chunks: &Chunks) {
        self.chunks.resize_with(chunks.table.len(), Default::default);
        self.pages.resize(chunks.lattice.pages.len(), 0);
    }

    /// Takes an entity off a chunk's list, unless its stamp is 0. That takes effect at [`apply`](Self::apply), as does the next.
    #[inline]
    pub(super) fn remove(&mut self, chunk: u32, key: Key) {
        if key.stamp != 0 {
            self.edits.remove(chunk, key);
        }
    }

    /// Lists an entity in its chunk, unless its stamp is 0.
    #[inline]
    pub(super) fn insert(&mut self, derived: &Derived, key: Key, value: impl FnOnce() -> V) {
        if key.stamp != 0 {
            self.edits.insert(derived.chunk, key, value());
            let (chunk, page) = (
                &mut self.chunks[derived.chunk as usize].0,
                &mut self.pages[derived.address.place.page() as usize],
            );
            (*chunk, *page) = (key.stamp.max(*chunk), key.stamp.max(*page));
        }
    }

    pub(super) fn apply(&mut self) {
        self.edits.apply(&mut self.chunks, |(_, span)| span, |(_, span)| span);
    }

    /// Whether a page may list a change after `baseline`.
    #[inline]
    pub fn page_changed(&self, page: u32, baseline: Stamp) -> bool {
        self.pages[page as usize] > baseline
    }

    /// A chunk's list if it may have a change after `baseline`, the latest last. It starts loading the end.
    #[inline]
    pub fn get(&self, chunk: u32, baseline: Stamp) -> Option<&[(Key, V)]> {
        let (latest, span) = &self.chunks[chunk as usize];
        (*latest > baseline).then(|| {
            span.iter().rev().step_by(2).take(2).for_each(prefetch);
            &span[..]
        })
    }
}

/// Those of a list's entities that have changed after `baseline`, the latest first.
#[inline]
pub(crate) fn since<V>(list: &[(Key, V)], baseline: Stamp) -> impl Iterator<Item = &(Key, V)> {
    list.iter().rev().take_while(move |(key, _)| key.stamp > baseline)
}
