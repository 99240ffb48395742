//! A viewer in the world: where it stands, which chunks it needs, and in which of them its view may have changed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bumpalo::Bump;
use purview_soa::kernels::LANES;
use purview_soa::prefetch;
use smallvec::SmallVec;

use super::occluders::Occluders;
use super::scene::Scene;
use super::subscriptions::{PageSet, SubscribedPage};
use super::window::{Ranges, Squares, Window};
use crate::chunks::Chunk;
use crate::geometry::{LEAST_TRAVEL, NO_CELLS, Point, travel};
use crate::ids::NONE;
use crate::pose::Pose;
use crate::workers::List;
use crate::world::Boxes;
use crate::{Config, Mask, Observer, Viewer};

#[derive(Debug)]
pub(crate) struct ActiveViewer {
    pub entity: u32,
    pub observer: Observer,
    /// That of its settings, unless the expand hook has replaced it.
    pub mask: Mask,
    /// Its map and its position there, as of the last tick.
    pub place: Option<(u32, Point)>,
    /// The map or the grid that it is on, in a world that uses heights.
    pub anchor: u32,
    pub ranges: Ranges,
    /// One for its map and one for each grid near it, by anchor.
    pub windows: SmallVec<[Window; 1]>,
    pub settings: Viewer,
    /// A view is tested through a shared reference. Only one thread does that in a tick, so nothing waits for this.
    occluders: Option<Box<Mutex<Occluders>>>,
    /// Whether it has been configured since its windows were made.
    is_new: bool,
    /// Whether the last tick had a filter hook.
    was_filtered: bool,
}

impl ActiveViewer {
    pub fn new(entity: u32, observer: Observer, settings: Viewer, config: &Config) -> Self {
        Self {
            entity,
            observer,
            mask: settings.mask(),
            place: None,
            anchor: NONE,
            ranges: Ranges::new(&settings, observer != Observer::Watcher, config),
            windows: SmallVec::new(),
            settings,
            occluders: None,
            is_new: true,
            was_filtered: false,
        }
    }

    /// Takes on a viewer's ranges and senses, but not its mask.
    pub fn configure(&mut self, settings: Viewer, config: &Config) {
        self.ranges = Ranges::new(&settings, self.observer != Observer::Watcher, config);
        (self.settings, self.is_new) = (settings, true);
    }

    #[inline]
    pub fn prefetch(&self, scene: Scene<'_>) {
        prefetch(&scene.world.placements[self.entity as usize]);
    }

    /// Its occluders, open at a chunk, or `None` in a world with no boxes.
    pub(super) fn occluders(&self, chunk: &Chunk, boxes: &Boxes) -> Option<MutexGuard<'_, Occluders>> {
        let mut occluders = self.occluders.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        occluders.open(chunk.site.place.0, chunk.signals.blocks.len() * LANES, boxes);
        Some(occluders)
    }

    pub fn window(&self, anchor: u32) -> Option<&Window> {
        match &self.windows[..] {
            [only] => Some(only).filter(|only| only.anchor == anchor),
            windows => {
                windows.binary_search_by_key(&anchor, |window| window.anchor).ok().map(|at| &windows[at])
            }
        }
    }

    /// Moves to where its entity is, and makes stale the chunks that its squares have moved over, and those whose signals a
    /// wall or the filter hook may hide otherwise. Tells whether it may need other [chunks](Self::list_chunks).
    pub fn advance(
        &mut self,
        scene: Scene<'_>,
        is_filtered: bool,
        pages: &mut [SubscribedPage],
        arena: &Bump,
    ) -> bool {
        let Scene { world, chunks, config, .. } = scene;
        let offset = world.up.swap_axes(self.settings.offset());
        let place = world
            .true_position(self.entity)
            .map(|(map, at)| (map, [0, 1, 2].map(|axis| at[axis] + offset[axis])));
        let (is_new, was_filtered) =
            (std::mem::take(&mut self.is_new), std::mem::replace(&mut self.was_filtered, is_filtered));
        let anchor = if world.uses_heights { chunks.derived(self.entity).anchor } else { NONE };
        let has_boarded = std::mem::replace(&mut self.anchor, anchor) != anchor;
        let walls_changed = world.dirty.walls || (has_boarded && world.has_walls());
        if !world.boxes.is_empty() {
            self.occluders
                .get_or_insert_default()
                .get_mut()
                .unwrap_or_else(PoisonError::into_inner)
                .begin_tick();
        }
        let has_moved = std::mem::replace(&mut self.place, place) != place || is_new;
        let obstacles_changed = (walls_changed && self.ranges.blocked != 0) || is_filtered || was_filtered;
        if obstacles_changed {
            for SubscribedPage { set, stale, .. } in &mut *pages {
                let sensed = self.window(set.key.anchor).map_or(0, |window| set.key.within(window.sensed));
                *stale |= chunks.lattice.pages[set.number as usize].with_signals & sensed;
            }
        }
        if !has_moved && !chunks.changes.grids {
            self.windows.iter_mut().for_each(|window| window.travel = 0.0);
            return false;
        }

        let mut windows = List::with_capacity_in(2, arena);
        if let Some((map, point)) = place {
            windows.push(Window::new(
                (map, chunks.lattice.strongest_signal(map)),
                Pose::IDENTITY,
                point,
                &self.ranges,
                config,
            ));
            chunks.grids.near(map, point, [self.ranges.reach, self.ranges.oriented_reach], |grid| {
                windows.push(Window::new(
                    (grid.index, grid.signal),
                    grid.pose,
                    grid.pose.inward(point),
                    &self.ranges,
                    config,
                ));
            });
        }
        let mut differs = is_new;
        if !matches!((&self.windows[..], &windows[..]), ([old], [new]) if old.anchor == new.anchor) {
            windows.sort_unstable_by_key(|window| window.anchor);
            for old in self
                .windows
                .iter()
                .filter(|old| windows.binary_search_by_key(&old.anchor, |new| new.anchor).is_err())
            {
                differs |=
                    mark_difference(scene, old, &Window { anchor: old.anchor, ..Window::NONE }, true, pages);
            }
        }
        for new in &mut windows {
            let old = self.window(new.anchor).unwrap_or(&Window::NONE);
            // A line of sight crosses other anchors too, so any move of a grid counts, and one that rounding hides on this anchor.
            new.travel = travel(old.centre, new.centre)
                + if has_moved || world.has_walls() { LEAST_TRAVEL } else { 0.0 };
            differs |= mark_difference(scene, old, new, is_new, pages);
            for grade in &world.classes.grades {
                let squares = [old, new]
                    .map(|window| Squares::scaled(window.centre, &self.ranges, grade.weight, config));
                if let [Some(before), Some(after)] = squares
                    && before != after
                {
                    mark_squares(scene, new.anchor, [before, after], pages);
                }
            }
        }
        self.windows.clear();
        self.windows.extend_from_slice(&windows);
        differs
    }

    /// Adds the chunks in which it could have anything in view.
    pub fn list_chunks(&self, scene: Scene<'_>, sets: &mut List<'_, PageSet>) {
        let lattice = &scene.chunks.lattice;
        for &Window { anchor, sensed, ref squares, .. } in &self.windows {
            let Some(directory) = lattice.directory(anchor) else { continue };
            let (square, by) = (squares.outermost(), directory.extent);
            let widened = if square == NO_CELLS {
                square
            } else {
                [square[0] - by, square[1] - by, square[2] + by, square[3] + by]
            };
            let outer = if square == NO_CELLS { sensed } else { crate::geometry::union(sensed, widened) };
            lattice.pages_in(directory, outer, |page| {
                let within = |among: u64, rect| if among == 0 { 0 } else { among & page.key.within(rect) };
                let chunks = within(page.all, squares.stay[1])
                    | within(page.with_priority, square)
                    | within(page.with_signals, sensed)
                    | within(page.with_extents, widened);
                sets.extend((chunks != 0).then(|| PageSet::of(page, chunks)));
            });
        }
    }
}

/// Makes stale the chunks of an anchor that have anything in either of two squares.
fn mark_squares(scene: Scene<'_>, anchor: u32, squares: [Squares; 2], pages: &mut [SubscribedPage]) {
    for SubscribedPage { set, stale, .. } in pages.iter_mut().filter(|page| page.set.key.anchor == anchor) {
        let [before, after] = squares.map(|squares| set.key.within(squares.outermost()));
        *stale |= before | after | scene.chunks.lattice.pages[set.number as usize].with_extents;
    }
}

/// Makes stale the chunks that two windows on one anchor cover otherwise, or with `all` every chunk that either covers. Tells
/// whether they cover other cells.
fn mark_difference(
    scene: Scene<'_>,
    old: &Window,
    new: &Window,
    all: bool,
    pages: &mut [SubscribedPage],
) -> bool {
    let squares_differ = all || old.squares != new.squares;
    let (cells_differ, heights_differ) =
        (squares_differ || old.sensed != new.sensed, old.heights != new.heights);
    if !cells_differ && !heights_differ {
        return false;
    }
    let first = pages.partition_point(|page| page.set.key.anchor < new.anchor);
    for SubscribedPage { set, stale, .. } in
        pages[first..].iter_mut().take_while(|page| page.set.key.anchor == new.anchor)
    {
        let (within, page) = (|rect| set.key.within(rect), &scene.chunks.lattice.pages[set.number as usize]);
        let kept = |old, new| if all { 0 } else { within(old) & within(new) };
        *stale |=
            page.with_signals & (within(old.sensed) | within(new.sensed)) & !kept(old.sensed, new.sensed);
        if squares_differ || heights_differ {
            let either =
                within(old.squares.outermost()) | within(new.squares.outermost()) | page.with_extents;
            *stale |= either
                & if heights_differ {
                    u64::MAX
                } else {
                    !kept(old.squares.innermost(), new.squares.innermost())
                };
        }
    }
    cells_differ
}
