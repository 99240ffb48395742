//! The sessions of a zone: those of the players whose home it is, and those of its guests.

use std::time::{Duration, Instant};

use ahash::AHashMap;
use purview::{Entity, Inbox, Server, Session};
use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::cluster::bundle::{Address, Outbox};
use crate::cluster::record::{Reason, Route, ToGateway};
use crate::packet::{Home, Secret, SessionId, ToClient};

#[derive(Debug)]
pub(super) struct Player {
    pub secret: Secret,
    pub session: Session,
    pub id: SessionId,
    pub inbox: Inbox,
    pub route: Route,
    pub home: Home,
    /// When its gateway last spoke of it.
    pub heard: Instant,
    /// The roster's clock when a resident's gateway, or a guest's home, last spoke of it.
    pub renewed: Duration,
    /// `None` for a guest.
    pub resident: Option<Resident>,
    pub stand_ins: Vec<Entity>,
    /// Set when it is over. The next poll closes its session.
    pub ended: Option<Reason>,
}

/// What only a player's home has of it. It travels in a hand-over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Resident {
    pub channel: Channel,
    /// The zones in which it is a guest.
    pub guest_in: Vec<u16>,
    #[serde(skip)]
    pub is_plain: bool,
    #[serde(skip)]
    pub is_suspended: bool,
}

impl Player {
    /// Returns `false` if the bundle has no room for it.
    pub fn send(&self, packet: ToClient<'_>, outbox: &mut Outbox) -> bool {
        outbox.push(Address::Gateway(self.route.gateway), self.secret, &ToGateway::Client(packet))
    }

    pub fn follow(&mut self, route: Route) {
        if route > self.route {
            self.route = route;
            self.resident.iter_mut().for_each(|resident| resident.channel.repeat());
        }
    }

    pub fn keep_stand_ins(&mut self, count: usize, server: &mut Server) {
        // The game may have despawned one itself.
        self.stand_ins.drain(count.min(self.stand_ins.len())..).for_each(|entity| _ = server.despawn(entity));
    }
}

#[derive(Debug)]
pub(super) struct Players {
    by_session: AHashMap<Session, Player>,
    sessions: AHashMap<Secret, Session>,
    last_id: SessionId,
}

impl Players {
    pub fn new(zone: u16, run: u32) -> Self {
        Self {
            by_session: AHashMap::new(),
            sessions: AHashMap::new(),
            last_id: SessionId { zone, run, serial: 0 },
        }
    }

    /// A new one starts as a guest with no viewer.
    pub fn find_or_open(
        &mut self,
        secret: Secret,
        route: Route,
        home: Home,
        clock: Duration,
        server: &mut Server,
    ) -> purview::Result<&mut Player> {
        let session = self.sessions.get(&secret).map_or_else(|| server.connect(), |&session| Ok(session))?;
        let inbox = server.inbox(session)?;
        Ok(self.by_session.entry(session).or_insert_with(|| {
            self.sessions.insert(secret, session);
            self.last_id.serial = self.last_id.serial.wrapping_add(1);
            let (id, heard, (resident, stand_ins, ended)) =
                (self.last_id, Instant::now(), Default::default());
            Player {
                secret,
                session,
                id,
                inbox,
                route,
                home,
                heard,
                renewed: clock,
                resident,
                stand_ins,
                ended,
            }
        }))
    }

    pub fn find(&mut self, secret: Secret) -> Option<&mut Player> {
        self.by_session.get_mut(self.sessions.get(&secret)?)
    }

    pub fn get(&self, session: Session) -> Option<&Player> {
        self.by_session.get(&session)
    }

    pub fn get_mut(&mut self, session: Session) -> Option<&mut Player> {
        self.by_session.get_mut(&session)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Player> {
        self.by_session.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Player> {
        self.by_session.values_mut()
    }

    pub fn remove(&mut self, secret: Secret) -> Option<Player> {
        self.by_session.remove(&self.sessions.remove(&secret)?)
    }
}
