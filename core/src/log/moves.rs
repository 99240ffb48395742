//! This tick's moves. Most changes are moves, so those of each chunk are encoded end to end, as a *stretch* that a session
//! copies. The stretches of a page follow each other too, so one copy can serve a row of chunks.

use purview_soa::{BitSet, Grouped, ones};

use crate::chunks::{Address, Chunks, Place, word_and_bit};
use crate::wire::write::{self, LONGEST_MOVE};
use crate::wire::{Step, StepOrigin, Transform, append};

/// A stretch of up to this length is copied with stores of a fixed size.
const SHORT_STRETCH: usize = 96;

#[derive(Clone, Copy, Debug, Default)]
struct Move {
    transform: Transform,
    slot: u32,
    index: u32,
}

/// Of 64 slots, those that have moved, and those of them whose move is a step.
#[derive(Clone, Copy, Debug, Default)]
struct MoveBits {
    moved: u64,
    stepped: u64,
}

/// One op of a stretch: its entity, and where its bytes end.
#[derive(Clone, Copy, Debug, Default)]
struct Item {
    index: u32,
    slot: u32,
    end: u32,
}

/// Where one entity's move is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Op {
    start: u32,
    pub length: u8,
    pub is_step: bool,
}

/// Where one chunk's part of each buffer starts and ends.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Bounds {
    bytes: [u32; 2],
    items: [u32; 2],
    words: [u32; 2],
    /// Where its first op starts. If it has a rounded step, an origin op comes before that.
    ops: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct PageMoves {
    /// The chunks that have any.
    chunks: u64,
    /// Where its 64 bounds start.
    bounds: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Moves {
    by_place: Grouped<Move>,
    /// By page, and the pages that have any.
    pages: Vec<PageMoves>,
    moved_pages: Vec<u32>,
    /// These three only grow, and have stale items after this tick's.
    bounds: Vec<Bounds>,
    bytes: Vec<u8>,
    items: Vec<Item>,
    words: Vec<MoveBits>,
    /// By entity, right for those that have moved.
    ops: Vec<Op>,
}

impl Moves {
    pub(super) fn clear(&mut self, chunks: &Chunks) {
        self.moved_pages.drain(..).for_each(|page| self.pages[page as usize].chunks = 0);
        self.pages.resize(chunks.lattice.pages.len(), PageMoves::default());
        self.by_place.clear();
        self.words.clear();
    }

    /// Adds a move. They must come in the order of their indices, which they keep.
    #[inline]
    pub(super) fn push(&mut self, Address { place, slot }: Address, index: u32, transform: Transform) {
        grow(&mut self.ops, index as usize + 1);
        self.by_place.push(place.0, Move { transform, slot, index });
    }

    /// Encodes the `count` moves, and adds to `not_stepped` the entities whose move is not a step.
    pub(super) fn encode(
        &mut self,
        chunks: &Chunks,
        step: Step,
        chunk_size: f32,
        count: usize,
        not_stepped: &mut BitSet,
    ) {
        self.by_place.sort();
        for place in self.by_place.groups().iter().map(|&place| Place(place)) {
            let page = &mut self.pages[place.page() as usize];
            if page.chunks == 0 {
                page.bounds = self.moved_pages.len() * 64;
                self.moved_pages.push(place.page());
            }
            page.chunks |= place.bit();
        }
        grow(&mut self.bounds, self.moved_pages.len() * 64);
        grow(&mut self.items, count);
        // A write or a copy of fixed size may reach past the last op.
        grow(&mut self.bytes, (count + self.by_place.groups().len()) * LONGEST_MOVE + SHORT_STRETCH);

        let (origins, mut ends) = (step.origins(chunk_size), Bounds::default());
        for at in 0..self.moved_pages.len() {
            let number = self.moved_pages[at];
            let (page, key) = (self.pages[number as usize], chunks.lattice.pages[number as usize].key);
            for position in ones(page.chunks) {
                let origin = origins.map(|origins| origins.of(key.cell(position)));
                ends = self.encode_chunk(number * 64 + position as u32, step, origin, ends, not_stepped);
                self.bounds[page.bounds + position] = ends;
            }
        }
    }

    /// Encodes one chunk's moves after those of the chunk with the bounds `before`.
    #[inline]
    fn encode_chunk(
        &mut self,
        place: u32,
        step: Step,
        origin: Option<StepOrigin>,
        before: Bounds,
        not_stepped: &mut BitSet,
    ) -> Bounds {
        let (moves, bytes) = (self.by_place.get(place), &mut self.bytes[..]);
        let (mut end, first_item, first_word) =
            (before.bytes[1] as usize, before.items[1] as usize, self.words.len());
        if let Some(origin) =
            origin.filter(|_| moves.iter().any(|m| write::is_step(m.transform, step, origin)))
        {
            end += write::origin(&mut bytes[end..], origin);
        }
        let (ops, last_slot) = (end as u32, moves.iter().fold(0, |last, m| last.max(m.slot)));
        self.words.resize(first_word + last_slot as usize / 64 + 1, MoveBits::default());
        let words = &mut self.words[first_word..];
        for (&Move { transform, slot, index }, item) in moves.iter().zip(&mut self.items[first_item..]) {
            let (at, bit) = word_and_bit(slot);
            words[at].moved |= bit;
            let (start, is_step) = (end, write::is_step(transform, step, origin));
            if is_step {
                end += write::step(&mut bytes[end..], index, transform, origin);
                words[at].stepped |= bit;
            } else {
                end += write::movement(&mut bytes[end..], index, transform, step);
                not_stepped.insert(index);
            }
            self.ops[index as usize] = Op { start: start as u32, length: (end - start) as u8, is_step };
            *item = Item { index, slot, end: end as u32 };
        }
        Bounds {
            bytes: [before.bytes[1], end as u32],
            items: [first_item as u32, (first_item + moves.len()) as u32],
            words: [first_word as u32, self.words.len() as u32],
            ops,
        }
    }

    /// The op of an entity that has moved.
    #[inline]
    pub(super) fn op(&self, index: u32) -> Op {
        self.ops[index as usize]
    }

    /// The bytes from an op on, and its length.
    #[inline]
    pub fn bytes(&self, op: Op) -> (&[u8], usize) {
        (&self.bytes[op.start as usize..], op.length.into())
    }

    #[inline]
    pub fn in_page(&self, page: u32) -> PageStretches<'_> {
        let PageMoves { chunks, bounds } = self.pages[page as usize];
        PageStretches { moves: self, chunks, bounds }
    }
}

fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
}

/// The stretches of one page.
#[derive(Clone, Copy)]
pub(crate) struct PageStretches<'a> {
    moves: &'a Moves,
    /// The chunks that have one.
    pub chunks: u64,
    bounds: usize,
}

impl<'a> PageStretches<'a> {
    /// That of the chunk with this bit, which may be empty.
    #[inline]
    pub fn get(self, bit: u64) -> Stretch<'a> {
        const EMPTY: &Bounds = &Bounds { bytes: [0; 2], items: [0; 2], words: [0; 2], ops: 0 };
        let bounds = if self.chunks & bit == 0 {
            EMPTY
        } else {
            &self.moves.bounds[self.bounds + bit.trailing_zeros() as usize]
        };
        Stretch { moves: self.moves, bounds }
    }

    /// The bytes from the first of some chunks' stretches to the last.
    #[inline]
    pub fn span(self, chunks: u64) -> &'a [u8] {
        let bounds = |position: u32| self.moves.bounds[self.bounds + position as usize].bytes;
        &self.moves.bytes[bounds(chunks.trailing_zeros())[0] as usize..bounds(chunks.ilog2())[1] as usize]
    }
}

/// One chunk's moves. Each `rows` is a set of the chunk's slots.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    moves: &'a Moves,
    bounds: &'a Bounds,
}

#[inline(always)]
fn bit_of(rows: &[u64], slot: u32) -> usize {
    (rows[slot as usize / 64] >> (slot % 64) & 1) as usize
}

impl<'a> Stretch<'a> {
    #[inline]
    fn words(self) -> &'a [MoveBits] {
        &self.moves.words[self.bounds.words[0] as usize..self.bounds.words[1] as usize]
    }

    #[inline]
    fn items(self) -> &'a [Item] {
        &self.moves.items[self.bounds.items[0] as usize..self.bounds.items[1] as usize]
    }

    /// The length of the op that any of its steps needs before it.
    #[inline]
    pub fn origin_len(self) -> usize {
        (self.bounds.ops - self.bounds.bytes[0]) as usize
    }

    /// The index and the slot of those of `rows` that have moved, by index.
    #[inline]
    pub fn entities(self, rows: &[u64]) -> impl Iterator<Item = (u32, u32)> {
        let items = if self.overlap(rows)[1] { self.items() } else { &[] };
        items.iter().filter(move |item| bit_of(rows, item.slot) != 0).map(|item| (item.index, item.slot))
    }

    /// Whether `rows` has all of its moves, any of them, and any of its steps.
    #[inline(always)]
    fn overlap(self, rows: &[u64]) -> [bool; 3] {
        let (words, mut missing, mut moved, mut stepped) = (self.words(), 0, 0, 0);
        for (word, &rows) in words.iter().zip(rows) {
            (missing, moved, stepped) =
                (missing | word.moved & !rows, moved | word.moved & rows, stepped | word.stepped & rows);
        }
        [missing == 0, moved != 0, stepped != 0]
    }

    /// How many bytes [`copy`](Self::copy) would add.
    #[inline]
    pub fn len(self, rows: &[u64]) -> usize {
        let (mut start, origin) =
            (self.bounds.ops, if self.overlap(rows)[2] { self.origin_len() } else { 0 });
        let length = |item: &Item| {
            (item.end - std::mem::replace(&mut start, item.end)) as usize * bit_of(rows, item.slot)
        };
        origin + self.items().iter().map(length).sum::<usize>()
    }

    /// Adds the moves of `rows` to a frame. The bytes are the same as if the others had not moved.
    #[inline(always)]
    pub fn copy(self, rows: &[u64], out: &mut Vec<u8>) {
        let ([start, end], [all, any, steps]) = (self.bounds.bytes.map(|at| at as usize), self.overlap(rows));
        if !any {
            return;
        }
        let (bytes, first) = (&self.moves.bytes[..], out.len());
        append::<SHORT_STRETCH>(out, &bytes[start..], end - start + if all { 0 } else { LONGEST_MOVE });
        if all {
            return;
        }
        let (room, items) = (&mut out[first..], self.items());
        let mut written = if steps { self.origin_len() } else { 0 };
        for (nth, batch) in items.chunks(64).enumerate() {
            // Which moves are wanted cannot be predicted, so that is found without a branch.
            let wanted =
                batch.iter().rev().fold(0, |wanted, item| wanted << 1 | bit_of(rows, item.slot) as u64);
            for at in ones(wanted).map(|bit| nth * 64 + bit) {
                let read =
                    items.get(at.wrapping_sub(1)).map_or(self.bounds.ops, |before| before.end) as usize;
                room[written..written + LONGEST_MOVE].copy_from_slice(&bytes[read..read + LONGEST_MOVE]);
                written += items[at].end as usize - read;
            }
        }
        out.truncate(first + written);
    }
}
