//! What is new: each entity's state as it travels, when each part of it last changed, and the recent changes encoded once.

mod briefs;
mod encode;
mod moves;
mod pass;
mod published;
mod recent;
mod runs;

pub(crate) use encode::{Access, Encoder};
pub(crate) use published::Published;
pub(crate) use recent::Recent;
pub(crate) use runs::{Runs, View};

use self::briefs::{Brief, Briefs};
use self::moves::Moves;
use self::published::{Register, transform_of};
use crate::chunks::Chunks;
use crate::ids::Stamp;
use crate::wire::Step;
use crate::world::{World, Writes};
use crate::{Config, Schema};

/// The most ticks of changes that are kept encoded. A session whose acks are later than this encodes its own.
pub(crate) const HISTORY: Stamp = 32;

#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub register: Register,
    /// Every change after this stamp is in `recent` and, for plain entities, in `runs`. It is always before this tick.
    pub horizon: Stamp,
    /// The entities changed after the horizon.
    pub recent: Recent,
    pub runs: Runs,
    pub moves: Moves,
    pub briefs: Briefs,
    /// How many entities changed in this tick.
    pub count: usize,
    /// The recent entities that are not walkers, and those of them that have come to rest.
    eventful: Vec<u32>,
    rested: Vec<u32>,
}

impl Changes {
    /// Publishes a tick's writes, and encodes every change after `oldest_ack`, or as many of them as are still known.
    pub fn update(
        &mut self,
        world: &World,
        chunks: &Chunks,
        config: &Config,
        schema: &Schema,
        writes: &Writes<Vec<u32>>,
        oldest_ack: Stamp,
    ) {
        let step = Step(config.position_step);
        self.horizon = self.horizon.max(oldest_ack.min(world.now - 1));
        world.extend(&mut self.register.rows, Published::default());
        self.briefs.extend(world);
        self.runs.begin(step, config.chunk_size, chunks.sites.len());

        self.note_writes(world, chunks, writes, step);
        self.encode_recent(world, chunks, schema, step);
        self.runs.assemble();

        let encoder = Encoder { world, register: &self.register, schema, step };
        self.recent.remove(&self.rested);
        self.rested.drain(..).for_each(|index| self.briefs.make(&encoder, index, chunks.standing(index)));
    }

    /// Makes recent all that was written or touched, and stops the walkers that have done anything but move within their chunk.
    fn note_writes(&mut self, world: &World, chunks: &Chunks, writes: &Writes<Vec<u32>>, step: Step) {
        let (Register { rows, walking }, stirred) = (&mut self.register, &chunks.stirred);
        writes.written.iter().for_each(|&index| rows[index as usize].written = world.now);
        for index in stirred.spawned.iter().map(|&index| index as usize) {
            let (transform, parent) =
                (transform_of(&world.placements[index], step), chunks.standings[index].parent);
            rows[index] = Published { transform, parent, ..Published::default() };
        }
        self.recent.add([&world.moved, &world.dirty.written, &stirred.touched]);
        self.recent.remove(world.slots.removed());
        walking.keep_within(|word| {
            world.moved.word(word)
                & !(world.dirty.written.word(word) | stirred.touched.word(word) | stirred.crossed.word(word))
        });
    }

    /// The brief of an entity that has one, which makes it plain and top-level, with no owner or team.
    #[inline]
    pub fn brief(&self, index: u32) -> Option<&Brief> {
        if self.recent.contains(index) { None } else { self.briefs.get(index) }
    }

    /// Drops all history, for a new era.
    pub fn forget_history(&mut self) {
        self.horizon = 0;
        self.moves = Moves::default();
        for (&index, walker) in self.recent.list.iter().zip(&mut self.recent.walkers) {
            walker.take().inspect(|walker| self.register.rows[index as usize].transform = walker.transform);
        }
        self.register.walking.clear();
        for row in &mut self.register.rows {
            *row = Published { transform: row.transform, parent: row.parent, ..Published::default() };
        }
    }
}
