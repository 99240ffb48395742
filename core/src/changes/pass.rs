//! The one pass over the recent entities: a short way for walkers, and a long one for the rest.

use purview_soa::{AHEAD, pipelined, prefetch};

use super::published::transform_of;
use super::recent::Walker;
use super::runs::Seat;
use super::{Changes, Encoder, Published};
use crate::Schema;
use crate::chunks::Chunks;
use crate::ids::NONE;
use crate::wire::Step;
use crate::world::World;

impl Changes {
    pub(super) fn encode_recent(&mut self, world: &World, chunks: &Chunks, schema: &Schema, step: Step) {
        // Every walker has changed. Those of the rest that have not are taken off as they are found.
        self.count = chunks.stirred.spawned.len() + self.recent.list.len();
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
            let later = list.get(at + AHEAD).copied().unwrap_or(NONE);
            placements.get(later as usize).inspect(|&placement| prefetch(placement));
            let index = list[at];
            let Some(walker) = walkers[at].as_mut().filter(|_| index != until) else { return at };
            let transform = transform_of(&placements[index as usize], step);
            if std::mem::replace(&mut walker.transform, transform) == transform {
                return at;
            }
            if walker.seat.plain {
                self.runs.add_stride(index, transform, walker.seat, now);
            } else {
                let row = Published { transform, moved: now, ..Published::default() };
                self.moves.prefetch(later);
                self.moves.encode(index, &row, step, now);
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
}
