//! Entries and updates that are too large for a byte budget travel in pieces, in the room that the other ops leave.
//!
//! The op is encoded once, as of one tick. When the client has acknowledged all of it, a short op has the client apply it. Until
//! then a new entity keeps waiting and a present one keeps its debt, so the replica never shows half of a change.

use super::context::Context;
use super::ledger::Ledger;
use crate::ids::Stamp;
use crate::interest::Interest;
use crate::limits;
use crate::log::Access;
use crate::wire::write::{self, LONGEST_ASSEMBLED, PIECE_OVERHEAD};
use crate::wire::{Piece, TransferId};

/// After so many ticks with no room, a piece goes all the same.
const LONGEST_STALL: Stamp = 30;

/// A transfer keeps apart so many unacknowledged frames. Later ones count as the least of them.
const FRAMES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A whole entity, with the components that this access reads.
    Entry(Access),
    Update,
}

#[derive(Debug)]
pub(super) struct Transfer {
    index: u32,
    pub purpose: Purpose,
    pub buffer: u8,
    /// The tick whose state it has.
    pub made: Stamp,
    bytes: Vec<u8>,
    /// How many of them the client has acknowledged.
    acknowledged: usize,
    /// From the last ack on, how many a client has that applies the frame of a tick, or any before the next item's.
    sent: Vec<(Stamp, usize)>,
    /// The last tick in which it had room.
    advanced: Stamp,
    /// The first frame that has the client apply it.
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

    /// Whether its entity still waits for it. Nothing more is sent of one that has been hidden.
    fn is_needed(&mut self, context: &Context<'_>, interest: &Interest, ledger: &Ledger) -> bool {
        let (rows, Context { scene, audiences, .. }) = (&ledger.rows, *context);
        let Some(row) = rows.of(scene.chunks, self.index) else { return false };
        match self.purpose {
            // An entry that a frame repeats has the latest state, which this must not undo.
            Purpose::Update if ledger.entries.in_flight().any(|(entry, _)| entry.index == self.index) => {
                false
            }
            Purpose::Update => row.is_in(&rows.held) && rows.is_owed(row),
            Purpose::Entry(access) if access != interest.identity.access(scene, self.index, audiences) => {
                false
            }
            Purpose::Entry(_) if row.is_in(&rows.held) => {
                self.applied_in.is_some() && !self.is_done(ledger.acked)
            }
            Purpose::Entry(_) => {
                self.applied_in = None;
                row.is_in(&rows.waiting)
            }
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
        self.0.iter_mut().find(|transfer| transfer.index == index)
    }

    #[inline]
    pub fn cancel(&mut self, index: u32) {
        self.0.retain(|transfer| transfer.index != index);
    }

    /// Starts one, unless the entity has one or the client has no buffer free, and tells whether it did. `encode` writes its op.
    #[cold]
    pub fn start(
        &mut self,
        index: u32,
        purpose: Purpose,
        now: Stamp,
        encode: impl FnOnce(&mut Vec<u8>),
    ) -> bool {
        let is_free =
            |&buffer: &u8| self.0.iter().all(|transfer| transfer.buffer != buffer && transfer.index != index);
        let Some(buffer) = (0..limits::TRANSFERS as u8).find(is_free) else { return false };
        let (mut bytes, sent) = (Vec::new(), Vec::new());
        encode(&mut bytes);
        self.0.push(Transfer {
            index,
            purpose,
            buffer,
            made: now,
            bytes,
            acknowledged: 0,
            sent,
            advanced: now,
            applied_in: None,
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
            transfer.is_needed(context, interest, ledger)
                && (budget != 0 || transfer.purpose != Purpose::Update && transfer.applied_in.is_some())
        });
    }

    /// How many bytes of a budget the other ops must leave.
    #[inline]
    pub fn reserve(&self, budget: usize) -> usize {
        let is_sending =
            |transfer: &Transfer| transfer.sent.last().is_none_or(|&(_, sent)| sent < transfer.bytes.len());
        let arrived =
            self.0.iter().filter(|transfer| transfer.purpose == Purpose::Update && transfer.has_arrived());
        arrived.count() * LONGEST_ASSEMBLED + if self.0.iter().any(is_sending) { budget / 4 } else { 0 }
    }

    /// Has the client apply the updates that have arrived, and fills the frame with pieces up to the length `end`.
    pub fn write(&mut self, ledger: &Ledger, end: usize, budget: usize, frame: &mut Vec<u8>) {
        for transfer in self.0.iter_mut().filter(|each| each.purpose == Purpose::Update && each.has_arrived())
        {
            transfer.applied_in.get_or_insert(ledger.now);
            write::assembled(frame, transfer.id(ledger.now));
        }
        let mut least = budget / 4;
        for transfer in self.0.iter_mut().filter(|transfer| !transfer.has_arrived()) {
            transfer.write_piece(ledger, end, std::mem::take(&mut least), frame);
        }
    }
}
