//! How a viewer has the members of a chunk in view: by which senses, and near enough for which grades.
//!
//! It makes the tests of [`View`] once for each sense, and again for each grade with the squares and the reach scaled by its weight.

use bumpalo::Bump;
use purview_soa::kernels::{SENSES, Sensor};

use super::view::{Probe, View};
use super::window::{Squares, Window};
use crate::Sense;
use crate::access::Classes;
use crate::chunks::{Chunk, word_and_bit};

/// Sets of one chunk's slots: one for each grade, one for each sense, and last those that are in view.
pub(crate) struct Perception<'a> {
    sets: &'a mut [u64],
    words: usize,
    grades: usize,
    /// The [clearance](super::radar) of it all.
    pub clearance: f32,
}

impl<'a> Perception<'a> {
    /// How many [planes](super::planes) it takes to keep one.
    #[inline]
    pub fn planes(classes: &Classes) -> usize {
        classes.grades.len() + SENSES
    }

    /// That of a viewer with nothing in view.
    #[inline]
    pub fn none(words: usize, grades: usize, arena: &'a Bump) -> Self {
        let sets = arena.alloc_slice_fill_copy((grades + SENSES + 1) * words, 0);
        Self { sets, words, grades, clearance: f32::INFINITY }
    }

    /// One that has some entities by every sense, and has no grades.
    pub fn by_every_sense(held: &[u64], arena: &'a Bump) -> Self {
        let all = Self::none(held.len(), 0, arena);
        all.sets.chunks_exact_mut(held.len()).for_each(|set| set.copy_from_slice(held));
        all
    }

    /// Takes back what was [stored](Self::store) of the `held` entities. Unless senses are reported, it has them by all.
    #[inline]
    pub fn load(classes: &Classes, planes: &[u64], held: &[u64], arena: &'a Bump) -> Self {
        let (words, grades) = (held.len(), classes.grades.len());
        let all = Self::none(words, grades, arena);
        let stored = grades + if classes.reports_senses { SENSES } else { 0 };
        for (at, &held) in held.iter().enumerate() {
            for set in 0..grades + SENSES + 1 {
                let bits = if set < stored { planes[set * words + at] } else { u64::MAX };
                all.sets[set * words + at] = held & if set == grades && set < stored { !bits } else { bits };
            }
        }
        all
    }

    /// Sight is stored inverted among the `wanted` entities, so one that is merely seen has no bit in any plane.
    #[inline]
    pub fn store(&self, classes: &Classes, wanted: impl Fn(usize) -> u64, planes: &mut [u64]) {
        let length = (self.grades + if classes.reports_senses { SENSES } else { 0 }) * self.words;
        planes[..length].copy_from_slice(&self.sets[..length]);
        let sight = planes[self.grades * self.words..length].iter_mut().take(self.words);
        sight.enumerate().for_each(|(at, bits)| *bits ^= wanted(at));
    }

    #[inline]
    pub fn grade(&self, grade: usize) -> &[u64] {
        &self.sets[grade * self.words..][..self.words]
    }

    #[inline]
    pub fn sense(&self, sense: usize) -> &[u64] {
        self.grade(self.grades + sense)
    }

    #[inline]
    pub fn in_view(&self) -> &[u64] {
        self.sense(SENSES)
    }

    #[inline]
    fn set_mut(&mut self, set: usize) -> &mut [u64] {
        &mut self.sets[set * self.words..][..self.words]
    }

    /// Of one word, the slots that a sense which is not vague finds.
    #[inline]
    pub fn exact(&self, classes: &Classes, at: usize) -> u64 {
        let senses = (0..SENSES).filter(|sense| classes.vagueness.senses.0 >> sense & 1 == 0);
        senses.fold(0, |any, sense| any | self.sets[(self.grades + sense) * self.words + at])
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
        for set in self.sets.chunks_exact_mut(self.words) {
            set.iter_mut().zip(kept).for_each(|(bits, kept)| *bits &= kept);
        }
    }

    /// That of a viewer. An entity takes each test with the margin if it passed that test `before`.
    pub fn of(view: &View<'_>, chunk: &Chunk, before: &Perception<'_>, arena: &'a Bump) -> Option<Self> {
        let window = view.viewer.window(chunk.site.anchor)?;
        let mut all = Self::of_each(view, window, chunk, before, arena)?;
        let (classes, in_view) = (&view.scene.world.classes, arena.alloc_slice_copy(all.in_view()));
        if view.viewer.ranges.has_vague && chunk.has_nested() {
            for ((child, bit), (at, parent)) in
                chunk.nested().map(|(child, parent)| (word_and_bit(child), word_and_bit(parent)))
            {
                in_view[child] &= if (chunk.words[at].carried | all.exact(classes, at)) & parent == 0 {
                    !bit
                } else {
                    u64::MAX
                };
            }
        }
        view.apply_other_tests(chunk, in_view);
        all.keep(in_view);
        let scratch = in_view;
        (0..all.grades)
            .for_each(|grade| all.add_grade(view, (window, chunk), grade, before.grade(grade), scratch));
        if chunk.has_nested() {
            all.pass_down(classes, chunk);
        }
        Some(all)
    }

    /// Its senses by each entity's own test, before masks, concealment and ancestors.
    #[inline]
    pub fn of_each(
        view: &View<'_>,
        window: &Window,
        chunk: &Chunk,
        before: &Perception<'_>,
        arena: &'a Bump,
    ) -> Option<Self> {
        let (tiers, may_sense) = view.reach_into(window, chunk)?;
        let (mut all, first) = (Self::none(before.words, before.grades, arena), before.grades);
        View::test_squares(
            (&window.squares, tiers, window.heights),
            chunk,
            before.sense(0),
            all.set_mut(first),
        );
        all.set_mut(first).iter_mut().zip(&chunk.words).for_each(|(bits, word)| *bits &= !word.carried);
        for sensor in view.viewer.ranges.sensors.iter().take_while(|_| may_sense) {
            let (probe, held) = (view.probe(sensor, true), before.sense(sensor.sense));
            all.clearance =
                view.sense(window, chunk, probe, held, all.set_mut(first + sensor.sense)).min(all.clearance);
        }
        for (at, word) in chunk.words.iter().enumerate() {
            all.set_mut(first + SENSES)[at] =
                (0..SENSES).fold(word.carried, |any, sense| any | all.sense(sense)[at]);
        }
        Some(all)
    }

    /// Finds those of the entities that it senses which are near enough for a grade. The `held` ones get the margin.
    #[inline]
    fn add_grade(
        &mut self,
        view: &View<'_>,
        (window, chunk): (&Window, &Chunk),
        grade: usize,
        held: &[u64],
        near: &mut [u64],
    ) {
        let (ranges, words) = (&view.viewer.ranges, self.words);
        let crate::access::Grade { weight, senses, .. } = view.scene.world.classes.grades[grade];
        let (grades, sensed) = self.sets.split_at_mut(self.grades * words);
        let mut add = |sense: usize, near: &[u64]| {
            let all = grades[grade * words..].iter_mut().zip(&sensed[sense * words..]).zip(near);
            all.for_each(|((bits, sensed), near)| *bits |= sensed & near);
        };
        if let Some(squares) = Squares::scaled(window.centre, ranges, weight, view.scene.config)
            .filter(|_| senses.contains(Sense::SIGHT))
        {
            View::test_squares((&squares, squares.tiers(chunk.site.cell), None), chunk, held, near);
            add(0, near);
        }
        for &Sensor { sense, radius, strength } in
            ranges.sensors.iter().filter(|sensor| senses.contains(Sense::at(sensor.sense)))
        {
            if sensed[sense * words..]
                .iter()
                .zip(&chunk.words)
                .any(|(sensed, word)| sensed & word.signals != 0)
            {
                let sensor = Sensor { sense, radius: radius * weight, strength: strength * weight };
                near.fill(0);
                let probe: Probe<'_> = view.probe(&sensor, false);
                self.clearance = view.sense(window, chunk, probe, held, near).min(self.clearance);
                add(sense, near);
            }
        }
    }

    /// Gives each entity with no test of its own its parent's grades, and those of its senses that are not vague.
    fn pass_down(&mut self, classes: &Classes, chunk: &Chunk) {
        let (vague, sets) = (u64::from(classes.vagueness.senses.0) << self.grades, self.grades + SENSES);
        for ((child, bit), (at, parent)) in
            chunk.nested().map(|(child, parent)| (word_and_bit(child), word_and_bit(parent)))
        {
            if chunk.words[child].carried & self.in_view()[child] & bit != 0 {
                for set in (0..sets).filter(|set| vague >> set & 1 == 0).map(|set| set * self.words) {
                    self.sets[set + child] |= if self.sets[set + at] & parent == 0 { 0 } else { bit };
                }
            }
        }
    }
}
