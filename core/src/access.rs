//! What a session may read of an entity, and which kinds of component that comes to.
//!
//! A kind with no weight is read by its audience whenever a viewer has the entity in view. Any other way to read one is a *class*: that
//! of a [`Grade`], or the list of a limited override.

use crate::error::within;
use crate::vague::Vagueness;
use crate::wire::Sensed;
use crate::{Audience, ComponentInfo, ComponentKind, Config, Result, Schema, Sense, Senses, limits};

/// What a session has of one entity. The default is that of a stranger who is seen from afar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access(pub u32);

impl Access {
    pub const PUBLIC: Self = Self(0);

    /// The first two bits are for the owner and the team. Then come the senses, with the bit for sight inverted.
    pub const FIRST_SENSE: usize = 2;
    /// It is wanted only for a limited override.
    pub const LIMITED: usize = 10;
    /// Only vague senses find it.
    pub const VAGUE: usize = 11;
    pub const FIRST_CLASS: usize = 12;

    const AUDIENCES: u32 = 3;
    const SENSES: u32 = 0xff << Self::FIRST_SENSE;
    const RESTRICTIONS: u32 = 1 << Self::LIMITED | 1 << Self::VAGUE;
    pub const CLASSES: u32 = ((1 << limits::CLASSES) - 1) << Self::FIRST_CLASS;

    /// Reads every kind.
    pub const EVERYTHING: Self = Self(Self::AUDIENCES | Self::CLASSES);

    #[inline]
    pub fn new(owner: bool, team: bool) -> Self {
        Self(u32::from(owner) | u32::from(team) << 1)
    }

    #[inline]
    pub fn has(self, audience: Audience) -> bool {
        (self.0 << 1 | 1) >> audience as u8 & 1 != 0
    }

    #[inline]
    pub fn audiences(self) -> Self {
        Self(self.0 & Self::AUDIENCES)
    }

    /// All that bears on the pose and the components that the session gets.
    #[inline]
    pub fn without_senses(self) -> Self {
        Self(self.0 & !Self::SENSES)
    }

    /// Whether the bytes that are encoded for everyone are all that it reads.
    #[inline]
    pub fn is_public(self) -> bool {
        self.without_senses() == Self::PUBLIC
    }

    /// Whether those bytes would tell too much.
    #[inline]
    pub fn is_restricted(self) -> bool {
        self.0 & Self::RESTRICTIONS != 0
    }

    #[inline]
    pub fn is_limited(self) -> bool {
        self.0 >> Self::LIMITED & 1 != 0
    }

    #[inline]
    pub fn sensed(self) -> Sensed {
        Sensed {
            senses: Senses((self.0 >> Self::FIRST_SENSE) as u8 ^ 1),
            is_vague: self.0 >> Self::VAGUE & 1 != 0,
        }
    }
}

impl std::ops::BitOr for Access {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What the kinds of one class have in common, if they have a weight or are read by only some senses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grade {
    pub weight: f32,
    pub senses: Senses,
    pub audience: Audience,
    pub holds_links: bool,
}

impl Grade {
    fn of(&ComponentInfo { weight, senses, audience, holds_links, .. }: &ComponentInfo) -> Option<Self> {
        ((weight, senses) != (1.0, Senses::ALL)).then_some(Self { weight, senses, audience, holds_links })
    }

    /// Each that some kinds have, once.
    pub fn all<'a>(kinds: impl Iterator<Item = &'a ComponentInfo>) -> Vec<Self> {
        kinds.filter_map(Self::of).fold(Vec::new(), |mut all, grade| {
            all.extend((!all.contains(&grade)).then_some(grade));
            all
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Kind {
    audience: Audience,
    /// The number of its grade.
    grade: Option<u8>,
    /// The bits of an access that let it be read, once the bit for a limited override is inverted.
    readers: u32,
}

/// A server's classes of access. The grades come first, and then the lists.
#[derive(Debug)]
pub(crate) struct Classes {
    kinds: Vec<Kind>,
    pub grades: Vec<Grade>,
    lists: Vec<Vec<ComponentKind>>,
    /// The audiences that any kind has.
    pub audiences: Access,
    /// The greatest weight of any grade, or 0.
    pub greatest_weight: f32,
    pub reports_senses: bool,
    pub vagueness: Vagueness,
}

impl Classes {
    pub fn new(schema: &Schema, config: &Config) -> Self {
        let grades = Grade::all(schema.components.iter());
        let kind = |info: &ComponentInfo| {
            let grade = grades.iter().position(|&grade| Some(grade) == Grade::of(info));
            let readers = 1 << grade.map_or(Access::LIMITED, |grade| Access::FIRST_CLASS + grade);
            Kind { audience: info.audience, grade: grade.map(|grade| grade as u8), readers }
        };
        let has = |audience| schema.components.iter().any(|info| info.audience == audience);
        Self {
            kinds: schema.components.iter().map(kind).collect(),
            lists: Vec::new(),
            audiences: Access::new(has(Audience::Owner), has(Audience::Team)),
            greatest_weight: grades.iter().map(|grade| grade.weight).fold(0.0, f32::max),
            reports_senses: config.report_senses || !config.vague_senses.is_empty(),
            vagueness: Vagueness::of(config),
            grades,
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.grades.len() + self.lists.len()
    }

    /// Whether it matters how a viewer has an entity in view, and not only that it does.
    #[inline]
    pub fn are_graded(&self) -> bool {
        self.reports_senses || !self.grades.is_empty()
    }

    /// Whether any access can be other than [public](Access::is_public).
    pub fn has_secrets(&self) -> bool {
        self.audiences != Access::PUBLIC || !self.grades.is_empty() || self.may_restrict()
    }

    /// Whether any access can be [restricted](Access::is_restricted).
    #[inline]
    pub fn may_restrict(&self) -> bool {
        self.vagueness.senses != Senses::NONE || !self.lists.is_empty()
    }

    #[inline]
    pub fn reads(&self, access: Access, kind: ComponentKind) -> bool {
        let Kind { audience, readers, .. } = self.kinds[kind.index()];
        access.has(audience) && (access.0 ^ 1 << Access::LIMITED) & readers != 0
    }

    #[inline]
    pub fn grade_of(&self, kind: ComponentKind) -> Option<usize> {
        self.kinds[kind.index()].grade.map(usize::from)
    }

    /// The sense to whose step a session has an entity's position rounded.
    #[inline]
    pub fn vague_sense(&self, access: Access) -> Option<Sense> {
        Some(access.sensed())
            .filter(|sensed| sensed.is_vague)
            .and_then(|sensed| self.vagueness.finest(sensed.senses))
    }

    /// Whether an entity's pose and components are encoded alike for two accesses. Its senses and its links travel apart.
    pub fn encode_alike(&self, a: Access, b: Access) -> bool {
        let of_links = self.grades.iter().enumerate().filter(|(_, grade)| grade.holds_links);
        let ignored =
            of_links.fold(Access::SENSES, |bits, (class, _)| bits | 1 << (Access::FIRST_CLASS + class));
        (a.0 ^ b.0) & !ignored == 0 && self.vague_sense(a) == self.vague_sense(b)
    }

    /// The bit of the class that reads exactly these kinds, which is made if it is new.
    pub fn list(&mut self, kinds: &[ComponentKind]) -> Result<u32> {
        let mut list = kinds.to_vec();
        list.sort_unstable();
        list.dedup();
        let at = self.lists.iter().position(|other| *other == list).unwrap_or(self.lists.len());
        within("classes of access", self.grades.len() + at + 1, limits::CLASSES)?;
        let bit = 1 << (Access::FIRST_CLASS + self.grades.len() + at);
        if at == self.lists.len() {
            list.iter().for_each(|kind| self.kinds[kind.index()].readers |= bit);
            self.lists.push(list);
        }
        Ok(bit)
    }

    /// Whether the list of any class in a set of bits has a kind.
    pub fn is_listed(&self, bits: u32, kind: ComponentKind) -> bool {
        (bits & self.kinds[kind.index()].readers) >> (Access::FIRST_CLASS + self.grades.len()) != 0
    }
}
