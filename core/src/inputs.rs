//! A client's numbered inputs, for predicting its own entity.

use std::collections::VecDeque;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::within;
use crate::{Error, Result, decode, encode, limits};

/// The inputs that a client has made and the server has not confirmed.
///
/// The client moves its player at once, and sends all pending inputs in each unreliable message, so a lost one loses nothing.
/// The server says how many it has handled, in the session's [note](crate::Server::set_note) or in a component for the owner.
/// The client then takes the server's state, and replays the later inputs on top of it.
///
/// ```
/// use purview::{HandledInputs, PendingInputs};
///
/// let (mut pending, mut handled) = (PendingInputs::<i32>::new(), HandledInputs::default());
/// pending.push(3)?;
/// let _lost = pending.message(1000)?;
/// pending.push(4)?;
/// let message = pending.message(1000)?;
/// pending.push(5)?;
///
/// // On the server, a fence at 6 stops the player.
/// let x = handled.read::<i32>(&message)?.into_iter().fold(0, |x, step| (x + step).min(6));
///
/// pending.confirm(handled.count());
/// assert_eq!(pending.iter().fold(x, |x, step| x + step), 11);
/// # Ok::<(), purview::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PendingInputs<I> {
    confirmed: u64,
    inputs: VecDeque<I>,
}

impl<I> Default for PendingInputs<I> {
    fn default() -> Self {
        Self { confirmed: 0, inputs: VecDeque::new() }
    }
}

impl<I> PendingInputs<I> {
    /// None, for a new session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next input, unless [too many](limits::PENDING_INPUTS) are pending.
    pub fn push(&mut self, input: I) -> Result<()> {
        within("pending inputs", self.inputs.len() + 1, limits::PENDING_INPUTS)?;
        self.inputs.push_back(input);
        Ok(())
    }

    /// Drops the inputs that are among the first `handled` of the session.
    pub fn confirm(&mut self, handled: u64) {
        let count = handled.saturating_sub(self.confirmed).min(self.inputs.len() as u64);
        self.inputs.drain(..count as usize);
        self.confirmed += count;
    }

    /// The pending inputs, oldest first, to replay on top of the server's state.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &I> {
        self.inputs.iter()
    }

    /// A message for [`HandledInputs::read`] of at most `max_bytes`. If not all inputs fit, it has the oldest.
    pub fn message(&self, max_bytes: usize) -> Result<Vec<u8>>
    where
        I: Serialize,
    {
        let mut inputs = Vec::from_iter(&self.inputs);
        loop {
            let message = encode(&(self.confirmed, &inputs))?;
            match inputs.len() {
                _ if message.len() <= max_bytes => return Ok(message),
                0 | 1 => return Err(Error::Limit { what: "bytes in a message of inputs", limit: max_bytes }),
                count => inputs.truncate((count * max_bytes / message.len()).max(1)),
            }
        }
    }
}

/// The server's side of [`PendingInputs`]. Keep one for each session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HandledInputs(u64);

impl HandledInputs {
    /// The inputs of a message that have not come before, in order. Messages may be lost, doubled and reordered.
    ///
    /// A cheat can send inputs faster than time passes, so limit how many a tick applies.
    pub fn read<I: DeserializeOwned>(&mut self, message: &[u8]) -> Result<Vec<I>> {
        let (first, mut inputs): (u64, Vec<I>) = decode(message)?;
        within("pending inputs", inputs.len(), limits::PENDING_INPUTS)?;
        let (value, max) = (first as f64, self.0 as f64);
        let repeated = self.0.checked_sub(first).ok_or(Error::OutOfRange {
            what: "the number of a message's first input",
            value,
            min: 0.0,
            max,
        })?;
        inputs.drain(..repeated.min(inputs.len() as u64) as usize);
        self.0 += inputs.len() as u64;
        Ok(inputs)
    }

    /// How many have been read, which is what the client's [`confirm`](PendingInputs::confirm) takes.
    pub fn count(self) -> u64 {
        self.0
    }
}
