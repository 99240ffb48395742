//! Where a frame's bytes went. It reads the finished frame, so that a tick pays nothing for it.

use super::{Envelope, Op, Ops, Preamble, Value};
use crate::{FrameError, Schema};

/// The bytes of a frame's body before compression, by what they carry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameWeight {
    /// All of them. What the other fields leave over is the preamble, leaves, despawns and forgets.
    pub total: usize,
    /// Entries and updates, less the values of their components: ids, parents, positions, rotations and senses.
    pub transforms: usize,
    /// Events.
    pub events: usize,
    /// The values, patches and links of each kind of component, by its [`index`](crate::ComponentKind::index).
    pub components: Vec<usize>,
    /// The pieces of entries and updates that are too large for the byte budget.
    pub pieces: usize,
}

impl FrameWeight {
    /// What the other fields leave over of the total.
    pub fn rest(&self) -> usize {
        self.total.saturating_sub(
            self.transforms + self.events + self.pieces + self.components.iter().sum::<usize>(),
        )
    }
}

/// Adds up the weights of several frames.
impl std::ops::AddAssign<&Self> for FrameWeight {
    fn add_assign(&mut self, other: &Self) {
        self.total += other.total;
        self.transforms += other.transforms;
        self.events += other.events;
        self.pieces += other.pieces;
        self.components.resize(self.components.len().max(other.components.len()), 0);
        self.components.iter_mut().zip(&other.components).for_each(|(sum, bytes)| *sum += bytes);
    }
}

impl Schema {
    /// Measures a frame from a server with this schema.
    pub fn weigh(&self, frame: &[u8]) -> Result<FrameWeight, FrameError> {
        let (envelope, mut buffer) = (Envelope::open(frame)?, Vec::new());
        let mut body = envelope.body(&mut buffer)?;
        let components = vec![0; self.components.len()];
        let mut weight = FrameWeight { total: body.0.len(), components, ..FrameWeight::default() };
        Preamble::read(&mut body, envelope.protocol)?;

        let mut ops = Ops::new(body, self, envelope.any_format());
        let mut before = ops.remaining();
        while let Some(op) = ops.next()? {
            let length = std::mem::replace(&mut before, ops.remaining()) - ops.remaining();
            match op {
                Op::Update { fields, .. } | Op::Whole { fields, .. } => {
                    weight.transforms += length;
                    for (kind, value) in fields.components(self) {
                        let length = match value {
                            Value::Removed => 0,
                            Value::Whole(bytes) => bytes.len(),
                            Value::Patch(patch) => patch.encoded.len(),
                        };
                        weight.components[kind.index()] += length;
                        weight.transforms -= length;
                    }
                }
                Op::Senses(_) => weight.transforms += length,
                Op::Links { kind, .. } => weight.components[kind.index()] += length,
                Op::Sequence(_) | Op::Event { .. } => weight.events += length,
                Op::Piece(_) | Op::Assembled(..) => weight.pieces += length,
                Op::Leave(_) | Op::Despawn(_) | Op::Forget(_) => {}
            }
        }
        Ok(weight)
    }
}
