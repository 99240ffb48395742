//! The three rules of `docs/rules.md`, for one session and one entity. These functions alone decide what a session may know.

use super::{Outlook, Scene, SharedSight};
use crate::changes::Access;
use crate::chunks::{Among, Standing, index_of, is};
use crate::world::pin;
use crate::{Audience, Group, Mask};

/// The first rule that wants an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    Forced,
    Overridden,
    /// In view of the viewer with this number.
    InView(usize),
    /// In view of one of the session's groups.
    Shared,
}

impl Outlook {
    /// Why an entity is wanted, if it is. `held` says which entities get the margin. An anchor that is wanted only for what is
    /// in view on it is not found here: see [`witness`](Self::witness).
    #[inline]
    pub fn want(
        &self,
        scene: Scene<'_>,
        shared: &SharedSight,
        index: u32,
        held: &impl Fn(u32) -> bool,
    ) -> Option<Want> {
        let standing = scene.chunks.standing(index);
        if !standing.is(is::LIVE) {
            return None;
        }
        if let Some(want) = self.pinned(scene, index, standing) {
            return Some(want);
        }
        if !self.is_admitted(scene, index) {
            return None;
        }
        if self.root_above(scene, index).is_some() {
            return Some(Want::Overridden);
        }
        let in_view = self.eyes.iter().position(|eye| eye.sees(scene, index, self.pocket, held));
        in_view.map(Want::InView).or_else(|| self.sharing(shared, index).map(|_| Want::Shared))
    }

    /// Rule 1, and rule 2 for roots and their ancestors.
    #[inline]
    pub fn pinned(&self, scene: Scene<'_>, index: u32, standing: &Standing) -> Option<Want> {
        if !scene.config.culling || (scene.config.force_grids && standing.is(is::ANCHOR)) {
            return Some(Want::Forced);
        }
        // With many roots the lookup is a cache miss, and what is not a root is held only for its descendants.
        let may_be_held =
            || standing.is(is::PINNED) || !self.expanded.is_empty() || !scene.world.tree.is_leaf(index);
        if self.holds.are_many() && !may_be_held() { None } else { self.holds.want(index) }
    }

    /// The nearest root, at or above an entity, from which descent reaches it. Audiences are left to the caller.
    #[inline]
    pub fn root_above(&self, scene: Scene<'_>, index: u32) -> Option<u32> {
        let standing = scene.chunks.standing(index);
        if (standing.reach & self.reach == 0 && self.expanded.is_empty()) || !self.passes_mask(standing.mask)
        {
            return None;
        }
        let (mut stopped, mut concealed_below) = (false, false);
        scene.chunks.lineage(index).find_map(|(above, standing)| {
            let sorts = self.holds.sorts(above);
            let reaches = sorts & pin::OWN != 0 || (sorts & pin::DESCENDING != 0 && !stopped);
            stopped |= standing.is(is::BEACON) || concealed_below;
            concealed_below = standing.is_concealed(self.pocket);
            reaches.then_some(above)
        })
    }

    /// The mask that rule 2 uses if the session has no viewer.
    pub fn fallback_mask(&self) -> Mask {
        self.mask.unwrap_or_default()
    }

    #[inline]
    pub fn passes_mask(&self, mask: Mask) -> bool {
        match &self.eyes[..] {
            [] => self.fallback_mask().passes(mask),
            eyes => eyes.iter().any(|eye| eye.mask.passes(mask)),
        }
    }

    /// One of the session's groups that has an entity in view.
    #[inline]
    pub fn sharing(&self, shared: &SharedSight, index: u32) -> Option<Group> {
        self.groups.iter().copied().find(|&group| shared.of(group).sees(index))
    }

    #[inline]
    pub fn is_admitted(&self, scene: Scene<'_>, index: u32) -> bool {
        !scene.chunks.standing(index).is(is::LIMITED) || self.excluded_by(scene, index).is_none()
    }

    /// An entity, at or above this one, whose audience leaves the session out.
    pub fn excluded_by(&self, scene: Scene<'_>, index: u32) -> Option<u32> {
        // The limited entities that are still looking upward for their owner, and for their team.
        let (mut for_owner, mut for_team) = (None, None);
        for (above, _) in scene.chunks.lineage(index) {
            let traits = &scene.world.traits[above as usize];
            match traits.audience {
                Audience::Everyone => {}
                Audience::Owner => for_owner = Some(above),
                Audience::Team => for_team = Some(above),
            }
            let not_owner = traits.owner.and_then(|owner| for_owner.take().filter(|_| owner != self.session));
            let not_in_team =
                traits.team.and_then(|team| for_team.take().filter(|_| !self.is_in(team.into())));
            if let Some(limited) = not_owner.or(not_in_team) {
                return Some(limited);
            }
        }
        for_owner.or(for_team)
    }

    /// Which of an entity's components the session may read, of the `audiences` that the schema uses.
    #[inline]
    pub fn access(&self, scene: Scene<'_>, index: u32, audiences: Access) -> Access {
        if audiences == Access::PUBLIC || !scene.chunks.standing(index).is(is::CLAIMED) {
            return Access::PUBLIC;
        }
        let grant = |granted: bool, audience: Audience| if granted { Access::of(audience).0 } else { 0 };
        let owner = grant(scene.world.owner(index) == Some(self.session), Audience::Owner);
        let team = grant(scene.world.team(index).is_some_and(|team| self.is_in(team.into())), Audience::Team);
        Access((Access::PUBLIC.0 | owner | team) & audiences.0)
    }

    /// Whether pins and one viewer are all that can want an entity.
    pub fn has_one_view(&self, scene: Scene<'_>, shared: &SharedSight) -> bool {
        let no_shared_sight = self.groups.iter().all(|&group| shared.of(group).is_blind());
        scene.config.culling && self.eyes.len() == 1 && self.expanded.is_empty() && no_shared_sight
    }

    /// Whether the first viewer's squares and mask alone show an entity. If so, the session reads its changes from the shared ops.
    #[inline]
    pub fn covers(&self, standing: &Standing) -> bool {
        let shows = |eye: &super::Eye| {
            eye.window(standing.anchor).is_some_and(|window| window.squares.admits(standing))
        };
        standing.is_plain()
            && self.eyes.first().is_some_and(|eye| eye.mask.passes(standing.mask) && shows(eye))
    }

    /// A wanted entity on an anchor, or on one of its grids. `hint` is tried first.
    pub fn witness(
        &self,
        scene: Scene<'_>,
        shared: &SharedSight,
        anchor: u32,
        hint: u32,
        held: &impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let chunks = scene.chunks;
        let within = |other: u32| other == anchor || chunks.standing(other).parent == anchor;
        let testifies = |&index: &u32| {
            let standing = chunks.standing(index);
            standing.is(is::LOCATED)
                && within(standing.anchor)
                && self.want(scene, shared, index, held).is_some()
        };
        let mut witness = Some(hint).filter(testifies);
        for eye in &self.eyes {
            for window in eye.windows.iter().filter(|window| within(window.anchor)) {
                let Some(lattice) = chunks.lattices.of(window.anchor).filter(|_| witness.is_none()) else {
                    continue;
                };
                lattice.visit(window.squares.outermost(), Among::All, |chunk, _| {
                    let listed = chunks.spans[chunk as usize].keys().iter();
                    witness = witness.or_else(|| listed.map(|&key| index_of(key)).find(testifies));
                });
            }
            witness = witness.or_else(|| eye.sensed.iter().map(|(index, _)| index).find(testifies));
        }
        witness.or_else(|| self.groups.iter().flat_map(|&group| shared.of(group).seen()).find(testifies))
    }
}
