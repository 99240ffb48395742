//! Adds up what a run measures.

use super::{Clients, SightLine, TickTime};
use crate::{Workload, verify::Checks};
use purview::Server;
use serde::{Serialize, Serializer};
use std::time::Duration;
use xxhash_rust::xxh3::Xxh3;

/// How many ticks at each end of a run are compared, to show whether it slows down.
const END_TICKS: usize = 1_000;

/// The result of a run. It serializes as the JSON of `purview sim`, whose keys `docs/command.md` lists.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The world's size, without its players and what they bring.
    pub entities: usize,
    /// All that the server held at the end.
    pub live_entities: usize,
    /// How many clients there were.
    pub clients: usize,
    /// How many of them kept a replica.
    pub replicas: usize,
    /// How many ticks were measured.
    pub ticks: usize,
    /// The size of the rayon pool.
    pub threads: usize,
    /// How many `f32` one instruction of this build works on.
    pub simd_lanes: usize,
    /// The server's protocol.
    pub protocol: u8,
    /// The time of a tick.
    pub tick_ms: Percentiles,
    /// The median of each part of a tick.
    #[serde(serialize_with = "as_object")]
    pub stage_ms: Vec<(&'static str, f64)>,
    /// The median of the first thousand measured ticks.
    pub first_1000_p50_ms: f64,
    /// The median of the last thousand.
    pub last_1000_p50_ms: f64,
    /// The first tick of the warm-up, with the calls by which all clients join.
    pub join_ms: f64,
    /// The mean size of a frame.
    pub bytes_per_frame: f64,
    /// The size of the largest.
    pub max_frame_bytes: usize,
    /// The mean number of entities present for a client.
    pub present_per_client: f64,
    /// Events that the server gave to a session, counted once for each session.
    pub events_delivered: usize,
    /// The process's greatest resident memory, in MiB. Only Linux tells.
    pub peak_rss_mb: Option<f64>,
    /// A hash of all frames in order, those of the warm-up included.
    pub frames_digest: String,
    /// With walls, the share of [`sight_lines`](super::sight_lines) that they hide, sampled once a second.
    pub hidden_by_walls: Option<f64>,
    /// With a byte budget, the share of frames that were larger before compression.
    pub frames_over_budget: Option<f64>,
    /// With a byte budget, the longest that an update was held back.
    pub max_wait_ticks: Option<u32>,
    /// Under protocol 2, the share of its frames that the server took a client to be losing, on average.
    pub measured_loss: Option<f64>,
    /// Under protocol 2, in how many more frames a change rode to make up for that, on average.
    pub repeats_per_frame: Option<f64>,
    /// Under protocol 2, the share of frames that went back to the last ack.
    pub frames_gone_back: Option<f64>,
    /// Under protocol 2, the mean number of entries and updates that were travelling to a client in pieces.
    pub transfers_per_client: Option<f64>,
    /// With rates, the share of the present entities that were slowed at the end.
    pub slowed_by_rates: Option<f64>,
    /// What was checked, if anything was.
    #[serde(flatten)]
    pub checks: Option<Checks>,
}

/// The spread of a time, in milliseconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 99th percentile.
    pub p99: f64,
    /// The greatest.
    pub max: f64,
}

impl Percentiles {
    /// By nearest rank. All are 0 if there are no times.
    pub fn of(times: &[Duration]) -> Self {
        let mut sorted = times.to_vec();
        sorted.sort_unstable();
        let at = |percent: usize| {
            sorted
                .get((sorted.len() * percent).div_ceil(100).saturating_sub(1))
                .map_or(0.0, |&time| millis(time))
        };
        Self { p50: at(50), p99: at(99), max: at(100) }
    }
}

#[derive(Default)]
pub struct Tally {
    join: Duration,
    totals: Vec<Duration>,
    stages: Vec<(&'static str, Vec<Duration>)>,
    digest: Xxh3,
    frames: usize,
    bytes: usize,
    max_bytes: usize,
    present: usize,
    events: usize,
    over_budget: usize,
    max_wait: u32,
    loss_per_thousand: usize,
    repeats: usize,
    gone_back: usize,
    transfers: usize,
    sight_lines: usize,
    hidden_lines: usize,
}

impl Tally {
    /// `joining` is how long the calls took by which the clients joined.
    pub fn new(joining: Duration) -> Self {
        Self { join: joining, ..Self::default() }
    }

    pub fn add_to_digest(&mut self, frame: &[u8]) {
        self.digest.update(&(frame.len() as u64).to_le_bytes());
        self.digest.update(frame);
    }

    pub fn add_first_tick(&mut self, time: &TickTime) {
        self.join += time.total;
    }

    pub fn add_tick(&mut self, time: &TickTime, server: &Server) {
        self.totals.push(time.total);
        for &(name, time) in &time.stages {
            match self.stages.iter_mut().find(|(known, _)| *known == name) {
                Some((_, times)) => times.push(time),
                None => self.stages.push((name, vec![time])),
            }
        }
        let budget = server.config().frame_bytes as usize;
        for stats in server.sessions().map(|session| session.stats()) {
            self.frames += 1;
            self.bytes += stats.bytes;
            self.max_bytes = self.max_bytes.max(stats.bytes);
            self.present += stats.present;
            self.events += stats.events;
            self.over_budget += usize::from(stats.raw_bytes > budget);
            self.max_wait = self.max_wait.max(stats.longest_wait);
            self.loss_per_thousand += stats.loss_per_thousand as usize;
            self.repeats += stats.repeats as usize;
            self.gone_back += usize::from(stats.went_back);
            self.transfers += stats.transfers;
        }
    }

    pub fn add_sight_lines(&mut self, lines: &[SightLine]) {
        self.sight_lines += lines.len();
        self.hidden_lines += lines.iter().filter(|line| line.hidden).count();
    }

    pub fn report(&self, workload: &Workload, clients: &Clients, checks: Option<Checks>) -> Report {
        let (ticks, config) = (self.totals.len(), workload.server().config());
        let has_budget = config.frame_bytes > 0;
        let under_protocol_2 = |sum| (config.protocol == 2).then(|| ratio(sum, self.frames));
        Report {
            entities: workload.entities(),
            live_entities: workload.server().stats().entities,
            clients: clients.count,
            replicas: clients.replicas,
            ticks,
            threads: rayon::current_num_threads(),
            simd_lanes: purview::SIMD_LANES,
            protocol: config.protocol,
            tick_ms: Percentiles::of(&self.totals),
            stage_ms: self.stages.iter().map(|(name, times)| (*name, Percentiles::of(times).p50)).collect(),
            first_1000_p50_ms: Percentiles::of(&self.totals[..ticks.min(END_TICKS)]).p50,
            last_1000_p50_ms: Percentiles::of(&self.totals[ticks.saturating_sub(END_TICKS)..]).p50,
            join_ms: millis(self.join),
            bytes_per_frame: ratio(self.bytes, self.frames),
            max_frame_bytes: self.max_bytes,
            present_per_client: ratio(self.present, self.frames),
            events_delivered: self.events,
            peak_rss_mb: peak_rss_mb(),
            frames_digest: format!("{:016x}", self.digest.digest()),
            hidden_by_walls: workload.options().walls.then(|| ratio(self.hidden_lines, self.sight_lines)),
            frames_over_budget: has_budget.then(|| ratio(self.over_budget, self.frames)),
            max_wait_ticks: has_budget.then_some(self.max_wait),
            measured_loss: under_protocol_2(self.loss_per_thousand).map(|mean| mean / 1e3),
            repeats_per_frame: under_protocol_2(self.repeats),
            frames_gone_back: under_protocol_2(self.gone_back),
            transfers_per_client: under_protocol_2(self.transfers),
            slowed_by_rates: (!config.rates.is_empty()).then(|| slowed_share(workload.server())),
            checks,
        }
    }
}

fn slowed_share(server: &Server) -> f64 {
    let periods = server.sessions().flat_map(|view| view.present().map(move |id| view.period(id)));
    let (slowed, all) =
        periods.fold((0, 0), |(slowed, all), period| (slowed + usize::from(period > Some(1)), all + 1));
    ratio(slowed, all)
}

fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn peak_rss_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

fn as_object<S: Serializer>(pairs: &[(&str, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}
