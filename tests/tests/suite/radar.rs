//! What viewers and watchers sense among hundreds of slowly moving signals, which is more than the model can follow.
//!
//! With a filter hook the engine decides each sensing afresh on every tick. So the oracle is the same game, played with a
//! hook that allows everything.

use fastrand::Rng;
use purview::{Config, Entity, Hooks, Mask, Schema, Sense, Server, Signal, Viewer};

use crate::game::Outcome;

/// Every frame, every set that a watcher had, and the number of leaves.
type Record = (Vec<Vec<u8>>, Vec<Vec<Entity>>, usize);

/// Plays a slow world with rare jumps.
fn play(seed: u64, hooks: Hooks<'_>) -> Outcome<Record> {
    let (rng, mut config) = (&mut Rng::with_seed(seed), Config::default());
    (config.margin, config.compress_above) = ([0.0, 1.5][seed as usize % 2], 0);
    // In a calm world the grid stands still, and a chunk is wider than a sense.
    let calm = seed >= 6;
    config.chunk_size = if calm { 64.0 } else { 8.0 };
    let mut server = Server::new(config, Schema::new())?;
    let map = server.spawn_map()?;
    let grid = server.spawn_grid(map, [20.0, 0.0])?;
    let point = |rng: &mut Rng| [rng.f32() * 160.0 - 80.0, rng.f32() * 160.0 - 80.0, rng.f32() * 10.0];
    let signal = |rng: &mut Rng| {
        Some(Signal::sight(rng.f32() * 70.0).with(Sense::SMELL, (rng.f32() * 40.0 - 20.0).max(0.0)))
    };
    let viewer = |rng: &mut Rng| {
        Viewer::default()
            .with_sense(Sense::SIGHT, 60.0)
            .with_sense(Sense::SMELL, rng.f32() * 50.0)
            .with_strength(Sense::SMELL, 2.0)
    };

    let mut mobs = Vec::new();
    for number in 0..400 {
        let (at, velocity) =
            (point(rng), point(rng).map(|part| if number % 3 == 0 { part / 3_000.0 } else { 0.0 }));
        let mob = server.spawn(if number % 4 == 0 { grid } else { map }, at)?;
        server.set_signal(mob, signal(rng))?;
        mobs.push((mob, at, velocity));
    }
    let sessions = [server.connect()?, server.connect()?, server.connect()?];
    for (number, session) in sessions.into_iter().enumerate() {
        server.possess(session, mobs[3 * number].0, viewer(rng))?;
        server.add_watcher(mobs[10 + number].0, viewer(rng))?;
    }

    let (mut frames, mut watched, mut leaves) = (Vec::new(), Vec::new(), 0);
    for tick in 0..300 {
        for (mob, at, velocity) in &mut mobs {
            *at = [0, 1, 2].map(|axis| at[axis] + velocity[axis]);
            server.set_position(*mob, *at)?;
        }
        server.set_rotation(grid, if calm { 0.0 } else { tick as f32 * 2e-4 })?;
        let some = rng.usize(..mobs.len());
        match rng.u32(..40) {
            0 => mobs[some].1 = point(rng),
            1 => mobs[some].1[2] += 9.0,
            2 => server.set_mask(mobs[some].0, Mask(rng.u32(1..4)))?,
            3 => server.possess(sessions[0], mobs[0].0, viewer(rng))?,
            4..10 => server.set_signal(mobs[some].0, signal(rng).filter(|_| rng.u32(..4) != 0))?,
            _ => {}
        }
        let first = frames.len();
        frames.extend(server.tick_with(hooks).map(|(_, frame)| frame.to_vec()));
        for (session, frame) in sessions.into_iter().zip(&frames[first..]) {
            server.receive(session, &purview::Ack::of(frame)?)?;
        }
        watched.extend(server.watchers().map(|(_, watch)| watch.current().to_vec()));
        leaves += server.stats().left;
    }
    Ok((frames, watched, leaves))
}

#[test]
fn a_filter_that_allows_everything_changes_nothing_that_is_sensed() -> Outcome {
    for seed in 0..10 {
        let (unfiltered, filtered) = (play(seed, Hooks::new())?, play(seed, Hooks::new().filter(&|_| true))?);

        assert!(unfiltered == filtered, "seed {seed}");
        assert!(unfiltered.2 > 10, "seed {seed} had only {} leaves", unfiltered.2);
    }
    Ok(())
}
