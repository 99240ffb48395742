//! Acks: all that a client ever says to the engine.

use std::fmt;

use super::bytes::ShortWriter;
use super::checksum::{CHECKSUM, checked};
use super::{Envelope, Protocol, Reader};
use crate::{AckError, FrameError, Tick};

/// The lengths that an ack can have in each protocol.
const FIRST_LENGTH: usize = 22;
const SHORTEST: usize = 17;
const LONGEST: usize = 44;

const RESTART: u8 = 1;

/// A client's word on the newest frame that it has applied. It dereferences to the bytes to send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ack {
    bytes: [u8; LONGEST],
    length: u8,
}

impl Ack {
    /// The ack that a replica would give after applying `frame`, for bots and load tests that keep no replica. Under protocol 2
    /// it also says that no earlier frame was lost.
    pub fn of(frame: &[u8]) -> Result<Self, FrameError> {
        let Envelope { identity, epoch, tick, .. } = Envelope::open(frame)?;
        Ok(Receipt { identity, epoch, tick, applied: u32::MAX, ..Receipt::default() }.encode())
    }
}

impl std::ops::Deref for Ack {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl AsRef<[u8]> for Ack {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Ack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ack").field(&&self[..]).finish()
    }
}

/// What an ack says. The epoch and the tick are 0 before any frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Receipt {
    /// That of the session, which only protocol 2 has.
    pub identity: Option<u32>,
    pub epoch: u64,
    pub tick: Tick,
    pub restart: bool,
    /// A bit for each of the 32 frames up to `tick` that was applied. The highest is for `tick`.
    pub applied: u32,
    /// The newest frame of the epoch that came without its basis, or 0.
    pub early: Tick,
}

impl Receipt {
    /// The bit of `applied` for the receipt's own tick.
    pub const NEWEST: u32 = 1 << 31;

    pub fn encode(self) -> Ack {
        let mut room = [0; 72];
        let length = ShortWriter::fill(&mut room, |writer| {
            let protocol = if self.identity.is_some() { Protocol::Two } else { Protocol::One };
            writer.low_bytes(protocol as u64 | u64::from(self.restart) << 8, 2);
            match self.identity {
                None => [self.epoch, self.tick.0].into_iter().for_each(|word| writer.low_bytes(word, 8)),
                Some(identity) => {
                    writer.low_bytes(identity.into(), 4);
                    [self.epoch, self.tick.0, self.early.0]
                        .into_iter()
                        .for_each(|number| writer.long(number));
                    writer.low_bytes(self.applied.into(), 4);
                }
            }
        });
        let checksum = crc32fast::hash(&room[..length]);
        room[length..][..CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        Ack { bytes: std::array::from_fn(|at| room[at]), length: (length + CHECKSUM) as u8 }
    }

    pub fn decode(ack: &[u8]) -> Result<Self, AckError> {
        let &version = ack.first().ok_or(AckError::Length(0))?;
        let protocol = Protocol::numbered(version).ok_or(AckError::Version(version))?;
        let lengths =
            if protocol == Protocol::One { FIRST_LENGTH..=FIRST_LENGTH } else { SHORTEST..=LONGEST };
        if !lengths.contains(&ack.len()) {
            return Err(AckError::Length(ack.len()));
        }
        let mut reader = Reader(checked(ack).ok_or(AckError::Checksum)?);
        let receipt = Self::read(&mut reader, protocol).map_err(|_| AckError::Malformed)?;
        let has_frames = receipt.tick.0 != 0 || receipt.early.0 != 0;
        if ack[1] > RESTART || (receipt.epoch == 0 && has_frames) || !reader.0.is_empty() {
            return Err(AckError::Malformed);
        }
        Ok(receipt)
    }

    fn read(reader: &mut Reader<'_>, protocol: Protocol) -> Result<Self, FrameError> {
        let [_, flags] = reader.array()?;
        let receipt = Self { restart: flags == RESTART, applied: Self::NEWEST, ..Self::default() };
        Ok(match protocol {
            Protocol::One => Self {
                epoch: u64::from_le_bytes(reader.array()?),
                tick: Tick(u64::from_le_bytes(reader.array()?)),
                ..receipt
            },
            Protocol::Two => Self {
                identity: Some(u32::from_le_bytes(reader.array()?)),
                epoch: reader.long()?,
                tick: Tick(reader.long()?),
                early: Tick(reader.long()?),
                applied: u32::from_le_bytes(reader.array()?) | Self::NEWEST,
                ..receipt
            },
        })
    }
}
