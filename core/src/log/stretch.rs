//! Copies this tick's moves into a frame. The bytes are the same as if the entities that are left out had not moved.

use std::hint::select_unpredictable;

use purview_soa::{ones, runs};

use super::moves::{Bounds, Item, Moves, PageMoves};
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
                self.get(position).copy_long(rows.in_chunk(position, set), out);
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

    /// The index and the slot of those of `rows` that have moved, by index.
    #[inline]
    pub fn entities(self, rows: &[u64]) -> impl Iterator<Item = (u32, u32)> {
        let items = if self.long_slots().is_empty() || self.has_any(rows) { self.items() } else { &[] };
        let all = items.iter().zip(&self.moves.by_place.all()[self.bounds.items[0] as usize..]);
        all.filter(move |(item, _)| item.is_in(rows)).map(|(item, mover)| (mover.index, item.slot.slot()))
    }

    /// How many bytes the moves of `rows` take in a frame.
    pub fn len(self, rows: &[u64]) -> usize {
        let (mut length, mut has_step) = (0, false);
        for item in self.items() {
            length += usize::from(item.op.length) * usize::from(item.is_in(rows));
            has_step |= item.is_in(rows) & item.op.is_step;
        }
        length + if has_step { self.origin_len() } else { 0 }
    }

    /// The slots that have moved, if it is long.
    #[inline]
    fn long_slots(self) -> &'a [u64] {
        &self.moves.words[self.bounds.words[0] as usize..self.bounds.words[1] as usize]
    }

    #[inline]
    fn has_any(self, rows: &[u64]) -> bool {
        self.long_slots().iter().zip(rows).any(|(moved, rows)| moved & rows != 0)
    }

    /// Of a long stretch, a frame usually has nearly all or nearly none. So this copies the runs between those left out.
    #[inline(never)]
    fn copy_long(self, rows: &[u64], out: &mut Vec<u8>) {
        let (Bounds { bytes: [start, end], origin, .. }, bytes) = (*self.bounds, &self.moves.bytes[..]);
        if self.long_slots().iter().zip(rows).all(|(moved, rows)| moved & !rows == 0) {
            return out.extend_from_slice(&bytes[start as usize..end as usize]);
        }
        let (mut items, mut has_origin) = (if self.has_any(rows) { self.items() } else { &[] }, false);
        while let Some(first) = items.iter().position(|item| item.is_in(rows)) {
            let run = &items[first..];
            let (run, rest) =
                run.split_at(run.iter().position(|item| !item.is_in(rows)).unwrap_or(run.len()));
            let mut from = run[0].op.start as usize;
            // The first step may have the origin before it already.
            if let Some(at) = run.iter().take_while(|_| !has_origin).position(|item| item.op.is_step) {
                out.extend_from_slice(&bytes[from..run[..at].last().map_or(from, |item| item.op.end())]);
                out.extend_from_slice(&bytes[origin.start as usize..origin.end()]);
                (from, has_origin) = (run[at].op.start as usize, true);
            }
            out.extend_from_slice(&bytes[from..run[run.len() - 1].op.end()]);
            items = rest;
        }
    }
}
