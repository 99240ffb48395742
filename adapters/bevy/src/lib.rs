//! Purview as Bevy plugins. `docs/bevy.md` goes from an empty project to a server and a client.
//!
//! A server marks entities as [`Replicated`], and both ends [register](ReplicationAppExt) the same component types. Each client's world
//! then holds what that client may know, with its `Transform`s interpolated.
//!
//! ```
//! use bevy::prelude::*;
//! use purview_bevy::prelude::*;
//!
//! #[derive(Component, serde::Serialize, serde::Deserialize)]
//! struct Health(u32);
//!
//! let (mut server, mut client) = (App::new(), App::new());
//! server.add_plugins((MinimalPlugins, ServerPlugin::default())).replicate::<Health>();
//! client.add_plugins((MinimalPlugins, ClientPlugin::default())).replicate::<Health>();
//!
//! let (to_client, to_server) = local_link();
//! let player = server.world_mut().spawn(to_client).id();
//! client.insert_resource(to_server);
//! server.world_mut().spawn((Replicated, Health(100), OwnViewer::new(player)));
//! server.world_mut().spawn((Replicated, Health(7), Transform::from_xyz(5_000.0, 0.0, 0.0)));
//!
//! let mut seen = client.world_mut().query::<&Health>();
//! while seen.iter(client.world()).count() == 0 {
//!     server.update();
//!     client.update();
//! }
//! assert_eq!(seen.single(client.world())?.0, 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod entities;
mod local;
mod messages;
mod problems;
#[cfg(feature = "quic")]
mod quic;
mod registry;
mod server;

pub use purview;
#[cfg(feature = "inspector")]
pub use purview_inspector;
#[cfg(feature = "quic")]
pub use purview_quic;

pub use crate::prelude::*;

/// All of this crate, and the engine's types that its own are made from.
pub mod prelude {
    pub use purview::{Audience, Config, Delivery, Sense, Up, Viewer};

    pub use crate::client::{ClientPlugin, ClientState, ClientSystems, Predicted, PurviewClient, SensedBy};
    pub use crate::entities::{Grid, Map, PurviewId, Replicated};
    pub use crate::local::{LocalClient, LocalServer, local_link};
    pub use crate::messages::{Emitted, FromClient, FromServer, Mailbox, PurviewCommandsExt};
    #[cfg(feature = "quic")]
    pub use crate::quic::{JoinToken, QuicClient, QuicHost, Suspended};
    pub use crate::registry::{Links, Replication, ReplicationAppExt};
    #[cfg(feature = "inspector")]
    pub use crate::server::PurviewInspector;
    pub use crate::server::{
        Concealed, ConnectedClient, Extent, ExtraViewer, Group, Importance, Mask, MemberOf, OnlyFor,
        Override, OwnViewer, Owner, Part, PurviewServer, Recipients, ServerPlugin, ServerSystems, Signal,
        Team, Watcher,
    };
}

#[cfg(all(doctest, feature = "quic"))]
#[doc = include_str!("../../../docs/bevy.md")]
struct Chapter;
