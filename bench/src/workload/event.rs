//! The events that workloads emit, in the form in which `--verify` expects them.

use crate::Result;
use purview::{Delivery, EventKind, Origin, Place, Schema, Sense, Server, Signal};
use std::{fmt, ops::Deref};

const MOST_PAYLOAD_BYTES: usize = 40;

/// How far away a shot is heard. Shots are the only place events.
pub const SHOT_RADIUS: f32 = 30.0;

pub fn shot_signal() -> Signal {
    Signal::default().with(Sense::HEARING, SHOT_RADIUS)
}

/// A kind of event, with what it was registered as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EventSpec {
    pub kind: EventKind,
    pub delivery: Delivery,
    pub weight: f32,
}

impl EventSpec {
    pub fn register(schema: &mut Schema, name: &str, delivery: Delivery, weight: f32) -> Result<Self> {
        Ok(Self { kind: schema.event(name, delivery, weight)?, delivery, weight })
    }
}

/// An event, as a client should get it. No two have the same payload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emitted {
    pub spec: EventSpec,
    pub origin: Origin,
    pub payload: Payload,
}

impl Emitted {
    pub fn write(&self, server: &mut Server) -> Result<()> {
        Ok(match self.origin {
            Origin::Entity(source) => server.emit(source, self.spec.kind, &self.payload),
            Origin::Place { map, position } => {
                server.emit_at(Place::new(map, position, shot_signal()), self.spec.kind, &self.payload)
            }
        }?)
    }
}

/// An event's bytes, held without an allocation.
#[derive(Clone, Copy, PartialEq)]
pub struct Payload {
    bytes: [u8; MOST_PAYLOAD_BYTES],
    length: usize,
}

impl<const N: usize> From<[u8; N]> for Payload {
    fn from(payload: [u8; N]) -> Self {
        const { assert!(N <= MOST_PAYLOAD_BYTES) };
        let mut bytes = [0; MOST_PAYLOAD_BYTES];
        bytes[..N].copy_from_slice(&payload);
        Self { bytes, length: N }
    }
}

impl Deref for Payload {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.deref().fmt(f)
    }
}
