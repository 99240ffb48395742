//! Brings the chunks up to date with a tick's writes. It visits only what was written and what is under that, each once.

use purview_soa::kernels::Rect;
use purview_soa::{BitSet, Grouped, pipelined, prefetch};

use super::beacons::Roster;
use super::{Among, Chunks, Site, Standing, Stirred, is};
use crate::Config;
use crate::geometry::{cell_of, square};
use crate::ids::NONE;
use crate::world::{World, Writes};

/// Why an entity's standing must be worked out again. A parent's causes are its children's too.
pub(super) mod cause {
    pub const CROSSED: u8 = 1;
    pub const REPINNED: u8 = 2;
    pub const TOUCHED: u8 = 4;
}

/// A key to add to a span with its mask, or to take out.
type Edit = (u32, Option<u32>);

/// What the update keeps for itself.
#[derive(Debug, Default)]
pub(crate) struct Updater {
    /// By entity. All zero between ticks.
    causes: Vec<u8>,
    /// By entity: the nearest beacon at or above it.
    pub(super) nearest_beacons: Vec<u32>,
    /// The entities whose moves matter even within a cell: anchors, guests, beacons and carriers.
    pub(super) tracked: BitSet,
    /// Those that have moved, and all that may have left their cell.
    movers: Vec<u32>,
    /// The entities with a cause of their own.
    roots: Vec<u32>,
    pub(super) edits: Grouped<Edit>,
    pub(super) roster: Roster,
    removed: Vec<u32>,
    added: Vec<(u32, u32)>,
    pub(super) dead_anchors: Vec<u32>,
    pub(super) new_anchors: Vec<(u32, ())>,
    /// Chunks that lost something in the last tick, and may be empty.
    pub(super) drained: Vec<u32>,
}

impl Updater {
    pub fn update(&mut self, chunks: &mut Chunks, world: &World, config: &Config, writes: &Writes<Vec<u32>>) {
        self.begin(chunks, world);
        chunks.stirred.grids = writes.reshaped;
        let load = |chunks: &Chunks, index: u32| {
            prefetch(chunks.standing(index));
            prefetch(&world.placements[index as usize]);
        };
        writes.touched.iter().for_each(|&index| self.note(index, cause::TOUCHED));
        writes.repinned.iter().for_each(|&index| self.note(index, cause::REPINNED));
        let mut movers = std::mem::take(&mut self.movers);
        world.moved.list_within(|word| world.strayed.word(word) | self.tracked.word(word), &mut movers);
        pipelined(chunks, &movers, load, |chunks, index| self.note_move(chunks, world, config, index));
        movers.clear();
        self.movers = movers;
        chunks.stirred.drift = self.roster.move_blips(&mut chunks.beacons);

        for &index in world.slots.removed() {
            self.restand(chunks, index, Standing::DEAD, None, cause::TOUCHED);
        }
        self.restand_subtrees(chunks, world, config);
        for &index in &writes.resignalled {
            let standing = chunks.standing(index);
            if standing.is(is::LOCATED) {
                self.roster.edits.push(standing.chunk, index);
            }
        }
        self.rebuild(chunks, world, config);
    }

    fn begin(&mut self, chunks: &mut Chunks, world: &World) {
        for &chunk in self.roster.edits.groups() {
            chunks.lattices.set(Among::Redealt, chunks.sites[chunk as usize].spot, false);
        }
        self.drained.drain(..).for_each(|chunk| chunks.free_if_empty(chunk));
        world.extend(&mut chunks.standings, Standing::DEAD);
        world.extend(&mut self.causes, 0);
        world.extend(&mut self.nearest_beacons, NONE);
        world.extend(&mut self.roster.lanes, 0);
        self.edits.clear();
        self.roster.edits.clear();

        let Stirred {
            in_chunks,
            by_beacon,
            redealt,
            former_blips,
            pinned,
            reaches,
            anchors,
            all,
            spawned,
            despawned,
            ..
        } = &mut chunks.stirred;
        in_chunks.clear();
        by_beacon.clear();
        redealt.clear();
        former_blips.clear();
        [pinned, reaches, anchors, all, spawned, despawned].into_iter().for_each(Vec::clear);
        chunks.stirred.touched.clear();
        chunks.stirred.crossed.clear();
        chunks.stirred.despawned.extend(world.slots.removed());
        chunks.stirred.despawned.sort_unstable();
    }

    fn note(&mut self, index: u32, cause: u8) {
        let causes = &mut self.causes[index as usize];
        if *causes == 0 {
            self.roots.push(index);
        }
        *causes |= cause;
    }

    /// A move within a chunk changes no standing: it is written into the blips in place, if into anything.
    #[inline]
    fn note_move(&mut self, chunks: &mut Chunks, world: &World, config: &Config, index: u32) {
        let standing = &chunks.standings[index as usize];
        if !standing.is_top_level() {
            chunks.stirred.grids |= standing.is(is::ANCHOR);
            return;
        }
        let position = world.position(index);
        let cell = cell_of(position, config.chunk_size);
        if cell != standing.cell
            || (standing.is(is::GUEST) && chunks.covers[&index] != cover(world, config, index))
        {
            if standing.is(is::PARENT | is::GUEST | is::BEACON) || self.has_cause(chunks, index) {
                world.tree.prefetch(index);
                world.tree.prefetch_children(index);
                prefetch(&world.traits[index as usize]);
                self.note(index, cause::CROSSED);
            } else {
                self.cross(chunks, index, cell);
            }
        } else if standing.is(is::CARRIER) {
            for below in world.tree.subtree(index) {
                let standing = &chunks.standings[below as usize];
                if standing.is(is::BEACON) && standing.is(is::LOCATED) {
                    self.roster.note_move(standing.chunk, below, position);
                }
            }
        } else if standing.is(is::BEACON) {
            self.roster.note_move(standing.chunk, index, position);
        }
    }

    /// Whether anything else is to be worked out of a top-level entity, or of an anchor above it.
    #[inline]
    fn has_cause(&self, chunks: &Chunks, index: u32) -> bool {
        !self.roots.is_empty() && chunks.lineage(index).any(|(above, _)| self.causes[above as usize] != 0)
    }

    fn restand_subtrees(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        let causes = &self.causes;
        self.roots.retain(|&root| world.tree.lineage(root).skip(1).all(|above| causes[above as usize] == 0));
        for at in 0..self.roots.len() {
            let root = self.roots[at];
            for index in world.tree.subtree(root) {
                let parent = world.tree.parent(index);
                if index != root {
                    self.causes[index as usize] |= self.causes[parent as usize];
                }
                let mut new = Standing::derive(world, index, chunks.standing(parent), config.chunk_size);
                if let Some(above) = chunks.standings.get_mut(parent as usize) {
                    above.flags |= is::PARENT;
                }
                if new.is_top_level() {
                    new.chunk = self.chunk_at(chunks, new.anchor, new.cell);
                } else if new.is(is::LOCATED) && new.is(is::BEACON) {
                    let carrier = world.top_level(index);
                    chunks.standings[carrier as usize].flags |= is::CARRIER;
                    self.tracked.insert(carrier);
                }
                let cover = new.is(is::GUEST).then(|| cover(world, config, world.top_level(index)));
                self.restand(chunks, index, new, cover, self.causes[index as usize]);
            }
            world.tree.subtree(root).for_each(|index| self.causes[index as usize] = 0);
        }
        self.roots.clear();
    }

    fn rebuild(&mut self, chunks: &mut Chunks, world: &World, config: &Config) {
        chunks.stirred.in_chunks.sort();
        chunks.stirred.by_beacon.sort();
        self.edits.sort();
        chunks.any_listed |= !self.edits.groups().is_empty();
        pipelined(chunks, self.edits.groups(), Chunks::prefetch_span, |chunks, chunk| {
            self.removed.clear();
            self.added.clear();
            for &(key, mask) in self.edits.get(chunk) {
                match mask {
                    Some(mask) => self.added.push((key, mask)),
                    None => self.removed.push(key),
                }
            }
            chunks.spans[chunk as usize].rebuild(&mut self.removed, &mut self.added);
        });
        self.roster.edits.sort();
        for at in 0..self.roster.edits.groups().len() {
            let chunk = self.roster.edits.groups()[at];
            if let Some(&next) = self.roster.edits.groups().get(at + 1) {
                for block in chunks.beacons[next as usize].blocks.iter().take(4) {
                    block.prefetch();
                    block.signals.iter().skip(2).step_by(2).for_each(prefetch);
                }
            }
            let (Site { spot, .. }, beacons) =
                (chunks.sites[chunk as usize], &mut chunks.beacons[chunk as usize]);
            beacons.blocks.iter().for_each(|block| chunks.stirred.former_blips.push(chunk, block.ids));
            self.roster.rebuild(chunk, beacons, world, &chunks.standings);
            chunks.lattices.set(Among::WithBeacons, spot, !beacons.blocks.is_empty());
            chunks.lattices.set(Among::Redealt, spot, true);
            chunks.stirred.redealt.insert(chunk);
        }
        chunks.stirred.former_blips.sort();
        if chunks.stirred.grids {
            chunks.anchors.rebuild(&mut self.dead_anchors, &mut self.new_anchors);
            self.dead_anchors.clear();
            self.new_anchors.clear();
            chunks.grids.rebuild(chunks.anchors.keys(), &chunks.lattices, world, config);
        }
    }
}

/// The cells that a top-level entity's extent covers.
fn cover(world: &World, config: &Config, top_level: u32) -> Rect {
    square(world.position(top_level), world.traits[top_level as usize].extent, config.chunk_size)
}

impl Chunks {
    fn free_if_empty(&mut self, chunk: u32) {
        let site = &mut self.sites[chunk as usize];
        if site.anchor == NONE || site.population != 0 || !self.spans[chunk as usize].keys().is_empty() {
            return;
        }
        self.lattices.remove(std::mem::replace(&mut site.anchor, NONE), site.spot);
        self.free.push(chunk);
    }
}
