//! Rules 1 and 2 of `docs/rules.md`: what is forced or overridden for one session.

use purview_soa::kernels::{load, masks_passed, select};
use smallvec::SmallVec;

use super::identity::Identity;
use super::roots::{Pinned, Roots};
use super::scene::Scene;
use crate::Mask;
use crate::chunks::{Derived, is};
use crate::ids::NONE;
use crate::workers::List;
use crate::world::{Snapshot, pin};

#[derive(Debug, Default)]
pub(crate) struct PinRules {
    pub roots: Roots,
    /// The [bits](crate::Target::bit) of the targets that include the session.
    targets: u32,
    /// The masks of its viewers, or the one that stands for them if it has none.
    pub masks: SmallVec<[Mask; 2]>,
    /// The parent under which its own entity is concealed, or `NONE`.
    pub container: u32,
    /// The expand hook's roots with their sorts, sorted, and all the entities that they brought.
    expanded: Vec<(u32, u32)>,
    brought: Vec<u32>,
}

impl PinRules {
    /// The rule that wants an entity wherever it is, if one does.
    pub fn rule(&self, scene: Scene<'_>, identity: &Identity, index: u32) -> Option<Pinned> {
        let derived = scene.chunks.derived(index);
        if !derived.is(is::LIVE) {
            return None;
        }
        if is_forced_by_settings(scene, derived) {
            return Some(Pinned::Forced);
        }
        let descends = || self.root_above(scene, index).is_some() && identity.is_admitted(scene, index);
        match self.roots.rule(index) {
            None | Some(Pinned::Limited) if descends() => Some(Pinned::Overridden),
            rule => rule,
        }
    }

    /// The same for an entity that has despawned, given it and its ancestors as they were. Audiences are left to the caller.
    pub fn rule_for_despawned(
        &self,
        scene: Scene<'_>,
        identity: &Identity,
        snapshots: &[Snapshot],
        lineage: &[Derived],
    ) -> Option<Pinned> {
        let sorts = |snapshot: &Snapshot| {
            let pins =
                scene.world.events.pins(snapshot).iter().filter(|&&(target, _)| identity.is_in(target));
            pins.fold(0, |all, (_, sorts)| all | sorts)
        };
        if is_forced_by_settings(scene, &lineage[0]) || sorts(&snapshots[0]) & pin::FORCING != 0 {
            return Some(Pinned::Forced);
        }
        let all = snapshots
            .iter()
            .zip(lineage)
            .map(|(snapshot, derived)| (snapshot.index, sorts(snapshot), derived));
        self.descent(all).filter(|_| self.passes(lineage[0].mask)).map(|_| Pinned::Overridden)
    }

    /// The nearest root, at or above an entity, from which descent reaches it. Audiences are left to the caller.
    pub fn root_above(&self, scene: Scene<'_>, index: u32) -> Option<u32> {
        let lineage =
            scene.chunks.lineage(index).map(|(above, derived)| (above, self.roots.sorts(above), derived));
        self.descent(lineage).filter(|_| self.passes(scene.chunks.derived(index).mask))
    }

    /// Goes up a lineage, in which each entity comes with its sorts of pin, to the first root whose descent is not stopped.
    fn descent<'a>(&self, mut lineage: impl Iterator<Item = (u32, u32, &'a Derived)>) -> Option<u32> {
        let (mut stopped, mut concealed_below) = (false, false);
        lineage.find_map(|(above, sorts, derived)| {
            let reaches = sorts & pin::OWN != 0 || (sorts & pin::DESCENDING != 0 && !stopped);
            stopped |= derived.is(is::SIGNAL) || concealed_below;
            concealed_below = self.conceals(derived);
            reaches.then_some(above)
        })
    }

    /// Whether an entity counts as concealed for the session.
    #[inline]
    pub fn conceals(&self, derived: &Derived) -> bool {
        derived.is(is::CONCEALED) && derived.parent != self.container
    }

    #[inline]
    pub fn passes(&self, mask: Mask) -> bool {
        self.masks.iter().any(|viewer| viewer.passes(mask))
    }

    /// Finds every root again, and lists all that may be pinned.
    #[cold]
    pub(super) fn rebuild(&mut self, scene: Scene<'_>, identity: &Identity, changed: &mut List<'_, u32>) {
        let Scene { world, chunks, config, .. } = scene;
        self.targets = identity.targets().fold(0, |bits, target| bits | target.bit());
        self.roots.clear();
        for root in identity.targets().flat_map(|target| world.pins.entities(target)) {
            if self.update_root(scene, identity, root, changed) & pin::DESCENDING != 0 {
                changed.extend(world.tree.subtree(root));
            }
        }
        if !config.culling {
            changed.extend(world.slots.iter());
        } else if config.force_grids {
            changed.extend(chunks.anchors());
        }
    }

    /// Follows this tick's changes, and lists the entities for which [`rule`](Self::rule) may give another answer.
    pub(super) fn follow(&mut self, scene: Scene<'_>, identity: &Identity, changed: &mut List<'_, u32>) {
        let (changes, others) = (&scene.chunks.changes, !self.targets);
        let concerns_it = |start| !masks_passed(&load(&changes.targets, start), others);
        select(changes.pinned.len(), concerns_it, |at| {
            let index = changes.pinned[at];
            changed.push(index);
            if scene.chunks.derived(index).is(is::PINNED) || self.roots.sorts(index) != 0 {
                self.update_root(scene, identity, index, changed);
            }
        });
        let spawned = if scene.config.culling { &changes.spawned_anchors } else { &changes.spawned };
        changed.extend_from_slice_copy(spawned);
    }

    /// Takes the expand hook's roots for this tick. Nothing follows changes to those, so all that they bring is listed.
    pub(super) fn expand(
        &mut self,
        scene: Scene<'_>,
        identity: &Identity,
        roots: &mut Vec<(u32, u32)>,
        changed: &mut List<'_, u32>,
    ) {
        if roots.is_empty() && self.expanded.is_empty() {
            return;
        }
        roots.sort_unstable();
        std::mem::swap(roots, &mut self.expanded);
        changed.extend(self.brought.drain(..));
        roots.drain(..).for_each(|(before, _)| _ = self.update_root(scene, identity, before, changed));
        for at in 0..self.expanded.len() {
            let (root, sort) = self.expanded[at];
            self.update_root(scene, identity, root, changed);
            if sort == pin::EXPANDED_SUBTREE {
                self.brought.extend(scene.world.tree.subtree(root));
            }
        }
        changed.extend_from_slice(&self.brought);
    }

    /// Brings the roots up to date for one entity, and gives its sorts of pin.
    fn update_root(
        &mut self,
        scene: Scene<'_>,
        identity: &Identity,
        index: u32,
        changed: &mut List<'_, u32>,
    ) -> u32 {
        let expanded = self.expanded[self.expanded.partition_point(|&(root, _)| root < index)..].iter();
        let expanded = expanded.take_while(|&&(root, _)| root == index).map(|&(_, sort)| sort);
        let pins = identity.targets().map(|target| scene.world.pins.get(target, index));
        let (sorts, derived) =
            (pins.chain(expanded).fold(0, |all, sort| all | sort), scene.chunks.derived(index));
        let counts =
            sorts & pin::FORCING != 0 || (self.passes(derived.mask) && identity.is_admitted(scene, index));
        let counted = if counts && derived.is(is::LIVE) { sorts } else { 0 };
        self.roots.update(scene.chunks, index, counted, changed);
        sorts
    }

    pub(super) fn new() -> Self {
        Self { container: NONE, masks: SmallVec::from_slice(&[Mask::DEFAULT]), ..Self::default() }
    }
}

#[inline]
fn is_forced_by_settings(scene: Scene<'_>, derived: &Derived) -> bool {
    !scene.config.culling || (scene.config.force_grids && derived.is(is::ANCHOR))
}
