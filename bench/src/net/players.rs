//! A workload whose players are real clients, however they are connected.

use super::message::{DIGEST_INTERVAL, Digest, Input};
use crate::{Result, Workload, verify::Views};
use purview::{Frames, Hooks, Session};
use purview_quic::Disconnect;
use rayon::prelude::*;
use std::collections::HashSet;

pub const WRONG_TOKEN: &str = "wrong token";
pub const MALFORMED: &str = "malformed input";

/// A client's coming or going.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Visit {
    /// It has been given a player.
    Joined,
    /// It has been refused or has gone, for this reason.
    Ended(Disconnect),
}

impl Visit {
    pub(super) fn refused(reason: &str) -> Self {
        Self::Ended(Disconnect::Refused(reason.into()))
    }
}

pub struct Players {
    pub workload: Workload,
    pub verifying: HashSet<Session>,
    pub is_paused: bool,
}

impl Players {
    pub fn new(workload: Workload) -> Self {
        Self { workload, verifying: HashSet::new(), is_paused: false }
    }

    /// Takes the outcome of admitting a client.
    pub fn add(&mut self, admitted: Option<Session>) -> Result<Visit> {
        let Some(session) = admitted else { return Ok(Visit::refused("the server is full")) };
        self.workload.add_player(session)?;
        // It stands until its client says otherwise.
        self.halt(session).map(|()| Visit::Joined)
    }

    pub fn halt(&mut self, session: Session) -> Result<()> {
        self.workload.steer(session, [0.0; 2])
    }

    /// Returns `false` if the message is malformed.
    pub fn obey(&mut self, session: Session, message: &[u8]) -> Result<bool> {
        match Input::decode(message) {
            Some(Input::Steer(direction)) => self.workload.steer(session, direction)?,
            Some(Input::Verify) => _ = self.verifying.insert(session),
            None => return Ok(false),
        }
        Ok(true)
    }

    pub fn remove(&mut self, session: Session, why: Disconnect) -> Result<Visit> {
        self.verifying.remove(&session);
        self.workload.remove_player(session).map(|()| Visit::Ended(why))
    }

    pub fn step(&mut self, hooks: Hooks<'_>) -> Result<Frames<'_>> {
        if self.is_paused {
            Ok(self.workload.server_mut().tick_with(hooks))
        } else {
            self.workload.step(hooks)
        }
    }

    /// All sessions are digested in the same tick, so that they share the hashes of what they all see.
    pub fn note_digests(&mut self) -> Result<()> {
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
