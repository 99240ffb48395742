//! Carries Purview's frames and acks, and a game's own messages, over QUIC.
//!
//! A [`Host`] stands beside a [`purview::Server`], and a [`Client`] beside a [`purview::Replica`]. A plain
//! game loop drives both: the sockets are served by a thread in the background, and no call waits for the
//! network. Every connection is encrypted, the client checks the host's certificate, and the game decides
//! from a join token who gets in.
//!
//! ```
//! use purview::{Config, Replica, Schema, Server};
//! use purview_quic::{ClientEvent, Connector, Host, HostEvent, Identity, Options};
//!
//! let mut server = Server::new(Config::station(), Schema::new())?;
//! let map = server.spawn_map()?;
//! let identity = Identity::generate("localhost")?;
//! let mut host = Host::bind("127.0.0.1:0".parse()?, &identity, Options::default())?;
//!
//! let connector = Connector::new(&[identity.certificate()], Options::default())?;
//! let mut client = connector.connect(host.address(), "localhost", b"open sesame")?;
//! let mut replica = Replica::new(Schema::new());
//!
//! while replica.get(map).is_none() {
//!     for event in host.poll(&mut server) {
//!         match event {
//!             HostEvent::Request(request) if request.has_token(b"open sesame") => {
//!                 host.admit(request, &mut server);
//!             }
//!             HostEvent::Request(request) => request.refuse("wrong token"),
//!             _ => {}
//!         }
//!     }
//!     host.send_frames(server.tick());
//!
//!     for event in client.poll() {
//!         match event {
//!             ClientEvent::Frame(frame) => {
//!                 replica.apply(&frame)?;
//!                 while replica.catch_up()?.is_some() {}
//!             }
//!             ClientEvent::Disconnected(why) => return Err(why.into()),
//!             _ => {}
//!         }
//!     }
//!     client.send_ack(replica.ack());
//!     std::thread::sleep(std::time::Duration::from_millis(33));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod error;
mod host;
mod io;
pub mod limits;
mod link;
mod options;
mod slices;
mod tls;
mod wire;

pub use client::{Client, ClientEvent, Connector};
pub use error::{Disconnect, Error};
pub use host::{Connection, FrameCounts, Host, HostEvent, Received, Relay, Request};
pub use link::LinkStats;
pub use options::Options;
pub use tls::Identity;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/network.md")]
struct Network;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/web.md")]
struct Web;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;
