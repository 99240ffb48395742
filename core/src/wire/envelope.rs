//! What surrounds a frame's ops: its header and its compression.

use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

use super::bytes::put_long;
use super::checksum::checked;
use super::format::WIDEST_OFFSET;
use super::{Format, Protocol, Reader};
use crate::{FrameError, Tick, limits};

const ROUNDED: u8 = 1;
const COMPRESSED: u8 = 2;
const PARTIAL: u8 = 4;
/// From protocol 2, like the next.
const ROUNDED_ANGLES: u8 = 8;
const WIDE: u8 = 16;

/// The flags that say how long a format's poses are, so that a frame can be measured without its epoch's first.
#[inline]
fn flags_of(format: Format) -> u8 {
    let when = |condition: bool, flag: u8| if condition { flag } else { 0 };
    when(format.rounds(), ROUNDED)
        | when(format.rounds_angles(), ROUNDED_ANGLES)
        | when(format.is_wide(), WIDE)
}

/// LZ4 cannot shrink anything by more than this.
const BEST_RATIO: usize = 255;

const TOO_LONG: FrameError = FrameError::Limit { what: "bytes in a frame", limit: limits::FRAME_BYTES };

/// A frame whose checksum is right, with its body still unread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope<'a> {
    pub protocol: Protocol,
    /// That of its session, which only protocol 2 has.
    pub identity: Option<u32>,
    pub epoch: u64,
    pub tick: Tick,
    flags: u8,
    body: Reader<'a>,
}

impl<'a> Envelope<'a> {
    /// Starts a frame at the end of `out`.
    #[inline]
    pub fn begin(out: &mut Vec<u8>, format: Format, identity: Option<u32>, epoch: u64, tick: Tick) {
        out.extend_from_slice(&[format.protocol as u8, flags_of(format)]);
        if let Some(identity) = identity {
            out.extend_from_slice(&identity.to_le_bytes());
        }
        put_long(out, epoch);
        put_long(out, tick.0);
    }

    pub fn open(frame: &'a [u8]) -> Result<Self, FrameError> {
        let &version = frame.first().ok_or(FrameError::Truncated)?;
        let protocol = Protocol::numbered(version).ok_or(FrameError::Version(version))?;
        match frame.len() {
            ..8 => return Err(FrameError::Truncated),
            length if length > limits::FRAME_BYTES => return Err(TOO_LONG),
            _ => {}
        }
        let mut body = Reader(checked(frame).ok_or(FrameError::Checksum)?);
        let [_, flags] = body.array()?;
        let (identity, last_flag) = match protocol {
            Protocol::One => (None, PARTIAL),
            Protocol::Two => (Some(u32::from_le_bytes(body.array()?)), WIDE),
        };
        let (epoch, tick) = (body.long()?, Tick(body.long()?));
        if flags >= 2 * last_flag {
            return Err(FrameError::Malformed("the header has an unknown flag"));
        }
        if epoch == 0 || tick.0 == 0 {
            return Err(FrameError::Malformed("the epoch or the tick is 0"));
        }
        Ok(Self { protocol, identity, epoch, tick, flags, body })
    }

    /// Whether its flags agree with a format.
    pub fn is_in(&self, format: Format) -> bool {
        self.flags & !(COMPRESSED | PARTIAL) == flags_of(format)
    }

    /// A format that they agree with. It gives the right length for every op, but not the right poses.
    pub fn any_format(&self) -> Format {
        let has = |flag: u8| u8::from(self.flags & flag != 0);
        let (step, angle_step) = (has(ROUNDED).into(), has(ROUNDED_ANGLES).into());
        Format {
            protocol: self.protocol,
            step,
            angle_step,
            ground_bits: has(WIDE) * WIDEST_OFFSET,
            ..Format::default()
        }
    }

    /// Whether a byte budget or a rate may have held some updates back.
    pub fn is_partial(&self) -> bool {
        self.flags & PARTIAL != 0
    }

    /// The body, decompressed into `buffer` if it needs to be.
    pub fn body<'b>(&self, buffer: &'b mut Vec<u8>) -> Result<Reader<'b>, FrameError>
    where
        'a: 'b,
    {
        let mut body = self.body;
        if self.flags & COMPRESSED == 0 {
            return Ok(body);
        }
        let length = body.varint()? as usize;
        if length > limits::FRAME_BYTES {
            return Err(TOO_LONG);
        }
        let corrupt = FrameError::Malformed("the body does not decompress to its stated length");
        if length / BEST_RATIO > body.0.len() {
            return Err(corrupt);
        }
        buffer.resize(length, 0);
        match decompress_into(body.0, buffer) {
            Ok(written) if written == length => Ok(Reader(buffer)),
            _ => Err(corrupt),
        }
    }
}

/// Says of a frame that it holds some updates back.
pub(crate) fn mark_partial(frame: &mut [u8]) {
    frame[1] |= PARTIAL;
}

/// The memory that compression works in.
pub(crate) struct Compressor {
    /// The two tables hash differently. The length of a body alone picks one, so that its bytes never depend on what was
    /// compressed before it.
    small_table: CompressTable,
    large_table: CompressTable,
    packed: Vec<u8>,
    /// The most of `packed` that a body has needed since the last [`trim`](Self::trim).
    needed: usize,
}

impl Default for Compressor {
    fn default() -> Self {
        Self {
            small_table: CompressTable::small(),
            large_table: CompressTable::large(),
            packed: Vec::new(),
            needed: 0,
        }
    }
}

impl Compressor {
    /// The least length of a body that LZ4's small table cannot serve.
    const LARGE_BODY: usize = u16::MAX as usize;

    /// A buffer up to this size is never given back.
    const KEPT_BYTES: usize = 1 << 16;

    /// Shrinks the buffer if it is over four times as large as any body has needed since the last call.
    pub fn trim(&mut self) {
        let needed = std::mem::take(&mut self.needed);
        if self.packed.capacity() > Self::KEPT_BYTES.max(needed.saturating_mul(4)) {
            self.packed = vec![0; needed];
        }
    }

    /// Compresses the body of the unsealed frame that ends `out`, if that makes it shorter.
    pub fn compress(&mut self, out: &mut Vec<u8>, start: usize, body: usize) {
        let length = out.len() - body;
        self.needed = self.needed.max(get_maximum_output_size(length));
        self.packed.resize(self.packed.len().max(self.needed), 0);
        let table = if length < Self::LARGE_BODY { &mut self.small_table } else { &mut self.large_table };
        if let Ok(packed) = compress_into_with_table(&out[body..], &mut self.packed, table)
            && packed + 5 < length
        {
            out.truncate(body);
            out[start + 1] |= COMPRESSED;
            put_long(out, length as u64);
            out.extend_from_slice(&self.packed[..packed]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compresses a frame whose body is `length` bytes of text with many repeats.
    fn compressed(compressor: &mut Compressor, length: usize) -> Vec<u8> {
        let words = (0u64..).flat_map(|n| (n * n % 1_009).to_string().into_bytes());
        let mut frame: Vec<u8> = [1, 0].into_iter().chain(words.take(length)).collect();
        compressor.compress(&mut frame, 0, 2);
        assert_eq!(frame[1], COMPRESSED);
        frame
    }

    #[test]
    fn compressed_bytes_do_not_depend_on_earlier_bodies() {
        let mut used = Compressor::default();
        for length in [200_000, 5_000, 65_535, 65_534, 65_536, 5_000, 100_000] {
            assert!(
                compressed(&mut used, length) == compressed(&mut Compressor::default(), length),
                "{length}"
            );
            used.trim();
        }
    }

    #[test]
    fn trimming_gives_back_a_peak_and_keeps_a_buffer_in_use() {
        let mut compressor = Compressor::default();
        let mut capacity_after = |lengths: &[usize]| {
            lengths.iter().for_each(|&length| drop(compressed(&mut compressor, length)));
            compressor.trim();
            compressor.packed.capacity()
        };
        let peak = capacity_after(&[1_000_000, 5_000]);
        assert!(peak > 1_000_000);
        assert_eq!(capacity_after(&[400_000]), peak);
        assert!((100_000..200_000).contains(&capacity_after(&[100_000])));
        assert_eq!(capacity_after(&[]), 0);
    }
}
