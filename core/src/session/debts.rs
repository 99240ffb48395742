//! What a byte budget has held back.
//!
//! A present entity with no debt has been brought up to date by every frame since the last ack, so its baseline is that ack.
//! One with a debt has a baseline of its own. It is sent with all its changes since then or not at all, so the client never
//! has a mixture of states.

use std::hint::select_unpredictable;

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
        // Which debts an ack touches cannot be predicted, so this takes no branch.
        let passed = (acked + 1).saturating_sub(self.first);
        let bits = u64::from(self.carried) << 1 >> passed.min(63);
        self.baseline = select_unpredictable(bits & 1 != 0, acked, self.baseline);
        (self.carried, self.first) = ((bits >> 1) as u32, self.first + passed);
    }

    /// Whether every frame from the last ack up to the last tick has carried it.
    #[inline]
    fn has_kept_up(&self, acked: Stamp, now: Stamp) -> bool {
        let all_since = !u32::MAX.unbounded_shl(now - 1 - acked);
        (self.carried == all_since)
            & (self.baseline == acked)
            & (self.sent == now - 1)
            & (now - acked <= u32::BITS + 1)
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
        if self.0.is_empty() {
            return;
        }
        let (now, acked, log, relisted) =
            (ledger.now, ledger.acked, scene.log, &scene.chunks.changes.relisted);
        let rows = updates.rows_mut();
        self.0.retain_mut(|debt| {
            if rows_moved || relisted.contains(debt.index) {
                debt.row = ledger.rows.of(scene.chunks, debt.index).unwrap_or(debt.row);
                debt.reparented = encoder.record(debt.index).reparented;
            }
            if log.moving.contains(debt.index) {
                debt.changed = now;
            } else if log.disturbed.contains(debt.index) {
                debt.changed = encoder.changed(debt.index, ledger.rows.access(debt.row));
            }
            debt.acknowledge(acked);
            let is_owed = (debt.changed > debt.baseline) & !debt.has_kept_up(acked, now);
            rows[debt.row.word as usize] &= !(u64::from(is_owed) << (debt.row.slot % 64));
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
        while let Some(Picked { pick, row, .. }) = updates.picks.pop() {
            updates.leave_out(row);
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
        updates.rows_mut().fill(0);
    }
}
