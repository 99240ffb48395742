//! The one loop that drives, times and checks every library.

use std::time::{Duration, Instant};

use anyhow::Result;
use purview::Config;

use crate::{
    check::{Checker, Held},
    game::{Game, Message, Tick, World},
    precision::Precision,
    views::{Broadcast, ViewChange, Views},
};

/// How many ticks of a stopped world the clients get to become exact. The slowest can lose a few resends in it.
const SETTLING_TICKS: usize = 200;

/// A library's server with the game's first entities in it, joined to one of its real clients for each player.
/// Each tick calls the first four methods in order.
pub trait Library {
    /// Writes a tick's changes, after which the world is as given. Timed.
    fn write(&mut self, tick: &Tick, world: &World) -> Result<()>;

    /// Tells the server how each client's view has changed. Not timed.
    fn change_views(&mut self, changes: &[ViewChange]);

    /// Takes the acks that are due, emits the events, and produces every client's bytes. Timed.
    fn serve(&mut self, events: &[Broadcast]) -> Result<()>;

    /// Puts those bytes on the network, and has the clients apply what arrives and answer.
    fn deliver(&mut self) -> Result<Delivered>;

    fn held(&mut self, client: usize) -> Held;
}

#[derive(Default)]
pub struct Delivered {
    /// What the server sent, whether or not it arrived.
    pub bytes: usize,
    /// The events that arrived, each with its client.
    pub heard: Vec<(usize, Message)>,
}

pub struct Outcome {
    pub median: Duration,
    pub worst: Duration,
    /// The mean of all that one client is sent in one tick.
    pub bytes_per_frame: f64,
    /// The mean number of entities in a view.
    pub in_view: f64,
    /// The entities that clients had wrong straight after a tick, as a share of those in view.
    pub behind: f64,
    /// The mean distance, in metres, between a walker and a copy of it straight after a tick.
    pub error: f64,
    /// The share of events that arrived, in a game that has them.
    pub heard: Option<f64>,
    /// Over all clients, the entities still wrong and the reliable events still missing once the world has stopped.
    pub faults: usize,
}

pub struct Trial<'a> {
    game: &'a Game,
    library: Box<dyn Library + 'a>,
    world: World,
    views: Views<'a>,
    checker: Checker<'a>,
}

impl<'a> Trial<'a> {
    pub fn new(
        game: &'a Game,
        config: &'a Config,
        precision: Precision,
        library: Box<dyn Library + 'a>,
    ) -> Self {
        let (views, checker) = (Views::new(game, config), Checker::new(game, precision));
        Self { game, library, world: game.start.clone(), views, checker }
    }

    /// Measures the ticks after the warm-up. Then stops the world, and lets the clients catch up.
    pub fn run(mut self, warm_up: usize) -> Result<Outcome> {
        let (warm_up, measured) = self.game.ticks.split_at(warm_up);
        warm_up.iter().try_for_each(|tick| self.play(tick).map(drop))?;

        let mut times = Vec::new();
        let (mut bytes, mut in_view, mut wrong, mut walkers, mut error) = (0, 0, 0, 0_usize, 0.0);
        for tick in measured {
            let (time, sent) = self.play(tick)?;
            times.push(time);
            bytes += sent;
            for (client, view) in self.views.all.iter().enumerate() {
                let held = self.library.held(client);
                in_view += view.entities.len();
                wrong += self.checker.count_wrong(&self.world, client, view, &held);
                for distance in self.checker.errors(&self.world, &held) {
                    (walkers, error) = (walkers + 1, error + f64::from(distance));
                }
            }
        }
        let faults = self.settle()?;

        times.sort_unstable();
        let frames = (times.len() * self.game.players.len()) as f64;
        Ok(Outcome {
            median: times[times.len() / 2],
            worst: times[times.len() - 1],
            bytes_per_frame: bytes as f64 / frames,
            in_view: in_view as f64 / frames,
            behind: wrong as f64 / in_view as f64,
            error: error / walkers.max(1) as f64,
            heard: self.checker.share_heard(),
            faults,
        })
    }

    /// Returns the server's time and the bytes that it sent.
    fn play(&mut self, tick: &Tick) -> Result<(Duration, usize)> {
        self.world.apply(tick);
        let changes = self.views.advance(&self.world);
        let events: Vec<_> =
            tick.events.iter().map(|event| self.views.broadcast(&self.world, event)).collect();
        events.iter().for_each(|broadcast| self.checker.expect(broadcast));

        let writing = timed(|| self.library.write(tick, &self.world))?;
        self.library.change_views(&changes);
        let serving = timed(|| self.library.serve(&events))?;

        let Delivered { bytes, heard } = self.library.deliver()?;
        heard.into_iter().try_for_each(|(client, message)| self.checker.hear(client, message))?;
        Ok((writing + serving, bytes))
    }

    /// Stops the world, and returns how many faults the clients are left with.
    fn settle(&mut self) -> Result<usize> {
        for _ in 0..SETTLING_TICKS {
            if self.count_faults() == 0 {
                break;
            }
            self.play(&Tick::default())?;
        }
        Ok(self.count_faults())
    }

    fn count_faults(&mut self) -> usize {
        let wrong = self.views.all.iter().enumerate().map(|(client, view)| {
            self.checker.count_wrong(&self.world, client, view, &self.library.held(client))
        });
        wrong.sum::<usize>() + self.checker.reliable_events_missing()
    }
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}
