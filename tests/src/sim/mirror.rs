//! A game's copy of a replica, built from nothing but the changes that each frame reports.

use std::collections::BTreeMap;

use purview::{Change, Entity, Replica, ReplicaEntity, Senses};

use super::Fault;
use crate::model::{Components, Links, State, Transform};

/// Each entity that is held with whether it is present, and the links of each.
#[derive(Default)]
pub(super) struct Mirror(BTreeMap<Entity, (bool, State)>, BTreeMap<Entity, Links>);

impl Mirror {
    pub fn holds(&self, entity: Entity) -> bool {
        self.0.contains_key(&entity)
    }

    pub fn entities(&self) -> impl Iterator<Item = Entity> {
        self.0.keys().copied()
    }

    fn is_present(&self, entity: Entity) -> bool {
        self.0.get(&entity).is_some_and(|&(present, _)| present)
    }

    /// Follows one frame's changes, and checks that they are real, in order and complete.
    pub fn follow(&mut self, changes: &[Change], replica: &Replica) -> Result<(), Fault> {
        // Present entities that have been updated, and that have gone, each with its parent.
        let (mut updated, mut gone) = (Vec::new(), Vec::new());
        for &change in changes {
            let (entity, goes) = subject(change);
            let was_present = self.is_present(entity);
            if goes {
                gone.extend(was_present.then(|| (entity, self.0[&entity].1.parent)));
            } else {
                updated.push((entity, replica.get(entity).and_then(|held| held.parent())));
            }
            self.change(change, replica).map_err(|fault| format!("{change:?} {fault}, in {changes:?}"))?;
        }
        for order in [updated, gone] {
            for (index, &(child, parent)) in order.iter().enumerate() {
                let is_early = order[index..].iter().any(|&(later, _)| Some(later) == parent);
                ensure!(!is_early, "{child} is reported before its parent, in {changes:?}");
            }
        }

        for held in replica.present().chain(replica.detached()) {
            let links = self.1.get(&held.id()).cloned().unwrap_or_default();
            ensure_eq!(
                links,
                links_of(replica, held),
                "the links of {} after the changes {changes:?}",
                held.id()
            );
            let mirrored = self.0.get(&held.id());
            ensure!(
                mirrored.is_some_and(|(present, state)| *present == held.is_present() && is_in_state(held, state)),
                "{} after the changes {changes:?}\n  mirror  {mirrored:?}\n  replica {:?}",
                held.id(),
                (held.is_present(), state_of(held))
            );
        }
        let unreported = self.entities().find(|&entity| replica.get(entity).is_none());
        ensure_eq!(None, unreported, "an entity that went without a change saying so, in {changes:?}");
        Ok(())
    }

    fn change(&mut self, change: Change, replica: &Replica) -> Result<(), Fault> {
        let (entity, _) = subject(change);
        if let Change::Despawned(_) | Change::Forgotten(_) = change {
            ensure!(self.0.remove(&entity).is_some(), "names an entity that was not held");
            self.1.remove(&entity);
            return Ok(());
        }
        let held = replica.get(entity).ok_or("names an entity that the replica does not hold")?;
        if let Change::Entered(_) | Change::ReEntered(_) | Change::Reparented(_) = change {
            ensure!(
                held.parent().is_none_or(|parent| self.is_present(parent)),
                "comes before its parent is present"
            );
        }
        if let Change::Entered(_) = change {
            let bare = State { components: Components::default(), ..state_of(held) };
            ensure!(self.0.insert(entity, (true, bare)).is_none(), "names an entity that was held already");
            return Ok(());
        }
        let (present, state) = self.0.get_mut(&entity).ok_or("names an entity that has not entered")?;
        ensure!(*present != matches!(change, Change::ReEntered(_)), "does not fit the entity's presence");
        if let Change::Relinked(_, kind) = change {
            let (links, targets) = (self.1.entry(entity).or_default(), held.links(kind));
            ensure!(links.remove(&kind).unwrap_or_default() != targets, "changes nothing");
            links.extend((!targets.is_empty()).then(|| (kind, targets.to_vec())));
            return Ok(());
        }
        let before = (*present, state.clone());
        match change {
            Change::ReEntered(_) => *present = true,
            Change::Left(_) => *present = false,
            Change::Moved(_) => state.transform = transform_of(held),
            Change::Reparented(_) => (state.parent, state.is_part) = (held.parent(), held.is_part()),
            Change::SensesChanged(_) => state.sensed = sensed_of(held),
            Change::ComponentSet(_, kind) => {
                state.components[kind.index()] = Some(held.bytes(kind).ok_or("names no value")?.into());
            }
            Change::ComponentRemoved(_, kind) => state.components[kind.index()] = None,
            _ => {}
        }
        ensure!(before.0 != *present || before.1 != *state, "changes nothing");
        Ok(())
    }
}

/// The entity that a change is about, and whether it goes.
fn subject(change: Change) -> (Entity, bool) {
    use Change::*;
    match change {
        Left(entity) | Despawned(entity) | Forgotten(entity) => (entity, true),
        Entered(entity) | ReEntered(entity) | Moved(entity) | Reparented(entity) | SensesChanged(entity) => {
            (entity, false)
        }
        ComponentSet(entity, _) | ComponentRemoved(entity, _) | Relinked(entity, _) => (entity, false),
        _ => unreachable!("the mirror does not know {change:?}"),
    }
}

pub(crate) fn state_of(held: ReplicaEntity) -> State {
    let mut components = Components::default();
    held.components().for_each(|(kind, bytes)| components[kind.index()] = Some(bytes.into()));
    State {
        kind: held.kind(),
        parent: held.parent(),
        is_part: held.is_part(),
        sensed: sensed_of(held),
        transform: transform_of(held),
        components,
    }
}

pub(super) fn links_of(replica: &Replica, held: ReplicaEntity) -> Links {
    let kinds =
        replica.schema().components().map(|(kind, _)| kind).filter(|&kind| !held.links(kind).is_empty());
    kinds.map(|kind| (kind, held.links(kind).to_vec())).collect()
}

pub(super) fn sensed_of(held: ReplicaEntity) -> (Option<Senses>, bool) {
    (held.senses(), held.is_vague())
}

fn transform_of(held: ReplicaEntity) -> Transform {
    Transform(held.position(), held.rotation(), held.orientation())
}

/// The same as `state_of(held) == *state`, without the copying.
pub(super) fn is_in_state(held: ReplicaEntity, state: &State) -> bool {
    (held.kind(), held.parent(), held.is_part(), sensed_of(held), transform_of(held))
        == (state.kind, state.parent, state.is_part, state.sensed, state.transform)
        && held.components().map(|(kind, bytes)| (kind.index(), bytes)).eq(state.set_components())
}
