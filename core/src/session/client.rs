//! All that the server keeps for one session, and the steps that make its frame.

use purview_soa::BitSet;
use smallvec::SmallVec;

use super::admission::Queue;
use super::budget::Scheduler;
use super::compression::Compression;
use super::congestion::CongestionWindow;
use super::context::Context;
use super::events::{Listener, Outbox};
use super::gate::{Allowance, Gate};
use super::ledger::Ledger;
use super::link::Link;
use super::presence::{self, Decisions};
use super::stats::SessionStats;
use super::updates::Updates;
use crate::ids::Stamp;
use crate::interest::{Interest, Row, Scene};
use crate::wire::{self, Basis, CHECKSUM, Envelope, Hello, Preamble};
use crate::workers::{List, Scratch};
use crate::{Budget, Config, Entity, Session, Tick, limits};

#[derive(Debug)]
pub(crate) struct Client {
    pub link: Link,
    pub interest: Interest,
    pub ledger: Ledger,
    queue: Queue,
    window: CongestionWindow,
    scheduler: Scheduler,
    outbox: Outbox,
    compression: Compression,
    pub budget: Option<Budget>,
    pub note: SmallVec<[u8; 16]>,
    /// The entities that were its own when they despawned, since the last tick. Their last events are still the session's.
    pub lost_own: Vec<Entity>,
    pub stats: SessionStats,
}

impl Client {
    pub(super) fn new(session: Session) -> Self {
        let (link, ledger, queue, window, scheduler, outbox, compression, note, lost_own, stats) =
            Default::default();
        let interest = Interest::new(session);
        Self {
            link,
            interest,
            ledger,
            queue,
            window,
            scheduler,
            outbox,
            compression,
            budget: None,
            note,
            lost_own,
            stats,
        }
    }

    pub fn session(&self) -> Session {
        self.interest.identity.session
    }

    /// Its own budget, or else that of the settings.
    #[inline]
    pub fn budget(&self, config: &Config) -> Budget {
        self.budget.unwrap_or_else(|| config.budget())
    }

    /// Reads its inbox, and opens an epoch if one is due.
    pub(super) fn begin_tick(&mut self, tick: Tick, now: Stamp, config: &Config) {
        self.stats =
            SessionStats { bad_acks: self.link.begin_tick(Tick(tick.0 - 1)), ..SessionStats::default() };
        let (acked, removals) = (self.link.acked_stamp(tick, now), &self.ledger.removals);
        let is_over_limit = removals.weight > limits::UNACKED_REMOVALS
            && removals.weight_after(acked) > limits::UNACKED_REMOVALS;
        if self.link.needs_epoch(tick, is_over_limit, config) || self.outbox.is_overfull(acked) {
            self.link.open_epoch(tick);
            (self.ledger, self.queue, self.window, self.scheduler) = Default::default();
            self.interest.make_stale();
            self.outbox.acknowledge(acked);
            (self.stats.restarted, self.stats.events_dropped) = (true, self.outbox.acknowledge(Stamp::MAX));
        }
    }

    /// Starts loading what its tick will read first.
    #[inline]
    pub(super) fn prefetch(&self, scene: Scene<'_>) {
        self.ledger.prefetch();
        self.interest.viewers.iter().for_each(|viewer| viewer.prefetch(scene));
    }

    /// Makes this tick's frame, at the end of a buffer.
    pub(super) fn tick(&mut self, context: &Context<'_>, scratch: &mut Scratch, frame: &mut Vec<u8>) {
        let (Scratch { arena, marks, compressor, .. }, scene, start) = (scratch, context.scene, frame.len());
        let budget = self.budget(scene.config);
        let end =
            if budget.frame_bytes == 0 { usize::MAX } else { start + budget.frame_bytes as usize - CHECKSUM };
        let body = self.begin_frame(context, frame);

        let mut decisions = presence::decide(context, &mut self.interest, &mut self.ledger, arena);
        let Self { link, interest, ledger, window, scheduler, outbox, lost_own, .. } = self;
        let listener =
            Listener { context, interest, ledger, lost_own, despawned: &decisions.removals.despawned };
        let events = outbox.collect(&listener, &mut decisions.free);
        lost_own.clear();

        if link.is_congested {
            decisions.free.extend_from_slice(&decisions.removals.resent);
            window.shrink(context, interest, ledger, &decisions.free, marks, &mut decisions.removals.leavers);
        }
        ledger.remove(scene, &mut decisions.removals, marks, |gone, each| scheduler.debts.cancel(gone, each));
        scheduler.review(context, &ledger.rows, &decisions.free, marks);
        frame.extend_from_slice(ledger.removals.bytes());
        self.stats.left = decisions.removals.leavers.len();

        let reserved = events.bytes + ledger.room_for_forgets(scene.config.detached_cap as usize);
        let room = end.saturating_sub(reserved + scheduler.reserve(budget.frame_bytes as usize));
        let moved = self.write_entries(context, &mut decisions, budget, room, frame);
        self.stats.forgotten = self.ledger.forget(scene, marks, frame);
        self.stats.events = self.outbox.write(context, &self.ledger, &events, frame);
        self.write_updates(context, &moved, start..end, frame, marks);

        (self.stats.present, self.stats.detached) = (self.ledger.present, self.ledger.detached.len());
        if self.stats.held_back > 0 {
            wire::mark_partial(&mut frame[start..]);
        }
        self.stats.raw_bytes = frame.len() - start + CHECKSUM;
        self.compression.apply(scene.config, compressor, frame, [start, body], self.stats.raw_bytes);
        wire::seal(frame, start);
        self.stats.bytes = frame.len() - start;
    }

    /// Drops what the client has acknowledged, and writes the frame up to its ops. Gives where its body starts.
    fn begin_frame(&mut self, context: &Context<'_>, frame: &mut Vec<u8>) -> usize {
        let (world, step) = (context.scene.world, context.encoder.step);
        let acked = self.link.acked_stamp(context.tick, world.now);
        self.ledger.begin_tick(world.now, acked);
        self.outbox.acknowledge(acked);
        self.scheduler.debts.acks.add(acked);

        let hello = Hello { schema: context.fingerprint, step, up: world.up, first_event: self.outbox.first };
        let basis = self.link.acked.map_or(Basis::Nothing(hello), |_| Basis::Acknowledged(world.now - acked));
        Envelope::begin(frame, self.link.epoch, context.tick, step);
        let body = frame.len();
        Preamble { basis, note: &self.note }.write(frame);
        body
    }

    /// Writes the entries in flight, those that are free, and those that the budgets admit within the length `room`. Gives the
    /// rows whose move of this tick is in an entry.
    fn write_entries<'a>(
        &mut self,
        context: &Context<'_>,
        Decisions { removals, free, .. }: &mut Decisions<'a>,
        budget: Budget,
        room: usize,
        frame: &mut Vec<u8>,
    ) -> List<'a, Row> {
        let Self { link, interest, ledger, queue, window, scheduler, stats, .. } = self;
        let (arena, start, present) = (free.bump(), frame.len(), ledger.present);
        let (chunks, mut moved) = (context.scene.chunks, List::new_in(arena));
        let steps_follow = ledger.acked != 0 && !scheduler.may_hold_back(budget);
        ledger.entries.write(context, steps_follow, frame, |address| moved.extend(ledger.rows.find(address)));
        let first_new = frame.len();

        let present_before =
            if context.scene.config.margin > 0.0 { &*arena.alloc_slice_copy(&ledger.rows.held) } else { &[] };
        let allowance = Allowance::UNLIMITED;
        let mut gate =
            Gate { context, interest, ledger, frame, allowance, moved, present_before, is_full: false };
        free.sort_unstable();
        free.iter().for_each(|&index| gate.admit_lineage(index));
        removals.resent.iter().for_each(|&index| gate.resend(index));

        if !link.is_congested || window.bytes == usize::MAX {
            let within_window = start.saturating_add(window.bytes);
            let is_starved = queue.is_starved(gate.ledger.now, gate.ledger.acked);
            let may_overrun = (gate.frame.len() == start || is_starved) && scheduler.blocked == 0;
            gate.allowance = Allowance {
                enter: budget.enter,
                new: budget.new,
                length: room.min(within_window),
                may_overrun,
            };
            queue.admit(&mut gate);
            if gate.is_full && within_window < room && link.has_progressed {
                window.grow();
            }
        }
        let moved = gate.moved;
        ledger.entries.store(&frame[first_new..]);
        stats.entered = ledger.present - present;
        (stats.waiting, stats.longest_wait) = queue.end_tick(&mut ledger.rows, chunks, ledger.now);
        moved
    }

    /// `bounds` is where the frame may lie in its buffer.
    fn write_updates(
        &mut self,
        context: &Context<'_>,
        moved: &List<'_, Row>,
        bounds: std::ops::Range<usize>,
        frame: &mut Vec<u8>,
        marks: &mut BitSet,
    ) {
        // Until a frame is acknowledged, every present entity has its entry in flight.
        if self.ledger.acked == 0 {
            return;
        }
        let mut updates = Updates::new(context, &self.ledger, moved.bump());
        moved.iter().for_each(|&row| updates.leave_out(row));
        if !self.scheduler.debts.is_empty() {
            updates.leave_out_debts();
        }
        updates.pick_changes(marks);
        let mut toggled = List::new_in(moved.bump());
        self.scheduler.blocked = 0;
        if self.scheduler.may_hold_back(self.budget(context.scene.config)) {
            let Self { scheduler, interest, stats, .. } = self;
            toggled.extend(scheduler.choose(&mut updates, interest, bounds, frame.len(), stats));
        }
        updates.write(frame);
        drop(updates);
        toggled.iter().for_each(|&row| self.ledger.rows.extra_mut(row).owed ^= row.bit());
    }
}
