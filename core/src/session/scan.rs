//! Goes through a chunk's members from a cursor on. Most enter the short way, by their briefs.

use std::ops::Range;

use super::Context;
use super::admission::{Allowance, Candidate, Cursor, Gate, Waiting};
use super::holding::Holding;
use super::ledger::Ledger;
use super::presence::Roll;
use crate::Mask;
use crate::chunks::{Listed, index_of, is};

/// How many members' loads are started together.
const BURST: usize = 64;

impl Roll<'_, '_> {
    /// Tries the members from a cursor on, and the singles that come between them. `rest` notes what must go on waiting.
    pub fn scan(
        &mut self,
        waiting: &mut Waiting,
        cursor: Cursor,
        singles: &mut &[Candidate],
        rest: &mut Cursor,
        gate: &mut Gate<'_>,
    ) {
        let (chunks, eye) = (self.context.scene.chunks, &self.outlook.eyes[cursor.eye]);
        let returning = cursor.returning && self.ledger.detached() > 0;
        if !gate.allowance.affords(!returning) {
            return rest.wait_from(cursor.from, returning);
        }
        let (Some(spot), Some(window)) =
            (chunks.lattices.spot(cursor.anchor, cursor.cell), eye.window(cursor.anchor))
        else {
            return;
        };
        let chunk = chunks.lattices.chunk(spot);
        chunks.prefetch_span(chunk);
        let members = chunks.members(chunk, cursor.from, window.squares.tiers(cursor.cell));
        let keys = members.keys;
        let (mut at, mut loaded, mut moved) = (0, 0, false);
        while let Some(&key) = keys.get(at) {
            while let Some((single, later)) = singles.split_first().filter(|(single, _)| single.key < key) {
                self.try_single(waiting, single.key, rest, gate);
                *singles = later;
            }
            if !gate.allowance.affords(!returning) {
                rest.wait_from(key, returning);
                break;
            }
            if at == loaded {
                let affordable = gate.allowance.new as usize;
                loaded = keys.len().min(at + if returning { BURST } else { BURST.min(affordable) });
                self.prefetch_members(&keys[at..loaded], affordable);
            }
            let before = |single: &Candidate| at + keys[at..loaded].partition_point(|&key| key <= single.key);
            let until = singles.first().map_or(loaded, before);
            if gate.allowance.new == 0 {
                let is_new = |&&key: &&u32| self.ledger.get(index_of(key)).is_none();
                let passed_over = keys[at..until].iter().take_while(is_new).count();
                if passed_over > 0 {
                    rest.wait_from(key, false);
                }
                at += passed_over;
            } else if self.trusts_briefs(rest) {
                let could_enter = gate.allowance.enter;
                at = enter_many(
                    self.context,
                    self.ledger,
                    (members, at..until),
                    eye.mask,
                    &mut gate.allowance,
                    gate.frame,
                    &mut moved,
                );
                self.edits.entered += (could_enter - gate.allowance.enter) as usize;
            }
            if at < until && gate.allowance.affords(!returning) {
                if members.passes(at, eye.mask) {
                    self.try_member(waiting, keys[at], rest, gate);
                }
                at += 1;
            }
        }
        if moved {
            self.entering.walked_in.push(spot);
        }
    }

    /// Starts loading what the ledger has of some members, and the entries of the first so many.
    #[inline(never)]
    fn prefetch_members(&self, keys: &[u32], affordable: usize) {
        let (entering, others) = keys.split_at(affordable.min(keys.len()));
        for &key in entering {
            self.ledger.table.prefetch(index_of(key));
            self.context.prefetch_entry(index_of(key));
        }
        others.iter().for_each(|&key| self.ledger.table.prefetch(index_of(key)));
    }

    /// Tries a member that passes the viewer's mask.
    #[inline(never)]
    fn try_member(&mut self, waiting: &mut Waiting, key: u32, rest: &mut Cursor, gate: &mut Gate<'_>) {
        let (scene, index, eye) = (self.context.scene, index_of(key), &self.outlook.eyes[rest.eye]);
        if self.try_brief(index, rest, gate) {
            return;
        }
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

    /// Whether what a viewer has in view on an anchor needs no further look if it has a brief: it is covered, its parent is
    /// present, and it has no margin to pass on.
    #[inline]
    fn trusts_briefs(&self, &Cursor { eye, anchor, .. }: &Cursor) -> bool {
        let config = self.context.scene.config;
        eye == 0 && config.margin == 0.0 && (config.force_grids || self.ledger.is_present(anchor))
    }

    /// Lets in an entity that is in view where `cursor` is, if the short way can, and tells whether it did.
    #[inline(never)]
    pub fn try_brief(&mut self, index: u32, cursor: &Cursor, gate: &mut Gate<'_>) -> bool {
        let entered = self.trusts_briefs(cursor)
            && enter_one(self.context, self.ledger, index, &mut gate.allowance, gate.frame);
        if entered {
            self.edits.entered += 1;
            self.note_if_changing(index);
        }
        entered
    }

    /// Checks the short ways against the rules.
    pub fn all_entries_are_due(&self) -> bool {
        self.ledger.entries.newest(self.ledger.now).all(|index| {
            let (standing, held) = (self.context.scene.chunks.standing(index), self.ledger.get(index));
            standing.is(is::ANCHOR)
                || (self.want(index).is_some() && held.map(Holding::fit) == Some(self.fit(index, standing)))
        })
    }
}

/// Lets in members that the first viewer covers, up to one that needs more, or more than the budgets allow. Gives where
/// it stopped, and notes whether any `moved` in this tick. It takes each thing apart, so that the compiler knows
/// that writing to the frame changes none of the others.
#[inline(never)]
fn enter_many(
    context: &Context<'_>,
    ledger: &mut Ledger,
    (members, range): (Listed<'_>, Range<usize>),
    viewer: Mask,
    allowance: &mut Allowance,
    frame: &mut Vec<u8>,
    moved: &mut bool,
) -> usize {
    let changes = context.changes;
    for (at, &key) in range.clone().zip(&members.keys[range.clone()]) {
        let index = index_of(key);
        if members.passes(at, viewer) {
            if allowance.new == 0
                || changes.eventful.contains(index)
                || !enter_one(context, ledger, index, allowance, frame)
            {
                return at;
            }
            *moved |= changes.recent.contains(index);
        }
    }
    range.end
}

#[inline(always)]
fn enter_one(
    Context { changes, encoder, .. }: &Context<'_>,
    ledger: &mut Ledger,
    index: u32,
    allowance: &mut Allowance,
    frame: &mut Vec<u8>,
) -> bool {
    let start = frame.len();
    ledger.enter_plainly(
        index,
        #[inline(always)]
        |is_new, baseline| {
            if !allowance.affords(is_new)
                || !changes.write_brief(frame, encoder, index, baseline)
                || frame.len() > allowance.length
            {
                frame.truncate(start);
                return None;
            }
            allowance.spend(is_new);
            Some(frame.len() - start)
        },
    )
}
