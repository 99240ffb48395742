//! The events emitted since the last tick. Each is encoded once, at the call.

use std::ops::Range;

use purview_soa::{BitSet, Discs, prefetch};

use super::World;
use crate::geometry::Point;
use crate::wire::write;
use crate::{Delivery, Entity, EventKind, Mask, Origin, Schema, Session, Signal, Target, Up};

/// A kind of event, and whom one emission of it is limited to. An [`EventKind`] converts into one that is for everyone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emission {
    pub(crate) kind: EventKind,
    pub(crate) target: Target,
    pub(crate) except: Option<Session>,
}

impl Emission {
    /// Limits it to a session or a group. The other rules still apply to them.
    #[must_use]
    pub fn to(self, target: impl Into<Target>) -> Self {
        Self { target: target.into(), ..self }
    }

    /// Leaves one session out, such as a client that has predicted the event.
    #[must_use]
    pub fn except(self, session: Session) -> Self {
        Self { except: Some(session), ..self }
    }
}

impl From<EventKind> for Emission {
    fn from(kind: EventKind) -> Self {
        Self { kind, target: Target::Everyone, except: None }
    }
}

impl EventKind {
    /// An emission limited to a session or a group.
    pub fn to(self, target: impl Into<Target>) -> Emission {
        Emission::from(self).to(target)
    }

    /// An emission that leaves one session out.
    pub fn except(self, session: Session) -> Emission {
        Emission::from(self).except(session)
    }
}

/// Where a place event happens, and who can notice it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub(crate) parent: Entity,
    position: [f32; 3],
    /// Whether the position was given as the two ground axes.
    on_ground: bool,
    pub(crate) signal: Signal,
    pub(crate) mask: Mask,
}

impl Place {
    /// A position on a map or a grid, with the default mask. Clients are told only the map, and the position on it.
    pub fn new<const N: usize>(parent: Entity, position: [f32; N], signal: Signal) -> Self {
        Self { parent, position: Up::Z.point(position), on_ground: N == 2, signal, mask: Mask::DEFAULT }
    }

    /// Sets the layers that a viewer needs.
    #[must_use]
    pub fn with_mask(self, mask: Mask) -> Self {
        Self { mask, ..self }
    }

    pub(crate) fn point(&self, up: Up) -> Point {
        if self.on_ground { self.position } else { up.swap(self.position) }
    }
}

/// What a viewer tests to hear an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spot {
    pub map: u32,
    pub position: Point,
    pub mask: Mask,
    pub signal: Option<Signal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Entity(Entity),
    Place,
}

#[derive(Clone, Debug)]
pub(crate) struct Emitted {
    pub emission: Emission,
    pub delivery: Delivery,
    /// At most 1.
    pub weight: f32,
    pub source: Source,
    /// `None` in null space.
    pub spot: Option<Spot>,
    pub payload_length: usize,
    encoded: Range<usize>,
}

impl Emitted {
    /// Whether it goes only to sessions with a viewer that hears it.
    pub fn must_be_heard(&self) -> bool {
        self.source == Source::Place || self.weight < 1.0
    }
}

#[derive(Debug, Default)]
pub(crate) struct Events {
    pub list: Vec<Emitted>,
    /// Each event's position, and a radius that is infinite if distance does not limit it. Filled by [`World::locate_events`].
    pub discs: Discs,
    /// The entities that events came from.
    pub sources: BitSet,
    bytes: Vec<u8>,
}

impl Events {
    pub fn push(
        &mut self,
        schema: &Schema,
        emission: Emission,
        origin: Origin,
        spot: Option<Spot>,
        payload: &[u8],
    ) {
        let (spec, start) = (&schema.events[emission.kind.index()], self.bytes.len());
        write::event(&mut self.bytes, emission.kind, origin, payload);
        self.list.push(Emitted {
            emission,
            delivery: spec.delivery,
            weight: spec.weight.min(1.0),
            source: if let Origin::Entity(entity) = origin { Source::Entity(entity) } else { Source::Place },
            spot,
            payload_length: payload.len(),
            encoded: start..self.bytes.len(),
        });
    }

    pub fn encoded(&self, event: &Emitted) -> &[u8] {
        &self.bytes[event.encoded.clone()]
    }

    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.sources.clear();
        self.discs.clear();
        self.bytes.clear();
    }
}

impl World {
    /// Where an entity's events come from.
    pub fn spot(&self, index: u32) -> Option<Spot> {
        let (map, position) = self.true_position(self.top_level(index))?;
        Some(Spot { map, position, mask: self.effective_mask(index), signal: self.signal(index) })
    }

    /// Moves each entity event to where its source is now, if it still exists.
    pub fn locate_events(&mut self) {
        for event in &self.events.list {
            if let Source::Entity(source) = event.source {
                let row = source.index() as usize;
                prefetch(&self.traits[row]);
                prefetch(&self.signals[row]);
                prefetch(&self.placements[row]);
            }
        }
        for at in 0..self.events.list.len() {
            if let Source::Entity(source) = self.events.list[at].source
                && let Ok(index) = self.index(source)
            {
                self.events.list[at].spot = self.spot(index);
                self.events.sources.insert(index);
            }
            let event = &self.events.list[at];
            match event.spot {
                Some(Spot { position: [x, y, _], .. }) if event.must_be_heard() => {
                    self.events.discs.push([x, y], 0.0)
                }
                _ => self.events.discs.push([0.0; 2], f32::INFINITY),
            }
        }
    }
}
