//! Where everything is, and what has changed about that in this tick.
//!
//! Every live entity has a row in exactly one chunk. The anchors share a chunk that is on no map, and so does null space.

mod chunk;
mod derived;
mod grids;
mod heights;
mod lattice;
mod ordinals;
mod signals;
mod update;

use purview_soa::{BitSet, Grouped};

pub(crate) use chunk::{Chunk, Extent, Member, Site, Word, word_and_bit};
pub(crate) use derived::{Address, Derived, Given, NESTED, PageSlot, is};
pub(crate) use lattice::{Page, PageKey, Place, QUARTERS};
pub(crate) use ordinals::Ordinals;
pub(crate) use signals::{Lane, Signals};
pub(crate) use update::Updater;

use self::grids::Grids;
use self::lattice::Lattice;
use crate::geometry::Cell;
use crate::ids::NONE;

/// The numbers of the chunks of the anchors and of null space. They are never freed.
pub(crate) const ANCHORS: u32 = 0;
const NULL_SPACE: u32 = 1;

/// An entity that has left its slot. An edited entity leaves too, and may come straight back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Departure {
    pub slot: u32,
    pub index: u32,
    pub ordinal: u32,
    /// Where it is now, or `None` if it has despawned.
    pub to: Option<Address>,
    /// Whether its parent or traits have changed, or an ancestor's. If not, it has only crossed into another chunk.
    pub edited: bool,
}

/// What this tick has changed.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// By the chunk that each has left.
    pub departures: Grouped<Departure>,
    /// The entities that have spawned, despawned or departed.
    pub relisted: BitSet,
    pub spawned: Vec<u32>,
    /// The anchors among those.
    pub spawned_anchors: Vec<u32>,
    /// The entities at or under a pin whose pins, parent or traits have changed, and their targets before and after.
    pub pinned: Vec<u32>,
    pub targets: Vec<u32>,
    /// Whether any page's `all` or one of its `with_` sets has changed, or any anchor's longest extent.
    pub lattice: bool,
    /// Whether any anchor has come, gone, moved, grown or gained a stronger signal, or the settings have changed.
    pub grids: bool,
}

#[derive(Debug)]
pub(crate) struct Chunks {
    /// By entity.
    derived: Vec<Derived>,
    /// By number. A chunk that empties is freed at the end of the next tick, by when no session has anything in it.
    pub table: Vec<Chunk>,
    pub lattice: Lattice,
    pub grids: Grids,
    pub ordinals: Ordinals,
    pub changes: Changes,
    /// Has every flag that any entity has had.
    pub flags: u16,
    /// Has every entity that is a part or has one, and may have some that were.
    pub assembled: BitSet,
    free: Vec<u32>,
}

impl Default for Chunks {
    fn default() -> Self {
        let (derived, table, lattice, grids, ordinals, changes, assembled, free) = Default::default();
        let mut chunks =
            Self { derived, table, lattice, grids, ordinals, changes, flags: 0, assembled, free };
        for number in [ANCHORS, NULL_SPACE] {
            chunks.get_or_create(NONE, [number as i32, 0], 0);
        }
        chunks
    }
}

impl Chunks {
    #[inline]
    pub fn get(&self, number: u32) -> &Chunk {
        &self.table[number as usize]
    }

    /// An entity that has spawned since the last tick counts as dead, and so does `NONE`.
    #[inline]
    pub fn derived(&self, index: u32) -> &Derived {
        self.derived.get(index as usize).unwrap_or(&Derived::DEAD)
    }

    /// An entity and its ancestors as of the last tick.
    #[inline]
    pub fn lineage(&self, index: u32) -> impl Iterator<Item = (u32, &Derived)> + Clone {
        let row = |index: u32| Some((index, self.derived.get(index as usize)?));
        std::iter::successors(row(index), move |(_, below)| row(below.parent))
    }

    /// The maps and grids, by depth and index.
    pub fn anchors(&self) -> impl Iterator<Item = u32> + '_ {
        let anchors = self.get(ANCHORS);
        anchors.span.iter().map(|&(_, slot)| anchors.members[slot as usize].index())
    }

    /// How many chunks the maps and grids have.
    pub fn count(&self) -> usize {
        self.table.len() - self.free.len() - 2
    }

    /// `depth` is that of a top-level entity on the anchor.
    fn get_or_create(&mut self, anchor: u32, cell: Cell, depth: u8) -> u32 {
        self.lattice.get(anchor, cell).unwrap_or_else(|| {
            let number = self.free.pop().unwrap_or_else(|| {
                self.table.push(Chunk::default());
                self.table.len() as u32 - 1
            });
            let (place, grew) = self.lattice.insert(anchor, cell, number);
            self.table[number as usize].reset(Site { anchor, cell, place, depth });
            self.changes.lattice = true;
            self.changes.grids |= grew;
            number
        })
    }
}
