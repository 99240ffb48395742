//! What a zone makes of its gateways' records, and of their silence.

use std::time::{Duration, Instant};

use purview::{AckError, Server};

use super::players::Player;
use super::{Request, Zone, ZoneEvent};
use crate::cluster::bundle::{Address, Outbox};
use crate::cluster::record::{Reason, Route, ToGateway, ToZone, Uplink};
use crate::packet::{NO_SESSION, Secret, ToClient};

/// A gateway speaks of each player at least twice in this time, while the link is up.
const OUTAGE: Duration = Duration::from_secs(1);

const SUSPENSION: Duration = Duration::from_secs(2);

impl Zone {
    pub(super) fn hear_gateway(
        &mut self,
        secret: Secret,
        route: Route,
        uplink: Uplink<'_>,
        now: Instant,
        events: &mut Vec<ZoneEvent>,
    ) {
        let gateway = Address::Gateway(route.gateway);
        let mut answer = |record| _ = self.to_gateways.push(gateway, secret, &record);
        let (number, run) = (self.info.number, self.info.run);
        let mut player = self.players.find(secret);
        if let Some(player) = &mut player {
            let had = player.route;
            player.follow(route);
            if player.route != route || player.ended.is_some() {
                return;
            }
            player.heard = now;
            if let Some(resident) = &mut player.resident {
                player.renewed = self.roster.clock;
                if std::mem::take(&mut resident.is_suspended) || had != route {
                    events.push(ZoneEvent::Resumed(player.session));
                }
            }
        }
        match (uplink, player) {
            (Uplink::Join { .. } | Uplink::Resume, Some(_)) => {
                answer(ToGateway::Verdict(number, route.attempt, Ok(())))
            }
            (Uplink::Resume, None) => answer(ToGateway::Verdict(number, route.attempt, Err(NO_SESSION))),
            (Uplink::Join { token, address, is_plain }, None)
                if self.requests.insert(secret, now).is_none() =>
            {
                let outbox = Some(Box::new(Outbox::new(&self.member.cluster, self.member.id)));
                let (token, zone) = (token.to_vec(), number);
                events.push(ZoneEvent::Request(Request {
                    token,
                    address,
                    secret,
                    route,
                    is_plain,
                    zone,
                    outbox,
                }));
            }
            (Uplink::Ack { session, ack, budget }, Some(player)) if session == player.id => {
                player.inbox.limit_frames(budget);
                match player.inbox.push(ack) {
                    Ok(()) | Err(AckError::UnknownSession(_)) => {}
                    Err(cause) => {
                        answer(ToGateway::Kick(&cause.to_string()));
                        player.ended = Some(Reason::Broken(cause.to_string()));
                    }
                }
            }
            (Uplink::Ack { session, .. }, _) if session.run < run => {
                answer(ToGateway::Client(ToClient::Lost { zone: number, before: run }))
            }
            (Uplink::Ack { session, .. }, _) if session.run == run => {
                answer(ToGateway::Client(ToClient::Closed(session)))
            }
            (Uplink::Unsent, Some(player)) => player.inbox.report_unsent(),
            (Uplink::Mail(mail), Some(Player { session, resident: Some(resident), .. })) => {
                resident.channel.receive(mail, |message| {
                    events.push(ZoneEvent::Message(*session, message.to_vec()));
                    true
                });
            }
            (Uplink::Left(reason), Some(Player { ended, resident: Some(_), .. })) => *ended = Some(reason),
            _ => {}
        }
    }

    /// Notes who has been silent. Those for whom that is the end are closed by the next poll.
    pub(super) fn notice_silence(&mut self, now: Instant, server: &Server, events: &mut Vec<ZoneEvent>) {
        for player in self.players.iter_mut() {
            if now > player.heard + OUTAGE {
                player.inbox.report_outage();
            }
            let silence = self.roster.clock - player.renewed;
            let patience = if player.resident.is_some() {
                SUSPENSION + self.options.grace
            } else {
                self.roster.failure_timeout
            };
            if server.session(player.session).is_err() {
                player.ended.get_or_insert(Reason::Kicked(String::new()));
            } else if silence > patience {
                player.ended.get_or_insert(Reason::TimedOut);
            } else if let Some(resident) = &mut player.resident
                && silence > SUSPENSION
                && !std::mem::replace(&mut resident.is_suspended, true)
            {
                events.push(ZoneEvent::Suspended(player.session));
            }
        }
    }

    pub(super) fn close_ended(&mut self, server: &mut Server, events: &mut Vec<ZoneEvent>) {
        let ended = Vec::from_iter(
            self.players.iter().filter_map(|player| Some((player.secret, player.ended.clone()?))),
        );
        ended.into_iter().for_each(|(secret, why)| self.close(secret, why, server, events));
    }

    pub(super) fn close(
        &mut self,
        secret: Secret,
        why: Reason,
        server: &mut Server,
        events: &mut Vec<ZoneEvent>,
    ) {
        let Some(mut player) = self.players.remove(secret) else { return };
        player.keep_stand_ins(0, server);
        // Fails only where the game has done it already.
        _ = server.disconnect(player.session);
        if let (Reason::Kicked(reason), Some(_)) = (&why, &player.resident) {
            self.to_gateways.push(Address::Gateway(player.route.gateway), secret, &ToGateway::Kick(reason));
        } else {
            player.send(ToClient::Closed(player.id), &mut self.to_gateways);
        }
        if let Some(resident) = player.resident {
            for zone in resident.guest_in {
                self.to_zones.push(Address::Zone(zone), secret, &ToZone::EndGuest(player.home));
            }
            events.push(ZoneEvent::Disconnected(player.session, why.into()));
        }
    }
}
