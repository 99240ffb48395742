//! Rule 3 of `docs/rules.md`: what one viewer has in view, a chunk at a time, and what it hears.
//!
//! Sessions, group viewers, watchers, events and `explain` all ask here. A set of a chunk's slots is a slice with a word for
//! each of the chunk's.

use purview_soa::kernels::{LANES, SignalBlock, masks_passed, nearest_edge, sensed};
use purview_soa::ones;

use super::scene::Scene;
use super::viewer::ActiveViewer;
use super::walls::wall_between;
use super::window::Window;
use crate::chunks::{Chunk, Signals, Word, is, word_and_bit};
use crate::geometry::{contains, distance_squared, overlap};
use crate::ids::NONE;
use crate::log::DespawnedSource;
use crate::senses::TIERS;
use crate::world::Emitter;
use crate::{Mask, Sense, Sensing};

/// The square of a distance that is farther than anything moves.
const FAR_EDGE: f32 = 1e24;

/// Whether the game lets a sensing stand, if it has a say.
pub(crate) type Filter<'a> = Option<&'a dyn Fn(Sensing) -> bool>;

/// A viewer, with all else that its view depends on.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub scene: Scene<'a>,
    pub viewer: &'a ActiveViewer,
    /// The parent under which concealment does not count, or `NONE`.
    pub container: u32,
    pub filter: Filter<'a>,
}

impl View<'_> {
    /// Sets `out` to the members of a chunk that are in view, audiences apart. The `held` ones get the margin. Gives the
    /// [clearance](super::radar) of that answer. With `None` nothing is in view, and `out` means nothing.
    #[inline]
    pub fn test(&self, chunk: &Chunk, held: &[u64], out: &mut [u64]) -> Option<f32> {
        let parent = |slot: usize| self.scene.chunks.derived(chunk.members[slot].index()).parent;
        self.test_in(self.viewer.window(chunk.site.anchor)?, chunk, held, parent, out)
    }

    /// Whether the despawned source of an event would be in view, audiences apart. The filter hook cannot be asked about an
    /// entity that is gone, so with one it is not sensed.
    pub fn has_despawned(&self, source: &DespawnedSource) -> bool {
        let (Some((map, pose)), Some((here, point))) = (source.anchor, self.viewer.place) else {
            return false;
        };
        let view = View { filter: self.filter.and(Some(&|_| false)), ..*self };
        let centre = if source.chunk.site.anchor == map { point } else { pose.inward(point) };
        let window = Window::new(NONE, pose, centre, &self.viewer.ranges, self.scene.config);
        // Slots are given out from the top-level entity down, and the lineage runs the other way.
        let (last, mut out) = (source.lineage[0].address.slot, [0; crate::limits::DEPTH.div_ceil(64)]);
        let parent = |slot: usize| source.lineage[last as usize - slot].parent;
        let (words, (at, bit)) = (source.chunk.words.len(), word_and_bit(last));
        let held = out;
        map == here
            && view.test_in(&window, &source.chunk, &held[..words], parent, &mut out[..words]).is_some()
            && out[at] & bit != 0
    }

    #[inline(always)]
    fn test_in(
        &self,
        window: &Window,
        chunk: &Chunk,
        held: &[u64],
        parent: impl Fn(usize) -> u32,
        out: &mut [u64],
    ) -> Option<f32> {
        let clearance = self.own_tests(window, chunk, held, out)?;
        if chunk.may_have(is::CONCEALED) {
            for (at, (word, out)) in chunk.words.iter().zip(&mut *out).enumerate() {
                let concealed = if self.container == NONE { 0 } else { word.concealed };
                let beside = ones(concealed).filter(|bit| parent(at * 64 + bit) == self.container);
                *out &= !word.concealed | beside.fold(0, |bits, bit| bits | 1 << bit);
            }
        }
        let hidden_parents = if chunk.has_nested() {
            chunk.words.iter().zip(&*out).fold(0, |any, (word, out)| any | word.parents & !out)
        } else {
            0
        };
        if hidden_parents != 0 {
            hide_descendants(chunk, out);
        }
        if !self.viewer.mask.passes(chunk.layers) {
            self.apply_mask(chunk, out);
        }
        Some(clearance)
    }

    /// Sets `out` to the members that meet their own test, whatever their ancestors do. It gives what [`test`](Self::test) does.
    #[inline(always)]
    pub fn own_tests(&self, window: &Window, chunk: &Chunk, held: &[u64], out: &mut [u64]) -> Option<f32> {
        let (cell, has_squares) = (chunk.site.cell, self.viewer.ranges.halves.is_some());
        let [enter, stay] = if has_squares { window.squares.tiers(cell) } else { [TIERS; 2] };
        let may_sense = chunk.may_have(is::SIGNAL) && contains(&window.sensed, cell);
        if stay == 0 && !may_sense && !chunk.may_have(is::EXTENDED) {
            return None;
        }
        let up_to = |word: &Word, tiers: usize| word.tiers.get(tiers.wrapping_sub(1)).copied().unwrap_or(0);
        for ((word, held), out) in chunk.words.iter().zip(held).zip(&mut *out) {
            *out = word.carried | up_to(word, enter) | up_to(word, stay) & held;
        }
        if chunk.may_have(is::EXTENDED) {
            for extent in &chunk.extents {
                let (at, bit) = word_and_bit(extent.slot);
                let squares = if held[at] & bit == 0 { &window.squares.enter } else { &window.squares.stay };
                out[at] |= if overlap(&squares[extent.tier], &extent.cells) { bit } else { 0 };
            }
        }
        Some(if may_sense { self.sense(window, chunk, held, out) } else { f32::INFINITY })
    }

    /// Adds to `out` the signals that some sense picks up, and gives the clearance. Blocks too weak to matter are not read.
    #[inline(always)]
    fn sense(&self, window: &Window, chunk: &Chunk, held: &[u64], out: &mut [u64]) -> f32 {
        let (Scene { world, config, .. }, ranges) = (self.scene, &self.viewer.ranges);
        let (gap, Signals { blocks, strongest }) =
            (window.gap_to(chunk.site.cell, config.chunk_size), &chunk.signals);
        let blocked = if world.walls.is_empty() { 0 } else { ranges.blocked };
        let reach = |signal: f32| least(signal * ranges.strength, ranges.radius) + window.slack;
        let (mut edges, mut clearance) = ([FAR_EDGE; LANES], f32::INFINITY);
        for (block, &strongest) in blocks.iter().zip(&strongest[..]) {
            if gap > reach(strongest) {
                clearance = least(clearance, gap - reach(strongest));
                break;
            }
            let (passed, mut near, mut far) = (masks_passed(&block.masks, self.viewer.mask.0), 0, 0);
            for &sensor in &ranges.sensors {
                let mut lanes = sensed(block, window.centre, sensor, config.margin) & passed & !near;
                nearest_edge(block, window.centre, sensor, config.margin, &mut edges);
                let is_blocked = blocked >> sensor.sense & 1 != 0;
                if lanes != 0 && (is_blocked || self.filter.is_some()) {
                    // The least move may put a wall in the way, or take one out of it.
                    clearance = 0.0;
                    lanes =
                        self.unobstructed(window, chunk, block, Sense::at(sensor.sense), is_blocked, lanes);
                }
                far |= lanes;
                if config.margin > 0.0 {
                    lanes &= sensed(block, window.centre, sensor, 0.0);
                    nearest_edge(block, window.centre, sensor, 0.0, &mut edges);
                }
                near |= lanes;
            }
            for lane in ones(far) {
                let (at, bit) = word_and_bit(block.ids[lane % LANES]);
                out[at] |= if near >> lane & 1 == 0 { held[at] & bit } else { bit };
            }
        }
        // The edges are differences of squares, and one stands for the least distance at the longest reach.
        let (edge, longest) =
            (edges.into_iter().fold(FAR_EDGE, least), reach(strongest.first().copied().unwrap_or(0.0)));
        let to_edge = edge / ((longest * longest + edge).sqrt() + longest) - window.slack + config.margin;
        least(clearance, if to_edge > 0.0 { to_edge } else { 0.0 })
    }

    /// The lanes that neither a wall nor the filter hook hides from a sense.
    #[inline(never)]
    fn unobstructed(
        &self,
        window: &Window,
        chunk: &Chunk,
        block: &SignalBlock,
        sense: Sense,
        is_blocked: bool,
        lanes: u8,
    ) -> u8 {
        let (world, viewer) = (self.scene.world, self.viewer);
        keep(lanes, |lane| {
            let position = block.position.each_ref().map(|axis| axis[lane]);
            let sensing = || {
                let entity = world.entity(chunk.members[block.ids[lane] as usize].index());
                Sensing { observer: viewer.observer, viewer: world.entity(viewer.entity), entity, sense }
            };
            (!is_blocked || wall_between(self.scene, &viewer.windows, window, position).is_none())
                && self.filter.is_none_or(|filter| filter(sensing()))
        })
    }

    fn apply_mask(&self, chunk: &Chunk, out: &mut [u64]) {
        if chunk.masks.is_empty() && !self.viewer.mask.passes(Mask::DEFAULT) {
            out.fill(0);
        }
        for (masks, out) in chunk.masks.chunks(64 / LANES).zip(out).filter(|(_, out)| **out != 0) {
            let passed = masks.iter().map(|masks| u64::from(masks_passed(masks, self.viewer.mask.0)));
            *out &= passed.rev().fold(0, |bits, lanes| bits << LANES | lanes);
        }
    }

    /// Whether it hears an event of this weight.
    pub fn hears(&self, emitter: &Emitter, weight: f32) -> bool {
        let Self { scene, viewer, .. } = *self;
        let Some(window) = viewer.window(emitter.map).filter(|_| viewer.mask.passes(emitter.mask)) else {
            return false;
        };
        let distance = distance_squared(emitter.position, window.centre);
        let within = |reach: f32| distance <= (weight * reach) * (weight * reach);
        let Some(signal) = emitter.signal else {
            return within(viewer.settings.radius(Sense::SIGHT, scene.config));
        };
        viewer.ranges.sensors.iter().any(|sensor| {
            let signal = signal.0[sensor.sense];
            signal > 0.0
                && within(sensor.radius.min(sensor.strength * signal))
                && (viewer.ranges.blocked >> sensor.sense & 1 == 0
                    || wall_between(scene, &viewer.windows, window, emitter.position).is_none())
        })
    }

    /// Where it stands on the ground, and how far from there it could hear or see anything.
    #[inline]
    pub fn surroundings(&self) -> Option<([f32; 2], f32)> {
        let reach =
            self.viewer.ranges.reach.max(self.viewer.settings.radius(Sense::SIGHT, self.scene.config));
        self.viewer.place.map(|(_, point)| crate::geometry::surroundings(point, reach))
    }
}

/// It is one instruction, where `f32::min` takes several to pass over a NaN.
#[inline(always)]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Takes out of a set whatever has an ancestor in the chunk that is not in it.
#[inline(never)]
fn hide_descendants(chunk: &Chunk, set: &mut [u64]) {
    for (slot, parent) in chunk.nested() {
        let is_hidden = !set[parent as usize / 64] >> (parent % 64) & 1;
        set[slot as usize / 64] &= !(is_hidden << (slot % 64));
    }
}

#[inline]
fn keep(lanes: u8, test: impl Fn(usize) -> bool) -> u8 {
    ones(lanes).filter(|&lane| test(lane)).fold(0, |kept, lane| kept | 1 << lane)
}
