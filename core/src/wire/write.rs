//! Writes ops. Each is complete in itself, but for a rounded step, which needs the origin before it.

use super::bytes::{Pen, index_varint, put_long, put_low_bytes, put_varint, steady_varint, varint, zigzag};
use super::{OFFSET_BITS, ORIGIN_BITS, Origin, Step, Transform, component, control, field, op};
use crate::ids::NONE;
use crate::{ComponentKind, Entity, EntityKind, EventKind, Schema};

#[inline(always)]
fn head(out: &mut Vec<u8>, number: u32, op: u32) {
    put_varint(out, number << 2 | op);
}

/// What a record does to its entity.
#[derive(Clone, Copy)]
pub(crate) enum Sort {
    /// Changes one that is present.
    Update,
    /// Brings back one that the client holds.
    Returning,
    /// Replaces whatever the client has in its slot.
    Whole { generation: u32, kind: EntityKind },
}

/// An update or a whole entity, up to its components.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub sort: Sort,
    pub index: u32,
    /// The parent's index, or [`NONE`].
    pub parent: Option<u32>,
    pub transform: Option<Transform>,
}

impl Record {
    /// An update of nothing yet.
    #[inline(always)]
    pub fn update(index: u32) -> Self {
        Self { sort: Sort::Update, index, parent: None, transform: None }
    }

    /// Writes it, and gives the place to which its components may be added.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>, step: Step) -> Tail<'_> {
        let mut fields = out.len();
        Pen::on(
            out,
            #[inline(always)]
            |pen| fields += self.draw(pen, step),
        );
        Tail { out, flag: (fields, field::COMPONENTS) }
    }

    /// Gives how many bytes come before that of the field bits.
    #[inline(always)]
    fn draw(self, pen: &mut Pen<'_>, step: Step) -> usize {
        let when = |condition: bool, field: u8| if condition { field } else { 0 };
        let (op, generation, sort) = match self.sort {
            Sort::Update => (op::UPDATE, 0, 0),
            Sort::Returning => (op::UPDATE, 0, field::RETURNING),
            Sort::Whole { generation, kind } => (
                op::WHOLE,
                generation,
                when(kind == EntityKind::Map, field::MAP) | when(kind == EntityKind::Grid, field::GRID),
            ),
        };
        let Transform { position: [x, y, height], rotation } = self.transform.unwrap_or_default();
        let fields = sort
            | when(generation != 0, field::GENERATION)
            | when(self.parent.is_some(), field::PARENT)
            | when(self.transform.is_some(), field::POSITION)
            | when(height != 0, field::HEIGHT)
            | when(rotation != 0, field::ROTATION);
        let (head, length) = steady_varint(self.index << 2 | op);

        pen.low_bytes(head, length);
        pen.low_bytes(fields.into(), 1);
        if generation != 0 {
            pen.varint(generation);
        }
        if let Some(parent) = self.parent {
            const { assert!(NONE.wrapping_add(1) == 0) };
            pen.varint(parent.wrapping_add(1));
        }
        if self.transform.is_some() {
            coordinate(pen, x, step);
            coordinate(pen, y, step);
        }
        if height != 0 {
            coordinate(pen, height, step);
        }
        if rotation != 0 {
            pen.low_bytes(rotation.into(), 4);
        }
        length
    }
}

#[inline(always)]
fn coordinate(pen: &mut Pen<'_>, value: u32, step: Step) {
    let (word, length) = if step.rounds() { varint(zigzag(value as i32)) } else { (value.into(), 4) };
    pen.low_bytes(word, length);
}

/// The end of a record.
pub(crate) struct Tail<'a> {
    out: &'a mut Vec<u8>,
    /// The byte, and the bit of it, that says that a component follows.
    flag: (usize, u8),
}

impl Tail<'_> {
    /// Adds a component's value, or its removal. Kinds must ascend.
    #[inline(always)]
    pub fn component(&mut self, schema: &Schema, kind: ComponentKind, value: Option<&[u8]>) {
        let (at, bit) = std::mem::replace(&mut self.flag, (self.out.len(), component::MORE as u8));
        self.out[at] |= bit;
        put_varint(self.out, u32::from(kind.0) << 2 | if value.is_none() { component::REMOVED } else { 0 });
        if let Some(value) = value {
            if schema.components[kind.index()].size.is_none() {
                put_varint(self.out, value.len() as u32);
            }
            self.out.extend_from_slice(value);
        }
    }
}

/// What follows the head of an op.
pub(crate) fn body_of(op: &[u8]) -> &[u8] {
    &op[op.iter().take_while(|&&byte| byte >= 0x80).count() + 1..]
}

/// A whole entity, from the first `length` bytes of its body.
#[inline(always)]
pub(crate) fn whole_from_body<const N: usize>(out: &mut Vec<u8>, index: u32, body: &[u8; N], length: usize) {
    let (head, head_length) = steady_varint(index << 2 | op::WHOLE);
    let end = out.len() + head_length + length;
    put_low_bytes(out, head, head_length);
    out.extend_from_slice(body);
    out.truncate(end);
}

/// The return of an entity that has not changed.
#[inline(always)]
pub(crate) fn returning_unchanged(out: &mut Vec<u8>, index: u32) {
    let (head, length) = steady_varint(index << 2 | op::UPDATE);
    put_low_bytes(out, u64::from(field::RETURNING) << (8 * length) | head, length + 1);
}

/// The op that sets the origin of the rounded steps that follow, at the start of an array, and its length.
#[inline]
pub(crate) fn origin([x, y]: [i32; 2]) -> ([u8; 72], usize) {
    Pen::apart(|pen| {
        pen.varint(control::ORIGIN << 2 | op::CONTROL);
        pen.varint(zigzag(x));
        pen.varint(zigzag(y));
    })
}

/// A rounded step from an origin as the low bytes of a word, and how many those are, if the transform can be one.
#[inline(always)]
pub(crate) fn rounded_step(index: u32, transform: Transform, origin: [i32; 2]) -> Option<(u64, usize)> {
    let Transform { position: [x, y, height], rotation } = transform;
    let offset = |value: u32, origin: i32| value.wrapping_sub((origin << ORIGIN_BITS) as u32);
    let (x, y, (head, length)) =
        (offset(x, origin[0]), offset(y, origin[1]), steady_varint(index << 2 | op::STEP));
    ((x | y) >> OFFSET_BITS | height | rotation == 0)
        .then(|| (u64::from(y << OFFSET_BITS | x) << (8 * length) | head, length + 3))
}

/// A new transform and nothing else, in a form that needs no origin.
#[inline(always)]
pub(crate) fn movement(out: &mut Vec<u8>, index: u32, transform: Transform, step: Step) {
    Pen::on(out, |pen| draw_movement(pen, index, transform, step));
}

/// The same at the start of an array, with its length.
#[inline(always)]
pub(crate) fn movement_apart(index: u32, transform: Transform, step: Step) -> ([u8; 72], usize) {
    Pen::apart(
        #[inline(always)]
        |pen| draw_movement(pen, index, transform, step),
    )
}

#[inline(always)]
fn draw_movement(pen: &mut Pen<'_>, index: u32, transform: Transform, step: Step) {
    match transform {
        Transform { position: [x, y, 0], rotation: 0 } if !step.rounds() => {
            let (head, length) = steady_varint(index << 2 | op::STEP);
            pen.low_bytes(head, length);
            pen.low_bytes(u64::from(y) << 32 | u64::from(x), 8);
        }
        _ => _ = Record { transform: Some(transform), ..Record::update(index) }.draw(pen, step),
    }
}

#[inline]
pub(crate) fn leaves<T>(out: &mut Vec<u8>, items: &[(T, u32)]) {
    if items.is_empty() {
        return;
    }
    head(out, control::LEAVES, op::CONTROL);
    put_varint(out, items.len() as u32);
    let (mut end, mut previous) = (out.len(), 0);
    out.resize(end + 4 * items.len(), 0);
    let room = &mut out[..];
    for &(_, index) in items {
        let (word, length) = index_varint(gap(&mut previous, index));
        room[end..][..4].copy_from_slice(&word.to_le_bytes());
        end += length;
    }
    out.truncate(end);
}

#[inline]
pub(crate) fn despawns<T>(out: &mut Vec<u8>, items: &[(T, Entity)]) {
    entities(out, control::DESPAWNS, items);
}

#[inline]
pub(crate) fn forgets<T>(out: &mut Vec<u8>, items: &[(T, Entity)]) {
    entities(out, control::FORGETS, items);
}

#[inline]
fn entities<T>(out: &mut Vec<u8>, control: u32, items: &[(T, Entity)]) {
    if items.is_empty() {
        return;
    }
    head(out, control, op::CONTROL);
    put_varint(out, items.len() as u32);
    let mut previous = 0;
    for (_, entity) in items {
        let (word, length) = index_varint(gap(&mut previous, entity.index()));
        put_low_bytes(out, word.into(), length);
        put_varint(out, entity.generation());
    }
}

/// How an index in a list differs from the one before, which it then becomes.
#[inline(always)]
fn gap(previous: &mut u32, index: u32) -> u32 {
    zigzag(index.wrapping_sub(std::mem::replace(previous, index)) as i32)
}

/// Gives the number of the next reliable event.
pub(crate) fn sequence(out: &mut Vec<u8>, number: u64) {
    head(out, control::SEQUENCE, op::CONTROL);
    put_long(out, number);
}

pub(crate) fn event(out: &mut Vec<u8>, kind: EventKind, origin: Origin, payload: &[u8]) {
    let (control, entity, position) = match &origin {
        Origin::Entity(entity) => (control::ENTITY_EVENT, entity, &[][..]),
        Origin::Place { map, position } => (control::PLACE_EVENT, map, &position[..]),
    };
    head(out, control, op::CONTROL);
    [kind.0.into(), entity.index(), entity.generation()]
        .into_iter()
        .for_each(|number| put_varint(out, number));
    position.iter().for_each(|value| out.extend_from_slice(&value.to_le_bytes()));
    put_varint(out, payload.len() as u32);
    out.extend_from_slice(payload);
}
