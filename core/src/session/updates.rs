//! Finds what has changed, since the last ack, of the present entities, beyond what their entries in flight say.

use bumpalo::Bump;

use super::Context;
use super::admission::Waiting;
use super::entries::Changing;
use super::ledger::Ledger;
use crate::Mask;
use crate::changes::{Access, Covered, Sieve, View};
use crate::visibility::Outlook;
use crate::wire::Copied;
use crate::workers::{List, Marks};

/// The entities with an entry in the frame whose shared ops may have to be left out of it.
pub(super) struct Entering<'a> {
    pub changing: List<'a, Changing>,
    /// The spots of the chunks in which others, with nothing but a move, have entered in this tick.
    pub walked_in: List<'a, u32>,
}

/// Whether an entity was present before this tick, and the shared ops serve it.
struct Followed<'a>(&'a Ledger);

impl Sieve for Followed<'_> {
    #[inline(always)]
    fn prefetch(&self, index: u32) {
        self.0.table.prefetch(index);
    }

    #[inline(always)]
    fn passes(&self, index: u32) -> bool {
        self.0
            .get(index)
            .is_some_and(|held| held.is_present() && held.since() != self.0.now && !held.fit().loose)
    }
}

pub(super) struct Updates<'a> {
    pub context: &'a Context<'a>,
    pub outlook: &'a Outlook,
    pub ledger: &'a Ledger,
    covered: &'a [Covered],
    mask: Mask,
    marks: &'a mut Marks,
    changing: &'a [Changing],
    pub arena: &'a Bump,
}

impl<'a> Updates<'a> {
    #[inline]
    pub fn new(
        context: &'a Context<'a>,
        outlook: &'a Outlook,
        ledger: &'a Ledger,
        covered: &'a [Covered],
        waiting: &Waiting,
        marks: &'a mut Marks,
        Entering { changing, walked_in }: &'a Entering<'a>,
    ) -> Self {
        let chunks = context.scene.chunks;
        // An entry has the entity's state already, and its ops could tell what happened before the client might know. Only a
        // move made while it was present cannot, and that one is let through.
        for &Changing { index, entered } in changing {
            marks.entering.insert(index);
            let (is_new, crossed) = (entered == ledger.now, chunks.stirred.crossed.contains(index));
            if is_new && crossed {
                marks.arriving.insert(index);
            }
            let (may_stride, standing) = (is_new && !crossed, chunks.standing(index));
            if (may_stride || context.changes.eventful.contains(index)) && standing.is_plain() {
                let spot = chunks.sites[standing.chunk as usize].spot;
                if may_stride { &mut marks.backlogged } else { &mut marks.irregular }.insert(spot);
            }
        }
        walked_in.iter().for_each(|&spot| marks.backlogged.insert(spot));
        // A client that has acknowledged nothing gets no updates, so a crowd that joins is spared the lookups.
        for cursor in waiting.cursors.iter().filter(|cursor| cursor.eye == 0 && ledger.acked != 0) {
            chunks.lattices.spot(cursor.anchor, cursor.cell).inspect(|&spot| marks.backlogged.insert(spot));
        }
        let mask = outlook.eyes.first().map_or(Mask(0), |eye| eye.mask);
        Self { context, outlook, ledger, covered, mask, marks, changing, arena: changing.bump() }
    }

    #[inline]
    pub fn finish(self) {
        for entry in self.changing {
            self.marks.entering.remove(entry.index);
            self.marks.arriving.remove(entry.index);
        }
        self.marks.irregular.clear();
        self.marks.backlogged.clear();
    }

    /// Writes them all.
    #[inline]
    pub fn write(&self, frame: &mut Vec<u8>, copied: &mut List<'_, Copied>) {
        let (Context { changes, encoder, .. }, acked) = (self.context, self.ledger.acked);
        if acked == 0 {
            return;
        }
        if acked < changes.horizon {
            return self
                .all_changed()
                .into_iter()
                .for_each(|(index, access)| encoder.update(frame, index, acked, access));
        }
        let chunks = self.context.scene.chunks;
        for covered in self.covered {
            let (view, backlogged) =
                (View { covered, mask: self.mask }, self.marks.backlogged.word(covered.page));
            changes.strides.copy(frame, copied, chunks, view, backlogged, &Followed(self.ledger));
        }
        for covered in self.covered {
            let (view, backlogged) =
                (View { covered, mask: self.mask }, self.marks.backlogged.word(covered.page));
            let doubtful = backlogged | self.marks.irregular.word(covered.page);
            changes.crossings.copy(frame, view, &self.marks.arriving, backlogged, &Followed(self.ledger));
            changes.runs.copy(frame, chunks, view, acked, doubtful, self.takes(covered.page));
        }
        self.each_loose(|index| {
            if !changes.moves.copy(frame, index, acked, self.ledger.now) {
                encoder.update(frame, index, acked, Access::PUBLIC);
            }
        });
        self.each_confided(|index| {
            let access = self.ledger.get(index).map_or(0, |held| held.fit().access.0);
            encoder.update(frame, index, acked, Access(access & Access::SECRETS.0));
        });
    }

    /// Lists their entities, in any order and with repeats. Some may have changed only in what the session cannot read.
    pub fn list(&self, changed: &mut List<'_, u32>) {
        let (changes, acked) = (self.context.changes, self.ledger.acked);
        if acked == 0 {
            return;
        }
        if acked < changes.horizon {
            return changed.extend(self.all_changed().into_iter().map(|(index, _)| index));
        }
        for covered in self.covered {
            let (view, takes) = (View { covered, mask: self.mask }, self.takes(covered.page));
            let mut visit = |index, place| {
                if takes(index, place) {
                    changed.push(index)
                }
            };
            changes.strides.entities(self.context.scene.chunks, view, &mut visit);
            changes.crossings.entities(view, &mut visit);
            changes.runs.entities(self.context.scene.chunks, view, acked, visit);
        }
        self.each_loose(|index| changed.push(index));
        self.each_confided(|index| changed.push(index));
    }

    /// Whether an entity in some place of a page needs its shared ops.
    #[inline]
    fn takes(&self, page: u32) -> impl Fn(u32, usize) -> bool {
        let backlogged = self.marks.backlogged.word(page);
        move |index, place| {
            !self.marks.entering.contains(index)
                && (backlogged >> place & 1 == 0 || Followed(self.ledger).passes(index))
        }
    }

    #[inline]
    fn each_loose(&self, visit: impl FnMut(u32)) {
        let load = |index| self.context.changes.moves.prefetch(index);
        self.ledger.loose.recent.for_each(load, self.unless_entering(visit));
    }

    #[inline]
    fn each_confided(&self, visit: impl FnMut(u32)) {
        let (Context { changes, encoder, .. }, mut changed) = (self.context, List::new_in(self.arena));
        self.ledger.loose.confided.common(&changes.recent.set, &changes.recent.list, |index| {
            if changes.eventful.contains(index) {
                encoder.prefetch_changes(index);
                self.ledger.table.prefetch(index);
                changed.push(index);
            }
        });
        changed.into_iter().for_each(self.unless_entering(visit));
    }

    #[inline]
    fn unless_entering(&self, mut visit: impl FnMut(u32)) -> impl FnMut(u32) {
        move |index| {
            if !self.marks.entering.contains(index) {
                visit(index);
            }
        }
    }

    /// The slow way, for a client whose last ack is older than the shared changes.
    #[cold]
    fn all_changed(&self) -> List<'a, (u32, Access)> {
        let (encoder, acked) = (&self.context.encoder, self.ledger.acked);
        let settled = self.ledger.iter().filter(|(_, held)| held.is_present() && held.since() <= acked);
        let changed = settled.filter(|&(index, _)| encoder.published(index).changed() > acked);
        let mut changed =
            List::from_iter_in(changed.map(|(index, held)| (index, held.fit().access)), self.arena);
        changed.sort_unstable_by_key(|&(index, _)| index);
        changed
    }
}
