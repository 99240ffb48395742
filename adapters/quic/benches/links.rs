//! Plays real workloads through a relay on loopback, and prints how their clients fare on bad links.
//!
//! `cargo bench -p purview-quic --bench links -- [outages|resume|narrow|lossy] [MAP]`. Without a map file, the generated station stands in.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/network/relay.rs"]
mod relay;

use std::thread;
use std::time::{Duration, Instant};

use purview::{Config, Delivery, Hooks, Replica, Schema, Server, SessionStats};
use purview_bench::{Serve, TICKS_PER_SECOND, Workload, World};
use purview_quic::{Client, ClientEvent, Connector, Host, HostEvent, Identity, Options};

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
    /// Where it walks, if it does.
    heading: Option<f32>,
    frame_bytes: usize,
}

impl Game {
    fn new(world: &World, seed: u64, players: usize, link: Conditions) -> Self {
        let mut options = purview_bench::Options { seed, ..Default::default() };
        options.settings.set("protocol=2").unwrap();
        let (mut workload, mut network) = (Workload::new(world, &options).unwrap(), Options::default());
        // Bots keep the world as busy as it usually is, and need no frames.
        for _ in players..world.clients() {
            let bot = workload.join().unwrap();
            workload.server_mut().disconnect(bot).unwrap();
        }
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
                heading: Some(index as f32),
                frame_bytes: 0,
            }
        };
        Self { players: (0..players).map(player).collect(), serve, next_tick: Instant::now() }
    }

    fn play(&mut self, seconds: f64) {
        let end = Instant::now() + Duration::from_secs_f64(seconds);
        while self.next_tick < end {
            self.tick();
        }
    }

    fn tick(&mut self) {
        thread::sleep(self.next_tick.saturating_duration_since(Instant::now()));
        self.next_tick += Duration::from_secs(1) / TICKS_PER_SECOND;
        self.serve.tick(Hooks::new()).unwrap();
        self.players.iter_mut().for_each(Player::tick);
    }

    /// The most that any player has yet to be sent, by that count.
    fn most(&self, count: fn(&SessionStats) -> usize) -> usize {
        self.serve.workload().server().sessions().map(|session| count(&session.stats())).max().unwrap_or(0)
    }

    /// Plays until every player has had a frame, and nothing waits to enter a view.
    fn load(&mut self) {
        while self.players.iter().any(|player| player.applied.is_empty())
            || self.most(|stats| stats.waiting) > 0
        {
            self.play(0.05);
        }
    }

    fn restarts(&self) -> u64 {
        self.players.iter().map(|player| u64::from(player.replica.epoch()) - 1).sum()
    }
}

impl Player {
    fn tick(&mut self) {
        for event in self.client.poll() {
            if let ClientEvent::Frame(frame) = &event {
                self.frame_bytes += frame.len();
            }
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
        self.heading = self.heading.map(|heading| heading + 0.01);
        let direction = self.heading.map_or([0.0; 2], |heading| [heading.cos(), heading.sin()]);
        let steer = [&[0], direction.map(f32::to_le_bytes).as_flattened()].concat();
        self.client.send_ack(self.replica.ack());
        let _ = self.client.send(Delivery::Unreliable, &steer);
    }
}

/// The players' outages begin and end at 16 phases of a tick.
fn outages(world: &World) {
    let mut game = Game::new(world, 0, 16, BROADBAND);
    game.load();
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

/// The player stands where the seed puts it. The world changes for so many seconds of the outage, and is still from then on.
fn resume(world: &World, seed: u64, changing: f64) {
    let mut game = Game::new(world, seed, 1, BROADBAND);
    game.players[0].heading = None;
    let [frames, wire] = catch_up(&mut game);
    game.play(3.0);
    game.players[0].relay.set(CUT);
    game.play(changing);
    game.serve.pause();
    game.play(20.0 - changing);
    game.players[0].relay.set(BROADBAND);

    let (back, [again, wire_again]) = (Instant::now(), catch_up(&mut game));

    assert!(game.players[0].resumed);
    let [share, wire_share] =
        [(again, frames), (wire_again, wire)].map(|(part, whole)| 100.0 * part as f64 / whole as f64);
    println!(
        "resuming after 20 s, with {changing} s of changes, takes {:.1?}: {again} bytes of frames against a first load's {frames} ({share:.1}%), \
 and {wire_again} on the wire against {wire} ({wire_share:.1}%); {} restarts",
        back.elapsed(),
        game.restarts()
    );
}

/// The bytes, of frames and on the wire, that the player is sent until it has applied a frame that left nothing out.
fn catch_up(game: &mut Game) -> [usize; 2] {
    game.players[0].frame_bytes = 0;
    game.players[0].relay.take_delivered();
    let mut whole = Vec::new();
    while !game.players[0].replica.tick().is_some_and(|tick| whole.contains(&tick)) {
        game.tick();
        if game.most(|stats| stats.waiting + stats.held_back + stats.transfers) == 0 {
            whole.push(game.serve.workload().server().last_tick());
        }
    }
    [
        game.players[0].frame_bytes,
        game.players[0].relay.take_delivered().iter().map(|packet| packet.bytes).sum(),
    ]
}

fn narrow() {
    let mut game = Game::new(&World::Realm, 0, 8, NARROW);
    let start = Instant::now();
    game.load();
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
        let server = game.serve.workload().server();
        let budgets: u32 = server.sessions().map(|session| session.stats().frame_budget).sum();
        let [median, high, most] =
            [50, 99, 100].map(|percent| packets[(packets.len() - 1) * percent / 100].queued);
        println!(
            "{what} for {seconds:.1} s: at least {least:.1} frames and on average {bytes:.0} bytes a second; a queue of {median:.0?} at the median, \
             {high:.0?} at the 99th percentile and {most:.0?} at most; a mean budget of {} at the end; {} restarts",
            budgets as usize / game.players.len(),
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

/// Frames of one size, with no budget, over a wide link that loses packets at random.
fn lossy(bytes: usize, round_trip_ms: u64, loss: f64) {
    let (identity, mut server) =
        (Identity::generate("localhost").unwrap(), Server::new(Config::default(), Schema::new()).unwrap());
    let mut host = Host::bind("127.0.0.1:0".parse().unwrap(), &identity, Options::default()).unwrap();
    let relay = Relay::new(
        host.address(),
        Conditions { loss, delay: Duration::from_millis(round_trip_ms / 2), ..CLEAN },
        0,
    );
    let connector = Connector::new(&[identity.certificate()], Options::default()).unwrap();
    let mut client = connector.connect(relay.address(), "localhost", b"").unwrap();
    let (frame, mut session, mut ticks, mut arrived) = (vec![0; bytes], None, 0, 0);
    while ticks < 600 {
        for event in host.poll(&mut server) {
            if let HostEvent::Request(request) = event {
                session = host.admit(request, &mut server);
            }
        }
        host.send_frames(session.map(|session| (session, &frame[..])));
        ticks += usize::from(session.is_some());
        thread::sleep(Duration::from_secs(1) / TICKS_PER_SECOND);
        arrived += client.poll().iter().filter(|event| matches!(event, ClientEvent::Frame(_))).count();
        client.send_ack(Replica::without_schema().ack());
    }
    let skipped = session.and_then(|session| host.frame_counts(session)).unwrap().skipped;
    println!(
        "of 600 frames of {bytes} bytes over {round_trip_ms} ms at a loss of {loss}, {skipped} are skipped and {arrived} arrive"
    );
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let world = arguments.get(1).map_or(World::Station, |map| World::open(map.as_ref()).unwrap());
    match arguments.first().map(String::as_str) {
        Some("outages") => outages(&world),
        Some("resume") => thread::scope(|scope| {
            let world = &world;
            for (seed, changing) in (0..3).flat_map(|seed| [0.0, 0.5, 20.0].map(|changing| (seed, changing)))
            {
                scope.spawn(move || resume(world, seed, changing));
            }
        }),
        Some("narrow") => narrow(),
        Some("lossy") => {
            lossy(10_000, 100, 0.01);
            lossy(2_000, 250, 0.02);
        }
        _ => eprintln!("expected outages, resume, narrow or lossy, and then perhaps a map file"),
    }
}
