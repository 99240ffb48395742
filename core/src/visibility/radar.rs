//! Senses against signals. A **sweep** tests every beacon within reach, in lanes, and only what differs from the last tick becomes
//! a suspect. Where things move slowly a viewer sweeps seldom, and goes on [patrol](super::patrol) in between.

use bumpalo::Bump;
use purview_soa::kernels::{Blips, LANES, Probe, masks_passed, sensed};
use purview_soa::{Packed, ones};

use super::eye::{Eye, Window};
use super::{Findings, Guarded, Scene, Sensing};
use crate::Sense;
use crate::chunks::{Among, Chunks, frame_order};
use crate::geometry::{slack, square};
use crate::workers::{Hit, List, Marks};

impl Hit {
    /// The order in which a sweep usually finds hits.
    fn order(&self, chunks: &Chunks) -> impl Ord + use<> {
        let site = &chunks.sites[self.chunk as usize];
        (site.anchor, frame_order(site.cell), self.block)
    }

    /// Adds the beacons in some lanes, each as its index above a bit that is set if it needs no margin.
    pub(super) fn list(&self, chunks: &Chunks, lanes: u8, blips: &mut List<'_, u32>) {
        if lanes & self.lanes[1] == 0 {
            return;
        }
        let (beacons, block) = (&chunks.beacons[self.chunk as usize], self.block as usize);
        let ids: &[u32; LANES] = match beacons.version == self.version {
            true => &beacons.blocks[block].ids,
            false => &chunks.stirred.former_blips.get(self.chunk)[block],
        };
        ones(lanes & self.lanes[1])
            .for_each(|lane| blips.push(ids[lane] << 1 | u32::from(self.lanes[0] >> lane & 1)));
    }
}

/// The beacons that a viewer has ceased and begun to sense, as [`Hit::list`] gives them. One may be in both.
pub(super) struct Difference<'a> {
    pub lost: List<'a, u32>,
    pub gained: List<'a, u32>,
}

impl<'a> Difference<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        Self { lost: List::with_capacity_in(64, arena), gained: List::with_capacity_in(64, arena) }
    }

    /// Adds what differs between two hits on one block.
    pub fn between(&mut self, chunks: &Chunks, old: &Hit, new: &Hit) {
        let differ = (old.lanes[0] ^ new.lanes[0]) | (old.lanes[1] ^ new.lanes[1]);
        if differ != 0 {
            old.list(chunks, differ, &mut self.lost);
            new.list(chunks, differ, &mut self.gained);
        }
    }
}

impl Eye {
    /// Finds the suspects among beacons. `stride` is how far the viewer has moved.
    pub(super) fn use_radar(
        &mut self,
        scene: Scene<'_>,
        hooks: &Guarded<'_>,
        stride: f32,
        marks: &mut Marks,
        found: &mut Findings<'_>,
    ) {
        let (arena, stride) = (found.suspects.bump(), stride + scene.chunks.stirred.drift);
        self.stirred_under_beacons(scene, found);
        let difference = if self.goes_by_distance(scene, hooks) && self.suits_patrol(scene, stride) {
            self.patrol(scene, stride, arena)
        } else {
            self.travel = f32::INFINITY;
            self.sweep(scene, hooks, &mut marks.hits, arena);
            (self.hits != marks.hits).then(|| self.take_hits(scene.chunks, &marks.hits, arena))
        };
        let Some(difference) = difference.filter(|found| !(found.lost.is_empty() && found.gained.is_empty()))
        else {
            return;
        };
        self.take_difference(scene, difference, marks, found);
    }

    /// A bit for each of its senses that a wall could block.
    #[inline]
    fn blocked(&self, scene: Scene<'_>) -> u8 {
        if scene.world.walls.is_empty() { 0 } else { self.lens.blocked }
    }

    /// Whether neither a wall nor a filter can hide what is in its reach.
    #[inline]
    fn goes_by_distance(&self, scene: Scene<'_>, hooks: &Guarded<'_>) -> bool {
        self.blocked(scene) == 0 && !hooks.filters()
    }

    fn sweep(&self, scene: Scene<'_>, hooks: &Guarded<'_>, hits: &mut Vec<Hit>, arena: &Bump) {
        let (margin, blocked) = (scene.config.margin, self.blocked(scene));
        hits.clear();
        let mut blocks = List::with_capacity_in(2 * self.hits.len() + 16, arena);
        for window in &self.windows {
            blocks.clear();
            self.blocks_in_reach(scene, window, Among::WithBeacons, 0.0, &mut blocks);
            match self.lens.probes[..] {
                // The usual viewer gets a loop of its own, with nothing in it but the kernels.
                [probe] if margin == 0.0 && self.goes_by_distance(scene, hooks) => {
                    let (centre, mask) = (window.centre, self.mask.0);
                    test_blocks(&blocks, hits, |block| {
                        [sensed(block, centre, probe, 0.0) & masks_passed(&block.masks, mask); 2]
                    });
                }
                _ => test_blocks(&blocks, hits, |block| self.sense(scene, hooks, window, blocked, block)),
            }
        }
    }

    /// How much farther than its senses reach a chunk may be, and still matter from `extra` nearer.
    #[inline]
    pub(super) fn widening(&self, Scene { config, .. }: Scene<'_>, window: &Window, extra: f32) -> f32 {
        config.margin + extra + slack(window.centre, self.lens.radius + config.margin + config.chunk_size)
    }

    /// Lists the blocks on one anchor that have a signal strong enough to matter, or would from `extra` nearer, and starts loading them.
    pub(super) fn blocks_in_reach<'a>(
        &self,
        scene: Scene<'a>,
        window: &Window,
        among: Among,
        extra: f32,
        blocks: &mut List<'_, (&'a Blips, Hit)>,
    ) {
        let Some(lattice) = scene.chunks.lattices.of(window.anchor) else { return };
        let (centre, size, widening) =
            (window.centre, scene.config.chunk_size, self.widening(scene, window, extra));
        let (radius, strength, all) = (self.lens.radius, self.lens.strength, &scene.chunks.beacons[..]);
        let from = [centre[0] - size * 0.5, centre[1] - size * 0.5];
        lattice.visit(square(centre, radius + widening, size), among, |chunk, cell| {
            let along = |axis: usize| positive((cell[axis] as f32 * size - from[axis]).abs() - size * 0.5);
            let (gap, beacons) = (along(0) * along(0) + along(1) * along(1), &all[chunk as usize]);
            let reaches = |reach: f32| gap <= (reach + widening) * (reach + widening);
            if !reaches(radius) {
                return;
            }
            for (block, (blips, strongest)) in beacons.blocks.iter().zip(&beacons.strongest[..]).enumerate() {
                if !reaches(strongest * strength) {
                    break;
                }
                blips.prefetch();
                blocks.push((
                    blips,
                    Hit { chunk, block: block as u32, version: beacons.version, ..Hit::default() },
                ));
            }
        });
    }

    /// The lanes of a block that any sense picks up without the margin, and with it.
    fn sense(
        &self,
        scene: Scene<'_>,
        hooks: &Guarded<'_>,
        window: &Window,
        blocked: u8,
        block: &Blips,
    ) -> [u8; 2] {
        let (passed, margin) = (masks_passed(&block.masks, self.mask.0), scene.config.margin);
        self.lens.probes.iter().fold([0; 2], |[near, all], &probe: &Probe| {
            let mut lanes = sensed(block, window.centre, probe, margin) & passed & !near;
            if lanes != 0 && blocked >> probe.sense & 1 != 0 {
                lanes = self.unblocked(scene, window.anchor, block, lanes);
            }
            if lanes != 0 && hooks.filters() {
                lanes = self.unfiltered(scene, hooks, Sense::at(probe.sense), block, lanes);
            }
            [
                near | if margin == 0.0 { lanes } else { lanes & sensed(block, window.centre, probe, 0.0) },
                all | lanes,
            ]
        })
    }

    #[inline(never)]
    fn unblocked(&self, scene: Scene<'_>, anchor: u32, block: &Blips, lanes: u8) -> u8 {
        keep(lanes, |lane| {
            self.wall_before(scene, anchor, block.position.each_ref().map(|axis| axis[lane])).is_none()
        })
    }

    #[inline(never)]
    fn unfiltered(
        &self,
        scene: Scene<'_>,
        hooks: &Guarded<'_>,
        sense: Sense,
        block: &Blips,
        lanes: u8,
    ) -> u8 {
        let (observer, viewer) = (self.observer, scene.world.entity(self.entity));
        keep(lanes, |lane| {
            hooks.allows(Sensing { observer, viewer, entity: scene.world.entity(block.ids[lane]), sense })
        })
    }

    /// What has changed under the beacons that were sensed. Under those newly sensed, everything is a suspect anyway.
    fn stirred_under_beacons(&self, scene: Scene<'_>, found: &mut Findings<'_>) {
        let stirred = &scene.chunks.stirred.by_beacon;
        let mut suspect = |beacon: u32| found.suspects.extend_from_slice(stirred.get(beacon));
        if stirred.groups().len() <= 4 * self.sensed.len() {
            stirred
                .groups()
                .iter()
                .filter(|&&beacon| self.sensed.get(beacon).is_some())
                .for_each(|&beacon| suspect(beacon));
        } else {
            self.sensed.iter().for_each(|(beacon, _)| suspect(beacon));
        }
    }

    fn take_hits<'a>(&mut self, chunks: &Chunks, hits: &[Hit], arena: &'a Bump) -> Difference<'a> {
        let (mut difference, mut before, mut now) = (Difference::new(arena), &self.hits[..], hits);
        while let ([old, older @ ..], [new, newer @ ..]) = (before, now) {
            if old == new {
                (before, now) = (older, newer);
            } else if (old.chunk, old.block, old.version) == (new.chunk, new.block, new.version) {
                difference.between(chunks, old, new);
                (before, now) = (older, newer);
            } else if old.order(chunks) <= new.order(chunks) {
                old.list(chunks, u8::MAX, &mut difference.lost);
                before = older;
            } else {
                new.list(chunks, u8::MAX, &mut difference.gained);
                now = newer;
            }
        }
        before.iter().for_each(|old| old.list(chunks, u8::MAX, &mut difference.lost));
        now.iter().for_each(|new| new.list(chunks, u8::MAX, &mut difference.gained));
        hits.clone_into(&mut self.hits);
        difference
    }

    fn take_difference(
        &mut self,
        scene: Scene<'_>,
        difference: Difference<'_>,
        marks: &mut Marks,
        found: &mut Findings<'_>,
    ) {
        let Difference { mut lost, mut gained } = difference;

        // What is in both lists has only changed lanes.
        lost.iter().for_each(|&blip| marks.blips.insert(blip));
        gained.retain(|&blip| !marks.blips.remove(blip));
        lost.retain(|&blip| marks.blips.remove(blip));
        for blip in lost.iter().chain(&gained) {
            self.sensed.prefetch(blip >> 1);
            scene.world.tree.prefetch_children(blip >> 1);
        }
        lost.iter().for_each(|blip| _ = self.sensed.remove(blip >> 1));
        gained.iter().for_each(|blip| {
            self.sensed.insert(blip >> 1, Packed { flags: *blip as u8 & 1, ..Packed::default() })
        });
        lost.iter()
            .chain(&gained)
            .for_each(|blip| found.suspects.extend(scene.world.tree.subtree(blip >> 1)));
    }
}

/// Adds a hit for each block in which `test` finds any lanes. That is hard to predict, so it takes no branch.
#[inline(never)]
fn test_blocks(blocks: &[(&Blips, Hit)], hits: &mut Vec<Hit>, test: impl Fn(&Blips) -> [u8; 2]) {
    let mut count = hits.len();
    hits.resize(count + blocks.len(), Hit::default());
    let room = &mut hits[..];
    for &(blips, hit) in blocks {
        let lanes = test(blips);
        room[count] = Hit { lanes, ..hit };
        count += usize::from(lanes[1] != 0);
    }
    hits.truncate(count);
}

fn keep(lanes: u8, test: impl Fn(usize) -> bool) -> u8 {
    ones(lanes).filter(|&lane| test(lane)).fold(0, |kept, lane| kept | 1 << lane)
}

/// `f32::max` with 0, without the care for NaN that takes several instructions.
#[inline]
fn positive(value: f32) -> f32 {
    if value > 0.0 { value } else { 0.0 }
}
