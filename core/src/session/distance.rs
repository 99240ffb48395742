//! Sorts a session's chunks into the bands of distance that the rates give.
//!
//! A band rests on where the viewers stand and on the present entities. Whether a chunk exists plays no part, since a hidden
//! entity could be all that is in it.

use bumpalo::Bump;
use purview_soa::{kernels, ones};

use super::context::Context;
use super::rows::Rows;
use crate::chunks::{Chunk, PageKey, is};
use crate::geometry::Point;
use crate::ids::NONE;
use crate::interest::{Interest, Scene};
use crate::workers::List;
use crate::{EntityKind, limits};

/// For each of the rates, the chunks of a page that are beyond its distance. A chunk's band is the number of those that it is in.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bands([u64; limits::RATES]);

impl Bands {
    #[inline]
    pub fn of(&self, position: usize) -> usize {
        self.0.iter().take_while(|&beyond| beyond >> position & 1 != 0).count()
    }

    #[inline]
    pub fn chunks(&self, band: usize) -> u64 {
        band.checked_sub(1).map_or(u64::MAX, |before| self.0[before]) & !self.0.get(band).unwrap_or(&0)
    }

    fn copy_from(&mut self, other: &Self, chunks: u64) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = *own & !chunks | other & chunks);
    }
}

/// Where a session's viewers stand, and those of its groups.
pub(super) struct Viewpoints<'a> {
    scene: Scene<'a>,
    interest: &'a Interest,
    /// Each with its map.
    places: List<'a, (u32, Point)>,
}

impl<'a> Viewpoints<'a> {
    #[inline]
    pub fn new(context: &Context<'a>, interest: &'a Interest, arena: &'a Bump) -> Self {
        let mut places = List::from_iter_in(interest.viewers.iter().filter_map(|viewer| viewer.place), arena);
        interest.identity.groups.iter().for_each(|&group| places.extend(&context.groups.get(group).places));
        Self { scene: context.scene, interest, places }
    }

    /// The bands of each of a session's pages.
    pub fn assign(&self, rows: &Rows) -> List<'a, Bands> {
        let mut pages = List::with_capacity_in(rows.pages.len(), self.places.bump());
        let (chunks, mut points) = (self.scene.chunks, List::new_in(self.places.bump()));
        for on_anchor in rows.pages.chunk_by(|a, b| a.set.key.anchor == b.set.key.anchor) {
            // Anchors and null space are at no distance.
            if on_anchor[0].set.key.anchor == NONE {
                pages.extend(on_anchor.iter().map(|_| Bands::default()));
                continue;
            }
            self.list_points(on_anchor[0].set.key.anchor, &mut points);
            for page in on_anchor {
                let mut bands = self.bands(page.set.key, &points, 1.0);
                for at in page.subscriptions(if chunks.flags & is::WEIGHTED == 0 { 0 } else { u64::MAX }) {
                    let subscription = rows.list[at];
                    let importance =
                        self.importance(chunks.get(subscription.chunk), &rows.held[subscription.words()]);
                    if importance != 1.0 {
                        bands.copy_from(&self.bands(page.set.key, &points, importance), subscription.bit());
                    }
                }
                pages.push(bands);
            }
        }
        if !self.scene.config.culling {
            pages.fill(Bands::default());
        } else if rows.pages.iter().zip(&pages).any(|(page, bands)| page.pinned & !bands.chunks(0) != 0) {
            for row in self.interest.pins.roots.forced().filter_map(|index| rows.of(chunks, index)) {
                let subscription = rows.list[row.subscription as usize];
                pages[subscription.page()].copy_from(&Bands::default(), subscription.bit());
            }
        }
        pages
    }

    /// Lists the viewers on an anchor's map, in the anchor's coordinates.
    fn list_points(&self, anchor: u32, points: &mut List<'_, Point>) {
        let world = self.scene.world;
        let grid = (world.kinds[anchor as usize] == EntityKind::Grid).then(|| world.pose(anchor));
        let map = grid.map_or(anchor, |_| world.tree.parent(anchor));
        let on_map = self.places.iter().filter(|&&(other, _)| other == map);
        points.clear();
        points.extend(on_map.map(|&(_, point)| grid.map_or(point, |grid| grid.inward(point))));
    }

    /// Distances are along the ground, to the nearest point of a chunk.
    #[inline]
    fn bands(&self, key: PageKey, points: &[Point], importance: f32) -> Bands {
        let (config, mut bands) = (self.scene.config, Bands::default());
        bands.0[..config.rates.len()].fill(u64::MAX);
        for &[x, y, _] in points {
            let gaps = kernels::squared_gaps(key.cell(0), config.chunk_size, [x, y]);
            for (beyond, &(distance, _)) in bands.0.iter_mut().zip(&config.rates).rev() {
                match kernels::cells_within(&gaps, distance * importance) {
                    0 => break,
                    within => *beyond &= !within,
                }
            }
        }
        bands
    }

    /// That of the most important of a chunk's present entities.
    fn importance(&self, chunk: &Chunk, present: &[u64]) -> f32 {
        let mut most = 0.0f32;
        for (at, (word, &present)) in
            chunk.words.iter().zip(present).enumerate().take_while(|_| chunk.may_have(is::WEIGHTED))
        {
            let weighted = word.important | word.unimportant;
            let of = |bit: usize| self.scene.world.importance[chunk.members[at * 64 + bit].index() as usize];
            most = ones(present & weighted)
                .map(of)
                .fold(most, f32::max)
                .max(f32::from(present & !weighted != 0));
        }
        if most == 0.0 { 1.0 } else { most }
    }
}
