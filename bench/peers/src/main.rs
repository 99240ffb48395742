//! Runs Purview, naia, bevy_replicon and lightyear on one game, and prints what a tick costs each server.

mod check;
mod contender;
mod game;
mod lightyear;
mod link;
mod naia;
mod packed;
mod precision;
mod purview;
mod purview_bevy;
mod replicon;
mod scenario;
mod trial;
mod views;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum, value_parser};
use purview_bench::Settings;

use crate::{contender::Contender, game::Game, scenario::Scenario};

/// Purview beside naia, bevy_replicon and lightyear: the same world, network and visible sets, on one thread.
#[derive(Parser)]
struct Options {
    /// The world to play
    #[arg(default_value = "field")]
    world: Scenario,
    /// Entities. The world's area grows in step
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    entities: u32,
    /// Clients, each with one more entity of its own
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u16).range(1..=5_000))]
    clients: u16,
    /// Ticks to measure [default: 20 in field, 120 in realm]
    #[arg(long, value_parser = value_parser!(u16).range(1..))]
    ticks: Option<u16>,
    /// Ticks to run first, in which the clients load their views [default: 15 in field, 120 in realm]
    #[arg(long)]
    warm_up: Option<u16>,
    /// Percentage of packets that is lost each way [default: 0 in field, 2 in realm]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(..=20))]
    loss: Option<u8>,
    /// Seed of the world and of the losses
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run only these [default: all that can play the world]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// Change one of Purview's settings. The peers follow its chunks, squares and rates
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn main() -> Result<()> {
    let Options { world: scenario, entities, clients, ticks, warm_up, loss, seed, only, set } =
        Options::parse();
    if let Some(contender) = only.iter().find(|contender| !contender.plays(scenario)) {
        bail!("`{}` is set up only for `field`", contender.name());
    }
    let mut settings = Settings::default();
    set.iter().try_for_each(|assignment| settings.set(assignment))?;
    // The caller is the pool's only thread, so Purview has one core, as the others do.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;

    let (world, (usual_warm_up, usual_ticks)) = (scenario.world(), scenario.ticks());
    let (warm_up, ticks) =
        (warm_up.map_or(usual_warm_up, usize::from), ticks.map_or(usual_ticks, usize::from));
    let network = scenario.network(loss.map_or(world.loss(), |percent| f64::from(percent) / 100.0), seed);
    let name = world.name();
    println!("{name}: {entities} entities, {clients} clients, {ticks} ticks after {warm_up} of warm-up\n");
    let options = purview_bench::Options { entities: Some(entities as usize), seed, ..Default::default() };
    let game = Game::record(&world, &options, clients.into(), warm_up + ticks)?;

    print_row([
        "",
        "median ms",
        "worst ms",
        "× first row",
        "bytes/frame",
        "in view",
        "behind",
        "error cm",
        "events",
        "left wrong",
    ]);
    let (mut first, mut all_exact) = (None, true);
    for &contender in Contender::value_variants() {
        if !only.is_empty() && !only.contains(&contender) {
            continue;
        }
        if !contender.plays(scenario) {
            println!("{:<22}  skipped: it is set up only for `field`", contender.name());
            continue;
        }
        let config = settings.apply(contender.config(&game))?;
        let outcome = contender.run(&game, &config, network.clone(), warm_up).context(contender.name())?;
        let ratio = outcome.median.div_duration_f64(*first.get_or_insert(outcome.median));
        print_row([
            contender.name(),
            &format!("{:.2}", outcome.median.as_secs_f64() * 1e3),
            &format!("{:.2}", outcome.worst.as_secs_f64() * 1e3),
            &format!("{ratio:.1}"),
            &format!("{:.0}", outcome.bytes_per_frame),
            &format!("{:.0}", outcome.in_view),
            &format!("{:.2}%", outcome.behind * 100.0),
            &format!("{:.1}", outcome.error * 100.0),
            &outcome.heard.map_or("-".into(), |share| format!("{:.1}%", share * 100.0)),
            &outcome.faults.to_string(),
        ]);
        all_exact &= outcome.faults == 0;
    }
    if all_exact {
        println!("\nOnce the world stopped, every client held exactly its view.");
    }
    Ok(())
}

fn print_row([name, figures @ ..]: [&str; 10]) {
    println!("{name:<22}{}", figures.map(|figure| format!("{figure:>13}")).concat());
}
