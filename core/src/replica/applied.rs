//! The difference that a frame made.

use std::fmt;
use std::ops::Range;

use crate::{ComponentKind, Entity, EventKind, Origin, Replica};

/// One difference that a frame made to a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Change {
    /// It is present, and was unknown. A `ComponentSet` follows for each of its components.
    Entered(Entity),
    /// It is present, and was detached. Whatever differs follows. Snap it to its position: do not slide it there.
    ReEntered(Entity),
    /// Its position or rotation differs.
    Moved(Entity),
    /// Its parent differs, or whether it is a part of that.
    Reparented(Entity),
    /// It has gained this component, or the value differs.
    ComponentSet(Entity, ComponentKind),
    /// It has lost this component, or the session may no longer read it.
    ComponentRemoved(Entity, ComponentKind),
    /// It is detached, and was present.
    Left(Entity),
    /// It no longer exists. It was present or detached.
    Despawned(Entity),
    /// The replica has dropped it, though it may exist and enter again. It was present or detached.
    Forgotten(Entity),
    /// Its [links](crate::ReplicaEntity::links) of this kind differ. One that has entered has this for each kind that it has.
    Relinked(Entity, ComponentKind),
    /// Its [senses](crate::ReplicaEntity::senses) differ, or whether it is [vague](crate::ReplicaEntity::is_vague).
    SensesChanged(Entity),
}

/// An event that a frame brought.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Its kind.
    pub kind: EventKind,
    /// Where it came from.
    pub origin: Origin,
    /// The game's bytes.
    pub payload: &'a [u8],
}

/// What [`Replica::apply`] did.
#[derive(Clone, Copy)]
pub struct Applied<'a> {
    replica: &'a Replica,
    /// `None` if the frame was stale.
    report: Option<&'a Report>,
    is_early: bool,
}

impl<'a> Applied<'a> {
    pub(super) fn new(replica: &'a Replica) -> Self {
        Self { replica, report: Some(&replica.report), is_early: false }
    }

    pub(super) fn stale(replica: &'a Replica) -> Self {
        Self { replica, report: None, is_early: false }
    }

    pub(super) fn early(replica: &'a Replica) -> Self {
        Self { replica, report: None, is_early: true }
    }

    /// Whether the frame builds on one that has not come, which happens only under protocol 2. The replica keeps it for
    /// [`catch_up`](Replica::catch_up).
    pub fn is_early(&self) -> bool {
        self.is_early
    }

    /// Whether the frame did nothing, because it was old, repeated or [early](Self::is_early).
    pub fn is_stale(&self) -> bool {
        self.report.is_none()
    }

    /// The replica, with the whole frame applied. Read values from it while going through the changes.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::default(), Schema::new())?;
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// # let mut replica = Replica::new(Schema::new());
    /// let hero = server.spawn(map, [3.0, 4.0])?;
    /// server.possess(alice, hero, Viewer::default())?;
    /// let (_, frame) = server.tick().next().unwrap();
    ///
    /// let mut sprites = Vec::new();
    /// let applied = replica.apply(frame)?;
    /// for change in applied.scene_changes() {
    ///     if let Change::Entered(id) = change {
    ///         sprites.extend(applied.replica().get(id).map(|entity| (id, entity.position())));
    ///     }
    /// }
    /// assert_eq!(sprites, [(map, [0.0; 3]), (hero, [3.0, 4.0, 0.0])]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn replica(&self) -> &'a Replica {
        self.replica
    }

    /// The differences, in three parts: what a new epoch forgot, then entries and updates, then what left, despawned or was
    /// forgotten. So an entity can enter before the earlier owner of its slot is reported despawned.
    ///
    /// Within each part, parents come first. If removing a parent destroys its children in your game, use
    /// [`scene_changes`](Self::scene_changes).
    pub fn changes(&self) -> &'a [Change] {
        self.report.map_or(&[], |report| &report.changes)
    }

    /// The same differences as [`changes`](Self::changes), in the order that a scene tree needs: a parent arrives before its
    /// children, and departs after them.
    ///
    /// Take an entity's node out of the tree on `Left`, and put it under its parent again on `ReEntered`. A node then has no
    /// children by the time that it is reported `Left`, `Despawned` or `Forgotten`. Do not merely hide the node, since a
    /// detached entity can outlive the parent that it last had.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::default(), Schema::new())?;
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// # let mut replica = Replica::new(Schema::new());
    /// let horse = server.spawn(map, [0.0, 0.0])?;
    /// let rider = server.spawn(horse, [0.0, 0.0])?;
    /// server.add_override(horse, alice)?;
    /// replica.apply(server.tick().next().unwrap().1)?;
    ///
    /// server.despawn(horse)?;
    /// let applied = replica.apply(server.tick().next().unwrap().1)?;
    /// assert!(applied.scene_changes().eq([Change::Despawned(rider), Change::Despawned(horse)]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scene_changes(&self) -> impl Iterator<Item = Change> + use<'a> {
        let Range { start, end } = self.report.map_or(0..0, |report| report.arrivals.clone());
        let changes = self.changes();
        let (forgotten, arrivals, departures) = (&changes[..start], &changes[start..end], &changes[end..]);
        forgotten.iter().rev().chain(arrivals).chain(departures.iter().rev()).copied()
    }

    /// The events not seen before: the reliable ones, then the others, each in the order emitted.
    pub fn events(&self) -> impl Iterator<Item = Event<'a>> + use<'a> {
        self.report.into_iter().flat_map(|Report { events, payloads, .. }| {
            events.iter().map(|(kind, origin, at)| Event {
                kind: *kind,
                origin: *origin,
                payload: &payloads[at.clone()],
            })
        })
    }

    /// How many reliable events a new epoch dropped before this replica got them.
    pub fn events_lost(&self) -> u64 {
        self.report.map_or(0, |report| report.events_lost)
    }
}

impl fmt::Debug for Applied<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Applied").field(&self.report).finish()
    }
}

/// The three parts of [`Applied::changes`], in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    NewEpoch,
    Arrive,
    Depart,
}

/// The changes and events of the last frame applied.
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    /// Changes as they were made, each with its sort key: phase, depth, entity index and place in this list.
    unordered: Vec<((Phase, u8, u32, u32), Change)>,
    changes: Vec<Change>,
    /// The part of `changes` that has the entries and updates.
    arrivals: Range<usize>,
    events: Vec<(EventKind, Origin, Range<usize>)>,
    payloads: Vec<u8>,
    pub events_lost: u64,
}

impl Report {
    pub fn clear(&mut self) {
        self.changes.clear();
        self.events.clear();
        self.payloads.clear();
        self.events_lost = 0;
    }

    pub fn change(&mut self, phase: Phase, depth: u8, entity: Entity, change: Change) {
        self.unordered.push(((phase, depth, entity.index(), self.unordered.len() as u32), change));
    }

    pub fn event(&mut self, kind: EventKind, origin: Origin, payload: &[u8]) {
        self.events.push((kind, origin, self.payloads.len()..self.payloads.len() + payload.len()));
        self.payloads.extend_from_slice(payload);
    }

    /// Puts the changes in order.
    pub fn finish(&mut self) {
        self.unordered.sort_unstable_by_key(|&(order, _)| order);
        let start_of = |phase| self.unordered.partition_point(|&((other, ..), _)| other < phase);
        self.arrivals = start_of(Phase::Arrive)..start_of(Phase::Depart);
        self.changes.extend(self.unordered.drain(..).map(|(_, change)| change));
    }
}
