//! Clients and groups, which are entities.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use purview::{Session, Target};

use super::{MirrorSystems, PurviewServer, Result, ServerSystems};
use crate::messages::{self, Direction, Mailbox};
use crate::problems::Problems;

/// The entity of a connected client. A transport spawns it, and despawning it disconnects the client.
///
/// To give each new client a player, observe `On<Add, ConnectedClient>`.
#[derive(Component, Debug, Default)]
#[require(Mailbox)]
pub struct ConnectedClient {
    /// One that the transport has made. Otherwise the next tick makes one.
    session: Option<Session>,
}

impl From<Session> for ConnectedClient {
    fn from(session: Session) -> Self {
        Self { session: Some(session) }
    }
}

/// An entity that stands for a team or a party.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Group;

/// On a client's entity, the [`Group`]s that it is in.
#[derive(Component, Clone, Debug)]
#[component(immutable)]
pub struct MemberOf(pub Vec<Entity>);

/// Whom something is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recipients {
    /// Every client, and those that join later.
    Everyone,
    /// The [`ConnectedClient`] or the [`Group`] with this entity.
    Only(Entity),
}

impl PurviewServer {
    pub(super) fn client_session(&self, client: Entity) -> Result<Session> {
        Ok(self.session_of(client).ok_or_else(|| format!("{client} is not a connected client"))?)
    }

    pub(super) fn group_of(&self, group: Entity) -> Result<purview::Group> {
        Ok(*self.groups.get(&group).ok_or_else(|| format!("{group} is not a group"))?)
    }

    pub(super) fn target(&self, recipients: Recipients) -> Result<Target> {
        let Recipients::Only(entity) = recipients else { return Ok(Target::Everyone) };
        let target = self
            .session_of(entity)
            .map(Target::from)
            .or_else(|| self.groups.get(&entity).map(|&group| group.into()));
        Ok(target.ok_or_else(|| format!("{entity} is neither a connected client nor a group"))?)
    }
}

pub(super) fn plugin(app: &mut App) {
    app.add_systems(FixedPreUpdate, receive_messages.in_set(ServerSystems::Receive))
        .add_systems(
            FixedPostUpdate,
            (connect, create_groups, join_groups).chain().in_set(MirrorSystems::Structure),
        )
        .add_observer(disconnect)
        .add_observer(remove_group)
        .add_observer(leave_groups);
}

fn connect(
    mut commands: Commands,
    mut server: ResMut<PurviewServer>,
    clients: Query<(Entity, &ConnectedClient), Added<ConnectedClient>>,
    problems: Res<Problems>,
) {
    for (entity, client) in &clients {
        match problems.check::<ConnectedClient, _>(
            "got no session",
            client.session.map_or_else(|| server.connect(), Ok),
        ) {
            Some(session) => _ = server.sessions.insert(entity, session),
            None => commands.entity(entity).despawn(),
        }
    }
}

fn disconnect(
    removed: On<Remove, ConnectedClient>,
    server: Option<ResMut<PurviewServer>>,
    clients: Query<&ConnectedClient>,
) {
    let Some(mut server) = server else { return };
    let session =
        server.sessions.remove(&removed.entity).or_else(|| clients.get(removed.entity).ok()?.session);
    // The transport may have done this already.
    let _ = session.map(|session| server.disconnect(session));
}

fn create_groups(
    mut server: ResMut<PurviewServer>,
    groups: Query<Entity, Added<Group>>,
    problems: Res<Problems>,
) {
    for entity in &groups {
        if let Some(group) = problems.check::<Group, _>("could not be made", server.create_group()) {
            server.groups.insert(entity, group);
        }
    }
}

fn remove_group(removed: On<Remove, Group>, server: Option<ResMut<PurviewServer>>) {
    if let Some(mut server) = server
        && let Some(group) = server.groups.remove(&removed.entity)
    {
        let _ = server.remove_group(group);
    }
}

fn join_groups(
    mut server: ResMut<PurviewServer>,
    members: Query<(Entity, &MemberOf), Changed<MemberOf>>,
    problems: Res<Problems>,
) {
    for (client, groups) in &members {
        for &group in &groups.0 {
            let joined = server.client_session(client).and_then(|session| {
                let group = server.group_of(group)?;
                Ok(server.join(session, group)?)
            });
            problems.check::<MemberOf, _>("could not be applied", joined);
        }
    }
}

fn leave_groups(
    discarded: On<Discard, MemberOf>,
    server: Option<ResMut<PurviewServer>>,
    members: Query<&MemberOf>,
) {
    let (Some(mut server), Ok(groups)) = (server, members.get(discarded.entity)) else { return };
    for &group in &groups.0 {
        if let (Some(session), Ok(group)) = (server.session_of(discarded.entity), server.group_of(group)) {
            let _ = server.leave(session, group);
        }
    }
}

fn receive_messages(
    world: &mut World,
    mailboxes: &mut QueryState<(Entity, &mut Mailbox)>,
    mut messages: Local<Vec<(Entity, Vec<u8>)>>,
) {
    for (client, mut mailbox) in mailboxes.iter_mut(world) {
        messages.extend(mailbox.incoming.drain(..).map(|message| (client, message)));
    }
    for (client, message) in messages.drain(..) {
        messages::deliver(world, Direction::ToServer, client, &message);
    }
}
