//! What surrounds a frame's ops: its header and its compression.

use lz4_flex::block::{CompressTable, compress_into_with_table, decompress_into, get_maximum_output_size};

use super::bytes::put_long;
use super::checksum::checked;
use super::{Reader, Step, VERSION};
use crate::{FrameError, Tick, Up, limits};

const ROUNDED: u8 = 1;
const COMPRESSED: u8 = 2;
const PARTIAL: u8 = 4;

/// LZ4 cannot shrink anything by more than this.
const BEST_RATIO: usize = 255;

const TOO_LONG: FrameError = FrameError::Limit { what: "bytes in a frame", limit: limits::FRAME_BYTES };

/// A frame whose checksum is right, with its body still unread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope<'a> {
    pub epoch: u64,
    pub tick: Tick,
    flags: u8,
    body: Reader<'a>,
}

impl<'a> Envelope<'a> {
    /// Starts a frame at the end of `out`.
    #[inline]
    pub fn begin(out: &mut Vec<u8>, epoch: u64, tick: Tick, step: Step) {
        out.extend_from_slice(&[VERSION, if step.rounds() { ROUNDED } else { 0 }]);
        put_long(out, epoch);
        put_long(out, tick.0);
    }

    pub fn open(frame: &'a [u8]) -> Result<Self, FrameError> {
        match frame {
            [version, ..] if *version != VERSION => return Err(FrameError::Version(*version)),
            _ if frame.len() < 8 => return Err(FrameError::Truncated),
            _ if frame.len() > limits::FRAME_BYTES => return Err(TOO_LONG),
            _ => {}
        }
        let mut body = Reader(checked(frame).ok_or(FrameError::Checksum)?);
        let [_, flags] = body.array()?;
        let (epoch, tick) = (body.long()?, Tick(body.long()?));
        if flags > ROUNDED | COMPRESSED | PARTIAL {
            return Err(FrameError::Malformed("the header has an unknown flag"));
        }
        if epoch == 0 || tick.0 == 0 {
            return Err(FrameError::Malformed("the epoch or the tick is 0"));
        }
        Ok(Self { epoch, tick, flags, body })
    }

    pub fn is_rounded(&self) -> bool {
        self.flags & ROUNDED != 0
    }

    /// Whether a byte budget held some updates back.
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

/// What a replica needs to begin an epoch. It rides in every frame until one is acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Hello {
    pub schema: u32,
    pub step: Step,
    pub up: Up,
    /// How many reliable events the earlier epochs had.
    pub first_event: u64,
}

/// The state that a frame builds on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Basis {
    /// None: the client has acknowledged nothing in this epoch.
    Nothing(Hello),
    /// Any from this many ticks ago on.
    Acknowledged(u32),
}

/// What a frame's body has before its ops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preamble<'a> {
    pub basis: Basis,
    pub note: &'a [u8],
}

impl<'a> Preamble<'a> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self.basis {
            Basis::Acknowledged(age) => put_long(out, age.into()),
            Basis::Nothing(hello) => {
                out.push(0);
                out.extend_from_slice(&hello.schema.to_le_bytes());
                out.extend_from_slice(&hello.step.0.to_le_bytes());
                out.push(u8::from(hello.up == Up::Y));
                put_long(out, hello.first_event);
            }
        }
        out.push(self.note.len() as u8);
        out.extend_from_slice(self.note);
    }

    pub fn read(body: &mut Reader<'a>) -> Result<Self, FrameError> {
        let basis = match body.varint()? {
            0 => {
                let (schema, step) = (u32::from_le_bytes(body.array()?), f32::from_bits(body.float()?));
                let up = match body.byte()? {
                    0 if (0.0..=1024.0).contains(&step) => Up::Z,
                    1 if (0.0..=1024.0).contains(&step) => Up::Y,
                    _ => return Err(FrameError::Malformed("the step or the up axis is out of range")),
                };
                Basis::Nothing(Hello { schema, step: Step(step), up, first_event: body.long()? })
            }
            age => Basis::Acknowledged(age),
        };
        Ok(Self { basis, note: body.sized("bytes in a note", limits::NOTE_BYTES)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compresses a frame whose body is `length` bytes of text with many repeats.
    fn compressed(compressor: &mut Compressor, length: usize) -> Vec<u8> {
        let words = (0u64..).flat_map(|n| (n * n % 1_009).to_string().into_bytes());
        let mut frame: Vec<u8> = [VERSION, 0].into_iter().chain(words.take(length)).collect();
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
