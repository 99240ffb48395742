//! What travels.

use bevy::prelude::*;
use purview_bevy::prelude::*;
use serde::{Deserialize, Serialize};

/// It is read by sight alone, so a client that only hears footsteps cannot tell whose they are.
#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Figure {
    Thief,
    Guard { is_chasing: bool },
    Gold,
}

/// Only its thief reads this, which also tells a client which thief is its own.
#[derive(Component, Default, Serialize, Deserialize)]
pub struct Score {
    pub gold: u32,
    pub times_caught: u32,
}

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Steer {
    pub direction: [f32; 2],
    pub sneaks: bool,
}

/// A guard has seen someone.
#[derive(Serialize, Deserialize)]
pub struct Shout;

pub fn plugin(app: &mut App) {
    app.replicate_with::<Figure>(Replication::graded(1.0, Sense::SIGHT))
        .replicate_with::<Score>(Audience::Owner)
        .replicate_event::<Shout>(Delivery::Unreliable, 1.0)
        .add_client_message::<Steer>(Delivery::Unreliable);
}
