//! `purview serve`.

use super::{
    MAX_THREADS, WorldArgs, count,
    inspect::{self, InspectArgs},
    local_address,
    nats::NatsArgs,
    output::{self, counted, thousands},
    pace::Pace,
    record::{RecordArgs, Recording},
    stop::Stop,
};
use metrics_exporter_prometheus::PrometheusBuilder;
use purview::Hooks;
use purview_bench::{Error, Result, Serve, ServeZone, Strip, TICKS_PER_SECOND, Visit, Workload};
use purview_inspector::Inspector;
use std::{
    collections::BTreeMap,
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

const MAX_GRACE_SECONDS: u64 = 24 * 3600;

/// The upper ends of the buckets of stage times, in seconds.
const BUCKETS: [f64; 10] = [0.0001, 0.0003, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.25];

/// The flags that put a server behind gateways. clap names a flattened struct's group after the struct.
const CLUSTER_FLAGS: [&str; 2] = ["NatsArgs", "zone"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// Where to write what a client needs to join; only you can read it, and it is removed at the end
    #[arg(long, value_name = "FILE", required_unless_present_any = CLUSTER_FLAGS, conflicts_with_all = CLUSTER_FLAGS)]
    invite: Option<PathBuf>,
    /// The IP address and UDP port to listen on; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", conflicts_with_all = CLUSTER_FLAGS)]
    listen: SocketAddr,
    /// Hold a session for so long after its connection is lost, for its client to resume it [default: 0, or 30 with --nats]
    #[arg(long, value_name = "SECONDS", value_parser = count(0..=MAX_GRACE_SECONDS))]
    grace: Option<usize>,
    /// The threads that encrypt and send packets
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MAX_THREADS), conflicts_with_all = CLUSTER_FLAGS)]
    network_threads: usize,
    /// Serve counts and times to Prometheus, on a port of loopback or on IP:PORT; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", value_parser = local_address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    inspect: InspectArgs,
    #[command(flatten)]
    record: RecordArgs,
    #[command(flatten)]
    nats: NatsArgs,
    /// Run the Ith of N strips of the world, counted from 1, for the clients of `purview gateway`
    #[arg(long, value_name = "I/N", default_value = "1/1", requires = "nats")]
    zone: Strip,
}

/// A workload with its own socket, or behind gateways.
enum Served {
    Alone(Box<Serve>),
    Zone(Box<ServeZone>),
}

impl Served {
    fn tick(&mut self, hooks: Hooks<'_>) -> Result<Vec<Visit>> {
        match self {
            Self::Alone(serve) => serve.tick(hooks),
            Self::Zone(zone) => zone.tick(hooks),
        }
    }

    fn workload(&mut self) -> &mut Workload {
        match self {
            Self::Alone(serve) => serve.workload_mut(),
            Self::Zone(zone) => zone.workload_mut(),
        }
    }

    fn arrivals(&self) -> usize {
        if let Self::Zone(zone) = self { zone.arrivals() } else { 0 }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.world.pool()?.install(|| {
        args.record.check()?;
        let (world, mut options) = args.world.open()?;
        options.settings.randomise_run()?;
        let grace = args.grace.map(|seconds| Duration::from_secs(seconds as u64));
        let (mut served, invite) = match &args.invite {
            Some(path) => {
                let mut network = purview_quic::Options::default();
                (network.grace, network.threads) = (grace.unwrap_or_default(), args.network_threads);
                let serve = Serve::with_options(Workload::new(&world, &options)?, args.listen, network)?;
                let invite = serve.invite().clone();
                (Served::Alone(serve.into()), Some((invite, path.as_path())))
            }
            None => (
                Served::Zone(
                    ServeZone::new(&args.nats.connect()?, &world, &options, args.zone, grace)?.into(),
                ),
                None,
            ),
        };
        args.metrics.map(serve_metrics).transpose()?;
        let inspector = args.inspect.start()?;
        let stop = Stop::on_signal()?;

        invite.iter().try_for_each(|(invite, path)| invite.write(path))?;
        let outcome = args.record.start(served.workload()).and_then(|recording| {
            let port = invite.as_ref().map(|(invite, path)| (invite.address().port(), *path));
            greet(&args, world.name(), served.workload(), port)?;
            serve_until(&stop, &mut served, inspector, recording)
        });
        invite.iter().for_each(|(invite, path)| invite.withdraw(path));
        outcome.map(|()| ExitCode::SUCCESS)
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

/// A server of its own has a port and an invite.
fn greet(args: &Args, world: &str, workload: &Workload, own: Option<(u16, &Path)>) -> Result<()> {
    let place = own.map_or(format!("as zone {}", args.zone), |(port, _)| {
        format!("on {}", SocketAddr::new(args.listen.ip(), port))
    });
    let mut lines = vec![format!(
        "Serving {world} ({} entities) {place}. Ctrl-C stops it.",
        thousands(workload.entities())
    )];
    lines.extend(own.map(|(_, invite)| format!("The invite is in {}.", invite.display())));
    if args.listen.ip().is_unspecified() {
        lines.push("It names loopback: for another machine, put this one's address in a copy.".into());
    }
    output::print(&Vec::from_iter(lines.iter().map(|line| line.replace(char::is_control, "?"))))
}

fn serve_until(
    stop: &Stop,
    served: &mut Served,
    mut inspector: Option<Inspector>,
    mut recording: Recording,
) -> Result<()> {
    let (start, mut pace) = (Instant::now(), Pace::new());
    let (mut ticks, mut busy, mut visits, mut arrivals) = (0, Duration::ZERO, Vec::new(), 0);
    while !stop.is_asked() {
        let began = Instant::now();
        if let Some(inspector) = &mut inspector {
            visits.extend(inspector.time(|hooks| served.tick(hooks))?);
            inspect::answer(inspector, served.workload());
        } else {
            visits.extend(served.tick(Hooks::new())?);
        }
        recording.follow(served.workload());
        busy += began.elapsed();
        ticks += 1;
        let arrived = served.arrivals() - arrivals;
        if ticks % TICKS_PER_SECOND as usize == 0 && visits.len() + arrived > 0 {
            output::print(&[describe(&visits, arrived, served.workload().server().stats().sessions)])?;
            visits.clear();
            arrivals += arrived;
        }
        pace.wait();
    }
    let rate = ticks as f64 / start.elapsed().as_secs_f64();
    let mean = 1e3 * busy.as_secs_f64() / ticks.max(1) as f64;
    let ticks = counted(ticks, "tick");
    output::print(&[format!("Stopped after {ticks}, {rate:.1} a second, of {mean:.2} ms on average.")])?;
    recording.finish()
}

/// One line for a second's comings and goings, such as `3 clients: 4 joined, 1 timed out`.
fn describe(visits: &[Visit], arrived: usize, clients: usize) -> String {
    let mut counts = BTreeMap::from_iter((arrived > 0).then(|| ("arrived".to_owned(), arrived)));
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
