//! The tables of watchers, of group viewers and of groups.

use ahash::AHashMap;

use super::groups::{GroupView, Groups};
use super::hooks::Guarded;
use super::scene::Scene;
use super::shared::{SharedViewer, Watch};
use super::viewer::ActiveViewer;
use crate::chunks::Address;
use crate::column::put;
use crate::workers::{Scratch, Workers, locality};
use crate::{Config, Group, Observer, Viewer};

/// Viewers in an order that suits the cache, findable by observer and entity.
#[derive(Debug, Default)]
struct Table {
    list: Vec<SharedViewer>,
    positions: AHashMap<(Observer, u32), usize>,
    /// Whether any has come, gone or changed its position since the last tick.
    is_reordered: bool,
}

impl Table {
    fn sort(&mut self, chunk_size: f32) {
        self.list.sort_unstable_by_key(|shared| locality(shared.viewer.place, chunk_size));
        for (at, SharedViewer { viewer, .. }) in self.list.iter().enumerate() {
            self.positions.insert((viewer.observer, viewer.entity), at);
        }
        self.is_reordered = true;
    }
}

#[derive(Debug, Default)]
pub(crate) struct SharedViewers {
    watchers: Table,
    group_viewers: Table,
    pub groups: Groups,
}

impl SharedViewers {
    fn table(&mut self, observer: Observer) -> &mut Table {
        if observer == Observer::Watcher { &mut self.watchers } else { &mut self.group_viewers }
    }

    pub fn add_group(&mut self, group: Group) {
        put(&mut self.groups.0, group.index(), GroupView::default());
    }

    /// Adds a viewer, or replaces its settings.
    pub fn set(&mut self, observer: Observer, entity: u32, settings: Viewer, config: &Config) {
        let Table { list, positions, is_reordered } = self.table(observer);
        let at = *positions.entry((observer, entity)).or_insert(list.len());
        if let Some(SharedViewer { viewer, .. }) = list.get_mut(at) {
            viewer.mask = settings.mask();
            return viewer.configure(settings, config);
        }
        list.push(SharedViewer::new(ActiveViewer::new(entity, observer, settings, config)));
        *is_reordered = true;
    }

    pub fn remove(&mut self, observer: Observer, entity: u32) {
        let Table { list, positions, is_reordered } = self.table(observer);
        let Some(at) = positions.remove(&(observer, entity)) else { return };
        list.swap_remove(at);
        if let Some(SharedViewer { viewer, .. }) = list.get(at) {
            positions.insert((viewer.observer, viewer.entity), at);
        }
        *is_reordered = true;
        if let Observer::Group(group) = observer {
            self.groups.0[group.index() as usize].has_lost_viewer = true;
        }
    }

    #[cfg(feature = "serde")]
    pub fn settings(&self, observer: Observer, entity: u32) -> Option<Viewer> {
        let table = if observer == Observer::Watcher { &self.watchers } else { &self.group_viewers };
        table.positions.get(&(observer, entity)).map(|&at| table.list[at].viewer.settings)
    }

    pub fn watcher(&self, entity: u32) -> Option<Watch<'_>> {
        self.watchers
            .positions
            .get(&(Observer::Watcher, entity))
            .map(|&at| Watch(&self.watchers.list[at].sensed))
    }

    pub fn watchers(&self) -> impl Iterator<Item = (u32, Watch<'_>)> {
        self.watchers.list.iter().map(|shared| (shared.viewer.entity, Watch(&shared.sensed)))
    }

    /// The group and the entity of each group viewer that has in view what is at an address.
    pub fn group_viewers_of(&self, address: Address) -> impl Iterator<Item = (Group, u32)> {
        self.group_viewers.list.iter().filter_map(move |SharedViewer { seen, viewer, .. }| {
            let Observer::Group(group) = viewer.observer else { return None };
            seen.find(address)?.is_in(&seen.held).then_some((group, viewer.entity))
        })
    }

    /// Takes on new settings.
    pub fn configure(&mut self, config: &Config) {
        for SharedViewer { viewer, .. } in self.watchers.list.iter_mut().chain(&mut self.group_viewers.list) {
            viewer.configure(viewer.settings, config);
        }
    }

    pub fn sort(&mut self, chunk_size: f32) {
        self.watchers.sort(chunk_size);
        self.group_viewers.sort(chunk_size);
    }

    pub fn update(&mut self, scene: Scene<'_>, hooks: &Guarded<'_>, workers: &Workers) {
        let load = |shared: &SharedViewer| {
            shared.seen.prefetch();
            shared.viewer.prefetch(scene);
        };
        for table in [&mut self.watchers, &mut self.group_viewers] {
            workers.each(&mut table.list, &mut Vec::new(), load, |shared, scratch, ()| {
                shared.update(scene, hooks, &scratch.arena);
            });
        }
        let (Table { list, is_reordered, .. }, groups) = (&mut self.group_viewers, &mut self.groups.0);
        if std::mem::take(is_reordered) {
            groups.iter_mut().for_each(|group| group.viewers.clear());
            for (at, shared) in list.iter().enumerate() {
                if let Observer::Group(group) = shared.viewer.observer {
                    groups[group.index() as usize].viewers.push(at);
                }
            }
        }
        let join = |group: &mut GroupView, scratch: &mut Scratch, _: &mut ()| {
            group.update(scene, list, &scratch.arena)
        };
        workers.each(groups, &mut Vec::new(), |_| {}, join);
    }
}
