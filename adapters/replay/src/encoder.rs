//! Puts the ticks in order, and decides where the keyframes go.

use purview::Tick;
use purview::limits::EARLY_FRAMES;

use crate::Error;
use crate::block::{Block, Kind};
use crate::state::State;

/// A keyframe is written once the ticks since the last one are as long as that was, or at least this long. So a seek costs about
/// two keyframes, and keyframes are at most about half of a file.
const LEAST_BETWEEN_KEYFRAMES: usize = 1 << 17;

#[derive(Debug)]
pub(crate) struct Encoder {
    pub state: State,
    /// The ticks that have come before their basis.
    early: Vec<Vec<u8>>,
    until_keyframe: usize,
    /// Blocks must ascend, though a replica takes a new epoch at any tick.
    latest: Option<Tick>,
    /// Whether the state is ahead of what has been written.
    has_gap: bool,
}

impl Encoder {
    pub fn new(state: State) -> Self {
        let has_gap = state.replica.tick().is_some();
        Self { state, early: Vec::new(), until_keyframe: LEAST_BETWEEN_KEYFRAMES, latest: None, has_gap }
    }

    /// Another in the same state, for a new file.
    pub fn branch(&self) -> Result<Self, Error> {
        let mut state = State::new(self.state.replica.clone());
        state.restore(&self.state.save())?;
        Ok(Self { early: self.early.clone(), ..Self::new(state) })
    }

    /// Takes the contents of a tick, and adds the blocks that result to `out`. Without that they are left out of the file.
    pub fn push(&mut self, contents: Vec<u8>, mut out: Option<&mut Vec<u8>>) -> Result<(), Error> {
        if !self.apply(contents, out.as_deref_mut())? {
            if self.early.len() <= EARLY_FRAMES {
                return Ok(());
            }
            self.early.clear();
            return Err(Error::NoBasis);
        }
        let mut has_advanced = true;
        while std::mem::take(&mut has_advanced) {
            for contents in std::mem::take(&mut self.early) {
                has_advanced |= self.apply(contents, out.as_deref_mut())?;
            }
        }
        Ok(())
    }

    /// Tells whether the state has advanced.
    fn apply(&mut self, contents: Vec<u8>, mut out: Option<&mut Vec<u8>>) -> Result<bool, Error> {
        out.as_deref_mut().map(|out| self.fill_gap(out)).transpose()?;
        self.latest = self.latest.max(self.state.replica.tick());
        let applied = self.state.apply(&contents)?;
        let (Some(tick), false) = (applied.replica().tick(), applied.is_stale()) else {
            self.early.extend(applied.is_early().then_some(contents));
            return Ok(false);
        };
        if Some(tick) <= self.latest {
            return Err(Error::Invalid(format!(
                "tick {tick} is in the past, so its frame is from another server"
            )));
        }
        let Some(out) = out else {
            self.has_gap = true;
            return Ok(true);
        };
        Block::write(out, Kind::Tick, tick, &contents)?;
        self.until_keyframe = self.until_keyframe.saturating_sub(contents.len());
        self.has_gap = self.until_keyframe == 0;
        self.fill_gap(out).map(|()| true)
    }

    /// Writes a keyframe if one is due.
    pub fn fill_gap(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        if let Some(tick) =
            self.state.replica.tick().filter(|&tick| self.has_gap && Some(tick) >= self.latest)
        {
            let contents = self.state.save();
            Block::write(out, Kind::Keyframe, tick, &contents)?;
            (self.until_keyframe, self.has_gap) = (contents.len().max(LEAST_BETWEEN_KEYFRAMES), false);
        }
        Ok(())
    }

    /// Ends the file.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> Result<(), Error> {
        self.fill_gap(out)?;
        Block::write(out, Kind::End, self.state.replica.tick().unwrap_or_default(), &[])
    }

    /// Whether frames have come, and none could be applied.
    pub fn lacks_basis(&self) -> bool {
        self.state.replica.tick().is_none() && !self.early.is_empty()
    }
}
