//! Purview's test bench: the library under the `purview` command and the benchmarks.
//!
//! Only the command is meant for use outside this repository.
//!
//! | item | job |
//! |---|---|
//! | [`Map`], [`Settings`] | read a Space Station 14 map and the engine's settings |
//! | [`Workload`] | a seeded [`World`] in a server, with players who come and go, stepped a tick at a time |
//! | [`Terrain`], [`Wanderers`], [`Projectiles`] | the parts of `realm` from which the benchmarks build other games |
//! | [`Sim`] | runs a workload for simulated clients over a simulated link, times it and checks it |
//! | [`Serve`], [`Join`] | run a workload for real clients over QUIC, and run those clients |
//! | [`ServeZone`], [`ServeGateway`] | run a [`Strip`] of a workload on NATS, and hold its clients' connections |
//! | [`Baseline`] | the classic per-entity pass, to compare the engine with |
//! | [`look`] | what one entity of a map sees |
//!
//! ```
//! use purview_bench::{Options, Workload, World};
//!
//! let options = Options { entities: Some(1_000), ..Options::default() };
//! let mut workload = Workload::new(&World::Field, &options)?;
//! let player = workload.join()?;
//! workload.steer(player, [1.0, 0.0])?;
//! assert_eq!(workload.step(purview::Hooks::new())?.count(), 1);
//! # Ok::<(), purview_bench::Error>(())
//! ```

mod axes;
mod baseline;
mod error;
mod input;
mod look;
mod map;
mod names;
mod net;
mod settings;
mod sim;
mod verify;
mod workload;

pub use baseline::Baseline;
pub use error::{Error, Result};
pub use look::{Look, look};
pub use map::Map;
pub use names::{Name, Names};
pub use net::{Invite, Join, JoinReport, Serve, ServeGateway, ServeZone, Visit};
pub use settings::Settings;
pub use sim::{
    Clients, Percentiles, Report, SightLine, Sim, TickTime, WARM_UP_TICKS, realm_ack_delay, sight_lines,
};
pub use verify::Checks;
pub use workload::{
    Options, Projectiles, RealmLayout, Strip, TICKS_PER_SECOND, Terrain, Wanderers, Workload, World,
};
