//! Makes clients, and each of their connections.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use quinn_proto::{ClientConfig, Side};

use super::Client;
use super::end::ClientEnd;
use crate::io::{Driver, Handle, Port};
use crate::link::{Congestion, Link, Mailbox, Peer};
use crate::tls::{self, Trust};
use crate::wire::{self, Hello, Resume, ResumeToken};
use crate::{Error, Options, limits};

/// Makes [`Client`]s, which share its trust and its network thread. They may outlive it.
#[derive(Clone, Debug)]
pub struct Connector(Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    config: ClientConfig,
    pub options: Options,
    driver: Driver<ClientEnd>,
}

/// The addresses of a name, or why it has none, once the system has answered.
pub(super) type Lookup = Arc<OnceLock<Result<Vec<SocketAddr>, String>>>;

impl Connector {
    /// Trusts these DER certificates and no others: hosts' own, or those of authorities.
    ///
    /// A host's own certificate is good for that host alone. One that names a host counts as an authority's only if its key usage
    /// includes signing certificates.
    pub fn new(trusted: &[&[u8]], options: Options) -> Result<Self, Error> {
        Self::with_trust(Trust::new(trusted, true)?, options)
    }

    /// Trusts each of these DER certificates for its own host, and none as an authority's. Use it where the hosts are strangers'.
    pub fn from_host_certificates(trusted: &[&[u8]], options: Options) -> Result<Self, Error> {
        Self::with_trust(Trust::new(trusted, false)?, options)
    }

    /// As [`new`](Self::new), for the certificates in a PEM file.
    pub fn from_pem_file(trusted: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        Self::with_trust(Trust::new(&tls::read_certificates(trusted.as_ref())?, true)?, options)
    }

    /// Trusts the authorities that the operating system does, or those in `SSL_CERT_FILE` or `SSL_CERT_DIR`.
    pub fn from_system_roots(options: Options) -> Result<Self, Error> {
        Self::with_trust(Trust::of_system()?, options)
    }

    fn with_trust(trust: Trust, options: Options) -> Result<Self, Error> {
        options.validate()?;
        Ok(Self(Arc::new(Shared { config: tls::client_config(trust)?, options, driver: Driver::start(1)? })))
    }

    /// Starts to join the host at `address`, from a new socket; [`Client::poll`] tells how it went.
    ///
    /// The host's certificate must be trusted and made out to `name`. Only then is the token sent.
    pub fn connect(&self, address: SocketAddr, name: &str, token: &[u8]) -> Result<Client, Error> {
        Client::at_address(&self.0, address, name, join(token)?)
    }

    /// The same for the host that has this DNS name or IP address, which its certificate must be made out to.
    ///
    /// The name is looked up in the background, and polling the client then tries each of its addresses in turn.
    pub fn connect_by_name(&self, name: &str, port: u16, token: &[u8]) -> Result<Client, Error> {
        tls::check_name(name)?;
        if port == 0 {
            return Err(Error::Invalid("0 is not a port that a host can have".into()));
        }
        let (hello, lookup) = (join(token)?, Lookup::default());
        let (host, answer) = (name.to_owned(), lookup.clone());
        thread::Builder::new().name("purview-lookup".into()).spawn(move || {
            let found = (host.as_str(), port).to_socket_addrs();
            answer.get_or_init(|| found.map(Vec::from_iter).map_err(|cause| format!("{host}: {cause}")));
        })?;
        Ok(Client::after_lookup(&self.0, lookup, name, hello))
    }

    /// Starts to take over a session with the [`resume_token`](Client::resume_token) of an earlier client, as after a crash.
    ///
    /// A client that still runs resumes by itself, and needs no call.
    pub fn resume(&self, address: SocketAddr, name: &str, resume_token: &[u8]) -> Result<Client, Error> {
        let token = ResumeToken::from_bytes(resume_token)
            .ok_or_else(|| Error::Invalid(format!("no resume token is {} bytes long", resume_token.len())))?;
        let hello = Hello::Resume(Resume { token, nonce: wire::new_secret()?, received: None });
        Client::at_address(&self.0, address, name, hello)
    }
}

fn join(token: &[u8]) -> Result<Hello, Error> {
    Error::check_length("a token", token, limits::TOKEN_BYTES)?;
    Ok(Hello::Join(token.to_vec()))
}

impl Shared {
    /// Opens a socket and a connection. `mailbox` is called only if that succeeds.
    pub fn dial(
        &self,
        address: SocketAddr,
        name: &str,
        end: ClientEnd,
        mailbox: impl FnOnce() -> Mailbox,
    ) -> Result<Handle<ClientEnd>, Error> {
        let address = match address.ip().to_canonical() {
            ip @ IpAddr::V4(_) => SocketAddr::new(ip, address.port()),
            IpAddr::V6(_) => address,
        };
        let local: IpAddr = match address.ip() {
            ip @ (IpAddr::V4(Ipv4Addr::LOCALHOST) | IpAddr::V6(Ipv6Addr::LOCALHOST)) => ip,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let (mut port, mut config, now) =
            (Port::bind((local, 0).into(), None)?, self.config.clone(), Instant::now());
        let congestion = Congestion::new(self.options.window_floor, now);
        config.transport_config(self.options.transport(Side::Client, &congestion));
        let (handle, connection) = port
            .endpoint
            .connect(now, config, address, name)
            .map_err(|cause| Error::Invalid(cause.to_string()))?;
        let link = Handle::new(
            Link { peer: Peer::new(connection, congestion, now), mailbox: mailbox(), end },
            self.driver.waker(),
        );
        port.insert(handle, link.clone());
        self.driver.add(port);
        Ok(link)
    }
}
