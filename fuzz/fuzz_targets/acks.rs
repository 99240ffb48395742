//! Any acks from one client: a refused one changes nothing, and none changes a byte for another client.
#![no_main]

use purview::{Ack, Config, Entity, Result, Server, Session, Viewer};
use purview_tests::forgery::unpack;
use purview_tests::kit::Kit;
use purview_tests::on_this_thread;

struct Game {
    server: Server,
    kit: Kit,
    liar: Session,
    honest: Session,
    things: Vec<Entity>,
}

impl Game {
    fn new(protocol: u8) -> Result<Self> {
        let (kit, mut config) = (Kit::default(), Config::default());
        (config.silence_limit, config.restart_cooldown, config.detached_cap) = (12, 3, 1);
        if protocol == 2 {
            (config.protocol, config.rates, config.frame_bytes) = (2, vec![(0.0, 3)], 200);
        }
        let mut server = Server::new(config, kit.schema.clone())?;
        let (map, liar, honest) = (server.spawn_map()?, server.connect()?, server.connect()?);
        let things = (0..3).map(|_| server.spawn(map, [0.0; 2])).collect::<Result<_>>()?;
        server.possess(liar, map, Viewer::default().with_offset([-4.0, 0.0, 0.0]))?;
        server.possess(honest, map, Viewer::default())?;
        Ok(Self { server, kit, liar, honest, things })
    }

    /// Gives the honest client's frame. Things come and go, so that every ack has something to settle.
    fn tick(&mut self) -> Result<Vec<u8>> {
        let (now, server) = (self.server.last_tick().0 as u32, &mut self.server);
        let thing = self.things[now as usize % self.things.len()];
        server.set_position(thing, [(now % 2 * 100) as f32, 0.0])?;
        server.set(thing, self.kit.health, &now)?;
        server.set_bytes(thing, self.kit.label, &[(now / 16) as u8; 300])?;
        server.emit(thing, self.kit.say, b"hello")?;
        let frame = server.tick().find(|&(session, _)| session == self.honest).unwrap().1.to_vec();
        server.receive(self.honest, &Ack::of(&frame).unwrap()).unwrap();
        Ok(frame)
    }
}

fn play(input: &[u8]) -> Result<()> {
    // The first ack chooses the protocol.
    let protocol = unpack(input).find_map(|ack| ack.first().copied()).unwrap_or(1);
    let (mut game, mut without_lies) = (Game::new(protocol)?, Game::new(protocol)?);
    let inbox = game.server.inbox(game.liar)?;
    // An empty packet stands for a tick.
    for (index, ack) in unpack(input).chain([Vec::new()]).enumerate().take(200) {
        let before = game.server.session(game.liar)?.acknowledged();
        if ack.is_empty() {
            assert_eq!(game.tick()?, without_lies.tick()?);
        } else if index % 3 == 0 {
            _ = inbox.push(&ack);
        } else if game.server.receive(game.liar, &ack).is_err() {
            assert_eq!(game.server.session(game.liar)?.acknowledged(), before);
        }
        assert!(game.server.session(game.liar)?.acknowledged() <= Some(game.server.last_tick()));
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| on_this_thread(|| play(input).unwrap()));
