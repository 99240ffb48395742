//! Reads ops, and refuses whatever breaks the format. Whether they fit a replica is not decided here.

use purview_soa::Key;

use super::{OFFSET_BITS, ORIGIN_BITS, Origin, Reader, Transform, component, control, field, op};
use crate::FrameError::{self, Malformed};
use crate::{ComponentKind, Entity, EntityKind, EventKind, Schema, limits};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op<'a> {
    Update { index: u32, returning: bool, fields: Fields<'a> },
    Whole { entity: Entity, kind: EntityKind, fields: Fields<'a> },
    Leave(u32),
    Despawn(Entity),
    Forget(Entity),
    Sequence(u64),
    Event { kind: EventKind, origin: Origin, payload: &'a [u8] },
}

/// What an op says of an entity.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fields<'a> {
    /// The parent's index, or `NONE`.
    pub parent: Option<u32>,
    pub transform: Option<Transform>,
    /// Well formed.
    components: &'a [u8],
}

impl<'a> Fields<'a> {
    /// Each component's value or removal, by kind.
    #[inline]
    pub fn components(&self, schema: &Schema) -> impl Iterator<Item = (ComponentKind, Option<&'a [u8]>)> {
        let mut reader = Reader(self.components);
        std::iter::from_fn(move || {
            read_component(&mut reader, schema).ok().map(|(kind, value, _)| (kind, value))
        })
    }
}

/// A component's kind, its value unless it is removed, and whether another follows.
#[inline]
fn read_component<'a>(
    reader: &mut Reader<'a>,
    schema: &Schema,
) -> Result<(ComponentKind, Option<&'a [u8]>, bool), FrameError> {
    let head = reader.varint()?;
    let spec = schema.components.get(head as usize >> 2).ok_or(Malformed("a component's kind is unknown"))?;
    let value = match spec.size {
        _ if head & component::REMOVED != 0 => None,
        Some(size) => Some(reader.take(size)?),
        None => Some(reader.sized("bytes in a component", limits::COMPONENT_BYTES)?),
    };
    Ok((ComponentKind((head >> 2) as u16), value, head & component::MORE != 0))
}

fn checked_index(index: u32) -> Result<u32, FrameError> {
    if (index as usize) < limits::ENTITIES {
        Ok(index)
    } else {
        Err(Malformed("an entity's index is too large"))
    }
}

/// The ops of one frame, in order.
#[derive(Clone)]
pub(crate) struct Ops<'a, 's> {
    reader: Reader<'a>,
    schema: &'s Schema,
    rounded: bool,
    origin: [i32; 2],
    /// The list being read: its control code, how many items are left, and the last one's index.
    list: (u32, u32, u32),
}

impl<'a, 's> Ops<'a, 's> {
    pub fn new(reader: Reader<'a>, schema: &'s Schema, rounded: bool) -> Self {
        Self { reader, schema, rounded, origin: [0; 2], list: (0, 0, 0) }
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
                (_, control::ORIGIN) => {
                    self.origin = [self.reader.signed()?, self.reader.signed()?];
                    continue;
                }
                (_, control::LEAVES | control::DESPAWNS | control::FORGETS) => {
                    self.list = (number, self.reader.varint()?, 0);
                    continue;
                }
                (_, control::SEQUENCE) => Op::Sequence(self.reader.long()?),
                (_, control::ENTITY_EVENT | control::PLACE_EVENT) => self.event(number)?,
                _ => return Err(Malformed("an op is unknown")),
            }));
        }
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
        let position = if self.rounded {
            let [low, middle, high] = self.reader.array()?;
            let offsets = u32::from_le_bytes([low, middle, high, 0]);
            let along =
                |axis: usize, offset: u32| ((self.origin[axis] << ORIGIN_BITS) as u32).wrapping_add(offset);
            [along(0, offsets % (1 << OFFSET_BITS)), along(1, offsets >> OFFSET_BITS), 0]
        } else {
            [self.reader.float()?, self.reader.float()?, 0]
        };
        let fields = Fields { transform: Some(Transform { position, rotation: 0 }), ..Fields::default() };
        Ok(Op::Update { index, returning: false, fields })
    }

    fn update(&mut self, index: u32) -> Result<Op<'a>, FrameError> {
        let has = self.reader.byte()?;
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

    fn coordinate(&mut self) -> Result<u32, FrameError> {
        if self.rounded { self.reader.signed().map(|steps| steps as u32) } else { self.reader.float() }
    }

    fn fields(&mut self, has: u8) -> Result<Fields<'a>, FrameError> {
        let mut fields = Fields::default();
        if has & field::PARENT != 0 {
            fields.parent = Some(self.reader.varint()?.wrapping_sub(1));
        }
        if has & field::POSITION != 0 {
            let (x, y) = (self.coordinate()?, self.coordinate()?);
            let height = if has & field::HEIGHT != 0 { self.coordinate()? } else { 0 };
            let rotation = if has & field::ROTATION != 0 { self.reader.float()? } else { 0 };
            fields.transform = Some(Transform { position: [x, y, height], rotation });
        } else if has & (field::HEIGHT | field::ROTATION) != 0 {
            return Err(Malformed("a height or a rotation comes without a position"));
        }
        let (start, mut last, mut more) = (self.reader.0, None, has & field::COMPONENTS != 0);
        while more {
            let kind;
            (kind, _, more) = read_component(&mut self.reader, self.schema)?;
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
}
