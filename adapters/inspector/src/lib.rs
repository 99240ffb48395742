//! A live page that shows what each client of a [`purview::Server`] sees, and why.
//!
//! ```no_run
//! use purview::{Config, Schema, Server};
//! use purview_inspector::{Inspector, Options};
//!
//! let mut server = Server::new(Config::default(), Schema::new())?;
//! let mut inspector = Inspector::start(Options::default())?;
//! println!("open {}", inspector.url());
//! loop {
//!     for (session, frame) in inspector.time(|hooks| server.tick_with(hooks)) {
//!         // Send the frame.
//!     }
//!     inspector.answer(&server, |entity| Some(format!("crate {}", entity.tag())));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The page is read-only and shows everything, so it listens on loopback unless told otherwise and needs a token
//! anywhere else. Sockets are served on threads of the inspector's own. The game's thread only copies out what an open
//! page has asked for, and never waits for a browser.

mod description;
mod desk;
mod guard;
mod http;
mod link;
mod listener;
mod live;
mod options;
mod picture;
mod recorded;
mod report;
mod routes;
mod search;
mod source;
mod stream;
mod timing;
mod value;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use purview::{EntityRef, Hooks, Server, Tick};
use purview_replay::Replay;

use crate::desk::Desk;
use crate::listener::Listener;
use crate::live::{Live, Meter};
pub use crate::options::{Error, Options};
use crate::recorded::{Recorded, Searched};
use crate::timing::{Stopwatch, Timings};

/// Serves the page until it is dropped.
pub struct Inspector {
    listener: Listener,
    desk: Desk,
    stopwatch: Stopwatch,
    timings: Timings,
    meter: Meter,
    searched: Searched,
    /// Tells a page whether the ids that it has are still those of this world.
    run: u64,
    last_tick: Tick,
}

impl Inspector {
    /// Starts to listen.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound, or the token is not one that [`Options::token`] allows.
    pub fn start(options: Options) -> Result<Self, Error> {
        let (desk, caller) = Desk::open(listener::MAX_CONNECTIONS);
        let listener = Listener::start(options, caller)?;
        let (stopwatch, timings, meter, searched, last_tick) = Default::default();
        Ok(Self { listener, desk, stopwatch, timings, meter, searched, run: new_run(), last_tick })
    }

    /// Where to point a browser. It holds the token, if there is one.
    pub fn url(&self) -> &str {
        self.listener.url()
    }

    /// Runs `tick`, and adds the times of its stages to the page's chart.
    ///
    /// `tick` gets hooks that read the clock, to pass to [`Server::tick_with`] with any others of its own. The last
    /// stage counts until `tick` returns.
    pub fn time<T>(&mut self, tick: impl FnOnce(Hooks<'_>) -> T) -> T {
        let outcome = self.stopwatch.time(tick);
        self.timings.record(self.stopwatch.stages());
        outcome
    }

    /// Adds one tick to the page's chart, from the game's own timing, in place of [`time`](Self::time). Its stages
    /// need not be the engine's.
    pub fn record(&mut self, stages: impl IntoIterator<Item = (&'static str, Duration)>) {
        self.timings.record(stages);
    }

    /// Answers what open pages have asked. Call it after each tick, once the frames are sent and before the world
    /// changes again. With no page open it returns at once.
    ///
    /// `name` gives what the page calls an entity, and what its search looks through.
    pub fn answer(&mut self, server: &Server, name: impl Fn(EntityRef<'_>) -> Option<String>) {
        // Only another server can be at an earlier tick.
        if std::mem::replace(&mut self.last_tick, server.last_tick()) > server.last_tick() {
            (self.run, self.meter) = (new_run(), Meter::default());
        }
        self.meter.follow(server);
        let Self { timings, meter, run, .. } = self;
        self.desk.answer(&mut Live { server, name: &name, timings, meter, run: *run });
    }

    /// Shows a replay in place of a server, with controls to play, step and seek. It answers pages for about `time`, and leaves the
    /// replay at whichever tick they last asked for. An inspector shows one replay only.
    ///
    /// ```no_run
    /// # use purview_inspector::{Inspector, Options};
    /// let mut replay = purview_replay::Replay::open("round.purview")?;
    /// let mut inspector = Inspector::start(Options::default())?;
    /// loop {
    ///     inspector.show_replay(&mut replay, std::time::Duration::from_secs(1));
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn show_replay(&mut self, replay: &mut Replay, time: Duration) {
        self.desk.answer_for(time, &mut Recorded::new(replay, &mut self.searched, self.run));
    }
}

fn new_run() -> u64 {
    RandomState::new().hash_one(())
}

// By hand, to keep the token out of logs.
impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector").finish_non_exhaustive()
    }
}
