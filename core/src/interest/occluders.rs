//! The face that last hid each signal from a viewer. It usually still does, and testing one face against eight signals is far
//! cheaper than a [beam](super::beam).
//!
//! A face is tested against a slightly wider ball than a beam is. So it only ever saves a beam, and never changes an answer.

use std::ops::Range;

use purview_soa::{prefetch, prefetch_slice};

use super::beam::Face;
use crate::world::Boxes;

/// So many may be kept besides twice those that a tick has used.
const SPARE: usize = 256;

/// By chunk and lane. A lane that has changed hands has a face that does not fit, which is harmless.
#[derive(Debug, Default)]
pub(super) struct Occluders {
    /// Each chunk's place with where its faces are, sorted.
    chunks: Vec<(u32, Range<u32>)>,
    faces: Vec<Option<Face>>,
    used: usize,
    /// Those of the chunk that is being tested.
    open: Range<usize>,
}

impl Occluders {
    /// Turns to the chunk at a place, which has so many lanes, and starts loading the boxes of its faces.
    pub fn open(&mut self, place: u32, lanes: usize, boxes: &Boxes) {
        let at = self.chunks.binary_search_by_key(&place, |&(place, _)| place).unwrap_or_else(|at| {
            self.chunks.insert(at, (place, 0..0));
            at
        });
        let range = &mut self.chunks[at].1;
        self.open = range.start as usize..range.end as usize;
        if range.len() < lanes {
            let start = self.faces.len();
            self.faces.extend_from_within(std::mem::replace(&mut self.open, start..start + lanes));
            self.faces.resize(start + lanes, None);
            *range = start as u32..(start + lanes) as u32;
        }
        self.used += lanes;
        self.faces[self.open.clone()].iter().flatten().for_each(|face| prefetch(boxes.get(face.wall())));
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
            self.chunks.clear();
            self.faces.clear();
        }
        prefetch_slice(&self.chunks);
        prefetch_slice(&self.faces);
    }
}
