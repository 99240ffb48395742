//! Each chunk's recent changes other than this tick's moves, encoded once for all sessions.
//!
//! A **run** has one op for each changed part of each plain entity, newest first, so that a session takes the prefix that is
//! newer than its ack. Each op has a **mark** that says what it is.

use std::cmp::Reverse;

use purview_soa::{BitSet, Grouped, ones};

use super::view::{Class, View};
use super::{Access, Encoder};
use crate::chunks::{Chunks, Standing};
use crate::ids::Stamp;
use crate::wire::write::{self, Record, StepHead};
use crate::wire::{Origins, append};

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    index: u32,
    stamp: Stamp,
    class: Class,
    length: u32,
    /// Whether it needs the chunk's origin before it.
    is_step: bool,
    /// Where its bytes are. Until the run is assembled that is in the staging buffer.
    start: usize,
}

impl Mark {
    #[inline]
    fn end(&self) -> usize {
        self.start + self.length as usize
    }
}

/// One chunk's run, with bounds that usually spare a look at its marks.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Run {
    start: usize,
    end: usize,
    class: Class,
    newest: Stamp,
    oldest: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Runs {
    /// By chunk, and out of date for those that have none.
    runs: Vec<Run>,
    /// The spots of those that have one.
    spots: BitSet,
    /// Of them all.
    class: Class,
    marks: Grouped<Mark>,
    /// The ops in entity order, which is the cheap order in which to read the entities, and then run by run.
    staged: Vec<u8>,
    bytes: Vec<u8>,
    origins: Option<Origins>,
}

impl Runs {
    pub(super) fn begin(&mut self, origins: Option<Origins>, chunks: &Chunks) {
        self.runs.resize(chunks.sites.len(), Run::default());
        self.spots.clear();
        self.class = Class::NONE;
        self.marks.clear();
        self.staged.clear();
        self.bytes.clear();
        self.origins = origins;
    }

    /// Encodes a plain entity's changes after the horizon, but for a move in this tick.
    #[inline(never)]
    pub(super) fn stage(&mut self, encoder: &Encoder<'_>, index: u32, standing: &Standing, horizon: Stamp) {
        let (published, origins) = (encoder.published(index), self.origins);
        let mut stage = |stamp: Stamp, is_step: bool, write: &dyn Fn(&mut Vec<u8>)| {
            let start = self.staged.len();
            write(&mut self.staged);
            let (class, length) = (Class::of(standing), (self.staged.len() - start) as u32);
            self.marks.push(standing.chunk, Mark { index, stamp, class, length, is_step, start });
        };
        if (horizon + 1..encoder.world.now).contains(&published.moved) {
            match origins.and_then(|origins| {
                StepHead::of(index).rounded(published.transform, origins.of(standing.cell))
            }) {
                Some((op, length)) => stage(published.moved, true, &|out| append::<8>(out, &op, length)),
                None => stage(published.moved, false, &|out| {
                    write::movement(out, index, published.transform, encoder.step)
                }),
            }
        }
        if published.reparented > horizon {
            let record = Record { parent: Some(published.parent), ..Record::update(index) };
            stage(published.reparented, false, &|out| _ = record.write(out, encoder.step));
        }
        if published.written > horizon {
            for stored in encoder.world.components[index as usize].iter() {
                if stored.written > horizon && Access::PUBLIC.reads(encoder.schema, stored.kind) {
                    stage(stored.written, false, &|out| {
                        let mut tail = Record::update(index).write(out, encoder.step);
                        tail.component(encoder.schema, stored.kind, stored.value);
                    });
                }
            }
        }
    }

    /// Lays out each run.
    pub(super) fn assemble(&mut self, chunks: &Chunks) {
        self.marks.sort();
        self.marks.groups().iter().for_each(|&chunk| self.spots.insert(chunks.sites[chunk as usize].spot));
        // Neighbours' bytes then share cache lines.
        for chunk in self.spots.iter().map(|spot| chunks.lattices.chunk(spot)) {
            let marks = self.marks.get_mut(chunk);
            // The order in which they were staged breaks ties. A stable sort would allocate.
            marks.sort_unstable_by_key(|mark| (Reverse(mark.stamp), mark.start));
            let (mut run, mut origins) = (Run { start: self.bytes.len(), ..Run::default() }, self.origins);
            for mark in marks {
                put_origin(&mut self.bytes, &mut origins, mark, chunks, chunk);
                let staged = std::mem::replace(&mut mark.start, self.bytes.len());
                append::<32>(&mut self.bytes, &self.staged[staged..], mark.length as usize);
                run.class |= mark.class;
                (run.newest, run.oldest) = (run.newest.max(mark.stamp), mark.stamp);
            }
            self.class |= run.class;
            self.runs[chunk as usize] = Run { end: self.bytes.len(), ..run };
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Copies a page's ops after `acked` that a viewer may have. In the `doubtful` places their entities must also pass a test.
    #[inline]
    pub fn copy(
        &self,
        out: &mut Vec<u8>,
        chunks: &Chunks,
        view: View<'_>,
        acked: Stamp,
        doubtful: u64,
        takes: impl Fn(u32, usize) -> bool,
    ) {
        self.each_run(chunks, view, acked, |place, chunk, run| {
            if view.shows(place, run.class) && doubtful >> place & 1 == 0 {
                let end = if run.oldest > acked {
                    Some(run.end)
                } else {
                    self.marks_after(chunk, acked).last().map(Mark::end)
                };
                return append::<32>(out, &self.bytes[run.start..], end.map_or(0, |end| end - run.start));
            }
            let mut origins = self.origins;
            for mark in self.marks_after(chunk, acked) {
                if view.shows(place, mark.class) && takes(mark.index, place) {
                    put_origin(out, &mut origins, mark, chunks, chunk);
                    append::<32>(out, &self.bytes[mark.start..], mark.length as usize);
                }
            }
        });
    }

    /// Visits the entities of a page's ops after `acked` that a viewer may have, each with its place, and with repeats.
    #[inline]
    pub fn entities(&self, chunks: &Chunks, view: View<'_>, acked: Stamp, mut visit: impl FnMut(u32, usize)) {
        self.each_run(chunks, view, acked, |place, chunk, _| {
            let shown = self.marks_after(chunk, acked).filter(|mark| view.shows(place, mark.class));
            shown.for_each(|mark| visit(mark.index, place));
        });
    }

    /// Visits the place and the chunk of each run that may have something for a viewer.
    #[inline(always)]
    fn each_run(
        &self,
        chunks: &Chunks,
        view: View<'_>,
        acked: Stamp,
        mut visit: impl FnMut(usize, u32, &Run),
    ) {
        let page = &chunks.lattices.pages[view.covered.page as usize];
        for place in ones(self.spots.word(view.covered.page) & view.any_of(self.class)) {
            let run = &self.runs[page.chunk(place) as usize];
            if run.newest > acked && view.any_of(run.class) >> place & 1 != 0 {
                visit(place, page.chunk(place), run);
            }
        }
    }

    #[inline]
    fn marks_after(&self, chunk: u32, acked: Stamp) -> impl Iterator<Item = &Mark> {
        self.marks.get(chunk).iter().take_while(move |mark| mark.stamp > acked)
    }
}

/// Writes a chunk's origin before the first op that needs it, and no sooner, which could tell of one that is hidden.
#[inline(always)]
fn put_origin(out: &mut Vec<u8>, unwritten: &mut Option<Origins>, mark: &Mark, chunks: &Chunks, chunk: u32) {
    if let Some(origins) = unwritten.take_if(|_| mark.is_step) {
        let (op, length) = write::origin(origins.of(chunks.sites[chunk as usize].cell));
        append::<16>(out, &op, length);
    }
}
