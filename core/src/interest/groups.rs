//! What each group's viewers have in view between them. It is worked out once, however many members read it.

use bumpalo::Bump;
use purview_soa::BitSet;

use super::scene::Scene;
use super::shared::SharedViewer;
use super::subscriptions::{PageSet, SubscribedPage, Subscriptions};
use crate::Group;
use crate::chunks::{Address, Chunk};
use crate::geometry::Point;
use crate::workers::List;

#[derive(Debug, Default)]
pub(crate) struct GroupView {
    pub seen: Subscriptions<()>,
    /// The chunks in which that has changed in this tick, other than by an edit, and whether it follows other chunks.
    pub changed: Vec<PageSet>,
    pub has_moved: bool,
    /// This tick's events that one of the viewers hears, and those whose despawned source one would have in view.
    pub heard: BitSet,
    pub saw: BitSet,
    /// The map and the position there of each viewer that has them.
    pub places: Vec<(u32, Point)>,
    /// The positions of its viewers in their list.
    pub(super) viewers: Vec<usize>,
    pub(super) has_lost_viewer: bool,
}

impl GroupView {
    /// What it has in view of a chunk, if it follows that.
    #[inline]
    pub fn in_chunk(&self, chunk: &Chunk) -> Option<&[u64]> {
        let row = self.seen.find(Address { place: chunk.site.place, slot: 0 })?;
        Some(&self.seen.held[self.seen.list[row.subscription as usize].words()])
    }

    /// Joins its viewers' sets again in the chunks where any has changed.
    pub(super) fn update(&mut self, scene: Scene<'_>, all: &[SharedViewer], arena: &Bump) {
        let viewers = self.viewers.iter().map(|&at| &all[at]);
        self.heard.clear();
        self.saw.clear();
        self.changed.clear();
        self.places.clear();
        self.has_moved = std::mem::take(&mut self.has_lost_viewer);
        if self.has_moved {
            self.changed.extend(self.seen.pages.iter().map(|page| page.set));
        }
        for viewer in viewers.clone() {
            viewer.heard.iter().for_each(|&event| self.heard.insert(event));
            viewer.saw.iter().for_each(|&event| self.saw.insert(event));
            self.changed.extend_from_slice(&viewer.changed);
            self.has_moved |= viewer.has_moved;
            self.places.extend(viewer.viewer.place);
        }
        let count = PageSet::merge(&mut self.changed);
        self.changed.truncate(count);

        self.seen.make_stale(&self.changed);
        if self.has_moved {
            let known = self.seen.pages.iter().map(|page| PageSet { chunks: 0, ..page.set });
            let mut wanted = List::from_iter_in(known, arena);
            for page in viewers.clone().flat_map(|viewer| &viewer.seen.pages) {
                match self.seen.page(page.set.number) {
                    Some(at) => wanted[at].chunks |= page.set.chunks,
                    None => wanted.push(page.set),
                }
            }
            let has_grown =
                |page: &SubscribedPage| scene.chunks.lattice.pages[page.set.number as usize].grown != 0;
            self.seen.outgrown = self.seen.pages.iter().any(has_grown);
            self.seen.change(scene.chunks, &mut wanted, |_, _, _| {});
        }
        let Subscriptions { pages, list, held, .. } = &mut self.seen;
        for page in &mut *pages {
            let shared = &scene.chunks.lattice.pages[page.set.number as usize];
            page.stale |= shared.departed | shared.edited;
            page.subscriptions(page.stale).for_each(|at| held[list[at].words()].fill(0));
        }
        for own in viewers.map(|viewer| &viewer.seen) {
            for page in &own.pages {
                let Some(joined) = self.seen.page(page.set.number).map(|at| self.seen.pages[at]) else {
                    continue;
                };
                for subscription in page.subscriptions(joined.stale).map(|at| own.list[at]) {
                    let words = self.seen.list[joined.subscription(subscription.bit())].words();
                    let pairs = self.seen.held[words].iter_mut().zip(&own.held[subscription.words()]);
                    pairs.for_each(|(joined, bits)| *joined |= bits);
                }
            }
        }
        self.seen.pages.iter_mut().for_each(|page| page.stale = 0);
    }
}

/// By the group's index.
#[derive(Debug, Default)]
pub(crate) struct Groups(pub(super) Vec<GroupView>);

impl Groups {
    #[inline]
    pub fn get(&self, group: Group) -> &GroupView {
        &self.0[group.index() as usize]
    }
}
