//! A server's settings.

use std::mem::offset_of;

use bytemuck::Zeroable;
use purview::{Config, Sense, Senses, Up};

use crate::pointers::{Growable, size_through, struct_output};
use crate::status::{Failure, PurviewStatus, Result, guard};
use crate::values::choose;

/// The settings to start from.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewPreset {
    /// Protocol 1, with everything sent exactly.
    Default = 0,
    /// Rooms and corridors in metres, seen from above.
    Station = 1,
    /// A large 3D world in metres, in which far things are updated less often.
    OpenWorld = 2,
}

/// Which axis is height.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewUp {
    /// As in 2D games and Unreal.
    Z = 0,
    /// As in Unity and Godot.
    Y = 1,
}

/// A server's settings. Those up to `report_senses` cannot change once it exists. A flag is on unless it is 0.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewConfig {
    pub struct_size: usize,
    /// A number that differs each time the server starts, so that a replica never mixes two runs.
    pub run: u64,
    /// The number of the first tick.
    pub first_tick: u64,
    /// The version of the format, 1 or 2.
    pub protocol: u32,
    /// A `PurviewUp`.
    pub up: u32,
    /// The side of a chunk.
    pub chunk_size: f32,
    /// The step to which positions are rounded, or 0.
    pub position_step: f32,
    /// The step to which rotations are rounded, in radians, or 0.
    pub angle_step: f32,
    /// For each sense, the side of the square within which it places an entity, or 0 if it is exact.
    pub vague_steps: [f32; 8],
    /// Whether a replica is told by which senses it has each entity.
    pub report_senses: u32,
    /// The side of a viewer's square for entities with the priority flag.
    pub priority_range: f32,
    /// The sides for anchored entities, other top-level ones, their children, and all deeper.
    pub tier_ranges: [f32; 4],
    /// Whether anything is hidden.
    pub culling: u32,
    /// Whether every session gets every map and grid.
    pub force_grids: u32,
    /// How much farther than it took to enter an entity may go before it leaves.
    pub margin: f32,
    /// How far round a corner a viewer is taken to see.
    pub peek: f32,
    /// The side of a wall tile.
    pub tile_size: f32,
    /// The set of senses that walls block.
    pub walls_block: u32,
    /// How many entities may enter a session in a tick.
    pub enter_budget: u32,
    /// How many of those may be new to its client.
    pub new_budget: u32,
    /// The size that frames keep to, or 0 for any.
    pub frame_bytes: u32,
    /// How many detached entities a client keeps.
    pub detached_cap: u32,
    /// After how many ticks without progress a client starts afresh.
    pub silence_limit: u32,
    /// The least number of ticks between two fresh starts that a client asks for.
    pub restart_cooldown: u32,
    /// Longer frames are compressed, or none if it is 0.
    pub compress_above: u32,
    /// For each rate, the distance beyond which it applies. They ascend.
    pub rate_distances: [f32; 8],
    /// For each rate, the ticks between two updates. They ascend, and a 0 means that there is no such rate.
    pub rate_periods: [u32; 8],
}

unsafe impl Growable for PurviewConfig {
    const FIRST_SIZE: usize = size_through::<Self, [u32; 8]>(offset_of!(Self, rate_periods));
}

pub fn to_senses(bits: u32, name: &str) -> Result<Senses> {
    let unknown = |_| {
        PurviewStatus::InvalidArgument.because(format!("`{name}` is {bits:#x}, and there are only 8 senses"))
    };
    bits.try_into().map(Senses).map_err(unknown)
}

impl From<&Config> for PurviewConfig {
    fn from(config: &Config) -> Self {
        let rates: [_; 8] = std::array::from_fn(|place| config.rates.get(place).copied().unwrap_or_default());
        let mut vague_steps = [0.0; 8];
        config.vague_senses.iter().for_each(|&(sense, step)| vague_steps[sense.index()] = step);
        Self {
            struct_size: size_of::<Self>(),
            protocol: config.protocol.into(),
            up: if config.up == Up::Y { PurviewUp::Y } else { PurviewUp::Z } as u32,
            vague_steps,
            report_senses: config.report_senses.into(),
            culling: config.culling.into(),
            force_grids: config.force_grids.into(),
            walls_block: Senses::from_iter(config.walls_block.iter().copied()).0.into(),
            rate_distances: rates.map(|(distance, _)| distance),
            rate_periods: rates.map(|(_, period)| period),
            run: config.run,
            first_tick: config.first_tick,
            chunk_size: config.chunk_size,
            position_step: config.position_step,
            angle_step: config.angle_step,
            priority_range: config.priority_range,
            tier_ranges: config.tier_ranges,
            margin: config.margin,
            peek: config.peek,
            tile_size: config.tile_size,
            enter_budget: config.enter_budget,
            new_budget: config.new_budget,
            frame_bytes: config.frame_bytes,
            detached_cap: config.detached_cap,
            silence_limit: config.silence_limit,
            restart_cooldown: config.restart_cooldown,
            compress_above: config.compress_above,
        }
    }
}

impl TryFrom<PurviewConfig> for Config {
    type Error = Failure;

    fn try_from(given: PurviewConfig) -> Result<Self> {
        let mut config = Self::default();
        config.protocol = choose(given.protocol, "protocol", [(1, 1), (2, 2)])?;
        config.up =
            choose(given.up, "PurviewUp", [(PurviewUp::Z as u32, Up::Z), (PurviewUp::Y as u32, Up::Y)])?;
        config.vague_senses = Sense::all().zip(given.vague_steps).filter(|&(_, step)| step != 0.0).collect();
        config.report_senses = given.report_senses != 0;
        config.culling = given.culling != 0;
        config.force_grids = given.force_grids != 0;
        config.walls_block = to_senses(given.walls_block, "walls_block")?.iter().collect();
        config.rates = given
            .rate_distances
            .into_iter()
            .zip(given.rate_periods)
            .filter(|&(_, period)| period != 0)
            .collect();
        config.run = given.run;
        config.first_tick = given.first_tick;
        config.chunk_size = given.chunk_size;
        config.position_step = given.position_step;
        config.angle_step = given.angle_step;
        config.priority_range = given.priority_range;
        config.tier_ranges = given.tier_ranges;
        config.margin = given.margin;
        config.peek = given.peek;
        config.tile_size = given.tile_size;
        config.enter_budget = given.enter_budget;
        config.new_budget = given.new_budget;
        config.frame_bytes = given.frame_bytes;
        config.detached_cap = given.detached_cap;
        config.silence_limit = given.silence_limit;
        config.restart_cooldown = given.restart_cooldown;
        config.compress_above = given.compress_above;
        Ok(config)
    }
}

/// Fills `config` with a `PurviewPreset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_config_preset(preset: u32, config: *mut PurviewConfig) -> PurviewStatus {
    guard(|| {
        let presets = [
            (PurviewPreset::Default as u32, Config::default()),
            (PurviewPreset::Station as u32, Config::station()),
            (PurviewPreset::OpenWorld as u32, Config::open_world()),
        ];
        unsafe { struct_output(config, "config") }?.set((&choose(preset, "PurviewPreset", presets)?).into())
    })
}
