//! Estimates what a path carries, from how its delay answers to what is sent.
//!
//! The rate is revised once in each round trip. It grows while the delay stays near the least that has been seen, and falls below
//! what was delivered when a queue builds. Loss counts only when it is heavy, since radio links lose packets without being full.

use std::time::{Duration, Instant};

use super::ACK_DELAY;

/// In bytes a second.
const FIRST_RATE: f64 = 24_000.0;
const LEAST_RATE: f64 = 8_000.0;

/// The queue, in seconds, at which the rate falls.
const QUEUE_LIMIT: f64 = 0.04;

/// The loss at which it falls, and how many packets must have arrived to judge that.
const LOSS_LIMIT: f64 = 0.2;
const LOSS_PACKETS: u32 = 48;

/// The growth in a round: near the rate at which a queue last built, and at most.
const SLOW_GROWTH: f64 = 0.02;
const FAST_GROWTH: f64 = 0.5;

/// The queue, in seconds, that one round of growth past the capacity may build. It slows the growth on a long path.
const OVERSHOOT: f64 = 0.02;

/// Delay of up to so many times the jitter is not taken for a queue. More fills a jittery path better, and lets its queue grow longer.
const JITTER_MARGIN: f64 = 20.0;

/// The jitter is a mean over about so many rounds, once there have been that many.
const JITTER_ROUNDS: f64 = 32.0;

const SHORTEST_ROUND: Duration = Duration::from_millis(100);

/// The least delay is taken over the last one or two periods of this length, since routes change.
const BASE_PERIOD: Duration = Duration::from_secs(10);

/// When sending less has not shortened the delay for so many rounds, the delay is not of this connection's making.
const FUTILE_ROUNDS: u32 = 5;

#[derive(Debug)]
pub(super) struct Rate {
    bytes_per_second: f64,
    /// What was delivered when the path was last full.
    capacity: f64,
    growth: f64,
    round: Round,
    /// The least delays of this period and the last, in seconds.
    base: [f64; 2],
    base_since: Instant,
    last_delay: f64,
    /// How the delay changed in the last two rounds.
    changes: [f64; 2],
    /// How far the delay goes to and fro in three rounds, on average. A queue moves it one way for several.
    jitter: f64,
    jitter_rounds: f64,
    futile_rounds: u32,
    sample: LossSample,
    loss: f64,
    /// What was sent before the end of an outage says nothing about the path.
    counts_from: Instant,
}

#[derive(Debug)]
struct Round {
    start: Instant,
    sent: u64,
    delivered: u64,
    least_delay: Duration,
    /// Whether loss was heavy, or a router marked a packet.
    is_congested: bool,
}

#[derive(Debug, Default)]
struct LossSample {
    packets: u32,
    delivered: u64,
    lost: u64,
}

impl Round {
    fn new(start: Instant) -> Self {
        Self { start, sent: 0, delivered: 0, least_delay: Duration::MAX, is_congested: false }
    }
}

impl Rate {
    pub fn new(now: Instant) -> Self {
        Self {
            bytes_per_second: FIRST_RATE,
            capacity: 0.0,
            growth: FAST_GROWTH,
            round: Round::new(now),
            base: [f64::INFINITY; 2],
            base_since: now,
            last_delay: f64::INFINITY,
            changes: [0.0; 2],
            jitter: 0.0,
            jitter_rounds: 0.0,
            futile_rounds: 0,
            sample: LossSample::default(),
            loss: 0.0,
            counts_from: now,
        }
    }

    pub fn bytes_per_second(&self) -> f64 {
        self.bytes_per_second
    }

    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// Three times what is in flight at this rate, so that lost packets and late acknowledgements do not fill it.
    pub fn window(&self) -> u64 {
        let base = Some(self.base_delay()).filter(|base| base.is_finite()).unwrap_or(0.0);
        (3.0 * self.bytes_per_second * (base + ACK_DELAY.as_secs_f64())) as u64
    }

    fn base_delay(&self) -> f64 {
        self.base[0].min(self.base[1])
    }

    pub fn on_sent(&mut self, bytes: u64) {
        self.round.sent += bytes;
    }

    /// No lost bytes means a mark by a router.
    pub fn on_congestion(&mut self, sent: Instant, lost_bytes: u64) {
        if sent >= self.counts_from {
            self.sample.lost += lost_bytes;
            self.round.is_congested |= lost_bytes == 0;
        }
    }

    pub fn on_outage_end(&mut self, now: Instant) {
        (self.counts_from, self.round) = (now, Round::new(now));
    }

    /// `smoothed` is quinn's round trip, which leaves out the time for which the other end held its acknowledgements.
    pub fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, smoothed: Duration) {
        if sent < self.counts_from {
            self.round = Round::new(now);
            return;
        }
        self.count_delivery(bytes);
        self.round.least_delay = self.round.least_delay.min(now.duration_since(sent));
        if now.duration_since(self.round.start) >= smoothed.max(SHORTEST_ROUND) {
            // The smoothed time trails a queue that changes quickly. A raw one does not, but may include a held acknowledgement.
            let raw = self.round.least_delay;
            self.end_round(now, smoothed.clamp(raw.saturating_sub(ACK_DELAY), raw).as_secs_f64());
        }
    }

    fn count_delivery(&mut self, bytes: u64) {
        self.round.delivered += bytes;
        self.sample.delivered += bytes;
        self.sample.packets += 1;
        if self.sample.packets == LOSS_PACKETS {
            let LossSample { delivered, lost, .. } = std::mem::take(&mut self.sample);
            let loss = lost as f64 / (lost + delivered) as f64;
            self.loss += (loss - self.loss) / 4.0;
            self.round.is_congested |= loss > LOSS_LIMIT;
        }
    }

    fn end_round(&mut self, now: Instant, delay: f64) {
        let round = std::mem::replace(&mut self.round, Round::new(now));
        let seconds = now.duration_since(round.start).as_secs_f64();
        let (sent, delivered) = (round.sent as f64 / seconds, round.delivered as f64 / seconds);
        let queue = self.estimate_queue(now, delay);

        if queue > QUEUE_LIMIT || round.is_congested {
            self.slow_down(delivered, queue);
            let is_futile = sent < 1.1 * delivered && delay > self.last_delay - 0.005;
            self.futile_rounds = if is_futile { self.futile_rounds + 1 } else { 0 };
            if self.futile_rounds == FUTILE_ROUNDS {
                (self.base, self.capacity) = ([delay; 2], 0.0);
            }
        } else {
            self.futile_rounds = 0;
            if delivered > self.bytes_per_second / 4.0 {
                self.speed_up(queue, delay);
            }
        }
        self.last_delay = delay;
    }

    /// Takes in a round's delay, and gives how much of it is a queue.
    fn estimate_queue(&mut self, now: Instant, delay: f64) -> f64 {
        if now.duration_since(self.base_since) > BASE_PERIOD {
            (self.base, self.base_since) = ([delay, self.base[0]], now);
        }
        self.base[0] = self.base[0].min(delay);

        let change = if self.last_delay.is_finite() { delay - self.last_delay } else { 0.0 };
        let [first, second] = self.changes;
        let alternates = first * second < 0.0 && second * change < 0.0;
        let swing = if alternates { first.abs().min(second.abs()).min(change.abs()) } else { 0.0 };
        self.changes = [second, change];
        self.jitter_rounds = (self.jitter_rounds + 1.0).min(JITTER_ROUNDS);
        self.jitter += (swing - self.jitter) / self.jitter_rounds;
        // The limit on the queue has room for a little.
        let noise = (JITTER_MARGIN * self.jitter - QUEUE_LIMIT / 4.0).max(0.0);

        // What is decided now shows about two rounds later, so a queue that is growing counts as it will be then.
        (delay - self.base_delay() + 2.0 * change.max(0.0) - noise).max(0.0)
    }

    /// Sends enough below what was delivered to drain the queue within a second.
    fn slow_down(&mut self, delivered: f64, queue: f64) {
        let target = delivered * (1.0 - queue).clamp(0.5, 0.85);
        let rate = self.bytes_per_second;
        (self.bytes_per_second, self.capacity) = (target.clamp(rate / 2.0, rate).max(LEAST_RATE), delivered);
        self.growth = SLOW_GROWTH;
    }

    fn speed_up(&mut self, queue: f64, delay: f64) {
        if self.bytes_per_second > 1.1 * self.capacity && queue < QUEUE_LIMIT / 4.0 {
            self.growth *= 1.5;
        }
        self.growth = self.growth.min((OVERSHOOT / delay).clamp(SLOW_GROWTH, FAST_GROWTH));
        let grown = self.bytes_per_second * (1.0 + self.growth * (1.0 - queue / QUEUE_LIMIT));
        // Draining a long queue has taken it far lower than it needs to stay.
        self.bytes_per_second = grown.max(0.8 * self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const TICK: f64 = 1.0 / 30.0;

    /// A sender that always has more to send, behind a bottleneck with an endless buffer. Times are in seconds.
    struct Path {
        rate: Rate,
        start: Instant,
        now: f64,
        busy_until: f64,
        smoothed: f64,
        /// The most that is added at random to the delay, each way.
        jitter: f64,
        /// When each packet was sent, when it is acknowledged, and its length.
        in_flight: VecDeque<(f64, f64, u64)>,
        random: fastrand::Rng,
        delays: fastrand::Rng,
    }

    impl Path {
        fn new() -> Self {
            let (start, random) = (Instant::now(), fastrand::Rng::with_seed(1));
            Self {
                rate: Rate::new(start),
                start,
                now: 0.0,
                busy_until: 0.0,
                smoothed: 0.15,
                jitter: 0.0,
                in_flight: VecDeque::new(),
                random,
                delays: fastrand::Rng::with_seed(2),
            }
        }

        /// Gives the share of the capacity that was used, and the longest queue.
        fn run(&mut self, seconds: f64, capacity: f64, round_trip: f64, loss: f64) -> (f64, f64) {
            let (end, mut total, mut longest) = (self.now + seconds, 0, 0.0_f64);
            let at = |time| self.start + Duration::from_secs_f64(time);
            while self.now < end {
                self.now += TICK;
                while let Some((sent, acked, bytes)) =
                    self.in_flight.pop_front_if(|packet| packet.1 <= self.now)
                {
                    if self.random.f64() < loss {
                        self.rate.on_congestion(at(sent), bytes);
                    } else {
                        self.rate.on_ack(at(acked), at(sent), bytes, Duration::from_secs_f64(self.smoothed));
                        self.smoothed += (acked - sent - self.smoothed) / 8.0;
                    }
                }
                let bytes = (self.rate.bytes_per_second() * TICK) as u64;
                longest = longest.max(self.busy_until - self.now);
                for packet in (0..bytes).step_by(1400).map(|start| 1400.min(bytes - start)) {
                    self.busy_until = self.busy_until.max(self.now) + packet as f64 / capacity;
                    let jitter = self.jitter * (self.delays.f64() + self.delays.f64());
                    self.in_flight.push_back((self.now, self.busy_until + round_trip + jitter, packet));
                }
                self.rate.on_sent(bytes);
                total += bytes;
            }
            (total as f64 / seconds / capacity, longest)
        }
    }

    #[test]
    fn it_fills_a_path_and_keeps_its_queue_short_whatever_the_random_loss() {
        for (capacity, loss) in [(32_000.0, 0.0), (32_000.0, 0.02), (12_000.0, 0.02), (500_000.0, 0.05)] {
            let mut path = Path::new();
            path.run(10.0, capacity, 0.15, loss);

            let (used, queue) = path.run(120.0, capacity, 0.15, loss);

            assert!(
                used > 0.8 && queue < 0.1,
                "{used} of {capacity} with a queue of {queue} at a loss of {loss}"
            );
        }
    }

    #[test]
    fn it_follows_a_path_that_narrows_and_widens_again() {
        let mut path = Path::new();
        path.run(10.0, 100_000.0, 0.15, 0.0);

        for capacity in [25_000.0, 100_000.0] {
            path.run(8.0, capacity, 0.15, 0.0);
            let (used, queue) = path.run(5.0, capacity, 0.15, 0.0);

            assert!(used > 0.7 && queue < 0.1, "{used} of {capacity} with a queue of {queue}");
        }
    }

    #[test]
    fn a_longer_route_is_not_taken_for_a_queue() {
        let mut path = Path::new();
        path.run(10.0, 100_000.0, 0.15, 0.0);

        path.run(6.0, 100_000.0, 0.25, 0.0);

        assert!(path.run(3.0, 100_000.0, 0.25, 0.0).0 > 0.6);
    }

    #[test]
    fn jitter_is_not_taken_for_a_queue() {
        for capacity in [32_000.0, 100_000.0, 500_000.0] {
            let mut path = Path { jitter: 0.03, ..Path::new() };
            path.run(20.0, capacity, 0.2, 0.05);

            let (used, queue) = path.run(120.0, capacity, 0.2, 0.05);

            assert!(used > 0.6 && queue < 0.25, "{used} of {capacity} with a queue of {queue}");
        }
    }

    #[test]
    fn heavy_loss_lowers_it_without_a_queue() {
        let mut path = Path::new();
        path.run(3.0, 1e9, 0.15, 0.0);
        let before = path.rate.bytes_per_second();

        path.run(30.0, 1e9, 0.15, 0.4);

        assert!(path.rate.bytes_per_second() < before / 2.0 && path.rate.loss() > 0.3, "{:?}", path.rate);
    }
}
