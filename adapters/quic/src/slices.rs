//! Cuts a small frame into datagrams, and puts it together again.
//!
//! After its tag, a slice has the frame's number (`u32`), its own index and the count of slices (a byte each).

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Disconnect, wire};

/// Losing any slice loses the frame: with four, a third of all frames at 10% loss.
pub(crate) const SLICES: usize = 4;
pub(crate) const HEADER_BYTES: usize = 7;
/// How many frames may be incomplete at once, which is how far slices may be reordered.
const WINDOW: usize = 8;

pub(crate) struct Slice<'a> {
    number: u32,
    index: u8,
    count: u8,
    part: &'a [u8],
}

/// Cuts a frame into parts of `room` bytes, unless that makes too many.
pub(crate) fn cut(number: u32, frame: &[u8], room: usize) -> Option<impl Iterator<Item = Slice<'_>> + Clone> {
    let count =
        (room > 0).then(|| frame.len().div_ceil(room)).filter(|count| (1..=SLICES).contains(count))? as u8;
    Some(frame.chunks(room).zip(0..).map(move |(part, index)| Slice { number, index, count, part }))
}

impl Slice<'_> {
    pub fn datagram_bytes(&self) -> usize {
        HEADER_BYTES + self.part.len()
    }

    pub fn write(&self, datagram: &mut BytesMut) {
        datagram.put_u8(wire::SLICE);
        datagram.put_u32_le(self.number);
        datagram.put_slice(&[self.index, self.count]);
        datagram.put_slice(self.part);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Reassembly {
    /// By frame number, modulo the window.
    frames: [Partial; WINDOW],
}

#[derive(Debug, Default)]
struct Partial {
    number: u32,
    parts: Vec<Option<Bytes>>,
}

impl Reassembly {
    /// Takes a slice without its tag, and returns the frame that it completes.
    pub fn add(&mut self, mut slice: Bytes) -> Result<Option<Vec<u8>>, Disconnect> {
        let malformed = || Disconnect::broken("a malformed slice of a frame");
        if slice.len() < HEADER_BYTES {
            return Err(malformed());
        }
        let number = slice.get_u32_le();
        let (index, count) = (usize::from(slice.get_u8()), usize::from(slice.get_u8()));
        if index >= count || count > SLICES {
            return Err(malformed());
        }

        let frame = &mut self.frames[number as usize % WINDOW];
        let ahead = number.wrapping_sub(frame.number).cast_signed();
        if frame.parts.is_empty() || ahead > 0 {
            frame.number = number;
            frame.parts.clear();
            frame.parts.resize(count, None);
        } else if ahead < 0 {
            return Ok(None);
        } else if frame.parts.len() != count {
            return Err(malformed());
        }
        frame.parts[index] = Some(slice);
        if frame.parts.contains(&None) {
            return Ok(None);
        }
        Ok(Some(frame.parts.drain(..).flatten().collect::<Vec<_>>().concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: usize = 13;

    fn slices(number: u32, frame: &[u8]) -> Vec<Bytes> {
        let untagged = |slice: Slice| {
            let mut datagram = BytesMut::new();
            slice.write(&mut datagram);
            datagram.freeze().slice(1..)
        };
        cut(number, frame, ROOM).unwrap().map(untagged).collect()
    }

    #[test]
    fn frames_of_every_length_survive_any_order_of_their_slices() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut reassembly = Reassembly::default();
        let frames: Vec<Vec<u8>> =
            (1..=SLICES * ROOM).map(|n| (0..n).map(|_| random.u8(..)).collect()).collect();
        let mut number = u32::MAX - 20;
        for batch in frames.chunks(WINDOW) {
            let mut sent = Vec::new();
            for frame in batch {
                number = number.wrapping_add(1);
                sent.extend(slices(number, frame));
            }
            random.shuffle(&mut sent);
            let mut received: Vec<_> = sent.into_iter().filter_map(|s| reassembly.add(s).unwrap()).collect();
            received.sort_by_key(Vec::len);
            assert_eq!(received, batch);
        }
    }

    #[test]
    fn a_frame_that_needs_too_many_datagrams_is_not_sliced() {
        assert!(cut(0, &[0; SLICES * ROOM + 1], ROOM).is_none());
        assert!(cut(0, &[0], 0).is_none());
    }

    #[test]
    fn a_very_late_slice_neither_joins_nor_evicts_a_newer_frame() {
        let (old, new) = (slices(0, &[1; 2 * ROOM]), slices(WINDOW as u32, &[2; 2 * ROOM]));
        let mut reassembly = Reassembly::default();
        for slice in [&old[0], &new[0], &old[1]] {
            assert_eq!(reassembly.add(slice.clone()), Ok(None));
        }
        assert_eq!(reassembly.add(new[1].clone()), Ok(Some(vec![2; 2 * ROOM])));
    }

    #[test]
    fn malformed_slices_are_errors() {
        let mut reassembly = Reassembly::default();
        assert_eq!(reassembly.add(Bytes::from_static(&[0, 0, 0, 0, 0, 2, 9])), Ok(None));
        let (cut, index_past_count) = (&[0, 0, 0][..], &[1, 0, 0, 0, 2, 2, 9][..]);
        let (too_many, count_changed) = (&[1, 0, 0, 0, 0, 5, 9][..], &[0, 0, 0, 0, 2, 3, 9][..]);
        for slice in [cut, index_past_count, too_many, count_changed] {
            assert!(reassembly.add(Bytes::from_static(slice)).is_err(), "{slice:?}");
        }
    }
}
