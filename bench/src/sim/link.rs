//! One direction of a simulated network path, in whole ticks.

use fastrand::Rng;

/// On a lossy link, this share of what gets through is doubled.
const DOUBLED: f64 = 0.05;
/// On a lossy link, this share of the copies is up to [`MOST_EXTRA_DELAY`] ticks later than usual.
const HELD_UP: f64 = 0.1;
const MOST_EXTRA_DELAY: usize = 4;
/// The bytes of a message that fit in one packet.
const PACKET_BYTES: usize = 1_150;

/// What goes wrong on a link.
#[derive(Clone, Copy)]
pub enum Faults {
    /// This share of the messages is lost. Above 0, others are doubled or held up.
    MessageLoss(f64),
    /// This share of the packets is lost, and a message needs all of its packets.
    PacketLoss(f64),
}

pub struct Link<T> {
    delay: usize,
    faults: Faults,
    rng: Rng,
    /// Each message with the tick at which it arrives.
    in_flight: Vec<(usize, T)>,
}

impl<T> Link<T> {
    pub fn new(delay: usize, faults: Faults, rng: Rng) -> Self {
        Self { delay, faults, rng, in_flight: Vec::new() }
    }

    /// From now on nothing goes wrong.
    pub fn mend(&mut self) {
        self.faults = Faults::MessageLoss(0.0);
    }

    /// Sends a message of `bytes` bytes. It is made only for each copy that will arrive.
    pub fn send(&mut self, now: usize, bytes: usize, message: impl Fn() -> T) {
        let due = now + self.delay;
        match self.faults {
            Faults::MessageLoss(0.0) => self.in_flight.push((due, message())),
            Faults::MessageLoss(loss) => {
                if self.rng.f64() >= loss {
                    for _ in 0..1 + usize::from(self.rng.f64() < DOUBLED) {
                        let extra =
                            if self.rng.f64() < HELD_UP { self.rng.usize(1..=MOST_EXTRA_DELAY) } else { 0 };
                        self.in_flight.push((due + extra, message()));
                    }
                }
            }
            Faults::PacketLoss(loss) => {
                if (0..bytes.div_ceil(PACKET_BYTES)).all(|_| self.rng.f64() >= loss) {
                    self.in_flight.push((due, message()));
                }
            }
        }
    }

    pub fn arrivals(&mut self, now: usize) -> impl Iterator<Item = T> {
        self.in_flight.extract_if(.., move |(due, _)| *due <= now).map(|(_, message)| message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends each tick's number, and returns what arrives with the tick of its arrival.
    fn run(faults: Faults, bytes: usize, ticks: usize) -> Vec<(usize, usize)> {
        let (mut link, mut arrived) = (Link::new(2, faults, Rng::with_seed(1)), Vec::new());
        for now in 0..ticks {
            link.send(now, bytes, || now);
            arrived.extend(link.arrivals(now).map(|sent| (sent, now)));
        }
        arrived
    }

    #[test]
    fn a_clean_link_only_delays() {
        assert_eq!(run(Faults::MessageLoss(0.0), 1, 5), [(0, 2), (1, 3), (2, 4)]);
    }

    #[test]
    fn a_lossy_link_loses_its_share_and_reorders_and_doubles() {
        let mut sent =
            Vec::from_iter(run(Faults::MessageLoss(0.2), 5_000, 10_000).into_iter().map(|(sent, _)| sent));
        assert!(!sent.is_sorted());
        let copies = sent.len();
        sent.sort_unstable();
        sent.dedup();
        assert!(sent.len() < copies);
        assert!((7_800..8_200).contains(&sent.len()), "{} got through", sent.len());
    }

    #[test]
    fn a_message_needs_all_of_its_packets() {
        for (bytes, expected) in [(1, 8_000), (1_150, 8_000), (1_151, 6_400), (3_450, 5_120)] {
            let arrived = run(Faults::PacketLoss(0.2), bytes, 10_000);
            assert!(arrived.len().abs_diff(expected) < 200, "{} of {bytes} bytes got through", arrived.len());
            assert!(arrived.iter().all(|&(sent, now)| now == sent + 2));
        }
    }
}
