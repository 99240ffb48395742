//! Works out a session's [access](Access) to the entities of a chunk, all but the audiences, and keeps it in planes.
//!
//! The first planes hold how its viewers [perceive](Perception) each entity, for the margin. Those of the senses among them, and all after, are the
//! bits of an access in their order. A grade's class is given only once the entity has a component of it, so an entity with none
//! passes the edge of a grade for nothing.

use std::ops::Range;

use purview_soa::ones;

use super::rows::Rows;
use crate::Audience;
use crate::access::{Access, Classes};
use crate::chunks::{ANCHORS, Chunk};
use crate::interest::{Interest, Perception, Pinned, Row, Scene};

/// The bits of an access that are restrictions, and those that are restrictions or classes.
pub(super) const RESTRICTIONS: Range<usize> = Access::LIMITED..Access::FIRST_CLASS;
pub(super) const BEYOND_SENSES: Range<usize> = Access::LIMITED..u32::BITS as usize;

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

/// The rows that have any of some bits of an access, given one word of each plane or of none.
#[inline]
pub(super) fn with_any(classes: &Classes, planes: &[u64], bits: Range<usize>) -> u64 {
    planes.iter().skip(plane(classes, bits.start)).take(bits.len()).fold(0, |any, bits| any | bits)
}

/// The most planes that there can be.
const PLANES: usize = Access::FIRST_CLASS + 2 * crate::limits::CLASSES;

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
        let (mut is_graded, mut is_restricted, mut is_unsettled) = (false, false, false);
        for (at, word) in each.words().enumerate() {
            let (first, held) = (rows.row(subscription, at as u32 * 64), rows.held[word]);
            let new = &mut [0; PLANES][..rows.planes.count()];
            perception.store(classes, (at, held | rows.waiting[word]), new);
            self.fill(rows, (first, in_view[at], perception), new);

            let (old, mut differ) = (rows.planes.word(word), [0; 2]);
            if old != new {
                for (plane, (old, new)) in old.iter().zip(&*new).enumerate().skip(classes.grades.len()) {
                    let grade = plane
                        .checked_sub(self::plane(classes, Access::FIRST_CLASS))
                        .and_then(|class| classes.grades.get(class));
                    differ[usize::from(grade.is_some_and(|grade| grade.holds_links))] |= (old ^ new) & held;
                }
                let ([of_components, of_links], members) =
                    (differ, &self.scene.chunks.get(each.chunk).members);
                for row in
                    ones(of_components | of_links).map(|bit| rows.row(subscription, first.slot + bit as u32))
                {
                    let how = match of_components & row.bit() {
                        0 => Regraded::Links,
                        _ => Regraded::Components(rows.access(classes, row)),
                    };
                    changed(members[row.slot as usize].index(), how);
                }
                rows.planes.word_mut(word).copy_from_slice(new);
                is_unsettled = true;
            }
            is_graded |= new.iter().any(|&bits| bits != 0);
            is_restricted |= with_any(classes, new, RESTRICTIONS) != 0;
            is_unsettled |= rows.waiting[word] != 0;
        }
        rows.set_graded(each, is_graded);
        let page = &mut rows.pages[each.page()];
        page.restricted = page.restricted & !each.bit() | if is_restricted { each.bit() } else { 0 };
        // What has passed a test has the margin for it from the next tick, which may let it pass others.
        page.stale |= if is_unsettled && self.scene.config.margin > 0.0 { each.bit() } else { 0 };
    }

    /// Fills in the restrictions and the classes for the word that starts at the row `first`.
    #[inline]
    fn fill(&self, rows: &Rows, (first, in_view, perception): (Row, u64, &Perception<'_>), new: &mut [u64]) {
        let (classes, number) = (&self.scene.world.classes, rows.list[first.subscription as usize].chunk);
        let (chunk, at, word) =
            (self.scene.chunks.get(number), first.slot as usize / 64, first.word as usize);
        let pinned = rows.flags(first).pinned;
        let limited = self.limited(chunk, at, pinned, |bit, class| new[plane(classes, class)] |= bit);
        new[plane(classes, Access::LIMITED)] = limited & !in_view;
        if classes.reports_senses && number != ANCHORS {
            new[plane(classes, Access::VAGUE)] = in_view & !pinned & !perception.exact(classes, at);
        }
        for (class, grade) in classes.grades.iter().enumerate() {
            let (plane, near) = (plane(classes, Access::FIRST_CLASS + class), perception.grade(at, class));
            let near = if number == ANCHORS { in_view } else { near } | pinned & !limited;
            let has = chunk.graded.get(at * classes.grades.len() + class).copied().unwrap_or(0);
            // Whether a list of links is empty may be a secret.
            let has = if grade.holds_links {
                u64::MAX
            } else {
                has | rows.planes.word(word)[plane] & rows.held[word]
            };
            new[plane] = self.admitted(chunk, at, near & has, grade.audience);
        }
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
