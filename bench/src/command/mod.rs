//! The subcommands, and the flags that they share.

pub mod gateway;
mod inspect;
pub mod join;
pub mod look;
mod nats;
mod output;
mod pace;
mod record;
pub mod replay;
pub mod serve;
pub mod sim;
mod stop;

use clap::builder::RangedU64ValueParser;
use purview_bench::{Error, Map, Options, Result, Settings, World};
use std::{
    net::{Ipv4Addr, SocketAddr},
    ops::RangeInclusive,
    path::PathBuf,
};

const MAX_THREADS: u64 = 256;
const MOST_WARNINGS_SHOWN: usize = 10;

/// Parses a count within limits.
fn count(limits: RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(limits)
}

/// Parses where a page is served, which is on loopback unless an IP address is given.
fn local_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = |port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port);
    let address =
        text.strip_prefix("localhost:").unwrap_or(text).parse().map(on_loopback).or_else(|_| text.parse());
    address.map_err(|_| "expected a port, such as 7878, or an IP address and a port, such as 127.0.0.1:7878")
}

#[derive(clap::Args)]
struct SettingsArgs {
    /// Change one of the engine's settings, such as protocol=2, frame_bytes=1200 or "rates=[[30,3],[75,6]]" (may be repeated)
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Read settings from a TOML file; --set wins over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SettingsArgs {
    fn read(&self) -> Result<Settings> {
        let mut settings = self.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        self.set.iter().try_for_each(|assignment| settings.set(assignment))?;
        Ok(settings)
    }
}

/// The flags of a subcommand that runs a world.
#[derive(clap::Args)]
struct WorldArgs {
    /// field, still, swarm, crowd, fleet, frontier, fog, station, realm, skies, or a map file
    #[arg(default_value = "station")]
    world: PathBuf,
    /// The world's size; its area grows in step [default: the workload's own]
    #[arg(long, value_name = "N")]
    entities: Option<usize>,
    /// Decides everything that is random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make walls opaque, and give every player a signal that they block (station and map files)
    #[arg(long)]
    walls: bool,
    /// Give names and stats a weight, make one player in twenty a sneak who is heard vaguely, and put players in parties (realm)
    #[arg(long)]
    graded: bool,
    /// The threads that share a tick [default: all cores]
    #[arg(long, value_name = "N", value_parser = count(1..=MAX_THREADS))]
    threads: Option<usize>,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl WorldArgs {
    fn open(&self) -> Result<(World, Options)> {
        let settings = self.settings.read()?;
        let world = World::open(&self.world)?;
        let world = if self.graded { world.graded()? } else { world };
        if let World::Map(map) = &world {
            warn_of(map);
        }
        Ok((world, Options { entities: self.entities, seed: self.seed, walls: self.walls, settings }))
    }

    /// The pool to run ticks in.
    fn pool(&self) -> Result<rayon::ThreadPool> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0));
        builder.build().map_err(|error| Error::input("--threads", error))
    }
}

fn warn_of(map: &Map) {
    let (shown, others) = map.warnings().split_at(map.warnings().len().min(MOST_WARNINGS_SHOWN));
    shown.iter().for_each(|warning| eprintln!("warning: {warning}"));
    if !others.is_empty() {
        eprintln!("warning: and {} more", others.len());
    }
}
