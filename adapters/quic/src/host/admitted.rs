//! A session at a host, over all the connections that its client makes.

use std::time::{Duration, Instant};

use purview::{Inbox, Session};
use subtle::ConstantTimeEq;

use super::budget::LinkBudget;
use super::end::{Acks, HostEnd};
use super::frames;
use crate::io::Handle;
use crate::link::Link;
use crate::wire::{self, Resume, ResumeToken, Secret, Welcome};
use crate::{Disconnect, HostEvent, LinkStats, Options};

#[derive(Debug)]
pub(super) struct Admitted {
    /// While the session is suspended, this is the link that was lost. Reliable messages wait in it.
    pub link: Handle<HostEnd>,
    session: Session,
    inbox: Inbox,
    /// `None` if the client cannot resume.
    token: Option<ResumeToken>,
    /// The request that spent the last token, and how many messages that dropped.
    last_resume: Option<(Resume, u32)>,
    grace: Duration,
    suspended_since: Option<Instant>,
    /// `None` if the link sets no budget.
    budget: Option<LinkBudget>,
    frame_budget: Option<u32>,
}

impl Admitted {
    pub fn new(
        link: Handle<HostEnd>,
        session: Session,
        inbox: Inbox,
        has_budget: bool,
        options: &Options,
    ) -> Self {
        let can_resume = {
            let peer = &link.lock().peer;
            !options.grace.is_zero() && peer.can_resume && peer.ended().is_none()
        };
        // Without the system's randomness there is no safe secret, and so no resuming.
        let secret = can_resume.then(wire::new_secret).and_then(Result::ok);
        let token = secret.map(|secret| ResumeToken { session: session.to_bits(), secret });
        let (grace, budget) = (options.grace, has_budget.then(|| LinkBudget::of(&link.lock().peer)));
        let admitted = Self {
            link,
            session,
            inbox,
            token,
            last_resume: None,
            grace,
            suspended_since: None,
            budget,
            frame_budget: None,
        };
        admitted.link.change(|link| admitted.welcome(link, 0));
        admitted
    }

    fn welcome(&self, link: &mut Link<HostEnd>, lost: u32) {
        let (received, next) = (link.mailbox.received(), link.mailbox.next());
        link.admit(
            Acks::Inbox(self.inbox.clone()),
            self.token.map(|token| Welcome { token, grace: self.grace, received, next, lost }),
        );
    }

    /// Adds its events, and gives the reason if it is over.
    pub fn poll(&mut self, now: Instant, events: &mut Vec<HostEvent>) -> Option<Disconnect> {
        let mut link = self.link.lock();
        let Some(why) = link.peer.ended().filter(|_| !link.mailbox.has_incoming()) else {
            if link.take_messages(|message| events.push(HostEvent::Message(self.session, message))) {
                drop(link);
                self.link.change(|_| ());
            }
            return None;
        };
        if !link.peer.is_lost() || self.token.is_none() {
            return Some(why.clone());
        }
        let since = self.suspended_since.get_or_insert_with(|| {
            events.push(HostEvent::Suspended(self.session));
            now
        });
        (now.duration_since(*since) > self.grace).then(|| why.clone())
    }

    /// Tells the engine how its link stands, before a tick of that length.
    pub fn prepare_tick(&mut self, seconds: f64) {
        let peer = &mut self.link.lock().peer;
        if peer.is_down() {
            self.inbox.report_outage();
        }
        if let Some(budget) = &mut self.budget {
            self.frame_budget = budget.next_for(peer, seconds);
            self.inbox.limit_frames(self.frame_budget);
        }
    }

    pub fn send_frame(&self, frame: &[u8], now: Instant) {
        if !frames::send(&self.link, frame, 1, now) {
            self.inbox.report_unsent();
        }
    }

    pub fn stats(&self) -> LinkStats {
        LinkStats { frame_budget: self.frame_budget, ..self.link.lock().peer.stats() }
    }

    #[cfg(feature = "metrics")]
    pub fn is_suspended(&self) -> bool {
        self.suspended_since.is_some()
    }

    /// Moves the session to a new link if the request is good, and gives how many messages to the client may have been lost.
    pub fn resume(&mut self, new: &Handle<HostEnd>, request: Resume) -> Option<u32> {
        let repeated = self.last_resume.filter(|(last, _)| {
            is_same(&last.token.secret, &request.token.secret) & is_same(&last.nonce, &request.nonce)
        });
        let token =
            self.token.filter(|token| repeated.is_some() | is_same(&token.secret, &request.token.secret))?;
        let secret = wire::new_secret().ok()?;
        let started = new.lock().end.started;
        let (mailbox, counts, lost) = self.link.change(|old| {
            // An attempt that its client has given up can arrive after a later one.
            if started < old.end.started || (old.peer.ended().is_some() && !old.peer.is_lost()) {
                return None;
            }
            let lost = match request.received {
                Some(received) => old.mailbox.resume(received).ok().map(|()| 0)?,
                None => old.mailbox.resume_blindly(),
            };
            old.peer.close(Disconnect::Replaced);
            Some((std::mem::take(&mut old.mailbox), old.end.frames.counts, lost))
        })?;

        let all_lost = lost.saturating_add(repeated.map_or(0, |(_, earlier)| earlier));
        (self.link, self.token) = (new.clone(), Some(ResumeToken { secret, ..token }));
        (self.last_resume, self.suspended_since) = (Some((request, all_lost)), None);
        self.budget = self.budget.take().map(|_| LinkBudget::of(&new.lock().peer));
        new.change(|link| {
            (link.mailbox, link.end.frames.counts) = (mailbox, counts);
            self.welcome(link, all_lost);
        });
        Some(lost)
    }
}

fn is_same(a: &Secret, b: &Secret) -> bool {
    a.ct_eq(b).into()
}
