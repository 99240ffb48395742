//! Brings the chunks up to date with a tick's writes. It visits only what was written and what is under that, each once.

use purview_soa::{BitSet, Grouped, SpanEdits, ones, prefetch};

use super::chunk::{Extent, Member};
use super::derived::{Address, Derived, Given, is};
use super::signals::Lane;
use super::{ANCHORS, Changes, Chunks, Departure, NULL_SPACE};
use crate::Config;
use crate::geometry::{cell_of, travel};
use crate::ids::NONE;
use crate::world::World;

/// How many entities are loaded together.
const BATCH: usize = 16;

/// Why an entity's derived state must be worked out again. A parent's causes are its children's too.
mod cause {
    pub const CROSSED: u8 = 1;
    pub const PINS: u8 = 2;
    pub const EDITED: u8 = 4;
}

/// What the update keeps for itself.
#[derive(Debug, Default)]
pub(crate) struct Updater {
    /// By entity. All are zero between ticks.
    causes: Vec<u8>,
    /// The entities with a cause of their own.
    roots: Vec<u32>,
    /// The entities whose moves matter even within a cell: anchors, and those that have a signal or an extent or carry a signal.
    tracked: BitSet,
    spans: SpanEdits<u32, u32>,
    /// By chunk, the slots whose signal has come, gone or changed.
    signals: Grouped<u32>,
    /// The chunks whose extents may have changed.
    extents: BitSet,
    /// The pages that this tick has marked.
    pages: BitSet,
    /// The chunks that emptied in the last tick, and in this one.
    emptied: [Vec<u32>; 2],
    settings_changed: bool,
    /// Whether the chunks had heights after the last tick.
    has_heights: bool,
    indices: Vec<u32>,
    lanes: Vec<(f32, Lane)>,
    new_extents: Vec<Extent>,
}

impl Updater {
    pub fn note_new_settings(&mut self) {
        self.settings_changed = true;
    }

    pub fn update(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        self.begin(chunks, world);
        world.dirty.edited.iter().for_each(|index| self.note(index, cause::EDITED));
        world.dirty.pins.iter().for_each(|index| self.note(index, cause::PINS));
        for &index in world.slots.removed() {
            self.relist(chunks, index, Derived::DEAD, cause::EDITED);
        }
        self.follow_moves(chunks, world, config);
        self.derive_subtrees(chunks, world, config);
        for derived in world.dirty.signals.iter().map(|index| chunks.derived(index)).filter(|d| d.has_lane())
        {
            self.signals.push(derived.chunk, derived.address.slot);
        }

        chunks.changes.departures.sort();
        self.spans.apply(&mut chunks.table, |chunk| &chunk.span, |chunk| &mut chunk.span);
        number_spawned(chunks);
        self.rebuild_signals(chunks, world);
        self.rebuild_extents(chunks, world, config);
        if world.uses_heights {
            self.follow_heights(chunks, world);
        }
        if !world.classes.grades.is_empty() {
            self.follow_grades(chunks, world);
        }
        self.free_empty_chunks(chunks);
        if chunks.changes.grids {
            let mut grids = std::mem::take(&mut chunks.grids);
            grids.rebuild(chunks.anchors(), &chunks.lattice, world, config);
            chunks.grids = grids;
        }
    }

    fn begin(&mut self, chunks: &mut Chunks, world: &World) {
        world.extend(&mut chunks.derived, Derived::DEAD);
        world.extend(&mut self.causes, 0);
        for page in self.pages.iter() {
            let page = &mut chunks.lattice.pages[page as usize];
            (page.departed, page.edited, page.grown) = (0, 0, 0);
            if std::mem::take(&mut page.signals_moved) != 0 {
                page.signal_travel.fill(0.0);
            }
        }
        self.pages.clear();

        let Changes { departures, relisted, spawned, spawned_anchors, pinned, targets, lattice, grids } =
            &mut chunks.changes;
        departures.clear();
        relisted.clear();
        [spawned, spawned_anchors, pinned, targets].into_iter().for_each(Vec::clear);
        (*lattice, *grids) = (false, std::mem::take(&mut self.settings_changed) || world.dirty.wall_bounds);

        let despawned = world.slots.removed().iter().map(|&index| chunks.derived[index as usize].ordinal);
        chunks.ordinals.begin_tick(despawned.filter(|&ordinal| ordinal != NONE));
    }

    fn note(&mut self, index: u32, cause: u8) {
        let causes = &mut self.causes[index as usize];
        if *causes == 0 {
            self.roots.push(index);
        }
        *causes |= cause;
    }

    fn follow_moves(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        let (mut movers, dirty) = (std::mem::take(&mut self.indices), &world.dirty);
        dirty.moved.list_within(|word| dirty.crossed.word(word) | self.tracked.word(word), &mut movers);
        let load = |chunks: &Chunks, index: u32| {
            prefetch(chunks.derived(index));
            prefetch(&world.placements[index as usize]);
        };
        for batch in movers.chunks(4 * BATCH) {
            batch.iter().for_each(|&index| load(chunks, index));
            let with_lanes =
                batch.iter().map(|&index| chunks.derived(index)).filter(|derived| derived.has_lane());
            with_lanes.clone().for_each(|derived| prefetch(&chunks.get(derived.chunk).signals));
            with_lanes.for_each(|derived| chunks.get(derived.chunk).signals.prefetch(derived.lane));
            batch.iter().for_each(|&index| self.follow_move(chunks, world, config, index));
        }
        movers.clear();
        self.indices = movers;
    }

    #[inline]
    fn follow_move(&mut self, chunks: &mut Chunks, world: &World, config: &Config, index: u32) {
        let (derived, position) = (*chunks.derived(index), world.position(index));
        if !derived.is_top_level() {
            chunks.changes.grids |= derived.is(is::ANCHOR);
            return;
        }
        if world.dirty.crossed.contains(index) && cell_of(position, config.chunk_size) != derived.cell {
            return self.note(index, cause::CROSSED);
        }
        if derived.is(is::EXTENDED) {
            self.extents.insert(derived.chunk);
        }
        if derived.is(is::SIGNAL | is::CARRIER) {
            let signals = &mut chunks.table[derived.chunk as usize].signals;
            let before = if derived.is(is::CARRIER) {
                let subtree = world.tree.subtree(index).map(|below| &chunks.derived[below as usize]);
                let with_lanes = subtree.filter(|below| below.has_lane() && below.chunk == derived.chunk);
                with_lanes.fold(position, |_, below| signals.set_position(below.lane, position))
            } else {
                signals.set_position(derived.lane, position)
            };
            let (place, page) = (derived.address.place, chunks.lattice.page_mut(derived.address.place));
            let (farthest, distance) = (&mut page.signal_travel[place.position()], travel(before, position));
            *farthest = if distance > *farthest { distance } else { *farthest };
            page.signals_moved |= place.bit();
            self.pages.insert(place.page());
        }
    }

    fn derive_subtrees(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        let (mut roots, causes) = (std::mem::take(&mut self.roots), &self.causes);
        roots.retain(|&root| world.tree.lineage(root).skip(1).all(|above| causes[above as usize] == 0));
        for batch in roots.chunks(BATCH) {
            Self::prefetch_slots(chunks, world, config, batch);
            for &root in batch {
                for index in world.tree.subtree(root) {
                    if index != root {
                        self.causes[index as usize] |= self.causes[world.tree.parent(index) as usize];
                    }
                    self.derive(chunks, world, config, index);
                }
                world.tree.subtree(root).for_each(|index| self.causes[index as usize] = 0);
            }
        }
        roots.clear();
        self.roots = roots;
    }

    /// Starts loading the slots that some entities have, and those that they are likely to take.
    #[inline]
    fn prefetch_slots(chunks: &Chunks, world: &World, config: &Config, batch: &[u32]) {
        let mut rows = [(ANCHORS, ANCHORS, 0); BATCH];
        for (&index, row) in batch.iter().zip(&mut rows) {
            let old = chunks.derived(index);
            prefetch(&world.traits[index as usize]);
            if old.is_top_level() {
                let new = chunks
                    .lattice
                    .page(old.address.place)
                    .get(cell_of(world.position(index), config.chunk_size));
                *row = (old.chunk, new.unwrap_or(old.chunk), old.address.slot);
                [row.0, row.1].into_iter().for_each(|number| chunks.get(number).prefetch_header());
            }
        }
        for (old, new, slot) in rows.into_iter().take(batch.len()) {
            chunks.get(old).words.get(slot as usize / 64).into_iter().for_each(prefetch);
            chunks.get(new).prefetch_free_slot();
        }
    }

    /// Works out an entity's derived state from its parent's, which is up to date.
    #[inline]
    fn derive(&mut self, chunks: &mut Chunks, world: &World, config: &Config, index: u32) {
        let (at, parent) = (index as usize, world.tree.parent(index));
        let (old, causes) = (chunks.derived[at], self.causes[at]);
        let may_be_pinned = old.is(is::PINNED) || causes & cause::PINS != 0;
        let given = Given {
            index,
            kind: world.kinds[at],
            traits: &world.traits[at],
            position: world.position(index),
            parent,
            targets: if may_be_pinned { world.pins.targets(index) } else { &[] },
        };
        let mut new = Derived::new(given, chunks.derived(parent), config.chunk_size);
        if new.is(is::ANCHOR) {
            new.chunk = ANCHORS;
        } else if !new.is(is::LOCATED) {
            new.chunk = NULL_SPACE;
        } else if new.is_top_level() {
            // Most crossings stay within a page, which spares the lookups.
            let page =
                Some(chunks.lattice.page(old.address.place)).filter(|page| page.key.anchor == new.anchor);
            let near = page.filter(|_| old.is(is::LOCATED)).and_then(|page| page.get(new.cell));
            new.chunk = near.unwrap_or_else(|| chunks.get_or_create(new.anchor, new.cell, new.depth));
            // An empty chunk may be left from the last anchor in this slot.
            chunks.table[new.chunk as usize].site.depth = new.depth;
        } else if new.is(is::SIGNAL) {
            let carrier = world.top_level(index);
            chunks.derived[carrier as usize].flags |= is::CARRIER;
            self.tracked.insert(carrier);
        }
        if new.is(is::PART) {
            [index, parent].into_iter().for_each(|index| chunks.assembled.insert(index));
        } else if chunks.flags & is::PART != 0 {
            // Its own parts come after it.
            chunks.assembled.remove(index);
        }
        self.relist(chunks, index, new, causes);
    }

    /// Gives an entity its new derived state, and moves it to the chunk that this names.
    #[inline]
    fn relist(&mut self, chunks: &mut Chunks, index: u32, mut new: Derived, causes: u8) {
        let old = chunks.derived[index as usize];
        (new.address, new.lane) = (old.address, old.lane);
        new.ordinal = if new.is(is::LIVE) { old.ordinal } else { NONE };
        if new.is(is::ANCHOR | is::EXTENDED | is::SIGNAL) {
            self.tracked.insert(index);
        } else {
            self.tracked.remove(index);
        }
        if causes != cause::CROSSED && old.targets | new.targets != 0 {
            chunks.changes.pinned.push(index);
            chunks.changes.targets.push(old.targets | new.targets);
        }
        if causes != cause::PINS {
            self.move_slot(chunks, index, &old, &mut new);
            chunks.changes.relisted.insert(index);
            chunks.changes.grids |= old.is(is::ANCHOR) || new.is(is::ANCHOR);
            if old.is(is::LIVE) {
                let (to, edited) = (new.is(is::LIVE).then_some(new.address), causes & cause::EDITED != 0);
                chunks.changes.departures.push(
                    old.chunk,
                    Departure { slot: old.address.slot, index, ordinal: old.ordinal, to, edited },
                );
            } else if new.is(is::LIVE) {
                chunks.changes.spawned.push(index);
                chunks.changes.spawned_anchors.extend(new.is(is::ANCHOR).then_some(index));
            }
        }
        chunks.derived[index as usize] = new;
    }

    #[inline]
    fn move_slot(&mut self, chunks: &mut Chunks, index: u32, old: &Derived, new: &mut Derived) {
        if old.is(is::LIVE) {
            let chunk = &mut chunks.table[old.chunk as usize];
            chunk.erase(old, old.chunk != new.chunk);
            if chunk.population == 0 && chunk.is_located() {
                self.emptied[1].push(old.chunk);
            }
            self.spans.remove(old.chunk, Member::key(old.rank, index));
            chunks.lattice.page_mut(old.address.place).departed |= old.address.place.bit();
            self.mark(old);
        }
        if new.is(is::LIVE) {
            let is_nested = new.is(is::LOCATED) && !new.is_top_level();
            let parent = if is_nested { chunks.derived(new.parent).address.slot } else { NONE };
            let chunk = &mut chunks.table[new.chunk as usize];
            if old.chunk != new.chunk {
                let (words, place) = (chunk.words.len(), chunk.site.place);
                new.address = Address { place, slot: chunk.allocate() };
                chunks.lattice.page_mut(place).grown |=
                    if chunk.words.len() == words { 0 } else { place.bit() };
            }
            chunk.fill(index, new, parent);
            chunks.flags |= new.flags;
            self.spans.insert(new.chunk, Member::key(new.rank, index), new.address.slot);
            let (bit, page) = (new.address.place.bit(), chunks.lattice.page_mut(new.address.place));
            page.edited |= bit;
            if new.rank == 0 {
                chunks.changes.lattice |= set_bit(&mut page.with_priority, bit, true);
            }
            self.mark(new);
        }
    }

    /// Notes that an entity has left this slot, or has taken it.
    #[inline]
    fn mark(&mut self, derived: &Derived) {
        let Address { place, slot } = derived.address;
        self.pages.insert(place.page());
        if derived.has_lane() {
            self.signals.push(derived.chunk, slot);
        }
        if derived.is(is::EXTENDED) {
            self.extents.insert(derived.chunk);
        }
    }

    /// Only the signals that have changed are read from the world. The lanes of the others are right already.
    fn rebuild_signals(&mut self, chunks: &mut Chunks, world: &World) {
        self.signals.sort();
        for at in 0..self.signals.groups().len() {
            let number = self.signals.groups()[at];
            let (chunk, changed) = (&mut chunks.table[number as usize], self.signals.get_mut(number));
            changed.sort_unstable();
            let kept = chunk.signals.lanes().filter(|lane| changed.binary_search(&lane.slot).is_err());
            let fresh = changed.chunk_by(|a, b| a == b).map(|same| same[0]).filter_map(|slot| {
                let index = chunk.members[slot as usize].index();
                (chunk.words[slot as usize / 64].signals >> (slot % 64) & 1 != 0).then(|| Lane {
                    slot,
                    mask: chunks.derived[index as usize].mask.0,
                    position: world.position(world.top_level(index)),
                    signal: world.signals[index as usize],
                })
            });
            self.lanes.clear();
            self.lanes.extend(fresh.map(|lane| (lane.signal.strongest(), lane)));
            let has_fresh = !self.lanes.is_empty();
            kept.for_each(|lane| self.lanes.push((lane.signal.strongest(), lane)));
            chunk.signals.rebuild(&mut self.lanes);
            for (lane, (_, Lane { slot, .. })) in (0..).zip(&self.lanes) {
                chunks.derived[chunk.members[*slot as usize].index() as usize].lane = lane;
            }

            if let (true, Some(&(strongest, _))) = (has_fresh, self.lanes.first()) {
                chunks.changes.grids |=
                    chunks.lattice.raise(chunk.site.anchor, |bounds| &mut bounds.signal, strongest);
            }
            let (place, page) = (chunk.site.place, chunks.lattice.page_mut(chunk.site.place));
            chunks.changes.lattice |= set_bit(&mut page.with_signals, place.bit(), !self.lanes.is_empty());
            page.edited |= if has_fresh { place.bit() } else { 0 };
            self.pages.insert(place.page());
        }
        self.signals.clear();
    }

    fn rebuild_extents(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        for number in self.extents.iter() {
            let chunk = &mut chunks.table[number as usize];
            let slots = chunk
                .words
                .iter()
                .enumerate()
                .flat_map(|(at, word)| ones(word.extended).map(move |bit| at * 64 + bit));
            self.new_extents.clear();
            self.new_extents.extend(slots.map(|slot| {
                let index = chunk.members[slot].index();
                let top = world.top_level(index);
                let extent = world.traits[top as usize].extent;
                Extent::new(&chunks.derived[index as usize], world.position(top), extent, config.chunk_size)
            }));
            if self.new_extents == chunk.extents {
                continue;
            }
            chunk.extents.clone_from(&self.new_extents);
            let (site, page) = (chunk.site, chunks.lattice.page_mut(chunk.site.place));
            page.edited |= site.place.bit();
            self.pages.insert(site.place.page());
            chunks.changes.lattice |=
                set_bit(&mut page.with_extents, site.place.bit(), !chunk.extents.is_empty());

            let beyond =
                |extent: &Extent| (0..4).map(|side| (extent.cells[side] - site.cell[side % 2]).abs()).max();
            if chunks.lattice.raise(
                site.anchor,
                |bounds| &mut bounds.extent,
                chunk.extents.iter().filter_map(beyond).max().unwrap_or(0),
            ) {
                (chunks.changes.lattice, chunks.changes.grids) = (true, true);
            }
        }
        self.extents.clear();
    }

    /// A chunk in which a height has changed counts as edited.
    fn follow_heights(&mut self, chunks: &mut Chunks, world: &World) {
        if std::mem::replace(&mut self.has_heights, true) {
            self.indices.extend(world.dirty.moved.iter().chain(chunks.changes.relisted.iter()));
        } else {
            self.indices.extend(world.slots.iter());
        }
        for index in self.indices.drain(..) {
            if chunks.derived(index).is(is::LOCATED) && chunks.follow_height(world, index) {
                let place = chunks.derived(index).address.place;
                chunks.lattice.page_mut(place).edited |= place.bit();
                self.pages.insert(place.page());
            }
        }
    }

    /// So does one in which an entity has gained its first component of some grade, or lost its last.
    fn follow_grades(&mut self, Chunks { derived, table, lattice, changes, .. }: &mut Chunks, world: &World) {
        for index in world.dirty.secrets.iter().chain(changes.relisted.iter()) {
            let Derived { chunk, address: Address { place, slot }, .. } = derived[index as usize];
            let grades = world.components[index as usize]
                .values()
                .filter_map(|(kind, _)| world.classes.grade_of(kind));
            let grades = grades.fold(0, |all, grade| all | 1 << grade);
            if chunk != NONE && table[chunk as usize].set_grades(slot, grades, world.classes.grades.len()) {
                lattice.page_mut(place).edited |= place.bit();
                self.pages.insert(place.page());
            }
        }
    }

    /// Frees the chunks that have been empty since the last tick. Their numbers are used again in the next at the earliest.
    fn free_empty_chunks(&mut self, chunks: &mut Chunks) {
        let [before, now] = &mut self.emptied;
        now.sort_unstable();
        now.dedup();
        for number in before.drain(..).filter(|number| now.binary_search(number).is_err()) {
            let chunk = &chunks.table[number as usize];
            if chunk.population == 0 {
                chunks.lattice.remove(chunk.site.place);
                chunks.free.push(number);
                chunks.changes.lattice = true;
            }
        }
        std::mem::swap(before, now);
    }
}

/// Gives this tick's new entities their ordinals, chunk by chunk.
fn number_spawned(Chunks { derived, table, ordinals, changes, .. }: &mut Chunks) {
    changes.spawned.sort_unstable_by_key(|&index| derived[index as usize].address.place.0);
    for &index in &changes.spawned {
        let derived = &mut derived[index as usize];
        derived.ordinal = ordinals.allocate(index);
        table[derived.chunk as usize].members[derived.address.slot as usize].ordinal = derived.ordinal;
    }
}

/// Tells whether that changed the bit.
fn set_bit(bits: &mut u64, bit: u64, on: bool) -> bool {
    let new = if on { *bits | bit } else { *bits & !bit };
    std::mem::replace(bits, new) != new
}
