//! `purview sim`.

use super::{
    WorldArgs, count,
    inspect::{self, InspectArgs},
    output::{self, Progress, counted, thousands},
    record::RecordArgs,
};
use purview_bench::{Clients, Report, Result, Sim, TICKS_PER_SECOND, WARM_UP_TICKS, Workload, World};
use std::process::ExitCode;

const MAX_TICKS: u64 = 10_000_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// How many clients join [default: the workload's own]
    #[arg(long, value_name = "N", value_parser = count(0..=purview::limits::SESSIONS as u64))]
    clients: Option<usize>,
    /// How many ticks to measure, after a warm-up of 120
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = count(1..=MAX_TICKS), conflicts_with = "inspect")]
    ticks: usize,
    /// How many clients decode their frames into a replica; the others only acknowledge [default: all; none with --inspect]
    #[arg(long, value_name = "N")]
    replicas: Option<usize>,
    /// The share of frames and of acks that is lost; above 0 the link also reorders and doubles. In realm and skies, the share of packets, and a frame needs all of its own [default: 0; 0.02 in realm]
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    loss: Option<f64>,
    /// After every frame, compare the replica's state and events with what the server meant; at the end, stop the world and see every replica become exact
    #[arg(long, conflicts_with = "inspect")]
    verify: bool,
    /// Print one JSON object
    #[arg(long, conflicts_with = "inspect")]
    json: bool,
    #[command(flatten)]
    inspect: InspectArgs,
    #[command(flatten)]
    record: RecordArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.world.pool()?.install(|| {
        args.record.check()?;
        let (world, options) = args.world.open()?;
        let count = args.clients.unwrap_or(world.clients());
        let replicas = args.replicas.unwrap_or(if args.inspect.is_on() { 0 } else { count });
        let clients =
            Clients { count, replicas, loss: args.loss.unwrap_or(world.loss()), verify: args.verify };
        let mut sim = Sim::new(Workload::new(&world, &options)?, clients)?;
        let inspector = args.inspect.start()?;
        let mut recording = args.record.start(sim.workload_mut())?;
        if let Some(inspector) = inspector {
            return inspect::watch(inspector, sim, recording);
        }

        let (mut progress, ticks) = (Progress::new(), WARM_UP_TICKS + args.ticks);
        for tick in 0..ticks {
            progress.show(if tick < WARM_UP_TICKS { "warming up" } else { "measuring" }, tick, ticks);
            sim.tick()?;
            recording.follow(sim.workload_mut());
        }
        sim.settle()?;
        drop(progress);

        let report = sim.report();
        if args.json {
            output::print_json(&report)?;
        } else {
            output::print(&describe(&world, &report, sim.into_whole_world_bytes()?))?;
        }
        let fault = match &report.checks {
            Some(checks) if checks.verified_frames == 0 => Some("no frame arrived, so nothing was checked"),
            Some(checks) => checks.first_mismatch.as_deref(),
            None => None,
        };
        recording.finish().map(|()| output::verdict(fault))
    })
}

fn describe(world: &World, report: &Report, whole_world_bytes: usize) -> Vec<String> {
    let (name, entities) = (world.name().replace(char::is_control, "?"), thousands(report.entities));
    let (clients, ticks) = (counted(report.clients, "client"), counted(report.ticks, "tick"));
    let mut lines =
        vec![format!("{name}: {entities} entities, {clients}, {ticks}, protocol {}\n", report.protocol)];
    let mut row = |label: &str, text: String| lines.push(format!("  {label:<9}{text}"));

    let (time, allowed) = (report.tick_ms, 1e3 / f64::from(TICKS_PER_SECOND));
    row(
        "tick",
        format!(
            "{:.2} ms, or {:.1}% of the {allowed:.0} ms that a tick has",
            time.p50,
            100.0 * time.p50 / allowed
        ),
    );
    row(
        "",
        format!(
            "{:.2} ms at the 99th percentile, {:.2} ms at worst, {:.1} ms when all join",
            time.p99, time.max, report.join_ms
        ),
    );
    if report.clients > 0 {
        let (bytes, present) =
            (report.bytes_per_frame, thousands(report.present_per_client.round() as usize));
        let rate = bytes * f64::from(TICKS_PER_SECOND) / 1e3;
        row(
            "frame",
            format!(
                "{} bytes ({rate:.1} kB/s) keep {present} entities current for a client",
                thousands(bytes.round() as usize)
            ),
        );
        let times = whole_world_bytes as f64 / bytes;
        row(
            "",
            format!(
                "sending everything takes {} bytes, or {times:.0} times as many",
                thousands(whole_world_bytes)
            ),
        );
    }
    if let (Some(loss), Some(repeats), Some(back), 1..) =
        (report.measured_loss, report.repeats_per_frame, report.frames_gone_back, report.clients)
    {
        let (loss, back) = (100.0 * loss, 100.0 * back);
        row(
            "loss",
            format!(
                "{loss:.1}% measured; a change is sent {:.2} times, and {back:.1}% of frames go back",
                1.0 + repeats
            ),
        );
    }
    if let Some(share) = report.slowed_by_rates {
        row("rates", format!("slow {:.1}% of the present entities", 100.0 * share));
    }
    if let Some(transfers) = report.transfers_per_client.filter(|&transfers| transfers > 0.0) {
        row("pieces", format!("{transfers:.2} transfers are under way for a client"));
    }
    if report.events_delivered > 0 {
        row("events", format!("{} delivered", thousands(report.events_delivered)));
    }
    if let Some(share) = report.hidden_by_walls {
        row("walls", format!("hide {:.1}% of the pairs of players in range", 100.0 * share));
    }
    if let Some((share, wait)) = report.frames_over_budget.zip(report.max_wait_ticks) {
        let wait = counted(wait as usize, "tick");
        row("budget", format!("{:.1}% of frames are over; an update waited {wait} at most", 100.0 * share));
    }
    if let Some(memory) = report.peak_rss_mb {
        row("memory", format!("{memory:.0} MiB at the peak, with {}", counted(report.replicas, "replica")));
    }
    row(
        "machine",
        format!("{}, {}", counted(report.threads, "thread"), counted(report.simd_lanes, "SIMD lane")),
    );
    if let Some(checks) = &report.checks {
        let (frames, events) =
            (counted(checks.verified_frames, "frame"), counted(checks.verified_events, "event"));
        row("checked", format!("{frames} and {events}; mismatches: {}", thousands(checks.mismatches)));
        if let (Some(ticks), 0) = (checks.ticks_to_settle, checks.mismatches) {
            row("", format!("every replica was exact {} after the world stopped", counted(ticks, "tick")));
        }
    }
    if let World::Map(_) = world {
        lines.push(format!("\n{}", output::GUESSES));
    }
    lines
}
