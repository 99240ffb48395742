//! A vector that keeps its memory from tick to tick, and gives it back after a peak.

use std::ops::{Deref, DerefMut};

/// A buffer of this many bytes or fewer is never shrunk.
const SMALL: usize = 32 << 10;

/// How many calls of [`Buffer::trim`] in a row must find it mostly empty.
const PATIENCE: u8 = 32;

/// A `Vec` that can be [trimmed](Self::trim).
#[derive(Debug)]
pub struct Buffer<T> {
    items: Vec<T>,
    idle: u8,
}

impl<T> Buffer<T> {
    /// Frees the spare room once the buffer has been less than a quarter full for 32 calls. Call it once a tick, when the
    /// buffer is at its fullest. A load that comes back more often than that never reallocates.
    #[inline]
    pub fn trim(&mut self) {
        self.trim_for(self.items.len());
    }

    /// Like [`trim`](Self::trim), for a buffer that had `len` items at its fullest.
    #[inline]
    pub fn trim_for(&mut self, len: usize) {
        let capacity = self.items.capacity();
        self.idle = if capacity * size_of::<T>() > SMALL && len < capacity / 4 { self.idle + 1 } else { 0 };
        if self.idle == PATIENCE {
            self.items.shrink_to(2 * len);
            self.idle = 0;
        }
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { items: Vec::new(), idle: 0 }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_room_for_a_load_that_recurs_and_frees_that_of_one_that_does_not() {
        let mut buffer = Buffer::<u8>::default();
        let mut tick = |len: usize| {
            buffer.resize(len, 7);
            buffer.trim();
            buffer.capacity()
        };
        let recurring = (0..200).map(|at| tick(if at % 30 == 0 { 1 << 20 } else { 10 }));
        assert!(recurring.min() >= Some(1 << 20));
        assert!((0..32).map(|_| tick(10)).min() < Some(100));
        assert_eq!(buffer[..], [7; 10]);
    }
}
