//! Lets wanted entities in, in order, while the budgets last.
//!
//! What waits in a viewer's squares is not listed. Each chunk keeps a **cursor**: every member before it that the viewer wants is
//! present, and of those from it on only the ledger knows. So a view of any size waits at the cost of its chunks.

use purview_soa::kernels::Rect;

use super::entries::Changing;
use super::holding::Holding;
use super::presence::Roll;
use super::queue::Queue;
use crate::Budget;
use crate::chunks::{Standing, index_of, is, key, rank_of};
use crate::geometry::{Cell, NO_CELLS, including};
use crate::ids::NONE;
use crate::visibility::{Tiers, Want};
use crate::workers::List;

/// A place in a chunk's span from which a viewer's members may be absent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub eye: usize,
    pub anchor: u32,
    pub cell: Cell,
    pub from: u32,
    /// Whether any of them may be detached, and so be let in when the budget for new entities is spent.
    pub returning: bool,
}

/// All that a session wants and does not have.
#[derive(Debug, Default)]
pub(super) struct Waiting {
    pub cursors: Vec<Cursor>,
    /// Suspects for the next tick: what waits in view and no cursor stands for.
    pub retry: Vec<u32>,
    /// Present anchors that no pin may hold, each with the entity that was last found wanted on it.
    pub witnesses: Vec<(u32, u32)>,
    pub overridden: Queue,
    pub shared: Queue,
}

impl Waiting {
    /// A rectangle that has the cell of every cursor, whatever its anchor.
    #[inline]
    pub fn backlog(&self) -> Rect {
        self.cursors.iter().map(|cursor| cursor.cell).fold(NO_CELLS, including)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.cursors.is_empty()
            && self.retry.is_empty()
            && self.witnesses.is_empty()
            && self.overridden.is_empty()
            && self.shared.is_empty()
    }

    pub fn clear(&mut self) {
        self.cursors.clear();
        self.retry.clear();
        self.overridden.clear();
        self.shared.clear();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Cursor { returning: bool },
    Single,
}

/// An entity or a cursor to be tried in this tick. Candidates sort in the order of admission, with a chunk's cursors first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    /// The viewer's number, the bits of the squared distance, the anchor, and the cell's y and x.
    chunk: (u32, u32, u32, i32, i32),
    form: Form,
    pub key: u32,
}

/// What is left of this tick's budgets.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// Also 0 once an entity has not fitted in the frame.
    pub enter: u32,
    pub new: u32,
    /// The length up to which entries may fill the frame's bundle.
    pub length: usize,
}

impl Allowance {
    /// Whether an entity may enter that is new to the client, or one that is not.
    #[inline]
    pub fn affords(self, is_new: bool) -> bool {
        self.enter > 0 && (self.new > 0 || !is_new)
    }

    #[inline]
    pub fn spend(&mut self, is_new: bool) {
        (self.enter, self.new) = (self.enter - 1, self.new - u32::from(is_new));
    }
}

/// The way into one frame.
pub(super) struct Gate<'a> {
    pub allowance: Allowance,
    pub frame: &'a mut Vec<u8>,
}

impl Roll<'_, '_> {
    #[inline]
    fn candidate(&mut self, eye: usize, anchor: u32, cell: Cell, form: Form, key: u32) {
        let Some(window) = self.outlook.eyes[eye].window(anchor) else { return };
        let distance = window.squared_distance_to(cell, self.context.scene.config.chunk_size);
        self.candidates.push(Candidate {
            chunk: (eye as u32, distance.to_bits(), anchor, cell[1], cell[0]),
            form,
            key,
        });
    }

    #[inline]
    pub fn propose(&mut self, eye: usize, index: u32, standing: &Standing) {
        self.context.prefetch_entry(index);
        self.candidate(eye, standing.anchor, standing.cell, Form::Single, key(standing.rank, index));
    }

    /// Admits what it can, and writes those entries. `reserved` bytes are still to be written for events.
    #[inline]
    pub fn admit(
        &mut self,
        waiting: &mut Waiting,
        opened: &[Tiers],
        budget: Budget,
        frame_start: usize,
        reserved: usize,
        frame: &mut Vec<u8>,
    ) {
        self.candidates.reserve(waiting.cursors.len() + opened.len());
        for Cursor { eye, anchor, cell, from, returning } in waiting.cursors.drain(..) {
            self.candidate(eye, anchor, cell, Form::Cursor { returning }, from);
        }
        for tiers in opened {
            let site = self.context.scene.chunks.sites[tiers.chunk as usize];
            self.candidate(
                tiers.eye,
                site.anchor,
                site.cell,
                Form::Cursor { returning: true },
                tiers.first_key(),
            );
        }
        if self.candidates.is_empty() && waiting.overridden.is_empty() && waiting.shared.is_empty() {
            return;
        }
        let length = self
            .ration
            .room_for_entries(budget.frame_bytes as usize, self.ledger, self.edits.left.len(), reserved)
            .saturating_add(frame_start);
        let start = frame.len();
        waiting.cursors.reserve(opened.len());
        let mut gate = Gate { allowance: Allowance { enter: budget.enter, new: budget.new, length }, frame };
        self.admit_queue(waiting, Want::Overridden, &mut gate);

        let arena = self.candidates.bump();
        let mut candidates = std::mem::replace(&mut self.candidates, List::new_in(arena));
        candidates.sort_unstable();
        for in_chunk in candidates.chunk_by(|a, b| a.chunk == b.chunk) {
            self.admit_chunk(waiting, in_chunk, &mut gate);
        }
        self.admit_queue(waiting, Want::Shared, &mut gate);
        debug_assert!(self.all_entries_are_due());
        self.ledger.entries.store(&frame[start..]);
    }

    fn admit_queue(&mut self, waiting: &mut Waiting, rule: Want, gate: &mut Gate<'_>) {
        fn queue(waiting: &mut Waiting, rule: Want) -> &mut Queue {
            if rule == Want::Shared { &mut waiting.shared } else { &mut waiting.overridden }
        }
        let (chunks, mut refused) = (self.context.scene.chunks, List::new_in(self.candidates.bump()));
        while gate.allowance.enter > 0
            && let Some(key) = queue(waiting, rule).pop(gate.allowance.new > 0)
        {
            let (index, held) = (index_of(key), self.ledger.get(index_of(key)));
            let holds = chunks.standing(index).depth == rank_of(key) && self.want(index) == Some(rule);
            if holds
                && !held.is_some_and(Holding::is_present)
                && !self.try_entry(waiting, index, held, rule == Want::Shared, gate)
            {
                refused.push((index, held.is_some()));
            }
        }
        for (index, returning) in refused {
            queue(waiting, rule).push(index, chunks.standing(index), returning);
        }
    }

    /// Tries one viewer's candidates in one chunk, and leaves a cursor at the first member that must go on waiting.
    fn admit_chunk(&mut self, waiting: &mut Waiting, candidates: &[Candidate], gate: &mut Gate<'_>) {
        let (eye, _, anchor, y, x) = candidates[0].chunk;
        let mut rest = Cursor { eye: eye as usize, anchor, cell: [x, y], from: NONE, returning: false };
        let (cursors, mut singles) =
            candidates.split_at(candidates.partition_point(|c| c.form != Form::Single));
        if let Some(from) = cursors.iter().map(|cursor| cursor.key).min() {
            let returning = cursors.iter().any(|cursor| cursor.form == Form::Cursor { returning: true });
            self.scan(waiting, Cursor { from, returning, ..rest }, &mut singles, &mut rest, gate);
        }
        singles.iter().for_each(|single| self.try_single(waiting, single.key, &mut rest, gate));
        if rest.from != NONE {
            waiting.cursors.push(rest);
        }
    }

    /// Charges for the entry that the frame has from `start` on and gives its length, or takes it back if it does not fit.
    #[inline(always)]
    fn charge(&self, start: usize, held: Option<Holding>, gate: &mut Gate<'_>) -> Option<usize> {
        if gate.frame.len() > gate.allowance.length && !self.ration.lets_one_overrun(self.ledger) {
            gate.frame.truncate(start);
            gate.allowance.enter = 0;
            return None;
        }
        gate.allowance.spend(held.is_none());
        Some(gate.frame.len() - start)
    }

    pub fn try_single(&mut self, waiting: &mut Waiting, key: u32, rest: &mut Cursor, gate: &mut Gate<'_>) {
        let index = index_of(key);
        if self.try_brief(index, rest, gate) {
            return;
        }
        let held = self.ledger.get(index);
        if held.is_some_and(Holding::is_present) || self.try_entry(waiting, index, held, true, gate) {
            return;
        }
        if self.context.scene.chunks.standing(index).is_member() {
            rest.wait_from(key, held.is_some());
        } else {
            waiting.retry.push(index);
        }
    }

    /// Lets an absent entity in if the budgets allow and its parent is present. One that is `in_view` brings its anchors.
    #[inline]
    pub fn try_entry(
        &mut self,
        waiting: &mut Waiting,
        index: u32,
        held: Option<Holding>,
        in_view: bool,
        gate: &mut Gate<'_>,
    ) -> bool {
        if !gate.allowance.affords(held.is_none()) {
            return false;
        }
        let scene = self.context.scene;
        let standing = scene.chunks.standing(index);
        if in_view && !scene.config.force_grids {
            self.try_anchors(waiting, standing.anchor, gate);
        }
        let parent_is_forced = scene.config.force_grids && standing.is_top_level();
        if !(parent_is_forced || standing.parent == NONE || self.ledger.is_present(standing.parent))
            || !gate.allowance.affords(held.is_none())
        {
            return false;
        }
        let (fit, start) = (self.fit(index, standing), gate.frame.len());
        self.context.entry(
            gate.frame,
            index,
            held.and_then(|held| held.baseline_for(fit.access)),
            fit.access,
        );
        let Some(written) = self.charge(start, held, gate) else { return false };
        self.enter(waiting, index, held, fit, written);
        self.note_if_changing(index);
        true
    }

    /// An entity that has just been admitted may have shared ops, which its frame must leave out.
    #[inline]
    pub fn note_if_changing(&mut self, index: u32) {
        if self.context.changes.recent.contains(index) {
            self.entering.changing.push(Changing { index, entered: self.ledger.now });
        }
    }

    #[inline(never)]
    fn try_anchors(&mut self, waiting: &mut Waiting, anchor: u32, gate: &mut Gate<'_>) {
        let chunks = self.context.scene.chunks;
        for anchor in [chunks.standing(anchor).parent, anchor] {
            if chunks.standing(anchor).is(is::ANCHOR) && !self.ledger.is_present(anchor) {
                self.try_entry(waiting, anchor, self.ledger.get(anchor), false, gate);
            }
        }
    }
}

impl Cursor {
    #[inline]
    pub fn wait_from(&mut self, key: u32, returning: bool) {
        self.from = self.from.min(key);
        self.returning |= returning;
    }
}
