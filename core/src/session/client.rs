//! All that the server keeps for one session, and the steps that make its frame.

use std::ops::Range;

use ahash::AHashMap;
use purview_soa::BitSet;
use smallvec::SmallVec;

use super::admission::Queue;
use super::assemblies;
use super::budget::Scheduler;
use super::choice::Choice;
use super::compression::Compression;
use super::congestion::{self, CongestionWindow};
use super::context::Context;
use super::debts::Debt;
use super::events::{Listener, Outbox};
use super::gate::{Allowance, Gate};
use super::ledger::Ledger;
use super::link::{Clock, Link};
use super::presence::{self, Decisions};
use super::rates::Rates;
use super::stats::SessionStats;
use super::transfers::Transfers;
use super::updates::Updates;
use crate::chunks::{Chunks, is};
use crate::column::SparseColumn;
use crate::ids::Stamp;
use crate::interest::{Interest, Row, Scene};
use crate::log::{Baselines, Encoder};
use crate::wire::{self, Basis, CHECKSUM, Envelope, Hello, Preamble};
use crate::workers::{List, Scratch};
use crate::{Budget, Config, Entity, Session, limits};

#[derive(Debug)]
pub(crate) struct Client {
    pub link: Link,
    pub interest: Interest,
    pub ledger: Ledger,
    pub rates: Rates,
    queue: Queue,
    window: CongestionWindow,
    scheduler: Scheduler,
    transfers: Transfers,
    outbox: Outbox,
    compression: Compression,
    pub budget: Option<Budget>,
    pub note: SmallVec<[u8; 16]>,
    /// The entities that were its own when they despawned, since the last tick. Their last events are still the session's.
    pub lost_own: Vec<Entity>,
    pub stats: SessionStats,
}

impl Client {
    pub(super) fn new(session: Session, config: &Config) -> Self {
        let (ledger, rates, queue, window, scheduler, transfers, outbox, compression, note, lost_own, stats) =
            Default::default();
        let (link, interest, budget) = (Link::new(session, config), Interest::new(session), None);
        Self {
            link,
            interest,
            ledger,
            rates,
            queue,
            window,
            scheduler,
            transfers,
            outbox,
            compression,
            budget,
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

    /// The same, within what its link carries.
    #[inline]
    fn budget_of_tick(&self, config: &Config) -> Budget {
        let budget = self.budget(config);
        match (self.link.frame_limit, budget.frame_bytes) {
            (None, _) => budget,
            (Some(frame_bytes), 0) => Budget { frame_bytes, ..budget },
            (Some(limit), own) => Budget { frame_bytes: limit.min(own), ..budget },
        }
    }

    /// Reads its inbox, opens an epoch if one is due, and chooses its frame's basis. Gives how far back it reads.
    pub(super) fn begin_tick(&mut self, clock: Clock, config: &Config) -> Baselines {
        self.stats = SessionStats { bad_acks: self.link.read_inbox(clock.tick), ..SessionStats::default() };
        let (acked, removals) = (clock.stamp(self.link.acked), &self.ledger.removals);
        let is_over_limit = removals.weight > limits::UNACKED_REMOVALS
            && removals.weight_after(acked) > limits::UNACKED_REMOVALS;
        if self.link.needs_epoch(clock.tick, is_over_limit, config) || self.outbox.is_overfull(acked) {
            self.link.open_epoch(clock.tick);
            (self.ledger, self.rates, self.queue, self.window, self.scheduler, self.transfers) =
                Default::default();
            self.interest.make_stale();
            self.outbox.acknowledge(acked);
            (self.stats.restarted, self.stats.events_dropped) = (true, self.outbox.acknowledge(Stamp::MAX));
        }
        self.link.advance(clock.tick);

        let least = clock.stamp(Some(self.link.least_basis()));
        if self.rates.are_in_use() {
            let least = least.min(self.ledger.least_baseline.max(clock.stamp(Some(self.link.opened))));
            return Baselines { least, common: least };
        }
        Baselines { least, common: least.max(clock.stamp(self.link.basis())) }
    }

    /// Starts loading what its tick will read first.
    #[inline]
    pub(super) fn prefetch(&self, scene: Scene<'_>) {
        self.ledger.prefetch();
        self.rates.prefetch();
        self.interest.viewers.iter().for_each(|viewer| viewer.prefetch(scene));
    }

    /// Makes this tick's frame, at the end of a buffer.
    pub(super) fn tick(&mut self, context: &Context<'_>, scratch: &mut Scratch, frame: &mut Vec<u8>) {
        let (Scratch { arena, marks, stamps, compressor, .. }, scene) = (scratch, context.scene);
        let (budget, start) = (self.budget_of_tick(scene.config), frame.len());
        self.stats.frame_budget = budget.frame_bytes;
        let bytes = budget.frame_bytes as usize;
        let end = if bytes == 0 { usize::MAX } else { start + bytes - CHECKSUM };
        let body = self.begin_frame(context, frame);

        let has_rates = self.rates.are_in_use() || !scene.config.rates.is_empty();
        let mut decisions = presence::decide(context, &mut self.interest, &mut self.ledger, has_rates, arena);
        let Self { interest, ledger, outbox, lost_own, .. } = self;
        decisions.restricted.sort_unstable_by_key(|&(index, _)| index);
        let (despawned, restricted) = (&decisions.removals.despawned, &decisions.restricted);
        let listener = Listener { context, interest, ledger, lost_own, despawned, restricted };
        let events = outbox.collect(&listener, &mut decisions.free);
        lost_own.clear();

        let reserved = events.bytes + self.transfers.reserve(bytes) + self.scheduler.reserve(bytes);
        self.write_removals(context, &mut decisions, end.saturating_sub(reserved), frame, marks);
        if has_rates {
            self.update_rates(context, &decisions);
        }
        self.transfers.review(context, &self.interest, &self.ledger, bytes);
        let reserved = reserved
            + self.ledger.room_for_forgets(scene.config.detached_cap as usize)
            + if bytes == 0 { 0 } else { self.ledger.links.len(self.ledger.basis) };
        let moved = self.write_entries(context, &mut decisions, budget, end.saturating_sub(reserved), frame);
        self.ledger.links.write(context, &self.ledger.rows, self.ledger.basis, frame);
        self.stats.forgotten = self.ledger.forget(scene, marks, frame);
        self.stats.events = self.outbox.write(context, &self.ledger, &events, frame);
        self.write_updates(context, (&moved, &decisions.free), start..end, frame, stamps);
        self.transfers.review(context, &self.interest, &self.ledger, bytes);
        self.transfers.write(scene, &self.ledger, end, bytes, frame);

        if self.stats.held_back > 0 || self.rates.are_in_use() {
            wire::mark_partial(&mut frame[start..]);
        }
        self.stats.raw_bytes = frame.len() - start + CHECKSUM;
        self.compression.apply(scene.config, compressor, frame, [start, body], self.stats.raw_bytes);
        wire::seal(frame, start);
        self.finish_stats(frame.len() - start);
    }

    /// Drops what the client has acknowledged, and writes the frame up to its ops. Gives where its body starts.
    fn begin_frame(&mut self, context: &Context<'_>, frame: &mut Vec<u8>) -> usize {
        let (Context { scene, encoder, clock, description, .. }, link) = (*context, &self.link);

        self.ledger.begin_tick(clock, link, &self.rates);
        self.outbox.acknowledge(self.ledger.acked);

        let (format, first_event) = (encoder.format, self.outbox.first);
        let basis = match self.ledger.basis {
            0 => Basis::Nothing(Hello {
                schema: description,
                format,
                up: scene.world.up,
                reports_senses: scene.world.classes.reports_senses,
                first_event,
            }),
            basis => Basis::Age(clock.now - basis),
        };
        Envelope::begin(frame, format, link.identity, link.epoch, clock.tick);
        let body = frame.len();
        Preamble { basis, note: &self.note }.write(frame);
        body
    }

    /// Writes the leaves and despawns. On a congested link, and in a frame that goes back, it first withdraws the entries in
    /// flight that the window or the length `room` cannot hold.
    fn write_removals(
        &mut self,
        context: &Context<'_>,
        Decisions { removals, free, .. }: &mut Decisions<'_>,
        room: usize,
        frame: &mut Vec<u8>,
        marks: &mut BitSet,
    ) {
        let Self { link, interest, ledger, window, scheduler, .. } = self;
        window.is_closed = false;
        if (link.is_congested && window.shrink(ledger)) || link.goes_back {
            let repeated = ledger.removals.after(ledger.basis).0.len() + ledger.links.len(ledger.basis);
            let room = room.saturating_sub(frame.len() + repeated);
            let over_budget = if link.goes_back { congestion::excess_over(ledger, room) } else { 0 };
            free.extend(removals.regraded.iter().map(|regrade| regrade.index));
            let count = window.excess(ledger).max(over_budget);
            window.is_closed = count > 0;
            congestion::withdraw(context, interest, ledger, (count, free), marks, &mut removals.leavers);
        }
        let deliveries = ledger.deliveries;
        ledger.remove(context.scene, removals, marks, |gone, each| {
            scheduler.debts.cancel(gone, deliveries, each)
        });
        ledger.links.update(context, &ledger.rows, removals);
        scheduler.review(context, &ledger.rows, free, marks);
        frame.extend_from_slice(ledger.removals.after(ledger.basis).0);
        self.stats.left = removals.leavers.len();
    }

    /// Finds the rate of each chunk, and gives a debt to each entity that is out of step with its chunk.
    fn update_rates(&mut self, context: &Context<'_>, decisions: &Decisions<'_>) {
        let Self { interest, ledger, rates, scheduler, .. } = self;
        for (index, row, history) in rates.update(context, interest, ledger, &decisions.crossers) {
            if !ledger.rows.is_owed(row)
                && decisions.removals.regraded.binary_search_by_key(&index, |regrade| regrade.index).is_err()
            {
                context.encoder.prefetch(index);
                ledger.rows.extra_mut(row).owed |= row.bit();
                scheduler.debts.to_review.push(Debt::new(index, history));
            }
        }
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
        let Self { link, interest, ledger, rates, queue, window, scheduler, transfers, stats, .. } = self;
        let (arena, start, present) = (free.bump(), frame.len(), ledger.present);
        let (Scene { chunks, config, .. }, mut moved) = (context.scene, List::new_in(arena));
        let steps_follow = ledger.basis != 0 && !scheduler.may_hold_back(budget) && !rates.are_in_use();
        ledger.entries.write(context, steps_follow, frame, |address| moved.extend(ledger.rows.find(address)));
        let first_new = frame.len();

        let present_before =
            if config.margin > 0.0 { &*arena.alloc_slice_copy(&ledger.rows.held) } else { &[] };
        let allowance = Allowance::UNLIMITED;
        let mut gate = Gate {
            context,
            interest,
            ledger,
            transfers,
            frame,
            allowance,
            moved,
            present_before,
            is_full: false,
        };
        free.sort_unstable();
        free.iter().for_each(|&index| gate.admit_lineage(index));
        removals.regraded.iter().for_each(|&regrade| gate.regrade(regrade));

        if !window.is_closed && (!link.is_congested || window.bytes == usize::MAX) {
            let within_window = start.saturating_add(window.bytes);
            let is_starved = queue.is_starved(gate.ledger.now, gate.ledger.basis);
            let has_pieces = config.has_protocol_2() && budget.frame_bytes != 0;
            gate.allowance = Allowance {
                enter: budget.enter,
                new: budget.new,
                length: room.min(within_window),
                may_overrun: (gate.frame.len() == start || is_starved) && scheduler.blocked == 0,
                longest: if has_pieces { budget.frame_bytes as usize / 3 } else { usize::MAX },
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
        (moved, free): (&List<'_, Row>, &List<'_, u32>),
        bounds: Range<usize>,
        frame: &mut Vec<u8>,
        stamps: &mut SparseColumn<Stamp>,
    ) {
        let (budget, arena) = (self.budget_of_tick(context.scene.config), moved.bump());
        let Self { interest, ledger, rates, scheduler, transfers, stats, .. } = self;
        // In a frame that builds on nothing, every present entity has its entry in flight.
        if ledger.basis == 0 {
            return;
        }
        let (mut turns, mut offers) = (List::with_capacity_in(16, arena), List::new_in(arena));
        rates.list_turns(ledger, &mut turns, (budget.frame_bytes != 0).then_some(&mut offers));
        let (mut updates, mut toggled) = (Updates::new(context, ledger, turns), List::new_in(arena));
        moved.iter().for_each(|&row| updates.leave_out(row));
        if !scheduler.debts.is_empty() {
            updates.leave_out_debts();
        }
        scheduler.blocked = 0;
        let may_lag = scheduler.may_hold_back(budget) || rates.are_in_use();
        let incomplete = match may_lag && context.scene.chunks.flags & is::PART != 0 {
            true => assemblies::incomplete(context, ledger, free),
            false => List::new_in(arena),
        };
        if scheduler.may_hold_back(budget) || !incomplete.is_empty() {
            let room =
                bounds.end.saturating_sub(frame.len() + transfers.reserve(budget.frame_bytes as usize));
            stamps.with(ledger.entries.after(ledger.least_baseline), |entered| {
                let mut choice = Choice::new(&mut updates, interest, rates, transfers, entered);
                scheduler.choose(
                    &mut choice,
                    (&offers, &incomplete),
                    room,
                    (budget.frame_bytes != 0).then(|| bounds.len()),
                    stats,
                );
                toggled.extend_from_slice(&choice.toggled);
            });
        } else if updates.may_have_picks() {
            let earliest = if rates.are_in_use() { ledger.least_baseline } else { ledger.basis };
            stamps.with(ledger.entries.after(earliest), |entered| updates.pick_changes(entered));
        }
        updates.write(frame);
        rates.carry(updates.due, ledger.now);

        drop(updates);
        toggled.iter().for_each(|&row| ledger.rows.extra_mut(row).owed ^= row.bit());
    }

    /// The present entities with a change that no frame has had. Each is an index, the ticks since its last update, and its period.
    pub fn unsent_changes(&self, chunks: &Chunks, encoder: &Encoder<'_>) -> Vec<(u32, u32, u32)> {
        let Self { ledger, rates, scheduler: Scheduler { debts, .. }, .. } = self;
        let (rows, world) = (&ledger.rows, encoder.world);
        let debts = debts.queue.iter().chain(&*debts.to_review);
        let mut sent = AHashMap::from_iter(debts.map(|debt| (debt.index, debt.history.sent)));
        if rates.are_in_use() {
            for (index, row) in (0..rows.list.len()).flat_map(|at| rows.in_set(chunks, at, &rows.held)) {
                sent.entry(index).or_insert_with(|| rates.history(ledger, row).sent);
            }
        }
        // Every frame has the entries in flight, as their entities are then.
        let in_flight = ledger.entries.in_flight().map(|(entry, _)| (entry.index, ledger.now));
        for (index, entered) in ledger.entries.after(0).chain(in_flight) {
            sent.entry(index).and_modify(|sent| *sent = entered.max(*sent));
        }
        let unsent =
            sent.into_iter().filter(|&(index, _)| world.slots.is_live(index)).filter_map(|(index, sent)| {
                let row = rows.of_present(chunks, index)?;
                let is_unsent = encoder.changed(index, rows.access(&world.classes, row)) > sent;
                is_unsent.then(|| (index, ledger.now - sent, rates.period(ledger, row)))
            });
        unsent.collect()
    }

    fn finish_stats(&mut self, bytes: usize) {
        let Self { link, ledger, transfers, stats, .. } = self;
        (stats.present, stats.detached, stats.bytes) = (ledger.present, ledger.detached.len(), bytes);
        if link.identity.is_some() {
            (stats.loss_per_thousand, stats.repeats) = (link.recovery.loss(), link.recovery.repeats);
            (stats.went_back, stats.transfers) = (link.goes_back, transfers.len());
        }
    }
}
