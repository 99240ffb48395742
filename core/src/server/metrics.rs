//! Reports each tick to the recorder of the `metrics` crate.

use std::time::Instant;

use metrics::{counter, gauge, histogram};

use crate::{Server, SessionStats, Stage};

pub(super) fn time<T>(stage: Stage, work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    histogram!("purview_stage_seconds", "stage" => stage.name()).record(start.elapsed());
    result
}

pub(super) fn record(server: &Server) {
    let stats = server.stats();
    let sum = |count: fn(&SessionStats) -> usize| {
        server.sessions.clients.iter().map(|client| count(&client.stats)).sum::<usize>()
    };
    gauge!("purview_entities").set(stats.entities as f64);
    gauge!("purview_sessions").set(stats.sessions as f64);
    gauge!("purview_chunks").set(stats.chunks as f64);
    gauge!("purview_waiting").set(sum(|stats| stats.waiting) as f64);
    gauge!("purview_held_back").set(sum(|stats| stats.held_back) as f64);
    counter!("purview_ticks_total").increment(1);
    counter!("purview_changes_total").increment(stats.changed as u64);
    counter!("purview_entries_total").increment(stats.entered as u64);
    counter!("purview_leaves_total").increment(stats.left as u64);
    counter!("purview_events_total").increment(stats.events as u64);
    counter!("purview_frame_bytes_total").increment(stats.bytes as u64);
    counter!("purview_epochs_total").increment(sum(|stats| stats.restarted.into()) as u64);
}
