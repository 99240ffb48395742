//! The storage and the SIMD kernels under [Purview](https://docs.rs/purview). Nothing here knows of sessions.
//!
//! | item | job |
//! |---|---|
//! | [`Slots`] | hands out generational indices into struct-of-arrays tables |
//! | [`BitSet`] | marks the rows that are dirty |
//! | [`Span`] | a flat sorted set with a column beside it, rebuilt in batches |
//! | [`Words`] | a sparse set of rows that is quick to intersect with a bitset |
//! | [`Grouped`] | sorts a tick's items by a small key, in one flat buffer |
//! | [`SparseMap`] | a few bytes of state for some rows of a table, one cache line to a lookup |
//! | [`Discs`] | finds the discs near a point, in lanes |
//! | [`kernels`] | view, mask and radar tests in lanes, with their twins in [`scalar`] |
//!
//! The crate is an implementation detail of `purview`, which depends on one exact version of it.

mod bitset;
mod discs;
mod grouped;
pub mod kernels;
pub mod scalar;
mod slots;
mod span;
mod sparse;
mod words;

pub use bitset::{Batch, BitSet, ones};
pub use discs::Discs;
pub use grouped::Grouped;
pub use slots::{Key, Slots};
pub use span::Span;
pub use sparse::{Packed, SparseMap};
pub use words::Words;

/// Asks the processor to start loading `value`, so that the cache misses of a batch overlap.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_at(std::ptr::from_ref(value).cast());
}

/// [`prefetch`] for a row of a column. One that is past its end does no harm.
#[inline(always)]
pub fn prefetch_row<T>(column: &[T], index: u32) {
    prefetch_at(column.as_ptr().wrapping_add(index as usize).cast());
}

/// [`prefetch`] for every line of a large value.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch_at(start.wrapping_add(offset)));
}

/// Safe code can name only a value's fields, not its lines. Loading all of a watcher ahead takes a fifth off its time.
#[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
#[inline(always)]
#[expect(unsafe_code)]
fn prefetch_at(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: The instruction needs SSE, which this target has. It is a hint that reads nothing and cannot fault, whatever
    // the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse")))]
#[inline(always)]
fn prefetch_at(_: *const i8) {}

/// [`prefetch`] for the start of a slice. The processor follows a long one unasked.
#[inline(always)]
pub fn prefetch_slice<T>(values: &[T]) {
    values.iter().step_by((64 / size_of::<T>().max(1)).max(1)).take(16).for_each(prefetch);
}

/// How many items ahead of its work a loop should start loading.
pub const AHEAD: usize = 12;

/// Does `work` to each item, and calls `load` on each some time before.
#[inline(always)]
pub fn pipelined<C, T: Copy>(
    context: &mut C,
    items: &[T],
    load: impl Fn(&C, T),
    mut work: impl FnMut(&mut C, T),
) {
    items.iter().take(AHEAD).for_each(|&item| load(context, item));
    for (at, &item) in items.iter().enumerate() {
        if let Some(&next) = items.get(at + AHEAD) {
            load(context, next);
        }
        work(context, item);
    }
}

#[cfg(test)]
pub(crate) mod testing {
    /// A seeded xorshift generator.
    pub struct Rng(pub u64);

    impl Rng {
        pub fn below(&mut self, bound: u32) -> u32 {
            self.0 ^= self.0 << 13;
            self.0 ^= self.0 >> 7;
            self.0 ^= self.0 << 17;
            (self.0 >> 32) as u32 % bound
        }

        /// A multiple of a quarter in `-bound..bound`, so that exact ties are common.
        pub fn around(&mut self, bound: u32) -> f32 {
            self.below(bound * 8) as f32 / 4.0 - bound as f32
        }
    }
}
