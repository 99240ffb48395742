//! Who a session is, and so which targets include it and which audiences admit it.

use smallvec::SmallVec;

use super::scene::Scene;
use crate::access::Access;
use crate::chunks::is;
use crate::world::Traits;
use crate::{Audience, Group, Session, Target};

#[derive(Debug)]
pub(crate) struct Identity {
    pub session: Session,
    /// Sorted.
    pub groups: SmallVec<[Group; 2]>,
    /// The sessions that have lent it their secrets, sorted.
    pub lenders: Vec<Session>,
}

impl Identity {
    /// The targets that include the session.
    pub fn targets(&self) -> impl Iterator<Item = Target> + '_ {
        [Target::Everyone, self.session.into()]
            .into_iter()
            .chain(self.groups.iter().map(|&group| group.into()))
    }

    pub fn is_in(&self, target: Target) -> bool {
        match target {
            Target::Everyone => true,
            Target::Session(session) => session == self.session,
            Target::Group(group) => self.groups.binary_search(&group).is_ok(),
        }
    }

    /// Whether it counts as this owner.
    #[inline]
    fn acts_for(&self, owner: Session) -> bool {
        owner == self.session || self.lenders.binary_search(&owner).is_ok()
    }

    #[inline]
    pub fn is_admitted(&self, scene: Scene<'_>, index: u32) -> bool {
        !scene.chunks.derived(index).is(is::LIMITED) || self.excluded_by(scene, index).is_none()
    }

    /// An entity, at or above this one, whose audience leaves the session out.
    pub fn excluded_by(&self, scene: Scene<'_>, index: u32) -> Option<u32> {
        let lineage = scene.chunks.lineage(index);
        self.excluded_in(lineage.map(|(above, _)| (above, &scene.world.traits[above as usize])))
    }

    /// The same, given an entity and then its ancestors.
    pub fn excluded_in<'a>(&self, lineage: impl Iterator<Item = (u32, &'a Traits)>) -> Option<u32> {
        // The limited entities that are still looking upward for their owner, and for their team.
        let (mut for_owner, mut for_team) = (None, None);
        for (above, traits) in lineage {
            match traits.audience {
                Audience::Everyone => {}
                Audience::Owner => for_owner = Some(above),
                Audience::Team => for_team = Some(above),
            }
            let not_owner = traits.owner.and_then(|owner| for_owner.take().filter(|_| !self.acts_for(owner)));
            let not_in_team =
                traits.team.and_then(|team| for_team.take().filter(|_| !self.is_in(team.into())));
            if let Some(limited) = not_owner.or(not_in_team) {
                return Some(limited);
            }
        }
        for_owner.or(for_team)
    }

    /// Which of an entity's audiences the session is in, of those that any kind of component has.
    #[inline]
    pub fn access(&self, scene: Scene<'_>, index: u32) -> Access {
        let in_use = scene.world.classes.audiences;
        let owns =
            in_use.has(Audience::Owner) && scene.world.owner(index).is_some_and(|owner| self.acts_for(owner));
        let is_ally =
            in_use.has(Audience::Team) && scene.world.team(index).is_some_and(|team| self.is_in(team.into()));
        Access::new(owns, is_ally)
    }
}
