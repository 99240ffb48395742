//! What the server has heard from a client, what its next frame may build on, and when it must start that client afresh.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam_queue::ArrayQueue;

use super::history::Deliveries;
use super::recovery::Recovery;
use crate::config::SMALLEST_FRAME;
use crate::ids::Stamp;
use crate::wire::{Protocol, Receipt};
use crate::{AckError, Config, Session, Tick, limits};

/// Takes one session's acks from any thread, without a lock. The next tick reads them.
///
/// It keeps only the newest [`limits::INBOX`], so a flood costs the tick nothing more.
#[derive(Clone, Debug)]
pub struct Inbox(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    acks: ArrayQueue<Receipt>,
    is_unsent: AtomicBool,
    is_down: AtomicBool,
    /// 0 for none.
    frame_limit: AtomicU32,
}

impl Inbox {
    /// Adds an ack, if it is well formed. One that names a tick or an epoch not sent is refused later, by the tick, and counted
    /// in [`SessionStats::bad_acks`](crate::SessionStats::bad_acks).
    pub fn push(&self, ack: &[u8]) -> Result<(), AckError> {
        self.0.acks.force_push(Receipt::decode(ack)?);
        Ok(())
    }

    /// Says that the transport has dropped the last tick's frame, as its link was full. The next frame then makes up for it.
    /// Without this call that takes a round trip under protocol 2. Protocol 1 has no need of it.
    pub fn report_unsent(&self) {
        self.0.is_unsent.store(true, Ordering::Relaxed);
    }

    /// Says that the link is down, and that the transport is waiting for it. The next tick then does not count toward
    /// [`silence_limit`](Config::silence_limit), so a client that comes back gets only what it has missed.
    pub fn report_outage(&self) {
        self.0.is_down.store(true, Ordering::Relaxed);
    }

    /// Says how long a frame the link can carry in each tick from the next on, or with `None` that it has no limit.
    ///
    /// Under protocol 2 the session's byte budget is then the lesser of this and the game's own. A limit below 128, which is the
    /// least budget, counts as that. Protocol 1 ignores it.
    pub fn limit_frames(&self, bytes: Option<u32>) {
        self.0.frame_limit.store(bytes.map_or(0, |bytes| bytes.max(SMALLEST_FRAME)), Ordering::Relaxed);
    }
}

/// Under protocol 1, a link counts as congested each time that acks have come in so many ticks, and none has shown progress.
const STALLED_TICKS: u32 = 8;

/// The same before the first ack of an epoch, for which a whole round trip has to pass.
const FIRST_STALLED_TICKS: u32 = 64;

#[derive(Debug, Default)]
pub(crate) struct Link {
    /// Tells this session's frames and acks from all others. Only protocol 2 has it.
    pub identity: Option<u32>,
    /// 0 until the session's first tick.
    pub epoch: u64,
    pub opened: Tick,
    pub acked: Option<Tick>,
    /// A bit for each of the 64 frames up to `acked` that the client has applied.
    applied: u64,
    /// The last tick after which an ack named a later frame than any before it, or else `opened`.
    progress: Tick,
    /// For how many ticks since then the transport has reported an outage.
    outage: u64,
    /// What the transport says that the link carries in this tick.
    pub frame_limit: Option<u32>,
    asked: bool,
    /// Whether the server has its own reason to open an epoch.
    pub broken: bool,
    /// Whether an ack has come since the last tick, and whether one has shown progress.
    new_ack: bool,
    new_progress: bool,
    /// In how many ticks acks have come since one showed progress.
    stalled: u32,
    /// For this tick.
    pub has_progressed: bool,
    pub is_congested: bool,
    pub goes_back: bool,
    pub(super) recovery: Recovery,
    inbox: OnceLock<Inbox>,
}

impl Link {
    pub fn new(session: Session, config: &Config) -> Self {
        let identity =
            || crc32fast::hash([config.run, session.to_bits()].map(u64::to_le_bytes).as_flattened());
        Self { identity: config.has_protocol_2().then(identity), ..Self::default() }
    }

    pub fn inbox(&self) -> Inbox {
        let (is_unsent, is_down, frame_limit) = Default::default();
        let shared = || Shared { acks: ArrayQueue::new(limits::INBOX), is_unsent, is_down, frame_limit };
        self.inbox.get_or_init(|| Inbox(Arc::new(shared()))).clone()
    }

    pub fn receive(&mut self, receipt: Receipt, last_tick: Tick) -> Result<(), AckError> {
        let Receipt { identity, epoch, tick, restart, applied, early } = receipt;
        match (self.identity, identity) {
            (Some(own), Some(other)) if own != other => return Err(AckError::OtherSession),
            (None, Some(_)) => return Err(AckError::Version(Protocol::Two as u8)),
            // A replica that has had no frame cannot know the protocol.
            (Some(_), None) if epoch != 0 => return Err(AckError::Version(Protocol::One as u8)),
            _ if epoch > self.epoch => return Err(AckError::FutureEpoch(epoch)),
            _ => {}
        }
        if epoch == 0 {
            // Until the epoch is acknowledged its frames start from nothing anyway.
            self.asked |= restart && self.acked.is_some();
        } else if epoch == self.epoch {
            // An ack that reports a gap may have no frame to acknowledge.
            let early = Some(early).filter(|early| early.0 != 0);
            let tick = Some(tick).filter(|tick| tick.0 != 0 || early.is_none());
            if let Some(unsent) =
                tick.into_iter().chain(early).find(|tick| !(self.opened..=last_tick).contains(tick))
            {
                return Err(AckError::UnsentTick(unsent));
            }
            if let Some(tick) = tick.filter(|_| tick > self.acked) {
                let ahead = tick.0 - self.acked.map_or(self.opened.0 - 1, |acked| acked.0);
                self.applied = self.applied.unbounded_shr(ahead.min(64) as u32) | u64::from(applied) << 32;
                self.recovery.note_progress(applied, ahead, last_tick.0 - tick.0);
                (self.acked, self.progress, self.new_progress) = (Some(tick), last_tick, true);
                self.outage = 0;
            }
            early.inspect(|&early| self.recovery.note_early(early));
            self.asked |= restart && self.acked.is_some();
        }
        self.new_ack = true;
        Ok(())
    }

    /// Reads the inbox, and gives the number of acks in it that were refused.
    pub fn read_inbox(&mut self, tick: Tick) -> usize {
        let mut refused = 0;
        for _ in 0..limits::INBOX {
            let Some(receipt) = self.inbox.get().and_then(|inbox| inbox.0.acks.pop()) else { break };
            refused += usize::from(self.receive(receipt, Tick(tick.0 - 1)).is_err());
        }
        if let Some(Inbox(shared)) = self.inbox.get() {
            if shared.is_unsent.swap(false, Ordering::Relaxed) {
                self.recovery.note_unsent(tick);
            }
            self.outage += u64::from(shared.is_down.swap(false, Ordering::Relaxed));
            self.frame_limit = self
                .identity
                .and(Some(shared.frame_limit.load(Ordering::Relaxed)))
                .filter(|&bytes| bytes != 0);
        }
        refused
    }

    /// A client whose acks show progress is not silent, however late they are, unless its unacknowledged removals are over
    /// their limit.
    #[inline]
    pub fn needs_epoch(&self, tick: Tick, is_over_limit: bool, config: &Config) -> bool {
        let is_served = self.asked && tick.0 - self.opened.0 >= u64::from(config.restart_cooldown);
        let heard = if is_over_limit { self.least_basis().0 } else { self.progress.0 + self.outage };
        self.epoch == 0 || self.broken || is_served || tick.0 - heard > u64::from(config.silence_limit)
    }

    pub fn open_epoch(&mut self, tick: Tick) {
        let (identity, inbox, recovery) =
            (self.identity, std::mem::take(&mut self.inbox), Recovery::new(tick));
        *self = Self {
            identity,
            epoch: self.epoch + 1,
            opened: tick,
            progress: tick,
            frame_limit: self.frame_limit,
            recovery,
            inbox,
            ..Self::default()
        };
    }

    /// Chooses the basis of a tick's frame, and decides whether the link is congested.
    pub fn advance(&mut self, tick: Tick) {
        let has_ack = std::mem::take(&mut self.new_ack);
        self.has_progressed = std::mem::take(&mut self.new_progress);
        self.stalled = if self.has_progressed || self.is_congested { 0 } else { self.stalled };
        self.stalled += u32::from(has_ack && !self.has_progressed);
        self.is_congested = if self.identity.is_some() {
            let has_failed = self.recovery.went_back > self.progress && self.stalled > 0;
            self.goes_back = self.recovery.advance(tick, self.acked, self.progress);
            self.goes_back && has_failed
        } else {
            self.stalled == if self.acked.is_some() { STALLED_TICKS } else { FIRST_STALLED_TICKS }
        };
    }

    /// The earliest state to which the last frame applies, or `None` if it builds on nothing.
    #[inline]
    pub fn basis(&self) -> Option<Tick> {
        if self.identity.is_some() { self.recovery.basis } else { self.acked }
    }

    /// The last tick acknowledged, or else the first that could be.
    #[inline]
    pub fn least_basis(&self) -> Tick {
        self.acked.unwrap_or(self.opened)
    }

    #[inline]
    pub(super) fn deliveries(&self, clock: Clock) -> Deliveries {
        let Recovery { steady_from, repeats, .. } = self.recovery;
        let steady_from = self.identity.map_or(Stamp::MAX, |_| clock.stamp(Some(steady_from)));
        Deliveries {
            last: clock.stamp(Some(self.least_basis())),
            applied: self.applied,
            steady_from,
            repeats,
        }
    }
}

/// The tick under way, and its stamp.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub tick: Tick,
    pub now: Stamp,
}

impl Clock {
    /// The stamp of a tick up to this one, or 0 for none.
    #[inline]
    pub fn stamp(self, tick: Option<Tick>) -> Stamp {
        tick.map_or(0, |tick| u64::from(self.now).saturating_sub(self.tick.0 - tick.0) as Stamp)
    }
}
