//! Rule 3 of `docs/rules.md`: what one viewer has in view, a chunk at a time, and what it hears.
//!
//! Sessions, group viewers, watchers, events and `explain` all ask here. A set of a chunk's slots is a slice with a word for
//! each of the chunk's.

use bumpalo::Bump;
use purview_soa::kernels::{LANES, Sensor, SignalBlock, masks_passed, nearest_edge, sensed};
use purview_soa::ones;

use super::descendants::hide_descendants;
use super::perception::{Perceived, Perception};
use super::scene::Scene;
use super::viewer::ActiveViewer;
use super::walls::Sightlines;
use super::window::{Squares, Window};
use crate::chunks::{Chunk, Extent, Signals, Word, is, word_and_bit};
use crate::geometry::{contains, distance_squared, overlap};
use crate::ids::NONE;
use crate::log::DespawnedSource;
use crate::senses::TIERS;
use crate::vague::Vagueness;
use crate::world::Emitter;
use crate::{Mask, Sense, Senses, Sensing};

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

/// What one sense finds in a block of signals.
pub(super) struct Found<'a> {
    /// It has each signal where the sense takes it to be.
    pub block: &'a SignalBlock,
    pub sensor: Sensor,
    /// Those that it finds without the margin, and with it.
    pub lanes: [u8; 2],
    /// See [`nearest_edge`].
    pub edges: &'a mut [f32; LANES],
}

/// Squares, how many of their tiers a chunk is in, and the heights that they have.
pub(super) type SquareTest<'a> = (&'a Squares, [usize; 2], Option<[[f32; 2]; 2]>);

impl View<'_> {
    /// Sets `out` to the members of a chunk that are in view, audiences apart. The `held` ones get the margin. Gives the
    /// [clearance](super::radar) of that answer. With `None` nothing is in view, and `out` means nothing.
    #[inline]
    pub fn test(&self, chunk: &Chunk, held: &[u64], out: &mut [u64], arena: &Bump) -> Option<f32> {
        let beyond = if self.viewer.ranges.has_vague { self.beyond_grades(chunk) } else { f32::INFINITY };
        if beyond > 0.0 {
            return self.test_exactly(chunk, held, out).map(|clearance| clearance.min(beyond));
        }
        let perception = Perception::of(self, chunk, Perceived { held, planes: None }, arena)?;
        perception.copy_in_view(out);
        Some(perception.clearance)
    }

    /// The same where no vague sense reaches.
    #[inline]
    pub fn test_exactly(&self, chunk: &Chunk, held: &[u64], out: &mut [u64]) -> Option<f32> {
        let window = self.viewer.window(chunk.site.anchor)?;
        let (tiers, may_sense) = self.reach_into(window, chunk)?;
        Self::test_squares((&window.squares, tiers, window.heights), chunk, held, out);
        let add = |Found { block, lanes: [near, far], .. }: Found<'_>| {
            for lane in ones(far) {
                let (at, bit) = word_and_bit(block.ids[lane % LANES]);
                out[at] |= if near >> lane & 1 == 0 { held[at] & bit } else { bit };
            }
        };
        let clearance = if may_sense { self.sense::<false>(window, chunk, add) } else { f32::INFINITY };
        self.apply_other_tests(chunk, out);
        Some(clearance)
    }

    /// How far a chunk is beyond the distance within which anything in it could be of a grade, or be sensed other than by sight.
    #[inline]
    pub fn beyond_grades(&self, chunk: &Chunk) -> f32 {
        let (Scene { world, config, .. }, ranges) = (self.scene, &self.viewer.ranges);
        let (Some(window), weight) = (self.viewer.window(chunk.site.anchor), world.classes.greatest_weight)
        else {
            return f32::INFINITY;
        };
        let corner = 1.5 * (ranges.halves.unwrap_or_default()[0] * weight + config.margin);
        let reach = (ranges.radius * weight).max(corner).max(ranges.other_radius) + window.slack;
        if chunk.may_have(is::EXTENDED) {
            0.0
        } else {
            window.gap_to(chunk.site.cell, config.chunk_size) - reach
        }
    }

    /// Whether the despawned source of an event would be in view, audiences apart. The filter hook cannot be asked about an
    /// entity that is gone, so with one it is not sensed.
    pub fn has_despawned(&self, source: &DespawnedSource, arena: &Bump) -> bool {
        let (Some((map, pose)), Some((here, point))) = (source.anchor, self.viewer.place) else {
            return false;
        };
        let view = View { filter: self.filter.and(Some(&|_| false)), ..*self };
        let centre = if source.chunk.site.anchor == map { point } else { pose.inward(point) };
        let window = Window::new((NONE, f32::MAX), pose, centre, &self.viewer.ranges, self.scene.config);
        let (chunk, classes) = (&source.chunk, &self.scene.world.classes);
        let nothing = Perceived { held: arena.alloc_slice_fill_copy(chunk.words.len(), 0), planes: None };
        let Some(own) =
            (map == here).then(|| Perception::of_each(&view, &window, chunk, nothing, arena)).flatten()
        else {
            return false;
        };
        // Slots are given out from the top-level entity down, and the lineage runs the other way.
        let (last, out) = (
            source.lineage[0].address.slot,
            arena.alloc_slice_fill_with(chunk.words.len(), |at| own.in_view(at)),
        );
        view.conceal_and_mask(chunk, |slot| source.lineage[last as usize - slot].parent, out);
        let is_exact =
            |(at, bit): (usize, u64)| (chunk.words[at].carried | own.exact(classes, at)) & bit != 0;
        out.iter().map(|bits| bits.count_ones()).sum::<u32>() == last + 1
            && (0..last).map(word_and_bit).all(is_exact)
    }

    /// Takes out of those that pass their own test what is concealed, masked, or under one that is not in view.
    #[inline(always)]
    pub(super) fn apply_other_tests(&self, chunk: &Chunk, out: &mut [u64]) {
        self.conceal_and_mask(
            chunk,
            |slot| self.scene.chunks.derived(chunk.members[slot].index()).parent,
            out,
        );
        if chunk.has_nested() {
            hide_descendants(self.scene, chunk, out);
        }
    }

    #[inline(always)]
    fn conceal_and_mask(&self, chunk: &Chunk, parent: impl Fn(usize) -> u32, out: &mut [u64]) {
        if chunk.may_have(is::CONCEALED) {
            for (at, (word, out)) in chunk.words.iter().zip(&mut *out).enumerate() {
                let concealed = if self.container == NONE { 0 } else { word.concealed };
                let beside = ones(concealed).filter(|bit| parent(at * 64 + bit) == self.container);
                *out &= !word.concealed | beside.fold(0, |bits, bit| bits | 1 << bit);
            }
        }

        if !self.viewer.mask.passes(chunk.layers) {
            self.apply_mask(chunk, out);
        }
    }

    /// How many tiers of a chunk are in its squares, and whether it may sense anything there. `None` if nothing there is in view.
    #[inline(always)]
    pub(super) fn reach_into(&self, window: &Window, chunk: &Chunk) -> Option<([usize; 2], bool)> {
        let (cell, has_squares) = (chunk.site.cell, self.viewer.ranges.halves.is_some());
        let tiers = if has_squares { window.squares.tiers(cell) } else { [TIERS; 2] };
        let may_sense = chunk.may_have(is::SIGNAL) && contains(&window.sensed, cell);
        (tiers[1] != 0 || may_sense || chunk.may_have(is::EXTENDED)).then_some((tiers, may_sense))
    }

    /// Sets `out` to those that are in their square, and those that have no test of their own.
    #[inline(always)]
    pub(super) fn test_squares(
        (squares, [enter, stay], heights): SquareTest<'_>,
        chunk: &Chunk,
        held: &[u64],
        out: &mut [u64],
    ) {
        let up_to = |word: &Word, tiers: usize| word.tiers.get(tiers.wrapping_sub(1)).copied().unwrap_or(0);
        let words = chunk.words.iter().zip(held).zip(&mut *out);
        match heights {
            None => words.for_each(|((word, held), out)| {
                *out = word.carried | up_to(word, enter) | up_to(word, stay) & held
            }),
            Some([near, far]) => words.enumerate().for_each(|(at, ((word, held), out))| {
                let within = |bits: u64, range| match &chunk.heights {
                    Some(heights) if bits != 0 => bits & heights.within(at, range),
                    _ => 0,
                };
                let entering = within(up_to(word, enter), near);
                *out = word.carried | entering | within(up_to(word, stay) & held & !entering, far);
            }),
        }
        if chunk.may_have(is::EXTENDED) {
            for &Extent { slot, tier, ref cells, heights: [low, high] } in &chunk.extents {
                let (at, bit) = word_and_bit(slot);
                let squares = if held[at] & bit == 0 { &squares.enter } else { &squares.stay };
                let range = heights.map(|ranges| ranges[usize::from(held[at] & bit != 0)]);
                let is_level = range.is_none_or(|[least, most]| least <= high && low <= most);
                out[at] |= if is_level && overlap(&squares[tier], cells) { bit } else { 0 };
            }
        }
    }

    /// Visits the signals that each sense picks up, and gives the clearance. Blocks too weak to matter are not read. Unless `EACH`,
    /// every sense counts as exact, and passes over what an earlier one has found.
    #[inline(always)]
    pub(super) fn sense<const EACH: bool>(
        &self,
        window: &Window,
        chunk: &Chunk,
        mut visit: impl FnMut(Found<'_>),
    ) -> f32 {
        let (Scene { world, config, .. }, ranges) = (self.scene, &self.viewer.ranges);
        let (gap, Signals { blocks, strongest }) =
            (window.gap_to(chunk.site.cell, config.chunk_size), &chunk.signals);
        let (blocked, mut occluders) = (if world.has_walls() { ranges.blocked } else { 0 }, None);
        let reach = |signal: f32| least(signal * ranges.strength, ranges.radius) + window.slack;

        let (mut edges, mut clearance) = ([FAR_EDGE; LANES], f32::INFINITY);
        for (at, (block, &strongest)) in blocks.iter().zip(&strongest[..]).enumerate() {
            if gap > reach(strongest) {
                clearance = least(clearance, gap - reach(strongest));
                break;
            }
            let (passed, mut found) = (masks_passed(&block.masks, self.viewer.mask.0), 0);
            for &sensor in &ranges.sensors {
                let (sense, vagueness) = (Sense::at(sensor.sense), &world.classes.vagueness);
                if sense != Sense::SIGHT && gap > sensor.radius + window.slack {
                    clearance = least(clearance, gap - (sensor.radius + window.slack));
                    continue;
                }
                let rounded;
                let block = match EACH && vagueness.senses.contains(sense) {
                    false => block,
                    true if block.signals[sensor.sense] == [0.0; LANES] => continue,
                    true => {
                        // The least move may take a signal to its next step.
                        (rounded, clearance) = (as_sensed(block, vagueness, sense), 0.0);
                        &rounded
                    }
                };
                let mut lanes = sensed(block, window.centre, sensor, config.margin) & passed & !found;
                nearest_edge(block, window.centre, sensor, config.margin, &mut edges);
                let is_blocked = blocked >> sensor.sense & 1 != 0;
                if lanes != 0 && (is_blocked || self.filter.is_some()) {
                    // The least move may put a wall in the way, or take one out of it.
                    clearance = 0.0;
                    if is_blocked {
                        let occluders =
                            occluders.get_or_insert_with(|| self.viewer.occluders(chunk, &world.boxes));
                        let occluders =
                            occluders.as_mut().map_or(&mut [][..], |all| all.starting_at(at * LANES));
                        lanes = self.sightlines(window, chunk.site.anchor).clear(block, lanes, occluders);
                    }
                    lanes = self.unfiltered(chunk, block, sense, lanes);
                }
                let mut near = lanes;
                if config.margin > 0.0 {
                    near &= sensed(block, window.centre, sensor, 0.0);
                    nearest_edge(block, window.centre, sensor, 0.0, &mut edges);
                }
                found |= if EACH { 0 } else { near };
                visit(Found { block, sensor, lanes: [near, lanes], edges: &mut edges });
            }
        }
        // The edges are differences of squares, and one stands for the least distance at the longest reach.
        let (edge, longest) =
            (edges.into_iter().fold(FAR_EDGE, least), reach(strongest.first().copied().unwrap_or(0.0)));
        let to_edge = edge / ((longest * longest + edge).sqrt() + longest) - window.slack + config.margin;
        least(clearance, if to_edge > 0.0 { to_edge } else { 0.0 })
    }

    /// Its lines of sight to what is on an anchor, and is given in the coordinates of a window.
    #[inline]
    pub fn sightlines<'a>(&'a self, on: &'a Window, anchor: u32) -> Sightlines<'a> {
        Sightlines { scene: self.scene, viewer: self.viewer, on, anchor }
    }

    /// The lanes that the filter hook does not hide from a sense.
    #[inline(never)]
    fn unfiltered(&self, chunk: &Chunk, block: &SignalBlock, sense: Sense, lanes: u8) -> u8 {
        let (Some(filter), world, viewer) = (self.filter, self.scene.world, self.viewer) else {
            return lanes;
        };
        let allows = |&lane: &usize| {
            let entity = world.entity(chunk.members[block.ids[lane] as usize].index());
            filter(Sensing { observer: viewer.observer, viewer: world.entity(viewer.entity), entity, sense })
        };
        ones(lanes).filter(allows).fold(0, |kept, lane| kept | 1 << lane)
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

    /// The senses by which it hears an event of this weight. While none is vague, the first stands for all.
    pub fn hears(&self, emitter: &Emitter, weight: f32) -> Senses {
        let (Self { scene, viewer, .. }, vagueness) = (*self, &self.scene.world.classes.vagueness);
        let Some(window) = viewer.window(emitter.map.index()).filter(|_| viewer.mask.passes(emitter.mask))
        else {
            return Senses::NONE;
        };
        let within = |emitter: &Emitter, reach: f32| {
            distance_squared(emitter.position, window.centre) <= (weight * reach) * (weight * reach)
        };
        let Some(signal) = emitter.signal else {
            let is_near = within(emitter, viewer.settings.radius(Sense::SIGHT, scene.config));
            return Senses::from_iter(is_near.then_some(Sense::SIGHT));
        };
        let hears = |sensor: &&Sensor| {
            let (signal, emitter) =
                (signal.0[sensor.sense], emitter.as_sensed(vagueness, Sense::at(sensor.sense)));
            signal > 0.0
                && within(&emitter, sensor.radius.min(sensor.strength * signal))
                && (viewer.ranges.blocked >> sensor.sense & 1 == 0
                    || !self.sightlines(window, emitter.anchor.index()).hide_event(&emitter))
        };
        let enough = if vagueness.senses == Senses::NONE { 1 } else { usize::MAX };
        viewer
            .ranges
            .sensors
            .iter()
            .filter(hears)
            .take(enough)
            .map(|sensor| Sense::at(sensor.sense))
            .collect()
    }

    /// Where it stands on the ground, and how far from there it could hear or see anything.
    #[inline]
    pub fn surroundings(&self) -> Option<([f32; 2], f32)> {
        let ranges = &self.viewer.ranges;
        let reach = if self.scene.world.uses_heights { ranges.oriented_reach } else { ranges.reach };
        let reach = reach.max(self.viewer.settings.radius(Sense::SIGHT, self.scene.config));
        self.viewer.place.map(|(_, point)| crate::geometry::surroundings(point, reach))
    }
}

/// A block with each signal where a sense takes it to be.
fn as_sensed(block: &SignalBlock, vagueness: &Vagueness, sense: Sense) -> SignalBlock {
    let mut block = *block;
    for lane in (0..LANES).filter(|&lane| block.signals[sense.index()][lane] > 0.0) {
        let [x, y, height] = &mut block.position;
        [x[lane], y[lane], height[lane]] = vagueness.place(sense, [x[lane], y[lane], height[lane]]);
    }
    block
}

/// It is one instruction, where `f32::min` takes several to pass over a NaN.
#[inline(always)]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}
