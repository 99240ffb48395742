//! What a ledger keeps of one entity.

use purview_soa::Packed;

use crate::changes::Access;
use crate::ids::Stamp;

const ACCESS: u8 = 7;
const PRESENT: u8 = 8;
const LOOSE: u8 = 16;
/// `since` is when it was last sent whole for a change of access, not when it entered.
const RESENT: u8 = 32;

/// How a present entity's changes reach the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fit {
    pub access: Access,
    /// Whether the shared ops that the session reads leave it out, so that it is encoded for this session alone.
    pub loose: bool,
}

impl Fit {
    /// That of most entities.
    pub const PLAIN: Self = Self { access: Access::PUBLIC, loose: false };

    #[inline]
    fn flags(self) -> u8 {
        PRESENT | self.access.0 | if self.loose { LOOSE } else { 0 }
    }
}

/// A client's hold on one entity, present or detached, in seven bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Holding(pub(super) Packed);

impl Holding {
    /// A baseline too old to store counts as none, which costs bytes and nothing else.
    #[inline]
    fn new(flags: u8, since: Stamp, baseline: Option<Stamp>) -> Self {
        let age = baseline.and_then(|baseline| u16::try_from(since - baseline).ok());
        Self(Packed { flags, word: since, half: age.unwrap_or(u16::MAX) })
    }

    #[inline]
    pub(super) fn entered(fit: Fit, now: Stamp, baseline: Option<Stamp>) -> Self {
        Self::new(fit.flags(), now, baseline)
    }

    /// One that stays present, and is sent whole again.
    #[inline]
    pub(super) fn resent(fit: Fit, now: Stamp) -> Self {
        Self::new(fit.flags() | RESENT, now, None)
    }

    #[inline]
    pub(super) fn refitted(self, fit: Fit) -> Self {
        Self(Packed { flags: fit.flags() | self.0.flags & RESENT, ..self.0 })
    }

    #[inline]
    pub(super) fn detached(access: Access, left: Stamp, baseline: Option<Stamp>) -> Self {
        Self::new(access.0, left, baseline)
    }

    /// Whether it is present, and was before the tick `now`.
    #[inline]
    pub(super) fn was_present(self, now: Stamp) -> bool {
        self.is_present() && (self.since() != now || self.0.flags & RESENT != 0)
    }

    #[inline]
    pub fn is_present(self) -> bool {
        self.0.flags & PRESENT != 0
    }

    /// When it entered or left.
    #[inline]
    pub fn since(self) -> Stamp {
        self.0.word
    }

    /// As of `since`: a tick at or after which the client surely had it.
    #[inline]
    pub(super) fn baseline(self) -> Option<Stamp> {
        (self.0.half != u16::MAX).then(|| self.0.word - Stamp::from(self.0.half))
    }

    /// The baseline of a re-entry. Under other access than it left with, it has none.
    #[inline]
    pub fn baseline_for(self, access: Access) -> Option<Stamp> {
        self.baseline().filter(|_| self.fit().access == access)
    }

    #[inline]
    pub fn fit(self) -> Fit {
        Fit { access: Access(self.0.flags & ACCESS), loose: self.0.flags & LOOSE != 0 }
    }

    /// The [`Access`] bits of what the shared ops do not carry.
    #[inline]
    pub(super) fn own_share(self) -> u8 {
        let Fit { access, loose } = self.fit();
        if !self.is_present() {
            0
        } else if loose {
            access.0
        } else {
            access.0 & Access::SECRETS.0
        }
    }
}
