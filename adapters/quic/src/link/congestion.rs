//! Congestion control: quinn's Cubic, with a floor under its window.
//!
//! Cubic takes every loss for congestion. On a radio link that loses packets at random it settles at three
//! or four packets for each round trip, which is less than one small frame for each tick.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use quinn::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::RttEstimator;

/// The least window, in bytes.
pub(crate) struct Floor(pub u64);

impl ControllerFactory for Floor {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Floored { cubic: Arc::new(CubicConfig::default()).build(now, mtu), floor: self.0 })
    }
}

struct Floored {
    cubic: Box<dyn Controller>,
    floor: u64,
}

impl Controller for Floored {
    fn window(&self) -> u64 {
        self.cubic.window().max(self.floor)
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window().max(self.floor)
    }

    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet: u64) {
        self.cubic.on_sent(now, bytes, last_packet);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        self.cubic.on_end_acks(now, in_flight, app_limited, largest_acked);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost_bytes: u64) {
        self.cubic.on_congestion_event(now, sent, persistent, lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), floor: self.floor })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn losses_shrink_the_window_to_the_floor_and_no_further() {
        let start = Instant::now();
        for (floor, least) in [(0, 2400), (8000, 8000)] {
            let mut controller = Arc::new(Floor(floor)).build(start, 1200);
            assert!(controller.window() > least);

            for second in 1..20 {
                let now = start + Duration::from_secs(second);
                controller.on_congestion_event(now, now, false, 1200);
            }

            assert_eq!(controller.window(), least);
        }
    }
}
