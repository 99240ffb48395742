//! What each client holds and is owed, and the frame that carries it. A session reads the scene and writes only to itself.
//!
//! [`Client::tick`] lists the steps.

mod admission;
mod budget;
mod client;
mod compression;
mod congestion;
mod context;
mod debts;
mod detached;
mod entries;
mod events;
mod frames;
mod gate;
mod ledger;
mod link;
mod presence;
mod round;
mod rows;
mod stats;
mod table;
mod unacked;
mod updates;

pub(crate) use client::Client;
pub(crate) use context::Context;
pub use frames::Frames;
pub use link::Inbox;
pub use stats::SessionStats;
pub(crate) use table::Sessions;
