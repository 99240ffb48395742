//! Averages bytes over every tick, for as long as a page keeps asking. A sample of one tick would miss whatever comes in bursts.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use purview::{Server, Session, Tick};

use crate::report::Weights;

/// The means are over the last ten buckets of so many ticks.
const BUCKET_TICKS: usize = 30;
const BUCKETS: usize = 10;

/// How long it goes on after a page's last question.
const INTEREST: Duration = Duration::from_secs(3);

/// Weighing every frame would cost as much as the tick, so for the mean of all sessions they take turns, so many in a tick.
const FRAMES_WEIGHED: usize = 4;

#[derive(Default)]
struct Bucket {
    ticks: usize,
    /// The bytes and the number of each session's frames.
    sessions: HashMap<Session, (usize, usize)>,
    /// Of the picked sessions, and under `None` of all.
    weights: HashMap<Option<Session>, Weights>,
}

#[derive(Default)]
pub(crate) struct Meter {
    buckets: VecDeque<Bucket>,
    /// What pages have picked, and when each last asked.
    picks: HashMap<Option<Session>, Instant>,
    last_tick: Option<Tick>,
    turn: usize,
}

impl Meter {
    /// Counts the tick that has just run, if a page is watching.
    pub(crate) fn follow(&mut self, server: &Server) {
        self.picks.retain(|_, asked| asked.elapsed() < INTEREST);
        if self.picks.is_empty() {
            self.last_tick.take().inspect(|_| self.buckets.clear());
            return;
        }
        if self.last_tick.replace(server.last_tick()) == Some(server.last_tick()) {
            return;
        }
        if self.buckets.back().is_none_or(|bucket| bucket.ticks == BUCKET_TICKS) {
            self.buckets.drain(..(self.buckets.len() + 1).saturating_sub(BUCKETS));
            self.buckets.push_back(Bucket::default());
        }
        let Some(bucket) = self.buckets.back_mut() else { return };
        bucket.ticks += 1;
        for (session, frame) in server.frames() {
            let (bytes, frames) = bucket.sessions.entry(session).or_default();
            (*bytes, *frames) = (*bytes + frame.len(), *frames + 1);
        }
        for pick in Vec::from_iter(self.picks.keys().copied()) {
            self.weigh(server, pick);
        }
    }

    fn weigh(&mut self, server: &Server, pick: Option<Session>) {
        let Some(bucket) = self.buckets.back_mut() else { return };
        let (weights, count) = (bucket.weights.entry(pick).or_default(), server.frames().count());
        self.turn += usize::from(pick.is_none());
        // Spread evenly over the sessions, since neighbours in the list are often alike.
        let stride = count.div_ceil(FRAMES_WEIGHED).max(1);
        for (at, (session, frame)) in server.frames().enumerate() {
            if pick.map_or(at % stride == self.turn % stride, |picked| picked == session) {
                let raw_bytes = server.session(session).ok().map(|session| session.stats().raw_bytes);
                weights.add_frame(server.schema(), frame, raw_bytes);
            }
        }
    }

    /// Notes a page's interest, and gives the weights of the frames of its session, or of all.
    pub(crate) fn watch(&mut self, server: &Server, pick: Option<Session>) -> Weights {
        if self.picks.insert(pick, Instant::now()).is_none() {
            if self.buckets.is_empty() { self.follow(server) } else { self.weigh(server, pick) }
        }
        let mut all = Weights::default();
        self.buckets
            .iter()
            .filter_map(|bucket| bucket.weights.get(&pick))
            .for_each(|weights| all.add(weights));
        all
    }

    /// The length of a session's mean frame.
    pub(crate) fn bytes(&self, session: Session) -> usize {
        let counts = self.buckets.iter().filter_map(|bucket| bucket.sessions.get(&session));
        let (bytes, frames) = counts.fold((0, 0), |(bytes, frames), more| (bytes + more.0, frames + more.1));
        bytes / frames.max(1)
    }
}
