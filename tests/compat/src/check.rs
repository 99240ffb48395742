//! Holds a replica to what the server says that it sent.

use std::collections::{BTreeMap, BTreeSet};

use crate::plain::{Event, EventKind, Outcome, View};

/// Follows one client.
#[derive(Default)]
pub struct Checker {
    /// The server's view for each tick, from tick 1.
    views: Vec<View>,
    /// The tick of the last frame that left no entity behind.
    exact_at: u64,
    events_seen: BTreeSet<usize>,
    last_reliable: Option<usize>,
    news_seen: u64,
    events_lost: u64,
}

impl Checker {
    /// Takes the view of the next tick.
    pub fn expect(&mut self, view: View) {
        self.views.push(view);
    }

    pub fn check(&mut self, outcome: &Outcome, emitted: &[Event]) {
        let now = outcome.tick;
        let view = &self.views[now as usize - 1];
        assert_eq!((outcome.epoch, &outcome.note), (view.epoch, &view.note), "tick {now}");
        assert_eq!(Vec::from_iter(outcome.present.keys()), Vec::from_iter(view.present.keys()), "tick {now}");
        // The replica may have fewer, since it never learns of an entity that came and went in lost frames.
        for id in outcome.detached.keys() {
            assert!(
                view.detached.contains(id),
                "tick {now}: the replica keeps {id:#x}, unknown to the server"
            );
        }
        for (id, (tick, state)) in outcome.present.iter().chain(&outcome.detached) {
            let sent = self.views[*tick as usize - 1].present.get(id);
            assert_eq!(Some(state), sent, "tick {now}: the state of {id:#x} as of tick {tick}");
        }
        if outcome.present.iter().all(|(id, (_, state))| *state == view.present[id]) {
            self.exact_at = now;
        }
        self.events_lost += outcome.events_lost;
        outcome.events.iter().for_each(|event| self.check_event(event, emitted));
    }

    fn check_event(&mut self, event: &Event, emitted: &[Event]) {
        let number = usize::from_le_bytes(event.payload[..].try_into().unwrap());
        assert_eq!(*event, emitted[number]);
        assert!(self.events_seen.insert(number), "{event:?} came twice");
        if event.kind != EventKind::Shot {
            assert!(self.last_reliable.replace(number) < Some(number), "{event:?} came out of order");
        }
        self.news_seen += u64::from(event.kind == EventKind::News);
    }

    /// Whether the replica equals the latest view, and all the news has arrived or been reported lost.
    pub fn has_caught_up(&self, emitted: &[Event]) -> bool {
        let news = emitted.iter().filter(|event| event.kind == EventKind::News).count() as u64;
        self.exact_at == self.views.len() as u64 && self.news_seen + self.events_lost >= news
    }
}

/// Counts what the games brought about, so that a game in which little happens cannot pass.
#[derive(Default)]
pub struct Coverage(BTreeMap<String, usize>);

impl Coverage {
    const REQUIRED: &str = "Entered ReEntered Moved Reparented ComponentSet ComponentRemoved Left Despawned Forgotten \
                            News Speech Shot stale compressed held-back new-epoch events-lost";

    pub fn count(&mut self, frame: &[u8], outcome: &Outcome) {
        let changes = outcome.changes.iter().filter_map(|change| Some(change.split_once('(')?.0.to_owned()));
        let events = outcome.events.iter().map(|event| format!("{:?}", event.kind));
        let others = [
            ("stale", outcome.is_stale),
            // The second byte of a frame holds its flags.
            ("compressed", frame[1] & 2 != 0),
            ("held-back", outcome.present.values().any(|(tick, _)| *tick < outcome.tick)),
            ("new-epoch", outcome.epoch > 1),
            ("events-lost", outcome.events_lost > 0),
        ];
        let others = others.into_iter().filter(|(_, happened)| *happened).map(|(name, _)| name.to_owned());
        changes.chain(events).chain(others).for_each(|name| *self.0.entry(name).or_default() += 1);
    }

    pub fn assert_complete(&self) {
        println!("{:?}", self.0);
        for name in Self::REQUIRED.split_whitespace() {
            assert!(self.0.get(name).is_some_and(|&count| count >= 5), "too few of {name}");
        }
    }
}
