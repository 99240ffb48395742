//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use bumpalo::Bump;
use purview_soa::{BitSet, runs};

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
    /// If the log has it encoded for this baseline: the bytes from there on and their length, and the move to join to them.
    pub encoded: Option<((&'a [u8], usize), Option<Op>)>,
}

impl Picked<'_> {
    #[inline]
    fn len(&self, context: &Context<'_>) -> usize {
        match self.encoded {
            Some(((_, length), None)) => length,
            Some(((_, length), Some(op))) => write::joined_len(self.pick.index, op.length.into(), length),
            None => context.encoder.update_len(self.pick),
        }
    }

    #[inline(always)]
    pub fn write(self, context: &Context<'_>, frame: &mut Vec<u8>) {
        match self.encoded {
            Some(((bytes, length), None)) => append::<80>(frame, bytes, length),
            Some((components, Some(op))) => {
                write::joined(frame, self.pick.index, context.scene.log.moves.bytes(op), components);
            }
            None => context.encoder.update(frame, self.pick),
        }
    }
}

pub(super) struct Updates<'a> {
    pub context: &'a Context<'a>,
    pub ledger: &'a Ledger,
    /// The rows whose moves of this tick are copied, with a word for each of the session's.
    pub copied: &'a mut [u64],
    /// For each of the session's pages, the chunks that may have a member that is not in `copied`.
    partial: &'a mut [u64],
    /// Those that a byte budget has yet to choose from, and then those that it has chosen.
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
    #[inline(always)]
    pub fn pick_changes(&mut self, marks: &mut BitSet, mut visit: impl FnMut(Picked<'a>)) {
        let (log, &Ledger { ref rows, ref entries, acked, now, .. }, arena) =
            (self.context.scene.log, self.ledger, self.picks.bump());
        let mut changes = List::new_in(arena);
        for page in rows.pages.iter().filter(|page| log.changes.page_changed(page.set.number, acked)) {
            changes.reserve(rows.list.len() - page.all().start);
            for (at, subscription) in page.all().zip(&rows.list[page.all()]) {
                log.changes.get(subscription.chunk, acked).inspect(|&list| changes.push((at, list)));
            }
        }
        let secrets = self.secret_changes();
        if changes.is_empty() && secrets.is_empty() {
            return;
        }
        marks.with(
            entries.latest_first().map(|(entry, _)| entry.index),
            #[inline(always)]
            |entering| {
                for &(at, list) in &changes {
                    let (is_flagged, first_row) = (rows.is_flagged(at), rows.row(at, 0));
                    for (key, listing) in since(list, acked) {
                        let row =
                            Row { slot: listing.slot, word: first_row.word + listing.slot / 64, ..first_row };
                        if row.is_in(self.copied) && !entering.contains(key.index) {
                            let access = if is_flagged { rows.access(row) } else { Access::PUBLIC };
                            let (pick, op) = self.pick(key.index, row, access);
                            let encoded = log.writes.get(listing, [acked, key.stamp, now], op.is_some());
                            let encoded = encoded.filter(|_| access == Access::PUBLIC);
                            visit(Picked {
                                pick,
                                row,
                                encoded: encoded.map(|bytes| (bytes, op.filter(|op| !op.is_step))),
                            });
                        }
                    }
                }
                for &(index, row) in &secrets {
                    if row.is_in(self.copied) && !entering.contains(index) {
                        visit(Picked { pick: self.pick(index, row, rows.access(row)).0, row, encoded: None });
                    }
                }
            },
        );
    }

    /// The entities of which it reads a secret that has changed, and that are not listed for any other change. They are sorted
    /// by index, because their lists are in the order of writes that the session may not all read.
    #[inline]
    fn secret_changes(&self) -> List<'a, (u32, Row)> {
        let (Context { scene, encoder, .. }, &Ledger { ref rows, acked, .. }) = (self.context, self.ledger);
        let (lists, mut secrets) = (&scene.log.secrets, List::new_in(self.picks.bump()));
        let pages = rows.pages.iter().filter(|page| lists.page_changed(page.set.number, acked));
        for at in pages.flat_map(|page| page.subscriptions(page.flagged)) {
            for &(key, slot) in since(lists.get(rows.list[at].chunk, acked).unwrap_or_default(), acked) {
                let (index, row) = (key.index, rows.row(at, slot));
                if rows.access(row) != Access::PUBLIC
                    && encoder.record(index).listed <= acked
                    && encoder.reads_change(index, acked, rows.access(row))
                {
                    secrets.push((index, row));
                }
            }
        }
        secrets.sort_unstable_by_key(|&(index, _)| index);
        secrets
    }

    /// Gives an entity's pick, and its move of this tick. A step stays in its stretch. Any other move is shorter as part of the pick.
    #[inline(always)]
    fn pick(&mut self, index: u32, row: Row, access: Access) -> (Pick, Option<Op>) {
        let op = self.context.scene.log.moves.of(index);
        if op.is_some_and(|op| !op.is_step) {
            self.leave_out(row);
        }
        (Pick { index, baseline: self.ledger.acked, access, stepped: op.is_some_and(|op| op.is_step) }, op)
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
        let add = |sum: usize, picked: &Picked<'_>| (sum <= room).then(|| sum + picked.len(self.context));
        self.picks.iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    #[inline]
    pub fn write(&self, frame: &mut Vec<u8>) {
        self.copy_stretches(frame);
        self.picks.iter().for_each(|picked| picked.write(self.context, frame));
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
