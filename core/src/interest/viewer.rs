//! A viewer in the world: where it stands, which chunks it needs, and in which of them its view may have changed.

use bumpalo::Bump;
use purview_soa::prefetch;
use smallvec::SmallVec;

use super::scene::Scene;
use super::subscriptions::{PageSet, SubscribedPage};
use super::window::{Ranges, Window};
use crate::geometry::{NO_CELLS, Point, Pose};
use crate::workers::List;
use crate::{Config, Mask, Observer, Viewer};

#[derive(Debug)]
pub(crate) struct ActiveViewer {
    pub entity: u32,
    pub observer: Observer,
    /// That of its settings, unless the expand hook has replaced it.
    pub mask: Mask,
    /// Its map and its position there, as of the last tick.
    pub place: Option<(u32, Point)>,
    pub ranges: Ranges,
    /// One for its map and one for each grid near it, by anchor.
    pub windows: SmallVec<[Window; 1]>,
    pub settings: Viewer,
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
            ranges: Ranges::new(&settings, observer != Observer::Watcher, config),
            windows: SmallVec::new(),
            settings,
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

    #[inline]
    pub fn window(&self, anchor: u32) -> Option<&Window> {
        match &self.windows[..] {
            [only] => Some(only).filter(|only| only.anchor == anchor),
            windows => {
                windows.binary_search_by_key(&anchor, |window| window.anchor).ok().map(|at| &windows[at])
            }
        }
    }

    /// Moves to where its entity is, and makes stale the chunks in which it may see otherwise than in the last tick. Tells
    /// whether it may need other [chunks](Self::list_chunks).
    #[inline]
    pub fn advance(
        &mut self,
        scene: Scene<'_>,
        is_filtered: bool,
        pages: &mut [SubscribedPage],
        arena: &Bump,
    ) -> bool {
        let Scene { world, chunks, config, .. } = scene;
        let offset = world.up.swap(self.settings.offset());
        let place = world
            .true_position(self.entity)
            .map(|(map, at)| (map, [0, 1, 2].map(|axis| at[axis] + offset[axis])));
        let walls_changed = world.dirty.walls || (chunks.changes.grids && !world.walls.is_empty());
        let retest = Retest {
            all: std::mem::take(&mut self.is_new),
            signals: walls_changed | is_filtered | std::mem::replace(&mut self.was_filtered, is_filtered),
        };
        if std::mem::replace(&mut self.place, place) == place && !retest.all && !chunks.changes.grids {
            self.windows.iter().for_each(|window| retest.signals_in(scene, window, window, pages));
            return false;
        }

        let mut windows = List::with_capacity_in(2, arena);
        if let Some((map, point)) = place {
            windows.push(Window::new(map, Pose::IDENTITY, point, &self.ranges, config));
            chunks.grids.near(map, point, self.ranges.reach, |grid, pose| {
                windows.push(Window::new(grid, pose, pose.inward(point), &self.ranges, config));
            });
            windows.sort_unstable_by_key(|window| window.anchor);
        }
        let mut differs = retest.all;
        for new in &windows {
            differs |= retest.between(scene, self.window(new.anchor).unwrap_or(&Window::NONE), new, pages);
        }
        for old in &self.windows {
            if windows.binary_search_by_key(&old.anchor, |new| new.anchor).is_err() {
                differs |= retest.between(scene, old, &Window { anchor: old.anchor, ..Window::NONE }, pages);
            }
        }
        self.windows.clear();
        self.windows.extend_from_slice(&windows);
        differs
    }

    /// Adds the chunks in which it could have anything in view.
    #[inline]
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
                let chunks = within(page.all, square)
                    | within(page.with_signals, sensed)
                    | within(page.with_extents, widened);
                sets.extend((chunks != 0).then(|| PageSet::of(page, chunks)));
            });
        }
    }
}

/// What a viewer must test again, whether or not it has moved.
#[derive(Clone, Copy)]
struct Retest {
    all: bool,
    signals: bool,
}

impl Retest {
    /// Makes stale what may differ between two windows on one anchor. Tells whether they cover other cells.
    #[inline]
    fn between(self, scene: Scene<'_>, old: &Window, new: &Window, pages: &mut [SubscribedPage]) -> bool {
        self.signals_in(scene, old, new, pages);
        if old.squares == new.squares && !self.all {
            return old.sensed != new.sensed;
        }
        for SubscribedPage { set, stale, .. } in
            pages.iter_mut().filter(|page| page.set.key.anchor == new.anchor)
        {
            let (within, page) =
                (|rect| set.key.within(rect), &scene.chunks.lattice.pages[set.number as usize]);
            let steady =
                if self.all { 0 } else { within(old.squares.innermost()) & within(new.squares.innermost()) };
            *stale |= (within(old.squares.outermost()) | within(new.squares.outermost()) | page.with_extents)
                & !steady;
        }
        true
    }

    #[inline]
    fn signals_in(self, scene: Scene<'_>, old: &Window, new: &Window, pages: &mut [SubscribedPage]) {
        let all = self.all
            | self.signals
            | (old.centre != new.centre)
            | (old.anchor != new.anchor)
            | (old.sensed != new.sensed);
        for SubscribedPage { set, stale, .. } in
            pages.iter_mut().filter(|page| page.set.key.anchor == new.anchor)
        {
            let page = &scene.chunks.lattice.pages[set.number as usize];
            let changed = if all { page.with_signals } else { page.signals_changed };
            if changed != 0 {
                *stale |= changed & (set.key.within(old.sensed) | set.key.within(new.sensed));
            }
        }
    }
}
