//! Ready-made entries. Most of a world is small, public, top-level and at rest, and an entry of that sort is encoded once and
//! then read from one cache line, where encoding it again would read five.

use purview_soa::prefetch;

use super::{Access, Encoder};
use crate::chunks::{Standing, is};
use crate::ids::Stamp;
use crate::wire::write;
use crate::world::World;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub(crate) struct Brief {
    changed: Stamp,
    /// 0 if the entity has no brief.
    length: u8,
    /// Its whole entry, after the head.
    body: [u8; 27],
}

impl Brief {
    /// Writes the entry, unless the client has an older state of the entity, and tells whether it did.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, index: u32, baseline: Option<Stamp>) -> bool {
        match baseline {
            None => write::whole_from_body(out, index, &self.body, self.length.into()),
            Some(baseline) if baseline >= self.changed => write::returning_unchanged(out, index),
            Some(_) => return false,
        }
        true
    }
}

/// By entity. The brief of a recently changed entity is out of date, and is made again when it comes to rest.
#[derive(Debug, Default)]
pub(crate) struct Briefs {
    briefs: Vec<Brief>,
    entry: Vec<u8>,
}

impl Briefs {
    pub(super) fn extend(&mut self, world: &World) {
        world.extend(&mut self.briefs, Brief::default());
    }

    #[inline(never)]
    pub(super) fn make(&mut self, encoder: &Encoder<'_>, index: u32, standing: &Standing) {
        let brief = &mut self.briefs[index as usize];
        *brief = Brief { changed: encoder.published(index).changed(), ..Brief::default() };
        if standing.is_plain() && standing.is_top_level() && !standing.is(is::CLAIMED) {
            self.entry.clear();
            encoder.entry(&mut self.entry, index, None, Access::PUBLIC);
            let body = write::body_of(&self.entry);
            if let Some(room) = brief.body.get_mut(..body.len()) {
                room.copy_from_slice(body);
                brief.length = body.len() as u8;
            }
        }
    }

    #[inline]
    pub fn prefetch(&self, index: u32) {
        prefetch(&self.briefs[index as usize]);
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<&Brief> {
        Some(&self.briefs[index as usize]).filter(|brief| brief.length != 0)
    }
}
