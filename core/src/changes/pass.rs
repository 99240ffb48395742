//! The one pass over the recent entities: a short way for walkers, and a long one for the rest.

use purview_soa::kernels::scaled;
use purview_soa::{AHEAD, pipelined, prefetch, prefetch_row};

use super::published::transform_of;
use super::recent::Walker;
use super::{Changes, Encoder, Published};
use crate::Schema;
use crate::chunks::Chunks;
use crate::ids::NONE;
use crate::wire::write::StepHead;
use crate::wire::{Step, Transform};
use crate::world::{Placement, World};

impl Changes {
    pub(super) fn encode_recent(&mut self, world: &World, chunks: &Chunks, schema: &Schema, step: Step) {
        // Every walker has changed. Those of the rest that have not are taken off as they are found.
        self.count = chunks.stirred.spawned.len() + self.recent.list.len();
        let mut others = std::mem::take(&mut self.others);
        self.recent.set.list_within(
            |word| !self.register.walking.word(word) | chunks.stirred.crossed.word(word),
            &mut others,
        );
        let load = |(changes, _): &(&mut Self, usize), index: u32| {
            prefetch(chunks.standing(index));
            prefetch(&world.placements[index as usize]);
            if !changes.register.walks(index) {
                prefetch(&changes.register.rows[index as usize]);
                prefetch(&world.components[index as usize]);
            }
        };
        // Strides must be in index order whichever way they are encoded, since the way can depend on secrets.
        let work = |(changes, at): &mut (&mut Self, usize), until: u32| loop {
            *at = changes.walk(*at, until, world, step);
            let Some(&index) = changes.recent.list.get(*at) else { break };
            if !changes.cross(*at, world, chunks, step) {
                changes.encode(*at, world, chunks, schema, step);
            }
            *at += 1;
            if index == until {
                break;
            }
        };
        let mut progress = (&mut *self, 0);
        pipelined(&mut progress, &others, load, work);
        work(&mut progress, NONE);
        others.clear();
        self.others = others;
    }

    /// Encodes the moves of the walkers from a place in the recent list on. Gives the place of the entity `until`, or of an
    /// earlier one that turns out not to have moved.
    #[inline]
    fn walk(&mut self, mut at: usize, until: u32, world: &World, step: Step) -> usize {
        loop {
            at = match (self.strides.trays.origins, step.scale()) {
                (Some(_), Some(scale)) => self.step_along::<true>(at, until, world, |ground| {
                    scaled(ground, scale).map(i32::cast_unsigned)
                }),
                (Some(_), None) => self.step_along::<true>(at, until, world, |ground| step.count(ground)),
                (None, _) if step.rounds() => at,
                (None, _) => self.step_along::<false>(at, until, world, |ground| ground.map(f32::to_bits)),
            };
            // Those that are not simple come in crowds, so this goes on until one is.
            let (list, walkers) = (&self.recent.list[..], &mut self.recent.walkers[..]);
            loop {
                let later = list.get(at + AHEAD).copied().unwrap_or(0);
                prefetch_row(&world.placements, later);
                let Some(&index) = list.get(at).filter(|&&index| index != until) else { return at };
                let Some(walker) = &mut walkers[at] else { return at };
                let transform = transform_of(&world.placements[index as usize], step);
                if std::mem::replace(&mut walker.transform, transform) == transform {
                    return at;
                }
                at += 1;
                if walker.chunk == NONE {
                    let row = Published { transform, moved: world.now, ..Published::default() };
                    self.moves.prefetch(later);
                    self.moves.encode(index, &row, step, world.now);
                } else if self.strides.trays.add(walker.chunk, index, transform) {
                    break;
                }
            }
        }
    }

    /// The same for as long as they are simple: plain, level, unturned and with moves that are steps. Most are.
    #[inline(never)]
    fn step_along<const ROUNDED: bool>(
        &mut self,
        from: usize,
        until: u32,
        world: &World,
        encode: impl Fn([f32; 2]) -> [u32; 2],
    ) -> usize {
        let (list, placements, mut trays) =
            (&self.recent.list[from..], &world.placements[..], self.strides.trays.stepper());
        let later = list.get(AHEAD..).unwrap_or_default();
        let (list, walkers) = (&list[..later.len()], &mut self.recent.walkers[from..][..later.len()]);
        for at in 0..later.len() {
            prefetch_row(placements, later[at]);
            let Placement { position: [x, y, height], rotation } = placements[list[at] as usize];
            let is_level = height.to_bits() | rotation.to_bits() == 0;
            let [x, y] = encode([x, y]);
            let transform = Transform { position: [x, y, 0], rotation: 0 };
            match &mut walkers[at] {
                Some(Walker { transform: last, chunk, head })
                    if list[at] != until
                        && is_level
                        && last.position[..2] != [x, y]
                        && trays.add::<ROUNDED>(*chunk, *head, transform) =>
                {
                    *last = transform;
                }
                _ => return from + at,
            }
        }
        from + later.len()
    }

    /// The short way for a plain walker that has moved into another chunk. Tells whether the entity is one.
    #[inline]
    fn cross(&mut self, at: usize, world: &World, chunks: &Chunks, step: Step) -> bool {
        let index = self.recent.list[at];
        let walks = |walker: &&mut Walker| walker.chunk != NONE && self.register.walks(index);
        let Some(walker) = self.recent.walkers[at].as_mut().filter(walks) else { return false };
        let (standing, transform) =
            (chunks.standing(index), transform_of(&world.placements[index as usize], step));
        if walker.transform == transform {
            return false;
        }
        (walker.transform, walker.chunk) = (transform, standing.chunk);
        self.strides.trays.welcome(standing, chunks);
        self.crossings.add(index, standing, chunks, transform, step);
        true
    }

    /// Brings any recent entity up to date, and encodes it or lists it as rested.
    #[inline(never)]
    fn encode(&mut self, at: usize, world: &World, chunks: &Chunks, schema: &Schema, step: Step) {
        let Self { register, recent, horizon, .. } = self;
        let (index, now) = (recent.list[at], world.now);
        let (standing, row) = (chunks.standing(index), &mut register.rows[index as usize]);
        if let Some(Walker { transform, .. }) = recent.walkers[at] {
            (row.transform, row.moved) = (transform, now - 1);
        }
        row.refresh(transform_of(&world.placements[index as usize], step), standing.parent, now);
        let (row, chunk) = (*row, if standing.is_plain() { standing.chunk } else { NONE });
        self.count -= usize::from(row.changed() != now);

        let walks = row.moved == now && row.reparented.max(row.written) <= *horizon;
        recent.walkers[at] =
            walks.then_some(Walker { transform: row.transform, chunk, head: StepHead::of(index) });
        if walks {
            register.walking.insert(index);
        } else {
            register.walking.remove(index);
            self.eventful.insert(index);
        }
        let encoder = Encoder { world, register, schema, step };
        if walks && self.briefs.stale.contains(index) {
            self.briefs.make(&encoder, index, standing);
        }

        if row.changed() <= *horizon {
            return self.rested.push(index);
        }
        if chunk == NONE {
            return self.moves.encode(index, &row, step, now);
        }
        if row.moved == now {
            self.strides.trays.welcome(standing, chunks);
            if chunks.stirred.crossed.contains(index) {
                self.crossings.add(index, standing, chunks, row.transform, step);
            } else {
                self.strides.trays.add(chunk, index, row.transform);
            }
        }
        if !walks {
            self.runs.stage(&encoder, index, standing, *horizon);
        }
    }
}
