//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use bumpalo::Bump;
use purview_soa::{BitSet, prefetch, runs};

use super::context::Context;
use super::ledger::Ledger;
use crate::interest::Row;
use crate::log::{Access, Op, Pick, Stretch, since};
use crate::wire::{append, write};
use crate::workers::List;

#[derive(Clone, Copy)]
pub(super) struct Picked<'a> {
    pub pick: Pick,
    pub row: Row,
    /// Its components, if the log has them encoded for this baseline: the bytes from there on, and their length.
    pub encoded: Option<(&'a [u8], usize)>,
}

pub(super) struct Updates<'a> {
    pub context: &'a Context<'a>,
    pub ledger: &'a Ledger,
    /// The rows whose moves of this tick are copied, with a word for each of the session's.
    pub copied: &'a mut [u64],
    /// For each of the session's pages, the chunks that may have a member that is not in `copied`.
    partial: &'a mut [u64],
    pub picks: List<'a, Picked<'a>>,
}

impl<'a> Updates<'a> {
    /// Starts with the moves of all present entities.
    #[inline]
    pub fn new(context: &'a Context<'a>, ledger: &'a Ledger, arena: &'a Bump) -> Self {
        let copied = arena.alloc_slice_copy(&ledger.rows.held);
        let partial = arena.alloc_slice_fill_iter(ledger.rows.pages.iter().map(|page| page.partial));
        Self { context, ledger, copied, partial, picks: List::new_in(arena) }
    }

    /// Takes a row's move out of the frame. Nothing is picked for it after that.
    #[inline]
    pub fn leave_out(&mut self, row: Row) {
        let subscription = self.ledger.rows.list[row.subscription as usize];
        self.copied[row.word as usize] &= !row.bit();
        self.partial[subscription.page()] |= subscription.bit();
    }

    /// Leaves out the entities that have a debt.
    #[inline]
    pub fn leave_out_debts(&mut self) {
        let rows = &self.ledger.rows;
        for (page, partial) in rows.pages.iter().zip(&mut *self.partial) {
            *partial |= page.flagged;
            for word in page.subscriptions(page.flagged).flat_map(|at| rows.list[at].words()) {
                self.copied[word] &= !rows.extra[word].owed;
            }
        }
    }

    /// Takes out all the updates, and visits the index and the row of each.
    #[inline]
    pub fn take_all(&mut self, mut visit: impl FnMut(u32, Row)) {
        while let Some(Picked { pick, row, .. }) = self.picks.pop() {
            self.leave_out(row);
            visit(pick.index, row);
        }
        self.each_stretch(|at, stretch, rows| {
            stretch.entities(rows).for_each(|(index, slot)| visit(index, self.ledger.rows.row(at, slot)));
        });
        self.copied.fill(0);
        self.partial.fill(u64::MAX);
    }

    #[inline]
    pub fn access(&self, row: Row) -> Access {
        if self.context.audiences == Access::PUBLIC { Access::PUBLIC } else { self.ledger.rows.access(row) }
    }

    #[inline]
    pub fn stretch(&self, subscription: u32) -> Stretch<'a> {
        let subscription = self.ledger.rows.list[subscription as usize];
        let page = self.ledger.rows.pages[subscription.page()].set.number;
        self.context.scene.log.moves.in_page(page).get(subscription.bit())
    }

    /// Picks each of its rows that has changed since the last ack in more than this tick's move, unless it has an entry.
    #[inline]
    pub fn pick_changes(&mut self, marks: &mut BitSet) {
        let (log, Ledger { rows, acked, entries, .. }, arena) =
            (self.context.scene.log, self.ledger, self.picks.bump());
        let (mut changes, mut secrets) = (List::new_in(arena), List::new_in(arena));
        for page in &rows.pages {
            if log.changes.page_changed(page.set.number, *acked) {
                changes.reserve(page.all().len());
                changes.extend(
                    page.all().filter_map(|at| Some((at, log.changes.get(rows.list[at].chunk, *acked)?))),
                );
            }
            if log.secrets.page_changed(page.set.number, *acked) {
                let flagged = page.subscriptions(page.flagged);
                secrets.extend(
                    flagged.filter_map(|at| Some((at, log.secrets.get(rows.list[at].chunk, *acked)?))),
                );
            }
        }
        if changes.is_empty() && secrets.is_empty() {
            return;
        }
        self.picks.reserve(2 * changes.len());
        marks.with(entries.latest_first().map(|(entry, _)| entry.index), |entering| {
            for &(at, list) in &changes {
                let is_flagged = rows.is_flagged(at);
                for (key, change) in since(list, *acked) {
                    let row = rows.row(at, change.slot);
                    if row.is_in(self.copied) && !entering.contains(key.index) {
                        let access = if is_flagged { rows.access(row) } else { Access::PUBLIC };
                        let encoded = log.writes.get(change, key.stamp, *acked, self.ledger.now);
                        self.pick(key.index, row, access, encoded.filter(|_| access == Access::PUBLIC));
                    }
                }
            }
            let (first_secret, encoder) = (self.picks.len(), &self.context.encoder);
            for &(at, list) in &secrets {
                for &(key, slot) in since(list, *acked) {
                    let (index, row) = (key.index, rows.row(at, slot));
                    let access = rows.access(row);
                    let is_new = || {
                        encoder.record(index).listed <= *acked && encoder.reads_change(index, *acked, access)
                    };
                    if access != Access::PUBLIC
                        && row.is_in(self.copied)
                        && !entering.contains(index)
                        && is_new()
                    {
                        self.pick(index, row, access, None);
                    }
                }
            }
            // Their list is in the order of writes that the session may not all read.
            self.picks[first_secret..].sort_unstable_by_key(|picked| picked.pick.index);
        });
    }

    /// A step stays in its stretch. Any other move is shorter as part of the pick.
    #[inline(always)]
    fn pick(&mut self, index: u32, row: Row, access: Access, encoded: Option<(&'a [u8], usize)>) {
        let op = self.context.scene.log.move_of(index);
        if op.is_some_and(|op| !op.is_step) {
            self.leave_out(row);
        }
        match encoded {
            Some((bytes, _)) => prefetch(&bytes[0]),
            None => self.context.encoder.prefetch(index),
        }
        let stepped = op.is_some_and(|op| op.is_step);
        self.picks.push(Picked {
            pick: Pick { index, baseline: self.ledger.acked, access, stepped },
            row,
            encoded,
        });
    }

    /// Visits each subscription in whose chunk anything has moved, with its stretch and its rows.
    #[inline(always)]
    fn each_stretch(&self, mut visit: impl FnMut(usize, Stretch<'a>, &[u64])) {
        let (moves, rows) = (&self.context.scene.log.moves, &self.ledger.rows);
        for page in &rows.pages {
            let stretches = moves.in_page(page.set.number);
            for at in page.subscriptions(stretches.chunks) {
                visit(at, stretches.get(rows.list[at].bit()), &self.copied[rows.list[at].words()]);
            }
        }
    }

    /// How many bytes they take, if that is no more than `room`.
    #[inline]
    pub fn len_within(&self, room: usize) -> Option<usize> {
        let mut moves = 0;
        self.each_stretch(|_, stretch, rows| moves += if moves > room { 0 } else { stretch.len(rows) });
        let add = |sum: usize, picked: &Picked<'_>| (sum <= room).then(|| sum + self.len_of(picked));
        self.picks.iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    #[inline]
    fn len_of(&self, &Picked { pick, encoded, .. }: &Picked<'_>) -> usize {
        match (encoded, self.joined_move(pick)) {
            (Some((_, length)), None) => length,
            (Some((_, length)), Some(op)) => write::joined_len(pick.index, op.length.into(), length),
            (None, _) => self.context.encoder.update_len(pick),
        }
    }

    /// The move of this tick that a pick must carry.
    #[inline]
    fn joined_move(&self, pick: Pick) -> Option<Op> {
        self.context.scene.log.move_of(pick.index).filter(|op| !op.is_step)
    }

    #[inline]
    pub fn write(&self, frame: &mut Vec<u8>) {
        let (encoder, moves) = (&self.context.encoder, &self.context.scene.log.moves);
        for picked in self.picks.iter().filter(|picked| picked.encoded.is_none()) {
            encoder.prefetch_components(picked.pick.index);
        }
        self.copy_stretches(frame);
        for &Picked { pick, encoded, .. } in &self.picks {
            match (encoded, self.joined_move(pick)) {
                (Some((bytes, length)), None) => append::<80>(frame, bytes, length),
                (Some(components), Some(op)) => write::joined(frame, pick.index, moves.bytes(op), components),
                (None, _) => encoder.update(frame, pick),
            }
        }
    }

    /// Neighbouring chunks that are wholly in the frame take one copy.
    #[inline]
    fn copy_stretches(&self, frame: &mut Vec<u8>) {
        let (moves, rows) = (&self.context.scene.log.moves, &self.ledger.rows);
        for (page, partial) in rows.pages.iter().zip(&*self.partial) {
            let stretches = moves.in_page(page.set.number);
            let gaps = stretches.chunks & (partial | !page.set.chunks);
            for run in runs(stretches.chunks & page.set.chunks, gaps) {
                if run & gaps == 0 {
                    frame.extend_from_slice(stretches.span(run));
                } else {
                    stretches.get(run).copy(&self.copied[rows.list[page.subscription(run)].words()], frame);
                }
            }
        }
    }
}
