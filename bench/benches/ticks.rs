//! The time of a tick at full size, on one thread: each workload, each stage, the baseline, and watchers.
//!
//! A world is built only if its benchmark is chosen, and only the server's share of a tick is counted.

use criterion::{BenchmarkGroup, Criterion, SamplingMode, measurement::WallTime};
use purview::{Sense, Stage, Viewer};
use purview_bench::{Baseline, Clients, Options, Result, Sim, WARM_UP_TICKS, Workload, World};
use std::time::Duration;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

const STAGES: [Stage; 6] =
    [Stage::Acks, Stage::Chunks, Stage::Changes, Stage::SharedSight, Stage::Sessions, Stage::Finish];

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> Group<'a> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat).sample_size(30);
    group
}

fn measure<T>(
    group: &mut Group,
    name: &str,
    build: impl Fn() -> Result<T>,
    tick: impl Fn(&mut T) -> Result<Duration>,
) {
    let run = |subject: &mut T, ticks: u64| (0..ticks).map(|_| tick(subject).expect("a tick failed")).sum();
    let mut subject = None;
    group.bench_function(name, |bencher| {
        let subject = subject.get_or_insert_with(|| {
            let mut subject = build().expect("the world could not be built");
            run(&mut subject, WARM_UP_TICKS as u64);
            subject
        });
        bencher.iter_custom(|ticks| run(subject, ticks));
    });
}

/// A world with so many clients, and with watchers of 30 m on its first entities.
fn sim(world: &World, clients: usize, watchers: usize) -> Result<Sim> {
    let mut workload = Workload::new(world, &Options::default())?;
    let server = workload.server_mut();
    let things = server.entities().filter(|entity| entity.parent().is_some()).map(|entity| entity.id());
    for entity in Vec::from_iter(things.take(watchers)) {
        server.add_watcher(entity, Viewer::default().with_sense(Sense::SIGHT, 30.0))?;
    }
    Sim::new(workload, Clients { count: clients, loss: world.loss(), ..Clients::default() })
}

fn whole_tick(sim: &mut Sim) -> Result<Duration> {
    Ok(sim.tick()?.total)
}

fn workloads(group: &mut Group) {
    for world in World::generated() {
        measure(group, world.name(), || sim(&world, world.clients(), 0), whole_tick);
    }
}

fn stages(group: &mut Group) {
    for name in ["writes", "receive"].into_iter().chain(STAGES.map(Stage::name)) {
        // Only `fog` has any shared sight.
        let world = if name == Stage::SharedSight.name() { World::Fog } else { World::Field };
        let stage = |sim: &mut Sim| {
            Ok(sim.tick()?.stages.iter().filter(|part| part.0 == name).map(|part| part.1).sum())
        };
        measure(group, name, || sim(&world, world.clients(), 0), stage);
    }
}

fn baselines(group: &mut Group) {
    for world in [World::Field, World::Still, World::Swarm, World::Crowd] {
        measure(
            group,
            world.name(),
            || Baseline::new(&world, &Options::default(), world.clients()),
            Baseline::tick,
        );
    }
}

/// What watchers add to `frontier` is the third less the second; what its clients cost, the second less the first.
fn watchers(group: &mut Group) {
    for (name, clients, watchers) in
        [("nobody", 0, 0), ("clients", 500, 0), ("clients_and_watchers", 500, 10_000)]
    {
        measure(group, name, || sim(&World::Frontier, clients, watchers), whole_tick);
    }
}

fn main() -> Result<(), rayon::ThreadPoolBuildError> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let mut criterion = Criterion::default().configure_from_args();
    workloads(&mut group(&mut criterion, "workload"));
    stages(&mut group(&mut criterion, "stage"));
    baselines(&mut group(&mut criterion, "baseline"));
    watchers(&mut group(&mut criterion, "watchers"));
    criterion.final_summary();
    Ok(())
}
