//! The small values that many calls share.

use std::collections::HashMap;
use std::hash::Hash;

use bytemuck::{Pod, Zeroable};
use purview::{Audience, Delivery, Entity, Group, Presence, Sense, Session, Signal, Target};

use crate::pointers::array;
use crate::status::{PurviewStatus, Result};

/// The id of no entity, session or group. An id of 0 names the first that was made.
pub const PURVIEW_NONE: u64 = 0xffff_ffff_ffff_ffff;

/// A position.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PurviewVector {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// An orientation, of length 1.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PurviewQuaternion {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub w: f32,
}

/// Bytes that an object lends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewBytes {
    pub data: *const u8,
    pub length: usize,
}

/// Entities that an object lends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PurviewEntities {
    pub ids: *const u64,
    pub count: usize,
}

/// The senses that have names. There are eight, from 0 to 7. In a set of senses, sense `s` is the bit `1 << s`.
#[repr(u32)]
#[expect(dead_code, reason = "it names the numbers that C passes")]
pub enum PurviewSense {
    Sight = 0,
    Hearing = 1,
    Smell = 2,
}

/// For each sense, the distance at which a viewer of strength 1 notices something.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewSignal {
    pub radii: [f32; 8],
}

/// Who may have an entity or a kind of component.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewAudience {
    Everyone = 0,
    Owner = 1,
    Team = 2,
}

/// Whether an event or a message may be lost.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewDelivery {
    Unreliable = 0,
    Reliable = 1,
}

/// What a `PurviewTarget` names. None is 0, so a target that was left unset shows nothing to anybody.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewTargetType {
    Everyone = 1,
    Session = 2,
    Group = 3,
}

/// Whom a force, an override or an event is for.
#[repr(C)]
#[derive(Clone, Copy, Zeroable)]
pub struct PurviewTarget {
    /// A `PurviewTargetType`.
    pub target_type: u32,
    /// The session or the group.
    pub id: u64,
}

/// What a client has of an entity.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PurviewPresence {
    /// Nothing.
    Unknown = 0,
    /// It is kept up to date.
    Present = 1,
    /// It has left, and the client keeps its last state.
    Detached = 2,
}

impl From<&[u8]> for PurviewBytes {
    fn from(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), length: bytes.len() }
    }
}

impl From<PurviewSignal> for Signal {
    fn from(signal: PurviewSignal) -> Self {
        Sense::all()
            .zip(signal.radii)
            .fold(Self::default(), |signal, (sense, radius)| signal.with(sense, radius))
    }
}

impl From<Presence> for PurviewPresence {
    fn from(presence: Presence) -> Self {
        match presence {
            Presence::Unknown => Self::Unknown,
            Presence::Present => Self::Present,
            Presence::Detached => Self::Detached,
        }
    }
}

/// C can put any number in an enum, so one arrives as a number, and is looked up here.
pub fn choose<T, const N: usize>(number: u32, name: &str, choices: [(u32, T); N]) -> Result<T> {
    let chosen = choices.into_iter().find(|&(known, _)| known == number).map(|(_, choice)| choice);
    chosen.ok_or_else(|| PurviewStatus::InvalidArgument.because(format!("{number} is not a {name}")))
}

pub fn to_audience(number: u32) -> Result<Audience> {
    use PurviewAudience::*;
    choose(
        number,
        "PurviewAudience",
        [
            (Everyone as u32, Audience::Everyone),
            (Owner as u32, Audience::Owner),
            (Team as u32, Audience::Team),
        ],
    )
}

pub fn to_delivery(number: u32) -> Result<Delivery> {
    use PurviewDelivery::*;
    choose(
        number,
        "PurviewDelivery",
        [(Unreliable as u32, Delivery::Unreliable), (Reliable as u32, Delivery::Reliable)],
    )
}

pub fn to_target(PurviewTarget { target_type, id }: PurviewTarget) -> Result<Target> {
    let choices = [
        (PurviewTargetType::Everyone as u32, Target::Everyone),
        (PurviewTargetType::Session as u32, Session::from_bits(id).into()),
        (PurviewTargetType::Group as u32, Group::from_bits(id).into()),
    ];
    choose(target_type, "PurviewTargetType", choices)
}

pub fn optional(id: u64) -> Option<u64> {
    (id != PURVIEW_NONE).then_some(id)
}

/// # Safety
/// As for [`array`].
pub unsafe fn entity_array<'a>(ids: *const u64, count: usize, name: &str) -> Result<&'a [Entity]> {
    Ok(bytemuck::cast_slice(unsafe { array(ids, count, name) }?))
}

/// The lists of entities that an object has lent. Each stays in place until they are cleared, so a caller can hold several.
pub struct LentLists<K>(HashMap<K, Vec<u64>>);

impl<K> Default for LentLists<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq> LentLists<K> {
    pub fn lend(&mut self, key: K, entities: impl Iterator<Item = Entity>) -> PurviewEntities {
        let list = self.0.entry(key).or_insert_with(|| entities.map(Entity::to_bits).collect());
        PurviewEntities { ids: list.as_ptr(), count: list.len() }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
