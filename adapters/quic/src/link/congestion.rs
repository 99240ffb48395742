//! Congestion control: quinn's Cubic, with a floor under its window and probes through an outage.
//!
//! Cubic takes every loss for congestion. On a radio link that loses packets at random it settles at three or four packets for
//! each round trip, which is less than one small frame for each tick. So the window also covers the [`Rate`] of the path.
//!
//! In an outage the window fills, and quinn then sends nothing, not even an acknowledgement, but for probes whose interval doubles.
//! So once acknowledgements are overdue, the window is opened by a packet at a steady, slow pace.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quinn_proto::RttEstimator;
use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};

use super::rate::Rate;

/// The least time between probes. After ten seconds it is a hundredth of the outage.
const PROBE_INTERVAL: Duration = Duration::from_millis(100);

/// Room for a packet of any size, beside a probe of the MTU, which quinn counts as in flight without saying so.
const PROBE_BYTES: u64 = 3000;

/// What a connection's congestion controller shares with its [`Peer`](super::Peer).
#[derive(Clone, Debug)]
pub(crate) struct Congestion(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    floor: u64,
    rate: Rate,
    round_trip: Duration,
    /// What quinn has in flight, or a little more.
    in_flight: u64,
    /// Since when something has been waiting for an acknowledgement, and none has come.
    waiting_since: Option<Instant>,
    /// When the last probe went in this outage, and the window that let it.
    probe: Option<(Instant, u64)>,
    /// Whether an acknowledgement has given quinn something to send.
    is_unblocked: bool,
}

impl Congestion {
    /// `floor` is the least window in bytes. With 0 the window is Cubic's alone.
    pub fn new(floor: usize, now: Instant) -> Self {
        Self(Arc::new(Mutex::new(State {
            floor: floor as u64,
            rate: Rate::new(now),
            round_trip: Duration::ZERO,
            in_flight: 0,
            waiting_since: None,
            probe: None,
            is_unblocked: false,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In bytes a second, and from 0 to 1.
    pub fn rate_and_loss(&self) -> (f64, f64) {
        let rate = &self.lock().rate;
        (rate.bytes_per_second(), rate.loss())
    }

    /// Whether acknowledgements are overdue.
    pub(super) fn is_in_outage(&self) -> bool {
        self.lock().probe.is_some()
    }

    pub(super) fn expect_ack(&self, now: Instant) {
        self.lock().waiting_since.get_or_insert(now);
    }

    pub(super) fn take_unblocked(&self) -> bool {
        std::mem::take(&mut self.lock().is_unblocked)
    }

    pub(super) fn next_probe(&self) -> Option<Instant> {
        let state = self.lock();
        let since = state.waiting_since?;
        Some(match state.probe {
            None => since + 2 * (state.round_trip + PROBE_INTERVAL),
            Some((last, _)) => last + PROBE_INTERVAL.max(last.duration_since(since) / 100),
        })
    }

    /// Makes room for one more packet.
    pub(super) fn probe(&self, now: Instant) {
        let mut state = self.lock();
        state.probe = Some((now, state.in_flight + PROBE_BYTES));
    }
}

impl ControllerFactory for Congestion {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Floored {
            cubic: Arc::new(CubicConfig::default()).build(now, mtu),
            shared: Self::clone(&self),
        })
    }
}

struct Floored {
    cubic: Box<dyn Controller>,
    shared: Congestion,
}

impl Controller for Floored {
    fn window(&self) -> u64 {
        let state = self.shared.lock();
        let floor = if state.floor == 0 { 0 } else { state.floor.max(state.rate.window()) };
        self.cubic.window().max(floor).max(state.probe.map_or(0, |(_, window)| window))
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window().max(self.shared.lock().floor)
    }

    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        let mut state = self.shared.lock();
        state.in_flight += bytes;
        state.rate.on_sent(bytes);
        self.cubic.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        let mut state = self.shared.lock();
        if state.probe.take().is_some() {
            state.rate.on_outage_end(now);
        }
        state.round_trip = rtt.get();
        state.rate.on_ack(now, sent, bytes, rtt.get());
        self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        let mut state = self.shared.lock();
        state.in_flight = in_flight;
        state.waiting_since = (in_flight > 0 || state.probe.is_some()).then_some(now);
        state.is_unblocked |= !app_limited;
        self.cubic.on_end_acks(now, in_flight, app_limited, largest_acked);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost_bytes: u64) {
        let mut state = self.shared.lock();
        state.is_unblocked = true;
        state.rate.on_congestion(sent, lost_bytes);
        self.cubic.on_congestion_event(now, sent, persistent, lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), shared: self.shared.clone() })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losses_shrink_the_window_to_the_floor_and_no_further() {
        let start = Instant::now();
        for (floor, least) in [(0, 2400), (8000, 8000)] {
            let mut controller = Arc::new(Congestion::new(floor, start)).build(start, 1200);
            assert!(controller.window() > least);

            for second in 1..20 {
                let now = start + Duration::from_secs(second);
                controller.on_congestion_event(now, now, false, 1200);
            }

            assert_eq!(controller.window(), least);
        }
    }

    #[test]
    fn through_an_outage_a_packet_may_leave_every_tenth_of_a_second() {
        let start = Instant::now();
        let congestion = Congestion::new(8000, start);
        let mut controller = Arc::new(congestion.clone()).build(start, 1200);
        let (mut in_flight, mut last) = (controller.window(), start + PROBE_INTERVAL);
        controller.on_sent(start, in_flight, 0);
        congestion.expect_ack(start);

        while last < start + Duration::from_secs(9) {
            assert!(controller.window() < in_flight + 1200);
            let now = congestion.next_probe().unwrap();
            congestion.probe(now);

            assert_eq!(now - last, PROBE_INTERVAL);
            assert!(controller.window() > in_flight + 1200);
            controller.on_sent(now, 2400, 0);
            (in_flight, last) = (in_flight + 2400, now);
        }
    }
}
