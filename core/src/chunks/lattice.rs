//! Finds an anchor's chunks by cell. Cells are grouped in pages of eight by eight, so that a view takes a few lookups, and
//! one that is mostly empty costs the pages that exist and not its area.
//!
//! A chunk's **spot** is 64 times its page's number, plus its place in the page. So in a bitset of spots a page is one word.

use ahash::AHashMap;
use purview_soa::kernels::{Rect, cells_in, load, select};
use purview_soa::ones;

use crate::geometry::{Cell, name};
use crate::world::put;

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Page {
    /// A bit for each cell, by [`Among`].
    cells: [u64; 3],
    /// Its first cell.
    pub corner: Cell,
    pub number: u32,
    /// Its place in its anchor's directory.
    listed: u32,
    chunks: [u32; 64],
}

impl Page {
    /// The chunk in a place that has one.
    #[inline]
    pub fn chunk(&self, place: usize) -> u32 {
        self.chunks[place % 64]
    }

    /// The chunk in a cell, if that is in this page and has one.
    #[inline]
    pub fn get(&self, cell: Cell) -> Option<u32> {
        let (page, place) = locate(cell);
        (page == locate(self.corner).0 && self.cells[Among::All as usize] >> place & 1 != 0)
            .then(|| self.chunk(place as usize))
    }

    #[inline]
    pub fn cell(&self, place: usize) -> Cell {
        [self.corner[0] + (place as i32 & 7), self.corner[1] + (place as i32 >> 3)]
    }

    /// A bit for each place that has a chunk in `rect`.
    #[inline]
    pub fn within(&self, rect: Rect, among: Among) -> u64 {
        // How many columns or rows are below a cell.
        let below =
            |axis: usize, cell: i32| (i64::from(cell) - i64::from(self.corner[axis])).clamp(0, 8) as usize;
        let columns = COLUMNS[below(0, rect[2] + 1)] & !COLUMNS[below(0, rect[0])];
        self.cells[among as usize] & columns & ROWS[below(1, rect[3] + 1)] & !ROWS[below(1, rect[1])]
    }
}

/// The places in a page's first so many columns, and rows.
const COLUMNS: [u64; 9] = first_lines(0x0101_0101_0101_0101, 1);
const ROWS: [u64; 9] = first_lines(0xff, 8);

const fn first_lines(line: u64, apart: usize) -> [u64; 9] {
    let (mut masks, mut count) = ([0; 9], 0);
    while count < 8 {
        masks[count + 1] = masks[count] | line << (count * apart);
        count += 1;
    }
    masks
}

/// Which chunks to visit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Among {
    All,
    WithBeacons,
    /// Those whose blips were dealt anew in this tick.
    Redealt,
}

/// One anchor's pages.
#[derive(Debug, Default)]
struct Directory {
    by_name: AHashMap<u64, u32>,
    /// The coordinates of each, for a scan in lanes, and its number.
    x: Vec<i32>,
    y: Vec<i32>,
    numbers: Vec<u32>,
    spread: [i32; 2],
}

/// How far a page reaches below its anchor's origin. One is centred there, so that a small grid needs no other.
const CENTRING: i32 = 4;

#[inline]
fn page_of(cell: i32) -> i32 {
    (cell + CENTRING) >> 3
}

/// A cell's page, and its place in that.
#[inline]
fn locate(cell: Cell) -> (Cell, u32) {
    let [x, y] = cell.map(|cell| (cell + CENTRING) & 7);
    (cell.map(page_of), (y << 3 | x) as u32)
}

/// The order in which chunks go into a frame. It rests on cells alone, so what is hidden cannot affect it.
pub(crate) fn frame_order([x, y]: Cell) -> [i32; 4] {
    [page_of(y), page_of(x), y, x]
}

#[derive(Debug, Default)]
pub(crate) struct Lattices {
    by_anchor: AHashMap<u32, Directory>,
    /// By number.
    pub pages: Vec<Page>,
    free: Vec<u32>,
}

impl Lattices {
    /// The first cell of the page that a cell is in.
    #[inline]
    pub fn corner(cell: Cell) -> Cell {
        cell.map(|cell| (page_of(cell) << 3) - CENTRING)
    }

    #[inline]
    pub fn of(&self, anchor: u32) -> Option<Lattice<'_>> {
        Some(Lattice { directory: self.by_anchor.get(&anchor)?, pages: &self.pages })
    }

    /// How many cells from the origin, along each axis, the far corner of any chunk that an anchor has had is.
    pub fn spread(&self, anchor: u32) -> [i32; 2] {
        self.by_anchor.get(&anchor).map_or([0; 2], |directory| directory.spread)
    }

    /// The spot of a chunk that exists.
    #[inline]
    pub fn spot(&self, anchor: u32, cell: Cell) -> Option<u32> {
        let (page, place) = locate(cell);
        let number = *self.by_anchor.get(&anchor)?.by_name.get(&name(page))?;
        (self.pages[number as usize].cells[Among::All as usize] >> place & 1 != 0)
            .then_some(number * 64 + place)
    }

    #[inline]
    pub fn chunk(&self, spot: u32) -> u32 {
        self.pages[spot as usize / 64].chunk(spot as usize)
    }

    /// Adds a chunk, and gives its spot.
    pub(super) fn insert(&mut self, anchor: u32, cell: Cell, chunk: u32) -> u32 {
        let (([x, y], place), directory) = (locate(cell), self.by_anchor.entry(anchor).or_default());
        let number = *directory.by_name.entry(name([x, y])).or_insert_with(|| {
            let (number, listed) =
                (self.free.pop().unwrap_or(self.pages.len() as u32), directory.x.len() as u32);
            let page = Page { cells: [0; 3], corner: Self::corner(cell), number, listed, chunks: [0; 64] };
            put(&mut self.pages, number, page);
            directory.x.push(x);
            directory.y.push(y);
            directory.numbers.push(number);
            number
        });
        directory.spread = [0, 1].map(|axis| directory.spread[axis].max(-cell[axis]).max(cell[axis] + 1));
        self.pages[number as usize].chunks[place as usize] = chunk;
        self.set(Among::All, number * 64 + place, true);
        number * 64 + place
    }

    pub(super) fn remove(&mut self, anchor: u32, spot: u32) {
        self.set(Among::All, spot, false);
        let Page { cells, corner, number, listed, .. } = self.pages[spot as usize / 64];
        let Some(directory) = self.by_anchor.get_mut(&anchor).filter(|_| cells[Among::All as usize] == 0)
        else {
            return;
        };
        self.free.push(number);
        directory.by_name.remove(&name(locate(corner).0));
        directory.x.swap_remove(listed as usize);
        directory.y.swap_remove(listed as usize);
        directory.numbers.swap_remove(listed as usize);
        if let Some(&moved) = directory.numbers.get(listed as usize) {
            self.pages[moved as usize].listed = listed;
        } else if directory.numbers.is_empty() {
            self.by_anchor.remove(&anchor);
        }
    }

    pub(super) fn set(&mut self, among: Among, spot: u32, has: bool) {
        let cells = &mut self.pages[spot as usize / 64].cells[among as usize];
        *cells = *cells & !(1 << (spot % 64)) | u64::from(has) << (spot % 64);
    }
}

/// The chunks of one anchor.
#[derive(Clone, Copy)]
pub(crate) struct Lattice<'a> {
    directory: &'a Directory,
    pages: &'a [Page],
}

impl Lattice<'_> {
    /// Visits the chunks in `rect`.
    #[inline(always)]
    pub fn visit(self, rect: Rect, among: Among, mut visit: impl FnMut(u32, Cell)) {
        self.pages_in(rect, &mut |page| {
            ones(page.within(rect, among)).for_each(|place| visit(page.chunk(place), page.cell(place)))
        });
    }

    /// Whether there is any chunk in `rect`.
    #[inline]
    pub fn has_any(self, rect: Rect, among: Among) -> bool {
        let mut any = 0;
        self.pages_in(rect, &mut |page| any |= page.within(rect, among));
        any != 0
    }

    /// Visits the pages that `rect` overlaps, and tells whether that was surely in [`frame_order`].
    #[inline(never)]
    pub fn pages_in(self, rect: Rect, visit: &mut dyn FnMut(&Page)) -> bool {
        let (Directory { by_name, x, y, numbers, .. }, rect) = (self.directory, rect.map(page_of));
        let area = i64::from(rect[2] - rect[0] + 1) * i64::from(rect[3] - rect[1] + 1);
        // A lookup costs about as much as a scan of eight pages.
        if area > 16 + numbers.len() as i64 / 8 {
            let kernel = |start| cells_in(&load(x, start), &load(y, start), rect);
            select(numbers.len(), kernel, |at| visit(&self.pages[numbers[at] as usize]));
            return false;
        }
        for y in rect[1]..rect[3] + 1 {
            for x in rect[0]..rect[2] + 1 {
                if let Some(&number) = by_name.get(&name([x, y])) {
                    visit(&self.pages[number as usize]);
                }
            }
        }
        true
    }
}
