//! Ready-made entries. Most of a world is small, public and top-level, and does nothing but rest or walk. An entry of that sort
//! is encoded once and then read from one cache line, where encoding it again would read five.

use purview_soa::BitSet;

use super::{Access, Encoder};
use crate::chunks::{Standing, is};
use crate::ids::Stamp;
use crate::wire::write::{self, Record, Sort};
use crate::wire::{Outline, Step, Transform, append};
use crate::world::World;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(crate) struct Brief {
    /// Its whole entry.
    op: [u8; 56],
    length: u8,
    outline: Outline,
    changed: Stamp,
}

impl Brief {
    /// Writes the entry, unless the client has an older state of the entity, and tells whether it did.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>, index: u32, baseline: Option<Stamp>) -> bool {
        match baseline {
            None => append::<56>(out, &self.op, self.length.into()),
            Some(baseline) if baseline >= self.changed => write::returning_unchanged(out, index),
            Some(_) => return false,
        }
        true
    }

    /// Likewise for an entity that has moved in this tick.
    #[inline]
    pub fn write_moved(
        &self,
        out: &mut Vec<u8>,
        index: u32,
        baseline: Option<Stamp>,
        transform: Transform,
        step: Step,
    ) -> bool {
        match baseline {
            None => write::whole_moved(out, (&self.op, self.length.into()), self.outline, transform, step),
            Some(baseline) if baseline >= self.changed => {
                Record { sort: Sort::Returning, index, parent: None, transform: Some(transform) }
                    .write(out, step);
            }
            Some(_) => return false,
        }
        true
    }
}

/// The brief of a recent entity is out of date: that of a walker in its transform alone.
#[derive(Debug, Default)]
pub(crate) struct Briefs {
    /// By entity.
    briefs: Vec<Brief>,
    /// The entities that have one. The others' rows are not worth loading.
    briefed: BitSet,
    /// The entities that have done more than move since theirs was made.
    pub(super) stale: BitSet,
    entry: Vec<u8>,
}

impl Briefs {
    pub(super) fn extend(&mut self, world: &World) {
        world.extend(
            &mut self.briefs,
            Brief { op: [0; 56], length: 0, outline: Outline::default(), changed: 0 },
        );
    }

    #[inline(never)]
    pub(super) fn make(&mut self, encoder: &Encoder<'_>, index: u32, standing: &Standing) {
        let brief = &mut self.briefs[index as usize];
        self.briefed.remove(index);
        self.stale.remove(index);
        if standing.is_plain() && standing.is_top_level() && !standing.is(is::CLAIMED) {
            self.entry.clear();
            encoder.entry(&mut self.entry, index, None, Access::PUBLIC);
            if let Some(room) = brief.op.get_mut(..self.entry.len()) {
                room.copy_from_slice(&self.entry);
                (brief.length, brief.outline) =
                    (self.entry.len() as u8, Outline::of(&self.entry, encoder.step));
                brief.changed = encoder.published(index).changed();
                self.briefed.insert(index);
            }
        }
    }

    pub(super) fn forget_history(&mut self) {
        self.briefs.iter_mut().for_each(|brief| brief.changed = 0);
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<&Brief> {
        self.briefed.contains(index).then(|| &self.briefs[index as usize])
    }
}
