//! `purview join`.

use super::{
    count,
    output::{self, Progress, counted, thousands},
    pace::Pace,
};
use purview_bench::{Invite, Join, JoinReport, Result};
use std::{path::PathBuf, process::ExitCode};

/// As many as `serve` admits.
const MAX_CLIENTS: u64 = 4_096;
const MAX_SECONDS: u64 = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// The file that `purview serve` or `purview gateway` wrote
    #[arg(long, value_name = "FILE")]
    invite: PathBuf,
    /// How many clients join, each from a socket of its own
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MAX_CLIENTS))]
    clients: usize,
    /// How long they play, once all have joined
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = count(1..=MAX_SECONDS))]
    seconds: usize,
    /// Every tenth tick, compare each replica with a digest of the server's view
    #[arg(long)]
    verify: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut join = Join::new(Invite::read(&args.invite)?, args.clients, args.verify)?;
    let (mut progress, mut pace) = (Progress::new(), Pace::new());
    loop {
        join.tick()?;
        match join.seconds().map(|seconds| seconds as usize) {
            None => progress.show("joining", join.connected(), args.clients),
            Some(seconds) if seconds >= args.seconds || join.connected() == 0 => break,
            Some(seconds) => progress.show("playing", seconds, args.seconds),
        }
        pace.wait();
    }
    drop(progress);

    let report = join.report();
    if args.json { output::print_json(&report) } else { output::print(&describe(&report)) }?;
    Ok(output::verdict(fault(&report).as_deref()))
}

fn fault(report: &JoinReport) -> Option<String> {
    match (&report.first_disconnect, report.verified_frames, report.mismatches) {
        (_, _, Some(mismatches @ 1..)) => {
            Some(format!("{} differed from the server's view", counted(mismatches, "frame")))
        }
        (Some(why), ..) => Some(format!(
            "{} of {} not connected: {why}",
            report.clients - report.connected,
            counted(report.clients, "client")
        )),
        (_, Some(0), _) => Some("no digest arrived, so nothing was checked".into()),
        _ => None,
    }
}

fn describe(report: &JoinReport) -> Vec<String> {
    let (connected, clients) = (thousands(report.connected), counted(report.clients, "client"));
    let mut lines = vec![format!("{connected} of {clients} connected after {:.0} s", report.seconds)];
    if report.connected > 0 {
        let (mean, least) = (report.frames_per_second, report.min_frames_per_second);
        let [bytes, present] =
            [report.bytes_per_frame, report.present_per_client].map(|n| thousands(n.round() as usize));
        lines.push(format!(
            "\n  rate     {mean:.1} frames a second for a client, and {least:.1} for the slowest"
        ));
        lines.push(format!("  frame    {bytes} bytes keep {present} entities current"));
    }
    if let Some((frames, mismatches)) = report.verified_frames.zip(report.mismatches) {
        lines.push(format!("  checked  {}; mismatches: {}", counted(frames, "frame"), thousands(mismatches)));
    }
    lines
}
