//! Turns a frame's changes into commands on the client's world.

use std::collections::HashMap;

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use purview::{Applied, Change, ComponentKind, EntityKind, Origin, Replica, ReplicaEntity};
use serde::de::DeserializeOwned;

use super::{PurviewClient, SensedBy};
use crate::entities::{Grid, Map, PurviewId, Replicated};
use crate::problems::Problems;
use crate::registry::{Links, Registry};

pub(crate) struct Mirror<'a, 'w, 's> {
    pub commands: Commands<'w, 's>,
    pub entities: &'a mut HashMap<purview::Entity, Entity>,
    pub registry: &'a Registry,
    pub problems: &'a Problems,
}

impl Mirror<'_, '_, '_> {
    pub fn apply(&mut self, applied: Applied) {
        let (replica, changes) = (applied.replica(), Vec::from_iter(applied.scene_changes()));
        let is_departure = |change: &&Change| {
            matches!(change, Change::Left(_) | Change::Despawned(_) | Change::Forgotten(_))
        };
        let (arrivals, departures) =
            changes.split_at(changes.len() - changes.iter().rev().take_while(is_departure).count());

        // Every entity exists before any component is copied, since a link can name one that comes later.
        let mut entered = Vec::new();
        for &change in arrivals {
            self.restructure(replica, change, &mut entered);
        }
        for &change in arrivals {
            self.copy(replica, change);
        }
        // An observer of this sees the entity whole.
        for entity in entered {
            self.commands.entity(entity).try_insert(Replicated);
        }
        for event in applied.events() {
            let Some(&trigger) = self.registry.events.get(&event.kind) else { continue };
            let (source, position) = match event.origin {
                Origin::Entity(id) => (self.entities.get(&id).copied(), None),
                Origin::Place { position, .. } => (None, Some(position)),
            };
            let payload = event.payload.to_vec();
            self.commands.queue(move |world: &mut World| trigger(world, source, position, &payload));
        }
        for &change in departures {
            self.restructure(replica, change, &mut Vec::new());
        }
    }

    fn restructure(&mut self, replica: &Replica, change: Change, entered: &mut Vec<Entity>) {
        match (change, change_source(replica, change)) {
            (Change::Entered(_), Some(source)) if source.get(self.registry.default_map).is_some() => {
                self.report_unknown_kinds(replica)
            }
            (Change::Entered(id), Some(source)) => {
                let mut entity = self.commands.spawn((PurviewId(id), pose(source)));
                entered.push(entity.id());
                self.entities.insert(id, entity.id());
                match source.kind() {
                    EntityKind::Map => _ = entity.insert(Map),
                    EntityKind::Grid => _ = entity.insert(Grid),
                    _ => {}
                }
                self.attach(source);
            }
            (Change::ReEntered(id), Some(source)) => {
                let pose = pose(source);
                self.change(id, move |mut entity| {
                    entity.remove_recursive::<Children, Disabled>();
                    entity
                        .get_mut::<Transform>()
                        .into_iter()
                        .for_each(|mut old| *old = pose.with_scale(old.scale));
                });
                self.attach(source);
            }
            (Change::Reparented(_) | Change::SensesChanged(_), Some(source)) => self.attach(source),
            (Change::Left(id), _) => self.change(id, |mut entity| {
                _ = entity.remove::<ChildOf>().insert_recursive::<Children>(Disabled)
            }),
            (Change::Despawned(id) | Change::Forgotten(id), _) => {
                self.entities.remove(&id).into_iter().for_each(|entity| despawn(&mut self.commands, entity))
            }
            _ => {}
        }
    }

    /// Gives an entity its parent and its senses.
    fn attach(&mut self, source: ReplicaEntity) {
        let parent = source.parent().and_then(|parent| self.entities.get(&parent).copied());
        let sensed = source.senses().map(|senses| SensedBy { senses, is_vague: source.is_vague() });
        self.change(source.id(), move |mut entity| {
            if let Some(sensed) = sensed.filter(|sensed| entity.get() != Some(sensed)) {
                entity.insert(sensed);
            }
            // The game may have despawned the parent.
            match parent.filter(|&parent| entity.world().get_entity(parent).is_ok()) {
                parent if parent == entity.get().map(ChildOf::parent) => {}
                Some(parent) => _ = entity.insert(ChildOf(parent)),
                None => _ = entity.remove::<ChildOf>(),
            }
        });
    }

    fn copy(&mut self, replica: &Replica, change: Change) {
        let (Change::ComponentSet(id, kind)
        | Change::ComponentRemoved(id, kind)
        | Change::Relinked(id, kind)) = change
        else {
            return;
        };
        let Some(source) = replica.get(id) else { return };
        if kind == self.registry.scale.kind() {
            let scale = source.get(self.registry.scale).map_or(Vec3::ONE, Vec3::from);
            self.change(id, move |mut entity| {
                entity.get_mut::<Transform>().into_iter().for_each(|mut transform| transform.scale = scale)
            });
        } else if let Some(copy) = self.registry.components.get(&kind) {
            copy(self, source, kind);
        }
    }

    /// Does nothing if the game has despawned the entity.
    fn change(&mut self, id: purview::Entity, change: impl FnOnce(EntityWorldMut) + Send + 'static) {
        if let Some(&entity) = self.entities.get(&id) {
            self.commands.queue(move |world: &mut World| _ = world.get_entity_mut(entity).map(change));
        }
    }

    fn set<C: Component>(&mut self, id: purview::Entity, value: Option<C>) {
        self.change(id, move |mut entity| match value {
            Some(value) => _ = entity.insert(value),
            None => _ = entity.remove::<C>(),
        });
    }

    fn report_unknown_kinds(&self, replica: &Replica) {
        let names = |schema: &purview::Schema| {
            let (components, events) =
                (schema.components().map(|(_, name)| name), schema.events().map(|(_, name)| name));
            Vec::from_iter(components.chain(events).map(str::to_owned))
        };
        let (mut unknown, own) = (names(replica.server_schema()), names(replica.schema()));
        unknown.retain(|name| !own.contains(name));
        if !unknown.is_empty() {
            self.problems.report::<PurviewClient>(
                "passes over types that only the server has registered",
                unknown.join(", "),
            );
        }
    }
}

fn change_source(replica: &Replica, change: Change) -> Option<ReplicaEntity<'_>> {
    let (Change::Entered(id) | Change::ReEntered(id) | Change::Reparented(id) | Change::SensesChanged(id)) =
        change
    else {
        return None;
    };
    replica.get(id)
}

fn pose(source: ReplicaEntity) -> Transform {
    Transform::from_translation(source.position().into())
        .with_rotation(Quat::from_array(source.orientation()))
}

pub(super) fn despawn(commands: &mut Commands, entity: Entity) {
    commands.queue(move |world: &mut World| _ = world.try_despawn(entity));
}

pub(crate) fn copy_value<C: Component + DeserializeOwned>(
    mirror: &mut Mirror,
    source: ReplicaEntity,
    kind: ComponentKind,
) {
    let value = source
        .bytes(kind)
        .and_then(|bytes| mirror.problems.check::<C, C>("could not be decoded", purview::decode(bytes)));
    mirror.set(source.id(), value);
}

pub(crate) fn copy_links<C: Links>(mirror: &mut Mirror, source: ReplicaEntity, kind: ComponentKind) {
    let targets =
        Vec::from_iter(source.links(kind).iter().filter_map(|target| mirror.entities.get(target).copied()));
    mirror.set(source.id(), (!targets.is_empty()).then(|| C::from_targets(&targets)));
}
