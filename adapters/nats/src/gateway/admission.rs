//! A client that waits at a gateway for the zones' verdict.

use std::time::{Duration, Instant};

use purview_quic::Request;

use crate::cluster::bundle::{Address, Outbox};
use crate::cluster::record::{ToZone, Uplink};
use crate::cluster::roster::Roster;
use crate::limits;
use crate::packet::{HELLO, Hello, NO_SESSION, Purpose, Secret};

const REPEAT: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Admission {
    pub request: Request,
    pub attempt: u32,
    pub is_plain: bool,
    /// `None` if it resumes.
    token: Option<Vec<u8>>,
    /// Those that may still let it in.
    pub zones: Vec<u16>,
    next_ask: Instant,
    deadline: Instant,
}

impl Admission {
    /// A new player is offered to the zone `entry`. One that cannot be understood is refused.
    pub fn new(
        request: Request,
        entry: Option<u16>,
        now: Instant,
        timeout: Duration,
    ) -> Option<(Secret, Self)> {
        let hello = match request.token().strip_prefix(HELLO) {
            Some(hello) => postcard::from_bytes(hello).ok(),
            None => Secret::new().ok().map(|secret| Hello {
                secret,
                attempt: 0,
                purpose: Purpose::Join(request.token()),
            }),
        };
        let Some(Hello { secret, attempt, purpose }) = hello else {
            request.refuse("malformed hello");
            return None;
        };
        let (token, zones) = match purpose {
            Purpose::Join(token) => (Some(token.to_vec()), Vec::from_iter(entry)),
            Purpose::Resume(zones) => {
                (None, Vec::from_iter(zones.into_iter().take(limits::ZONES_PER_PLAYER + 1)))
            }
        };
        let is_plain = !request.token().starts_with(HELLO);
        Some((
            secret,
            Self { request, attempt, is_plain, token, zones, next_ask: now, deadline: now + timeout },
        ))
    }

    /// Asks its zones again if it is time to. Returns `false` if there is no point in waiting any longer.
    pub fn ask(&mut self, secret: Secret, now: Instant, roster: &Roster, outbox: &mut Outbox) -> bool {
        self.zones.retain(|&zone| !roster.has_stopped(zone));
        if now >= self.next_ask {
            self.next_ask = now + REPEAT;
            let question = match &self.token {
                Some(token) => {
                    Uplink::Join { token, address: self.request.address(), is_plain: self.is_plain }
                }
                None => Uplink::Resume,
            };
            let record = ToZone::Client(self.attempt, question);
            for zone in self.zones.iter().filter_map(|zone| roster.zones.get(zone)) {
                outbox.push(Address::Zone(zone.number), secret, &record);
            }
        }
        !self.zones.is_empty() && now < self.deadline
    }

    pub fn is_resuming(&self) -> bool {
        self.token.is_none()
    }

    pub fn give_up(self) {
        let reason = match (self.zones.is_empty(), self.is_resuming()) {
            (true, true) => NO_SESSION,
            (true, false) => "no zone is running",
            (false, _) => "no zone has answered",
        };
        self.request.refuse(reason);
    }
}
