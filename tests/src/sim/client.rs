//! One simulated client: a real replica at the end of a link, held to what the model said at each tick.

use std::collections::{BTreeMap, VecDeque};

use purview::{Applied, Change, Entity, Origin, Replica, ReplicaEntity, Server, Session};

use super::link::{Packet, Pipe, Weather};
use super::mirror::{Mirror, is_in_state, links_of, sensed_of, state_of};
use super::{Coverage, Dice, Fault, Path};
use crate::call::Payload;
use crate::kit::COMPONENTS;
use crate::model::{Ack, Event, Links, Model, State};

/// What the model said of a session at one tick.
struct View {
    epoch: u64,
    basis: Option<u64>,
    /// By entity, with the component kinds that the session may read and the entity's period.
    present: Vec<(Entity, State, [bool; COMPONENTS], u32)>,
    /// Those of the present entities.
    links: Vec<Links>,
    /// Each with the tick from which the session has held it without a break.
    detached: BTreeMap<Entity, u64>,
    note: Payload,
    unreliable: Vec<Event>,
    has_byte_budget: bool,
    has_rates: bool,
}

/// What applying a frame reported.
#[derive(Clone)]
struct Report {
    changes: Vec<Change>,
    events: Vec<Event>,
    lost: u64,
    is_stale: bool,
    is_early: bool,
}

impl From<Applied<'_>> for Report {
    fn from(applied: Applied) -> Self {
        let events =
            applied.events().map(|e| Event { kind: e.kind, origin: e.origin, payload: e.payload.to_vec() });
        Self {
            changes: applied.changes().to_vec(),
            events: events.collect(),
            lost: applied.events_lost(),
            is_stale: applied.is_stale(),
            is_early: applied.is_early(),
        }
    }
}

impl View {
    fn state(&self, entity: Entity) -> Option<&State> {
        let index = self.present.binary_search_by_key(&entity, |row| row.0).ok()?;
        Some(&self.present[index].1)
    }
}

pub(super) struct Client {
    session: Session,
    pub weather: Weather,
    replica: Replica,
    mirror: Mirror,
    /// Each with its tick.
    frames: Pipe<u64>,
    acks: Pipe<Ack>,
    /// What the replica's ack says now.
    ack: Ack,
    /// How many frames in a row it has applied, and whether the last one was never sent.
    streak: u64,
    has_unsent: bool,
    /// What else its transport reports before the next tick: an outage, and a new limit on frames.
    is_down: bool,
    new_limit: Option<Option<u32>>,
    views: BTreeMap<u64, View>,
    held_since: BTreeMap<Entity, u64>,
    /// The reliable events that have been neither reported nor reported lost, each with its epoch and tick.
    owed: VecDeque<(u64, u64, Event)>,
}

impl Client {
    pub fn new(session: Session, model: &Model) -> Self {
        Self {
            session,
            weather: Weather::default(),
            replica: Replica::new(model.kit.schema.clone()),
            mirror: Mirror::default(),
            frames: Pipe::new(),
            acks: Pipe::new(),
            ack: Ack::default(),
            streak: 0,
            has_unsent: false,
            is_down: false,
            new_limit: None,
            views: BTreeMap::new(),
            held_since: BTreeMap::new(),
            owed: VecDeque::new(),
        }
    }

    pub fn request_restart(&mut self) {
        self.replica.request_restart();
        self.ack.asks = true;
    }

    /// Whether the replica has the whole of the last tick, with no update held back.
    pub fn is_exact(&self, now: u64) -> bool {
        let is_current =
            |held: ReplicaEntity| self.views[&now].state(held.id()).is_some_and(|s| is_in_state(held, s));
        self.ack.applied.is_some_and(|(_, tick)| tick == now) && self.replica.present().all(is_current)
    }

    /// Notes what the model says at this tick, for whenever its frame arrives.
    pub fn record(&mut self, model: &Model) {
        let (session, now) = (self.session, model.now);
        let state = &model.sessions[&session];
        let is_kept = |entity: &Entity| state.present.contains(entity) || state.detached.contains_key(entity);
        self.held_since.retain(|entity, _| state.last.restart.is_none() && is_kept(entity));
        for &entity in &state.present {
            self.held_since.entry(entity).or_insert(now);
        }
        let (reliable, unreliable): (Vec<_>, _) =
            state.last.events.iter().cloned().partition(|event| model.is_reliable(event.kind));
        self.owed.extend(reliable.into_iter().map(|event| (state.epoch, now, event)));
        let row = |&entity: &Entity| {
            (
                entity,
                model.state(session, entity),
                model.readable(session, entity),
                model.period(session, entity),
            )
        };
        let view = View {
            epoch: state.epoch,
            basis: model.basis(session),
            present: state.present.iter().map(row).collect(),
            links: state.present.iter().map(|&entity| model.links(session, entity)).collect(),
            detached: state.detached.keys().map(|&entity| (entity, self.held_since[&entity])).collect(),
            note: state.note,
            unreliable,
            has_byte_budget: model.budget_of_tick(session).frame_bytes > 0,
            has_rates: !model.config.rates.is_empty(),
        };
        self.views.insert(now, view);
    }

    /// Sends this tick's frame, applies those that arrive, and sends an ack.
    pub fn exchange(
        &mut self,
        frame: &[u8],
        model: &Model,
        dice: &mut Dice,
        coverage: &mut Coverage,
    ) -> Result<(), Fault> {
        self.has_unsent = self.weather.inbox && dice.one_in(12);
        self.is_down = self.weather.inbox && dice.one_in(3);
        self.new_limit = match self.weather.inbox {
            true => dice.one_in(8).then(|| dice.pick(&[None, None, Some(0), Some(200), Some(450)])),
            false => model.sessions[&self.session].frame_limit.and(Some(None)),
        };
        if !self.has_unsent {
            self.frames.send(frame, model.now, model.now, self.weather.frames, dice);
        }
        for frame in self.frames.arrivals(model.now) {
            let tick = frame.meaning;
            self.apply(frame, model, coverage)
                .map_err(|fault| format!("replica, frame of tick {tick}: {fault}"))?;
        }
        while !dice.one_in(3)
            && let Some(applied) =
                self.replica.catch_up().map_err(|error| format!("an early frame: {error}"))?
        {
            let (tick, report) = (applied.replica().tick().map_or(0, |tick| tick.0), Report::from(applied));
            coverage.hit(Path::FrameCaughtUp);
            self.check_report(tick, report, model, coverage)
                .map_err(|fault| format!("replica, early frame of tick {tick}: {fault}"))?;
        }
        self.acks.send(&self.replica.ack(), self.ack, model.now, self.weather.acks, dice);
        Ok(())
    }

    /// Gives the acks that arrive to the engine and the model.
    pub fn deliver_acks(
        &mut self,
        server: &mut Server,
        model: &mut Model,
        coverage: &mut Coverage,
    ) -> Result<(), Fault> {
        let (session, through_inbox) = (self.session, self.weather.inbox);
        let inbox = server.inbox(session).map_err(|error| error.to_string())?;
        if let Some(bytes) = self.new_limit.take() {
            inbox.limit_frames(bytes);
            model.limit_frames(session, bytes);
        }
        if std::mem::take(&mut self.is_down) {
            inbox.report_outage();
            model.report_outage(session);
        }
        if std::mem::take(&mut self.has_unsent) {
            inbox.report_unsent();
            model.report_unsent(session);
            coverage.hit(Path::FrameUnsent);
        }
        let arrivals = self.acks.arrivals(model.now);
        let intact = arrivals.iter().filter(|ack| !ack.is_damaged).count();
        coverage.add(Path::InboxOverflowed, through_inbox && intact > purview::limits::INBOX);
        for Packet { bytes, meaning, is_damaged } in arrivals {
            let result = match through_inbox {
                true => inbox.push(&bytes),
                false => server.receive(session, &bytes),
            };
            ensure!(result.is_err() == is_damaged, "{meaning:?}, damaged: {is_damaged}, gave {result:?}");
            coverage.add(Path::AckDamaged, is_damaged);
            if !is_damaged {
                let state = &model.sessions[&session];
                if let Some((epoch, tick)) = meaning.applied {
                    let is_news = epoch == state.epoch && Some(tick) > state.acknowledged;
                    coverage.add(Path::AckOfOldEpoch, epoch < state.epoch);
                    coverage.add(Path::AckLaterThan32Ticks, is_news && model.now - tick > 32);
                }
                model.receive(session, meaning, through_inbox);
            }
        }
        Ok(())
    }

    fn apply(&mut self, frame: Packet<u64>, model: &Model, coverage: &mut Coverage) -> Result<(), Fault> {
        let result = self.replica.apply(&frame.bytes);
        if frame.is_damaged {
            coverage.hit(Path::FrameDamaged);
            ensure!(result.is_err(), "a damaged frame was accepted");
            return self.mirror.follow(&[], &self.replica);
        }
        let report = result.map_err(|error| format!("refused: {error}"))?.into();
        self.check_report(frame.meaning, report, model, coverage)
    }

    fn check_report(
        &mut self,
        tick: u64,
        report: Report,
        model: &Model,
        coverage: &mut Coverage,
    ) -> Result<(), Fault> {
        let (Report { changes, events, lost, .. }, before) = (report.clone(), self.ack.applied);
        let View { epoch, basis, .. } = self.views[&tick];
        let is_old = before >= Some((epoch, tick));
        let is_early = !is_old && basis.is_some_and(|basis| before < Some((epoch, basis)));
        ensure_eq!(
            (is_old || is_early, is_early),
            (report.is_stale, report.is_early),
            "whether it is stale, and early"
        );
        if report.is_stale {
            coverage.hit(if is_early { Path::FrameEarly } else { Path::FrameStale });
            self.ack.early = self.ack.early.max(is_early.then_some((epoch, tick)));
            ensure!(changes.is_empty() && events.is_empty() && lost == 0, "a stale frame reported something");
            return self.mirror.follow(&[], &self.replica);
        }

        let previous = before.filter(|&(of, _)| of == epoch).map(|(_, tick)| tick);
        let ahead = previous.map_or(usize::MAX, |previous| (tick - previous) as usize);
        let recent = std::array::from_fn(|age| {
            age == 0 || age.checked_sub(ahead).is_some_and(|age| self.ack.recent[age])
        });
        self.ack = Ack {
            applied: Some((epoch, tick)),
            asks: self.ack.asks && previous.is_some(),
            recent,
            ..self.ack
        };
        self.streak = if ahead == 1 { self.streak + 1 } else { 1 };
        coverage.hit(Path::FrameApplied);
        coverage.add(Path::FrameAfterLongGap, previous.is_some_and(|previous| tick - previous > 32));
        for change in &changes {
            coverage.hit_change(change);
            if let Change::Despawned(entity) = change {
                ensure!(!model.nodes.contains_key(entity), "{entity} is reported as despawned, but lives");
            }
        }
        self.check_entities(tick, previous, coverage)?;
        self.mirror.follow(&changes, &self.replica)?;
        self.check_events(tick, &events, lost)?;
        for event in &events {
            coverage.hit(if model.is_reliable(event.kind) {
                Path::ReliableEvent
            } else {
                Path::UnreliableEvent
            });
            match event.origin {
                Origin::Entity(source) => {
                    coverage.add(Path::EventOfDespawned, changes.contains(&Change::Despawned(source)));
                }
                Origin::Place { .. } => coverage.hit(Path::PlaceEvent),
            }
        }
        coverage.add(Path::EventGap, lost > 0);
        Ok(())
    }

    /// `previous` is the replica's tick before this frame, if that was in the same epoch.
    fn check_entities(&self, tick: u64, previous: Option<u64>, coverage: &mut Coverage) -> Result<(), Fault> {
        let (replica, view) = (&self.replica, &self.views[&tick]);
        ensure_eq!(
            (view.epoch, Some(tick)),
            (replica.epoch(), replica.tick().map(|t| t.0)),
            "epoch and tick"
        );
        ensure_eq!(view.note.bytes(), replica.note(), "the note");

        let extra = replica.present().find(|held| view.state(held.id()).is_none());
        ensure_eq!(
            None,
            extra.map(|held| held.id()),
            "a present entity that the model does not have present"
        );
        for ((entity, state, readable, period), links) in view.present.iter().zip(&view.links) {
            let held = replica.get(*entity).filter(|held| held.is_present());
            let held =
                held.ok_or_else(|| format!("{entity} should be present: {:?}", replica.presence(*entity)))?;
            ensure_eq!(*links, links_of(replica, held), "the links of {entity}, which are never held back");
            if let Some(parent) =
                state.parent.filter(|_| state.is_part).and_then(|parent| replica.get(parent))
            {
                ensure_eq!(parent.tick(), held.tick(), "the tick of {entity}, which is a part");
                coverage.add(Path::PartHeldBack, held.tick().0 != tick && !is_in_state(held, state));
            }
            ensure_eq!(state.sensed, sensed_of(held), "the senses of {entity}, which are never held back");
            coverage.add(Path::Vague, held.is_vague());
            if held.tick().0 != tick {
                coverage.add(Path::VagueHeldBack, held.is_vague() && !is_in_state(held, state));
                ensure!(
                    view.has_byte_budget || view.has_rates,
                    "{entity} is of {:?}, with no byte budget or rates",
                    held.tick()
                );
                self.check_freshness(held, tick, (*period).into())?;
                coverage.add(Path::UpdateSlowed, !view.has_byte_budget && !is_in_state(held, state));
                ensure_eq!(
                    (state.parent, state.is_part),
                    (held.parent(), held.is_part()),
                    "the parent of {entity}, which is never held back"
                );
                let kept = held.components().find(|(kind, _)| !readable[kind.index()]);
                ensure_eq!(None, kept, "a component of {entity} to which access was lost");
                coverage.add(Path::UpdateHeldBack, view.has_byte_budget);
            }
            self.check_state(held, tick)?;
        }

        for held in replica.detached() {
            ensure!(
                view.detached.contains_key(&held.id()),
                "{} is detached, but not in the model",
                held.id()
            );
            self.check_state(held, tick)?;
        }
        // A replica that missed every frame in which an entity was present cannot have it detached.
        for (&entity, &since) in &view.detached {
            let had_it = previous.is_some_and(|previous| previous >= since) && self.mirror.holds(entity);
            ensure!(!had_it || replica.get(entity).is_some(), "{entity} should be detached, but is gone");
        }
        Ok(())
    }

    /// Unless a frame was lost or a byte budget applied, an entity is in a state that it had within its period.
    fn check_freshness(&self, held: ReplicaEntity, tick: u64, period: u64) -> Result<(), Fault> {
        let within = || self.views.range(tick.saturating_sub(period - 1)..=tick).map(|(_, view)| view);
        let is_excused = self.streak < period || within().any(|view| view.has_byte_budget);
        ensure!(
            is_excused
                || within().any(|view| view.state(held.id()).is_some_and(|state| is_in_state(held, state))),
            "{} is of {:?}, though its period is {period}",
            held.id(),
            held.tick()
        );
        Ok(())
    }

    /// An entity is in the state that it really had at the tick that it names.
    fn check_state(&self, held: ReplicaEntity, tick: u64) -> Result<(), Fault> {
        let (entity, of) = (held.id(), held.tick().0);
        let expected = self.views.get(&of).filter(|_| of <= tick).and_then(|view| view.state(entity));
        if !expected.is_some_and(|state| is_in_state(held, state)) {
            ensure_eq!(
                expected,
                Some(&state_of(held)),
                "{entity} as of tick {of}, present: {}",
                held.is_present()
            );
        }
        Ok(())
    }

    fn check_events(&mut self, tick: u64, events: &[Event], lost: u64) -> Result<(), Fault> {
        let view = &self.views[&tick];
        let dropped = self.owed.iter().take_while(|&&(epoch, ..)| epoch < view.epoch).count();
        let due = self.owed.iter().take_while(|&&(_, emitted, _)| emitted <= tick).count();
        ensure_eq!(dropped as u64, lost, "the number of events lost");
        let reliable = self.owed.drain(..due).skip(dropped).map(|(.., event)| event);
        ensure_eq!(Vec::from_iter(reliable.chain(view.unreliable.iter().cloned())), events, "the events");
        Ok(())
    }
}
