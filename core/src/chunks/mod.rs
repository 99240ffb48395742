//! Where everything is, and what changed about that in this tick.
//!
//! A located entity is listed in up to three ways. A **member** is in its own chunk's span, under its rank. A **beacon** has a
//! signal, and is among its chunk's blips. A **guest** is at the end of the span of every chunk that it covers.

mod beacons;
mod grids;
mod lattice;
mod relist;
mod standing;
mod stirs;
mod update;

use std::ops::Range;

use ahash::AHashMap;
use purview_soa::kernels::{LANES, Rect, load, masks_passed, select};
use purview_soa::{BitSet, Grouped, Span};

pub(crate) use beacons::Beacons;
pub(crate) use lattice::{Among, Lattices, Page, frame_order};
pub(crate) use standing::{GUEST_RANK, Standing, index_of, is, key, rank_of};
pub(crate) use update::Updater;

use self::grids::Grids;
use self::stirs::Stirs;
use crate::Mask;
use crate::geometry::Cell;

/// Where a chunk is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    /// `NONE` while the chunk's row is free.
    pub anchor: u32,
    pub cell: Cell,
    /// Its place in the [lattices](lattice).
    pub spot: u32,
    /// How many entities are located in it.
    pub population: u32,
}

/// The entities that may have come into or gone from some session's wants in this tick, by how a session finds them.
#[derive(Debug, Default)]
pub(crate) struct Stirred {
    pub in_chunks: Stirs,
    /// Beacons and what is under them, by the nearest beacon before and after.
    pub by_beacon: Grouped<u32>,
    /// The chunks whose blips were dealt anew, and the ids that their blocks had.
    pub redealt: BitSet,
    pub former_blips: Grouped<[u32; LANES]>,
    /// Whether any anchor has come, gone, moved or grown, or the settings have changed.
    pub grids: bool,
    /// The farthest that any blip moved in its lane.
    pub drift: f32,
    /// Pinned entities and what is under them, and the reach of each before and after.
    pub pinned: Vec<u32>,
    pub reaches: Vec<u32>,
    pub anchors: Vec<u32>,
    /// All whose standing changed by more than a crossing, but for the despawned, as a list and as a set.
    pub all: Vec<u32>,
    pub touched: BitSet,
    /// Those in another chunk than before.
    pub crossed: BitSet,
    pub spawned: Vec<u32>,
    /// Sorted.
    pub despawned: Vec<u32>,
}

/// A chunk that empties is kept until the next tick, so that sessions can still find what left it.
#[derive(Debug, Default)]
pub(crate) struct Chunks {
    /// By entity.
    pub standings: Vec<Standing>,
    /// The entities with any [reach](Standing::reach).
    pub reached: BitSet,
    /// The cells that each guest covers.
    pub covers: AHashMap<u32, Rect>,
    /// By chunk, like the two after it.
    pub sites: Vec<Site>,
    /// The keys of members and guests, with their masks.
    pub spans: Vec<Span<u32>>,
    pub beacons: Vec<Beacons>,
    pub lattices: Lattices,
    pub anchors: Span<()>,
    pub grids: Grids,
    pub beacon_count: usize,
    /// Whether any span has ever had a key. In a world of signals alone, squares need no work.
    pub any_listed: bool,
    pub stirred: Stirred,
    free: Vec<u32>,
}

impl Chunks {
    #[inline]
    pub fn standing(&self, index: u32) -> &Standing {
        self.standings.get(index as usize).unwrap_or(&Standing::DEAD)
    }

    /// An entity and its ancestors as of the last tick.
    #[inline]
    pub fn lineage(&self, index: u32) -> impl Iterator<Item = (u32, &Standing)> {
        let row = |index: u32| Some((index, self.standings.get(index as usize)?));
        std::iter::successors(row(index), move |(_, below)| row(below.parent))
    }

    pub fn at(&self, anchor: u32, cell: Cell) -> Option<u32> {
        self.lattices.spot(anchor, cell).map(|spot| self.lattices.chunk(spot))
    }

    #[inline]
    pub fn prefetch_span(&self, chunk: u32) {
        self.spans[chunk as usize].prefetch();
    }

    /// How many chunks there are.
    pub fn count(&self) -> usize {
        self.sites.len() - self.free.len()
    }

    /// A chunk's span from the key `from` up to the start of a tier. Tier 5 is where the guests start.
    #[inline]
    pub fn members(&self, chunk: u32, from: u32, tier: usize) -> Listed<'_> {
        let span = &self.spans[chunk as usize];
        let end = span.seek(key(if tier < crate::senses::TIERS { tier as u8 } else { GUEST_RANK }, 0));
        Listed::of(span, span.seek(from).min(end)..end)
    }

    #[inline]
    pub fn guests(&self, chunk: u32) -> Listed<'_> {
        let span = &self.spans[chunk as usize];
        Listed::of(span, span.seek(key(GUEST_RANK, 0))..span.keys().len())
    }
}

/// A part of a chunk's span.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub keys: &'a [u32],
    masks: &'a [u32],
    /// The mask of them all, which usually spares a look at each.
    common: Option<u32>,
}

impl<'a> Listed<'a> {
    #[inline]
    fn of(span: &'a Span<u32>, range: Range<usize>) -> Self {
        Self { keys: &span.keys()[range.clone()], masks: &span.values()[range], common: span.common() }
    }

    /// Whether a viewer's mask passes one of them.
    #[inline(always)]
    pub fn passes(&self, at: usize, viewer: Mask) -> bool {
        viewer.passes(Mask(self.common.unwrap_or_else(|| self.masks[at])))
    }

    /// Visits the entities that a viewer's mask passes.
    #[inline]
    pub fn passing(self, viewer: Mask, mut visit: impl FnMut(u32)) {
        let Self { keys, masks, common } = self;
        let kernel = |start| match common {
            Some(mask) => u8::MAX * u8::from(viewer.passes(Mask(mask))),
            None => masks_passed(&load(masks, start), viewer.0),
        };
        select(keys.len(), kernel, |at| visit(index_of(keys[at])));
    }
}
