//! One session, and what its client holds.

use std::fmt;

use purview_soa::Key;

use crate::access::Access;
use crate::interest::ActiveViewer;
use crate::session::Client;
use crate::wire::{self, Format};
use crate::{
    Budget, ComponentKind, Entity, Group, Presence, Senses, Server, Session, SessionStats, Tick, Viewer,
};

/// A session on a [`Server`]. What it holds is what its client has once it applies the last frame.
#[derive(Clone, Copy)]
pub struct SessionRef<'a> {
    pub(super) server: &'a Server,
    pub(super) client: &'a Client,
}

/// A present entity with a change that the session has not been sent yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stale {
    /// The entity.
    pub entity: Entity,
    /// How many ticks ago a frame last brought it up to date.
    pub ticks: u32,
    /// Whether the byte budget has held the change back. If not, it waits for its [rate](crate::Config::rates).
    pub is_held_back: bool,
}

impl<'a> SessionRef<'a> {
    /// Its handle.
    pub fn id(&self) -> Session {
        self.client.session()
    }

    /// Its epoch, or 0 before its first tick.
    pub fn epoch(&self) -> u64 {
        self.client.link.epoch
    }

    /// The newest tick that its client has acknowledged in this epoch.
    pub fn acknowledged(&self) -> Option<Tick> {
        self.client.link.acked
    }

    /// Its own entity and viewer.
    pub fn own(&self) -> Option<(Entity, Viewer)> {
        self.client.interest.own().map(|viewer| self.viewer(viewer))
    }

    /// Its cameras, in the order added.
    pub fn cameras(&self) -> Vec<(Entity, Viewer)> {
        self.client.interest.cameras().iter().map(|viewer| self.viewer(viewer)).collect()
    }

    fn viewer(&self, viewer: &ActiveViewer) -> (Entity, Viewer) {
        (self.server.world.entity(viewer.entity), viewer.settings)
    }

    /// Its groups, sorted.
    pub fn groups(&self) -> Vec<Group> {
        self.client.interest.identity.groups.to_vec()
    }

    /// The sessions that have [lent](Server::lend_secrets) it their secrets, sorted.
    pub fn lenders(&self) -> Vec<Session> {
        self.client.interest.identity.lenders.clone()
    }

    /// Its own budget, or else that of the settings.
    pub fn budget(&self) -> Budget {
        self.client.budget(&self.server.config)
    }

    /// What it holds of an entity. Any handle is safe, so this can check an id that its client has sent.
    pub fn presence(&self, entity: Entity) -> Presence {
        let (chunks, ledger) = (&self.server.chunks, &self.client.ledger);
        match self.server.world.index(entity) {
            Ok(index) if ledger.rows.is_present(chunks, index) => Presence::Present,
            Ok(index) if ledger.detached.contains(chunks.derived(index).ordinal) => Presence::Detached,
            _ => Presence::Unknown,
        }
    }

    /// Its present entities, in no set order.
    pub fn present(&self) -> impl Iterator<Item = Entity> + use<'a> {
        live(
            self.server,
            self.client.ledger.rows.entities(&self.server.chunks, &self.client.ledger.rows.held),
        )
    }

    /// Its detached entities, in no set order.
    pub fn detached(&self) -> impl Iterator<Item = Entity> + use<'a> {
        let ordinals = &self.server.chunks.ordinals;
        live(self.server, self.client.ledger.detached.ordinals().map(|ordinal| ordinals.entity(ordinal)))
    }

    /// The entities that it wants and that wait for its budget, by index.
    pub fn waiting(&self) -> Vec<Entity> {
        let waiting = self.client.ledger.rows.entities(&self.server.chunks, &self.client.ledger.rows.waiting);
        let mut waiting = Vec::from_iter(live(self.server, waiting));
        waiting.sort_unstable();
        waiting
    }

    /// The entities that entered or re-entered in the last tick, in no set order.
    #[inline]
    pub fn entered(&self) -> impl Iterator<Item = Entity> + use<'a> {
        let world = &self.server.world;
        self.client.ledger.arrivals().map(|index| world.entity(index))
    }

    /// The entities that left in the last tick, and then those that it held and that despawned. One that left may have entered
    /// again in the same tick. A new epoch drops everything, and lists nothing here.
    #[inline]
    pub fn left(&self) -> impl Iterator<Item = Entity> + use<'a> {
        let (world, removals) = (&self.server.world, wire::removals(self.client.ledger.last_removals()));
        removals.map(|(index, generation)| {
            generation.map_or_else(|| world.entity(index), |generation| Entity(Key { index, generation }))
        })
    }

    /// The present entities that a rate or the byte budget has kept from being current after the last tick, by index.
    pub fn stale(&self) -> Vec<Stale> {
        let Server { world, log, schema, config, .. } = self.server;
        let encoder = log.encoder(world, schema, Format::of(config));
        let unsent = self.client.unsent_changes(&self.server.chunks, &encoder);
        let stale = |(index, ticks, period)| Stale {
            entity: world.entity(index),
            ticks,
            is_held_back: ticks >= period,
        };
        let mut stale = Vec::from_iter(unsent.into_iter().map(stale));
        stale.sort_unstable_by_key(|stale| stale.entity.index());
        stale
    }

    /// The components of a present entity that it may read, by kind, with the values that they have now.
    pub fn components(&self, entity: Entity) -> impl Iterator<Item = (ComponentKind, &'a [u8])> + use<'a> {
        let (Server { world, chunks, .. }, rows) = (self.server, &self.client.ledger.rows);
        let row = world.index(entity).ok().and_then(|index| rows.of(chunks, index));
        row.filter(|row| row.is_in(&rows.held)).into_iter().flat_map(move |row| {
            let (all, access) =
                (world.components[entity.index() as usize].values(), rows.access(&world.classes, row));
            all.filter(move |&(kind, _)| world.classes.reads(access, kind))
        })
    }

    /// The senses by which its viewers have a present entity, if the server [reports](crate::Config::report_senses) them.
    pub fn senses(&self, entity: Entity) -> Option<Senses> {
        self.graded_access(entity).map(|access| access.sensed().senses)
    }

    /// The position that its client gets of a present entity which only [vague senses](crate::Config::vague_senses) find.
    pub fn vague_position(&self, entity: Entity) -> Option<[f32; 3]> {
        let (Server { world, log, config, .. }, access) = (self.server, self.graded_access(entity)?);
        let ((place, _), format) =
            (log.vague_moves.get(world.classes.vague_sense(access)?, entity.index()), Format::of(config));
        Some(world.up.swap_axes(format.position(format.encoder()(place, 0.0))))
    }

    /// The access to a present entity, if senses are reported.
    fn graded_access(&self, entity: Entity) -> Option<Access> {
        let (Server { world, chunks, .. }, rows) = (self.server, &self.client.ledger.rows);
        if !world.classes.reports_senses {
            return None;
        }
        Some(rows.access(&world.classes, rows.of_present(chunks, world.index(entity).ok()?)?))
    }

    /// The entities that it reads of a present entity's links of one kind.
    pub fn links(&self, entity: Entity, kind: ComponentKind) -> impl Iterator<Item = Entity> + use<'a> {
        let holder = self.server.world.index(entity);
        live(
            self.server,
            holder.map_or(&[][..], |holder| self.client.ledger.links.get(holder, kind)).iter().copied(),
        )
    }

    /// How many ticks lie between its updates of a present entity, by the [rates](crate::Config::rates). A byte budget may
    /// hold an update back for longer.
    pub fn period(&self, entity: Entity) -> Option<u32> {
        let (Server { world, chunks, .. }, ledger) = (self.server, &self.client.ledger);
        let row = ledger.rows.of(chunks, world.index(entity).ok()?)?;
        row.is_in(&ledger.rows.held).then(|| self.client.rates.period(ledger, row))
    }

    /// Its counts for the last tick.
    pub fn stats(&self) -> SessionStats {
        self.client.stats
    }
}

/// The handles of those of some entities that have not despawned since the last tick.
fn live(server: &Server, indices: impl Iterator<Item = u32>) -> impl Iterator<Item = Entity> {
    indices.filter(|&index| server.world.slots.is_live(index)).map(|index| server.world.entity(index))
}

impl fmt::Debug for SessionRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionRef").field(&self.id()).finish()
    }
}
