//! A gateway for the zones of [`ServeZone`](super::ServeZone).

use super::{Invite, zone::Label};
use crate::{Error, Result};
use purview_nats::{Cluster, Gateway, GatewayOptions};
use purview_quic::Identity;
use std::net::SocketAddr;

/// Holds clients' connections. It runs in the background.
pub struct ServeGateway {
    gateway: Gateway,
    identity: Identity,
    token: Vec<u8>,
}

impl ServeGateway {
    /// Listens on `address`, with the certificate that all gateways of the cluster share through its store.
    pub fn new(cluster: &Cluster, address: SocketAddr, options: GatewayOptions) -> Result<Self> {
        let proposal = super::new_identity()?;
        let proposal = [proposal.certificate(), proposal.key()].map(hex::encode).join(" ");
        let agreed =
            cluster.agree("identity", proposal.as_bytes()).map_err(|error| Error::input("--nats", error))?;
        let parts = Vec::from_iter(agreed.split(|&byte| byte == b' ').flat_map(hex::decode));
        let [certificate, key] = &parts[..] else {
            return Err(Error::input("--nats", "the certificate in the store is damaged"));
        };
        let identity =
            Identity::from_der(&[certificate], key).map_err(|error| Error::input("--nats", error))?;
        let gateway = Gateway::start(cluster, address, &identity, options)
            .map_err(|error| Error::input(format!("--listen {address}"), error))?;
        Ok(Self { gateway, identity, token: super::zone::token(cluster)? })
    }

    /// Its gateway, which knows its clients and the zones.
    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// What lets a client in, once a zone has said which world it runs.
    pub fn invite(&self) -> Option<Invite> {
        let Label { schema, zones, .. } = serde_json::from_str(&self.gateway.zones().first()?.label).ok()?;
        Some(Invite::new(self.gateway.address(), &self.identity, self.token.clone(), schema, Some(zones)))
    }
}
