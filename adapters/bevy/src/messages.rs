//! Typed messages between the two ends, and events at entities.
//!
//! A message's bytes are the CRC-32 of its type's name, little-endian, and then its value.

use std::any::TypeId;

use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use purview::Delivery;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::PurviewClient;
use crate::problems::Problems;
use crate::registry::Registry;
use crate::server::{Emission, Pending};

const UNREGISTERED: &str = "its type is not registered for that";

/// What the server reads of a [client's message](crate::ReplicationAppExt::add_client_message).
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct FromClient<M: Send + Sync + 'static> {
    /// The entity of the client that sent it.
    pub client: Entity,
    /// What it sent. A cheat can send anything.
    pub message: M,
}

/// What a client reads of a [server's message](crate::ReplicationAppExt::add_server_message).
#[derive(Message, Clone, Debug)]
#[non_exhaustive]
pub struct FromServer<M: Send + Sync + 'static> {
    /// What the server sent.
    pub message: M,
}

/// What a client observes of a [replicated event](crate::ReplicationAppExt::replicate_event).
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct Emitted<E: Send + Sync + 'static> {
    /// The entity that it came from, if the client has that. One that despawned with it still exists for the observer.
    pub source: Option<Entity>,
    /// Where on its map it happened, if it came from a place and not from an entity.
    pub position: Option<Vec3>,
    /// What happened.
    pub event: E,
}

/// The messages of one connection, for a transport to carry. Each client's entity has one, and so has a [`PurviewClient`].
#[derive(Component, Debug, Default)]
pub struct Mailbox {
    pub(crate) incoming: Vec<Vec<u8>>,
    outgoing: Vec<(Delivery, Vec<u8>)>,
}

impl Mailbox {
    /// Takes in a message that has come.
    pub fn receive(&mut self, message: Vec<u8>) {
        self.incoming.push(message);
    }

    /// Takes out the messages that are to be sent.
    pub fn drain_outgoing(&mut self) -> impl Iterator<Item = (Delivery, Vec<u8>)> {
        self.outgoing.drain(..)
    }
}

/// Sends messages and events. A type that is not registered is logged, and nothing is sent.
pub trait PurviewCommandsExt {
    /// On a client. It leaves with the next fixed tick.
    fn send_to_server<M: Serialize + Send + 'static>(&mut self, message: M);

    /// On the server, to the client with that entity.
    fn send_to_client<M: Serialize + Send + 'static>(&mut self, client: Entity, message: M);

    /// On the server, to each client that senses `source`. The source may despawn in the same tick.
    fn emit<E: Serialize + Send + 'static>(&mut self, source: Entity, event: E);

    /// On the server, to each client that senses a place within `parent`, or on the roots' map. It gives no entity away.
    fn emit_at<E: Serialize + Send + 'static>(
        &mut self,
        parent: Option<Entity>,
        position: Vec3,
        signal: purview::Signal,
        event: E,
    );

    /// On the server. Clients snap the entity to where it is in this tick, and do not slide it there.
    fn mark_teleport(&mut self, entity: Entity);
}

impl PurviewCommandsExt for Commands<'_, '_> {
    fn send_to_server<M: Serialize + Send + 'static>(&mut self, message: M) {
        self.queue(move |world: &mut World| {
            if let Some((message, mut client)) = encode_message(world, Direction::ToServer, &message)
                .zip(world.get_resource_mut::<PurviewClient>())
            {
                client.mailbox.outgoing.push(message);
            }
        });
    }

    fn send_to_client<M: Serialize + Send + 'static>(&mut self, client: Entity, message: M) {
        self.queue(move |world: &mut World| {
            if let Some((message, mut mailbox)) =
                encode_message(world, Direction::ToClient, &message).zip(world.get_mut::<Mailbox>(client))
            {
                mailbox.outgoing.push(message);
            }
        });
    }

    fn emit<E: Serialize + Send + 'static>(&mut self, source: Entity, event: E) {
        self.queue(move |world: &mut World| {
            queue_event(world, &event, |kind, payload| Emission::From(source, kind, payload))
        });
    }

    fn emit_at<E: Serialize + Send + 'static>(
        &mut self,
        parent: Option<Entity>,
        position: Vec3,
        signal: purview::Signal,
        event: E,
    ) {
        self.queue(move |world: &mut World| {
            queue_event(world, &event, |kind, payload| Emission::At {
                parent,
                position,
                signal,
                kind,
                payload,
            })
        });
    }

    fn mark_teleport(&mut self, entity: Entity) {
        self.queue(move |world: &mut World| queue_emission(world, Emission::Teleport(entity)));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    ToServer,
    ToClient,
}

/// Decodes a message from the peer with that entity, and writes it for the game's systems.
pub(crate) type Writer = fn(&mut World, Entity, &[u8]);

#[derive(Clone, Copy)]
pub(crate) struct MessageType {
    pub delivery: Delivery,
    pub write: Writer,
}

fn encode_message<M: Serialize + 'static>(
    world: &World,
    direction: Direction,
    message: &M,
) -> Option<(Delivery, Vec<u8>)> {
    let (registry, problems) = (world.get_resource::<Registry>()?, world.get_resource::<Problems>()?);
    let &id = problems.check::<M, _>(
        "could not be sent",
        registry.message_ids.get(&(direction, TypeId::of::<M>())).ok_or(UNREGISTERED),
    )?;
    let bytes =
        problems.check::<M, _>("could not be encoded", purview::encode(&(id.to_le_bytes(), message)))?;
    Some((registry.messages[&(direction, id)].delivery, bytes))
}

pub(crate) fn deliver(world: &mut World, direction: Direction, sender: Entity, message: &[u8]) {
    let known = |(id, value): (&[u8; 4], _)| {
        Some((*world.resource::<Registry>().messages.get(&(direction, u32::from_le_bytes(*id)))?, value))
    };
    match message.split_first_chunk().and_then(known) {
        Some((MessageType { write, .. }, value)) => write(world, sender, value),
        None => world
            .resource::<Problems>()
            .report::<Mailbox>("dropped a message", "its type is not registered at this end"),
    }
}

fn decode<T: DeserializeOwned>(world: &World, bytes: &[u8]) -> Option<T> {
    world.resource::<Problems>().check::<T, _>("could not be decoded", purview::decode(bytes))
}

pub(crate) fn write_from_client<M: DeserializeOwned + Send + Sync + 'static>(
    world: &mut World,
    client: Entity,
    bytes: &[u8],
) {
    if let Some(message) = decode::<M>(world, bytes) {
        world.write_message(FromClient { client, message });
    }
}

pub(crate) fn write_from_server<M: DeserializeOwned + Send + Sync + 'static>(
    world: &mut World,
    _server: Entity,
    bytes: &[u8],
) {
    if let Some(message) = decode::<M>(world, bytes) {
        world.write_message(FromServer { message });
    }
}

fn queue_event<E: Serialize + 'static>(
    world: &mut World,
    event: &E,
    emission: impl FnOnce(purview::EventKind, Vec<u8>) -> Emission,
) {
    let encoded = world.get_resource::<Registry>().zip(world.get_resource::<Problems>()).and_then(
        |(registry, problems)| {
            let &kind = problems.check::<E, _>(
                "could not be emitted",
                registry.event_kinds.get(&TypeId::of::<E>()).ok_or(UNREGISTERED),
            )?;
            Some(emission(kind, problems.check::<E, _>("could not be encoded", purview::encode(event))?))
        },
    );
    encoded.into_iter().for_each(|emission| queue_emission(world, emission));
}

fn queue_emission(world: &mut World, emission: Emission) {
    if let Some(mut pending) = world.get_resource_mut::<Pending>() {
        pending.emissions.push(emission);
    }
}

pub(crate) fn trigger_event<E: DeserializeOwned + Send + Sync + 'static>(
    world: &mut World,
    source: Option<Entity>,
    position: Option<[f32; 3]>,
    bytes: &[u8],
) {
    if let Some(event) = decode::<E>(world, bytes) {
        world.trigger(Emitted { source, position: position.map(Vec3::from), event });
    }
}
