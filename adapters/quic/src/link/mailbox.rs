//! The game's messages. They outlast a connection, so that a client can resume without losing or doubling one.
//!
//! Each end numbers its reliable messages from 0, and keeps each until a receipt says that the other game has taken it.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;

use super::{ACK_DELAY, Peer};
use crate::limits::{MESSAGE_WEIGHT, QUEUE_BYTES, RELIABLE_BYTES};
use crate::wire::{self, Kind};
use crate::{Disconnect, Error};

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    /// The records of the messages from number `confirmed` on.
    outgoing: VecDeque<Bytes>,
    outgoing_weight: usize,
    confirmed: u64,
    /// How many of `outgoing` the connection has been given.
    written: usize,

    /// Reliable and unreliable ones, in the order in which they came.
    incoming: Vec<Vec<u8>>,
    incoming_weight: usize,
    /// How many reliable ones have come, how many of them the game has taken, and how many the last receipt said.
    received: u64,
    taken: u64,
    reported: u64,
}

fn weight(length: usize) -> usize {
    length.max(MESSAGE_WEIGHT)
}

impl Mailbox {
    pub(super) fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        if self.outgoing_weight + weight(message.len()) > QUEUE_BYTES {
            return Err(Error::Backlog);
        }
        self.outgoing_weight += weight(message.len());
        self.outgoing.push_back(wire::record(Kind::Plain, message));
        Ok(())
    }

    pub(super) fn write(&mut self, peer: &mut Peer, now: Instant) -> Result<(), Disconnect> {
        // Waiting for this bounds what a peer that does not read can make the connection hold.
        peer.write_records(now)?;
        if !peer.records.is_flushed() {
            return Ok(());
        }
        if self.owes_receipt() {
            let is_urgent = (self.taken - self.reported) as usize * MESSAGE_WEIGHT >= QUEUE_BYTES / 8;
            self.reported = self.taken;
            if peer.can_resume {
                peer.records.write(wire::record(Kind::Receipt, &self.taken.to_le_bytes()));
                peer.records.flush(&mut peer.connection)?;
                peer.send_by(if is_urgent { now } else { now + ACK_DELAY });
            }
        }
        self.outgoing.range(self.written..).for_each(|record| peer.records.write(record.clone()));
        self.written = self.outgoing.len();
        if !peer.can_resume {
            self.forget(self.written);
        }
        Ok(())
    }

    /// While there is no room for the next message, flow control stops the other end.
    pub(super) fn read(&mut self, peer: &mut Peer) -> Result<(), Disconnect> {
        let Peer { records, connection, .. } = peer;
        while let Some((kind, length)) = records.peek(connection, RELIABLE_BYTES)? {
            if kind == Kind::Plain && !self.has_room(length) {
                break;
            }
            match records.read(connection, RELIABLE_BYTES)? {
                Some((Kind::Plain, message)) => {
                    self.received += 1;
                    self.keep(message);
                }
                Some((Kind::Receipt, count)) => {
                    // After `adopt`, a receipt may be for what the earlier client sent.
                    let count = self.offset(wire::read_receipt(&count)?.max(self.confirmed))?;
                    self.forget(count);
                }
                Some((other, _)) => return Err(other.unexpected()),
                None => break,
            }
        }
        Ok(())
    }

    pub(super) fn receive_unreliable(&mut self, message: &[u8]) {
        if self.has_room(message.len()) {
            self.keep(message.to_vec());
        }
    }

    fn has_room(&self, length: usize) -> bool {
        self.incoming_weight + weight(length) <= QUEUE_BYTES
    }

    fn keep(&mut self, message: Vec<u8>) {
        self.incoming_weight += weight(message.len());
        self.incoming.push(message);
    }

    /// Returns whether there were any.
    pub(super) fn take(&mut self, take: impl FnMut(Vec<u8>)) -> bool {
        self.incoming.drain(..).for_each(take);
        self.taken = self.received;
        std::mem::take(&mut self.incoming_weight) > 0
    }

    pub fn has_incoming(&self) -> bool {
        !self.incoming.is_empty()
    }

    pub(super) fn owes_receipt(&self) -> bool {
        self.reported < self.taken
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// The number of the next message that will be written.
    pub fn next(&self) -> u64 {
        self.confirmed + self.written as u64
    }

    /// Goes on, over a new connection, after the `received` messages that the other end has.
    pub fn resume(&mut self, received: u64) -> Result<(), Disconnect> {
        (self.written, self.reported) = (self.offset(received)?, 0);
        Ok(())
    }

    /// Goes on with another end that remembers nothing. Gives how many messages are dropped, since they may have been delivered.
    pub fn resume_blindly(&mut self) -> u32 {
        let unconfirmed = self.written;
        self.forget(unconfirmed);
        unconfirmed as u32
    }

    /// Takes over the counts of an earlier client, as the host remembers them.
    pub fn adopt(&mut self, sent: u64, received: u64) {
        (self.confirmed, self.received, self.taken, self.reported) = (sent, received, received, received);
    }

    /// Where in `outgoing` the messages begin that the other end does not have, if it has `count`.
    fn offset(&self, count: u64) -> Result<usize, Disconnect> {
        let offset = count.checked_sub(self.confirmed).filter(|&offset| offset <= self.written as u64);
        offset
            .map(|offset| offset as usize)
            .ok_or_else(|| Disconnect::broken("a count of messages that cannot be right"))
    }

    fn forget(&mut self, count: usize) {
        let records = self.outgoing.drain(..count);
        self.outgoing_weight -=
            records.map(|record| weight(record.len() - wire::HEADER_BYTES)).sum::<usize>();
        self.confirmed += count as u64;
        self.written -= count;
    }
}
