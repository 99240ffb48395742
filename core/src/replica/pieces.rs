//! Puts together the ops that come in pieces.

use crate::FrameError::{self, Inconsistent, Malformed};
use crate::wire::{Op, Ops, Piece, Reader, TransferId, put_long};
use crate::{Tick, limits};

/// Which transfer a buffer holds, and how much of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// The tick whose state it has.
    made: Tick,
    pub total: usize,
    length: usize,
}

impl Progress {
    /// What it would be after a piece in the frame of `tick`. A piece of another transfer starts the buffer afresh.
    pub fn after(
        self,
        Piece { id, total, offset, bytes }: Piece<'_>,
        tick: Tick,
    ) -> Result<Self, FrameError> {
        let made = made(id, tick)?;
        let before = if made == self.made { self } else { Self { made, total, length: 0 } };
        if total != before.total || offset > before.length {
            return Err(Inconsistent("a piece does not follow those before it"));
        }
        Ok(Self { length: before.length.max(offset + bytes.len()), ..before })
    }
}

fn made(id: TransferId, tick: Tick) -> Result<Tick, FrameError> {
    let made = tick.0.checked_sub(id.age.into()).filter(|&made| made > 0);
    made.map(Tick).ok_or(Malformed("a transfer is older than any tick"))
}

/// Each keeps its transfer until the next takes its place, since any later frame may ask for it again.
#[derive(Clone, Debug, Default)]
pub(super) struct Buffers([(Progress, Vec<u8>); limits::TRANSFERS]);

impl Buffers {
    pub fn progress(&self, id: TransferId) -> Progress {
        self.0[usize::from(id.buffer)].0
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        for (Progress { made, total, length }, bytes) in &self.0 {
            [made.0, *total as u64, *length as u64].into_iter().for_each(|number| put_long(out, number));
            out.extend_from_slice(bytes);
        }
    }

    pub fn restore(reader: &mut Reader<'_>) -> Result<Self, FrameError> {
        let mut buffers = Self::default();
        for buffer in &mut buffers.0 {
            let (made, total) = (Tick(reader.long()?), reader.varint()? as usize);
            let bytes = reader.sized("bytes in a transfer", total.min(limits::TRANSFER_BYTES))?;
            *buffer = (Progress { made, total, length: bytes.len() }, bytes.into());
        }
        Ok(buffers)
    }

    /// Adds a piece that has been checked.
    pub fn add(&mut self, piece: Piece<'_>, tick: Tick) {
        let (progress, bytes) = &mut self.0[usize::from(piece.id.buffer)];
        let Ok(after) = progress.after(piece, tick) else { return };
        if std::mem::replace(progress, after).made != after.made {
            *bytes = Vec::new();
        }
        bytes.extend(piece.bytes.iter().skip(bytes.len() - piece.offset));
    }

    /// An op of the frame of `tick`, or the one that it stands for, with the tick whose state that has and its length in the buffer.
    #[inline]
    pub fn resolve<'a>(
        &'a self,
        op: Op<'a>,
        ops: &Ops<'_, '_>,
        tick: Tick,
    ) -> Result<(Op<'a>, Tick, usize), FrameError> {
        let Op::Assembled(id, offset) = op else { return Ok((op, tick, 0)) };
        let (progress, bytes) = &self.0[usize::from(id.buffer)];
        if (progress.made, progress.length) != (made(id, tick)?, progress.total) {
            return Err(Inconsistent("it applies a transfer that has not arrived"));
        }
        let bytes = bytes.get(offset as usize..).unwrap_or_default();
        let mut within = ops.of(bytes);
        match within.next()? {
            Some(op @ (Op::Update { .. } | Op::Whole { .. })) => {
                Ok((op, progress.made, bytes.len() - within.remaining()))
            }
            _ => Err(Malformed("a transfer has no entry or update there")),
        }
    }
}
