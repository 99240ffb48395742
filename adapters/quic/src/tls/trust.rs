//! Which hosts a client believes.
//!
//! webpki takes whatever it is told to trust for an authority, so one host could vouch for another, and it refuses a host whose
//! own certificate is marked as an authority's. So a host's certificate is pinned by its bytes, and only authorities go to webpki.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use quinn_proto::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use quinn_proto::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use quinn_proto::rustls::crypto::{self, CryptoProvider};
use quinn_proto::rustls::pki_types::{CertificateDer, DnsName, ServerName, UnixTime};
use quinn_proto::rustls::server::ParsedCertificate;
use quinn_proto::rustls::{self, CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::certificate::{CertificateInner, Raw, Version};
use x509_cert::der::{self, Decode};
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, SubjectAltName};

use crate::Error;

#[derive(Debug)]
pub(crate) struct Trust {
    pinned: HashSet<Vec<u8>>,
    authorities: RootCertStore,
    provider: Arc<CryptoProvider>,
}

impl Trust {
    /// With `authorities_too`, those that are authorities' may vouch for hosts.
    pub fn new(trusted: &[impl AsRef<[u8]>], authorities_too: bool) -> Result<Self, Error> {
        if trusted.is_empty() {
            return Err(Error::tls("there is no certificate to trust"));
        }
        let mut authorities = RootCertStore::empty();
        for der in trusted.iter().map(AsRef::as_ref) {
            let facts =
                Facts::of(der).map_err(|cause| Error::Tls(format!("a malformed certificate: {cause}")))?;
            if authorities_too && facts.is_authority {
                authorities.add(der.into()).map_err(Error::tls)?;
            }
        }
        let pinned = trusted.iter().map(|der| der.as_ref().to_vec()).collect();
        Ok(Self { pinned, authorities, provider: super::provider() })
    }

    pub fn of_system() -> Result<Self, Error> {
        let (found, mut authorities) = (rustls_native_certs::load_native_certs(), RootCertStore::empty());
        authorities.add_parsable_certificates(found.certs);
        if authorities.is_empty() {
            let cause = found.errors.first().map(|cause| format!(": {cause}")).unwrap_or_default();
            return Err(Error::Tls(format!("the system has no root certificates{cause}")));
        }
        Ok(Self { pinned: HashSet::new(), authorities, provider: super::provider() })
    }
}

struct Facts {
    is_authority: bool,
    /// The common name, if the certificate has no other names.
    sole_name: Option<String>,
    validity: [u64; 2],
}

impl Facts {
    fn of(der: &[u8]) -> der::Result<Self> {
        let certificate = CertificateInner::<Raw>::from_der(der)?;
        let body = certificate.tbs_certificate();
        let has_names = body.get_extension::<SubjectAltName>()?.is_some();
        let common_name = body.subject().common_name()?.map(|name| name.value().into_owned());
        let sole_name = common_name.filter(|_| !has_names);
        let names_a_host = has_names || sole_name.as_deref().is_some_and(is_host_name);

        // `openssl req -x509` marks every certificate as an authority's, so the mark alone does not make one of a host's.
        let is_marked = body.version() == Version::V1
            || body.get_extension::<BasicConstraints>()?.is_some_and(|(_, basic)| basic.ca);
        let signs_certificates =
            body.get_extension::<KeyUsage>()?.is_some_and(|(_, usage)| usage.key_cert_sign());
        let is_authority = is_marked && (signs_certificates || !names_a_host);

        let validity = [body.validity().not_before, body.validity().not_after]
            .map(|time| time.to_unix_duration().as_secs());
        Ok(Self { is_authority, sole_name, validity })
    }
}

fn is_host_name(name: &str) -> bool {
    name == "localhost"
        || name.parse::<IpAddr>().is_ok()
        || (name.contains('.') && DnsName::try_from(name.trim_start_matches("*.")).is_ok())
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        if self.pinned.contains(own.as_ref()) {
            let Facts { sole_name, validity: [from, until], .. } =
                Facts::of(own).map_err(|_| CertificateError::BadEncoding)?;
            match now.as_secs() {
                now if now < from => return Err(CertificateError::NotValidYet.into()),
                now if now > until => return Err(CertificateError::Expired.into()),
                _ if sole_name.is_some_and(|sole| sole.eq_ignore_ascii_case(&name.to_str())) => {}
                _ => verify_server_name(&parsed, name)?,
            }
        } else {
            let algorithms = self.provider.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.authorities,
                intermediates,
                now,
                algorithms,
            )?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
