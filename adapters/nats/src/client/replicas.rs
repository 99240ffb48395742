//! A client's replica of each zone, and the one world that they make.

use std::collections::BTreeMap;

use ahash::AHashMap;
use purview::{ComponentKind, Replica, ReplicaEntity, Schema};

use crate::identity::{self, GlobalId, Identity};
use crate::limits;
use crate::packet::SessionId;

/// The session that a replica follows. It differs for each replica that a [`Client`](crate::Client) ever has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub(super) session: SessionId,
    identity: Option<ComponentKind>,
}

impl Source {
    /// The number of its zone.
    pub fn zone(self) -> u16 {
        self.session.zone
    }

    /// What an entity of that replica is called in the whole cluster. `None` is a stand-in, which the game should not show.
    pub fn global_id(self, entity: ReplicaEntity<'_>) -> Option<GlobalId> {
        self.identity(entity).map(Identity::id)
    }

    fn identity(self, entity: ReplicaEntity<'_>) -> Option<Identity> {
        let value = self.identity.and_then(|kind| entity.bytes(kind));
        Some(Identity::of(self.session.zone, self.session.run, entity.id(), value))
            .filter(|&it| it != Identity::STAND_IN)
    }
}

#[derive(Debug)]
pub(super) struct Replicas {
    schema: Schema,
    by_zone: BTreeMap<u16, (Source, Replica)>,
    /// The last session of each zone that is known to be over. Its frames may still be under way.
    closed: BTreeMap<u16, SessionId>,
}

impl Replicas {
    pub fn new(schema: Schema) -> Self {
        Self { schema, by_zone: BTreeMap::new(), closed: BTreeMap::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Source, &Replica)> + Clone {
        self.by_zone.values().map(|(source, replica)| (*source, replica))
    }

    pub fn session_in(&self, zone: u16) -> Option<SessionId> {
        self.by_zone.get(&zone).map(|(source, _)| source.session)
    }

    /// The replica of a session, which is made if its zone has none. `None` if the session is over.
    pub fn of(&mut self, session: SessionId) -> Option<(Source, &mut Replica)> {
        let is_full =
            self.by_zone.len() == limits::ZONES_PER_PLAYER && !self.by_zone.contains_key(&session.zone);
        if is_full || self.closed.get(&session.zone) >= Some(&session) {
            return None;
        }
        let new = || {
            (Source { session, identity: identity::kind_in(&self.schema) }, Replica::new(self.schema.clone()))
        };
        let (source, replica) = self.by_zone.entry(session.zone).or_insert_with(new);
        (source.session == session).then_some((*source, replica))
    }

    /// Drops the replica of a session that will send no more, if there is one.
    pub fn close(&mut self, session: SessionId) -> Option<Source> {
        let closed = self.closed.entry(session.zone).or_insert(session);
        *closed = session.max(*closed);
        self.session_in(session.zone).filter(|&held| held <= session).and_then(|_| self.remove(session.zone))
    }

    /// Drops the replica of a zone that may yet come back.
    pub fn remove(&mut self, zone: u16) -> Option<Source> {
        self.by_zone.remove(&zone).map(|(source, _)| source)
    }

    /// One zone's frame can overtake another's, so for a moment two replicas may have one entity. The later copy counts.
    pub fn entities(&self) -> impl Iterator<Item = (GlobalId, ReplicaEntity<'_>)> {
        let all = || {
            self.iter().flat_map(|(source, replica)| {
                replica
                    .present()
                    .filter_map(move |entity| Some((source.identity(entity)?, source.zone(), entity)))
            })
        };
        let mut latest = AHashMap::new();
        for (identity, zone, _) in all().filter(|(identity, ..)| identity.hops() > 0) {
            let copy = (identity.hops(), zone);
            latest.entry(identity.id()).and_modify(|known| *known = copy.max(*known)).or_insert(copy);
        }
        all()
            .filter(move |&(identity, zone, _)| {
                latest.get(&identity.id()).is_none_or(|&copy| copy == (identity.hops(), zone))
            })
            .map(|(identity, _, entity)| (identity.id(), entity))
    }
}

#[cfg(test)]
mod tests {
    use purview::{Config, Server};

    use super::*;

    fn session(zone: u16, serial: u32) -> SessionId {
        SessionId { zone, run: 7, serial }
    }

    #[test]
    fn of_two_copies_the_later_is_shown_and_a_stand_in_never() {
        let mut schema = Schema::new();
        identity::register(&mut schema).unwrap();
        let (mut replicas, kind) = (Replicas::new(schema.clone()), identity::kind_in(&schema).unwrap());
        let mut spawn = |zone, identity: Option<Identity>| {
            let mut server = Server::new(Config::station(), schema.clone()).unwrap();
            let (entity, viewer) = (server.spawn_in_null_space().unwrap(), server.connect().unwrap());
            server.force(entity, viewer).unwrap();
            server.set_position(entity, [f32::from(zone), 0.0]).unwrap();
            identity
                .inspect(|identity| server.set_bytes(entity, kind, bytemuck::bytes_of(identity)).unwrap());
            replicas.of(session(zone, 0)).unwrap().1.apply(server.tick().next().unwrap().1).unwrap();
            Identity::of(zone, 7, entity, None)
        };
        let (first, other) = (spawn(1, None), spawn(2, None));
        spawn(3, Some(first.after_hop()));
        spawn(4, Some(first.after_hop().after_hop()));
        spawn(5, Some(first.after_hop()));
        spawn(6, Some(Identity::STAND_IN));

        let shown = Vec::from_iter(replicas.entities().map(|(id, entity)| (id, entity.position()[0])));

        let ids =
            replicas.iter().map(|(source, replica)| source.global_id(replica.present().next().unwrap()));

        assert_eq!(shown, [(other.id(), 2.0), (first.id(), 4.0)]);
        let (first, other) = (Some(first.id()), Some(other.id()));
        assert_eq!(Vec::from_iter(ids), [first, other, first, first, first, None]);
    }

    #[test]
    fn a_late_frame_does_not_revive_a_session_and_a_late_close_does_not_end_the_next() {
        let mut replicas = Replicas::new(Schema::new());
        replicas.of(session(1, 1)).unwrap();

        assert!(replicas.close(session(1, 1)).is_some());
        assert!(replicas.of(session(1, 1)).is_none());
        assert!(replicas.of(session(1, 3)).is_some());
        assert!(replicas.of(session(1, 2)).is_none());
        assert!(replicas.close(session(1, 2)).is_none());
    }
}
