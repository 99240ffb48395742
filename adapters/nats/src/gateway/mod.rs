//! Holds clients' connections, and relays between them and the zones.

mod admission;
mod connections;
mod plain;
mod player;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::StreamExt;
use purview_quic::{Identity, Relay};
use tokio::sync::{oneshot, watch};
use tokio::time::{self, MissedTickBehavior};

use self::connections::Connections;
use crate::cluster::Task;
use crate::cluster::bundle::{Address, Assembler, Outbox};
use crate::cluster::member::Member;
use crate::cluster::roster::{Role, Roster};
use crate::{Cluster, Error, ZoneInfo};

/// What clients send is gathered for so long, so that a zone gets few messages.
const UPLINK_INTERVAL: Duration = Duration::from_millis(4);

/// Settings of a [`Gateway`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayOptions {
    /// Those of its socket, as for a host. [`ZoneOptions::grace`](crate::ZoneOptions::grace) takes the place of their `grace`.
    pub network: purview_quic::Options,
    /// Where other gateways' clients can reach it, if that is not the address that it listens on.
    pub public_address: Option<SocketAddr>,
}

/// Serves clients on one UDP socket, for all the zones of a cluster. It runs in the background and needs no calls.
///
/// It accepts a [`Client`](crate::Client), and also any client of a [`Host`](purview_quic::Host), which then stays in its first
/// zone and at this gateway. New players are offered to the zones in turn. Dropping it sends its clients to other gateways.
#[derive(Debug)]
pub struct Gateway {
    address: SocketAddr,
    clients: Arc<AtomicUsize>,
    /// Asks the task to stop, and gets its connections back.
    stop: Option<(oneshot::Sender<()>, oneshot::Receiver<Connections>)>,
    _task: Task,
    member: Member,
}

impl Gateway {
    /// Listens on `address`, as [`Host::bind`](purview_quic::Host::bind) does. It takes half a second to learn of the zones.
    pub fn start(
        cluster: &Cluster,
        address: SocketAddr,
        identity: &Identity,
        options: GatewayOptions,
    ) -> Result<Self, Error> {
        let relay = Relay::bind(address, identity, &options.network)?;
        let (address, member, clients) =
            (relay.address(), Member::listen(cluster)?, Arc::<AtomicUsize>::default());
        let messages = member.take_role(
            Role::Gateway(options.public_address.unwrap_or(address)),
            Address::Gateway(member.id),
        )?;
        let mut connections = Connections::new(relay, Outbox::new(cluster, member.id), &options.network);
        let ((stop, is_stopped), (give_back, given_back)) = (oneshot::channel(), oneshot::channel());
        let (roster, count) = (member.roster.clone(), clients.clone());
        let task = cluster.spawn(async move {
            tokio::select! {
                () = serve(&mut connections, messages, roster, &count) => {}
                _ = is_stopped => {}
            }
            _ = give_back.send(connections);
        });
        Ok(Self { address, clients, stop: Some((stop, given_back)), _task: task, member })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many clients it has let in that are still there.
    pub fn clients(&self) -> usize {
        self.clients.load(Ordering::Relaxed)
    }

    /// The zones that are running, by number.
    pub fn zones(&self) -> Vec<ZoneInfo> {
        self.member.roster().zones.values().cloned().collect()
    }
}

impl Drop for Gateway {
    /// Closing the connections waits for the clients, which must not hold up the cluster's thread.
    fn drop(&mut self) {
        self.member.give_up_role();
        if let Some((stop, connections)) = self.stop.take() {
            drop(stop);
            drop(self.member.cluster.wait(async { connections.await.map_err(Error::nats) }));
        }
    }
}

async fn serve(
    connections: &mut Connections,
    mut messages: Subscriber,
    roster: watch::Receiver<Roster>,
    count: &AtomicUsize,
) {
    let (mut timer, mut assembler) = (time::interval(UPLINK_INTERVAL), Assembler::default());
    timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        tokio::select! {
            Some(message) = messages.next() => {
                if let Some((_, bundle)) = assembler.add(&message.payload) {
                    connections.deliver(&bundle, &roster.borrow());
                }
            }
            _ = timer.tick() => {
                connections.poll(&roster.borrow());
                count.store(connections.count(), Ordering::Relaxed);
            }
        }
    }
}
