//! The log answers one question for every session: what has changed here since stamp b?
//!
//! For an entity, its [record](Record) has the answer. For a chunk, the answer is its [moves](Moves) of this tick and the end
//! of a [list](Lists) of other changes. What it answers depends on no session.

mod by_chunk;
mod encoder;
mod events;
mod lists;
mod moves;
mod page_rows;
mod record;
mod stretch;
mod vague_moves;
mod writes;

use purview_soa::{BitSet, pipelined, prefetch};

pub(crate) use by_chunk::ByChunk;
pub(crate) use encoder::{Encoder, Pick};
pub(crate) use events::{DespawnedSource, EventIndex};
pub(crate) use lists::{Key, Listed, Lists};
pub(crate) use moves::Moves;
pub(crate) use page_rows::PageRows;
pub(crate) use record::Record;
pub(crate) use stretch::Stretch;
pub(crate) use writes::{Encoded, Listing, Writes};

use self::moves::Source;
use self::vague_moves::VagueMoves;
use crate::chunks::{Chunks, is};
use crate::ids::Stamp;
use crate::wire::Format;
use crate::world::{Placement, World};
use crate::{Config, Schema};

/// How far back the sessions read in a tick.
#[derive(Clone, Copy)]
pub(crate) struct Baselines {
    /// None has an earlier baseline, or ever will.
    pub least: Stamp,
    /// Few have an earlier one.
    pub common: Stamp,
}

#[derive(Debug, Default)]
pub(crate) struct Log {
    /// By entity.
    pub records: Vec<Record>,
    pub moves: Moves,
    /// The changes that everyone may read, but for this tick's moves. An entity that stops is listed for its last move.
    pub changes: Lists<Listing>,
    pub writes: Writes,
    /// The changes that only some sessions read: to components with an audience or a weight, and to vague places. They are apart,
    /// so that they cannot affect the order of the others.
    pub secrets: Lists<()>,
    pub vague_moves: VagueMoves,
    pub events: EventIndex,
    /// The entities whose links have been written in this tick.
    pub relinked: ByChunk,
    /// The entities that moved in the last tick.
    were_moving: BitSet,
    /// How many entities have spawned or changed in this tick.
    pub count: usize,
    /// The entities whose listing may change, as a set and as a list.
    pending: BitSet,
    indices: Vec<u32>,
}

impl Log {
    pub fn update(
        &mut self,
        world: &World,
        chunks: &Chunks,
        config: &Config,
        schema: &Schema,
        baselines: Baselines,
    ) {
        let format = Format::of(config);
        world.extend(&mut self.records, Record::default());
        self.changes.begin_tick(chunks, baselines.least);
        self.secrets.begin_tick(chunks, baselines.least);
        let encoded_after = self.writes.begin_tick(baselines.common);

        std::mem::swap(&mut self.moves.moving, &mut self.were_moving);
        self.follow_chunks(world, chunks, format);

        let source = Source { world, chunks, format, origins: format.origins(config.chunk_size) };
        self.moves.rebuild(source, &mut self.records);
        self.vague_moves.update(world);
        let others = self.add_other_changes(world, chunks, schema, format);
        let encoder =
            Encoder { world, records: &self.records, vague_moves: &self.vague_moves, schema, format };
        for (key, listing) in self.changes.after(encoded_after.max(baselines.least)) {
            self.writes.lay_out(&encoder, &self.moves, key, listing);
        }
        self.count = chunks.changes.spawned.len() + self.moves.len() + others;
        self.events.rebuild(world, chunks, config);
        self.relinked.rebuild(chunks, world.dirty.links.iter().map(|holder| (holder, holder)));
    }

    #[inline]
    pub fn encoder<'a>(&'a self, world: &'a World, schema: &'a Schema, format: Format) -> Encoder<'a> {
        Encoder { world, records: &self.records, vague_moves: &self.vague_moves, schema, format }
    }

    /// Makes the records of the entities that have spawned, and gives the others their new addresses.
    fn follow_chunks(&mut self, world: &World, chunks: &Chunks, format: Format) {
        let encode = format.encoder();
        for &index in &chunks.changes.spawned {
            let Placement { position, rotation } = world.placements[index as usize];
            self.records[index as usize] = Record {
                transform: encode(position, rotation),
                parent: world.tree.parent(index),
                generation: world.entity(index).generation(),
                kind: world.kinds[index as usize],
                is_part: chunks.derived(index).is(is::PART),
                ..Record::default()
            };
            if self.records[index as usize].transform.is_oriented() {
                self.moves.note_spawned(world, format, index);
            }
        }
        for index in chunks.changes.relisted.iter() {
            self.records[index as usize].address = chunks.derived(index).address;
        }
    }

    /// Gives how many entities have changed that have not moved.
    fn add_other_changes(
        &mut self,
        world: &World,
        chunks: &Chunks,
        schema: &Schema,
        format: Format,
    ) -> usize {
        let Self { records, changes, writes, secrets, vague_moves, were_moving, pending, indices, .. } = self;
        let Moves { moving, disturbed, .. } = &mut self.moves;
        let (dirty, now, mut count) = (&world.dirty, world.now, 0);
        disturbed.add(were_moving, |word| !moving.word(word));
        pending.add(were_moving, |word| !moving.word(word));
        for set in [&dirty.written, &dirty.secrets, &vague_moves.moved, &chunks.changes.relisted] {
            pending.add(set, |_| u64::MAX);
        }
        chunks.changes.spawned.iter().for_each(|&index| _ = pending.remove(index));
        indices.clear();
        pending.list(indices);
        pending.clear();

        let load = |records: &&mut [Record], index: u32| {
            prefetch(&records[index as usize]);
            prefetch(chunks.derived(index));
            if dirty.written.contains(index) {
                world.components[index as usize].prefetch();
            }
        };
        pipelined(&mut &mut records[..], indices, load, |records, index| {
            let (record, derived) = (&mut records[index as usize], chunks.derived(index));
            changes.remove(record.quarter, Key { stamp: record.listed, index });
            secrets.remove(record.quarter, Key { stamp: record.secret, index });
            if !derived.is(is::LIVE) {
                return *record = Record::default();
            }
            let stamp = |is_changed: bool, before| if is_changed { now } else { before };
            let was_part = std::mem::replace(&mut record.is_part, derived.is(is::PART));
            record.reparented =
                stamp(derived.parent != record.parent || record.is_part != was_part, record.reparented);
            record.written = stamp(dirty.written.contains(index), record.written);
            record.secret =
                stamp(dirty.secrets.contains(index) || vague_moves.moved.contains(index), record.secret);
            let last_move = if record.moved == now { record.listed } else { record.moved };
            record.listed = record.reparented.max(record.written).max(last_move);
            (record.parent, record.quarter) = (derived.parent, derived.address.place.quarter());
            let Record { listed, secret, moved, .. } = *record;
            if listed.max(secret) == now {
                disturbed.insert(index);
                count += usize::from(moved != now);
            }
            let encoder = Encoder { world, records, vague_moves, schema, format };
            changes.insert(derived.address, Key { stamp: listed, index }, || writes.encode(&encoder, index));
            secrets.insert(derived.address, Key { stamp: secret, index }, || ());
        });
        changes.apply();
        secrets.apply();
        count
    }

    /// Makes every entity's state older than any tick.
    pub fn reset_stamps(&mut self) {
        (self.changes, self.writes, self.secrets) = Default::default();
        self.moves.moving.clear();
        self.vague_moves.reset_stamps();
        for record in &mut self.records {
            (record.moved, record.reparented, record.written, record.secret, record.listed) = (0, 0, 0, 0, 0);
        }
    }
}
