//! Acks: all that a client ever says to the engine.

use super::checksum::checked;
use super::{Envelope, VERSION};
use crate::{AckError, FrameError, Tick};

const LENGTH: usize = 22;
const RESTART: u8 = 1;

/// A client's word on the newest frame that it has applied. It dereferences to the bytes to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack([u8; LENGTH]);

impl Ack {
    /// The ack that a replica would give after applying `frame`, for bots and load tests that keep no replica.
    pub fn of(frame: &[u8]) -> Result<Self, FrameError> {
        let Envelope { epoch, tick, .. } = Envelope::open(frame)?;
        Ok(Receipt { epoch, tick, restart: false }.encode())
    }
}

impl std::ops::Deref for Ack {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Ack {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// What an ack says. The epoch and the tick are 0 before any frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Receipt {
    pub epoch: u64,
    pub tick: Tick,
    pub restart: bool,
}

impl Receipt {
    pub fn encode(self) -> Ack {
        let mut bytes = [0; LENGTH];
        bytes[..2].copy_from_slice(&[VERSION, if self.restart { RESTART } else { 0 }]);
        bytes[2..10].copy_from_slice(&self.epoch.to_le_bytes());
        bytes[10..18].copy_from_slice(&self.tick.0.to_le_bytes());
        let checksum = crc32fast::hash(&bytes[..18]);
        bytes[18..].copy_from_slice(&checksum.to_le_bytes());
        Ack(bytes)
    }

    pub fn decode(ack: &[u8]) -> Result<Self, AckError> {
        match ack {
            [version, ..] if *version != VERSION => return Err(AckError::Version(*version)),
            _ if ack.len() != LENGTH => return Err(AckError::Length(ack.len())),
            _ => checked(ack).ok_or(AckError::Checksum)?,
        };
        let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|byte| ack[at + byte]));
        let (flags, epoch, tick) = (ack[1], word(2), word(10));
        if flags > RESTART || (epoch == 0 && tick != 0) {
            return Err(AckError::Malformed);
        }
        Ok(Self { epoch, tick: Tick(tick), restart: flags == RESTART })
    }
}
