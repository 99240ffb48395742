//! The server's end of QUIC.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::time::{Duration, Instant};

use purview::Session;
use purview_quic::{Host, HostEvent, Identity, Request};

use crate::handles::{Table, serial_number};
use crate::network::{
    LastPoll, Polled, PurviewLinkStats, PurviewNetworkEventType, PurviewNetworkEvents, PurviewNetworkOptions,
    read_address, read_options, to_stats,
};
use crate::pointers::{array, output, struct_output, text};
use crate::server::{PurviewServer, SERVERS};
use crate::status::{Failure, PurviewStatus, c_string, guard};
use crate::values::{PURVIEW_NONE, PurviewBytes, to_delivery};

/// A host's certificate and private key.
pub struct PurviewIdentity {
    keys: Identity,
}

static IDENTITIES: Table<PurviewIdentity> = Table::new("identity");

/// Serves one server's sessions on one UDP socket.
pub struct PurviewHost {
    transport: Host,
    requests: Requests,
    last_poll: LastPoll,
}

static HOSTS: Table<PurviewHost> = Table::new("host");

/// The requests that wait for the game's verdict, each until its client has given up.
struct Requests {
    waiting: BTreeMap<u64, (Request, Instant)>,
    timeout: Duration,
}

impl Requests {
    fn keep(&mut self, request: Request) -> Polled {
        let id = serial_number() as u64;
        let (data, text) = (request.token().into(), Some(c_string(request.address())));
        self.waiting.insert(id, (request, Instant::now()));
        Polled { id, data, text, ..Polled::new(PurviewNetworkEventType::Request) }
    }
}

fn unknown(request: u64) -> Failure {
    PurviewStatus::StaleHandle.because(format!("request {request} has been answered, or has timed out"))
}

fn to_polled(event: HostEvent, requests: &mut Requests) -> Option<Polled> {
    use PurviewNetworkEventType::*;
    let (session, polled) = match event {
        HostEvent::Request(request) => return Some(requests.keep(request)),
        HostEvent::Message(session, data) => (session, Polled { data, ..Polled::new(Message) }),
        HostEvent::Disconnected(session, why) => (session, Polled::disconnected(&why)),
        HostEvent::Suspended(session) => (session, Polled::new(Suspended)),
        HostEvent::Resumed(session) => (session, Polled::new(Resumed)),
        HostEvent::MessagesLost(session, count) => (session, Polled { count, ..Polled::new(MessagesLost) }),
        _ => return None,
    };
    Some(Polled { id: session.to_bits(), ..polled })
}

/// Makes a key, and a self-signed certificate for a DNS name or an IP address. One `for_browsers` lasts for 13 days, as they require.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_identity_generate(
    name: *const c_char,
    for_browsers: bool,
    identity: *mut *mut PurviewIdentity,
) -> PurviewStatus {
    guard(|| {
        let generate = if for_browsers { Identity::generate_for_browsers } else { Identity::generate };
        let keys = generate(unsafe { text(name, "name") }?)?;
        unsafe { output(identity, "identity") }?.set(IDENTITIES.insert(PurviewIdentity { keys }))
    })
}

/// Reads a chain of certificates and its key from PEM files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_identity_from_pem_files(
    chain: *const c_char,
    key: *const c_char,
    identity: *mut *mut PurviewIdentity,
) -> PurviewStatus {
    guard(|| {
        let keys = Identity::from_pem_files(unsafe { text(chain, "chain") }?, unsafe { text(key, "key") }?)?;
        unsafe { output(identity, "identity") }?.set(IDENTITIES.insert(PurviewIdentity { keys }))
    })
}

/// Lends the certificate as DER, for as long as the identity lives. It is public.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_identity_certificate(
    identity: *mut PurviewIdentity,
    certificate: *mut PurviewBytes,
) -> PurviewStatus {
    IDENTITIES.call(identity, |identity| {
        unsafe { output(certificate, "certificate") }?.set(identity.keys.certificate().into())
    })
}

/// Frees an identity. A host has a copy of its own.
#[unsafe(no_mangle)]
pub extern "C" fn purview_identity_free(identity: *mut PurviewIdentity) -> PurviewStatus {
    IDENTITIES.free(identity)
}

/// Listens on an address such as `[::]:4433`. With port 0 the system picks one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_bind(
    address: *const c_char,
    identity: *mut PurviewIdentity,
    options: *const PurviewNetworkOptions,
    host: *mut *mut PurviewHost,
) -> PurviewStatus {
    guard(|| {
        let (address, options, host) =
            unsafe { (read_address(address)?, read_options(options)?, output(host, "host")?) };
        let requests = Requests { waiting: BTreeMap::new(), timeout: options.timeout };
        let transport =
            IDENTITIES.with(identity, |identity| Ok(Host::bind(address, &identity.keys, options)?))?;
        host.set(HOSTS.insert(PurviewHost { transport, requests, last_poll: LastPoll::default() }))
    })
}

/// Closes every connection, and waits up to 300 ms for the clients to hear of that.
#[unsafe(no_mangle)]
pub extern "C" fn purview_host_free(host: *mut PurviewHost) -> PurviewStatus {
    HOSTS.free(host)
}

/// Gives the port that it listens on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_port(host: *mut PurviewHost, port: *mut u16) -> PurviewStatus {
    HOSTS.call(host, |host| unsafe { output(port, "port") }?.set(host.transport.address().port()))
}

/// Takes what has happened, and disconnects the sessions of clients that have gone. Acks reach the server by themselves.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_poll(
    host: *mut PurviewHost,
    server: *mut PurviewServer,
    events: *mut PurviewNetworkEvents,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        let (events, requests) = (unsafe { struct_output(events, "events") }?, &mut host.requests);
        let polled = SERVERS.with(server, |server| Ok(host.transport.poll(&mut server.engine)))?;
        requests.waiting.retain(|_, (_, since)| since.elapsed() < requests.timeout);
        events.set(host.last_poll.refill(polled.into_iter().filter_map(|event| to_polled(event, requests))))
    })
}

/// Compares a request's token with a secret, in a time that does not tell where they differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_has_token(
    host: *mut PurviewHost,
    request: u64,
    secret: *const c_void,
    size: usize,
    is_equal: *mut bool,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        let (request, _) = host.requests.waiting.get(&request).ok_or_else(|| unknown(request))?;
        let secret = unsafe { array(secret.cast(), size, "secret") }?;
        unsafe { output(is_equal, "is_equal") }?.set(request.has_token(secret))
    })
}

/// Lets a client in, with a new session. If the server is full, it refuses the client and gives `PURVIEW_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_admit(
    host: *mut PurviewHost,
    server: *mut PurviewServer,
    request: u64,
    session: *mut u64,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        let session = unsafe { output(session, "session") }?;
        SERVERS.with(server, |server| {
            let (request, _) = host.requests.waiting.remove(&request).ok_or_else(|| unknown(request))?;
            session
                .set(host.transport.admit(request, &mut server.engine).map_or(PURVIEW_NONE, Session::to_bits))
        })
    })
}

/// Turns a client away, and tells it the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_refuse(
    host: *mut PurviewHost,
    request: u64,
    reason: *const c_char,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        let reason = unsafe { text(reason, "reason") }?;
        host.requests.waiting.remove(&request).ok_or_else(|| unknown(request))?.0.refuse(reason);
        Ok(())
    })
}

/// Sends the frames of the server's last tick. Call it once after each.
#[unsafe(no_mangle)]
pub extern "C" fn purview_host_send_frames(
    host: *mut PurviewHost,
    server: *mut PurviewServer,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        SERVERS.with(server, |server| {
            host.transport.send_frames(server.engine.frames());
            Ok(())
        })
    })
}

/// Sends a message to a client. `delivery` is a `PurviewDelivery`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_send(
    host: *mut PurviewHost,
    session: u64,
    delivery: u32,
    message: *const c_void,
    size: usize,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        let message = unsafe { array(message.cast(), size, "message") }?;
        Ok(host.transport.send(Session::from_bits(session), to_delivery(delivery)?, message)?)
    })
}

/// Closes a client's connection, if it has one. A later poll reports that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_kick(
    host: *mut PurviewHost,
    session: u64,
    reason: *const c_char,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        host.transport.kick(Session::from_bits(session), unsafe { text(reason, "reason") }?);
        Ok(())
    })
}

/// Tells how a client's connection is doing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn purview_host_link_stats(
    host: *mut PurviewHost,
    session: u64,
    stats: *mut PurviewLinkStats,
) -> PurviewStatus {
    HOSTS.call(host, |host| {
        unsafe { struct_output(stats, "stats") }?
            .set(to_stats(host.transport.link_stats(Session::from_bits(session)))?)
    })
}
