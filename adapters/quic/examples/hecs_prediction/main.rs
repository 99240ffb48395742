//! Mirrors a `hecs` world to a client over QUIC, with predicted movement.
//!
//! The player walks east. The client moves it at once, without waiting for the server, and each frame's note
//! says which input the server handled last, so the client can replay the later ones on top of the truth.
//! That prediction is exact until the player runs into a fence of which only the server knows.
//!
//! Run it with `cargo run -p purview-quic --example hecs_prediction`.

mod client;
mod scene;
mod server;
mod shared;

use std::thread::sleep;
use std::time::{Duration, Instant};

use client::GameClient;
use server::{FENCE, GameServer};
use shared::{Input, Name, Position, Result};

fn main() -> Result<()> {
    let mut server = GameServer::start()?;
    for (name, x) in [("well", -12.0), ("apple", -2.0), ("mill", 30.0), ("castle", 500.0)] {
        server.world.spawn((Name(name.into()), Position([x, 0.0])));
    }
    let client = GameClient::connect(server.address(), server.certificate())?;
    let mut game = Game { server, client };

    game.until(|client| client.names() == ["apple", "player", "well"])?;
    println!("At the start the client has {:?}.", game.client.names());

    game.walk_east(40)?;
    assert_eq!(game.client.position, Some([20.0, 0.0]), "the last step shows before the server has it");
    game.until(GameClient::is_confirmed)?;
    assert_eq!(game.client.corrections, 0, "on open ground every prediction was right");
    game.until(|client| client.names() == ["mill", "player"])?;
    println!("After 20 m, all predicted exactly, it has {:?}.", game.client.names());

    game.walk_east(10)?;
    assert!(game.client.position.is_some_and(|[x, _]| x > FENCE), "the client knows of no fence");
    game.until(GameClient::is_confirmed)?;
    assert!(game.client.corrections > 0);
    assert_eq!(game.client.position, Some([FENCE, 0.0]));
    println!("The server stopped the player at {FENCE} m, in {} corrections.", game.client.corrections);

    let mill = game.server.find("mill").ok_or("there is no mill")?;
    game.server.world.despawn(mill)?;
    game.until(|client| client.names() == ["player"])?;
    println!("The mill was despawned, and the client has {:?}.", game.client.names());
    Ok(())
}

/// Drives both ends from one loop. In a real game each has a process of its own.
struct Game {
    server: GameServer,
    client: GameClient,
}

impl Game {
    fn step(&mut self) -> Result<()> {
        self.server.update()?;
        sleep(Duration::from_millis(33));
        self.client.update()
    }

    fn walk_east(&mut self, steps: usize) -> Result<()> {
        for _ in 0..steps {
            self.step()?;
            self.client.press(Input { east: 1, north: 0 })?;
        }
        Ok(())
    }

    fn until(&mut self, done: impl Fn(&GameClient) -> bool) -> Result<()> {
        let start = Instant::now();
        while !done(&self.client) {
            assert!(start.elapsed() < Duration::from_secs(60), "stuck with {:?}", self.client.names());
            self.step()?;
        }
        Ok(())
    }
}

#[test]
fn the_example_shows_what_it_says() -> Result<()> {
    main()
}
