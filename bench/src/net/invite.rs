//! The file that lets a client join a server.

use super::SERVER_NAME;
use crate::{Error, Result, Strip, input, workload::SchemaName};
use purview::Schema;
use purview_quic::{Client, Connector, Identity, Options};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Write},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

const MAX_FILE_BYTES: usize = 1 << 20;

/// All that a client needs to join a [`Serve`](super::Serve). The token in it is a secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "an invite")]
pub struct Invite {
    pub(super) address: SocketAddr,
    #[serde(with = "hex")]
    pub(super) certificate: Vec<u8>,
    #[serde(with = "hex")]
    pub(super) token: Vec<u8>,
    #[serde(default, skip_serializing_if = "SchemaName::is_common")]
    pub(super) schema: SchemaName,
    /// If the address is a gateway's, the number of strips that the world is cut into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) zones: Option<u16>,
}

impl Invite {
    pub(super) fn new(
        mut address: SocketAddr,
        identity: &Identity,
        token: Vec<u8>,
        schema: SchemaName,
        zones: Option<u16>,
    ) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        Self { address, certificate: identity.certificate().to_vec(), token, schema, zones }
    }

    pub(super) fn client_schema(&self) -> Result<Schema> {
        let mut schema = self.schema.schema()?;
        Strip { number: 1, count: self.zones.unwrap_or(1) }.prepare(&mut schema)?;
        Ok(schema)
    }

    /// Reads a JSON file of at most 1 MiB.
    pub fn read(path: &Path) -> Result<Self> {
        let (file, bytes) = (path.display().to_string(), input::read(path, MAX_FILE_BYTES)?);
        serde_json::from_str(input::text(&file, &bytes, MAX_FILE_BYTES)?)
            .map_err(|error| Error::at(&file, error.line(), format!("not an invite: {error}")))
    }

    /// Writes a file that, on Unix, only its owner can read. It appears whole, in place of any that was there.
    pub fn write(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::input(path.display(), "it exists, and is not a regular file"));
        }
        // A file that is already there may be open to others, so it is replaced and not written into.
        let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = options.write(true).create_new(true).open(&draft).and_then(|file| {
            self.write_to(file)
                .and_then(|()| fs::rename(&draft, path))
                .inspect_err(|_| _ = fs::remove_file(&draft))
        });
        written.map_err(|error| Error::input(path.display(), error))
    }

    /// Removes its file, unless another server has put its own there since.
    pub fn withdraw(&self, path: &Path) {
        if Self::read(path).is_ok_and(|found| found == *self) {
            _ = fs::remove_file(path);
        }
    }

    fn write_to(&self, mut file: File) -> io::Result<()> {
        writeln!(file, "{}", serde_json::to_string_pretty(self)?)
    }

    /// Where the server is.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes a connector that trusts the server.
    pub fn connector(&self) -> Result<Connector> {
        Connector::new(&[&self.certificate], Options::default())
            .map_err(|error| Error::input("--invite", error))
    }

    /// Starts a client, which reaches the server at `address`: its own, or a relay's.
    pub fn connect(&self, connector: &Connector, address: SocketAddr) -> Result<Client, purview_quic::Error> {
        connector.connect(address, SERVER_NAME, &self.token)
    }
}
