//! Plays real workloads through a relay on loopback, and prints how their clients fare on bad links.
//!
//! `cargo bench -p purview-quic --bench links -- [outages|resume|narrow] [MAP]`. Without a map file, the generated station stands in.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/network/relay.rs"]
mod relay;

use std::thread;
use std::time::{Duration, Instant};

use purview::{Delivery, Hooks, Replica};
use purview_bench::{Serve, TICKS_PER_SECOND, Workload, World};
use purview_quic::{Client, ClientEvent, Options};

use self::relay::{CLEAN, CUT, Conditions, Relay};

const BROADBAND: Conditions = Conditions { delay: Duration::from_millis(25), ..CLEAN };

/// 256 kbit/s, with a round trip of 150 ms and a buffer as deep as a cheap modem's.
const NARROW: Conditions = Conditions {
    loss: 0.02,
    delay: Duration::from_millis(75),
    bytes_per_second: 32_000.0,
    buffer: Duration::from_secs(2),
    ..CLEAN
};

struct Game {
    serve: Serve,
    players: Vec<Player>,
    next_tick: Instant,
}

struct Player {
    client: Client,
    relay: Relay,
    replica: Replica,
    /// When it applied each frame.
    applied: Vec<Instant>,
    resumed: bool,
    heading: f32,
}

impl Game {
    fn new(world: &World, bots: usize, players: usize, link: Conditions) -> Self {
        let mut options = purview_bench::Options::default();
        options.settings.set("protocol=2").unwrap();
        let (mut workload, mut network) = (Workload::new(world, &options).unwrap(), Options::default());
        // Nobody acknowledges the bots' frames. They are here to keep the world busy.
        (0..bots).for_each(|_| _ = workload.join().unwrap());
        network.grace = Duration::from_secs(60);
        let serve = Serve::with_options(workload, "127.0.0.1:0".parse().unwrap(), network).unwrap();
        let (invite, schema) = (serve.invite(), serve.workload().server().schema());
        let connector = invite.connector().unwrap();
        let player = |index| {
            let relay = Relay::new(invite.address(), link, index as u64);
            let client = invite.connect(&connector, relay.address()).unwrap();
            Player {
                client,
                relay,
                replica: Replica::new(schema.clone()),
                applied: Vec::new(),
                resumed: false,
                heading: index as f32,
            }
        };
        Self { players: (0..players).map(player).collect(), serve, next_tick: Instant::now() }
    }

    fn play(&mut self, seconds: f64) {
        let end = Instant::now() + Duration::from_secs_f64(seconds);
        while self.next_tick < end {
            thread::sleep(self.next_tick.saturating_duration_since(Instant::now()));
            self.next_tick += Duration::from_secs(1) / TICKS_PER_SECOND;
            self.serve.tick(Hooks::new()).unwrap();
            self.players.iter_mut().for_each(Player::tick);
        }
    }

    fn waiting(&self) -> usize {
        let server = self.serve.workload().server();
        let remote = server.sessions().filter(|session| self.serve.host().link_stats(session.id()).is_some());
        remote.map(|session| session.stats().waiting).sum()
    }

    /// Plays until every player has had a frame since `since`, and nothing waits to enter a view.
    fn load(&mut self, since: Instant) {
        while self.players.iter().any(|player| player.applied.last() < Some(&since)) || self.waiting() > 0 {
            self.play(0.05);
        }
    }

    fn take_bytes(&self) -> usize {
        let bytes: usize = self
            .players
            .iter()
            .flat_map(|player| player.relay.take_delivered())
            .map(|packet| packet.bytes)
            .sum();
        bytes / self.players.len()
    }

    fn restarts(&self) -> u64 {
        self.players.iter().map(|player| u64::from(player.replica.epoch()) - 1).sum()
    }
}

impl Player {
    fn tick(&mut self) {
        for event in self.client.poll() {
            match event {
                ClientEvent::Frame(frame) if !self.replica.apply(&frame).unwrap().is_stale() => {
                    self.applied.push(Instant::now());
                    while self.replica.catch_up().unwrap().is_some() {
                        self.applied.push(Instant::now());
                    }
                }
                ClientEvent::Resumed => self.resumed = true,
                ClientEvent::Disconnected(why) => panic!("a client was dropped: {why}"),
                _ => {}
            }
        }
        // It walks in a wide circle, in the format of `purview serve`'s input.
        self.heading += 0.01;
        let steer =
            [&[0], [self.heading.cos(), self.heading.sin()].map(f32::to_le_bytes).as_flattened()].concat();
        self.client.send_ack(self.replica.ack());
        let _ = self.client.send(Delivery::Unreliable, &steer);
    }
}

/// The players' outages begin and end at 16 phases of a tick.
fn outages(world: &World) {
    let mut game = Game::new(world, 0, 16, BROADBAND);
    game.load(Instant::now());
    for seconds in [1.0, 3.0, 6.0] {
        game.play(2.0);
        let set = |game: &Game, link| {
            let one = |player: &Player| {
                thread::sleep(Duration::from_secs(1) / TICKS_PER_SECOND / 16);
                player.relay.set(link);
                Instant::now()
            };
            Vec::from_iter(game.players.iter().map(one))
        };
        set(&game, CUT);
        game.play(seconds);
        let ends = set(&game, BROADBAND);
        game.play(2.0);
        let first = |(player, end): (&Player, Instant)| {
            player.applied.iter().find_map(|at| at.checked_duration_since(end))
        };
        let longest =
            game.players.iter().zip(ends).map(|pair| first(pair).unwrap_or(Duration::MAX)).max().unwrap();
        println!(
            "after an outage of {seconds} s, the last of 16 plays again in {longest:.0?}; {} restarts",
            game.restarts()
        );
    }
}

fn resume(world: &World) {
    let mut game = Game::new(world, 192, 8, BROADBAND);
    game.load(Instant::now());
    let first_load = game.take_bytes();
    game.play(3.0);
    println!("a first load takes {first_load} bytes, and a second of play {}", game.take_bytes() / 3);
    game.players.iter().for_each(|player| player.relay.set(CUT));
    game.play(20.0);
    game.take_bytes();
    let back = Instant::now();
    game.players.iter().for_each(|player| player.relay.set(BROADBAND));
    game.load(back);
    let (bytes, resumed) = (game.take_bytes(), game.players.iter().filter(|player| player.resumed).count());
    let (share, time) = (100.0 * bytes as f64 / first_load as f64, back.elapsed());
    println!(
        "after an outage of 20 s, {resumed} of 8 resume within {time:.1?}, for {bytes} bytes, or {share:.1}%; {} restarts",
        game.restarts()
    );
}

fn narrow() {
    let mut game = Game::new(&World::Realm, 0, 8, NARROW);
    let start = Instant::now();
    game.load(start);
    let report = |game: &mut Game, what: &str, since: Instant| {
        let seconds = since.elapsed().as_secs_f64();
        let rate = |player: &Player| player.applied.iter().filter(|&&at| at > since).count() as f64 / seconds;
        let least = game.players.iter().map(rate).fold(f64::INFINITY, f64::min);
        let mut packets =
            Vec::from_iter(game.players.iter().flat_map(|player| player.relay.take_delivered()));
        packets.sort_by_key(|packet| packet.queued);
        let bytes = packets.iter().map(|packet| packet.bytes).sum::<usize>() as f64
            / seconds
            / game.players.len() as f64;
        let [median, high, most] =
            [50, 99, 100].map(|percent| packets[(packets.len() - 1) * percent / 100].queued);
        println!(
            "{what} for {seconds:.1} s: at least {least:.1} frames and on average {bytes:.0} bytes a second; a queue of {median:.0?} at the median, \
             {high:.0?} at the 99th percentile and {most:.0?} at most; {} restarts",
            game.restarts()
        );
    };
    report(&mut game, "loading on 256 kbit/s", start);
    for (what, link, seconds) in [
        ("playing on it", NARROW, 30.0),
        ("on ten times that", Conditions { bytes_per_second: 320_000.0, ..NARROW }, 10.0),
    ] {
        let since = Instant::now();
        game.players.iter().for_each(|player| player.relay.set(link));
        game.play(seconds);
        report(&mut game, what, since);
    }
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let world = arguments.get(1).map_or(World::Station, |map| World::open(map.as_ref()).unwrap());
    match arguments.first().map(String::as_str) {
        Some("outages") => outages(&world),
        Some("resume") => resume(&world),
        Some("narrow") => narrow(),
        _ => eprintln!("expected outages, resume or narrow, and then perhaps a map file"),
    }
}
