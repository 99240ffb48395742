//! Spreads one game over several machines, on [NATS](https://nats.io).
//!
//! A [`Gateway`] holds clients' connections. A [`Zone`] stands beside a [`purview::Server`] that runs a part of the world, as a
//! [`purview_quic::Host`] would, and hands entities over to other zones. A [`Client`] follows all the zones that it can see into,
//! over one connection. The manual's page `docs/cluster.md` has a whole game loop, the design and its failure cases.

// The client alone uses only its own half of what travels.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

mod channel;
mod client;
#[cfg(feature = "cluster")]
mod cluster;
mod error;
#[cfg(feature = "cluster")]
mod gateway;
mod identity;
pub mod limits;
mod packet;
#[cfg(feature = "cluster")]
mod zone;

pub use client::{Client, ClientEvent, Source};
#[cfg(feature = "cluster")]
pub use cluster::{Cluster, Options, Owner, Region, ZoneInfo};
pub use error::Error;
#[cfg(feature = "cluster")]
pub use gateway::{Gateway, GatewayOptions};
pub use identity::{GlobalId, register};
#[cfg(feature = "cluster")]
pub use zone::{Arrival, Request, Zone, ZoneEvent, ZoneOptions};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cluster.md")]
struct Manual;
