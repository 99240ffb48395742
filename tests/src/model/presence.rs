//! The tick: acks and epochs, then what leaves, enters and is forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};

use purview::{Budget, Config, Entity, EntityKind, Observer, Session, limits};

use super::basis::Repair;
use super::grades::Percept;
use super::{Lookout, Model, Outcome, SessionState};

/// What an ack says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ack {
    /// The epoch and tick of the last frame that the replica applied.
    pub applied: Option<(u64, u64)>,
    /// Whether it asks for a new epoch.
    pub asks: bool,
    /// Whether it has applied that frame, the one before, and so on.
    pub recent: [bool; 32],
    /// The epoch and tick of the newest frame that came without its basis.
    pub early: Option<(u64, u64)>,
}

/// Why an epoch opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    /// It is the session's first tick.
    Joined,
    /// The client asked.
    Asked,
    /// The client was silent for too long.
    Silent,
    /// Too many reliable events were not acknowledged.
    Backlog,
    /// A hook panicked in the last tick.
    Panic,
}

impl SessionState {
    fn receive(&mut self, ack: Ack, last_tick: u64) {
        self.has_ack = true;
        if let Some((epoch, tick)) = ack.early.filter(|&early| Some(early) > ack.applied) {
            if epoch == self.epoch {
                self.repair.note_early(tick);
                self.asked |= ack.asks && self.acknowledged.is_some();
            }
            // An ack speaks of one epoch.
            if ack.applied.is_none_or(|(applied, _)| applied < epoch) {
                return;
            }
        }
        match ack.applied {
            None => self.asked |= ack.asks && self.acknowledged.is_some(),
            Some((epoch, tick)) if epoch == self.epoch => {
                self.asked |= ack.asks;
                if Some(tick) > self.acknowledged {
                    self.repair.count(
                        ack,
                        self.acknowledged.map_or(self.opened, |tick| tick + 1),
                        tick,
                        last_tick,
                    );
                    (self.acknowledged, self.progress, self.has_progress) = (Some(tick), last_tick, true);
                    self.outage = 0;
                }
                self.unacknowledged.retain(|&(sent, _)| sent > tick);
                self.removals.retain(|&sent| sent > tick);
            }
            Some(_) => {}
        }
    }

    fn begin_tick(&mut self, now: u64, config: &Config) {
        take(&mut self.inbox).into_iter().for_each(|ack| self.receive(ack, now - 1));
        self.outage += u64::from(take(&mut self.is_down));
        if take(&mut self.has_unsent) {
            self.repair.held_from = now;
        }
        match (take(&mut self.has_ack), take(&mut self.has_progress)) {
            (_, true) => self.stalled = 0,
            (true, false) => self.stalled += 1,
            (false, false) => {}
        }
        let backlog: usize = self.unacknowledged.iter().map(|&(_, size)| size).sum();
        let heard = match self.removals.len() > limits::UNACKED_REMOVALS {
            true => self.acknowledged.unwrap_or(self.opened),
            false => self.progress + self.outage,
        };
        let causes = [
            (Restart::Joined, self.epoch == 0),
            (Restart::Asked, self.asked && now - self.opened >= config.restart_cooldown.into()),
            (Restart::Silent, now - heard > config.silence_limit.into()),
            (Restart::Backlog, backlog > limits::UNACKED_EVENT_BYTES),
            (Restart::Panic, take(&mut self.hook_panicked)),
        ];
        let restart = causes.into_iter().find(|cause| cause.1).map(|cause| cause.0);
        self.last = Outcome { restart, ..Outcome::default() };
        if restart.is_some() {
            (self.epoch, self.opened, self.acknowledged, self.asked) = (self.epoch + 1, now, None, false);
            (self.progress, self.stalled, self.was_congested, self.overdue_went_first) =
                (now, 0, false, false);
            self.last.events_dropped = take(&mut self.unacknowledged).len();
            self.outage = 0;
            self.removals.clear();
            self.present.clear();
            self.detached.clear();
            self.noted.clear();
            self.in_pieces.clear();
            self.repair = Repair::opened_at(now);
        }
        let has_failed = self.repair.went_back > self.progress && self.stalled > 0;
        self.last.went_back =
            config.protocol == 2 && self.repair.advance(now, self.acknowledged, self.progress);
        let is_congested = match config.protocol {
            1 => self.stalled == if self.acknowledged.is_some() { 8 } else { 64 },
            _ => self.last.went_back && has_failed,
        };
        if is_congested {
            (self.stalled, self.was_congested, self.last.is_congested) = (0, true, true);
        }
    }

    fn enter(&mut self, entity: Entity, now: u64) {
        self.detached.remove(&entity);
        if self.present.insert(entity) {
            self.entered_at.insert(entity, now);
            self.last.entered += 1;
        }
    }

    fn leave(&mut self, entity: Entity, now: u64) {
        self.present.remove(&entity);
        self.entered_at.remove(&entity);
        self.detached.insert(entity, now);
    }

    /// Whether it is affordable, with `left` of the budget unspent.
    fn affords(&self, left: Budget, entity: Entity) -> bool {
        left.enter > 0 && (left.new > 0 || self.detached.contains_key(&entity))
    }
}

impl Lookout {
    fn update(&mut self, percepts: BTreeMap<Entity, Percept>) {
        self.seen_before = replace(&mut self.seen, percepts.keys().copied().collect());
        self.percepts = percepts;
    }
}

impl Model {
    /// Takes an ack at once, or through the session's inbox.
    pub fn receive(&mut self, session: Session, ack: Ack, through_inbox: bool) {
        let (now, state) = (self.now, self.session_mut(session));
        if through_inbox {
            state.inbox.push_back(ack);
            if state.inbox.len() > limits::INBOX {
                state.inbox.pop_front();
            }
        } else {
            state.receive(ack, now);
        }
    }

    /// Runs a tick. The rules do not say how many bytes an entry takes, so under a byte budget or congestion
    /// `fits` is asked whether an entity is present.
    pub fn tick(&mut self, fits: impl Fn(Session, Entity) -> bool) {
        self.now += 1;
        self.update_lookouts();
        for session in Vec::from_iter(self.sessions.keys().copied()) {
            let (now, config) = (self.now, &self.config);
            self.sessions.entry(session).and_modify(|state| state.begin_tick(now, config));
            let mut present_before = self.sessions[&session].present.clone();
            present_before.retain(|&entity| !self.is_limited(session, entity));
            self.update_presence(session, &present_before, |entity| fits(session, entity));
            self.deliver_events(session, &present_before);
        }
        self.all_events = self.take_events();
    }

    /// Notes that a hook panicked in the tick that has just run.
    pub fn note_panic(&mut self) {
        self.sessions.values_mut().for_each(|state| state.hook_panicked = true);
    }

    fn update_lookouts(&mut self) {
        let mut groups = take(&mut self.groups);
        for (&group, lookouts) in &mut groups {
            for (&entity, lookout) in lookouts {
                lookout.update(self.look_out(Observer::Group(group), entity, lookout));
            }
        }
        let mut watchers = take(&mut self.watchers);
        for (&entity, lookout) in &mut watchers {
            lookout.update(self.look_out(Observer::Watcher, entity, lookout));
        }
        (self.groups, self.watchers) = (groups, watchers);
    }

    fn update_presence(
        &mut self,
        session: Session,
        before: &BTreeSet<Entity>,
        fits: impl Fn(Entity) -> bool,
    ) {
        let (forced, overridden, (in_view, mut percepts)) =
            (self.forced(session), self.overridden(session), self.in_view(session));
        let in_full = &forced | &overridden;
        let overridden = self.by_depth(&overridden | &self.limited(session));
        let wanted = self.with_ancestors(forced.iter().chain(&overridden).chain(&in_view).copied());
        // An anchor with anything wanted on it is in view, by no sense and for every weight.
        let located = wanted.iter().copied().filter(|&entity| self.is(entity, EntityKind::Plain));
        for anchor in
            self.with_ancestors(located).into_iter().filter(|&entity| !self.is(entity, EntityKind::Plain))
        {
            let kinds = self.kit.weights.iter().map(|&(kind, ..)| kind).collect();
            percepts.insert(anchor, Percept { kinds, ..Percept::default() });
        }
        let state = self.session_mut(session);
        (state.wanted, state.in_full, state.percepts) = (wanted, in_full, percepts);
        self.session_mut(session).forced = forced.clone();
        let (speakers, budget, now) =
            (self.reliable_sources(session, before), self.budget_of_tick(session), self.now);
        let mut state = take(self.session_mut(session));

        let held_before = state.detached.len();
        Vec::from_iter(&state.present - &state.wanted)
            .into_iter()
            .for_each(|entity| state.leave(entity, now));
        let left = state.detached.len() - held_before;
        let despawned = state.detached.extract_if(.., |entity, _| !self.nodes.contains_key(entity));
        let despawned_detached = despawned.filter(|&(_, left_at)| left_at != now).count();
        let kept = self.with_ancestors(forced.iter().chain(&speakers).copied());
        if state.last.is_congested
            || (state.last.went_back && (budget.frame_bytes > 0 || state.was_congested))
        {
            self.withdraw(&mut state, &kept, &fits);
        }
        state.removals.extend(vec![now; left + despawned_detached + state.last.withdrawn]);

        forced.iter().for_each(|&entity| state.enter(entity, now));
        let ancestors = self.with_ancestors(state.present.iter().copied());
        state.last.adopting = ancestors.len() - state.present.len();
        ancestors.into_iter().for_each(|entity| state.enter(entity, now));
        state.last.speakers = kept.difference(&state.present).count();
        kept.into_iter().for_each(|entity| state.enter(entity, now));
        self.admit_parts(&mut state, &mut { budget });

        let important = in_view.iter().copied().filter(|entity| self.nodes[entity].importance > 1.0);
        let mut important = self.by_depth(important.collect());
        important.sort_by(|a, b| self.nodes[b].importance.total_cmp(&self.nodes[a].importance));
        self.admit(&mut state, &[overridden, important, in_view].concat(), budget, fits);

        while state.detached.len() > self.config.detached_cap as usize {
            let first = state.detached.iter().min_by_key(|&(entity, left_at)| (left_at, entity.index()));
            let first = *first.expect("there are more than the cap").0;
            state.detached.remove(&first);
            state.last.forgotten += 1;
        }
        *self.session_mut(session) = state;
    }

    /// Which entries are withdrawn depends on their bytes. Any that may not be stays, whatever `fits` says.
    fn withdraw(&self, state: &mut SessionState, kept: &BTreeSet<Entity>, fits: impl Fn(Entity) -> bool) {
        for entity in self.by_depth(&state.present - kept).into_iter().rev() {
            let is_in_flight = Some(state.entered_at[&entity]) > state.acknowledged;
            let is_needed = self
                .with_ancestors(state.present.iter().filter(|&&other| other != entity).copied())
                .contains(&entity);
            if !fits(entity) && is_in_flight && !is_needed && self.is(entity, EntityKind::Plain) {
                state.leave(entity, self.now);
                state.last.withdrawn += 1;
            }
        }
    }

    /// Tries the entities in `order`, after those of them that are overdue if it is their turn.
    fn admit(
        &self,
        state: &mut SessionState,
        order: &[Entity],
        mut left: Budget,
        fits: impl Fn(Entity) -> bool,
    ) {
        let overdue_go_first =
            !state.overdue_went_first && !state.noted.is_empty() && self.now - state.noted_at >= 30;
        let overdue =
            Vec::from_iter(order.iter().filter(|entity| overdue_go_first && state.noted.contains(entity)));
        let (is_limited, entered) = (left.frame_bytes > 0 || state.was_congested, state.last.entered);
        for (turn, &entity) in overdue.iter().copied().chain(order).enumerate() {
            if state.present.contains(&entity) || !state.affords(left, entity) {
                continue;
            }
            let lineage = Vec::from_iter(self.lineage(entity).map(|(link, _)| link));
            for &link in lineage.iter().rev() {
                if state.present.contains(&link) {
                    continue;
                }
                if !state.affords(left, link) {
                    break;
                }
                if !state.last.out_of_bytes && !fits(link) && self.may_travel_in_pieces(state, link, left) {
                    state.in_pieces.extend(self.with_parts(link));
                    break;
                }
                state.last.out_of_bytes |= is_limited && !fits(link);
                if state.last.out_of_bytes {
                    break;
                }
                left.enter -= 1;
                left.new -= u32::from(!state.detached.contains_key(&link));
                state.enter(link, self.now);
                self.admit_parts(state, &mut left);
                state.last.overdue_admitted += usize::from(turn < overdue.len());
            }
        }
        if state.last.entered > entered {
            state.overdue_went_first = overdue_go_first;
        }
        let waiting =
            BTreeSet::from_iter(order.iter().copied().filter(|entity| !state.present.contains(entity)));
        if state.in_pieces.is_disjoint(&state.wanted) {
            state.in_pieces.clear();
        }
        state.noted = &state.noted & &waiting;
        if state.noted.is_empty() {
            (state.noted, state.noted_at) = (waiting, self.now);
        }
    }

    /// Lets in every wanted part whose parent is present, and charges it as far as the budget lasts.
    fn admit_parts(&self, state: &mut SessionState, left: &mut Budget) {
        let absent = state.wanted.difference(&state.present).copied();
        for part in self.by_depth(absent.filter(|&entity| self.is_part(entity)).collect()) {
            if self.nodes[&part].parent.is_some_and(|parent| state.present.contains(&parent)) {
                state.last.parts += usize::from(!state.affords(*left, part));
                left.enter = left.enter.saturating_sub(1);
                left.new = left.new.saturating_sub(u32::from(!state.detached.contains_key(&part)));
                state.enter(part, self.now);
            }
        }
    }

    /// An entity, its parts and theirs.
    fn with_parts(&self, root: Entity) -> impl Iterator<Item = Entity> {
        self.nodes.keys().copied().filter(move |&entity| {
            self.lineage(entity)
                .find(|&(link, _)| link == root || !self.is_part(link))
                .is_some_and(|(link, _)| link == root)
        })
    }

    /// Whether its entry and its parts' could take more than a third of the byte budget, now or when they were first tried.
    fn may_travel_in_pieces(&self, state: &SessionState, entity: Entity, budget: Budget) -> bool {
        let length = |member| {
            48 + self.nodes[&member].components.iter().flatten().map(|value| value.len() + 4).sum::<usize>()
        };
        self.config.protocol == 2
            && budget.frame_bytes > 0
            && (self.with_parts(entity).map(length).sum::<usize>() > budget.frame_bytes as usize / 3
                || state.in_pieces.contains(&entity))
    }

    /// Notes that the last frame was not sent.
    pub fn report_unsent(&mut self, session: Session) {
        self.session_mut(session).has_unsent = true;
    }

    /// Notes that the transport is waiting for a link that is down.
    pub fn report_outage(&mut self, session: Session) {
        self.session_mut(session).is_down = true;
    }

    /// Notes what the transport says that a link carries.
    pub fn limit_frames(&mut self, session: Session, bytes: Option<u32>) {
        self.session_mut(session).frame_limit = bytes;
    }

    /// The earliest state to which the last frame applies, or none if it builds on nothing.
    pub(crate) fn basis(&self, session: Session) -> Option<u64> {
        let state = &self.sessions[&session];
        if self.config.protocol == 2 { state.repair.basis } else { state.acknowledged }
    }

    pub(super) fn session_mut(&mut self, session: Session) -> &mut SessionState {
        self.sessions.get_mut(&session).expect("the session is connected")
    }
}
