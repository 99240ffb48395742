//! This tick's events, indexed so that a session looks only at those that may concern it.

use purview_soa::Discs;

use super::by_chunk::ByChunk;
use crate::chunks::{Address, Chunk, Chunks, Derived, Extent, Given, Lane, Site, is};
use crate::ids::NONE;
use crate::pose::Pose;
use crate::world::{Emitted, Snapshot, World};
use crate::{Config, EntityKind};

/// How many unused [`DespawnedSource`]s are kept for later ticks.
const SPARE_SOURCES: usize = 1024;

/// The despawned source of an event as it was at the call: a chunk with only it and its ancestors, which a viewer can test
/// like any other.
#[derive(Debug, Default)]
pub(crate) struct DespawnedSource {
    pub chunk: Chunk,
    /// That of the source first, then those of its ancestors.
    pub lineage: Vec<Derived>,
    /// Its map and the pose of its anchor there, if it was located.
    pub anchor: Option<(u32, Pose)>,
}

#[derive(Debug, Default)]
pub(crate) struct EventIndex {
    /// For each event, a disc that a viewer must come near to hear it or to have had its despawned source in view.
    pub discs: Discs,
    /// The events of live sources, by the source's chunk.
    pub by_chunk: ByChunk,
    /// The events of despawned sources, each after its source's index, sorted.
    despawned: Vec<(u32, u32)>,
    /// For each event, its position in `sources`, or `NONE`.
    positions: Vec<u32>,
    sources: Vec<DespawnedSource>,
    lanes: Vec<(f32, Lane)>,
}

impl EventIndex {
    pub(super) fn rebuild(&mut self, world: &World, chunks: &Chunks, config: &Config) {
        self.discs.clear();
        self.sources.truncate(2 * self.despawned.len() + SPARE_SOURCES);
        self.despawned.clear();
        self.positions.clear();
        let live_source = |(event, number): (&Emitted, u32)| Some((world.index(event.source?).ok()?, number));
        self.by_chunk.rebuild(chunks, world.events.list.iter().zip(0..).filter_map(live_source));
        for (number, event) in (0..).zip(world.events.list.iter()) {
            let (mut position, mut radius) = (NONE, if event.must_be_heard() { 0.0 } else { f32::NAN });
            if let Some(source) = event.source.filter(|&source| world.index(source).is_err()) {
                position = self.despawned.len() as u32;
                self.despawned.push((source.index(), number));
                self.rebuild_source(position as usize, world, event, config);
                radius = reach(world, event, config);
            }
            let [x, y, _] = event.emitter.map_or([0.0; 3], |emitter| emitter.position);
            self.discs.push([x, y], radius);
            self.positions.push(position);
        }

        self.despawned.sort_unstable();
    }

    fn rebuild_source(&mut self, position: usize, world: &World, event: &Emitted, config: &Config) {
        let snapshots = world.events.lineage(event);
        if position == self.sources.len() {
            self.sources.push(DespawnedSource::default());
        }
        let DespawnedSource { chunk, lineage, anchor } = &mut self.sources[position];
        let (mut above, mut parent, mut top) = (Derived::DEAD, NONE, &snapshots[0]);
        let mut on_map = (NONE, Pose::IDENTITY);
        *anchor = None;
        lineage.clear();
        self.lanes.clear();

        for snapshot @ &Snapshot { index, kind, position, rotation, ref traits, signal, .. } in
            snapshots.iter().rev()
        {
            let given = Given { index, kind, traits, position, parent, targets: &[] };
            let mut derived = Derived::new(given, &above, config.chunk_size);
            match kind {
                EntityKind::Map => on_map.0 = index,
                EntityKind::Grid => on_map.1 = Pose::new(position, rotation, config.up),
                EntityKind::Plain if derived.is_top_level() => {
                    (top, *anchor) = (snapshot, Some(on_map));
                    chunk.reset(Site { anchor: derived.anchor, cell: derived.cell, ..Site::default() });
                }
                EntityKind::Plain => {}
            }
            if derived.is(is::LOCATED) {
                let (slot, position) = (chunk.allocate(), top.position);
                let parent = if derived.is_top_level() { NONE } else { above.address.slot };
                derived.address = Address { slot, ..Address::default() };
                chunk.fill(index, &derived, parent);

                if derived.has_lane() {
                    self.lanes
                        .push((signal.strongest(), Lane { slot, mask: derived.mask.0, position, signal }));
                } else if derived.is(is::EXTENDED) && !derived.is(is::SENSED) {
                    chunk.extents.push(Extent::new(&derived, position, top.traits.extent, config.chunk_size));
                }
                if world.uses_heights {
                    chunk.heights.get_or_insert_default().set(slot, position[2]);
                }
            }
            lineage.push(derived);
            (above, parent) = (derived, index);
        }
        lineage.reverse();
        if anchor.is_some() {
            chunk.signals.rebuild(&mut self.lanes);
        }
    }

    /// An event's source, if that has despawned.
    #[inline]
    pub fn despawned_source(&self, event: u32) -> Option<&DespawnedSource> {
        self.sources.get(self.positions[event as usize] as usize)
    }

    #[inline]
    pub fn has_despawned_sources(&self) -> bool {
        !self.despawned.is_empty()
    }

    /// The events of an entity that has despawned.
    #[inline]
    pub fn of_despawned(&self, index: u32) -> impl Iterator<Item = u32> {
        let from = &self.despawned[self.despawned.partition_point(|&(source, _)| source < index)..];
        from.iter().take_while(move |&&(source, _)| source == index).map(|&(_, event)| event)
    }
}

/// How far beyond a viewer's own reach a despawned source could be, and have been wanted.
fn reach(world: &World, event: &Emitted, config: &Config) -> f32 {
    let lineage = world.events.lineage(event);
    let is_pinned = lineage.iter().any(|snapshot| !world.events.pins(snapshot).is_empty());
    if is_pinned || !config.culling || lineage[0].kind != EntityKind::Plain {
        return f32::INFINITY;
    }
    // A square takes in whole chunks, and so does an extent. Both may lie diagonally, on a tilted grid in three dimensions.
    let extent = lineage.iter().map(|snapshot| snapshot.traits.extent).fold(0.0, f32::max);
    (extent + 2.0 * config.chunk_size) * if world.uses_heights { 1.8 } else { 1.5 }
}
