//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use std::hint::select_unpredictable;

use bumpalo::Bump;
use purview_soa::BitSet;

use super::context::Context;
use super::ledger::Ledger;
use crate::interest::{Row, SubscribedPage};
use crate::log::{Access, Encoded, Listed, Lists, Log, Op, PageRows, Pick, Stretch, since};
use crate::wire::write;
use crate::workers::List;

/// An entity's update, other than a step.
#[derive(Clone, Copy)]
pub(super) struct Picked {
    pick: Pick,
    /// Where the log has it encoded for this baseline, if it has, and the move to join to that.
    encoded: Option<Encoded>,
    movement: Op,
}

impl Picked {
    /// One that is encoded for this frame.
    #[inline]
    pub fn new(pick: Pick) -> Self {
        Self { pick, encoded: None, movement: Op::default() }
    }

    #[inline]
    fn len(&self, context: &Context<'_>) -> usize {
        match self.encoded {
            Some(encoded) => write::joined_len(self.pick.index, self.movement.length.into(), encoded.len()),
            None => context.encoder.update_len(self.pick),
        }
    }

    #[inline(always)]
    fn write(&self, context: &Context<'_>, frame: &mut Vec<u8>) {
        let Log { moves, writes, .. } = context.scene.log;
        match self.encoded {
            Some(encoded) => {
                write::joined(frame, self.pick.index, moves.bytes(self.movement), writes.bytes(encoded))
            }
            None => context.encoder.update(frame, self.pick),
        }
    }
}

/// An entity on a list of changes that is in `copied`, with its word there and its page among the session's.
type Found<'a, V> = (&'a Listed<V>, u32, u32);

pub(super) struct Updates<'a> {
    pub context: &'a Context<'a>,
    pub ledger: &'a Ledger,
    /// The rows whose moves of this tick are copied, with a word for each of the session's, and one more that is zero.
    pub copied: &'a mut [u64],
    /// For each of the session's pages, the chunks that may have a member that is not in `copied`.
    partial: &'a mut [u64],
    /// Those that a byte budget has yet to choose from, and then those that it has chosen.
    pub picks: List<'a, Picked>,
}

impl<'a> Updates<'a> {
    /// Starts with the moves of all present entities.
    #[inline]
    pub fn new(context: &'a Context<'a>, ledger: &'a Ledger, arena: &'a Bump) -> Self {
        let copied = arena.alloc_slice_fill_copy(ledger.rows.held.len() + 1, 0);
        copied[..ledger.rows.held.len()].copy_from_slice(&ledger.rows.held);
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
        while let Some(Picked { pick, .. }) = self.picks.pop() {
            let Some(row) = self.ledger.rows.find(self.context.encoder.record(pick.index).address) else {
                continue;
            };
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
        self.context.scene.log.moves.in_page(page).get(subscription.position())
    }

    #[inline]
    fn page_rows(&self, page: &SubscribedPage) -> PageRows<'_> {
        let subscriptions = self.ledger.rows.list[page.all()].iter();
        PageRows::new(subscriptions.map(|each| (each.position(), each.words().start)), self.copied)
    }

    /// Finds its rows that some lists name after the last ack. It reads the lists that cover the chunks which `among` gives.
    #[inline(never)]
    fn find<V: Copy + Default>(
        &self,
        lists: &'a Lists<V>,
        among: impl Fn(&SubscribedPage) -> u64,
    ) -> List<'a, Found<'a, V>> {
        let (&Ledger { ref rows, acked, .. }, arena) = (self.ledger, self.picks.bump());
        let (mut changed, mut found) = (List::new_in(arena), List::new_in(arena));
        for (at, page) in (0..).zip(&rows.pages) {
            lists.each(page.set.number, among(page), acked, |list| changed.push((at, list)));
        }
        found.reserve(if changed.is_empty() { 0 } else { 256 });
        for in_page in changed.chunk_by(|a, b| a.0 == b.0) {
            let page_rows = self.page_rows(&rows.pages[in_page[0].0 as usize]);
            for &(page, list) in in_page {
                for listed in since(list, acked) {
                    // Whether it is kept cannot be predicted, so this does not branch on it.
                    let ((word, is_copied), count) = (page_rows.find(listed.1.0), found.len());
                    found.push((listed, word, page));
                    found.truncate(count + usize::from(is_copied));
                }
            }
        }
        found
    }

    #[inline(always)]
    fn row<V>(&self, &(&(_, (slot, _)), word, page): &Found<'a, V>) -> Row {
        let subscription = self.ledger.rows.pages[page as usize].subscription(1 << slot.position());
        Row { subscription: subscription as u32, slot: slot.slot(), word }
    }

    /// Picks each of its rows that has changed since the last ack in more than this tick's move, unless it has an entry.
    #[inline(never)]
    pub fn pick_changes(&mut self, marks: &mut BitSet) {
        let (log, &Ledger { ref rows, ref entries, acked, now, .. }) = (self.context.scene.log, self.ledger);
        let (changes, secrets) = (self.find(&log.changes, |page| page.set.chunks), self.secret_changes());
        if changes.is_empty() && secrets.is_empty() {
            return;
        }
        let mut picks = List::with_capacity_in(changes.len() + secrets.len(), changes.bump());
        marks.with(
            entries.latest_first().map(|(entry, _)| entry.index),
            #[inline(always)]
            |entering| {
                for found @ &(&(key, (slot, ref listing)), _, page) in &changes {
                    if entering.contains(key.index) {
                        continue;
                    }
                    let (row, chunk) = (self.row(found), (page as usize, 1 << slot.position()));
                    let is_flagged = rows.pages[chunk.0].flagged & chunk.1 != 0;
                    let access = if is_flagged { rows.access(row) } else { Access::PUBLIC };
                    let (pick, movement) = self.pick(key.index, row, chunk, access);
                    let is_moving = pick.stepped | (movement.length != 0);
                    let encoded =
                        listing.get([acked, key.stamp, now], is_moving).filter(|_| access == Access::PUBLIC);
                    match encoded {
                        Some(encoded) => log.prefetch(encoded, movement),
                        None => self.context.encoder.prefetch(key.index),
                    }
                    picks.push(Picked { pick, encoded, movement });
                }
                for &(index, row) in secrets.iter().filter(|&&(index, _)| !entering.contains(index)) {
                    let subscription = rows.list[row.subscription as usize];
                    let chunk = (subscription.page(), subscription.bit());
                    picks.push(Picked::new(self.pick(index, row, chunk, rows.access(row)).0));
                }
            },
        );
        self.picks = picks;
    }

    /// The entities of which it reads a secret that has changed, and that are not listed for any other change. They are sorted
    /// by index, because their lists are in the order of writes that the session may not all read.
    #[inline]
    fn secret_changes(&self) -> List<'a, (u32, Row)> {
        let (Context { scene, encoder, .. }, &Ledger { ref rows, acked, .. }) = (self.context, self.ledger);
        let mut secrets = List::new_in(self.picks.bump());
        for found @ (listed, ..) in &self.find(&scene.log.secrets, |page| page.set.chunks & page.flagged) {
            let (index, row) = (listed.0.index, self.row(found));
            if rows.access(row) != Access::PUBLIC
                && encoder.record(index).listed <= acked
                && encoder.reads_change(index, acked, rows.access(row))
            {
                secrets.push((index, row));
            }
        }
        secrets.sort_unstable_by_key(|&(index, _)| index);
        secrets
    }

    /// Gives an entity's pick, and the move that goes with it. A step stays in its stretch.
    /// Any other move is shorter as part of the pick. `chunk` is the row's page among the session's, and its bit there.
    #[inline(always)]
    fn pick(&mut self, index: u32, row: Row, chunk: (usize, u64), access: Access) -> (Pick, Op) {
        let op = self.context.scene.log.moves.of(index);
        let joins = (op.length != 0) & !op.is_step;
        self.copied[row.word as usize] &= !select_unpredictable(joins, row.bit(), 0);
        self.partial[chunk.0] |= select_unpredictable(joins, chunk.1, 0);
        let pick = Pick { index, baseline: self.ledger.acked, access, stepped: op.is_step };
        (pick, select_unpredictable(joins, op, Op::default()))
    }

    /// Visits each subscription in whose chunk anything has moved, with its stretch and its rows.
    #[inline(always)]
    fn each_stretch(&self, mut visit: impl FnMut(usize, Stretch<'a>, &[u64])) {
        let (moves, rows) = (&self.context.scene.log.moves, &self.ledger.rows);
        for page in &rows.pages {
            let stretches = moves.in_page(page.set.number);
            for at in page.subscriptions(stretches.chunks()) {
                visit(at, stretches.get(rows.list[at].position()), &self.copied[rows.list[at].words()]);
            }
        }
    }

    /// How many bytes they take, if that is no more than `room`.
    #[inline]
    pub fn len_within(&self, room: usize) -> Option<usize> {
        let mut moves = 0;
        self.each_stretch(|_, stretch, rows| moves += if moves > room { 0 } else { stretch.len(rows) });
        let add = |sum: usize, picked: &Picked| (sum <= room).then(|| sum + picked.len(self.context));
        self.picks.iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    #[inline]
    pub fn write(&self, frame: &mut Vec<u8>) {
        for (page, &partial) in self.ledger.rows.pages.iter().zip(&*self.partial) {
            let stretches = self.context.scene.log.moves.in_page(page.set.number);
            stretches.copy(page.set.chunks, partial, || self.page_rows(page), frame);
        }
        self.picks.iter().for_each(|picked| picked.write(self.context, frame));
    }
}
