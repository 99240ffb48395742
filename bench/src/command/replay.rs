//! `purview replay`.

use super::{
    inspect::InspectArgs,
    output::{self, Progress, counted, thousands},
};
use purview::FrameWeight;
use purview_bench::{Error, Result};
use purview_replay::Replay;
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, time::Duration};

#[derive(clap::Args)]
pub struct Args {
    /// A recording, such as one from --record
    file: PathBuf,
    /// Print one JSON object
    #[arg(long, conflicts_with = "inspect")]
    json: bool,
    #[command(flatten)]
    inspect: InspectArgs,
}

#[derive(Serialize)]
struct Report {
    /// `world` or `session`.
    source: &'static str,
    ticks: u64,
    first_tick: Option<u64>,
    last_tick: Option<u64>,
    seconds: f64,
    /// At the last tick, like the next.
    entities: usize,
    sessions: usize,
    truncated: bool,
    bytes: u64,
    keyframe_bytes: u64,
    bytes_by_kind: Kinds,
}

/// The bytes of all frames, before compression.
#[derive(Serialize)]
struct Kinds {
    transforms: usize,
    events: usize,
    pieces: usize,
    other: usize,
    components: BTreeMap<String, usize>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let refused = |error| Error::input(args.file.display(), error);
    let mut replay = Replay::open(&args.file).map_err(refused)?;
    if let Some(mut inspector) = args.inspect.start()? {
        loop {
            inspector.show_replay(&mut replay, Duration::from_secs(60));
        }
    }
    let report = play_through(&mut replay).map_err(refused)?;
    if args.json { output::print_json(&report) } else { output::print(&describe(&report)) }?;
    Ok(ExitCode::SUCCESS)
}

fn play_through(replay: &mut Replay) -> Result<Report, purview_replay::Error> {
    let (contents, mut weight, mut progress) = (replay.contents(), FrameWeight::default(), Progress::new());
    for done in 0.. {
        progress.show("playing", done, contents.ticks as usize);
        if replay.step()?.is_none() {
            break;
        }
        if let Some(frame) = replay.frame() {
            weight += &replay.replica().server_schema().weigh(frame)?;
        }
    }
    let (header, replica) = (replay.header(), replay.replica());
    let names = replica.server_schema().components().map(|(_, name)| name.to_owned());
    let FrameWeight { transforms, events, pieces, ref components, .. } = weight;
    Ok(Report {
        source: if header.is_world { "world" } else { "session" },
        ticks: contents.ticks,
        first_tick: contents.span.map(|[first, _]| first.0),
        last_tick: contents.span.map(|[_, last]| last.0),
        seconds: contents
            .span
            .map_or(0.0, |[first, last]| ((last.0 - first.0) as f64 + 1.0) / header.ticks_per_second),
        entities: replica.present().count(),
        sessions: replay.sessions().count(),
        truncated: contents.is_truncated,
        bytes: contents.bytes,
        keyframe_bytes: contents.keyframe_bytes,
        bytes_by_kind: Kinds {
            transforms,
            events,
            pieces,
            other: weight.rest(),
            components: names.zip(components.iter().copied()).collect(),
        },
    })
}

fn describe(report: &Report) -> Vec<String> {
    let Report { source, seconds, bytes_by_kind: kinds, .. } = report;
    let (ticks, entities) = (counted(report.ticks as usize, "tick"), thousands(report.entities));
    let sessions = if report.sessions > 0 {
        format!(" and {}", counted(report.sessions, "session"))
    } else {
        String::new()
    };
    let [bytes, keyframes] = [report.bytes, report.keyframe_bytes].map(|bytes| thousands(bytes as usize));
    let mut lines = vec![
        format!(
            "A recording of a {source}: {ticks} over {seconds:.1} s, which end with {entities} entities{sessions}."
        ),
        format!("It has {bytes} bytes, {keyframes} of them in keyframes."),
    ];
    lines.extend(
        report.truncated.then(|| "It is truncated: its recorder was cut off, or is still running.".into()),
    );
    lines.push("\nThe bytes of its frames, before compression:".into());

    let own = [
        ("ids, transforms", kinds.transforms),
        ("events", kinds.events),
        ("pieces", kinds.pieces),
        ("other", kinds.other),
    ];
    let components = kinds.components.iter().map(|(name, &bytes)| (format!("component {name:?}"), bytes));
    let mut parts =
        Vec::from_iter(own.map(|(name, bytes)| (name.to_owned(), bytes)).into_iter().chain(components));
    parts.retain(|&(_, bytes)| bytes > 0);
    parts.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    lines.extend(parts.into_iter().map(|(name, bytes)| format!("{:>15}  {name}", thousands(bytes))));
    lines
}
