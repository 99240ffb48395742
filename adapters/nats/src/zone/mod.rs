//! A server's end of a cluster.

mod guests;
mod hand_over;
mod ledger;
mod options;
mod players;
mod request;
mod uplink;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ahash::AHashMap;
use bytes::Bytes;
use futures_util::StreamExt;
use purview::{ComponentKind, Delivery, Entity, EntityKind, Group, Server, Session};
use purview_quic::Disconnect;
use tokio::sync::mpsc;

pub use self::hand_over::Arrival;
use self::ledger::{Ledger, News};
pub use self::options::ZoneOptions;
use self::players::{Players, Resident};
pub use self::request::Request;
use crate::cluster::bundle::{Address, Assembler, Outbox};
use crate::cluster::member::Member;
use crate::cluster::record::{self, Reason, Route, ToGateway, ToZone};
use crate::cluster::roster::{Role, Roster};
use crate::cluster::{QUEUED_MESSAGES, Task};
use crate::identity::{self, Identity};
use crate::packet::{self, Home, Secret, ToClient};
use crate::{Cluster, Error, GlobalId, Region, ZoneInfo};

/// For so long a repeated request is not shown to the game again, since it may take each token only once.
const REQUEST_MEMORY: Duration = Duration::from_secs(60);

/// How often a zone looks for old requests, and for despawned entities that the store thinks it has.
const RELEASE_INTERVAL: Duration = Duration::from_millis(200);

/// What happened at a [`Zone`] since the last poll. The first five are those of a [`Host`](purview_quic::Host), and come only for the
/// players whose home this is.
#[derive(Debug)]
#[non_exhaustive]
pub enum ZoneEvent {
    /// A client asks to join.
    Request(Request),
    /// A message from a client. Its session stays connected at least until the next poll.
    Message(Session, Vec<u8>),
    /// A client has gone, and its session has been disconnected.
    Disconnected(Session, Disconnect),
    /// A client is silent, and its session is held for [`ZoneOptions::grace`]. Reliable messages to it wait.
    Suspended(Session),
    /// A client is back, perhaps at another gateway. The zone may not have noticed its silence.
    Resumed(Session),
    /// Another zone has handed something over. The store lets go of it after the next call of [`Zone::send_frames`] or
    /// [`Zone::poll`], so a game that must never lose it saves it before.
    Arrived(Arrival),
    /// What this zone has handed over is safe in the store, and will arrive whatever becomes of either zone.
    Departed(GlobalId),
    /// What was handed to this zone could not be imported. It stays in the store, and the zone's next run tries again.
    Stuck(GlobalId, Error),
    /// Another process has started as this zone, while this one was cut off or stopped. This one can do nothing more, and should end
    /// without saving.
    Replaced,
}

/// Serves one [`Server`]'s sessions through a cluster's gateways, as a [`Host`](purview_quic::Host) does on its own socket.
///
/// Each tick, call [`poll`](Self::poll), run the game, and pass the tick's frames to [`send_frames`](Self::send_frames).
/// Neither waits for NATS.
///
/// Dropping it ends the game for its players, and waits up to 10 s for the store to take its last hand-overs.
#[derive(Debug)]
pub struct Zone {
    info: ZoneInfo,
    options: ZoneOptions,
    map: Entity,
    identity: Option<ComponentKind>,
    /// The number of each shared group.
    groups: BTreeMap<Group, u32>,
    players: Players,
    /// When each client last asked to join.
    requests: AHashMap<Secret, Instant>,
    /// The entities that the store knows to be here.
    held: AHashMap<Entity, Identity>,
    next_release: Instant,
    /// The hand-overs that wait for the store, each with its count of hops and its start.
    departing: AHashMap<GlobalId, (u32, Instant)>,
    is_store_behind: bool,
    is_replaced: bool,
    /// As it was at the last poll.
    roster: Roster,
    /// Each with its sender.
    bundles: mpsc::Receiver<(u64, Bytes)>,
    to_gateways: Outbox,
    to_zones: Outbox,
    _reader: Task,
    /// It is dropped before the member, so that no successor starts while it is still writing.
    ledger: Ledger,
    member: Member,
}

impl Zone {
    /// Starts as the zone with this number, which no running zone may have. That takes half a second.
    ///
    /// `map` is the one whose coordinates all zones share. What arrives is put on it, and so are guests' stand-ins.
    pub fn start(
        cluster: &Cluster,
        number: u16,
        server: &Server,
        map: Entity,
        options: ZoneOptions,
    ) -> Result<Self, Error> {
        options.validate()?;
        let identity = identity::kind_in(server.schema());
        if server.entity(map)?.kind() != EntityKind::Map {
            return Err(Error::Invalid(format!("{map:?} is not a map")));
        }
        if identity.is_none() && options.region != Region::EVERYWHERE {
            return Err(Error::Invalid(
                "a zone with a border needs what `purview_nats::register` adds to the schema".into(),
            ));
        }
        let member = Member::listen(cluster)?;
        if member.roster().zones.contains_key(&number) {
            return Err(Error::Invalid(format!("zone {number} is running already")));
        }
        let (run, began) = cluster.wait(cluster.store().begin_run(number))?;
        let ZoneOptions { region, overhang, tick, .. } = options;
        let info = ZoneInfo { number, region, label: options.label.clone(), run, overhang, tick };
        let mut messages = member.take_role(Role::Zone(info.clone()), Address::Zone(number))?;
        let (queue, bundles) = mpsc::channel(QUEUED_MESSAGES);
        let reader = cluster.spawn(async move {
            let mut assembler = Assembler::default();
            while let Some(message) = messages.next().await {
                assembler.add(&message.payload).into_iter().for_each(|bundle| _ = queue.try_send(bundle));
            }
        });
        Ok(Self {
            info,
            options,
            map,
            identity,
            groups: BTreeMap::new(),
            players: Players::new(number, run),
            requests: AHashMap::new(),
            held: AHashMap::new(),
            next_release: Instant::now(),
            departing: AHashMap::new(),
            is_store_behind: false,
            is_replaced: false,
            roster: member.roster(),
            bundles,
            to_gateways: Outbox::new(cluster, member.id),
            to_zones: Outbox::new(cluster, member.id),
            _reader: reader,
            member,
            ledger: Ledger::start(cluster, number, run, began),
        })
    }

    /// Takes what has happened. It also opens, moves and closes guests' sessions, and imports what has been handed over.
    #[must_use = "a request that is dropped is refused"]
    pub fn poll(&mut self, server: &mut Server) -> Vec<ZoneEvent> {
        let (mut events, now) = (Vec::new(), Instant::now());
        if self.is_replaced {
            return events;
        }
        self.flush();
        self.roster = self.member.roster();
        self.groups.retain(|&group, _| server.has_group(group));
        self.is_replaced =
            self.roster.zones.get(&self.info.number).is_some_and(|zone| zone.run > self.info.run);
        self.notice_silence(now, server, &mut events);
        self.close_ended(server, &mut events);
        self.read_news(server, &mut events);
        if self.is_replaced {
            self.member.give_up_role();
            events.push(ZoneEvent::Replaced);
            return events;
        }
        self.is_store_behind = self.departing.values().any(|&(_, since)| now > since + hand_over::FRESH);
        self.read_bundles(now, server, &mut events);
        self.send_guests(server);
        self.to_zones.flush();
        if now >= self.next_release {
            self.next_release = now + RELEASE_INTERVAL;
            self.release_despawned(server);
            self.requests.retain(|_, asked| now < *asked + REQUEST_MEMORY);
        }
        events
    }

    fn read_news(&mut self, server: &mut Server, events: &mut Vec<ZoneEvent>) {
        while let Some(news) = self.ledger.news().filter(|_| !self.is_replaced) {
            match news {
                News::Arrival(id, bytes, may_be_repeat) => {
                    // It can be back before the store has answered.
                    events.extend(self.departing.remove(&id).map(|_| ZoneEvent::Departed(id)));
                    let outcome = self.take_in(id, &bytes, may_be_repeat, server, events);
                    events.push(outcome.map_or_else(|error| ZoneEvent::Stuck(id, error), ZoneEvent::Arrived));
                }
                News::Departed(id, hops)
                    if self.departing.get(&id).is_some_and(|&(latest, _)| latest == hops) =>
                {
                    self.departing.remove(&id);
                    events.push(ZoneEvent::Departed(id));
                }
                News::Departed(..) => {}
                News::Replaced => self.is_replaced = true,
            }
        }
    }

    fn read_bundles(&mut self, now: Instant, server: &mut Server, events: &mut Vec<ZoneEvent>) {
        for _ in 0..self.bundles.len() {
            let Ok((sender, bundle)) = self.bundles.try_recv() else { return };
            for (secret, record) in packet::decode_all(&bundle) {
                match record {
                    ToZone::Client(attempt, uplink) => {
                        self.hear_gateway(secret, Route { attempt, gateway: sender }, uplink, now, events)
                    }
                    ToZone::Guest(guest) => self.keep_guest(secret, &guest, server),
                    ToZone::EndGuest(home) => self.end_guest(secret, home, server, events),
                }
            }
        }
    }

    /// Lets a client in, with a new session whose home is this zone. If the server is full, refuses it and returns `None`.
    pub fn admit(&mut self, mut request: Request, server: &mut Server) -> Option<Session> {
        let (home, is_new) =
            (Home { hops: 0, zone: self.info.number }, self.players.find(request.secret).is_none());
        let opened = is_new.then(|| {
            self.players.find_or_open(request.secret, request.route, home, self.roster.clock, server)
        });
        let Some(Ok(player)) = opened else {
            request.refuse(if is_new { "the server is full" } else { "this player has joined already" });
            return None;
        };
        player.resident = Some(Resident { is_plain: request.is_plain, ..Resident::default() });
        request.answer(Ok(()));
        Some(player.session)
    }

    /// Sends a tick's frames and the messages that wait, in one bundle for each gateway. Frames for sessions that are not this zone's
    /// players or guests are passed over.
    pub fn send_frames<'a>(&mut self, frames: impl IntoIterator<Item = (Session, &'a [u8])>) {
        if self.is_replaced {
            return;
        }
        let now = Instant::now();
        for (session, frame) in frames {
            let Some(player) = self.players.get_mut(session) else { continue };
            for mail in player.resident.iter_mut().flat_map(|resident| resident.channel.due(now)) {
                self.to_gateways.push(
                    Address::Gateway(player.route.gateway),
                    player.secret,
                    &ToGateway::Client(ToClient::Mail(mail)),
                );
            }
            if !player.send(ToClient::Frame(player.id, player.home, frame), &mut self.to_gateways) {
                player.inbox.report_unsent();
            }
        }
        self.flush();
    }

    fn flush(&mut self) {
        self.to_gateways.flush();
        self.ledger.flush();
    }

    /// Sends a message with the next frames, to a player whose home this is. Reliable ones arrive once and in order, also across a
    /// hand-over or a change of gateway.
    ///
    /// A client that does not read causes [`Error::Backlog`]: kick it, rather than stop the server.
    pub fn send(&mut self, session: Session, delivery: Delivery, message: &[u8]) -> Result<(), Error> {
        let player = self.players.get_mut(session).ok_or(Error::NotConnected)?;
        if let Some(mail) =
            player.resident.as_mut().ok_or(Error::NotConnected)?.channel.send(delivery, message)?
        {
            player.send(ToClient::Mail(mail), &mut self.to_gateways);
        }
        Ok(())
    }

    /// Throws out a player whose home this is. The next poll reports it, and frees the session.
    pub fn kick(&mut self, session: Session, reason: &str) {
        if let Some(player) = self.players.get_mut(session).filter(|player| player.resident.is_some()) {
            player.ended.get_or_insert_with(|| Reason::Kicked(record::shorten(reason).to_owned()));
        }
    }

    /// Says that a group is the same as those that other zones share under this number. Guests and arrivals then keep their places in
    /// it, and entities their team. No other group crosses a border.
    pub fn share_group(&mut self, group: Group, number: u32) {
        self.groups.retain(|_, shared| *shared != number);
        self.groups.insert(group, number);
    }

    /// Whether a session is that of another zone's player, who can see into this one.
    pub fn is_guest(&self, session: Session) -> bool {
        self.players.get(session).is_some_and(|player| player.resident.is_none())
    }

    /// The zones that were running at the last poll, by number.
    pub fn zones(&self) -> impl Iterator<Item = &ZoneInfo> {
        self.roster.zones.values()
    }
}
