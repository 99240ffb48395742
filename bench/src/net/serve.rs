//! The server: admits whoever has the token, and lets their input steer their players.

use super::{
    Invite, Visit,
    players::{MALFORMED, Players, WRONG_TOKEN},
};
use crate::{Error, Result, Workload};
use purview::Hooks;
use purview_quic::{Host, HostEvent, Options};
use std::net::SocketAddr;

/// A workload on a socket. It runs in the caller's rayon pool.
pub struct Serve {
    players: Players,
    host: Host,
    invite: Invite,
}

impl Serve {
    /// Listens on `address`, with a new certificate and a new token.
    pub fn new(workload: Workload, address: SocketAddr) -> Result<Self> {
        Self::with_options(workload, address, Options::default())
    }

    /// The same with other settings of the host.
    pub fn with_options(workload: Workload, address: SocketAddr, options: Options) -> Result<Self> {
        let (identity, token) = (super::new_identity()?, super::new_token()?);
        let host = Host::bind(address, &identity, options)
            .map_err(|error| Error::input(format!("--listen {address}"), error))?;
        let invite = Invite::new(host.address(), &identity, token, workload.schema_name(), None);
        Ok(Self { players: Players::new(workload), host, invite })
    }

    /// What lets a client in. Where the server listens on all addresses, it names loopback.
    pub fn invite(&self) -> &Invite {
        &self.invite
    }

    /// The workload, as the last tick left it.
    pub fn workload(&self) -> &Workload {
        &self.players.workload
    }

    /// The same, for a recorder.
    pub fn workload_mut(&mut self) -> &mut Workload {
        &mut self.players.workload
    }

    /// Its host, which knows how each link is doing.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Stops the world from changing. Its ticks and frames go on.
    pub fn pause(&mut self) {
        self.players.is_paused = true;
    }

    /// Takes what the clients have sent, runs one tick and sends its frames.
    pub fn tick(&mut self, hooks: Hooks<'_>) -> Result<Vec<Visit>> {
        let (Self { players, host, invite }, mut visits) = (self, Vec::new());
        for event in host.poll(players.workload.server_mut()) {
            match event {
                HostEvent::Request(request) if request.has_token(&invite.token) => {
                    let admitted = host.admit(request, players.workload.server_mut());
                    visits.push(players.add(admitted)?);
                }
                HostEvent::Request(request) => {
                    request.refuse(WRONG_TOKEN);
                    visits.push(Visit::refused(WRONG_TOKEN));
                }
                HostEvent::Message(session, message) if !players.obey(session, &message)? => {
                    host.kick(session, MALFORMED)
                }
                HostEvent::Suspended(session) => players.halt(session)?,
                HostEvent::Disconnected(session, why) => visits.push(players.remove(session, why)?),
                _ => {}
            }
        }
        host.send_frames(players.step(hooks)?);
        players.note_digests()?;
        Ok(visits)
    }
}
