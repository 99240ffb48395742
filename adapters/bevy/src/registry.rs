//! The types that travel, and the schema that they make.

use std::any::{TypeId, type_name};
use std::collections::HashMap;

use bevy_app::App;
use bevy_ecs::prelude::*;
use disqualified::ShortName;
use purview::{Audience, ComponentKind, Delivery, EventKind, ReplicaEntity, Schema, Senses};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::messages::{self, Direction, FromClient, FromServer, MessageType};
use crate::problems::Problems;
use crate::server::{self, PurviewServer};
use crate::{client, client::PurviewClient};

/// How a component type travels.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replication {
    /// What the two ends match it by. By default it is the type's name without its path.
    pub name: Option<String>,
    /// Raise it when the type's fields change, and an older client is refused instead of misreading them.
    pub version: u32,
    /// Who may read it: everyone, the entity's [`Owner`](crate::Owner) or its [`Team`](crate::Team).
    pub audience: Audience,
    /// Within what share of the distance at which its entity is sensed it can be read.
    pub weight: f32,
    /// By which senses it can be read.
    pub senses: Senses,
}

impl Default for Replication {
    fn default() -> Self {
        Self { name: None, version: 0, audience: Audience::Everyone, weight: 1.0, senses: Senses::ALL }
    }
}

impl From<Audience> for Replication {
    fn from(audience: Audience) -> Self {
        Self { audience, ..Self::default() }
    }
}

impl Replication {
    /// Readable within that share of the distance, and by those senses.
    pub fn graded(weight: f32, senses: impl Into<Senses>) -> Self {
        Self { weight, senses: senses.into(), ..Self::default() }
    }
}

/// A component that names other entities. A client gets only those that it has, as its own entities.
pub trait Links: Component + Sized {
    /// The entities that it names.  Those that are not replicated are left out.
    fn targets(&self) -> impl Iterator<Item = Entity>;

    /// Makes a client's copy. `targets` is never empty: the component is removed instead.
    fn from_targets(targets: &[Entity]) -> Self;
}

/// Registers what travels. Call these at both ends, in any order, before the app runs.
pub trait ReplicationAppExt {
    /// A component type for everyone who has the entity.
    fn replicate<C: Component + Serialize + DeserializeOwned>(&mut self) -> &mut Self {
        self.replicate_with::<C>(Replication::default())
    }

    /// The same with other rules, or for an [`Audience`].
    fn replicate_with<C: Component + Serialize + DeserializeOwned>(
        &mut self,
        rules: impl Into<Replication>,
    ) -> &mut Self;

    /// A component type that names entities.
    fn replicate_links<C: Links>(&mut self, rules: impl Into<Replication>) -> &mut Self;

    /// Something that happens at an entity, for [`emit`](crate::PurviewCommandsExt::emit). It carries for `weight` times the distance at which
    /// that entity is sensed. A client observes it as [`Emitted<E>`](crate::Emitted).
    fn replicate_event<E: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
        weight: f32,
    ) -> &mut Self;

    /// A message for [`send_to_server`](crate::PurviewCommandsExt::send_to_server), which the server reads as [`FromClient<M>`].
    fn add_client_message<M: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
    ) -> &mut Self;

    /// A message for [`send_to_client`](crate::PurviewCommandsExt::send_to_client), which the client reads as [`FromServer<M>`].
    fn add_server_message<M: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
    ) -> &mut Self;
}

impl ReplicationAppExt for App {
    fn replicate_with<C: Component + Serialize + DeserializeOwned>(
        &mut self,
        rules: impl Into<Replication>,
    ) -> &mut Self {
        if let Some(kind) =
            register_component::<C>(self, rules.into(), Schema::bytes_component, client::copy_value::<C>)
        {
            server::mirror_values::<C>(self, kind);
        }
        self
    }

    fn replicate_links<C: Links>(&mut self, rules: impl Into<Replication>) -> &mut Self {
        if let Some(kind) =
            register_component::<C>(self, rules.into(), Schema::link_component, client::copy_links::<C>)
        {
            server::mirror_links::<C>(self, kind);
        }
        self
    }

    fn replicate_event<E: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
        weight: f32,
    ) -> &mut Self {
        register::<E, _>(self, |registry| {
            let kind = registry.schema.event(&short_name::<E>(), delivery, weight)?;
            registry.event_kinds.insert(TypeId::of::<E>(), kind);
            registry.events.insert(kind, messages::trigger_event::<E>);
            Ok(())
        });
        self
    }

    fn add_client_message<M: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
    ) -> &mut Self {
        register::<M, _>(self, |registry| {
            registry.add_message::<M>(Direction::ToServer, delivery, messages::write_from_client::<M>)
        });
        self.add_message::<FromClient<M>>()
    }

    fn add_server_message<M: Serialize + DeserializeOwned + Send + Sync + 'static>(
        &mut self,
        delivery: Delivery,
    ) -> &mut Self {
        register::<M, _>(self, |registry| {
            registry.add_message::<M>(Direction::ToClient, delivery, messages::write_from_server::<M>)
        });
        self.add_message::<FromServer<M>>()
    }
}

/// Gives a client's entity what its replica has of one kind.
pub(crate) type Copier = fn(&mut client::Mirror, ReplicaEntity, ComponentKind);

pub(crate) type Trigger = fn(&mut World, Option<Entity>, Option<[f32; 3]>, &[u8]);

#[derive(Resource)]
pub(crate) struct Registry {
    pub schema: Schema,
    /// A `Transform`'s scale, unless that is 1.
    pub scale: purview::Component<[f32; 3]>,
    /// Marks the map of the roots, which has no entity.
    pub default_map: purview::Component<()>,
    pub components: HashMap<ComponentKind, Copier>,
    pub event_kinds: HashMap<TypeId, EventKind>,
    pub events: HashMap<EventKind, Trigger>,
    pub message_ids: HashMap<(Direction, TypeId), u32>,
    pub messages: HashMap<(Direction, u32), MessageType>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut schema = Schema::new();
        let built_in = schema.teleport_event().and_then(|_| {
            Ok((
                schema.component("purview.scale", Audience::Everyone)?,
                schema.component("purview.default_map", Audience::Everyone)?,
            ))
        });
        let (scale, default_map) = built_in.expect("an empty schema takes three kinds with different names");
        let (components, event_kinds, events, message_ids, messages) = Default::default();
        Self { schema, scale, default_map, components, event_kinds, events, message_ids, messages }
    }
}

impl Registry {
    fn add_message<M: 'static>(
        &mut self,
        direction: Direction,
        delivery: Delivery,
        write: messages::Writer,
    ) -> purview::Result<()> {
        let name = short_name::<M>();
        let id = crc32fast::hash(name.as_bytes());
        if self.messages.contains_key(&(direction, id)) {
            return Err(purview::Error::DuplicateName(name));
        }
        self.message_ids.insert((direction, TypeId::of::<M>()), id);
        self.messages.insert((direction, id), MessageType { delivery, write });
        Ok(())
    }
}

pub(crate) fn init(app: &mut App) {
    app.init_resource::<Registry>().init_resource::<Problems>();
}

/// A path would differ between two programs that share a module.
fn short_name<T>() -> String {
    ShortName(type_name::<T>()).to_string()
}

fn register<T, V>(app: &mut App, add: impl FnOnce(&mut Registry) -> purview::Result<V>) -> Option<V> {
    init(app);
    let world = app.world_mut();
    let result =
        match world.contains_resource::<PurviewServer>() || world.contains_resource::<PurviewClient>() {
            true => Err("the app has already started".to_owned()),
            false => add(&mut world.resource_mut()).map_err(|cause| cause.to_string()),
        };
    world.resource::<Problems>().check::<T, _>("could not be registered", result)
}

fn register_component<C>(
    app: &mut App,
    Replication { name, version, audience, weight, senses }: Replication,
    add: fn(&mut Schema, &str, Audience) -> purview::Result<ComponentKind>,
    copy: Copier,
) -> Option<ComponentKind> {
    register::<C, _>(app, |registry| {
        // A kind whose rules are refused must not stay, to travel without them.
        let mut schema = registry.schema.clone();
        let kind = add(&mut schema, &name.unwrap_or_else(short_name::<C>), audience)?;
        schema.set_component_version(kind, version)?;
        schema.set_component_weight(kind, weight, senses)?;
        registry.schema = schema;
        registry.components.insert(kind, copy);
        Ok(kind)
    })
}
