//! The harness: an engine, a model and the clients, taken through the same steps.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use purview::{Config, Entity, Expansion, Hooks, Presence, Sensing, Server, Session, Stage};

use super::client::Client;
use super::recording::Recording;
use super::{Coverage, Dice, Fault, Path, Script, Step, Success, Weather, diagnostics, moving};
use crate::call::{Call, Made, SessionCall};
use crate::kit::{Kit, Weight};
use crate::model::{Event, Model};

/// Enough for the largest game to load at one entity a tick, and for its latest packet to arrive.
const TICKS_TO_SETTLE: usize = 600;

/// The queries cost more than all else, so they are checked on one tick in this many.
const TICKS_PER_QUERY: u16 = 8;
const TICKS_PER_MOVE: u16 = 32;

/// A game in progress.
pub struct Run {
    server: Server,
    pub(super) model: Model,
    clients: BTreeMap<Session, Client>,
    recording: Recording,
    /// Every handle that the engine has given out.
    pub(super) made: BTreeSet<Made>,
    /// The slots of the entities that have existed since the last tick, which no spawn may take.
    taken: BTreeSet<u32>,
    script: Script,
    coverage: Coverage,
    digest: crc32fast::Hasher,
}

impl Run {
    /// An empty world with these settings and weights, which must be valid.
    pub fn new(config: Config, weights: &[Weight]) -> Self {
        let kit = Kit::weighted(weights);
        let mut server = Server::new(config.clone(), kit.schema.clone()).expect("the settings are valid");
        Self {
            recording: Recording::new(&mut server),
            server,
            model: Model::new(config.clone(), kit),
            clients: BTreeMap::new(),
            made: BTreeSet::new(),
            taken: BTreeSet::new(),
            script: Script { config, weights: weights.into(), steps: Vec::new() },
            coverage: Coverage::default(),
            digest: crc32fast::Hasher::new(),
        }
    }

    /// The engine.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The same, for calls that the model need not know of.
    pub fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    /// What the model lets a session know at the last tick: the entities that it wants, and its events.
    pub fn knowledge(&self, session: Session) -> Option<(&BTreeSet<Entity>, &[Event])> {
        self.model.sessions.get(&session).map(|state| (&state.wanted, &state.last.events[..]))
    }

    /// Whether the game has stopped because rounding decided a line of sight, so that either answer was right.
    pub fn is_over(&self) -> bool {
        self.model.in_doubt.get()
    }

    /// Takes a step on both sides, and compares them.
    pub fn step(&mut self, step: Step) -> Result<Made, Fault> {
        if self.is_over() {
            return Ok(Made::Nothing);
        }
        self.script.steps.push((step.clone(), Made::Nothing));
        match step {
            Step::Call(call) => {
                let made = self.call(&call)?;
                self.script.steps.last_mut().expect("the step was just recorded").1 = made;
                return Ok(made);
            }
            Step::Tick(seed) => self.tick(seed)?,
            Step::PanickingTick => self.tick_and_panic()?,
            Step::Link(session, weather) => {
                _ = self.clients.entry(session).and_modify(|c| c.weather = weather)
            }
            Step::RequestRestart(session) => {
                _ = self.clients.entry(session).and_modify(Client::request_restart)
            }
            Step::Expand(session, Some(expansion)) => {
                _ = self.model.script.expansions.insert(session, expansion)
            }
            Step::Expand(session, None) => _ = self.model.script.expansions.remove(&session),
            Step::Veto(salt) => self.model.script.veto = salt,
        }
        Ok(Made::Nothing)
    }

    fn call(&mut self, call: &Call) -> Result<Made, Fault> {
        let (is_valid, result) = (self.model.accepts(call), call.make(&mut self.server));
        ensure!(is_valid == result.is_ok(), "{call:?} gave {result:?}; the model holds it valid: {is_valid}");
        let Ok(made) = result.inspect_err(|error| self.coverage.hit_error(error)) else {
            return Ok(Made::Refusal);
        };
        self.coverage.hit(Path::CallsAccepted);
        ensure!(made == Made::Nothing || self.made.insert(made), "{made:?} was given out before");
        match (made, call) {
            (Made::Entity(entity), _) => {
                ensure!(self.taken.insert(entity.index()), "the slot of {entity} is not free yet");
                let shares_slot =
                    |other: &Made| matches!(other, Made::Entity(e) if e.index() == entity.index());
                self.coverage
                    .add(Path::SlotReused, self.made.range(..made).next_back().is_some_and(shares_slot));
            }
            (Made::Session(session), _) => {
                _ = self.clients.insert(session, Client::new(session, &self.model))
            }
            (_, Call::Session(session, SessionCall::Disconnect)) => _ = self.clients.remove(session),
            _ => {}
        }
        self.model.apply(call, made);
        Ok(made)
    }

    fn tick(&mut self, seed: u16) -> Result<(), Fault> {
        self.tick_engine(Hooks::new());
        self.tick_model();
        if self.is_over() {
            return Ok(());
        }
        self.compare(seed).map_err(|fault| format!("tick {}, {fault}", self.model.now))
    }

    fn tick_and_panic(&mut self) -> Result<(), Fault> {
        struct Bug;
        // Unlike `panic!`, this prints nothing.
        let stage = |stage| {
            if stage == Stage::Finish {
                resume_unwind(Box::new(Bug))
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.tick_engine(Hooks::new().stage(&stage))));
        ensure!(outcome.is_err_and(|panic| panic.is::<Bug>()), "a hook's panic did not reach the caller");
        ensure!(self.server.frames().next().is_none(), "a tick in which a hook panicked has frames");
        self.tick_model();
        self.model.note_panic();
        self.clients.values_mut().for_each(|client| client.record(&self.model));
        if self.is_over() {
            Ok(())
        } else {
            self.recording.follow(&mut self.server, &self.model, &mut self.coverage)
        }
    }

    fn tick_model(&mut self) {
        let server = &self.server;
        self.model.tick(|session, entity| {
            server.session(session).is_ok_and(|session| session.presence(entity) == Presence::Present)
        });
        self.coverage.add(Path::GamesEndedByRounding, self.is_over());
        self.taken.clear();
        self.taken.extend(self.model.nodes.keys().map(|entity| entity.index()));
        self.coverage.add(Path::Ticks, !self.is_over());
        self.coverage.add(Path::TickPastTwoToThe32, self.model.now == 1 << 32);
    }

    fn tick_engine(&mut self, hooks: Hooks) {
        let script = &self.model.script;
        let expand = |session: Session, out: &mut Expansion<'_>| {
            let Some(expansion) = script.expansions.get(&session) else { return };
            for &(root, subtree) in &expansion.roots {
                // A stale root is refused, and the model never reaches one.
                _ = if subtree { out.add_subtree(root) } else { out.add(root) };
            }
            expansion.mask.into_iter().for_each(|mask| out.replace_mask(mask));
        };
        let filter = |s: Sensing| script.allows(s.observer, s.viewer, s.entity, s.sense);
        let mut hooks = hooks;
        if !script.expansions.is_empty() {
            hooks = hooks.expand(&expand);
        }
        if script.veto.is_some() {
            hooks = hooks.filter(&filter);
        }
        self.server.tick_with(hooks).for_each(|(_, frame)| self.digest.update(frame));
    }

    fn compare(&mut self, seed: u16) -> Result<(), Fault> {
        let Self { server, model, clients, recording, coverage, .. } = self;
        ensure_eq!(model.now, server.last_tick().0, "the last tick");
        ensure!(
            server.frames().map(|(id, _)| id).eq(clients.keys().copied()),
            "not one frame for each session"
        );
        diagnostics::check_watchers(server, model, coverage)?;
        for ((session, frame), client) in server.frames().zip(clients.values_mut()) {
            // Each link has dice of its own, so that shrinking one session away leaves the others as they were.
            let mut dice = Dice::seeded(u64::from(seed) << 32 | u64::from(session.index()));
            client.record(model);
            diagnostics::check_session(server, model, session, coverage)
                .and_then(|()| client.exchange(frame, model, &mut dice, coverage))
                .map_err(|fault| format!("session {session}: {fault}"))?;
        }
        recording.follow(server, model, coverage)?;
        if seed.is_multiple_of(TICKS_PER_QUERY) {
            diagnostics::check_queries(server, model, coverage)?;
        }
        if seed.is_multiple_of(TICKS_PER_MOVE) {
            moving::check_move(server, model)?;
        }
        clients.values_mut().try_for_each(|client| client.deliver_acks(server, model, coverage))
    }

    /// Mends every link and stops the world, after which every replica must come to hold all that it wants, exactly.
    pub fn settle(&mut self) -> Result<(), Fault> {
        self.clients.values_mut().for_each(|client| client.weather = Weather::default());
        let mut behind = None;
        for round in 0..TICKS_TO_SETTLE {
            if !self.is_over() {
                self.tick(round as u16).map_err(|fault| format!("while coming to rest, {fault}"))?;
            }
            if self.is_over() {
                return Ok(());
            }
            behind = self.model.sessions.iter().find_map(|(&session, state)| {
                (state.present != state.wanted || !self.clients[&session].is_exact(self.model.now))
                    .then_some(session)
            });
            if behind.is_none() {
                break;
            }
        }
        ensure_eq!(
            None,
            behind,
            "a session that is not exact {TICKS_TO_SETTLE} ticks after the world stopped"
        );
        Ok(())
    }

    pub(super) fn finish(mut self) -> Success {
        self.coverage.hit(Path::Games);
        Success { script: self.script, coverage: self.coverage, digest: self.digest.finalize() }
    }
}
