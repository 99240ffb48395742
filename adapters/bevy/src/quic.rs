//! Carries a game over `purview-quic`.

use std::collections::{HashMap, VecDeque};

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::prelude::*;
use purview::{Delivery, Session};
use purview_quic::{Client, ClientEvent, Disconnect, Error, Host, HostEvent, Request};

use crate::problems::Problems;
use crate::{
    ClientState, ClientSystems, ConnectedClient, Mailbox, PurviewClient, PurviewServer, ServerSystems,
};

type Gate = Box<dyn FnMut(Request) -> Option<Request> + Send + Sync>;

/// While the server has this resource, clients can join it over QUIC. Removing or replacing it drops them.
#[derive(Resource)]
pub struct QuicHost {
    host: Host,
    gate: Gate,
    admitted: Vec<Request>,
    clients: HashMap<Session, Entity>,
    is_new: bool,
}

/// On the entity of a client that has joined over QUIC, the token that it gave.
#[derive(Component, Clone)]
pub struct JoinToken(pub Vec<u8>);

/// On a client's entity while its connection is lost and the host holds its session.
#[derive(Component, Clone, Copy, Debug)]
pub struct Suspended;

impl QuicHost {
    /// Lets in whoever has this token.
    pub fn new(host: Host, token: &[u8]) -> Self {
        let token = token.to_vec();
        Self::with_gate(host, move |request| {
            if request.has_token(&token) {
                return Some(request);
            }
            request.refuse("wrong token");
            None
        })
    }

    /// Lets in each request that `gate` gives back. The gate may instead refuse one, or keep it to [`admit`](Self::admit) later.
    pub fn with_gate(
        host: Host,
        gate: impl FnMut(Request) -> Option<Request> + Send + Sync + 'static,
    ) -> Self {
        Self { host, gate: Box::new(gate), admitted: Vec::new(), clients: HashMap::new(), is_new: true }
    }

    /// Lets a client in at the next tick.
    pub fn admit(&mut self, request: Request) {
        self.admitted.push(request);
    }

    /// The host, to kick a client with a reason or to read its link's counts.
    pub fn host(&self) -> &Host {
        &self.host
    }
}

pub(crate) fn server_plugin(app: &mut App) {
    let is_hosting = resource_exists::<QuicHost>;
    let has_no_clients = |quic: Option<Res<QuicHost>>| quic.is_none_or(|quic| quic.is_new);
    let receive = (drop_clients.run_if(has_no_clients), receive_from_clients.run_if(is_hosting));
    app.add_systems(FixedPreUpdate, receive.chain().in_set(ServerSystems::ReceivePackets))
        .add_systems(FixedPostUpdate, send_to_clients.run_if(is_hosting).in_set(ServerSystems::SendPackets));
}

fn drop_clients(mut commands: Commands, clients: Query<Entity, With<JoinToken>>) {
    clients.iter().for_each(|client| commands.entity(client).despawn());
}

fn receive_from_clients(
    mut commands: Commands,
    mut quic: ResMut<QuicHost>,
    mut server: ResMut<PurviewServer>,
    mut mailboxes: Query<&mut Mailbox>,
) {
    let QuicHost { host, gate, admitted, clients, is_new } = &mut *quic;
    *is_new = false;
    for event in host.poll(&mut server) {
        let mut entity =
            |session| commands.get_entity(*clients.get(&session)?).ok().map(|entity| entity.id());
        match event {
            HostEvent::Request(request) => admitted.extend(gate(request)),
            HostEvent::Message(session, message) => {
                if let Some(mut mailbox) = entity(session).and_then(|client| mailboxes.get_mut(client).ok()) {
                    mailbox.receive(message);
                }
            }
            HostEvent::Suspended(session) => {
                _ = entity(session).map(|client| _ = commands.entity(client).try_insert(Suspended))
            }
            HostEvent::Resumed(session) => {
                _ = entity(session).map(|client| _ = commands.entity(client).try_remove::<Suspended>())
            }
            HostEvent::Disconnected(session, why) => {
                log::debug!("A client has gone: {why}");
                entity(session).into_iter().for_each(|client| commands.entity(client).try_despawn());
                clients.remove(&session);
            }
            _ => {}
        }
    }
    for request in admitted.drain(..) {
        let token = JoinToken(request.token().to_vec());
        if let Some(session) = host.admit(request, &mut server) {
            clients.insert(session, commands.spawn((ConnectedClient::from(session), token)).id());
        }
    }
}

fn send_to_clients(
    mut quic: ResMut<QuicHost>,
    server: Res<PurviewServer>,
    mut mailboxes: Query<&mut Mailbox>,
    problems: Res<Problems>,
) {
    let QuicHost { host, clients, .. } = &mut *quic;
    host.send_frames(server.frames());
    for (&session, &client) in &*clients {
        let Ok(mut mailbox) = mailboxes.get_mut(client) else { continue };
        for (delivery, message) in mailbox.drain_outgoing() {
            match host.send(session, delivery, &message) {
                // Going on would leave a gap in its reliable messages.
                Err(Error::Backlog) => host.kick(session, "too slow to take its messages"),
                result => _ = problems.check::<QuicHost, _>("could not send a message", result),
            }
        }
    }
}

/// Insert this resource to join a server over QUIC, and remove it to leave.
#[derive(Resource, Debug)]
pub struct QuicClient {
    client: Client,
    is_new: bool,
    ended: Option<Disconnect>,
    /// Reliable messages that wait for the client to join, or for room.
    waiting: VecDeque<Vec<u8>>,
}

impl QuicClient {
    /// Takes a client that a `Connector` has started.
    pub fn new(client: Client) -> Self {
        Self { client, is_new: true, ended: None, waiting: VecDeque::new() }
    }

    /// Why its connection has ended, if it has.
    pub fn ended(&self) -> Option<&Disconnect> {
        self.ended.as_ref()
    }

    /// The client, for its round trip or its resume token.
    pub fn client(&self) -> &Client {
        &self.client
    }
}

pub(crate) fn client_plugin(app: &mut App) {
    let is_there = resource_exists::<QuicClient>;
    let receive = (
        crate::client::end_session.run_if(resource_removed::<QuicClient>),
        receive_from_server.run_if(is_there),
    );
    app.add_systems(PreUpdate, receive.chain().in_set(ClientSystems::ReceivePackets))
        .add_systems(FixedPostUpdate, send_to_server.run_if(is_there).in_set(ClientSystems::SendPackets));
}

fn receive_from_server(
    mut quic: ResMut<QuicClient>,
    mut client: ResMut<PurviewClient>,
    mut state: ResMut<NextState<ClientState>>,
) {
    if std::mem::take(&mut quic.is_new) {
        client.reset();
        state.set(ClientState::Connecting);
    }
    for event in quic.client.poll() {
        match event {
            ClientEvent::Joined | ClientEvent::Resumed => state.set(ClientState::Connected),
            ClientEvent::Suspended => state.set(ClientState::Suspended),
            ClientEvent::Frame(frame) => client.receive_frame(frame),
            ClientEvent::Message(message) => client.mailbox.receive(message),
            ClientEvent::Disconnected(why) => {
                log::info!("Disconnected: {why}");
                quic.ended = Some(why);
                client.reset();
                state.set(ClientState::Disconnected);
            }
            _ => {}
        }
    }
}

fn send_to_server(mut quic: ResMut<QuicClient>, mut client: ResMut<PurviewClient>, problems: Res<Problems>) {
    let QuicClient { client: connection, waiting, ended: None, .. } = &mut *quic else { return };
    connection.send_ack(client.replica().ack());
    let is_sent = |delivery, message: &[u8]| match connection.send(delivery, message) {
        Err(Error::NotConnected | Error::Backlog) => false,
        result => {
            problems.check::<QuicClient, _>("could not send a message", result);
            true
        }
    };
    for (delivery, message) in client.mailbox.drain_outgoing() {
        match delivery {
            Delivery::Reliable => waiting.push_back(message),
            Delivery::Unreliable => _ = is_sent(delivery, &message),
        }
    }
    while waiting.pop_front_if(|message| is_sent(Delivery::Reliable, message)).is_some() {}
}
