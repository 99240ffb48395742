//! Slows a load down when a client's frames do not get through.
//!
//! Every frame repeats the entries in flight, so on a narrow link a load can make frames so long that none arrives, and then
//! no ack ever shortens them. When acks keep coming and show no progress, the latest entries are withdrawn, and a window limits
//! the bytes of entries in flight from then on.

use purview_soa::BitSet;

use super::context::Context;
use super::detached::Leaver;
use super::ledger::Ledger;
use crate::chunks::is;
use crate::interest::{Interest, Pinned};
use crate::log::Access;
use crate::workers::List;

/// The least window, in bytes.
const LEAST: usize = 1000;

/// The window grows by one part in so many for each tick in which it held an entry back and an ack showed progress.
const GROWTH: usize = 64;

#[derive(Debug)]
pub(super) struct CongestionWindow {
    /// The most bytes of entries that may be in flight.
    pub bytes: usize,
}

impl Default for CongestionWindow {
    fn default() -> Self {
        Self { bytes: usize::MAX }
    }
}

impl CongestionWindow {
    pub fn grow(&mut self) {
        self.bytes = self.bytes.saturating_add(self.bytes / GROWTH);
    }

    /// Makes the window half of what is in flight, and adds the latest entries beyond it to the `leavers`. The `kept` entities
    /// and their ancestors stay, and so does whatever is forced or has a present child.
    #[cold]
    pub fn shrink(
        &mut self,
        context: &Context<'_>,
        interest: &Interest,
        ledger: &mut Ledger,
        kept: &[u32],
        marks: &mut BitSet,
        leavers: &mut List<'_, Leaver>,
    ) {
        let (scene, Ledger { rows, entries, .. }) = (context.scene, ledger);
        let in_flight: usize = entries.latest_first().map(|(_, length)| length).sum();
        if in_flight <= LEAST {
            return;
        }
        self.bytes = LEAST.max(in_flight / 2);
        let mut rest = in_flight;
        let count = entries.latest_first().take_while(|&(_, length)| {
            let fits = rest - length >= self.bytes;
            rest -= if fits { length } else { 0 };
            fits
        });
        let count = count.count();
        // Most of it is one large entity, which has to get through in any case.
        if in_flight - rest < in_flight / 4 {
            return;
        }
        kept.iter().flat_map(|&index| scene.chunks.lineage(index)).for_each(|(index, _)| marks.insert(index));
        for (entry, _) in entries.latest_first().take(count).filter(|(entry, _)| entry.is_arrival) {
            let (index, derived) = (entry.index, scene.chunks.derived(entry.index));
            let Some(row) = rows.of(scene.chunks, index).filter(|row| row.is_in(&rows.held)) else {
                continue;
            };
            let stays = marks.contains(index)
                || derived.is(is::ANCHOR)
                || interest.pinned(scene, index) == Some(Pinned::Forced)
                || scene.world.tree.children(index).any(|child| rows.is_present(scene.chunks, child));
            if !stays {
                let (ordinal, access) = (derived.ordinal, rows.access(row));
                leavers.push(Leaver { index, ordinal, access, baseline: 0 });
                rows.extra_mut(row).set_access(row.bit(), Access::PUBLIC);
                rows.held[row.word as usize] &= !row.bit();
                rows.waiting[row.word as usize] |= row.bit();
                rows.summarise(rows.list[row.subscription as usize], scene.chunks.get(derived.chunk));
                // It loses the margin.
                rows.make_row_stale(row);
            }
        }
        marks.clear();
    }
}
