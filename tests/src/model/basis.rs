//! What a frame builds on under protocol 2: the measured loss, the repeats, and going back.

use super::presence::Ack;

/// Starts afresh with each epoch.
#[derive(Default)]
pub(crate) struct Repair {
    applied: u32,
    losses: u32,
    round_trip: Option<u64>,
    early: u64,
    /// The tick that last went back, or else the epoch's first.
    pub went_back: u64,
    /// The same, or a later tick that followed an unsent frame.
    pub held_from: u64,
    pub basis: Option<u64>,
}

impl Repair {
    pub fn opened_at(tick: u64) -> Self {
        Self { went_back: tick, held_from: tick, ..Self::default() }
    }

    /// Takes an ack for `tick`, which is the first to cover the frames from `first` on.
    pub fn count(&mut self, ack: Ack, first: u64, tick: u64, last_tick: u64) {
        let news = Vec::from_iter(
            (first.max(tick.saturating_sub(31))..=tick).map(|frame| ack.recent[(tick - frame) as usize]),
        );
        self.applied += news.iter().filter(|&&is_applied| is_applied).count() as u32;
        self.losses += news.windows(2).filter(|&pair| pair == [false, true]).count() as u32;
        if self.applied >= 512 {
            (self.applied, self.losses) = (self.applied / 2, self.losses / 2);
        }
        self.round_trip = Some(last_tick - tick);
    }

    pub fn note_early(&mut self, tick: u64) {
        self.early = self.early.max(tick);
    }

    pub fn repeats(&self) -> u32 {
        match 1000 * self.losses / (self.applied + 32) {
            0..5 => 0,
            5..100 => 1,
            100..220 => 2,
            220..350 => 3,
            350..500 => 5,
            _ => 7,
        }
    }

    /// Finds the basis of the frame of `now`, and tells whether that goes back.
    pub fn advance(&mut self, now: u64, acknowledged: Option<u64>, progress: u64) -> bool {
        let has_gap = self.early >= self.went_back && acknowledged.is_none_or(|tick| self.early > tick);
        let timeout = self.round_trip.map_or(64, |round_trip| (2 * round_trip).max(16));
        let goes_back = has_gap || (now - progress > timeout && now - self.went_back > timeout);
        if goes_back {
            (self.went_back, self.held_from, self.basis) = (now, now, None);
        }
        if now - self.held_from > self.repeats().into() {
            self.basis = self.basis.max(Some(now - 1 - u64::from(self.repeats())));
        }
        self.basis = self.basis.max(acknowledged);
        goes_back
    }
}
