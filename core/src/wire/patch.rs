//! Patches: the runs of a component's bytes that have changed, its *hunks*. They hold the new bytes, so one serves any earlier value.
//!
//! If the value's length has changed, one hunk *resizes*. What lies before that hunk keeps its distance from the start of the
//! value, and what lies after it keeps its distance from the end. So a string can grow without resending the fields after it.

use std::ops::Range;

use smallvec::SmallVec;

use super::Reader;
use super::bytes::{put_varint, varint};
use crate::FrameError::{self, Malformed};
use crate::limits;

/// What a hunk costs besides its bytes, at least. Two that are no farther apart go as one.
const OVERHEAD: usize = 2;

/// The low bits of a hunk's head, under its length.
const MORE: u32 = 1;
const RESIZES: u32 = 2;

/// Some bytes of a value that have changed.
#[derive(Clone, Debug)]
pub(crate) struct Hunk {
    pub range: Range<usize>,
    /// Whether another number of bytes may have been in their place.
    pub resizes: bool,
}

impl Hunk {
    /// Takes in another, and all that lies between them.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.range = self.range.start.min(other.range.start)..self.range.end.max(other.range.end);
        self.resizes |= other.resizes;
    }
}

/// The hunks of a value that a patch will have, in order and apart. At most one resizes.
pub(crate) struct Hunks(SmallVec<[Hunk; 4]>);

impl Hunks {
    /// Those that cover some changes to a value, unless the whole value is as short. There is at least one change.
    #[inline]
    pub fn covering(changes: impl Iterator<Item = Hunk>, length: usize) -> Option<Self> {
        let mut hunks = Self(SmallVec::new());
        for change in changes {
            match hunks.0.iter_mut().find(|hunk| change.resizes && hunk.resizes) {
                Some(resizing) => resizing.join(&change),
                None => hunks.0.push(change),
            }
        }
        hunks.0.sort_unstable_by_key(|hunk| hunk.range.start);
        hunks.0.dedup_by(|next, hunk| {
            (next.range.start <= hunk.range.end + OVERHEAD).then(|| hunk.join(next)).is_some()
        });
        (hunks.len() < length).then_some(hunks)
    }

    /// Each hunk's two numbers, and its range.
    #[inline]
    fn headed(&self) -> impl Iterator<Item = ([u32; 2], Range<usize>)> {
        self.0.iter().enumerate().map(|(at, Hunk { range, resizes })| {
            let skipped = range.start - at.checked_sub(1).map_or(0, |before| self.0[before].range.end);
            let flags = if *resizes { RESIZES } else { 0 } | if at + 1 < self.0.len() { MORE } else { 0 };
            ([(range.len() as u32) << 2 | flags, skipped as u32], range.clone())
        })
    }

    /// How many bytes [`write`](Self::write) adds.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.headed().map(|([head, skipped], hunk)| varint(head).1 + varint(skipped).1 + hunk.len()).sum()
    }

    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, value: &[u8]) {
        for (numbers, hunk) in self.headed() {
            numbers.into_iter().for_each(|number| put_varint(out, number));
            out.extend_from_slice(&value[hunk]);
        }
    }
}

/// A patch that has been read. Its hunks lie within its length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch<'a> {
    /// That of the new value.
    pub length: usize,
    /// If a hunk resizes, how many bytes come before it and after it.
    kept: Option<[u32; 2]>,
    pub encoded: &'a [u8],
}

impl<'a> Patch<'a> {
    /// `size` is that of the component's kind, if it has one.
    pub(super) fn read(reader: &mut Reader<'a>, size: Option<usize>) -> Result<Self, FrameError> {
        let length = size.map_or_else(|| reader.varint().map(|length| length as usize), Ok)?;
        if length > limits::COMPONENT_BYTES {
            return Err(FrameError::Limit { what: "bytes in a component", limit: limits::COMPONENT_BYTES });
        }
        let (start, mut kept, mut count) = (reader.0, None, 0);
        each_hunk(reader, length, |Hunk { range, resizes }, _| {
            kept = kept.or(resizes.then_some([range.start as u32, (length - range.end) as u32]));
            count += u32::from(resizes);
        })?;
        if count > 1 {
            return Err(Malformed("a patch resizes twice"));
        }
        Ok(Self { length, kept, encoded: &start[..start.len() - reader.0.len()] })
    }

    /// Whether it applies to a value of some length.
    pub fn fits(&self, held: usize) -> bool {
        self.kept.map_or(held == self.length, |[before, after]| held >= (before + after) as usize)
    }

    /// Applies it to a value that it fits, and tells whether that changed the value.
    pub fn apply(self, value: &mut SmallVec<[u8; 16]>) -> bool {
        let mut has_changed = value.len() != self.length;
        if let Some([before, after]) = self.kept.filter(|_| has_changed).map(|kept| kept.map(|n| n as usize))
        {
            let mut resized = SmallVec::from_elem(0, self.length);
            resized[..before].copy_from_slice(&value[..before]);
            resized[self.length - after..].copy_from_slice(&value[value.len() - after..]);
            *value = resized;
        }
        _ = each_hunk(&mut Reader(self.encoded), value.len(), |Hunk { range, .. }, bytes| {
            has_changed |= value[range.clone()] != *bytes;
            value[range].copy_from_slice(bytes);
        });
        has_changed
    }
}

fn each_hunk(
    reader: &mut Reader<'_>,
    length: usize,
    mut visit: impl FnMut(Hunk, &[u8]),
) -> Result<(), FrameError> {
    let (mut end, mut more) = (0usize, true);
    while more {
        let (head, start) = (reader.varint()?, end.saturating_add(reader.varint()? as usize));
        (end, more) = (start.saturating_add(head as usize >> 2), head & MORE != 0);
        if end > length {
            return Err(Malformed("a patch reaches outside its value"));
        }
        visit(Hunk { range: start..end, resizes: head & RESIZES != 0 }, reader.take(end - start)?);
    }
    Ok(())
}
