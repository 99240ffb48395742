//! Who gets which event.

use std::collections::BTreeSet;

use purview::{Delivery, Entity, EventKind, Mask, Origin, Sense, Senses, Session, Signal};

use super::geometry::{Spot, within};
use super::{Model, Node, passes};
use crate::call::{EmissionSpec, ViewerSpec};

/// What a reliable event counts for against the limit, besides its payload.
const OVERHEAD: usize = 16;

/// An event as a replica should report it.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub(crate) kind: EventKind,
    pub(crate) origin: Origin,
    pub(crate) payload: Vec<u8>,
}

/// An emission that waits for the tick.
pub(super) struct Emitted {
    emission: EmissionSpec,
    origin: Origin,
    at_the_call: Sound,
    /// The source and then its ancestors, as they were at the call.
    lineage: Vec<(Entity, Node)>,
}

/// What a viewer may hear.
#[derive(Clone, Copy)]
struct Sound {
    /// Where each sense takes it to be.
    spots: [Option<Spot>; 8],
    mask: Mask,
    signal: Option<Signal>,
}

impl Model {
    pub(super) fn emit(&mut self, source: Entity, emission: EmissionSpec) {
        self.emitted.push(Emitted {
            emission,
            origin: Origin::Entity(source),
            at_the_call: self.sound(source),
            lineage: self
                .lineage(source)
                .map(|(link, node)| (link, self.with_viewers_pinned(link, node)))
                .collect(),
        });
    }

    pub(super) fn emit_at(&mut self, spot: Spot, signal: Signal, mask: Mask, emission: EmissionSpec) {
        let origin = Origin::Place { map: spot.map, position: self.swap_axes(spot.point) };
        let at_the_call = Sound { spots: self.spots(Some(spot)), mask, signal: Some(signal) };
        self.emitted.push(Emitted { emission, origin, at_the_call, lineage: Vec::new() });
    }

    fn sound(&self, source: Entity) -> Sound {
        let aboard = Some(self.nest(source).last().map_or([0.0; 3], |(_, top)| self.swap_axes(top.position)));
        Sound {
            spots: self.spots(self.location(source).map(|spot| Spot { aboard, ..spot })),
            mask: self.mask(source),
            signal: self.nodes[&source].signal,
        }
    }

    fn spots(&self, spot: Option<Spot>) -> [Option<Spot>; 8] {
        std::array::from_fn(|index| match Sense::new(index).filter(|&sense| self.step(sense).is_some()) {
            None => spot,
            Some(sense) => {
                let (anchor, aboard) = (spot?.anchor, spot?.aboard?);
                Some(Spot {
                    aboard: Some(self.as_sensed(sense, aboard)),
                    ..self.spot_as_sensed(sense, anchor, aboard)?
                })
            }
        })
    }

    /// Ends the tick's emissions, and gives them all, the reliable ones first.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        let event = |Emitted { emission, origin, .. }| Event {
            kind: emission.kind,
            origin,
            payload: emission.payload.bytes().to_vec(),
        };
        let mut events = Vec::from_iter(self.emitted.drain(..).map(event));
        events.sort_by_key(|event| !self.is_reliable(event.kind));
        events
    }

    pub(crate) fn is_reliable(&self, kind: EventKind) -> bool {
        self.kit.events[kind.index()].delivery == Delivery::Reliable
    }

    /// The live sources of the reliable events that reach a session once all that it wants is present.
    pub(super) fn reliable_sources(
        &self,
        session: Session,
        present_before: &BTreeSet<Entity>,
    ) -> Vec<Entity> {
        let reliable = self.emitted.iter().filter(|emitted| self.is_reliable(emitted.emission.kind));
        let reaching = reliable.filter(|emitted| {
            self.reaches(emitted, session, &self.sessions[&session].wanted, present_before)
        });
        let sources = reaching.filter_map(|emitted| Some(emitted.lineage.first()?.0));
        sources.filter(|source| self.nodes.contains_key(source)).collect()
    }

    pub(super) fn deliver_events(&mut self, session: Session, present_before: &BTreeSet<Entity>) {
        let present = &self.sessions[&session].present;
        let reaching =
            self.emitted.iter().filter(|emitted| self.reaches(emitted, session, present, present_before));
        let is_stranger = |(source, _): &(Entity, Node)| {
            !self.nodes.contains_key(source) && !present_before.contains(source)
        };
        let of_strangers =
            reaching.clone().filter(|emitted| emitted.lineage.first().is_some_and(is_stranger)).count();
        let as_heard = |origin, sound: Sound, kind: EventKind| match origin {
            Origin::Place { map, .. } => {
                let sense = self
                    .session_hears(session, sound, self.kit.events[kind.index()].weight, None)
                    .expect("it is heard");
                Origin::Place {
                    map,
                    position: self.swap_axes(sound.spots[sense.index()].expect("it is on a map").point),
                }
            }
            _ => origin,
        };
        let events = Vec::from_iter(reaching.map(|&Emitted { emission, origin, at_the_call, .. }| Event {
            kind: emission.kind,
            origin: as_heard(origin, at_the_call, emission.kind),
            payload: emission.payload.bytes(),
        }));
        let reliable = events.iter().filter(|event| self.is_reliable(event.kind));
        let sizes = Vec::from_iter(reliable.map(|event| (self.now, event.payload.len() + OVERHEAD)));
        let vague = present.iter().filter(|&&entity| self.vague_sense(session, entity).is_some());
        let last_vague = vague.filter_map(|&entity| Some((entity, self.senses(session, entity)?))).collect();
        let state = self.session_mut(session);
        state.last_vague = last_vague;
        state.unacknowledged.extend(sizes);
        (state.last.events, state.last.events_of_strangers) = (events, of_strangers);
        state.late_own.clear();
    }

    fn reaches(
        &self,
        emitted: &Emitted,
        session: Session,
        present: &BTreeSet<Entity>,
        present_before: &BTreeSet<Entity>,
    ) -> bool {
        let EmissionSpec { kind, target, except, .. } = emitted.emission;
        if !self.includes(target, session) || except == Some(session) {
            return false;
        }
        let weight = self.kit.events[kind.index()].weight;
        let Origin::Entity(source) = emitted.origin else {
            return self.session_hears(session, emitted.at_the_call, weight, None).is_some();
        };
        let state = &self.sessions[&session];
        if state.own.as_ref().is_some_and(|&(own, _)| own == source) || state.late_own.contains(&source) {
            return true;
        }
        let (has_source, sound) = match self.nodes.contains_key(&source) {
            true => (present.contains(&source) && !self.is_limited(session, source), self.sound(source)),
            false => (
                present_before.contains(&source) || self.would_want(session, &emitted.lineage),
                emitted.at_the_call,
            ),
        };
        let vague_by = match self.nodes.contains_key(&source) {
            true => self.vague_sense(session, source).and(self.senses(session, source)),
            false => state.last_vague.get(&source).copied().filter(|_| present_before.contains(&source)),
        };
        has_source
            && (weight >= 1.0
                || self.session_hears(session, sound, weight, self.script.veto.and(vague_by)).is_some())
    }

    /// The finest sense by which any of its viewers does, of all or of `only` some.
    fn session_hears(
        &self,
        session: Session,
        sound: Sound,
        weight: f32,
        only: Option<Senses>,
    ) -> Option<Sense> {
        let lookouts = self.sessions[&session].groups.iter().flat_map(|group| &self.groups[group]);
        let shared = lookouts.map(|(&entity, lookout)| (entity, &lookout.viewer, lookout.viewer.mask));
        let viewers = self.own_viewers(session).chain(shared).filter(|&(.., mask)| passes(mask, sound.mask));
        self.finest(viewers.flat_map(|(entity, viewer, _)| {
            only.unwrap_or(Senses::ALL)
                .iter()
                .filter(move |&sense| self.hears((entity, viewer), sense, sound, weight))
        }))
    }

    fn hears(
        &self,
        (entity, viewer): (Entity, &ViewerSpec),
        sense: Sense,
        sound: Sound,
        weight: f32,
    ) -> bool {
        let (Some(here), Some(there)) = (self.standpoint(entity, viewer), sound.spots[sense.index()]) else {
            return false;
        };
        let carries =
            |reach: f32| here.map == there.map && within(there.point, here.point, weight.min(1.0) * reach);
        let Some(signal) = sound.signal else {
            return sense == Sense::SIGHT && carries(self.radius(viewer, sense));
        };
        self.reach(viewer, signal, sense, 1.0).is_some_and(carries) && !self.is_walled_off(sense, here, there)
    }
}
