//! Varints, and quick ways to add a few bytes to a buffer.

use crate::FrameError;

/// A number, seven bits to a byte, and how many bytes that takes. Only the largest take a branch.
#[inline(always)]
pub(super) fn varint(value: u32) -> (u64, usize) {
    if value >> 28 != 0 {
        return (u64::from(value >> 28) << 32 | u64::from(spread(value & 0xfff_ffff) | 0x8080_8080), 5);
    }
    let spread = spread(value);
    let last = (spread | 1).ilog2() as usize / 8;
    ((spread | [0, 0x80, 0x8080, 0x80_8080][last]).into(), last + 1)
}

/// 28 bits, seven to a byte. Adding a number's high bits to it again shifts them up by one.
#[inline(always)]
fn spread(value: u32) -> u32 {
    let halves = value + 3 * (value & !0x3fff);
    halves + (halves & 0x3f80_3f80)
}

/// [`varint`] for numbers whose size seldom changes from one call to the next, so that a branch on it is cheaper.
#[inline(always)]
pub(super) fn steady_varint(value: u32) -> (u64, usize) {
    match value {
        0x4000..0x20_0000 => (u64::from((value + (value & !0x7f) + 2 * (value & !0x3fff)) | 0x8080), 3),
        0x80..0x4000 => (u64::from((value + (value & !0x7f)) | 0x80), 2),
        _ => varint(value),
    }
}

#[inline(always)]
pub(super) fn zigzag(value: i32) -> u32 {
    (value << 1 ^ value >> 31) as u32
}

#[inline(always)]
pub(super) fn unzigzag(value: u32) -> i32 {
    (value >> 1) as i32 ^ -((value & 1) as i32)
}

/// Writes up to 64 bytes into room that is set aside first. That is much cheaper than pushing to a `Vec`, which checks its
/// capacity for each part.
pub(super) struct ShortWriter<'a> {
    room: &'a mut [u8; 72],
    length: usize,
}

impl ShortWriter<'_> {
    /// Lets `write` add to the end of `out`.
    #[inline(always)]
    pub fn append(out: &mut Vec<u8>, write: impl FnOnce(&mut ShortWriter<'_>)) {
        out.extend_from_slice(&[0; 72]);
        let Some((before, room)) = out.split_last_chunk_mut() else { return };
        let mut writer = ShortWriter { room, length: 0 };
        write(&mut writer);
        let end = before.len() + writer.length;
        out.truncate(end);
    }

    /// Lets `write` write at the start of `room`, which has at least 72 bytes, and gives how many it has written.
    #[inline(always)]
    pub fn fill(room: &mut [u8], write: impl FnOnce(&mut ShortWriter<'_>)) -> usize {
        let Some(room) = room.first_chunk_mut() else { return 0 };
        let mut writer = ShortWriter { room, length: 0 };
        write(&mut writer);
        writer.length
    }

    /// The first `count` bytes of `word`.
    #[inline(always)]
    pub fn low_bytes(&mut self, word: u64, count: usize) {
        debug_assert!(self.length + count <= 64);
        self.room[self.length % 64..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += count;
    }

    #[inline(always)]
    pub fn varint(&mut self, value: u32) {
        if value < 0x80 {
            return self.low_bytes(value.into(), 1);
        }
        let (word, length) = varint(value);
        self.low_bytes(word, length);
    }

    pub fn long(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.low_bytes(value & 0x7f | 0x80, 1);
            value >>= 7;
        }
        self.low_bytes(value, 1);
    }
}

#[inline]
pub(super) fn put_varint(out: &mut Vec<u8>, value: u32) {
    if value < 0x80 { out.push(value as u8) } else { put_long(out, value.into()) }
}

/// Adds a value. The commonest sizes are copied without a call.
#[inline(always)]
pub(super) fn put_bytes(out: &mut Vec<u8>, value: &[u8]) {
    match value.len() {
        4 => out.extend_from_slice(&value[..4]),
        8 => out.extend_from_slice(&value[..8]),
        16 => out.extend_from_slice(&value[..16]),
        _ => out.extend_from_slice(value),
    }
}

/// Copies the first `length` bytes of `from`. Most are short, and for those a copy of fixed size is much cheaper.
#[inline(always)]
pub(crate) fn append<const SHORT: usize>(out: &mut Vec<u8>, from: &[u8], length: usize) {
    match from.first_chunk::<SHORT>() {
        Some(block) if length <= SHORT => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&from[..length]),
    }
}

#[inline]
pub(crate) fn put_long(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The part of a frame that is still to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], FrameError> {
        self.0.split_off(..length).ok_or(FrameError::Truncated)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], FrameError> {
        let (array, rest) = self.0.split_first_chunk().ok_or(FrameError::Truncated)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, FrameError> {
        self.array().map(|[byte]| byte)
    }

    /// The bits of a finite `f32`.
    #[inline]
    pub(super) fn float(&mut self) -> Result<u32, FrameError> {
        finite(u32::from_le_bytes(self.array()?))
    }

    #[inline]
    pub(crate) fn long(&mut self) -> Result<u64, FrameError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 && (shift < 63 || byte < 2) {
                return Ok(value);
            }
        }
        Err(TOO_LARGE)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u32, FrameError> {
        self.long()?.try_into().map_err(|_| TOO_LARGE)
    }

    #[inline]
    pub(super) fn signed(&mut self) -> Result<i32, FrameError> {
        self.varint().map(unzigzag)
    }

    /// A length of at most `limit`, then that many bytes.
    #[inline]
    pub(crate) fn sized(&mut self, what: &'static str, limit: usize) -> Result<&'a [u8], FrameError> {
        match self.varint()? as usize {
            length if length > limit => Err(FrameError::Limit { what, limit }),
            length => self.take(length),
        }
    }
}

const TOO_LARGE: FrameError = FrameError::Malformed("a varint is too large");

/// The bits of an `f32`, if it is finite.
#[inline]
pub(super) fn finite(bits: u32) -> Result<u32, FrameError> {
    f32::from_bits(bits).is_finite().then_some(bits).ok_or(FrameError::Malformed("a number is not finite"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_of_every_width_read_back_and_agree_with_the_plain_writer() {
        for value in (0..32).flat_map(|bit| [(1u32 << bit) - 1, 1 << bit]).chain([u32::MAX]) {
            let (mut fast, mut plain, mut signed) = (Vec::new(), Vec::new(), Vec::new());
            ShortWriter::append(&mut fast, |writer| writer.varint(value));
            put_long(&mut plain, value.into());
            put_varint(&mut signed, zigzag(value as i32));

            assert_eq!(fast, plain);
            assert_eq!(steady_varint(value), varint(value));
            assert_eq!(Reader(&fast).varint(), Ok(value));
            assert_eq!(Reader(&signed).signed(), Ok(value as i32));
        }
    }

    #[test]
    fn a_varint_wider_than_its_type_is_refused() {
        let mut widest = Vec::new();
        put_long(&mut widest, u64::MAX);
        assert_eq!(Reader(&widest).long(), Ok(u64::MAX));
        assert_eq!(Reader(&widest).varint(), Err(TOO_LARGE));

        widest[9] = 2;
        assert_eq!(Reader(&widest).long(), Err(TOO_LARGE));
    }
}
