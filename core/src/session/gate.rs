//! Lets entities into one frame, each after its ancestors and with its parts, and charges the budgets for them.

use super::assemblies;
use super::context::Context;
use super::entries::Entry;
use super::ledger::{Ledger, Regrade};
use super::transfers::{Purpose, Transfers};
use crate::access::Access;
use crate::chunks::{Chunk, NESTED, is};
use crate::ids::Stamp;
use crate::interest::{Interest, Row};
use crate::log::Pick;
use crate::workers::List;

/// What is left of a tick's budgets.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// How many more may enter. It is also 0 once one has not fitted in the frame.
    pub enter: u32,
    /// How many of those may be new to the client.
    pub new: u32,
    /// The length up to which entries may fill the frame's buffer.
    pub length: usize,
    /// Whether the next entry may pass that, because waiting would make no more room.
    pub may_overrun: bool,
    /// An entry that with its parts is longer than this travels in pieces if it does not fit.
    pub longest: usize,
}

impl Allowance {
    pub const UNLIMITED: Self =
        Self { enter: u32::MAX, new: u32::MAX, length: usize::MAX, may_overrun: false, longest: usize::MAX };
}

pub(super) struct Gate<'a, 'b> {
    pub context: &'a Context<'a>,
    pub interest: &'a Interest,
    pub ledger: &'a mut Ledger,
    pub transfers: &'a mut Transfers,
    pub frame: &'a mut Vec<u8>,
    pub allowance: Allowance,
    /// The rows whose move of this tick is in an entry.
    pub moved: List<'b, Row>,
    /// The present bits as they were before anything entered, which say what has the margin. Empty if there is no margin.
    pub present_before: &'b [u64],
    /// Whether an entry has not fitted.
    pub is_full: bool,
}

impl Gate<'_, '_> {
    /// The entities of a subscription that have the margin.
    #[inline]
    pub fn held_before(&self, subscription: usize) -> &[u64] {
        let all = if self.present_before.is_empty() { &self.ledger.rows.held } else { self.present_before };
        &all[self.ledger.rows.list[subscription].words()]
    }

    /// Lets in an entity and its ancestors, as far as they are absent and the allowance lasts.
    pub fn admit_lineage(&mut self, index: u32) {
        let chunks = self.context.scene.chunks;
        let absent = |&(index, _): &(u32, _)| !self.ledger.rows.is_present(chunks, index);
        let lineage = List::from_iter_in(chunks.lineage(index).filter(absent), self.moved.bump());
        for (_, derived) in lineage.iter().rev() {
            let row = self.ledger.rows.find(derived.address);
            // A part has entered with its parent.
            if !row.is_some_and(|row| {
                row.is_in(&self.ledger.rows.held) || self.admit_one(row, chunks.get(derived.chunk))
            }) {
                break;
            }
        }
    }

    /// Lets in a waiting entity if it is affordable, after any of its ancestors that are absent.
    #[inline]
    pub fn admit(&mut self, row: Row, chunk: &Chunk) {
        let member = chunk.members[row.slot as usize];
        if row.is_in(&self.ledger.rows.held) {
            return;
        }
        if self.context.scene.config.force_grids && chunk.is_located() && member.rank() < NESTED {
            self.admit_one(row, chunk);
        } else if self.can_afford(!self.ledger.detached.contains(member.ordinal)) {
            self.admit_lineage(member.index());
        }
    }

    /// Whether nothing more can enter.
    #[inline]
    pub fn is_closed(&self) -> bool {
        !self.can_afford(self.ledger.detached.len() == 0)
    }

    #[inline]
    fn can_afford(&self, is_new: bool) -> bool {
        self.allowance.enter > 0 && (self.allowance.new > 0 || !is_new)
    }

    /// Lets in an entity whose parent is present, with its waiting parts, and tells whether the allowance permitted that.
    #[inline]
    fn admit_one(&mut self, row: Row, chunk: &Chunk) -> bool {
        let (entry, was_detached) = self.arrival(row, chunk);
        let (is_limited, rows) = (self.allowance.length != usize::MAX, &self.ledger.rows);
        if !self.can_afford(!was_detached) || is_limited && self.transfers.is_sending(entry.index) {
            return false;
        }
        let parts =
            assemblies::parts(self.context.scene, rows, entry.index, &rows.waiting, self.moved.bump());
        let [of_parts, of_links] = if is_limited { self.extra_bytes(entry, &parts, chunk) } else { [0; 2] };
        if let Err(length) =
            self.write(row, chunk, (entry, was_detached), self.limit(entry, [of_parts, of_links]))
        {
            let is_large = entry.buffer.is_none() && length + of_parts > self.allowance.longest;
            if !(is_large && self.send_in_pieces((entry.index, row), &parts, chunk)) {
                (self.allowance.enter, self.is_full) = (0, true);
            }
            return false;
        }
        self.allowance.length -= of_links.min(self.allowance.length);
        self.charge(row, chunk, was_detached);
        for &(_, row) in &parts {
            let arrival @ (_, was_detached) = self.arrival(row, chunk);
            _ = self.write(row, chunk, arrival, usize::MAX);
            self.charge(row, chunk, was_detached);
        }
        true
    }

    /// The length up to which an entry may fill the frame's buffer, given the [bytes](Self::extra_bytes) that it brings with it.
    #[inline(always)]
    fn limit(&self, entry: Entry, [of_parts, of_links]: [usize; 2]) -> usize {
        let (Allowance { length, may_overrun, longest, .. }, start) = (self.allowance, self.frame.len());
        let length = length.saturating_sub(of_parts + of_links);
        match entry.buffer {
            // What it has done since its transfer was made cannot wait for pieces too, or it might never enter.
            Some(_) if may_overrun || start + longest / 4 <= length => usize::MAX,
            None if may_overrun => length.max(start.saturating_add(longest.saturating_sub(of_parts))),
            _ => length,
        }
    }

    /// Tells whether a transfer has started.
    #[cold]
    fn send_in_pieces(&mut self, root: (u32, Row), parts: &[(u32, Row)], chunk: &Chunk) -> bool {
        let pick = |&(index, row): &(u32, Row)| Pick {
            index,
            baseline: 0,
            access: self.access(row, chunk),
            stepped: false,
        };
        let picks = List::from_iter_in([root].iter().chain(parts).map(pick), self.moved.bump());
        self.transfers.start(&self.context.encoder, Purpose::Entry, root.0, picks.into_iter())
    }

    /// The entry of an absent entity, and whether that is detached.
    #[inline(always)]
    fn arrival(&mut self, row: Row, chunk: &Chunk) -> (Entry, bool) {
        let (member, access) = (chunk.members[row.slot as usize], self.access(row, chunk));
        let baseline = self.ledger.detached.baseline(member.ordinal, access);
        let mut entry = self.entry(member.index(), baseline.unwrap_or(0), access);
        let world = self.context.scene.world;
        if let Some(transfer) = self.transfers.of(entry.index)
            && let Some(buffer) = transfer.entry(&world.classes, world.entity(entry.index), access)
        {
            (entry.baseline, entry.buffer) = (transfer.made, Some(buffer));
        }
        (entry, baseline.is_some())
    }

    /// What an entry brings with it: the bytes of its parts' entries, and those of all their links.
    #[inline]
    fn extra_bytes(&mut self, entry: Entry, parts: &[(u32, Row)], chunk: &Chunk) -> [usize; 2] {
        let (context, start) = (self.context, self.frame.len());
        let mut indices = List::from_iter_in(parts.iter().map(|&(index, _)| index), self.moved.bump());
        indices.sort_unstable();
        let is_entering = |index: u32| index == entry.index || indices.binary_search(&index).is_ok();
        let cost =
            |ledger: &Ledger, Entry { index, access, .. }| match context.scene.world.links.involve(index) {
                true => ledger.links.cost(context, &ledger.rows, (index, access), is_entering),
                false => 0,
            };
        let mut of_links = cost(self.ledger, entry);
        for &(_, row) in parts {
            let (part, _) = self.arrival(row, chunk);
            part.encode(&context.encoder, self.frame);
            of_links += cost(self.ledger, part);
        }
        [self.frame.drain(start..).len(), of_links]
    }

    /// Counts an entity that has entered. A part does so even if the allowance is spent.
    #[inline(always)]
    fn charge(&mut self, row: Row, chunk: &Chunk, was_detached: bool) {
        let Allowance { enter, new, may_overrun, .. } = &mut self.allowance;
        (*enter, *new, *may_overrun) =
            (enter.saturating_sub(1), new.saturating_sub((!was_detached).into()), false);
        // From the next tick it has the margin, which may bring into view what is under it.
        if self.context.scene.config.margin > 0.0
            && chunk.words[row.slot as usize / 64].parents & row.bit() != 0
        {
            self.ledger.rows.make_row_stale(row);
        }
    }

    /// Sends what a change of access makes of a present entity.
    pub fn regrade(&mut self, Regrade { index, had, baseline }: Regrade) {
        let chunks = self.context.scene.chunks;
        if let Some(row) = self.ledger.rows.of(chunks, index) {
            let chunk = chunks.get(chunks.derived(index).chunk);
            let access = self.access(row, chunk);
            let baseline = if (had | access).is_restricted() { 0 } else { baseline };
            let entry = Entry { had, is_arrival: false, ..self.entry(index, baseline, access) };
            _ = self.write(row, chunk, (entry, false), usize::MAX);
        }
    }

    #[inline]
    fn access(&self, row: Row, chunk: &Chunk) -> Access {
        let (scene, slot) = (self.context.scene, row.slot as usize);
        let graded = self.ledger.rows.graded_access(&scene.world.classes, row);
        if self.context.has_secrets
            && chunk.may_have(is::CLAIMED)
            && chunk.words[slot / 64].claimed & row.bit() != 0
        {
            return graded | self.interest.identity.access(scene, chunk.members[slot].index());
        }
        graded
    }

    /// An entity that was detached with a baseline had no more than its audiences.
    #[inline]
    fn entry(&self, index: u32, baseline: Stamp, access: Access) -> Entry {
        Entry {
            stamp: self.ledger.now,
            index,
            baseline,
            access,
            had: access.audiences(),
            is_arrival: true,
            buffer: None,
        }
    }

    fn write(
        &mut self,
        row: Row,
        chunk: &Chunk,
        arrival @ (entry, _): (Entry, bool),
        limit: usize,
    ) -> Result<(), usize> {
        let member = chunk.members[row.slot as usize];
        self.ledger.enter(self.context, (row, member), arrival, self.frame, limit)?;
        if let Some(transfer) = entry.buffer.and_then(|_| self.transfers.of(entry.index)) {
            transfer.applied_in = Some(entry.stamp);
        }
        self.moved.extend(self.context.scene.log.moves.moving.contains(member.index()).then_some(row));
        Ok(())
    }
}
