//! The game thread's whole share of recording: it copies what a tick did into the contents of a block.

use purview::{Ack, Config, Entity, EntityRef, Server, Session, SessionRef, Tick, Viewer, WorldFrame};

use crate::records::{self, Indices, Record};
use crate::{Error, Sight, limits};

type Viewers = Vec<(Entity, Viewer)>;

#[derive(Debug, Default)]
pub(crate) struct Capture {
    is_world: bool,
    /// The last tick taken, unless the next must be whole.
    last: Option<Tick>,
    config: Config,
    /// By slot, each session with its viewers as they were last recorded.
    viewers: Vec<Option<(Session, Viewers)>>,
    lists: [Indices; 2],
    last_length: usize,
}

impl Capture {
    pub fn new(is_world: bool) -> Self {
        Self { is_world, ..Self::default() }
    }

    pub fn frame(&self, frame: &[u8]) -> Result<Vec<u8>, Error> {
        if self.is_world {
            return Err(Error::Invalid("this records the whole world, so call `record_world`".into()));
        }
        Ack::of(frame)?;
        Ok(records::begin(frame, 0))
    }

    /// `None` if that tick has been taken, or builds on one that was not. The next tick's frame is then whole.
    pub fn world(
        &mut self,
        server: &mut Server,
        name: impl Fn(EntityRef<'_>) -> Option<String>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let tick = server.last_tick();
        if !self.is_world {
            return Err(Error::Invalid("this records one session, so call `record_frame`".into()));
        }
        if self.last == Some(tick) {
            return Ok(None);
        }
        let follows = self.last.take().is_some_and(|last| last.0 + 1 == tick.0);
        let Some(frame) = server.world_frame().filter(|frame| frame.is_whole || follows) else {
            server.start_world_frames();
            return Ok(None);
        };

        let mut contents =
            records::begin(frame.bytes, (self.last_length + self.last_length / 4).min(1 << 20));
        if frame.is_whole || self.config != *server.config() {
            (self.config, self.viewers) = (server.config().clone(), Vec::new());
        }
        write_labels(server, frame, name, &mut contents);
        server.sessions().for_each(|session| self.write_session(session, frame.is_whole, &mut contents));
        (self.last, self.last_length) = (Some(tick), contents.len());
        Ok(Some(contents))
    }

    fn write_session(&mut self, session: SessionRef<'_>, is_whole: bool, out: &mut Vec<u8>) {
        let (viewers, stats) = (self.changed_viewers(session), session.stats());
        let [left, entered] = &mut self.lists;
        let (left, entered) = match is_whole {
            true => (&[][..], entered.encode(session.present().map(Entity::index))),
            false => (
                left.encode(session.left().map(Entity::index)),
                entered.encode(session.entered().map(Entity::index)),
            ),
        };
        let (session, bytes, has_restarted) = (session.id().to_bits(), stats.bytes as u64, stats.restarted);
        Record::Session { session, frames: 1, bytes, viewers, has_restarted, left, entered }.write(out);
    }

    fn changed_viewers(&mut self, session: SessionRef<'_>) -> Option<Vec<Sight>> {
        let (slot, own, cameras) = (session.id().index() as usize, session.own(), session.cameras());
        let viewers = own.iter().chain(&cameras);
        self.viewers.resize(self.viewers.len().max(slot + 1), None);
        if self.viewers[slot]
            .as_ref()
            .is_some_and(|(id, known)| *id == session.id() && viewers.clone().eq(known))
        {
            return None;
        }
        self.viewers[slot] = Some((session.id(), viewers.clone().copied().collect()));
        Some(viewers.map(|(entity, viewer)| Sight::new(*entity, viewer, &self.config)).collect())
    }
}

fn write_labels(
    server: &Server,
    frame: WorldFrame<'_>,
    name: impl Fn(EntityRef<'_>) -> Option<String>,
    out: &mut Vec<u8>,
) {
    if frame.is_whole {
        Record::Reset.write(out);
    }
    frame.despawned.iter().for_each(|entity| Record::Despawned(entity.to_bits()).write(out));
    for entity in frame.entered.iter().filter_map(|&entity| server.entity(entity).ok()) {
        let name = name(entity).unwrap_or_default();
        let end = name.char_indices().nth(limits::NAME_CHARS).map_or(name.len(), |(at, _)| at);
        let (tier, has_signal) = (entity.tier().map(|tier| tier as u8), entity.signal().is_some());
        Record::Spawned {
            entity: entity.id().to_bits(),
            tag: entity.tag(),
            tier,
            has_signal,
            name: &name[..end],
        }
        .write(out);
    }
}
