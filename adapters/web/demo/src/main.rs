//! The game server of the browser demo. `serve.js` starts it, and gives pages the invite that it prints. It stops when its input ends.

mod game;
mod station;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clap::Parser;
use purview_quic::{Host, HostEvent, Identity, Options};

use crate::game::Game;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);

#[derive(Parser)]
struct Args {
    /// The site whose pages may join
    #[arg(long)]
    origin: String,
    /// How many bots walk about
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u16).range(..=2000))]
    bots: u16,
}

fn main() -> Result {
    let (args, identity, mut secret) =
        (Args::parse(), Identity::generate_for_browsers("localhost")?, [0; 16]);
    getrandom::fill(&mut secret).map_err(|cause| cause.to_string())?;
    let (token, mut options) = (hex::encode(secret), Options::default());
    (options.origins, options.timeout, options.grace) =
        (vec![args.origin], Duration::from_secs(5), Duration::from_secs(20));
    let mut host = Host::bind("127.0.0.1:0".parse()?, &identity, options)?;
    let mut game = Game::new(args.bots.into())?;
    let certificate = hex::encode(identity.certificate());
    println!(
        "{}",
        serde_json::json!({ "address": host.address(), "certificate": certificate, "token": token })
    );

    let (running, stop) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        let _running = running;
        std::io::stdin().lines().map_while(std::result::Result::ok).for_each(drop);
    });
    let mut due = Instant::now();
    while stop.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout) {
        due = (due + TICK).max(Instant::now());
        for event in host.poll(&mut game.server) {
            match event {
                HostEvent::Request(request) if !request.has_token(token.as_bytes()) => {
                    request.refuse("wrong token")
                }
                HostEvent::Request(request) => {
                    host.admit(request, &mut game.server)
                        .map(|session| game.add_player(session))
                        .transpose()?;
                }
                HostEvent::Message(session, message) => match message[..] {
                    [east, north, sneaks] => {
                        game.steer(session, [east, north].map(|part| part.cast_signed().into()), sneaks != 0)?
                    }
                    _ => host.kick(session, "malformed input"),
                },
                HostEvent::Suspended(session) => game.steer(session, [0.0; 2], false)?,
                HostEvent::Disconnected(session, _) => game.remove_player(session)?,
                _ => {}
            }
        }
        game.step()?;
        host.send_frames(game.server.tick());
    }
    Ok(())
}
