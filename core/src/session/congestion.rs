//! Slows a load down when a client's frames do not get through.
//!
//! A frame repeats the entries after its basis, so on a narrow link a load can make frames so long that none arrives, and then
//! no ack ever shortens them. When acks keep coming and show no progress, the latest entries are withdrawn, and a window limits
//! the bytes of entries in flight from then on. A frame that goes back withdraws those that its budget has no room for.

use ahash::AHashSet;
use purview_soa::BitSet;

use super::assemblies;
use super::context::Context;
use super::detached::Leaver;
use super::ledger::Ledger;
use crate::access::Access;
use crate::chunks::is;
use crate::interest::{Interest, Pinned};
use crate::workers::List;

/// The least window, in bytes.
const LEAST: usize = 1000;

/// The window grows by one part in so many for each tick in which it held an entry back and an ack showed progress.
const GROWTH: usize = 64;

/// About how many bytes a leave takes, and how many an entry may gain when it is encoded again.
const LEAVE: usize = 3;
const GROWTH_OF_ENTRY: usize = 2;

#[derive(Debug)]
pub(super) struct CongestionWindow {
    /// The most bytes of entries that may be in flight.
    pub bytes: usize,
    /// Whether this tick withdraws entries, and so admits none.
    pub is_closed: bool,
}

impl Default for CongestionWindow {
    fn default() -> Self {
        Self { bytes: usize::MAX, is_closed: false }
    }
}

impl CongestionWindow {
    pub fn grow(&mut self) {
        self.bytes = self.bytes.saturating_add(self.bytes / GROWTH);
    }

    /// Halves the window, or what is in flight if that is less. Tells whether so much was in flight that there is one.
    pub fn shrink(&mut self, ledger: &Ledger) -> bool {
        let in_flight: usize = ledger.entries.in_flight().map(|(_, length)| length).sum();
        if in_flight > LEAST {
            self.bytes = LEAST.max(in_flight.min(self.bytes) / 2);
        }
        in_flight > LEAST
    }

    /// How many of the latest entries lie wholly beyond the window.
    pub fn excess(&self, ledger: &Ledger) -> usize {
        let in_flight: usize = ledger.entries.in_flight().map(|(_, length)| length).sum();
        let mut rest = in_flight;
        let beyond = ledger.entries.in_flight().take_while(|&(_, length)| {
            let is_beyond = rest - length >= self.bytes;
            rest -= if is_beyond { length } else { 0 };
            is_beyond
        });
        let count = beyond.count();
        // If they are so few, most of it is one large entity, which has to get through in any case.
        if in_flight - rest < in_flight / 4 { 0 } else { count }
    }
}

/// How many of the latest entries must go for the others, and the leaves of those that go, to fit in `room`.
pub(super) fn excess_over(ledger: &Ledger, room: usize) -> usize {
    let mut needed: usize = ledger.entries.in_flight().map(|(_, length)| length + GROWTH_OF_ENTRY).sum();
    let beyond = ledger.entries.in_flight().take_while(|&(_, length)| {
        let is_over = needed > room;
        needed = needed + LEAVE - (length + GROWTH_OF_ENTRY);
        is_over
    });
    beyond.count()
}

/// Adds the entities of the latest `count` entries to the `leavers`. The `kept` entities and their ancestors stay, and so does
/// whatever is forced or has a present child that stays. An assembly goes whole or not at all.
#[cold]
pub(super) fn withdraw(
    context: &Context<'_>,
    interest: &Interest,
    Ledger { rows, entries, .. }: &mut Ledger,
    (count, kept): (usize, &[u32]),
    marks: &mut BitSet,
    leavers: &mut List<'_, Leaver>,
) {
    let scene = context.scene;
    kept.iter().flat_map(|&index| scene.chunks.lineage(index)).for_each(|(index, _)| marks.insert(index));
    let (chunks, mut parts) = (scene.chunks, AHashSet::new());
    let mut is_within_assembly = false;
    for (at, (entry, _)) in entries.in_flight().enumerate() {
        if at >= count && !is_within_assembly {
            break;
        }
        let row = rows.of_present(chunks, entry.index).filter(|_| entry.is_arrival);
        is_within_assembly = row.is_some() && chunks.derived(entry.index).is(is::PART);
        if is_within_assembly {
            parts.insert(entry.index);
            continue;
        }
        let Some(row) = row.filter(|_| !chunks.derived(entry.index).is(is::ANCHOR)) else { continue };
        let mut members = assemblies::parts(scene, rows, entry.index, &rows.held, leavers.bump());
        members.push((entry.index, row));
        let stays = |&(index, _): &(u32, _)| {
            marks.contains(index)
                || interest.pinned(scene, index) == Some(Pinned::Forced)
                || scene
                    .world
                    .tree
                    .children(index)
                    .any(|child| rows.is_present(chunks, child) && !parts.contains(&child))
        };
        if members.iter().any(stays) {
            continue;
        }
        for (index, row) in members {
            let derived = chunks.derived(index);
            leavers.push(Leaver {
                index,
                ordinal: derived.ordinal,
                access: rows.access(&scene.world.classes, row),
                baseline: 0,
            });
            let flags = rows.extra_mut(row);
            flags.set_access(row.bit(), Access::PUBLIC);
            flags.owed &= !row.bit();
            rows.held[row.word as usize] &= !row.bit();
            rows.waiting[row.word as usize] |= row.bit();
            rows.summarise(rows.list[row.subscription as usize], chunks.get(derived.chunk));
            // It loses the margin.
            rows.make_row_stale(row);
        }
    }
    marks.clear();
}
