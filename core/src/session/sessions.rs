//! The table of sessions.

use std::sync::atomic::{AtomicBool, Ordering};

use purview_soa::Slots;

use super::{Client, Context, Dispatch, Link};
use crate::changes::HISTORY;
use crate::ids::Stamp;
use crate::workers::{Workers, locality};
use crate::world::put;
use crate::{Config, Error, Result, Session, Tick, limits};

#[derive(Debug)]
pub(crate) struct Sessions {
    slots: Slots,
    /// By slot, like `places`. Acks touch this column alone.
    links: Vec<Link>,
    /// Where each session is in `clients`.
    places: Vec<usize>,
    /// In an order that suits the cache.
    pub clients: Vec<Client>,
    pub dispatch: Dispatch,
    /// Whether the last tick left any outbox past its limit. If not, the next need not look at each.
    backed_up: AtomicBool,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            slots: Slots::new(limits::SESSIONS),
            links: Vec::new(),
            places: Vec::new(),
            clients: Vec::new(),
            dispatch: Dispatch::default(),
            backed_up: AtomicBool::new(false),
        }
    }
}

impl Sessions {
    pub fn connect(&mut self) -> Result<Session> {
        let session =
            Session(self.slots.insert().ok_or(Error::Limit { what: "sessions", limit: limits::SESSIONS })?);
        put(&mut self.links, session.index(), Link::default());
        put(&mut self.places, session.index(), self.clients.len());
        self.clients.push(Client::new(session));
        Ok(session)
    }

    pub fn disconnect(&mut self, session: Session) -> Result<()> {
        let at = self.places[self.slot(session)?];
        self.clients.swap_remove(at);
        if let Some(moved) = self.clients.get(at) {
            self.places[moved.outlook.session.index() as usize] = at;
        }
        self.links[session.index() as usize] = Link::default();
        self.dispatch.discard(session);
        self.slots.remove(session.index());
        self.slots.recycle();
        Ok(())
    }

    #[inline]
    fn slot(&self, session: Session) -> Result<usize> {
        if self.slots.contains(session.0) {
            Ok(session.index() as usize)
        } else {
            Err(Error::UnknownSession(session))
        }
    }

    pub fn get(&self, session: Session) -> Result<(&Client, &Link)> {
        self.slot(session).map(|slot| (&self.clients[self.places[slot]], &self.links[slot]))
    }

    pub fn client(&mut self, session: Session) -> Result<&mut Client> {
        self.slot(session).map(|slot| &mut self.clients[self.places[slot]])
    }

    #[inline]
    pub fn link(&mut self, session: Session) -> Result<&mut Link> {
        self.slot(session).map(|slot| &mut self.links[slot])
    }

    /// The first session at or after a slot.
    pub fn from(&self, slot: u32) -> Option<(&Client, &Link)> {
        let slot = (slot..self.links.len() as u32).find(|&slot| self.slots.is_live(slot))? as usize;
        Some((&self.clients[self.places[slot]], &self.links[slot]))
    }

    /// Reads the inboxes and opens the epochs that are due. Gives the age of the oldest ack that the shared changes should serve.
    pub fn begin_tick(&mut self, tick: Tick, now: Stamp, config: &Config) -> Stamp {
        let backed_up = std::mem::take(self.backed_up.get_mut());
        let ages = self.slots.iter().map(|slot| {
            let (link, client) =
                (&mut self.links[slot as usize], &mut self.clients[self.places[slot as usize]]);
            link.read_inbox(Tick(tick.0 - 1));
            let acked = link.acked_stamp(tick, now);
            if link.needs_epoch(tick, config) || (backed_up && client.outbox.stays_overfull(acked)) {
                link.events_dropped = client.restart(acked);
                link.open_epoch(tick);
            }
            link.age(tick)
        });
        ages.filter(|&age| age <= HISTORY.into()).max().unwrap_or(0) as Stamp
    }

    pub fn make_frames(&mut self, context: &Context<'_>, workers: &Workers) {
        self.dispatch.clear();
        let load = |client: &Client| client.prefetch(context.scene);
        workers.each(&mut self.clients, &mut self.dispatch.bundles, load, |client, scratch, bundle| {
            let session = client.outlook.session;
            client.tick(&self.links[session.index() as usize], context, scratch, &mut bundle.bytes);
            bundle.ends.push((session, bundle.bytes.len()));
            if client.outbox.is_overfull() {
                self.backed_up.store(true, Ordering::Relaxed);
            }
        });
        self.dispatch.index(self.links.len());
    }

    pub fn restart_all(&mut self) {
        self.links.iter_mut().for_each(|link| link.broken = true);
    }

    pub fn sort(&mut self, chunk_size: f32) {
        self.clients.sort_unstable_by_key(|client| {
            locality(client.outlook.eyes.first().and_then(|eye| eye.place), chunk_size)
        });
        for (at, client) in self.clients.iter().enumerate() {
            self.places[client.outlook.session.index() as usize] = at;
        }
    }
}
