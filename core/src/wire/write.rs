//! Writes ops. Each is complete in itself, but for a rounded step, which needs the origin before it.

use std::num::NonZeroU32;

use super::bytes::{
    Pen, append, index_varint, put_long, put_low_bytes, put_varint, steady_varint, varint, zigzag,
};
use super::{
    Datum, OFFSET_BITS, ORIGIN_BITS, Origin, Outline, Step, Transform, component, control, field, op,
};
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
        let (op, generation, sort) = match self.sort {
            Sort::Update => (op::UPDATE, 0, 0),
            Sort::Returning => (op::UPDATE, 0, field::RETURNING),
            Sort::Whole { generation, kind } => (
                op::WHOLE,
                generation,
                when(kind == EntityKind::Map, field::MAP) | when(kind == EntityKind::Grid, field::GRID),
            ),
        };
        let fields = sort
            | when(generation != 0, field::GENERATION)
            | when(self.parent.is_some(), field::PARENT)
            | self.transform.map_or(0, fields_of);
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
        if let Some(transform) = self.transform {
            draw_transform(pen, transform, step);
        }
        length
    }
}

#[inline(always)]
fn when(condition: bool, field: u8) -> u8 {
    if condition { field } else { 0 }
}

#[inline(always)]
fn fields_of(Transform { position, rotation }: Transform) -> u8 {
    field::POSITION | when(position[2] != 0, field::HEIGHT) | when(rotation != 0, field::ROTATION)
}

#[inline(always)]
fn draw_transform(
    pen: &mut Pen<'_>,
    Transform { position: [x, y, height], rotation }: Transform,
    step: Step,
) {
    coordinate(pen, x, step);
    coordinate(pen, y, step);
    if height != 0 {
        coordinate(pen, height, step);
    }
    if rotation != 0 {
        pen.low_bytes(rotation.into(), 4);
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

/// A whole entity, from the first `length` bytes of an earlier op for it, with another transform.
#[inline(always)]
pub(crate) fn whole_moved<const N: usize>(
    out: &mut Vec<u8>,
    (earlier, length): (&[u8; N], usize),
    Outline { fields, transform: [start, end] }: Outline,
    transform: Transform,
    step: Step,
) {
    let (fields, given) =
        (usize::from(fields), Some(transform).filter(|&transform| transform != Transform::default()));
    let others = earlier[fields] & !(field::POSITION | field::HEIGHT | field::ROTATION);
    Pen::on(
        out,
        #[inline(always)]
        |pen| {
            pen.copy::<16>(earlier, start.into());
            pen.amend(fields, others | given.map_or(0, fields_of));
            if let Some(transform) = given {
                draw_transform(pen, transform, step);
            }
        },
    );
    append::<24>(out, &earlier[end.into()..], length - usize::from(end));
}

/// The return of an entity that has not changed.
#[inline(always)]
pub(crate) fn returning_unchanged(out: &mut Vec<u8>, index: u32) {
    let (head, length) = steady_varint(index << 2 | op::UPDATE);
    put_low_bytes(out, u64::from(field::RETURNING) << (8 * length) | head, length + 1);
}

/// The op that sets the origin of the rounded steps that follow, at the start of an array, and its length.
#[inline]
pub(crate) fn origin(origin: Datum) -> ([u8; 16], usize) {
    Pen::apart(|pen| draw_origin(pen, origin))
}

#[inline(always)]
fn draw_origin(pen: &mut Pen<'_>, Datum(steps): Datum) {
    let [x, y] = steps.map(|steps| steps as i32 >> ORIGIN_BITS);
    pen.varint(control::ORIGIN << 2 | op::CONTROL);
    pen.varint(zigzag(x));
    pen.varint(zigzag(y));
}

/// The head of an entity's steps, ready made: its bytes, and above the last of them how many they are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepHead(NonZeroU32);

impl StepHead {
    const LENGTH_SHIFT: u32 = 29;

    #[inline(always)]
    pub fn of(index: u32) -> Self {
        let (bytes, length) = index_varint(index << 2 | op::STEP);
        Self(NonZeroU32::new((length as u32) << Self::LENGTH_SHIFT | bytes).unwrap_or(NonZeroU32::MAX))
    }

    #[inline(always)]
    fn parts(self) -> (u32, usize) {
        (self.0.get() % (1 << Self::LENGTH_SHIFT), (self.0.get() >> Self::LENGTH_SHIFT) as usize)
    }

    /// A rounded step from an origin at the start of an array, and its length, if the transform can be one.
    #[inline(always)]
    pub fn rounded(self, transform: Transform, Datum(origin): Datum) -> Option<([u8; 8], usize)> {
        let ([x, y], (head, length)) =
            ([0, 1].map(|axis| transform.position[axis].wrapping_sub(origin[axis])), self.parts());
        let op = u64::from(y << OFFSET_BITS | x) << (8 * length) | u64::from(head);
        ((x | y) >> OFFSET_BITS == 0 && transform.is_level()).then_some((op.to_le_bytes(), length + 3))
    }

    /// Likewise an exact step.
    #[inline(always)]
    pub fn exact(self, transform: Transform) -> Option<([u8; 16], usize)> {
        let ([x, y, _], (head, length)) = (transform.position, self.parts());
        let op = u128::from(u64::from(y) << 32 | u64::from(x)) << (8 * length) | u128::from(head);
        transform.is_level().then_some((op.to_le_bytes(), length + 8))
    }
}

/// A new transform and nothing else, in a form that needs no origin.
#[inline(always)]
pub(crate) fn movement(out: &mut Vec<u8>, index: u32, transform: Transform, step: Step) {
    Pen::on(out, |pen| draw_movement(pen, index, transform, step));
}

/// No such op is longer.
pub(crate) const LONGEST_MOVE: usize = 24;

/// The same at the start of an array, with its length.
#[inline(always)]
pub(crate) fn movement_apart(index: u32, transform: Transform, step: Step) -> ([u8; LONGEST_MOVE], usize) {
    Pen::apart(
        #[inline(always)]
        |pen| draw_movement(pen, index, transform, step),
    )
}

/// A new transform in a form that needs nothing before it: a rounded step after its own `origin`, if it can be one.
#[inline(always)]
pub(crate) fn lone_movement(
    index: u32,
    transform: Transform,
    step: Step,
    origin: Option<Datum>,
) -> ([u8; LONGEST_MOVE], usize) {
    let Some((origin, (op, length))) =
        origin.and_then(|origin| Some((origin, StepHead::of(index).rounded(transform, origin)?)))
    else {
        return movement_apart(index, transform, step);
    };
    Pen::apart(
        #[inline(always)]
        |pen| {
            draw_origin(pen, origin);
            pen.low_bytes(u64::from_le_bytes(op), length);
        },
    )
}

#[inline(always)]
fn draw_movement(pen: &mut Pen<'_>, index: u32, transform: Transform, step: Step) {
    match StepHead::of(index).exact(transform).filter(|_| !step.rounds()) {
        Some((op, length)) => pen.copy::<16>(&op, length),
        None => _ = Record { transform: Some(transform), ..Record::update(index) }.draw(pen, step),
    }
}

#[inline]
fn list_head(out: &mut Vec<u8>, control: u32, count: usize) {
    head(out, control, op::CONTROL);
    put_varint(out, count as u32);
}

#[inline]
pub(crate) fn leaves(out: &mut Vec<u8>, items: &[u32]) {
    list_head(out, control::LEAVES, items.len());
    let (mut end, mut previous) = (out.len(), 0);
    out.resize(end + 4 * items.len(), 0);
    let room = &mut out[..];
    for &index in items {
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
    list_head(out, control, items.len());
    let (mut end, mut previous) = (out.len(), 0);
    out.resize(end + 9 * items.len() + 3, 0);
    let room = &mut out[..];
    for (_, entity) in items {
        let (index, (generation, length)) =
            (index_varint(gap(&mut previous, entity.index())), varint(entity.generation()));
        room[end..][..4].copy_from_slice(&index.0.to_le_bytes());
        room[end + index.1..][..8].copy_from_slice(&generation.to_le_bytes());
        end += index.1 + length;
    }
    out.truncate(end);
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
