//! What is new: each entity's state as it travels, when each part of it last changed, and the recent changes encoded once.

mod briefs;
mod encode;
mod moves;
mod published;
mod recent;
mod runs;

use purview_soa::{AHEAD, pipelined, prefetch};

pub(crate) use encode::{Access, Encoder};
pub(crate) use published::Published;
pub(crate) use recent::Recent;
pub(crate) use runs::{Runs, View};

use self::briefs::{Brief, Briefs};
use self::moves::Moves;
use self::published::{Register, transform_of};
use self::recent::Walker;
use self::runs::Seat;
use crate::chunks::Chunks;
use crate::ids::{NONE, Stamp};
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
    /// Those that are recent no longer.
    rested: Vec<u32>,
    /// Those that are known not to be walkers.
    eventful: Vec<u32>,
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
        self.register.rows.resize(world.rows(), Published::default());
        self.briefs.resize(world.rows());
        self.runs.begin(step, config.chunk_size, chunks.sites.len());

        self.note_writes(world, chunks, writes, step);
        self.count = chunks.stirred.spawned.len() + self.recent.list.len();
        self.encode_recent(world, chunks, schema, step);
        self.runs.assemble();

        let encoder = Encoder { world, register: &self.register, schema, step };
        self.recent.remove(&self.rested);
        self.rested.drain(..).for_each(|index| self.briefs.make(&encoder, index, chunks.standing(index)));
    }

    /// Makes recent all that was written or stands otherwise than it did, and leaves walking only what has done no more than move.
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

    fn encode_recent(&mut self, world: &World, chunks: &Chunks, schema: &Schema, step: Step) {
        let mut eventful = std::mem::take(&mut self.eventful);
        self.recent.set.list_within(|word| !self.register.walking.word(word), &mut eventful);
        let load = |(changes, _): &(&mut Self, usize), index: u32| {
            prefetch(chunks.standing(index));
            prefetch(&world.placements[index as usize]);
            prefetch(&changes.register.rows[index as usize]);
        };
        // Strides must be in index order whichever way they are encoded, since the way can depend on secrets.
        let work = |(changes, at): &mut (&mut Self, usize), until: u32| loop {
            *at = changes.walk(*at, until, world, step);
            let Some(&index) = changes.recent.list.get(*at) else { break };
            changes.encode(*at, world, chunks, schema, step);
            *at += 1;
            if index == until {
                break;
            }
        };
        let mut progress = (&mut *self, 0);
        pipelined(&mut progress, &eventful, load, work);
        work(&mut progress, NONE);
        eventful.clear();
        self.eventful = eventful;
    }

    /// Encodes the moves of the walkers from a place in the recent list on. Gives the place of the entity `until`, or of an
    /// earlier one that turns out not to have moved.
    #[inline(never)]
    fn walk(&mut self, from: usize, until: u32, world: &World, step: Step) -> usize {
        let (list, walkers) = (&self.recent.list[..], &mut self.recent.walkers[..]);
        let (placements, now) = (&world.placements[..], world.now);
        for at in from..list.len().min(walkers.len()) {
            list.get(at + AHEAD)
                .and_then(|&later| placements.get(later as usize))
                .inspect(|&later| prefetch(later));
            let index = list[at];
            let Some(walker) = walkers[at].as_mut().filter(|_| index != until) else { return at };
            let transform = transform_of(&placements[index as usize], step);
            if std::mem::replace(&mut walker.transform, transform) == transform {
                return at;
            }
            if walker.seat.plain {
                self.runs.add_stride(index, transform, walker.seat, now);
            } else {
                list.get(at + AHEAD).inspect(|&&later| self.moves.prefetch(later));
                self.moves.encode(
                    index,
                    &Published { transform, moved: now, ..Published::default() },
                    step,
                    now,
                );
            }
        }
        list.len()
    }

    /// Brings any recent entity up to date, and encodes it or lists it as rested.
    #[inline]
    fn encode(&mut self, at: usize, world: &World, chunks: &Chunks, schema: &Schema, step: Step) {
        let Self { register, recent, runs, horizon, .. } = self;
        let (index, now) = (recent.list[at], world.now);
        let (standing, row) = (chunks.standing(index), &mut register.rows[index as usize]);
        if let Some(Walker { transform, .. }) = recent.walkers[at] {
            (row.transform, row.moved) = (transform, now - 1);
        }
        row.refresh(transform_of(&world.placements[index as usize], step), standing.parent, now);
        let (row, seat) = (*row, Seat::of(standing));
        self.count -= usize::from(row.changed() != now);

        let strides = row.moved == now && !chunks.stirred.crossed.contains(index);
        let walks = strides && row.reparented.max(row.written) <= *horizon;
        recent.walkers[at] = walks.then_some(Walker { transform: row.transform, seat });
        if walks {
            register.walking.insert(index);
        } else {
            register.walking.remove(index);
        }

        if row.changed() <= *horizon {
            self.rested.push(index);
        } else if !seat.plain {
            self.moves.encode(index, &row, step, now);
        } else {
            runs.open(standing);
            if strides {
                runs.add_stride(index, row.transform, seat, now);
            }
            if !walks {
                runs.stage(&Encoder { world, register, schema, step }, index, seat, *horizon, !strides);
            }
        }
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
