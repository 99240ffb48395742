//! Lets entities into one frame, each after its ancestors and with its parts, and charges the budgets for them.

use super::assemblies;
use super::context::Context;
use super::entries::Entry;
use super::ledger::Ledger;
use super::transfers::{Purpose, Transfers};
use crate::chunks::{Chunk, Member, NESTED, is};
use crate::ids::Stamp;
use crate::interest::{Interest, Row};
use crate::log::Access;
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
    /// An entry longer than this travels in pieces if it does not fit.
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
        let (mut entry, was_detached) = self.arrival(row, chunk);
        if !self.can_afford(!was_detached) {
            return false;
        }
        let (index, access, member, rows) =
            (entry.index, entry.access, chunk.members[row.slot as usize], &self.ledger.rows);
        let parts = assemblies::parts(self.context.scene, rows, index, &rows.waiting, self.moved.bump());
        let Allowance { mut length, may_overrun, longest, .. } = self.allowance;
        let is_limited = length != usize::MAX;
        let [of_parts, of_links] = if is_limited { self.extra_bytes(entry, &parts, chunk) } else { [0; 2] };
        length = length.saturating_sub(of_parts + of_links);
        // An assembly never travels in pieces.
        let longest = if parts.is_empty() { longest } else { usize::MAX };
        let mut limit =
            if may_overrun { length.max(self.frame.len().saturating_add(longest)) } else { length };
        match self.transfers.of(index) {
            Some(transfer) if transfer.has_arrived() => {
                (entry.baseline, entry.buffer) = (transfer.made, Some(transfer.buffer));
                // What it has done since cannot wait for pieces too, or it might never enter.
                limit =
                    if may_overrun || self.frame.len() + longest / 4 <= length { usize::MAX } else { length };
            }
            Some(_) if is_limited => return false,
            _ => {}
        }
        if let Err(needed) = self.write((row, member), (entry, was_detached), limit) {
            let (encoder, now) = (self.context.encoder, self.ledger.now);
            let encode = |out: &mut Vec<u8>| _ = encoder.entry(out, index, 0, access);
            if entry.buffer.is_some()
                || needed <= longest
                || !self.transfers.start(index, Purpose::Entry(access), now, encode)
            {
                (self.allowance.enter, self.is_full) = (0, true);
            }
            return false;
        }
        if let Some(transfer) = self.transfers.of(index) {
            transfer.applied_in = entry.buffer.map(|_| entry.stamp);
        }
        self.allowance.length = self.allowance.length.saturating_sub(of_links);
        self.charge(row, chunk, was_detached);
        for &(_, row) in &parts {
            let (entry, was_detached) = self.arrival(row, chunk);
            _ = self.write((row, chunk.members[row.slot as usize]), (entry, was_detached), usize::MAX);
            self.charge(row, chunk, was_detached);
        }
        true
    }

    /// The entry of an absent entity, and whether that is detached.
    #[inline(always)]
    fn arrival(&self, row: Row, chunk: &Chunk) -> (Entry, bool) {
        let (member, access) = (chunk.members[row.slot as usize], self.access(row, chunk));
        let baseline = self.ledger.detached.baseline(member.ordinal, access);
        (self.entry(member.index(), baseline.unwrap_or(0), access, true), baseline.is_some())
    }

    /// What an entry brings with it: the bytes of its parts' entries, and those of all their links.
    #[inline]
    fn extra_bytes(&mut self, entry: Entry, parts: &[(u32, Row)], chunk: &Chunk) -> [usize; 2] {
        let (context, start) = (self.context, self.frame.len());
        let is_entering = |index: u32| index == entry.index || parts.iter().any(|&(part, _)| part == index);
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

    /// Sends a present entity whole.
    pub fn resend(&mut self, index: u32) {
        let chunks = self.context.scene.chunks;
        if let Some(row) = self.ledger.rows.of(chunks, index) {
            let chunk = chunks.get(chunks.derived(index).chunk);
            let entry = self.entry(index, 0, self.access(row, chunk), false);
            _ = self.write((row, chunk.members[row.slot as usize]), (entry, false), usize::MAX);
        }
    }

    fn access(&self, row: Row, chunk: &Chunk) -> Access {
        let (Context { scene, audiences, .. }, slot) = (*self.context, row.slot as usize);
        if audiences != Access::PUBLIC
            && chunk.may_have(is::CLAIMED)
            && chunk.words[slot / 64].claimed & row.bit() != 0
        {
            return self.interest.identity.access(scene, chunk.members[slot].index(), audiences);
        }
        Access::PUBLIC
    }

    #[inline]
    fn entry(&self, index: u32, baseline: Stamp, access: Access, is_arrival: bool) -> Entry {
        Entry { stamp: self.ledger.now, index, baseline, access, is_arrival, buffer: None }
    }

    fn write(
        &mut self,
        (row, member): (Row, Member),
        entry: (Entry, bool),
        limit: usize,
    ) -> Result<(), usize> {
        self.ledger.enter(self.context, (row, member), entry, self.frame, limit)?;
        self.moved.extend(self.context.scene.log.moves.moving.contains(member.index()).then_some(row));
        Ok(())
    }
}
