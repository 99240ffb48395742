//! Makes a player's reliable messages arrive once and in order, although NATS drops some and gateways and homes change.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use purview::Delivery;
use purview_quic::limits::MESSAGE_WEIGHT;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::packet::Mail;
use crate::{Error, limits};

/// QUIC repairs the player's own link, so loss is rare, and the wait for a receipt can be long. It doubles up to the second.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(4);

/// One end of a go-back-N channel. A zone's end travels with the player.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Channel {
    confirmed: u64,
    unconfirmed: VecDeque<ByteBuf>,
    weight: usize,
    received: u64,
    /// How many of the unconfirmed are under way.
    #[serde(skip)]
    sent: usize,
    /// Since when it has waited for a receipt, and how long it will.
    #[serde(skip)]
    timer: Option<(Instant, Duration)>,
    #[serde(skip)]
    owes_receipt: bool,
}

impl Channel {
    /// Takes a game's message. An unreliable one is handed back, to be sent at once.
    pub fn send<'a>(&mut self, delivery: Delivery, message: &'a [u8]) -> Result<Option<Mail<'a>>, Error> {
        if delivery == Delivery::Unreliable {
            Error::check_length("an unreliable message", message, limits::UNRELIABLE_BYTES)?;
            return Ok(Some(Mail::Unreliable(message)));
        }
        Error::check_length("a reliable message", message, limits::RELIABLE_BYTES)?;
        self.queue(message, limits::QUEUE_BYTES).map(|()| None)
    }

    /// Takes a reliable message, unless the unconfirmed ones would then weigh more than `limit`.
    pub fn queue(&mut self, message: &[u8], limit: usize) -> Result<(), Error> {
        if self.weight + weight(message) > limit {
            return Err(Error::Backlog);
        }
        self.weight += weight(message);
        self.unconfirmed.push_back(ByteBuf::from(message));
        Ok(())
    }

    /// What has to be sent now.
    pub fn due(&mut self, now: Instant) -> impl Iterator<Item = Mail<'_>> {
        if !self.unconfirmed.is_empty() {
            let (since, wait) = *self.timer.get_or_insert((now, FIRST_WAIT));
            if now >= since + wait {
                (self.sent, self.timer) = (0, Some((now, LONGEST_WAIT.min(2 * wait))));
            }
        }
        let receipt = std::mem::take(&mut self.owes_receipt).then_some(self.receipt());
        let first = std::mem::replace(&mut self.sent, self.unconfirmed.len());
        let numbered = (self.confirmed + first as u64..).zip(self.unconfirmed.range(first..));
        numbered.map(|(number, message)| Mail::Reliable(number, message)).chain(receipt)
    }

    pub fn receipt(&self) -> Mail<'static> {
        Mail::Receipt(self.received)
    }

    /// Has all that is unconfirmed sent again, because the way to the other end has changed.
    pub fn repeat(&mut self) {
        (self.sent, self.timer) = (0, None);
    }

    /// `deliver` gets a message whose turn it is. If it returns `false`, a reliable one comes again later.
    pub fn receive(&mut self, mail: Mail<'_>, deliver: impl FnOnce(&[u8]) -> bool) {
        match mail {
            Mail::Unreliable(message) => _ = deliver(message),
            Mail::Reliable(number, message) => {
                self.received += u64::from(number == self.received && deliver(message));
                self.owes_receipt = true;
            }
            Mail::Receipt(count) => {
                let new = count.saturating_sub(self.confirmed);
                if (1..=self.unconfirmed.len() as u64).contains(&new) {
                    self.weight -=
                        self.unconfirmed.drain(..new as usize).map(|message| weight(&message)).sum::<usize>();
                    (self.confirmed, self.sent, self.timer) =
                        (count, self.sent.saturating_sub(new as usize), None);
                }
            }
        }
    }
}

fn weight(message: &[u8]) -> usize {
    message.len().max(MESSAGE_WEIGHT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::{decode_all, encode};

    #[test]
    fn messages_arrive_once_and_in_order_through_loss_refusals_and_moves() {
        for seed in 0..20 {
            let (mut rng, mut now) = (fastrand::Rng::with_seed(seed), Instant::now());
            let (mut sender, mut receiver, mut got) = (Channel::default(), Channel::default(), Vec::new());
            for step in 0..2000_u32 {
                now += Duration::from_millis(100);
                if step < 200 {
                    sender.send(Delivery::Reliable, &step.to_le_bytes()).unwrap();
                }
                for mail in sender.due(now).filter(|_| rng.u8(..10) > 0).collect::<Vec<_>>() {
                    receiver.receive(mail, |message| {
                        (rng.u8(..20) > 0).then(|| got.push(message.to_vec())).is_some()
                    });
                }
                receiver.due(now).filter(|_| rng.bool()).for_each(|mail| sender.receive(mail, |_| true));
                if rng.u8(..50) == 0 {
                    [sender, receiver] =
                        [sender, receiver].map(|end| decode_all(&encode(&end)).next().unwrap());
                }
            }

            assert!(got.into_iter().eq((0..200_u32).map(u32::to_le_bytes)), "seed {seed}");
            assert_eq!((sender.weight, sender.due(now + LONGEST_WAIT).count()), (0, 0));
        }
    }

    #[test]
    fn repeats_come_ever_more_slowly_unless_the_way_changes() {
        let (mut channel, start) = (Channel::default(), Instant::now());
        channel.send(Delivery::Reliable, b"hello").unwrap();
        let at = |tenths: u64| start + Duration::from_millis(100 * tenths);

        let sent = Vec::from_iter((0..120).filter(|&tenths| channel.due(at(tenths)).count() == 1));
        channel.repeat();

        assert_eq!(sent, [0, 5, 15, 35, 75, 115]);
        assert_eq!(channel.due(at(120)).count(), 1);
    }

    #[test]
    fn the_queue_is_bounded_and_a_false_receipt_frees_nothing() {
        let mut channel = Channel::default();
        let fit = (0..).take_while(|_| channel.send(Delivery::Reliable, b"").is_ok()).count();

        channel.receive(Mail::Receipt(fit as u64 + 1), |_| true);

        assert_eq!(fit, limits::QUEUE_BYTES / MESSAGE_WEIGHT);
        assert!(matches!(channel.send(Delivery::Reliable, b""), Err(Error::Backlog)));
    }
}
