//! Read-only questions about a server.

mod component;
mod entity;
mod explain;
mod reason;
mod session;

pub use component::{ComponentExplanation, ComponentReason};
pub use entity::EntityRef;
pub use reason::{Explanation, Reason};
pub use session::{SessionRef, Stale};

use crate::{ComponentKind, Entity, Presence, Result, Server, Session, Wall};

/// The counts of the last tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TickStats {
    /// Entities alive now.
    pub entities: usize,
    /// Sessions connected now.
    pub sessions: usize,
    /// Chunks in use.
    pub chunks: usize,
    /// Entities whose transform, parent or components changed.
    pub changed: usize,
    /// Entries, summed over those sessions like the rest.
    pub entered: usize,
    /// Leaves.
    pub left: usize,
    /// Events newly sent.
    pub events: usize,
    /// Bytes of frames.
    pub bytes: usize,
}

/// A chunk in which some entities are located.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChunkInfo {
    /// Its map or grid.
    pub anchor: Entity,
    /// It starts at these coordinates times the chunk size.
    pub cell: [i32; 2],
    /// How many entities, nested ones included.
    pub entities: usize,
}

/// Diagnostics. They are exact straight after a tick. After later calls, what a tick works out is still that of the last one.
impl Server {
    /// An entity as the server has it.
    pub fn entity(&self, entity: Entity) -> Result<EntityRef<'_>> {
        self.world.index(entity).map(|index| EntityRef { server: self, index })
    }

    /// Every entity, by index.
    pub fn entities(&self) -> impl Iterator<Item = EntityRef<'_>> {
        self.world.slots.iter().map(|index| EntityRef { server: self, index })
    }

    /// A session, and what its client holds.
    pub fn session(&self, session: Session) -> Result<SessionRef<'_>> {
        self.sessions.get(session).map(|client| SessionRef { server: self, client })
    }

    /// Every session, by index.
    pub fn sessions(&self) -> impl Iterator<Item = SessionRef<'_>> {
        self.sessions.iter().map(|client| SessionRef { server: self, client })
    }

    /// The sessions that have an entity present, by index.
    pub fn holders(&self, entity: Entity) -> Result<Vec<Session>> {
        self.world.index(entity)?;
        Ok(self
            .sessions()
            .filter(|session| session.presence(entity) == Presence::Present)
            .map(|session| session.id())
            .collect())
    }

    /// Why a session has an entity, or has not.
    ///
    /// ```
    /// # use purview::*;
    /// # let mut server = Server::new(Config::default(), Schema::new())?;
    /// # let (map, session) = (server.spawn_map()?, server.connect()?);
    /// let guard = server.spawn(map, [0.0, 0.0])?;
    /// let thief = server.spawn(map, [3.0, 4.0])?;
    /// server.set_signal(thief, Some(Signal::sight(2.0)))?;
    /// server.possess(session, guard, Viewer::default())?;
    /// server.tick();
    ///
    /// assert_eq!(
    ///     server.explain(session, thief)?.to_string(),
    ///     "Hidden: entity 2v0 is 5.0 from viewer 1v0, whose sight picks it up within 2.0.",
    /// );
    /// # Ok::<(), Error>(())
    /// ```
    pub fn explain(&self, session: Session, entity: Entity) -> Result<Explanation> {
        let session = self.session(session)?;
        Ok(Explanation {
            reason: session.reason(self.world.index(entity)?),
            presence: session.presence(entity),
            period: session.period(entity),
        })
    }

    /// Why a session reads one kind of an entity's components, or does not. The entity need not have one.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let name = schema.bytes_component("name", Audience::Everyone)?;
    /// schema.set_component_weight(name, 0.5, Sense::SIGHT)?;
    /// # let mut server = Server::new(Config::open_world(), schema)?;
    /// # let (map, session) = (server.spawn_map()?, server.connect()?);
    /// # let guard = server.spawn(map, [0.0, 0.0])?;
    /// # server.possess(session, guard, Viewer::default())?;
    /// let stranger = server.spawn(map, [63.0, 0.0])?;
    /// server.set_signal(stranger, Some(Signal::sight(100.0)))?;
    /// server.tick();
    ///
    /// assert_eq!(
    ///     server.explain_component(session, stranger, name)?.to_string(),
    ///     r#""name" is not read: it is read by sight within 50.0, and entity 2v0 is 63.0 from viewer 1v0."#,
    /// );
    /// # Ok::<(), Error>(())
    /// ```
    pub fn explain_component(
        &self,
        session: Session,
        entity: Entity,
        kind: impl Into<ComponentKind>,
    ) -> Result<ComponentExplanation> {
        let (session, index, kind) = (self.session(session)?, self.world.index(entity)?, kind.into());
        let name = self.schema.component_info(kind)?.name.clone();
        Ok(ComponentExplanation { name, reason: session.component_reason(index, kind) })
    }

    /// The opaque tiles of a map or a grid, sorted.
    pub fn walls(&self, anchor: Entity) -> Result<Vec<[i32; 2]>> {
        let tiles = self.world.walls.get(&self.world.index(anchor)?);
        let mut tiles: Vec<_> = tiles.into_iter().flat_map(|tiles| tiles.iter()).collect();
        tiles.sort_unstable();
        Ok(tiles)
    }

    /// The walls and floors of a map or a grid that are boxes, each with its least and its greatest corner, oldest first.
    pub fn boxes(&self, anchor: Entity) -> Result<Vec<(Wall, [[f32; 3]; 2])>> {
        let boxes = self.world.boxes.standing(self.world.index(anchor)?);
        Ok(boxes
            .map(|(wall, corners)| (wall, corners.map(|corner| self.config.up.swap_axes(corner))))
            .collect())
    }

    /// The chunks in which any entity is located.
    pub fn chunks(&self) -> impl Iterator<Item = ChunkInfo> {
        let in_use = self.chunks.table.iter().filter(|chunk| chunk.is_located() && chunk.population > 0);
        in_use.map(|chunk| ChunkInfo {
            anchor: self.world.entity(chunk.site.anchor),
            cell: chunk.site.cell,
            entities: chunk.population as usize,
        })
    }

    /// The counts of the last tick.
    pub fn stats(&self) -> TickStats {
        let clients = &self.sessions.clients;
        let sum = |count: fn(&crate::SessionStats) -> usize| {
            clients.iter().map(|client| count(&client.stats)).sum()
        };
        TickStats {
            entities: self.world.slots.live(),
            sessions: clients.len(),
            chunks: self.chunks.count(),
            changed: self.log.count,
            entered: sum(|stats| stats.entered),
            left: sum(|stats| stats.left),
            events: sum(|stats| stats.events),
            bytes: sum(|stats| stats.bytes),
        }
    }
}
