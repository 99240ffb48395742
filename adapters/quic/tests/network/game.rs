//! A small game for the tests: one host, its players, and a check of every frame that any of them applies.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use purview::{Audience, Component, Config, Entity, Replica, Schema, Server, Session, Tick, Viewer};
use purview_quic::{Client, ClientEvent, Connector, Disconnect, Host, HostEvent, Identity, Options, Request};

use crate::relay::{CLEAN, Conditions, Relay};

pub const NAME: &str = "localhost";
pub const TOKEN: &[u8] = b"the right token";
const TICK: Duration = Duration::from_millis(16);
/// Far more than any test needs, on any machine.
const PATIENCE: Duration = Duration::from_secs(120);

type Paint = [u64; 2];
type View = BTreeMap<Entity, (Option<Entity>, [f32; 3], Option<Paint>)>;

/// With a timeout that no stall of the machine reaches.
pub fn patient() -> Options {
    let mut options = Options::default();
    options.timeout = PATIENCE;
    options
}

pub fn with(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = patient();
    change(&mut options);
    options
}

pub struct Game {
    pub players: Vec<Player>,
    pub server: Server,
    pub host: Host,
    pub identity: Identity,
    /// Requests with the token `b"wait"`, which get no verdict.
    pub undecided: Vec<Request>,
    pub tokens: Vec<Vec<u8>>,
    pub messages: Vec<(Session, Vec<u8>)>,
    pub gone: HashMap<Session, Disconnect>,
    /// The events of suspending and resuming, as text.
    pub news: Vec<String>,
    /// Sent in place of each of the engine's frames.
    pub stand_in: Option<Vec<u8>>,
    map: Entity,
    things: Vec<Entity>,
    paint: Component<Paint>,
    /// Each with whether a budget has kept any value out of its frame.
    views: HashMap<(Session, Tick), (View, bool)>,
    sessions: HashMap<SocketAddr, Session>,
    random: fastrand::Rng,
}

pub struct Player {
    /// `None` once it has left.
    pub client: Option<Client>,
    pub relay: Relay,
    pub replica: Replica,
    pub session: Option<Session>,
    pub joined: bool,
    /// A player that hangs no longer polls its client.
    pub hangs: bool,
    /// How many frames have been applied and found right.
    pub verified: usize,
    /// How many of those had come early.
    pub caught_up: usize,
    pub stand_ins: Vec<Vec<u8>>,
    pub messages: Vec<Vec<u8>>,
    /// The events of suspending and resuming.
    pub news: Vec<ClientEvent>,
    pub ended: Option<Disconnect>,
}

impl Game {
    /// A world of so many things, all in everyone's view.
    pub fn new(things: usize, options: Options) -> Self {
        Self::with_config(Config::default(), things, options)
    }

    pub fn with_config(config: Config, things: usize, options: Options) -> Self {
        let mut schema = Schema::new();
        let paint = schema.component("paint", Audience::Everyone).unwrap();
        let mut server = Server::new(config, schema).unwrap();
        let map = server.spawn_map().unwrap();
        let identity = Identity::generate(NAME).unwrap();
        let mut game = Self {
            players: Vec::new(),
            things: (0..things).map(|_| server.spawn(map, [0.0, 0.0]).unwrap()).collect(),
            server,
            host: Host::bind("127.0.0.1:0".parse().unwrap(), &identity, options).unwrap(),
            identity,
            undecided: Vec::new(),
            tokens: Vec::new(),
            messages: Vec::new(),
            gone: HashMap::new(),
            news: Vec::new(),
            stand_in: None,
            map,
            paint,
            views: HashMap::new(),
            sessions: HashMap::new(),
            random: fastrand::Rng::with_seed(7),
        };
        game.things.clone().into_iter().for_each(|thing| game.stir(thing));
        game
    }

    /// Starts a player, and returns its index.
    pub fn connect(&mut self, token: &[u8], conditions: Conditions) -> usize {
        let connector = Connector::new(&[self.identity.certificate()], patient()).unwrap();
        self.connect_with(&connector, NAME, token, conditions)
    }

    pub fn connect_with(
        &mut self,
        connector: &Connector,
        name: &str,
        token: &[u8],
        link: Conditions,
    ) -> usize {
        self.start(link, |address| connector.connect(address, name, token).unwrap())
    }

    /// Starts a player whose client `connect` makes, given the address of its relay.
    pub fn start(&mut self, link: Conditions, connect: impl FnOnce(SocketAddr) -> Client) -> usize {
        let relay = Relay::new(self.host.address(), link, self.players.len() as u64);
        self.players.push(Player {
            client: Some(connect(relay.address())),
            relay,
            replica: Replica::new(self.server.schema().clone()),
            session: None,
            joined: false,
            hangs: false,
            verified: 0,
            caught_up: 0,
            stand_ins: Vec::new(),
            messages: Vec::new(),
            news: Vec::new(),
            ended: None,
        });
        self.players.len() - 1
    }

    /// Plays until a new player has joined.
    pub fn join(&mut self, conditions: Conditions) -> (usize, Session) {
        let player = self.connect(TOKEN, conditions);
        self.until("the player has joined", |game| game.players[player].joined);
        (player, self.players[player].session.unwrap())
    }

    pub fn client(&self, player: usize) -> &Client {
        self.players[player].client.as_ref().unwrap()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            let ends: Vec<_> = self.players.iter().map(|player| &player.ended).collect();
            assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}; the players' ends: {ends:?}");
            self.step();
            thread::sleep(TICK);
        }
    }

    #[track_caller]
    pub fn until_ended(&mut self, player: usize) -> Disconnect {
        self.until("the player's connection has ended", |game| game.players[player].ended.is_some());
        self.players[player].ended.clone().unwrap()
    }

    #[track_caller]
    pub fn until_gone(&mut self, session: Session) -> Disconnect {
        self.until("the host reports the client gone", |game| game.gone.contains_key(&session));
        assert!(self.server.session(session).is_err(), "its session is freed");
        self.gone[&session].clone()
    }

    /// Plays until the player holds the whole world, and has had ten more frames.
    #[track_caller]
    pub fn assert_plays_on(&mut self, player: usize) {
        self.until("the player has loaded", |game| {
            game.things.iter().all(|&thing| game.players[player].replica.get(thing).is_some())
        });
        let enough = self.players[player].verified + 10;
        self.until("the player has had more frames", |game| game.players[player].verified >= enough);
        assert_eq!(self.players[player].ended, None);
    }

    /// Plays for so long, which is for making outages and not for judging speed.
    pub fn play(&mut self, time: Duration) {
        let start = Instant::now();
        self.until("the time is up", |_| start.elapsed() >= time);
    }

    /// Runs `trouble` between two good players' joins, and checks that both play on.
    #[track_caller]
    pub fn assert_harmless(&mut self, trouble: impl FnOnce(&mut Self)) {
        let (before, _) = self.join(CLEAN);
        trouble(self);
        let (after, _) = self.join(CLEAN);
        self.assert_plays_on(before);
        self.assert_plays_on(after);
    }

    fn stir(&mut self, thing: Entity) {
        let position = [self.random.f32() * 8.0, self.random.f32() * 8.0];
        self.server.set_position(thing, position).unwrap();
        self.server.set(thing, self.paint, &[self.random.u64(..), self.random.u64(..)]).unwrap();
    }

    fn step(&mut self) {
        for event in self.host.poll(&mut self.server) {
            self.handle(event);
        }
        for _ in 0..2 {
            let thing = self.things[self.random.usize(..self.things.len())];
            self.stir(thing);
        }
        let stand_in = self.stand_in.as_deref();
        self.host
            .send_frames(self.server.tick().map(|(session, frame)| (session, stand_in.unwrap_or(frame))));
        for session in self.server.sessions() {
            let things = session.present().map(|id| self.server.entity(id).unwrap());
            let view = things.map(|e| (e.id(), (e.parent(), e.sent_position(), e.get(self.paint)))).collect();
            let lags = session.stats().held_back + session.stats().transfers > 0;
            self.views.insert((session.id(), self.server.last_tick()), (view, lags));
        }
        for player in 0..self.players.len() {
            self.poll(player);
        }
    }

    fn handle(&mut self, event: HostEvent) {
        match event {
            HostEvent::Request(request) => {
                self.tokens.push(request.token().to_vec());
                let address = request.address();
                if request.has_token(b"wait") {
                    self.undecided.push(request);
                } else if !request.has_token(TOKEN) {
                    request.refuse("wrong token");
                } else if let Some(session) = self.host.admit(request, &mut self.server) {
                    let hero = self.server.spawn(self.map, [4.0, 4.0]).unwrap();
                    self.server.possess(session, hero, Viewer::default()).unwrap();
                    self.sessions.insert(address, session);
                }
            }
            HostEvent::Message(session, message) => {
                assert!(self.server.session(session).is_ok(), "a message comes from a live session");
                self.messages.push((session, message));
            }
            HostEvent::Disconnected(session, why) => assert_eq!(self.gone.insert(session, why), None),
            other => self.news.push(format!("{other:?}")),
        }
    }

    fn poll(&mut self, player: usize) {
        let player = &mut self.players[player];
        player.session = self.sessions.get(&player.relay.address()).copied().or(player.session);
        let Some(client) = player.client.as_mut().filter(|_| !player.hangs) else { return };
        for event in client.poll() {
            assert_eq!(player.ended, None, "nothing comes after the end");
            assert!(player.joined || matches!(event, ClientEvent::Joined | ClientEvent::Disconnected(_)));
            match event {
                ClientEvent::Joined => player.joined = true,
                ClientEvent::Frame(frame) if self.stand_in.is_some() => player.stand_ins.push(frame),
                ClientEvent::Frame(frame) => {
                    let mut is_applied = !player.replica.apply(&frame).unwrap().is_stale();
                    while is_applied {
                        let view = |tick| &self.views[&(player.session.unwrap(), tick)];
                        let (latest, lags) = view(player.replica.tick().unwrap());
                        assert_eq!(player.replica.present().count(), latest.len());
                        for e in player.replica.present() {
                            let truth = if *lags { &view(e.tick()).0 } else { latest };
                            assert!(latest.contains_key(&e.id()));
                            assert_eq!((e.parent(), e.position(), e.get(self.paint)), truth[&e.id()]);
                        }
                        player.verified += 1;
                        is_applied = player.replica.catch_up().unwrap().is_some();
                        player.caught_up += usize::from(is_applied);
                    }
                    client.send_ack(player.replica.ack());
                }
                ClientEvent::Message(message) => player.messages.push(message),
                ClientEvent::Disconnected(why) => player.ended = Some(why),
                other => player.news.push(other),
            }
        }
    }
}
