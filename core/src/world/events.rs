//! The events emitted since the last tick. Each is encoded once, at the call.

use std::ops::Range;

use purview_soa::Buffer;

use super::{Traits, World};
use crate::geometry::Point;
use crate::pose::{Pose, Rotation};
use crate::vague::Vagueness;
use crate::wire::write;
use crate::{
    Delivery, Entity, EntityKind, EventKind, Mask, Origin, Schema, Sense, Session, Signal, Target, Up,
};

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
        if self.on_ground { self.position } else { up.swap_axes(self.position) }
    }
}

/// What a viewer tests to hear an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Emitter {
    pub map: Entity,
    pub position: Point,
    /// The map or the grid that it is on, and its position there.
    pub anchor: Entity,
    pub aboard: Point,
    /// That of the anchor.
    pose: Pose,
    pub mask: Mask,
    pub signal: Option<Signal>,
}

impl Emitter {
    /// The same, where a sense takes it to be.
    #[inline]
    pub fn as_sensed(self, vagueness: &Vagueness, sense: Sense) -> Self {
        if !vagueness.senses.contains(sense) {
            return self;
        }
        let aboard = vagueness.place(sense, self.aboard);
        Self { aboard, position: self.pose.outward(aboard), ..self }
    }
}

/// An event's source, or one of its ancestors, as it was at the call. It is read if the source despawns before the tick.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub index: u32,
    pub kind: EntityKind,
    pub position: Point,
    pub rotation: Rotation,
    pub traits: Traits,
    pub signal: Signal,
    pins: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Emitted {
    pub emission: Emission,
    pub delivery: Delivery,
    /// At most 1.
    pub weight: f32,
    /// `None` for a place event.
    pub source: Option<Entity>,
    /// `None` in null space.
    pub emitter: Option<Emitter>,
    pub payload_length: usize,
    encoded: Range<usize>,
    lineage: Range<usize>,
}

impl Emitted {
    /// Whether it goes only to sessions with a viewer that hears it.
    pub fn must_be_heard(&self) -> bool {
        self.source.is_none() || self.weight < 1.0
    }
}

#[derive(Debug, Default)]
pub(crate) struct Events {
    pub list: Buffer<Emitted>,
    bytes: Buffer<u8>,
    snapshots: Buffer<Snapshot>,
    pins: Buffer<(Target, u32)>,
}

impl Events {
    pub fn encoded(&self, event: &Emitted) -> &[u8] {
        &self.bytes[event.encoded.clone()]
    }

    /// An event's source and then its ancestors, as they were at the call.
    pub fn lineage(&self, event: &Emitted) -> &[Snapshot] {
        &self.snapshots[event.lineage.clone()]
    }

    /// The targets for which an entity was pinned, each with its sorts of pin.
    pub fn pins(&self, snapshot: &Snapshot) -> &[(Target, u32)] {
        &self.pins[snapshot.pins.clone()]
    }

    pub(super) fn clear(&mut self) {
        fn clear<T>(buffer: &mut Buffer<T>) {
            buffer.trim();
            buffer.clear();
        }
        clear(&mut self.list);
        clear(&mut self.bytes);
        clear(&mut self.snapshots);
        clear(&mut self.pins);
    }
}

impl World {
    /// Emits an event from a live entity.
    pub fn emit(&mut self, schema: &Schema, source: u32, emission: Emission, payload: &[u8]) {
        let first = self.events.snapshots.len();
        for index in self.tree.lineage(source) {
            let (row, start) = (index as usize, self.events.pins.len());
            let targets = self.pins.targets(index).iter();
            self.events.pins.extend(targets.map(|&target| (target, self.pins.get(target, index))));
            let (position, rotation) = (self.position(index), self.rotation(index));
            self.events.snapshots.push(Snapshot {
                index,
                kind: self.kinds[row],
                position,
                rotation,
                traits: self.traits[row],
                signal: self.signals[row],
                pins: start..self.events.pins.len(),
            });
        }
        let (origin, emitter) = (Origin::Entity(self.entity(source)), self.emitter(source));
        self.push_event(schema, emission, origin, emitter, payload).lineage.start = first;
    }

    /// Emits an event from a point on an anchor.
    pub fn emit_at(&mut self, schema: &Schema, place: Place, emission: Emission, payload: &[u8]) {
        if let Some((map, position)) = self.on_map(place.parent.index(), place.point(self.up)) {
            let origin = Origin::Place { map: self.entity(map), position: self.up.swap_axes(position) };
            let emitter = Emitter {
                map: self.entity(map),
                position,
                anchor: place.parent,
                aboard: place.point(self.up),
                pose: self.pose(place.parent.index()),
                mask: place.mask,
                signal: Some(place.signal),
            };
            self.push_event(schema, emission, origin, Some(emitter), payload);
        }
    }

    /// Writes an event for a session that has heard it by some sense. A place is then where that sense takes it to be.
    #[inline]
    pub fn write_event(&self, event: &Emitted, sense: Sense, out: &mut Vec<u8>) {
        let (encoded, vagueness) = (self.events.encoded(event), &self.classes.vagueness);
        match event.emitter.filter(|_| event.source.is_none() && vagueness.senses.contains(sense)) {
            None => out.extend_from_slice(encoded),
            Some(emitter) => {
                let position = self.up.swap_axes(emitter.as_sensed(vagueness, sense).position);
                let origin = Origin::Place { map: emitter.map, position };
                write::event(
                    out,
                    event.emission.kind,
                    origin,
                    &encoded[encoded.len() - event.payload_length..],
                );
            }
        }
    }

    fn push_event(
        &mut self,
        schema: &Schema,
        emission: Emission,
        origin: Origin,
        emitter: Option<Emitter>,
        payload: &[u8],
    ) -> &mut Emitted {
        let Events { list, bytes, snapshots, .. } = &mut self.events;
        let (spec, start) = (&schema.events[emission.kind.index()], bytes.len());
        write::event(bytes, emission.kind, origin, payload);
        list.push_mut(Emitted {
            emission,
            delivery: spec.delivery,
            weight: spec.weight.min(1.0),
            source: if let Origin::Entity(entity) = origin { Some(entity) } else { None },
            emitter,
            payload_length: payload.len(),
            encoded: start..bytes.len(),
            lineage: snapshots.len()..snapshots.len(),
        })
    }

    fn emitter(&self, index: u32) -> Option<Emitter> {
        let top = self.top_level(index);
        let (map, position) = self.true_position(top)?;
        let anchor =
            self.tree.lineage(index).find(|&above| self.kinds[above as usize] != EntityKind::Plain)?;
        let (aboard, anchor) =
            (if top == anchor { [0.0; 3] } else { self.position(top) }, self.entity(anchor));
        Some(Emitter {
            map: self.entity(map),
            position,
            anchor,
            aboard,
            pose: self.pose(anchor.index()),
            mask: self.effective_mask(index),
            signal: self.signal(index),
        })
    }

    /// Moves each entity event to where its source is now, if that still exists.
    pub(super) fn locate_events(&mut self) {
        for at in 0..self.events.list.len() {
            if let Some(index) = self.events.list[at].source.and_then(|source| self.index(source).ok()) {
                self.events.list[at].emitter = self.emitter(index);
            }
        }
    }
}
