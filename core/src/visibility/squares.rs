//! A viewer's squares, and the trigger that compares them with the last tick's.

use purview_soa::kernels::{Fence, Rect};
use purview_soa::ones;

use super::eye::{Eye, Window};
use super::{Findings, Scene, Tiers};
use crate::Config;
use crate::changes::Covered;
use crate::chunks::{Among, Page, Standing, frame_order};
use crate::geometry::{Cell, NO_CELLS, Point, common, contains, square};
use crate::senses::TIERS;

/// The chunks in view on one anchor, by tier. Each square lies within the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Squares {
    enter: [Rect; TIERS],
    /// With the margin.
    stay: [Rect; TIERS],
}

#[inline]
fn tiers_within(squares: &[Rect; TIERS], cell: Cell) -> usize {
    if contains(&squares[TIERS - 1], cell) {
        TIERS
    } else {
        squares.iter().take_while(|rect| contains(rect, cell)).count()
    }
}

impl Squares {
    pub const NONE: Self = Self { enter: [NO_CELLS; TIERS], stay: [NO_CELLS; TIERS] };

    #[inline]
    pub fn around(centre: Point, halves: &[f32; TIERS], config: &Config) -> Self {
        let squares = |margin: f32| {
            let mut squares = [square(centre, halves[0] + margin, config.chunk_size); TIERS];
            for tier in 1..TIERS {
                let same = halves[tier] == halves[tier - 1];
                squares[tier] = if same {
                    squares[tier - 1]
                } else {
                    square(centre, halves[tier] + margin, config.chunk_size)
                };
            }
            squares
        };
        let enter = squares(0.0);
        Self { enter, stay: if config.margin == 0.0 { enter } else { squares(config.margin) } }
    }

    /// A tier's square without the margin, and with it.
    #[inline]
    pub fn of(&self, tier: usize) -> (&Rect, &Rect) {
        (&self.enter[tier], &self.stay[tier])
    }

    /// How many tiers of a chunk are in view without the margin.
    #[inline]
    pub fn tiers(&self, cell: Cell) -> usize {
        tiers_within(&self.enter, cell)
    }

    /// Whether an entity's own chunk is in its tier's square without the margin.
    #[inline]
    pub fn admits(&self, standing: &Standing) -> bool {
        contains(&self.enter[standing.tier()], standing.cell)
    }

    /// What they cover of a page without the margin, given its places in the outermost.
    #[inline]
    fn covered(&self, page: &Page, outermost: u64) -> Covered {
        let (mut places, mut last) = ([0; TIERS], (self.outermost(), outermost));
        for (places, &rect) in places.iter_mut().zip(&self.enter) {
            if rect != last.0 {
                last = (rect, page.within(rect, Among::All));
            }
            *places = last.1;
        }
        Covered { page: page.number, places, outermost: Fence::around(self.enter[0], page.corner) }
    }

    /// The square that holds all the others.
    #[inline]
    pub fn outermost(&self) -> Rect {
        self.stay[0]
    }
}

impl Eye {
    /// Finds the suspects in and between the last tick's windows and these.
    #[inline]
    pub(super) fn compare_squares(
        &self,
        scene: Scene<'_>,
        windows: &[Window],
        number: usize,
        backlog: Rect,
        found: &mut Findings<'_>,
    ) {
        for window in windows {
            let old = self.window(window.anchor).map_or(&Squares::NONE, |old| &old.squares);
            Comparison { scene, eye: self, number, backlog, old, new: &window.squares }
                .run(window.anchor, found);
        }
        for old in &self.windows {
            if windows.binary_search_by_key(&old.anchor, |window| window.anchor).is_err() {
                Comparison { scene, eye: self, number, backlog, old: &old.squares, new: &Squares::NONE }
                    .run(old.anchor, found);
            }
        }
    }
}

struct Comparison<'a> {
    scene: Scene<'a>,
    eye: &'a Eye,
    number: usize,
    backlog: Rect,
    old: &'a Squares,
    new: &'a Squares,
}

impl Comparison<'_> {
    fn run(&self, anchor: u32, found: &mut Findings<'_>) {
        let (chunks, same) = (self.scene.chunks, self.old == self.new);
        let covers = found.lists_covered_by(self.number);
        if !chunks.any_listed || (same && !covers && chunks.stirred.in_chunks.is_empty()) {
            return;
        }
        let Some(lattice) = chunks.lattices.of(anchor) else { return };
        let (before, now) = (self.old.outermost(), self.new.outermost());
        let first = found.covered.len();
        let in_order = lattice.pages_in(now, &mut |page| {
            let places = page.within(now, Among::All);
            if before == now {
                self.stirs(page, found);
            }
            if !same {
                self.tiers(page, places, found);
            }
            if covers {
                found.covered.push(self.new.covered(page, places));
            }
        });
        if !in_order {
            let pages = &chunks.lattices.pages;
            found.covered[first..]
                .sort_unstable_by_key(|covered| frame_order(pages[covered.page as usize].corner));
        }
        if before != now {
            lattice.pages_in(before, &mut |page| {
                self.stirs(page, found);
                self.tiers(page, page.within(before, Among::All) & !page.within(now, Among::All), found);
            });
        }
    }

    /// What has come, gone or changed in the chunks of a page that were in view. A crossing well inside the view changes nothing,
    /// unless the entity was still waiting.
    #[inline]
    fn stirs(&self, page: &Page, found: &mut Findings<'_>) {
        let stirs = &self.scene.chunks.stirred.in_chunks;
        if stirs.any_in(page.number) {
            let calm = common(self.old.enter[TIERS - 1], self.new.enter[TIERS - 1]);
            let fence = |rect: Rect| Fence::around(rect, page.corner);
            let backlog = (self.backlog != NO_CELLS).then(|| fence(self.backlog));
            stirs.each(page.number, fence(self.old.outermost()), fence(calm), backlog, |index| {
                found.stirred.push(index)
            });
        }
    }

    /// The tiers of some chunks that have come into the squares, or have gone from them.
    #[inline(never)]
    fn tiers(&self, page: &Page, places: u64, found: &mut Findings<'_>) {
        let steady = page.within(self.old.enter[TIERS - 1], Among::All)
            & page.within(self.new.enter[TIERS - 1], Among::All);
        ones(places & !steady).for_each(|place| self.tiers_of(page.chunk(place), page.cell(place), found));
    }

    fn tiers_of(&self, chunk: u32, cell: Cell, found: &mut Findings<'_>) {
        let enter = [self.old.tiers(cell), self.new.tiers(cell)];
        let stay = [tiers_within(&self.old.stay, cell), tiers_within(&self.new.stay, cell)];
        if enter[0] == enter[1] && stay[0] == stay[1] {
            return;
        }
        let (chunks, mut suspect) = (self.scene.chunks, |index| found.suspects.push(index));
        chunks.guests(chunk).passing(self.eye.mask, &mut suspect);
        let tiers = |from: usize, to: usize| Tiers { eye: self.number, chunk, from, to };
        if enter[1] < enter[0].min(stay[1]) {
            tiers(enter[1], enter[0].min(stay[1])).members(chunks).passing(self.eye.mask, &mut suspect);
        }
        if stay[1] < stay[0] {
            found.closed.push(tiers(stay[1], stay[0]));
        }
        if enter[1] > enter[0] {
            found.opened.push(tiers(enter[0], enter[1]));
        }
    }
}
