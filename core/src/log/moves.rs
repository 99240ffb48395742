//! This tick's moves. Most changes are moves, so those of each chunk are encoded end to end, as a stretch that a session copies.

use purview_soa::Grouped;

use crate::chunks::{Chunks, word_and_bit};
use crate::wire::write::{self, LONGEST_MOVE};
use crate::wire::{Step, Transform, append};

#[derive(Clone, Copy, Debug, Default)]
struct Move {
    slot: u32,
    index: u32,
    transform: Transform,
}

/// Of 64 slots, those that have moved in this tick, and those of them whose move is a step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MoveBits {
    pub moved: u64,
    pub stepped: u64,
}

/// One op of a stretch.
#[derive(Clone, Copy, Debug)]
struct Item {
    slot: u32,
    length: u32,
}

/// Where one chunk's part of each buffer is.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Bounds {
    bytes: [u32; 2],
    items: [u32; 2],
    words: [u32; 2],
    /// The length of the origin op that its bytes start with, if they have any rounded step.
    origin: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Moves {
    by_chunk: Grouped<Move>,
    /// By chunk.
    bounds: Vec<Bounds>,
    /// By page, the chunks that have any.
    pages: Vec<u64>,
    marked_pages: Vec<u32>,
    bytes: Vec<u8>,
    items: Vec<Item>,
    words: Vec<MoveBits>,
}

impl Moves {
    pub(super) fn clear(&mut self, chunks: &Chunks) {
        self.by_chunk.groups().iter().for_each(|&chunk| self.bounds[chunk as usize] = Bounds::default());
        self.marked_pages.drain(..).for_each(|page| self.pages[page as usize] = 0);
        self.by_chunk.clear();
        self.bytes.clear();
        self.items.clear();
        self.words.clear();
        self.bounds.resize(chunks.table.len(), Bounds::default());
        self.pages.resize(chunks.lattice.pages.len(), 0);
    }

    /// Adds a move. They must come in the order of their indices, which they keep.
    #[inline]
    pub(super) fn push(&mut self, chunk: u32, slot: u32, index: u32, transform: Transform) {
        self.by_chunk.push(chunk, Move { slot, index, transform });
    }

    pub(super) fn encode(&mut self, chunks: &Chunks, step: Step, chunk_size: f32) {
        let Self { by_chunk, bounds, pages, marked_pages, bytes, items, words } = self;
        by_chunk.sort();
        let origins = step.origins(chunk_size);
        for &number in by_chunk.groups() {
            let (chunk, moves) = (chunks.get(number), by_chunk.get(number));
            let origin = origins.map(|origins| origins.of(chunk.site.cell));
            let starts = [bytes.len(), items.len(), words.len()];
            if let Some(origin) =
                origin.filter(|_| moves.iter().any(|m| write::is_step(m.transform, step, origin)))
            {
                write::origin(bytes, origin);
            }
            let origin_length = (bytes.len() - starts[0]) as u32;
            words.resize(starts[2] + chunk.words.len(), MoveBits::default());
            for &Move { slot, index, transform } in moves {
                let ((at, bit), start) = (word_and_bit(slot), bytes.len());
                let is_step = write::movement(bytes, index, transform, step, origin);
                items.push(Item { slot, length: (bytes.len() - start) as u32 });
                let word = &mut words[starts[2] + at];
                word.moved |= bit;
                word.stepped |= if is_step { bit } else { 0 };
            }
            bounds[number as usize] = Bounds {
                bytes: [starts[0] as u32, bytes.len() as u32],
                items: [starts[1] as u32, items.len() as u32],
                words: [starts[2] as u32, words.len() as u32],
                origin: origin_length,
            };
            let page = &mut pages[chunk.site.place.page() as usize];
            marked_pages.extend((*page == 0).then_some(chunk.site.place.page()));
            *page |= chunk.site.place.bit();
        }
        // A copy of fixed size may read past the last op.
        bytes.extend_from_slice(&[0; SHORT_STRETCH]);
    }

    /// The chunks of a page that have any.
    #[inline]
    pub fn in_page(&self, page: u32) -> u64 {
        self.pages[page as usize]
    }

    #[inline]
    pub fn stretch(&self, chunk: u32) -> Stretch<'_> {
        Stretch { moves: self, bounds: &self.bounds[chunk as usize] }
    }
}

/// A stretch of up to this length is copied with stores of a fixed size.
const SHORT_STRETCH: usize = 96;

/// One chunk's moves. Each `rows` gives a word of a set of the chunk's slots.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    moves: &'a Moves,
    bounds: &'a Bounds,
}

impl<'a> Stretch<'a> {
    /// It is empty if nothing in the chunk has moved.
    #[inline]
    fn words(self) -> &'a [MoveBits] {
        &self.moves.words[self.bounds.words[0] as usize..self.bounds.words[1] as usize]
    }

    #[inline]
    fn items(self) -> &'a [Item] {
        &self.moves.items[self.bounds.items[0] as usize..self.bounds.items[1] as usize]
    }

    /// Whether a slot's entity has moved by a step.
    #[inline]
    pub fn has_step(self, slot: u32) -> bool {
        let (at, bit) = word_and_bit(slot);
        self.words().get(at).is_some_and(|word| word.stepped & bit != 0)
    }

    /// The length of the op that any of its steps needs before it.
    #[inline]
    pub fn origin_len(self) -> usize {
        self.bounds.origin as usize
    }

    /// The slots of those of `rows` that have moved, in the order of their entities' indices.
    #[inline]
    pub fn slots(self, rows: &[u64]) -> impl Iterator<Item = u32> {
        self.items()
            .iter()
            .map(|item| item.slot)
            .filter(move |&slot| rows[slot as usize / 64] >> (slot % 64) & 1 != 0)
    }

    /// Whether `rows` has all of its moves, any of them, and any of its steps.
    #[inline(always)]
    fn overlap(self, rows: &[u64]) -> [bool; 3] {
        let (mut missing, mut moved, mut stepped) = (0, 0, 0);
        for (word, &rows) in self.words().iter().zip(rows) {
            (missing, moved, stepped) =
                (missing | word.moved & !rows, moved | word.moved & rows, stepped | word.stepped & rows);
        }
        [missing == 0, moved != 0, stepped != 0]
    }

    /// How many bytes [`copy`](Self::copy) would add.
    #[inline]
    pub fn len(self, rows: &[u64]) -> usize {
        let [all, _, steps] = self.overlap(rows);
        if all {
            return (self.bounds.bytes[1] - self.bounds.bytes[0]) as usize;
        }
        let lengths = self
            .items()
            .iter()
            .map(|item| item.length * (rows[item.slot as usize / 64] >> (item.slot % 64) & 1) as u32);
        lengths.sum::<u32>() as usize + if steps { self.origin_len() } else { 0 }
    }

    /// Adds the moves of `rows` to a frame. The bytes are the same as if the others had not moved.
    #[inline(always)]
    pub fn copy(self, rows: &[u64], out: &mut Vec<u8>) {
        let ([start, end], [all, any, steps]) = (self.bounds.bytes, self.overlap(rows));
        let (bytes, length) = (&self.moves.bytes[start as usize..], (end - start) as usize);
        if all {
            append::<SHORT_STRETCH>(out, bytes, length);
        } else if any {
            self.copy_some(rows, bytes, length, steps, out);
        }
    }

    /// Which moves are wanted cannot be predicted, so each is copied, and is overwritten by the next if it is not.
    #[inline(never)]
    fn copy_some(self, rows: &[u64], bytes: &[u8], length: usize, steps: bool, out: &mut Vec<u8>) {
        let start = out.len();
        append::<{ SHORT_STRETCH }>(out, bytes, length + LONGEST_MOVE);
        let (room, mut read) = (&mut out[start..], self.origin_len());
        let mut written = if steps { read } else { 0 };
        for &Item { slot, length } in self.items() {
            room[written..][..LONGEST_MOVE].copy_from_slice(&bytes[read..][..LONGEST_MOVE]);
            read += length as usize;
            written += length as usize * (rows[slot as usize / 64] >> (slot % 64) & 1) as usize;
        }
        out.truncate(start + written);
    }
}
