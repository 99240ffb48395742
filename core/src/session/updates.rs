//! The updates of one frame. A change reaches it in one of two ways: in a chunk's stretch of this tick's moves, or as a pick.

use bumpalo::Bump;

use super::context::Context;
use super::ledger::Ledger;
use crate::interest::Row;
use crate::log::{Access, Pick, Stretch};
use crate::workers::List;

pub(super) struct Updates<'a> {
    pub context: &'a Context<'a>,
    pub ledger: &'a Ledger,
    /// The rows whose moves of this tick are copied, with a word for each of the session's.
    pub rows: &'a mut [u64],
    pub picks: List<'a, (Pick, Row)>,
}

impl<'a> Updates<'a> {
    /// Starts with the moves of all present entities but the `changing`, whose entries are in the frame.
    #[inline]
    pub fn new(context: &'a Context<'a>, ledger: &'a Ledger, changing: &[u32], arena: &'a Bump) -> Self {
        let rows = arena.alloc_slice_copy(&ledger.rows.held);
        for row in changing.iter().filter_map(|&index| ledger.rows.of(context.scene.chunks, index)) {
            rows[row.word as usize] &= !row.bit();
        }
        Self { context, ledger, rows, picks: List::new_in(arena) }
    }

    #[inline]
    pub fn stretch(&self, subscription: u32) -> Stretch<'a> {
        self.context.scene.log.moves.stretch(self.ledger.rows.list[subscription as usize].chunk)
    }

    /// Picks each of its rows that has changed since the last ack in more than this tick's move.
    #[inline]
    pub fn pick_changes(&mut self) {
        let (Context { scene, encoder, audiences, .. }, Ledger { rows, acked, .. }) =
            (*self.context, self.ledger);
        for page in rows.pages.iter().filter(|page| scene.log.changes.page_changed(page.set.number, *acked)) {
            for at in page.all() {
                for (index, slot) in scene.log.changes.since(rows.list[at].chunk, *acked) {
                    let row = rows.row(at, slot);
                    if row.is_in(self.rows) {
                        let access = if audiences == Access::PUBLIC { audiences } else { rows.access(row) };
                        self.pick(index, row, access);
                    }
                }
            }
        }
        let first_secret = self.picks.len();
        for page in rows.pages.iter().filter(|page| scene.log.secrets.page_changed(page.set.number, *acked)) {
            for at in page.all() {
                for (index, slot) in scene.log.secrets.since(rows.list[at].chunk, *acked) {
                    let (row, access) = (rows.row(at, slot), rows.access(rows.row(at, slot)));
                    let is_new = || {
                        encoder.record(index).listed <= *acked && encoder.reads_change(index, *acked, access)
                    };
                    if access != Access::PUBLIC && row.is_in(self.rows) && is_new() {
                        self.pick(index, row, access);
                    }
                }
            }
        }
        // Their list is in the order of writes that the session may not all read.
        self.picks[first_secret..].sort_unstable_by_key(|(pick, _)| pick.index);
    }

    /// A step stays in its stretch. Any other move is shorter as part of the pick.
    #[inline(always)]
    fn pick(&mut self, index: u32, row: Row, access: Access) {
        let stepped = self.stretch(row.subscription).has_step(row.slot);
        self.rows[row.word as usize] &= if stepped { u64::MAX } else { !row.bit() };
        self.context.encoder.prefetch(index);
        self.picks.push((Pick { index, baseline: self.ledger.acked, access, stepped }, row));
    }

    /// Visits each subscription in whose chunk anything has moved, with its stretch and its rows.
    #[inline(always)]
    pub fn each_stretch(&self, mut visit: impl FnMut(usize, Stretch<'a>, &[u64])) {
        let (moves, rows) = (&self.context.scene.log.moves, &self.ledger.rows);
        for page in &rows.pages {
            let moved = moves.in_page(page.set.number) & page.set.chunks;
            if moved == 0 {
                continue;
            }
            for (at, subscription) in page.all().zip(&rows.list[page.all()]) {
                if moved & subscription.bit() != 0 {
                    visit(at, moves.stretch(subscription.chunk), &self.rows[subscription.words()]);
                }
            }
        }
    }

    /// How many bytes they take, if that is no more than `room`.
    #[inline]
    pub fn len_within(&self, room: usize) -> Option<usize> {
        let mut moves = 0;
        self.each_stretch(|_, stretch, rows| moves += stretch.len(rows));
        let add = |sum: usize, &(pick, _): &(Pick, Row)| {
            (sum <= room).then(|| sum + self.context.encoder.update_len(pick))
        };
        self.picks.iter().try_fold(moves, add).filter(|&sum| sum <= room)
    }

    #[inline]
    pub fn write(&self, frame: &mut Vec<u8>) {
        let encoder = &self.context.encoder;
        self.picks.iter().for_each(|(pick, _)| encoder.prefetch_components(pick.index));
        self.each_stretch(|_, stretch, rows| stretch.copy(rows, frame));
        self.picks.iter().for_each(|&(pick, _)| encoder.update(frame, pick));
    }
}
