//! Copies this tick's moves into a frame. The bytes are the same as if the entities that are left out had not moved.

use std::hint::select_unpredictable;

use bumpalo::Bump;
use purview_soa::{ones, runs};

use super::moves::{Bounds, Item, Mover, Moves, Op, PageMoves};
use super::page_rows::PageRows;
use crate::wire::append;
use crate::wire::write::{LONGEST_MOVE, LONGEST_ORIGIN};

/// Up to so many moves in a page are filtered together, which is quicker than finding the runs of chunks that are wanted.
const FEW_MOVES: usize = 32;

/// The stretches of one page.
#[derive(Clone, Copy)]
pub(crate) struct PageStretches<'a> {
    pub(super) moves: &'a Moves,
    pub(super) page: PageMoves,
}

impl<'a> PageStretches<'a> {
    /// The chunks that have one.
    #[inline]
    pub fn chunks(self) -> u64 {
        self.page.chunks
    }

    /// That of a chunk which has one.
    #[inline]
    pub fn get(self, position: usize) -> Stretch<'a> {
        Stretch { moves: self.moves, bounds: self.bounds(position as u32) }
    }

    #[inline]
    fn bounds(self, position: u32) -> &'a Bounds {
        &self.moves.bounds[self.page.bounds + position as usize]
    }

    /// The stretches from the first of some chunks to the last, as one.
    #[inline]
    fn between(self, chunks: u64) -> (&'a [u8], &'a [Item]) {
        let (first, last) = (self.bounds(chunks.trailing_zeros()), self.bounds(chunks.ilog2()));
        let bytes = &self.moves.bytes[first.bytes[0] as usize..last.bytes[1] as usize];
        (bytes, &self.moves.items[first.items[0] as usize..last.items[1] as usize])
    }

    /// Adds the moves of the `wanted` chunks. Of the `partial` ones it adds only those in `set`.
    #[inline]
    pub fn copy(
        self,
        [wanted, partial]: [u64; 2],
        rows: impl FnOnce() -> PageRows,
        set: &[u64],
        arena: &Bump,
        out: &mut Vec<u8>,
    ) {
        let PageMoves { chunks, long, .. } = self.page;
        let (wanted, partial) = (wanted & chunks, wanted & chunks & partial);
        if partial == 0 {
            return runs(wanted, chunks & !wanted).for_each(|run| self.copy_whole(run, out));
        }
        let rows = rows();
        if self.between(wanted).1.len() <= FEW_MOVES {
            return self.filter(wanted, &rows, set, out);
        }
        for run in runs(wanted, chunks & !wanted | long) {
            if run & partial == 0 {
                self.copy_whole(run, out);
            } else if run & long == 0 {
                let (first, last) = (1 << (run & partial).trailing_zeros(), 1 << (run & partial).ilog2());
                let (before, after) = (run & (first - 1), run & !(last | (last - 1)));
                self.copy_whole(before, out);
                self.filter(run & !before & !after, &rows, set, out);
                self.copy_whole(after, out);
            } else {
                let position = run.trailing_zeros() as usize;
                self.get(position).copy_long(rows.in_chunk(position, set), arena, out);
            }
        }
    }

    #[inline(always)]
    fn copy_whole(self, run: u64, out: &mut Vec<u8>) {
        if run != 0 {
            out.extend_from_slice(self.between(run).0);
        }
    }

    /// Copies the moves that are in `set`. Which they are cannot be predicted, so it makes a bit mask of them first.
    #[inline(never)]
    fn filter(self, chunks: u64, rows: &PageRows, set: &[u64], out: &mut Vec<u8>) {
        let (bytes, mut origin_of) = (&self.moves.bytes[..], usize::MAX);
        for batch in self.between(chunks).1.chunks(64) {
            let kept =
                batch.iter().rev().fold(0, |kept, item| kept << 1 | u64::from(rows.is_in(item.slot, set)));
            for Item { slot, op } in ones(kept).map(|at| batch[at]) {
                if self.page.has_origins {
                    let (origin, position) = (self.bounds(slot.position() as u32).origin, slot.position());
                    let is_due = op.is_step & (origin_of != position);
                    let length = select_unpredictable(is_due, origin.length, 0);
                    append::<LONGEST_ORIGIN>(out, &bytes[origin.start as usize..], length.into());
                    origin_of = select_unpredictable(is_due, position, origin_of);
                }
                append::<LONGEST_MOVE>(out, &bytes[op.start as usize..], op.length.into());
            }
        }
    }
}

/// One chunk's moves. Each `rows` is a set of the chunk's slots.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    moves: &'a Moves,
    bounds: &'a Bounds,
}

impl<'a> Stretch<'a> {
    #[inline]
    fn items(self) -> &'a [Item] {
        &self.moves.items[self.bounds.items[0] as usize..self.bounds.items[1] as usize]
    }

    /// The length of the op that its steps need before them.
    #[inline]
    pub fn origin_len(self) -> usize {
        self.bounds.origin.length.into()
    }

    /// A bit for each of its moves, set if that is in `rows`. Of a long stretch a frame usually has nearly all or nearly none,
    /// and this costs only the exceptions.
    fn kept<'b>(self, rows: &[u64], arena: &'b Bump) -> &'b [u64] {
        let (items, [first, end]) = (self.items(), self.bounds.words.map(|at| at as usize));
        if first == end {
            let bit = |item: &Item| rows[item.slot.slot() as usize / 64] >> (item.slot.slot() % 64) & 1;
            return arena.alloc([items.iter().rev().fold(0, |kept, item| kept << 1 | bit(item))]);
        }
        let words = self.moves.words[first..end].iter().zip(rows);
        let count: usize = words.clone().map(|(moved, rows)| (moved & rows).count_ones() as usize).sum();
        let usual = if 2 * count > items.len() { u64::MAX } else { 0 };
        let kept = arena.alloc_slice_fill_iter(items.chunks(64).map(|batch| usual >> (64 - batch.len())));
        for ((moved, rows), positions) in words.zip(self.moves.positions[first * 64..].chunks(64)) {
            for at in ones(moved & (rows ^ usual)).map(|bit| positions[bit] as usize) {
                kept[at / 64] ^= 1 << (at % 64);
            }
        }
        kept
    }

    /// The moves of `rows`, by index.
    #[inline]
    pub fn of(self, rows: &[u64], arena: &'a Bump) -> impl Iterator<Item = (&'a Mover, Op)> + use<'a> {
        let (Moves { by_place, items, .. }, first) = (self.moves, self.bounds.items[0] as usize);
        let batches = self.kept(rows, arena).iter().zip((first..).step_by(64));
        batches.flat_map(move |(&kept, first)| {
            ones(kept).map(move |bit| (&by_place.all()[first + bit], items[first + bit].op))
        })
    }

    /// How many bytes the moves of `rows` take in a frame.
    pub fn len(self, rows: &[u64], arena: &'a Bump) -> usize {
        let add = |(sum, has_step), (_, op): (_, Op)| (sum + usize::from(op.length), has_step | op.is_step);
        let (length, has_step) = self.of(rows, arena).fold((0, false), add);
        length + if has_step { self.origin_len() } else { 0 }
    }

    /// Copies the runs of moves between those that are left out.
    fn copy_long(self, rows: &[u64], arena: &Bump, out: &mut Vec<u8>) {
        let (bytes, origin, mut has_origin) = (&self.moves.bytes[..], self.bounds.origin, false);
        let mut copy =
            |from: u32, to: usize| append::<LONGEST_MOVE>(out, &bytes[from as usize..], to - from as usize);
        for (batch, &kept) in self.items().chunks(64).zip(self.kept(rows, arena)) {
            for run in
                runs(kept, !kept).map(|run| &batch[run.trailing_zeros() as usize..=run.ilog2() as usize])
            {
                let mut from = run[0].op.start;
                // The origin goes before the first step that is kept, wherever it is in the stretch.
                if let Some(at) = run
                    .iter()
                    .take_while(|_| !has_origin && origin.length != 0)
                    .position(|item| item.op.is_step)
                {
                    copy(from, run[..at].last().map_or(from as usize, |item| item.op.end()));
                    copy(origin.start, origin.end());
                    (from, has_origin) = (run[at].op.start, true);
                }
                copy(from, run[run.len() - 1].op.end());
            }
        }
    }
}
