//! This tick's moves. Most changes are moves, so those of each chunk are encoded end to end, as a *stretch* that a session
//! copies. The stretches of a page follow each other too, so one copy can serve a row of chunks.

use std::hint::select_unpredictable;

use purview_soa::{BitSet, Grouped, pipelined, prefetch};

use super::record::Record;
use super::stretch::PageStretches;
use crate::chunks::{Chunks, PageSlot, Place};
use crate::wire::write::{self, LONGEST_MOVE, LONGEST_ORIENTATION, LONGEST_ORIGIN};
use crate::wire::{Format, Orientation, Origins, StepOrigin, Transform};
use crate::world::{Placement, World};

/// A stretch of more moves than this also keeps the set of their slots.
const LONG_STRETCH: usize = 24;

/// A write of fixed size may reach so far past the last op.
const SPARE: usize = 72;

/// An entity that has moved, and where to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mover {
    pub index: u32,
    pub slot: PageSlot,
    transform: Transform,
}

/// One move of a stretch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Item {
    pub slot: PageSlot,
    pub op: Op,
}

/// Where one op is. The default is no op.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Op {
    pub(super) start: u32,
    pub length: u8,
    /// Whether it is a step or a packed pose. Those need an origin, and never join another op.
    pub is_step: bool,
}

impl Op {
    #[inline]
    pub(super) fn end(self) -> usize {
        self.start as usize + usize::from(self.length)
    }
}

/// Where one chunk's part of each buffer starts and ends.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(super) struct Bounds {
    pub bytes: [u32; 2],
    pub items: [u32; 2],
    pub words: [u32; 2],
    /// It comes just before the first rounded step.
    pub origin: Op,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PageMoves {
    /// The chunks that have a stretch, and those that have a long one.
    pub chunks: u64,
    pub long: u64,
    /// Where its 64 bounds start.
    pub bounds: usize,
    pub has_origins: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Moves {
    /// The entities that have moved.
    pub moving: BitSet,
    /// The entities that have changed in this tick by more than a step, and those that have stopped moving.
    pub disturbed: BitSet,
    written: Vec<u32>,
    /// By entity, the last orientation that it has had, as far as any has had one.
    orientations: Vec<Orientation>,
    /// No op, and then one for each entity, which is stale unless it has moved.
    ops: Vec<Op>,
    pub(super) by_place: Grouped<Mover>,
    /// By page, and the pages that have any.
    pages: Vec<PageMoves>,
    moved_pages: Vec<u32>,
    /// These four only grow, and have stale items after this tick's.
    pub(super) bounds: Vec<Bounds>,
    pub(super) items: Vec<Item>,
    pub(super) bytes: Vec<u8>,
    /// Where each slot of `words` is among the items of its stretch.
    pub(super) positions: Vec<u32>,
    /// The slots that have moved, for each long stretch.
    pub(super) words: Vec<u64>,
}

impl Moves {
    /// Encodes this tick's moves, and updates their entities' records.
    pub(super) fn rebuild(&mut self, source: Source<'_>, records: &mut [Record]) {
        self.moved_pages.drain(..).for_each(|page| self.pages[page as usize] = PageMoves::default());
        self.pages.resize(source.chunks.lattice.pages.len(), PageMoves::default());
        self.by_place.clear();
        self.words.clear();
        self.disturbed.clear();

        self.find_movers(source, records);
        self.by_place.sort_ascending();
        let (movers, chunks) = (self.by_place.all().len(), self.by_place.groups().len());
        grow(&mut self.ops, source.world.rows() + 1);
        grow(&mut self.items, movers);
        let longest = LONGEST_MOVE + if self.orientations.is_empty() { 0 } else { LONGEST_ORIENTATION };
        grow(&mut self.bytes, movers * longest + chunks * LONGEST_ORIGIN + SPARE);

        let mut end = 0;
        for at in 0..self.by_place.groups().len() {
            let place = Place(self.by_place.groups()[at]);
            let bounds = self.add_stretch(source, place, end);
            let page = &mut self.pages[place.page() as usize];
            if page.chunks == 0 {
                page.bounds = self.moved_pages.len() * 64;
                self.moved_pages.push(place.page());
                grow(&mut self.bounds, page.bounds + 64);
            }
            page.chunks |= place.bit();
            page.long |= if bounds.words[0] == bounds.words[1] { 0 } else { place.bit() };
            page.has_origins |= bounds.origin.length != 0;
            (self.bounds[page.bounds + place.position()], end) = (bounds, bounds.bytes[1] as usize);
        }
    }

    /// Rounds the transforms, and lists those that then differ from their records.
    #[inline(never)]
    fn find_movers(&mut self, Source { world, format, .. }: Source<'_>, records: &mut [Record]) {
        let (round, placements, now) = (format.encoder(), &world.placements[..records.len()], world.now);
        self.moving.clear();
        self.moving.add(&world.dirty.moved, |_| u64::MAX);
        self.written.clear();
        world.dirty.moved.list(&mut self.written);
        let load = |records: &&mut [Record], index: u32| {
            prefetch(&records[index as usize]);
            prefetch(&placements[index as usize]);
        };
        pipelined(
            &mut &mut *records,
            &self.written,
            load,
            #[inline(always)]
            |records, index| {
                let (Placement { position, rotation }, record) =
                    (placements[index as usize], &mut records[index as usize]);
                let transform = round(position, rotation);
                let has_turned =
                    transform.is_oriented() && reorient(&mut self.orientations, world, format, index);
                // A move too small to show after rounding is no change.
                if record.transform == transform && !has_turned {
                    self.moving.remove(index);
                    return;
                }
                (record.transform, record.moved) = (transform, now);
                let (place, slot) = (record.address.place, record.address.in_page());
                self.by_place.push(place.0, Mover { index, slot, transform });
            },
        );
    }

    /// Encodes one chunk's moves end to end, from `start` on.
    #[inline(never)]
    fn add_stretch(&mut self, source: Source<'_>, place: Place, start: usize) -> Bounds {
        let (range, first_word) = (self.by_place.range(place.0), self.words.len());
        let (items, bytes, ops) = (&mut self.items[range.clone()], &mut self.bytes[..], &mut self.ops[1..]);
        let (base, mut end, mut origin) = (source.origin(place), start, Op::default());
        for (&Mover { index, slot, transform }, item) in self.by_place.get(place.0).iter().zip(&mut *items) {
            let step = write::as_step(transform, source.format, base).or_else(|| {
                let orientation = transform.is_oriented().then(|| self.orientations[index as usize])?;
                write::as_oriented_step(transform, orientation, source.format, base?)
            });
            if origin.length == 0
                && let (Some(base), Some(_)) = (base, step)
            {
                (origin.start, origin.length) =
                    (end as u32, write::origin(&mut bytes[end..], base, source.format) as u8);
                end = origin.end();
            }
            let length = match step {
                Some(step) => write::step(&mut bytes[end..], index, step),
                None => {
                    self.disturbed.insert(index);
                    write::movement(
                        &mut bytes[end..],
                        index,
                        transform,
                        &source.world.orientations,
                        source.format,
                    )
                }
            };
            let op = Op { start: end as u32, length: length as u8, is_step: step.is_some() };
            (*item, ops[index as usize], end) = (Item { slot, op }, op, end + length);
        }
        if range.len() > LONG_STRETCH {
            for (position, item) in (0..).zip(&*items) {
                let slot = first_word * 64 + item.slot.slot() as usize;
                grow(&mut self.words, slot / 64 + 1);
                grow(&mut self.positions, slot + 1);
                self.words[slot / 64] |= 1 << (slot % 64);
                self.positions[slot] = position;
            }
        }
        Bounds {
            bytes: [start as u32, end as u32],
            items: [range.start as u32, range.end as u32],
            words: [first_word as u32, self.words.len() as u32],
            origin,
        }
    }

    /// Takes note of the orientation with which an entity has spawned.
    pub(super) fn note_spawned(&mut self, world: &World, format: Format, index: u32) {
        reorient(&mut self.orientations, world, format, index);
    }

    /// How many entities have moved.
    pub fn len(&self) -> usize {
        self.by_place.all().len()
    }

    /// An entity's move, which has no length if it has not moved.
    #[inline(always)]
    pub fn of(&self, index: u32) -> Op {
        self.ops[select_unpredictable(self.moving.contains(index), index as usize + 1, 0)]
    }

    #[inline]
    pub fn in_page(&self, page: u32) -> PageStretches<'_> {
        PageStretches { moves: self, page: self.pages[page as usize] }
    }
}

/// What the moves are made from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub world: &'a World,
    pub chunks: &'a Chunks,
    pub format: Format,
    pub origins: Option<Origins>,
}

impl Source<'_> {
    /// What a chunk's rounded steps count from.
    #[inline(always)]
    fn origin(self, place: Place) -> Option<StepOrigin> {
        self.origins.map(|origins| origins.of(self.chunks.lattice.page(place).key.cell(place.position())))
    }
}

/// Rounds an entity's orientation, and tells whether it then differs from the last.
#[inline(never)]
fn reorient(last: &mut Vec<Orientation>, world: &World, format: Format, index: u32) -> bool {
    let orientation = format.round_orientation(world.orientations[index as usize]);
    grow(last, index as usize + 1);
    std::mem::replace(&mut last[index as usize], orientation) != orientation
}

fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
}
