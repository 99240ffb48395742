//! A client's copy of the world.

use std::ffi::c_char;
use std::mem::offset_of;

use bytemuck::{Zeroable, cast};
use purview::{
    Applied, Change, Entity, EntityKind, Error, Event, Interpolator, Origin, Replica, ReplicaEntity,
};

use crate::handles::Table;
use crate::interpolation::{PurviewPose, to_time};
use crate::pointers::{Growable, Lent, array, output, size_through, struct_output, text};
use crate::schema::{PurviewSchema, SCHEMAS, component_kind};
use crate::sessions::PurviewAck;
use crate::status::{PurviewStatus, Result, guard};
use crate::values::{
    LentLists, PURVIEW_NONE, PurviewBytes, PurviewEntities, PurviewPresence, PurviewQuaternion, PurviewVector,
};

/// A client's copy of what its session may know.
pub struct PurviewReplica {
    pub copy: Replica,
    pub interpolator: Option<Interpolator>,
    pub poses: Lent<PurviewPose>,
    changes: Lent<PurviewChange>,
    events: Lent<PurviewEvent>,
    /// By entity and kind of link. The list of the present has neither.
    lists: LentLists<Option<(u64, u32)>>,
}

pub static REPLICAS: Table<PurviewReplica> = Table::new("replica");

/// The sort of a change. Pass over any that a later version adds.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewChangeType {
    /// It is present, and was unknown. A `COMPONENT_SET` follows for each of its components.
    Entered = 0,
    /// It is present, and was detached. Whatever differs follows.
    Reentered = 1,
    /// Its position or its rotation differs.
    Moved = 2,
    /// Its parent differs, or whether it is a part of that.
    Reparented = 3,
    /// It has gained a component, or the value differs.
    ComponentSet = 4,
    /// It has lost a component, or the session may no longer read it.
    ComponentRemoved = 5,
    /// It is detached, and was present.
    Left = 6,
    /// It no longer exists.
    Despawned = 7,
    /// The replica has dropped it, though it may exist.
    Forgotten = 8,
    /// Its links of one kind differ.
    Relinked = 9,
    /// The senses by which the session has it differ.
    SensesChanged = 10,
}

/// One difference that a frame made.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewChange {
    pub entity: u64,
    pub change_type: PurviewChangeType,
    /// The kind of component or link, if the change has one.
    pub kind: u32,
}

/// An event that a frame brought.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewEvent {
    /// The entity that it came from, or `PURVIEW_NONE` if it came from a place.
    pub source: u64,
    /// The map of that place, or else `PURVIEW_NONE`.
    pub map: u64,
    pub position: PurviewVector,
    pub kind: u32,
    pub payload: PurviewBytes,
}

/// What a frame did. Its arrays are lent until the replica is given another frame, or catches up.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewApplied {
    pub struct_size: usize,
    /// A parent arrives before its children, and departs after them.
    pub changes: *const PurviewChange,
    pub change_count: usize,
    pub events: *const PurviewEvent,
    pub event_count: usize,
    /// The session's note.
    pub note: PurviewBytes,
    /// The replica's tick, or 0 before any frame.
    pub tick: u64,
    /// How many reliable events a fresh start dropped.
    pub events_lost: u64,
    /// It is false if the frame was old, repeated or early, or if there was none to catch up on.
    pub is_new: bool,
}

unsafe impl Growable for PurviewApplied {
    const FIRST_SIZE: usize = size_through::<Self, bool>(offset_of!(Self, is_new));
}

/// The part that an entity plays in the world.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewEntityKind {
    Plain = 0,
    Map = 1,
    Grid = 2,
}

/// An entity in a replica.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewEntityState {
    pub struct_size: usize,
    /// Its parent, or `PURVIEW_NONE`.
    pub parent: u64,
    /// The latest tick at which it is known to have had this state.
    pub tick: u64,
    /// Within its parent, as are the next two.
    pub position: PurviewVector,
    pub rotation: f32,
    pub orientation: PurviewQuaternion,
    pub kind: PurviewEntityKind,
    /// The set of senses by which the session has it, if the server reports them.
    pub senses: u32,
    /// If not, it is detached.
    pub is_present: bool,
    /// Whether only vague senses find it.
    pub is_vague: bool,
    pub is_part: bool,
}

unsafe impl Growable for PurviewEntityState {
    const FIRST_SIZE: usize = size_through::<Self, bool>(offset_of!(Self, is_part));
}

fn to_change(change: Change) -> Option<PurviewChange> {
    use PurviewChangeType::*;
    let (change_type, entity, kind) = match change {
        Change::Entered(entity) => (Entered, entity, 0),
        Change::ReEntered(entity) => (Reentered, entity, 0),
        Change::Moved(entity) => (Moved, entity, 0),
        Change::Reparented(entity) => (Reparented, entity, 0),
        Change::ComponentSet(entity, kind) => (ComponentSet, entity, kind.index()),
        Change::ComponentRemoved(entity, kind) => (ComponentRemoved, entity, kind.index()),
        Change::Left(entity) => (Left, entity, 0),
        Change::Despawned(entity) => (Despawned, entity, 0),
        Change::Forgotten(entity) => (Forgotten, entity, 0),
        Change::Relinked(entity, kind) => (Relinked, entity, kind.index()),
        Change::SensesChanged(entity) => (SensesChanged, entity, 0),
        _ => return None,
    };
    Some(PurviewChange { entity: entity.to_bits(), change_type, kind: kind as u32 })
}

fn to_event(event: Event) -> PurviewEvent {
    let (source, map, position) = match event.origin {
        Origin::Entity(source) => (source.to_bits(), PURVIEW_NONE, Zeroable::zeroed()),
        Origin::Place { map, position } => (PURVIEW_NONE, map.to_bits(), cast(position)),
    };
    PurviewEvent { source, map, position, kind: event.kind.index() as u32, payload: event.payload.into() }
}

impl PurviewReplica {
    fn insert(copy: Replica) -> *mut Self {
        let (interpolator, poses, changes, events, lists) = Default::default();
        REPLICAS.insert(Self { copy, interpolator, poses, changes, events, lists })
    }

    fn take(
        &mut self,
        now: f64,
        apply: impl FnOnce(&mut Replica) -> Result<Option<Applied>>,
    ) -> Result<PurviewApplied> {
        let (now, applied) = (to_time(now)?, apply(&mut self.copy)?.filter(|applied| !applied.is_stale()));
        if let Some(applied) = applied {
            self.lists.clear();
            self.interpolator.iter_mut().for_each(|interpolator| interpolator.record(applied, now));
        }
        let (changes, change_count) =
            self.changes.refill(applied.iter().flat_map(Applied::scene_changes).filter_map(to_change));
        let (events, event_count) =
            self.events.refill(applied.iter().flat_map(Applied::events).map(to_event));
        let (events_lost, is_new) = (applied.map_or(0, |applied| applied.events_lost()), applied.is_some());
        let (note, tick) = (self.copy.note().into(), self.copy.tick().unwrap_or_default().0);
        Ok(PurviewApplied {
            struct_size: 0,
            changes,
            change_count,
            events,
            event_count,
            note,
            tick,
            events_lost,
            is_new,
        })
    }
}

fn find(replica: &Replica, entity: u64) -> Result<ReplicaEntity<'_>> {
    let entity = Entity::from_bits(entity);
    replica.get(entity).ok_or_else(|| {
        PurviewStatus::StaleHandle.because(format!("the replica does not have entity {entity}"))
    })
}

/// Makes a replica that holds nothing. It serves one session.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_new(
    schema: *mut PurviewSchema,
    replica: *mut *mut PurviewReplica,
) -> PurviewStatus {
    guard(|| {
        let schema = SCHEMAS.with(schema, |schema| Ok(schema.kinds.clone()))?;
        unsafe { output(replica, "replica") }?.set(PurviewReplica::insert(Replica::new(schema)))
    })
}

/// Makes one that takes its kinds from the server's frames. It needs protocol 2.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_new_without_schema(
    replica: *mut *mut PurviewReplica,
) -> PurviewStatus {
    guard(|| unsafe { output(replica, "replica") }?.set(PurviewReplica::insert(Replica::without_schema())))
}

/// Frees a replica.
#[unsafe(no_mangle)]
pub extern "C" fn purview_replica_free(replica: *mut PurviewReplica) -> PurviewStatus {
    REPLICAS.free(replica)
}

/// Applies a frame whole, or not at all. `now` is when it arrived, in seconds on the client's own clock. Only interpolation uses that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_apply(
    replica: *mut PurviewReplica,
    frame: *const u8,
    length: usize,
    now: f64,
    applied: *mut PurviewApplied,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let frame = unsafe { array(frame, length, "frame") }?;
        unsafe { struct_output(applied, "applied") }?
            .set(replica.take(now, |copy| Ok(Some(copy.apply(frame)?)))?)
    })
}

/// Applies the next frame that came early, if it now can. Call it after `purview_replica_apply` until `is_new` is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_catch_up(
    replica: *mut PurviewReplica,
    now: f64,
    applied: *mut PurviewApplied,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        unsafe { struct_output(applied, "applied") }?.set(replica.take(now, |copy| Ok(copy.catch_up()?))?)
    })
}

/// Gives what to send to the server, once a tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_ack(
    replica: *mut PurviewReplica,
    ack: *mut PurviewAck,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| unsafe { output(ack, "ack") }?.set(replica.copy.ack().into()))
}

/// Asks in its acks to be sent everything afresh.
#[unsafe(no_mangle)]
pub extern "C" fn purview_replica_request_restart(replica: *mut PurviewReplica) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        replica.copy.request_restart();
        Ok(())
    })
}

/// Finds a kind of component by its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_find_component(
    replica: *mut PurviewReplica,
    name: *const c_char,
    kind: *mut u32,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let name = unsafe { text(name, "name") }?;
        let found = replica.copy.schema().find_component(name);
        unsafe { output(kind, "kind") }?.set(found.ok_or(Error::UnknownKind)?.index() as u32)
    })
}

/// Finds a kind of event by its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_find_event(
    replica: *mut PurviewReplica,
    name: *const c_char,
    kind: *mut u32,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let name = unsafe { text(name, "name") }?;
        let found = replica.copy.schema().find_event(name);
        unsafe { output(kind, "kind") }?.set(found.ok_or(Error::UnknownKind)?.index() as u32)
    })
}

/// Tells what the replica has of an entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_presence(
    replica: *mut PurviewReplica,
    entity: u64,
    presence: *mut PurviewPresence,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        unsafe { output(presence, "presence") }?.set(replica.copy.presence(Entity::from_bits(entity)).into())
    })
}

/// Lends the present entities, in no set order, until the next frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_present(
    replica: *mut PurviewReplica,
    present: *mut PurviewEntities,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        unsafe { output(present, "present") }?
            .set(replica.lists.lend(None, replica.copy.present().map(|entity| entity.id())))
    })
}

/// Gives the state of an entity that is present or detached.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_entity(
    replica: *mut PurviewReplica,
    entity: u64,
    state: *mut PurviewEntityState,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let entity = find(&replica.copy, entity)?;
        unsafe { struct_output(state, "state") }?.set(PurviewEntityState {
            struct_size: 0,
            parent: entity.parent().map_or(PURVIEW_NONE, Entity::to_bits),
            tick: entity.tick().0,
            position: cast(entity.position()),
            rotation: entity.rotation(),
            orientation: cast(entity.orientation()),
            kind: match entity.kind() {
                EntityKind::Plain => PurviewEntityKind::Plain,
                EntityKind::Map => PurviewEntityKind::Map,
                EntityKind::Grid => PurviewEntityKind::Grid,
            },
            senses: entity.senses().map_or(0, |senses| senses.0.into()),
            is_present: entity.is_present(),
            is_vague: entity.is_vague(),
            is_part: entity.is_part(),
        })
    })
}

/// Lends the bytes of a component until the next frame. They may not be aligned. `data` is null if the entity does not have it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_component(
    replica: *mut PurviewReplica,
    entity: u64,
    kind: u32,
    value: *mut PurviewBytes,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let bytes = find(&replica.copy, entity)?.bytes(component_kind(replica.copy.schema(), kind)?);
        unsafe { output(value, "value") }?
            .set(bytes.map_or(PurviewBytes { data: std::ptr::null(), length: 0 }, Into::into))
    })
}

/// Lends an entity's links of one kind, until the next frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_replica_links(
    replica: *mut PurviewReplica,
    entity: u64,
    kind: u32,
    targets: *mut PurviewEntities,
) -> PurviewStatus {
    REPLICAS.call(replica, |replica| {
        let targets = unsafe { output(targets, "targets") }?;
        let links = find(&replica.copy, entity)?.links(component_kind(replica.copy.schema(), kind)?);
        targets.set(replica.lists.lend(Some((entity, kind)), links.iter().copied()))
    })
}
