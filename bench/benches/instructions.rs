//! Instruction counts of the kernels and of small ticks. `.ci/bench` holds them to `instructions.txt`.

#![expect(missing_docs, reason = "iai-callgrind's macros make public items")]

mod cases;
mod columns;

use cases::Case;
use columns::Columns;
use iai_callgrind::{Callgrind, LibraryBenchmarkConfig, library_benchmark, library_benchmark_group, main};
use purview::{Ack, Hooks, Session};
use purview_bench::{Options, Result, WARM_UP_TICKS, Workload, World};
use purview_soa::kernels;
use std::hint::black_box;

const ENTITIES: usize = 5_000;
const CLIENTS: usize = 25;
const TICKS: usize = 30;

#[library_benchmark]
#[bench::square(&Columns::new(), |c| c.square(kernels::square))]
#[bench::rounded(&Columns::new(), |c| c.rounded(kernels::rounded))]
#[bench::scaled(&Columns::new(), |c| c.scaled(kernels::scaled))]
#[bench::cells_in(&Columns::new(), |c| c.cells_in(kernels::cells_in))]
#[bench::discs_near(&Columns::new(), |c| c.discs_near(kernels::discs_near))]
#[bench::masks_passed(&Columns::new(), |c| c.masks_passed(kernels::masks_passed))]
#[bench::sensed(&Columns::new(), |c| c.sensed(kernels::sensed))]
fn kernel(columns: &Columns, sweep: fn(&Columns) -> i64) -> i64 {
    black_box(sweep(black_box(columns)))
}

/// Runs ticks whose frames are all acknowledged at once.
fn run(workload: &mut Workload, ticks: usize) -> Result<()> {
    let mut acks: Vec<(Session, Ack)> = Vec::with_capacity(CLIENTS);
    for _ in 0..ticks {
        for (session, frame) in workload.step(Hooks::new())? {
            acks.push((session, Ack::of(frame)?));
        }
        acks.drain(..).try_for_each(|(session, ack)| workload.server_mut().receive(session, &ack))?;
    }
    Ok(())
}

/// Callgrind counts only the calling thread.
fn use_only_this_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("each benchmark has a process of its own");
}

fn warmed_up(world: World) -> Workload {
    use_only_this_thread();
    let build = || -> Result<Workload> {
        let mut workload =
            Workload::new(&world, &Options { entities: Some(ENTITIES), ..Options::default() })?;
        (0..CLIENTS).try_for_each(|_| workload.join().map(drop))?;
        run(&mut workload, WARM_UP_TICKS).map(|()| workload)
    };
    build().expect("the world could not be built")
}

#[library_benchmark(setup = warmed_up)]
#[bench::field(World::Field)]
#[bench::swarm(World::Swarm)]
#[bench::fleet(World::Fleet)]
#[bench::frontier(World::Frontier)]
#[bench::fog(World::Fog)]
#[bench::station(World::Station)]
fn ticks(mut workload: Workload) -> Workload {
    run(&mut workload, TICKS).expect("a tick failed");
    // Returned, so that dropping it is not counted.
    workload
}

fn prepared(build: fn() -> Result<Case>) -> Case {
    use_only_this_thread();
    build().expect("the game could not be built")
}

/// Only instructions are compared, and simulating the caches would make the warm-ups several times as long.
fn without_caches() -> LibraryBenchmarkConfig {
    LibraryBenchmarkConfig::default().tool(Callgrind::with_args(["--cache-sim=no"])).clone()
}

#[library_benchmark(setup = prepared, config = without_caches())]
#[bench::turning(|| Case::field(cases::TURNING))]
#[bench::writes(|| Case::field(cases::WRITES))]
#[bench::straggler(|| Case::field(cases::STRAGGLER))]
#[bench::late(|| Case::field(cases::LATE))]
#[bench::shots(|| Case::field(cases::SHOTS))]
#[bench::cameras(|| Case::field(cases::CAMERAS))]
#[bench::parties(|| Case::field(cases::PARTIES))]
#[bench::margin(|| Case::field(cases::MARGIN))]
#[bench::remasks(|| Case::field(cases::REMASKS))]
#[bench::huddle(|| Case::field(cases::HUDDLE))]
#[bench::restart(Case::restart)]
#[bench::realm(Case::realm)]
#[bench::open_world(Case::open_world)]
#[bench::battle(Case::battle)]
#[bench::skies(Case::skies)]
fn case(mut case: Case) -> Case {
    case.run().expect("a tick failed");
    case
}

library_benchmark_group!(name = counts; benchmarks = kernel, ticks, case);
main!(library_benchmark_groups = counts);
