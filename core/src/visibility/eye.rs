//! A viewer at work: where it stands, and the rule for what it has in view.

use purview_soa::kernels::{Probe, Rect};
use purview_soa::{SparseMap, prefetch, prefetch_slice};
use smallvec::SmallVec;

use super::squares::Squares;
use super::{Findings, Guarded, Observer, Scene};
use crate::chunks::{Standing, is};
use crate::geometry::{Cell, Point, Pose, contains, distance_squared, overlap};
use crate::senses::TIERS;
use crate::workers::{Hit, List, Marks};
use crate::world::Spot;
use crate::{Config, Mask, Sense, Viewer};

/// A viewer in the coordinates of one anchor near it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub anchor: u32,
    pub pose: Pose,
    pub centre: Point,
    pub squares: Squares,
}

impl Window {
    /// Along the ground, to the centre of a chunk.
    #[inline]
    pub fn squared_distance_to(&self, cell: Cell, chunk_size: f32) -> f32 {
        let along = |axis: usize| (cell[axis] as f32 + 0.5) * chunk_size - self.centre[axis];
        along(0) * along(0) + along(1) * along(1)
    }
}

/// What follows from a viewer and the settings.
#[derive(Debug, Default)]
pub(crate) struct Lens {
    /// Half the side of each tier's square.
    pub halves: [f32; TIERS],
    /// The senses that it has.
    pub probes: SmallVec<[Probe; 1]>,
    /// The greatest of their radii, and of their strengths.
    pub radius: f32,
    pub strength: f32,
    /// A bit for each of its senses that walls block.
    pub blocked: u8,
    /// No chunk or wall farther than this matters.
    pub reach: f32,
}

#[derive(Debug)]
pub(crate) struct Eye {
    pub entity: u32,
    pub observer: Observer,
    /// The viewer's, unless the expand hook has replaced it.
    pub mask: Mask,
    /// Its map and its position there, as of the last tick.
    pub place: Option<(u32, Point)>,
    pub lens: Lens,
    /// Whether its windows were made through that.
    is_focused: bool,
    /// The blocks of blips in which it senses something.
    pub(super) hits: Vec<Hit>,
    /// While it is on patrol, how much any distance to a blip can have changed since that began. Otherwise infinite.
    pub(super) travel: f32,
    /// The travel up to which no block of the patrol needs a test.
    pub(super) due: f32,
    /// The beacons that it senses, with a flag on those that need no margin.
    pub(super) sensed: SparseMap,
    pub viewer: Viewer,
    /// By anchor.
    pub windows: SmallVec<[Window; 1]>,
}

impl Eye {
    pub fn new(entity: u32, observer: Observer, viewer: Viewer, config: &Config) -> Self {
        let (place, lens, hits, sensed, windows) = Default::default();
        let mut eye = Self {
            entity,
            observer,
            mask: viewer.mask(),
            place,
            lens,
            is_focused: false,
            hits,
            travel: f32::INFINITY,
            due: 0.0,
            sensed,
            viewer,
            windows,
        };
        eye.focus(viewer, config);
        eye
    }

    /// Takes on a viewer's ranges and senses, but not its mask. The next look finds the difference.
    pub fn focus(&mut self, viewer: Viewer, config: &Config) {
        let probe = |sense: Sense| Probe {
            sense: sense.index(),
            radius: viewer.radius(sense, config),
            strength: viewer.strength(sense),
        };
        let probes: SmallVec<_> =
            Sense::all().map(probe).filter(|probe| probe.radius > 0.0 && probe.strength > 0.0).collect();
        let greatest = |part: fn(&Probe) -> f32| probes.iter().map(part).fold(0.0, f32::max);
        let (radius, strength) = (greatest(|probe| probe.radius), greatest(|probe| probe.strength));
        let halves = viewer.ranges(config).map(|side| side * 0.5);
        let corner =
            if self.has_squares() { (halves[0] + config.margin) * std::f32::consts::SQRT_2 } else { 0.0 };
        let is_blocked = |probe: &&Probe| config.walls_block.contains(&Sense::at(probe.sense));
        let blocked = probes.iter().filter(is_blocked).fold(0, |bits, probe| bits | 1 << probe.sense);
        self.lens = Lens {
            halves,
            probes,
            radius,
            strength,
            blocked,
            reach: corner.max(radius + config.margin + config.peek),
        };
        self.viewer = viewer;
        self.is_focused = false;
        self.travel = f32::INFINITY;
    }

    /// Forgets what it saw, so that its next look finds everything in view anew.
    pub fn reset(&mut self, mask: Mask, config: &Config) {
        self.focus(self.viewer, config);
        self.mask = mask;
        self.windows.clear();
        self.hits.clear();
        self.sensed = SparseMap::default();
    }

    /// Starts loading what its next look will read first.
    #[inline]
    pub fn prefetch(&self, Scene { world, chunks, .. }: Scene<'_>) {
        prefetch(&world.placements[self.entity as usize]);
        world.tree.prefetch(self.entity);
        if self.has_squares() {
            prefetch(chunks.standing(self.entity));
        }
        if self.travel + chunks.stirred.drift > self.due {
            prefetch_slice(&self.hits);
        }
    }

    #[inline]
    fn has_squares(&self) -> bool {
        self.observer != Observer::Watcher
    }

    #[inline]
    pub fn window(&self, anchor: u32) -> Option<&Window> {
        match &self.windows[..] {
            [only] => Some(only).filter(|only| only.anchor == anchor),
            windows => {
                windows.binary_search_by_key(&anchor, |window| window.anchor).ok().map(|at| &windows[at])
            }
        }
    }

    /// Moves to where its entity is, and finds the suspects. `number` is its place among its observer's viewers. `backlog` has
    /// every cell in which something that it had in view is still waiting.
    pub fn look(
        &mut self,
        scene: Scene<'_>,
        hooks: &Guarded<'_>,
        number: usize,
        backlog: Rect,
        marks: &mut Marks,
        found: &mut Findings<'_>,
    ) {
        let offset = scene.world.up.swap(self.viewer.offset());
        let place = scene.world.true_position(self.entity);
        let place = place.map(|(map, at)| (map, [0, 1, 2].map(|axis| at[axis] + offset[axis])));
        let stirred = &scene.chunks.stirred;
        let stands = (std::mem::replace(&mut self.place, place) == place)
            & std::mem::replace(&mut self.is_focused, true)
            & !stirred.grids;
        let reads_chunks =
            self.has_squares() && (found.lists_covered_by(number) || !stirred.in_chunks.is_empty());
        let stride =
            if stands && !reads_chunks { 0.0 } else { self.move_windows(scene, number, backlog, found) };
        if scene.chunks.beacon_count > 0 || !self.hits.is_empty() {
            self.use_radar(scene, hooks, stride, marks, found);
        } else {
            self.travel = f32::INFINITY;
        }
    }

    /// Finds the suspects in its squares. Gives the farthest that it has moved in any window, or infinity if they are not the
    /// same windows.
    #[inline(never)]
    fn move_windows(
        &mut self,
        scene: Scene<'_>,
        number: usize,
        backlog: Rect,
        found: &mut Findings<'_>,
    ) -> f32 {
        let Scene { chunks, config, .. } = scene;
        let mut windows = List::new_in(found.suspects.bump());
        if let Some((map, point)) = self.place {
            let window = |anchor: u32, pose: Pose, centre: Point| {
                let squares = if self.has_squares() {
                    Squares::around(centre, &self.lens.halves, config)
                } else {
                    Squares::NONE
                };
                Window { anchor, pose, centre, squares }
            };
            windows.reserve(2);
            windows.push(window(map, Pose::IDENTITY, point));
            chunks.grids.near(map, point, self.lens.reach, |grid, pose| {
                windows.push(window(grid, pose, pose.inward(point)))
            });
            windows.sort_unstable_by_key(|window| window.anchor);
        }
        if self.has_squares() {
            self.compare_squares(scene, &windows, number, backlog, found);
        }
        if !self.windows.iter().map(|old| old.anchor).eq(windows.iter().map(|new| new.anchor)) {
            self.windows.clear();
            self.windows.extend_from_slice(&windows);
            return f32::INFINITY;
        }
        let moves = self
            .windows
            .iter_mut()
            .zip(&windows)
            .map(|(old, new)| distance_squared(std::mem::replace(old, *new).centre, new.centre));
        moves.fold(0.0, f32::max).sqrt()
    }

    /// Whether an entity is in view, audiences apart. `pocket` is the parent under which concealment does not count, and `held`
    /// says which entities get the margin.
    #[inline]
    pub fn sees(&self, scene: Scene<'_>, index: u32, pocket: u32, held: &impl Fn(u32) -> bool) -> bool {
        let standing = scene.chunks.standing(index);
        if !standing.is(is::LOCATED) || !self.mask.passes(standing.mask) {
            return false;
        }
        let Some(window) = self.window(standing.anchor) else { return false };
        // Its ancestors are in the same chunk and in earlier tiers, whose squares are no smaller.
        if standing.is_plain() {
            let (enter, stay) = window.squares.of(standing.tier());
            if contains(enter, standing.cell) || !contains(stay, standing.cell) {
                return contains(enter, standing.cell);
            }
        }
        let mut nested = scene.chunks.lineage(index).take_while(|(_, above)| above.is(is::LOCATED));
        nested.all(|(index, standing)| {
            !standing.is_concealed(pocket) && self.passes(scene, window, index, standing, held)
        })
    }

    /// Whether an entity meets its own test.
    #[inline]
    pub fn passes(
        &self,
        scene: Scene<'_>,
        window: &Window,
        index: u32,
        standing: &Standing,
        held: &impl Fn(u32) -> bool,
    ) -> bool {
        if standing.is(is::BEACON) {
            return self.sensed.get(index).is_some_and(|blip| blip.flags != 0 || held(index));
        }
        if standing.is(is::SENSED) || !self.has_squares() {
            return true;
        }
        let [x, y] = standing.cell;
        let cover: Rect = if standing.is(is::GUEST) { scene.chunks.covers[&index] } else { [x, y, x, y] };
        let (enter, stay) = window.squares.of(standing.tier());
        overlap(enter, &cover) || (overlap(stay, &cover) && held(index))
    }

    /// The farthest that it can hear an event.
    #[inline]
    pub fn earshot(&self, config: &Config) -> f32 {
        self.lens.radius.max(self.viewer.radius(Sense::SIGHT, config))
    }

    /// Whether it hears an event of this weight.
    pub fn hears(&self, scene: Scene<'_>, spot: &Spot, weight: f32) -> bool {
        let Some((map, point)) =
            self.place.filter(|&(map, _)| map == spot.map && self.mask.passes(spot.mask))
        else {
            return false;
        };
        let distance = distance_squared(spot.position, point);
        let within = |reach: f32| distance <= (weight * reach) * (weight * reach);
        let Some(signal) = spot.signal else { return within(self.viewer.radius(Sense::SIGHT, scene.config)) };
        self.lens.probes.iter().any(|probe| {
            let signal = signal.0[probe.sense];
            signal > 0.0
                && within(probe.radius.min(probe.strength * signal))
                && (self.lens.blocked >> probe.sense & 1 == 0
                    || self.wall_before(scene, map, spot.position).is_none())
        })
    }
}
