//! Purview decides what each client of a game server may know, and keeps that client's copy up to date.
//!
//! It makes three promises:
//!
//! 1. A tick costs what changed, not what is visible and not what exists.
//! 2. A client's bytes say nothing about what is hidden from it.
//! 3. Whatever the network does, a replica is a state that the server meant it to have.
//!
//! The game tells a [`Server`] what changes. Each tick gives one frame for each session, which the client applies to a
//! [`Replica`] and answers with an [`Ack`]. Frames and acks are plain bytes, and may be lost, doubled, delayed and reordered. The
//! engine has no sockets, files, clocks or globals.
//!
//! ```
//! use purview::{Audience, Change, Config, Presence, Replica, Schema, Server, Viewer};
//!
//! let mut schema = Schema::new();
//! let health = schema.component::<u16>("health", Audience::Everyone)?;
//!
//! let mut server = Server::new(Config::open_world(), schema.clone())?;
//! let map = server.spawn_map()?;
//! let hero = server.spawn(map, [2.5, 4.5])?;
//! let dragon = server.spawn(map, [900.0, 0.0])?;
//! server.set(hero, health, &100)?;
//!
//! let alice = server.connect()?;
//! server.possess(alice, hero, Viewer::default())?;
//!
//! let mut replica = Replica::new(schema);
//! for (_session, frame) in server.tick() {
//!     let applied = replica.apply(frame)?;
//!     assert!(applied.changes().contains(&Change::Entered(hero)));
//! }
//! server.receive(alice, &replica.ack())?;
//!
//! assert_eq!(replica.get(hero).and_then(|hero| hero.get(health)), Some(100));
//! assert_eq!(replica.presence(dragon), Presence::Unknown);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # What a session gets
//!
//! | rule | what | held back by | calls |
//! |---|---|---|---|
//! | forced | an entity and its ancestors | nothing | [`force`](Server::force) |
//! | overridden | an entity, its ancestors and its descendants | masks, audiences, budgets | [`add_override`](Server::add_override), [`Hooks::expand`] |
//! | in view | what is in a [`Viewer`]'s squares, and the [`Signal`]s that it senses | those, concealment and walls | [`possess`](Server::possess), [`add_camera`](Server::add_camera), [`add_group_viewer`](Server::add_group_viewer) |
//!
//! A session need not get all of an entity. A kind of component can have an [`Audience`] and a [weight](Schema::set_component_weight), a sense
//! can be [vague](Config::vague_senses), and an override can be [limited](Server::add_limited_override) to some kinds.
//!
//! [`Server::explain`] says which rule shows an entity, or which test hides it, and [`Server::explain_component`] does that for one component.
//!
//! On the client, an [`Interpolator`] turns the replica's ticks into smooth motion.
//!
//! # Features
//!
//! - `serde`: components, events and inputs of any `serde` type, the export and import of subtrees, and `Serialize` and
//!   `Deserialize` for [`Config`] and [`Viewer`].
//! - `metrics`: the counts and stage times of each tick, through the `metrics` crate.
//! - `tracing`: a span for each [`Stage`] of the tick.

// Data flows through the next five in order, and each imports only from those before it.
mod world;

mod chunks;

mod log;

mod interest;

mod session;

mod access;
mod column;
mod config;
mod diagnostics;
mod error;
mod geometry;
mod ids;
#[cfg(feature = "serde")]
mod inputs;
mod interpolation;
pub mod limits;
mod link_lists;
mod pose;
mod replica;
mod schema;
mod senses;
mod server;
#[cfg(feature = "serde")]
mod subtree;
#[cfg(feature = "serde")]
mod typed;
mod vague;
mod wire;
mod workers;

pub use config::{Budget, Config};
pub use diagnostics::{
    ChunkInfo, ComponentExplanation, ComponentReason, EntityRef, Explanation, Reason, SessionRef, Stale,
    TickStats,
};
pub use error::{AckError, Error, FrameError, Result};
pub use geometry::Up;
pub use ids::{Audience, Entity, EntityKind, Group, Presence, Session, Target, Tick, Wall};
#[cfg(feature = "serde")]
pub use inputs::{HandledInputs, PendingInputs};
pub use interest::{Expansion, Hooks, Observer, Sensing, Stage, Watch};
pub use interpolation::{FractionalTick, Interpolation, Interpolator, SampledPose};
pub use replica::{Applied, Change, Event, Replica, ReplicaEntity};
pub use schema::{Component, ComponentInfo, ComponentKind, Delivery, EventInfo, EventKind, Schema};
pub use senses::{Mask, Sense, Senses, Signal, Viewer};
pub use server::{Despawned, Server, WorldFrame};
pub use session::{Frames, Inbox, SessionStats};
#[cfg(feature = "serde")]
pub use subtree::{Handles, Imported, Subtree};
#[cfg(feature = "serde")]
pub use typed::{TypedComponent, TypedEvent, decode, encode};
pub use wire::{Ack, FrameWeight, Origin};
pub use world::{Emission, Place};

/// How many `f32` lanes one instruction of this build works on: 4 by default on x86-64 and Arm, and 8 with AVX.
pub const SIMD_LANES: usize = purview_soa::kernels::NATIVE_LANES;

/// Runs the README's example with the other doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// Likewise that of the page on bandwidth.
#[cfg(doctest)]
#[doc = include_str!("../../docs/bandwidth.md")]
struct Bandwidth;
