//! The network, in whole ticks. As in `purview sim`, the whole of a round trip is spent on the way back.

use std::{collections::VecDeque, time::Duration};

use fastrand::Rng;

/// The time that a tick stands for, however long it takes. naia's clock counts whole milliseconds.
pub const TICK: Duration = Duration::from_millis(33);

/// The bytes of a message that fit in one packet.
pub const PACKET_BYTES: usize = 1_150;

/// Every client's path to the server.
#[derive(Clone)]
pub struct Network {
    /// A client's round trip in ticks, which is at least 1.
    pub round_trip: fn(usize) -> usize,
    /// The share of packets that is lost each way.
    pub loss: f64,
    pub rng: Rng,
}

impl Network {
    pub fn down<M>(&mut self, client: usize) -> Lane<M> {
        self.lane(client, 0)
    }

    /// The server looks at this lane before it sends, so one tick of the round trip needs no waiting.
    pub fn up<M>(&mut self, client: usize) -> Lane<M> {
        self.lane(client, (self.round_trip)(client) - 1)
    }

    fn lane<M>(&mut self, client: usize, delay: usize) -> Lane<M> {
        let (round_trip, loss, rng) = ((self.round_trip)(client), self.loss, self.rng.fork());
        Lane { now: 0, delay, round_trip, loss, rng, in_flight: VecDeque::new() }
    }
}

/// Messages going one way for one client. They arrive in the order sent.
pub struct Lane<M> {
    now: usize,
    delay: usize,
    round_trip: usize,
    loss: f64,
    rng: Rng,
    /// Each with the first tick at which it can arrive.
    in_flight: VecDeque<(usize, M)>,
}

impl<M: AsRef<[u8]>> Lane<M> {
    /// Sends a message, which is lost if any of its packets is. Returns the bytes sent.
    pub fn send(&mut self, message: M) -> usize {
        let bytes = message.as_ref().len();
        if (0..bytes.div_ceil(PACKET_BYTES)).all(|_| self.rng.f64() >= self.loss) {
            self.in_flight.push_back((self.now + self.delay, message));
        }
        bytes
    }

    /// Sends a message as an ideal reliable transport would: with no header, and with only the packets that were
    /// lost sent again, one round trip later. Returns the bytes of all the tries.
    pub fn send_reliably(&mut self, message: M) -> usize {
        let (mut bytes, mut most_losses) = (0, 0);
        for packet in message.as_ref().chunks(PACKET_BYTES) {
            let losses = (0..).take_while(|_| self.rng.f64() < self.loss).count();
            bytes += packet.len() * (1 + losses);
            most_losses = most_losses.max(losses);
        }
        self.in_flight.push_back((self.now + self.delay + most_losses * self.round_trip, message));
        bytes
    }

    /// Lets a tick pass, and returns what has arrived.
    pub fn advance(&mut self) -> impl Iterator<Item = M> {
        let arrived = self.in_flight.iter().take_while(|&&(due, _)| due <= self.now).count();
        self.now += 1;
        self.in_flight.drain(..arrived).map(|(_, message)| message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(loss: f64) -> Network {
        Network { round_trip: |_| 3, loss, rng: Rng::with_seed(1) }
    }

    #[test]
    fn an_answer_takes_a_round_trip() {
        let mut up = network(0.0).up(0);
        up.send([0]);
        assert_eq!([(); 4].map(|()| up.advance().count()), [0, 0, 1, 0]);
    }

    #[test]
    fn a_message_needs_all_of_its_packets() {
        let mut down = network(0.2).down(0);
        (0..10_000).for_each(|_| _ = down.send(&[0; PACKET_BYTES + 1]));
        assert!(down.advance().count().abs_diff(6_400) < 200);
    }

    #[test]
    fn reliable_messages_all_arrive_in_order_and_pay_for_their_losses() {
        let mut down = network(0.2).down(0);
        let bytes: usize = (0..10_000_u16).map(|number| down.send_reliably(number.to_le_bytes())).sum();
        assert!(bytes.abs_diff(25_000) < 500);
        let arrived = (0..100).flat_map(|_| Vec::from_iter(down.advance()));
        assert!(arrived.map(u16::from_le_bytes).eq(0..10_000));
    }
}
