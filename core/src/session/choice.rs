//! The debts that the [scheduler](super::budget) has chosen for a frame so far, and what it needs to know of each.

use super::context::Context;
use super::debts::Debt;
use super::history::History;
use super::rates::{Offer, Rates};
use super::transfers::{Purpose, Transfers};
use super::updates::{Picked, Updates};
use crate::column::SparseColumn;
use crate::ids::Stamp;
use crate::interest::{Interest, Pinned, Row};
use crate::log::Pick;
use crate::workers::List;

/// How much less the farthest entity weighs than the nearest.
const FAR: f32 = 4.0;

/// What became of an attempt to add a debt's update.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// It is in the frame, and the entity keeps its debt.
    Paid,
    /// It is in the frame, and the entity is in step with its chunk again.
    Over,
    /// It would take so many bytes.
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
            debts.push(Debt::new(index, self.rates.history(ledger, row)));
            self.toggled.push(row);
        });
    }

    /// Brings a debt's baseline up to date, and gives the row of its entity. If the client has all of it, the debt is over.
    #[inline]
    pub fn row_if_owed(&mut self, Debt { index, history, .. }: &mut Debt) -> Option<Row> {
        let (encoder, ledger) = (&self.updates.context.encoder, self.updates.ledger);
        let row = ledger.rows.find(encoder.record(*index).address)?;
        history.acknowledge(ledger.deliveries);
        history.baseline = history.baseline.max(self.entered.get(*index).unwrap_or(0));
        if let Some(transfer) = self.transfers.of(*index).filter(|transfer| transfer.is_done(ledger.acked)) {
            history.settle(transfer.made);
            self.transfers.cancel(*index);
        }
        let changed = encoder.changed(*index, self.updates.access(row));
        if changed <= history.baseline {
            self.toggled.push(row);
            return None;
        }
        self.longest_wait =
            self.longest_wait.max(if changed > history.sent { ledger.now - history.sent - 1 } else { 0 });
        Some(row)
    }

    /// Whether the client may lack its entity's parent, which nothing holds back.
    #[inline]
    pub fn is_reparented(&self, debt: &Debt) -> bool {
        self.updates.context.encoder.record(debt.index).reparented > debt.history.baseline
    }

    #[inline]
    pub fn is_forced(&self, debt: &Debt, row: Row) -> bool {
        self.updates.ledger.rows.flags(row).pinned & row.bit() != 0
            && self.interest.pinned(self.updates.context.scene, debt.index) == Some(Pinned::Forced)
    }

    /// Whether its rate lets a debt be paid in this tick.
    #[inline]
    pub fn is_due(&self, debt: &Debt, row: Row) -> bool {
        let ledger = self.updates.ledger;
        self.updates.is_due(row) || ledger.now - debt.history.sent >= self.rates.period(ledger, row)
    }

    #[inline]
    fn is_entering(&self, debt: &Debt) -> bool {
        self.entered.get(debt.index).is_some_and(|entered| entered > self.updates.ledger.basis)
    }

    #[inline]
    pub fn has_entries(&self) -> bool {
        self.updates.ledger.entries.in_flight().next().is_some()
    }

    /// Whether an update may travel in pieces.
    #[inline]
    pub fn has_pieces(&self) -> bool {
        self.updates.context.scene.config.has_protocol_2()
    }

    #[inline]
    pub fn is_in_pieces(&mut self, debt: &Debt) -> bool {
        self.transfers.of(debt.index).is_some_and(|transfer| transfer.purpose == Purpose::Update)
    }

    /// Does nothing while no transfer can start.
    pub fn send_in_pieces(&mut self, &Debt { index, history, .. }: &Debt, row: Row) {
        let (encoder, now) = (self.updates.context.encoder, self.updates.ledger.now);
        let pick =
            Pick { index, baseline: history.baseline, access: self.updates.access(row), stepped: false };
        self.transfers.start(index, Purpose::Update, now, |out| _ = encoder.update(out, pick));
    }

    /// The time between an entity's turns, which is its chunk's over its importance.
    #[inline]
    pub fn interval(&mut self, index: u32, row: Row) -> f64 {
        let (ledger, at) = (self.updates.ledger, row.subscription as usize);
        if self.notes[at].interval == 0.0 {
            let subscription = ledger.rows.list[at];
            self.notes[at].interval =
                self.measure(subscription.page(), subscription.position(), self.rates.period(ledger, row));
        }
        f64::from(self.notes[at].interval / self.updates.context.scene.world.importance[index as usize])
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
            self.updates.pick_changes(self.entered);
        }
        self.updates.len_within(room.saturating_sub(self.bytes)).map(|length| self.bytes += length).is_some()
    }

    /// Adds all that is owed of an entity, if the total then fits in `room`.
    #[inline(always)]
    pub fn add(&mut self, debt: &mut Debt, row: Row, room: usize) -> Outcome {
        let (Context { scene, encoder, .. }, ledger) = (self.updates.context, self.updates.ledger);
        let (index, at) = (debt.index, row.subscription as usize);
        if !self.is_entering(debt) {
            let step = Some(scene.log.moves.of(index)).filter(|op| op.is_step && self.updates.is_due(row));
            let baseline = debt.history.frame_baseline(ledger.deliveries);
            let pick = Pick { index, baseline, access: self.updates.access(row), stepped: step.is_some() };
            let origin = || {
                if self.notes[at].has_origin {
                    0
                } else {
                    self.updates.stretch(row.subscription).origin_len()
                }
            };
            let picked = encoder.update_len(pick);
            let length = picked + step.map_or(0, |op| origin() + usize::from(op.length));
            if length > 0 && self.bytes + length > room {
                return Outcome::TooLong(length);
            }
            if pick.stepped {
                self.updates.copied[row.word as usize] |= row.bit();
                self.notes[at].has_origin = true;
            }
            self.updates.picks.extend((picked > 0).then_some(Picked::Own(pick)));
            self.bytes += length;
        }
        if self.is_in_pieces(debt) {
            self.transfers.cancel(index);
        }
        debt.history.carry(ledger.now);

        let (record, History { baseline, .. }) = (encoder.record(index), debt.history);
        let only_moves =
            !self.is_short_of_room && encoder.only_moves(index, baseline, self.updates.access(row));
        let has_kept_up = || {
            let mut chunks = self.rates.history(ledger, row);
            chunks.carry(ledger.now);
            debt.history.covers(&chunks) && (!self.rates.are_in_use() || record.reparented <= baseline)
        };
        if only_moves || baseline >= ledger.least_baseline && has_kept_up() {
            self.toggled.push(row);
            return Outcome::Over;
        }
        Outcome::Paid
    }
}
