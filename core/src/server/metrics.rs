//! Reports each tick to the recorder of the `metrics` crate.

use std::sync::OnceLock;
use std::time::Instant;

use metrics::{Key, Label, Level, Metadata, counter, gauge, with_recorder};

use crate::{Server, Stage};

const STAGES: usize = Stage::Finish as usize + 1;

/// By stage. The `histogram!` macro would allocate a key in each call.
static KEYS: [OnceLock<Key>; STAGES] = [const { OnceLock::new() }; STAGES];

pub(super) fn time<T>(stage: Stage, work: impl FnOnce() -> T) -> T {
    static METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));
    let (start, result) = (Instant::now(), work());
    let key = KEYS[stage as usize]
        .get_or_init(|| Key::from_parts("purview_stage_seconds", vec![Label::new("stage", stage.name())]));
    with_recorder(|recorder| recorder.register_histogram(key, &METADATA)).record(start.elapsed());
    result
}

pub(super) fn record(server: &Server) {
    let (stats, sessions) = (server.stats(), server.sessions.clients.iter().map(|client| &client.stats));
    let (waiting, held_back, epochs) = sessions.fold((0, 0, 0), |(waiting, held_back, epochs), stats| {
        (waiting + stats.waiting, held_back + stats.held_back, epochs + u64::from(stats.restarted))
    });
    gauge!("purview_entities").set(stats.entities as f64);
    gauge!("purview_sessions").set(stats.sessions as f64);
    gauge!("purview_chunks").set(stats.chunks as f64);
    gauge!("purview_waiting").set(waiting as f64);
    gauge!("purview_held_back").set(held_back as f64);
    counter!("purview_ticks_total").increment(1);
    counter!("purview_changes_total").increment(stats.changed as u64);
    counter!("purview_entries_total").increment(stats.entered as u64);
    counter!("purview_leaves_total").increment(stats.left as u64);
    counter!("purview_events_total").increment(stats.events as u64);
    counter!("purview_frame_bytes_total").increment(stats.bytes as u64);
    counter!("purview_epochs_total").increment(epochs);
}
