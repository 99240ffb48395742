//! Chooses each frame's basis under protocol 2.
//!
//! A frame builds on the one before, so a change rides once. On a link that loses frames it builds on an earlier one, so that
//! the client can skip a few. When the client has missed more than that, the server *goes back* to the last ack, as protocol 1
//! does in every tick.

use crate::Tick;

/// Below each loss, in frames per thousand, how many times a change is repeated. About one frame in 200 then follows a gap.
const REPEATS: [(u32, u32); 5] = [(5, 0), (100, 1), (220, 2), (350, 3), (500, 5)];
const MOST_REPEATS: u32 = 7;

/// The loss is measured as though so many more frames had arrived, so that one early loss is not taken for a bad link.
const PRIOR_FRAMES: u32 = 32;

/// The counts are halved when they reach so many frames.
const MEMORY: u32 = 512;

/// The server goes back after twice the round trip without progress, and no sooner than this.
const LEAST_TIMEOUT: u64 = 16;

/// The same before the round trip is known.
const FIRST_TIMEOUT: u64 = 64;

#[derive(Debug, Default)]
pub(super) struct Recovery {
    /// How many frames the client has applied lately, and after how many of them it missed the next.
    frames: u32,
    losses: u32,
    round_trip: Option<u64>,
    /// The newest frame that has reached the client without its basis.
    early: Tick,
    /// When the server last went back, or else opened the epoch.
    pub went_back: Tick,
    /// No frame's basis lies between this tick and the basis of this tick's own frame.
    held_from: Tick,
    /// From this frame on, a client that goes on applying frames has not missed more than `repeats` in a row.
    pub steady_from: Tick,
    pub repeats: u32,
    pub basis: Option<Tick>,
}

impl Recovery {
    pub fn new(opened: Tick) -> Self {
        Self { went_back: opened, held_from: opened, steady_from: opened, ..Self::default() }
    }

    /// Takes an ack that is `ahead` frames past any before. `applied` has a bit for each frame up to its own, which is the highest.
    pub fn note_progress(&mut self, applied: u32, ahead: u64, round_trip: u64) {
        let new = !u32::MAX.unbounded_shr(ahead.min(u32::BITS.into()) as u32);
        self.frames += (applied & new).count_ones();
        self.losses += (applied & (new & !applied) << 1).count_ones();
        if self.frames >= MEMORY {
            (self.frames, self.losses) = (self.frames / 2, self.losses / 2);
        }
        self.round_trip = Some(round_trip);
    }

    pub fn note_early(&mut self, tick: Tick) {
        self.early = self.early.max(tick);
    }

    /// Has the frame of `tick` build on no more than the last one did, which was never sent.
    pub fn note_unsent(&mut self, tick: Tick) {
        (self.held_from, self.steady_from) = (tick, tick);
    }

    /// In frames per thousand. A run of lost frames counts as one.
    pub fn loss(&self) -> u32 {
        1000 * self.losses / (self.frames + PRIOR_FRAMES)
    }

    /// Chooses the basis of a tick's frame, and tells whether that goes back. `progress` is when an ack last showed any.
    pub fn advance(&mut self, tick: Tick, acked: Option<Tick>, progress: Tick) -> bool {
        let loss = self.loss();
        let repeats =
            REPEATS.iter().find(|&&(below, _)| loss < below).map_or(MOST_REPEATS, |&(_, repeats)| repeats);
        if repeats < std::mem::replace(&mut self.repeats, repeats) {
            self.steady_from = self.steady_from.max(Tick(tick.0 - 1));
        }
        let timeout = self.round_trip.map_or(FIRST_TIMEOUT, |round_trip| LEAST_TIMEOUT.max(2 * round_trip));
        // A gap that the client reported before it could have had the last repair is no news.
        let has_gap = self.early >= self.went_back && Some(self.early) > acked;
        let goes_back = has_gap || tick.0 - progress.max(self.went_back).0 > timeout;
        if goes_back {
            (self.went_back, self.held_from, self.steady_from, self.basis) = (tick, tick, tick, None);
        }
        let recent =
            tick.0.checked_sub(1 + u64::from(repeats)).map(Tick).filter(|&recent| recent >= self.held_from);
        self.basis = self.basis.max(acked).max(recent);
        goes_back
    }
}
