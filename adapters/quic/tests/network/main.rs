//! Hosts and clients on loopback, through a relay that makes the link as bad as a test wants.
//!
//! No test asserts how long anything takes: each plays on until what it waits for has happened.

mod bad_clients;
mod certificates;
mod frames;
mod game;
mod joining;
mod messages;
mod outages;
mod protocol_2;
mod relay;
mod resuming;
mod webtransport;
