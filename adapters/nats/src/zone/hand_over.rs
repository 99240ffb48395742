//! Moves a subtree, with the players who are in it, from one zone to another.

use std::time::{Duration, Instant};

use purview::{ComponentKind, Entity, Group, Handles, Server, Session, Subtree};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::guests::{self, ground};
use super::players::Resident;
use super::{Zone, ZoneEvent};
use crate::cluster::record::{Guest, Reason};
use crate::cluster::store::{Ownership, State};
use crate::identity::Identity;
use crate::packet::{self, Home, Secret};
use crate::{Error, GlobalId};

/// For a hand-over to start, NATS must have answered within this time, and no other may have waited longer for the store.
pub(super) const FRESH: Duration = Duration::from_secs(1);

/// What another zone has handed over. It is in the server already.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrival {
    /// The id of its root.
    pub id: GlobalId,
    /// The zone that it comes from.
    pub from: u16,
    /// Its entities, parents first. The first is the root.
    pub entities: Vec<Entity>,
    /// The players whose own entities are among them, in the order that [`Zone::hand_over`] gave. This is now their home.
    pub sessions: Vec<Session>,
    /// What the game there gave to [`Zone::hand_over`].
    pub data: Vec<u8>,
    /// Its links to what has stayed behind, which are cut: the holder, the kind and the target.
    pub cut_links: Vec<(Entity, ComponentKind, GlobalId)>,
    /// It was handed over before this zone started. An earlier run may have taken it in just before it stopped, and saved it.
    /// Its players count as those of the run that stopped, so the next poll disconnects them.
    pub may_be_repeat: bool,
}

/// What the store holds of an entity in transit. Handles are their bits in the zone that it has left.
#[derive(Debug, Serialize, Deserialize)]
struct HandOver {
    zone: u16,
    run: u32,
    /// `None` if the root has no parent.
    map: Option<u64>,
    subtree: ByteBuf,
    data: ByteBuf,
    players: Vec<Passenger>,
    /// What the subtree names outside itself.
    sessions: Vec<(u64, Secret)>,
    groups: Vec<(u64, u32)>,
    targets: Vec<(u64, GlobalId)>,
}

/// A player whose own entity is in the subtree.
#[derive(Debug, Serialize, Deserialize)]
struct Passenger {
    secret: Secret,
    guest: Guest,
    resident: Resident,
    /// If it has just left or been kicked. The game that gets its entity is then the one to hear of that.
    ended: Option<Reason>,
}

/// Hand-over.
impl Zone {
    /// What an entity of this zone is called in the whole cluster.
    pub fn global_id(&self, server: &Server, entity: Entity) -> Result<GlobalId, Error> {
        self.identity_of(server, entity).map(Identity::id)
    }

    fn identity_of(&self, server: &Server, entity: Entity) -> Result<Identity, Error> {
        let found = server.entity(entity)?;
        Ok(Identity::of(
            self.info.number,
            self.info.run,
            entity,
            self.identity.and_then(|kind| found.bytes(kind)),
        ))
    }

    fn identity_kind(&self) -> Result<ComponentKind, Error> {
        self.identity
            .ok_or_else(|| Error::Invalid("the schema lacks what `purview_nats::register` adds".into()))
    }

    /// The running zone in whose region an entity stands, once it is past this one's by the
    /// [margin](crate::ZoneOptions::border_margin). A guest's stand-in has none.
    pub fn destination(&self, server: &Server, entity: Entity) -> Option<u16> {
        let (map, position) = server.entity(entity).ok()?.map_position()?;
        let place = ground(position, server.config());
        let is_stand_in =
            || self.identity_of(server, entity).is_ok_and(|identity| identity == Identity::STAND_IN);
        if map != self.map || self.info.region.is_within(self.options.border_margin, place) || is_stand_in() {
            return None;
        }
        self.roster.zones.values().find(|zone| zone.region.contains(place)).map(|zone| zone.number)
    }

    /// Despawns an entity with its descendants, and has the zone `to` spawn them, with `data` for the game there. The root must be on
    /// this zone's map itself, or have no parent.
    ///
    /// The players whose own entities are among them go too, and their sessions are returned. The game should forget those, but
    /// not disconnect them: they go on as guests. They lose their cameras, loans, notes and unshared groups here, and keep what the game
    /// has forced or overridden for them. [`ZoneEvent::Departed`] tells when the hand-over is safe in the store.
    ///
    /// After [`Error::Unavailable`], keep the entity and try again in a later tick.
    pub fn hand_over(
        &mut self,
        server: &mut Server,
        root: Entity,
        to: u16,
        data: &[u8],
    ) -> Result<Vec<Session>, Error> {
        self.identity_kind()?;
        let (identity, parent) = (self.identity_of(server, root)?, server.entity(root)?.parent());
        if to == self.info.number
            || root == self.map
            || identity == Identity::STAND_IN
            || parent.is_some_and(|parent| parent != self.map)
        {
            return Err(Error::Invalid("only an entity of the game that is on the zone's map itself, or has no parent, can go to another zone".into()));
        }
        if !self.roster.zones.contains_key(&to)
            || !self.roster.is_fresh(FRESH)
            || self.is_store_behind
            || self.is_replaced
        {
            return Err(Error::Unavailable(to));
        }
        let (hand_over, sessions) = self.pack(server, root, to, data)?;
        let bytes = packet::encode(&hand_over);
        Error::check_length("a hand-over", &bytes, self.member.cluster.max_payload())?;

        self.held.remove(&root);
        for gone in server.despawn(root)? {
            if let Some(identity) = self.held.remove(&gone.entity) {
                self.record(identity, State::Gone);
            }
        }
        let ownership =
            Ownership { hops: identity.after_hop().hops(), zone: to, state: State::InTransit(bytes.into()) };
        self.departing.insert(identity.id(), (ownership.hops, Instant::now()));
        self.ledger.write(identity.id(), ownership);
        for (Passenger { secret, guest, .. }, &session) in hand_over.players.iter().zip(&sessions) {
            self.strip(session, server)?;
            self.players
                .find(*secret)
                .into_iter()
                .for_each(|player| (player.resident, player.ended) = (None, None));
            self.keep_guest(*secret, guest, server);
        }
        Ok(sessions)
    }

    /// Takes from a session what its game here could no longer take back, once it has forgotten the player.
    fn strip(&self, session: Session, server: &mut Server) -> purview::Result<()> {
        let found = server.session(session)?;
        let (cameras, lenders, groups) = (found.cameras(), found.lenders(), found.groups());
        cameras.into_iter().try_for_each(|(camera, _)| server.remove_camera(session, camera))?;
        lenders.into_iter().try_for_each(|lender| server.end_loan(lender, session))?;
        groups
            .into_iter()
            .filter(|group| !self.groups.contains_key(group))
            .try_for_each(|group| server.leave(session, group))?;
        server.set_note(session, &[])
    }

    fn pack(
        &self,
        server: &Server,
        root: Entity,
        to: u16,
        data: &[u8],
    ) -> Result<(HandOver, Vec<Session>), Error> {
        let subtree = server.export(root)?;
        let (named, mut players, mut sessions) = (subtree.handles(), Vec::new(), Vec::new());
        let known = Vec::from_iter(named.sessions.keys().filter_map(|&session| self.players.get(session)));
        for player in &known {
            let own = server.session(player.session).ok().and_then(|session| session.own());
            let is_inside = own.is_some_and(|(own, _)| subtree.entities().any(|entity| entity == own));
            let Some(resident) = player.resident.as_ref().filter(|_| is_inside) else {
                continue;
            };
            if resident.is_plain {
                return Err(Error::CannotFollow(player.session));
            }
            let guest = self.describe(player, server).ok_or(Error::NotConnected)?;
            let guest_in = resident
                .guest_in
                .iter()
                .copied()
                .filter(|&zone| zone != to)
                .chain([self.info.number])
                .collect();
            let home = Home { hops: player.home.hops.saturating_add(1), zone: to };
            let (guest, resident) = (Guest { home, ..guest }, Resident { guest_in, ..resident.clone() });
            players.push(Passenger { secret: player.secret, guest, resident, ended: player.ended.clone() });
            sessions.push(player.session);
        }
        let target = |&entity: &Entity| Some((entity.to_bits(), self.global_id(server, entity).ok()?));
        let hand_over = HandOver {
            zone: self.info.number,
            run: self.info.run,
            map: server.entity(root)?.parent().map(Entity::to_bits),
            subtree: subtree.to_bytes().into(),
            data: data.to_vec().into(),
            players,
            sessions: known.iter().map(|player| (player.session.to_bits(), player.secret)).collect(),
            groups: named
                .groups
                .keys()
                .filter_map(|group| Some((group.to_bits(), *self.groups.get(group)?)))
                .collect(),
            targets: named.entities.keys().filter_map(target).collect(),
        };
        Ok((hand_over, sessions))
    }

    /// If it fails, the sessions that it has opened are guests, which expire.
    pub(super) fn take_in(
        &mut self,
        id: GlobalId,
        bytes: &[u8],
        may_be_repeat: bool,
        server: &mut Server,
        events: &mut Vec<ZoneEvent>,
    ) -> Result<Arrival, Error> {
        let kind = self.identity_kind()?;
        let hand_over: HandOver =
            postcard::from_bytes(bytes).map_err(|_| Error::nats("a hand-over in the store is damaged"))?;
        let subtree = Subtree::from_bytes(&hand_over.subtree)?;
        for Passenger { secret, guest, .. } in &hand_over.players {
            if let Some(player) = self
                .players
                .find(*secret)
                .filter(|player| player.resident.is_some() || player.ended.is_some())
            {
                let why = player.ended.clone().unwrap_or(Reason::Replaced);
                self.close(*secret, why, server, events);
            }
            self.players.find_or_open(*secret, guest.route, guest.home, self.roster.clock, server)?;
        }
        let handles = self.translate(&hand_over, server);
        let imported = server.import(&subtree, hand_over.map.map(|_| self.map), &handles)?;
        let root = imported.entities[0];
        let named = subtree.entities().zip(&imported.entities).try_for_each(|(old, &new)| {
            let identity = Identity::of(hand_over.zone, hand_over.run, old, server.entity(new)?.bytes(kind));
            server.set_bytes(new, kind, bytemuck::bytes_of(&identity.after_hop()))
        });
        named.inspect_err(|_| _ = server.despawn(root))?;
        let identity = self.identity_of(server, root)?;
        self.held.insert(root, identity);
        self.record(identity, State::Held(self.info.run));

        let mut sessions = Vec::new();
        for Passenger { secret, guest, resident, ended } in hand_over.players {
            let Some(player) = self.players.find(secret) else { continue };
            player.keep_stand_ins(0, server);
            player.follow(guest.route);
            (player.home, player.renewed, player.resident) = (guest.home, self.roster.clock, Some(resident));
            // The earlier run may have taken messages that this copy of the channel knows nothing of.
            player.ended =
                ended.or(may_be_repeat.then(|| Reason::Kicked(packet::home_has_stopped(self.info.number))));
            guests::set_groups(player.session, &guest.groups, &self.groups, server)?;
            sessions.push(player.session);
        }
        let target = |old: Entity| Some(hand_over.targets.iter().find(|(bits, _)| *bits == old.to_bits())?.1);
        let cut_links = imported
            .cut_links
            .iter()
            .filter_map(|&(holder, kind, old)| Some((holder, kind, target(old)?)))
            .collect();
        let (from, data) = (hand_over.zone, hand_over.data.into_vec());
        Ok(Arrival { id, from, entities: imported.entities, sessions, data, cut_links, may_be_repeat })
    }

    fn translate(&mut self, hand_over: &HandOver, server: &Server) -> Handles {
        let mut handles = Handles::default();
        handles.entities.extend(hand_over.map.map(|map| (Entity::from_bits(map), self.map)));
        for &(bits, secret) in &hand_over.sessions {
            let session = self
                .players
                .find(secret)
                .map(|player| player.session)
                .filter(|&session| server.session(session).is_ok());
            handles.sessions.extend(session.map(|session| (Session::from_bits(bits), session)));
        }
        for (bits, number) in &hand_over.groups {
            let group = self.groups.iter().find(|&(_, shared)| shared == number);
            handles.groups.extend(group.map(|(&group, _)| (Group::from_bits(*bits), group)));
        }
        handles
    }

    /// Tells the store what has become of an entity in this zone.
    fn record(&mut self, identity: Identity, state: State) {
        self.ledger.write(identity.id(), Ownership { hops: identity.hops(), zone: self.info.number, state });
    }

    /// Tells the store of the entities that the game has despawned.
    pub(super) fn release_despawned(&mut self, server: &Server) {
        let gone = Vec::from_iter(self.held.extract_if(|&entity, _| server.entity(entity).is_err()));
        gone.into_iter().for_each(|(_, identity)| self.record(identity, State::Gone));
    }

    /// Gives an entity that the game has spawned from a save the id that it had in an earlier run of this zone. It returns `false` if
    /// the store says that the entity has since left, is on its way here, or has been despawned: then despawn this copy.
    ///
    /// Call it for each saved entity that can be handed over. It waits for NATS. The store knows only what has been the root of a
    /// hand-over or been restored, and only for an hour after it is despawned or carried off. Anything else is restored. Save by
    /// [`Server::export`], which keeps the count of an entity's crossings, or one that has since come back under another is refused.
    pub fn restore(&mut self, server: &mut Server, entity: Entity, id: GlobalId) -> Result<bool, Error> {
        let (kind, hops) = (self.identity_kind()?, self.identity_of(server, entity)?.hops());
        // One that has arrived in this run is this run's already.
        if self.held.values().any(|held| held.id() == id) {
            return Ok(false);
        }
        let cluster = &self.member.cluster;
        let claimed = cluster.wait(cluster.store().reclaim(id, hops, self.info.number, self.info.run))?;
        let Some(identity) = claimed.map(|hops| Identity::new(id, hops)) else { return Ok(false) };
        server.set_bytes(entity, kind, bytemuck::bytes_of(&identity))?;
        self.held.insert(entity, identity);
        Ok(true)
    }
}
