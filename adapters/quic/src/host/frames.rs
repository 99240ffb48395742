//! Chooses how each frame travels to one client: as datagrams, on a stream of its own, or not at all.
//!
//! A frame that the link has no room for is skipped, never queued. The engine is told, so that its next frame
//! makes up for it. A frame that has set out is never called back: on a slow link, its successor would be
//! called back in turn.

use bytes::Bytes;
use purview::Inbox;
use quinn::Connection;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::slices::Sliced;

/// The most frames on streams at once: a second's worth at 30 ticks.
pub(crate) const STREAMS: usize = 32;

/// What became of the frames for one client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameCounts {
    /// Sent as datagrams.
    pub sliced: u64,
    /// Sent on streams.
    pub streamed: u64,
    /// Not sent, as the link was busy with earlier ones. If this keeps rising, lower the session's budget.
    pub skipped: u64,
}

#[derive(Debug)]
pub(crate) struct FrameSender {
    pub counts: FrameCounts,
    inbox: Inbox,
    /// quinn lets go of a datagram when it writes it into a packet, so this tells when the frame has left.
    last_sliced: Option<Sliced>,
    /// Frames on streams that the client's QUIC has not confirmed, with their lengths.
    streams: Vec<(JoinHandle<Option<()>>, usize)>,
    skipped_last: bool,
}

impl FrameSender {
    pub fn new(inbox: Inbox) -> Self {
        Self {
            counts: FrameCounts::default(),
            inbox,
            last_sliced: None,
            streams: Vec::new(),
            skipped_last: false,
        }
    }

    pub fn send(&mut self, runtime: &Handle, connection: &Connection, frame: &[u8]) {
        if self.is_busy(connection) {
            self.counts.skipped += 1;
            self.skipped_last = true;
            self.inbox.report_unsent();
            return;
        }
        // quinn sends datagrams before any stream, so on a full link they would starve reliable messages.
        let datagram_bytes = connection.max_datagram_size().filter(|_| !self.skipped_last);
        self.skipped_last = false;
        self.last_sliced =
            datagram_bytes.and_then(|size| Sliced::new(self.counts.sliced as u32, frame, size));

        if let Some(sliced) = &self.last_sliced {
            self.counts.sliced += 1;
            // Fails if the path has just narrowed or the connection ended. Either way the frame is lost.
            if sliced.datagrams().try_for_each(|datagram| connection.send_datagram(datagram)).is_err() {
                self.inbox.report_unsent();
            }
        } else {
            self.counts.streamed += 1;
            let task = runtime.spawn(stream(connection.clone(), Bytes::copy_from_slice(frame)));
            self.streams.push((task, frame.len()));
        }
    }

    /// Whether a new frame would have to wait behind earlier ones.
    fn is_busy(&mut self, connection: &Connection) -> bool {
        self.streams.retain(|(task, _)| !task.is_finished());
        let unconfirmed: u64 = self.streams.iter().map(|&(_, length)| length as u64).sum();
        self.last_sliced.as_ref().is_some_and(Sliced::is_held)
            || self.streams.len() == STREAMS
            || (unconfirmed > 0 && unconfirmed >= connection.stats().path.cwnd)
    }
}

/// Ends when the frame has arrived, or the connection is gone.
async fn stream(connection: Connection, frame: Bytes) -> Option<()> {
    let mut stream = connection.open_uni().await.ok()?;
    // Below the stream of messages.
    stream.set_priority(-1).ok()?;
    stream.write_chunk(frame).await.ok()?;
    stream.finish().ok()?;
    stream.stopped().await.ok().map(drop)
}
