//! Reports each client's link to the recorder of the `metrics` crate.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use metrics::{counter, gauge};
use purview::Session;

use super::admitted::Admitted;
use crate::LinkStats;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Reporter {
    last: Option<Instant>,
    /// The bytes sent, the bytes received and the frames skipped, as last reported.
    counts: BTreeMap<Session, [u64; 3]>,
}

impl Reporter {
    pub fn report(&mut self, clients: &BTreeMap<Session, Admitted>, now: Instant) {
        if self.last.is_some_and(|last| now.duration_since(last) < INTERVAL) {
            return;
        }
        self.last = Some(now);
        gauge!("purview_clients").set(clients.len() as f64);
        gauge!("purview_clients_suspended")
            .set(clients.values().filter(|client| client.is_suspended()).count() as f64);
        for (gone, _) in self.counts.extract_if(.., |session, _| !clients.contains_key(session)) {
            set_gauges(gone, LinkStats::default());
        }
        for (&session, client) in clients {
            let stats = client.stats();
            set_gauges(session, stats);
            let counts =
                [stats.bytes_sent, stats.bytes_received, client.link.lock().end.frames.counts.skipped];
            let before = self.counts.insert(session, counts).unwrap_or_default();
            // A count that has fallen is that of a new connection.
            let [sent, received, skipped] = std::array::from_fn(|index| {
                counts[index].checked_sub(before[index]).unwrap_or(counts[index])
            });
            let labels = labels(session);
            counter!("purview_client_sent_bytes_total", &labels).increment(sent);
            counter!("purview_client_received_bytes_total", &labels).increment(received);
            counter!("purview_client_skipped_frames_total", &labels).increment(skipped);
        }
    }
}

/// Indices are used again, so the number of series stays bounded.
fn labels(session: Session) -> [(&'static str, String); 1] {
    [("session", session.index().to_string())]
}

fn set_gauges(session: Session, stats: LinkStats) {
    let labels = labels(session);
    gauge!("purview_client_loss_ratio", &labels).set(stats.loss);
    gauge!("purview_client_round_trip_seconds", &labels).set(stats.round_trip);
    gauge!("purview_client_frame_budget_bytes", &labels).set(stats.frame_budget.unwrap_or(0));
}
