//! Many real clients in one process, each with a socket and a replica, who walk about at random.

use super::{
    Invite,
    connection::{Connection, Event},
    message::{DIGEST_INTERVAL, Digest, Input},
};
use crate::{Error, Result, TICKS_PER_SECOND};
use fastrand::Rng;
use purview::{Delivery, Replica, Schema};
use purview_quic::{Connector, Disconnect};
use rayon::prelude::*;
use serde::Serialize;
use std::{f32::consts::TAU, time::Instant};

/// Within what a host lets one address do at once, so that nobody has to try twice.
const JOINING_AT_ONCE: usize = 32;

/// A player turns once in so many ticks, on average.
const TICKS_PER_TURN: u32 = 2 * TICKS_PER_SECOND;

/// The clients of a [`Serve`](super::Serve). They run in the caller's rayon pool.
pub struct Join {
    players: Vec<Player>,
    wanted: usize,
    verify: bool,
    invite: Invite,
    schema: Schema,
    connector: Connector,
    /// When the last client had joined or failed to.
    measuring_since: Option<Instant>,
}

/// How the clients fared. It serializes as the JSON of `purview join`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JoinReport {
    /// How many were asked for.
    pub clients: usize,
    /// How many joined and are still there.
    pub connected: usize,
    /// The time since joining ended, which the rates are taken over.
    pub seconds: f64,
    /// The frames that a connected client applied, on average. Stale ones do not count, nor those of zones other than its home.
    pub frames_per_second: f64,
    /// The same for the one that applied fewest.
    pub min_frames_per_second: f64,
    /// The mean size of the frames that were applied, or that came early and were kept.
    pub bytes_per_frame: f64,
    /// The mean number of entities that a connected client has present now.
    pub present_per_client: f64,
    /// When verifying, how many frames left a replica whose digest was compared with the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified_frames: Option<usize>,
    /// How many of those differed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatches: Option<usize>,
    /// Why the first of the clients that are not connected is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_disconnect: Option<String>,
}

impl Join {
    /// Prepares `clients` clients, which [`tick`](Self::tick) joins a few at a time.
    pub fn new(invite: Invite, clients: usize, verify: bool) -> Result<Self> {
        let connector = invite.connector()?;
        let schema = invite.client_schema()?;
        Ok(Self {
            players: Vec::new(),
            wanted: clients,
            verify,
            invite,
            schema,
            connector,
            measuring_since: None,
        })
    }

    /// Lets every client apply its frames, acknowledge them and send its input.
    pub fn tick(&mut self) -> Result<()> {
        self.players.par_iter_mut().try_for_each(|player| player.tick(self.verify))?;
        if self.measuring_since.is_some() {
            return Ok(());
        }
        let joining = self.players.iter().filter(|player| player.state == State::Joining).count();
        // What turned one away would turn the rest away, and waiting for each to time out takes minutes.
        let has_failed = self.players.iter().any(|player| matches!(player.state, State::Ended(_)));
        let unstarted = if has_failed { 0 } else { self.wanted - self.players.len() };
        if joining + unstarted == 0 {
            self.players
                .iter_mut()
                .for_each(|player| (player.frames, player.received, player.bytes) = (0, 0, 0));
            self.measuring_since = Some(Instant::now());
        }
        (0..unstarted.min(JOINING_AT_ONCE - joining)).try_for_each(|_| self.start_one())
    }

    fn start_one(&mut self) -> Result<()> {
        let number = self.players.len();
        let connection = Connection::new(&self.invite, &self.connector, self.schema.clone());
        let connection = connection.map_err(|error| match error {
            purview_nats::Error::Transport(purview_quic::Error::Io(_)) => {
                Error::input("--clients", format!("no socket for client {number}: {error}"))
            }
            _ => Error::input("--invite", error),
        })?;
        let mut rng = Rng::with_seed(number as u64);
        self.players.push(Player {
            connection,
            state: State::Joining,
            heading: rng.f32() * TAU,
            rng,
            frames: 0,
            received: 0,
            bytes: 0,
            checker: Checker::default(),
        });
        Ok(())
    }

    /// How many clients have joined and are still there.
    pub fn connected(&self) -> usize {
        self.playing().count()
    }

    /// The seconds since joining ended, if it has.
    pub fn seconds(&self) -> Option<f64> {
        self.measuring_since.map(|since| since.elapsed().as_secs_f64())
    }

    /// What has been measured since joining ended, and checked since the start.
    pub fn report(&self) -> JoinReport {
        let (connected, seconds) = (self.connected(), self.seconds().unwrap_or(0.0));
        let ratio = |part: usize, whole: f64| if whole > 0.0 { part as f64 / whole } else { 0.0 };
        let sum = |of: fn(&Player) -> usize| self.playing().map(of).sum::<usize>();
        let checked = |of: fn(&Player) -> usize| self.verify.then(|| self.players.iter().map(of).sum());
        let frames = sum(|player| player.frames);
        JoinReport {
            clients: self.wanted,
            connected,
            seconds,
            frames_per_second: ratio(frames, seconds * connected as f64),
            min_frames_per_second: ratio(
                self.playing().map(|player| player.frames).min().unwrap_or(0),
                seconds,
            ),
            bytes_per_frame: ratio(sum(|player| player.bytes), sum(|player| player.received) as f64),
            present_per_client: ratio(sum(|player| player.connection.present()), connected as f64),
            verified_frames: checked(|player| player.checker.verified),
            mismatches: checked(|player| player.checker.mismatches),
            first_disconnect: self.players.iter().find_map(|player| match &player.state {
                State::Ended(why) => Some(why.to_string()),
                _ => None,
            }),
        }
    }

    fn playing(&self) -> impl Iterator<Item = &Player> {
        self.players.iter().filter(|player| player.state == State::Playing)
    }
}

struct Player {
    connection: Connection,
    state: State,
    /// In radians.
    heading: f32,
    rng: Rng,
    /// How many frames it has applied.
    frames: usize,
    /// How many it has applied at once or kept for later, and their bytes.
    received: usize,
    bytes: usize,
    checker: Checker,
}

#[derive(PartialEq)]
enum State {
    Joining,
    Playing,
    Ended(Disconnect),
}

impl Player {
    fn tick(&mut self, verify: bool) -> Result<()> {
        let was_joining = self.state == State::Joining;
        let home = self.connection.home();
        self.connection.poll(|event| match event {
            Event::Joined => self.state = State::Playing,
            Event::Received(bytes) => (self.received, self.bytes) = (self.received + 1, self.bytes + bytes),
            Event::Applied(zone, replica) if home.is_none_or(|home| home == zone) => {
                self.frames += 1;
                self.checker.check(zone, replica);
            }
            Event::Applied(..) => {}
            Event::Ended(why) => self.state = State::Ended(why),
        })?;
        if self.state != State::Playing {
            return Ok(());
        }
        if was_joining && verify {
            self.connection.send(Delivery::Reliable, &Input::Verify.encode())?;
        }
        if self.rng.u32(..TICKS_PER_TURN) == 0 {
            self.heading = self.rng.f32() * TAU;
        }
        self.connection.send_acks();
        self.connection
            .send(Delivery::Unreliable, &Input::Steer([self.heading.cos(), self.heading.sin()]).encode())
    }
}

/// Digests a replica at the ticks at which the server does, and compares when the server's digest comes.
#[derive(Default)]
struct Checker {
    /// With the zone that it is of.
    own: Option<(u16, Digest)>,
    verified: usize,
    mismatches: usize,
}

impl Checker {
    fn check(&mut self, zone: u16, replica: &Replica) {
        let Some((servers, tick)) = Digest::decode(replica.note()).zip(replica.tick()) else { return };
        if let Some((_, own)) = self.own.take_if(|(of, own)| *of == zone && own.covers_the_same(servers)) {
            self.verified += 1;
            self.mismatches += usize::from(own != servers);
        }
        if tick.0 % DIGEST_INTERVAL == servers.tick.0 % DIGEST_INTERVAL {
            self.own = Some((zone, servers.of_replica(replica)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Serve, Workload, World, verify::Views};
    use purview::{Config, Hooks, Server, Viewer};
    use std::time::Duration;

    #[test]
    fn a_digest_that_differs_is_a_mismatch() {
        for config in [Config::default(), Config::open_world()] {
            let mut server = Server::new(config, Schema::new()).unwrap();
            let (mut replica, mut checker) = (Replica::new(Schema::new()), Checker::default());
            let (session, map) = (server.connect().unwrap(), server.spawn_map().unwrap());
            let own = server.spawn(map, [0.0; 2]).unwrap();
            server.possess(session, own, Viewer::default()).unwrap();

            for tick in 1..=45 {
                replica.apply(server.tick().next().unwrap().1).unwrap();
                checker.check(0, &replica);
                if tick == 30 {
                    // The digest has this move, and the frame does not.
                    server.set_position(own, [1.0; 2]).unwrap();
                }
                if tick % DIGEST_INTERVAL == 0 {
                    server
                        .set_note(
                            session,
                            &Digest::of_view(&server, &Views::new(&server), session).unwrap().encode(),
                        )
                        .unwrap();
                }
            }

            assert_eq!((checker.verified, checker.mismatches), (3, 1));
        }
    }

    #[test]
    fn a_player_moves_by_its_clients_input_and_goes_when_it_leaves() {
        let options = crate::Options { entities: Some(1_000), ..Default::default() };
        let workload = Workload::new(&World::Still, &options).unwrap();
        let mut serve = Serve::new(workload, "127.0.0.1:0".parse().unwrap()).unwrap();
        let mut join = Join::new(serve.invite().clone(), 1, false).unwrap();
        let entities = serve.workload().server().entities().count();
        let mut until = |done: &mut dyn FnMut(&Server) -> bool| {
            let start = Instant::now();
            while !done(serve.workload().server()) {
                assert!(start.elapsed() < Duration::from_secs(60));
                serve.tick(Hooks::new()).unwrap();
                std::thread::sleep(Duration::from_millis(10));
            }
        };

        let mut first_seen_at = None;
        until(&mut |server| {
            join.tick().unwrap();
            let Some((player, _)) = server.sessions().find_map(|session| session.own()) else { return false };
            let Connection::Server(both) = &join.players[0].connection else { panic!("it is no gateway") };
            let seen_at = both.1.get(player).map(|player| player.position());
            first_seen_at = first_seen_at.or(seen_at);
            seen_at != first_seen_at
        });

        drop(join);
        until(&mut |server| server.sessions().count() == 0 && server.entities().count() == entities);
    }
}
