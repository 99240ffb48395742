//! The calls that make entities, and say who may see them.

use super::Server;
use crate::error::in_range;
use crate::geometry::Point;
use crate::ids::NONE;
use crate::world::Traits;
use crate::{Audience, Entity, EntityKind, Error, Group, Mask, Result, Session, Signal, limits};

/// An entity that [`Server::despawn`] took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Despawned {
    /// Its handle, now stale.
    pub entity: Entity,
    /// What it had been given by [`Server::set_tag`].
    pub tag: u64,
}

/// The kinds of entity that a call suits, and those in words.
#[derive(Clone, Copy)]
pub(super) struct Needs([EntityKind; 2], &'static str);

const MAP: Needs = Needs([EntityKind::Map; 2], "a map");
const PLAIN: Needs = Needs([EntityKind::Plain; 2], "a plain entity");
pub(super) const MOVABLE: Needs = Needs([EntityKind::Plain, EntityKind::Grid], "a grid or a plain entity");
pub(super) const ANCHOR: Needs = Needs([EntityKind::Map, EntityKind::Grid], "a map or a grid");

/// Spawning, despawning and changing parents.
impl Server {
    /// Spawns a map: a root, which sees no other map.
    pub fn spawn_map(&mut self) -> Result<Entity> {
        self.world.spawn(EntityKind::Map, NONE, [0.0; 3])
    }

    /// Spawns a grid, such as a ship or a station. Moving or turning it costs nothing for what is aboard.
    pub fn spawn_grid<const N: usize>(&mut self, map: Entity, position: [f32; N]) -> Result<Entity> {
        let (map, position) = (self.row(map, MAP)?, self.checked(self.config.up.point(position))?);
        self.world.spawn(EntityKind::Grid, map, position)
    }

    /// Spawns an entity on a map or a grid, or nested under another entity.
    pub fn spawn<const N: usize>(&mut self, parent: Entity, position: [f32; N]) -> Result<Entity> {
        let (parent, position) = (self.world.index(parent)?, self.checked(self.config.up.point(position))?);
        self.world.spawn(EntityKind::Plain, parent, position)
    }

    /// Spawns an entity with no parent, such as a scoreboard. No viewer sees it: it must be forced or overridden.
    pub fn spawn_in_null_space(&mut self) -> Result<Entity> {
        self.world.spawn(EntityKind::Plain, NONE, [0.0; 3])
    }

    /// Despawns an entity and its descendants, with their viewers and overrides. Lists what went, parents first.
    pub fn despawn(&mut self, entity: Entity) -> Result<&[Despawned]> {
        let root = self.world.index(entity)?;
        self.despawned.clear();
        self.world.despawn(root, |entity, tag| self.despawned.push(Despawned { entity, tag }));
        for at in 0..self.despawned.len() {
            self.unpin_despawned(self.despawned[at].entity);
        }
        Ok(&self.despawned)
    }

    /// Moves an entity, with its descendants, to a position under another parent, or with `None` into null space. A grid's
    /// parent must be a map.
    pub fn set_parent<const N: usize>(
        &mut self,
        entity: Entity,
        parent: Option<Entity>,
        position: [f32; N],
    ) -> Result<()> {
        let index = self.row(entity, if parent.is_some() { MOVABLE } else { PLAIN })?;
        let parent = match parent {
            Some(parent) if self.world.kinds[index as usize] == EntityKind::Grid => self.row(parent, MAP)?,
            Some(parent) => self.world.index(parent)?,
            None => NONE,
        };
        self.world.reparent(index, parent, self.checked(self.config.up.point(position))?)
    }

    /// Gives an entity the game's own id for it, which starts as 0. Clients are not sent it.
    pub fn set_tag(&mut self, entity: Entity, tag: u64) -> Result<()> {
        self.world.index(entity).map(|index| self.world.set_tag(index, tag))
    }

    /// The row of a live entity of a suitable kind.
    #[inline]
    pub(super) fn row(&self, entity: Entity, Needs(kinds, needs): Needs) -> Result<u32> {
        let index = self.world.index(entity)?;
        let found = self.world.kinds[index as usize];
        if found == kinds[0] || found == kinds[1] {
            Ok(index)
        } else {
            Err(Error::WrongKind { entity, found, needs })
        }
    }

    #[inline]
    pub(super) fn check_coordinates(&self, coordinates: &[f32]) -> Result<()> {
        let limit = self.config.coordinate_limit();
        // Without an early exit this runs in lanes.
        if coordinates.iter().fold(true, |all, value| all & (value.abs() <= limit)) {
            return Ok(());
        }
        coordinates.iter().try_for_each(|&value| in_range("a coordinate", value, -limit, limit))
    }

    #[inline]
    pub(super) fn checked(&self, point: Point) -> Result<Point> {
        self.check_coordinates(&point).map(|()| point)
    }
}

/// Who may see an entity.
impl Server {
    /// Puts a top-level entity in the first tier, whose square is the largest. It suits lights and other things that show
    /// before they are on screen.
    pub fn set_priority(&mut self, entity: Entity, priority: bool) -> Result<()> {
        self.edit_plain(entity, |traits| traits.priority = priority)
    }

    /// Puts a top-level entity in the second tier, which enters before the other entities of its chunk, except
    /// those with priority. It suits walls and machines.
    pub fn set_anchored(&mut self, entity: Entity, anchored: bool) -> Result<()> {
        self.edit_plain(entity, |traits| traits.anchored = anchored)
    }

    /// Sets the layers that a viewer needs to see an entity and its descendants.
    pub fn set_mask(&mut self, entity: Entity, mask: Mask) -> Result<()> {
        self.edit(entity, |traits| traits.mask = mask)
    }

    /// Makes an entity one that is sensed by its signal, not seen by its chunk. Its descendants go with it.
    pub fn set_signal(&mut self, entity: Entity, signal: Option<Signal>) -> Result<()> {
        let index = self.row(entity, PLAIN)?;
        signal.as_ref().map_or(Ok(()), Signal::validate)?;
        self.world.set_signal(index, signal);
        Ok(())
    }

    /// Says how far a large top-level entity with no signal reaches along each ground axis. It is then in view when any chunk
    /// that it covers is.
    pub fn set_extent(&mut self, entity: Entity, extent: f32) -> Result<()> {
        self.row(entity, PLAIN)?;
        in_range("an extent", extent, 0.0, limits::EXTENT_CHUNKS as f32 * self.config.chunk_size)?;
        self.edit(entity, |traits| traits.extent = extent)
    }

    /// Hides an entity and its descendants in a pocket, a bag or a locker. Whoever carries it still gets it, and an override on
    /// its parent opens the container.
    pub fn set_concealed(&mut self, entity: Entity, concealed: bool) -> Result<()> {
        self.edit_plain(entity, |traits| traits.concealed = concealed)
    }

    /// Makes an entity a part of its parent, like a soldier's gun or what is in a closet. Whenever the parent is present for a
    /// session, so are the parts that the session may see, and all show the same [tick](crate::ReplicaEntity::tick) under any rate
    /// or budget. The mark stays through a change of parent, and means nothing on a map or a grid. It needs protocol 2.
    ///
    /// ```
    /// # use purview::*;
    /// let mut config = Config::station();
    /// config.new_budget = 1;
    /// # let mut server = Server::new(config, Schema::new())?;
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// # let hero = server.spawn(map, [0.0, 0.0])?;
    /// # server.possess(alice, hero, Viewer::default())?;
    /// let soldier = server.spawn(map, [5.0, 0.0])?;
    /// let gun = server.spawn(soldier, [0.3, 0.0])?;
    /// server.set_part(gun, true)?;
    /// server.tick();
    ///
    /// assert_eq!(server.session(alice)?.presence(gun), Presence::Present);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_part(&mut self, entity: Entity, is_part: bool) -> Result<()> {
        self.config.needs_protocol_2("a part", is_part)?;
        self.edit_plain(entity, |traits| traits.part = is_part)
    }

    /// Sets how strongly an entity's updates compete under a byte budget, from 1/16 to 16. It starts as 1. Above 1, the
    /// entity also enters before the others in view. It multiplies the distances of the [rates](crate::Config::rates) too.
    pub fn set_importance(&mut self, entity: Entity, importance: f32) -> Result<()> {
        let index = self.world.index(entity)?;
        in_range("an importance", importance, 1.0 / 16.0, 16.0)?;
        self.world.set_importance(index, importance);
        Ok(())
    }

    /// Sets the owner of an entity and of those descendants that have none of their own. An owner that disconnects stays set,
    /// and so admits nobody.
    pub fn set_owner(&mut self, entity: Entity, owner: Option<Session>) -> Result<()> {
        self.world.index(entity)?;
        owner.map_or(Ok(()), |owner| self.check_target(owner.into()))?;
        self.edit(entity, |traits| traits.owner = owner)
    }

    /// Sets the team of an entity and of those descendants that have none of their own. A team that is removed stays set, and
    /// so admits nobody.
    pub fn set_team(&mut self, entity: Entity, team: Option<Group>) -> Result<()> {
        self.world.index(entity)?;
        team.map_or(Ok(()), |team| self.check_target(team.into()))?;
        self.edit(entity, |traits| traits.team = team)
    }

    /// Limits an entity and its descendants to its owner or its team. Like a mask, this does not bind what is forced.
    pub fn set_audience(&mut self, entity: Entity, audience: Audience) -> Result<()> {
        self.edit(entity, |traits| traits.audience = audience)
    }

    fn edit(&mut self, entity: Entity, edit: impl FnOnce(&mut Traits)) -> Result<()> {
        self.world.index(entity).map(|index| self.world.edit(index, edit))
    }

    fn edit_plain(&mut self, entity: Entity, edit: impl FnOnce(&mut Traits)) -> Result<()> {
        self.row(entity, PLAIN).map(|index| self.world.edit(index, edit))
    }
}
