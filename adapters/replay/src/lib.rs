//! Records what one session was sent, or the whole world with its secrets, and plays that back into a [`purview::Replica`].
//!
//! ```
//! use purview::{Config, Schema, Server, Tick};
//! use purview_replay::{Options, Recorder, Replay, Source};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("round.purview");
//! let mut server = Server::new(Config::station(), Schema::new())?;
//! let map = server.spawn_map()?;
//! let wolf = server.spawn(map, [0.0, 0.0])?;
//!
//! let mut recorder = Recorder::create(&path, Source::world(&mut server), Options::default())?;
//! for x in 1..=100 {
//!     server.set_position(wolf, [x as f32, 0.0])?;
//!     server.tick();
//!     recorder.record_world(&mut server, |_| Some("wolf".into()))?;
//! }
//! recorder.finish()?;
//!
//! let mut replay = Replay::open(&path)?;
//! replay.seek(Tick(40))?;
//! assert_eq!(replay.replica().get(wolf).unwrap().position(), [40.0, 0.0, 0.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Recorder`] writes a file from threads of its own, and a [`Ring`] keeps the last few seconds in memory.

mod annotations;
mod block;
mod capture;
mod encoder;
mod error;
mod header;
mod index;
pub mod limits;
mod recorder;
mod records;
mod replay;
mod ring;
mod source;
mod state;
mod timeline;

pub use annotations::{Label, RecordedSession};
pub use error::Error;
pub use header::Header;
pub use index::Contents;
pub use recorder::Recorder;
pub use records::Sight;
pub use replay::{Replay, Step};
pub use ring::Ring;
pub use source::{Options, Source};
pub use timeline::Transition;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/replays.md")]
struct Replays;
