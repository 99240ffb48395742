//! People who walk or sneak about the station. Walls hide them from sight, but one who walks is still heard.

use std::collections::BTreeMap;

use fastrand::Rng;
use purview::{
    Audience, Component, ComponentKind, Config, Entity, Schema, Sense, Server, Session, Signal, Viewer,
};

use crate::Result;
use crate::station::{Look, Station};

/// In metres, as are the next three.
const SIGHT: f32 = 18.0;
const SNEAK_SIGHT: f32 = 3.0;
const FOOTSTEPS: f32 = 9.0;
const STEP: f32 = 4.5 / 30.0;

/// Where players start, in a crossing of two corridors.
const ARRIVALS: [f32; 2] = [33.5, 33.5];

pub struct Game {
    pub server: Server,
    station: Station,
    look: Component<u8>,
    name: ComponentKind,
    players: BTreeMap<Session, Person>,
    bots: Vec<Person>,
    joined: usize,
    random: Rng,
}

struct Person {
    entity: Entity,
    place: [f32; 2],
    direction: [f32; 2],
    sneaks: bool,
}

impl Game {
    pub fn new(bots: usize) -> Result<Self> {
        let (mut schema, mut config) = (Schema::new(), Config::station());
        let look = schema.component("look", Audience::Everyone)?;
        let name = schema.bytes_component("name", Audience::Everyone)?;
        // Whoever is only heard has neither.
        schema.set_component_weight(look, 1.0, Sense::SIGHT)?;
        schema.set_component_weight(name, 1.0, Sense::SIGHT)?;
        (config.priority_range, config.tier_ranges) = (2.0 * SIGHT, [2.0 * SIGHT; 4]);
        (config.vague_senses, config.run) = (vec![(Sense::HEARING, 2.0)], fastrand::u64(..));
        let mut server = Server::new(config, schema)?;
        let station = Station::build(&mut server, look)?;
        let (players, random) = (BTreeMap::new(), Rng::with_seed(1));
        let mut game = Self { server, station, look, name, players, bots: Vec::new(), joined: 0, random };
        for number in 0..bots {
            let place = game.station.rooms[game.random.usize(..game.station.rooms.len())];
            let entity = game.server.spawn(game.station.map, place)?;
            game.bots.push(Person { entity, place, direction: [0.0; 2], sneaks: number % 4 == 0 });
        }
        Ok(game)
    }

    pub fn add_player(&mut self, session: Session) -> Result {
        let place = [ARRIVALS[0] + [0.0, 1.0, -1.0][self.joined % 3], ARRIVALS[1]];
        let entity = self.server.spawn(self.station.map, place)?;
        self.joined += 1;
        self.server.set_bytes(entity, self.name, format!("Player {}", self.joined).as_bytes())?;
        self.server.possess(session, entity, Viewer::default().with_sense(Sense::HEARING, FOOTSTEPS))?;
        self.server.set_note(session, &entity.to_bits().to_le_bytes())?;
        self.players.insert(session, Person { entity, place, direction: [0.0; 2], sneaks: false });
        Ok(())
    }

    pub fn remove_player(&mut self, session: Session) -> Result {
        self.server.despawn(self.players.remove(&session).ok_or("no such player")?.entity)?;
        Ok(())
    }

    pub fn steer(&mut self, session: Session, direction: [f32; 2], sneaks: bool) -> Result {
        let player = self.players.get_mut(&session).ok_or("no such player")?;
        (player.direction, player.sneaks) = (direction, sneaks);
        Ok(())
    }

    pub fn step(&mut self) -> Result {
        for bot in &mut self.bots {
            if self.random.u8(..40) == 0 {
                bot.direction = [(); 2].map(|()| self.random.i8(-1..=1).into());
            }
        }
        for person in self.players.values_mut().chain(&mut self.bots) {
            let is_moving = person.walk(&self.station);
            let (look, signal) = match person.sneaks {
                true => (Look::Sneak, Signal::sight(SNEAK_SIGHT)),
                false => (
                    Look::Person,
                    Signal::sight(SIGHT).with(Sense::HEARING, if is_moving { FOOTSTEPS } else { 0.0 }),
                ),
            };
            self.server.set(person.entity, self.look, &(look as u8))?;
            self.server.set_signal(person.entity, Some(signal))?;
            self.server.set_position(person.entity, person.place)?;
        }
        Ok(())
    }
}

impl Person {
    /// Slides along walls, and returns whether it has moved.
    fn walk(&mut self, station: &Station) -> bool {
        let (from, [east, north]) = (self.place, self.direction);
        let scale = STEP * if self.sneaks { 0.5 } else { 1.0 } / east.hypot(north).max(1.0);
        for axis in 0..2 {
            let mut next = self.place;
            next[axis] += self.direction[axis] * scale;
            if station.is_open(next) {
                self.place = next;
            }
        }
        self.place != from
    }
}
