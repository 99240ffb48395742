//! The members and guests that have come into a chunk, have gone from it, or have changed while in it, by page.

use purview_soa::Grouped;
use purview_soa::kernels::{Fence, LANES, Patch, patches_within, select};

use super::{Lattices, Site};
use crate::geometry::{Cell, including};

#[derive(Clone, Copy, Debug, Default)]
struct Stir {
    index: u32,
    /// Its chunks in this page, inside out. So they are within any rectangle that they overlap, and at worst an
    /// empty one too, which only names a suspect too many.
    chunks: Patch,
    /// If it has only crossed a border, its old cell and its new one. Otherwise they reach outside every square.
    way: Patch,
}

#[derive(Debug, Default)]
pub(crate) struct Stirs {
    by_page: Grouped<Stir>,
    /// Two of their fields again, for the kernel.
    chunks: Vec<Patch>,
    ways: Vec<Patch>,
}

impl Stirs {
    pub(super) fn clear(&mut self) {
        self.by_page.clear();
    }

    /// Notes anything but a crossing.
    #[inline]
    pub(super) fn note(&mut self, index: u32, site: &Site) {
        let chunks = Patch::at([site.spot as u8 % 8, site.spot as u8 % 64 / 8]);
        self.by_page.push(site.spot / 64, Stir { index, chunks, way: Patch::EVERYWHERE });
    }

    /// Notes that an entity has only crossed from one of an anchor's chunks to another.
    #[inline]
    pub(super) fn note_crossing(&mut self, index: u32, from: &Site, to: &Site) {
        let [x, y] = from.cell;
        let [min_x, min_y, max_x, max_y] = including([x, y, x, y], to.cell);
        let stir = |site: &Site| {
            let corner: Cell = Lattices::corner(site.cell);
            let chunks = if from.spot / 64 == to.spot / 64 {
                [max_x, max_y, min_x, min_y]
            } else {
                [site.cell[0], site.cell[1], site.cell[0], site.cell[1]]
            };
            Stir {
                index,
                chunks: Patch::of(chunks, corner),
                way: Patch::of([min_x, min_y, max_x, max_y], corner),
            }
        };
        self.by_page.push(from.spot / 64, stir(from));
        if from.spot / 64 != to.spot / 64 {
            self.by_page.push(to.spot / 64, stir(to));
        }
    }

    pub(super) fn sort(&mut self) {
        self.by_page.sort();
        self.by_page.column(&mut self.chunks, |stir| stir.chunks);
        self.by_page.column(&mut self.ways, |stir| stir.way);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_page.groups().is_empty()
    }

    #[inline]
    pub fn any_in(&self, page: u32) -> bool {
        self.by_page.has(page)
    }

    /// Visits those of a page that are in a `view`, but for the crossings within its `calm` part that keep clear of a `backlog`.
    #[inline]
    pub fn each(
        &self,
        page: u32,
        view: Fence,
        calm: Fence,
        backlog: Option<Fence>,
        mut visit: impl FnMut(u32),
    ) {
        let (stirs, chunks, ways) = (
            self.by_page.get(page),
            self.by_page.lanes(page, &self.chunks),
            self.by_page.lanes(page, &self.ways),
        );
        let matter = |start: usize| {
            let (chunks, ways) = (&chunks[start / LANES], &ways[start / LANES]);
            let waiting = backlog.map_or(0, |backlog| patches_within(chunks, backlog));
            patches_within(chunks, view) & (waiting | !patches_within(ways, calm))
        };
        select(stirs.len(), matter, |at| visit(stirs[at].index));
    }
}
