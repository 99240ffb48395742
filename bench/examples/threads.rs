//! Measures how much faster two threads run `realm` than one:
//!
//! ```text
//! cargo run --release --example threads
//! ```
//!
//! Two copies of the workload take short turns, so that both meet the same noise. A virtual machine's two processors may be two
//! cores in one second and halves of one core in the next, so pure arithmetic is timed beside each turn, to tell which.

use purview_bench::{Clients, Options, Percentiles, Sim, WARM_UP_TICKS, Workload, World};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::{error::Error, hint::black_box, time::Instant};

const RUNS: usize = 5;
const TURNS: usize = 20;
const TICKS_PER_TURN: usize = 15;

/// Arithmetic gains about 2 on two cores and about 1 on one.
const TWO_CORES: f64 = 1.5;

/// How many times faster two threads were than one, in one turn.
struct Gain {
    engine: f64,
    /// The lesser of those before and after it.
    arithmetic: f64,
}

struct Runner {
    pool: ThreadPool,
    sim: Sim,
}

impl Runner {
    fn new(threads: usize) -> Result<Self, Box<dyn Error>> {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build()?;
        let clients = Clients { count: World::Realm.clients(), ..Clients::default() };
        let sim = pool.install(|| Sim::new(Workload::new(&World::Realm, &Options::default())?, clients))?;
        let mut runner = Self { pool, sim };
        runner.median_tick(WARM_UP_TICKS)?;
        Ok(runner)
    }

    fn median_tick(&mut self, ticks: usize) -> purview_bench::Result<f64> {
        self.pool.install(|| {
            let times: Result<Vec<_>, _> =
                (0..ticks).map(|_| self.sim.tick().map(|time| time.total)).collect();
            Ok(Percentiles::of(&times?).p50)
        })
    }

    /// How fast its threads together do arithmetic that would keep one core's units busy.
    fn arithmetic_rate(&self) -> f64 {
        let start = Instant::now();
        self.pool.broadcast(|_| {
            (0..500_000).fold([1u64; 6], |sums, term| {
                black_box(sums.map(|sum| (sum ^ term).rotate_left(5).wrapping_add(term)))
            })
        });
        self.pool.current_num_threads() as f64 / start.elapsed().as_secs_f64()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut gains = Vec::new();
    for _ in 0..RUNS {
        let (mut one, mut two) = (Runner::new(1)?, Runner::new(2)?);
        for _ in 0..TURNS {
            let (alone, rate) = (one.median_tick(TICKS_PER_TURN)?, one.arithmetic_rate());
            let before = two.arithmetic_rate();
            let engine = alone / two.median_tick(TICKS_PER_TURN)?;
            gains.push(Gain { engine, arithmetic: before.min(two.arithmetic_rate()) / rate });
        }
        if one.sim.report().frames_digest != two.sim.report().frames_digest {
            return Err("one thread and two made different frames".into());
        }
    }
    println!("{:<16}{:>6}{:>12}{:>8}   the engine's middle half", "", "turns", "arithmetic", "engine");
    summarise("all", gains.iter());
    summarise("on two cores", gains.iter().filter(|gain| gain.arithmetic >= TWO_CORES));
    summarise("on less", gains.iter().filter(|gain| gain.arithmetic < TWO_CORES));
    Ok(())
}

fn summarise<'a>(label: &str, gains: impl Iterator<Item = &'a Gain>) {
    let (engine, arithmetic): (Vec<_>, Vec<_>) = gains.map(|gain| (gain.engine, gain.arithmetic)).unzip();
    let turns = engine.len();
    if let Some(([low, middle, high], [_, control, _])) = quartiles(engine).zip(quartiles(arithmetic)) {
        println!("{label:<16}{turns:>6}{control:>12.2}{middle:>8.2}   {low:.2} to {high:.2}");
    }
}

fn quartiles(mut values: Vec<f64>) -> Option<[f64; 3]> {
    values.sort_by(f64::total_cmp);
    (!values.is_empty()).then(|| [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]))
}
