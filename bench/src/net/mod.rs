//! Runs a workload for real clients, over QUIC.

mod connection;
mod gateway;
mod invite;
mod join;
mod message;
mod players;
mod serve;
mod zone;

pub use gateway::ServeGateway;
pub use invite::Invite;
pub use join::{Join, JoinReport};
pub use players::Visit;
pub use serve::Serve;
pub use zone::ServeZone;

/// The name on the server's certificate. Clients trust only that one certificate, so any name would do.
const SERVER_NAME: &str = "purview.invalid";

fn new_identity() -> crate::Result<purview_quic::Identity> {
    purview_quic::Identity::generate(SERVER_NAME)
        .map_err(|error| crate::Error::input("the certificate", error))
}

fn new_token() -> crate::Result<Vec<u8>> {
    let mut token = vec![0; 32];
    getrandom::fill(&mut token).map_err(|error| crate::Error::input("the token", error))?;
    Ok(token)
}
