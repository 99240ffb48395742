//! Checks replicas against the server.
//!
//! A frame can arrive after the server has moved on, so what it should lead to is worked out when it is made, and
//! travels with it.

mod events;
mod history;
mod state;

pub(crate) use state::{Depth, of_replica, of_view};

use crate::{Result, Workload};
use events::{Due, Ledger};
use history::History;
use purview::{Replica, Server, Session, Tick};
use serde::Serialize;

/// What the checks of a run found, the warm-up included.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// Frames after which a replica was compared with the server's view.
    pub verified_frames: usize,
    /// Events that replicas got in frames that passed.
    pub verified_events: usize,
    /// Frames that were refused, or led to the wrong state or the wrong events.
    pub mismatches: usize,
    /// The first mismatch of the first client that had one.
    pub first_mismatch: Option<String>,
}

impl<'a> std::iter::Sum<&'a Checks> for Checks {
    fn sum<I: Iterator<Item = &'a Checks>>(all: I) -> Self {
        all.fold(Self::default(), |sum, checks| Self {
            verified_frames: sum.verified_frames + checks.verified_frames,
            verified_events: sum.verified_events + checks.verified_events,
            mismatches: sum.mismatches + checks.mismatches,
            first_mismatch: sum.first_mismatch.or_else(|| checks.first_mismatch.clone()),
        })
    }
}

/// What the checks of all clients share.
pub struct Verifier {
    /// Under a byte budget, values may be those of an earlier tick.
    history: Option<History>,
}

impl Verifier {
    pub fn new(workload: &Workload) -> Self {
        let has_budget = workload.server().config().frame_bytes > 0;
        Self { history: has_budget.then(|| History::new(workload.secret())) }
    }

    /// Takes note of the tick that has just run.
    pub fn record<'a>(&mut self, server: &Server, replicas: impl Iterator<Item = &'a Replica> + Clone) {
        if let Some(history) = &mut self.history {
            history.record(server, replicas);
        }
    }

    fn depth(&self) -> Depth {
        if self.history.is_some() { Depth::Structure } else { Depth::Values }
    }
}

/// What one frame should lead to.
#[derive(Clone, Debug)]
pub struct Expected {
    tick: Tick,
    digest: u64,
    unreliable: Vec<Due>,
}

/// The checks of one client.
pub struct Checker {
    session: Session,
    ledger: Ledger,
    checks: Checks,
}

impl Checker {
    pub fn new(session: Session) -> Self {
        Self { session, ledger: Ledger::default(), checks: Checks::default() }
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }

    /// Must be called straight after every tick, whether or not its frame will arrive.
    pub fn expect(&mut self, verifier: &Verifier, workload: &Workload) -> Result<Expected> {
        let server = workload.server();
        let digest = state::of_view(server, self.session, verifier.depth())?;
        Ok(Expected {
            tick: server.last_tick(),
            digest,
            unreliable: self.ledger.expect(workload, self.session)?,
        })
    }

    /// Applies a frame, and checks the outcome.
    pub fn apply(
        &mut self,
        replica: &mut Replica,
        frame: &[u8],
        expected: &Expected,
        verifier: &Verifier,
        server: &Server,
    ) {
        let is_stale = replica.tick() >= Some(expected.tick);
        let outcome = match replica.apply(frame) {
            Ok(applied) if applied.is_stale() && is_stale => return,
            Ok(applied) if applied.is_stale() => Err("a new frame was ignored".to_owned()),
            Ok(_) if is_stale => Err("an old frame was applied".to_owned()),
            Ok(applied) => self.ledger.settle(
                expected.tick,
                &expected.unreliable,
                applied.events_lost(),
                applied.events(),
            ),
            Err(error) => Err(format!("the frame was refused: {error}")),
        };
        self.checks.verified_frames += 1;
        match outcome.and_then(|events| self.compare(replica, expected, verifier, server).map(|()| events)) {
            Ok(events) => self.checks.verified_events += events,
            Err(fault) => {
                self.checks.mismatches += 1;
                let (session, Tick(tick)) = (self.session, expected.tick);
                self.checks
                    .first_mismatch
                    .get_or_insert_with(|| format!("session {session}, tick {tick}: {fault}"));
            }
        }
    }

    fn compare(
        &self,
        replica: &Replica,
        expected: &Expected,
        verifier: &Verifier,
        server: &Server,
    ) -> Result<(), String> {
        if state::of_replica(replica, verifier.depth()) != expected.digest {
            let is_current = server.last_tick() == expected.tick;
            let difference =
                is_current.then(|| state::difference(server, self.session, replica, verifier.depth()));
            return Err(difference
                .flatten()
                .unwrap_or_else(|| "the replica differs from the view".to_owned()));
        }
        verifier.history.as_ref().map_or(Ok(()), |history| history.check(replica))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, World, workload::Kinds};
    use purview::{Hooks, Origin};

    /// One player in a small world, whose frames are checked by hand.
    struct Rig {
        workload: Workload,
        verifier: Verifier,
        checker: Checker,
        replica: Replica,
    }

    impl Rig {
        fn new(world: World, setting: &str) -> Self {
            let mut options = Options { entities: Some(500), ..Options::default() };
            options.settings.set(setting).unwrap();
            let mut workload = Workload::new(&world, &options).unwrap();
            let (verifier, checker) = (Verifier::new(&workload), Checker::new(workload.join().unwrap()));
            Self { workload, verifier, checker, replica: Replica::new(Workload::schema().unwrap()) }
        }

        fn step(&mut self) -> (Vec<u8>, Expected) {
            let frame = self.workload.step(Hooks::new()).unwrap().next().unwrap().1.to_vec();
            self.verifier.record(self.workload.server(), [&self.replica].into_iter());
            (frame, self.checker.expect(&self.verifier, &self.workload).unwrap())
        }

        #[track_caller]
        fn assert_caught(mut self, (frame, expected): (Vec<u8>, Expected), fault: &str) {
            self.checker.apply(&mut self.replica, &frame, &expected, &self.verifier, self.workload.server());
            let Checks { mismatches, first_mismatch, .. } = self.checker.checks;
            assert!(
                mismatches == 1 && first_mismatch.as_ref().is_some_and(|m| m.contains(fault)),
                "{first_mismatch:?}"
            );
        }
    }

    #[test]
    fn a_replica_that_is_a_tick_behind_is_a_mismatch() {
        let mut rig = Rig::new(World::Swarm, "new_budget=200");
        let ((old_frame, _), (_, expected)) = (rig.step(), rig.step());
        rig.assert_caught((old_frame, expected), "replica");
    }

    #[test]
    fn a_refused_frame_is_a_mismatch() {
        let mut rig = Rig::new(World::Still, "margin=0");
        let (frame, expected) = rig.step();
        rig.assert_caught((frame[1..].to_vec(), expected), "refused");
    }

    #[test]
    fn under_a_budget_a_state_that_the_entity_never_had_is_a_mismatch() {
        let (mut rig, mut other) =
            (Rig::new(World::Still, "frame_bytes=500"), Rig::new(World::Still, "frame_bytes=500"));
        let (own, _) = other.workload.server().sessions().next().unwrap().own().unwrap();
        let state = Kinds::register().unwrap().1.state;
        other.workload.server_mut().set(own, state, &[1; 16]).unwrap();
        let expected = rig.step().1;
        rig.assert_caught((other.step().0, expected), "is not as it was at tick");
    }

    #[test]
    fn an_event_too_many_is_a_mismatch() {
        let mut rig = Rig::new(World::Still, "margin=0");
        let (own, _) = rig.workload.server().sessions().next().unwrap().own().unwrap();
        let wave = Kinds::register().unwrap().1.wave.kind;
        rig.workload.server_mut().emit(own, wave, b"unplanned").unwrap();
        let packet = rig.step();
        rig.assert_caught(packet, &format!("{:?}", Origin::Entity(own)));
    }

    #[test]
    fn a_reliable_event_that_never_comes_is_a_mismatch() {
        let mut rig = Rig::new(World::Station, "margin=0");
        let packet = rig.step();
        // Books this tick's speech a second time.
        rig.checker.expect(&rig.verifier, &rig.workload).unwrap();
        rig.assert_caught(packet, "expected");
    }
}
