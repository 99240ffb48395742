//! The radar of a viewer whose reach is long beside the speed of things.
//!
//! No distance to a blip changes in a tick by more than the viewer's move plus the longest move of any blip. A **patrol** adds
//! those up as its *travel*. It lists once the blocks that could matter before that passes a limit, and tests each again only when
//! travel has used up its leeway, or when its chunk is dealt anew. The answers are exactly those of a sweep.

use bumpalo::Bump;
use purview_soa::kernels::{Blips, leeway, masks_passed, sensed};

use super::Scene;
use super::eye::{Eye, Window};
use super::radar::Difference;
use crate::chunks::Among;
use crate::geometry::{slack, square};
use crate::workers::{Hit, List};

/// Beginning a patrol costs several sweeps, so it must be likely to last this many ticks.
const SHORTEST: f32 = 12.0;

/// With more blocks than this, some block is due in nearly every tick.
const MANY: usize = 64;

impl Eye {
    /// The travel at which a patrol ends. It differs between viewers, so that theirs do not end in the same tick.
    fn beat(&self, scene: Scene<'_>) -> f32 {
        (self.lens.radius + 2.0 * scene.config.chunk_size) / (24 + self.entity % 16) as f32
    }

    pub(super) fn suits_patrol(&self, scene: Scene<'_>, stride: f32) -> bool {
        stride * SHORTEST < self.beat(scene)
    }

    /// Gives nothing if no block needed a test.
    #[inline]
    pub(super) fn patrol<'a>(
        &mut self,
        scene: Scene<'_>,
        stride: f32,
        arena: &'a Bump,
    ) -> Option<Difference<'a>> {
        // Rounding upward keeps the sum a bound, however small the stride.
        self.travel = if stride == 0.0 { self.travel } else { (self.travel + stride).next_up() };
        if self.travel <= self.due && !self.windows.iter().any(|window| self.sees_redealt(scene, window)) {
            return None;
        }
        let (mut hits, mut difference, mut among) =
            (std::mem::take(&mut self.hits), Difference::new(arena), Among::Redealt);
        if self.travel > self.beat(scene) {
            (self.travel, among) = (0.0, Among::WithBeacons);
            hits.drain(..).for_each(|hit| hit.list(scene.chunks, u8::MAX, &mut difference.lost));
        }
        self.test_again(scene, &mut hits, &mut difference);
        self.test_anew(scene, among, &mut hits, &mut difference);
        let earliest = |least: f32, hit: &Hit| if hit.due < least { hit.due } else { least };
        self.due = if hits.len() > MANY { -1.0 } else { hits.iter().fold(self.beat(scene), earliest) };
        self.hits = hits;
        Some(difference)
    }

    #[inline]
    fn sees_redealt(&self, scene: Scene<'_>, window: &Window) -> bool {
        let reach = self.lens.radius + self.widening(scene, window, self.beat(scene) - self.travel);
        let cells = square(window.centre, reach, scene.config.chunk_size);
        scene.chunks.lattices.of(window.anchor).is_some_and(|lattice| lattice.has_any(cells, Among::Redealt))
    }

    /// Tests the blocks that are due, and drops those whose chunk has been dealt anew.
    #[inline(never)]
    fn test_again(&self, scene: Scene<'_>, hits: &mut Vec<Hit>, difference: &mut Difference<'_>) {
        let (chunks, arena, travel) = (scene.chunks, difference.lost.bump(), self.travel);
        // Few need a look, and which cannot be predicted, so they are sifted without a branch.
        let (places, mut count) = (arena.alloc_slice_fill_copy(hits.len(), 0u32), 0);
        for (at, hit) in hits.iter().enumerate() {
            places[count] = at as u32;
            count += usize::from((hit.due < travel) | chunks.stirred.redealt.contains(hit.chunk));
        }
        let places = places[..count].iter().map(|&at| at as usize);
        for hit in places.clone().map(|at| &hits[at]) {
            chunks.beacons[hit.chunk as usize]
                .blocks
                .get(hit.block as usize)
                .inspect(|blips| blips.prefetch());
        }
        for at in places.rev() {
            let (old, beacons) = (hits[at], &chunks.beacons[hits[at].chunk as usize]);
            let blips = beacons.blocks.get(old.block as usize).filter(|_| beacons.version == old.version);
            match blips.and_then(|blips| Some((blips, self.window(chunks.sites[old.chunk as usize].anchor)?)))
            {
                Some((blips, window)) => {
                    hits[at] = self.test(scene, window, blips, old);
                    difference.between(chunks, &old, &hits[at]);
                }
                None => hits.swap_remove(at).list(chunks, u8::MAX, &mut difference.lost),
            }
        }
    }

    #[inline(never)]
    fn test_anew(
        &self,
        scene: Scene<'_>,
        among: Among,
        hits: &mut Vec<Hit>,
        difference: &mut Difference<'_>,
    ) {
        let (chunks, mut fresh) = (scene.chunks, List::with_capacity_in(32, difference.lost.bump()));
        for window in &self.windows {
            fresh.clear();
            self.blocks_in_reach(scene, window, among, self.beat(scene) - self.travel, &mut fresh);
            for &(blips, hit) in &fresh {
                let hit = self.test(scene, window, blips, hit);
                hit.list(chunks, u8::MAX, &mut difference.gained);
                hits.push(hit);
            }
        }
    }

    #[inline(always)]
    fn test(&self, scene: Scene<'_>, window: &Window, blips: &Blips, hit: Hit) -> Hit {
        let (centre, margin) = (window.centre, scene.config.margin);
        let at = |margin: f32| {
            let each =
                self.lens.probes.iter().map(|&probe| {
                    (sensed(blips, centre, probe, margin), leeway(blips, centre, probe, margin))
                });
            each.fold((0, f32::INFINITY), |(all, least), (lanes, room)| {
                (all | lanes, if room < least { room } else { least })
            })
        };
        let near = at(0.0);
        let far = if margin == 0.0 { near } else { at(margin) };
        let (passed, least) =
            (masks_passed(&blips.masks, self.mask.0), if near.1 < far.1 { near.1 } else { far.1 });
        let due = self.travel + least - slack([0.0; 3], self.lens.radius + margin);
        Hit { lanes: [near.0 & passed, far.0 & passed], due, ..hit }
    }
}
