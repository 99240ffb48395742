//! This tick's moves. Most changes are moves, so those of each chunk are encoded end to end, as a *stretch* that a session
//! copies. The stretches of a page follow each other too, so one copy can serve a row of chunks.

use purview_soa::{BitSet, Grouped, ones, pipelined, prefetch};

use super::record::Record;
use crate::chunks::{Address, Chunks, Place, word_and_bit};
use crate::wire::write::{self, LONGEST_MOVE};
use crate::wire::{Origins, Step, StepOrigin, Transform, append};
use crate::world::{Placement, World};

/// A stretch of up to this length is copied with stores of a fixed size.
const SHORT_STRETCH: usize = 96;

/// Up to so many moves of a stretch are filtered without a branch. Of more, the wanted ones are usually few or most.
const FEW_MOVES: usize = 16;

/// Of 64 slots, those that have moved, and those of them whose move is a step.
#[derive(Clone, Copy, Debug, Default)]
struct MoveBits {
    moved: u64,
    stepped: u64,
}

/// One move of a stretch.
#[derive(Clone, Copy, Debug, Default)]
struct Item {
    index: u32,
    slot: u32,
    op: Op,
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
    /// The entities that have moved.
    pub moving: BitSet,
    /// Their ops by index, and for each word of `moving` the first of its own.
    ops: Vec<Op>,
    first_ops: Vec<u32>,
    by_place: Grouped<Item>,
    /// By page, and the pages that have any.
    pages: Vec<PageMoves>,
    moved_pages: Vec<u32>,
    /// These three only grow, and have stale items after this tick's. The bytes are there twice: by index, and as stretches.
    bounds: Vec<Bounds>,
    by_index: Vec<u8>,
    bytes: Vec<u8>,
    words: Vec<MoveBits>,
}

impl Moves {
    /// Encodes the moves of the `written` entities and updates their records. Adds to `not_stepped` those whose move is not a
    /// step.
    pub(super) fn rebuild(
        &mut self,
        source: Source<'_>,
        written: &[u32],
        records: &mut [Record],
        not_stepped: &mut BitSet,
    ) {
        self.moved_pages.drain(..).for_each(|page| self.pages[page as usize].chunks = 0);
        self.pages.resize(source.chunks.lattice.pages.len(), PageMoves::default());
        self.by_place.clear();
        self.words.clear();
        self.ops.clear();
        let length = self.encode(source, written, records, not_stepped);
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
        // A write or a copy of fixed size may reach past the last op.
        grow(&mut self.bytes, length + self.by_place.groups().len() * LONGEST_MOVE + SHORT_STRETCH);

        let mut end = 0;
        for at in 0..self.moved_pages.len() {
            let number = self.moved_pages[at];
            let page = self.pages[number as usize];
            for position in ones(page.chunks) {
                let bounds = self.add_stretch(source, Place(number * 64 + position as u32), end);
                (self.bounds[page.bounds + position], end) = (bounds, bounds.bytes[1] as usize);
            }
        }
    }

    /// Gives the length of all the ops.
    #[inline(never)]
    fn encode(
        &mut self,
        source: Source<'_>,
        written: &[u32],
        records: &mut [Record],
        not_stepped: &mut BitSet,
    ) -> usize {
        let Source { world, step, .. } = source;
        let (round, placements, now) = (step.encoder(), &world.placements[..], world.now);
        self.moving.clear();
        self.moving.add(&world.dirty.moved, |_| u64::MAX);
        grow(&mut self.first_ops, world.rows().div_ceil(64));
        grow(&mut self.by_index, written.len() * LONGEST_MOVE + SHORT_STRETCH);
        let Self { moving, ops, first_ops, by_place, by_index, .. } = self;
        let (bytes, first_ops, mut end) = (&mut by_index[..], &mut first_ops[..], 0);
        let load = |records: &&mut [Record], index: u32| {
            prefetch(&records[index as usize]);
            prefetch(&placements[index as usize]);
        };
        let mut word = usize::MAX;
        pipelined(
            &mut &mut *records,
            written,
            load,
            #[inline(always)]
            |records, index| {
                let (Placement { position, rotation }, record) =
                    (placements[index as usize], &mut records[index as usize]);
                let transform = Transform { position: round(position), rotation: rotation.to_bits() };
                // A move too small to show after rounding is no change.
                if record.transform == transform {
                    moving.remove(index);
                    return;
                }
                (record.transform, record.moved) = (transform, now);
                let Address { place, slot } = record.address;
                let as_step = write::step(&mut bytes[end..], index, transform, step, || source.origin(place));
                let length = as_step.unwrap_or_else(
                    #[inline(always)]
                    || {
                        not_stepped.insert(index);
                        write::movement(&mut bytes[end..], index, transform, step)
                    },
                );
                let op = Op { start: end as u32, length: length as u8, is_step: as_step.is_some() };
                end += length;
                if std::mem::replace(&mut word, index as usize / 64) != word {
                    first_ops[word] = ops.len() as u32;
                }
                ops.push(op);
                by_place.push(place.0, Item { index, slot, op });
            },
        );
        end
    }

    /// Lays one chunk's moves end to end, from `start` on.
    #[inline]
    fn add_stretch(&mut self, source: Source<'_>, place: Place, start: usize) -> Bounds {
        let (range, first_word) = (self.by_place.range(place.0), self.words.len());
        let (items, bytes, mut end) = (self.by_place.get_mut(place.0), &mut self.bytes[..], start);
        if let Some(origin) = items.iter().find(|item| item.op.is_step).and_then(|_| source.origin(place)) {
            end += write::origin(&mut bytes[end..], origin);
        }
        let ops = end as u32;
        for Item { slot, op, .. } in items {
            let (at, bit) = word_and_bit(*slot);
            while self.words.len() <= first_word + at {
                self.words.push(MoveBits::default());
            }
            let word = &mut self.words[first_word + at];
            word.moved |= bit;
            word.stepped |= if op.is_step { bit } else { 0 };
            let read = std::mem::replace(&mut op.start, end as u32) as usize;
            bytes[end..end + LONGEST_MOVE].copy_from_slice(&self.by_index[read..read + LONGEST_MOVE]);
            end += usize::from(op.length);
        }
        Bounds {
            bytes: [start as u32, end as u32],
            items: [range.start as u32, range.end as u32],
            words: [first_word as u32, self.words.len() as u32],
            ops,
        }
    }

    /// How many entities have moved.
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    /// An entity's move, if it has one.
    #[inline(always)]
    pub fn of(&self, index: u32) -> Option<Op> {
        let (word, bit) = (self.moving.word(index / 64), 1 << (index % 64));
        let rank = || self.first_ops[index as usize / 64] + (word & (bit - 1)).count_ones();
        (word & bit != 0).then(|| self.ops[rank() as usize])
    }

    /// The bytes from an entity's op on, and its length.
    #[inline]
    pub fn bytes(&self, op: Op) -> (&[u8], usize) {
        (&self.by_index[op.start as usize..], op.length.into())
    }

    #[inline]
    pub fn in_page(&self, page: u32) -> PageStretches<'_> {
        let PageMoves { chunks, bounds } = self.pages[page as usize];
        PageStretches { moves: self, chunks, bounds }
    }
}

/// What the moves are made from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub world: &'a World,
    pub chunks: &'a Chunks,
    pub step: Step,
    pub origins: Option<Origins>,
}

impl Source<'_> {
    /// What a chunk's rounded steps count from.
    #[inline(always)]
    fn origin(self, place: Place) -> Option<StepOrigin> {
        self.origins.map(|origins| origins.of(self.chunks.lattice.page(place).key.cell(place.position())))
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
        &self.moves.by_place.all()[self.bounds.items[0] as usize..self.bounds.items[1] as usize]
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
        let origin = if self.overlap(rows)[2] { self.origin_len() } else { 0 };
        origin
            + self
                .items()
                .iter()
                .map(|item| usize::from(item.op.length) * bit_of(rows, item.slot))
                .sum::<usize>()
    }

    /// Adds the moves of `rows` to a frame. The bytes are the same as if the others had not moved.
    #[inline(always)]
    pub fn copy(self, rows: &[u64], out: &mut Vec<u8>) {
        let ([start, end], [all, any, steps]) = (self.bounds.bytes.map(|at| at as usize), self.overlap(rows));
        if !any {
            return;
        }
        let (bytes, items) = (&self.moves.bytes[..], self.items());
        if all {
            return append::<SHORT_STRETCH>(out, &bytes[start..], end - start);
        }
        if steps {
            append::<LONGEST_MOVE>(out, &bytes[start..], self.origin_len());
        }
        let mut add = |op: Op, times: usize| {
            append::<LONGEST_MOVE>(out, &bytes[op.start as usize..], usize::from(op.length) * times);
        };
        if items.len() <= FEW_MOVES {
            items.iter().for_each(|item| add(item.op, bit_of(rows, item.slot)));
        } else {
            items.iter().filter(|item| bit_of(rows, item.slot) != 0).for_each(|item| add(item.op, 1));
        }
    }
}
