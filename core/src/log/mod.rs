//! The log answers one question for every session: what has changed here since stamp b?
//!
//! For an entity, its [record](Record) has the answer. For a chunk, the answer is its [moves](Moves) of this tick, which are
//! encoded already, and the end of its [list](Lists) of other changes. Nothing here depends on any session.

mod encoder;
mod events;
mod lists;
mod moves;
mod record;

use purview_soa::{BitSet, pipelined, prefetch};

pub(crate) use encoder::{Encoder, Pick};
pub(crate) use events::{DespawnedSource, EventIndex};
pub(crate) use lists::Lists;
pub(crate) use moves::{Moves, Stretch};
pub(crate) use record::{Access, Record};

use self::lists::Listing;
use crate::Config;
use crate::chunks::{Chunks, is};
use crate::wire::{Step, Transform};
use crate::world::{Placement, World};

#[derive(Debug, Default)]
pub(crate) struct Log {
    /// By entity.
    pub records: Vec<Record>,
    pub moves: Moves,
    /// The changes that everyone may read, but for this tick's moves. An entity that stops is listed for its last move.
    pub changes: Lists,
    /// The changes to components for an owner or a team. They are apart, so that they cannot affect the order of the others.
    pub secrets: Lists,
    pub events: EventIndex,
    /// The entities of which anything has changed in this tick, and how many they are with those that spawned.
    pub changed: BitSet,
    pub count: usize,
    /// The entities that have moved in this tick, and those that did in the last.
    pub moving: BitSet,
    were_moving: BitSet,
    /// The entities whose listing may change, as a set and as a list.
    pending: BitSet,
    indices: Vec<u32>,
}

impl Log {
    pub fn update(&mut self, world: &World, chunks: &Chunks, config: &Config) {
        let step = Step(config.position_step);
        world.extend(&mut self.records, Record::default());
        self.moves.clear(chunks);
        self.changes.extend(chunks);
        self.secrets.extend(chunks);
        self.changed.clear();
        std::mem::swap(&mut self.moving, &mut self.were_moving);
        self.moving.clear();

        self.add_spawned(world, chunks, step);
        self.add_moves(world, chunks, step);
        self.add_other_changes(world, chunks);
        self.count = chunks.changes.spawned.len() + self.changed.len();
        self.moves.encode(chunks, step, config.chunk_size);
        self.events.rebuild(world, chunks, config);
    }

    fn add_spawned(&mut self, world: &World, chunks: &Chunks, step: Step) {
        let encode = step.encoder();
        for &index in &chunks.changes.spawned {
            let Placement { position, rotation } = world.placements[index as usize];
            self.records[index as usize] = Record {
                transform: Transform { position: encode(position), rotation: rotation.to_bits() },
                parent: world.tree.parent(index),
                generation: world.entity(index).generation(),
                kind: world.kinds[index as usize],
                chunk: chunks.derived(index).chunk,
                ..Record::default()
            };
        }
    }

    fn add_moves(&mut self, world: &World, chunks: &Chunks, step: Step) {
        let Self { records, moves, moving, changed, indices, .. } = self;
        let encode = step.encoder();
        indices.clear();
        world.dirty.moved.list(indices);
        let load = |records: &&mut [Record], index: u32| {
            prefetch(&records[index as usize]);
            prefetch(&world.placements[index as usize]);
            prefetch(chunks.derived(index));
        };
        pipelined(&mut &mut records[..], indices, load, |records, index| {
            let (Placement { position, rotation }, record) =
                (world.placements[index as usize], &mut records[index as usize]);
            let transform = Transform { position: encode(position), rotation: rotation.to_bits() };
            // A move too small to show after rounding is no change.
            if record.transform != transform {
                (record.transform, record.moved) = (transform, world.now);
                moving.insert(index);
                let derived = chunks.derived(index);
                moves.push(derived.chunk, derived.address.slot, index, transform);
            }
        });
        changed.add(moving, |_| u64::MAX);
    }

    fn add_other_changes(&mut self, world: &World, chunks: &Chunks) {
        let Self { records, changes, secrets, changed, moving, were_moving, pending, indices, .. } = self;
        let (dirty, now) = (&world.dirty, world.now);
        pending.add(were_moving, |word| !moving.word(word));
        [&dirty.written, &dirty.secrets, &chunks.changes.relisted]
            .into_iter()
            .for_each(|set| pending.add(set, |_| u64::MAX));
        chunks.changes.spawned.iter().for_each(|&index| _ = pending.remove(index));
        indices.clear();
        pending.list(indices);
        pending.clear();

        let load = |records: &&mut [Record], index: u32| {
            prefetch(&records[index as usize]);
            prefetch(chunks.derived(index));
        };
        pipelined(&mut &mut records[..], indices, load, |records, index| {
            let (record, derived) = (&mut records[index as usize], chunks.derived(index));
            let old = *record;
            if derived.is(is::LIVE) {
                let stamp = |is_changed: bool, before| if is_changed { now } else { before };
                record.reparented = stamp(derived.parent != old.parent, old.reparented);
                record.written = stamp(dirty.written.contains(index), old.written);
                record.secret = stamp(dirty.secrets.contains(index), old.secret);
                let last_move = if old.moved == now { old.listed } else { old.moved };
                record.listed = record.reparented.max(record.written).max(last_move);
                (record.parent, record.chunk) = (derived.parent, derived.chunk);
                if record.listed.max(record.secret) == now {
                    changed.insert(index);
                }
            } else {
                *record = Record::default();
            }
            let listings = |record: &Record| {
                [record.listed, record.secret].map(|stamp| Listing { chunk: record.chunk, stamp })
            };
            let (old, new) = (listings(&old), listings(record));
            changes.relist(chunks, index, old[0], new[0]);
            secrets.relist(chunks, index, old[1], new[1]);
        });
        changes.apply();
        secrets.apply();
    }

    /// Makes every entity's state older than any tick.
    pub fn reset_stamps(&mut self) {
        (self.changes, self.secrets) = Default::default();
        self.moving.clear();
        for record in &mut self.records {
            (record.moved, record.reparented, record.written, record.secret, record.listed) = (0, 0, 0, 0, 0);
        }
    }
}
