//! Rates by distance: which of a session's chunks are due in a tick, and on which baseline.
//!
//! A chunk's distance gives its period, and its quarter of a page gives its phase, so the far chunks are spread over the ticks.
//! Each chunk with a present entity has a [`History`] of its turns. Between them nothing of it is read, so a byte budget can pass
//! it over at no cost. Chunks with no present entity have none, since whether they exist is a secret.

use purview_soa::ones;
use smallvec::SmallVec;

use super::context::Context;
use super::distance::{Bands, Viewpoints};
use super::history::History;
use super::ledger::Ledger;
use super::presence::Crosser;
use crate::chunks::{PageKey, QUARTERS};
use crate::ids::Stamp;
use crate::interest::{Interest, Row};
use crate::limits;
use crate::workers::List;

/// A chunk is due in every tick while the client has acknowledged none of its turns for so many periods. Otherwise a link that
/// loses every third frame could lose them all.
const UNACKED_PERIODS: u32 = 3;

/// Some chunks of one page that are updated in this tick.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Which of the session's pages.
    pub page: usize,
    pub chunks: u64,
    pub baseline: Stamp,
}

/// The turn of one chunk, which a byte budget may pass over.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub turn: Turn,
    pub period: u32,
    /// The ticks since its last turn.
    pub age: Stamp,
}

#[derive(Clone, Copy, Debug)]
struct Page {
    key: PageKey,
    bands: Bands,
    /// The chunks that have a history, and where the first is. They are in the order of their positions.
    chunks: u64,
    first: usize,
}

impl Page {
    #[inline]
    fn find(&self, position: usize) -> Option<usize> {
        let earlier = self.chunks & !(u64::MAX << position);
        (self.chunks >> position & 1 != 0).then(|| self.first + earlier.count_ones() as usize)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Rates {
    /// The period of each band of distance, or none if there are no rates.
    periods: SmallVec<[u32; 4]>,
    /// One for each of the session's pages, while there are rates.
    pages: Vec<Page>,
    histories: Vec<History>,
    /// The earliest baseline among those, if there are any.
    least_baseline: Option<Stamp>,
}

impl Rates {
    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        !self.periods.is_empty()
    }

    /// A baseline that every chunk has, given that of a chunk which every frame has updated.
    #[inline]
    pub(super) fn least_baseline(&self, acked: Stamp) -> Stamp {
        self.least_baseline.map_or(acked, |least| least.min(acked))
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        purview_soa::prefetch_slice(&self.pages);
        purview_soa::prefetch_slice(&self.histories);
    }

    /// The turns that a row's chunk has had before this tick.
    #[inline]
    pub(super) fn history(&self, ledger: &Ledger, row: Row) -> History {
        let subscription = ledger.rows.list[row.subscription as usize];
        let at = self.pages.get(subscription.page()).and_then(|page| page.find(subscription.position()));
        at.map_or_else(|| History::of_every_frame(ledger.deliveries, ledger.now), |at| self.histories[at])
    }

    /// How many ticks lie between the updates of a present entity.
    #[inline]
    pub fn period(&self, ledger: &Ledger, row: Row) -> u32 {
        let subscription = ledger.rows.list[row.subscription as usize];
        self.pages
            .get(subscription.page())
            .map_or(1, |page| self.periods[page.bands.of(subscription.position())])
    }

    /// Takes the acks, and puts every chunk in its band. Gives the present entities that their chunk's history no longer fits,
    /// each with its own.
    pub(super) fn update<'a>(
        &mut self,
        context: &Context<'_>,
        interest: &Interest,
        ledger: &Ledger,
        crossers: &List<'a, Crosser>,
    ) -> List<'a, (u32, Row, History)> {
        let (Context { scene, encoder, .. }, arena) = (*context, crossers.bump());
        let (rates, rows, was_in_use) = (&scene.config.rates, &ledger.rows, self.are_in_use());
        self.histories.iter_mut().for_each(|history| history.acknowledge(ledger.deliveries));
        let (old_pages, old_histories) =
            (&*arena.alloc_slice_copy(&self.pages), &*arena.alloc_slice_copy(&self.histories));
        let old_page =
            |key| old_pages.binary_search_by_key(&key, |page| page.key).ok().map(|at| &old_pages[at]);
        let fresh = History::of_every_frame(ledger.deliveries, ledger.now);
        let old_history = |page: Option<&Page>, position| {
            page.and_then(|page| page.find(position)).map_or(fresh, |at| old_histories[at])
        };

        self.periods.clear();
        self.pages.clear();
        self.histories.clear();
        if !rates.is_empty() {
            self.periods.extend([1].into_iter().chain(rates.iter().map(|&(_, period)| period)));
            let bands = Viewpoints::new(context, interest, arena).assign(rows);
            for (page, &bands) in rows.pages.iter().zip(&bands) {
                let (key, chunks, old) = (page.set.key, rows.with_present(page), old_page(page.set.key));
                self.pages.push(Page { key, bands, chunks, first: self.histories.len() });
                match old.filter(|old| old.chunks == chunks) {
                    Some(old) => {
                        self.histories.extend(&old_histories[old.first..][..chunks.count_ones() as usize])
                    }
                    None => self.histories.extend(ones(chunks).map(|position| old_history(old, position))),
                }
            }
        }
        self.least_baseline = self.histories.iter().map(|history| history.baseline).min();

        let mut strays = List::new_in(arena);
        for &Crosser { index, row, from, is_edited } in
            crossers.iter().filter(|each| each.row.is_in(&rows.held))
        {
            let place = scene.chunks.get(from).site.place;
            let own = old_history(old_page(scene.chunks.lattice.page(place).key), place.position());
            let chunks = self.history(ledger, row);
            let needs_no_history = |baseline: Stamp| {
                let access = rows.access(&scene.world.classes, row);
                own.sent >= chunks.sent && encoder.only_moves(index, baseline, access)
                    || encoder.changed(index, access) <= baseline
            };
            // What it did before its entry was hidden, and must make no difference.
            let entered = || ledger.entries.after(own.baseline).find(|&(other, _)| other == index);
            let is_stray = is_edited
                || was_in_use != self.are_in_use()
                || !(own.covers(&chunks)
                    || needs_no_history(own.baseline)
                    || entered().is_some_and(|(_, stamp)| needs_no_history(stamp)));
            strays.extend(is_stray.then_some((index, row, own)));
        }
        if was_in_use != self.are_in_use() {
            for (at, subscription) in rows.list.iter().enumerate() {
                let own =
                    old_history(old_page(rows.pages[subscription.page()].set.key), subscription.position());
                let is_stray = |&(index, _): &(u32, Row)| {
                    !own.covers(&fresh) || encoder.record(index).reparented > own.baseline
                };
                strays.extend(
                    rows.in_set(scene.chunks, at, &rows.held)
                        .filter(is_stray)
                        .map(|(index, row)| (index, row, own)),
                );
            }
        }
        // A crosser's first mention is the one that counts.
        strays.sort_by_key(|&(index, ..)| index);
        strays
    }

    /// Lists the turns of the chunks that are due, page by page. With `offers`, those that have no pinned entity go there instead.
    #[inline]
    pub(super) fn list_turns(
        &self,
        ledger: &Ledger,
        turns: &mut List<'_, Turn>,
        mut offers: Option<&mut List<'_, Offer>>,
    ) {
        let &Ledger { ref rows, deliveries, basis, now, .. } = ledger;
        if !self.are_in_use() {
            let all = rows.pages.iter().enumerate();
            return turns.extend(all.map(|(page, each)| Turn {
                page,
                chunks: each.set.chunks,
                baseline: basis,
            }));
        }
        for (at, (page, subscribed)) in self.pages.iter().zip(&rows.pages).enumerate() {
            let (first_turn, periods, in_phase) =
                (turns.len(), self.periods_in(page), self.in_phase(page, now));
            for (position, history) in ones(page.chunks).zip(&self.histories[page.first..]) {
                let (period, age, chunks) = (u32::from(periods[position]), now - history.sent, 1 << position);
                if in_phase & chunks == 0
                    && age < period
                    && deliveries.last - history.baseline <= UNACKED_PERIODS * period
                {
                    continue;
                }
                let turn = Turn { page: at, chunks, baseline: history.frame_baseline(deliveries).min(basis) };
                if let Some(offers) = offers.as_mut().filter(|_| subscribed.pinned & chunks == 0) {
                    offers.push(Offer { turn, period, age });
                } else if let Some(alike) =
                    turns[first_turn..].iter_mut().find(|each| each.baseline == turn.baseline)
                {
                    alike.chunks |= chunks;
                } else {
                    turns.push(turn);
                }
            }
        }
    }

    /// The period of each chunk that has a history.
    #[inline]
    fn periods_in(&self, page: &Page) -> [u8; 64] {
        const { assert!(limits::PERIOD <= u8::MAX as u32) };
        let mut periods = [self.periods[self.periods.len() - 1] as u8; 64];
        for (band, &period) in self.periods[..self.periods.len() - 1].iter().enumerate() {
            ones(page.chunks & page.bands.chunks(band)).for_each(|position| periods[position] = period as u8);
        }
        periods
    }

    /// The chunks of a page whose phase a tick has.
    #[inline]
    fn in_phase(&self, page: &Page, now: Stamp) -> u64 {
        let mut chunks = page.bands.chunks(0);
        for quarter in QUARTERS.into_iter().filter(|quarter| page.chunks & quarter != 0) {
            let ticks = now.wrapping_add(page.key.quarter_number(quarter.ilog2() as usize));
            for (band, &period) in self.periods.iter().enumerate().skip(1) {
                chunks |= if ticks.is_multiple_of(period) { quarter & page.bands.chunks(band) } else { 0 };
            }
        }
        chunks
    }

    /// Notes the chunks, by page, that this tick's frame has brought up to date.
    #[inline]
    pub(super) fn carry(&mut self, updated: &[u64], now: Stamp) {
        for (page, &updated) in self.pages.iter().zip(updated) {
            let all = ones(page.chunks).zip(&mut self.histories[page.first..]);
            all.filter(|(position, _)| updated >> position & 1 != 0)
                .for_each(|(_, history)| history.carry(now));
        }
    }
}
