//! This tick's **strides**: the moves of plain entities within their chunk, encoded once for all sessions.
//!
//! They are most of all changes, and nearly every session takes all that it covers, so they are kept as bare bytes. Each chunk
//! gathers its own on a **tray**. The trays of a page then go end to end on its **sheet**, so that a row of chunks is one copy.

use std::ops::Range;

use purview_soa::ones;

use super::view::{Class, View};
use crate::chunks::{Chunks, Standing};
use crate::wire::write::{self, StepHead};
use crate::wire::{Origins, Step, Transform, append, first_move};

/// Where an entity's strides go, and who may have them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    chunk: u32,
    head: StepHead,
    /// Its [`Class`], in parts, so that a walker fits in half a cache line.
    layers: u32,
    tiers: u8,
    /// If not, they go on no tray.
    pub plain: bool,
}

impl Seat {
    #[inline]
    pub fn of(index: u32, standing: &Standing) -> Self {
        let (Class { layers, tiers }, head) = (Class::of(standing), StepHead::of(index));
        Self { chunk: standing.chunk, head, layers, tiers: tiers as u8, plain: standing.is_plain() }
    }

    #[inline(always)]
    fn class(&self) -> Class {
        Class { layers: self.layers, tiers: self.tiers.into() }
    }
}

#[derive(Debug, Default)]
#[repr(align(64))]
struct Tray {
    /// The op for its origin if it needs one, its strides, and room to spare.
    bytes: Box<[u8]>,
    /// Where the strides start and end.
    start: u32,
    end: u32,
    origin: [i32; 2],
    /// Of the strides on it, and of those that last went on a sheet.
    gathered: Class,
    class: Class,
    spot: u32,
    /// It stays open until a tick has passed in which nothing strode or arrived. No chunk is reused sooner.
    is_open: bool,
    has_arrival: bool,
}

impl Tray {
    /// Adds the first `length` bytes of `op`. There are at most `N`.
    #[inline(always)]
    fn put<const N: usize>(&mut self, op: [u8; N], length: usize) {
        let end = self.end as usize;
        self.end = (end + length) as u32;
        match self.bytes.get_mut(end..end + N) {
            Some(room) => room.copy_from_slice(&op),
            None => self.grow(end, op),
        }
    }

    #[cold]
    #[inline(never)]
    fn grow<const N: usize>(&mut self, end: usize, op: [u8; N]) {
        let mut larger = vec![0; (2 * self.bytes.len()).max(128)];
        larger[..end].copy_from_slice(&self.bytes[..end]);
        larger[end..end + N].copy_from_slice(&op);
        self.bytes = larger.into();
    }
}

/// The trays, lent to a loop.
pub(super) struct Trays<'a>(&'a mut [Tray]);

impl Trays<'_> {
    /// Adds a stride as a rounded step or as an exact one, if it can be one, and tells whether it did.
    #[inline(always)]
    pub fn add_step<const ROUNDED: bool>(&mut self, transform: Transform, seat: &Seat) -> bool {
        let tray = &mut self.0[seat.chunk as usize];
        tray.gathered |= seat.class();
        if ROUNDED {
            seat.head.rounded(transform, tray.origin).map(|(op, length)| tray.put(op, length)).is_some()
        } else {
            seat.head.exact(transform).map(|(op, length)| tray.put(op, length)).is_some()
        }
    }
}

#[derive(Clone, Debug)]
#[repr(C)]
struct Sheet {
    /// A bit for each place that has any stride.
    places: u64,
    class: Class,
    /// Where the bytes of each of those start, and then where the last one's end.
    starts: [u32; 65],
}

impl Sheet {
    const EMPTY: Self = Self { places: 0, class: Class::NONE, starts: [0; 65] };

    /// The bytes from one place up to the first of some others, or else to the end.
    #[inline]
    fn range(&self, from: usize, until: u64) -> Range<usize> {
        self.starts[from] as usize..self.starts[until.trailing_zeros() as usize] as usize
    }
}

#[derive(Debug, Default)]
pub(crate) struct Strides {
    /// By chunk.
    trays: Vec<Tray>,
    /// The chunks whose tray is open.
    open: Vec<u32>,
    /// By page.
    sheets: Vec<Sheet>,
    /// The pages whose sheet has anything.
    written: Vec<u32>,
    bytes: Vec<u8>,
    step: Step,
    origins: Option<Origins>,
}

impl Strides {
    pub(super) fn begin(&mut self, step: Step, origins: Option<Origins>, chunks: &Chunks) {
        self.written.drain(..).for_each(|page| self.sheets[page as usize].places = 0);
        self.trays.resize_with(chunks.sites.len(), Tray::default);
        self.sheets.resize(chunks.lattices.pages.len(), Sheet::EMPTY);
        self.bytes.clear();
        (self.step, self.origins) = (step, origins);
    }

    /// Makes sure that a chunk can take strides, in this tick and the next.
    #[inline]
    pub(super) fn open(&mut self, chunk: u32, chunks: &Chunks) {
        let tray = &mut self.trays[chunk as usize];
        tray.has_arrival = true;
        if std::mem::replace(&mut tray.is_open, true) {
            return;
        }
        let site = &chunks.sites[chunk as usize];
        (tray.spot, tray.end) = (site.spot, 0);
        if let Some(origins) = self.origins {
            tray.origin = origins.of(site.cell);
            let (op, length) = write::origin(tray.origin);
            tray.put(op, length);
        }
        tray.start = tray.end;
        self.open.push(chunk);
    }

    #[inline(always)]
    pub(super) fn trays(&mut self) -> Trays<'_> {
        Trays(&mut self.trays)
    }

    /// Whether a level stride that does not turn is written as a rounded step.
    #[inline]
    pub(super) fn have_origins(&self) -> bool {
        self.origins.is_some()
    }

    /// Adds any stride to its tray, which must be open, and tells whether it is a step.
    #[inline]
    pub(super) fn add(&mut self, index: u32, transform: Transform, seat: &Seat) -> bool {
        let is_step = match self.origins {
            Some(_) => self.trays().add_step::<true>(transform, seat),
            None => !self.step.rounds() && self.trays().add_step::<false>(transform, seat),
        };
        if !is_step {
            let (tray, (op, length)) =
                (&mut self.trays[seat.chunk as usize], write::movement_apart(index, transform, self.step));
            tray.gathered |= seat.class();
            tray.put(op, length);
        }
        is_step
    }

    /// Empties the trays onto the sheets.
    pub(super) fn assemble(&mut self, chunks: &Chunks) {
        self.open.retain(|&chunk| {
            let tray = &mut self.trays[chunk as usize];
            let (page, used) = (tray.spot / 64, tray.end != tray.start);
            if used {
                let sheet = &mut self.sheets[page as usize];
                if sheet.places == 0 {
                    self.written.push(page);
                }
                sheet.places |= 1 << (tray.spot % 64);
            }
            tray.is_open = std::mem::take(&mut tray.has_arrival) || used;
            tray.is_open
        });
        for &page in &self.written {
            let (sheet, page) = (&mut self.sheets[page as usize], &chunks.lattices.pages[page as usize]);
            sheet.class = Class::NONE;
            for place in ones(sheet.places) {
                let tray = &mut self.trays[page.chunk(place) as usize];
                sheet.starts[place] = self.bytes.len() as u32;
                tray.class = std::mem::replace(&mut tray.gathered, Class::NONE);
                sheet.class |= tray.class;
                append::<96>(
                    &mut self.bytes,
                    &tray.bytes,
                    std::mem::replace(&mut tray.end, tray.start) as usize,
                );
            }
            sheet.starts[64] = self.bytes.len() as u32;
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Copies a page's strides that a viewer may have. In the `doubtful` places their entities must also pass a test.
    #[inline]
    pub fn copy(&self, out: &mut Vec<u8>, chunks: &Chunks, view: View<'_>, doubtful: u64, test: &impl Test) {
        let sheet = &self.sheets[view.covered.page as usize];
        let mut left = sheet.places & view.any_of(sheet.class);
        let whole = left & view.all_of(sheet.class) & !doubtful;
        while left != 0 {
            let (first, later) = (left.trailing_zeros() as usize, left ^ left.wrapping_neg());
            if whole >> first & 1 != 0 {
                let stops = sheet.places & later & !whole;
                let range = sheet.range(first, stops);
                append::<192>(out, &self.bytes[range.start..], range.len());
                left &= stops | stops.wrapping_neg();
            } else {
                let doubted = doubtful >> first & 1 != 0;
                self.sift(out, chunks, view, first, doubted.then_some(test));
                left &= later;
            }
        }
    }

    #[inline(never)]
    fn sift(
        &self,
        out: &mut Vec<u8>,
        chunks: &Chunks,
        view: View<'_>,
        place: usize,
        test: Option<&impl Test>,
    ) {
        let (chunk, before, mut from) = (self.of_chunk(chunks, view, place), out.len(), 0);
        if let Some(test) = test {
            chunk.each(|index, _, _| test.prefetch(index));
        }
        if !chunk.all_shown || test.is_some() {
            chunk.each(|index, shown, op| {
                if !shown || test.is_some_and(|test| !test.passes(index)) {
                    if from != op.start {
                        append::<32>(out, &chunk.bytes[from..], op.start - from);
                    }
                    from = op.end;
                }
            });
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
            (&self.sheets[page], &self.trays[chunks.lattices.pages[page].chunk(place) as usize]);
        let range = sheet.range(place, sheet.places & u64::MAX << 1 << place);
        let (bytes, strides) = (&self.bytes[range.start..], tray.start as usize..range.len());
        InChunk {
            bytes,
            strides,
            all_shown: view.shows(place, tray.class),
            chunks,
            view,
            place,
            step: self.step,
        }
    }
}

/// A test of entities that reads memory which is likely to be out of cache.
pub(crate) trait Test {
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
    /// Visits each one's entity, with whether the viewer sees that and where its op is.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(u32, bool, Range<usize>)) {
        let mut at = self.strides.start;
        while at < self.strides.end {
            let (index, length) = first_move(&self.bytes[at..], self.step);
            let shown = self.all_shown || self.view.shows(self.place, Class::of(self.chunks.standing(index)));
            visit(index, shown, at..at + length);
            at += length;
        }
    }
}
