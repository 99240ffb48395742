//! Hints that start a load early, so that the cache misses of a batch overlap.

/// How many items ahead of its work [`pipelined`] starts loading.
const AHEAD: usize = 12;

/// The most lines that [`prefetch_slice`] asks for. The processor follows a longer slice by itself.
const LINES: usize = 16;

/// Starts loading the cache line in which `value` begins.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_at(std::ptr::from_ref(value).cast());
}

/// Starts loading an item of a slice, without checking that there is one.
#[inline(always)]
pub fn prefetch_index<T>(values: &[T], index: usize) {
    prefetch_at(values.as_ptr().wrapping_add(index).cast());
}

/// Starts loading the first lines of a slice.
#[inline(always)]
pub fn prefetch_slice<T>(values: &[T]) {
    let (start, mut offset) = (values.as_ptr().cast::<i8>(), 0);
    while offset < size_of_val(values).min(LINES * 64) {
        prefetch_at(start.wrapping_add(offset));
        offset += 64;
    }
}

/// Starts loading every line of a large value whose fields are read in no order.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    (0..size_of::<T>())
        .step_by(64)
        .for_each(|offset| prefetch_at(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset)));
}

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
