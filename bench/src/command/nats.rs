//! The flags with which a zone or a gateway reaches NATS.

use purview_bench::{Error, Result};
use purview_nats::{Cluster, Options};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "NATS")]
pub struct NatsArgs {
    /// Join the cluster on this NATS, such as nats://127.0.0.1:4222 or tls://USER:PASSWORD@HOST; commas separate several servers
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Keeps this game apart from others on the same NATS [default: purview]
    #[arg(long, value_name = "NAME", requires = "nats")]
    nats_name: Option<String>,
    /// A .creds file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_credentials: Option<PathBuf>,
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// Use TLS, and show the certificate in this PEM file
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_certificate: Option<PathBuf>,
    /// The PEM file of that certificate's key
    #[arg(long, value_name = "FILE", requires = "nats_certificate")]
    nats_key: Option<PathBuf>,
}

impl NatsArgs {
    pub fn connect(&self) -> Result<Cluster> {
        let mut options = Options::default();
        options.name = self.nats_name.clone().unwrap_or(options.name);
        (options.credentials, options.root_certificates) =
            (self.nats_credentials.clone(), self.nats_ca.clone());
        options.client_certificate = self.nats_certificate.clone().zip(self.nats_key.clone());
        Cluster::connect(self.nats.as_deref().unwrap_or_default(), options)
            .map_err(|error| Error::input("--nats", error))
    }
}
