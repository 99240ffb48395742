//! The calls about sessions, groups, viewers and overrides.

use super::Server;
use crate::error::within;
use crate::wire::Receipt;
use crate::world::pin;
use crate::{
    AckError, Budget, ComponentKind, Entity, Error, Group, Inbox, Observer, Result, Session, Target, Viewer,
    Watch, limits,
};

/// Sessions.
impl Server {
    /// Opens a session for a new client. It gets a frame from the next tick on.
    pub fn connect(&mut self) -> Result<Session> {
        self.sessions.connect(&self.config)
    }

    /// Closes a session, and drops its viewers, overrides and loans.
    pub fn disconnect(&mut self, session: Session) -> Result<()> {
        self.sessions.disconnect(session)?;
        self.world.unpin_all(session.into());
        self.sessions.clients.iter_mut().for_each(|client| client.interest.set_loan(session, false));
        Ok(())
    }

    /// Lets `borrower` count as the owner of all that `owner` owns, as a spectator needs to. It then reads the components for the owner,
    /// and the entities that are limited to the owner may be in its view. It gains no viewer, and nothing that `owner` has borrowed.
    /// The loan lasts until it is [ended](Self::end_loan) or either disconnects.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let hand = schema.bytes_component("hand", Audience::Owner)?;
    /// # let mut server = Server::new(Config::station(), schema)?;
    /// # let (map, player, spectator) = (server.spawn_map()?, server.connect()?, server.connect()?);
    /// let seat = server.spawn(map, [0.0, 0.0])?;
    /// server.set_owner(seat, Some(player))?;
    /// server.set_bytes(seat, hand, b"two aces")?;
    ///
    /// server.add_camera(spectator, seat, Viewer::default())?;
    /// server.lend_secrets(player, spectator)?;
    /// server.tick();
    /// assert!(server.session(spectator)?.components(seat).eq([(hand, &b"two aces"[..])]));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn lend_secrets(&mut self, owner: Session, borrower: Session) -> Result<()> {
        self.set_loan(owner, borrower, true)
    }

    /// Undoes [`lend_secrets`](Self::lend_secrets), if there is such a loan.
    pub fn end_loan(&mut self, owner: Session, borrower: Session) -> Result<()> {
        self.set_loan(owner, borrower, false)
    }

    fn set_loan(&mut self, owner: Session, borrower: Session, is_lent: bool) -> Result<()> {
        self.check_target(owner.into())?;
        self.sessions.get_mut(borrower).map(|client| client.interest.set_loan(owner, is_lent))
    }

    /// Takes an ack from a session's client. One that is old, repeated or from an earlier epoch acknowledges nothing. If
    /// only such acks keep coming, the server takes the link to be congested and lets entities enter more slowly.
    #[inline]
    pub fn receive(&mut self, session: Session, ack: &[u8]) -> Result<(), AckError> {
        let client = self.sessions.get_mut(session).map_err(|_| AckError::UnknownSession(session))?;
        client.link.receive(Receipt::decode(ack)?, self.last_tick)
    }

    /// A handle through which other threads can deliver a session's acks.
    pub fn inbox(&self, session: Session) -> Result<Inbox> {
        self.sessions.get(session).map(|client| client.link.inbox())
    }

    /// Gives a session a budget of its own, or with `None` that of the settings.
    pub fn set_budget(&mut self, session: Session, budget: Option<Budget>) -> Result<()> {
        let client = self.sessions.get_mut(session)?;
        budget.as_ref().map_or(Ok(()), Budget::validate)?;
        client.budget = budget;
        Ok(())
    }

    /// Sets a few bytes that go in each of a session's frames until set again, such as the number of the last input handled.
    pub fn set_note(&mut self, session: Session, note: &[u8]) -> Result<()> {
        let client = self.sessions.get_mut(session)?;
        within("bytes in a note", note.len(), limits::NOTE_BYTES)?;
        client.note.clear();
        client.note.extend_from_slice(note);
        Ok(())
    }

    /// Makes a group with no members.
    pub fn create_group(&mut self) -> Result<Group> {
        let group =
            Group(self.groups.insert().ok_or(Error::Limit { what: "groups", limit: limits::GROUPS })?);
        self.shared.add_group(group);
        Ok(group)
    }

    /// Removes a group, with its viewers and overrides.
    pub fn remove_group(&mut self, group: Group) -> Result<()> {
        self.check_target(group.into())?;
        self.world
            .pins
            .entities(group.into())
            .for_each(|index| self.shared.remove(Observer::Group(group), index));
        self.world.unpin_all(group.into());
        self.sessions.clients.iter_mut().for_each(|client| client.interest.set_membership(group, false));
        self.groups.remove(group.index());
        self.groups.recycle();
        Ok(())
    }

    /// Puts a session in a group. It may be in many.
    pub fn join(&mut self, session: Session, group: Group) -> Result<()> {
        self.set_membership(session, group, true)
    }

    /// Whether a group has been created and not removed.
    pub fn has_group(&self, group: Group) -> bool {
        self.check_target(group.into()).is_ok()
    }

    /// Takes a session out of a group, if it is in it.
    pub fn leave(&mut self, session: Session, group: Group) -> Result<()> {
        self.set_membership(session, group, false)
    }

    fn set_membership(&mut self, session: Session, group: Group, member: bool) -> Result<()> {
        self.check_target(session.into())?;
        self.check_target(group.into())?;
        self.sessions.get_mut(session).map(|client| client.interest.set_membership(group, member))
    }

    pub(crate) fn check_target(&self, target: Target) -> Result<()> {
        match target {
            Target::Session(session) => self.sessions.get(session).map(drop),
            Target::Group(group) if !self.groups.contains(group.0) => Err(Error::UnknownGroup(group)),
            Target::Group(_) | Target::Everyone => Ok(()),
        }
    }
}

/// Viewers. Adding one again replaces its [`Viewer`], which is cheap. Removing one that is not there
/// does nothing. A viewer goes when its entity despawns.
impl Server {
    /// Gives a session its own entity, in place of any other, and sets how that sees. The session always has that entity and
    /// what it carries, and its view loads before any camera's.
    pub fn possess(&mut self, session: Session, entity: Entity, viewer: Viewer) -> Result<()> {
        let before = self.sessions.get(session)?.interest.own().map(|own| own.entity);
        self.add_viewer(session, entity, viewer, pin::OWN)?;
        before
            .filter(|&before| before != entity.index())
            .inspect(|&before| _ = self.world.unpin(session.into(), before, pin::OWN));
        Ok(())
    }

    /// Takes a session's own entity from it.
    pub fn unpossess(&mut self, session: Session) -> Result<()> {
        let client = self.sessions.get_mut(session)?;
        client
            .interest
            .own()
            .map(|own| own.entity)
            .inspect(|&own| self.release(session.into(), own, pin::OWN));
        Ok(())
    }

    /// Lets a session see from another entity too. That entity is forced, but what it carries is not.
    pub fn add_camera(&mut self, session: Session, entity: Entity, viewer: Viewer) -> Result<()> {
        self.add_viewer(session, entity, viewer, pin::CAMERA)
    }

    /// Removes a camera.
    pub fn remove_camera(&mut self, session: Session, entity: Entity) -> Result<()> {
        self.remove_pin(session.into(), entity, pin::CAMERA)
    }

    /// Lets an entity see for every session in a group, as in a team's fog of war. It looks once however many they are, and its
    /// entity is overridden for them.
    pub fn add_group_viewer(&mut self, group: Group, entity: Entity, viewer: Viewer) -> Result<()> {
        self.check_pin(group.into(), entity)?;
        viewer.validate()?;
        self.shared.set(Observer::Group(group), entity.index(), viewer, &self.config);
        self.world.uses_heights |= viewer.vertical_range().is_some();
        self.add_pin(group.into(), entity, pin::GROUP_VIEWER)
    }

    /// Removes a group viewer.
    pub fn remove_group_viewer(&mut self, group: Group, entity: Entity) -> Result<()> {
        self.remove_pin(group.into(), entity, pin::GROUP_VIEWER)
    }

    /// Gives an entity a viewer with no client, for an NPC. It senses only entities with a signal, and makes no frames.
    pub fn add_watcher(&mut self, entity: Entity, viewer: Viewer) -> Result<()> {
        let index = self.world.index(entity)?;
        viewer.validate()?;
        self.shared.set(Observer::Watcher, index, viewer, &self.config);
        Ok(())
    }

    /// Removes a watcher.
    pub fn remove_watcher(&mut self, entity: Entity) -> Result<()> {
        self.world.index(entity).map(|index| self.shared.remove(Observer::Watcher, index))
    }

    /// What an entity's watcher sensed in the last tick.
    pub fn watcher(&self, entity: Entity) -> Result<Watch<'_>> {
        self.shared.watcher(self.world.index(entity)?).ok_or(Error::NotAWatcher(entity))
    }

    /// Every watcher, in an order that depends only on the calls made.
    pub fn watchers(&self) -> impl Iterator<Item = (Entity, Watch<'_>)> {
        self.shared.watchers().map(|(index, watch)| (self.world.entity(index), watch))
    }

    fn add_viewer(&mut self, session: Session, entity: Entity, viewer: Viewer, sort: u32) -> Result<()> {
        self.check_pin(session.into(), entity)?;
        viewer.validate()?;
        self.sessions.get_mut(session)?.interest.set_viewer(sort, entity.index(), viewer, &self.config)?;
        self.world.uses_heights |= viewer.vertical_range().is_some();
        self.add_pin(session.into(), entity, sort)
    }
}

/// Forces and overrides. Each lasts until it is removed, or its entity, session or group is. Adding or removing one twice is the
/// same as once.
impl Server {
    /// Sends an entity and its ancestors, but not its children, wherever it is. No mask, audience or budget holds it back.
    pub fn force(&mut self, entity: Entity, target: impl Into<Target>) -> Result<()> {
        self.add_pin(target.into(), entity, pin::FORCE)
    }

    /// Undoes [`force`](Self::force) for the same target.
    pub fn unforce(&mut self, entity: Entity, target: impl Into<Target>) -> Result<()> {
        self.remove_pin(target.into(), entity, pin::FORCE)
    }

    /// Sends an entity, its ancestors and its descendants, wherever it is. Masks, audiences and budgets apply, and descent stops
    /// at what has a signal or is concealed below the entity's own children.
    pub fn add_override(&mut self, entity: Entity, target: impl Into<Target>) -> Result<()> {
        self.add_pin(target.into(), entity, pin::OVERRIDE)
    }

    /// Undoes [`add_override`](Self::add_override) for the same target.
    pub fn remove_override(&mut self, entity: Entity, target: impl Into<Target>) -> Result<()> {
        self.remove_pin(target.into(), entity, pin::OVERRIDE)
    }

    /// Sends an entity's place and only these kinds of its components, wherever it is and whatever their weights. Its ancestors come
    /// with their places alone, except that its grid and its map are read in full. Its descendants and events do not come. Masks,
    /// audiences and budgets apply, and a viewer that has it in view still reads what it would. It replaces any limited override of
    /// that entity for the same target.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let health = schema.component::<u16>("health", Audience::Everyone)?;
    /// let outfit = schema.component::<u16>("outfit", Audience::Everyone)?;
    /// # let (mut server, mut replica) = (Server::new(Config::open_world(), schema.clone())?, Replica::new(schema));
    /// # let (map, alice, party) = (server.spawn_map()?, server.connect()?, server.create_group()?);
    /// # server.join(alice, party)?;
    /// let friend = server.spawn(map, [900.0, 0.0])?;
    /// server.set(friend, health, &70)?;
    /// server.set(friend, outfit, &3)?;
    /// server.add_limited_override(friend, party, &[health.kind()])?;
    ///
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// let on_the_map = replica.get(friend).unwrap();
    /// assert_eq!((on_the_map.get(health), on_the_map.get(outfit)), (Some(70), None));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_limited_override(
        &mut self,
        entity: Entity,
        target: impl Into<Target>,
        kinds: &[ComponentKind],
    ) -> Result<()> {
        let target = target.into();
        let index = self.check_pin(target, entity)?;
        kinds.iter().try_for_each(|&kind| self.schema.component_info(kind).map(drop))?;
        let class = self.world.classes.list(kinds)?;
        self.world.pin(target, index, class);
        self.world.unpin(target, index, pin::LIMITED & !class);
        Ok(())
    }

    /// Undoes [`add_limited_override`](Self::add_limited_override) for the same target.
    pub fn remove_limited_override(&mut self, entity: Entity, target: impl Into<Target>) -> Result<()> {
        self.remove_pin(target.into(), entity, pin::LIMITED)
    }

    fn check_pin(&self, target: Target, entity: Entity) -> Result<u32> {
        self.check_target(target).and_then(|()| self.world.index(entity))
    }

    fn add_pin(&mut self, target: Target, entity: Entity, sort: u32) -> Result<()> {
        self.check_pin(target, entity).map(|index| self.world.pin(target, index, sort))
    }

    fn remove_pin(&mut self, target: Target, entity: Entity, sort: u32) -> Result<()> {
        self.check_pin(target, entity).map(|index| self.release(target, index, sort))
    }

    /// Removes pins, and the viewers that they stand for.
    fn release(&mut self, target: Target, index: u32, sorts: u32) {
        let removed = self.world.unpin(target, index, sorts);
        match target {
            Target::Session(session) => {
                let Ok(client) = self.sessions.get_mut(session) else { return };
                let viewers = [pin::OWN, pin::CAMERA].into_iter().filter(|sort| removed & sort != 0);
                viewers.for_each(|sort| client.interest.remove_viewer(sort, index));
            }
            Target::Group(group) if removed & pin::GROUP_VIEWER != 0 => {
                self.shared.remove(Observer::Group(group), index)
            }
            Target::Group(_) | Target::Everyone => {}
        }
    }

    pub(super) fn unpin_despawned(&mut self, entity: Entity) {
        self.shared.remove(Observer::Watcher, entity.index());
        while let Some(&target) = self.world.pins.targets(entity.index()).last() {
            if let Target::Session(session) = target
                && self.world.pins.get(target, entity.index()) & pin::OWN != 0
                && let Ok(client) = self.sessions.get_mut(session)
            {
                client.lost_own.push(entity);
            }
            self.release(target, entity.index(), u32::MAX);
        }
    }
}
