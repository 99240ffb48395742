//! Rates by distance: which of a session's chunks have their turn in a tick, and on which baseline.
//!
//! A chunk's distance gives its period, and its quarter of a page gives its phase, so the far chunks are spread over the ticks.
//! Between its turns nothing of a chunk is read. An entity that comes under another [`Cadence`] gets a debt.

use purview_soa::{BitSet, ones};
use smallvec::SmallVec;

use super::cadence::Cadence;
use super::context::Context;
use super::distance::{Bands, Viewpoints};
use super::history::{Deliveries, History};
use super::ledger::Ledger;
use super::presence::Crosser;
use super::rows::Rows;
use crate::chunks::{PageKey, QUARTERS};
use crate::ids::Stamp;
use crate::interest::{Interest, Row};
use crate::workers::List;

/// Some chunks of one page that are updated in this tick.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Which of the session's pages.
    pub page: usize,
    pub chunks: u64,
    pub baseline: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Rates {
    /// The period of each band of distance after the first, and where its cadences start.
    periods: SmallVec<[(u32, u32); 2]>,
    cadences: Vec<Cadence>,
    /// One for each of the session's pages, or none if there are no rates.
    pages: Vec<(PageKey, Bands)>,
}

impl Rates {
    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        !self.periods.is_empty()
    }

    /// The earliest baseline of any chunk, given that of those which are not slowed.
    #[inline]
    pub(super) fn least_baseline(&self, unslowed: Stamp) -> Stamp {
        self.cadences.iter().fold(unslowed, |least, cadence| least.min(cadence.baseline))
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        purview_soa::prefetch_slice(&self.cadences);
        purview_soa::prefetch_slice(&self.pages);
    }

    #[inline]
    pub(super) fn acknowledge(&mut self, deliveries: Deliveries, now: Stamp) {
        self.cadences.iter_mut().for_each(|cadence| cadence.acknowledge(deliveries, now));
    }

    /// Which cadence a chunk in a band has, or `None` if it is not slowed.
    #[inline]
    fn find(&self, key: PageKey, position: usize, band: usize) -> Option<usize> {
        let &(period, first) = self.periods.get(band.checked_sub(1)?)?;
        Some((first + key.quarter_number(position) % period) as usize)
    }

    #[inline]
    fn get(&self, cadence: Option<usize>, deliveries: Deliveries) -> Cadence {
        cadence.map_or(Cadence::every_tick(deliveries.last), |at| self.cadences[at])
    }

    #[inline]
    pub(super) fn cadence(&self, ledger: &Ledger, row: Row) -> Cadence {
        let subscription = ledger.rows.list[row.subscription as usize];
        let (page, position) = (self.pages.get(subscription.page()), subscription.position());
        self.get(
            page.and_then(|(key, bands)| self.find(*key, position, bands.of(position))),
            ledger.deliveries,
        )
    }

    /// How many ticks lie between the updates of a present entity.
    pub fn period(&self, ledger: &Ledger, row: Row) -> u32 {
        self.cadence(ledger, row).period
    }

    /// Puts every chunk in its band. Gives the present entities whose cadence that changes, each with its history so far.
    pub(super) fn update<'a>(
        &mut self,
        context: &Context<'_>,
        interest: &Interest,
        ledger: &Ledger,
        crossers: &List<'a, Crosser>,
        marks: &mut BitSet,
    ) -> List<'a, (u32, Row, History)> {
        let (scene, arena, &Ledger { ref rows, deliveries, now, .. }) =
            (context.scene, crossers.bump(), ledger);
        let mut changed = List::new_in(arena);
        if !self.are_in_use() && scene.config.rates.is_empty() {
            return changed;
        }
        let old_pages = &*arena.alloc_slice_copy(&self.pages);
        let old_bands = |key: PageKey| {
            old_pages
                .binary_search_by_key(&key, |&(key, _)| key)
                .map_or(Bands::default(), |at| old_pages[at].1)
        };
        let periods = scene.config.rates.iter().map(|&(_, period)| period);
        let replaced = (!periods.clone().eq(self.periods.iter().map(|&(period, _)| period)))
            .then(|| std::mem::replace(self, Self::new(periods, self.least_baseline(deliveries.last), now)));
        self.pages.clear();
        if self.are_in_use() {
            Viewpoints::new(context, interest, arena).assign(rows, &mut self.pages);
        }

        // The history that an entity brings from one chunk and band to another, unless those have one cadence.
        let before = replaced.as_ref().unwrap_or(self);
        let history = |old: Option<usize>, new: Option<usize>, is_edited: bool| {
            (old != new || old.is_some() && (is_edited || replaced.is_some()))
                .then(|| before.get(old, deliveries).history(deliveries, now - 1))
        };
        let new_bands = |page: usize| self.pages.get(page).map_or(Bands::default(), |&(_, bands)| bands);
        for &Crosser { index, row, from, is_edited } in
            crossers.iter().filter(|each| each.row.is_in(&rows.held))
        {
            let (place, to) = (scene.chunks.get(from).site.place, rows.list[row.subscription as usize]);
            let key = scene.chunks.lattice.page(place).key;
            let old = before.find(key, place.position(), old_bands(key).of(place.position()));
            let new = self.find(
                rows.pages[to.page()].set.key,
                to.position(),
                new_bands(to.page()).of(to.position()),
            );
            changed.extend(history(old, new, is_edited).map(|history| (index, row, history)));
        }
        for (at, page) in rows.pages.iter().enumerate() {
            let (key, new) = (page.set.key, new_bands(at));
            let old = old_bands(key);
            for position in
                ones(page.set.chunks & if replaced.is_some() { u64::MAX } else { old.differences(&new) })
            {
                let [old, new] = [
                    before.find(key, position, old.of(position)),
                    self.find(key, position, new.of(position)),
                ];
                let Some(history) = history(old, new, false) else { continue };
                marks.with(crossers.iter().map(|crosser| crosser.index), |crossed| {
                    let stayers = rows.present_in(scene.chunks, page.subscription(1 << position));
                    let stayers = stayers.filter(|&(index, _)| !crossed.contains(index));
                    changed.extend(stayers.map(|(index, row)| (index, row, history)));
                });
            }
        }
        changed.sort_unstable_by_key(|&(index, ..)| index);
        changed
    }

    #[cold]
    fn new(periods: impl Iterator<Item = u32>, baseline: Stamp, now: Stamp) -> Self {
        let mut rates = Self::default();
        for period in periods {
            rates.periods.push((period, rates.cadences.len() as u32));
            rates.cadences.extend((0..period).map(|phase| Cadence::new(period, phase, baseline, now)));
        }
        rates
    }

    /// Lists this tick's turns, page by page.
    #[inline]
    pub(super) fn list_turns(&self, ledger: &Ledger, turns: &mut List<'_, Turn>) {
        let &Ledger { rows: Rows { ref pages, .. }, deliveries, basis, now, .. } = ledger;
        let due = |cadence: &Cadence| {
            cadence
                .is_due(now)
                .then(|| cadence.history(deliveries, now - 1).frame_baseline(deliveries).min(basis))
        };
        let baselines = turns.bump().alloc_slice_fill_iter(self.cadences.iter().map(due));
        for (page, subscribed) in pages.iter().map(|page| page.set.chunks).enumerate() {
            let mut add = |chunks: u64, baseline| {
                turns.extend((chunks != 0).then_some(Turn { page, chunks, baseline }))
            };
            let Some((key, bands)) = self.pages.get(page) else {
                add(subscribed, basis);
                continue;
            };
            add(subscribed & bands.chunks(0), basis);
            for band in 1..=self.periods.len() {
                for chunks in QUARTERS.map(|quarter| subscribed & quarter & bands.chunks(band)) {
                    let cadence =
                        chunks.checked_ilog2().and_then(|position| self.find(*key, position as usize, band));
                    cadence.and_then(|at| baselines[at]).inspect(|&baseline| add(chunks, baseline));
                }
            }
        }
    }
}
