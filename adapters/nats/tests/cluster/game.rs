//! A small game on two zones that meet at x = 100, which keeps all that happens for the tests to look at.

use std::thread;
use std::time::{Duration, Instant};

use purview::{Audience, Component, ComponentKind, Config, Entity, Schema, Server, Session, Viewer};
use purview_nats::*;
use purview_quic::{Connector, Disconnect, Identity};

use crate::nats::Nats;

pub const BORDER: f32 = 100.0;
pub const TOKEN: &[u8] = b"open sesame";

#[derive(Clone, Copy)]
pub struct Kinds {
    pub number: Component<u32>,
    pub secret: Component<u32>,
    pub blob: ComponentKind,
    pub link: ComponentKind,
}

pub fn schema() -> (Schema, Kinds) {
    let mut schema = Schema::new();
    register(&mut schema).unwrap();
    let kinds = Kinds {
        number: schema.component("number", Audience::Everyone).unwrap(),
        secret: schema.component("secret", Audience::Owner).unwrap(),
        blob: schema.bytes_component("blob", Audience::Everyone).unwrap(),
        link: schema.link_component("link", Audience::Everyone).unwrap(),
    };
    (schema, kinds)
}

pub fn server(schema: Schema) -> (Server, Entity) {
    let mut config = Config::default();
    (config.protocol, config.margin) = (2, 0.0);
    let mut server = Server::new(config, schema).unwrap();
    server.set_parallel(false);
    let map = server.spawn_map().unwrap();
    (server, map)
}

pub struct Part {
    pub server: Server,
    pub map: Entity,
    pub zone: Zone,
    /// All but requests.
    pub events: Vec<ZoneEvent>,
    pub admitted: Vec<Session>,
}

impl Part {
    pub fn start(nats: &Nats, number: u16, schema: Schema) -> Result<Self, Error> {
        let ((server, map), mut options) = (server(schema), ZoneOptions::default());
        let range = if number == 0 { f32::NEG_INFINITY..BORDER } else { BORDER..f32::INFINITY };
        options.region = Region::new(range, f32::NEG_INFINITY..f32::INFINITY);
        let zone = Zone::start(&connect(nats), number, &server, map, options)?;
        Ok(Self { server, map, zone, events: Vec::new(), admitted: Vec::new() })
    }

    pub fn poll(&mut self) {
        for event in self.zone.poll(&mut self.server) {
            match event {
                ZoneEvent::Request(request) if request.has_token(TOKEN) => {
                    self.admitted.extend(self.zone.admit(request, &mut self.server))
                }
                ZoneEvent::Request(request) => request.refuse("wrong token"),
                event => self.events.push(event),
            }
        }
    }

    pub fn spawn(&mut self, number: u32, x: f32) -> Entity {
        let entity = self.server.spawn(self.map, [x, 0.0]).unwrap();
        self.server.set(entity, schema().1.number, &number).unwrap();
        entity
    }

    pub fn hand_over(&mut self, root: Entity, to: u16) -> Vec<Session> {
        self.zone.hand_over(&mut self.server, root, to, b"data").unwrap()
    }

    pub fn arrivals(&self) -> impl Iterator<Item = &Arrival> {
        self.events
            .iter()
            .filter_map(|event| if let ZoneEvent::Arrived(arrival) = event { Some(arrival) } else { None })
    }

    pub fn messages(&self) -> impl Iterator<Item = &[u8]> {
        self.events.iter().filter_map(|event| {
            if let ZoneEvent::Message(_, message) = event { Some(&message[..]) } else { None }
        })
    }

    pub fn disconnect(&self) -> Option<&Disconnect> {
        self.events
            .iter()
            .find_map(|event| if let ZoneEvent::Disconnected(_, why) = event { Some(why) } else { None })
    }
}

pub struct Player {
    pub client: Client,
    pub frames: usize,
    pub messages: Vec<Vec<u8>>,
    pub lost: Vec<u16>,
    pub resumed: usize,
    pub ended: Option<Disconnect>,
}

impl Player {
    pub fn poll(&mut self) {
        self.client.poll(|event| match event {
            ClientEvent::Frame { applied, .. } => self.frames += usize::from(!applied.is_stale()),
            ClientEvent::BadFrame(_, error) => panic!("{error}"),
            ClientEvent::Message(message) => self.messages.push(message.to_vec()),
            ClientEvent::ZoneLost(zone) => self.lost.push(zone),
            ClientEvent::Resumed => self.resumed += 1,
            ClientEvent::Disconnected(why) => self.ended = Some(why),
            _ => {}
        });
    }

    /// The numbers of what it shows, sorted.
    pub fn numbers(&self) -> Vec<u32> {
        let kind = schema().1.number;
        let mut numbers = Vec::from_iter(self.client.entities().filter_map(|(_, entity)| entity.get(kind)));
        numbers.sort_unstable();
        numbers
    }

    pub fn has_never_reloaded(&self) -> bool {
        self.client.replicas().all(|(_, replica)| replica.epoch() <= 1)
    }
}

/// Each member has a connection of its own, as it would in a process of its own.
pub fn connect(nats: &Nats) -> Cluster {
    Cluster::connect(&nats.url(), Options::default()).unwrap()
}

pub struct Game {
    pub players: Vec<Player>,
    pub parts: Vec<Part>,
    pub gateways: Vec<Gateway>,
    pub connector: Connector,
    pub kinds: Kinds,
    pub nats: Nats,
}

impl Game {
    pub fn start(nats_settings: &str) -> Self {
        Self::with_room_for(100, nats_settings)
    }

    /// Each gateway takes so many clients.
    pub fn with_room_for(clients: usize, nats_settings: &str) -> Self {
        let (nats, identity) = (Nats::start(nats_settings), Identity::generate("localhost").unwrap());
        // A busy machine looks like a slow link, and the one server that zones are compared with has no link.
        let mut options = GatewayOptions::default();
        (options.network.link_budget, options.network.clients) = (false, clients);
        let gateway = || {
            Gateway::start(&connect(&nats), "127.0.0.1:0".parse().unwrap(), &identity, options.clone())
                .unwrap()
        };
        let (parts, gateways) = thread::scope(|scope| {
            let parts = [0, 1].map(|number| {
                let nats = &nats;
                scope.spawn(move || Part::start(nats, number, schema().0).unwrap())
            });
            let gateways = [(); 2].map(|()| scope.spawn(gateway));
            (
                parts.map(|part| part.join().unwrap()).into(),
                gateways.map(|gateway| gateway.join().unwrap()).into(),
            )
        });
        let connector = Connector::new(&[identity.certificate()], Default::default()).unwrap();
        let mut game = Self { players: Vec::new(), parts, gateways, connector, kinds: schema().1, nats };
        game.until("all know of both zones", |game| {
            game.parts.iter().all(|part| part.zone.zones().count() == 2)
                && game.gateways.iter().all(|gateway| gateway.zones().len() == 2)
        });
        game
    }

    pub fn connect(&mut self, gateway: usize, token: &[u8]) {
        let client = Client::connect(
            &self.connector,
            self.gateways[gateway].address(),
            "localhost",
            token,
            schema().0,
        )
        .unwrap();
        self.players.push(Player {
            client,
            frames: 0,
            messages: Vec::new(),
            lost: Vec::new(),
            resumed: 0,
            ended: None,
        });
    }

    /// Waits for a zone to admit somebody.
    pub fn next_admitted(&mut self) -> (usize, Session) {
        self.until("a player is admitted", |game| game.parts.iter().any(|part| !part.admitted.is_empty()));
        self.parts.iter_mut().enumerate().find_map(|(zone, part)| Some((zone, part.admitted.pop()?))).unwrap()
    }

    /// Joins a player through gateway 0, with an entity of this number in the zone that `x` is in.
    pub fn join(&mut self, number: u32, x: f32) -> (Session, Entity) {
        self.connect(0, TOKEN);
        let ((zone, session), home) = (self.next_admitted(), usize::from(x >= BORDER));
        let part = &mut self.parts[zone];
        let own = part.spawn(number, x);
        part.server.set_owner(own, Some(session)).unwrap();
        part.server.possess(session, own, Viewer::default()).unwrap();
        let moved = (zone != home).then(|| self.cross(zone, own));
        self.until("the player is home", |game| {
            let player = game.players.last().unwrap();
            player.client.home() == Some(home as u16) && player.numbers().contains(&number)
        });
        self.parts.iter_mut().for_each(|part| part.events.clear());
        moved.map_or((session, own), |arrival| (arrival.sessions[0], arrival.entities[0]))
    }

    /// Hands an entity to the other zone, and waits for it to arrive.
    pub fn cross(&mut self, from: usize, root: Entity) -> Arrival {
        let (to, before) = (1 - from, self.parts[1 - from].arrivals().count());
        self.parts[from].hand_over(root, to as u16);
        self.until("it arrives", |game| game.parts[to].arrivals().count() > before);
        self.parts[to].arrivals().last().unwrap().clone()
    }

    pub fn tick(&mut self) {
        for part in &mut self.parts {
            part.poll();
            part.zone.send_frames(part.server.tick());
        }
        thread::sleep(Duration::from_millis(20));
        for player in &mut self.players {
            player.poll();
            player.client.send_acks();
        }
    }

    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < Duration::from_secs(30), "waited in vain until {what}");
            self.tick();
        }
    }

    pub fn play(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.tick());
    }
}
