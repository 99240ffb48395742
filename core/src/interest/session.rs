//! One session's interest: its viewers, its groups and its pins together.

use bumpalo::Bump;
use smallvec::SmallVec;

use super::groups::Groups;
use super::hooks::Guarded;
use super::identity::Identity;
use super::pins::PinRules;
use super::radar;
use super::roots::Pinned;
use super::scene::Scene;
use super::subscriptions::{PageSet, Subscriptions};
use super::view::{Filter, View};
use super::viewer::ActiveViewer;
use crate::chunks::is;
use crate::error::within;
use crate::ids::NONE;
use crate::log::DespawnedSource;
use crate::workers::List;
use crate::world::pin;
use crate::{Config, Entity, Group, Mask, Observer, Result, Sense, Sensing, Session, Viewer, limits};

#[derive(Debug)]
pub(crate) struct Interest {
    pub identity: Identity,
    pub pins: PinRules,
    /// The own viewer if there is one, then the cameras.
    pub viewers: SmallVec<[ActiveViewer; 1]>,
    has_own: bool,
    /// The expand hook's mask, and the buffer to which it adds roots.
    replaced_mask: Option<Mask>,
    expansion: Vec<(u32, u32)>,
    /// What the filter hook has vetoed in this tick, sorted: the viewer, the entity and the sense.
    vetoes: Vec<(Entity, Entity, Sense)>,
    /// Whether its viewers, masks, groups or loans, or the settings, have changed since the last tick.
    is_stale: bool,
}

/// What may have changed of a session's interest in one tick, besides the chunks that have been made stale.
pub(crate) struct Advance<'a> {
    /// Whether everything must be decided again. If so, no entity is pinned unless it is listed.
    pub is_fresh: bool,
    /// Whether it may need other [chunks](Interest::list_chunks).
    pub has_moved: bool,
    /// The entities whose [pin rule](Interest::pinned) may differ, sorted.
    pub pins: List<'a, u32>,
}

impl Interest {
    pub fn new(session: Session) -> Self {
        Self {
            identity: Identity { session, groups: SmallVec::new(), lenders: Vec::new() },
            pins: PinRules::new(),
            viewers: SmallVec::new(),
            has_own: false,
            replaced_mask: None,
            expansion: Vec::new(),
            vetoes: Vec::new(),
            is_stale: true,
        }
    }

    #[inline]
    pub fn own(&self) -> Option<&ActiveViewer> {
        self.viewers.first().filter(|_| self.has_own)
    }

    pub fn cameras(&self) -> &[ActiveViewer] {
        &self.viewers[usize::from(self.has_own)..]
    }

    /// The position of the viewer that a pin of this sort on this entity stands for.
    fn find(&self, sort: u32, entity: u32) -> Option<usize> {
        let camera = self.cameras().iter().position(|camera| camera.entity == entity);
        if sort == pin::OWN { self.has_own.then_some(0) } else { Some(camera? + usize::from(self.has_own)) }
    }

    /// Sets the own viewer, or adds or replaces a camera.
    pub fn set_viewer(&mut self, sort: u32, entity: u32, settings: Viewer, config: &Config) -> Result<()> {
        if let Some(at) = self.find(sort, entity) {
            let viewer = &mut self.viewers[at];
            self.is_stale |= viewer.entity != entity || viewer.settings.mask() != settings.mask();
            viewer.entity = entity;
            viewer.configure(settings, config);
            return Ok(());
        }
        within("viewers in one session", self.viewers.len() + 1, limits::VIEWERS)?;
        let at = if sort == pin::OWN { 0 } else { self.viewers.len() };
        let observer = Observer::Session(self.identity.session);
        self.viewers.insert(at, ActiveViewer::new(entity, observer, settings, config));
        self.has_own |= sort == pin::OWN;
        self.is_stale = true;
        Ok(())
    }

    pub fn remove_viewer(&mut self, sort: u32, entity: u32) {
        if let Some(at) = self.find(sort, entity) {
            self.viewers.remove(at);
            self.has_own &= sort != pin::OWN;
            self.is_stale = true;
        }
    }

    pub fn set_membership(&mut self, group: Group, member: bool) {
        let groups = &mut self.identity.groups;
        match (groups.binary_search(&group), member) {
            (Err(at), true) => groups.insert(at, group),
            (Ok(at), false) => drop(groups.remove(at)),
            _ => return,
        }
        self.is_stale = true;
    }

    pub fn set_loan(&mut self, owner: Session, is_lent: bool) {
        let lenders = &mut self.identity.lenders;
        match (lenders.binary_search(&owner), is_lent) {
            (Err(at), true) => lenders.insert(at, owner),
            (Ok(at), false) => drop(lenders.remove(at)),
            _ => return,
        }
        self.is_stale = true;
    }

    /// Has the next tick decide everything again.
    pub fn make_stale(&mut self) {
        self.is_stale = true;
    }

    /// Follows this tick's changes, and makes stale the subscriptions in which its viewers or its groups may see otherwise.
    pub fn advance<'a, W: bytemuck::Pod>(
        &mut self,
        scene: Scene<'_>,
        groups: &Groups,
        hooks: &Guarded<'_>,
        subscriptions: &mut Subscriptions<W>,
        arena: &'a Bump,
    ) -> Advance<'a> {
        let mask = hooks.expand(self.identity.session, scene.world, &mut self.expansion);
        let own = self.own().map(|own| scene.chunks.derived(own.entity));
        let container = own.filter(|own| own.is(is::CONCEALED)).map_or(NONE, |own| own.parent);
        let is_fresh = std::mem::take(&mut self.is_stale)
            || (mask, container) != (self.replaced_mask, self.pins.container);

        let mut pins = List::new_in(arena);
        if is_fresh {
            self.reset(mask, container, scene.config);
            self.pins.rebuild(scene, &self.identity, &mut pins);
            subscriptions.make_all_stale();
        } else {
            self.pins.follow(scene, &self.identity, &mut pins);
        }
        self.pins.expand(scene, &self.identity, &mut self.expansion, &mut pins);
        pins.sort_unstable();
        pins.dedup();

        let mut has_moved = is_fresh;
        for viewer in &mut self.viewers {
            has_moved |= viewer.advance(scene, hooks.filters(), &mut subscriptions.pages, arena);
            radar::spend_clearances(scene, viewer, subscriptions);
        }
        for view in self.identity.groups.iter().map(|&group| groups.get(group)) {
            subscriptions.make_stale(&view.changed);
            has_moved |= view.has_moved;
        }
        Advance { is_fresh, has_moved, pins }
    }

    #[cold]
    fn reset(&mut self, mask: Option<Mask>, container: u32, config: &Config) {
        (self.replaced_mask, self.pins.container) = (mask, container);
        self.pins.masks.clear();
        for viewer in &mut self.viewers {
            viewer.configure(viewer.settings, config);
            viewer.mask = mask.unwrap_or(viewer.settings.mask());
            self.pins.masks.push(viewer.mask);
        }
        if self.viewers.is_empty() {
            self.pins.masks.push(mask.unwrap_or_default());
        }
    }

    /// Adds the chunks in which rule 3 could show anything.
    #[inline]
    pub fn list_chunks(&self, scene: Scene<'_>, groups: &Groups, sets: &mut List<'_, PageSet>) {
        for &group in &self.identity.groups {
            sets.extend(groups.get(group).seen.pages.iter().map(|page| page.set));
        }
        self.viewers.iter().for_each(|viewer| viewer.list_chunks(scene, sets));
    }

    #[inline]
    pub fn views<'a>(&'a self, scene: Scene<'a>, filter: Filter<'a>) -> impl Iterator<Item = View<'a>> {
        self.viewers.iter().map(move |viewer| View { scene, viewer, container: self.pins.container, filter })
    }

    /// The rule that wants an entity wherever it is, if one does.
    #[inline]
    pub fn pinned(&self, scene: Scene<'_>, index: u32) -> Option<Pinned> {
        self.pins.rule(scene, &self.identity, index)
    }

    /// Whether it would want the despawned source of an event, as that was at the call.
    pub fn wants_despawned(
        &self,
        scene: Scene<'_>,
        groups: &Groups,
        filter: Filter<'_>,
        (event, source): (u32, &DespawnedSource),
        arena: &Bump,
    ) -> bool {
        let snapshots = scene.world.events.lineage(&scene.world.events.list[event as usize]);
        let pinned = self.pins.rule_for_despawned(scene, &self.identity, snapshots, &source.lineage);
        let in_view = || {
            self.views(scene, filter).any(|view| view.has_despawned(source, arena))
                || self.identity.groups.iter().any(|&group| groups.get(group).saw.contains(event))
        };
        let is_admitted = || {
            self.identity.excluded_in(snapshots.iter().map(|above| (above.index, &above.traits))).is_none()
        };
        pinned == Some(Pinned::Forced) || ((pinned.is_some() || in_view()) && is_admitted())
    }

    /// Keeps this tick's vetoes, so that the filter hook is asked only once, and `explain` can do without it.
    #[inline]
    pub fn set_vetoes(&mut self, vetoes: &[Sensing]) {
        self.vetoes.clear();
        self.vetoes.extend(vetoes.iter().map(|veto| (veto.viewer, veto.entity, veto.sense)));
        self.vetoes.sort_unstable();
    }

    /// What the filter hook answered in this tick, or `None` if it vetoed nothing.
    #[inline]
    pub fn past_filter(&self) -> Option<impl Fn(Sensing) -> bool + '_> {
        let allows = |Sensing { viewer, entity, sense, .. }| {
            self.vetoes.binary_search(&(viewer, entity, sense)).is_err()
        };
        (!self.vetoes.is_empty()).then_some(allows)
    }
}
