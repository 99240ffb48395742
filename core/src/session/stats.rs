//! One session's counts.

/// One session's counts for the last tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionStats {
    /// Entities present after it.
    pub present: usize,
    /// Entities detached after it.
    pub detached: usize,
    /// Entities that are wanted, and that wait for a budget to let them in.
    pub waiting: usize,
    /// Entities that entered or re-entered.
    pub entered: usize,
    /// Entities that left.
    pub left: usize,
    /// Detached entities that were forgotten.
    pub forgotten: usize,
    /// Events that were newly sent.
    pub events: usize,
    /// Unacknowledged reliable events that a new epoch dropped.
    pub events_dropped: usize,
    /// The length of the frame.
    pub bytes: usize,
    /// Its length before compression.
    pub raw_bytes: usize,
    /// The byte budget that it had, which is the lesser of the game's and [the link's](crate::Inbox::limit_frames), or 0 for none.
    pub frame_budget: u32,
    /// Entities whose updates the byte budget kept out of it. One that an ack has settled counts until its next turn. With rates,
    /// a chunk that was passed over whole counts as one.
    pub held_back: usize,
    /// The most frames in a row that a budget has kept a change or an entry out of. A change is counted when its turn comes.
    /// Entries are counted from when the session last took note of all that were waiting, so one may have waited longer.
    pub longest_wait: u32,
    /// Whether it opened an epoch.
    pub restarted: bool,
    /// Acks from the [`Inbox`](crate::Inbox) that were refused.
    pub bad_acks: usize,
    /// Of a thousand frames, how many its client has lost lately. A run of losses counts as one. This and the fields below
    /// are for protocol 2.
    pub loss_per_thousand: u32,
    /// In how many more frames a change rides, to make up for that loss.
    pub repeats: u32,
    /// Whether the frame went back to the last ack, because the client had a gap or no ack came in time.
    pub went_back: bool,
    /// Entries and updates that are travelling in pieces.
    pub transfers: usize,
}
