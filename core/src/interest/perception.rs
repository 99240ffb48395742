//! How a viewer has the members of a chunk in view: by which senses, and near enough for which grades.
//!
//! It makes the tests of [`View`] for each sense, and again for each grade with the squares and the reach scaled by its weight.

use bumpalo::Bump;
use purview_soa::kernels::{LANES, SENSES, Sensor, nearest_edge, sensed};
use purview_soa::ones;

use super::planes::Planes;
use super::view::{Found, SquareTest, View};
use super::window::{Squares, Window};
use crate::Sense;
use crate::access::Classes;
use crate::chunks::{Chunk, word_and_bit};

/// A [`Perception`] as it was stored. It says for which tests each entity has the margin.
#[derive(Clone, Copy)]
pub(crate) struct Perceived<'a> {
    pub held: &'a [u64],
    /// With the number of their first word. Without them, a held entity has passed every test.
    pub planes: Option<(&'a Classes, &'a Planes, usize)>,
}

impl Perceived<'_> {
    /// One word of one of a perception's sets. Unless senses are reported, it has its entities by all.
    #[inline]
    fn get(&self, at: usize, set: usize) -> u64 {
        self.held[at]
            & self.planes.map_or(u64::MAX, |(classes, planes, first)| {
                match set.checked_sub(classes.grades.len()) {
                    Some(sense) if sense == SENSES || !classes.reports_senses => u64::MAX,
                    Some(0) => !planes.word(first + at)[set],
                    _ => planes.word(first + at)[set],
                }
            })
    }
}

/// For each of a chunk's words, a set for each grade, one for each sense, and last those that are in view.
pub(crate) struct Perception<'a> {
    sets: &'a mut [u64],
    grades: usize,
    /// The [clearance](super::radar) of it all.
    pub clearance: f32,
}

impl<'a> Perception<'a> {
    /// How many [planes](Planes) it takes to store one.
    #[inline]
    pub fn planes(classes: &Classes) -> usize {
        classes.grades.len() + SENSES
    }

    /// That of a viewer with nothing in view.
    #[inline]
    pub fn none(classes: &Classes, words: usize, arena: &'a Bump) -> Self {
        let sets = arena.alloc_slice_fill_copy((Self::planes(classes) + 1) * words, 0);
        Self { sets, grades: classes.grades.len(), clearance: f32::INFINITY }
    }

    #[inline]
    pub fn load(classes: &Classes, stored: Perceived<'_>, arena: &'a Bump) -> Self {
        let mut all = Self::none(classes, stored.held.len(), arena);
        for at in 0..stored.held.len() {
            all.word_mut(at).iter_mut().enumerate().for_each(|(set, bits)| *bits = stored.get(at, set));
        }
        all
    }

    /// Stores one word. Sight is inverted among the `wanted` entities, so one that is merely seen has no bit in any plane.
    #[inline]
    pub fn store(&self, classes: &Classes, (at, wanted): (usize, u64), planes: &mut [u64]) {
        let count = self.grades + if classes.reports_senses { SENSES } else { 0 };
        planes[..count].copy_from_slice(&self.word(at)[..count]);
        planes[..count].get_mut(self.grades).into_iter().for_each(|sight| *sight ^= wanted);
    }

    #[inline]
    fn word(&self, at: usize) -> &[u64] {
        &self.sets[at * (self.grades + SENSES + 1)..][..self.grades + SENSES + 1]
    }

    #[inline]
    fn word_mut(&mut self, at: usize) -> &mut [u64] {
        &mut self.sets[at * (self.grades + SENSES + 1)..][..self.grades + SENSES + 1]
    }

    #[inline]
    pub fn grade(&self, at: usize, grade: usize) -> u64 {
        self.word(at)[grade]
    }

    #[inline]
    pub fn sense(&self, at: usize, sense: Sense) -> u64 {
        self.word(at)[self.grades + sense.index()]
    }

    #[inline]
    pub fn in_view(&self, at: usize) -> u64 {
        self.word(at)[self.grades + SENSES]
    }

    #[inline]
    pub fn copy_in_view(&self, out: &mut [u64]) {
        out.iter_mut().enumerate().for_each(|(at, bits)| *bits = self.in_view(at));
    }

    /// The slots that a sense which is not vague finds.
    #[inline]
    pub fn exact(&self, classes: &Classes, at: usize) -> u64 {
        let senses = self.word(at)[self.grades..][..SENSES].iter().enumerate();
        senses.fold(0, |any, (sense, &bits)| {
            any | if classes.vagueness.senses.0 >> sense & 1 == 0 { bits } else { 0 }
        })
    }

    /// Joins another viewer's to it.
    #[inline]
    pub fn add(&mut self, other: &Perception<'_>) {
        self.sets.iter_mut().zip(&*other.sets).for_each(|(bits, more)| *bits |= more);
        self.clearance = self.clearance.min(other.clearance);
    }

    /// Takes out whatever is not in a set.
    #[inline]
    pub fn keep(&mut self, kept: &[u64]) {
        for (at, kept) in kept.iter().enumerate() {
            if self.in_view(at) & !kept != 0 {
                self.word_mut(at).iter_mut().for_each(|bits| *bits &= kept);
            }
        }
    }

    /// That of a viewer.
    pub fn of(view: &View<'_>, chunk: &Chunk, before: Perceived<'_>, arena: &'a Bump) -> Option<Self> {
        let mut all = Self::of_each(view, view.viewer.window(chunk.site.anchor)?, chunk, before, arena)?;
        let in_view = arena.alloc_slice_fill_with(chunk.words.len(), |at| all.in_view(at));
        let nested = || chunk.nested().map(|(child, parent)| (word_and_bit(child), word_and_bit(parent)));
        let classes = &view.scene.world.classes;
        if view.viewer.ranges.has_vague && chunk.has_nested() {
            let exact = arena
                .alloc_slice_fill_with(in_view.len(), |at| chunk.words[at].carried | all.exact(classes, at));
            nested()
                .filter(|&(_, (at, parent))| exact[at] & parent == 0)
                .for_each(|((at, child), _)| in_view[at] &= !child);
        }
        view.apply_other_tests(chunk, in_view);
        all.keep(in_view);
        if chunk.has_nested() {
            let carried =
                nested().filter(|&((at, child), _)| chunk.words[at].carried & in_view[at] & child != 0);
            carried.for_each(|(child, parent)| all.inherit(classes, child, parent));
        }
        Some(all)
    }

    /// The same by each entity's own test, before masks, concealment and ancestors.
    #[inline]
    pub fn of_each(
        view: &View<'_>,
        window: &Window,
        chunk: &Chunk,
        before: Perceived<'_>,
        arena: &'a Bump,
    ) -> Option<Self> {
        let (tiers, may_sense) = view.reach_into(window, chunk)?;
        let mut all = Self::none(&view.scene.world.classes, chunk.words.len(), arena);
        all.add_squares(view, (window, tiers), chunk, before, arena);
        if may_sense {
            all.clearance =
                view.sense::<true>(window, chunk, |found| all.add_signals(view, window, found, before));
        }
        Some(all)
    }

    #[inline]
    fn add_squares(
        &mut self,
        view: &View<'_>,
        (window, tiers): (&Window, [usize; 2]),
        chunk: &Chunk,
        before: Perceived<'_>,
        arena: &Bump,
    ) {
        let (config, sight) = (view.scene.config, self.grades);
        let (held, found) =
            arena.alloc_slice_fill_copy(2 * chunk.words.len(), 0).split_at_mut(chunk.words.len());
        let mut test = |set: usize, squares: SquareTest<'_>, found: &mut [u64]| {
            held.iter_mut()
                .enumerate()
                .take_while(|_| config.margin > 0.0)
                .for_each(|(at, held)| *held = before.get(at, set));
            View::test_squares(squares, chunk, held, found);
        };
        test(sight, (&window.squares, tiers, window.heights), found);
        for (at, (word, &found)) in chunk.words.iter().zip(&*found).enumerate() {
            let sets = self.word_mut(at);
            (sets[sight], sets[sight + SENSES]) = (found & !word.carried, found);
        }
        for (set, grade) in view
            .scene
            .world
            .classes
            .grades
            .iter()
            .enumerate()
            .filter(|(_, grade)| grade.senses.contains(Sense::SIGHT))
        {
            let Some(squares) = Squares::scaled(window.centre, &view.viewer.ranges, grade.weight, config)
            else {
                break;
            };
            test(set, (&squares, squares.tiers(chunk.site.cell), None), found);
            for (at, found) in found.iter().enumerate() {
                let sets = self.word_mut(at);
                sets[set] = sets[sight] & found;
            }
        }
    }

    #[inline(always)]
    fn add_signals(&mut self, view: &View<'_>, window: &Window, found: Found<'_>, before: Perceived<'_>) {
        let (Found { block, sensor, lanes, edges }, margin) = (found, view.scene.config.margin);
        let (sense, in_view) = (self.grades + sensor.sense, self.grades + SENSES);
        // Gives those of the lanes that pass: the near ones, and the far ones that have the margin.
        let mut add = |set: usize, [near, far]: [u8; 2]| {
            ones(far).fold(0, |passed, lane| {
                let (at, bit) = word_and_bit(block.ids[lane % LANES]);
                let bit = if near >> lane & 1 == 0 { before.get(at, set) & bit } else { bit };
                let sets = self.word_mut(at);
                (sets[set], sets[in_view]) = (sets[set] | bit, sets[in_view] | bit);
                passed | u8::from(bit != 0) << lane
            })
        };
        let lanes = add(sense, lanes);
        let grades = view.scene.world.classes.grades.iter().enumerate().take_while(|_| lanes != 0);
        for (set, grade) in grades.filter(|(_, grade)| grade.senses.contains(Sense::at(sensor.sense))) {
            let sensor = Sensor {
                radius: sensor.radius * grade.weight,
                strength: sensor.strength * grade.weight,
                ..sensor
            };
            let mut within = |margin| {
                nearest_edge(block, window.centre, sensor, margin, edges);
                lanes & sensed(block, window.centre, sensor, margin)
            };
            let far = within(margin);
            add(set, [if margin > 0.0 { within(0.0) } else { far }, far]);
        }
    }

    /// Gives an entity with no test of its own its parent's grades, and those of its senses that are not vague.
    #[inline]
    fn inherit(&mut self, classes: &Classes, (at, child): (usize, u64), (above, parent): (usize, u64)) {
        let vague = u64::from(classes.vagueness.senses.0) << self.grades;
        for set in (0..self.grades + SENSES).filter(|set| vague >> set & 1 == 0) {
            self.word_mut(at)[set] |= if self.word(above)[set] & parent == 0 { 0 } else { child };
        }
    }
}
