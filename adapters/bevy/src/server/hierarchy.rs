//! Which entities the engine has, and under which parents.

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryItem;
use bevy_transform::components::Transform;

use super::{MirrorSystems, Pending, PurviewServer, Result};
use crate::entities::{Grid, Map, PurviewId, Replicated};
use crate::problems::Problems;

pub(super) fn plugin(app: &mut App) {
    app.add_systems(FixedPostUpdate, place.in_set(MirrorSystems::Structure))
        .add_observer(|removed: On<Remove, ChildOf>, pending: Option<ResMut<Pending>>| {
            pending.into_iter().for_each(|mut pending| pending.unparented.push(removed.entity));
        })
        .add_observer(|removed: On<Remove, Replicated>, commands: Commands| {
            withdraw(commands, removed.entity)
        })
        // Change detection does not see a disabled entity, so its copies would go stale.
        .add_observer(|added: On<Add, Disabled>, commands: Commands| withdraw(commands, added.entity))
        .add_observer(note_despawn);
}

fn withdraw(mut commands: Commands, entity: Entity) {
    commands.entity(entity).try_remove::<PurviewId>();
}

fn note_despawn(
    removed: On<Remove, PurviewId>,
    ids: Query<&PurviewId, Allow<Disabled>>,
    pending: Option<ResMut<Pending>>,
) {
    if let (Ok(id), Some(mut pending)) = (ids.get(removed.entity), pending) {
        pending.despawned.push((removed.entity, id.0));
    }
}

type Placement<'a> = (Option<&'a PurviewId>, Option<&'a ChildOf>, &'a Transform, Has<Map>, Has<Grid>);

/// Spawns what is new and moves what has another parent. Parents go first, so no step makes a cycle.
fn place(
    mut commands: Commands,
    (mut server, mut pending, problems): (ResMut<PurviewServer>, ResMut<Pending>, Res<Problems>),
    unplaced: Query<Entity, (With<Replicated>, Without<PurviewId>)>,
    reparented: Query<Entity, (With<PurviewId>, Changed<ChildOf>)>,
    (placements, parents): (Query<Placement, With<Replicated>>, Query<&ChildOf>),
) {
    let depth = |entity| parents.iter_ancestors::<ChildOf>(entity).take(purview::limits::DEPTH).count();
    let entities = unplaced.iter().chain(&reparented).chain(pending.unparented.drain(..));
    let mut entities = Vec::from_iter(entities.map(|entity| (depth(entity), entity)));
    entities.sort_unstable_by_key(|&(depth, entity)| (depth, entity.index_u32(), entity));
    entities.dedup();
    // What is about to be despawned must not be given children.
    let gone = EntityHashMap::from_iter(pending.despawned.iter().copied());

    let mut spawned = Vec::new();
    for (_, entity) in entities {
        let Ok(placement @ (old, child_of, ..)) = placements.get(entity) else { continue };
        let parent = child_of.map_or(Ok(server.default_map), |child_of| {
            let id =
                server.ids.get(&child_of.parent()).filter(|&id| gone.get(&child_of.parent()) != Some(id));
            Ok(*id.ok_or_else(|| {
                format!("{entity} is a child of {}, which is not replicated", child_of.parent())
            })?)
        });
        match (parent.and_then(|parent| server.place(entity, parent, placement)), old) {
            (Ok(id), None) => spawned.push((entity, PurviewId(id))),
            (Ok(_), Some(_)) => {}
            (Err(cause), _) => {
                problems.report::<Replicated>("has an entity that stays hidden", cause);
                commands.entity(entity).try_remove::<PurviewId>();
            }
        }
    }
    commands.try_insert_batch(spawned);
}

impl PurviewServer {
    fn place(
        &mut self,
        entity: Entity,
        parent: purview::Entity,
        (old, child_of, transform, is_map, is_grid): QueryItem<Placement>,
    ) -> Result<purview::Entity> {
        let position = transform.translation.to_array();
        let id = match old {
            _ if is_map && child_of.is_some() => {
                return Err(format!("{entity} is a map, and has a parent").into());
            }
            Some(&PurviewId(id)) if is_map => return Ok(id),
            Some(&PurviewId(id)) => return Ok(self.set_parent(id, Some(parent), position).map(|()| id)?),
            None if is_map => self.spawn_map()?,
            None if is_grid => self.spawn_grid(parent, position)?,
            None => self.spawn(parent, position)?,
        };
        self.set_tag(id, entity.to_bits())?;
        self.ids.insert(entity, id);
        Ok(id)
    }
}

/// The engine despawns descendants too. Those that the game still has are placed again in the next tick, if they can be.
pub(super) fn despawn(
    mut commands: Commands,
    mut server: ResMut<PurviewServer>,
    mut pending: ResMut<Pending>,
) {
    let PurviewServer { server, ids, .. } = &mut *server;
    for (_, id) in pending.despawned.drain(..) {
        for despawned in server.despawn(id).unwrap_or_default() {
            if let Some(entity) = Entity::try_from_bits(despawned.tag)
                .filter(|entity| ids.get(entity) == Some(&despawned.entity))
            {
                ids.remove(&entity);
                if let Ok(mut entity) = commands.get_entity(entity) {
                    entity.try_remove::<PurviewId>();
                }
            }
        }
    }
}
