//! Each chunk's recent changes, encoded once for all sessions.
//!
//! A run has one op for each changed part of each plain entity, newest first, so that a session takes the prefix that is newer
//! than its ack. It starts with its **strides**: this tick's moves within the chunk. Those are most of all changes, and nearly
//! every session takes them all, so they are kept as bare bytes. Each other op has a **mark** that says what it is.

use std::cmp::Reverse;

use purview_soa::Grouped;

use super::{Access, Encoder};
use crate::Mask;
use crate::chunks::{Chunks, Standing, index_of, key, rank_of};
use crate::ids::Stamp;
use crate::wire::write::{self, Record};
use crate::wire::{Origins, Step, Transform, first_move};

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    /// The entity's tier and index.
    key: u32,
    stamp: Stamp,
    mask: Mask,
    length: u32,
    /// Where its bytes are. Until the run is assembled that is in the staging buffer.
    start: usize,
}

/// Which run an entity's ops go in, and who may have them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    chunk: u32,
    mask: Mask,
    tier: u8,
    /// If not, they go in none.
    pub plain: bool,
}

impl Seat {
    #[inline]
    pub fn of(standing: &Standing) -> Self {
        Self {
            chunk: standing.chunk,
            mask: standing.mask,
            tier: standing.tier() as u8,
            plain: standing.is_plain(),
        }
    }
}

/// One chunk's run, with bounds that usually spare a look at its ops.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Run {
    /// The op for its origin if it needs one, its strides, and room to spare.
    opening: Box<[u8]>,
    /// Where the strides start and end.
    strides: [u32; 2],
    /// Where its marked ops start and end.
    marked: [usize; 2],
    origin: [i32; 2],
    /// Every layer that any of its entities has.
    layers: u32,
    /// Zero if it has no op.
    newest: Stamp,
    /// Of its marked ops.
    oldest: Stamp,
    /// A bit for each tier that has any op.
    tier_bits: u8,
    /// It stays open, with its origin, until a tick has passed with no op. No chunk is reused sooner.
    is_open: bool,
}

/// What a viewer may have of a chunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View {
    pub chunk: u32,
    pub mask: Mask,
    pub tiers: u32,
}

impl View {
    #[inline]
    fn shows(self, tier: usize, mask: Mask) -> bool {
        tier < self.tiers as usize && self.mask.passes(mask)
    }
}

impl Run {
    #[inline]
    pub fn is_within(&self, view: View) -> bool {
        self.tier_bits >> view.tiers == 0 && view.mask.passes(Mask(self.layers))
    }

    #[inline]
    pub fn is_beyond(&self, view: View) -> bool {
        self.tier_bits.trailing_zeros() >= view.tiers
    }

    /// Widens its bounds for one more op.
    #[inline(always)]
    fn cover(&mut self, seat: Seat, newest: Stamp) {
        self.layers |= seat.mask.0;
        self.tier_bits |= 1 << (seat.tier % 8);
        self.newest = newest;
    }

    /// Adds the first `length` bytes of `op` to the opening. There are at most `N`.
    #[inline(always)]
    fn put<const N: usize>(&mut self, op: &[u8], length: usize) {
        let end = self.strides[1] as usize;
        match self.opening.get_mut(end..end + N) {
            Some(room) => room.copy_from_slice(&op[..N]),
            None => self.grow(&op[..N]),
        }
        self.strides[1] = (end + length) as u32;
    }

    /// It takes the transform in parts, which lets a caller's loop keep that in registers.
    #[inline(never)]
    fn put_movement(&mut self, index: u32, [x, y, height]: [u32; 3], rotation: u32, step: Step) {
        let (op, length) =
            write::movement_apart(index, Transform { position: [x, y, height], rotation }, step);
        self.put::<32>(&op, length);
    }

    /// Makes room for an op, and writes it.
    #[cold]
    fn grow(&mut self, op: &[u8]) {
        let (mut larger, end) = (vec![0; (2 * self.opening.len()).max(128)], self.strides[1] as usize);
        larger[..end].copy_from_slice(&self.opening[..end]);
        larger[end..end + op.len()].copy_from_slice(op);
        self.opening = larger.into();
    }

    /// Each stride's entity, and where its op starts and ends.
    #[inline]
    fn each_stride(&self, step: Step, mut visit: impl FnMut(u32, usize, usize)) {
        let [mut at, end] = self.strides.map(|offset| offset as usize);
        while at < end {
            let (index, length) = first_move(&self.opening[at..], step);
            visit(index, at, at + length);
            at += length;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Runs {
    /// By chunk.
    runs: Vec<Run>,
    /// The chunks whose run is open.
    opened: Vec<u32>,
    marks: Grouped<Mark>,
    /// The marked ops in entity order, which is the cheap order in which to read the entities, and then run by run.
    staged: Vec<u8>,
    bytes: Vec<u8>,
    step: Step,
    origins: Option<Origins>,
}

impl Runs {
    pub(super) fn begin(&mut self, step: Step, chunk_size: f32, chunks: usize) {
        self.opened.retain(|&chunk| {
            let run = &mut self.runs[chunk as usize];
            (run.is_open, run.strides[1]) = (run.newest != 0, run.strides[0]);
            (run.marked, run.layers, run.newest, run.tier_bits) = Default::default();
            run.is_open
        });
        self.runs.resize_with(chunks, Run::default);
        self.marks.clear();
        self.staged.clear();
        self.bytes.clear();
        (self.step, self.origins) = (step, step.origins(chunk_size));
    }

    /// Makes sure that the run of an entity's chunk can take ops.
    #[inline]
    pub(super) fn open(&mut self, standing: &Standing) {
        let run = &mut self.runs[standing.chunk as usize];
        if std::mem::replace(&mut run.is_open, true) {
            return;
        }
        run.strides = [0; 2];
        if let Some(origins) = self.origins {
            run.origin = origins.of(standing.cell);
            let (op, length) = write::origin(run.origin);
            run.put::<16>(&op, length);
            run.strides[0] = run.strides[1];
        }
        self.opened.push(standing.chunk);
    }

    #[inline(always)]
    pub(super) fn add_stride(&mut self, index: u32, transform: Transform, seat: Seat, now: Stamp) {
        let run = &mut self.runs[seat.chunk as usize];
        run.cover(seat, now);
        match write::rounded_step(index, transform, run.origin).filter(|_| self.origins.is_some()) {
            Some((op, length)) => run.put::<8>(&op.to_le_bytes(), length),
            None => run.put_movement(index, transform.position, transform.rotation, self.step),
        }
    }

    /// Encodes a plain entity's changes after the horizon as marked ops, its move only if `with_move`.
    #[inline(never)]
    pub(super) fn stage(
        &mut self,
        encoder: &Encoder<'_>,
        index: u32,
        seat: Seat,
        horizon: Stamp,
        with_move: bool,
    ) {
        let published = encoder.published(index);
        if with_move && published.moved > horizon {
            let origin = self.origins.map(|_| self.runs[seat.chunk as usize].origin);
            let short = origin.and_then(|origin| write::rounded_step(index, published.transform, origin));
            self.stage_op(index, seat, published.moved, |out| match short {
                Some((op, length)) => append::<8>(out, &op.to_le_bytes(), length),
                None => write::movement(out, index, published.transform, encoder.step),
            });
        }
        if published.reparented > horizon {
            let record = Record { parent: Some(published.parent), ..Record::update(index) };
            self.stage_op(index, seat, published.reparented, |out| _ = record.write(out, encoder.step));
        }
        if published.written > horizon {
            for stored in encoder.world.components[index as usize].iter() {
                if stored.written > horizon && Access::PUBLIC.reads(encoder.schema, stored.kind) {
                    self.stage_op(index, seat, stored.written, |out| {
                        let mut tail = Record::update(index).write(out, encoder.step);
                        tail.component(encoder.schema, stored.kind, stored.value);
                    });
                }
            }
        }
    }

    #[inline]
    fn stage_op(&mut self, index: u32, seat: Seat, stamp: Stamp, write: impl FnOnce(&mut Vec<u8>)) {
        let (key, start) = (key(seat.tier, index), self.staged.len());
        write(&mut self.staged);
        let length = (self.staged.len() - start) as u32;
        self.marks.push(seat.chunk, Mark { key, stamp, mask: seat.mask, length, start });
        let run = &mut self.runs[seat.chunk as usize];
        run.cover(seat, run.newest.max(stamp));
    }

    /// Lays out each run's marked ops.
    pub(super) fn assemble(&mut self) {
        self.marks.sort();
        for at in 0..self.marks.groups().len() {
            let chunk = self.marks.groups()[at];
            let (marks, run) = (self.marks.get_mut(chunk), &mut self.runs[chunk as usize]);
            // The order in which they were staged breaks ties. A stable sort would allocate.
            marks.sort_unstable_by_key(|mark| (Reverse(mark.stamp), mark.start));
            run.marked[0] = self.bytes.len();
            for mark in marks {
                let staged = std::mem::replace(&mut mark.start, self.bytes.len());
                append::<32>(&mut self.bytes, &self.staged[staged..], mark.length as usize);
                run.oldest = mark.stamp;
            }
            run.marked[1] = self.bytes.len();
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.opened.is_empty()
    }

    /// A chunk's run, if it has anything newer than `acked`.
    #[inline]
    pub fn after(&self, chunk: u32, acked: Stamp) -> Option<&Run> {
        Some(&self.runs[chunk as usize]).filter(|run| run.newest > acked)
    }

    /// Copies all of a run's ops after `acked`.
    #[inline]
    pub fn copy_all(&self, out: &mut Vec<u8>, chunk: u32, run: &Run, acked: Stamp) {
        append::<96>(out, &run.opening, run.strides[1] as usize);
        let [start, end] = run.marked;
        if start != end {
            let stale = || self.marks.get(chunk).iter().find(|mark| mark.stamp <= acked);
            let end = if run.oldest > acked { end } else { stale().map_or(end, |mark| mark.start) };
            append::<32>(out, &self.bytes[start..], end - start);
        }
    }

    /// Copies those of a run's ops after `acked` that a viewer may have, and whose entities pass the test for `strides`, if
    /// there is one, or that for `marked` ops.
    #[inline]
    pub fn copy_some(
        &self,
        out: &mut Vec<u8>,
        chunks: &Chunks,
        view: View,
        acked: Stamp,
        strides: Option<impl Fn(u32) -> bool>,
        marked: impl Fn(u32) -> bool,
    ) {
        let run = &self.runs[view.chunk as usize];
        let (before, within, mut from) = (out.len(), run.is_within(view), 0);
        if !within || strides.is_some() {
            run.each_stride(self.step, |index, start, end| {
                let shown = |standing: &Standing| view.shows(standing.tier(), standing.mask);
                if !(within || shown(chunks.standing(index)))
                    || strides.as_ref().is_some_and(|takes| !takes(index))
                {
                    append::<32>(out, &run.opening[from..], start - from);
                    from = end;
                }
            });
        }
        append::<96>(out, &run.opening[from..], run.strides[1] as usize - from);
        for mark in self.marks_after(view, acked).filter(|mark| marked(index_of(mark.key))) {
            append::<32>(out, &self.bytes[mark.start..], mark.length as usize);
        }
        // An origin with no op after it would tell of something hidden in the chunk.
        if out.len() - before == run.strides[0] as usize {
            out.truncate(before);
        }
    }

    /// Visits the entities with ops after `acked` that a viewer may have, with repeats.
    #[inline]
    pub fn entities(&self, chunks: &Chunks, view: View, acked: Stamp, mut visit: impl FnMut(u32)) {
        let Some(run) = self.after(view.chunk, acked) else { return };
        let within = run.is_within(view);
        run.each_stride(self.step, |index, _, _| {
            if within || view.shows(chunks.standing(index).tier(), chunks.standing(index).mask) {
                visit(index);
            }
        });
        self.marks_after(view, acked).for_each(|mark| visit(index_of(mark.key)));
    }

    #[inline]
    fn marks_after(&self, view: View, acked: Stamp) -> impl Iterator<Item = &Mark> {
        let newer = self.marks.get(view.chunk).iter().take_while(move |mark| mark.stamp > acked);
        newer.filter(move |mark| view.shows(rank_of(mark.key).into(), mark.mask))
    }
}

/// Copies the first `length` bytes of `from`. Most are short, and for those a copy of fixed size is much cheaper.
#[inline(always)]
fn append<const SHORT: usize>(out: &mut Vec<u8>, from: &[u8], length: usize) {
    match from.first_chunk::<SHORT>() {
        Some(block) if length <= SHORT => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&from[..length]),
    }
}
