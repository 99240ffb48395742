//! The entities that have changed in each quarter of a page, ordered by when they last did. So the changes after any stamp are
//! the end of a list. An entity is listed once, and only for as long as some session may have missed its change.
//!
//! A list for each chunk would mostly have one or two recent changes, and a session would spend its time going between lists.

use purview_soa::{Span, SpanEdits, prefetch};

use crate::chunks::{Address, Chunks, PageSlot, QUARTERS};
use crate::ids::Stamp;

/// Lists sort by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub stamp: Stamp,
    pub index: u32,
}

/// An entity on a list, with what that list keeps of it.
pub(crate) type Listed<V> = (Key, (PageSlot, V));

#[derive(Debug, Default)]
pub(crate) struct Lists<V> {
    /// By [quarter](crate::chunks::Place::quarter).
    spans: Vec<Span<Key, (PageSlot, V)>>,
    /// By page, a stamp for each quarter that nothing on its list is later than.
    latest: Vec<[Stamp; 4]>,
    /// No session has an earlier baseline, or ever will.
    horizon: Stamp,
    edits: SpanEdits<Key, (PageSlot, V)>,
}

impl<V: Copy + Default> Lists<V> {
    pub(super) fn begin_tick(&mut self, chunks: &Chunks, horizon: Stamp) {
        self.spans.resize_with(4 * chunks.lattice.pages.len(), Span::default);
        self.latest.resize(chunks.lattice.pages.len(), [0; 4]);
        self.horizon = horizon;
    }

    /// Takes an entity off a quarter's list. That takes effect at [`apply`](Self::apply), as does the next.
    #[inline]
    pub(super) fn remove(&mut self, quarter: u32, key: Key) {
        if key.stamp > self.horizon {
            self.edits.remove(quarter, key);
        }
    }

    /// Lists an entity, unless every session has its change.
    #[inline]
    pub(super) fn insert(&mut self, address: Address, key: Key, value: impl FnOnce() -> V) {
        if key.stamp > self.horizon {
            let quarter = address.place.quarter();
            self.edits.insert(quarter, key, (address.in_page(), value()));
            let latest = &mut self.latest.as_flattened_mut()[quarter as usize];
            *latest = key.stamp.max(*latest);
        }
    }

    pub(super) fn apply(&mut self) {
        self.edits.apply(&mut self.spans, |span| span, |span| span.trim(|key| key.stamp <= self.horizon));
    }

    /// The entities that are listed after a stamp, list by list.
    pub(super) fn after(&mut self, stamp: Stamp) -> impl Iterator<Item = (Key, &mut V)> {
        let lists = self.spans.iter_mut().zip(self.latest.as_flattened());
        let changed = lists.filter(move |&(_, &latest)| latest > stamp);
        changed
            .flat_map(move |(span, _)| span.last_mut(move |key| key.stamp > stamp))
            .map(|(key, (_, value))| (key, value))
    }

    /// Whether [`each`](Self::each) would visit any list.
    #[inline]
    pub fn may_have(&self, page: u32, chunks: u64, baseline: Stamp) -> bool {
        self.latest[page as usize]
            .into_iter()
            .zip(QUARTERS)
            .any(|(latest, quarter)| latest > baseline && chunks & quarter != 0)
    }

    /// Visits the lists that may have a change after `baseline` in some of a page's chunks, and starts loading their ends.
    #[inline]
    pub fn each<'a>(
        &'a self,
        page: u32,
        chunks: u64,
        baseline: Stamp,
        mut visit: impl FnMut(&'a [Listed<V>]),
    ) {
        for (at, (latest, quarter)) in self.latest[page as usize].into_iter().zip(QUARTERS).enumerate() {
            if (latest > baseline) & (chunks & quarter != 0) {
                let list = &self.spans[page as usize * 4 + at];
                list.iter().rev().step_by(2).take(4).for_each(prefetch);
                visit(list);
            }
        }
    }
}
