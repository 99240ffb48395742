//! What each group's viewers have in view between them. It is worked out once, however many members read it.

use bumpalo::Bump;
use purview_soa::BitSet;

use super::scene::Scene;
use super::shared::SharedViewer;
use super::subscriptions::{PageSet, SubscribedPage, Subscriptions};
use crate::Group;
use crate::chunks::{Chunk, Chunks};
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
    /// The positions of its viewers in their list.
    pub(super) viewers: Vec<usize>,
    pub(super) has_lost_viewer: bool,
}

impl GroupView {
    /// What it has in view of a chunk, if it follows that.
    #[inline]
    pub fn in_chunk(&self, chunks: &Chunks, chunk: &Chunk) -> Option<&[u64]> {
        let row = self.seen.find(chunks, crate::chunks::Address { place: chunk.site.place, slot: 0 })?;
        Some(&self.seen.held[self.seen.list[row.subscription as usize].words()])
    }

    /// Joins its viewers' sets again in the chunks where any has changed.
    pub(super) fn update(&mut self, scene: Scene<'_>, all: &[SharedViewer], arena: &Bump) {
        let viewers = self.viewers.iter().map(|&at| &all[at]);
        self.heard.clear();
        self.saw.clear();
        self.changed.clear();
        self.has_moved = std::mem::take(&mut self.has_lost_viewer);
        if self.has_moved {
            self.changed.extend(self.seen.pages.iter().map(|page| page.set));
        }
        for viewer in viewers.clone() {
            viewer.heard.iter().for_each(|&event| self.heard.insert(event));
            viewer.saw.iter().for_each(|&event| self.saw.insert(event));
            self.changed.extend_from_slice(&viewer.changed);
            self.has_moved |= viewer.has_moved;
        }
        let count = PageSet::merge(&mut self.changed);
        self.changed.truncate(count);

        self.seen.make_stale(&self.changed);
        if self.has_moved {
            let pages = viewers.clone().flat_map(|viewer| &viewer.seen.pages).map(|page| page.set);
            let has_grown =
                |page: &SubscribedPage| scene.chunks.lattice.pages[page.set.number as usize].grown != 0;
            self.seen.outgrown = self.seen.pages.iter().any(has_grown);
            self.seen.change(scene.chunks, &mut List::from_iter_in(pages, arena), |_, _, _| {});
        }
        let Subscriptions { pages, list, held, .. } = &mut self.seen;
        for page in &mut *pages {
            page.stale |= scene.chunks.lattice.pages[page.set.number as usize].edited;
            page.subscriptions(page.stale).for_each(|at| held[list[at].words()].fill(0));
        }
        for Subscriptions { pages: own_pages, list: own_list, held: own_held, .. } in
            viewers.map(|viewer| &viewer.seen)
        {
            for own in own_pages {
                let Ok(at) = pages.binary_search_by_key(&own.set.key, |page| page.set.key) else { continue };
                for subscription in own.subscriptions(pages[at].stale).map(|at| own_list[at]) {
                    let joined = &mut held[list[pages[at].subscription(subscription.bit())].words()];
                    joined
                        .iter_mut()
                        .zip(&own_held[subscription.words()])
                        .for_each(|(joined, bits)| *joined |= bits);
                }
            }
        }
        pages.iter_mut().for_each(|page| page.stale = 0);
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
