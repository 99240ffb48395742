//! What the rules read.

use crate::Config;
use crate::chunks::Chunks;
use crate::log::Log;
use crate::world::World;

/// None of it changes while observers look at it.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub world: &'a World,
    pub chunks: &'a Chunks,
    pub log: &'a Log,
    pub config: &'a Config,
}
