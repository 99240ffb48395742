//! The table of sessions.

use purview_soa::Slots;

use super::client::Client;
use super::context::Context;
use super::frames::FrameStore;
use super::link::Clock;
use crate::column::put;
use crate::ids::Stamp;
use crate::interest::Groups;
use crate::log::Baselines;
use crate::workers::{Workers, locality};
use crate::{Config, Error, Group, Result, Session, limits};

/// What only the latest one in so many sessions lacks is not worth keeping encoded.
const FEW_LATE: usize = 16;

#[derive(Debug)]
pub(crate) struct Sessions {
    slots: Slots,
    /// By slot, where each session is in `clients`.
    positions: Vec<usize>,
    /// In an order that suits the cache.
    pub clients: Vec<Client>,
    pub frames: FrameStore,
    baselines: Vec<Stamp>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            slots: Slots::new(limits::SESSIONS),
            positions: Vec::new(),
            clients: Vec::new(),
            frames: FrameStore::default(),
            baselines: Vec::new(),
        }
    }
}

impl Sessions {
    pub fn connect(&mut self, config: &Config) -> Result<Session> {
        let session =
            Session(self.slots.insert().ok_or(Error::Limit { what: "sessions", limit: limits::SESSIONS })?);
        put(&mut self.positions, session.index(), self.clients.len());
        self.clients.push(Client::new(session, config));
        Ok(session)
    }

    pub fn disconnect(&mut self, session: Session) -> Result<()> {
        let at = self.position(session)?;
        self.clients.swap_remove(at);
        if let Some(moved) = self.clients.get(at) {
            self.positions[moved.session().index() as usize] = at;
        }
        self.frames.discard(session);
        self.slots.remove(session.index());
        self.slots.recycle();
        Ok(())
    }

    #[inline]
    fn position(&self, session: Session) -> Result<usize> {
        let position = self.slots.contains(session.0).then(|| self.positions[session.index() as usize]);
        position.ok_or(Error::UnknownSession(session))
    }

    pub fn get(&self, session: Session) -> Result<&Client> {
        self.position(session).map(|at| &self.clients[at])
    }

    #[inline]
    pub fn get_mut(&mut self, session: Session) -> Result<&mut Client> {
        self.position(session).map(|at| &mut self.clients[at])
    }

    /// By slot.
    pub fn iter(&self) -> impl Iterator<Item = &Client> {
        self.slots.iter().map(|slot| &self.clients[self.positions[slot as usize]])
    }

    /// Reads the inboxes, and opens the epochs that are due.
    pub fn begin_tick(&mut self, clock: Clock, config: &Config) -> Baselines {
        let mut least = clock.now;
        self.baselines.clear();
        for client in &mut self.clients {
            let baselines = client.begin_tick(clock, config);
            least = least.min(baselines.least);
            self.baselines.push(baselines.common);
        }
        let few = self.clients.len() / FEW_LATE;
        let common =
            if self.baselines.is_empty() { clock.now } else { *self.baselines.select_nth_unstable(few).1 };
        Baselines { least, common }
    }

    pub fn make_frames(&mut self, context: &Context<'_>, workers: &Workers) {
        self.frames.clear();
        let load = |client: &Client| client.prefetch(context.scene);
        workers.each(&mut self.clients, &mut self.frames.batches, load, |client, scratch, batch| {
            let (start, spare) = (batch.bytes.len(), batch.bytes.spare_capacity_mut());
            purview_soa::prefetch_slice(&spare[..spare.len().min(1024)]);
            client.tick(context, scratch, &mut batch.bytes);
            batch.needed = batch.needed.max(start + client.stats.raw_bytes);
            batch.ends.push((client.session(), batch.bytes.len()));
        });
        self.frames.index(self.positions.len());
    }

    /// Has the next tick open an epoch for every session.
    pub fn restart_all(&mut self) {
        self.clients.iter_mut().for_each(|client| client.link.broken = true);
    }

    /// Puts together those that share a group's sight, and then those that stand near each other.
    pub fn sort(&mut self, groups: &Groups, chunk_size: f32) {
        self.clients.sort_unstable_by_key(|Client { interest, .. }| {
            let sees = |&&group: &&Group| !groups.get(group).seen.pages.is_empty();
            let place = interest.viewers.first().and_then(|viewer| viewer.place);
            (interest.identity.groups.iter().find(sees).copied(), locality(place, chunk_size))
        });
        for (at, client) in self.clients.iter().enumerate() {
            self.positions[client.session().index() as usize] = at;
        }
    }
}
