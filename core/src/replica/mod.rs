//! The client's copy of the world. A frame is checked whole before any of it is applied, so whatever bytes arrive, every
//! present entity has its parent present.

mod applied;
mod check;
mod commit;
mod components;
mod early;
mod entity;
mod kinds;
mod links;
mod pieces;
mod records;
mod saved;

pub use applied::{Applied, Change, Event};
pub use entity::ReplicaEntity;

use std::cmp::Ordering;

use self::applied::Report;
use self::check::Plan;
use self::early::Early;
use self::kinds::Kinds;
use self::pieces::Buffers;
use self::records::{Record, Records};
use crate::wire::{Basis, Envelope, Format, Hello, Ops, Preamble, Protocol, Receipt};
use crate::{Ack, Entity, FrameError, Presence, Schema, Tick, Up};

/// A client's copy of what its session may know.
///
/// Give it each frame that arrives, in any order, and send its [`ack`](Self::ack) back about once a tick. It reads both protocols.
/// A replica serves one session: after a reconnect, make a new one.
/// The [crate's front page](crate) has an example.
#[derive(Clone, Debug)]
pub struct Replica {
    /// `None` if it takes the server's.
    schema: Option<Schema>,
    receipt: Receipt,
    note: Vec<u8>,
    epoch: Epoch,
    early: Early,
    report: Report,
    plan: Plan,
    decompressed: Vec<u8>,
}

/// What the frames of one epoch have built.
#[derive(Clone, Debug, Default)]
struct Epoch {
    kinds: Kinds,
    buffers: Buffers,
    store: Store,
}

#[derive(Clone, Debug, Default)]
struct Store {
    format: Format,
    up: Up,
    reports_senses: bool,
    records: Records,
    /// The size of all components, as [`REPLICA_BYTES`](crate::limits::REPLICA_BYTES) counts it.
    bytes: usize,
    /// The last tick whose frame held no update back.
    last_complete_tick: Tick,
    /// The number of the next reliable event.
    next_event: u64,
}

impl Store {
    fn new(&Hello { format, up, reports_senses, first_event, .. }: &Hello<'_>) -> Self {
        Self { format, up, reports_senses, next_event: first_event, ..Self::default() }
    }
}

/// The ops of a frame, with what is needed to understand them.
#[derive(Clone)]
struct Frame<'a> {
    ops: Ops<'a, 'a>,
    tick: Tick,
    kinds: &'a Kinds,
    buffers: &'a Buffers,
}

impl Replica {
    /// A replica that holds nothing.
    pub fn new(schema: Schema) -> Self {
        Self { schema: Some(schema), ..Self::without_schema() }
    }

    /// A replica that takes its [`schema`](Self::schema) from the frames, for a tool that serves any game. It needs protocol 2.
    pub fn without_schema() -> Self {
        let (receipt, note, epoch, early, report, plan, decompressed) = Default::default();
        Self { schema: None, receipt, note, epoch, early, report, plan, decompressed }
    }

    /// The schema whose kinds it reports.
    pub fn schema(&self) -> &Schema {
        self.schema.as_ref().unwrap_or(&self.epoch.kinds.server)
    }

    /// The server's schema, as the frames describe it. It may have kinds that this replica lacks, and passes over.
    pub fn server_schema(&self) -> &Schema {
        &self.epoch.kinds.server
    }

    /// Applies a frame whole, and tells what difference it made. A frame no newer than the last one is ignored. Under protocol 2,
    /// so is one that builds on a frame which has not come: the next ack reports the gap, and the server fills it.
    ///
    /// The result borrows the replica. To read values while going through the changes, use [`Applied::replica`].
    pub fn apply(&mut self, frame: &[u8]) -> Result<Applied<'_>, FrameError> {
        self.check_protocol(frame)?;
        let envelope = Envelope::open(frame)?;
        let Envelope { protocol, identity, epoch, tick, .. } = envelope;
        if self.receipt.identity.is_some_and(|own| identity != Some(own)) {
            return Err(FrameError::OtherSession);
        }
        if (epoch, tick) <= (self.receipt.epoch, self.receipt.tick) {
            return Ok(Applied::stale(self));
        }
        let mut body = envelope.body(&mut self.decompressed)?;
        let Preamble { basis, note } = Preamble::read(&mut body, protocol)?;
        let ahead = (epoch == self.receipt.epoch).then(|| tick.0 - self.receipt.tick.0);
        let fresh = match basis {
            Basis::Nothing(hello) => {
                let kinds = Kinds::matched(self.schema.as_ref(), hello.schema, protocol)?;
                ahead.is_none().then(|| Epoch {
                    kinds,
                    buffers: Buffers::default(),
                    store: Store::new(&hello),
                })
            }
            Basis::Age(age) if ahead.is_some_and(|ahead| ahead <= u64::from(age)) => None,
            Basis::Age(age) if identity.is_some() => {
                self.early.follow(identity);
                self.early.keep((epoch, tick), Tick(tick.0.saturating_sub(age.into())), frame);
                return Ok(Applied::early(self));
            }
            Basis::Age(_) => return Err(FrameError::Inconsistent("it builds on a frame not applied here")),
        };
        let Epoch { kinds, buffers, store } = fresh.as_ref().unwrap_or(&self.epoch);
        if !envelope.is_in(store.format) {
            return Err(FrameError::Inconsistent(
                "it rounds positions or rotations otherwise than its epoch does",
            ));
        }
        self.plan
            .check(store, Frame { ops: Ops::new(body, &kinds.server, store.format), tick, kinds, buffers })?;

        self.report.clear();
        if let Some(fresh) = fresh {
            self.epoch.store.end_epoch(&fresh.store, &mut self.report);
            (self.epoch, self.receipt.restart) = (fresh, false);
        }
        self.epoch.commit(&self.plan, body, tick, &mut self.report);
        if !envelope.is_partial() {
            self.epoch.store.last_complete_tick = tick;
        }

        let earlier = ahead.map_or(0, |ahead| self.receipt.applied.unbounded_shr(ahead.min(32) as u32));
        self.receipt = Receipt { identity, epoch, tick, applied: earlier | Receipt::NEWEST, ..self.receipt };
        self.early.follow(identity);
        self.early.drop_stale((epoch, tick));
        note.clone_into(&mut self.note);
        self.report.finish();
        Ok(Applied::new(self))
    }

    /// A replica keeps to the protocol of the first frame that it applies.
    fn check_protocol(&self, frame: &[u8]) -> Result<(), FrameError> {
        let own = if self.receipt.identity.is_some() { Protocol::Two } else { Protocol::One };
        match frame.first() {
            Some(&version) if version != own as u8 && self.receipt.epoch != 0 => {
                Err(FrameError::Version(version))
            }
            _ => Ok(()),
        }
    }

    /// Applies the next of the frames that [came early](Applied::is_early), if the gap before it has been filled.
    ///
    /// Calling this is optional. On a transport that reorders frames, call it after [`apply`](Self::apply) until it gives `None`,
    /// and the client will not wait a round trip for what it already has.
    ///
    /// ```
    /// # use purview::*;
    /// let mut server = Server::new(Config::station(), Schema::new())?;
    /// server.connect()?;
    /// let [first, second] = [(); 2].map(|()| server.tick().next().unwrap().1.to_vec());
    ///
    /// let mut replica = Replica::new(Schema::new());
    /// assert!(replica.apply(&second)?.is_early());
    /// replica.apply(&first)?;
    /// while let Some(applied) = replica.catch_up()? {
    ///     assert_eq!(applied.replica().tick(), Some(Tick(2)));
    /// }
    /// assert_eq!(replica.tick(), Some(Tick(2)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn catch_up(&mut self) -> Result<Option<Applied<'_>>, FrameError> {
        self.early.take((self.receipt.epoch, self.receipt.tick)).map(|frame| self.apply(&frame)).transpose()
    }

    /// What to send to the server. It is safe to send at any time and any number of times.
    pub fn ack(&self) -> Ack {
        let (receipt, (epoch, early)) = (self.receipt, self.early.newest);
        match epoch.cmp(&receipt.epoch) {
            Ordering::Greater => {
                Receipt { identity: self.early.identity, epoch, tick: Tick(0), applied: 0, early, ..receipt }
            }
            Ordering::Equal if early > receipt.tick => Receipt { early, ..receipt },
            _ => receipt,
        }
        .encode()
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
        let record =
            self.epoch.store.records.get(entity.index()).filter(|record| record.node().id == entity)?;
        Some(self.entity(record))
    }

    /// The present entities, in no set order. The time that this takes does not depend on how many are detached.
    pub fn present(&self) -> impl Iterator<Item = ReplicaEntity<'_>> {
        self.epoch.store.records.present().iter().map(|record| self.entity(record))
    }

    /// The detached entities, in no set order.
    pub fn detached(&self) -> impl Iterator<Item = ReplicaEntity<'_>> {
        self.epoch.store.records.detached().iter().map(|record| self.entity(record))
    }

    /// Which axis is height in the server's world.
    pub fn up(&self) -> Up {
        self.epoch.store.up
    }

    /// The last tick whose frame held no update back.
    pub(crate) fn last_complete_tick(&self) -> Tick {
        self.epoch.store.last_complete_tick
    }

    fn entity<'a>(&'a self, record: &'a Record) -> ReplicaEntity<'a> {
        ReplicaEntity { record, store: &self.epoch.store }
    }
}
