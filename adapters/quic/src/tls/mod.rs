//! Certificates, and the TLS settings of both ends.

use std::fmt;
use std::sync::Arc;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use quinn::rustls::{self, RootCertStore, crypto, version::TLS13};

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
        ServerName::try_from(name).map_err(|cause| Error::Tls(format!("{name:?}: {cause}")))?;
        let made = rcgen::generate_simple_self_signed([name.to_owned()]).map_err(Error::tls)?;
        Self::from_der(&[made.cert.der()], &made.signing_key.serialize_der())
    }

    /// Takes a chain, the host's own certificate first, and its key in PKCS #8, PKCS #1 or SEC1, all as DER.
    pub fn from_der(chain: &[&[u8]], key: &[u8]) -> Result<Self, Error> {
        let identity = Self {
            chain: chain.iter().map(|der| der.to_vec().into()).collect(),
            key: key.to_vec().try_into().map_err(Error::tls)?,
        };
        // Refuses an empty chain, and a key that is not the certificate's.
        identity.server_config()?;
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

    pub(crate) fn server_config(&self) -> Result<quinn::ServerConfig, Error> {
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .and_then(|tls| {
                tls.with_no_client_auth().with_single_cert(self.chain.clone(), self.key.clone_key())
            })
            .map_err(Error::tls)?;
        tls.alpn_protocols = vec![wire::ALPN.to_vec()];
        Ok(quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(Error::tls)?)))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

pub(crate) fn client_config(trusted: &[&[u8]]) -> Result<quinn::ClientConfig, Error> {
    if trusted.is_empty() {
        return Err(Error::tls("there is no certificate to trust"));
    }
    let mut roots = RootCertStore::empty();
    for &der in trusted {
        roots.add(der.into()).map_err(Error::tls)?;
    }
    let mut tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])
        .map_err(Error::tls)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    tls.alpn_protocols = vec![wire::ALPN.to_vec()];
    Ok(quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(Error::tls)?)))
}

/// Named outright, since another crate in the game may have compiled a second provider in.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly and everywhere")]
fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}
