//! A viewer that belongs to no session: a watcher or a group viewer. It keeps the set that it has in view, for its own margin.

use bumpalo::Bump;
use purview_soa::ones;

use super::hooks::Guarded;
use super::perception::Perception;
use super::radar;
use super::scene::Scene;
use super::subscriptions::{PageSet, Subscriptions};
use super::view::{Filter, View};
use super::viewer::ActiveViewer;
use crate::chunks::{Chunk, is, word_and_bit};
use crate::ids::NONE;
use crate::workers::List;
use crate::{Entity, Observer, Senses};

/// What a watcher senses. Each list is sorted by index.
#[derive(Clone, Copy, Debug)]
pub struct Watch<'a>(pub(super) &'a Sensed);

impl<'a> Watch<'a> {
    /// What it began to sense in the last tick.
    pub fn entered(&self) -> &'a [Entity] {
        &self.0.entered
    }

    /// What it ceased to sense in the last tick, the despawned too.
    pub fn left(&self) -> &'a [Entity] {
        &self.0.left
    }

    /// All that it sensed in the last tick.
    pub fn current(&self) -> &'a [Entity] {
        &self.0.current
    }
}

#[derive(Debug, Default)]
pub(super) struct Sensed {
    current: Vec<Entity>,
    entered: Vec<Entity>,
    left: Vec<Entity>,
}

impl Sensed {
    /// Brings `current` up to date with the other two.
    fn merge(&mut self, arena: &Bump) {
        if self.entered.is_empty() && self.left.is_empty() {
            return;
        }
        self.entered.sort_unstable();
        self.left.sort_unstable();
        let (mut left, mut entered) = (self.left.iter().peekable(), self.entered.iter().copied().peekable());
        let before = arena.alloc_slice_copy(&self.current);
        self.current.clear();
        for &entity in before.iter().filter(|&entity| left.next_if_eq(&entity).is_none()) {
            self.current.extend(std::iter::from_fn(|| entered.next_if(|&other| other < entity)));
            self.current.push(entity);
        }
        self.current.extend(entered);
    }
}

#[derive(Debug)]
pub(super) struct SharedViewer {
    pub seen: Subscriptions<()>,
    pub viewer: ActiveViewer,
    /// For a watcher.
    pub sensed: Sensed,
    /// For a group viewer in this tick: the chunks in which its set has changed, whether it follows other chunks, the events
    /// that it hears with the sense of each, and those whose despawned source it would have in view.
    pub changed: Vec<PageSet>,
    pub has_moved: bool,
    pub heard: Vec<(u32, Senses)>,
    pub saw: Vec<u32>,
}

impl SharedViewer {
    pub fn new(viewer: ActiveViewer) -> Self {
        let (seen, sensed, changed, heard, saw) = Default::default();
        Self { seen, viewer, sensed, changed, has_moved: false, heard, saw }
    }

    pub fn update(&mut self, scene: Scene<'_>, hooks: &Guarded<'_>, arena: &Bump) {
        let allows = |sensing| hooks.allows(sensing);
        let filter: Filter<'_> = hooks.filters().then_some(&allows);
        self.sensed.entered.clear();
        self.sensed.left.clear();
        self.changed.clear();
        self.heard.clear();
        self.saw.clear();
        if self.viewer.observer != Observer::Watcher && scene.world.classes.are_graded() {
            self.seen.reserve_planes(Perception::planes(&scene.world.classes));
        }
        self.follow(scene, filter, arena);
        self.test_stale_chunks(scene, filter, arena);
        if self.viewer.observer == Observer::Watcher {
            self.sensed.merge(arena);
        } else if !scene.world.events.list.is_empty() {
            self.listen(scene, filter, arena);
        }
    }

    /// Brings its subscriptions up to date with where it and the entities are.
    fn follow(&mut self, scene: Scene<'_>, filter: Filter<'_>, arena: &Bump) {
        let (Scene { world, chunks, .. }, is_watcher) = (scene, self.viewer.observer == Observer::Watcher);
        let departed = self.seen.take_departures(chunks, arena);
        self.has_moved = self.viewer.advance(scene, filter.is_some(), &mut self.seen.pages, arena);
        radar::spend_clearances(scene, &self.viewer, &mut self.seen);
        if self.has_moved || chunks.changes.lattice || self.seen.outgrown {
            let mut wanted = List::with_capacity_in(8, arena);
            self.viewer.list_chunks(scene, &mut wanted);
            self.has_moved = self.seen.change(chunks, &mut wanted, |number, held, _, _| {
                let chunk = chunks.get(number);
                if is_watcher {
                    (0..)
                        .zip(held)
                        .for_each(|(at, &bits)| list(scene, chunk, at, bits, &mut self.sensed.left));
                } else if held.iter().any(|&bits| bits != 0) {
                    self.changed
                        .push(PageSet::of(chunks.lattice.page(chunk.site.place), chunk.site.place.bit()));
                }
            });
        }
        for departed in &departed {
            if self.seen.put_back(departed).is_none() && is_watcher {
                self.sensed.left.push(world.entity(departed.departure.index));
            }
        }
    }

    fn test_stale_chunks(&mut self, scene: Scene<'_>, filter: Filter<'_>, arena: &Bump) {
        let Self { seen, viewer, sensed, changed, .. } = self;
        let (view, mut now) = (View { scene, viewer, container: NONE, filter }, List::new_in(arena));
        for at in seen.take_stale(scene.chunks, arena) {
            let subscription = seen.list[at];
            let chunk = scene.chunks.get(subscription.chunk);
            now.resize(chunk.words.len(), 0);
            let mut differs = false;
            if seen.planes.count() == 0 {
                seen.clearances[at] = view
                    .test(chunk, &seen.held[subscription.words()], &mut now, arena)
                    .unwrap_or_else(|| {
                        now.fill(0);
                        f32::INFINITY
                    });
            } else {
                differs = perceive(&view, seen, at, &mut now, arena);
            }
            let before = &mut seen.held[subscription.words()];
            let is_watcher = viewer.observer == Observer::Watcher;
            if is_watcher {
                keep_watched(scene, viewer.entity, subscription.chunk, &mut now);
            }
            for (at, (before, &now)) in
                before.iter_mut().zip(&now).enumerate().filter(|(_, (before, now))| **before != **now)
            {
                if is_watcher {
                    list(scene, chunk, at, now & !*before, &mut sensed.entered);
                    list(scene, chunk, at, *before & !now, &mut sensed.left);
                }
                (*before, differs) = (now, true);
            }
            let page = &mut seen.pages[subscription.page()];
            // What has come into view has the margin from the next tick, which may show what is under it, or let other senses find it.
            if differs && scene.config.margin > 0.0 && (chunk.has_nested() || seen.planes.count() != 0) {
                page.stale |= subscription.bit();
            }
            if differs && !is_watcher {
                changed.push(PageSet { chunks: subscription.bit(), ..page.set });
            }
        }
    }

    fn listen(&mut self, scene: Scene<'_>, filter: Filter<'_>, arena: &Bump) {
        let (view, index) =
            (View { scene, viewer: &self.viewer, container: NONE, filter }, &scene.log.events);
        index.discs.near(view.surroundings().as_slice(), |at| {
            let (event, number) = (&scene.world.events.list[at], at as u32);
            let heard = event
                .emitter
                .filter(|_| event.must_be_heard())
                .map_or(Senses::NONE, |emitter| view.hears(&emitter, event.weight));
            self.heard.extend((heard != Senses::NONE).then_some((number, heard)));
            if index.despawned_source(number).is_some_and(|source| view.has_despawned(source, arena)) {
                self.saw.push(number);
            }
        });
    }
}

/// Sets `in_view` for one subscription, and stores how a viewer has each entity there. Tells whether that is news.
fn perceive(
    view: &View<'_>,
    seen: &mut Subscriptions<()>,
    at: usize,
    in_view: &mut [u64],
    arena: &Bump,
) -> bool {
    let (subscription, classes) = (seen.list[at], &view.scene.world.classes);
    let now = Perception::of(
        view,
        view.scene.chunks.get(subscription.chunk),
        seen.perceived(classes, subscription),
        arena,
    );
    let now = now.unwrap_or_else(|| Perception::none(classes, in_view.len(), arena));
    let old = &*arena.alloc_slice_copy(seen.planes.of(subscription.words()));
    now.copy_in_view(in_view);
    for (at, word) in subscription.words().enumerate() {
        now.store(classes, (at, in_view[at]), seen.planes.word_mut(word));
    }
    let new = seen.planes.of(subscription.words());
    let (differs, is_graded) = (old != new, new.iter().any(|&bits| bits != 0));
    seen.clearances[at] = now.clearance;
    seen.set_graded(subscription, is_graded);
    differs
}

/// Keeps of a set the entities that a watcher reports: those with a signal and no audience, but for its own.
fn keep_watched(scene: Scene<'_>, watcher: u32, number: u32, set: &mut [u64]) {
    let (chunk, own) = (scene.chunks.get(number), scene.chunks.derived(watcher));
    chunk.words.iter().zip(&mut *set).for_each(|(word, bits)| *bits &= word.signals & !word.limited);
    if own.chunk == number && own.is(is::SIGNAL) {
        let (at, bit) = word_and_bit(own.address.slot);
        set[at] &= !bit;
    }
}

/// Adds the entities in some slots of a chunk's word.
fn list(scene: Scene<'_>, chunk: &Chunk, word: usize, bits: u64, entities: &mut Vec<Entity>) {
    entities.extend(ones(bits).map(|bit| scene.world.entity(chunk.members[word * 64 + bit].index())));
}
