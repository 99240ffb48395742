//! What every session reads in a tick.

use super::link::Clock;
use crate::interest::{Groups, Guarded, Scene};
use crate::log::Encoder;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub scene: Scene<'a>,
    pub groups: &'a Groups,
    pub encoder: Encoder<'a>,
    pub hooks: &'a Guarded<'a>,
    /// Whether what sessions read of a present entity can differ.
    pub has_secrets: bool,
    /// The schema as a new epoch gives it.
    pub description: &'a [u8],
    pub clock: Clock,
}
