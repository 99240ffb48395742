//! A simulated client at the far end of its link. Every tick it acknowledges the newest frame that it has.

use super::link::{Faults, Link};
use crate::{
    Result, Workload,
    verify::{Checker, Checks, Expected, Verifier},
};
use fastrand::Rng;
use purview::{Ack, Replica, Schema, Session};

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
            match verifier.zip(expected) {
                Some(((verifier, workload), expected)) => {
                    self.checker.apply(&mut self.replica, &frame, &expected, verifier, workload.server());
                }
                None => _ = self.replica.apply(&frame)?,
            }
        }
        Ok(self.replica.tick().map(|_| self.replica.ack()))
    }
}
