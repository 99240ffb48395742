//! `purview serve`.

use super::{
    MAX_THREADS, WorldArgs, count,
    inspect::{self, InspectArgs},
    local_address,
    output::{self, counted, thousands},
    pace::Pace,
};
use metrics_exporter_prometheus::PrometheusBuilder;
use purview_bench::{Error, Invite, Result, Serve, TICKS_PER_SECOND, Visit, Workload};
use purview_inspector::Inspector;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

const MAX_GRACE_SECONDS: u64 = 24 * 3600;

/// The upper ends of the buckets of stage times, in seconds.
const BUCKETS: [f64; 10] = [0.0001, 0.0003, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.25];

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
    /// Hold a session for so long after its connection is lost, for its client to resume it
    #[arg(long, value_name = "SECONDS", default_value_t = 0, value_parser = count(0..=MAX_GRACE_SECONDS))]
    grace: usize,
    /// The threads that encrypt and send packets
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MAX_THREADS))]
    network_threads: usize,
    /// Serve counts and times to Prometheus, on a port of loopback or on IP:PORT; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", value_parser = local_address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    inspect: InspectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.world.pool()?.install(|| {
        let (world, mut options) = args.world.open()?;
        options.settings.randomise_run()?;
        let mut network = purview_quic::Options::default();
        (network.grace, network.threads) = (Duration::from_secs(args.grace as u64), args.network_threads);
        let mut serve = Serve::with_options(Workload::new(&world, &options)?, args.listen, network)?;
        args.metrics.map(serve_metrics).transpose()?;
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

fn serve_metrics(asked: SocketAddr) -> Result<()> {
    let flag = format!("--metrics {asked}");
    // The exporter does not say which port it has been given, so that is found first.
    let address = TcpListener::bind(asked)
        .and_then(|free| free.local_addr())
        .map_err(|error| Error::input(&flag, error))?;
    let exporter = PrometheusBuilder::new().with_http_listener(address).set_buckets(&BUCKETS);
    exporter.and_then(PrometheusBuilder::install).map_err(|error| Error::input(&flag, error))?;
    eprintln!("The metrics are at http://{address}/metrics until Ctrl-C.");
    Ok(())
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
