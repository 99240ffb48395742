//! Which bytes of a component its last few writes have changed, so that an update can be a patch.
//!
//! The oldest edit is dropped first. So what is known of the writes after some tick never depends on those before it, which
//! may have been hidden.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ids::Stamp;

/// A value of up to this length always travels whole.
const SHORT: usize = 8;

/// A value keeps one edit for so many of its bytes, up to a limit.
const BYTES_PER_EDIT: usize = 12;
const MOST_EDITS: usize = 64;

const LENGTH_BITS: u32 = 12;
const LONGEST_EDIT: usize = (1 << LENGTH_BITS) - 1;

/// A stamp, then the start of a range above its length.
type Edit = [u32; 2];

fn range([_, packed]: Edit) -> Range<usize> {
    let start = (packed >> LENGTH_BITS) as usize;
    start..start + (packed as usize & LONGEST_EDIT)
}

/// A component's edits as they are stored after its value: their count in one byte, the stamp of the last write that they
/// leave out, and the edits, oldest first. It is empty if they leave out the last write.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edits<'a>(pub(super) &'a [u8]);

impl<'a> Edits<'a> {
    const HEADER: usize = 5;

    /// Splits them off the start of some bytes.
    #[inline]
    pub(super) fn split(bytes: &'a [u8]) -> (Self, &'a [u8]) {
        let (edits, rest) = bytes.split_at(Self::HEADER + usize::from(bytes[0]) * size_of::<Edit>());
        (Self(edits), rest)
    }

    #[inline]
    fn parse(self) -> Option<(Stamp, impl Iterator<Item = Edit> + Clone + 'a)> {
        let (&[_, left_out @ ..], edits) = self.0.split_first_chunk::<5>()?;
        Some((
            Stamp::from_ne_bytes(left_out),
            edits.as_chunks::<8>().0.iter().map(|&edit| bytemuck::cast(edit)),
        ))
    }

    /// The ranges that have changed after a stamp, if all of them are known.
    #[inline]
    pub fn after(self, stamp: Stamp) -> Option<impl Iterator<Item = Range<usize>> + 'a> {
        let (_, edits) = self.parse().filter(|&(left_out, _)| left_out <= stamp)?;
        Some(edits.filter(move |edit| edit[0] > stamp).map(range))
    }

    /// The stamps at which the answer of [`after`](Self::after) changes.
    #[inline]
    pub fn each_stamp(self, mut visit: impl FnMut(Stamp)) {
        if let Some((left_out, edits)) = self.parse() {
            visit(left_out);
            edits.for_each(|[stamp, _]| visit(stamp));
        }
    }

    /// What to store after a write at `now`, of a value that was last written at `written`.
    pub(super) fn with_write(self, [old, new]: [&[u8]; 2], [written, now]: [Stamp; 2]) -> SmallVec<[u8; 64]> {
        let (mut stored, most) = (SmallVec::new(), (new.len() / BYTES_PER_EDIT).clamp(1, MOST_EDITS));
        let (mut left_out, mut edits): (_, SmallVec<[Edit; 8]>) =
            self.parse().map_or((written, SmallVec::new()), |(left_out, edits)| (left_out, edits.collect()));
        if new.len() <= SHORT || left_out == now {
            return stored;
        }
        let changed = differences(old, new, most);
        if changed.iter().map(Range::len).sum::<usize>() > new.len() - new.len() / 4 {
            return stored;
        }
        for Range { start, end } in changed {
            edits.retain(|&mut edit| range(edit).start < start || range(edit).end > end);
            let starts = (start..end.max(start + 1)).step_by(LONGEST_EDIT);
            edits.extend(
                starts.map(|start| [now, (start << LENGTH_BITS | LONGEST_EDIT.min(end - start)) as u32]),
            );
        }
        let (dropped, kept) = edits.split_at(edits.len().saturating_sub(most));
        left_out = dropped.last().map_or(left_out, |&[stamp, _]| stamp);
        stored.push(kept.len() as u8);
        stored.extend_from_slice(&left_out.to_ne_bytes());
        stored.extend_from_slice(bytemuck::cast_slice(kept));
        stored
    }
}

/// Up to `most` ranges that cover all in which `new` differs from `old`. A change of length is a range too, empty if it shrank.
fn differences(old: &[u8], new: &[u8], most: usize) -> SmallVec<[Range<usize>; 4]> {
    let mut ranges = SmallVec::<[Range<usize>; 4]>::new();
    let mut add = |range: Range<usize>| {
        let is_full = ranges.len() == most;
        match ranges.last_mut() {
            Some(last) if is_full || last.end == range.start => last.end = range.end,
            _ => ranges.push(range),
        }
    };
    let common = old.len().min(new.len());
    let [(old_words, old_rest), (new_words, new_rest)] =
        [old, new].map(|value| value[..common].as_chunks::<8>());
    let words =
        old_words.iter().zip(new_words).map(|(&old, &new)| u64::from_le_bytes(old) ^ u64::from_le_bytes(new));
    let rest =
        old_rest.iter().zip(new_rest).rev().fold(0, |bits, (old, new)| bits << 8 | u64::from(old ^ new));
    for (at, bits) in words.chain([rest]).enumerate().filter(|&(_, bits)| bits != 0) {
        add(at * 8 + bits.trailing_zeros() as usize / 8..at * 8 + bits.ilog2() as usize / 8 + 1);
    }
    if old.len() != new.len() {
        add(common..new.len());
    }
    ranges
}
