//! Reads ops, and refuses whatever breaks the format. Whether they fit a replica is not decided here.

use purview_soa::Key;

use super::bytes::{finite, unzigzag};
use super::format::EXACT_OFFSET;
use super::patch::Patch;
use super::{
    Format, Orientation, Origin, Piece, Protocol, Reader, Sensed, SentPose, TransferId, Transform, component,
    control, field, op,
};
use crate::FrameError::{self, Malformed};
use crate::{ComponentKind, Entity, EntityKind, EventKind, Schema, Senses, limits};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op<'a> {
    Update {
        index: u32,
        returning: bool,
        fields: Fields<'a>,
    },
    Whole {
        entity: Entity,
        kind: EntityKind,
        fields: Fields<'a>,
    },
    Leave(u32),
    Despawn(Entity),
    Forget(Entity),
    Sequence(u64),
    /// Holds of the entry that is the next op.
    Senses(Sensed),
    Event {
        kind: EventKind,
        origin: Origin,
        payload: &'a [u8],
    },
    Piece(Piece<'a>),
    /// Stands for the op at some offset in a transfer.
    Assembled(TransferId, u32),
    Links {
        holder: u32,
        kind: ComponentKind,
        targets: Targets<'a>,
    },
}

/// The indices in an op of links, which are well formed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Targets<'a>(&'a [u8]);

impl Targets<'_> {
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let mut reader = Reader(self.0);
        std::iter::from_fn(move || reader.varint().ok())
    }
}

/// What an op says of a component.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Removed,
    Whole(&'a [u8]),
    Patch(Patch<'a>),
}

/// What an op says of an entity.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fields<'a> {
    /// The parent's index, or `NONE`.
    pub parent: Option<u32>,
    pub is_part: bool,
    pub pose: Option<SentPose>,
    /// Well formed.
    components: &'a [u8],
    protocol: Protocol,
}

impl<'a> Fields<'a> {
    /// Its components, by kind.
    #[inline]
    pub fn components(self, schema: &Schema) -> impl Iterator<Item = (ComponentKind, Value<'a>)> {
        let (mut reader, protocol) = (Reader(self.components), self.protocol);
        std::iter::from_fn(move || {
            read_component(&mut reader, schema, protocol).ok().map(|(kind, value, _)| (kind, value))
        })
    }
}

/// A component's kind and value, and whether another follows.
#[inline]
fn read_component<'a>(
    reader: &mut Reader<'a>,
    schema: &Schema,
    protocol: Protocol,
) -> Result<(ComponentKind, Value<'a>, bool), FrameError> {
    let head = reader.varint()?;
    let (kind, flags) = (head >> protocol.component_flags(), head % (1 << protocol.component_flags()));
    let spec = schema.components.get(kind as usize).filter(|spec| !spec.holds_links);
    let spec = spec.ok_or(Malformed("a component's kind is unknown"))?;
    let value = match (flags & !component::MORE, spec.size) {
        (0, Some(size)) => Value::Whole(reader.take(size)?),
        (0, None) => Value::Whole(reader.sized("bytes in a component", limits::COMPONENT_BYTES)?),
        (component::REMOVED, _) => Value::Removed,
        (component::PATCH, size) => Value::Patch(Patch::read(reader, size)?),
        _ => return Err(Malformed("a component is both removed and patched")),
    };
    Ok((ComponentKind(kind as u16), value, flags & component::MORE != 0))
}

pub(crate) fn checked_index(index: u32) -> Result<u32, FrameError> {
    if (index as usize) < limits::ENTITIES {
        Ok(index)
    } else {
        Err(Malformed("an entity's index is too large"))
    }
}

/// The items of some lists of leaves and despawns that the server has written: an index, and for a despawn the generation. A recorder
/// reads every session's in each tick, and needs none of the checks of [`Ops`].
#[inline]
pub(crate) fn removals(bytes: &[u8]) -> impl Iterator<Item = (u32, Option<u32>)> {
    let (mut reader, mut left, mut index, mut are_leaves) = (Reader(bytes), 0, 0u32, true);
    std::iter::from_fn(move || {
        if left == 0 {
            (are_leaves, left, index) =
                (reader.varint().ok()? >> 2 == control::LEAVES, reader.varint().ok()?, 0);
        }
        (left, index) = (left - 1, index.wrapping_add_signed(reader.signed().ok()?));
        Some((index, if are_leaves { None } else { reader.varint().ok() }))
    })
}

/// The ops of one frame, in order.
#[derive(Clone)]
pub(crate) struct Ops<'a, 's> {
    reader: Reader<'a>,
    schema: &'s Schema,
    format: Format,
    /// In the terms of a transform.
    origin: [u32; 2],
    /// The list being read: its control code, how many items are left, and the last one's index.
    list: (u32, u32, u32),
}

impl<'a, 's> Ops<'a, 's> {
    pub fn new(reader: Reader<'a>, schema: &'s Schema, format: Format) -> Self {
        Self { reader, schema, format, origin: [0; 2], list: (0, 0, 0) }
    }

    /// The ops in some other bytes of the same format.
    pub fn of<'b>(&self, bytes: &'b [u8]) -> Ops<'b, 's> {
        Ops::new(Reader(bytes), self.schema, self.format)
    }

    /// How many bytes are still to be read.
    pub fn remaining(&self) -> usize {
        self.reader.0.len()
    }

    /// The next op, or `None` at the end.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Op<'a>>, FrameError> {
        loop {
            if self.list.1 > 0 {
                return self.item().map(Some);
            }
            if self.reader.0.is_empty() {
                return Ok(None);
            }
            let head = self.reader.varint()?;
            let number = checked_index(head >> 2)?;
            return Ok(Some(match (head & 3, number) {
                (op::STEP, index) => self.step(index)?,
                (op::UPDATE, index) => self.update(index)?,
                (op::WHOLE, index) => self.whole(index)?,
                (_, control::ORIGIN) if !self.format.rounds() && self.format.protocol == Protocol::Two => {
                    self.origin = self.reader.array()?.map(|byte| u32::from(byte) << EXACT_OFFSET);
                    continue;
                }
                (_, control::ORIGIN) => {
                    let units = [self.reader.signed()?, self.reader.signed()?];
                    self.origin = units.map(|units| (units << self.format.origin_bits) as u32);
                    continue;
                }
                (_, control::LEAVES | control::DESPAWNS | control::FORGETS) => {
                    self.list = (number, self.reader.varint()?, 0);
                    continue;
                }
                (_, control::SEQUENCE) => Op::Sequence(self.reader.long()?),
                (_, control::ENTITY_EVENT | control::PLACE_EVENT) => self.event(number)?,
                (_, control::PIECE) if self.format.protocol == Protocol::Two => self.piece()?,
                (_, control::ASSEMBLED) if self.format.protocol == Protocol::Two => {
                    Op::Assembled(self.transfer()?, self.reader.varint()?)
                }
                (_, control::LINKS) if self.format.protocol == Protocol::Two => self.links()?,
                (_, control::SENSES | control::VAGUE_SENSES) if self.format.protocol == Protocol::Two => {
                    Op::Senses(Sensed {
                        senses: Senses(self.reader.byte()?),
                        is_vague: number == control::VAGUE_SENSES,
                    })
                }
                _ => return Err(Malformed("an op is unknown")),
            }));
        }
    }

    /// Takes the next op if it updates this entity.
    pub fn next_update_of(&mut self, entity: u32) -> Option<Fields<'a>> {
        let mut ahead = self.clone();
        let Ok(Some(Op::Update { index, fields, .. })) = ahead.next() else { return None };
        (index == entity).then(|| {
            *self = ahead;
            fields
        })
    }

    fn item(&mut self) -> Result<Op<'a>, FrameError> {
        let (control, left, previous) = self.list;
        let index = checked_index(previous.wrapping_add_signed(self.reader.signed()?))?;
        self.list = (control, left - 1, index);
        Ok(match control {
            control::LEAVES => Op::Leave(index),
            control::DESPAWNS => Op::Despawn(self.entity(index)?),
            _ => Op::Forget(self.entity(index)?),
        })
    }

    fn entity(&mut self, index: u32) -> Result<Entity, FrameError> {
        Ok(Entity(Key { index, generation: self.reader.varint()? }))
    }

    #[inline]
    fn step(&mut self, index: u32) -> Result<Op<'a>, FrameError> {
        let [x, y] = if self.format.rounds() {
            let width = self.format.offset_bits();
            let offsets = self
                .reader
                .take(width as usize / 4)?
                .iter()
                .rev()
                .fold(0, |all, &byte| all << 8 | u32::from(byte));
            self.past_origin([offsets % (1 << width), offsets >> width])
        } else if self.format.protocol == Protocol::Two {
            let [a, b, c, d, e, f] = self.reader.array()?;
            let [x, y] = self.past_origin([[a, b, c, 0], [d, e, f, 0]].map(u32::from_le_bytes));
            [finite(x)?, finite(y)?]
        } else {
            [self.reader.float()?, self.reader.float()?]
        };
        Ok(movement(index, Transform { position: [x, y, 0], rotation: 0 }, Orientation::default()))
    }

    /// `first` is its first byte.
    #[inline]
    fn packed_pose(&mut self, index: u32, first: u8) -> Result<Op<'a>, FrameError> {
        let [a, b, c, d, e, f] = self.reader.array()?;
        let bits = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]) << 7 | u64::from(first & !field::PACKED);
        let Format { ground_bits: ground, angle_bits: angle, .. } = self.format;
        let [x, y, rotation, height] = unpack(bits.into(), [ground, ground, angle, 32]);
        let ([x, y], [rotation, height]) = (self.past_origin([x, y]), [rotation, height].map(count));
        Ok(movement(index, Transform { position: [x, y, height], rotation }, Orientation::default()))
    }

    fn oriented_pose(&mut self, index: u32, first: u8) -> Result<Op<'a>, FrameError> {
        let rest = self.reader.take(9)?.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
        let Format { ground_bits: ground, coefficient_bits: part, .. } = self.format;
        let [x, y, largest, a, b, c, height] = unpack(
            rest << 6 | u128::from(first & !field::ORIENTED),
            [ground, ground, 2, part, part, part, 32],
        );
        let ([x, y], [a, b, c, height]) = (self.past_origin([x, y]), [a, b, c, height].map(count));
        let transform = Transform { position: [x, y, height], rotation: Transform::ORIENTED };
        Ok(movement(index, transform, Orientation([largest, a, b, c])))
    }

    #[inline]
    fn past_origin(&self, offsets: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|axis| self.origin[axis].wrapping_add(offsets[axis]))
    }

    fn update(&mut self, index: u32) -> Result<Op<'a>, FrameError> {
        let has = self.reader.byte()?;
        let packs = self.format.protocol == Protocol::Two && self.format.rounds();
        if packs && has & field::PACKED != 0 {
            return self.packed_pose(index, has);
        }
        if packs && has & field::ORIENTED != 0 && self.format.rounds_angles() {
            return self.oriented_pose(index, has);
        }
        if has & (field::MAP | field::GRID) != 0 {
            return Err(Malformed("an update has an unknown field"));
        }
        Ok(Op::Update { index, returning: has & field::RETURNING != 0, fields: self.fields(has)? })
    }

    fn whole(&mut self, index: u32) -> Result<Op<'a>, FrameError> {
        let has = self.reader.byte()?;
        let kind = match has & (field::MAP | field::GRID) {
            0 => EntityKind::Plain,
            field::MAP => EntityKind::Map,
            field::GRID => EntityKind::Grid,
            _ => return Err(Malformed("an entity is both a map and a grid")),
        };
        let generation = if has & field::GENERATION != 0 { self.reader.varint()? } else { 0 };
        Ok(Op::Whole { entity: Entity(Key { index, generation }), kind, fields: self.fields(has)? })
    }

    /// A coordinate or a rotation.
    fn number(&mut self, is_rounded: bool) -> Result<u32, FrameError> {
        if is_rounded { self.reader.signed().map(|steps| steps as u32) } else { self.reader.float() }
    }

    fn orientation(&mut self) -> Result<Orientation, FrameError> {
        let rounds = self.format.rounds_angles();
        let first = if rounds { self.reader.byte()?.into() } else { self.reader.float()? };
        let parts = [first, self.number(rounds)?, self.number(rounds)?, self.number(rounds)?];
        Orientation(parts).checked(self.format)
    }

    fn fields(&mut self, has: u8) -> Result<Fields<'a>, FrameError> {
        let (protocol, rounds) = (self.format.protocol, self.format.rounds());
        let mut fields = Fields { protocol, ..Fields::default() };
        if has & field::PARENT != 0 {
            let number = self.reader.varint()?;
            fields.parent = Some((number >> protocol.parent_flags()).wrapping_sub(1));
            fields.is_part = number & protocol.parent_flags() != 0;
        }
        if has & field::POSITION != 0 {
            let (x, y) = (self.number(rounds)?, self.number(rounds)?);
            let height = if has & field::HEIGHT != 0 { self.number(rounds)? } else { 0 };
            let rotation =
                if has & field::ROTATION != 0 { self.number(self.format.rounds_angles())? } else { 0 };
            let (rotation, orientation) = match rotation {
                0 if has & field::ROTATION != 0 && protocol == Protocol::Two => {
                    (Transform::ORIENTED, self.orientation()?)
                }
                Transform::ORIENTED => return Err(Malformed("a rotation is too large")),
                _ => (rotation, Orientation::default()),
            };
            fields.pose =
                Some(SentPose { transform: Transform { position: [x, y, height], rotation }, orientation });
        } else if has & (field::HEIGHT | field::ROTATION) != 0 {
            return Err(Malformed("a height or a rotation comes without a position"));
        }
        let (start, mut last, mut more) = (self.reader.0, None, has & field::COMPONENTS != 0);
        while more {
            let kind;
            (kind, _, more) = read_component(&mut self.reader, self.schema, protocol)?;
            if last.replace(kind) >= Some(kind) {
                return Err(Malformed("components are out of order"));
            }
        }
        fields.components = &start[..start.len() - self.remaining()];
        Ok(fields)
    }

    fn event(&mut self, control: u32) -> Result<Op<'a>, FrameError> {
        let kind = self.reader.varint()?;
        if kind as usize >= self.schema.events.len() {
            return Err(Malformed("an event's kind is unknown"));
        }
        let index = checked_index(self.reader.varint()?)?;
        let entity = self.entity(index)?;
        let origin = if control == control::ENTITY_EVENT {
            Origin::Entity(entity)
        } else {
            let position = [self.reader.float()?, self.reader.float()?, self.reader.float()?];
            Origin::Place { map: entity, position: position.map(f32::from_bits) }
        };
        let payload = self.reader.sized("bytes in an event", limits::EVENT_BYTES)?;
        Ok(Op::Event { kind: EventKind(kind as u16), origin, payload })
    }

    fn links(&mut self) -> Result<Op<'a>, FrameError> {
        let (holder, kind, count) = (self.reader.varint()?, self.reader.varint()?, self.reader.varint()?);
        if !self.schema.components.get(kind as usize).is_some_and(|spec| spec.holds_links) {
            return Err(Malformed("a link's kind is unknown"));
        }
        if count as usize > limits::LINKS {
            return Err(FrameError::Limit { what: "links of one kind", limit: limits::LINKS });
        }
        let start = self.reader.0;
        (0..count).try_for_each(|_| self.reader.varint().map(drop))?;
        let targets = Targets(&start[..start.len() - self.remaining()]);
        Ok(Op::Links { holder, kind: ComponentKind(kind as u16), targets })
    }

    fn transfer(&mut self) -> Result<TransferId, FrameError> {
        let id = TransferId { buffer: self.reader.byte()?, age: self.reader.varint()? };
        if usize::from(id.buffer) >= limits::TRANSFERS {
            return Err(FrameError::Limit { what: "transfers", limit: limits::TRANSFERS });
        }
        Ok(id)
    }

    fn piece(&mut self) -> Result<Op<'a>, FrameError> {
        let (id, total, offset) =
            (self.transfer()?, self.reader.varint()? as usize, self.reader.varint()? as usize);
        if total > limits::TRANSFER_BYTES {
            return Err(FrameError::Limit { what: "bytes in a transfer", limit: limits::TRANSFER_BYTES });
        }
        let length = self.reader.varint()? as usize;
        if offset.saturating_add(length) > total {
            return Err(Malformed("a piece reaches outside its transfer"));
        }
        Ok(Op::Piece(Piece { id, total, offset, bytes: self.reader.take(length)? }))
    }
}

/// Splits some bits into numbers of these widths, the lowest first.
#[inline(always)]
fn unpack<const N: usize>(mut bits: u128, widths: [u8; N]) -> [u32; N] {
    widths.map(|width| {
        let number = bits as u64 % (1 << width);
        bits >>= width;
        number as u32
    })
}

/// A signed count of steps, as a transform holds it.
#[inline(always)]
fn count(number: u32) -> u32 {
    unzigzag(number).cast_unsigned()
}

#[inline]
fn movement(index: u32, transform: Transform, orientation: Orientation) -> Op<'static> {
    let fields = Fields { pose: Some(SentPose { transform, orientation }), ..Fields::default() };
    Op::Update { index, returning: false, fields }
}
