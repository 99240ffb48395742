//! Entities are read in index order, and their strides are wanted by chunk. So each chunk gathers its own on a **tray**.

use purview_soa::prefetch_row;

use super::view::Class;
use crate::chunks::{Chunks, Standing};
use crate::ids::Stamp;
use crate::wire::write::{self, StepHead};
use crate::wire::{Datum, Origins, Step, Transform, first_move};

/// No stride is longer.
const LONGEST: u32 = 32;

/// So many bytes may lie idle, whatever is needed.
const SPARE: usize = 1 << 20;

/// Nothing tells a tray when a walker has gone, so its class is worked out anew once in about so many ticks.
const NARROWING_PERIOD: Stamp = 64;

/// All that adding a step reads of a tray. Four fit in a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
struct Rim {
    /// Where its next stride goes, and the last place where one may.
    end: u32,
    limit: u32,
    origin: Datum,
}

/// It has the op for its origin if it needs one, then its strides.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tray {
    start: u32,
    pub origin_length: u8,
    /// Of the entities that stride on it, and perhaps of some that no longer do.
    pub class: Class,
    spot: u32,
    /// It stays open until a tick has passed in which nothing strode or came. No chunk is reused sooner.
    is_open: bool,
    has_newcomer: bool,
}

#[derive(Debug, Default)]
pub(super) struct Trays {
    /// By chunk, like `rims`.
    pub trays: Vec<Tray>,
    rims: Vec<Rim>,
    /// The chunks whose tray is open.
    open: Vec<u32>,
    /// A tray that outgrows its part of this takes one twice as large at the end.
    bytes: Vec<u8>,
    /// How much of that the last tick needed.
    needed: usize,
    pub step: Step,
    pub origins: Option<Origins>,
}

/// The trays, lent to a loop that adds steps.
pub(super) struct Stepper<'a> {
    rims: &'a mut [Rim],
    bytes: &'a mut [u8],
}

impl Stepper<'_> {
    /// Adds a stride as a rounded step or as an exact one, and tells whether it did. It does if the stride can be such a step,
    /// and the chunk exists and has room.
    #[inline(always)]
    pub fn add<const ROUNDED: bool>(&mut self, chunk: u32, head: StepHead, transform: Transform) -> bool {
        let Some(rim) = self.rims.get_mut(chunk as usize).filter(|rim| rim.end <= rim.limit) else {
            return false;
        };
        if ROUNDED {
            head.rounded(transform, rim.origin).map(|op| rim.put(self.bytes, op)).is_some()
        } else {
            head.exact(transform).map(|op| rim.put(self.bytes, op)).is_some()
        }
    }
}

impl Rim {
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: &mut [u8], (op, length): ([u8; N], usize)) {
        let end = self.end as usize;
        bytes[end..end + N].copy_from_slice(&op);
        self.end += length as u32;
        // A store that waits for its line holds up all those after it.
        prefetch_row(bytes, self.end + LONGEST);
    }
}

impl Trays {
    pub fn begin(&mut self, step: Step, origins: Option<Origins>, chunks: &Chunks) {
        self.trays.resize(chunks.sites.len(), Tray::default());
        self.rims.resize(chunks.sites.len(), Rim::default());
        (self.step, self.origins) = (step, origins);
        // Past a gibibyte, one more tick's growth might not fit in the offsets.
        if self.bytes.len() > (8 * std::mem::take(&mut self.needed) + SPARE).min(1 << 30) {
            self.reclaim();
        }
    }

    /// Takes back all room, most of which is outgrown or belongs to chunks that crowds have left.
    #[cold]
    fn reclaim(&mut self) {
        self.bytes.clear();
        self.trays.iter_mut().for_each(|tray| tray.start = 0);
        self.rims.iter_mut().for_each(|rim| (rim.end, rim.limit) = (0, 0));
        (0..self.open.len()).for_each(|at| self.lay(self.open[at] as usize));
    }

    /// Makes sure that a plain entity's chunk can take its strides, in this tick and for as long as it walks.
    #[inline]
    pub fn welcome(&mut self, standing: &Standing, chunks: &Chunks) {
        if !self.trays[standing.chunk as usize].is_open {
            self.open(standing.chunk, chunks);
        }
        let tray = &mut self.trays[standing.chunk as usize];
        tray.has_newcomer = true;
        tray.class |= Class::of(standing);
    }

    #[inline(never)]
    fn open(&mut self, chunk: u32, chunks: &Chunks) {
        let (at, site) = (chunk as usize, &chunks.sites[chunk as usize]);
        self.trays[at] =
            Tray { start: self.trays[at].start, spot: site.spot, is_open: true, ..Tray::default() };
        self.rims[at].origin = self.origins.map(|origins| origins.of(site.cell)).unwrap_or_default();
        self.lay(at);
        self.open.push(chunk);
    }

    /// Makes a tray ready for its first stride.
    fn lay(&mut self, chunk: usize) {
        self.rims[chunk].end = self.trays[chunk].start;
        if self.rims[chunk].limit == 0 {
            self.grow(chunk);
        }
        let (tray, rim) = (&mut self.trays[chunk], &mut self.rims[chunk]);
        if self.origins.is_some() {
            rim.put(&mut self.bytes, write::origin(rim.origin));
        }
        tray.origin_length = (rim.end - tray.start) as u8;
    }

    #[cold]
    fn grow(&mut self, chunk: usize) {
        let (tray, rim, start) = (&mut self.trays[chunk], &mut self.rims[chunk], self.bytes.len() as u32);
        let size = 2 * (rim.limit + LONGEST - tray.start);
        self.bytes.extend_from_within(tray.start as usize..rim.end as usize);
        (tray.start, rim.end, rim.limit) = (start, self.bytes.len() as u32, start + size - LONGEST);
        self.bytes.resize((start + size) as usize, 0);
    }

    #[inline(always)]
    pub fn stepper(&mut self) -> Stepper<'_> {
        Stepper { rims: &mut self.rims, bytes: &mut self.bytes }
    }

    /// Adds any stride of an entity that has been welcomed, and tells whether it is a step.
    #[inline]
    pub fn add(&mut self, chunk: u32, index: u32, transform: Transform) -> bool {
        if self.rims[chunk as usize].end > self.rims[chunk as usize].limit {
            self.grow(chunk as usize);
        }
        let is_step = transform.is_level()
            && match self.origins {
                Some(_) => self.stepper().add::<true>(chunk, StepHead::of(index), transform),
                None => {
                    !self.step.rounds() && self.stepper().add::<false>(chunk, StepHead::of(index), transform)
                }
            };
        if !is_step {
            self.rims[chunk as usize]
                .put(&mut self.bytes, write::movement_apart(index, transform, self.step));
        }
        is_step
    }

    /// Closes the idle trays, and visits the spots of those that have strides.
    #[inline]
    pub fn end_tick(&mut self, now: Stamp, chunks: &Chunks, mut visit: impl FnMut(u32)) {
        self.open.retain(|&chunk| {
            let (tray, end) = (&mut self.trays[chunk as usize], self.rims[chunk as usize].end);
            let strides = &self.bytes[tray.start as usize + usize::from(tray.origin_length)..end as usize];
            self.needed += strides.len() + 2 * LONGEST as usize;
            if !strides.is_empty() {
                visit(tray.spot);
            }
            if now.wrapping_add(chunk).is_multiple_of(NARROWING_PERIOD) && !tray.has_newcomer {
                tray.class = class_of(strides, self.step, chunks);
            }
            tray.is_open = std::mem::take(&mut tray.has_newcomer) || !strides.is_empty();
            tray.is_open
        });
    }

    /// Empties a tray. Gives its class, and bytes that start with its own, and how many those are.
    #[inline]
    pub fn take(&mut self, chunk: u32) -> (Class, &[u8], usize) {
        let (tray, rim) = (&self.trays[chunk as usize], &mut self.rims[chunk as usize]);
        let end = std::mem::replace(&mut rim.end, tray.start + u32::from(tray.origin_length));
        (tray.class, &self.bytes[tray.start as usize..], (end - tray.start) as usize)
    }
}

#[inline(never)]
fn class_of(mut strides: &[u8], step: Step, chunks: &Chunks) -> Class {
    let mut class = Class::NONE;
    while !strides.is_empty() {
        let (index, length) = first_move(strides, step);
        class |= Class::of(chunks.standing(index));
        strides = &strides[length..];
    }
    class
}

#[cfg(test)]
mod tests {
    use crate::{Config, Replica, Schema, Server, Viewer};

    #[test]
    fn a_crowd_that_tours_many_chunks_leaves_no_room_behind() {
        let config = Config { position_step: 1.0 / 256.0, ..Config::default() };
        let (mut server, mut replica) =
            (Server::new(config, Schema::new()).unwrap(), Replica::new(Schema::new()));
        let map = server.spawn_map().unwrap();
        let (hero, session) = (server.spawn(map, [-99.0, -99.0]).unwrap(), server.connect().unwrap());
        server.possess(session, hero, Viewer::default()).unwrap();
        let crowd = Vec::from_iter((0..3000).map(|_| server.spawn(map, [0.0, 0.0]).unwrap()));

        for tick in 0..160 {
            // A landmark keeps each chunk from being reused.
            let (place, pacing) = ([(tick * 4) as f32, 0.0], [-99.0, (tick % 2 - 99) as f32]);
            server.spawn(map, place).unwrap();
            server.set_positions(&crowd, &vec![place; crowd.len()]).unwrap();
            server.set_position(hero, pacing).unwrap();
            replica.apply(server.tick().next().unwrap().1).unwrap();
            server.receive(session, &replica.ack()).unwrap();

            assert_eq!(replica.get(hero).unwrap().position()[..2], pacing);
            assert!(server.changes.strides.trays.bytes.len() < 2 * super::SPARE);
        }
    }
}
