//! The storage and the SIMD kernels under [Purview](https://docs.rs/purview). Nothing here knows of sessions.
//!
//! | item | job |
//! |---|---|
//! | [`Slots`] | hands out generational indices into struct-of-arrays tables |
//! | [`BitSet`] | marks the rows that are dirty |
//! | [`Span`], [`SpanEdits`] | a flat sorted map, rebuilt once a tick from a batch of edits |
//! | [`Grouped`] | sorts a tick's items by a small key, in one flat buffer |
//! | [`TaggedSet`] | a sparse bitset that keeps a tag for each member, and the order in which they came |
//! | [`Buffer`] | a vector that gives its memory back after a peak |
//! | [`Discs`] | finds the discs near a point, in lanes |
//! | [`BoxTree`] | finds the boxes that a line segment crosses, in lanes |
//! | [`kernels`] | view, mask and radar tests in lanes, with their twins in [`scalar`] |
//!
//! The crate is an implementation detail of `purview`, which depends on one exact version of it.

mod bitset;
mod box_tree;
mod buffer;
mod discs;
mod grouped;
pub mod kernels;
mod prefetch;
pub mod scalar;
mod slots;
mod span;
mod tagged;
mod word_map;

pub use bitset::{BitSet, ones, runs};
pub use box_tree::{Aabb, BoxTree};
pub use buffer::Buffer;
pub use discs::Discs;
pub use grouped::Grouped;
pub use prefetch::{pipelined, prefetch, prefetch_index, prefetch_slice, prefetch_whole};
pub use slots::{Key, Slots};
pub use span::{Span, SpanEdits};
pub use tagged::TaggedSet;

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
