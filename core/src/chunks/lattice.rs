//! Finds an anchor's chunks by cell. Cells are grouped in pages of eight by eight, so that a view takes a few lookups, and
//! one that is mostly empty costs the pages that exist and not its area.

use ahash::AHashMap;
use purview_soa::kernels::{Rect, cells_in, load, select};
use purview_soa::ones;
use smallvec::SmallVec;

use crate::geometry::{Cell, name};

#[derive(Debug)]
struct Page {
    /// A bit for each cell, by [`Among`].
    cells: [u64; 3],
    chunks: [u32; 64],
}

/// Which chunks to visit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Among {
    All,
    WithBeacons,
    /// Those whose blips were dealt anew in this tick.
    Redealt,
}

#[derive(Debug, Default)]
pub(crate) struct Lattice {
    index: AHashMap<u64, usize>,
    /// The coordinates of each page, for a scan in lanes.
    x: Vec<i32>,
    y: Vec<i32>,
    pages: Vec<Page>,
    /// How many cells from the origin, along each axis, the far corner of any chunk that it has had is.
    pub spread: [i32; 2],
}

#[inline]
fn locate([x, y]: Cell) -> (Cell, usize) {
    ([x >> 3, y >> 3], ((y & 7) << 3 | x & 7) as usize)
}

/// The order in which chunks go into a frame. It rests on cells alone, so what is hidden cannot affect it.
pub(crate) fn frame_order([x, y]: Cell) -> [i32; 4] {
    [y >> 3, x >> 3, y, x]
}

impl Lattice {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline]
    pub fn get(&self, cell: Cell) -> Option<u32> {
        let (page, bit) = locate(cell);
        let page = &self.pages[*self.index.get(&name(page))?];
        (page.cells[Among::All as usize] >> bit & 1 != 0).then(|| page.chunks[bit])
    }

    pub(super) fn insert(&mut self, cell: Cell, chunk: u32) {
        let (page, bit) = locate(cell);
        let at = *self.index.entry(name(page)).or_insert(self.pages.len());
        if at == self.pages.len() {
            self.x.push(page[0]);
            self.y.push(page[1]);
            self.pages.push(Page { cells: [0; 3], chunks: [0; 64] });
        }
        self.pages[at].cells[Among::All as usize] |= 1 << bit;
        self.pages[at].chunks[bit] = chunk;
        self.spread = [0, 1].map(|axis| self.spread[axis].max(-cell[axis]).max(cell[axis] + 1));
    }

    pub(super) fn remove(&mut self, cell: Cell) {
        let (page, bit) = locate(cell);
        let at = self.index[&name(page)];
        let cells = &mut self.pages[at].cells[Among::All as usize];
        *cells &= !(1 << bit);
        if *cells == 0 {
            self.index.remove(&name(page));
            self.x.swap_remove(at);
            self.y.swap_remove(at);
            self.pages.swap_remove(at);
            if at < self.pages.len() {
                self.index.insert(name([self.x[at], self.y[at]]), at);
            }
        }
    }

    pub(super) fn set(&mut self, among: Among, cell: Cell, has: bool) {
        let (page, bit) = locate(cell);
        let cells = &mut self.pages[self.index[&name(page)]].cells[among as usize];
        *cells = *cells & !(1 << bit) | u64::from(has) << bit;
    }

    /// Visits the chunks in `rect`, and tells whether that was in [`frame_order`].
    #[inline(always)]
    pub fn visit(&self, rect: Rect, among: Among, mut visit: impl FnMut(u32, Cell)) -> bool {
        let mut pages = SmallVec::<[_; 16]>::new();
        let in_order = self.pages_in(rect, among, |at, cells| pages.push((at, cells)));
        for &(at, cells) in &pages {
            let (page, x, y) = (&self.pages[at], self.x[at] << 3, self.y[at] << 3);
            for bit in ones(cells) {
                visit(page.chunks[bit % 64], [x | bit as i32 & 7, y | bit as i32 >> 3]);
            }
        }
        in_order
    }

    /// Whether there is any chunk in `rect`.
    #[inline]
    pub fn has_any(&self, rect: Rect, among: Among) -> bool {
        let mut any = 0;
        self.pages_in(rect, among, |_, cells| any |= cells);
        any != 0
    }

    /// Finds the pages that `rect` overlaps, each with its cells that are in it.
    #[inline(never)]
    fn pages_in(&self, rect: Rect, among: Among, mut found: impl FnMut(usize, u64)) -> bool {
        let mut open = |at: usize, x: i32, y: i32| {
            let (x, y) = (x << 3, y << 3);
            let (left, right) = (rect[0].max(x) - x, x + 7 - rect[2].min(x + 7));
            let (low, high) = (rect[1].max(y) - y, y + 7 - rect[3].min(y + 7));
            let columns = (0xff >> right & 0xff << left) * 0x0101_0101_0101_0101;
            let rows = u64::MAX >> (8 * high) & u64::MAX << (8 * low);
            found(at, self.pages[at].cells[among as usize] & columns & rows);
        };
        let pages = [rect[0] >> 3, rect[1] >> 3, rect[2] >> 3, rect[3] >> 3];
        let area = i64::from(pages[2] - pages[0] + 1) * i64::from(pages[3] - pages[1] + 1);
        // A lookup costs about as much as a scan of eight pages.
        if area > 16 + self.pages.len() as i64 / 8 {
            let kernel = |start| cells_in(&load(&self.x, start), &load(&self.y, start), pages);
            select(self.pages.len(), kernel, |at| open(at, self.x[at], self.y[at]));
            return false;
        }
        for y in pages[1]..pages[3] + 1 {
            for x in pages[0]..pages[2] + 1 {
                if let Some(&at) = self.index.get(&name([x, y])) {
                    open(at, x, y);
                }
            }
        }
        true
    }
}
