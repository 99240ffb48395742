//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use purview_soa::ones;

use super::context::Context;
use super::grades;
use super::ledger::Ledger;
use super::rates::Turn;
use crate::access::Access;
use crate::chunks::PageSlot;
use crate::column::SparseColumn;
use crate::ids::Stamp;
use crate::interest::{Row, SubscribedPage};
use crate::log::{Encoded, Key, Listed, Lists, PageRows, Pick, Stretch};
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
    /// The turns that were added last, and where their picks start. Picking, measuring and taking out apply to these.
    turns: List<'a, Turn>,
    first_pick: usize,
    /// By page, the chunks of all the turns.
    pub due: &'a mut [u64],
    /// The rows of those chunks whose moves of this tick are copied, with a word for each of the session's, and one more that is zero.
    pub copied: &'a mut [u64],
    /// The rows with a restricted access, which are never copied and only ever picked, and by page the chunks that have no
    /// others. Both are empty if there are none.
    restricted: &'a mut [u64],
    only_restricted: &'a mut [u64],
    /// For each of the session's pages, the chunks that may have a member that is not in `copied`.
    partial: &'a mut [u64],
    /// Those that a byte budget has yet to choose from, and then those that it has chosen.
    pub picks: List<'a, Picked>,
}

impl<'a> Updates<'a> {
    /// Starts with the moves of the present entities in some turns.
    #[inline]
    pub fn new(context: &'a Context<'a>, ledger: &'a Ledger, turns: List<'a, Turn>) -> Self {
        let arena = turns.bump();
        let due = arena.alloc_slice_fill_copy(ledger.rows.pages.len(), 0);
        turns.iter().for_each(|turn| due[turn.page] |= turn.chunks);
        let copied = arena.alloc_slice_fill_copy(ledger.rows.held.len() + 1, 0);
        copied[..ledger.rows.held.len()].copy_from_slice(&ledger.rows.held);
        let partial = arena.alloc_slice_fill_iter(ledger.rows.pages.iter().map(|page| page.partial));
        let picks = List::new_in(arena);
        let mut updates = Self {
            context,
            ledger,
            turns,
            first_pick: 0,
            due,
            copied,
            restricted: &mut [],
            only_restricted: &mut [],
            partial,
            picks,
        };
        if ledger.rows.planes.count() != 0 && ledger.rows.pages.iter().any(|page| page.restricted != 0) {
            updates.set_restricted_apart();
        }
        updates
    }

    #[inline(never)]
    fn set_restricted_apart(&mut self) {
        let (rows, classes) = (&self.ledger.rows, &self.context.scene.world.classes);
        let arena = self.picks.bump();
        (self.restricted, self.only_restricted) = (
            arena.alloc_slice_fill_copy(rows.held.len(), 0),
            arena.alloc_slice_fill_copy(rows.pages.len(), 0),
        );
        for subscription in
            rows.pages.iter().flat_map(|page| page.subscriptions(page.restricted)).map(|at| rows.list[at])
        {
            for word in subscription.words() {
                self.restricted[word] =
                    rows.held[word] & grades::with_any(classes, rows.planes.word(word), grades::RESTRICTIONS);
                self.copied[word] &= !self.restricted[word];
            }
            self.partial[subscription.page()] |= subscription.bit();
            if self.copied[subscription.words()].iter().all(|&bits| bits == 0) {
                self.only_restricted[subscription.page()] |= subscription.bit();
            }
        }
    }

    /// Those of some chunks of a page that may have a row which is not restricted.
    #[inline]
    fn unrestricted(&self, page: usize, chunks: u64) -> u64 {
        chunks & !self.only_restricted.get(page).unwrap_or(&0)
    }

    /// Adds the turn of one more chunk.
    #[inline]
    pub fn add_turn(&mut self, turn: Turn) {
        self.turns.clear();
        self.turns.push(turn);
        self.first_pick = self.picks.len();
        self.due[turn.page] |= turn.chunks;
    }

    /// Takes back the last turns.
    #[inline]
    pub fn pass_over(&mut self) {
        self.picks.truncate(self.first_pick);
        self.turns.drain(..).for_each(|turn| self.due[turn.page] &= !turn.chunks);
    }

    /// Whether a row's chunk has its turn.
    #[inline]
    pub fn is_due(&self, row: Row) -> bool {
        let subscription = self.ledger.rows.list[row.subscription as usize];
        self.due[subscription.page()] & subscription.bit() != 0
    }

    /// Takes a row's move out of the frame. Nothing is picked for it after that.
    #[inline]
    pub fn leave_out(&mut self, row: Row) {
        let subscription = self.ledger.rows.list[row.subscription as usize];
        self.copied[row.word as usize] &= !row.bit();
        self.restricted.get_mut(row.word as usize).into_iter().for_each(|bits| *bits &= !row.bit());
        self.partial[subscription.page()] |= subscription.bit();
    }

    /// Leaves out the entities that have a debt.
    pub fn leave_out_debts(&mut self) {
        let rows = &self.ledger.rows;
        for (page, partial) in rows.pages.iter().zip(&mut *self.partial) {
            *partial |= page.flagged;
            for word in page.subscriptions(page.flagged).flat_map(|at| rows.list[at].words()) {
                self.copied[word] &= !rows.extra[word].owed;
                self.restricted.get_mut(word).into_iter().for_each(|bits| *bits &= !rows.extra[word].owed);
            }
        }
    }

    /// Takes out all the updates, and visits the index and the row of each.
    pub fn take_all(&mut self, mut visit: impl FnMut(u32, Row)) {
        while self.picks.len() > self.first_pick
            && let Some(Picked::Shared(index, _) | Picked::Own(Pick { index, .. })) = self.picks.pop()
        {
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
        for &Turn { page, chunks, .. } in &self.turns {
            let rows = &self.ledger.rows;
            rows.pages[page].subscriptions(chunks).for_each(|at| self.copied[rows.list[at].words()].fill(0));
            self.partial[page] |= chunks;
        }
    }

    #[inline]
    pub fn access(&self, row: Row) -> Access {
        let classes = &self.context.scene.world.classes;
        if self.context.has_secrets { self.ledger.rows.access(classes, row) } else { Access::PUBLIC }
    }

    #[inline]
    pub fn stretch(&self, subscription: u32) -> Stretch<'a> {
        let subscription = self.ledger.rows.list[subscription as usize];
        let page = self.ledger.rows.pages[subscription.page()].set.number;
        self.context.scene.log.moves.in_page(page).get(subscription.position())
    }

    /// The rows of some chunks of a page.
    #[inline]
    fn page_rows(&self, page: &SubscribedPage, chunks: u64) -> PageRows {
        let list = &self.ledger.rows.list;
        if chunks == page.set.chunks {
            return PageRows::new(list[page.all()].iter().map(|each| (each.position(), each.words().start)));
        }
        PageRows::new(page.subscriptions(chunks).map(|at| (list[at].position(), list[at].words().start)))
    }

    /// For each turn, the lists that may have a change after its baseline in those of its chunks which `among` gives.
    #[inline]
    fn changed<V: Copy + Default>(
        &self,
        lists: &'a Lists<V>,
        among: impl Fn(&SubscribedPage) -> u64,
    ) -> List<'a, (usize, &'a [Listed<V>])> {
        let mut changed = List::new_in(self.picks.bump());
        for (at, &Turn { page, chunks, baseline }) in self.turns.iter().enumerate() {
            let (chunks, page) = (self.unrestricted(page, chunks), &self.ledger.rows.pages[page]);
            lists.each(page.set.number, chunks & among(page), baseline, |list| changed.push((at, list)));
        }
        changed
    }

    /// Visits the entities that some lists name after the baselines of their turns, if they are in `copied`, with the turn and
    /// the word of each. The latest come first, so that the order does not depend on the others in a batch.
    #[inline(always)]
    fn each_listed<V>(
        &mut self,
        lists: &[(usize, &[Listed<V>])],
        mut visit: impl FnMut(&mut Self, &Listed<V>, Turn, usize),
    ) {
        for in_turn in lists.chunk_by(|a, b| a.0 == b.0) {
            let turn @ Turn { page, chunks, baseline } = self.turns[in_turn[0].0];
            let page_rows = self.page_rows(&self.ledger.rows.pages[page], chunks);
            for &(_, list) in in_turn {
                for batch in list.rchunks(64).take_while(|batch| batch[batch.len() - 1].0.stamp > baseline) {
                    for at in ones(page_rows.find(batch, baseline, self.copied)) {
                        let listed = &batch[batch.len() - 1 - at];
                        visit(self, listed, turn, page_rows.word(listed.1.0));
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

    /// Whether any of its chunks may have changed in more than this tick's moves.
    #[inline]
    pub fn may_have_picks(&self) -> bool {
        let (log, pages) = (self.context.scene.log, &self.ledger.rows.pages);
        self.turns.iter().any(|&Turn { page, chunks, baseline }| {
            let page = &pages[page];
            log.changes.may_have(page.set.number, chunks, baseline)
                || chunks & page.restricted != 0
                || log.secrets.may_have(page.set.number, chunks & (page.flagged | page.graded), baseline)
        })
    }

    /// Picks each of its rows that has changed since its baseline in more than this tick's move, unless it has an entry in flight.
    /// `entered` has the stamp of each entry that is later than some chunk's baseline.
    #[inline(never)]
    pub fn pick_changes(&mut self, entered: &SparseColumn<Stamp>) {
        let (log, &Ledger { ref rows, basis, .. }) = (self.context.scene.log, self.ledger);
        let (changes, secrets) = (self.changed(&log.changes, |_| u64::MAX), self.secret_changes(entered));
        self.picks.reserve(256usize.saturating_sub(self.picks.len()));
        let has_secrets = self.context.has_secrets;
        if !self.restricted.is_empty() {
            self.pick_restricted(entered);
        }
        self.each_listed(
            &changes,
            #[inline(always)]
            |this, &(key, (slot, ref listing)), Turn { page, baseline, .. }, word| {
                let baseline = entered.get(key.index).map_or(baseline, |entered| entered.max(baseline));
                if baseline > basis || key.stamp <= baseline {
                    return;
                }
                let is_public = !has_secrets
                    || (rows.pages[page].flagged | rows.pages[page].graded) >> slot.position() & 1 == 0
                    || this.access(this.row(slot, page, word)).is_public();
                match listing.get(key.stamp - baseline).filter(|_| is_public) {
                    Some(encoded) => {
                        log.writes.prefetch(encoded);
                        this.copied[word] &= !(u64::from(listing.has_move) << (slot.slot() % 64));
                        this.partial[page] |= u64::from(listing.has_move) << slot.position();
                        this.picks.push(Picked::Shared(key.index, encoded));
                    }
                    None => this.pick(key.index, this.row(slot, page, word), baseline),
                }
            },
        );
        secrets.iter().for_each(|&(index, row, baseline)| self.pick(index, row, baseline));
    }

    /// The entities of which it reads a secret that has changed, and that are not listed for any other change, with their
    /// baselines. They are sorted by index, because their lists are in the order of writes that the session may not all read.
    fn secret_changes(&mut self, entered: &SparseColumn<Stamp>) -> List<'a, (u32, Row, Stamp)> {
        let (Context { scene, encoder, .. }, &Ledger { basis, .. }) = (self.context, self.ledger);
        let lists = self.changed(&scene.log.secrets, |page| page.flagged | page.graded);
        let mut secrets = List::new_in(lists.bump());
        self.each_listed(&lists, |this, &(Key { index, .. }, (slot, ())), turn, word| {
            let (row, baseline) =
                (this.row(slot, turn.page, word), turn.baseline.max(entered.get(index).unwrap_or(0)));
            if baseline <= basis && !this.access(row).is_public() {
                encoder.prefetch(index);
                secrets.push((index, row, baseline));
            }
        });
        secrets.iter().for_each(|&(index, ..)| encoder.prefetch_components(index));
        secrets.retain(|&(index, row, baseline)| {
            encoder.record(index).listed <= baseline
                && encoder.reads_change(index, baseline, self.access(row))
        });
        secrets.sort_unstable_by_key(|&(index, ..)| index);
        secrets
    }

    /// Picks the restricted rows of which something readable has changed. It goes by index, because the order of the lists rests on
    /// what the session may not read.
    #[inline(never)]
    fn pick_restricted(&mut self, entered: &SparseColumn<Stamp>) {
        let (Context { scene, encoder, .. }, &Ledger { ref rows, basis, .. }) = (self.context, self.ledger);
        let mut picks = List::new_in(self.picks.bump());
        for &Turn { page, chunks, baseline } in &self.turns {
            for at in rows.pages[page].subscriptions(chunks & rows.pages[page].restricted) {
                for (index, row) in rows.in_set(scene.chunks, at, self.restricted) {
                    let baseline = baseline.max(entered.get(index).unwrap_or(0));
                    let pick = Pick { index, baseline, access: self.access(row), stepped: false };
                    picks.extend((baseline <= basis && encoder.has_update(pick)).then_some(pick));
                }
            }
        }
        picks.sort_unstable_by_key(|pick| pick.index);
        self.picks.extend(picks.into_iter().map(Picked::Own));
    }

    /// A step stays in its stretch. Any other move is shorter as part of the pick.
    #[inline(never)]
    fn pick(&mut self, index: u32, row: Row, baseline: Stamp) {
        let Context { scene, encoder, .. } = self.context;
        let op = scene.log.moves.of(index);
        if op.length != 0 && !op.is_step {
            self.leave_out(row);
        }
        encoder.prefetch(index);
        self.picks.push(Picked::Own(Pick { index, baseline, access: self.access(row), stepped: op.is_step }));
    }

    /// Visits each subscription that has its turn and in whose chunk anything has moved, with its stretch and its rows.
    #[inline(always)]
    fn each_stretch(&self, mut visit: impl FnMut(usize, Stretch<'a>, &[u64])) {
        let (moves, rows) = (&self.context.scene.log.moves, &self.ledger.rows);
        for &Turn { page, chunks: due, .. } in &self.turns {
            let page = &rows.pages[page];
            let stretches = moves.in_page(page.set.number);
            for at in page.subscriptions(stretches.chunks() & due) {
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
        self.picks[self.first_pick..].iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    pub fn write(&self, frame: &mut Vec<u8>) {
        for picked in &self.picks {
            if let Picked::Own(pick) = picked {
                self.context.encoder.prefetch_components(pick.index);
            }
        }
        for (at, (page, &partial)) in self.ledger.rows.pages.iter().zip(&*self.partial).enumerate() {
            let due = self.unrestricted(at, self.due[at]);
            let (stretches, rows) =
                (self.context.scene.log.moves.in_page(page.set.number), || self.page_rows(page, due));
            stretches.copy([due, partial], rows, self.copied, self.picks.bump(), frame);
        }
        for &picked in &self.picks {
            match picked {
                Picked::Shared(_, encoded) => self.context.scene.log.writes.write(encoded, frame),
                Picked::Own(pick) => _ = self.context.encoder.update(frame, pick),
            }
        }
    }
}
