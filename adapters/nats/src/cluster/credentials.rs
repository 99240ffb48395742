//! Reads the files with which a member and NATS prove who they are.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use async_nats::ConnectOptions;
use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::rustls::{ClientConfig, RootCertStore, crypto};
use purview_quic::limits::PEM_BYTES;

use crate::{Error, Options};

/// The client would read them itself, but not past a byte order mark, and its errors name no file.
pub(super) fn add(
    mut connect: ConnectOptions,
    options: &Options,
    has_tls_url: bool,
) -> Result<ConnectOptions, Error> {
    if let Some(path) = &options.credentials {
        connect = connect.credentials(&read(path)?).map_err(|cause| unusable(path, cause))?;
    }
    let mut roots = RootCertStore::empty();
    match &options.root_certificates {
        Some(path) => read_pem(path, "certificate")?
            .into_iter()
            .try_for_each(|root| roots.add(root))
            .map_err(|cause| unusable(path, cause))?,
        None => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
    }
    // Named outright, since another crate in the game may have compiled a second provider in.
    #[allow(deprecated, reason = "ring is the provider that the transport has too")]
    let tls = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().map_err(Error::nats)?.with_root_certificates(roots);
    let tls = match &options.client_certificate {
        Some((chain, key)) => tls
            .with_client_auth_cert(
                read_pem(chain, "certificate")?,
                read_pem(key, "unencrypted private key")?.swap_remove(0),
            )
            .map_err(|cause| unusable(key, cause))?,
        None => tls.with_no_client_auth(),
    };
    let connect = connect.tls_client_config(tls);
    let needs_tls =
        has_tls_url || options.root_certificates.is_some() || options.client_certificate.is_some();
    Ok(if needs_tls { connect.require_tls(true) } else { connect.tls_optional() })
}

/// Gives at least one.
fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, Error> {
    let found = T::pem_slice_iter(read(path)?.as_bytes())
        .collect::<Result<Vec<T>, _>>()
        .map_err(|cause| unusable(path, cause))?;
    if found.is_empty() { Err(unusable(path, format!("it holds no {what} in PEM"))) } else { Ok(found) }
}

fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(PEM_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| unusable(path, cause))?;
    if bytes.len() > PEM_BYTES {
        return Err(unusable(path, format!("it is longer than the limit of {PEM_BYTES} bytes")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::Invalid(format!("{path:?}: {cause}"))
}
