//! The client's end of a connection: asks to join, and collects the frames that arrive whole.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{Connection, Dir, Event, ReadError, StreamId};

use crate::io::Handle;
use crate::link::{End, Link, Peer};
use crate::slices::Reassembly;
use crate::wire::{self, Hello, Kind, Resume, Welcome};
use crate::{Disconnect, limits};

#[derive(Debug)]
pub(super) struct ClientEnd {
    hello: Hello,
    /// When joining has taken too long. `None` once the host has let the client in.
    deadline: Option<Instant>,
    /// Whether the host has answered the first packet.
    pub is_answered: bool,
    is_hello_due: bool,
    pub welcome: Option<Welcome>,
    pub frames: VecDeque<Vec<u8>>,
    slices: Reassembly,
    /// They are read side by side, so that a frame which waits for a lost packet holds up no later one.
    streams: Vec<(StreamId, Vec<u8>)>,
}

impl ClientEnd {
    pub fn new(hello: Hello, deadline: Instant) -> Self {
        Self {
            hello,
            deadline: Some(deadline),
            is_answered: false,
            is_hello_due: false,
            welcome: None,
            frames: VecDeque::new(),
            slices: Reassembly::default(),
            streams: Vec::new(),
        }
    }

    fn read_streams(&mut self, peer: &mut Peer, now: Instant) {
        let opened = std::iter::from_fn(|| peer.connection.streams().accept(Dir::Uni));
        self.streams.extend(opened.map(|id| (id, Vec::new())));
        self.streams.retain_mut(|(id, frame)| {
            let (outcome, has_credit) = read_stream(&mut peer.connection, *id, frame);
            if has_credit {
                peer.send_by(now);
            }
            if outcome == Stream::Whole {
                keep(&mut self.frames, std::mem::take(frame));
            }
            outcome == Stream::Open
        });
    }
}

impl Link<ClientEnd> {
    fn say_hello(&mut self) -> Result<(), Disconnect> {
        if matches!(self.end.hello, Hello::Resume(_)) && !self.peer.can_resume {
            return Err(Disconnect::Refused("this host cannot resume sessions".into()));
        }
        let stream = self
            .peer
            .connection
            .streams()
            .open(Dir::Bi)
            .ok_or_else(|| Disconnect::broken("the host allows no stream"))?;
        self.peer.records.open(stream);
        self.peer.records.write(self.end.hello.record());
        Ok(())
    }

    fn take_verdict(&mut self, kind: Kind, body: &[u8]) -> Result<(), Disconnect> {
        self.end.welcome = match (kind, body, &self.end.hello) {
            (Kind::Plain, [wire::ADMITTED], Hello::Join(_)) => None,
            (Kind::Plain, [wire::REFUSED, reason @ ..], _) => {
                return Err(Disconnect::Refused(String::from_utf8_lossy(reason).into_owned()));
            }
            (Kind::Welcome, _, hello) => {
                let welcome = Welcome::read(body)?;
                match hello {
                    Hello::Join(_) => {}
                    Hello::Resume(Resume { received: Some(_), .. }) => {
                        self.mailbox.resume(welcome.received)?
                    }
                    Hello::Resume(_) => self.mailbox.adopt(welcome.received, welcome.next),
                }
                Some(welcome)
            }
            _ => return Err(Disconnect::broken("a malformed verdict")),
        };
        self.end.deadline = None;
        Ok(())
    }
}

impl End for ClientEnd {
    fn has_joined(&self) -> bool {
        self.deadline.is_none()
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    fn on_event(&mut self, peer: &mut Peer, event: &Event) {
        match event {
            Event::HandshakeDataReady => self.is_answered = true,
            Event::Connected => {
                peer.on_handshake();
                self.is_hello_due = true;
            }
            _ => {}
        }
    }

    fn on_datagram(&mut self, tag: u8, body: &Bytes, _now: Instant) -> Result<(), Disconnect> {
        match tag {
            wire::MESSAGE => {}
            wire::SLICE => {
                self.slices.add(body.clone())?.into_iter().for_each(|frame| keep(&mut self.frames, frame))
            }
            _ => return Err(wire::unknown_datagram(tag)),
        }
        Ok(())
    }

    fn advance(link: &mut Link<Self>, _handle: &Handle<Self>, now: Instant) -> Result<(), Disconnect> {
        if std::mem::take(&mut link.end.is_hello_due) {
            link.say_hello()?;
        }
        if !link.end.has_joined()
            && let Some((kind, body)) =
                link.peer.records.read(&mut link.peer.connection, 1 + limits::REASON_BYTES)?
        {
            link.take_verdict(kind, &body)?;
        }
        if link.end.has_joined() {
            link.end.read_streams(&mut link.peer, now);
        }
        Ok(())
    }

    fn on_drained(&mut self) {
        self.streams.clear();
    }
}

fn keep(frames: &mut VecDeque<Vec<u8>>, frame: Vec<u8>) {
    if frames.len() == limits::QUEUED_FRAMES {
        frames.pop_front();
    }
    frames.push_back(frame);
}

#[derive(PartialEq)]
enum Stream {
    Open,
    Whole,
    Lost,
}

/// Also says whether reading has made room that the host should hear of.
fn read_stream(connection: &mut Connection, id: StreamId, frame: &mut Vec<u8>) -> (Stream, bool) {
    let mut stream = connection.recv_stream(id);
    let Ok(mut chunks) = stream.read(true) else { return (Stream::Lost, false) };
    let outcome = loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) if frame.len() + chunk.bytes.len() <= purview::limits::FRAME_BYTES => {
                frame.extend_from_slice(&chunk.bytes)
            }
            Ok(None) => break Stream::Whole,
            Err(ReadError::Blocked) => break Stream::Open,
            Ok(Some(_)) | Err(ReadError::Reset(_)) => break Stream::Lost,
        }
    };
    let has_credit = chunks.finalize().should_transmit();
    if outcome == Stream::Lost {
        let _ = stream.stop(0u8.into());
    }
    (outcome, has_credit)
}
