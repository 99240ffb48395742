//! A steady tick does not call the allocator. This is the only test here, because the count is the whole process's.
//!
//! Buffers grow whenever a tick is busier than any before it, which in a random world goes on happening, ever more
//! rarely. So this world runs in a cycle: once it has been round a few times, no tick has an excuse.

use fastrand::Rng;
use purview::{
    Ack, Audience, Component, Config, Delivery, Entity, EventKind, Place, Result, Schema, Server, Session,
    Signal, Viewer,
};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use std::{alloc::System, f32::consts::TAU};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const CYCLE_TICKS: u64 = 60;
const MOST_CYCLES: usize = 40;
const STEADY_CYCLES: usize = 4;
/// Enough for the engine to share them among threads.
const CLIENTS: usize = 10;

/// Players and things go round in circles, across chunks and in and out of view, on a map and on a turning grid.
struct Carousel {
    server: Server,
    health: Component<u64>,
    speech: EventKind,
    shot: EventKind,
    grid: Entity,
    /// Each with the centre of its circle. The players come first.
    riders: Vec<(Entity, [f32; 2])>,
    parcel: Entity,
    spark: Entity,
    /// Each with the tick at which it arrives.
    acks: Vec<(u64, Session, Ack)>,
}

impl Carousel {
    fn new(mut config: Config, frame_bytes: u32) -> Result<Self> {
        let mut schema = Schema::new();
        let health = schema.component("health", Audience::Everyone)?;
        let speech = schema.event("speech", Delivery::Reliable, 1.0)?;
        let shot = schema.event("shot", Delivery::Unreliable, 0.5)?;
        (config.compress_above, config.frame_bytes) = (100, frame_bytes);
        let mut server = Server::new(config, schema)?;
        let map = server.spawn_map()?;
        let (grid, team) = (server.spawn_grid(map, [10.0, 0.0])?, server.create_group()?);
        (0..12).try_for_each(|y| server.set_opaque(grid, [3, y], true))?;

        let (mut rng, mut riders) = (Rng::with_seed(1), Vec::new());
        for index in 0..1_000 {
            let centre = [(); 2].map(|()| rng.f32() * 60.0 - 30.0);
            let entity = server.spawn(if rng.bool() { map } else { grid }, centre)?;
            server.set(entity, health, &0)?;
            server.set_signal(entity, (index % 3 == 0).then_some(Signal::sight(15.0)))?;
            match index {
                ..CLIENTS => {
                    let session = server.connect()?;
                    server.possess(session, entity, Viewer::default())?;
                    server.join(session, team)?;
                }
                10..13 => server.add_group_viewer(team, entity, Viewer::default().with_scale(0.3))?,
                20..23 => server.add_watcher(entity, Viewer::default())?,
                _ => {}
            }
            riders.extend((index < 200).then_some((entity, centre)));
        }
        let (parcel, spark) = (server.spawn_in_null_space()?, server.spawn_in_null_space()?);
        Ok(Self {
            server,
            health,
            speech,
            shot,
            grid,
            riders,
            parcel,
            spark,
            acks: Vec::with_capacity(8 * CLIENTS),
        })
    }

    fn tick(&mut self) -> Result<()> {
        let server = &mut self.server;
        let now = server.last_tick().0;
        let (phase, (player, _)) = (now % CYCLE_TICKS, self.riders[now as usize % CLIENTS]);
        let angle = TAU * phase as f32 / CYCLE_TICKS as f32;
        for (index, &(entity, [x, y])) in self.riders.iter().enumerate() {
            let (sin, cos) = (angle + index as f32).sin_cos();
            server.set_position(entity, [x + 6.0 * cos, y + 6.0 * sin])?;
        }
        server.set_rotation(self.grid, 0.2 * angle.sin())?;
        server.set(player, self.health, &phase)?;
        server.set_parent(self.parcel, Some(player), [0.0; 2])?;
        server.despawn(self.spark)?;
        self.spark = server.spawn(player, [0.0; 2])?;
        server.emit(player, self.speech, b"hello")?;
        server.emit_at(Place::new(self.grid, [0.0; 2], Signal::sight(50.0)), self.shot, b"bang")?;

        for (_, session, ack) in self.acks.extract_if(.., |(due, ..)| *due <= now) {
            server.receive(session, &ack).unwrap();
        }
        let acks = (1..)
            .zip(server.tick())
            .map(|(delay, (session, frame))| (now + delay, session, Ack::of(frame).unwrap()));
        self.acks.extend(acks);
        Ok(())
    }

    fn allocations_in_a_cycle(&mut self) -> usize {
        let (region, mut entered) = (Region::new(ALLOCATOR), 0);
        for _ in 0..CYCLE_TICKS {
            self.tick().unwrap();
            entered += self.server.stats().entered;
        }
        assert!(entered > 1_000, "only {entered} entities entered a view");
        region.change().allocations + region.change().reallocations
    }
}

#[test]
fn a_steady_tick_allocates_nothing() {
    let mut with_rates = Config::station();
    with_rates.rates = vec![(4.0, 3), (10.0, 6)];
    let configs = [Config::default(), Config::station(), with_rates];
    let runs = configs.iter().flat_map(|config| [(config, 1, 0), (config, 2, 0), (config, 1, 1_000)]);
    for (config, threads, frame_bytes) in runs {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut carousel = Carousel::new(config.clone(), frame_bytes).unwrap();
        // Hash seeds and the scheduler decide when the last buffer grows, so there is no fixed time to settle.
        // But whatever a tick allocated by habit, it would allocate in every cycle.
        let mut counts = Vec::new();
        while !counts.ends_with(&[0; STEADY_CYCLES]) {
            assert!(
                counts.len() < MOST_CYCLES,
                "{threads} threads, {:?}: {counts:?}",
                carousel.server.config()
            );
            counts.push(pool.install(|| carousel.allocations_in_a_cycle()));
        }
        assert!(counts[0] > 0, "the allocator is not being counted");
    }
}
