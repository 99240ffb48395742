//! Makes a zone or a gateway known to the others, and them to it.

use async_nats::Subscriber;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{self, MissedTickBehavior};

use super::bundle::Address;
use super::roster::{HEARTBEAT, Heartbeats, Role, Roster};
use super::{Cluster, Task};
use crate::{Error, packet};

const HEARTBEATS: &str = "heartbeats";

#[derive(Debug)]
pub(crate) struct Member {
    pub id: u64,
    pub roster: watch::Receiver<Roster>,
    role: watch::Sender<Role>,
    task: Option<Task>,
    pub cluster: Cluster,
}

impl Member {
    /// Returns when every other member has had the time to be heard.
    pub fn listen(cluster: &Cluster) -> Result<Self, Error> {
        let id = u64::from_le_bytes(packet::random()?);
        let mut heartbeats = Heartbeats::new(id, cluster.0.options.failure_timeout);
        let ((role, own_role), (news, roster)) =
            (watch::channel(Role::None), watch::channel(heartbeats.roster.clone()));
        let (client, subject) = (cluster.client().clone(), cluster.subject(HEARTBEATS));
        let mut heard = subscribe(cluster, subject.clone())?;
        let task = cluster.spawn(async move {
            let mut timer = time::interval(HEARTBEAT);
            timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                tokio::select! {
                    _ = timer.tick() => super::publish(&client, subject.clone(), packet::encode(&(id, &*own_role.borrow()))),
                    Some(message) = heard.next() => {
                        packet::decode_all(&message.payload).for_each(|(sender, role)| heartbeats.hear(sender, role));
                        news.send_replace(heartbeats.roster.clone());
                    }
                }
            }
        });
        let mut listening = roster.clone();
        cluster.wait(async move {
            listening.wait_for(|roster| roster.clock >= 3 * HEARTBEAT).await.map(drop).map_err(Error::nats)
        })?;
        Ok(Self { id, roster, role, task: Some(task), cluster: cluster.clone() })
    }

    /// Announces its role, and gives the messages for it.
    pub fn take_role(&self, role: Role, address: Address) -> Result<Subscriber, Error> {
        let messages = subscribe(&self.cluster, self.cluster.subject(address))?;
        self.announce(role);
        Ok(messages)
    }

    /// Tells the others that it has stopped.
    pub fn give_up_role(&self) {
        self.announce(Role::None);
    }

    fn announce(&self, role: Role) {
        super::publish(
            self.cluster.client(),
            self.cluster.subject(HEARTBEATS),
            packet::encode(&(self.id, &role)),
        );
        self.role.send_replace(role);
    }

    pub fn roster(&self) -> Roster {
        self.roster.borrow().clone()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.give_up_role();
        self.task = None;
        let client = self.cluster.client().clone();
        _ = self.cluster.wait(async move { Ok(time::timeout(HEARTBEAT, client.flush()).await) });
    }
}

fn subscribe(cluster: &Cluster, subject: String) -> Result<Subscriber, Error> {
    let client = cluster.client().clone();
    cluster.wait(async move { client.subscribe(subject).await.map_err(Error::nats) })
}
