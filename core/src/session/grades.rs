//! Works out a session's [access](Access) to the entities of a chunk, all but the audiences, and keeps it in planes.
//!
//! The first planes hold how its viewers [perceive](Perception) each entity, for the margin. Those of the senses among them, and all after, are the
//! bits of an access in their order. A grade's class is given only once the entity has a component of it, so an entity with none
//! passes the edge of a grade for nothing.

use std::ops::Range;

use bumpalo::Bump;
use purview_soa::ones;

use super::rows::Rows;
use crate::Audience;
use crate::access::{Access, Classes};
use crate::chunks::{ANCHORS, Chunk};
use crate::interest::{Interest, Perception, Pinned, Scene};

/// The plane of one bit of an access.
#[inline]
fn plane(classes: &Classes, bit: usize) -> usize {
    classes.grades.len() + bit - Access::FIRST_SENSE
}

/// How many planes a session keeps.
#[inline]
pub(super) fn planes(classes: &Classes) -> usize {
    if classes.are_graded() || classes.may_restrict() {
        plane(classes, Access::FIRST_CLASS + classes.count())
    } else {
        0
    }
}

/// The access that a row's bits in the planes stand for.
#[inline]
pub(super) fn access(classes: &Classes, bits: u64) -> Access {
    Access(((bits >> classes.grades.len()) as u32) << Access::FIRST_SENSE)
}

/// Of one of a subscription's `words`, the rows that have any of some bits of an access. The planes may be missing.
#[inline]
pub(super) fn with_any(
    classes: &Classes,
    (planes, words): (&[u64], usize),
    at: usize,
    bits: Range<usize>,
) -> u64 {
    let sets = planes.chunks_exact(words).skip(plane(classes, bits.start)).take(bits.len());
    sets.fold(0, |any, set| any | set[at])
}

/// What has become of a present entity's access.
pub(super) enum Regraded {
    /// It had this one.
    Components(Access),
    /// Only the kinds of link that it reads differ, which needs no entry.
    Links,
}

pub(super) struct Grader<'a> {
    pub scene: Scene<'a>,
    pub interest: &'a Interest,
    pub arena: &'a Bump,
}

impl Grader<'_> {
    /// Fills the planes of a subscription that has just been judged, and reports each present entity whose access has changed.
    /// `perception` has no more than is `in_view`.
    pub fn update(
        &self,
        rows: &mut Rows,
        subscription: usize,
        (in_view, perception): (&[u64], &Perception<'_>),
        mut changed: impl FnMut(u32, Regraded),
    ) {
        let (classes, each) = (&self.scene.world.classes, rows.list[subscription]);
        let (chunk, words, first) =
            (self.scene.chunks.get(each.chunk), each.words().len(), each.words().start);
        let (old, new) =
            (rows.planes.of(each.words()), self.arena.alloc_slice_fill_copy(rows.planes.count() * words, 0));
        perception.store(classes, |at| rows.held[first + at] | rows.waiting[first + at], new);
        let mut is_unsettled = false;
        for (at, &in_view) in in_view.iter().enumerate() {
            let (row, held) = (rows.row(subscription, at as u32 * 64), rows.held[first + at]);
            let (pinned, word) = (rows.flags(row).pinned, |bit: usize| plane(classes, bit) * words + at);
            let limited = self.limited(chunk, at, pinned, |bit, class| new[word(class)] |= bit);
            new[word(Access::LIMITED)] = limited & !in_view;
            if classes.reports_senses && each.chunk != ANCHORS {
                new[word(Access::VAGUE)] = in_view & !pinned & !perception.exact(classes, at);
            }

            let (mut of_components, mut of_links) = (0, 0);
            for (number, grade) in classes.grades.iter().enumerate() {
                let (class, near) = (word(Access::FIRST_CLASS + number), perception.grade(number)[at]);
                let near = if each.chunk == ANCHORS { in_view } else { near };
                // Whether a list of links is empty may be a secret.
                let has = chunk.graded.get(at * classes.grades.len() + number).copied().unwrap_or(0);
                let has = if grade.holds_links { u64::MAX } else { has | old[class] & held };
                new[class] = self.admitted(chunk, at, (near | pinned & !limited) & has, grade.audience);
            }
            for bit in Access::FIRST_SENSE..Access::FIRST_CLASS + classes.count() {
                let grade =
                    bit.checked_sub(Access::FIRST_CLASS).and_then(|number| classes.grades.get(number));
                let differs = if grade.is_some_and(|grade| grade.holds_links) {
                    &mut of_links
                } else {
                    &mut of_components
                };
                *differs |= (old[word(bit)] ^ new[word(bit)]) & held;
            }
            for slot in ones(of_components | of_links).map(|bit| (at * 64 + bit) as u32) {
                let row = rows.row(subscription, slot);
                let how = match of_components & row.bit() {
                    0 => Regraded::Links,
                    _ => Regraded::Components(rows.access(classes, row)),
                };
                changed(chunk.members[slot as usize].index(), how);
            }
            is_unsettled |= rows.waiting[first + at] != 0;
        }
        // What has passed a test has the margin for it from the next tick, which may let it pass others.
        if self.scene.config.margin > 0.0 && (is_unsettled || old != new) {
            rows.make_row_stale(rows.row(subscription, 0));
        }
        rows.planes.of_mut(each.words()).copy_from_slice(new);
        rows.set_graded(each, new.iter().any(|&bits| bits != 0));
    }

    /// Those of a word's pinned entities that are so only for a limited override. Visits the bit and the class of each of their lists.
    #[inline]
    fn limited(&self, chunk: &Chunk, at: usize, pinned: u64, mut visit: impl FnMut(u64, usize)) -> u64 {
        let (roots, mut limited) = (&self.interest.pins.roots, 0);
        for bit in ones(if roots.has_limited() { pinned } else { 0 }) {
            let index = chunk.members[at * 64 + bit].index();
            if self.interest.pinned(self.scene, index) == Some(Pinned::Limited) {
                ones(roots.sorts(index)).for_each(|class| visit(1 << bit, class));
                limited |= 1 << bit;
            }
        }
        limited
    }

    /// Those of some slots in whose audience the session is.
    #[inline]
    fn admitted(&self, chunk: &Chunk, at: usize, slots: u64, audience: Audience) -> u64 {
        if audience == Audience::Everyone {
            return slots;
        }
        let access =
            |bit: usize| self.interest.identity.access(self.scene, chunk.members[at * 64 + bit].index());
        ones(slots & chunk.words[at].claimed)
            .filter(|&bit| access(bit).has(audience))
            .fold(0, |all, bit| all | 1 << bit)
    }
}
