//! Writes ops. Each is complete in itself, but for a step, which may need an origin before it.

use super::bytes::{ShortWriter, put_bytes, put_long, put_varint, steady_varint, varint, zigzag};
use super::format::{EXACT_OFFSET, ORIENTED_POSE_BITS, POSE_BITS};
use super::{
    Format, Hunks, Orientation, Origin, Piece, Protocol, Sensed, StepOrigin, TransferId, Transform,
    component, control, field, op,
};
use crate::ids::NONE;
use crate::pose::Quaternion;
use crate::{ComponentKind, Entity, EntityKind, EventKind, Schema};

/// The most bytes that a move takes, and that an orientation adds.
pub(crate) const LONGEST_MOVE: usize = 24;
pub(crate) const LONGEST_ORIENTATION: usize = 16;

/// The most that an origin takes.
pub(crate) const LONGEST_ORIGIN: usize = 12;

/// The most that a piece takes besides its bytes, and that the op which applies a transfer does.
pub(crate) const PIECE_OVERHEAD: usize = 19;
pub(crate) const LONGEST_ASSEMBLED: usize = 11;

/// The most that an op of links takes besides its targets, and that each of those does.
pub(crate) const LINKS_OVERHEAD: usize = 9;
pub(crate) const LONGEST_LINK: usize = 4;

/// What an op does to its entity.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Changes one that is present.
    Update,
    /// Brings back one that the client holds.
    Return,
    /// Replaces whatever the client has in its slot.
    Whole { generation: u32, kind: EntityKind },
}

/// An update or a whole entity, up to its components.
#[derive(Clone, Copy)]
pub(crate) struct EntityOp<'a> {
    pub action: Action,
    pub index: u32,
    /// The parent's index or [`NONE`], and whether the entity is a part of that.
    pub parent: Option<(u32, bool)>,
    pub transform: Option<Transform>,
    /// By index. It is read if the transform has one.
    pub orientations: &'a [Quaternion],
}

impl EntityOp<'_> {
    /// Writes it, and gives the writer of its components.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>, format: Format) -> ComponentWriter<'_> {
        let mut fields = out.len();
        ShortWriter::append(
            out,
            #[inline(always)]
            |writer| fields += self.encode(writer, format),
        );
        ComponentWriter { out, protocol: format.protocol, flag: (fields, field::COMPONENTS) }
    }

    /// How many bytes [`write`](Self::write) would add.
    #[inline]
    pub fn len(self, format: Format) -> usize {
        ShortWriter::fill(&mut [0; 72], |writer| _ = self.encode(writer, format))
    }

    /// Gives how many bytes come before the field bits.
    #[inline(always)]
    fn encode(self, writer: &mut ShortWriter<'_>, format: Format) -> usize {
        let when = |condition: bool, field: u8| if condition { field } else { 0 };
        let (op, generation, action) = match self.action {
            Action::Update => (op::UPDATE, 0, 0),
            Action::Return => (op::UPDATE, 0, field::RETURNING),
            Action::Whole { generation, kind } => (
                op::WHOLE,
                generation,
                when(kind == EntityKind::Map, field::MAP) | when(kind == EntityKind::Grid, field::GRID),
            ),
        };
        let Transform { position: [x, y, height], rotation } = self.transform.unwrap_or_default();
        let fields = action
            | when(generation != 0, field::GENERATION)
            | when(self.parent.is_some(), field::PARENT)
            | when(self.transform.is_some(), field::POSITION)
            | when(height != 0, field::HEIGHT)
            | when(rotation != 0, field::ROTATION);
        let (head, length) = steady_varint(self.index << 2 | op);
        writer.low_bytes(u64::from(fields) << (8 * length) | head, length + 1);
        if generation != 0 {
            writer.varint(generation);
        }
        if let Some((parent, is_part)) = self.parent {
            const { assert!(NONE.wrapping_add(1) == 0) };
            writer.varint(parent.wrapping_add(1) << format.protocol.parent_flags() | u32::from(is_part));
        }
        if self.transform.is_some() {
            coordinate(writer, x, format);
            coordinate(writer, y, format);
            if height != 0 {
                coordinate(writer, height, format);
            }
            if rotation == Transform::ORIENTED {
                let numbers = orientation(self.orientations[self.index as usize], format);
                numbers.into_iter().for_each(|(word, length)| writer.low_bytes(word, length));
            } else {
                let (word, length) = if format.rounds_angles() {
                    varint(zigzag(rotation as i32))
                } else {
                    (rotation.into(), 4)
                };
                writer.low_bytes(word, if rotation == 0 { 0 } else { length });
            }
        }
        length
    }
}

#[inline(always)]
fn coordinate(writer: &mut ShortWriter<'_>, value: u32, format: Format) {
    let (word, length) =
        if format.rounds() { steady_varint(zigzag(value as i32)) } else { (value.into(), 4) };
    writer.low_bytes(word, length);
}

/// The rotation 0, which is otherwise left out, and then an orientation. Each item is a number with its length.
#[inline(never)]
fn orientation(quaternion: Quaternion, format: Format) -> [(u64, usize); 4] {
    let Orientation([first, rest @ ..]) = format.round_orientation(quaternion);
    let [a, b, c] =
        rest.map(|part| if format.rounds_angles() { varint(zigzag(part as i32)) } else { (part.into(), 4) });
    let (zero, length) = if format.rounds_angles() { (1, 1) } else { (4, 4) };
    [(u64::from(first) << (8 * zero), zero + length), a, b, c]
}

/// Adds components to the op that has just been written.
pub(crate) struct ComponentWriter<'a> {
    out: &'a mut Vec<u8>,
    protocol: Protocol,
    /// The byte, and the bit of it, that says that a component follows.
    flag: (usize, u8),
}

/// A component to write.
pub(crate) struct ComponentOp<'a> {
    pub kind: ComponentKind,
    /// `None` for a removal.
    pub value: Option<&'a [u8]>,
    /// What to send of the value, if not all.
    pub hunks: Option<Hunks>,
}

impl ComponentOp<'_> {
    #[inline(always)]
    fn head(&self, protocol: Protocol) -> u32 {
        u32::from(self.kind.0) << protocol.component_flags()
            | if self.value.is_none() { component::REMOVED } else { 0 }
            | if self.hunks.is_some() { component::PATCH } else { 0 }
    }

    /// How many bytes [`ComponentWriter::push`] adds for it.
    #[inline]
    pub fn len(&self, schema: &Schema, protocol: Protocol) -> usize {
        let of_value = |value: &[u8]| {
            let is_sized = schema.components[self.kind.index()].size.is_some();
            let prefix = if is_sized { 0 } else { varint(value.len() as u32).1 };
            prefix + self.hunks.as_ref().map_or(value.len(), Hunks::len)
        };
        varint(self.head(protocol)).1 + self.value.map_or(0, of_value)
    }
}

impl ComponentWriter<'_> {
    /// Adds a component. Kinds must ascend.
    #[inline(always)]
    pub fn push(&mut self, schema: &Schema, component: &ComponentOp<'_>) {
        let (at, bit) = std::mem::replace(&mut self.flag, (self.out.len(), component::MORE as u8));
        self.out[at] |= bit;
        put_varint(self.out, component.head(self.protocol));
        let Some(value) = component.value else { return };
        if schema.components[component.kind.index()].size.is_none() {
            put_varint(self.out, value.len() as u32);
        }
        match &component.hunks {
            Some(hunks) => hunks.write(self.out, value),
            None => put_bytes(self.out, value),
        }
    }

    /// Adds all its components, as they followed an earlier op.
    #[inline(always)]
    pub fn push_encoded(self, components: &[u8]) {
        self.out[self.flag.0] |= if components.is_empty() { 0 } else { self.flag.1 };
        self.out.extend_from_slice(components);
    }

    /// The length of the buffer.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.out.len()
    }
}

/// Writes at the start of `room` the op that sets the origin of the steps that follow, and gives its length.
#[inline]
pub(crate) fn origin(room: &mut [u8], StepOrigin(steps): StepOrigin, format: Format) -> usize {
    ShortWriter::fill(room, |writer| {
        writer.varint(control::ORIGIN << 2 | op::CONTROL);
        steps.into_iter().for_each(|steps| match format.rounds() {
            true => writer.varint(zigzag(steps as i32 >> format.origin_bits)),
            false => writer.low_bytes((steps >> EXACT_OFFSET).into(), 1),
        });
    })
}

/// A move in one of its short forms: the sort of its op, and the bytes after the head with their number.
#[derive(Clone, Copy)]
pub(crate) struct Step(u32, u128, usize);

/// A transform as a step or a packed pose, if it can be either. `origin` is that of its chunk, if that has one.
#[inline(always)]
pub(crate) fn as_step(transform: Transform, format: Format, origin: Option<StepOrigin>) -> Option<Step> {
    let Transform { position: [x, y, height], rotation } = transform;
    if !format.rounds() && format.protocol == Protocol::One {
        return (height | rotation == 0).then_some(Step(
            op::STEP,
            (u64::from(y) << 32 | u64::from(x)).into(),
            8,
        ));
    }
    let (StepOrigin([left, low]), width) = (origin?, format.offset_bits());
    let [x, y] = [x.wrapping_sub(left), y.wrapping_sub(low)];
    if !format.rounds() {
        let offsets = u64::from(y) << EXACT_OFFSET | u64::from(x);
        return ((x | y) >> EXACT_OFFSET | height | rotation == 0).then_some(Step(
            op::STEP,
            offsets.into(),
            6,
        ));
    }
    if (x | y) >> width | height | rotation == 0 {
        return Some(Step(op::STEP, (y << width | x).into(), width as usize / 4));
    }
    let [ground, angle] = [format.ground_bits, format.angle_bits].map(u32::from);
    let [x, y, rotation, height] = [x, y, zigzag(rotation as i32), zigzag(height as i32)].map(u64::from);
    let excess = (x | y) >> ground | rotation >> angle | height >> (POSE_BITS - 2 * ground - angle);
    let bits = ((height << angle | rotation) << ground | y) << ground | x;
    (format.protocol == Protocol::Two && excess == 0).then_some(Step(
        op::UPDATE,
        (bits >> 7 << 8 | u64::from(bits as u8 | field::PACKED)).into(),
        7,
    ))
}

/// The same for a transform with an orientation.
#[inline(never)]
pub(crate) fn as_oriented_step(
    Transform { position: [x, y, height], .. }: Transform,
    Orientation([largest, parts @ ..]): Orientation,
    format: Format,
    StepOrigin([left, low]): StepOrigin,
) -> Option<Step> {
    let [ground, part] = [format.ground_bits, format.coefficient_bits].map(u32::from);
    let rest = ORIENTED_POSE_BITS.checked_sub(2 * ground + 2 + 3 * part)?;
    let [a, b, c, height] = [parts[0], parts[1], parts[2], height].map(|count| zigzag(count as i32));
    let [x, y] = [x.wrapping_sub(left), y.wrapping_sub(low)];
    let numbers = [(x, ground), (y, ground), (largest, 2), (a, part), (b, part), (c, part), (height, rest)];
    let bits = numbers.into_iter().rev().try_fold(0u128, |bits, (number, width)| {
        (number.unbounded_shr(width) == 0).then(|| bits << width | u128::from(number))
    })?;
    let bytes = bits >> 6 << 8 | u128::from((bits as u8 % field::ORIENTED) | field::ORIENTED);
    (format.rounds() && format.rounds_angles()).then_some(Step(op::UPDATE, bytes, 10))
}

/// Writes a step at the start of `room`, and gives its length.
#[inline(always)]
pub(crate) fn step(room: &mut [u8], index: u32, Step(sort, bytes, size): Step) -> usize {
    let ((head, length), room) = (steady_varint(index << 2 | sort), &mut room[..24]);
    room[..8].copy_from_slice(&head.to_le_bytes());
    room[length % 8..][..16].copy_from_slice(&bytes.to_le_bytes());
    length + size
}

/// Likewise any other move.
#[inline(always)]
pub(crate) fn movement(
    room: &mut [u8],
    index: u32,
    transform: Transform,
    orientations: &[Quaternion],
    format: Format,
) -> usize {
    let op =
        EntityOp { action: Action::Update, index, parent: None, transform: Some(transform), orientations };
    ShortWriter::fill(
        room,
        #[inline(always)]
        |writer| _ = op.encode(writer, format),
    )
}

/// Writes one op of leaves, unless there are none.
#[inline]
pub(crate) fn leaves(out: &mut Vec<u8>, indices: impl ExactSizeIterator<Item = u32>) {
    list(out, control::LEAVES, indices.map(|index| (index, None)));
}

/// Writes one op of despawns, unless there are none.
#[inline]
pub(crate) fn despawns(out: &mut Vec<u8>, entities: impl ExactSizeIterator<Item = Entity>) {
    list(out, control::DESPAWNS, entities.map(|entity| (entity.index(), Some(entity.generation()))));
}

/// Writes one op of forgets, unless there are none.
#[inline]
pub(crate) fn forgets(out: &mut Vec<u8>, entities: impl ExactSizeIterator<Item = Entity>) {
    list(out, control::FORGETS, entities.map(|entity| (entity.index(), Some(entity.generation()))));
}

/// Each item is an index, and perhaps a generation.
#[inline(always)]
fn list(out: &mut Vec<u8>, control: u32, items: impl ExactSizeIterator<Item = (u32, Option<u32>)>) {
    if items.len() == 0 {
        return;
    }
    put_varint(out, control << 2 | op::CONTROL);
    put_varint(out, items.len() as u32);
    let (mut end, mut previous) = (out.len(), 0);
    out.resize(end + 9 * items.len() + 8, 0);
    let room = &mut out[..];
    let mut put = |number: u32| {
        let (word, length) = varint(number);
        room[end..][..8].copy_from_slice(&word.to_le_bytes());
        end += length;
    };
    for (index, generation) in items {
        put(zigzag(index.wrapping_sub(std::mem::replace(&mut previous, index)) as i32));
        generation.into_iter().for_each(&mut put);
    }
    out.truncate(end);
}

/// Replaces a holder's links of one kind.
pub(crate) fn links(out: &mut Vec<u8>, holder: u32, kind: ComponentKind, targets: &[u32]) {
    let head = [control::LINKS << 2 | op::CONTROL, holder, kind.0.into(), targets.len() as u32];
    head.iter().chain(targets).for_each(|&number| put_varint(out, number));
}

/// Says how the session has the entity whose entry follows, unless that is the default.
#[inline]
pub(crate) fn senses(out: &mut Vec<u8>, sensed: Sensed) {
    if sensed != Sensed::default() {
        put_varint(
            out,
            if sensed.is_vague { control::VAGUE_SENSES } else { control::SENSES } << 2 | op::CONTROL,
        );
        out.push(sensed.senses.0);
    }
}

/// Gives the number of the next reliable event.
pub(crate) fn sequence(out: &mut Vec<u8>, number: u64) {
    put_varint(out, control::SEQUENCE << 2 | op::CONTROL);
    put_long(out, number);
}

pub(crate) fn event(out: &mut Vec<u8>, kind: EventKind, origin: Origin, payload: &[u8]) {
    let (control, entity, position) = match &origin {
        Origin::Entity(entity) => (control::ENTITY_EVENT, entity, &[][..]),
        Origin::Place { map, position } => (control::PLACE_EVENT, map, &position[..]),
    };
    [control << 2 | op::CONTROL, kind.0.into(), entity.index(), entity.generation()]
        .into_iter()
        .for_each(|number| put_varint(out, number));
    position.iter().for_each(|value| out.extend_from_slice(&value.to_le_bytes()));
    put_varint(out, payload.len() as u32);
    out.extend_from_slice(payload);
}

pub(crate) fn piece(out: &mut Vec<u8>, Piece { id, total, offset, bytes }: Piece<'_>) {
    transfer(out, control::PIECE, id);
    [total, offset, bytes.len()].into_iter().for_each(|number| put_varint(out, number as u32));
    out.extend_from_slice(bytes);
}

/// Has the client apply the op at some offset in a transfer.
pub(crate) fn assembled(out: &mut Vec<u8>, id: TransferId, offset: u32) {
    transfer(out, control::ASSEMBLED, id);
    put_varint(out, offset);
}

fn transfer(out: &mut Vec<u8>, control: u32, TransferId { buffer, age }: TransferId) {
    put_varint(out, control << 2 | op::CONTROL);
    out.push(buffer);
    put_varint(out, age);
}
