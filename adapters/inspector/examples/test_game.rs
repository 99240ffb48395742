//! A small game for the tests of the page, in which nothing happens by chance. It prints the page's address, and then takes
//! orders on standard input, one on each line:
//!
//! | order | effect |
//! |---|---|
//! | `join NAME` | connects a session, with an entity of that name |
//! | `leave NAME`, `despawn NAME` | disconnects one, or despawns an entity |
//! | `budget BYTES` | sets the byte budget of all |
//! | `restart` | puts another world in this one's place |

use std::collections::HashMap;
use std::error::Error;
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use purview::{Ack, Audience, Component, ComponentKind, Config, Entity, Schema, Server, Signal, Viewer};
use purview_inspector::{Inspector, Options};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

struct Game {
    server: Server,
    map: Entity,
    names: HashMap<Entity, String>,
    cargo: ComponentKind,
    health: Component<u16>,
    /// Each writes so many bytes once in so many ticks.
    writers: Vec<(Entity, usize, u64)>,
}

impl Game {
    fn new(suffix: &str) -> Result<Self> {
        let (mut schema, mut config) = (Schema::new(), Config::station());
        (config.compress_above, config.new_budget) = (0, 200);
        let cargo = schema.bytes_component("cargo", Audience::Everyone)?;
        let health = schema.component("health", Audience::Everyone)?;
        let motto = schema.bytes_component("motto", Audience::Everyone)?;
        let friend = schema.link_component("friend", Audience::Everyone)?;
        let gauges =
            (0..200).map(|number| schema.component::<u32>(&format!("gauge {number}"), Audience::Everyone));
        let gauges = gauges.collect::<purview::Result<Vec<_>>>()?;
        let mut server = Server::new(config, schema)?;
        let (map, cellar) = (server.spawn_map()?, server.spawn_map()?);
        let names = HashMap::from([(map, format!("Surface{suffix}")), (cellar, "Cellar".into())]);
        let mut game = Self { server, map, names, cargo, health, writers: Vec::new() };

        let alice = game.join(&format!("Alice{suffix}"), 0.0)?;
        let card = game.spawn("CaptainIDCard", map, [3.0, 3.0, 0.0])?;
        game.server.set(card, health, &70)?;
        game.server.set_bytes(card, motto, b"<b>Trust</b> nobody")?;
        game.server.set_links(card, friend, &[alice])?;
        let console = game.spawn("Console", map, [-3.0, 3.0, 0.0])?;
        (0..).zip(gauges).try_for_each(|(value, gauge)| game.server.set(console, gauge, &(1000 + value)))?;
        game.spawn("Rat", cellar, [40.0, 40.0, 0.0])?;
        (0..120).try_for_each(|number| {
            game.spawn(&format!("Crate {number}"), map, [300.0, number as f32, 0.0]).map(drop)
        })?;

        let objective = game.server.spawn_in_null_space()?;
        game.names.insert(objective, "Objective".into());
        let [steady, bursty] = [("Steady", 100.0), ("Bursty", 200.0)].map(|(name, x)| game.join(name, x));
        let (steady, bursty) = (steady?, bursty?);
        game.server.add_override(objective, game.session_of(steady)?)?;
        game.writers.extend([(steady, 200, 1), (bursty, 3000, 7)]);
        game.build_house()?;
        Ok(game)
    }

    /// A wall that hides a thief, a floor that hides a lodger, and gears that turn in every tick.
    fn build_house(&mut self) -> Result {
        (-9..0).try_for_each(|y| self.server.set_opaque(self.map, [4, y], true))?;
        self.server.add_wall(self.map, [-8.0, -8.0, 3.5], [8.0, 8.0, 4.0])?;
        for (name, place) in [("Thief", [8.0, -6.0, 0.0]), ("Lodger", [-4.0, -4.0, 4.5])] {
            let entity = self.spawn(name, self.map, place)?;
            self.server.set_signal(entity, Some(Signal::sight(20.0)))?;
        }
        for number in 0..40 {
            let gear = self.spawn("Gear", self.map, [-10.0 + number as f32 / 2.0, 8.0, 0.0])?;
            self.writers.push((gear, 20, 1));
        }
        Ok(())
    }

    fn spawn(&mut self, name: &str, parent: Entity, place: [f32; 3]) -> Result<Entity> {
        let entity = self.server.spawn(parent, place)?;
        self.server.set(entity, self.health, &100)?;
        self.names.insert(entity, name.into());
        Ok(entity)
    }

    fn join(&mut self, name: &str, x: f32) -> Result<Entity> {
        let (session, entity) = (self.server.connect()?, self.spawn(name, self.map, [x, 0.0, 0.0])?);
        self.server.possess(session, entity, Viewer::default())?;
        Ok(entity)
    }

    fn session_of(&self, entity: Entity) -> Result<purview::Session> {
        let mut sessions = self.server.sessions();
        Ok(sessions
            .find(|session| session.own().is_some_and(|(own, _)| own == entity))
            .ok_or("no session")?
            .id())
    }

    fn obey(&mut self, order: &str) -> Result {
        let (verb, object) = order.split_once(' ').unwrap_or((order, ""));
        let named = self
            .names
            .iter()
            .find(|(_, name)| *name == object)
            .map(|(&entity, _)| entity)
            .ok_or("no such name");
        match verb {
            "join" => _ = self.join(object, -100.0)?,
            "leave" => self.server.disconnect(self.session_of(named?)?)?,
            "despawn" => _ = self.server.despawn(named?)?,
            "budget" => {
                let mut config = self.server.config().clone();
                config.frame_bytes = object.parse()?;
                self.server.set_config(config)?;
            }
            "restart" => *self = Self::new(" again")?,
            _ => Err("no such order")?,
        }
        Ok(())
    }

    fn tick(&mut self) -> Result {
        let tick = self.server.last_tick().0;
        for &(entity, bytes, _) in self.writers.iter().filter(|(.., period)| tick.is_multiple_of(*period)) {
            self.server.set_bytes(entity, self.cargo, &vec![tick as u8; bytes])?;
        }
        for (session, ack) in
            Vec::from_iter(self.server.tick().map(|(session, frame)| (session, Ack::of(frame))))
        {
            self.server.receive(session, &ack?)?;
        }
        Ok(())
    }
}

fn main() -> Result {
    let mut options = Options::default();
    options.address.set_port(0);
    let (mut inspector, mut game) = (Inspector::start(options)?, Game::new("")?);
    eprintln!("{}", inspector.url());

    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line))
    });
    loop {
        match orders.recv_timeout(Duration::from_millis(33)) {
            Ok(order) => game.obey(&order)?,
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
        game.tick()?;
        inspector.answer(&game.server, |entity| game.names.get(&entity.id()).cloned());
    }
}
