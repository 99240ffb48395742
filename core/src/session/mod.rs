//! What each client holds and is owed, and the frame that carries it. A session reads the scene and writes only to itself.
//!
//! [`Client::tick`] lists the steps.

mod admission;
mod assemblies;
mod budget;
mod choice;
mod client;
mod compression;
mod congestion;
mod context;
mod debts;
mod detached;
mod distance;
mod entries;
mod events;
mod frames;
mod gate;
mod grades;
mod history;
mod ledger;
mod link;
mod presence;
mod rates;
mod recovery;
mod round;
mod rows;
mod sent_links;
mod stats;
mod table;
mod transfers;
mod unacked;
mod updates;

pub(crate) use client::Client;
pub(crate) use context::Context;
pub use frames::Frames;
pub(crate) use link::Clock;
pub use link::Inbox;
pub use stats::SessionStats;
pub(crate) use table::Sessions;
