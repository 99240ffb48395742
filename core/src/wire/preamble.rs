//! What a frame's body has before its ops: its basis, the game's note, and what a replica needs to begin an epoch.

use super::bytes::put_long;
use super::format::{WIDEST_ANGLE, WIDEST_OFFSET};
use super::{Format, Protocol, Reader};
use crate::FrameError::{self, Malformed};
use crate::{Up, limits};

/// What a replica needs to begin an epoch. It rides in every frame that builds on nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hello<'a> {
    /// What [`describe`](super::describe) gives for the server's schema.
    pub schema: &'a [u8],
    pub format: Format,
    pub up: Up,
    pub reports_senses: bool,
    /// How many reliable events the earlier epochs had.
    pub first_event: u64,
}

impl<'a> Hello<'a> {
    #[cold]
    fn write(&self, out: &mut Vec<u8>) {
        let Format { protocol, step, angle_step, origin_bits, ground_bits, angle_bits, coefficient_bits } =
            self.format;
        if protocol == Protocol::Two {
            put_long(out, self.schema.len() as u64);
        }
        out.extend_from_slice(self.schema);
        out.extend_from_slice(&step.to_le_bytes());
        out.push(u8::from(self.up == Up::Y) | u8::from(self.reports_senses) << 1);
        put_long(out, self.first_event);
        if protocol == Protocol::Two {
            out.extend_from_slice(&angle_step.to_le_bytes());
            out.extend_from_slice(&[origin_bits, ground_bits, angle_bits, coefficient_bits]);
        }
    }

    fn read(body: &mut Reader<'a>, protocol: Protocol) -> Result<Self, FrameError> {
        let schema = match protocol {
            Protocol::One => body.take(4)?,
            Protocol::Two => body.sized("bytes in a schema", limits::FRAME_BYTES)?,
        };
        let step = f32::from_bits(body.float()?);
        let flags = body.byte()?;
        if !(0.0..=1024.0).contains(&step) || flags >> protocol as u8 != 0 {
            return Err(Malformed("the step or the up axis is out of range"));
        }
        let (up, reports_senses) = (if flags & 1 == 0 { Up::Z } else { Up::Y }, flags & 2 != 0);
        let (first_event, mut format) = (body.long()?, Format::first(step));
        if protocol == Protocol::Two {
            let (angle_step, [origin_bits, ground_bits, angle_bits, coefficient_bits]) =
                (f32::from_bits(body.float()?), body.array()?);
            if !(0.0..=4.0).contains(&angle_step)
                || origin_bits.max(ground_bits) > WIDEST_OFFSET
                || angle_bits.max(coefficient_bits) > if angle_step == 0.0 { 0 } else { WIDEST_ANGLE }
            {
                return Err(Malformed("the angle step or the width of a pose's part is out of range"));
            }
            format =
                Format { protocol, step, angle_step, origin_bits, ground_bits, angle_bits, coefficient_bits };
        }
        Ok(Self { schema, format, up, reports_senses, first_event })
    }
}

/// The state that a frame builds on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Basis<'a> {
    /// None, or any of its epoch.
    Nothing(Hello<'a>),
    /// Any from this many ticks ago on.
    Age(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Preamble<'a> {
    pub basis: Basis<'a>,
    pub note: &'a [u8],
}

impl<'a> Preamble<'a> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match self.basis {
            Basis::Age(age) => put_long(out, age.into()),
            Basis::Nothing(hello) => {
                out.push(0);
                hello.write(out);
            }
        }
        out.push(self.note.len() as u8);
        out.extend_from_slice(self.note);
    }

    pub fn read(body: &mut Reader<'a>, protocol: Protocol) -> Result<Self, FrameError> {
        let basis = match body.varint()? {
            0 => Basis::Nothing(Hello::read(body, protocol)?),
            age => Basis::Age(age),
        };
        Ok(Self { basis, note: body.sized("bytes in a note", limits::NOTE_BYTES)? })
    }
}
