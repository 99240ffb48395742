//! The debts that the [scheduler](super::budget) has chosen for a frame so far, and what it needs to know of each.

use std::collections::VecDeque;

use super::assemblies;
use super::context::Context;
use super::debts::{Debt, Debts};
use super::rates::{Offer, Rates};
use super::transfers::{Purpose, Transfer, Transfers};
use super::updates::{Picked, Updates};
use crate::chunks::is;
use crate::column::SparseColumn;
use crate::ids::Stamp;
use crate::interest::{Interest, Pinned, Row};
use crate::limits;
use crate::log::Pick;
use crate::workers::List;

/// How much less the farthest entity weighs than the nearest.
const FAR: f32 = 4.0;

/// A debt that is being looked at. A slice of them has those of one assembly, which is usually one entity.
#[derive(Clone, Copy)]
pub(super) struct Owed {
    pub debt: Debt,
    row: Row,
    /// Whether the client has all of it.
    is_settled: bool,
}

/// What became of an attempt to add the updates of some debts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// They are in the frame, and the entities keep their debts.
    Paid,
    /// They are in the frame, and the entities are in step with their chunk again.
    Over,
    /// They would take so many bytes.
    TooLong(usize),
}

/// What is worked out once for each subscription.
#[derive(Clone, Copy, Default)]
struct ChunkNote {
    /// Whether a step of the chunk has been chosen, which brings its origin.
    has_origin: bool,
    /// The time between the turns of an entity in it, or 0.
    interval: f32,
}

pub(super) struct Choice<'a, 'b> {
    pub updates: &'a mut Updates<'b>,
    pub interest: &'a Interest,
    rates: &'a Rates,
    transfers: &'a mut Transfers,
    /// The stamps of the entries that are later than some baseline.
    entered: &'a SparseColumn<Stamp>,
    /// By subscription.
    notes: &'b mut [ChunkNote],
    /// The rows whose `owed` bit the caller must flip. A row may come twice.
    pub toggled: List<'b, Row>,
    /// Whether the updates without a debt have had to take turns too.
    pub is_short_of_room: bool,
    pub bytes: usize,
    pub longest_wait: Stamp,
}

impl<'a, 'b> Choice<'a, 'b> {
    pub fn new(
        updates: &'a mut Updates<'b>,
        interest: &'a Interest,
        rates: &'a Rates,
        transfers: &'a mut Transfers,
        entered: &'a SparseColumn<Stamp>,
    ) -> Self {
        let arena = updates.picks.bump();
        let (notes, toggled) =
            (arena.alloc_slice_fill_default(updates.ledger.rows.list.len()), List::new_in(arena));
        Self {
            updates,
            interest,
            rates,
            transfers,
            entered,
            notes,
            toggled,
            is_short_of_room: false,
            bytes: 0,
            longest_wait: 0,
        }
    }

    /// Gives a debt to each entity that has an update.
    pub fn take_updates(&mut self, debts: &mut List<'_, Debt>) {
        let ledger = self.updates.ledger;
        self.updates.take_all(|index, row| {
            let mut history = self.rates.history(ledger, row);
            history.baseline = history.baseline.max(self.entered.get(index).unwrap_or(0));
            debts.push(Debt::new(index, history));
            self.toggled.push(row);
        });
    }

    #[inline]
    pub fn pick_changes(&mut self) {
        self.updates.pick_changes(self.entered);
    }

    /// Gives every present member a debt in the assemblies of some debts and in those of some `roots`, and puts each assembly's
    /// together. Those that are in the `queue` come out of it.
    pub fn gather(&mut self, debts: &mut List<'_, Debt>, roots: &[u32], queue: &mut VecDeque<Debt>) {
        let (scene, ledger, arena) = (self.updates.context.scene, self.updates.ledger, self.toggled.bump());
        if scene.chunks.flags & is::PART == 0 {
            return;
        }
        debts.iter_mut().for_each(|debt| debt.assembly = assemblies::root(scene, debt.index));
        let assembled = debts.iter().filter(|debt| scene.chunks.assembled.contains(debt.index));
        let mut listed = List::from_iter_in(assembled.clone().map(|debt| debt.index), arena);
        let mut roots =
            List::from_iter_in(assembled.map(|debt| debt.assembly).chain(roots.iter().copied()), arena);
        [&mut listed, &mut roots].into_iter().for_each(|indices| indices.sort_unstable());
        roots.dedup();

        let (mut queued, mut has_members, first_new) = (List::new_in(arena), false, debts.len());
        for (index, row) in
            roots.iter().flat_map(|&root| assemblies::members(scene, &ledger.rows, root, arena))
        {
            has_members = true;
            match listed.binary_search(&index) {
                Ok(_) => {}
                Err(_) if ledger.rows.is_owed(row) => queued.push(index),
                Err(_) => {
                    debts.push(Debt::new(index, self.rates.history(ledger, row)));
                    self.toggled.push(row);
                    self.updates.leave_out(row);
                }
            }
        }
        if !queued.is_empty() {
            queued.sort_unstable();
            Debts::take(queue, |index| queued.binary_search(&index).is_ok(), debts);
        }
        if has_members {
            debts[first_new..]
                .iter_mut()
                .for_each(|debt| debt.assembly = assemblies::root(scene, debt.index));
            debts.sort_unstable_by_key(|debt| (debt.assembly, debt.index));
        }
    }

    /// Sets `owed` to one assembly's debts, with their baselines up to date, and tells whether anything is owed. If the client has
    /// all of them, they are over.
    #[inline(always)]
    pub fn open(&mut self, debts: impl Iterator<Item = Debt>, owed: &mut List<'_, Owed>) -> bool {
        let (encoder, ledger, mut is_owed) = (self.updates.context.encoder, self.updates.ledger, false);
        let mut done = None;
        owed.clear();
        for mut debt in debts {
            let (index, history) = (debt.index, &mut debt.history);
            let Some(row) = ledger.rows.find(encoder.record(index).address) else { continue };
            history.acknowledge(ledger.deliveries);
            history.baseline = history.baseline.max(self.entered.get(index).unwrap_or(0));
            if let Some(transfer) =
                self.update_in_pieces(index).filter(|transfer| transfer.is_done(ledger.acked))
            {
                history.settle(transfer.made);
                done = Some(index);
            }
            let changed = encoder.changed(index, self.updates.access(row));
            let is_settled = changed <= history.baseline;
            let wait = if !is_settled && changed > history.sent { ledger.now - history.sent - 1 } else { 0 };
            (self.longest_wait, is_owed) = (self.longest_wait.max(wait), is_owed | !is_settled);
            owed.push(Owed { debt, row, is_settled });
        }
        done.inspect(|&index| self.transfers.cancel(index));
        if !is_owed {
            self.toggled.extend(owed.iter().map(|owed| owed.row));
        }
        is_owed
    }

    /// Whether nothing holds them back: the client may lack an entity's parent, or an entry names another member.
    #[inline]
    pub fn is_structure(&self, owed: &[Owed]) -> bool {
        owed.iter().any(|Owed { debt, .. }| {
            self.updates.context.encoder.record(debt.index).reparented > debt.history.baseline
                || (owed.len() > 1 && self.is_entering(debt))
        })
    }

    #[inline]
    pub fn is_forced(&self, owed: &[Owed]) -> bool {
        owed.iter().any(|&Owed { ref debt, row, .. }| {
            self.updates.ledger.rows.flags(row).pinned & row.bit() != 0
                && self.interest.pinned(self.updates.context.scene, debt.index) == Some(Pinned::Forced)
        })
    }

    /// Whether their rate lets them be paid in this tick.
    #[inline]
    pub fn is_due(&self, owed: &[Owed]) -> bool {
        let ledger = self.updates.ledger;
        owed.iter().any(|&Owed { ref debt, row, .. }| {
            self.updates.is_due(row) || ledger.now - debt.history.sent >= self.rates.period(ledger, row)
        })
    }

    #[inline]
    fn is_entering(&self, debt: &Debt) -> bool {
        self.entered.get(debt.index).is_some_and(|entered| entered > self.updates.ledger.basis)
    }

    #[inline]
    pub fn has_entries(&self) -> bool {
        self.updates.ledger.entries.in_flight().next().is_some()
    }

    /// Whether updates of some length may travel in pieces.
    #[inline]
    pub fn may_go_in_pieces(&self, length: usize) -> bool {
        self.updates.context.scene.config.has_protocol_2() && length <= limits::TRANSFER_BYTES
    }

    #[inline]
    fn update_in_pieces(&mut self, index: u32) -> Option<&mut Transfer> {
        self.transfers.of(index).filter(|transfer| transfer.purpose == Purpose::Update)
    }

    #[inline]
    pub fn is_in_pieces(&mut self, owed: &[Owed]) -> bool {
        self.update_in_pieces(owed[0].debt.index).is_some()
    }

    /// Does nothing while no transfer can start.
    pub fn send_in_pieces(&mut self, owed: &[Owed]) {
        let picks = owed.iter().map(|&Owed { debt: Debt { index, history, .. }, row, .. }| Pick {
            index,
            baseline: history.baseline,
            access: self.updates.access(row),
            stepped: false,
        });
        self.transfers.start(&self.updates.context.encoder, Purpose::Update, owed[0].debt.assembly, picks);
    }

    /// The time between their turns, which is their chunk's over their greatest importance.
    #[inline]
    pub fn interval(&mut self, owed: &[Owed]) -> f64 {
        let (ledger, row) = (self.updates.ledger, owed[0].row);
        let at = row.subscription as usize;
        if self.notes[at].interval == 0.0 {
            let subscription = ledger.rows.list[at];
            self.notes[at].interval =
                self.measure(subscription.page(), subscription.position(), self.rates.period(ledger, row));
        }
        let importance = |owed: &Owed| self.updates.context.scene.world.importance[owed.debt.index as usize];
        f64::from(self.notes[at].interval / owed.iter().map(importance).fold(0.0, f32::max))
    }

    /// How many times its interval a chunk has waited.
    #[inline]
    pub fn priority(&self, Offer { turn, period, age }: Offer) -> f32 {
        age as f32 / self.measure(turn.page, turn.chunks.ilog2() as usize, period)
    }

    /// The time between a chunk's turns, which is its period over its nearness. Nearness falls from the viewer to the end of its
    /// reach. With rates it falls within one chunk, since the periods tell the farther ones apart.
    #[inline]
    fn measure(&self, page: usize, position: usize, period: u32) -> f32 {
        let (key, size) =
            (self.updates.ledger.rows.pages[page].set.key, self.updates.context.scene.config.chunk_size);
        let from_each = self.interest.viewers.iter().filter_map(|viewer| {
            let (window, cell) = (viewer.window(key.anchor)?, key.cell(position));
            Some(match self.rates.are_in_use() {
                true => window.gap_to(cell, size) / size,
                false => window.squared_distance_to(cell, size).sqrt() / viewer.ranges.reach,
            })
        });
        period as f32 * (1.0 + (FAR - 1.0) * from_each.fold(1.0, f32::min))
    }

    /// Adds a chunk's turn, and tells whether the total then fits in `room`. If not, the caller must take the turn or its updates
    /// out again.
    #[inline]
    pub fn add_turn(&mut self, offer: Offer, room: usize) -> bool {
        self.updates.add_turn(offer.turn);
        if self.updates.may_have_picks() {
            self.pick_changes();
        }
        self.updates.len_within(room.saturating_sub(self.bytes)).map(|length| self.bytes += length).is_some()
    }

    /// Adds all that is owed, if the total then fits in `room`.
    #[inline(always)]
    pub fn add(&mut self, owed: &mut [Owed], room: usize) -> Outcome {
        let (Context { scene, encoder, .. }, ledger) = (self.updates.context, self.updates.ledger);
        let (first_pick, subscription) = (self.updates.picks.len(), owed[0].row.subscription);
        let (mut length, mut has_origin) = (0, self.notes[subscription as usize].has_origin);
        for &Owed { ref debt, row, .. } in &*owed {
            if !self.is_entering(debt) {
                let (index, access) = (debt.index, self.updates.access(row));
                let step = Some(scene.log.moves.of(index))
                    .filter(|op| op.is_step && !access.is_restricted() && self.updates.is_due(row));
                let pick = Pick {
                    index,
                    baseline: debt.history.frame_baseline(ledger.deliveries),
                    access,
                    stepped: step.is_some(),
                };
                if let Some(op) = step {
                    let origin = if has_origin { 0 } else { self.updates.stretch(subscription).origin_len() };
                    (length, has_origin) = (length + origin + usize::from(op.length), true);
                    self.updates.copied[row.word as usize] |= row.bit();
                }
                let picked = encoder.update_len(pick);
                self.updates.picks.extend((picked > 0).then_some(Picked::Own(pick)));
                length += picked;
            }
        }
        if length > 0 && self.bytes + length > room {
            self.updates.picks.truncate(first_pick);
            owed.iter().for_each(|Owed { row, .. }| self.updates.copied[row.word as usize] &= !row.bit());
            return Outcome::TooLong(length);
        }
        (self.bytes, self.notes[subscription as usize].has_origin) = (self.bytes + length, has_origin);
        for Owed { debt, .. } in &mut *owed {
            if self.update_in_pieces(debt.index).is_some() {
                self.transfers.cancel(debt.index);
            }
            debt.history.carry(ledger.now);
        }
        if !owed.iter().all(|owed| self.is_in_step(owed)) {
            return Outcome::Paid;
        }
        self.toggled.extend(owed.iter().map(|owed| owed.row));
        Outcome::Over
    }

    /// Whether its chunk's turns will serve an entity whose debt has just been paid.
    #[inline(always)]
    fn is_in_step(&self, &Owed { debt: Debt { index, ref history, .. }, row, is_settled }: &Owed) -> bool {
        let (encoder, ledger, baseline) =
            (&self.updates.context.encoder, self.updates.ledger, history.baseline);
        let only_moves =
            || !self.is_short_of_room && encoder.only_moves(index, baseline, self.updates.access(row));
        let has_kept_up = || {
            let mut chunks = self.rates.history(ledger, row);
            chunks.carry(ledger.now);
            history.covers(&chunks)
                && (!self.rates.are_in_use() || encoder.record(index).reparented <= baseline)
        };
        is_settled || only_moves() || baseline >= ledger.least_baseline && has_kept_up()
    }
}
