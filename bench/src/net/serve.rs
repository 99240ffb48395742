//! The server: admits whoever has the token, and lets their input steer their players.

use super::{
    Invite, SERVER_NAME,
    message::{DIGEST_INTERVAL, Digest, Input},
};
use crate::{Error, Result, Workload, verify::Views};
use purview::{Hooks, Session};
use purview_quic::{Disconnect, Host, HostEvent, Identity, Options, Request};
use rayon::prelude::*;
use std::{
    collections::HashSet,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

const TOKEN_BYTES: usize = 32;

/// A workload on a socket. It runs in the caller's rayon pool.
pub struct Serve {
    workload: Workload,
    host: Host,
    invite: Invite,
    verifying: HashSet<Session>,
    is_paused: bool,
}

/// A client's coming or going.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Visit {
    /// It has been given a player.
    Joined,
    /// It has been refused or has gone, for this reason.
    Ended(Disconnect),
}

impl Serve {
    /// Listens on `address`, with a new certificate and a new token.
    pub fn new(workload: Workload, address: SocketAddr) -> Result<Self> {
        Self::with_options(workload, address, Options::default())
    }

    /// The same with other settings of the host.
    pub fn with_options(workload: Workload, mut address: SocketAddr, options: Options) -> Result<Self> {
        let identity =
            Identity::generate(SERVER_NAME).map_err(|error| Error::input("the certificate", error))?;
        let mut token = vec![0; TOKEN_BYTES];
        getrandom::fill(&mut token).map_err(|error| Error::input("the token", error))?;
        let host = Host::bind(address, &identity, options)
            .map_err(|error| Error::input(format!("--listen {address}"), error))?;

        address = host.address();
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let invite = Invite {
            address,
            certificate: identity.certificate().to_vec(),
            token,
            schema: workload.schema_name(),
        };
        Ok(Self { workload, host, invite, verifying: HashSet::new(), is_paused: false })
    }

    /// What lets a client in. Where the server listens on all addresses, it names loopback.
    pub fn invite(&self) -> &Invite {
        &self.invite
    }

    /// The workload, as the last tick left it.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// Its host, which knows how each link is doing.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Stops the world from changing. Its ticks and frames go on.
    pub fn pause(&mut self) {
        self.is_paused = true;
    }

    /// Takes what the clients have sent, runs one tick and sends its frames.
    pub fn tick(&mut self, hooks: Hooks<'_>) -> Result<Vec<Visit>> {
        let mut visits = Vec::new();
        for event in self.host.poll(self.workload.server_mut()) {
            match event {
                HostEvent::Request(request) => visits.push(self.judge(request)?),
                HostEvent::Message(session, message) => match Input::decode(&message) {
                    Some(Input::Steer(direction)) => self.workload.steer(session, direction)?,
                    Some(Input::Verify) => _ = self.verifying.insert(session),
                    None => self.host.kick(session, "malformed input"),
                },
                HostEvent::Suspended(session) => self.workload.steer(session, [0.0; 2])?,
                HostEvent::Disconnected(session, why) => {
                    self.verifying.remove(&session);
                    self.workload.remove_player(session)?;
                    visits.push(Visit::Ended(why));
                }
                _ => {}
            }
        }
        let frames = if self.is_paused {
            self.workload.server_mut().tick_with(hooks)
        } else {
            self.workload.step(hooks)?
        };
        self.host.send_frames(frames);
        self.note_digests()?;
        Ok(visits)
    }

    fn judge(&mut self, request: Request) -> Result<Visit> {
        let refused = |reason: &str| Ok(Visit::Ended(Disconnect::Refused(reason.into())));
        if !request.has_token(&self.invite.token) {
            request.refuse("wrong token");
            return refused("wrong token");
        }
        let Some(session) = self.host.admit(request, self.workload.server_mut()) else {
            return refused("the server is full");
        };
        self.workload.add_player(session)?;
        // It stands until its client says otherwise.
        self.workload.steer(session, [0.0; 2])?;
        Ok(Visit::Joined)
    }

    /// All sessions are digested in the same tick, so that they share the hashes of what they all see.
    fn note_digests(&mut self) -> Result<()> {
        let server = self.workload.server();
        if self.verifying.is_empty() || !server.last_tick().0.is_multiple_of(DIGEST_INTERVAL) {
            return Ok(());
        }
        let views = Views::new(server);
        let digests: Vec<_> = self
            .verifying
            .par_iter()
            .map(|&session| Ok((session, Digest::of_view(server, &views, session)?)))
            .collect::<Result<_>>()?;
        for (session, digest) in digests {
            self.workload.server_mut().set_note(session, &digest.encode())?;
        }
        Ok(())
    }
}
