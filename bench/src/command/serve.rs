//! `purview serve`.

use super::{
    WorldArgs,
    inspect::{self, InspectArgs},
    output::{self, counted, thousands},
    pace::Pace,
};
use purview_bench::{Error, Invite, Result, Serve, TICKS_PER_SECOND, Visit, Workload};
use purview_inspector::Inspector;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// Where to write what a client needs to join; only you can read it, and it is removed at the end
    #[arg(long, value_name = "FILE")]
    invite: PathBuf,
    /// The IP address and UDP port to listen on; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    #[command(flatten)]
    inspect: InspectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.world.pool()?.install(|| {
        let (world, mut options) = args.world.open()?;
        options.settings.randomise_run()?;
        let mut serve = Serve::new(Workload::new(&world, &options)?, args.listen)?;
        let inspector = args.inspect.start()?;
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, stop.clone())
                .map_err(|error| Error::input("Ctrl-C", error))?;
        }

        serve.invite().write(&args.invite)?;
        let served =
            greet(&args, world.name(), &serve).and_then(|()| serve_until(&stop, &mut serve, inspector));
        // Another server may have put its own there since.
        if Invite::read(&args.invite).is_ok_and(|invite| invite == *serve.invite()) {
            _ = std::fs::remove_file(&args.invite);
        }
        served.map(|()| ExitCode::SUCCESS)
    })
}

fn greet(args: &Args, world: &str, serve: &Serve) -> Result<()> {
    let address = SocketAddr::new(args.listen.ip(), serve.invite().address().port());
    let (entities, invite) = (thousands(serve.workload().entities()), args.invite.display());
    let mut lines = vec![
        format!("Serving {world} ({entities} entities) on {address}. Ctrl-C stops it."),
        format!("The invite is in {invite}."),
    ];
    if address.ip().is_unspecified() {
        lines.push("It names loopback: for another machine, put this one's address in a copy.".into());
    }
    output::print(&Vec::from_iter(lines.iter().map(|line| line.replace(char::is_control, "?"))))
}

fn serve_until(stop: &AtomicBool, serve: &mut Serve, mut inspector: Option<Inspector>) -> Result<()> {
    let (start, mut pace) = (Instant::now(), Pace::new());
    let (mut ticks, mut busy, mut visits) = (0, Duration::ZERO, Vec::new());
    while !stop.load(Ordering::Relaxed) {
        let began = Instant::now();
        visits.extend(inspect::tick(inspector.as_mut(), serve)?);
        busy += began.elapsed();
        ticks += 1;
        if ticks % TICKS_PER_SECOND as usize == 0 && !visits.is_empty() {
            output::print(&[describe(&visits, serve.workload().server().stats().sessions)])?;
            visits.clear();
        }
        pace.wait();
    }
    let rate = ticks as f64 / start.elapsed().as_secs_f64();
    let mean = 1e3 * busy.as_secs_f64() / ticks.max(1) as f64;
    let ticks = counted(ticks, "tick");
    output::print(&[format!("Stopped after {ticks}, {rate:.1} a second, of {mean:.2} ms on average.")])
}

/// One line for a second's comings and goings, such as `3 clients: 4 joined, 1 timed out`.
fn describe(visits: &[Visit], clients: usize) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for visit in visits {
        let what = match visit {
            Visit::Joined => "joined".into(),
            Visit::Ended(purview_quic::Disconnect::Closed) => "left".into(),
            Visit::Ended(why) => why.to_string(),
        };
        *counts.entry(what).or_default() += 1;
    }
    let counts = Vec::from_iter(counts.into_iter().map(|(what, count)| format!("{count} {what}")));
    format!("{}: {}", counted(clients, "client"), counts.join(", "))
}
