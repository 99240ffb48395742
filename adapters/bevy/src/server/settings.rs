//! The components that say who senses an entity and who may read it. They stay on the server.
//!
//! They are immutable, so that the old value can be undone when a new one is inserted.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use purview::{Audience, Target, Viewer};

use super::values::Outdated;
use super::{MirrorSystems, PurviewServer, Recipients, Result};
use crate::entities::PurviewId;
use crate::problems::Problems;

/// Makes this a client's own entity, from which it senses the world. A client has one.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
#[non_exhaustive]
pub struct OwnViewer {
    /// The client's entity.
    pub client: Entity,
    /// How it senses.
    pub viewer: Viewer,
}

impl OwnViewer {
    /// With the default senses.
    pub fn new(client: Entity) -> Self {
        Self::with(client, Viewer::default())
    }

    /// With these.
    pub fn with(client: Entity, viewer: Viewer) -> Self {
        Self { client, viewer }
    }
}

/// Lets a client, or every member of a [`Group`](crate::Group), sense from this entity too, as through a camera or an ally.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct ExtraViewer(pub Entity, pub Viewer);

/// Gives an NPC senses. [`PurviewServer::sensed_by`] has what they find, among the entities with a [`Signal`].
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Watcher(pub Viewer);

/// From how far the entity can be sensed. Without one it is seen whenever its chunk is.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Signal(pub purview::Signal);

/// The layers that a viewer needs to sense the entity and its descendants.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Mask(pub purview::Mask);

/// The client that reads the entity's components for `Audience::Owner`, and those of its descendants that have no owner.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Owner(pub Entity);

/// The [`Group`](crate::Group) that reads its components for `Audience::Team`, and likewise those of its descendants.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Team(pub Entity);

/// Limits the whole entity and its descendants to its [`Owner`] or its [`Team`].
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct OnlyFor(pub Audience);

/// Makes a child enter and change in the same frames as its parent, as a turret does with its tank.
#[derive(Component, Clone, Copy, Debug, Default)]
#[component(immutable)]
pub struct Part;

/// Hides a child within its parent, as in a bag.
#[derive(Component, Clone, Copy, Debug, Default)]
#[component(immutable)]
pub struct Concealed;

/// Sends the entity and its descendants wherever they are.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Override(pub Recipients);

/// Weighs the entity's turn under a budget or at a distance. Without one that is 1.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Importance(pub f32);

/// The radius of a large entity, which is in view when any of it is.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Extent(pub f32);

trait Setting: Component + Copy {
    /// Applies it, or with `is_on` false undoes it.
    fn write(&self, server: &mut PurviewServer, id: purview::Entity, is_on: bool) -> Result;
}

macro_rules! settings {
    ($($name:ident => |$value:pat_param, $server:ident, $id:ident, $is_on:ident| $write:expr,)*) => {
        $(impl Setting for $name {
            fn write(&self, $server: &mut PurviewServer, $id: purview::Entity, $is_on: bool) -> Result {
                let $value = *self;
                Ok($write?)
            }
        })*

        pub(super) fn plugin(app: &mut App) {
            $(app.add_systems(FixedPostUpdate, apply::<$name>.in_set(MirrorSystems::Values)).add_observer(undo::<$name>);)*
        }
    };
}

settings! {
    Signal => |Signal(signal), server, id, is_on| {
        // With no signal at all, one whose signal is refused would be seen by everyone near.
        let result = server.set_signal(id, is_on.then_some(signal));
        result.inspect_err(|_| _ = server.set_signal(id, Some(purview::Signal::sight(0.0))))
    },
    Mask => |Mask(mask), server, id, is_on| server.set_mask(id, if is_on { mask } else { purview::Mask::DEFAULT }),
    OnlyFor => |OnlyFor(audience), server, id, is_on| server.set_audience(id, if is_on { audience } else { Audience::Everyone }),
    Part => |Part, server, id, is_on| server.set_part(id, is_on),
    Concealed => |Concealed, server, id, is_on| server.set_concealed(id, is_on),
    Importance => |Importance(importance), server, id, is_on| server.set_importance(id, if is_on { importance } else { 1.0 }),
    Extent => |Extent(extent), server, id, is_on| server.set_extent(id, if is_on { extent } else { 0.0 }),
    Watcher => |Watcher(viewer), server, id, is_on| if is_on { server.add_watcher(id, viewer) } else { server.remove_watcher(id) },
    Owner => |Owner(client), server, id, is_on| {
        let owner = is_on.then(|| server.client_session(client)).transpose()?;
        server.set_owner(id, owner)
    },
    Team => |Team(group), server, id, is_on| {
        let team = is_on.then(|| server.group_of(group)).transpose()?;
        server.set_team(id, team)
    },
    Override => |Override(recipients), server, id, is_on| {
        let target = server.target(recipients)?;
        if is_on { server.add_override(id, target) } else { server.remove_override(id, target) }
    },
    OwnViewer => |OwnViewer { client, viewer }, server, id, is_on| {
        let session = server.client_session(client)?;
        match server.session(session)?.own() {
            _ if is_on => server.possess(session, id, viewer),
            Some((own, _)) if own == id => server.unpossess(session),
            _ => Ok(()),
        }
    },
    ExtraViewer => |ExtraViewer(whose, viewer), server, id, is_on| match (server.target(Recipients::Only(whose))?, is_on) {
        (Target::Session(session), true) => server.add_camera(session, id, viewer),
        (Target::Session(session), false) => server.remove_camera(session, id),
        (Target::Group(group), true) => server.add_group_viewer(group, id, viewer),
        (Target::Group(group), false) => server.remove_group_viewer(group, id),
        _ => Ok(()),
    },
}

fn apply<S: Setting>(
    mut server: ResMut<PurviewServer>,
    settings: Query<(&PurviewId, &S), Outdated<S>>,
    problems: Res<Problems>,
) {
    settings.iter().for_each(|(id, setting)| {
        _ = problems.check::<S, _>("could not be applied", setting.write(&mut server, id.0, true))
    });
}

/// An entity that is being despawned keeps its settings, which decide who gets its last event.
fn undo<S: Setting>(discarded: On<Discard, S>, mut commands: Commands, settings: Query<(&PurviewId, &S)>) {
    if let Ok((&PurviewId(id), &setting)) = settings.get(discarded.entity) {
        let entity = discarded.entity;
        commands.queue(move |world: &mut World| {
            if world.get::<PurviewId>(entity).is_some()
                && let Some(mut server) = world.get_resource_mut::<PurviewServer>()
            {
                // It fails only where applying it did, or its client has gone.
                let _ = setting.write(&mut server, id, false);
            }
        });
    }
}
