//! Counts of the rules and rare paths that games reach, so that a test which never gets somewhere shows.

use std::fmt;
use std::ops::AddAssign;

use purview::{Change, ComponentReason, Error, Reason};

macro_rules! paths {
    (own: $($own:ident)*; $($kind:ident by $method:ident: $($variant:ident => $path:ident)*;)*) => {
        /// Something that a game can reach.
        #[allow(missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Path { $($own,)* $($($path,)*)* }

        const PATHS: &[Path] = &[$(Path::$own,)* $($(Path::$path,)*)*];

        impl Coverage {$(
            pub(super) fn $method(&mut self, value: &$kind) {
                match value {
                    $($kind::$variant { .. } => self.hit(Path::$path),)*
                    _ => {}
                }
            }
        )*}
    };
}

paths! {
    own: Ticks Games GamesEndedByRounding CallsAccepted SlotReused TickPastTwoToThe32
        WaitingForBudget AdoptedByWaitingParent ForgottenPastCap AdmissionOutOfBytes UpdateHeldBack
        OverdueAdmitted EntryWithdrawn SourceEnteredFree EventOfStranger
        EpochAsked EpochAfterSilence EpochAfterPanic WatcherEntered WatcherLeft
        FrameApplied FrameStale FrameCompressed FrameDamaged FrameAfterLongGap AckDamaged AckOfOldEpoch
        AckLaterThan32Ticks InboxOverflowed
        FrameEarly FrameCaughtUp FrameUnsent WentBack Repeated UpdateSlowed PieceSent EntryInPieces
        PartHeldBack PartPastBudget LinkHidden Vague VagueHeldBack StaleByBudget StaleByRate
        ReliableEvent UnreliableEvent PlaceEvent EventOfDespawned EventGap;
    Change by hit_change: Entered => Entered ReEntered => ReEntered Moved => Moved Reparented => Reparented
        ComponentSet => ComponentSet ComponentRemoved => ComponentRemoved Left => Left Despawned => Despawned
        Forgotten => Forgotten Relinked => Relinked SensesChanged => SensesChanged;
    ComponentReason by hit_component_reason: Admitted => ReadAdmitted InFull => ReadInFull Listed => ReadListed
        InRange => ReadInRange InSquare => ReadInSquare SharedSight => ReadSharedSight Absent => UnreadAbsent
        Audience => UnreadAudience Unlisted => UnreadUnlisted NotSensed => UnreadNotSensed
        OutOfRange => UnreadOutOfRange OutOfSquare => UnreadOutOfSquare;
    Reason by hit_reason: CullingOff => ShownCullingOff Forced => ShownForced Viewer => ShownViewer
        Anchor => ShownAnchor Overridden => ShownOverridden Carried => ShownCarried Expanded => ShownExpanded
        Ancestor => ShownAncestor InSquare => ShownInSquare Sensed => ShownSensed SharedSight => ShownSharedSight
        NoViewer => HiddenNoViewer NullSpace => HiddenNullSpace OtherMap => HiddenOtherMap
        UnusedAnchor => HiddenUnusedAnchor Masked => HiddenMasked Audience => HiddenAudience
        Concealed => HiddenConcealed OutOfSquare => HiddenOutOfSquare TooFaint => HiddenTooFaint Wall => HiddenWall
        Filtered => HiddenFiltered Occluded => HiddenOccluded OutOfVerticalRange => HiddenOutOfVerticalRange
        LimitedOverride => ShownLimitedOverride VagueAncestor => HiddenVagueAncestor;
    Error by hit_error: StaleEntity => RefusedStaleEntity UnknownSession => RefusedUnknownSession
        UnknownGroup => RefusedUnknownGroup ParentCycle => RefusedParentCycle WrongKind => RefusedWrongKind
        OutOfRange => RefusedOutOfRange FixedSetting => RefusedFixedSetting WrongLength => RefusedWrongLength
        Limit => RefusedLimit NeedsProtocol2 => RefusedNeedsProtocol2 UnknownWall => RefusedUnknownWall
        WrongContents => RefusedWrongContents;
}

/// How often each [`Path`] was reached.
#[derive(Clone)]
pub struct Coverage([u64; PATHS.len()]);

impl Default for Coverage {
    fn default() -> Self {
        Self([0; PATHS.len()])
    }
}

impl Coverage {
    pub(super) fn hit(&mut self, path: Path) {
        self.add(path, true);
    }

    pub(super) fn add(&mut self, path: Path, times: impl Into<usize>) {
        self.0[path as usize] += times.into() as u64;
    }

    /// How often the path was reached.
    pub fn count(&self, path: Path) -> u64 {
        self.0[path as usize]
    }

    /// The paths that should have been reached and were not.
    pub fn missed(&self) -> Vec<Path> {
        let is_missed = |&path: &Path| path != Path::GamesEndedByRounding && self.count(path) == 0;
        PATHS.iter().copied().filter(is_missed).collect()
    }
}

impl AddAssign<&Self> for Coverage {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        PATHS.iter().try_for_each(|&path| writeln!(f, "{:>12}  {path:?}", self.count(path)))
    }
}
