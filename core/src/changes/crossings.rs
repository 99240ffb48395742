//! This tick's **crossings**: the moves of plain entities into another chunk, encoded once for all sessions.
//!
//! They are kept apart from the strides because some of every view's belong to entities that have only now entered it, and must
//! be left out. Each is complete in itself, so that any can be.

use purview_soa::kernels::{LANES, Patch, patches_within, select};
use purview_soa::{BitSet, Grouped};

use super::Sieve;
use super::view::{Class, View};
use crate::chunks::{Chunks, Standing};
use crate::wire::{Origins, Step, Transform, append, write};

#[derive(Clone, Copy, Debug, Default)]
struct Crossing {
    op: [u8; write::LONGEST_MOVE],
    length: u8,
    place: u8,
    index: u32,
    class: Class,
}

impl Crossing {
    #[inline(always)]
    fn is_shown(&self, view: View<'_>) -> bool {
        view.shows(self.place.into(), self.class)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Crossings {
    /// By the page that they lead into, and then in index order.
    by_page: Grouped<Crossing>,
    /// The cell of each within its page.
    cells: Vec<Patch>,
    /// Of them all.
    class: Class,
    origins: Option<Origins>,
}

impl Crossings {
    pub(super) fn begin(&mut self, origins: Option<Origins>) {
        self.origins = origins;
        self.by_page.clear();
        self.class = Class::NONE;
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        index: u32,
        standing: &Standing,
        chunks: &Chunks,
        transform: Transform,
        step: Step,
    ) {
        let origin = self.origins.map(|origins| origins.of(standing.cell));
        let ((op, length), spot) = (
            write::lone_movement(index, transform, step, origin),
            chunks.sites[standing.chunk as usize].spot,
        );
        let class = Class::of(standing);
        self.by_page
            .push(spot / 64, Crossing { op, length: length as u8, place: spot as u8 % 64, index, class });
        self.class |= class;
    }

    pub(super) fn assemble(&mut self) {
        self.by_page.sort();
        let cell = |crossing: &Crossing| Patch::at([crossing.place % 8, crossing.place / 8]);
        self.by_page.column(&mut self.cells, cell);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_page.groups().is_empty()
    }

    /// Copies a page's crossings that a viewer may have, but for those of the `arriving`. In the `doubtful` places their entities must
    /// also pass a sieve.
    #[inline]
    pub fn copy(
        &self,
        out: &mut Vec<u8>,
        view: View<'_>,
        arriving: &BitSet,
        doubtful: u64,
        sieve: &impl Sieve,
    ) {
        if !self.by_page.has(view.covered.page) {
            return;
        }
        if view.all_of(self.class) & !doubtful == view.covered.places[0] {
            self.copy_if(out, view, arriving, |_| true);
        } else {
            self.copy_if(out, view, arriving, |crossing| {
                crossing.is_shown(view)
                    & (doubtful >> crossing.place & 1 == 0 || sieve.passes(crossing.index))
            });
        }
    }

    #[inline(never)]
    fn copy_if(
        &self,
        out: &mut Vec<u8>,
        view: View<'_>,
        arriving: &BitSet,
        test: impl Fn(&Crossing) -> bool,
    ) {
        self.each(view, |crossing| {
            // Which are taken cannot be predicted, so the others are copied with no length.
            let taken = test(crossing) & !arriving.contains(crossing.index);
            append::<16>(out, &crossing.op, usize::from(crossing.length) * usize::from(taken));
        });
    }

    /// Visits the entities of a page's crossings that a viewer may have, each with its place.
    #[inline]
    pub fn entities(&self, view: View<'_>, mut visit: impl FnMut(u32, usize)) {
        self.each(view, |crossing| {
            if crossing.is_shown(view) {
                visit(crossing.index, crossing.place.into());
            }
        });
    }

    /// Visits a page's crossings in a viewer's outermost square.
    #[inline(always)]
    fn each(&self, view: View<'_>, mut visit: impl FnMut(&Crossing)) {
        let (crossings, cells) =
            (self.by_page.get(view.covered.page), self.by_page.lanes(view.covered.page, &self.cells));
        let fence = view.covered.outermost;
        select(
            crossings.len(),
            |start| patches_within(&cells[start / LANES], fence),
            |at| visit(&crossings[at]),
        );
    }
}
