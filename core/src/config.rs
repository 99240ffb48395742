//! Settings.

use std::f32::consts::{PI, TAU};

use crate::error::{in_range, within};
use crate::limits::{self, COORDINATE};
use crate::{Error, Result, Sense, Up};

/// The least size of a chunk or a tile. With it, every cell within the coordinate limit has an `i32` of its own.
const SMALLEST_CELL: f32 = 1.0 / 32.0;

/// The least byte budget, which holds the largest header but for the schema's description.
pub(crate) const SMALLEST_FRAME: u32 = 128;

/// A server's settings. All but the first nine can change between ticks. Lengths are in the game's own unit.
///
/// Start from the preset [`open_world`](Self::open_world) or [`station`](Self::station). The default, whose values are given in
/// brackets, has protocol 1 and sends everything exactly.
///
/// ```
/// let mut config = purview::Config::open_world();
/// config.frame_bytes = 1150;
/// config.margin = 2.0;
/// assert!(config.validate().is_ok());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct Config {
    /// The version of the format, 1 or 2 (1). Protocol 2 sends a change about once instead of until it is acknowledged, and only
    /// the changed parts of a component. Protocol 1 serves clients that know no other.
    pub protocol: u8,
    /// A number that differs each time the server starts, such as the time (0). A replica that has followed one run refuses the
    /// frames of another. It needs protocol 2.
    pub run: u64,
    /// The side of a chunk (8). Smaller chunks fit a view more closely; larger ones are fewer to visit. A quarter to a
    /// sixteenth of the usual view's width does well.
    pub chunk_size: f32,
    /// Which axis is height (z).
    pub up: Up,
    /// The step to which positions are rounded on the wire, or 0 to send them exactly (0). A move takes the fewest bytes
    /// when a chunk is at most 2,048 steps across, or under protocol 2 a power of two up to 8,192.
    pub position_step: f32,
    /// The step to which rotations are rounded on the wire, in radians, or 0 to send them exactly (0). A rounded rotation
    /// arrives within half a turn of 0. It needs protocol 2.
    pub angle_step: f32,
    /// The number of the first tick (1), for a game that counts its own.
    pub first_tick: u64,
    /// Pairs of a sense and a step (none). With `[(Sense::HEARING, 4.0)]`, a session that only hears an entity learns the square of
    /// 4 by 4 that it is in, and neither its rotation nor its children. A larger step hides more, and sends fewer moves. It must divide
    /// `chunk_size`. Sight cannot be vague. It needs protocol 2.
    pub vague_senses: Vec<(Sense, f32)>,
    /// Whether a replica is told [by which senses](crate::ReplicaEntity::senses) it has each entity (false). It always is if a sense
    /// is vague. That costs two bytes in the entry of what is not merely seen, and a short entry when its senses change. It needs protocol 2.
    pub report_senses: bool,
    /// The side of a viewer's square for entities with the priority flag (32.5).
    pub priority_range: f32,
    /// The sides for the other tiers (25 each): anchored entities, other top-level ones, their children, and all deeper.
    /// None may be larger than the one before.
    pub tier_ranges: [f32; 4],
    /// Whether anything is hidden (true). With this off every session gets every entity, whatever its mask.
    pub culling: bool,
    /// Whether every session gets every map and grid (true). With this off they come only as ancestors, which hides
    /// distant ships and costs less when there are many.
    pub force_grids: bool,
    /// How much farther than it took to enter a present entity may go before it leaves (0). A margin stops flicker at the
    /// edge of a view, and shows a little more.
    pub margin: f32,
    /// How far round a corner a viewer is taken to see (0.5). Too little and entities pop in; too much and a cheat sees more.
    pub peek: f32,
    /// The side of a wall tile (1).
    pub tile_size: f32,
    /// The senses that walls and floors block (sight).
    pub walls_block: Vec<Sense>,
    /// The default for [`Budget::enter`] (200).
    pub enter_budget: u32,
    /// The default for [`Budget::new`] (50).
    pub new_budget: u32,
    /// The default for [`Budget::frame_bytes`] (0).
    pub frame_bytes: u32,
    /// How many detached entities a client keeps (32,768). Each makes a return cheaper. One that leaves alone costs
    /// the server about 20 to 60 bytes for that session, and neighbours that spawned and left together share that cost.
    pub detached_cap: u32,
    /// How many ticks may pass without an ack that names a newer frame, before the client starts afresh (300). Its frames
    /// grow until then. Acks that are late but keep advancing are not silence, within
    /// [`UNACKED_REMOVALS`](crate::limits::UNACKED_REMOVALS).
    pub silence_limit: u32,
    /// The least number of ticks between two fresh starts that a client asks for (30).
    pub restart_cooldown: u32,
    /// Frames longer than this are compressed, or none if it is 0 (1,024). It trades the server's time for bytes. When it
    /// saves less than a tenth of a frame, that session sends up to 127 such frames uncompressed before it tries again.
    pub compress_above: u32,
    /// Pairs of a distance and a period, both ascending (none). With `[(30.0, 3), (75.0, 6)]`, what is more than 30 from all of a
    /// session's viewers is updated every third tick, and beyond 75 every sixth. It trades how fresh far things are for bytes.
    /// An entity's [importance](crate::Server::set_importance) multiplies the distances. It needs protocol 2.
    pub rates: Vec<(f32, u32)>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            protocol: 1,
            run: 0,
            chunk_size: 8.0,
            up: Up::Z,
            position_step: 0.0,
            angle_step: 0.0,
            first_tick: 1,
            vague_senses: Vec::new(),
            report_senses: false,
            priority_range: 32.5,
            tier_ranges: [25.0; 4],
            culling: true,
            force_grids: true,
            margin: 0.0,
            peek: 0.5,
            tile_size: 1.0,
            walls_block: vec![Sense::SIGHT],
            enter_budget: 200,
            new_budget: 50,
            frame_bytes: 0,
            detached_cap: 32_768,
            silence_limit: 300,
            restart_cooldown: 30,
            compress_above: 1024,
            rates: Vec::new(),
        }
    }
}

impl Config {
    /// A preset for a world in metres that is seen from far off. It has protocol 2, chunks of 32 m and squares of 160 m, and
    /// rounds to 1/256 m and 1/1,024 of a turn. Beyond 30 m it updates every third tick, and beyond 75 m every sixth.
    pub fn open_world() -> Self {
        let rates = vec![(30.0, 3), (75.0, 6)];
        Self { chunk_size: 32.0, priority_range: 160.0, tier_ranges: [160.0; 4], rates, ..Self::station() }
    }

    /// A preset for rooms and corridors in metres, seen from above. It has protocol 2 and the default ranges, rounds to 1/256 m
    /// and 1/1,024 of a turn, and updates everything in every tick.
    pub fn station() -> Self {
        Self { protocol: 2, position_step: 1.0 / 256.0, angle_step: TAU / 1024.0, ..Self::default() }
    }

    /// Checks that every setting makes sense.
    pub fn validate(&self) -> Result<()> {
        self.validate_protocol()?;
        in_range("chunk_size", self.chunk_size, SMALLEST_CELL, COORDINATE)?;
        if self.position_step != 0.0 {
            in_range("position_step, unless 0,", self.position_step, 1e-6, 1024.0)?;
        }
        if !(1..=1 << 63).contains(&self.first_tick) {
            let (value, max) = (self.first_tick as f64, (1u64 << 63) as f64);
            return Err(Error::OutOfRange { what: "first_tick", value, min: 1.0, max });
        }
        self.validate_vague_senses()?;
        in_range("priority_range", self.priority_range, 0.0, COORDINATE)?;
        let mut before = self.priority_range;
        for range in self.tier_ranges {
            in_range(
                "one of tier_ranges, which may not pass priority_range or the one before,",
                range,
                0.0,
                before,
            )?;
            before = range;
        }
        in_range("margin", self.margin, 0.0, COORDINATE)?;
        in_range("peek", self.peek, 0.0, COORDINATE)?;
        in_range("tile_size", self.tile_size, SMALLEST_CELL, COORDINATE)?;
        in_range("silence_limit", self.silence_limit, 1, u32::MAX)?;
        in_range("restart_cooldown", self.restart_cooldown, 1, u32::MAX)?;
        self.budget().validate()
    }

    fn validate_protocol(&self) -> Result<()> {
        in_range("protocol", self.protocol, 1, 2)?;
        self.needs_protocol_2("run", self.run != 0)?;
        self.needs_protocol_2("angle_step", self.angle_step != 0.0)?;
        self.needs_protocol_2("rates", !self.rates.is_empty())?;
        self.needs_protocol_2("vague_senses", !self.vague_senses.is_empty())?;
        self.needs_protocol_2("report_senses", self.report_senses)?;
        if self.angle_step != 0.0 {
            in_range("angle_step, unless 0,", self.angle_step, 1e-5, PI)?;
        }
        within("rates", self.rates.len(), limits::RATES)?;
        let mut before = (0.0, 1);
        for &(distance, period) in &self.rates {
            in_range("a distance in rates, which must ascend,", distance, before.0, COORDINATE)?;
            in_range("a period in rates, which must ascend,", period, before.1, limits::PERIOD)?;
            before = (distance, period);
        }
        Ok(())
    }

    /// A step that straddled two chunks would betray which of them an entity is in, since that decides the order of ops.
    fn validate_vague_senses(&self) -> Result<()> {
        for (at, &(sense, step)) in self.vague_senses.iter().enumerate() {
            let refuse = |cause| Err(Error::WrongSense { senses: sense.into(), cause });
            if sense == Sense::SIGHT {
                return refuse("cannot be vague");
            }
            if self.vague_senses[..at].iter().any(|&(earlier, _)| earlier == sense) {
                return refuse("is in vague_senses twice");
            }
            let chunk_size = self.chunk_size;
            in_range("a vague sense's step", step, SMALLEST_CELL, chunk_size.min(self.coordinate_limit()))?;
            if ((chunk_size / step).round() * step - chunk_size).abs() > step / 1000.0 {
                return Err(Error::UnevenStep { step, chunk_size });
            }
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn has_protocol_2(&self) -> bool {
        self.protocol == 2
    }

    pub(crate) fn needs_protocol_2(&self, what: &'static str, is_used: bool) -> Result<()> {
        if is_used && !self.has_protocol_2() { Err(Error::NeedsProtocol2(what)) } else { Ok(()) }
    }

    /// The budget of a session that has none of its own.
    pub fn budget(&self) -> Budget {
        Budget { enter: self.enter_budget, new: self.new_budget, frame_bytes: self.frame_bytes }
    }

    /// Checks that `next` may take this one's place in a running server.
    pub(crate) fn allows(&self, next: &Self) -> Result<()> {
        next.validate()?;
        let fixed = [
            ("protocol", self.protocol == next.protocol),
            ("run", self.run == next.run),
            ("angle_step", self.angle_step == next.angle_step),
            ("chunk_size", self.chunk_size == next.chunk_size),
            ("up", self.up == next.up),
            ("position_step", self.position_step == next.position_step),
            ("first_tick", self.first_tick == next.first_tick),
            ("vague_senses", self.vague_senses == next.vague_senses),
            ("report_senses", self.report_senses == next.report_senses),
        ];
        fixed.into_iter().try_for_each(|(name, same)| same.then_some(()).ok_or(Error::FixedSetting(name)))
    }

    /// The largest size of a coordinate.
    pub(crate) fn coordinate_limit(&self) -> f32 {
        if self.position_step == 0.0 {
            COORDINATE
        } else {
            COORDINATE.min(self.position_step * (1 << 30) as f32)
        }
    }
}

/// How much one session may be sent in a tick. Start from [`Config::budget`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// How many entities may enter. More loads a view sooner, in larger frames. Forced entities and the sources of
    /// reliable events are not counted.
    pub enter: u32,
    /// How many of those may be new to the client, which has to build them.
    pub new: u32,
    /// The size that frames keep to before compression, or 0 for any. Updates that do not fit wait for their turn. Under
    /// protocol 2, an entity that is too large for it travels in pieces.
    pub frame_bytes: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Config::default().budget()
    }
}

impl Budget {
    pub(crate) fn validate(&self) -> Result<()> {
        in_range("enter_budget", self.enter, 1, u32::MAX)?;
        in_range("new_budget", self.new, 1, u32::MAX)?;
        match self.frame_bytes {
            0 => Ok(()),
            bytes => in_range("frame_bytes, unless 0,", bytes, SMALLEST_FRAME, u32::MAX),
        }
    }
}
