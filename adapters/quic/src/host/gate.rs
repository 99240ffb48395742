//! Decides which new connections may start to join, and keeps those that wait for the game's verdict.
//!
//! Until it is admitted, a connection holds one of a bounded number of places, for a bounded time, and is sent nothing of the game.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quinn_proto::{ConnectionHandle, Endpoint, EndpointEvent, Incoming, ServerConfig, Side, Transmit};

use super::end::HostEnd;
use super::places::Places;
use crate::io::{Handle, Waker, WeakHandle};
use crate::link::{Congestion, Link, Mailbox, Peer};
use crate::{Error, Identity, Options};

/// quinn's own choice, which a longer time-out must not cut short.
const RETRY_TOKEN_LIFETIME: Duration = Duration::from_secs(15);

pub(super) struct Gate {
    pub config: Arc<ServerConfig>,
    pub options: Options,
    #[cfg(feature = "webtransport")]
    pub origins: super::webtransport::Origins,
    places: Places,
    pub requests: Requests,
    waker: Arc<Waker>,
}

impl Gate {
    pub fn new(
        identity: &Identity,
        options: &Options,
        requests: &Requests,
        waker: &Arc<Waker>,
    ) -> Result<Self, Error> {
        let mut config = identity.server_config(!options.origins.is_empty())?;
        config
            .max_incoming(options.joining)
            .incoming_buffer_size(16 << 10)
            .retry_token_lifetime(options.timeout.max(RETRY_TOKEN_LIFETIME));
        let (options, requests, waker) = (options.clone(), requests.clone(), waker.clone());
        Ok(Self {
            config: Arc::new(config),
            #[cfg(feature = "webtransport")]
            origins: super::webtransport::Origins::parse(&options.origins)?,
            options,
            places: Places::default(),
            requests,
            waker,
        })
    }

    pub fn accept(
        &self,
        endpoint: &mut Endpoint,
        incoming: Incoming,
        buffer: &mut Vec<u8>,
    ) -> Result<(ConnectionHandle, Handle<HostEnd>), Option<Transmit>> {
        // Half the places are kept for those who have shown that their address is not forged.
        let share = if incoming.remote_address_validated() { 1 } else { 2 };
        let Options { joining, joining_per_address, window_floor, .. } = self.options;
        let Some(place) =
            self.places.take(incoming.remote_address().ip(), joining / share, joining_per_address / share)
        else {
            if incoming.may_retry() {
                return Err(endpoint.retry(incoming, buffer).ok());
            }
            endpoint.ignore(incoming);
            return Err(None);
        };

        let (now, mut config) = (Instant::now(), ServerConfig::clone(&self.config));
        let congestion = Congestion::new(window_floor, now);
        config.transport_config(self.options.transport(Side::Server, &congestion));
        let (handle, connection) =
            endpoint.accept(incoming, now, buffer, Some(Arc::new(config))).map_err(|error| error.response)?;
        // The first packet was the close of an attempt that had been waiting. quinn would keep that for the whole time-out.
        if connection.is_closed() {
            endpoint.handle_event(handle, EndpointEvent::drained());
            return Err(None);
        }
        let end = HostEnd::new(place, self, now);
        let link = Link { peer: Peer::new(connection, congestion, now), mailbox: Mailbox::default(), end };
        Ok((handle, Handle::new(link, &self.waker)))
    }
}

/// The connections that have asked to join since the last poll. One that has gone is not kept, so the places bound their number.
#[derive(Clone, Debug, Default)]
pub(super) struct Requests(Arc<Mutex<Vec<WeakHandle<HostEnd>>>>);

impl Requests {
    pub fn push(&self, link: &Handle<HostEnd>) {
        let mut links = self.lock();
        links.retain(WeakHandle::is_alive);
        links.push(link.downgrade());
    }

    pub fn take(&self) -> impl Iterator<Item = Handle<HostEnd>> + use<> {
        std::mem::take(&mut *self.lock()).into_iter().filter_map(|link| link.upgrade())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<WeakHandle<HostEnd>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
