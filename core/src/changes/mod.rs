//! What is new: each entity's state as it travels, when each part of it last changed, and the recent changes encoded once.
//!
//! Those of plain entities, the strides, the crossings and the runs, are the **shared ops**.

mod briefs;
mod crossings;
mod encode;
mod moves;
mod pass;
mod published;
mod recent;
mod runs;
mod strides;
mod trays;
mod view;

pub(crate) use encode::{Access, Encoder};
pub(crate) use published::Published;
pub(crate) use recent::Recent;
pub(crate) use strides::Sieve;
pub(crate) use view::{Covered, View};

use purview_soa::{BitSet, prefetch, prefetch_row};

use self::briefs::Briefs;
use self::crossings::Crossings;
use self::moves::Moves;
use self::published::{Register, transform_of};
use self::runs::Runs;
use self::strides::Strides;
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
    /// Every change after this stamp is in `recent` and, for plain entities, in the shared ops. It is always before this tick.
    pub horizon: Stamp,
    /// The entities changed after the horizon.
    pub recent: Recent,
    /// Those of which there is more to tell than this tick's move, and those that have just ceased to be recent.
    pub eventful: BitSet,
    pub strides: Strides,
    pub crossings: Crossings,
    pub runs: Runs,
    pub moves: Moves,
    briefs: Briefs,
    /// How many entities changed in this tick.
    pub count: usize,
    /// The recent entities that are not walkers or have crossed a border, and those of them that have come to rest.
    others: Vec<u32>,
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
        self.eventful.clear();
        let origins = step.origins(config.chunk_size);
        self.strides.begin(step, origins, chunks);
        self.crossings.begin(origins);
        self.runs.begin(origins, chunks);

        self.note_writes(world, chunks, writes, step);
        self.encode_recent(world, chunks, schema, step);
        self.strides.assemble(world.now, chunks, config.compress_above == 0);
        self.crossings.assemble();
        self.runs.assemble(chunks);

        let encoder = Encoder { world, register: &self.register, schema, step };
        self.recent.remove(&self.rested);
        self.rested.drain(..).for_each(|index| self.briefs.make(&encoder, index, chunks.standing(index)));
    }

    /// Makes recent all that was written or touched, and stops the walkers that have done anything but move.
    fn note_writes(&mut self, world: &World, chunks: &Chunks, writes: &Writes<Vec<u32>>, step: Step) {
        let (Register { rows, walking }, stirred) = (&mut self.register, &chunks.stirred);
        writes.written.iter().for_each(|&index| rows[index as usize].written = world.now);
        for index in stirred.spawned.iter().map(|&index| index as usize) {
            let (transform, parent) =
                (transform_of(&world.placements[index], step), chunks.standings[index].parent);
            rows[index] = Published { transform, parent, ..Published::default() };
        }
        writes.written.iter().chain(&stirred.all).for_each(|&index| self.briefs.stale.insert(index));
        self.recent.add([&world.moved, &world.dirty.written, &stirred.touched]);
        self.recent.remove(world.slots.removed());
        walking.keep_within(|word| {
            world.moved.word(word) & !(world.dirty.written.word(word) | stirred.touched.word(word))
        });
    }

    /// Whether this tick has any shared op.
    #[inline]
    pub fn has_shared_ops(&self) -> bool {
        !(self.strides.is_empty() && self.crossings.is_empty() && self.runs.is_empty())
    }

    /// Writes an entity's entry from its brief if it can, and tells whether it did. If so the entity is plain and top-level,
    /// with no owner or team.
    #[inline(always)]
    pub fn write_brief(
        &self,
        out: &mut Vec<u8>,
        encoder: &Encoder<'_>,
        index: u32,
        baseline: Option<Stamp>,
    ) -> bool {
        let Some(brief) = self.briefs.get(index) else { return false };
        if !self.recent.contains(index) {
            return brief.write(out, index, baseline);
        }
        let transform = || transform_of(&encoder.world.placements[index as usize], encoder.step);
        self.register.walks(index) && brief.write_moved(out, index, baseline, transform(), encoder.step)
    }

    /// Starts loading what that reads, and tells whether the entity has a brief.
    #[inline(always)]
    pub fn prefetch_brief(&self, world: &World, index: u32) -> bool {
        // Which entities walk cannot be predicted, so the others load a row that is surely there.
        prefetch_row(&world.placements, index * u32::from(self.register.walks(index)));
        self.briefs.get(index).inspect(|&brief| prefetch(brief)).is_some()
    }

    /// Drops all history, for a new era.
    pub fn forget_history(&mut self) {
        self.horizon = 0;
        self.moves = Moves::default();
        for (&index, walker) in self.recent.list.iter().zip(&mut self.recent.walkers) {
            walker.take().inspect(|walker| self.register.rows[index as usize].transform = walker.transform);
        }
        self.register.walking.clear();
        self.briefs.forget_history();
        for row in &mut self.register.rows {
            *row = Published { transform: row.transform, parent: row.parent, ..Published::default() };
        }
    }
}
