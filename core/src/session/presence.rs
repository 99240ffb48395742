//! Applies the rules to the suspects: what leaves, what stays, what enters free, and what must wait its turn.

use bumpalo::Bump;
use purview_soa::{AHEAD, pipelined, prefetch};

use super::admission::{Candidate, Waiting};
use super::holding::{Fit, Holding};
use super::ledger::{Edits, Ledger};
use super::ration::Ration;
use super::updates::Entering;
use super::{Context, SessionStats};
use crate::changes::Published;
use crate::chunks::{Chunks, Standing, is};
use crate::ids::NONE;
use crate::visibility::{Eye, Findings, Outlook, Want};
use crate::workers::List;

/// Starts loading what judging an entity reads.
#[inline(always)]
pub(super) fn prefetch_suspect(ledger: &Ledger, chunks: &Chunks, index: u32) {
    ledger.table.prefetch(index);
    prefetch(chunks.standing(index));
}

/// One tick's changes to what one session has present.
pub(super) struct Roll<'a, 'b> {
    pub context: &'a Context<'a>,
    pub outlook: &'a Outlook,
    pub ledger: &'a mut Ledger,
    pub ration: &'a mut Ration,
    pub edits: Edits<'a>,
    /// What the session's own viewers want, and is not present.
    pub candidates: List<'b, Candidate>,
    pub entering: Entering<'b>,
    /// Sorted.
    died_present: List<'b, u32>,
}

impl<'a, 'b> Roll<'a, 'b> {
    #[inline]
    pub fn new(
        context: &'a Context<'a>,
        outlook: &'a Outlook,
        ledger: &'a mut Ledger,
        ration: &'a mut Ration,
        edits: Edits<'a>,
        arena: &'b Bump,
    ) -> Self {
        Self {
            context,
            outlook,
            ledger,
            ration,
            edits,
            candidates: List::with_capacity_in(32, arena),
            entering: Entering {
                changing: List::with_capacity_in(32, arena),
                walked_in: List::with_capacity_in(8, arena),
            },
            died_present: List::new_in(arena),
        }
    }

    #[inline]
    pub fn want(&self, index: u32) -> Option<Want> {
        self.outlook
            .want(self.context.scene, self.context.shared, index, &|index| self.ledger.has_margin(index))
    }

    #[inline]
    pub fn fit(&self, index: u32, standing: &Standing) -> Fit {
        let access = self.outlook.access(self.context.scene, index, self.context.audiences);
        Fit { access, loose: !self.outlook.covers(standing) }
    }

    #[inline]
    pub fn bury_despawned(&mut self) {
        let scene = self.context.scene;
        pipelined(
            self,
            &scene.chunks.stirred.despawned,
            |roll, index| roll.ledger.table.prefetch(index),
            |roll, index| {
                let Some(held) = roll.ledger.get(index) else { return };
                if held.is_present() {
                    roll.died_present.push(index);
                    roll.ration.cancel(index);
                }
                roll.ledger.despawn(scene.world.entity(index), held, &mut roll.edits);
            },
        );
    }

    pub fn reconsider(&mut self, waiting: &mut Waiting, found: &mut Findings<'_>, afresh: bool) {
        if afresh {
            waiting.clear();
            found
                .suspects
                .extend(self.ledger.iter().filter(|(_, held)| held.is_present()).map(|(index, _)| index));
        }
        if !waiting.retry.is_empty() {
            found.suspects.extend(waiting.retry.drain(..));
        }
        self.close(found);
        if !found.stirred.is_empty()
            && let Some(eye) = self.sole_eye()
        {
            self.judge_stirred(eye, found);
        }
        found.tidy();
        let chunks = self.context.scene.chunks;
        let load = |roll: &Self, index: u32| prefetch_suspect(roll.ledger, chunks, index);
        pipelined(self, &found.suspects, load, |roll, index| {
            roll.judge(waiting, index, chunks.standing(index))
        });
        if !waiting.witnesses.is_empty() {
            self.hear_witnesses(waiting);
        }
    }

    /// A walking viewer loses whole rows of chunks. If only a pin could keep their members wanted, those without one leave
    /// unread. This shortcut can only hide.
    #[inline]
    fn close(&mut self, found: &mut Findings<'_>) {
        if found.closed.is_empty() {
            return;
        }
        let (Context { scene, changes, .. }, outlook) = (*self.context, self.outlook);
        let sure = self.may_leave_plainly();
        let (chunks, mut leaving) = (scene.chunks, List::with_capacity_in(512, found.suspects.bump()));
        for closed in &found.closed {
            closed.members(chunks).passing(outlook.eyes[closed.eye].mask, |index| {
                let marked = chunks.reached.contains(index) | changes.eventful.contains(index);
                let simple =
                    sure && !marked && outlook.holds.want(index).is_none() && !self.ration.owes(index);
                if simple { &mut leaving } else { &mut found.suspects }.push(index);
            });
        }
        debug_assert!(leaving.iter().all(|&index| self.want(index).is_none()));
        self.ledger.leave_all_plainly(&mut leaving, &mut self.edits.left);
        found.suspects.extend_from_slice(&leaving);
    }

    /// Whether only pins and one viewer can want an entity, and a walker has no change but its move that the client has yet
    /// to acknowledge.
    #[inline]
    fn may_leave_plainly(&self) -> bool {
        let Context { scene, shared, changes, .. } = *self.context;
        self.outlook.has_one_view(scene, shared) && self.ledger.acked >= changes.horizon
    }

    /// That viewer, if so and if there is no margin.
    #[inline]
    fn sole_eye(&self) -> Option<&'a Eye> {
        self.outlook
            .eyes
            .first()
            .filter(|_| self.may_leave_plainly() && self.context.scene.config.margin == 0.0)
    }

    /// Settles the ordinary ones among the stirred, unsorted. A repeat does no harm: neither leaving nor entering happens twice.
    #[inline]
    fn judge_stirred(&mut self, eye: &Eye, Findings { stirred, suspects, .. }: &mut Findings<'_>) {
        let chunks = self.context.scene.chunks;
        for (at, &index) in stirred.iter().enumerate() {
            stirred.get(at + AHEAD).inspect(|&&later| prefetch_suspect(self.ledger, chunks, later));
            let standing = chunks.standing(index);
            if !(standing.is_ordinary() && self.judge_briefly(eye, index, standing)) {
                suspects.push(index);
            }
        }
        stirred.clear();
    }

    /// The short way for an ordinary entity that has come into view or has walked out of it. Tells whether it was enough.
    #[inline(always)]
    fn judge_briefly(&mut self, eye: &Eye, index: u32, standing: &Standing) -> bool {
        let Some(window) = eye.window(standing.anchor) else { return false };
        let in_view = eye.mask.passes(standing.mask) & window.squares.admits(standing);
        debug_assert_eq!(self.want(index), in_view.then_some(Want::InView(0)));
        if !in_view {
            return self.context.changes.register.walks(index)
                && !self.ration.owes(index)
                && self.ledger.leave_plainly(index, &mut self.edits.left);
        }
        let is_absent = !self.ledger.is_present(index);
        if is_absent {
            self.propose(0, index, standing);
        }
        is_absent
    }

    #[inline(never)]
    fn judge(&mut self, waiting: &mut Waiting, index: u32, standing: &Standing) {
        let (held, want) = (self.ledger.get(index), self.want(index));
        match (held.filter(|held| held.is_present()), want) {
            (None, None) => {}
            (Some(_), None) if standing.is(is::ANCHOR) => waiting.witnesses.push((index, NONE)),
            (Some(held), None) => self.leave(index, held),
            (Some(held), Some(_)) => self.stay(waiting, index, held),
            (None, Some(Want::Forced)) => self.enter(waiting, index, held, self.fit(index, standing), 0),
            (None, Some(Want::Overridden)) => {
                waiting.overridden.push(index, standing, held.is_some());
                // Its ops must not be copied while it waits, and only the first viewer's backlog sees to that.
                if self.outlook.covers(standing) {
                    self.propose(0, index, standing);
                }
            }
            (None, Some(Want::InView(eye))) => self.propose(eye, index, standing),
            (None, Some(Want::Shared)) => waiting.shared.push(index, standing, held.is_some()),
        }
    }

    #[inline]
    pub fn keep(&mut self, index: u32, held: Holding, standing: &Standing) {
        if self.ledger.refit(index, held, self.fit(index, standing), &mut self.edits) {
            self.ration.cancel(index);
        }
    }

    #[inline(always)]
    fn leave(&mut self, index: u32, held: Holding) {
        let (changes, Ledger { acked, now, .. }) = (self.context.changes, &*self.ledger);
        // No ack of a tick at which it was present can cover a move made in this one, which spares what never stops moving.
        let lately = changes.recent.contains(index) && !changes.register.walks(index);
        let changing = (lately || *acked < changes.horizon) && {
            let Published { moved, reparented, written, .. } = self.context.encoder.published(index);
            (acked + 1..*now).contains(&moved) || reparented.max(written) > *acked
        };
        self.ledger.leave(index, held, self.ration.cancel(index), changing, &mut self.edits);
    }

    #[inline]
    pub fn enter(
        &mut self,
        waiting: &mut Waiting,
        index: u32,
        held: Option<Holding>,
        fit: Fit,
        written: usize,
    ) {
        let scene = self.context.scene;
        debug_assert!(scene.chunks.standing(index).is(is::ANCHOR) || self.want(index).is_some());
        self.ledger.enter(index, held, fit, written, &mut self.edits);
        if scene.chunks.standing(index).is(is::ANCHOR) {
            waiting.witnesses.push((index, NONE));
        } else if scene.config.margin > 0.0 {
            // From the next tick it has the margin, which may bring into view what is under it.
            waiting.retry.extend(scene.world.tree.subtree(index).skip(1));
        }
    }

    /// What stays present never waits for its parents.
    #[inline]
    fn stay(&mut self, waiting: &mut Waiting, index: u32, held: Holding) {
        let chunks = self.context.scene.chunks;
        self.keep(index, held, chunks.standing(index));
        for (above, standing) in chunks.lineage(index).skip(1) {
            match self.ledger.get(above) {
                Some(held) if held.is_present() => break,
                held => self.enter(waiting, above, held, self.fit(above, standing), 0),
            }
        }
    }

    /// An anchor that no pin holds stays while one wanted entity is on it. Checking the last such entity is usually enough.
    fn hear_witnesses(&mut self, waiting: &mut Waiting) {
        let Context { scene, shared, .. } = *self.context;
        waiting.witnesses.sort_unstable();
        waiting.witnesses.dedup_by_key(|&mut (anchor, _)| anchor);
        // An anchor that stays can bring in its map, which is then listed for the next tick.
        let listed = List::from_iter_in(waiting.witnesses.drain(..), self.candidates.bump());
        for (anchor, hint) in listed {
            let unpinned = |held: &Holding| held.is_present() && self.want(anchor).is_none();
            let Some(held) = self.ledger.get(anchor).filter(unpinned) else { continue };
            match self.outlook.witness(scene, shared, anchor, hint, &|index| self.ledger.has_margin(index)) {
                Some(witness) => {
                    self.stay(waiting, anchor, held);
                    waiting.witnesses.push((anchor, witness));
                }
                None => self.leave(anchor, held),
            }
        }
    }

    /// Writes the entries in flight, and those that entered free.
    #[inline]
    pub fn write_entries(&mut self, rationed: bool, frame: &mut Vec<u8>) {
        self.ledger.prepare_entries(&self.context.changes.recent, &mut self.edits);
        let Ledger { entries, loose, acked, .. } = &mut *self.ledger;
        let has_moves = !rationed && *acked != 0 && *acked >= self.context.changes.horizon;
        entries.write(self.context, has_moves, &loose.recent, &mut self.entering.changing, frame);
    }

    /// Gives the despawned entities that had been present, and the changing ones that have entries.
    #[inline]
    pub fn finish(mut self, stats: &mut SessionStats) -> (List<'b, u32>, Entering<'b>) {
        let scene = self.context.scene;
        self.ledger.forget_beyond(scene.config.detached_cap as usize, scene.world, &mut self.edits);
        self.ledger.tidy(scene.world, &self.context.changes.recent, &mut self.edits);
        (stats.entered, stats.left, stats.forgotten) =
            (self.edits.entered, self.edits.left.len(), self.edits.forgotten);
        (self.died_present, self.entering)
    }
}
