//! What each group's viewers have in view between them. It is worked out once, however many members read it.

use bumpalo::Bump;
use purview_soa::BitSet;

use super::perception::Perception;
use super::scene::Scene;
use super::shared::SharedViewer;
use super::subscriptions::{PageSet, SubscribedPage, Subscription, Subscriptions};
use crate::access::Classes;
use crate::chunks::{Address, Chunk};
use crate::geometry::Point;
use crate::workers::List;
use crate::{Group, Senses};

#[derive(Debug, Default)]
pub(crate) struct GroupView {
    pub seen: Subscriptions<()>,
    /// The chunks in which that has changed in this tick, other than by an edit, and whether it follows other chunks.
    pub changed: Vec<PageSet>,
    pub has_moved: bool,
    /// This tick's events that one of the viewers hears, and those whose despawned source one would have in view.
    pub heard: BitSet,
    pub saw: BitSet,
    /// By event, the senses by which they hear it. It reaches only as far as the last that they do.
    senses: Vec<Senses>,
    /// The map and the position there of each viewer that has them.
    pub places: Vec<(u32, Point)>,
    /// The positions of its viewers in their list.
    pub(super) viewers: Vec<usize>,
    pub(super) has_lost_viewer: bool,
}

impl GroupView {
    #[inline]
    fn subscription(&self, chunk: &Chunk) -> Option<Subscription> {
        if self.seen.pages.is_empty() {
            return None;
        }
        self.seen
            .find(Address { place: chunk.site.place, slot: 0 })
            .map(|row| self.seen.list[row.subscription as usize])
    }

    /// What it has in view of a chunk, if it follows that.
    #[inline]
    pub fn in_chunk(&self, chunk: &Chunk) -> Option<&[u64]> {
        Some(&self.seen.held[self.subscription(chunk)?.words()])
    }

    /// The same, and how.
    #[inline]
    pub fn perception<'a>(
        &self,
        classes: &Classes,
        chunk: &Chunk,
        arena: &'a Bump,
    ) -> Option<Perception<'a>> {
        Some(Perception::load(classes, self.seen.perceived(classes, self.subscription(chunk)?), arena))
    }

    /// The senses by which its viewers hear one of this tick's events.
    #[inline]
    pub fn hears(&self, event: u32) -> Senses {
        self.senses.get(event as usize).copied().unwrap_or(Senses::NONE)
    }

    /// Joins its viewers' sets again in the chunks where any has changed.
    pub(super) fn update(&mut self, scene: Scene<'_>, all: &[SharedViewer], arena: &Bump) {
        let (viewers, classes) = (self.viewers.iter().map(|&at| &all[at]), &scene.world.classes);
        self.seen.reserve_planes(if classes.are_graded() { Perception::planes(classes) } else { 0 });
        self.heard.clear();
        self.saw.clear();
        self.senses.clear();
        self.changed.clear();
        self.places.clear();
        self.has_moved = std::mem::take(&mut self.has_lost_viewer);
        if self.has_moved {
            self.changed.extend(self.seen.pages.iter().map(|page| page.set));
        }
        for viewer in viewers.clone() {
            for &(event, senses) in &viewer.heard {
                self.heard.insert(event);
                self.senses.resize(self.senses.len().max(event as usize + 1), Senses::NONE);
                self.senses[event as usize] = self.senses[event as usize] | senses;
            }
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
            self.seen.change(scene.chunks, &mut wanted, |_, _, _, _| {});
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
                    let all = self.seen.list[joined.subscription(subscription.bit())];
                    if classes.are_graded() {
                        let mut both = Perception::load(classes, self.seen.perceived(classes, all), arena);
                        both.add(&Perception::load(classes, own.perceived(classes, subscription), arena));
                        for (at, word) in all.words().enumerate() {
                            both.store(classes, (at, both.in_view(at)), self.seen.planes.word_mut(word));
                        }
                    }
                    let pairs = self.seen.held[all.words()].iter_mut().zip(&own.held[subscription.words()]);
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
