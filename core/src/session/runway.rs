//! A long frame goes into memory that has left the cache since the last tick. Loading that a part at a time, between the stages
//! that come before the writing, hides the wait.

use purview_soa::prefetch_row;

/// The processor finds the lines of a shorter frame in time by itself.
const LONG: usize = 4096;

const LINE: usize = 64;

/// More loads than this at once would wait for each other.
const LINES_AT_ONCE: usize = 24;

/// The part of a bundle that a frame is likely to take, and that is not yet being loaded.
pub(super) struct Runway(std::ops::Range<usize>);

impl Runway {
    #[inline]
    pub fn new(start: usize, last_length: usize) -> Self {
        Self(start..start + if last_length < LONG { 0 } else { last_length })
    }

    #[inline]
    pub fn load_more(&mut self, bundle: &[u8]) {
        let end = self.0.end.min(self.0.start + LINES_AT_ONCE * LINE);
        while self.0.start < end {
            prefetch_row(bundle, self.0.start as u32);
            self.0.start += LINE;
        }
    }
}
