//! What a byte budget has held back.
//!
//! A present entity with no debt has been brought up to date by every frame since the last ack, so its baseline is that ack.
//! One with a debt has a baseline of its own. It is sent with all its changes since then or not at all, so the client never
//! has a mixture of states.

use purview_soa::{BitSet, Buffer};

use super::updates::{Picked, Updates};
use crate::ids::Stamp;
use crate::interest::Row;

#[derive(Clone, Copy, Debug)]
pub(super) struct Debt {
    pub index: u32,
    pub row: Row,
    /// The client surely has the entity as of this tick or a later one.
    pub baseline: Stamp,
    /// When what the session reads of the entity last changed, and when its parent did.
    pub changed: Stamp,
    pub reparented: Stamp,
    /// The last frame that brought it up to date.
    pub sent: Stamp,
    /// A bit for each unacknowledged frame that did, from the tick `first` on. Those too late for a bit go unrecorded.
    carried: u32,
    first: Stamp,
}

impl Debt {
    /// Notes that this tick's frame brings it up to date.
    #[inline]
    pub fn pay(&mut self, now: Stamp) {
        self.first = if self.carried == 0 { now } else { self.first };
        (self.sent, self.carried) = (now, self.carried | 1u32.unbounded_shl(now - self.first));
    }

    /// An ack names one frame, so it moves the baseline only if that frame carried the entity.
    #[inline]
    fn acknowledge(&mut self, acked: Stamp) {
        if let Some(age) = acked.checked_sub(self.first) {
            let from_acked = self.carried.unbounded_shr(age);
            self.baseline = if from_acked & 1 != 0 { acked } else { self.baseline };
            (self.carried, self.first) = (from_acked >> 1, acked + 1);
        }
    }

    /// Whether every frame from the last ack up to the last tick has carried it.
    #[inline]
    fn has_kept_up(&self, acked: Stamp, now: Stamp) -> bool {
        self.baseline == acked
            && self.sent == now - 1
            && self.first == acked + 1
            && self.carried.trailing_ones() >= now - self.first
    }
}

/// In the order in which they arose, which rests only on what the session may read.
#[derive(Debug, Default)]
pub(super) struct Debts(pub Buffer<Debt>);

impl Debts {
    /// Cancels the debts of some entities, and tells `each` the index and the baseline of each.
    #[inline]
    pub fn cancel(&mut self, entities: &BitSet, acked: Stamp, each: &mut dyn FnMut(u32, Stamp)) {
        self.0.retain_mut(|debt| {
            let is_cancelled = entities.contains(debt.index);
            if is_cancelled {
                debt.acknowledge(acked);
                each(debt.index, debt.baseline);
            }
            !is_cancelled
        });
    }

    /// Brings them up to date with this tick, drops those that are settled, and takes the rest out of the `updates`.
    #[inline]
    pub fn follow(&mut self, updates: &mut Updates<'_>, rows_moved: bool) {
        let (scene, encoder, ledger) = (updates.context.scene, updates.context.encoder, updates.ledger);
        self.0.trim();
        self.0.retain_mut(|debt| {
            if rows_moved || scene.chunks.changes.relisted.contains(debt.index) {
                debt.row = ledger.rows.of(scene.chunks, debt.index).unwrap_or(debt.row);
                debt.reparented = encoder.record(debt.index).reparented;
            }
            if scene.log.moving.contains(debt.index) {
                debt.changed = ledger.now;
            } else if scene.log.disturbed.contains(debt.index) {
                debt.changed = encoder.changed(debt.index, ledger.rows.access(debt.row));
            }
            debt.acknowledge(ledger.acked);
            let is_owed = debt.changed > debt.baseline && !debt.has_kept_up(ledger.acked, ledger.now);
            if is_owed {
                updates.leave_out(debt.row);
            }
            is_owed
        });
    }

    /// Turns all the updates into debts, and leaves none.
    pub fn take(&mut self, updates: &mut Updates<'_>) {
        let (context, ledger) = (updates.context, updates.ledger);
        let (now, acked) = (ledger.now, ledger.acked);
        let carried = !u32::MAX.unbounded_shl(now - 1 - acked);
        let debt = |index, row, changed, reparented| Debt {
            index,
            row,
            baseline: acked,
            changed,
            reparented,
            sent: now - 1,
            carried,
            first: acked + 1,
        };
        for Picked { pick, row, .. } in updates.picks.drain(..) {
            updates.rows[row.word as usize] &= !row.bit();
            let encoder = &context.encoder;
            self.0.push(debt(
                pick.index,
                row,
                encoder.changed(pick.index, pick.access),
                encoder.record(pick.index).reparented,
            ));
        }
        updates.each_stretch(|at, stretch, rows| {
            self.0.extend(
                stretch.entities(rows).map(|(index, slot)| debt(index, ledger.rows.row(at, slot), now, 0)),
            );
        });
        updates.leave_out_all();
    }
}
