//! Frames of the whole world, which hide nothing and are never acknowledged. Each builds on the one before.

use purview_soa::BitSet;

use super::Server;
use crate::access::Access;
use crate::log::{Encoder, Pick};
use crate::wire::{self, Basis, Envelope, Format, Hello, Preamble, Protocol, write};
use crate::world::World;
use crate::{Delivery, Entity, Schema, Tick};

/// What one tick did to the whole world, with every secret. See [`Server::start_world_frames`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WorldFrame<'a> {
    /// A frame of protocol 2, whichever protocol the sessions have.
    pub bytes: &'a [u8],
    /// Whether it holds everything, and so builds on no earlier frame.
    pub is_whole: bool,
    /// The entities that it brings: those that have spawned, or all if it is whole.
    pub entered: &'a [Entity],
    /// The entities that have despawned since the frame before it.
    pub despawned: &'a [Entity],
}

#[derive(Debug, Default)]
pub(super) struct WorldFrames {
    is_on: bool,
    is_whole_due: bool,
    is_whole: bool,
    epoch: u64,
    next_event: u64,
    /// Empty if the last tick made none.
    bytes: Vec<u8>,
    entered: Vec<Entity>,
    despawned: Vec<Entity>,
    changed: BitSet,
    targets: Vec<u32>,
}

/// Frames of the whole world, for replays and other tools. Never send one to a player.
impl Server {
    /// Has each tick from the next on make a [`world_frame`](Self::world_frame). The first holds every entity, component and link,
    /// and later ones hold what has changed, with every event. Each call makes the next frame a whole one again.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let hand = schema.bytes_component("hand", Audience::Owner)?;
    /// let mut server = Server::new(Config::default(), schema.clone())?;
    /// let seat = server.spawn_in_null_space()?;
    /// server.set_bytes(seat, hand, b"two aces")?;
    ///
    /// server.start_world_frames();
    /// server.tick();
    ///
    /// let mut replica = Replica::new(schema);
    /// replica.apply(server.world_frame().unwrap().bytes)?;
    /// assert_eq!(replica.get(seat).unwrap().bytes(hand), Some(&b"two aces"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn start_world_frames(&mut self) {
        (self.world_frames.is_on, self.world_frames.is_whole_due) = (true, true);
    }

    /// Makes no more of them.
    pub fn stop_world_frames(&mut self) {
        let WorldFrames { epoch, next_event, .. } = self.world_frames;
        self.world_frames = WorldFrames { epoch, next_event, ..WorldFrames::default() };
    }

    /// The last tick's frame of the whole world, if it made one. A replica needs each of them, in order.
    pub fn world_frame(&self) -> Option<WorldFrame<'_>> {
        let WorldFrames { bytes, is_whole, entered, despawned, .. } = &self.world_frames;
        (!bytes.is_empty()).then_some(WorldFrame { bytes, is_whole: *is_whole, entered, despawned })
    }

    #[inline]
    pub(super) fn make_world_frame(&mut self, tick: Tick) {
        if self.world_frames.is_on {
            let Self { world, log, schema, config, .. } = self;
            let encoder = log.encoder(world, schema, Format::second(config));
            self.world_frames.make(&encoder, &self.chunks.changes.spawned, tick);
        }
    }
}

impl WorldFrames {
    #[inline(never)]
    fn make(&mut self, encoder: &Encoder<'_>, spawned: &[u32], tick: Tick) {
        let world = encoder.world;
        // When the stamps start again, no earlier one can be a baseline.
        self.is_whole = std::mem::take(&mut self.is_whole_due) || world.now == 1;
        self.begin(encoder, tick);
        self.entered.clear();
        self.despawned.clear();
        if self.is_whole {
            self.entered.extend(world.slots.iter().map(|index| world.entity(index)));
        } else {
            self.entered.extend(spawned.iter().map(|&index| world.entity(index)));
            self.despawned.extend(world.slots.removed().iter().map(|&index| world.entity(index)));
        }

        write::despawns(&mut self.bytes, self.despawned.iter().copied());
        for entity in &self.entered {
            encoder.entry(&mut self.bytes, entity.index(), 0, Access::EVERYTHING);
        }
        if self.is_whole {
            let holders = world.slots.iter().filter(|&index| world.links.of(index).is_some());
            self.write_links(world, encoder.schema, holders);
        } else {
            self.write_updates(encoder);
            self.write_links(world, encoder.schema, world.dirty.links.iter());
        }
        self.write_events(world);
        wire::seal(&mut self.bytes, 0);
    }

    fn begin(&mut self, &Encoder { world, schema, format, .. }: &Encoder<'_>, tick: Tick) {
        if self.is_whole || self.bytes.capacity() > 16 * self.bytes.len() + (1 << 16) {
            self.bytes = Vec::new();
        }
        self.bytes.clear();
        self.epoch += u64::from(self.is_whole);
        Envelope::begin(&mut self.bytes, format, Some(0), self.epoch, tick);
        let description = self.is_whole.then(|| wire::describe(schema, Protocol::Two));
        let hello = |schema| Hello {
            schema,
            format,
            up: world.up,
            reports_senses: false,
            first_event: self.next_event,
        };
        let basis = description.as_deref().map(hello).map_or(Basis::Age(1), Basis::Nothing);
        Preamble { basis, note: &[] }.write(&mut self.bytes);
    }

    fn write_updates(&mut self, encoder: &Encoder<'_>) {
        let World { dirty, now, .. } = encoder.world;
        for set in [&dirty.moved, &dirty.written, &dirty.secrets, &dirty.edited] {
            self.changed.add(set, |_| u64::MAX);
        }
        self.entered.iter().for_each(|entity| _ = self.changed.remove(entity.index()));
        for index in self.changed.iter() {
            let pick = Pick { index, baseline: now - 1, access: Access::EVERYTHING, stepped: false };
            encoder.update(&mut self.bytes, pick);
        }
        self.changed.clear();
    }

    /// The world does not note which kind has changed, so each holder has all of them written.
    fn write_links(&mut self, world: &World, schema: &Schema, holders: impl Iterator<Item = u32>) {
        for holder in holders {
            for ((kind, _), _) in
                schema.components().zip(&schema.components).filter(|(_, info)| info.holds_links)
            {
                self.targets.clear();
                self.targets.extend(world.links.get(holder, kind).iter().map(|target| target.index()));
                write::links(&mut self.bytes, holder, kind, &self.targets);
            }
        }
    }

    fn write_events(&mut self, world: &World) {
        let with = |delivery| world.events.list.iter().filter(move |event| event.delivery == delivery);
        write::sequence(&mut self.bytes, self.next_event);
        self.next_event += with(Delivery::Reliable).count() as u64;
        for event in with(Delivery::Reliable).chain(with(Delivery::Unreliable)) {
            self.bytes.extend_from_slice(world.events.encoded(event));
        }
    }
}
