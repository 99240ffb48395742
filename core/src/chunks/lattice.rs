//! Finds an anchor's chunks by cell. Cells are grouped in pages of eight by eight, so that a set of a page's chunks is one `u64`.
//! A view takes a few lookups, and one that is mostly empty costs the pages that exist and not its area.

use ahash::AHashMap;
use purview_soa::kernels::{Rect, cells_in, load, select};

use crate::column::put;
use crate::geometry::{Cell, name};

/// A chunk's place in the lattice: 64 times the number of its page, plus its position in the page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place(pub u32);

impl Place {
    #[inline]
    pub fn page(self) -> u32 {
        self.0 / 64
    }

    #[inline]
    pub fn position(self) -> usize {
        self.0 as usize % 64
    }

    /// Its bit in a set of its page's chunks.
    #[inline]
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }

    /// Four times the number of its page, plus which of the [`QUARTERS`] it is in.
    #[inline]
    pub fn quarter(self) -> u32 {
        self.0 / 32 * 2 + self.0 / 4 % 2
    }
}

/// A page's chunks, in squares of four by four.
pub(crate) const QUARTERS: [u64; 4] = [0x0f0f_0f0f, 0xf0f0_f0f0, 0x0f0f_0f0f << 32, 0xf0f0_f0f0 << 32];

/// Where a page is. Frames list pages in this order, which hidden entities cannot affect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PageKey {
    pub anchor: u32,
    y: i32,
    x: i32,
}

impl PageKey {
    /// The cell at a position in the page.
    #[inline]
    pub fn cell(self, position: usize) -> Cell {
        [self.x * 8 + (position as i32 & 7) - CENTRING, self.y * 8 + (position as i32 >> 3) - CENTRING]
    }

    /// A number for the quarter that has a position. Those of neighbouring quarters are close to each other, and differ.
    #[inline]
    pub fn quarter_number(self, position: usize) -> u32 {
        let [x, y] = [2 * self.x + (position as i32 >> 2 & 1), 2 * self.y + (position as i32 >> 5)];
        self.anchor.wrapping_add_signed(x + 2 * y)
    }

    /// A bit for each of the page's cells that is in `rect`.
    #[inline]
    pub fn within(self, rect: Rect) -> u64 {
        // How many of its columns or rows come before a cell.
        let before = |page: i32, cell: i32| {
            (i64::from(cell) + i64::from(CENTRING) - i64::from(page) * 8).clamp(0, 8) as usize
        };
        let columns = COLUMNS[before(self.x, rect[2] + 1)] & !COLUMNS[before(self.x, rect[0])];
        columns & ROWS[before(self.y, rect[3] + 1)] & !ROWS[before(self.y, rect[1])]
    }
}

/// The cells in a page's first so many columns, and rows.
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

/// Each `u64` is a set of its chunks.
#[derive(Debug)]
#[repr(C, align(64))]
pub(crate) struct Page {
    pub all: u64,
    pub with_signals: u64,
    pub with_extents: u64,
    /// Those that a member has left in this tick, and those in which one has come or been edited.
    pub departed: u64,
    pub edited: u64,
    /// Those of them that have gained a word.
    pub grown: u64,
    /// Those in which a signal has moved in this tick.
    pub signals_moved: u64,
    /// Those that may have an entity of the first tier.
    pub with_priority: u64,
    pub key: PageKey,
    pub number: u32,
    /// Its position in its anchor's directory.
    listed: u32,
    chunks: [u32; 64],
    /// By position, the farthest that one of the chunk's signals has moved in this tick.
    pub signal_travel: [f32; 64],
}

impl Page {
    /// The chunk at a position that has one.
    #[inline]
    pub fn chunk(&self, position: usize) -> u32 {
        self.chunks[position % 64]
    }

    /// The chunk in a cell of the page's anchor, if that cell is in this page and has one.
    #[inline]
    pub fn get(&self, cell: Cell) -> Option<u32> {
        let (page, position) = locate(cell);
        (page == [self.key.x, self.key.y] && self.all >> position & 1 != 0)
            .then(|| self.chunk(position as usize))
    }
}

/// One anchor's pages.
#[derive(Debug, Default)]
pub(crate) struct Directory {
    by_name: AHashMap<u64, u32>,
    /// The coordinates of each, for a scan in lanes, and its number.
    x: Vec<i32>,
    y: Vec<i32>,
    numbers: Vec<u32>,
    /// How many cells from the origin, along each axis, the far corner of any chunk that the anchor has had is.
    pub spread: [i32; 2],
    /// How many cells beyond its own chunk any extent on the anchor has reached.
    pub extent: i32,
    /// For a grid in a world that uses heights, how far above or below its origin any entity has been.
    pub height: f32,
    /// The strongest signal that any of its chunks has had.
    pub signal: f32,
}

/// How far a page reaches below its anchor's origin. One is centred there, so that a small grid needs no other.
const CENTRING: i32 = 4;

#[inline]
fn page_of(cell: i32) -> i32 {
    (cell + CENTRING) >> 3
}

/// A cell's page, and its position in that.
#[inline]
fn locate(cell: Cell) -> (Cell, u32) {
    let [x, y] = cell.map(|cell| (cell + CENTRING) & 7);
    (cell.map(page_of), (y << 3 | x) as u32)
}

#[derive(Debug, Default)]
pub(crate) struct Lattice {
    by_anchor: AHashMap<u32, Directory>,
    /// By number.
    pub pages: Vec<Page>,
    free: Vec<u32>,
}

impl Lattice {
    #[inline]
    pub fn directory(&self, anchor: u32) -> Option<&Directory> {
        self.by_anchor.get(&anchor)
    }

    #[inline]
    pub fn page(&self, place: Place) -> &Page {
        &self.pages[place.page() as usize]
    }

    #[inline]
    pub(super) fn page_mut(&mut self, place: Place) -> &mut Page {
        &mut self.pages[place.page() as usize]
    }

    #[inline]
    pub(super) fn get(&self, anchor: u32, cell: Cell) -> Option<u32> {
        self.pages[*self.directory(anchor)?.by_name.get(&name(locate(cell).0))? as usize].get(cell)
    }

    /// Visits the pages in a directory that `rect` overlaps.
    #[inline]
    pub fn pages_in(&self, directory: &Directory, rect: Rect, mut visit: impl FnMut(&Page)) {
        let (Directory { by_name, x, y, numbers, .. }, rect) = (directory, rect.map(page_of));
        let area = i64::from(rect[2] - rect[0] + 1) * i64::from(rect[3] - rect[1] + 1);
        // A lookup costs about as much as a scan of eight pages.
        if area > 16 + numbers.len() as i64 / 8 {
            let kernel = |start| cells_in(&load(x, start), &load(y, start), rect);
            return select(numbers.len(), kernel, |at| visit(&self.pages[numbers[at] as usize]));
        }
        for y in rect[1]..rect[3] + 1 {
            for x in rect[0]..rect[2] + 1 {
                if let Some(&number) = by_name.get(&name([x, y])) {
                    visit(&self.pages[number as usize]);
                }
            }
        }
    }

    /// Adds a chunk. Gives its place, and whether the anchor's spread grew.
    pub(super) fn insert(&mut self, anchor: u32, cell: Cell, chunk: u32) -> (Place, bool) {
        let (([x, y], position), directory) = (locate(cell), self.by_anchor.entry(anchor).or_default());
        let number = *directory.by_name.entry(name([x, y])).or_insert_with(|| {
            let number = self.free.pop().unwrap_or(self.pages.len() as u32);
            let page = Page {
                all: 0,
                with_signals: 0,
                with_extents: 0,
                with_priority: 0,
                departed: 0,
                edited: 0,
                grown: 0,
                signals_moved: 0,
                key: PageKey { anchor, y, x },
                number,
                listed: directory.numbers.len() as u32,
                chunks: [0; 64],
                signal_travel: [0.0; 64],
            };
            put(&mut self.pages, number, page);
            directory.x.push(x);
            directory.y.push(y);
            directory.numbers.push(number);
            number
        });
        let spread = [0, 1].map(|axis| directory.spread[axis].max(-cell[axis]).max(cell[axis] + 1));
        let page = &mut self.pages[number as usize];
        page.chunks[position as usize] = chunk;
        page.all |= 1 << position;

        (Place(number * 64 + position), std::mem::replace(&mut directory.spread, spread) != spread)
    }

    /// Raises one of an anchor's bounds to a value, and tells whether it was lower.
    pub(super) fn raise<T: PartialOrd>(
        &mut self,
        anchor: u32,
        bound: fn(&mut Directory) -> &mut T,
        value: T,
    ) -> bool {
        self.by_anchor
            .get_mut(&anchor)
            .map(bound)
            .filter(|bound| **bound < value)
            .map(|bound| *bound = value)
            .is_some()
    }

    /// No signal on an anchor is stronger.
    #[inline]
    pub fn strongest_signal(&self, anchor: u32) -> f32 {
        self.directory(anchor).map_or(0.0, |directory| directory.signal)
    }

    pub(super) fn remove(&mut self, place: Place) {
        let page = self.page_mut(place);
        page.all &= !place.bit();
        page.with_priority &= page.all;
        let Page { all, key, number, listed, .. } = *self.page(place);
        let Some(directory) = self.by_anchor.get_mut(&key.anchor).filter(|_| all == 0) else { return };
        self.free.push(number);
        directory.by_name.remove(&name([key.x, key.y]));
        directory.x.swap_remove(listed as usize);
        directory.y.swap_remove(listed as usize);
        directory.numbers.swap_remove(listed as usize);
        if let Some(&moved) = directory.numbers.get(listed as usize) {
            self.pages[moved as usize].listed = listed;
        } else if directory.numbers.is_empty() {
            self.by_anchor.remove(&key.anchor);
        }
    }
}
