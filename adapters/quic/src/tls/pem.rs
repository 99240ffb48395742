//! Reads certificates and keys from PEM files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use quinn_proto::rustls::pki_types::pem::{self, PemObject};
use quinn_proto::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Error, limits};

pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    read_all(path, "certificate")
}

pub(super) fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    Ok(read_all(path, "unencrypted private key")?.swap_remove(0))
}

/// Gives at least one.
fn read_all<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::PEM_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| io::Error::new(cause.kind(), format!("{path:?}: {cause}")))?;
    if bytes.len() > limits::PEM_BYTES {
        return Err(Error::Tls(format!("{path:?} is longer than the limit of {} bytes", limits::PEM_BYTES)));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    match T::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<T>, _>>() {
        Ok(found) if found.is_empty() => Err(Error::Tls(format!("{path:?} holds no {what} in PEM"))),
        Ok(found) => Ok(found),
        Err(pem::Error::MissingSectionEnd { .. }) => {
            Err(Error::Tls(format!("{path:?} is cut off before an END line")))
        }
        Err(cause) => Err(Error::Tls(format!("{path:?}: {cause}"))),
    }
}
