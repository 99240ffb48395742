//! One entity's components, packed into one buffer, because an entry reads them all together.

use std::ops::Range;

use smallvec::SmallVec;

use super::edits::Edits;
use crate::error::within;
use crate::ids::Stamp;
use crate::{ComponentKind, Result, limits};

const HEADER: usize = 8;
const LENGTH_BITS: u32 = 21;
/// The length that marks a removal, and the bit above it.
const REMOVED: u32 = (1 << LENGTH_BITS) - 1;
const HAS_EDITS: u32 = 1 << LENGTH_BITS;

/// How much unused room a buffer may keep, beyond three times what it uses.
const SPARE: usize = 1024;

/// One component, or the trace of its removal. The trace is never dropped, so a client may stay away for any time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored<'a> {
    pub kind: ComponentKind,
    pub written: Stamp,
    pub value: Option<&'a [u8]>,
    pub edits: Edits<'a>,
}

/// Components sorted by kind: the kind and the length in four bytes, the stamp in four, then the value and any edits.
/// One component of up to 16 bytes needs no allocation.
#[derive(Debug, Default)]
#[repr(align(32))]
pub(crate) struct Components(SmallVec<[u8; HEADER + 16]>);

const _: () = assert!(size_of::<Components>() == 32);

impl Components {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Stored<'_>> {
        self.iter_if(true)
    }

    /// Gives nothing, and reads nothing, unless they are `wanted`.
    #[inline]
    pub fn iter_if(&self, wanted: bool) -> impl Iterator<Item = Stored<'_>> {
        let mut rest = if wanted { &self.0[..] } else { &[] };
        std::iter::from_fn(move || {
            let (header, after) = rest.split_first_chunk::<HEADER>()?;
            let [shape, written]: [u32; 2] = bytemuck::cast(*header);
            let (mut edits, is_removed) = (Edits::default(), shape & REMOVED == REMOVED);
            let (value, after) = after.split_at(if is_removed { 0 } else { (shape & REMOVED) as usize });
            rest = after;
            if shape & HAS_EDITS != 0 {
                (edits, rest) = Edits::split(after);
            }
            let kind = ComponentKind((shape >> (LENGTH_BITS + 1)) as u16);
            Some(Stored { kind, written, value: (!is_removed).then_some(value), edits })
        })
    }

    /// How many bytes they take here, which is more than they take in a frame.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The components that it has now.
    pub fn values(&self) -> impl Iterator<Item = (ComponentKind, &[u8])> {
        self.iter().filter_map(|stored| Some((stored.kind, stored.value?)))
    }

    /// Where a kind is stored or would be, and what is there.
    #[inline]
    fn find(&self, kind: ComponentKind) -> (Range<usize>, Option<Stored<'_>>) {
        let mut start = 0;
        for stored in self.iter().take_while(|stored| stored.kind <= kind) {
            let end = start + HEADER + stored.value.map_or(0, <[u8]>::len) + stored.edits.0.len();
            if stored.kind == kind {
                return (start..end, Some(stored));
            }
            start = end;
        }
        (start..start, None)
    }

    pub fn get(&self, kind: ComponentKind) -> Option<&[u8]> {
        self.find(kind).1?.value
    }

    /// Checks that `kind` may take a value of `length` bytes.
    #[inline]
    pub fn has_room(&self, kind: ComponentKind, length: usize) -> Result<()> {
        if self.0.len() + length <= limits::ENTITY_BYTES {
            return Ok(());
        }
        let others = self.values().filter(|&(other, _)| other != kind).map(|(_, value)| value.len());
        within("bytes in one entity's components", others.sum::<usize>() + length, limits::ENTITY_BYTES)
    }

    /// Sets or removes a value, and tells whether that was a change. With `keeps_edits`, it notes which bytes have changed.
    #[inline]
    pub fn set(&mut self, kind: ComponentKind, value: Option<&[u8]>, now: Stamp, keeps_edits: bool) -> bool {
        let (Range { start, end }, old) = self.find(kind);
        let edits = match (old, value) {
            _ if old.and_then(|old| old.value) == value => return false,
            (Some(Stored { value: Some(old), written, edits, .. }), Some(new)) if keeps_edits => {
                edits.with_write([old, new], [written, now])
            }
            _ => SmallVec::new(),
        };
        let (length, value) = value.map_or((REMOVED, &[][..]), |value| (value.len() as u32, value));
        let (old_length, value_end) = (self.0.len(), start + HEADER + value.len());
        let (new_end, mut shape) = (value_end + edits.len(), u32::from(kind.0) << (LENGTH_BITS + 1) | length);
        if new_end != end {
            let length = old_length - end + new_end;
            if !edits.is_empty() {
                // Edits add a few bytes to many buffers, so doubling would waste too much.
                self.0.reserve_exact(length.saturating_sub(old_length));
            }
            self.0.resize(length.max(old_length), 0);
            self.0.copy_within(end..old_length, new_end);
            self.0.truncate(length);
        }
        if !edits.is_empty() {
            self.0[value_end..new_end].copy_from_slice(&edits);
            shape |= HAS_EDITS;
        }
        self.0[start..start + HEADER].copy_from_slice(bytemuck::bytes_of(&[shape, now]));
        self.0[start + HEADER..value_end].copy_from_slice(value);
        if self.0.capacity() > 4 * self.0.len() + SPARE {
            self.0.shrink_to_fit();
        }
        true
    }

    /// Starts loading the values, if they are on the heap.
    #[inline]
    pub fn prefetch(&self) {
        if self.0.spilled() {
            purview_soa::prefetch_slice(&self.0[..self.0.len().min(256)]);
        }
    }

    /// Makes every value older than any tick, and drops the traces of removals.
    pub fn reset_stamps(&mut self) {
        let mut fresh = Self::default();
        self.values().for_each(|(kind, value)| _ = fresh.set(kind, Some(value), 0, false));
        *self = fresh;
    }
}
