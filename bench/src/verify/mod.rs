//! Checks replicas against the server.
//!
//! A frame can arrive after the server has moved on, so what it should lead to is worked out when it is made, and
//! travels with it.

mod events;
mod history;
mod settling;
mod state;

pub(crate) use settling::Settling;
pub(crate) use state::{Depth, Views, of_entity, of_entity_in_view, of_replica};

use crate::{Result, Workload};
use events::{Due, Ledger};
use history::History;
use purview::{Applied, Entity, Replica, Server, Session, Tick};
use serde::Serialize;
use std::collections::BTreeMap;

/// What the checks of a run found, the warm-up included.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checks {
    /// Frames after which a replica was compared with the server's view.
    pub verified_frames: usize,
    /// Events that replicas got in frames that passed.
    pub verified_events: usize,
    /// Frames that were refused, or led to the wrong state or the wrong events, and replicas that did not become exact once
    /// the world had stopped.
    pub mismatches: usize,
    /// The first mismatch of the first client that had one.
    pub first_mismatch: Option<String>,
    /// The most ticks that a replica took to become exact once the world had [stopped](crate::Sim::settle).
    pub ticks_to_settle: Option<usize>,
}

impl<'a> std::iter::Sum<&'a Checks> for Checks {
    fn sum<I: Iterator<Item = &'a Checks>>(all: I) -> Self {
        all.fold(Self::default(), |sum, checks| Self {
            verified_frames: sum.verified_frames + checks.verified_frames,
            verified_events: sum.verified_events + checks.verified_events,
            mismatches: sum.mismatches + checks.mismatches,
            first_mismatch: sum.first_mismatch.or_else(|| checks.first_mismatch.clone()),
            ticks_to_settle: sum.ticks_to_settle.max(checks.ticks_to_settle),
        })
    }
}

/// What the checks of all clients share.
pub struct Verifier {
    /// Under rates or a byte budget, values may be those of an earlier tick.
    history: Option<History>,
}

impl Verifier {
    pub fn new(workload: &Workload) -> Self {
        let may_lag = Depth::of_frames(workload.server().config()) == Depth::Structure;
        Self { history: may_lag.then(|| History::new(workload.server().config())) }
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
    /// The entities whose values the digest leaves out, but which must be up to date all the same.
    unslowed: Vec<Entity>,
    unreliable: Vec<Due>,
}

/// The checks of one client.
pub struct Checker {
    session: Session,
    ledger: Ledger,
    /// For the frames that came before their basis, which the replica may apply later.
    early: BTreeMap<Tick, Expected>,
    checks: Checks,
}

impl Checker {
    pub fn new(session: Session) -> Self {
        Self { session, ledger: Ledger::default(), early: BTreeMap::new(), checks: Checks::default() }
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }

    /// Must be called straight after every tick, whether or not its frame will arrive.
    pub fn expect(&mut self, verifier: &Verifier, workload: &Workload) -> Result<Expected> {
        let server = workload.server();
        let digest = state::of_view(server, self.session, verifier.depth())?;
        let (view, mut unslowed) = (server.session(self.session)?, Vec::new());
        if server.config().frame_bytes == 0 && !server.config().rates.is_empty() {
            unslowed.extend(view.present().filter(|&id| view.period(id) == Some(1)));
        }
        Ok(Expected {
            tick: server.last_tick(),
            digest,
            unslowed,
            unreliable: self.ledger.expect(workload, self.session)?,
        })
    }

    /// Applies a frame and then the early ones that it lets in, and checks the outcome of each.
    pub fn apply(
        &mut self,
        replica: &mut Replica,
        frame: &[u8],
        expected: Expected,
        verifier: &Verifier,
        server: &Server,
    ) {
        let (tick, is_old) = (expected.tick, replica.tick() >= Some(expected.tick));
        let outcome = match replica.apply(frame) {
            Ok(applied) if applied.is_stale() && is_old => return,
            Ok(applied) if applied.is_early() => {
                self.early.insert(tick, expected);
                return;
            }
            Ok(applied) if applied.is_stale() => Err("a new frame was ignored".to_owned()),
            Ok(_) if is_old => Err("an old frame was applied".to_owned()),
            Ok(applied) => self.check(applied, &expected, verifier, server),
            Err(error) => Err(format!("the frame was refused: {error}")),
        };
        self.count(tick, outcome);
        self.catch_up(replica, verifier, server);
    }

    fn catch_up(&mut self, replica: &mut Replica, verifier: &Verifier, server: &Server) {
        while let Some(applied) = replica.catch_up().transpose() {
            let outcome = match applied {
                Ok(applied) => match applied.replica().tick().and_then(|tick| self.early.remove(&tick)) {
                    Some(expected) => self.check(applied, &expected, verifier, server),
                    None => Err("the replica caught up to a frame that had not come early".to_owned()),
                },
                Err(error) => Err(format!("an early frame was refused: {error}")),
            };
            self.count(replica.tick().unwrap_or_default(), outcome);
        }
        self.early.retain(|&tick, _| Some(tick) > replica.tick());
    }

    /// Takes the outcome of [`Settling`].
    pub fn note_settled(&mut self, tick: Tick, outcome: Result<usize, String>) {
        match outcome {
            Ok(ticks) => self.checks.ticks_to_settle = Some(ticks),
            Err(fault) => self.fail(tick, &fault),
        }
    }

    fn count(&mut self, tick: Tick, outcome: Result<usize, String>) {
        self.checks.verified_frames += 1;
        match outcome {
            Ok(events) => self.checks.verified_events += events,
            Err(fault) => self.fail(tick, &fault),
        }
    }

    fn fail(&mut self, Tick(tick): Tick, fault: &str) {
        self.checks.mismatches += 1;
        self.checks
            .first_mismatch
            .get_or_insert_with(|| format!("session {}, tick {tick}: {fault}", self.session));
    }

    /// Checks the events and the state that a frame has led to, and counts the events.
    fn check(
        &mut self,
        applied: Applied<'_>,
        expected: &Expected,
        verifier: &Verifier,
        server: &Server,
    ) -> Result<usize, String> {
        let (replica, depth) = (applied.replica(), verifier.depth());
        let events = self.ledger.settle(
            expected.tick,
            &expected.unreliable,
            applied.events_lost(),
            applied.events(),
        )?;
        if state::of_replica(replica, depth) != expected.digest {
            let difference = || {
                let &id = state::differences(server, self.session, replica, depth).ok()?.first()?;
                state::describe(server, self.session, replica, id).ok()
            };
            let difference = (server.last_tick() == expected.tick).then(difference).flatten();
            return Err(difference.unwrap_or_else(|| "the replica differs from the view".to_owned()));
        }
        verifier.history.iter().try_for_each(|history| history.check(replica, &expected.unslowed))?;
        Ok(events)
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
        fn new(world: World, settings: &str) -> Self {
            let mut options = Options { entities: Some(500), ..Options::default() };
            settings.split(' ').for_each(|setting| options.settings.set(setting).unwrap());
            let mut workload = Workload::new(&world, &options).unwrap();
            let (verifier, checker) = (Verifier::new(&workload), Checker::new(workload.join().unwrap()));
            Self { workload, verifier, checker, replica: Replica::new(Workload::schema().unwrap()) }
        }

        fn step(&mut self) -> (Vec<u8>, Expected) {
            let frame = self.workload.step(Hooks::new()).unwrap().next().unwrap().1.to_vec();
            self.verifier.record(self.workload.server(), [&self.replica].into_iter());
            (frame, self.checker.expect(&self.verifier, &self.workload).unwrap())
        }

        fn apply(&mut self, (frame, expected): (Vec<u8>, Expected)) {
            self.checker.apply(&mut self.replica, &frame, expected, &self.verifier, self.workload.server());
        }

        #[track_caller]
        fn assert_caught(mut self, packet: (Vec<u8>, Expected), fault: &str) {
            self.apply(packet);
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
    fn under_a_budget_or_rates_a_state_that_the_entity_never_had_is_a_mismatch() {
        for settings in ["frame_bytes=500", "protocol=2 rates=[[2,3]]"] {
            let (mut rig, mut other) = (Rig::new(World::Still, settings), Rig::new(World::Still, settings));
            let (own, _) = other.workload.server().sessions().next().unwrap().own().unwrap();
            let state = Kinds::register().unwrap().1.state;
            other.workload.server_mut().set(own, state, &[1; 16]).unwrap();
            let expected = rig.step().1;
            rig.assert_caught((other.step().0, expected), "is not as it was at tick");
        }
    }

    #[test]
    fn an_entity_that_lags_though_it_is_not_slowed_is_a_mismatch() {
        let [mut rig, mut slower] = [100, 0].map(|distance| {
            Rig::new(
                World::Swarm,
                &format!("protocol=2 new_budget=999 enter_budget=999 rates=[[{distance},60]]"),
            )
        });
        // A slowed chunk may have its turn in one of these ticks, but not in two.
        for _ in 0..3 {
            let packet = (slower.step().0, rig.step().1);
            rig.apply(packet);
        }
        let fault = rig.checker.checks.first_mismatch.unwrap();
        assert!(fault.contains("is not slowed"), "{fault}");
    }

    #[test]
    fn a_rotation_that_is_rounded_otherwise_is_a_mismatch() {
        let [mut rig, mut coarser] =
            ["0.001", "0.5"].map(|step| Rig::new(World::Fleet, &format!("protocol=2 angle_step={step}")));
        let packet = (coarser.step().0, rig.step().1);
        rig.assert_caught(packet, "rotation");
    }

    #[test]
    fn a_frame_that_comes_early_is_checked_when_it_is_applied() {
        let mut rig = Rig::new(World::Swarm, "protocol=2");
        let [first, second, mut third] = [(); 3].map(|()| rig.step());
        third.1.digest ^= 1;
        rig.apply(third);
        rig.apply(second);
        assert_eq!(rig.checker.checks.verified_frames, 0);
        rig.assert_caught(first, "tick 4: the replica differs");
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
