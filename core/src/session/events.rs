//! Which events a session gets, and the reliable ones that it has not acknowledged.

use super::context::Context;
use super::ledger::Ledger;
use super::unacked::Unacked;
use crate::access::Access;
use crate::ids::Stamp;
use crate::interest::{Filter, Interest};
use crate::wire::write;
use crate::workers::List;
use crate::{Delivery, Entity, Sense, Senses, limits};
use bumpalo::Bump;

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
    /// Each goes if its source is present once admission is over. It comes with the sense by which it is heard.
    unreliable: List<'a, (u32, Sense)>,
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
        new.unreliable.retain(|&(number, sense)| {
            let event = &world.events.list[number as usize];
            if event.delivery == Delivery::Reliable {
                self.reliable
                    .push(now, event.payload_length + OVERHEAD, |out| world.write_event(event, sense, out));
                free.extend(event.source.and_then(|source| world.index(source).ok()));
                new.reliable += 1;
            } else {
                new.bytes += world.events.encoded(event).len();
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
        for (event, sense) in
            new.unreliable.iter().map(|&(number, sense)| (&world.events.list[number as usize], sense))
        {
            let source = event.source.and_then(|source| world.index(source).ok());
            if source.is_none_or(|source| ledger.rows.is_present(context.scene.chunks, source)) {
                world.write_event(event, sense, frame);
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
    /// Those of the latter to which it had a restricted access, sorted.
    pub restricted: &'a [(u32, Access)],
}

impl Listener<'_> {
    /// Lists in order the events that reach the session if their source enters. It tests only those that come from a chunk
    /// that it subscribes to, from near one of its viewers, or from an entity that it had.
    fn list(&self, heard: &mut List<'_, (u32, Sense)>) {
        let (Context { scene, groups, .. }, arena) = (*self.context, heard.bump());
        let (index, mut events) = (&scene.log.events, List::new_in(arena));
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
        had.retain(|&source| !self.last_access(source).is_limited());
        had.sort_unstable();
        for source in had.iter().copied().chain(self.lost_own.iter().map(|own| own.index())) {
            events.extend(index.of_despawned(source));
        }
        events.sort_unstable();
        events.dedup();
        heard.extend(events.iter().filter_map(|&number| Some((number, self.gets(number, &had, arena)?))));
    }

    /// The access that it had to a despawned entity, if that was restricted.
    fn last_access(&self, index: u32) -> Access {
        let found = self.restricted.binary_search_by_key(&index, |&(index, _)| index);
        found.map_or(Access::PUBLIC, |at| self.restricted[at].1)
    }

    /// The sense by which it gets an event, which is sight if that need not be heard. `had` lists the despawned entities that were
    /// present, sorted.
    fn gets(&self, number: u32, had: &[u32], arena: &Bump) -> Option<Sense> {
        let (Context { scene, groups, hooks, .. }, interest, rows) =
            (*self.context, self.interest, &self.ledger.rows);
        let (event, identity, classes) =
            (&scene.world.events.list[number as usize], &interest.identity, &scene.world.classes);
        if !identity.is_in(event.emission.target) || event.emission.except == Some(identity.session) {
            return None;
        }
        let heard = |among: Senses| {
            let emitter = event.emitter.as_ref()?;
            let own = interest.views(scene, None).map(|view| view.hears(emitter, event.weight));
            let shared = identity.groups.iter().map(|&group| groups.get(group).hears(number));
            let all = own.chain(shared).fold(Senses::NONE, |all, senses| all | senses);
            classes.vagueness.finest(Senses(all.0 & among.0))
        };
        let Some(source) = event.source else { return heard(Senses::ALL) };
        if self.lost_own.contains(&source) || interest.own().is_some_and(|own| own.entity == source.index()) {
            return Some(Sense::SIGHT);
        }
        let filter: Filter<'_> = hooks.filters().then_some(&|_| false);
        let access = match scene.log.events.despawned_source(number) {
            None => rows.graded_access(classes, rows.of_wanted(scene.chunks, source.index())?),
            Some(_) if had.binary_search(&source.index()).is_ok() => self.last_access(source.index()),
            Some(despawned) => interest
                .wants_despawned(scene, groups, filter, (number, despawned), arena)
                .then_some(Access::PUBLIC)?,
        };
        match access.sensed() {
            _ if access.is_limited() => None,
            _ if !event.must_be_heard() => Some(Sense::SIGHT),
            // A sense that the hook has vetoed would tell where within its step the source is.
            sensed if sensed.is_vague && hooks.filters() => heard(sensed.senses),
            _ => heard(Senses::ALL),
        }
    }
}
