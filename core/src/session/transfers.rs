//! Entries and updates that are too large for a byte budget travel in pieces, in the room that the other ops leave.
//!
//! The ops of an entity and its parts are encoded once, as of one tick. When the client has acknowledged all of them, a short op
//! has it apply each. Until then a new entity keeps waiting and a present one keeps its debt, so the replica never shows half of a
//! change.

use std::num::NonZeroU32;

use super::context::Context;
use super::ledger::Ledger;
use crate::access::{Access, Classes};
use crate::ids::Stamp;
use crate::interest::{Interest, Scene};
use crate::log::{Encoder, Pick};
use crate::wire::write::{self, LONGEST_ASSEMBLED, PIECE_OVERHEAD};
use crate::wire::{Piece, TransferId};
use crate::{Entity, limits};

/// After so many ticks with no room, a piece goes all the same.
const LONGEST_STALL: Stamp = 30;

/// A transfer keeps apart so many unacknowledged frames. Later ones count as the least of them.
const FRAMES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Entry,
    Update,
}

/// Where a client has an op: its offset plus 1, above four bits for the buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Buffered(NonZeroU32);

impl Buffered {
    fn new(buffer: u8, offset: u32) -> Option<Self> {
        const { assert!(limits::TRANSFERS <= 16 && limits::TRANSFER_BYTES < 1 << 27) };
        NonZeroU32::new((offset + 1) << 4 | u32::from(buffer)).map(Self)
    }

    /// Has the client apply it. The transfer was made so many ticks ago.
    pub fn write(self, frame: &mut Vec<u8>, age: Stamp) {
        write::assembled(frame, TransferId { buffer: self.0.get() as u8 % 16, age }, (self.0.get() >> 4) - 1);
    }
}

/// One entity of a transfer.
#[derive(Clone, Copy, Debug)]
struct Member {
    entity: Entity,
    access: Access,
    /// `None` if it had no change to send.
    op: Option<Buffered>,
}

impl Member {
    /// Whether it waits to enter, and would be encoded as it was.
    fn is_waiting(&self, scene: Scene<'_>, interest: &Interest, Ledger { rows, .. }: &Ledger) -> bool {
        let (Ok(index), classes) = (scene.world.index(self.entity), &scene.world.classes) else {
            return false;
        };
        rows.of(scene.chunks, index).is_some_and(|row| {
            row.is_in(&rows.waiting)
                && classes.encode_alike(
                    self.access,
                    interest.identity.access(scene, index) | rows.graded_access(classes, row),
                )
        })
    }
}

#[derive(Debug)]
pub(super) struct Transfer {
    /// The root of its assembly when it was made, and the members by index.
    root: u32,
    members: Vec<Member>,
    pub purpose: Purpose,
    buffer: u8,
    /// The tick whose state it has.
    pub made: Stamp,
    bytes: Vec<u8>,
    /// How many of them the client has acknowledged.
    acknowledged: usize,
    /// From the last ack on, how many a client has that applies the frame of a tick, or any before the next item's.
    sent: Vec<(Stamp, usize)>,
    /// The last tick in which it had room.
    advanced: Stamp,
    /// The first frame that has the client apply an update, or the last in which an entity entered by it.
    pub applied_in: Option<Stamp>,
}

impl Transfer {
    /// Whether the client has all of it.
    pub fn has_arrived(&self) -> bool {
        self.acknowledged == self.bytes.len()
    }

    /// Whether the client has applied it.
    pub fn is_done(&self, acked: Stamp) -> bool {
        self.applied_in.is_some_and(|applied| applied <= acked)
    }

    fn member(&self, index: u32) -> Option<&Member> {
        self.members
            .binary_search_by_key(&index, |member| member.entity.index())
            .ok()
            .map(|at| &self.members[at])
    }

    /// Where the client has a whole entity with the components that this access reads, if it does.
    pub fn entry(&self, classes: &Classes, entity: Entity, access: Access) -> Option<Buffered> {
        let is_usable = self.purpose == Purpose::Entry && self.has_arrived();
        self.member(entity.index())
            .filter(|member| {
                is_usable && member.entity == entity && classes.encode_alike(member.access, access)
            })?
            .op
    }

    /// Whether its root still waits for it, or an entry may name it. Nothing more is sent of a root that has been hidden.
    fn is_needed(&self, context: &Context<'_>, interest: &Interest, ledger: &Ledger) -> bool {
        let (rows, Context { scene, .. }) = (&ledger.rows, *context);
        let root = rows.of(scene.chunks, self.root).zip(self.member(self.root));
        let root = root.filter(|(_, member)| scene.world.index(member.entity).is_ok());
        match self.purpose {
            // An entry that a frame repeats has the latest state, which this must not undo.
            Purpose::Update
                if ledger.entries.in_flight().any(|(entry, _)| self.member(entry.index).is_some()) =>
            {
                false
            }
            Purpose::Update => root.is_some_and(|(row, _)| row.is_in(&rows.held) && rows.is_owed(row)),
            Purpose::Entry if self.applied_in.is_some() && !self.is_done(ledger.acked) => true,
            Purpose::Entry => root.is_some_and(|(_, member)| member.is_waiting(scene, interest, ledger)),
        }
    }

    /// Which item of `sent` is for a frame, unless that came before the transfer.
    fn find(&self, frame: Stamp) -> Option<usize> {
        self.sent.partition_point(|&(stamp, _)| stamp <= frame).checked_sub(1)
    }

    /// Writes what a client at the frame's basis may lack, as far as the length `end`.
    fn write_piece(&mut self, ledger: &Ledger, end: usize, least: usize, frame: &mut Vec<u8>) {
        let from_basis =
            self.find(ledger.basis).and_then(|at| self.sent[at..].iter().map(|&(_, length)| length).min());
        let offset = from_basis.unwrap_or(0).max(self.acknowledged);
        let room = end.saturating_sub(frame.len() + PIECE_OVERHEAD);
        let room = if ledger.now - self.advanced > LONGEST_STALL { room.max(least) } else { room };
        let bytes = &self.bytes[offset..self.bytes.len().min(offset.saturating_add(room))];
        if !bytes.is_empty() {
            write::piece(frame, Piece { id: self.id(ledger.now), total: self.bytes.len(), offset, bytes });
        }
        match self.sent.get_mut(FRAMES - 1) {
            Some((_, length)) => *length = (offset + bytes.len()).min(*length),
            None => self.sent.push((ledger.now, offset + bytes.len())),
        }
        self.advanced = if room > 0 { ledger.now } else { self.advanced };
    }

    fn id(&self, now: Stamp) -> TransferId {
        TransferId { buffer: self.buffer, age: now - self.made }
    }
}

/// The oldest first.
#[derive(Debug, Default)]
pub(super) struct Transfers(Vec<Transfer>);

impl Transfers {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn of(&mut self, index: u32) -> Option<&mut Transfer> {
        self.0.iter_mut().find(|transfer| transfer.member(index).is_some())
    }

    /// Whether the client still lacks pieces of the assembly with this root.
    #[inline]
    pub fn is_sending(&self, root: u32) -> bool {
        self.0.iter().any(|transfer| transfer.root == root && !transfer.has_arrived())
    }

    #[inline]
    pub fn cancel(&mut self, index: u32) {
        self.0.retain(|transfer| transfer.member(index).is_none());
    }

    /// Tells whether an entity is free for a new transfer. It is taken out of the entry of an assembly to which it used to belong.
    fn release(&mut self, index: u32) -> bool {
        let Some(transfer) = self.of(index) else { return true };
        let is_free = transfer.purpose == Purpose::Entry && transfer.root != index;
        transfer.members.retain(|member| !is_free || member.entity.index() != index);
        is_free
    }

    /// Starts one for an assembly, unless its root has one or the client has no buffer free, and tells whether it did. Each pick
    /// is that of a member, and for an entry the root comes first. An entry leaves out the parts that it has no room for or
    /// that are in another transfer, whereas an update needs them all.
    #[cold]
    pub fn start(
        &mut self,
        encoder: &Encoder<'_>,
        purpose: Purpose,
        root: u32,
        picks: impl Iterator<Item = Pick>,
    ) -> bool {
        let is_free = |&buffer: &u8| self.0.iter().all(|transfer| transfer.buffer != buffer);
        let Some(buffer) = (0..limits::TRANSFERS as u8).find(is_free) else { return false };
        let (mut bytes, mut members, now) = (Vec::new(), Vec::new(), encoder.world.now);
        for pick @ Pick { index, access, .. } in picks {
            let (start, is_taken) = (bytes.len(), !self.release(index));
            match purpose {
                _ if is_taken => {}
                Purpose::Entry => _ = encoder.entry(&mut bytes, index, 0, access),
                Purpose::Update => _ = encoder.update(&mut bytes, pick),
            }
            if !is_taken && bytes.len() <= limits::TRANSFER_BYTES {
                let op = Buffered::new(buffer, start as u32).filter(|_| bytes.len() > start);
                members.push(Member { entity: encoder.world.entity(index), access, op });
            } else if purpose == Purpose::Update || index == root {
                return false;
            } else {
                bytes.truncate(start);
            }
        }
        members.sort_unstable_by_key(|member| member.entity.index());
        let (sent, applied_in) = Default::default();
        self.0.push(Transfer {
            root,
            members,
            purpose,
            buffer,
            made: now,
            bytes,
            acknowledged: 0,
            sent,
            advanced: now,
            applied_in,
        });
        true
    }

    /// Takes the last ack, and drops those that are no longer needed. Once the `budget` is 0 any op fits in a frame, so only
    /// those stay that an entry in flight may name.
    #[inline]
    pub fn review(&mut self, context: &Context<'_>, interest: &Interest, ledger: &Ledger, budget: usize) {
        self.0.retain_mut(|transfer| {
            if let Some(at) = transfer.find(ledger.acked) {
                transfer.acknowledged = transfer.acknowledged.max(transfer.sent[at].1);
                transfer.sent.drain(..at);
            }
            // What a part does while it is hidden must not follow its op as an update.
            if transfer.purpose == Purpose::Entry && transfer.applied_in.is_none() {
                transfer.members.retain(|member| member.is_waiting(context.scene, interest, ledger));
            }
            transfer.is_needed(context, interest, ledger)
                && (budget != 0 || transfer.purpose == Purpose::Entry && transfer.applied_in.is_some())
        });
    }

    /// How many bytes of a budget the other ops must leave.
    #[inline]
    pub fn reserve(&self, budget: usize) -> usize {
        let is_sending =
            |transfer: &Transfer| transfer.sent.last().is_none_or(|&(_, sent)| sent < transfer.bytes.len());
        let arrived =
            self.0.iter().filter(|transfer| transfer.purpose == Purpose::Update && transfer.has_arrived());
        arrived.flat_map(|transfer| &transfer.members).filter(|member| member.op.is_some()).count()
            * LONGEST_ASSEMBLED
            + if self.0.iter().any(is_sending) { budget / 4 } else { 0 }
    }

    /// Has the client apply the updates that have arrived, and fills the frame with pieces up to the length `end`.
    pub fn write(
        &mut self,
        scene: Scene<'_>,
        ledger: &Ledger,
        end: usize,
        budget: usize,
        frame: &mut Vec<u8>,
    ) {
        for transfer in self.0.iter_mut().filter(|each| each.purpose == Purpose::Update && each.has_arrived())
        {
            transfer.applied_in.get_or_insert(ledger.now);
            let is_present = |member: &&Member| {
                scene
                    .world
                    .index(member.entity)
                    .is_ok_and(|index| ledger.rows.is_present(scene.chunks, index))
            };
            let ops = transfer.members.iter().filter(is_present).filter_map(|member| member.op);
            ops.for_each(|op| op.write(frame, ledger.now - transfer.made));
        }
        let mut least = budget / 4;
        for transfer in self.0.iter_mut().filter(|transfer| !transfer.has_arrived()) {
            transfer.write_piece(ledger, end, std::mem::take(&mut least), frame);
        }
    }
}
