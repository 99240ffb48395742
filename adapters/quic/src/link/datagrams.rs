//! The datagrams that wait for room on the path.
//!
//! quinn would keep them through an outage, and then deliver input that is seconds old. So they wait here, where they expire.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes, BytesMut};
use quinn_proto::Connection;

use crate::slices::Slice;

/// How long an ack or an unreliable message may wait.
const LIFETIME: Duration = Duration::from_millis(100);

/// The most that wait. Further ones are lost.
const QUEUED: usize = 1024;

/// About how much quinn is given at a time: a frame's slices and a few messages.
const BATCH_BYTES: usize = 6000;

#[derive(Debug)]
pub(crate) struct Datagrams {
    /// What stands before the tag of each, in both directions. WebTransport names its session there.
    pub prefix: &'static [u8],
    /// Each with the time at which it expires. The slices of a frame do not.
    queue: VecDeque<(Option<Instant>, Bytes)>,
    /// They are cut from this, which is used again once quinn has let go of them.
    buffer: BytesMut,
    space_when_empty: usize,
}

impl Datagrams {
    pub(super) fn new(connection: &mut Connection) -> Self {
        let space_when_empty = connection.datagrams().send_buffer_space();
        Self { prefix: &[], queue: VecDeque::new(), buffer: BytesMut::new(), space_when_empty }
    }

    pub fn push(&mut self, tag: u8, body: &[u8], now: Instant) {
        while self.queue.pop_front_if(|(expiry, _)| expiry.is_some_and(|at| at < now)).is_some() {}
        if self.queue.len() < QUEUED {
            self.buffer.reserve(self.prefix.len() + 1 + body.len());
            self.buffer.put_slice(self.prefix);
            self.buffer.put_u8(tag);
            self.buffer.put_slice(body);
            self.queue.push_back((Some(now + LIFETIME), self.buffer.split().freeze()));
        }
    }

    pub fn push_slices<'a>(&mut self, slices: impl Iterator<Item = Slice<'a>> + Clone) {
        self.buffer.reserve(slices.clone().map(|slice| self.prefix.len() + slice.datagram_bytes()).sum());
        for slice in slices {
            self.buffer.put_slice(self.prefix);
            slice.write(&mut self.buffer);
            self.queue.push_back((None, self.buffer.split().freeze()));
        }
    }

    /// Whether a new frame would have to wait behind more than so many slices, or behind datagrams that the path had no room for.
    pub fn is_busy(&self, connection: &mut Connection, slices: usize) -> bool {
        self.is_blocked(connection)
            || self.queue.iter().filter(|(expiry, _)| expiry.is_none()).nth(slices).is_some()
    }

    fn is_blocked(&self, connection: &mut Connection) -> bool {
        connection.datagrams().send_buffer_space() < self.space_when_empty
    }

    /// Hands quinn a batch of those that are still fresh, if it has sent all that it had.
    pub(super) fn flush(&mut self, connection: &mut Connection, now: Instant) {
        let mut room = if self.is_blocked(connection) { 0 } else { BATCH_BYTES };
        while room > 0
            && let Some((expiry, datagram)) = self.queue.pop_front()
        {
            if expiry.is_none_or(|at| at >= now) {
                room = room.saturating_sub(datagram.len());
                // Fails if the path has just narrowed. The datagram is then lost, as any may be.
                let _ = connection.datagrams().send(datagram, true);
            }
        }
    }
}
