//! Mirrors transforms, registered components and links.

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use purview::{ComponentKind, Up};
use serde::Serialize;

use super::{MirrorSystems, PurviewServer};
use crate::entities::{Map, PurviewId};
use crate::problems::Problems;
use crate::registry::{Links, Registry};

/// The entities whose `C` the engine does not have yet.
pub(super) type Outdated<C> = Or<(Changed<C>, Added<PurviewId>)>;

pub(super) fn plugin(app: &mut App) {
    app.add_systems(FixedPostUpdate, write_transforms.in_set(MirrorSystems::Values));
}

fn write_transforms(
    (mut server, registry, problems): (ResMut<PurviewServer>, Res<Registry>, Res<Problems>),
    transforms: Query<(&PurviewId, &Transform), (Outdated<Transform>, Without<Map>)>,
) {
    let (server, scale) = (&mut server.server, registry.scale);
    let up = server.config().up;
    transforms.iter().for_each(|(&PurviewId(id), transform)| {
        let written = server.set_position(id, transform.translation.to_array()).and_then(|()| {
            // An angle takes fewer bytes than an orientation.
            match angle_about(up, transform.rotation) {
                Some(angle) => server.set_rotation(id, angle)?,
                None => server.set_orientation(id, transform.rotation.to_array())?,
            }
            match transform.scale {
                Vec3::ONE => server.remove_component(id, scale),
                other => server.set(id, scale, &other.to_array()),
            }
        });
        problems.check::<Transform, _>("could not be replicated", written);
    });
}

/// The angle of a rotation that has no tilt.
fn angle_about(up: Up, rotation: Quat) -> Option<f32> {
    let (about, other) = if up == Up::Y { (rotation.y, rotation.z) } else { (rotation.z, rotation.y) };
    match (rotation.x, other, about) {
        (0.0, 0.0, 0.0) => Some(0.0),
        (0.0, 0.0, _) => Some(2.0 * (about * rotation.w.signum()).atan2(rotation.w.abs())),
        _ => None,
    }
}

pub(crate) fn mirror_values<C: Component + Serialize>(app: &mut App, kind: ComponentKind) {
    let write = move |mut server: ResMut<PurviewServer>,
                      values: Query<(&PurviewId, &C), Outdated<C>>,
                      problems: Res<Problems>| {
        values.iter().for_each(|(id, value)| {
            let written = purview::encode(value).and_then(|bytes| server.set_bytes(id.0, kind, &bytes));
            problems.check::<C, _>("could not be replicated", written);
        });
    };
    mirror::<C, _>(app, kind, write);
}

/// A link that has not changed is written again when one of its targets is new to the engine.
pub(crate) fn mirror_links<C: Links>(app: &mut App, kind: ComponentKind) {
    let write = move |mut server: ResMut<PurviewServer>,
                      holders: Query<(Ref<PurviewId>, Ref<C>)>,
                      new: Query<Entity, Added<PurviewId>>,
                      problems: Res<Problems>| {
        let new = EntityHashSet::from_iter(&new);
        for (id, links) in &holders {
            if links.is_changed()
                || id.is_added()
                || (!new.is_empty() && links.targets().any(|target| new.contains(&target)))
            {
                let targets =
                    Vec::from_iter(links.targets().filter_map(|target| server.ids.get(&target).copied()));
                problems.check::<C, _>("could not be replicated", server.set_links(id.0, kind, &targets));
            }
        }
    };
    mirror::<C, _>(app, kind, write);
}

fn mirror<C: Component, Marker>(app: &mut App, kind: ComponentKind, write: impl IntoSystem<(), (), Marker>) {
    let remove =
        move |removed: On<Remove, C>, server: Option<ResMut<PurviewServer>>, ids: Query<&PurviewId>| {
            if let (Some(mut server), Ok(id)) = (server, ids.get(removed.entity)) {
                // It fails only for an entity that has gone.
                let _ = server.remove_component(id.0, kind);
            }
        };
    // A client registers the same types, and has no server.
    let write = write.in_set(MirrorSystems::Values).run_if(resource_exists::<PurviewServer>);
    app.add_systems(FixedPostUpdate, write).add_observer(remove);
}
