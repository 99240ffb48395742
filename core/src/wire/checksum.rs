//! The CRC-32 that ends every packet.
//!
//! It is linear, so a long stretch that many frames share is read once. What the stretch does to any frame's checksum then
//! follows from its length and two numbers.

use std::ops::Range;

use crc32fast::Hasher;

/// The bytes that [`seal`] adds.
pub(crate) const CHECKSUM: usize = 4;

/// A stretch of a frame that was copied from a buffer.
#[derive(Clone, Debug)]
pub(crate) struct Copied {
    pub range: Range<usize>,
    /// The checksums of that buffer up to the start of the stretch, and up to its end.
    pub sums: [u32; 2],
}

impl Copied {
    /// One that is shorter is as quickly read again.
    pub const SHORTEST: usize = 256;
}

/// The checksum of some bytes after others that have the checksum `sum`.
#[inline]
pub(crate) fn extended(sum: u32, bytes: &[u8]) -> u32 {
    if bytes.is_empty() {
        return sum;
    }
    let mut hasher = Hasher::new_with_initial(sum);
    hasher.update(bytes);
    hasher.finalize()
}

/// Ends the frame that `out` has from `start` on. The `copied` stretches of it are in order.
#[inline]
pub(crate) fn seal(out: &mut Vec<u8>, start: usize, copied: &[Copied]) {
    let (sum, rest) =
        copied.iter().fold((0, start), |(sum, from), Copied { range, sums: [before, after] }| {
            (advanced(extended(sum, &out[from..range.start]) ^ before, range.len()) ^ after, range.end)
        });
    let sum = extended(sum, &out[rest..]);
    out.extend_from_slice(&sum.to_le_bytes());
}

/// The bytes before a packet's checksum, if it is right.
pub(super) fn checked(packet: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = packet.split_last_chunk()?;
    (extended(0, content) == u32::from_le_bytes(*checksum)).then_some(content)
}

// Below, a number is a polynomial over two elements, modulo the generator. Its top bit is the constant term.

const GENERATOR: u32 = 0xedb8_8320;

/// By `n`: x to the power of `8 n`.
static POWERS: [u32; 4096] = {
    let (mut powers, mut n) = ([1 << 31; 4096], 1);
    while n < powers.len() {
        powers[n] = times_x(powers[n - 1], 8);
        n += 1;
    }
    powers
};

/// By the place and the value of a byte of a number: that part of it, times x to the power of 32.
static OVERFLOWS: [[u32; 256]; 4] = {
    let (mut table, mut at) = ([[0; 256]; 4], 0);
    while at < 4 * 256 {
        table[at / 256][at % 256] = times_x((at as u32 % 256) << (at / 256 * 8), 32);
        at += 1;
    }
    table
};

const fn times_x(mut value: u32, mut power: u32) -> u32 {
    while power > 0 {
        (value, power) = ((value >> 1) ^ ((value & 1) * GENERATOR), power - 1);
    }
    value
}

/// What a difference between two checksums becomes when the same `length` bytes follow both.
#[inline]
fn advanced(mut difference: u32, mut length: usize) -> u32 {
    while length > 0 {
        let part = length.min(POWERS.len() - 1);
        (difference, length) = (product(difference, POWERS[part]), length - part);
    }
    difference
}

#[inline]
fn product(a: u32, b: u32) -> u32 {
    // With only every fourth bit of each factor, the carries of an ordinary product stay in the gaps.
    const EVERY_FOURTH: u64 = u64::MAX / 15;
    let [a, b] = [a, b].map(|factor| [0, 1, 2, 3].map(|bit| u64::from(factor) & EVERY_FOURTH << bit));
    let bits =
        |bit: usize| (0..4).fold(0, |sum, at| sum ^ (a[at] * b[(4 + bit - at) % 4])) & EVERY_FOURTH << bit;
    let whole = (bits(0) | bits(1) | bits(2) | bits(3)) << 1;
    let overflow = (whole as u32).to_le_bytes().into_iter().zip(&OVERFLOWS);
    overflow.fold((whole >> 32) as u32, |sum, (byte, table)| sum ^ table[usize::from(byte)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_with_copied_stretches_gets_the_checksum_that_reading_it_gives() {
        let shared = Vec::from_iter((0..20_000u32).map(|at| (at.wrapping_mul(at) >> 5) as u8));
        let (mut bundle, mut copied) = (b"an earlier frame".to_vec(), Vec::new());
        let start = bundle.len();
        for (own, from, length) in
            [(0, 0, 1), (3, 7, 4095), (0, 9, 4096), (1, 500, 13_000), (40, 19_999, 0), (0, 3, 256)]
        {
            bundle.extend(0..own);
            let sums = [from, from + length].map(|end| crc32fast::hash(&shared[..end]));
            copied.push(Copied { range: bundle.len()..bundle.len() + length, sums });
            bundle.extend_from_slice(&shared[from..][..length]);

            let mut sealed = bundle.clone();
            seal(&mut sealed, start, &copied);
            assert_eq!(sealed[bundle.len()..], crc32fast::hash(&bundle[start..]).to_le_bytes());
        }
    }

    #[test]
    fn a_product_is_the_sum_of_the_shifts_of_one_factor() {
        for (a, b) in [(u32::MAX, u32::MAX), (1, 1), (1 << 31, 0x1234_5678), (0x8888_8888, 0x1111_1111)] {
            let shifts = (0..32).filter(|power| a << power >> 31 != 0).map(|power| times_x(b, power));
            assert_eq!(product(a, b), shifts.fold(0, |sum, shift| sum ^ shift));
        }
    }
}
