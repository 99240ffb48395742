//! How to reach NATS.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::Error;

/// Settings of a [`Cluster`](crate::Cluster).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Starts every subject and names the store's bucket, so that several games can share one NATS. It has up to 64 letters, digits,
    /// `-` and `_`. `purview` by default.
    pub name: String,
    /// A `.creds` file, with a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    /// A PEM file of the authorities to trust, in place of the system's. It makes TLS a must.
    pub root_certificates: Option<PathBuf>,
    /// The PEM files of a certificate and its key, for a server that checks its clients'. They make TLS a must.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    /// How long a zone or a gateway may be silent before it counts as stopped. Time in which NATS is down does not count.
    /// From 1 s to an hour; 5 s by default.
    pub failure_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: "purview".into(),
            credentials: None,
            root_certificates: None,
            client_certificate: None,
            failure_timeout: Duration::from_secs(5),
        }
    }
}

/// Refuses what would change the meaning of a subject.
pub(super) fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=64).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("the name {name:?} must have 1 to 64 letters, digits, `-` and `_`")))
}

impl Options {
    pub(super) fn validate(&self) -> Result<(), Error> {
        if !(1..=3600).contains(&self.failure_timeout.as_secs()) {
            let timeout = self.failure_timeout;
            return Err(Error::Invalid(format!(
                "`failure_timeout` is {timeout:?}; it must be from 1 s to an hour"
            )));
        }
        check_name(&self.name)
    }

    pub(super) async fn connect(self, urls: String) -> Result<Client, Error> {
        // The error does not quote the URL, which may hold a password.
        let servers = urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        let servers = servers.map_err(|_| {
            Error::Invalid("a URL of NATS looks like nats://HOST:PORT or tls://HOST:PORT".into())
        })?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => {
                ConnectOptions::with_user_and_password(decoded(user), decoded(password))
            }
            Some((token, None)) => ConnectOptions::with_token(decoded(token)),
            None => ConnectOptions::new(),
        };
        // The defaults would take minutes to notice a dead server, and seconds to find it again.
        super::credentials::add(options, &self, servers.iter().any(ServerAddr::tls_required))?
            .name(self.name)
            .ping_interval(Duration::from_secs(1))
            .reconnect_delay_callback(|tries| Duration::from_millis(if tries > 1 { 100 } else { 0 }))
            .subscription_capacity(super::QUEUED_MESSAGES)
            .connect(servers)
            .await
            .map_err(Error::nats)
    }
}
