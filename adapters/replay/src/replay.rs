//! Plays a file into a replica.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::time::Duration;

use purview::{Applied, Entity, Replica, Schema, Session, Tick};

use crate::block::{Block, Kind};
use crate::index::Index;
use crate::state::State;
use crate::timeline::{self, Transition};
use crate::{Contents, Error, Header, Label, RecordedSession, records};

/// A recording, and a replica at one of its ticks. It starts before the first, with nothing.
///
/// Damage inside a block shows when that block is read. The ticks before it still play, and so do those from the next keyframe on.
pub struct Replay {
    header: Header,
    index: Index,
    state: State,
    /// Where the next block starts. `None` if one has been applied in part.
    next: Option<u64>,
    /// The contents of the last tick's block.
    last: Vec<u8>,
    /// How many ticks [`play`](Self::play) is past the replica's.
    ahead: f64,
}

/// What one step of a [`Replay`] did.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// It applied a frame, with these changes and events.
    Frame(Applied<'a>),
    /// It went to a keyframe, at the start or after a gap. Build the scene afresh from this replica, as after a seek.
    Jump(&'a Replica),
}

impl Replay {
    /// Opens a file. One that was cut off has its ticks up to the last that is whole.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        // Opening a pipe would wait for a writer.
        if !std::fs::metadata(&path)?.is_file() {
            return Err(Error::Invalid("it is not a regular file".into()));
        }
        Self::new(File::open(path)?)
    }

    /// The same for anything that can be read like a file.
    pub fn new(file: impl Read + Seek + Send + 'static) -> Result<Self, Error> {
        let (header, index) = Index::read(Box::new(file))?;
        let (state, next) = (State::new(Replica::new(header.schema.clone())), Some(index.start));
        Ok(Self { header, index, state, next, last: Vec::new(), ahead: 0.0 })
    }

    /// Starts again with the game's own schema in place of the file's, so that its handles of kinds work. Kinds are matched as for
    /// a live replica.
    #[must_use]
    pub fn with_schema(mut self, schema: Schema) -> Self {
        self.rewind(schema);
        self
    }

    fn rewind(&mut self, schema: Schema) {
        (self.state, self.next) = (State::new(Replica::new(schema)), Some(self.index.start));
        (self.last, self.ahead) = Default::default();
    }

    /// What it is a recording of.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Its ticks and its size.
    pub fn contents(&self) -> Contents {
        self.index.contents
    }

    /// The world, or what the session had of it, at the current tick.
    pub fn replica(&self) -> &Replica {
        &self.state.replica
    }

    /// The current tick's frame, unless a keyframe has led there.
    pub fn frame(&self) -> Option<&[u8]> {
        records::split(&self.last).ok().map(|(frame, _)| frame)
    }

    /// What an entity is called. Only a recording of the whole world knows.
    pub fn label(&self, entity: Entity) -> Option<&Label> {
        self.state.annotations.label(entity)
    }

    /// The sessions at the current tick, in order. Only a recording of the whole world has any.
    pub fn sessions(&self) -> impl Iterator<Item = &RecordedSession> {
        self.state.annotations.sessions.values()
    }

    /// Goes on to the next tick, or gives `None` at the end.
    pub fn step(&mut self) -> Result<Option<Step<'_>>, Error> {
        self.ahead = 0.0;
        self.upcoming()?.map(|block| self.load(block)).transpose()
    }

    /// Plays on for some of the game's time, and gives `each` every step in that. For another speed, multiply the time. Tells whether
    /// there is more to play.
    pub fn play(&mut self, time: Duration, mut each: impl FnMut(Step<'_>)) -> Result<bool, Error> {
        self.ahead += time.as_secs_f64() * self.header.ticks_per_second;
        while let Some(block) = self.upcoming()? {
            let ticks = self.replica().tick().map_or(0, |now| block.tick.0.saturating_sub(now.0)) as f64;
            if ticks > self.ahead {
                return Ok(true);
            }
            self.ahead -= ticks;
            each(self.load(block)?);
        }
        self.ahead = 0.0;
        Ok(false)
    }

    /// Goes to a tick, or to the last before it that the file has, or else to its first. It reports no changes.
    pub fn seek(&mut self, tick: Tick) -> Result<(), Error> {
        let tick = self.index.contents.span.map_or(tick, |[first, _]| tick.max(first));
        let keyframes = &self.index.keyframes;
        let keyframe = keyframes[..keyframes.partition_point(|block| block.tick <= tick)].last().copied();
        let now = self.replica().tick();
        if self.next.is_none() || now > Some(tick) || now < keyframe.map(|block| block.tick) {
            match keyframe {
                Some(block) => _ = self.load(block)?,
                None => self.rewind(self.replica().schema().clone()),
            }
        }
        self.ahead = 0.0;
        while let Some(block) = self.upcoming()?.filter(|block| block.tick <= tick) {
            self.load(block)?;
        }
        Ok(())
    }

    /// Each time that an entity came or went, in order. With a session, that is when it entered and left that session's view in a
    /// recording of the whole world. This reads the whole file, and stays at the current tick.
    pub fn transitions(
        &mut self,
        entity: Entity,
        session: Option<Session>,
    ) -> Result<Vec<Transition>, Error> {
        timeline::find(&mut self.index, &self.header, entity, session)
    }

    /// The next block that is of a later tick.
    fn upcoming(&mut self) -> Result<Option<Block>, Error> {
        let mut next = self
            .next
            .ok_or_else(|| Error::Invalid("the last tick was damaged, so seek to another".into()))?;
        while let Some(block) = self.index.block_at(next)? {
            if block.kind == Kind::Tick || Some(block.tick) > self.replica().tick() {
                return Ok(Some(block));
            }
            next = block.end();
        }
        Ok(None)
    }

    fn load(&mut self, block: Block) -> Result<Step<'_>, Error> {
        let contents = self.index.contents_of(block)?;
        self.next = None;
        let step = match block.kind {
            Kind::Tick => {
                self.last = contents;
                self.state.apply(&self.last).map(Step::Frame)
            }
            _ => {
                self.last.clear();
                self.state.restore(&contents).map(|()| Step::Jump(&self.state.replica))
            }
        };
        let step = step.map_err(|error| error.at(block.offset))?;
        let replica = match &step {
            Step::Frame(applied) => Some(applied.replica()).filter(|_| !applied.is_stale()),
            Step::Jump(replica) => Some(*replica),
        };
        if replica.and_then(Replica::tick) != Some(block.tick) {
            return Err(Error::damaged(block.offset, "a block does not lead to its own tick"));
        }
        self.next = Some(block.end());
        Ok(step)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("tick", &self.replica().tick())
            .field("contents", &self.contents())
            .finish_non_exhaustive()
    }
}
