//! Estimates the server's tick from when frames arrive, and chooses the tick to draw. All times here are in ticks.
//!
//! A frame's *transit* is the client's time at its arrival less its tick. The least of the recent transits is the offset between the
//! clocks, and follows their drift. The delay on top of it is what most frames needed to arrive before the one before them was used up.

use std::collections::VecDeque;

/// The offset is the least of so many transits.
const OFFSET_FRAMES: usize = 16;

/// The delay would have been enough for this share of so many frames. The rest are extrapolated over.
const DELAY_FRAMES: usize = 256;
const DELAY_SHARE: f64 = 0.95;
const DELAY_MARGIN: f64 = 0.5;
const FIRST_DELAY: f64 = 2.5;

/// The share of its error that the render time makes up in one tick.
const GAIN: f64 = 0.05;

/// When it is this far behind, it jumps.
const JUMP: f64 = 10.0;

#[derive(Clone, Debug)]
pub(super) struct Clock {
    /// For each of the last frames, its transit and how many ticks it went on from the one before.
    arrivals: VecDeque<(f64, f64)>,
    needed_delays: VecDeque<f64>,
    last_arrival: f64,
    offset: f64,
    now: f64,
    delay: f64,
    pub newest: f64,
    pub render: f64,
}

impl Clock {
    /// Starts with a frame of tick 0.
    pub fn new(now: f64) -> Self {
        let (arrivals, needed_delays) = (VecDeque::from([(now, 1.0)]), VecDeque::new());
        Self {
            arrivals,
            needed_delays,
            last_arrival: now,
            offset: now,
            now,
            delay: FIRST_DELAY,
            newest: 0.0,
            render: -FIRST_DELAY,
        }
    }

    /// The tick of a frame that would arrive now, if it were as quick as the quickest.
    pub fn server(&self) -> f64 {
        self.now - self.offset
    }

    pub fn on_frame(&mut self, tick: f64, now: f64, longest_delay: f64) {
        let step = tick - std::mem::replace(&mut self.newest, tick);
        // Frames that come together had all waited for one, so only the first shows a need for more delay.
        let step = if now > self.last_arrival { step } else { f64::NEG_INFINITY };
        self.last_arrival = now;
        self.arrivals.push_back((now - tick, step));
        self.offset = self.least_transit(self.arrivals.len().saturating_sub(OFFSET_FRAMES));
        if self.arrivals.len() == 2 * OFFSET_FRAMES - 1 {
            // The middle frame is judged by both its sides, so that a lasting change of the offset does not pass for jitter.
            let ((transit, step), offset) =
                (self.arrivals[OFFSET_FRAMES - 1], self.least_transit(0).max(self.offset));
            self.arrivals.pop_front();
            self.note_need((transit + step - offset).max(0.0));
        }
        self.delay = self.delay.min(longest_delay);
    }

    fn least_transit(&self, from: usize) -> f64 {
        self.arrivals
            .range(from..)
            .take(OFFSET_FRAMES)
            .map(|&(transit, _)| transit)
            .fold(f64::INFINITY, f64::min)
    }

    fn note_need(&mut self, delay: f64) {
        if self.needed_delays.len() == DELAY_FRAMES {
            self.needed_delays.pop_front();
        }
        self.needed_delays.push_back(delay);
        let (mut sorted, count) = ([0.0; DELAY_FRAMES], self.needed_delays.len());
        sorted.iter_mut().zip(&self.needed_delays).for_each(|(slot, &delay)| *slot = delay);
        let rank = ((count - 1) as f64 * DELAY_SHARE) as usize;
        self.delay = sorted[..count].select_nth_unstable_by(rank, f64::total_cmp).1.max(1.0) + DELAY_MARGIN;
    }

    /// The render time never falls, and passes the newest frame by at most `ahead`.
    pub fn advance(&mut self, now: f64, ahead: f64) {
        let elapsed = (now - self.now).max(0.0);
        self.now += elapsed;
        let free = self.render + elapsed;
        let error = self.server() - self.delay - free;
        let next = free + error * if error > JUMP { 1.0 } else { (GAIN * elapsed).min(1.0) };
        self.render = next.min(self.newest + ahead).max(self.render);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_is_the_step_and_the_jitter_whatever_the_offset_of_the_clocks() {
        for offset in [-50.0, 3.0, 1000.0] {
            let mut clock = Clock::new(offset);

            (1..400)
                .map(f64::from)
                .for_each(|tick| clock.on_frame(tick, offset + tick + 0.25 * (tick % 4.0), 100.0));

            assert_eq!(clock.delay, 1.0 + 0.75 + DELAY_MARGIN);
        }
    }
}
