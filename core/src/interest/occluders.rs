//! The face that last hid each signal from a viewer. It usually still does, and testing one face against eight signals is far
//! cheaper than a [beam](super::beam).
//!
//! A face is tested against a slightly wider ball than a beam is. So it only ever saves a beam, and never changes an answer.

use std::ops::Range;

use ahash::AHashMap;

use super::beam::Face;

/// So many may be kept besides twice those that a tick has used.
const SPARE: usize = 256;

/// By chunk and lane. A lane that has changed hands has a face that does not fit, which is harmless.
#[derive(Debug, Default)]
pub(super) struct Occluders {
    by_chunk: AHashMap<u32, Range<usize>>,
    faces: Vec<Option<Face>>,
    used: usize,
    /// Those of the chunk that is being tested.
    open: Range<usize>,
}

impl Occluders {
    /// Turns to the chunk at a place, which has so many lanes.
    pub fn open(&mut self, place: u32, lanes: usize) {
        let range = self.by_chunk.entry(place).or_default();
        if range.len() < lanes {
            let start = self.faces.len();
            self.faces.extend_from_within(range.clone());
            self.faces.resize(start + lanes, None);
            *range = start..start + lanes;
        }
        (self.used, self.open) = (self.used + lanes, range.clone());
    }

    /// Those of the open chunk, from one lane on.
    #[inline]
    pub fn starting_at(&mut self, lane: usize) -> &mut [Option<Face>] {
        &mut self.faces[self.open.start + lane..self.open.end]
    }

    /// Drops them all once most are for chunks that the viewer has left behind.
    #[inline]
    pub fn begin_tick(&mut self) {
        if self.used > 0 && self.faces.len() > SPARE + 2 * std::mem::take(&mut self.used) {
            self.by_chunk.clear();
            self.faces.clear();
        }
    }
}
