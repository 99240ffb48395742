//! The state at one tick. Writing a file and playing it both go through this, so a keyframe is what playing would give.

use purview::{Applied, Replica};

use crate::annotations::Annotations;
use crate::{Error, records};

#[derive(Debug)]
pub(crate) struct State {
    pub replica: Replica,
    pub annotations: Annotations,
}

impl State {
    pub fn new(replica: Replica) -> Self {
        Self { replica, annotations: Annotations::default() }
    }

    /// Takes the contents of a tick.
    pub fn apply(&mut self, contents: &[u8]) -> Result<Applied<'_>, Error> {
        let (frame, records) = records::split(contents)?;
        let applied = self.replica.apply(frame)?;
        self.annotations.apply(records)?;
        Ok(applied)
    }

    /// The contents of a keyframe.
    pub fn save(&self) -> Vec<u8> {
        let mut contents = records::begin(&self.replica.save(), 0);
        self.annotations.write(&mut contents);
        contents
    }

    pub fn restore(&mut self, contents: &[u8]) -> Result<(), Error> {
        let ((saved, records), mut annotations) = (records::split(contents)?, Annotations::default());
        annotations.apply(records)?;
        self.replica.restore(saved)?;
        self.annotations = annotations;
        Ok(())
    }
}
