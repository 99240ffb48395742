//! This tick's **strides**: the moves of plain entities within their chunk, encoded once for all sessions.
//!
//! They are most of all changes, and nearly every session takes all that it covers, so they are kept as bare bytes. Those of a
//! page of chunks go end to end on its **sheet**, so that a row of chunks is one copy.

use std::ops::Range;

use bumpalo::Bump;
use purview_soa::ones;

use super::trays::Trays;
use super::view::{Class, View};
use crate::chunks::Chunks;
use crate::ids::Stamp;
use crate::wire::{Copied, Origins, Step, append, extended, first_move};
use crate::workers::List;

#[derive(Clone, Debug)]
#[repr(C)]
struct Sheet {
    /// A bit for each place that has any stride.
    places: u64,
    class: Class,
    /// Where its row of [`Strides::sums`] is, if it has one.
    sums: Option<u32>,
    /// Where the bytes of each of those start, and then where the last one's end.
    starts: [u32; 65],
}

impl Sheet {
    const EMPTY: Self = Self { places: 0, class: Class::NONE, sums: None, starts: [0; 65] };

    fn sum(&self, bytes: &[u8]) -> [u32; 65] {
        let mut sums = [0; 65];
        for place in ones(self.places) {
            let later = self.after(place);
            sums[later.trailing_zeros() as usize] = extended(sums[place], &bytes[self.range(place, later)]);
        }
        sums
    }

    /// Its places after one.
    #[inline]
    fn after(&self, place: usize) -> u64 {
        self.places & u64::MAX << 1 << place
    }

    /// The bytes from one place up to the first of some others, or else to the end.
    #[inline]
    fn range(&self, from: usize, until: u64) -> Range<usize> {
        self.starts[from] as usize..self.starts[until.trailing_zeros() as usize] as usize
    }
}

#[derive(Debug, Default)]
pub(crate) struct Strides {
    pub(super) trays: Trays,
    /// By page.
    sheets: Vec<Sheet>,
    /// The pages whose sheet has anything.
    written: Vec<u32>,
    bytes: Vec<u8>,
    /// For each crowded sheet, the checksums of its bytes up to each of its starts.
    sums: Vec<[u32; 65]>,
}

impl Strides {
    pub(super) fn begin(&mut self, step: Step, origins: Option<Origins>, chunks: &Chunks) {
        self.written.drain(..).for_each(|page| self.sheets[page as usize].places = 0);
        self.trays.begin(step, origins, chunks);
        self.sheets.resize(chunks.lattices.pages.len(), Sheet::EMPTY);
        self.bytes.clear();
        self.sums.clear();
    }

    /// Empties the trays onto the sheets. If frames are sent `as_written`, it reads the crowded ones for their checksums.
    pub(super) fn assemble(&mut self, now: Stamp, chunks: &Chunks, as_written: bool) {
        self.trays.end_tick(now, chunks, |spot| {
            let sheet = &mut self.sheets[spot as usize / 64];
            if sheet.places == 0 {
                self.written.push(spot / 64);
            }
            sheet.places |= 1 << (spot % 64);
        });
        for &page in &self.written {
            let (sheet, page) = (&mut self.sheets[page as usize], &chunks.lattices.pages[page as usize]);
            let start = self.bytes.len();
            sheet.class = Class::NONE;
            for place in ones(sheet.places) {
                let (class, bytes, length) = self.trays.take(page.chunk(place));
                sheet.starts[place] = self.bytes.len() as u32;
                sheet.class |= class;
                append::<96>(&mut self.bytes, bytes, length);
            }
            sheet.starts[64] = self.bytes.len() as u32;
            let crowded =
                self.bytes.len() - start >= Copied::SHORTEST / 2 * sheet.places.count_ones() as usize;
            sheet.sums = (as_written && crowded).then(|| {
                self.sums.push(sheet.sum(&self.bytes));
                self.sums.len() as u32 - 1
            });
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Copies a page's strides that a viewer may have. In the `doubtful` places their entities must also pass a sieve.
    #[inline]
    pub fn copy(
        &self,
        out: &mut Vec<u8>,
        copied: &mut List<'_, Copied>,
        chunks: &Chunks,
        view: View<'_>,
        doubtful: u64,
        sieve: &impl Sieve,
    ) {
        let sheet = &self.sheets[view.covered.page as usize];
        let mut left = sheet.places & view.any_of(sheet.class);
        let whole = left & view.all_of(sheet.class) & !doubtful;
        while left != 0 {
            let (first, later) = (left.trailing_zeros() as usize, left ^ left.wrapping_neg());
            if whole >> first & 1 != 0 {
                let stops = sheet.places & later & !whole;
                let range = sheet.range(first, stops);
                if let Some(sums) = sheet.sums.filter(|_| range.len() >= Copied::SHORTEST) {
                    let sums =
                        [first, stops.trailing_zeros() as usize].map(|place| self.sums[sums as usize][place]);
                    copied.push(Copied { range: out.len()..out.len() + range.len(), sums });
                }
                append::<192>(out, &self.bytes[range.start..], range.len());
                left &= stops | stops.wrapping_neg();
            } else {
                let doubted = doubtful >> first & 1 != 0;
                self.sift(out, copied.bump(), chunks, view, first, doubted.then_some(sieve));
                left &= later;
            }
        }
    }

    #[inline(never)]
    fn sift(
        &self,
        out: &mut Vec<u8>,
        arena: &Bump,
        chunks: &Chunks,
        view: View<'_>,
        place: usize,
        sieve: Option<&impl Sieve>,
    ) {
        let (chunk, before, mut from) = (self.of_chunk(chunks, view, place), out.len(), 0);
        if !chunk.all_shown || sieve.is_some() {
            let mut ops = List::with_capacity_in(chunk.strides.len() / 4, arena);
            chunk.each(|index, shown, end| {
                sieve.inspect(|sieve| sieve.prefetch(index));
                ops.push((index, shown, end));
            });
            let mut start = chunk.strides.start;
            for &(index, shown, end) in &ops {
                if !shown || sieve.is_some_and(|sieve| !sieve.passes(index)) {
                    if from != start {
                        append::<32>(out, &chunk.bytes[from..], start - from);
                    }
                    from = end;
                }
                start = end;
            }
        }
        append::<96>(out, &chunk.bytes[from..], chunk.strides.end - from);
        // An origin with no op after it would tell of something hidden in the chunk.
        if out.len() - before == chunk.strides.start {
            out.truncate(before);
        }
    }

    /// Visits the entities of a page's strides that a viewer may have, each with its place.
    #[inline]
    pub fn entities(&self, chunks: &Chunks, view: View<'_>, mut visit: impl FnMut(u32, usize)) {
        let sheet = &self.sheets[view.covered.page as usize];
        for place in ones(sheet.places & view.any_of(sheet.class)) {
            self.of_chunk(chunks, view, place).each(|index, shown, _| {
                if shown {
                    visit(index, place);
                }
            });
        }
    }

    #[inline(always)]
    fn of_chunk<'a>(&'a self, chunks: &'a Chunks, view: View<'a>, place: usize) -> InChunk<'a> {
        let page = view.covered.page as usize;
        let (sheet, tray) =
            (&self.sheets[page], &self.trays.trays[chunks.lattices.pages[page].chunk(place) as usize]);
        let range = sheet.range(place, sheet.after(place));
        let (bytes, strides) = (&self.bytes[range.start..], tray.origin_length.into()..range.len());
        InChunk {
            bytes,
            strides,
            all_shown: view.shows(place, tray.class),
            chunks,
            view,
            place,
            step: self.trays.step,
        }
    }
}

/// A test of entities that reads memory which is likely to be out of cache.
pub(crate) trait Sieve {
    fn prefetch(&self, index: u32);
    fn passes(&self, index: u32) -> bool;
}

/// One chunk's strides, as one viewer sees them.
struct InChunk<'a> {
    /// From its origin on.
    bytes: &'a [u8],
    strides: Range<usize>,
    all_shown: bool,
    chunks: &'a Chunks,
    view: View<'a>,
    place: usize,
    step: Step,
}

impl InChunk<'_> {
    /// Visits each one's entity, with whether the viewer sees that and where its op ends.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(u32, bool, usize)) {
        let mut at = self.strides.start;
        while at < self.strides.end {
            let (index, length) = first_move(&self.bytes[at..], self.step);
            let shown = self.all_shown || self.view.shows(self.place, Class::of(self.chunks.standing(index)));
            at += length;
            visit(index, shown, at);
        }
    }
}
