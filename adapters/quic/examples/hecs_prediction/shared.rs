//! What both ends must agree on: the components, the schema, the rule of movement, and two small messages.

use purview::{Audience, ComponentKind, Schema};
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const SERVER_NAME: &str = "localhost";
/// A real game gives each player a secret of its own, from its lobby.
pub const TOKEN: &[u8] = b"let me in";

pub struct Name(pub String);
pub struct Position(pub [f32; 2]);

/// The schema, and the kind under which a `Name` travels.
pub fn schema() -> Result<(Schema, ComponentKind)> {
    let mut schema = Schema::new();
    let name = schema.bytes_component("name", Audience::Everyone)?;
    Ok((schema, name))
}

/// One step.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Input {
    pub east: i8,
    pub north: i8,
}

impl Input {
    pub fn apply(self, [x, y]: [f32; 2]) -> [f32; 2] {
        [x + 0.5 * f32::from(self.east.signum()), y + 0.5 * f32::from(self.north.signum())]
    }
}

/// Rides in every frame: the client's player, and how many of its inputs the frame shows.
pub type Note = (u64, u64);
