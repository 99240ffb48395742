//! What a game chooses for a zone.

use std::time::Duration;

use crate::{Error, Region, limits};

/// Settings of a [`Zone`](crate::Zone).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ZoneOptions {
    /// The ground that it covers. Other zones' players who can see into it get a session here. Everywhere by default.
    ///
    /// Only this zone's walls hide its entities, so give it those of its neighbours that stand near the border too.
    pub region: Region,
    /// How far past its region an entity must be before it has a [destination](crate::Zone::destination), so that one on the border
    /// does not go to and fro. 1 by default.
    pub border_margin: f32,
    /// How far past its region its entities may stand or extend, plus what a player covers while a view loads. It widens the band in
    /// which other zones' players have a session here. 16 by default.
    pub overhang: f32,
    /// The length of its tick, from which gateways work out each link's byte budget. From 1 ms to a minute; a thirtieth of a second
    /// by default.
    pub tick: Duration,
    /// How long a silent player's session is held, for it to resume at any gateway. Time in which NATS is down does not count.
    /// At most a day; 30 s by default.
    pub grace: Duration,
    /// A text for the other processes, such as the name of the world. They read it in [`ZoneInfo`](crate::ZoneInfo). Empty by default.
    pub label: String,
}

impl Default for ZoneOptions {
    fn default() -> Self {
        Self {
            region: Region::EVERYWHERE,
            border_margin: 1.0,
            overhang: 16.0,
            tick: Duration::from_secs(1) / 30,
            grace: Duration::from_secs(30),
            label: String::new(),
        }
    }
}

impl ZoneOptions {
    pub(super) fn validate(&self) -> Result<(), Error> {
        let rules = [
            (self.region.has_area(), "`region` must have an area"),
            (
                (0.0..=self.overhang).contains(&self.border_margin),
                "`border_margin` must be from 0 to `overhang`",
            ),
            (self.overhang.is_finite(), "`overhang` must be finite"),
            ((1..=60_000).contains(&self.tick.as_millis()), "`tick` must be from 1 ms to a minute"),
            (self.grace <= Duration::from_hours(24), "`grace` must be at most a day"),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(Error::Invalid((*rule).into()));
        }
        Error::check_length("a label", self.label.as_bytes(), limits::LABEL_BYTES)
    }
}
