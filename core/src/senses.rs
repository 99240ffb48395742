//! What makes an entity noticeable, and what notices it.

use std::fmt;
use std::ops::BitOr;

use purview_soa::kernels::SENSES;

use crate::error::in_range;
use crate::limits::COORDINATE;
use crate::{Config, Result};

/// The number of tiers.
pub(crate) const TIERS: usize = 5;

/// A set of 32 layers. A viewer sees an entity only if it has every layer that the entity and its ancestors have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Mask(pub u32);

impl Mask {
    /// The first layer alone, which entities and viewers start with.
    pub const DEFAULT: Self = Self(1);
    /// Every layer.
    pub const ALL: Self = Self(u32::MAX);

    /// Whether a viewer with this mask may see an entity with that one.
    #[inline]
    pub fn passes(self, entity: Mask) -> bool {
        self.0 & entity.0 == entity.0
    }
}

impl Default for Mask {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl BitOr for Mask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One of eight senses. Three have names, but only sight is special: viewers have it by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(transparent))]
pub struct Sense(u8);

impl Sense {
    /// Sense 0.
    pub const SIGHT: Self = Self(0);
    /// Sense 1.
    pub const HEARING: Self = Self(1);
    /// Sense 2.
    pub const SMELL: Self = Self(2);

    /// The sense with this number, if it is below 8.
    pub const fn new(index: usize) -> Option<Self> {
        if index < SENSES { Some(Self(index as u8)) } else { None }
    }

    /// Its number.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// All eight, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SENSES).map(Self::at)
    }

    pub(crate) fn at(index: usize) -> Self {
        Self((index % SENSES) as u8)
    }
}

/// A set of senses.
///
/// ```
/// use purview::{Sense, Senses};
///
/// let by_nose_or_ear = Sense::SMELL | Sense::HEARING;
/// assert!(!by_nose_or_ear.contains(Sense::SIGHT));
/// assert_eq!(by_nose_or_ear.to_string(), "hearing or smell");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Senses(pub u8);

impl Senses {
    /// No sense.
    pub const NONE: Self = Self(0);
    /// All eight.
    pub const ALL: Self = Self(u8::MAX);

    /// Whether it has a sense.
    #[inline]
    pub fn contains(self, sense: Sense) -> bool {
        self.0 >> sense.0 & 1 != 0
    }

    /// Its senses, in order.
    pub fn iter(self) -> impl Iterator<Item = Sense> {
        purview_soa::ones(self.0).map(Sense::at)
    }
}

impl From<Sense> for Senses {
    fn from(sense: Sense) -> Self {
        Self(1 << sense.0)
    }
}

impl FromIterator<Sense> for Senses {
    fn from_iter<I: IntoIterator<Item = Sense>>(senses: I) -> Self {
        senses.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl<T: Into<Senses>> BitOr<T> for Senses {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Senses>> BitOr<T> for Sense {
    type Output = Senses;

    fn bitor(self, other: T) -> Senses {
        Senses::from(self) | other
    }
}

/// Its name in lower case, or else its number, as in `sense 5`.
impl fmt::Display for Sense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ["sight", "hearing", "smell"].get(self.index()) {
            Some(name) => f.write_str(name),
            None => write!(f, "sense {}", self.0),
        }
    }
}

impl fmt::Display for Senses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NONE => f.write_str("no sense"),
            Self::ALL => f.write_str("any sense"),
            _ => f.write_str(&Vec::from_iter(self.iter().map(|sense| sense.to_string())).join(" or ")),
        }
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Sense {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let index = u8::deserialize(deserializer)?;
        Self::new(index.into()).ok_or_else(|| serde::de::Error::custom("a sense is a number from 0 to 7"))
    }
}

/// For each sense, the distance at which a viewer of strength 1 notices an entity or an event. The default is 0 for all,
/// which nothing notices.
///
/// ```
/// use purview::{Sense, Signal};
///
/// let sneaking = Signal::sight(2.0).with(Sense::SMELL, 20.0);
/// assert_eq!(sneaking.radius(Sense::HEARING), 0.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signal(pub(crate) [f32; SENSES]);

impl Signal {
    /// A signal for sight alone.
    pub fn sight(radius: f32) -> Self {
        Self::default().with(Sense::SIGHT, radius)
    }

    /// Sets the radius for one sense.
    #[must_use]
    pub fn with(mut self, sense: Sense, radius: f32) -> Self {
        self.0[sense.index()] = radius;
        self
    }

    /// The radius for one sense.
    pub fn radius(&self, sense: Sense) -> f32 {
        self.0[sense.index()]
    }

    pub(crate) fn strongest(&self) -> f32 {
        self.0.into_iter().fold(0.0, |most, radius| if radius > most { radius } else { most })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.0.into_iter().try_for_each(|radius| in_range("a signal", radius, 0.0, COORDINATE))
    }
}

/// How something looks at the world. It senses an entity with a [`Signal`] when, for some sense,
/// `distance ≤ min(radius, strength × signal)`, and sees any other entity within its squares.
///
/// The default has the default mask and sight alone, with strength 1 and a radius that reaches the corner of its largest square.
///
/// ```
/// use purview::{Sense, Viewer};
///
/// let hound = Viewer::default().with_sense(Sense::SMELL, 60.0).with_strength(Sense::SMELL, 3.0);
/// assert_eq!(hound.strength(Sense::SIGHT), 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
// An exported subtree stores these fields in this order.
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Viewer {
    mask: Mask,
    offset: [f32; 3],
    scale: f32,
    vertical_range: Option<[f32; 2]>,
    radii: [f32; SENSES],
    strengths: [f32; SENSES],
    sight_follows_squares: bool,
}

impl Default for Viewer {
    fn default() -> Self {
        Self {
            mask: Mask::DEFAULT,
            offset: [0.0; 3],
            scale: 1.0,
            vertical_range: None,
            radii: [0.0; SENSES],
            strengths: [1.0; SENSES],
            sight_follows_squares: true,
        }
    }
}

impl Viewer {
    /// Sets the layers that it sees. Keep the default one, as in `Mask::DEFAULT | ghosts`: every map starts with it, and so
    /// does all that is on one.
    #[must_use]
    pub fn with_mask(self, mask: Mask) -> Self {
        Self { mask, ..self }
    }

    /// Moves it from its entity, along the map's axes.
    #[must_use]
    pub fn with_offset(self, offset: [f32; 3]) -> Self {
        Self { offset, ..self }
    }

    /// Multiplies the sides of its squares, as for a zoom.
    #[must_use]
    pub fn with_scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// Limits its squares to what is at most `below` under it and `above` over it, such as the nearest floors of a tower.
    /// Signals are sensed as before. Without this a square has no top or bottom, except on a grid with an
    /// [orientation](crate::Server::set_orientation), where it reaches half of the largest side each way.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::open_world(), Schema::new())?;
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// let hero = server.spawn(map, [0.0, 0.0, 40.0])?;
    /// let upstairs = server.spawn(map, [3.0, 0.0, 44.0])?;
    /// let lobby = server.spawn(map, [3.0, 0.0, 0.0])?;
    /// server.possess(alice, hero, Viewer::default().with_vertical_range(6.0, 6.0))?;
    /// server.tick();
    ///
    /// assert_eq!(server.session(alice)?.presence(upstairs), Presence::Present);
    /// assert_eq!(server.session(alice)?.presence(lobby), Presence::Unknown);
    /// # Ok::<(), Error>(())
    /// ```
    #[must_use]
    pub fn with_vertical_range(self, below: f32, above: f32) -> Self {
        Self { vertical_range: Some([below, above]), ..self }
    }

    /// Sets the farthest that one sense reaches. A radius of 0 takes the sense away.
    #[must_use]
    pub fn with_sense(mut self, sense: Sense, radius: f32) -> Self {
        self.radii[sense.index()] = radius;
        self.sight_follows_squares &= sense != Sense::SIGHT;
        self
    }

    /// Sets what one sense multiplies signals by.
    #[must_use]
    pub fn with_strength(mut self, sense: Sense, strength: f32) -> Self {
        self.strengths[sense.index()] = strength;
        self
    }

    /// The layers that it sees.
    pub fn mask(&self) -> Mask {
        self.mask
    }

    /// How far it stands from its entity.
    pub fn offset(&self) -> [f32; 3] {
        self.offset
    }

    /// What the sides of its squares are multiplied by.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    /// How far its squares reach below it and above it, if that is set.
    pub fn vertical_range(&self) -> Option<[f32; 2]> {
        self.vertical_range
    }

    /// The farthest that one sense reaches under these settings.
    pub fn radius(&self, sense: Sense, config: &Config) -> f32 {
        if sense == Sense::SIGHT && self.sight_follows_squares {
            config.priority_range * self.scale * 0.5 * std::f32::consts::SQRT_2
        } else {
            self.radii[sense.index()]
        }
    }

    /// What one sense multiplies signals by.
    pub fn strength(&self, sense: Sense) -> f32 {
        self.strengths[sense.index()]
    }

    /// The side of its square for each tier under these settings.
    pub fn ranges(&self, config: &Config) -> [f32; TIERS] {
        let [anchored, top_level, children, deeper] = config.tier_ranges;
        [config.priority_range, anchored, top_level, children, deeper].map(|side| side * self.scale)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        in_range("a viewer's scale", self.scale, 0.0, COORDINATE)?;
        self.offset
            .into_iter()
            .try_for_each(|v| in_range("a viewer's offset", v, -COORDINATE, COORDINATE))?;
        let mut vertical = self.vertical_range.into_iter().flatten();
        vertical.try_for_each(|v| in_range("a viewer's vertical range", v, 0.0, COORDINATE))?;
        self.radii.into_iter().try_for_each(|v| in_range("a viewer's radius", v, 0.0, COORDINATE))?;
        self.strengths.into_iter().try_for_each(|v| in_range("a viewer's strength", v, 0.0, COORDINATE))
    }
}
