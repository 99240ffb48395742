//! Each entity as it travels, and when each part of it last changed.

use purview_soa::{BitSet, prefetch};

use crate::ids::Stamp;
use crate::wire::{Step, Transform};
use crate::world::{Placement, World};

/// An entity as of the last tick, with the stamp of the last change to each part. That is 0 for what it spawned with,
/// since no client can hold an earlier state.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Published {
    pub transform: Transform,
    pub parent: u32,
    pub moved: Stamp,
    pub reparented: Stamp,
    /// Of any component.
    pub written: Stamp,
}

impl Published {
    /// Catches up with the entity. A move too small to show after rounding is no change.
    #[inline]
    pub(super) fn refresh(&mut self, transform: Transform, parent: u32, now: Stamp) {
        if std::mem::replace(&mut self.transform, transform) != transform {
            self.moved = now;
        }
        if std::mem::replace(&mut self.parent, parent) != parent {
            self.reparented = now;
        }
    }

    #[inline]
    pub fn changed(&self) -> Stamp {
        self.moved.max(self.reparented).max(self.written)
    }
}

#[inline(always)]
pub(super) fn transform_of(placement: &Placement, step: Step) -> Transform {
    Transform { position: step.encode(placement.position), rotation: placement.rotation.to_bits() }
}

#[derive(Debug, Default)]
pub(crate) struct Register {
    /// By entity. A [walker](super::recent::Walker)'s move is written here only when it ceases to be one.
    pub(super) rows: Vec<Published>,
    pub(super) walking: BitSet,
}

impl Register {
    /// Whether an entity has moved in this tick, and has no other change after the horizon.
    #[inline]
    pub fn walks(&self, index: u32) -> bool {
        self.walking.contains(index)
    }

    /// Only during a tick, since it reads a walker's move from the world.
    #[inline(always)]
    pub(super) fn get(&self, index: u32, world: &World, step: Step) -> Published {
        let row = self.rows[index as usize];
        if self.walks(index) {
            Published {
                transform: transform_of(&world.placements[index as usize], step),
                moved: world.now,
                ..row
            }
        } else {
            row
        }
    }

    #[inline]
    pub(super) fn prefetch(&self, index: u32, world: &World) {
        prefetch(&self.rows[index as usize]);
        if self.walks(index) {
            prefetch(&world.placements[index as usize]);
        }
    }
}
