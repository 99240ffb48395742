//! The host's end of a connection, from its first packet to the game's verdict and on.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use purview::{AckError, Inbox};
use quinn_proto::{Dir, Event, StreamEvent};

use super::frames::FrameSender;
use super::gate::{Gate, Requests};
use super::places::Place;
use crate::io::Handle;
use crate::link::{End, Link, Peer};
use crate::wire::{self, Hello, Kind, Welcome};
use crate::{Disconnect, limits};

#[derive(Debug)]
pub(super) struct HostEnd {
    pub frames: FrameSender,
    pub started: Instant,
    stage: Stage,
    /// Held until the client is admitted or gone, but no later than this.
    place: Option<(Place, Instant)>,
    datagrams: DatagramLimit,
    #[cfg(feature = "webtransport")]
    web: super::webtransport::WebSession,
}

#[derive(Debug)]
enum Stage {
    AwaitingHello(Requests),
    /// The hello is here until a poll takes it.
    AwaitingVerdict(Option<Hello>),
    Refused,
    Admitted(Acks),
}

/// Where a client's acks go.
#[derive(Debug)]
pub(super) enum Acks {
    Inbox(Inbox),
    /// The newest, until a relay takes them.
    Kept(VecDeque<Bytes>),
}

impl HostEnd {
    pub fn new(place: Place, gate: &Gate, now: Instant) -> Self {
        let options = &gate.options;
        let per_second = options.datagrams_per_second as f64;
        Self {
            frames: FrameSender::default(),
            started: now,
            stage: Stage::AwaitingHello(gate.requests.clone()),
            #[cfg(feature = "webtransport")]
            web: super::webtransport::WebSession::new(gate.origins.clone()),
            place: Some((place, now + options.timeout)),
            datagrams: DatagramLimit {
                per_second,
                longest_silence: options.timeout,
                left: per_second,
                last: now,
            },
        }
    }

    pub fn take_acks(&mut self) -> VecDeque<Bytes> {
        if let Stage::Admitted(Acks::Kept(acks)) = &mut self.stage {
            std::mem::take(acks)
        } else {
            VecDeque::new()
        }
    }
}

impl Link<HostEnd> {
    pub(super) fn take_hello(&mut self) -> Option<Hello> {
        match &mut self.end.stage {
            Stage::AwaitingVerdict(hello) if self.peer.ended().is_none() => hello.take(),
            _ => None,
        }
    }

    /// Does nothing if the client has had its verdict.
    pub(super) fn refuse(&mut self, reason: &str) {
        if let Stage::AwaitingVerdict(_) = self.end.stage {
            // A close can be lost and a record cannot, so the client is told, and left to hang up.
            self.peer.records.write(wire::refusal(reason));
            self.end.stage = Stage::Refused;
        }
    }

    /// A client that gets no welcome cannot resume.
    pub(super) fn admit(&mut self, acks: Acks, welcome: Option<Welcome>) {
        self.peer.records.write(
            welcome.map_or_else(|| wire::record(Kind::Plain, &[wire::ADMITTED]), |welcome| welcome.record()),
        );
        (self.end.stage, self.end.place) = (Stage::Admitted(acks), None);
    }
}

impl End for HostEnd {
    fn has_joined(&self) -> bool {
        matches!(self.stage, Stage::Admitted(_))
    }

    fn deadline(&self) -> Option<Instant> {
        self.place.as_ref().map(|&(_, deadline)| deadline)
    }

    fn on_event(&mut self, peer: &mut Peer, event: &Event) {
        match *event {
            Event::Connected => peer.on_handshake(),
            Event::Stream(StreamEvent::Opened { dir: Dir::Bi })
                if !peer.is_web && !peer.records.is_open() =>
            {
                if let Some(stream) = peer.connection.streams().accept(Dir::Bi) {
                    peer.records.open(stream);
                }
            }
            Event::Stream(StreamEvent::Finished { id } | StreamEvent::Stopped { id, .. }) => {
                self.frames.end_stream(peer, id)
            }
            _ => {}
        }
    }

    fn on_datagram(&mut self, tag: u8, body: &Bytes, now: Instant) -> Result<(), Disconnect> {
        self.datagrams.count(now)?;
        match (tag, &mut self.stage) {
            (wire::MESSAGE, _) => Ok(()),
            (wire::ACK, Stage::Admitted(Acks::Kept(acks))) => {
                acks.drain(..(acks.len() + 1).saturating_sub(purview::limits::INBOX));
                acks.push_back(body.clone());
                Ok(())
            }
            (wire::ACK, Stage::Admitted(Acks::Inbox(inbox))) => match inbox.push(body) {
                // The game has disconnected the session itself, which the next poll notices.
                Ok(()) | Err(AckError::UnknownSession(_)) => Ok(()),
                Err(cause) => Err(Disconnect::broken(cause)),
            },
            _ => Err(wire::unknown_datagram(tag)),
        }
    }

    fn advance(
        Link { peer, end, .. }: &mut Link<Self>,
        handle: &Handle<Self>,
        now: Instant,
    ) -> Result<(), Disconnect> {
        #[cfg(feature = "webtransport")]
        if peer.is_web {
            end.web.advance(peer, &mut end.frames, now)?;
            if end.has_joined() {
                end.web.keep_alive(peer, now);
            }
        }
        if let Stage::AwaitingHello(requests) = &end.stage
            && let Some((kind, body)) = peer.records.read(&mut peer.connection, limits::TOKEN_BYTES)?
        {
            if kind != Kind::Plain && !peer.can_resume {
                return Err(kind.unexpected());
            }
            let hello = Hello::read(kind, body)?;
            requests.push(handle);
            end.stage = Stage::AwaitingVerdict(Some(hello));
        }
        end.frames.write_streams(peer, now);
        Ok(())
    }

    fn on_drained(&mut self) {
        self.place = None;
    }
}

/// A token bucket that holds a second's datagrams, or those of a longer silence, which a network may deliver all at once.
#[derive(Debug)]
struct DatagramLimit {
    per_second: f64,
    longest_silence: Duration,
    left: f64,
    last: Instant,
}

impl DatagramLimit {
    fn count(&mut self, now: Instant) -> Result<(), Disconnect> {
        let earned = now
            .duration_since(std::mem::replace(&mut self.last, now))
            .min(self.longest_silence)
            .as_secs_f64()
            * self.per_second;
        self.left = (self.left + earned).min(self.per_second).max(self.left).max(earned) - 1.0;
        if self.left < 0.0 { Err(Disconnect::Flooding) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_burst_may_be_as_long_as_the_silence_before_it_allows() {
        for (silence, allowed) in [(0, 100), (1, 100), (4, 400), (60, 500)] {
            let start = Instant::now();
            let mut limit = DatagramLimit {
                per_second: 100.0,
                longest_silence: Duration::from_secs(5),
                left: 100.0,
                last: start,
            };

            let passed = (0..1000).take_while(|_| limit.count(start + Duration::from_secs(silence)).is_ok());

            assert_eq!(passed.count(), allowed);
        }
    }
}
