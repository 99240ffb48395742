//! A simulated client at the far end of its link. Every tick it acknowledges the newest frame that it has.

use super::link::{Faults, Link};
use crate::{
    Result, Workload,
    verify::{Checker, Checks, Expected, Settling, Verifier},
};
use fastrand::Rng;
use purview::{Ack, Replica, Schema, Server, Session};

pub struct Client {
    session: Session,
    receiver: Receiver,
    acks: Link<Ack>,
}

enum Receiver {
    /// Frames are not decoded, so only their acks need to cross the link, each with the tick that made it.
    Acknowledging {
        frames: Link<(usize, Ack)>,
        newest: Option<(usize, Ack)>,
    },
    Decoding(Box<Decoder>),
}

struct Decoder {
    frames: Link<(Vec<u8>, Option<Expected>)>,
    replica: Replica,
    /// Whether a frame has come, even if it could not be applied yet.
    has_heard: bool,
    checker: Checker,
}

impl Client {
    /// With a schema, the client keeps a replica.
    pub fn new(
        session: Session,
        ack_delay: usize,
        schema: Option<&Schema>,
        faults: Faults,
        rng: &mut Rng,
    ) -> Self {
        let receiver = match schema {
            Some(schema) => Receiver::Decoding(Box::new(Decoder {
                frames: Link::new(0, faults, rng.fork()),
                replica: Replica::new(schema.clone()),
                has_heard: false,
                checker: Checker::new(session),
            })),
            None => Receiver::Acknowledging { frames: Link::new(0, faults, rng.fork()), newest: None },
        };
        Self { session, receiver, acks: Link::new(ack_delay, faults, rng.fork()) }
    }

    pub fn session(&self) -> Session {
        self.session
    }

    fn decoder(&self) -> Option<&Decoder> {
        match &self.receiver {
            Receiver::Decoding(decoder) => Some(decoder),
            Receiver::Acknowledging { .. } => None,
        }
    }

    pub fn replica(&self) -> Option<&Replica> {
        self.decoder().map(|decoder| &decoder.replica)
    }

    pub fn checks(&self) -> Option<&Checks> {
        self.decoder().map(|decoder| decoder.checker.checks())
    }

    /// Ends the faults of its link, both ways.
    pub fn mend_link(&mut self) {
        self.acks.mend();
        match &mut self.receiver {
            Receiver::Decoding(decoder) => decoder.frames.mend(),
            Receiver::Acknowledging { frames, .. } => frames.mend(),
        }
    }

    /// Call it after each tick of a world that has stopped, until it tells that the outcome is among the checks.
    pub fn has_settled(&mut self, settling: &mut Settling, server: &Server) -> Result<bool> {
        let Receiver::Decoding(decoder) = &mut self.receiver else { return Ok(true) };
        let outcome = settling.check(server, self.session, &decoder.replica)?;
        Ok(outcome.map(|outcome| decoder.checker.note_settled(server.last_tick(), outcome)).is_some())
    }

    /// Adds the acks that reach the server before tick `now`.
    pub fn collect_acks(&mut self, now: usize, acks: &mut Vec<(Session, Ack)>) {
        acks.extend(self.acks.arrivals(now).map(|ack| (self.session, ack)));
    }

    /// Puts this tick's frame on the link, handles the frames that come off it, and sends an ack.
    pub fn take(&mut self, now: usize, frame: &[u8], verifier: Option<(&Verifier, &Workload)>) -> Result<()> {
        let ack = match &mut self.receiver {
            Receiver::Decoding(decoder) => decoder.take(now, frame, verifier)?,
            Receiver::Acknowledging { frames, newest } => {
                let ack = Ack::of(frame)?;
                frames.send(now, frame.len(), || (now, ack));
                *newest = frames.arrivals(now).chain(*newest).max_by_key(|&(tick, _)| tick);
                newest.map(|(_, ack)| ack)
            }
        };
        ack.into_iter().for_each(|ack| self.acks.send(now, ack.len(), || ack));
        Ok(())
    }
}

impl Decoder {
    fn take(
        &mut self,
        now: usize,
        frame: &[u8],
        verifier: Option<(&Verifier, &Workload)>,
    ) -> Result<Option<Ack>> {
        let expected =
            verifier.map(|(verifier, workload)| self.checker.expect(verifier, workload)).transpose()?;
        self.frames.send(now, frame.len(), || (frame.to_vec(), expected.clone()));
        for (frame, expected) in self.frames.arrivals(now) {
            self.has_heard = true;
            match verifier.zip(expected) {
                Some(((verifier, workload), expected)) => {
                    self.checker.apply(&mut self.replica, &frame, expected, verifier, workload.server());
                }
                None => {
                    self.replica.apply(&frame)?;
                    while self.replica.catch_up()?.is_some() {}
                }
            }
        }
        Ok(self.has_heard.then(|| self.replica.ack()))
    }
}
