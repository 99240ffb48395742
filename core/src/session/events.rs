//! Which events a session gets, and the reliable ones that it has not acknowledged.

use super::context::Context;
use super::ledger::Ledger;
use super::unacked::Unacked;
use crate::ids::Stamp;
use crate::interest::{Filter, Interest};
use crate::wire::write;
use crate::workers::List;
use crate::{Delivery, Entity, limits};

/// What a reliable event counts for against its limit, besides its payload.
const OVERHEAD: usize = 16;

/// The most bytes that the op which numbers the reliable events takes.
const SEQUENCE_BYTES: usize = 11;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// The number of the oldest unacknowledged event. A session numbers only its own, across epochs.
    pub first: u64,
    reliable: Unacked,
}

/// This tick's events for one session.
pub(super) struct NewEvents<'a> {
    reliable: usize,
    /// Each goes if its source is present once admission is over.
    unreliable: List<'a, u32>,
    /// The most bytes that all the frame's events take.
    pub bytes: usize,
}

impl Outbox {
    /// Whether it is past its limit even once the client has acknowledged `acked`.
    #[inline]
    pub fn is_overfull(&self, acked: Stamp) -> bool {
        self.reliable.weight > limits::UNACKED_EVENT_BYTES
            && self.reliable.weight_after(acked) > limits::UNACKED_EVENT_BYTES
    }

    /// Drops the events up to a tick, and gives their number.
    #[inline]
    pub fn acknowledge(&mut self, acked: Stamp) -> usize {
        let count = self.reliable.acknowledge(acked);
        self.first += count as u64;
        count
    }

    /// Takes this tick's events. The live source of a reliable one is added to `free`, so that it is present when that arrives.
    pub fn collect<'a>(&mut self, listener: &Listener<'_>, free: &mut List<'a, u32>) -> NewEvents<'a> {
        let (world, now) = (listener.context.scene.world, listener.ledger.now);
        let mut new = NewEvents { reliable: 0, unreliable: List::new_in(free.bump()), bytes: 0 };
        if !world.events.list.is_empty() {
            listener.list(&mut new.unreliable);
        }
        new.unreliable.retain(|&number| {
            let event = &world.events.list[number as usize];
            let encoded = world.events.encoded(event);
            if event.delivery == Delivery::Reliable {
                self.reliable
                    .push(now, event.payload_length + OVERHEAD, |out| out.extend_from_slice(encoded));
                free.extend(event.source.and_then(|source| world.index(source).ok()));
                new.reliable += 1;
            } else {
                new.bytes += encoded.len();
            }
            event.delivery == Delivery::Unreliable
        });
        if let (bytes @ [_, ..], _) = self.reliable.after(listener.ledger.basis) {
            new.bytes += SEQUENCE_BYTES + bytes.len();
        }
        new
    }

    /// Writes the reliable events in flight and this tick's others, and gives the number that are new.
    pub fn write(
        &self,
        context: &Context<'_>,
        ledger: &Ledger,
        new: &NewEvents<'_>,
        frame: &mut Vec<u8>,
    ) -> usize {
        if let (bytes @ [_, ..], earlier) = self.reliable.after(ledger.basis) {
            write::sequence(frame, self.first + earlier as u64);
            frame.extend_from_slice(bytes);
        }
        let (world, mut count) = (context.scene.world, new.reliable);
        for event in new.unreliable.iter().map(|&number| &world.events.list[number as usize]) {
            let source = event.source.and_then(|source| world.index(source).ok());
            if source.is_none_or(|source| ledger.rows.is_present(context.scene.chunks, source)) {
                frame.extend_from_slice(world.events.encoded(event));
                count += 1;
            }
        }
        count
    }
}

/// What decides whether a session gets an event.
pub(super) struct Listener<'a> {
    pub context: &'a Context<'a>,
    pub interest: &'a Interest,
    pub ledger: &'a Ledger,
    /// The entities that have despawned since the last tick while they were its own, and those that were present.
    pub lost_own: &'a [Entity],
    pub despawned: &'a [u32],
}

impl Listener<'_> {
    /// Lists in order the events that reach the session if their source enters. It tests only those that come from a chunk
    /// that it subscribes to, from near one of its viewers, or from an entity that it had.
    fn list(&self, events: &mut List<'_, u32>) {
        let (Context { scene, groups, .. }, arena) = (*self.context, events.bump());
        let index = &scene.log.events;
        self.ledger.rows.filed(&index.by_chunk).for_each(|numbers| events.extend_from_slice_copy(numbers));
        let surroundings = self.interest.views(scene, None).filter_map(|view| view.surroundings());
        let mut near = List::from_iter_in(surroundings, arena);
        // A disc of infinite radius is near any point.
        near.extend(near.is_empty().then_some(([0.0; 2], 0.0)));
        index.discs.near(&near, |at| events.push(at as u32));
        for group in self.interest.identity.groups.iter().map(|&group| groups.get(group)) {
            events.extend(group.heard.iter().chain(group.saw.iter()));
        }
        let despawned = self.despawned.iter().copied().filter(|_| index.has_despawned_sources());
        let mut had = List::from_iter_in(despawned, arena);
        had.sort_unstable();
        for source in had.iter().copied().chain(self.lost_own.iter().map(|own| own.index())) {
            events.extend(index.of_despawned(source));
        }
        events.sort_unstable();
        events.dedup();
        events.retain(|&number| self.gets(number, &had));
    }

    /// `had` lists the despawned entities that were present, sorted.
    fn gets(&self, number: u32, had: &[u32]) -> bool {
        let (Context { scene, groups, hooks, .. }, interest) = (*self.context, self.interest);
        let (event, identity) = (&scene.world.events.list[number as usize], &interest.identity);
        if !identity.is_in(event.emission.target) || event.emission.except == Some(identity.session) {
            return false;
        }
        let is_heard = || {
            event.emitter.is_some_and(|emitter| {
                interest.views(scene, None).any(|view| view.hears(&emitter, event.weight))
            }) || identity.groups.iter().any(|&group| groups.get(group).heard.contains(number))
        };
        let Some(source) = event.source else { return is_heard() };
        if self.lost_own.contains(&source) || interest.own().is_some_and(|own| own.entity == source.index()) {
            return true;
        }
        let filter: Filter<'_> = hooks.filters().then_some(&|_| false);
        let is_wanted = match scene.log.events.despawned_source(number) {
            None => self.ledger.rows.is_wanted(scene.chunks, source.index()),
            Some(_) if had.binary_search(&source.index()).is_ok() => true,
            Some(despawned) => interest.wants_despawned(scene, groups, filter, number, despawned),
        };
        is_wanted && (!event.must_be_heard() || is_heard())
    }
}
