//! Certificates, and the TLS settings of both ends.

mod pem;
mod trust;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use quinn_proto::rustls::{self, crypto, version::TLS13};
use quinn_proto::{ClientConfig, ServerConfig};

pub(crate) use self::pem::read_certificates;
pub(crate) use self::trust::Trust;
use crate::{Error, wire};

/// A host's certificate chain and private key.
pub struct Identity {
    /// Never empty.
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl Identity {
    /// Makes a new key, and a self-signed certificate for `name`: a DNS name or an IP address, which need
    /// not resolve. Clients must get the [certificate](Self::certificate) by a way that they trust.
    pub fn generate(name: &str) -> Result<Self, Error> {
        check_name(name)?;
        let made = rcgen::generate_simple_self_signed([name.to_owned()]).map_err(Error::tls)?;
        Self::from_der(&[made.cert.der()], &made.signing_key.serialize_der())
    }

    /// The same with a certificate that lasts for 13 days. A browser accepts a self-signed one only if it lasts under two weeks.
    pub fn generate_for_browsers(name: &str) -> Result<Self, Error> {
        check_name(name)?;
        let mut params = rcgen::CertificateParams::new([name.to_owned()]).map_err(Error::tls)?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed().map_err(Error::tls)?;
        // The half day allows for a player's clock that is behind.
        (params.not_before, params.not_after) =
            (now - Duration::from_hours(12), now + Duration::from_hours(13 * 24));
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Error::tls)?;
        Self::from_der(&[params.self_signed(&key).map_err(Error::tls)?.der()], &key.serialize_der())
    }

    /// Takes a chain, the host's own certificate first, and its key in PKCS #8, PKCS #1 or SEC1, all as DER.
    pub fn from_der(chain: &[&[u8]], key: &[u8]) -> Result<Self, Error> {
        Self::new(
            chain.iter().map(|der| der.to_vec().into()).collect(),
            key.to_vec().try_into().map_err(Error::tls)?,
        )
    }

    /// Reads a chain and its key from PEM files, such as `fullchain.pem` and `privkey.pem`. They may be the same file.
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(pem::read_certificates(chain.as_ref())?, pem::read_key(key.as_ref())?)
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, Error> {
        let identity = Self { chain, key };
        // Refuses an empty chain, and a key that is not the certificate's.
        identity.server_config(false)?;
        Ok(identity)
    }

    /// The host's own certificate, as DER. It is public.
    pub fn certificate(&self) -> &[u8] {
        &self.chain[0]
    }

    /// The private key, as DER, for a host that keeps its identity between runs.
    pub fn key(&self) -> &[u8] {
        self.key.secret_der()
    }

    pub(crate) fn server_config(&self, serves_pages: bool) -> Result<ServerConfig, Error> {
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .and_then(|tls| {
                tls.with_no_client_auth().with_single_cert(self.chain.clone(), self.key.clone_key())
            })
            .map_err(Error::tls)?;
        tls.alpn_protocols = protocols();
        tls.alpn_protocols.extend(serves_pages.then(|| wire::ALPN_HTTP_3.to_vec()));
        Ok(ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(Error::tls)?)))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    ServerName::try_from(name)
        .map(drop)
        .map_err(|_| Error::Tls(format!("{name:?} is not a DNS name or an address")))
}

/// The preferred one comes first.
fn protocols() -> Vec<Vec<u8>> {
    vec![wire::ALPN_2.to_vec(), wire::ALPN_1.to_vec()]
}

pub(crate) fn client_config(trust: Trust) -> Result<ClientConfig, Error> {
    let mut tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .map_err(Error::tls)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust))
        .with_no_client_auth();
    tls.alpn_protocols = protocols();
    Ok(ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(Error::tls)?)))
}

/// Named outright, since another crate in the game may have compiled a second provider in.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly and everywhere")]
fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}
