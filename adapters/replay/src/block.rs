//! The outer layer of a file: a signature, and then blocks that are each compressed and checked alone.

use std::io::Read;

use purview::Tick;

use crate::{Error, limits};

const MAGIC: &[u8; 8] = b"PVREPLAY";
pub(crate) const VERSION: u32 = 1;
pub(crate) const SIGNATURE_BYTES: u64 = 12;

/// LZ4 cannot shrink anything by more than this.
const BEST_RATIO: usize = 255;

pub(crate) fn signature() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

pub(crate) fn check_signature(file: impl Read) -> Result<(), Error> {
    let mut bytes = Vec::new();
    file.take(SIGNATURE_BYTES).read_to_end(&mut bytes)?;
    match bytes.strip_prefix(MAGIC).and_then(|version| version.try_into().ok()).map(u32::from_le_bytes) {
        Some(VERSION) => Ok(()),
        Some(0) | None => Err(Error::Foreign),
        Some(newer) => Err(Error::Newer(newer)),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Header = 1,
    Tick = 2,
    Keyframe = 3,
    End = 4,
}

/// What comes before a block's contents. It has a checksum of its own, so that a damaged length is not taken for a cut.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub offset: u64,
    pub kind: Kind,
    pub tick: Tick,
    pub length: u32,
    checksum: u32,
}

impl Block {
    pub const HEAD_BYTES: usize = 21;

    pub fn write(out: &mut Vec<u8>, kind: Kind, tick: Tick, contents: &[u8]) -> Result<(), Error> {
        check_length(kind, contents.len())?;
        let (stored, start) = (lz4_flex::compress_prepend_size(contents), out.len());
        out.push(kind as u8);
        out.extend(tick.0.to_le_bytes());
        out.extend([stored.len() as u32, crc32fast::hash(&stored)].map(u32::to_le_bytes).as_flattened());
        out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
        out.extend(stored);
        Ok(())
    }

    pub fn parse(offset: u64, head: &[u8; Self::HEAD_BYTES]) -> Result<Self, Error> {
        let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| head[at + byte]));
        if crc32fast::hash(&head[..17]) != word(17) {
            return Err(Error::damaged(offset, "the checksum of a block's head is wrong"));
        }
        let kind = [Kind::Header, Kind::Tick, Kind::Keyframe, Kind::End]
            .into_iter()
            .find(|&kind| kind as u8 == head[0]);
        let kind = kind.ok_or_else(|| Error::damaged(offset, "a block's kind is unknown"))?;
        let tick = Tick(u64::from(word(5)) << 32 | u64::from(word(1)));
        Ok(Self { offset, kind, tick, length: word(9), checksum: word(13) })
    }

    /// Where the next block starts.
    pub fn end(&self) -> u64 {
        self.offset + Self::HEAD_BYTES as u64 + u64::from(self.length)
    }

    /// Reads what follows the head.
    pub fn contents(&self, file: impl Read) -> Result<Vec<u8>, Error> {
        let damaged = |cause| Error::damaged(self.offset, cause);
        check_length(self.kind, self.length as usize / 2).map_err(|error| error.at(self.offset))?;
        let mut stored = Vec::with_capacity(self.length as usize);
        file.take(self.length.into()).read_to_end(&mut stored)?;
        if crc32fast::hash(&stored) != self.checksum {
            return Err(damaged("a block's checksum is wrong"));
        }
        let corrupt = || damaged("a block does not decompress to its stated length");
        let (length, packed) = lz4_flex::block::uncompressed_size(&stored).map_err(|_| corrupt())?;
        check_length(self.kind, length).map_err(|error| error.at(self.offset))?;
        let contents =
            (length / BEST_RATIO <= packed.len()).then(|| lz4_flex::decompress(packed, length).ok());
        contents.flatten().filter(|contents| contents.len() == length).ok_or_else(corrupt)
    }
}

fn check_length(kind: Kind, length: usize) -> Result<(), Error> {
    match if kind == Kind::Header { limits::HEADER_BYTES } else { limits::BLOCK_BYTES } {
        limit if length > limit => Err(Error::Invalid(format!("a block is past the limit of {limit} bytes"))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_block_may_be_as_long_as_its_limit_and_no_longer() {
        for (kind, limit) in [(Kind::Header, limits::HEADER_BYTES), (Kind::Tick, limits::BLOCK_BYTES)] {
            assert!(check_length(kind, limit).is_ok() && check_length(kind, limit + 1).is_err());
        }
    }
}
