//! Lets wanted entities in, in order, while the budgets last.
//!
//! What waits in a viewer's squares is not listed. Each chunk keeps a **cursor**: every member before it that the viewer wants is
//! present, and of those from it on only the ledger knows. So a view of any size waits at the cost of its chunks.

use purview_soa::kernels::Rect;
use purview_soa::prefetch;

use super::Context;
use super::entries::Changing;
use super::ledger::{Holding, Ledger};
use super::presence::Roll;
use super::queue::Queue;
use crate::changes::{Changes, Encoder};
use crate::chunks::{NESTED, Standing, index_of, is, key, rank_of};
use crate::geometry::{Cell, NO_CELLS, including};
use crate::ids::NONE;
use crate::visibility::{Tiers, Want};
use crate::workers::List;
use crate::{Budget, Mask};

/// A place in a chunk's span from which a viewer's members may be absent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub eye: usize,
    pub anchor: u32,
    pub cell: Cell,
    from: u32,
    /// Whether any of them may be detached, and so be let in when the budget for new entities is spent.
    returning: bool,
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
    key: u32,
}

/// What is left of this tick's budgets.
#[derive(Clone, Copy)]
struct Allowance {
    /// Also 0 once an entity has not fitted in the frame.
    enter: u32,
    new: u32,
    /// The length up to which entries may fill the frame.
    length: usize,
}

struct Gate<'a> {
    left: Allowance,
    frame: &'a mut Vec<u8>,
}

/// How many members' loads are started together.
const BURST: usize = 64;

impl Gate<'_> {
    /// Whether no more can enter, given whether any may be `returning`.
    #[inline]
    fn is_shut(&self, returning: bool) -> bool {
        self.left.enter == 0 || (self.left.new == 0 && !returning)
    }
    #[inline]
    fn affords(&self, held: Option<Holding>) -> bool {
        self.left.enter > 0 && (self.left.new > 0 || held.is_some())
    }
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
        self.context.changes.prefetch_brief(self.context.scene.world, index);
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
        let mut gate = Gate { left: Allowance { enter: budget.enter, new: budget.new, length }, frame };
        self.admit_queue(waiting, Want::Overridden, &mut gate);

        let arena = self.candidates.bump();
        let mut candidates = std::mem::replace(&mut self.candidates, List::new_in(arena));
        candidates.sort_unstable();
        for in_chunk in candidates.chunk_by(|a, b| a.chunk == b.chunk) {
            self.admit_chunk(waiting, in_chunk, &mut gate);
        }
        self.admit_queue(waiting, Want::Shared, &mut gate);
        self.ledger.entries.store(&frame[start..]);
    }

    fn admit_queue(&mut self, waiting: &mut Waiting, rule: Want, gate: &mut Gate<'_>) {
        fn queue(waiting: &mut Waiting, rule: Want) -> &mut Queue {
            if rule == Want::Shared { &mut waiting.shared } else { &mut waiting.overridden }
        }
        let (chunks, mut refused) = (self.context.scene.chunks, List::new_in(self.candidates.bump()));
        while gate.left.enter > 0
            && let Some(key) = queue(waiting, rule).pop(gate.left.new > 0)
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

    /// Whether what a viewer wants in a chunk needs no further look if it has a brief: it is covered, its parent is present, and it
    /// has no margin to pass on.
    #[inline]
    fn is_brisk(&self, &Cursor { eye, anchor, .. }: &Cursor) -> bool {
        let config = self.context.scene.config;
        eye == 0 && config.margin == 0.0 && (config.force_grids || self.ledger.is_present(anchor))
    }

    /// Goes through the members from a cursor on, and the singles that come between them.
    fn scan(
        &mut self,
        waiting: &mut Waiting,
        cursor: Cursor,
        singles: &mut &[Candidate],
        rest: &mut Cursor,
        gate: &mut Gate<'_>,
    ) {
        let (scene, eye) = (self.context.scene, &self.outlook.eyes[cursor.eye]);
        let returning = cursor.returning && self.ledger.detached() > 0;
        if gate.is_shut(returning) {
            return rest.wait_from(cursor.from, returning);
        }
        let (Some(spot), Some(window)) =
            (scene.chunks.lattices.spot(cursor.anchor, cursor.cell), eye.window(cursor.anchor))
        else {
            return;
        };
        let chunk = scene.chunks.lattices.chunk(spot);
        scene.chunks.prefetch_span(chunk);
        let (keys, masks) = scene.chunks.members(chunk, cursor.from, window.squares.tiers(cursor.cell));
        let briefly = self.is_brisk(&cursor);
        let (mut at, mut loaded, mut walked) = (0, 0, false);
        while let Some(&key) = keys.get(at) {
            while let Some((single, later)) = singles.split_first().filter(|(single, _)| single.key < key) {
                self.try_single(waiting, single.key, rest, gate);
                *singles = later;
            }
            if gate.is_shut(returning) {
                rest.wait_from(key, returning);
                break;
            }
            if at == loaded {
                loaded =
                    keys.len().min(at + if returning { BURST } else { BURST.min(gate.left.new as usize) });
                self.prefetch_members(&keys[at..loaded], gate.left.new as usize);
            }
            let before_single =
                |single: &Candidate| at + keys[at..loaded].partition_point(|&key| key <= single.key);
            let until = singles.first().map_or(loaded, before_single);
            let members = (&keys[at..until], &masks[at..until]);
            if gate.left.new == 0 {
                let strangers =
                    members.0.iter().take_while(|&&key| self.ledger.get(index_of(key)).is_none()).count();
                if strangers > 0 {
                    rest.wait_from(key, false);
                }
                at += strangers;
            } else if briefly {
                let entered = gate.left.enter;
                at += admit_briefly(
                    self.context,
                    self.ledger,
                    members,
                    eye.mask,
                    &mut gate.left,
                    gate.frame,
                    &mut walked,
                );
                self.edits.entered += (entered - gate.left.enter) as usize;
            }
            if at < until && !gate.is_shut(returning) {
                if eye.mask.passes(Mask(masks[at])) {
                    self.try_member(waiting, keys[at], rest, gate);
                }
                at += 1;
            }
        }
        if walked {
            self.entering.striding.push(spot);
        }
    }

    /// Starts loading what the ledger has of some members, and the briefs of the first so many.
    #[inline(never)]
    fn prefetch_members(&self, keys: &[u32], affordable: usize) {
        let (Context { scene, changes, encoder, .. }, table) = (self.context, &self.ledger.table);
        let (entering, others) = keys.split_at(affordable.min(keys.len()));
        for &key in entering {
            table.prefetch(index_of(key));
            let index = index_of(key);
            changes.prefetch_brief(scene.world, index);
            if rank_of(key) >= NESTED || changes.eventful.contains(index) {
                prefetch(scene.chunks.standing(index));
                encoder.prefetch(index);
            }
        }
        others.iter().for_each(|&key| table.prefetch(index_of(key)));
    }

    /// The long way for a member that passes the mask of the viewer that `rest` is for.
    #[inline(never)]
    fn try_member(&mut self, waiting: &mut Waiting, key: u32, rest: &mut Cursor, gate: &mut Gate<'_>) {
        let (scene, index, eye) = (self.context.scene, index_of(key), &self.outlook.eyes[rest.eye]);
        let (held, standing) = (self.ledger.get(index), scene.chunks.standing(index));
        let shown = || {
            self.outlook.is_admitted(scene, index) && eye.sees(scene, index, self.outlook.pocket, &|_| false)
        };
        match held.filter(|held| held.is_present()) {
            Some(held) if held.fit().loose => self.keep(index, held, standing),
            Some(_) => {}
            None if !standing.is_plain() && !shown() => {}
            None if self.try_entry(waiting, index, held, true, gate) => {}
            None => rest.wait_from(key, held.is_some()),
        }
    }

    /// Charges for the entry that the frame has from `start` on and gives its length, or takes it back if it does not fit.
    #[inline(always)]
    fn charge(&self, start: usize, held: Option<Holding>, gate: &mut Gate<'_>) -> Option<usize> {
        if gate.frame.len() > gate.left.length && !self.ration.lets_one_overrun(self.ledger) {
            gate.frame.truncate(start);
            gate.left.enter = 0;
            return None;
        }
        gate.left.enter -= 1;
        gate.left.new -= u32::from(held.is_none());
        Some(gate.frame.len() - start)
    }

    fn try_single(&mut self, waiting: &mut Waiting, key: u32, rest: &mut Cursor, gate: &mut Gate<'_>) {
        let (index, Context { changes, encoder, .. }) = (index_of(key), self.context);
        if self.is_brisk(rest)
            && gate.left.enter > 0
            && gate.left.new > 0
            && admit_one(changes, encoder, self.ledger, index, &mut gate.left, gate.frame)
        {
            self.edits.entered += 1;
            if changes.recent.contains(index) {
                self.entering.changing.push(Changing { index, entered: self.ledger.now });
            }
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
    fn try_entry(
        &mut self,
        waiting: &mut Waiting,
        index: u32,
        held: Option<Holding>,
        in_view: bool,
        gate: &mut Gate<'_>,
    ) -> bool {
        if !gate.affords(held) {
            return false;
        }
        let scene = self.context.scene;
        let standing = scene.chunks.standing(index);
        if in_view && !scene.config.force_grids {
            self.try_anchors(waiting, standing.anchor, gate);
        }
        let parent_is_forced = scene.config.force_grids && standing.is_top_level();
        if !(parent_is_forced || standing.parent == NONE || self.ledger.is_present(standing.parent))
            || !gate.affords(held)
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
        if self.context.changes.recent.contains(index) {
            self.entering.changing.push(Changing { index, entered: self.ledger.now });
        }
        true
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

/// Lets in, by their briefs, the members that the first viewer covers, up to one that needs the long way or that the budgets
/// do not allow. Gives how many it has dealt with, and notes whether any has `walked` in.
#[inline(never)]
fn admit_briefly(
    Context { changes, encoder, .. }: &Context<'_>,
    ledger: &mut Ledger,
    (keys, masks): (&[u32], &[u32]),
    viewer: Mask,
    left: &mut Allowance,
    frame: &mut Vec<u8>,
    walked: &mut bool,
) -> usize {
    for (at, (&key, &mask)) in keys.iter().zip(masks).enumerate() {
        let index = index_of(key);
        if !viewer.passes(Mask(mask)) {
            continue;
        }
        if left.enter == 0
            || left.new == 0
            || changes.eventful.contains(index)
            || !admit_one(changes, encoder, ledger, index, left, frame)
        {
            return at;
        }
        *walked |= changes.recent.contains(index);
    }
    keys.len()
}

/// Lets one such in if it can, and tells whether it did. The budgets must have room for a new entity.
#[inline(always)]
fn admit_one(
    changes: &Changes,
    encoder: &Encoder<'_>,
    ledger: &mut Ledger,
    index: u32,
    left: &mut Allowance,
    frame: &mut Vec<u8>,
) -> bool {
    let start = frame.len();
    ledger.enter_plainly(
        index,
        #[inline(always)]
        |is_new, baseline| {
            if !changes.write_brief(frame, encoder, index, baseline) || frame.len() > left.length {
                frame.truncate(start);
                return None;
            }
            (left.enter, left.new) = (left.enter - 1, left.new - u32::from(is_new));
            Some(frame.len() - start)
        },
    )
}

impl Cursor {
    #[inline]
    fn wait_from(&mut self, key: u32, returning: bool) {
        self.from = self.from.min(key);
        self.returning |= returning;
    }
}
