//! What the server has heard from a client, and when it must start that client afresh.

use std::sync::{Arc, OnceLock};

use crossbeam_queue::ArrayQueue;

use crate::ids::Stamp;
use crate::wire::Receipt;
use crate::{AckError, Config, Tick, limits};

/// Takes one session's acks from any thread, without a lock. The next tick reads them.
///
/// It keeps only the newest [`limits::INBOX`], so a flood costs the tick nothing more.
#[derive(Clone, Debug)]
pub struct Inbox(Arc<ArrayQueue<Receipt>>);

impl Inbox {
    /// Adds an ack, if it is well formed. One that names a tick or an epoch not sent is refused later, by the tick, and counted
    /// in [`SessionStats::bad_acks`](crate::SessionStats::bad_acks).
    pub fn push(&self, ack: &[u8]) -> Result<(), AckError> {
        self.0.force_push(Receipt::decode(ack)?);
        Ok(())
    }
}

/// A link counts as congested each time that acks have come in so many ticks, and none has shown progress.
const STALLED_TICKS: u32 = 8;

/// The same before the first ack of an epoch, for which a whole round trip has to pass.
const FIRST_STALLED_TICKS: u32 = 64;

#[derive(Debug, Default)]
pub(crate) struct Link {
    /// 0 until the session's first tick.
    pub epoch: u64,
    opened: Tick,
    pub acked: Option<Tick>,
    /// The last tick after which an ack named a later frame than any before it, or else `opened`.
    progress: Tick,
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
    inbox: OnceLock<Inbox>,
}

impl Link {
    pub fn inbox(&self) -> Inbox {
        self.inbox.get_or_init(|| Inbox(Arc::new(ArrayQueue::new(limits::INBOX)))).clone()
    }

    pub fn receive(
        &mut self,
        Receipt { epoch, tick, restart }: Receipt,
        last_tick: Tick,
    ) -> Result<(), AckError> {
        if epoch > self.epoch {
            return Err(AckError::FutureEpoch(epoch));
        }
        if epoch == 0 {
            // Until the epoch is acknowledged its frames start from nothing anyway.
            self.asked |= restart && self.acked.is_some();
        } else if epoch == self.epoch {
            if !(self.opened..=last_tick).contains(&tick) {
                return Err(AckError::UnsentTick(tick));
            }
            if self.acked < Some(tick) {
                (self.acked, self.progress, self.new_progress) = (Some(tick), last_tick, true);
            }
            self.asked |= restart;
        }
        self.new_ack = true;
        Ok(())
    }

    /// Reads the inbox, and gives the number of acks in it that were refused.
    pub fn begin_tick(&mut self, last_tick: Tick) -> usize {
        let mut refused = 0;
        for _ in 0..limits::INBOX {
            let Some(receipt) = self.inbox.get().and_then(|inbox| inbox.0.pop()) else { break };
            refused += usize::from(self.receive(receipt, last_tick).is_err());
        }
        let has_ack = std::mem::take(&mut self.new_ack);
        self.has_progressed = std::mem::take(&mut self.new_progress);
        self.stalled = if self.has_progressed || self.is_congested { 0 } else { self.stalled };
        self.stalled += u32::from(has_ack && !self.has_progressed);
        self.is_congested =
            self.stalled == if self.acked.is_some() { STALLED_TICKS } else { FIRST_STALLED_TICKS };
        refused
    }

    /// A client whose acks show progress is not silent, however late they are, unless its unacknowledged removals are over
    /// their limit.
    #[inline]
    pub fn needs_epoch(&self, tick: Tick, is_over_limit: bool, config: &Config) -> bool {
        let is_served = self.asked && tick.0 - self.opened.0 >= config.restart_cooldown.into();
        let heard = if is_over_limit { self.acked.unwrap_or(self.opened) } else { self.progress };
        self.epoch == 0 || self.broken || is_served || tick.0 - heard.0 > config.silence_limit.into()
    }

    pub fn open_epoch(&mut self, tick: Tick) {
        let inbox = std::mem::take(&mut self.inbox);
        *self = Self { epoch: self.epoch + 1, opened: tick, progress: tick, inbox, ..Self::default() };
    }

    /// The stamp of the last tick acknowledged, or else of the first that could be.
    #[inline]
    pub fn least_baseline(&self, tick: Tick, now: Stamp) -> Stamp {
        u64::from(now).saturating_sub(tick.0 - self.acked.unwrap_or(self.opened).0) as Stamp
    }

    /// The stamp of the last tick acknowledged, or 0, given that `tick` has the stamp `now`.
    #[inline]
    pub fn acked_stamp(&self, tick: Tick, now: Stamp) -> Stamp {
        self.acked.map_or(0, |_| self.least_baseline(tick, now))
    }
}
