//! When each entity last moved as far as each vague sense can tell. A move within a step is no change to that sense.

use purview_soa::BitSet;

use crate::Sense;
use crate::geometry::Point;
use crate::ids::Stamp;
use crate::world::World;

#[derive(Debug, Default)]
pub(crate) struct VagueMoves {
    /// The entities that have a signal for a vague sense. No other has its places kept.
    followed: BitSet,
    /// Those that have changed their place for any of them in this tick.
    pub moved: BitSet,
    /// For each vague sense, by entity: its place, and since when it has had that.
    places: Vec<(Sense, Vec<(Point, Stamp)>)>,
    indices: Vec<u32>,
}

impl VagueMoves {
    pub(super) fn update(&mut self, world: &World) {
        let (vagueness, dirty) = (&world.classes.vagueness, &world.dirty);
        if self.places.is_empty() {
            self.places.extend(vagueness.senses.iter().map(|sense| (sense, Vec::new())));
        }
        if self.places.is_empty() {
            return;
        }
        self.moved.clear();
        for index in dirty.signals.iter().chain(dirty.edited.iter()) {
            if world
                .signal(index)
                .is_some_and(|signal| vagueness.senses.iter().any(|sense| signal.radius(sense) > 0.0))
            {
                self.followed.insert(index);
                self.indices.push(index);
            } else {
                self.followed.remove(index);
            }
        }
        dirty.moved.list_within(|word| self.followed.word(word), &mut self.indices);
        for (sense, places) in &mut self.places {
            world.extend(places, ([0.0; 3], 0));
            for &index in &self.indices {
                let place = vagueness.place(*sense, world.position(index));
                if places[index as usize].0 != place {
                    places[index as usize] = (place, world.now);
                    self.moved.insert(index);
                }
            }
        }
        self.indices.clear();
    }

    /// Where a vague sense has an entity that it finds, and since when.
    #[inline]
    pub fn get(&self, sense: Sense, index: u32) -> (Point, Stamp) {
        let places = self.places.iter().find(|&&(other, _)| other == sense);
        places.map_or(([0.0; 3], 0), |(_, places)| places[index as usize])
    }

    pub(super) fn reset_stamps(&mut self) {
        self.places.iter_mut().flat_map(|(_, places)| places).for_each(|(_, stamp)| *stamp = 0);
    }
}
