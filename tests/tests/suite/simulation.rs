//! A quick batch of the simulation. `examples/simulate.rs` runs more of it.

use purview_tests::call::Made;
use purview_tests::sim::{Coverage, PROFILES, Path, Script, Step, simulate_seed};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

fn in_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn digest(script: &Script) -> u32 {
    script.replay().unwrap_or_else(|failure| panic!("{}", failure.shrink())).digest
}

#[test]
fn random_games_agree_with_the_model_and_reach_every_path() {
    let batches = PROFILES.par_iter().map(|profile| {
        in_pool(1, || {
            let mut coverage = Coverage::default();
            for seed in 0..16 {
                coverage +=
                    &simulate_seed(profile, seed).unwrap_or_else(|report| panic!("{report}")).coverage;
            }
            coverage
        })
    });
    let mut coverage = Coverage::default();
    batches.collect::<Vec<_>>().iter().for_each(|batch| coverage += batch);

    println!("{coverage}");
    assert_eq!(coverage.missed(), []);
    assert!(coverage.count(Path::GamesEndedByRounding) * 10 < coverage.count(Path::Games));
}

#[test]
fn one_thread_and_two_send_the_same_bytes() {
    for profile in PROFILES {
        let alone = in_pool(1, || simulate_seed(profile, 100)).unwrap_or_else(|report| panic!("{report}"));
        assert_eq!(alone.digest, in_pool(2, || digest(&alone.script)), "{}", profile.name);
    }
}

#[test]
fn a_refused_call_changes_no_byte_of_any_later_frame() {
    let mut refusals = 0;
    for (profile, seed) in PROFILES.iter().flat_map(|profile| [(profile, 200), (profile, 201)]) {
        in_pool(1, || {
            let game = simulate_seed(profile, seed).unwrap_or_else(|report| panic!("{report}"));
            let mut script = game.script;
            let before = script.steps.len();
            script.steps.retain(|step| !matches!(step, (Step::Call(_), Made::Refusal)));
            refusals += before - script.steps.len();
            assert_eq!(game.digest, digest(&script), "{} {seed}", profile.name);
        });
    }
    assert!(refusals > 100);
}
