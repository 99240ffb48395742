//! Chooses how each frame travels to one client: as datagrams, on a stream of its own, or not at all.
//!
//! A frame that the link has no room for is skipped, never queued. The engine is told, so that its next frame
//! makes up for it. A frame that has set out is never called back: on a slow link, its successor would be
//! called back in turn.

use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{Dir, StreamId, WriteError};

use super::end::HostEnd;
use crate::io::Handle;
use crate::link::{Link, Peer};
use crate::slices;

/// The most frames on streams at once: a second's worth at 30 ticks.
pub(crate) const STREAMS: usize = 32;

/// Left free in each packet of a frame for a QUIC acknowledgement, which would otherwise take a packet of its own.
const ACK_BYTES: usize = 16;

/// What became of the frames for one client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameCounts {
    /// Sent as datagrams.
    pub sliced: u64,
    /// Sent on streams.
    pub streamed: u64,
    /// Not sent, as the link was down or busy with earlier ones.
    pub skipped: u64,
}

#[derive(Debug, Default)]
pub(super) struct FrameSender {
    pub counts: FrameCounts,
    /// What each stream starts with. WebTransport names its session there.
    pub prefix: &'static [u8],
    /// The frames on streams that the client's QUIC has not confirmed.
    streams: Vec<Stream>,
    skipped_last: bool,
}

#[derive(Debug)]
struct Stream {
    id: StreamId,
    length: usize,
    unwritten: Bytes,
}

/// How many of a frame's bytes fill a packet, if the client takes datagrams.
pub(super) fn packet_room(peer: &mut Peer) -> Option<usize> {
    peer.connection
        .datagrams()
        .max_size()?
        .checked_sub(peer.datagrams.prefix.len() + slices::HEADER_BYTES + ACK_BYTES)
        .filter(|&room| room > 0)
}

/// Returns whether the frame has set out. Each of the `sources` may have one waiting for the network's thread.
pub(super) fn send(link: &Handle<HostEnd>, frame: &[u8], sources: usize, now: Instant) -> bool {
    let Link { peer, end, .. } = &mut *link.lock();
    let is_sent = end.frames.send(peer, frame, sources, now);
    if is_sent {
        link.mark_changed();
    }
    is_sent
}

impl FrameSender {
    fn send(&mut self, peer: &mut Peer, frame: &[u8], sources: usize, now: Instant) -> bool {
        let is_sent = !self.is_busy(peer, sources) && (self.slice(peer, frame) || self.stream(peer, frame));
        self.skipped_last = !is_sent;
        self.counts.skipped += u64::from(!is_sent);
        if is_sent {
            peer.send_by(now);
        }
        is_sent
    }

    /// Whether a new frame would have to wait behind earlier ones, or for the link to come back.
    fn is_busy(&self, peer: &mut Peer, sources: usize) -> bool {
        let unconfirmed: usize = self.streams.iter().map(|stream| stream.length).sum();
        peer.is_down()
            || peer.datagrams.is_busy(&mut peer.connection, sources.saturating_sub(1) * slices::SLICES)
            || self.streams.len() == STREAMS
            || (unconfirmed > 0 && unconfirmed as u64 >= peer.connection.congestion_state().window())
    }

    fn slice(&mut self, peer: &mut Peer, frame: &[u8]) -> bool {
        // quinn sends datagrams before any stream, so on a full link they would starve reliable messages.
        let room = packet_room(peer).filter(|_| !self.skipped_last);
        let Some(slices) = room.and_then(|room| slices::cut(self.counts.sliced as u32, frame, room)) else {
            return false;
        };
        peer.datagrams.push_slices(slices);
        self.counts.sliced += 1;
        true
    }

    fn stream(&mut self, peer: &mut Peer, frame: &[u8]) -> bool {
        let Some(id) = peer.connection.streams().open(Dir::Uni) else { return false };
        // Below the stream of messages and the earlier frames, so that frames finish one after another instead of all late together.
        let _ = peer.connection.send_stream(id).set_priority(-1 - (self.counts.streamed % (1 << 30)) as i32);
        let unwritten = Bytes::from([self.prefix, frame].concat());
        if unwritten.is_empty() {
            let _ = peer.connection.send_stream(id).finish();
        }
        self.streams.push(Stream { id, length: frame.len(), unwritten });
        self.counts.streamed += 1;
        true
    }

    /// Hands quinn as much of the frames on streams as the client has room for.
    pub fn write_streams(&mut self, peer: &mut Peer, now: Instant) {
        for Stream { id, unwritten, .. } in
            self.streams.iter_mut().filter(|stream| !stream.unwritten.is_empty())
        {
            let mut stream = peer.connection.send_stream(*id);
            match stream.write_chunks(std::slice::from_mut(unwritten)) {
                Err(WriteError::Blocked) => continue,
                Err(_) => unwritten.clear(),
                Ok(_) if unwritten.is_empty() => drop(stream.finish()),
                Ok(_) => {}
            }
            peer.send_by(now);
        }
    }

    /// The frame has arrived, or the client does not want it.
    pub fn end_stream(&mut self, peer: &mut Peer, id: StreamId) {
        if let Some(index) = self.streams.iter().position(|stream| stream.id == id) {
            self.streams.remove(index);
            // Frees what quinn holds of one that has not arrived.
            let _ = peer.connection.send_stream(id).reset(0u8.into());
        }
    }
}
