//! Patches: the parts of a component's value that have changed. They hold the new bytes, so one serves any earlier value.

use std::ops::Range;

use smallvec::SmallVec;

use super::Reader;
use super::bytes::{put_varint, varint};
use crate::FrameError::{self, Malformed};
use crate::limits;

/// What a part costs besides its bytes, at least. Two that are no farther apart go as one.
const OVERHEAD: usize = 2;

/// The parts of a value that a patch will have, in order and apart.
pub(crate) struct Parts(SmallVec<[Range<usize>; 4]>);

impl Parts {
    /// Those that cover some ranges of a value, unless the whole value is as short. There is at least one range.
    #[inline]
    pub fn covering(ranges: impl Iterator<Item = Range<usize>>, length: usize) -> Option<Self> {
        let within = ranges.map(|range| range.start.min(length)..range.end.min(length));
        let mut parts = Self(within.collect());
        parts.0.sort_unstable_by_key(|part| part.start);
        parts.0.dedup_by(|next, part| {
            let is_close = next.start <= part.end + OVERHEAD;
            part.end = if is_close { part.end.max(next.end) } else { part.end };
            is_close
        });
        (parts.len() < length).then_some(parts)
    }

    /// Each part's two numbers, and its range.
    #[inline]
    fn headed(&self) -> impl Iterator<Item = ([u32; 2], Range<usize>)> {
        self.0.iter().enumerate().map(|(at, part)| {
            let skipped = part.start - at.checked_sub(1).map_or(0, |before| self.0[before].end);
            ([(part.len() as u32) << 1 | u32::from(at + 1 < self.0.len()), skipped as u32], part.clone())
        })
    }

    /// How many bytes [`write`](Self::write) adds.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.headed().map(|([head, skipped], part)| varint(head).1 + varint(skipped).1 + part.len()).sum()
    }

    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, value: &[u8]) {
        for (numbers, part) in self.headed() {
            numbers.into_iter().for_each(|number| put_varint(out, number));
            out.extend_from_slice(&value[part]);
        }
    }
}

/// A patch that has been read. Its parts lie within its length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch<'a> {
    /// That of the new value.
    pub length: usize,
    pub encoded: &'a [u8],
}

impl<'a> Patch<'a> {
    /// `size` is that of the component's kind, if it has one.
    pub(super) fn read(reader: &mut Reader<'a>, size: Option<usize>) -> Result<Self, FrameError> {
        let length = size.map_or_else(|| reader.varint().map(|length| length as usize), Ok)?;
        if length > limits::COMPONENT_BYTES {
            return Err(FrameError::Limit { what: "bytes in a component", limit: limits::COMPONENT_BYTES });
        }
        let start = reader.0;
        each_part(reader, length, |_, _| {})?;
        Ok(Self { length, encoded: &start[..start.len() - reader.0.len()] })
    }

    /// Writes its parts into a value of its length, and tells whether that changed the value.
    pub fn apply(self, value: &mut [u8]) -> bool {
        let mut has_changed = false;
        _ = each_part(&mut Reader(self.encoded), value.len(), |start, bytes| {
            let part = &mut value[start..][..bytes.len()];
            has_changed |= part != bytes;
            part.copy_from_slice(bytes);
        });
        has_changed
    }
}

fn each_part(
    reader: &mut Reader<'_>,
    length: usize,
    mut visit: impl FnMut(usize, &[u8]),
) -> Result<(), FrameError> {
    let (mut end, mut more) = (0usize, true);
    while more {
        let (head, start) = (reader.varint()?, end.saturating_add(reader.varint()? as usize));
        (end, more) = (start.saturating_add(head as usize >> 1), head & 1 != 0);
        if end > length {
            return Err(Malformed("a patch reaches outside its value"));
        }
        visit(start, reader.take(end - start)?);
    }
    Ok(())
}
