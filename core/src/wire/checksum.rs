//! The CRC-32 that ends every packet.

/// The bytes that [`seal`] adds.
pub(crate) const CHECKSUM: usize = 4;

/// Ends the frame that `out` has from `start` on.
#[inline]
pub(crate) fn seal(out: &mut Vec<u8>, start: usize) {
    let sum = crc32fast::hash(&out[start..]);
    out.extend_from_slice(&sum.to_le_bytes());
}

/// The bytes before a packet's checksum, if it is right.
pub(crate) fn checked(packet: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = packet.split_last_chunk()?;
    (crc32fast::hash(content) == u32::from_le_bytes(*checksum)).then_some(content)
}
