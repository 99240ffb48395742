//! The client's copy of the world. A frame is checked whole before any of it is applied, so whatever bytes arrive, every
//! present entity has its parent present.

mod applied;
mod check;
mod commit;
mod entity;
mod records;

pub use applied::{Applied, Change, Event};
pub use entity::ReplicaEntity;

use self::applied::Report;
use self::check::Plan;
use self::records::{Record, Records};
use crate::wire::{Basis, Envelope, Hello, Ops, Preamble, Receipt};
use crate::{Ack, Entity, FrameError, Presence, Schema, Tick};

/// A client's copy of what its session may know.
///
/// Give it each frame that arrives, in any order, and send its [`ack`](Self::ack) back about once a tick.
/// A replica serves one session: after a reconnect, make a new one.
/// The [crate's front page](crate) has an example.
#[derive(Clone, Debug)]
pub struct Replica {
    schema: Schema,
    fingerprint: u32,
    receipt: Receipt,
    note: Vec<u8>,
    store: Store,
    report: Report,
    plan: Plan,
    decompressed: Vec<u8>,
}

/// What the frames of one epoch have built.
#[derive(Clone, Debug, Default)]
struct Store {
    hello: Hello,
    records: Records,
    /// The size of all components, as [`REPLICA_BYTES`](crate::limits::REPLICA_BYTES) counts it.
    bytes: usize,
    /// The last tick whose frame held no update back.
    last_complete_tick: Tick,
    /// The number of the next reliable event.
    next_event: u64,
}

impl Replica {
    /// A replica that holds nothing.
    pub fn new(schema: Schema) -> Self {
        Self {
            fingerprint: schema.fingerprint(),
            schema,
            receipt: Receipt::default(),
            note: Vec::new(),
            store: Store::default(),
            report: Report::default(),
            plan: Plan::default(),
            decompressed: Vec::new(),
        }
    }

    /// Applies a frame whole, and tells what difference it made. A frame no newer than the last one is ignored.
    ///
    /// The result borrows the replica. To read values while going through the changes, use [`Applied::replica`].
    pub fn apply(&mut self, frame: &[u8]) -> Result<Applied<'_>, FrameError> {
        let envelope = Envelope::open(frame)?;
        let Envelope { epoch, tick, .. } = envelope;
        if (epoch, tick) <= (self.receipt.epoch, self.receipt.tick) {
            return Ok(Applied::stale(self));
        }
        let mut body = envelope.body(&mut self.decompressed)?;
        let Preamble { basis, note } = Preamble::read(&mut body)?;
        let same_epoch = epoch == self.receipt.epoch;
        let fresh = match basis {
            Basis::Nothing(hello) if hello.schema != self.fingerprint => return Err(FrameError::Schema),
            Basis::Nothing(hello) if !same_epoch => {
                Some(Store { hello, next_event: hello.first_event, ..Store::default() })
            }
            Basis::Nothing(_) => None,
            Basis::Acknowledged(age) if same_epoch && tick.0 - self.receipt.tick.0 <= age.into() => None,
            Basis::Acknowledged(_) => {
                return Err(FrameError::Inconsistent("it builds on a frame not applied here"));
            }
        };
        let store = fresh.as_ref().unwrap_or(&self.store);
        if envelope.is_rounded() != store.hello.step.rounds() {
            return Err(FrameError::Inconsistent("it rounds positions otherwise than its epoch does"));
        }
        let ops = Ops::new(body, &self.schema, envelope.is_rounded());
        self.plan.check(store, &self.schema, ops.clone())?;

        self.report.clear();
        if let Some(fresh) = fresh {
            self.store.begin_epoch(fresh, &mut self.report);
            self.receipt.restart = false;
        }
        self.store.commit(&self.plan, &self.schema, ops, tick, &mut self.report);
        if !envelope.is_partial() {
            self.store.last_complete_tick = tick;
        }
        (self.receipt.epoch, self.receipt.tick) = (epoch, tick);
        note.clone_into(&mut self.note);
        self.report.finish();
        Ok(Applied::new(self))
    }

    /// What to send to the server. It is safe to send at any time and any number of times.
    pub fn ack(&self) -> Ack {
        self.receipt.encode()
    }

    /// Asks, in every ack until it is served, to be sent everything afresh.
    pub fn request_restart(&mut self) {
        self.receipt.restart = true;
    }

    /// The tick of the newest frame applied.
    pub fn tick(&self) -> Option<Tick> {
        (self.receipt.epoch != 0).then_some(self.receipt.tick)
    }

    /// The epoch of the newest frame applied, or 0 before any.
    pub fn epoch(&self) -> u64 {
        self.receipt.epoch
    }

    /// What the server had given [`set_note`](crate::Server::set_note) when it made the newest frame applied.
    pub fn note(&self) -> &[u8] {
        &self.note
    }

    /// What this replica has of an entity.
    pub fn presence(&self, entity: Entity) -> Presence {
        match self.get(entity) {
            Some(found) if found.is_present() => Presence::Present,
            Some(_) => Presence::Detached,
            None => Presence::Unknown,
        }
    }

    /// An entity, whether present or detached.
    pub fn get(&self, entity: Entity) -> Option<ReplicaEntity<'_>> {
        let record = self.store.records.get(entity.index()).filter(|record| record.node().id == entity)?;
        Some(self.entity(record))
    }

    /// The present entities, in no set order. The time that this takes does not depend on how many are detached.
    pub fn present(&self) -> impl Iterator<Item = ReplicaEntity<'_>> {
        self.store.records.present().iter().map(|record| self.entity(record))
    }

    /// The detached entities, in no set order.
    pub fn detached(&self) -> impl Iterator<Item = ReplicaEntity<'_>> {
        self.store.records.detached().iter().map(|record| self.entity(record))
    }

    fn entity<'a>(&'a self, record: &'a Record) -> ReplicaEntity<'a> {
        ReplicaEntity { record, store: &self.store }
    }
}
