//! Measures what recording five minutes of a world costs the tick, and how long a seek takes:
//!
//! ```text
//! cargo run --release --example recording -- box.yml
//! ```
//!
//! Two copies of the workload take short turns on one thread, so that both meet the same noise. One is recorded. Each seek is also
//! compared with playing from the start.

use purview::Tick;
use purview_bench::{Clients, Options, Percentiles, Sim, TICKS_PER_SECOND, Workload, World};
use purview_replay::{Recorder, Replay, Source};
use std::{collections::BTreeMap, error::Error, fs, path::Path, time::Instant};

const TICKS: usize = 5 * 60 * TICKS_PER_SECOND as usize;
const TICKS_PER_TURN: usize = 30;
const SEEKS: usize = 300;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let world = World::open(Path::new(&std::env::args_os().nth(1).unwrap_or("station".into())))?;
    let path = std::env::temp_dir().join(format!("recording-{}.purview", std::process::id()));
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let outcome = record(&world, &path).and_then(|()| seek(&path));
    fs::remove_file(&path)?;
    outcome
}

fn record(world: &World, path: &Path) -> Result<()> {
    let clients = Clients { count: world.clients(), ..Clients::default() };
    let start = || Sim::new(Workload::new(world, &Options::default())?, clients);
    let (mut plain, mut recorded) = (start()?, start()?);
    let names = recorded.workload().names().clone();
    let mut recorder =
        Recorder::create(path, Source::world(recorded.workload_mut().server_mut()), Default::default())?;

    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..TICKS / TICKS_PER_TURN {
        for _ in 0..TICKS_PER_TURN {
            without.push(1e3 * plain.tick()?.total.as_secs_f64());
        }
        for _ in 0..TICKS_PER_TURN {
            let (tick, began) = (recorded.tick()?.total, Instant::now());
            recorder
                .record_world(recorded.workload_mut().server_mut(), |entity| Some(names.of_entity(entity)))?;
            with.push(1e3 * (tick + began.elapsed()).as_secs_f64());
        }
    }
    let background =
        background_milliseconds().map_or("unknown".into(), |all| format!("{:.3} ms", all / TICKS as f64));
    recorder.finish()?;

    let [mean_without, mean_with] = [&without, &with].map(|times| times.iter().sum::<f64>() / TICKS as f64);
    println!(
        "the mean tick takes {mean_without:.3} ms, and {mean_with:.3} ms when recorded: {:+.1}%",
        100.0 * (mean_with / mean_without - 1.0)
    );
    println!("the first takes {:.1} ms and {:.1} ms", without[0], with[0]);
    println!("the recorder's own threads take {background} for each tick");
    Ok(())
}

/// The processor time of the recorder's threads, as Linux gives it.
fn background_milliseconds() -> Option<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir("/proc/self/task").ok()?.flatten().map(|thread| thread.path()) {
        if fs::read_to_string(thread.join("comm")).ok()?.starts_with("purview-") {
            nanoseconds +=
                fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()?;
        }
    }
    Some(nanoseconds / 1e6)
}

fn seek(path: &Path) -> Result<()> {
    let began = Instant::now();
    let mut replay = Replay::open(path)?;
    let (contents, mut rng) = (replay.contents(), fastrand::Rng::with_seed(0));
    let [bytes, keyframes] = [contents.bytes, contents.keyframe_bytes].map(|bytes| bytes as f64 / 1e6);
    println!("the file has {bytes:.1} MB, {keyframes:.1} in keyframes, and opens in {:.1?}", began.elapsed());

    let [first, last] = contents.span.ok_or("the file is empty")?;
    let (mut states, mut times) = (BTreeMap::new(), Vec::new());
    for tick in (0..SEEKS).map(|_| Tick(rng.u64(first.0..=last.0))) {
        let began = Instant::now();
        replay.seek(tick)?;
        times.push(began.elapsed());
        states.insert(Some(tick), digest(&replay));
    }
    let Percentiles { p50, max, .. } = Percentiles::of(&times);
    println!("{SEEKS} seeks take {p50:.1} ms at the median, and {max:.1} ms at most");

    let (mut replay, mut differing) = (Replay::open(path)?, states.len());
    while replay.step()?.is_some() {
        differing -=
            usize::from(states.get(&replay.replica().tick()).is_some_and(|&state| state == digest(&replay)));
    }
    println!("{differing} of {} ticks differ from playing from the start", states.len());
    Ok(())
}

/// Of the replica, the names, and what each session has.
fn digest(replay: &Replay) -> u64 {
    let (mut state, mut ids) =
        (replay.replica().save(), Vec::from_iter(replay.replica().present().map(|held| held.id())));
    ids.sort_unstable();
    ids.iter().filter_map(|&id| replay.label(id)).for_each(|label| state.extend(label.name.bytes()));
    replay.sessions().for_each(|session| state.extend(ids.iter().map(|&id| u8::from(session.has(id)))));
    xxhash_rust::xxh3::xxh3_64(&state)
}
