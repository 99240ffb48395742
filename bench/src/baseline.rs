//! The classic per-entity pass, on one thread.
//!
//! For each session it visits what was in the acknowledged frame, what is in view, and what was in view a tick ago, and
//! it keeps a record for every pair of session and entity. It is given every advantage that does not change its kind:
//! dense tables, positions encoded once, no allocation, leaves sent once, and no masks, hierarchy, budgets or loss.

use crate::{
    Error, Options, Result, Workload, World,
    axes::{Axes, cell},
    sim::ack_delay,
    workload::Kinds,
};
use purview::{Component, Entity, EntityKind};
use std::{
    hint::black_box,
    time::{Duration, Instant},
};

/// How many ticks' lists of entities are kept; more than any ack is late.
const HISTORY: usize = 8;
const MAX_PAIRS: usize = 1 << 28;
const STEPS_PER_METRE: f32 = 256.0;
/// The tier of a top-level entity with no flags.
const TIER: usize = 2;

/// The classic pass over `field`, `still`, `swarm` or `crowd`, fed the same changes as the engine would be.
pub struct Baseline {
    /// Decides the moves. Its server is never ticked.
    workload: Workload,
    world: Lattice,
    sessions: Vec<Session>,
    tick: u32,
}

struct Lattice {
    axes: Axes,
    chunk_size: f32,
    half_view: f32,
    /// In chunks.
    width: i32,
    chunks: Vec<Vec<u32>>,
    /// This and the next two are by entity slot.
    records: Vec<Record>,
    states: Vec<[u8; 16]>,
    entities: Vec<Entity>,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// The slot and the rounded position, as they travel.
    encoded: u64,
    changed: u32,
    chunk: u32,
}

/// The ticks at which something last happened between one session and one entity, or 0 for never.
#[derive(Clone, Copy, Default)]
struct Pair {
    seen: u32,
    entered: u32,
    acknowledged: u32,
}

struct Session {
    viewer: Entity,
    eye: [f32; 2],
    ack_delay: u32,
    pairs: Vec<Pair>,
    /// The slots that were in view at recent ticks.
    views: [Vec<u32>; HISTORY],
    /// The chunks in view, each after its squared distance.
    chunks: Vec<(u32, u32)>,
    frame: Vec<u8>,
}

impl Baseline {
    /// Builds the same world, with the same players, as a [`Sim`](crate::Sim) of so many clients.
    pub fn new(world: &World, options: &Options, clients: usize) -> Result<Self> {
        if !matches!(world, World::Field | World::Still | World::Swarm | World::Crowd) {
            return Err(Error::input(world.name(), "the baseline runs only field, still, swarm and crowd"));
        }
        let mut workload = Workload::new(world, options)?;
        if clients.saturating_mul(workload.entities().saturating_add(clients)) > MAX_PAIRS {
            let cause = format!("the baseline holds at most {MAX_PAIRS} pairs of client and entity");
            return Err(Error::input(world.name(), cause));
        }
        (0..clients).try_for_each(|_| workload.join().map(drop))?;
        let lattice = Lattice::new(&workload, Kinds::register()?.1.state, world.side(workload.entities()));

        let mut sessions = Vec::new();
        for (index, (viewer, _)) in
            workload.server().sessions().filter_map(|session| session.own()).enumerate()
        {
            let (eye, _) = lattice.axes.split(workload.server().entity(viewer)?.position());
            let (ack_delay, pairs) = (ack_delay(index) as u32, vec![Pair::default(); lattice.records.len()]);
            let (views, chunks, frame) = Default::default();
            sessions.push(Session { viewer, eye, ack_delay, pairs, views, chunks, frame });
        }
        Ok(Self { workload, world: lattice, sessions, tick: 0 })
    }

    /// Runs one tick, and returns how long it took to write the moves and make the frames.
    pub fn tick(&mut self) -> Result<Duration> {
        self.workload.plan()?;
        self.tick += 1;
        // The players hold the last slots, in the order of their sessions.
        let first_viewer = self.sessions.first().map_or(u32::MAX, |session| session.viewer.index());

        let start = Instant::now();
        for (entity, position) in self.workload.moves() {
            let (place, _) = self.world.axes.split(position);
            self.world.place(entity.index(), place, self.tick);
            if let Some(seat) = entity.index().checked_sub(first_viewer) {
                self.sessions[seat as usize].eye = place;
            }
        }
        for session in &mut self.sessions {
            session.take_ack(self.tick);
            session.make_frame(&self.world, self.tick);
            black_box(&session.frame);
        }
        Ok(start.elapsed())
    }

    /// What each client had in view at the last tick, the map aside.
    pub fn views(&self) -> impl Iterator<Item = impl Iterator<Item = Entity>> {
        let views = self.sessions.iter().map(|session| &session.views[self.tick as usize % HISTORY]);
        views.map(|view| view.iter().map(|&slot| self.world.entities[slot as usize]))
    }
}

impl Lattice {
    fn new(workload: &Workload, state: Component<[u8; 16]>, side: f32) -> Self {
        let (server, config) = (workload.server(), workload.server().config());
        let width = (side / config.chunk_size) as i32 + 1;
        let mut lattice = Self {
            axes: Axes::of(config),
            chunk_size: config.chunk_size,
            half_view: config.tier_ranges[TIER] / 2.0,
            width,
            chunks: vec![Vec::new(); (width as usize).pow(2)],
            records: Vec::new(),
            states: Vec::new(),
            entities: Vec::new(),
        };
        // Nothing has despawned, so the entities fill their slots without a gap.
        for entity in server.entities() {
            let (slot, (place, _)) = (entity.id().index(), lattice.axes.split(entity.position()));
            let record = lattice.record(slot, place, 0);
            if entity.kind() == EntityKind::Plain {
                lattice.chunks[record.chunk as usize].push(slot);
            }
            lattice.records.push(record);
            lattice.states.push(entity.get(state).unwrap_or_default());
            lattice.entities.push(entity.id());
        }
        lattice
    }

    fn record(&self, slot: u32, place: [f32; 2], changed: u32) -> Record {
        let [x, y] = place.map(|coordinate| (coordinate * STEPS_PER_METRE + 0.5) as u64);
        let [column, row] = place.map(|coordinate| (coordinate / self.chunk_size) as i32);
        Record {
            encoded: u64::from(slot) | x << 24 | y << 43,
            changed,
            chunk: (row * self.width + column) as u32,
        }
    }

    fn place(&mut self, slot: u32, place: [f32; 2], tick: u32) {
        let record = self.record(slot, place, tick);
        let before = std::mem::replace(&mut self.records[slot as usize], record);
        if before.chunk != record.chunk {
            self.chunks[before.chunk as usize].retain(|&other| other != slot);
            let chunk = &mut self.chunks[record.chunk as usize];
            chunk.insert(chunk.partition_point(|&other| other < slot), slot);
        }
    }

    /// Lists the chunks in the square round `eye`, nearest first.
    fn chunks_near(&self, eye: [f32; 2], chunks: &mut Vec<(u32, u32)>) {
        let corner =
            |reach: f32| cell(eye.map(|v| v + reach), self.chunk_size).map(|v| v.clamp(0, self.width - 1));
        let (least, greatest) = (corner(-self.half_view), corner(self.half_view));
        let squared = |index: i32, from: f32| ((index as f32 + 0.5) * self.chunk_size - from).powi(2);
        chunks.clear();
        for row in least[1]..=greatest[1] {
            for column in least[0]..=greatest[0] {
                let distance = squared(column, eye[0]) + squared(row, eye[1]);
                chunks.push((distance.to_bits(), (row * self.width + column) as u32));
            }
        }
        chunks.sort_unstable();
    }
}

impl Session {
    const WHOLE: u64 = 1 << 62;
    const LEFT: u32 = 1 << 31;

    fn acknowledged(&self, tick: u32) -> u32 {
        tick.saturating_sub(self.ack_delay)
    }

    fn take_ack(&mut self, tick: u32) {
        let acknowledged = self.acknowledged(tick);
        for &slot in &self.views[acknowledged as usize % HISTORY] {
            self.pairs[slot as usize].acknowledged = acknowledged;
        }
    }

    fn make_frame(&mut self, world: &Lattice, tick: u32) {
        let acknowledged = self.acknowledged(tick);
        let mut view = std::mem::take(&mut self.views[tick as usize % HISTORY]);
        view.clear();
        world.chunks_near(self.eye, &mut self.chunks);
        self.chunks.iter().for_each(|&(_, chunk)| view.extend_from_slice(&world.chunks[chunk as usize]));

        self.frame.clear();
        for &slot in &view {
            let (pair, record) = (&mut self.pairs[slot as usize], &world.records[slot as usize]);
            if pair.seen + 1 != tick {
                pair.entered = tick;
            }
            pair.seen = tick;
            if pair.acknowledged == 0 {
                self.frame.extend_from_slice(&(record.encoded | Self::WHOLE).to_le_bytes());
                self.frame.extend_from_slice(&world.states[slot as usize]);
            } else if pair.entered.max(record.changed) > acknowledged {
                self.frame.extend_from_slice(&record.encoded.to_le_bytes());
            }
        }
        for &slot in &self.views[(tick as usize - 1) % HISTORY] {
            if self.pairs[slot as usize].seen != tick {
                self.frame.extend_from_slice(&(slot | Self::LEFT).to_le_bytes());
            }
        }
        self.views[tick as usize % HISTORY] = view;
    }
}
