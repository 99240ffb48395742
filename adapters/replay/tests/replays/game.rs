//! A seeded game with two players, and a way to compare replays with it.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use purview::{
    Audience, ComponentKind, Config, Delivery, Entity, EventKind, Replica, Schema, Server, Session, Tick,
    Viewer,
};
use purview_replay::{Options, Recorder, Replay, Source};

pub struct Game {
    pub server: Server,
    pub sessions: [Session; 2],
    pub things: Vec<Entity>,
    pub cargo: ComponentKind,
    map: Entity,
    diary: ComponentKind,
    shout: EventKind,
    rng: Rng,
}

impl Game {
    pub fn new(config: Config, things: usize) -> Self {
        let mut schema = Schema::new();
        let cargo = schema.bytes_component("cargo", Audience::Everyone).unwrap();
        let diary = schema.bytes_component("diary", Audience::Owner).unwrap();
        let shout = schema.event("shout", Delivery::Reliable, 1.0).unwrap();
        let mut server = Server::new(config, schema).unwrap();
        let map = server.spawn_map().unwrap();
        let sessions = [0.0, 30.0].map(|x| {
            let (session, own) = (server.connect().unwrap(), server.spawn(map, [x, 0.0]).unwrap());
            server.possess(session, own, Viewer::default()).unwrap();
            session
        });
        let things = (0..things).map(|_| server.spawn(map, [0.0, 0.0]).unwrap()).collect();
        Self { server, sessions, things, cargo, map, diary, shout, rng: Rng::with_seed(7) }
    }

    /// Changes the world and runs a tick. Nothing is acknowledged.
    pub fn step(&mut self) {
        let Self { server, things, rng, .. } = self;
        for _ in 0..things.len().div_ceil(10) {
            let (at, place) = (rng.usize(..things.len()), [rng.f32() * 80.0 - 30.0, rng.f32() * 20.0]);
            let value = Vec::from_iter((0..rng.usize(..120)).map(|_| rng.u8(..)));
            match rng.u8(..10) {
                0 => {
                    server.despawn(things[at]).unwrap();
                    things[at] = server.spawn(self.map, place).unwrap();
                }
                1 => server.emit(things[at], self.shout, &value).unwrap(),
                2 => server.set_bytes(things[at], self.diary, &value).unwrap(),
                3..6 => server.set_bytes(things[at], self.cargo, &value).unwrap(),
                _ => server.set_position(things[at], place).unwrap(),
            }
        }
        server.tick();
    }

    /// The same, with every frame acknowledged.
    pub fn tick(&mut self) {
        self.step();
        for session in self.sessions {
            let ack = purview::Ack::of(self.server.frame(session).unwrap().unwrap()).unwrap();
            self.server.receive(session, &ack).unwrap();
        }
    }

    pub fn record(&mut self, recorder: &mut Recorder) -> Result<(), purview_replay::Error> {
        recorder.record_world(&mut self.server, |entity| Some(format!("thing {}", entity.id())))
    }

    pub fn truth(&self) -> World {
        let state = |entity: purview::EntityRef<'_>| {
            let components =
                entity.components().map(|(kind, value)| (kind.index(), value.to_vec())).collect();
            let holders = self.server.holders(entity.id()).unwrap();
            (entity.id(), (format!("thing {}", entity.id()), entity.sent_position(), components, holders))
        };
        self.server.entities().map(state).collect()
    }
}

/// Each entity's name, position and components, and the sessions that have it.
pub type World = BTreeMap<Entity, (String, [f32; 3], Vec<(usize, Vec<u8>)>, Vec<Session>)>;

pub fn world_of(replay: &Replay) -> World {
    let state = |held: purview::ReplicaEntity<'_>| {
        let components = held.components().map(|(kind, value)| (kind.index(), value.to_vec())).collect();
        let holders =
            replay.sessions().filter(|session| session.has(held.id())).map(|session| session.id()).collect();
        (held.id(), (replay.label(held.id()).unwrap().name.to_string(), held.position(), components, holders))
    };
    replay.replica().present().map(state).collect()
}

/// What a replica shows, whichever frames have brought it there.
pub fn view_of(replica: &Replica) -> BTreeMap<Entity, ([f32; 3], Vec<Vec<u8>>)> {
    let state = |held: purview::ReplicaEntity<'_>| {
        (held.id(), (held.position(), held.components().map(|(_, value)| value.to_vec()).collect()))
    };
    replica.present().map(state).collect()
}

/// A file in memory that a recorder's thread can write to.
#[derive(Clone, Default)]
pub struct Memory(pub Arc<Mutex<Vec<u8>>>);

impl Memory {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn open(bytes: impl Into<Vec<u8>>) -> Result<Replay, purview_replay::Error> {
    Replay::new(Cursor::new(bytes.into()))
}

/// A whole file of the world, and how that truly was at each tick.
pub fn recorded(config: Config, things: usize, ticks: usize) -> (Vec<u8>, BTreeMap<Tick, World>) {
    let (mut game, file, mut truths) = (Game::new(config, things), Memory::default(), BTreeMap::new());
    // The recording begins in the middle of the game.
    (0..3).for_each(|_| game.tick());
    let mut recorder =
        Recorder::new(file.clone(), Source::world(&mut game.server), Options::default()).unwrap();
    for _ in 0..ticks {
        game.tick();
        game.record(&mut recorder).unwrap();
        truths.insert(game.server.last_tick(), game.truth());
    }
    recorder.finish().unwrap();
    (file.bytes(), truths)
}
