//! The recent poses of one entity. All times here are in ticks.

use smallvec::{SmallVec, smallvec};

use super::SampledPose;
use crate::Entity;

/// Updates that are further apart than this are taken for a stop and a new start, and not for a low rate.
const LONGEST_PERIOD: f64 = 16.0;

/// How fast an entity's own delay changes, in ticks for each tick.
const LAG_SLOPE: f64 = 0.25;

/// The most poses that are kept, if the game does not advance the clock.
const SAMPLES: usize = 128;

/// The ticks around the frame that is being recorded.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub render: f64,
    /// The tick of the frame before, and of the last one that held nothing back.
    pub previous: f64,
    pub complete: f64,
    /// How many frames have been recorded.
    pub frames: u64,
}

/// What is known past an entity's last pose.
#[derive(Clone, Copy)]
pub(super) struct Horizon {
    pub newest: f64,
    pub extrapolation: f64,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    tick: f64,
    pose: SampledPose,
    /// Whether the entity stays at the sample before until this one's tick.
    snaps: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Track {
    pub parent: Option<Entity>,
    /// Whether its next move is a teleport.
    pub teleports: bool,
    /// Never empty. All are in the coordinates of `parent`.
    samples: SmallVec<[Sample; 1]>,
    /// The count of frames at its last update, and how many frames had passed since the one before.
    updated: u64,
    last_gap: u32,
    /// In how many ticks its next update is expected.
    period: f32,
    /// An entity with a period of 6 is drawn 5 ticks later than others, so that its next pose has come. This is that lag at some render time.
    lag: (f64, f32),
}

impl Track {
    pub fn new(parent: Option<Entity>, tick: f64, pose: SampledPose, moment: Moment) -> Self {
        let samples = smallvec![Sample { tick, pose, snaps: true }];
        Self {
            parent,
            teleports: false,
            samples,
            updated: moment.frames,
            last_gap: u32::MAX,
            period: 1.0,
            lag: (moment.render, 0.0),
        }
    }

    fn last(&self) -> Sample {
        self.samples[self.samples.len() - 1]
    }

    pub fn push(&mut self, tick: f64, pose: SampledPose, moment: Moment) {
        let last = self.last();
        // Counting frames and not ticks keeps a lost frame from passing for a low rate.
        let gap = (moment.frames - std::mem::replace(&mut self.updated, moment.frames))
            .clamp(1, u32::MAX.into()) as u32;
        let is_restart = f64::from(gap) > LONGEST_PERIOD;
        self.lag = (moment.render, self.lag_at(moment.render) as f32);
        if moment.complete >= moment.previous {
            self.period = 1.0;
        } else if !is_restart {
            self.period = gap.min(self.last_gap) as f32;
        }
        self.last_gap = gap;

        let stood_until = if is_restart {
            moment.complete.max(moment.previous.min(tick - f64::from(self.period)))
        } else {
            moment.complete
        };
        if last.tick < stood_until && stood_until < tick {
            self.samples.push(Sample { tick: stood_until, snaps: false, ..last });
        }
        self.samples.retain(|sample| sample.tick < tick);
        self.samples.push(Sample { tick, pose, snaps: std::mem::take(&mut self.teleports) });

        let used = self
            .samples
            .iter()
            .skip(2)
            .take_while(|sample| sample.tick < moment.render - LONGEST_PERIOD)
            .count();
        self.samples.drain(..used.max(self.samples.len().saturating_sub(SAMPLES)));
    }

    /// Replaces its poses by these, which are in the coordinates of a new parent and in order.
    pub fn rebase(&mut self, poses: impl Iterator<Item = (f64, SampledPose)>) {
        let (old, mut before) = (std::mem::take(&mut self.samples), f64::NEG_INFINITY);
        for (tick, pose) in poses {
            let snaps = old.iter().any(|sample| sample.snaps && before < sample.tick && sample.tick <= tick);
            self.samples.push(Sample { tick, pose, snaps });
            before = tick;
        }
    }

    fn lag_at(&self, render: f64) -> f64 {
        let (since, from) = (self.lag.0, f64::from(self.lag.1));
        let most = LAG_SLOPE * (render - since).max(0.0);
        from + (f64::from(self.period) - 1.0 - from).clamp(-most, most)
    }

    /// The tick as of which it is drawn.
    pub fn own_time(&self, render: f64) -> f64 {
        render - self.lag_at(render)
    }

    /// Whether it will stay where it is drawn now, until its next update.
    pub fn is_settled(&self, render: f64, horizon: Horizon) -> bool {
        self.samples.len() == 1 || (self.own_time(render) >= self.last().tick && self.has_stopped(horizon))
    }

    /// Whether the frame that should have had its next pose has come without one.
    fn has_stopped(&self, horizon: Horizon) -> bool {
        horizon.newest >= self.last().tick + f64::from(self.period)
    }

    pub fn pose(&self, tick: f64, horizon: Horizon) -> SampledPose {
        let between = |from: &Sample, to: &Sample, tick: f64| {
            from.pose.toward(to.pose, ((tick - from.tick) / (to.tick - from.tick)) as f32)
        };
        match self.samples.split_at(self.samples.partition_point(|sample| sample.tick <= tick)) {
            ([.., from], [to, ..]) if !to.snaps => between(from, to, tick),
            ([.., before, last], []) if !last.snaps && !self.has_stopped(horizon) => {
                between(before, last, tick.min(last.tick + horizon.extrapolation))
            }
            ([.., held], _) => held.pose,
            ([], _) => self.samples[0].pose,
        }
    }
}
