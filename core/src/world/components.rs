//! One entity's components, packed into one buffer, because an entry reads them all together.

use std::ops::Range;

use smallvec::SmallVec;

use crate::error::within;
use crate::ids::Stamp;
use crate::{ComponentKind, Result, limits};

const HEADER: usize = 8;
const LENGTH_BITS: u32 = 21;
const REMOVED: u32 = 1 << LENGTH_BITS;

/// How much unused room a buffer may keep, beyond three times what it uses.
const SPARE: usize = 1024;

/// One component, or the trace of its removal. The trace is never dropped, so a client may stay away for any time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored<'a> {
    pub kind: ComponentKind,
    pub written: Stamp,
    pub value: Option<&'a [u8]>,
}

/// Components sorted by kind: the kind and the length in four bytes, the stamp in four, then the value.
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
            let value;
            (value, rest) = after.split_at((shape % REMOVED) as usize);
            let kind = ComponentKind((shape >> (LENGTH_BITS + 1)) as u16);
            Some(Stored { kind, written, value: (shape & REMOVED == 0).then_some(value) })
        })
    }

    /// The components that it has now.
    pub fn values(&self) -> impl Iterator<Item = (ComponentKind, &[u8])> {
        self.iter().filter_map(|stored| Some((stored.kind, stored.value?)))
    }

    /// Where a kind is stored or would be, and its value.
    #[inline]
    fn find(&self, kind: ComponentKind) -> (Range<usize>, Option<&[u8]>) {
        let mut start = 0;
        for stored in self.iter().take_while(|stored| stored.kind <= kind) {
            let end = start + HEADER + stored.value.map_or(0, <[u8]>::len);
            if stored.kind == kind {
                return (start..end, stored.value);
            }
            start = end;
        }
        (start..start, None)
    }

    pub fn get(&self, kind: ComponentKind) -> Option<&[u8]> {
        self.find(kind).1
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

    /// Sets or removes a value, and tells whether that was a change.
    #[inline]
    pub fn set(&mut self, kind: ComponentKind, value: Option<&[u8]>, now: Stamp) -> bool {
        let (Range { start, end }, old) = self.find(kind);
        if old == value {
            return false;
        }
        let (shape, value) = value.map_or((REMOVED, &[][..]), |value| (value.len() as u32, value));
        let (old_length, new_end) = (self.0.len(), start + HEADER + value.len());
        if new_end != end {
            let length = old_length - end + new_end;
            self.0.resize(length.max(old_length), 0);
            self.0.copy_within(end..old_length, new_end);
            self.0.truncate(length);
        }
        let header = [u32::from(kind.0) << (LENGTH_BITS + 1) | shape, now];
        self.0[start..start + HEADER].copy_from_slice(bytemuck::bytes_of(&header));
        self.0[start + HEADER..new_end].copy_from_slice(value);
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
        self.values().for_each(|(kind, value)| _ = fresh.set(kind, Some(value), 0));
        *self = fresh;
    }
}
