//! What an entity is and what it says, in no library's terms.

pub const STATS: usize = 16;
const SLOTS: usize = 80;

/// Two coordinates on the ground, a height, and a heading in radians.
pub type Pose = [f32; 4];
pub type Payload = [u8; 16];
pub type Inventory = [u32; SLOTS];

#[derive(Clone)]
pub struct State {
    pub pose: Pose,
    pub body: Body,
}

impl State {
    /// The square of the distance to another entity, summed in the order of `docs/rules.md`.
    pub fn distance_squared(&self, other: &Self) -> f32 {
        (0..3).map(|axis| self.pose[axis] - other.pose[axis]).map(|along| along * along).sum()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Body {
    /// Everything in `field`. It has no height or heading.
    Thing(Payload),
    /// A prop, or a projectile, which flies level and has no heading.
    Object {
        kind: u32,
    },
    Character(Box<Character>),
}

impl Body {
    /// Bytes that never change and that no other entity has.
    pub fn identity(&self) -> Option<&[u8]> {
        match self {
            Self::Thing(payload) => Some(payload),
            Self::Object { .. } => None,
            Self::Character(character) => Some(character.name.as_bytes()),
        }
    }

    pub fn character(&self) -> Option<&Character> {
        if let Self::Character(character) = self { Some(character) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Character {
    pub kind: u32,
    pub name: String,
    pub stats: [u32; STATS],
    pub action: u32,
}

/// An event's bytes. They are random, so they also tell one event from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Message {
    /// Unreliable.
    Emote([u8; 8]),
    /// Reliable.
    Say([u8; 40]),
}

impl Message {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().map(Self::Emote).or_else(|_| bytes.try_into().map(Self::Say)).ok()
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Emote(bytes) => bytes,
            Self::Say(bytes) => bytes,
        }
    }

    /// The share of the distance of sight at which it is heard, as `realm`'s schema has it.
    pub fn weight(&self) -> f32 {
        match self {
            Self::Emote(_) => 0.5,
            Self::Say(_) => 0.25,
        }
    }
}
