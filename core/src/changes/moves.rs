//! The moves of entities that are not plain, such as those with a signal. Each is still encoded once for all sessions.

use purview_soa::prefetch;

use super::Published;
use crate::ids::Stamp;
use crate::wire::{Step, write};

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
struct Move {
    op: [u8; 19],
    length: u8,
    /// The tick for which it was encoded.
    made: Stamp,
    moved: Stamp,
    /// When anything else of the entity last changed.
    other: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Moves {
    /// By entity, and no longer than it has needed to be.
    moves: Vec<Move>,
}

impl Moves {
    #[inline(never)]
    pub(super) fn encode(&mut self, index: u32, published: &Published, step: Step, now: Stamp) {
        let (op, length) = write::movement_apart(index, published.transform, step);
        let Some(&op) = op.first_chunk().filter(|op| length <= op.len()) else { return };
        if self.moves.len() <= index as usize {
            self.moves.resize(index as usize + 1, Move::default());
        }
        let (moved, other) = (published.moved, published.reparented.max(published.written));
        self.moves[index as usize] = Move { op, length: length as u8, made: now, moved, other };
    }

    #[inline]
    pub fn prefetch(&self, index: u32) {
        self.moves.get(index as usize).inspect(|&stored| prefetch(stored));
    }

    /// Writes an entity's move if that came after `acked`, and tells whether that is surely all that has changed of it.
    #[inline]
    pub fn copy(&self, out: &mut Vec<u8>, index: u32, acked: Stamp, now: Stamp) -> bool {
        let Some(stored) =
            self.moves.get(index as usize).filter(|stored| stored.made == now && stored.other <= acked)
        else {
            return false;
        };
        let end = out.len() + if stored.moved > acked { stored.length.into() } else { 0 };
        out.extend_from_slice(&stored.op);
        out.truncate(end);
        true
    }
}
