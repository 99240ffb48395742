//! Which events a session gets, and the reliable ones that it has not acknowledged.

use super::Context;
use super::ledger::Ledger;
use super::retire::retire_with_ops;
use crate::geometry::surroundings;
use crate::ids::Stamp;
use crate::visibility::Outlook;
use crate::wire::write;
use crate::workers::List;
use crate::world::Source;
use crate::{Delivery, Entity, limits};

#[derive(Clone, Copy, Debug)]
struct Unacked {
    sent: Stamp,
    length: usize,
    /// What it counts for against the limit.
    cost: usize,
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// The number of the oldest unacknowledged event. A session numbers only its own, across epochs.
    pub first: u64,
    cost: usize,
    unacked: Vec<Unacked>,
    bytes: Vec<u8>,
}

impl Outbox {
    #[inline]
    pub fn pending_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.cost > limits::UNACKED_EVENT_BYTES
    }

    /// Whether it still is once the client has acknowledged `acked`.
    pub fn stays_overfull(&self, acked: Stamp) -> bool {
        let remaining =
            || self.unacked.iter().filter(|event| event.sent > acked).map(|event| event.cost).sum::<usize>();
        self.is_overfull() && remaining() > limits::UNACKED_EVENT_BYTES
    }

    /// Drops the events up to a tick, and gives their number.
    #[inline]
    pub fn retire(&mut self, acked: Stamp) -> usize {
        let count = retire_with_ops(&mut self.unacked, &mut self.bytes, |event| {
            let Unacked { length, cost, .. } = Some(event).filter(|event| event.sent <= acked)?;
            self.cost -= cost;
            Some(*length)
        });
        self.first += count as u64;
        count
    }

    /// Writes the reliable events in flight and this tick's events, and gives the number of the latter.
    #[inline]
    pub fn deliver(
        &mut self,
        context: &Context<'_>,
        outlook: &Outlook,
        ledger: &Ledger,
        lost_own: &[Entity],
        died_present: &List<'_, u32>,
        frame: &mut Vec<u8>,
    ) -> usize {
        let (events, before) = (&context.scene.world.events, self.unacked.len());
        let mut unreliable = List::new_in(died_present.bump());
        if !events.list.is_empty() {
            Listener { context, outlook, ledger, lost_own, died_present }.each(|at| {
                let (event, encoded) = (&events.list[at], events.encoded(&events.list[at]));
                if event.delivery == Delivery::Unreliable {
                    return unreliable.push(encoded);
                }
                let cost = event.payload_length + 16;
                self.unacked.push(Unacked { sent: ledger.now, length: encoded.len(), cost });
                self.bytes.extend_from_slice(encoded);
                self.cost += cost;
            });
        }
        if !self.unacked.is_empty() {
            write::sequence(frame, self.first);
            frame.extend_from_slice(&self.bytes);
        }
        unreliable.iter().for_each(|encoded| frame.extend_from_slice(encoded));
        self.unacked.len() - before + unreliable.len()
    }
}

struct Listener<'a> {
    context: &'a Context<'a>,
    outlook: &'a Outlook,
    ledger: &'a Ledger,
    lost_own: &'a [Entity],
    died_present: &'a List<'a, u32>,
}

impl Listener<'_> {
    /// Visits the events that the session gets, in order. Most are ruled out by distance, in lanes.
    fn each(&self, visit: impl FnMut(usize)) {
        let (Context { scene, shared, .. }, outlook) = (self.context, self.outlook);
        let events = &scene.world.events;
        let from_anywhere = !self.lost_own.is_empty()
            || outlook.own().is_some_and(|own| events.sources.contains(own.entity))
            || outlook.groups.iter().any(|&group| shared.of(group).hears_any)
            || outlook.eyes.iter().all(|eye| eye.place.is_none());
        if from_anywhere {
            return (0..events.list.len()).filter(|&at| self.gets(at)).for_each(visit);
        }
        let placed =
            outlook.eyes.iter().filter_map(|eye| Some(surroundings(eye.place?.1, eye.earshot(scene.config))));
        let mut near = List::with_capacity_in(16, self.died_present.bump());
        events.discs.near(&List::from_iter_in(placed, near.bump()), |at| {
            if let Source::Entity(source) = events.list[at].source {
                self.ledger.table.prefetch(source.index());
            }
            near.push(at);
        });
        near.into_iter().filter(|&at| self.gets(at)).for_each(visit);
    }

    fn gets(&self, at: usize) -> bool {
        let (Context { scene, shared, .. }, outlook) = (self.context, self.outlook);
        let event = &scene.world.events.list[at];
        if !outlook.is_in(event.emission.target) || event.emission.except == Some(outlook.session) {
            return false;
        }
        let heard = || {
            let by_own = |spot| outlook.eyes.iter().any(|eye| eye.hears(*scene, spot, event.weight));
            event.spot.as_ref().is_some_and(by_own)
                || outlook.groups.iter().any(|&group| shared.of(group).heard.contains(at as u32))
        };
        let Source::Entity(source) = event.source else { return heard() };
        if self.lost_own.contains(&source) || outlook.own().is_some_and(|own| own.entity == source.index()) {
            return true;
        }
        (!event.must_be_heard() || heard())
            && (self.ledger.is_present(source.index())
                || self.died_present.binary_search(&source.index()).is_ok())
    }
}
