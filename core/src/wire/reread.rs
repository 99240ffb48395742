//! Reads ops that the engine itself has written, and so checks nothing.

use super::bytes::{trusted_varint, unzigzag};
use super::{Step, field, op};

#[inline(always)]
fn past_varint(bytes: &[u8], at: usize) -> usize {
    at + trusted_varint(&bytes[at..]).1
}

/// Where the position, height and rotation that start at `at` end, given a record's field bits.
#[inline]
fn past_transform(bytes: &[u8], at: usize, fields: u8, step: Step) -> usize {
    let has = |field: u8| usize::from(fields & field != 0);
    let past_coordinate = |at: usize, _| if step.rounds() { past_varint(bytes, at) } else { at + 4 };
    (0..2 * has(field::POSITION) + has(field::HEIGHT)).fold(at, past_coordinate) + 4 * has(field::ROTATION)
}

/// The entity and the length of the move that `ops` start with.
#[inline(always)]
pub(crate) fn first_move(ops: &[u8], step: Step) -> (u32, usize) {
    let (head, length) = trusted_varint(ops);
    if head & 3 == op::STEP {
        return (head >> 2, length + if step.rounds() { 3 } else { 8 });
    }
    (head >> 2, past_transform(ops, length + 1, ops[length], step))
}

/// The entities in an op of leaves.
pub(crate) fn leaves_of(op: &[u8]) -> impl Iterator<Item = u32> {
    let (mut at, mut index) = (past_varint(op, past_varint(op, 0)), 0u32);
    std::iter::from_fn(move || {
        let (gap, length) = trusted_varint(op.get(at..).filter(|rest| !rest.is_empty())?);
        (at, index) = (at + length, index.wrapping_add_signed(unzigzag(gap)));
        Some(index)
    })
}

/// Where the parts of a whole entity's op are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outline {
    /// Where its field bits are, and where its transform starts and ends.
    pub(super) fields: u8,
    pub(super) transform: [u8; 2],
}

impl Outline {
    pub fn of(whole: &[u8], step: Step) -> Self {
        let fields = past_varint(whole, 0);
        let numbers = (whole[fields] & (field::GENERATION | field::PARENT)).count_ones();
        let start = (0..numbers).fold(fields + 1, |at, _| past_varint(whole, at));
        Self {
            fields: fields as u8,
            transform: [start, past_transform(whole, start, whole[fields], step)].map(|at| at as u8),
        }
    }
}
