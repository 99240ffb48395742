//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use bumpalo::Bump;
use purview_soa::{BitSet, ones};

use super::context::Context;
use super::ledger::Ledger;
use crate::chunks::PageSlot;
use crate::interest::{Row, SubscribedPage};
use crate::log::{Access, Encoded, Key, Listed, Lists, PageRows, Pick, Stretch};

use crate::workers::List;

/// An entity's update, other than a step.
#[derive(Clone, Copy)]
pub(super) enum Picked {
    /// The log has it encoded for this baseline.
    Shared(u32, Encoded),
    /// It is encoded for this frame.
    Own(Pick),
}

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
    pub fn take_all(&mut self, mut visit: impl FnMut(u32, Row)) {
        while let Some(Picked::Shared(index, _) | Picked::Own(Pick { index, .. })) = self.picks.pop() {
            let Some(row) = self.ledger.rows.find(self.context.encoder.record(index).address) else {
                continue;
            };
            self.leave_out(row);
            visit(index, row);
        }
        self.each_stretch(|at, stretch, rows| {
            for (mover, _) in stretch.of(rows, self.picks.bump()) {
                visit(mover.index, self.ledger.rows.row(at, mover.slot.slot()));
            }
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
    fn page_rows(&self, page: &SubscribedPage) -> PageRows {
        let subscriptions = &self.ledger.rows.list[page.all()];
        PageRows::new(subscriptions.iter().map(|each| (each.position(), each.words().start)))
    }

    /// The lists that may have a change after the last ack in the chunks which `among` gives, each with its page.
    #[inline]
    fn changed<V: Copy + Default>(
        &self,
        lists: &'a Lists<V>,
        among: impl Fn(&SubscribedPage) -> u64,
    ) -> List<'a, (usize, &'a [Listed<V>])> {
        let mut changed = List::new_in(self.picks.bump());
        for (at, page) in self.ledger.rows.pages.iter().enumerate() {
            lists.each(page.set.number, among(page), self.ledger.acked, |list| changed.push((at, list)));
        }
        changed
    }

    /// Visits the entities that some lists name after the last ack, if they are in `copied`, with the page and the word of each.
    /// The latest come first, so that the order does not depend on the others in a batch.
    #[inline(always)]
    fn each_listed<V>(
        &mut self,
        lists: &[(usize, &[Listed<V>])],
        mut visit: impl FnMut(&mut Self, &Listed<V>, usize, usize),
    ) {
        let acked = self.ledger.acked;
        for in_page in lists.chunk_by(|a, b| a.0 == b.0) {
            let page_rows = self.page_rows(&self.ledger.rows.pages[in_page[0].0]);
            for &(page, list) in in_page {
                for batch in list.rchunks(64).take_while(|batch| batch[batch.len() - 1].0.stamp > acked) {
                    for at in ones(page_rows.find(batch, acked, self.copied)) {
                        let listed = &batch[batch.len() - 1 - at];
                        visit(self, listed, page, page_rows.word(listed.1.0));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn row(&self, slot: PageSlot, page: usize, word: usize) -> Row {
        let subscription = self.ledger.rows.pages[page].subscription(1 << slot.position());
        Row { subscription: subscription as u32, slot: slot.slot(), word: word as u32 }
    }

    /// Picks each of its rows that has changed since the last ack in more than this tick's move, unless it has an entry.
    #[inline(never)]
    pub fn pick_changes(&mut self, marks: &mut BitSet) {
        let (log, &Ledger { ref rows, ref entries, acked, .. }) = (self.context.scene.log, self.ledger);
        let (changes, secrets) = (self.changed(&log.changes, |page| page.set.chunks), self.secret_changes());
        if changes.is_empty() && secrets.is_empty() {
            return;
        }
        self.picks.reserve(256);
        let has_secrets = self.context.audiences != Access::PUBLIC;
        marks.with(entries.latest_first().map(|(entry, _)| entry.index), |entering| {
            self.each_listed(
                &changes,
                #[inline(always)]
                |this, &(key, (slot, ref listing)), page, word| {
                    if entering.contains(key.index) {
                        return;
                    }
                    let is_public = !has_secrets
                        || rows.pages[page].flagged >> slot.position() & 1 == 0
                        || rows.extra[word].access(1 << (slot.slot() % 64)) == Access::PUBLIC;
                    match listing.get(key.stamp - acked).filter(|_| is_public) {
                        Some(encoded) => {
                            log.writes.prefetch(encoded);
                            this.copied[word] &= !(u64::from(listing.has_move) << (slot.slot() % 64));
                            this.partial[page] |= u64::from(listing.has_move) << slot.position();
                            this.picks.push(Picked::Shared(key.index, encoded));
                        }
                        None => this.pick(key.index, this.row(slot, page, word)),
                    }
                },
            );
            for &(index, row) in secrets.iter().filter(|&&(index, _)| !entering.contains(index)) {
                self.pick(index, row);
            }
        });
    }

    /// The entities of which it reads a secret that has changed, and that are not listed for any other change. They are sorted
    /// by index, because their lists are in the order of writes that the session may not all read.
    fn secret_changes(&mut self) -> List<'a, (u32, Row)> {
        let (Context { scene, encoder, .. }, &Ledger { ref rows, acked, .. }) = (self.context, self.ledger);
        let lists = self.changed(&scene.log.secrets, |page| page.set.chunks & page.flagged);
        let mut secrets = List::new_in(lists.bump());
        self.each_listed(&lists, |this, &(Key { index, .. }, (slot, ())), page, word| {
            let row = this.row(slot, page, word);
            if rows.access(row) != Access::PUBLIC
                && encoder.record(index).listed <= acked
                && encoder.reads_change(index, acked, rows.access(row))
            {
                secrets.push((index, row));
            }
        });
        secrets.sort_unstable_by_key(|&(index, _)| index);
        secrets
    }

    /// A step stays in its stretch. Any other move is shorter as part of the pick.
    #[inline(never)]
    fn pick(&mut self, index: u32, row: Row) {
        let Context { scene, encoder, .. } = self.context;
        let op = scene.log.moves.of(index);
        if op.length != 0 && !op.is_step {
            self.leave_out(row);
        }
        encoder.prefetch(index);
        let (baseline, access) = (self.ledger.acked, self.access(row));
        self.picks.push(Picked::Own(Pick { index, baseline, access, stepped: op.is_step }));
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
    pub fn len_within(&self, room: usize) -> Option<usize> {
        let (mut moves, arena) = (0, self.picks.bump());
        self.each_stretch(|_, each, rows| moves += if moves > room { 0 } else { each.len(rows, arena) });
        let len = |picked: &Picked| match *picked {
            Picked::Shared(_, encoded) => encoded.length.into(),
            Picked::Own(pick) => self.context.encoder.update_len(pick),
        };
        let add = |sum: usize, picked: &Picked| (sum <= room).then(|| sum + len(picked));
        self.picks.iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    pub fn write(&self, frame: &mut Vec<u8>) {
        for picked in &self.picks {
            if let Picked::Own(pick) = picked {
                self.context.encoder.prefetch_components(pick.index);
            }
        }
        for (page, &partial) in self.ledger.rows.pages.iter().zip(&*self.partial) {
            let (stretches, rows) =
                (self.context.scene.log.moves.in_page(page.set.number), || self.page_rows(page));
            stretches.copy([page.set.chunks, partial], rows, self.copied, self.picks.bump(), frame);
        }
        for &picked in &self.picks {
            match picked {
                Picked::Shared(_, encoded) => self.context.scene.log.writes.write(encoded, frame),
                Picked::Own(pick) => _ = self.context.encoder.update(frame, pick),
            }
        }
    }
}
