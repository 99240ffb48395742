//! Who owns what, in JetStream's key-value store.
//!
//! Each key only moves forward, by compare-and-set on its revision. A write can therefore be repeated safely when its answer is lost.

use std::time::{Duration, SystemTime};

use async_nats::Client;
use async_nats::jetstream::kv::{self, Operation, UpdateErrorKind};
use async_nats::jetstream::stream;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{Error, GlobalId, packet};

/// Starts each value. The store outlives the processes that write it, so change the types below only under a new one.
const VERSION: u8 = 1;

const ENTITIES: &str = "entity.";

/// Where an entity is. See [`Cluster::owner`](crate::Cluster::owner).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// The zone that has it, had it when it stopped, or is about to get it.
    pub zone: u16,
    /// Whether it is on its way there.
    pub is_in_transit: bool,
}

/// The value of an entity's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ownership {
    pub hops: u32,
    pub zone: u16,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    /// With all that the zone needs to take it in.
    InTransit(ByteBuf),
    /// By that run of the zone.
    Held(u32),
    /// Despawned, or carried off under another.
    Gone,
}

impl Ownership {
    /// If two runs have taken in the same arrival, the later has it.
    fn order(&self) -> (u32, u8, u32) {
        match self.state {
            State::InTransit(_) => (self.hops, 0, 0),
            State::Held(run) => (self.hops, 1, run),
            State::Gone => (self.hops, 2, 0),
        }
    }

    /// What a change to the store says of an entity.
    pub fn of(entry: &kv::Entry) -> Option<(GlobalId, Self)> {
        let id = u128::from_str_radix(entry.key.strip_prefix(ENTITIES)?, 16).ok()?;
        Some((GlobalId::from_bits(id), value_of(entry).ok()??))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Store(kv::Store);

impl Store {
    /// A bucket that is there is left as it is, since its operator may have given it replicas.
    pub async fn open(client: Client, bucket: String) -> Result<Self, Error> {
        let mut jetstream = async_nats::jetstream::new(client);
        jetstream.set_timeout(Duration::from_secs(2));
        // This is the stream that `create_key_value` would make, which cannot read the account of a server as old as Debian 12's.
        let stream = stream::Config {
            name: format!("KV_{bucket}"),
            subjects: vec![format!("$KV.{bucket}.>")],
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            allow_direct: true,
            deny_delete: true,
            ..Default::default()
        };
        // Of members that make it at the same moment NATS may refuse some, so that counts only if it is not there afterwards.
        let made = jetstream.get_or_create_stream(stream).await;
        jetstream.get_key_value(bucket).await.map(Self).map_err(|unopened| match made {
            Err(cause) => Error::nats(format!("no key-value store; is JetStream on? {cause}")),
            Ok(_) => Error::nats(unopened),
        })
    }

    async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<(Option<T>, u64), Error> {
        let entry = self.0.entry(key).await.map_err(Error::nats)?;
        entry.map_or(Ok((None, 0)), |entry| Ok((value_of(&entry)?, entry.revision)))
    }

    /// Stores what `next` makes of a key's value, unless that is `None`. Gives the value that then stands, and its revision.
    async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        next: impl Fn(Option<&T>) -> Option<T>,
    ) -> Result<(Option<T>, u64), Error> {
        loop {
            let (old, revision) = self.read(key).await?;
            let Some(new) = next(old.as_ref()) else { return Ok((old, revision)) };
            match self.0.update(key, packet::encode(&(VERSION, &new)).into(), revision).await {
                Ok(revision) => return Ok((Some(new), revision)),
                Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => {}
                Err(error) => return Err(Error::nats(error)),
            }
        }
    }

    pub async fn agree(self, name: String, proposal: Vec<u8>) -> Result<Vec<u8>, Error> {
        let (value, _) =
            self.update(&format!("agreed.{name}"), |old| old.is_none().then(|| proposal.clone())).await?;
        Ok(value.unwrap_or(proposal))
    }

    /// Gives a zone's new run, and the revision at which it began. Runs follow the clock, so they differ even from those of a store
    /// that has been lost.
    pub async fn begin_run(self, zone: u16) -> Result<(u32, u64), Error> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as u32);
        let next = |last: Option<&u32>| Some(now.max(last.map_or(1, |last| last.saturating_add(1))));
        let (run, revision) = self.update(&zone_key(zone), next).await?;
        Ok((run.unwrap_or(now), revision))
    }

    /// Gives a revision up to which no later run had begun, or `None` if one has. This writes, because a read might be answered by a
    /// replica that is behind.
    pub async fn confirm_run(&self, zone: u16, run: u32) -> Result<Option<u64>, Error> {
        let (latest, revision) =
            self.update(&zone_key(zone), |latest| (latest <= Some(&run)).then_some(run)).await?;
        Ok((latest == Some(run)).then_some(revision))
    }

    /// Does nothing if the entity's key has got as far already.
    pub async fn advance(&self, entity: GlobalId, new: &Ownership) -> Result<(), Error> {
        let next =
            |old: Option<&Ownership>| old.is_none_or(|old| old.order() < new.order()).then(|| new.clone());
        self.update(&entity_key(entity), next).await.map(drop)
    }

    /// Takes an entity from an earlier run of the same zone, and gives its new count of hops. That shuts out any hand-over which
    /// the earlier run has still to write.
    pub async fn reclaim(
        self,
        entity: GlobalId,
        hops: u32,
        zone: u16,
        run: u32,
    ) -> Result<Option<u32>, Error> {
        let held = |hops: u32| Ownership { hops: hops.saturating_add(1), zone, state: State::Held(run) };
        let next = |old: Option<&Ownership>| match old {
            None => Some(held(hops)),
            // It has crossed under another root since.
            Some(old) if old.state == State::Gone && old.hops < hops => Some(held(hops)),
            Some(old) => (old.zone == zone && matches!(old.state, State::Held(earlier) if earlier < run))
                .then(|| held(old.hops)),
        };
        let (now, _) = self.update(&entity_key(entity), next).await?;
        Ok(now.filter(|now| now.zone == zone && now.state == State::Held(run)).map(|now| now.hops))
    }

    pub async fn owner(self, entity: GlobalId) -> Result<Option<Owner>, Error> {
        let known =
            self.read::<Ownership>(&entity_key(entity)).await?.0.filter(|known| known.state != State::Gone);
        Ok(known.map(|known| Owner {
            zone: known.zone,
            is_in_transit: matches!(known.state, State::InTransit(_)),
        }))
    }

    pub async fn changes_from(&self, revision: u64) -> Result<kv::Watch, Error> {
        self.0.watch_from_revision(format!("{ENTITIES}*"), revision).await.map_err(Error::nats)
    }

    /// Removes an entity's key without a trace, unless it has changed since that revision.
    pub async fn forget(&self, entity: GlobalId, revision: u64) -> Result<(), Error> {
        let subject = format!("{}{}", self.0.prefix, entity_key(entity));
        self.0.stream.purge().filter(subject).sequence(revision + 1).await.map(drop).map_err(Error::nats)
    }
}

fn entity_key(entity: GlobalId) -> String {
    format!("{ENTITIES}{:x}", entity.to_bits())
}

fn zone_key(zone: u16) -> String {
    format!("zone.{zone}")
}

fn value_of<T: DeserializeOwned>(entry: &kv::Entry) -> Result<Option<T>, Error> {
    match postcard::from_bytes(&entry.value) {
        _ if entry.operation != Operation::Put => Ok(None),
        Ok((VERSION, value)) => Ok(Some(value)),
        _ => {
            Err(Error::nats(format!("the key {} is damaged, or from a newer version of Purview", entry.key)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_moves_forward_through_hops_and_runs() {
        let in_transit = || State::InTransit(ByteBuf::new());
        let states = [in_transit(), State::Held(7), State::Held(8), State::Gone];
        let history = states.map(|state| (1, state)).into_iter().chain([(2, in_transit())]);

        let orders = history.map(|(hops, state)| Ownership { hops, zone: 0, state }.order());

        assert!(orders.is_sorted_by(|earlier, later| earlier < later));
    }
}
