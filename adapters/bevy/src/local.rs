//! A link within one process, for a player who hosts the game. It is also the shortest example of a transport.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::prelude::*;
use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};

use crate::{
    ClientState, ClientSystems, ConnectedClient, Mailbox, PurviewClient, PurviewServer, ServerSystems,
};

/// The frames that wait for a client which is not being updated. Further ones are lost, as on a network.
const QUEUED_FRAMES: usize = 64;

/// The server's end of a [`local_link`]. Spawn it, and its entity is the client's.
#[derive(Component, Debug)]
#[require(ConnectedClient)]
pub struct LocalClient(End);

/// The client's end of a [`local_link`]. Insert it to connect, and remove it to leave.
#[derive(Resource, Debug)]
pub struct LocalServer(End);

#[derive(Debug)]
struct End {
    sender: Sender<Packet>,
    receiver: Receiver<Packet>,
}

#[derive(Debug)]
enum Packet {
    /// A frame, or an ack.
    State(Vec<u8>),
    Message(Vec<u8>),
}

/// Joins two apps of one process, which may be on different threads. That client is shown no more than any other.
pub fn local_link() -> (LocalClient, LocalServer) {
    let ((to_client, from_server), (to_server, from_client)) = (unbounded(), unbounded());
    (
        LocalClient(End { sender: to_client, receiver: from_client }),
        LocalServer(End { sender: to_server, receiver: from_server }),
    )
}

impl End {
    fn send(&self, state: Option<&[u8]>, mailbox: &mut Mailbox) {
        let state =
            state.filter(|_| self.sender.len() < QUEUED_FRAMES).map(|bytes| Packet::State(bytes.to_vec()));
        // If the other end has gone, receiving finds that out.
        state
            .into_iter()
            .chain(mailbox.drain_outgoing().map(|(_, message)| Packet::Message(message)))
            .for_each(|packet| _ = self.sender.send(packet));
    }

    /// Returns whether the other end is still there. It counts as there until its last packet has been taken.
    fn receive(&self, take: impl FnMut(Packet)) -> bool {
        let first = match self.receiver.try_recv() {
            Ok(first) => first,
            Err(error) => return error == TryRecvError::Empty,
        };
        [first].into_iter().chain(self.receiver.try_iter()).for_each(take);
        true
    }
}

pub(crate) fn server_plugin(app: &mut App) {
    app.add_systems(FixedPreUpdate, receive_from_clients.in_set(ServerSystems::ReceivePackets))
        .add_systems(FixedPostUpdate, send_to_clients.in_set(ServerSystems::SendPackets));
}

fn receive_from_clients(
    mut commands: Commands,
    mut server: ResMut<PurviewServer>,
    mut clients: Query<(Entity, &LocalClient, &mut Mailbox)>,
) {
    for (client, LocalClient(end), mut mailbox) in &mut clients {
        let is_there = end.receive(|packet| match packet {
            Packet::State(ack) => _ = server.session_of(client).map(|session| server.receive(session, &ack)),
            Packet::Message(message) => mailbox.receive(message),
        });
        if !is_there {
            commands.entity(client).despawn();
        }
    }
}

fn send_to_clients(server: Res<PurviewServer>, mut clients: Query<(Entity, &LocalClient, &mut Mailbox)>) {
    for (client, LocalClient(end), mut mailbox) in &mut clients {
        end.send(server.session_of(client).and_then(|session| server.frame(session).ok()?), &mut mailbox);
    }
}

pub(crate) fn client_plugin(app: &mut App) {
    let is_linked = resource_exists::<LocalServer>;
    app.add_systems(
        PreUpdate,
        (
            crate::client::end_session.run_if(resource_removed::<LocalServer>),
            receive_from_server.run_if(is_linked),
        )
            .chain()
            .in_set(ClientSystems::ReceivePackets),
    )
    .add_systems(FixedPostUpdate, send_to_server.run_if(is_linked).in_set(ClientSystems::SendPackets));
}

fn receive_from_server(
    mut commands: Commands,
    link: Res<LocalServer>,
    mut client: ResMut<PurviewClient>,
    mut state: ResMut<NextState<ClientState>>,
) {
    if link.is_changed() {
        client.reset();
        state.set(ClientState::Connected);
    }
    let is_there = link.0.receive(|packet| match packet {
        Packet::State(frame) => client.receive_frame(frame),
        Packet::Message(message) => client.mailbox.receive(message),
    });
    if !is_there {
        commands.remove_resource::<LocalServer>();
    }
}

fn send_to_server(link: Res<LocalServer>, mut client: ResMut<PurviewClient>) {
    let ack = client.replica().ack();
    link.0.send(Some(&ack), &mut client.mailbox);
}
