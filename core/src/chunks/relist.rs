//! Gives one entity its new standing, and notes what that does to the chunks' lists and who must hear of it.

use purview_soa::kernels::Rect;

use super::update::cause;
use super::{Chunks, GUEST_RANK, Site, Standing, Stirred, Updater, is, key};
use crate::geometry::Cell;
use crate::ids::NONE;

impl Updater {
    /// The short way for a member with nothing under it, to which nothing has happened but a crossing. Most are such.
    #[inline]
    pub(super) fn cross(&mut self, chunks: &mut Chunks, index: u32, cell: Cell) {
        let old = chunks.standings[index as usize];
        let near = chunks.lattices.pages[chunks.sites[old.chunk as usize].spot as usize / 64].get(cell);
        let chunk = near.unwrap_or_else(|| self.chunk_at(chunks, old.anchor, cell));
        let new = Standing { cell, chunk, ..old };
        chunks.standings[index as usize] = new;
        chunks.stirred.crossed.insert(index);
        self.relist_member(chunks, index, &old, &new, false);
        self.count(chunks, old.chunk, -1);
        self.count(chunks, chunk, 1);
    }

    #[inline]
    fn count(&mut self, chunks: &mut Chunks, chunk: u32, change: i32) {
        let population = &mut chunks.sites[chunk as usize].population;
        *population = population.wrapping_add_signed(change);
        if *population == 0 {
            self.drained.push(chunk);
        }
    }

    pub(super) fn restand(
        &mut self,
        chunks: &mut Chunks,
        index: u32,
        new: Standing,
        cover: Option<Rect>,
        causes: u8,
    ) {
        let old = std::mem::replace(&mut chunks.standings[index as usize], new);
        if new.is(is::ANCHOR | is::GUEST | is::BEACON) {
            self.tracked.insert(index);
        } else {
            self.tracked.remove(index);
        }
        if old.chunk != new.chunk {
            chunks.stirred.crossed.insert(index);
        }
        if causes != cause::CROSSED && old.reach | new.reach != 0 {
            if new.reach == 0 {
                chunks.reached.remove(index);
            } else {
                chunks.reached.insert(index);
            }
            chunks.stirred.pinned.push(index);
            chunks.stirred.reaches.push(old.reach | new.reach);
        }
        if causes == cause::REPINNED {
            return;
        }
        let touched = causes & cause::TOUCHED != 0;
        if touched {
            self.stir_touched(&mut chunks.stirred, index, &old, &new);
        }
        self.relist_member(chunks, index, &old, &new, touched);
        if old.is(is::GUEST) || new.is(is::GUEST) {
            self.relist_guest(chunks, index, &old, &new, cover);
        }
        for (standing, change) in
            [(old, -1), (new, 1)].into_iter().filter(|(standing, _)| standing.is(is::LOCATED))
        {
            self.count(chunks, standing.chunk, change);
            if standing.is(is::BEACON) {
                self.roster.edits.push(standing.chunk, index);
                chunks.beacon_count = chunks.beacon_count.wrapping_add_signed(change as isize);
            }
        }
    }

    fn stir_touched(&mut self, stirred: &mut Stirred, index: u32, old: &Standing, new: &Standing) {
        let inherited = self.nearest_beacons.get(new.parent as usize).copied().unwrap_or(NONE);
        let after = if new.is(is::BEACON) { index } else { inherited };
        let before = std::mem::replace(&mut self.nearest_beacons[index as usize], after);
        // A beacon that spawns or despawns is noticed by the radar itself.
        let radar_notices = !old.is(is::LIVE) || !new.is(is::LIVE);
        for beacon in [before, if after == before { NONE } else { after }] {
            if beacon != NONE && !(beacon == index && radar_notices) {
                stirred.by_beacon.push(beacon, index);
            }
        }
        if new.is(is::LIVE) {
            stirred.all.push(index);
            stirred.touched.insert(index);
            stirred.spawned.extend((!old.is(is::LIVE)).then_some(index));
        }
        match (old.is(is::ANCHOR), new.is(is::ANCHOR)) {
            (false, false) => return,
            (true, false) => self.dead_anchors.push(index),
            (false, true) => self.new_anchors.push((index, ())),
            (true, true) => {}
        }
        stirred.anchors.push(index);
        stirred.grids = true;
    }

    #[inline(always)]
    fn relist_member(
        &mut self,
        chunks: &mut Chunks,
        index: u32,
        old: &Standing,
        new: &Standing,
        touched: bool,
    ) {
        let listing = |standing: &Standing| {
            standing.is_member().then_some((standing.chunk, standing.rank, standing.mask))
        };
        let (before, after) = (listing(old), listing(new));
        if before != after {
            before.inspect(|&(chunk, rank, _)| self.edits.push(chunk, (key(rank, index), None)));
            after.inspect(|&(chunk, rank, mask)| self.edits.push(chunk, (key(rank, index), Some(mask.0))));
        }
        let sites = [before, after].map(|listing| listing.map(|(chunk, ..)| &chunks.sites[chunk as usize]));
        match sites {
            [Some(from), Some(to)] if !touched => chunks.stirred.in_chunks.note_crossing(index, from, to),
            _ => sites[usize::from(before == after)..]
                .iter()
                .flatten()
                .for_each(|site| chunks.stirred.in_chunks.note(index, site)),
        }
    }

    fn relist_guest(
        &mut self,
        chunks: &mut Chunks,
        index: u32,
        old: &Standing,
        new: &Standing,
        cover: Option<Rect>,
    ) {
        let before = match cover {
            Some(cover) => chunks.covers.insert(index, cover),
            None => chunks.covers.remove(&index),
        };
        for (anchor, cover, mask) in [(old.anchor, before, None), (new.anchor, cover, Some(new.mask.0))] {
            let Some([min_x, min_y, max_x, max_y]) = cover else { continue };
            for cell in (min_y..=max_y).flat_map(|y| (min_x..=max_x).map(move |x| [x, y])) {
                let chunk = self.chunk_at(chunks, anchor, cell);
                self.edits.push(chunk, (key(GUEST_RANK, index), mask));
                chunks.stirred.in_chunks.note(index, &chunks.sites[chunk as usize]);
                if mask.is_none() {
                    self.drained.push(chunk);
                }
            }
        }
    }

    pub(super) fn chunk_at(&mut self, chunks: &mut Chunks, anchor: u32, cell: Cell) -> u32 {
        chunks.at(anchor, cell).unwrap_or_else(|| {
            let chunk = chunks.free.pop().unwrap_or_else(|| {
                chunks.spans.push(Default::default());
                chunks.beacons.push(Default::default());
                chunks.sites.len() as u32
            });
            let (spread, spot) =
                (chunks.lattices.spread(anchor), chunks.lattices.insert(anchor, cell, chunk));
            crate::world::put(&mut chunks.sites, chunk, Site { anchor, cell, spot, population: 0 });
            chunks.stirred.grids |= spread != chunks.lattices.spread(anchor);
            chunk
        })
    }
}
