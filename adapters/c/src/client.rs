//! The player's end of QUIC.

use std::ffi::{c_char, c_void};

use purview_quic::{Client, ClientEvent, Connector, Error, Options};

use crate::handles::Table;
use crate::network::{
    LastPoll, Polled, PurviewLinkStats, PurviewNetworkEventType, PurviewNetworkEvents, PurviewNetworkOptions,
    read_address, read_options, to_stats,
};
use crate::pointers::{array, output, struct_output, text};
use crate::replica::{PurviewReplica, REPLICAS};
use crate::status::{PurviewStatus, Result, guard};
use crate::values::{PurviewBytes, to_delivery};

/// Makes clients, and knows which certificates they trust.
pub struct PurviewConnector {
    trust: Connector,
}

static CONNECTORS: Table<PurviewConnector> = Table::new("connector");

/// One connection to a host.
pub struct PurviewClient {
    transport: Client,
    last_poll: LastPoll,
    resume_token: Vec<u8>,
}

static CLIENTS: Table<PurviewClient> = Table::new("client");

/// # Safety
/// As for [`read_options`] and [`output`].
unsafe fn new_connector(
    options: *const PurviewNetworkOptions,
    connector: *mut *mut PurviewConnector,
    make: impl FnOnce(Options) -> std::result::Result<Connector, Error>,
) -> Result {
    let (options, connector) = unsafe { (read_options(options)?, output(connector, "connector")?) };
    connector.set(CONNECTORS.insert(PurviewConnector { trust: make(options)? }))
}

fn new_client(transport: Client) -> *mut PurviewClient {
    CLIENTS.insert(PurviewClient { transport, last_poll: LastPoll::default(), resume_token: Vec::new() })
}

fn to_polled(event: ClientEvent) -> Option<Polled> {
    use PurviewNetworkEventType::*;
    Some(match event {
        ClientEvent::Joined => Polled::new(Joined),
        ClientEvent::Frame(data) => Polled { data, ..Polled::new(Frame) },
        ClientEvent::Message(data) => Polled { data, ..Polled::new(Message) },
        ClientEvent::Disconnected(why) => Polled::disconnected(&why),
        ClientEvent::Suspended => Polled::new(Suspended),
        ClientEvent::Resumed => Polled::new(Resumed),
        ClientEvent::MessagesLost(count) => Polled { count, ..Polled::new(MessagesLost) },
        _ => return None,
    })
}

/// Makes a connector that trusts one host's own certificate, as DER.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_from_certificate(
    certificate: *const u8,
    length: usize,
    options: *const PurviewNetworkOptions,
    connector: *mut *mut PurviewConnector,
) -> PurviewStatus {
    guard(|| {
        let certificate = unsafe { array(certificate, length, "certificate") }?;
        unsafe {
            new_connector(options, connector, |options| {
                Connector::from_host_certificates(&[certificate], options)
            })
        }
    })
}

/// Makes one that trusts the hosts and the authorities in a PEM file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_from_pem_file(
    path: *const c_char,
    options: *const PurviewNetworkOptions,
    connector: *mut *mut PurviewConnector,
) -> PurviewStatus {
    guard(|| {
        let path = unsafe { text(path, "path") }?;
        unsafe { new_connector(options, connector, |options| Connector::from_pem_file(path, options)) }
    })
}

/// Makes one that trusts the system's authorities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_from_system_roots(
    options: *const PurviewNetworkOptions,
    connector: *mut *mut PurviewConnector,
) -> PurviewStatus {
    guard(|| unsafe { new_connector(options, connector, Connector::from_system_roots) })
}

/// Frees a connector. Its clients go on.
#[unsafe(no_mangle)]
pub extern "C" fn purview_connector_free(connector: *mut PurviewConnector) -> PurviewStatus {
    CONNECTORS.free(connector)
}

/// Starts to join the host at an address such as `192.0.2.1:4433`, whose certificate must be for `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_connect(
    connector: *mut PurviewConnector,
    address: *const c_char,
    name: *const c_char,
    token: *const c_void,
    size: usize,
    client: *mut *mut PurviewClient,
) -> PurviewStatus {
    CONNECTORS.call(connector, |connector| {
        let (address, name, token) =
            unsafe { (read_address(address)?, text(name, "name")?, array(token.cast(), size, "token")?) };
        unsafe { output(client, "client") }?.set(new_client(connector.trust.connect(address, name, token)?))
    })
}

/// The same for a host whose name is looked up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_connect_by_name(
    connector: *mut PurviewConnector,
    name: *const c_char,
    port: u16,
    token: *const c_void,
    size: usize,
    client: *mut *mut PurviewClient,
) -> PurviewStatus {
    CONNECTORS.call(connector, |connector| {
        let (name, token) = unsafe { (text(name, "name")?, array(token.cast(), size, "token")?) };
        unsafe { output(client, "client") }?
            .set(new_client(connector.trust.connect_by_name(name, port, token)?))
    })
}

/// Takes over the session of an earlier client, by that one's resume token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_connector_resume(
    connector: *mut PurviewConnector,
    address: *const c_char,
    name: *const c_char,
    token: *const u8,
    length: usize,
    client: *mut *mut PurviewClient,
) -> PurviewStatus {
    CONNECTORS.call(connector, |connector| {
        let (address, name, token) =
            unsafe { (read_address(address)?, text(name, "name")?, array(token, length, "token")?) };
        unsafe { output(client, "client") }?.set(new_client(connector.trust.resume(address, name, token)?))
    })
}

/// Leaves the game, and frees the client.
#[unsafe(no_mangle)]
pub extern "C" fn purview_client_free(client: *mut PurviewClient) -> PurviewStatus {
    CLIENTS.free(client)
}

/// Takes what has happened.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_client_poll(
    client: *mut PurviewClient,
    events: *mut PurviewNetworkEvents,
) -> PurviewStatus {
    CLIENTS.call(client, |client| {
        unsafe { struct_output(events, "events") }?
            .set(client.last_poll.refill(client.transport.poll().into_iter().filter_map(to_polled)))
    })
}

/// Sends a replica's ack. Do so once a tick, even if no frame came.
#[unsafe(no_mangle)]
pub extern "C" fn purview_client_send_ack(
    client: *mut PurviewClient,
    replica: *mut PurviewReplica,
) -> PurviewStatus {
    CLIENTS.call(client, |client| {
        client.transport.send_ack(REPLICAS.with(replica, |replica| Ok(replica.copy.ack()))?);
        Ok(())
    })
}

/// Sends a message to the host. `delivery` is a `PurviewDelivery`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_client_send(
    client: *mut PurviewClient,
    delivery: u32,
    message: *const c_void,
    size: usize,
) -> PurviewStatus {
    CLIENTS.call(client, |client| {
        Ok(client
            .transport
            .send(to_delivery(delivery)?, unsafe { array(message.cast(), size, "message") }?)?)
    })
}

/// Tells how the connection is doing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_client_link_stats(
    client: *mut PurviewClient,
    stats: *mut PurviewLinkStats,
) -> PurviewStatus {
    CLIENTS.call(client, |client| {
        unsafe { struct_output(stats, "stats") }?.set(to_stats(client.transport.link_stats())?)
    })
}

/// Lends the secret with which the session can be resumed once, until this is called again. It is empty if the host holds no sessions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_client_resume_token(
    client: *mut PurviewClient,
    token: *mut PurviewBytes,
) -> PurviewStatus {
    CLIENTS.call(client, |client| {
        let token = unsafe { output(token, "token") }?;
        client.resume_token = client.transport.resume_token().unwrap_or_default();
        token.set(client.resume_token[..].into())
    })
}
