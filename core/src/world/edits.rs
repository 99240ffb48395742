//! Which bytes of a component its last few writes have changed, so that an update can be a patch.
//!
//! A write that changes a value's length has one edit that *resizes*. The bytes after that have only moved, and the earlier
//! edits among them move too. So every edit's range is one of the current value.
//!
//! The oldest edit is dropped first. So what is known of the writes after some tick never depends on those before it, which
//! may have been hidden.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ids::Stamp;
use crate::wire::Hunk;

/// A value of up to this length always travels whole.
const SHORT: usize = 8;

/// A value keeps one edit for so many of its bytes, up to a limit.
const BYTES_PER_EDIT: usize = 12;
const MOST_EDITS: usize = 64;

const LENGTH_BITS: u32 = 10;
const LONGEST_EDIT: usize = (1 << LENGTH_BITS) - 1;

/// A stamp, then the start of a range above whether it resizes and its length.
type Edit = [u32; 2];

fn pack(stamp: Stamp, Hunk { range, resizes }: Hunk) -> Edit {
    [stamp, ((range.start << 1 | usize::from(resizes)) << LENGTH_BITS | range.len()) as u32]
}

fn unpack([_, packed]: Edit) -> Hunk {
    let start = (packed >> (LENGTH_BITS + 1)) as usize;
    Hunk { range: start..start + (packed as usize & LONGEST_EDIT), resizes: packed >> LENGTH_BITS & 1 != 0 }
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

    /// The hunks that have changed after a stamp, if all of them are known.
    #[inline]
    pub fn after(self, stamp: Stamp) -> Option<impl Iterator<Item = Hunk> + 'a> {
        let (_, edits) = self.parse().filter(|&(left_out, _)| left_out <= stamp)?;
        Some(edits.filter(move |edit| edit[0] > stamp).map(unpack))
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
        let mut changed = Differences { hunks: SmallVec::new(), most };
        if old.len() == new.len() {
            changed.compare(old, new, 0);
        } else {
            let at = resize_point(old, new);
            let [old_end, new_end] = [old, new].map(|value| at + value.len() - old.len().min(new.len()));
            changed.compare(&old[..at], &new[..at], 0);
            changed.add(Hunk { range: at..new_end, resizes: true });
            changed.compare(&old[old_end..], &new[new_end..], new_end);
            edits = edits.iter().flat_map(|&edit| moved(edit, at..old_end, new_end)).collect();
        }
        if changed.hunks.iter().map(|hunk| hunk.range.len()).sum::<usize>() > new.len() - new.len() / 4 {
            return stored;
        }
        for Hunk { range: Range { start, end }, resizes } in changed.hunks {
            edits.retain(|&mut edit| {
                let older = unpack(edit);
                older.range.start < start || older.range.end > end || (older.resizes && !resizes)
            });
            let starts = (start..end.max(start + 1)).step_by(LONGEST_EDIT);
            edits.extend(
                starts.map(|start| pack(now, Hunk { range: start..end.min(start + LONGEST_EDIT), resizes })),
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

/// What is left of an edit, before and after the bytes that a resize has `replaced` by some that end at `new_end`.
fn moved(edit: Edit, replaced: Range<usize>, new_end: usize) -> impl Iterator<Item = Edit> {
    let Hunk { range: Range { start, end }, resizes } = unpack(edit);
    let shifted = |at: usize| at.max(replaced.end) - replaced.end + new_end;
    let before = (start < replaced.start).then(|| start..end.min(replaced.start));
    let after = (end > replaced.end).then(|| shifted(start)..shifted(end));
    before.into_iter().chain(after).map(move |range| pack(edit[0], Hunk { range, resizes }))
}

/// Where bytes are best taken to have been inserted or removed: where that leaves the fewest others changed.
fn resize_point(old: &[u8], new: &[u8]) -> usize {
    let common = old.len().min(new.len());
    let [old_tail, new_tail] = [old, new].map(|value| &value[value.len() - common..]);
    let first = old.iter().zip(new).position(|(old, new)| old != new).unwrap_or(common);
    let last = old_tail.iter().zip(new_tail).rposition(|(old, new)| old != new).map_or(0, |at| at + 1);
    let (mut best, mut changed) = ((0, first), 0);
    for at in first..last {
        changed += isize::from(old[at] != new[at]) - isize::from(old_tail[at] != new_tail[at]);
        best = best.min((changed, at + 1));
    }
    best.1
}

/// Up to `most` hunks, in order, that cover all in which a new value differs from an old one.
struct Differences {
    hunks: SmallVec<[Hunk; 4]>,
    most: usize,
}

impl Differences {
    fn add(&mut self, hunk: Hunk) {
        let is_full = self.hunks.len() == self.most;
        match self.hunks.last_mut() {
            Some(last) if is_full || last.range.end == hunk.range.start => last.join(&hunk),
            _ => self.hunks.push(hunk),
        }
    }

    /// Compares two runs of one length. The new one starts at `start` in its value.
    fn compare(&mut self, old: &[u8], new: &[u8], start: usize) {
        let [(old_words, old_rest), (new_words, new_rest)] = [old, new].map(<[u8]>::as_chunks::<8>);
        let words = old_words
            .iter()
            .zip(new_words)
            .map(|(&old, &new)| u64::from_le_bytes(old) ^ u64::from_le_bytes(new));
        let rest =
            old_rest.iter().zip(new_rest).rev().fold(0, |bits, (old, new)| bits << 8 | u64::from(old ^ new));
        for (at, bits) in words.chain([rest]).enumerate().filter(|&(_, bits)| bits != 0) {
            let [first, last] =
                [bits.trailing_zeros(), bits.ilog2()].map(|bit| start + at * 8 + bit as usize / 8);
            self.add(Hunk { range: first..last + 1, resizes: false });
        }
    }
}
