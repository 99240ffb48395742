//! Keeps the entities that wait to enter, and gives the overdue their turn.
//!
//! What waits is a bit in its chunk, so a view of any size waits at the cost of its chunks. To keep any entity from waiting for
//! ever behind later arrivals, a session takes note of all that are waiting. Once those are overdue they go first in every
//! other tick, and when none of them is left it takes note again.

use super::gate::Gate;
use super::round::Round;
use super::rows::{Rows, offered};
use crate::chunks::{ANCHORS, Chunks};
use crate::ids::Stamp;
use crate::workers::List;

/// How many ticks after the session took note of an entity it is overdue.
const OVERDUE: Stamp = 30;

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// When the session took note of the entities that are still noted, if any are.
    noted_at: Option<Stamp>,
    /// Whether the overdue went first in the last tick that admitted anything.
    overdue_went_first: bool,
    /// That tick.
    admitted_at: Stamp,
}

impl Queue {
    /// Whether something is overdue, nothing has been admitted for as long, and any entries in flight are free ones.
    #[inline]
    pub fn is_starved(&self, now: Stamp, basis: Stamp) -> bool {
        self.noted_at.is_some_and(|noted| now - noted.max(self.admitted_at) >= OVERDUE)
            && self.admitted_at <= basis
    }

    /// Admits what the gate's allowance permits.
    #[inline]
    pub fn admit(&mut self, gate: &mut Gate<'_, '_>) {
        let rows = &gate.ledger.rows;
        let waiting = rows.pages.iter().flat_map(|page| page.subscriptions(page.waiting));
        let subscriptions = List::from_iter_in(waiting, gate.moved.bump());
        if subscriptions.is_empty() {
            return;
        }
        let (now, present) = (gate.ledger.now, gate.ledger.present);
        let overdue_go_first =
            !self.overdue_went_first && self.noted_at.is_some_and(|noted| now - noted >= OVERDUE);
        if overdue_go_first {
            Round { gate, subscriptions: &subscriptions, only_noted: true }.run();
        }
        Round { gate, subscriptions: &subscriptions, only_noted: false }.run();
        if gate.ledger.present > present {
            (self.overdue_went_first, self.admitted_at) = (overdue_go_first, now);
        }
    }

    /// Takes note of all that wait, if none that was noted is left. Gives how many wait, and for how many frames the noted have.
    pub fn end_tick(&mut self, rows: &mut Rows, chunks: &Chunks, now: Stamp) -> (usize, Stamp) {
        let (mut count, mut any_noted) = (0, false);
        for page in 0..rows.pages.len() {
            for at in rows.pages[page].subscriptions(rows.pages[page].waiting) {
                let (subscription, before) = (rows.list[at], count);
                let waiting = rows.waiting[subscription.words()].iter();
                count += waiting.map(|bits| bits.count_ones() as usize).sum::<usize>();
                if count == before {
                    rows.summarise(subscription, chunks.get(subscription.chunk));
                } else if !any_noted || subscription.chunk == ANCHORS {
                    for word in subscription.words() {
                        // An anchor that loses its pin and goes on waiting loses its turn too.
                        let offered = offered(subscription.chunk, rows.waiting[word], &rows.extra[word]);
                        rows.extra[word].noted &= offered;
                        any_noted |= rows.extra[word].noted != 0;
                    }
                }
            }
        }
        if !any_noted {
            self.noted_at = (count > 0).then_some(now);
            for page in &mut rows.pages {
                page.flagged |= page.waiting;
                for subscription in page.subscriptions(page.waiting).map(|at| rows.list[at]) {
                    for word in subscription.words() {
                        rows.extra[word].noted =
                            offered(subscription.chunk, rows.waiting[word], &rows.extra[word]);
                    }
                }
            }
        }
        (count, self.noted_at.map_or(0, |noted| now - noted + 1))
    }
}
