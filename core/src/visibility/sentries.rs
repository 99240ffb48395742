//! Viewers that belong to no session: watchers, and group viewers. Each keeps the set that it has in view.

use std::collections::hash_map::Entry;

use ahash::AHashMap;
use purview_soa::BitSet;

use super::{Eye, Findings, Guarded, Observer, Scene};
use crate::chunks::is;
use crate::geometry::{NO_CELLS, surroundings};
use crate::ids::NONE;
use crate::workers::{List, Scratch, Workers, locality};
use crate::{Config, Entity, Group, Viewer};

/// What a watcher senses. Each list is sorted by index.
#[derive(Clone, Copy, Debug)]
pub struct Watch<'a>(&'a Sentry);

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
        &self.0.seen
    }
}

#[derive(Debug)]
struct Sentry {
    /// Whether something has changed that no trigger follows.
    stale: bool,
    seen: Vec<Entity>,
    entered: Vec<Entity>,
    left: Vec<Entity>,
    eye: Eye,
    /// For a group: the suspects that stayed in view, and the events heard.
    stayed: Vec<u32>,
    heard: Vec<u32>,
}

impl Sentry {
    fn look(&mut self, scene: Scene<'_>, hooks: &Guarded<'_>, Scratch { arena, marks, .. }: &mut Scratch) {
        let mut found = Findings::new(arena, false);
        if std::mem::take(&mut self.stale) {
            self.eye.reset(self.eye.viewer.mask(), scene.config);
            found.suspects.extend(self.seen.iter().map(|entity| entity.index()));
        }
        self.eye.look(scene, hooks, 0, NO_CELLS, marks, &mut found);
        for tiers in found.opened.iter().chain(&found.closed) {
            tiers.members(scene.chunks).passing(self.eye.mask, |index| found.suspects.push(index));
        }
        self.entered.clear();
        self.left.clear();
        if !(found.suspects.is_empty() && found.stirred.is_empty()) {
            found.tidy();
            self.judge(scene, &found.suspects);
        }
        if self.eye.observer != Observer::Watcher {
            self.listen(scene);
        }
    }

    fn judge(&mut self, scene: Scene<'_>, suspects: &List<'_, u32>) {
        let watcher = self.eye.observer == Observer::Watcher;
        let held = |index: u32| self.seen.binary_search_by_key(&index, |entity| entity.index()).is_ok();
        for &index in suspects {
            let standing = scene.chunks.standing(index);
            let eligible = !watcher
                || (standing.is(is::BEACON) && !standing.is(is::LIMITED) && index != self.eye.entity);
            match (held(index), eligible && self.eye.sees(scene, index, NONE, &held)) {
                (false, true) => self.entered.push(scene.world.entity(index)),
                (true, false) => self.left.push(scene.world.entity(index)),
                (true, true) if !watcher => self.stayed.push(index),
                _ => {}
            }
        }
        let (mut left, mut entered) = (self.left.iter().peekable(), self.entered.iter().copied().peekable());
        let mut merged = List::with_capacity_in(self.seen.len() + self.entered.len(), suspects.bump());
        for &entity in self.seen.iter().filter(|&entity| left.next_if_eq(&entity).is_none()) {
            merged.extend(std::iter::from_fn(|| entered.next_if(|&other| other < entity)));
            merged.push(entity);
        }
        self.seen.clear();
        self.seen.extend(merged.iter().copied().chain(entered));
    }

    fn listen(&mut self, scene: Scene<'_>) {
        let (Some((_, point)), events) = (self.eye.place, &scene.world.events) else { return };
        events.discs.near(&[surroundings(point, self.eye.earshot(scene.config))], |at| {
            let event = &events.list[at];
            if event.must_be_heard()
                && event.spot.is_some_and(|spot| self.eye.hears(scene, &spot, event.weight))
            {
                self.heard.push(at as u32);
            }
        });
    }
}

/// Sentries in an order that suits the cache, findable by observer and entity.
#[derive(Debug, Default)]
struct Corps {
    list: Vec<Sentry>,
    places: AHashMap<(Observer, u32), usize>,
}

impl Corps {
    fn remove(&mut self, observer: Observer, entity: u32) -> Option<Sentry> {
        let at = self.places.remove(&(observer, entity))?;
        let sentry = self.list.swap_remove(at);
        if let Some(Sentry { eye, .. }) = self.list.get(at) {
            self.places.insert((eye.observer, eye.entity), at);
        }
        Some(sentry)
    }

    fn sort(&mut self, chunk_size: f32) {
        self.list.sort_unstable_by_key(|sentry| locality(sentry.eye.place, chunk_size));
        for (at, Sentry { eye, .. }) in self.list.iter().enumerate() {
            self.places.insert((eye.observer, eye.entity), at);
        }
    }
}

/// What one group's viewers have in view between them.
#[derive(Debug, Default)]
pub(crate) struct GroupSight {
    /// How many of them see each entity.
    counts: AHashMap<u32, u32>,
    /// The entities that members must look at again in this tick.
    pub suspects: Vec<u32>,
    pub heard: BitSet,
    pub hears_any: bool,
}

impl GroupSight {
    #[inline]
    pub fn sees(&self, index: u32) -> bool {
        self.counts.contains_key(&index)
    }

    pub fn is_blind(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn seen(&self) -> impl Iterator<Item = u32> + '_ {
        self.counts.keys().copied()
    }

    /// Counts one more viewer for each entity. Members need to hear of one only if it is the first, or it has been `touched`.
    fn gain(&mut self, entities: &[Entity], touched: &BitSet) {
        for index in entities.iter().map(|entity| entity.index()) {
            let count = self.counts.entry(index).or_default();
            *count += 1;
            if *count == 1 || touched.contains(index) {
                self.suspects.push(index);
            }
        }
    }

    fn lose(&mut self, entities: &[Entity]) {
        for index in entities.iter().map(|entity| entity.index()) {
            if let Entry::Occupied(mut count) = self.counts.entry(index) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                    self.suspects.push(index);
                }
            }
        }
    }
}

/// Each group's sight, by its index.
#[derive(Debug, Default)]
pub(crate) struct SharedSight(Vec<GroupSight>);

impl SharedSight {
    #[inline]
    pub fn of(&self, group: Group) -> &GroupSight {
        &self.0[group.index() as usize]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sentries {
    watchers: Corps,
    group_viewers: Corps,
    pub shared: SharedSight,
}

impl Sentries {
    fn corps(&mut self, observer: Observer) -> &mut Corps {
        if observer == Observer::Watcher { &mut self.watchers } else { &mut self.group_viewers }
    }

    pub fn add_group(&mut self, group: Group) {
        crate::world::put(&mut self.shared.0, group.index(), GroupSight::default());
    }

    /// Adds a sentry, or replaces its viewer.
    pub fn set(&mut self, observer: Observer, entity: u32, viewer: Viewer, config: &Config) {
        let Corps { list, places } = self.corps(observer);
        let at = *places.entry((observer, entity)).or_insert(list.len());
        if let Some(sentry) = list.get_mut(at) {
            sentry.stale |= sentry.eye.mask != viewer.mask();
            return sentry.eye.focus(viewer, config);
        }
        let (seen, entered, left, stayed, heard) = Default::default();
        list.push(Sentry {
            stale: false,
            seen,
            entered,
            left,
            eye: Eye::new(entity, observer, viewer, config),
            stayed,
            heard,
        });
    }

    pub fn remove(&mut self, observer: Observer, entity: u32) {
        if let (Some(sentry), Observer::Group(group)) =
            (self.corps(observer).remove(observer, entity), observer)
        {
            self.shared.0[group.index() as usize].lose(&sentry.seen);
        }
    }

    pub fn watcher(&self, entity: u32) -> Option<Watch<'_>> {
        self.watchers.places.get(&(Observer::Watcher, entity)).map(|&at| Watch(&self.watchers.list[at]))
    }

    pub fn watchers(&self) -> impl Iterator<Item = (u32, Watch<'_>)> {
        self.watchers.list.iter().map(|sentry| (sentry.eye.entity, Watch(sentry)))
    }

    pub fn make_stale(&mut self) {
        self.watchers
            .list
            .iter_mut()
            .chain(&mut self.group_viewers.list)
            .for_each(|sentry| sentry.stale = true);
    }

    pub fn sort(&mut self, chunk_size: f32) {
        self.watchers.sort(chunk_size);
        self.group_viewers.sort(chunk_size);
    }

    pub fn look(&mut self, scene: Scene<'_>, hooks: &Guarded<'_>, workers: &Workers) {
        for corps in [&mut self.watchers, &mut self.group_viewers] {
            let load = |sentry: &Sentry| sentry.eye.prefetch(scene);
            workers.each(&mut corps.list, &mut Vec::new(), load, |sentry, scratch, ()| {
                sentry.look(scene, hooks, scratch)
            });
        }
        let touched = &scene.chunks.stirred.touched;
        for sentry in &mut self.group_viewers.list {
            let Observer::Group(group) = sentry.eye.observer else { continue };
            let sight = &mut self.shared.0[group.index() as usize];
            sight.gain(&sentry.entered, touched);
            sight.lose(&sentry.left);
            sight.suspects.extend(sentry.stayed.drain(..).filter(|&index| touched.contains(index)));
            sight.hears_any |= !sentry.heard.is_empty();
            sentry.heard.drain(..).for_each(|event| sight.heard.insert(event));
        }
        for sight in &mut self.shared.0 {
            sight.suspects.sort_unstable();
            sight.suspects.dedup();
        }
    }

    pub fn end_tick(&mut self) {
        for sight in &mut self.shared.0 {
            sight.suspects.clear();
            sight.heard.clear();
            sight.hears_any = false;
        }
    }
}
