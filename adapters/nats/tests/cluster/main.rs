//! Zones, gateways and clients in one process, on a real NATS. `.ci/cluster` runs these.

mod border;
mod credentials;
mod failures;
mod game;
mod hand_over;
#[path = "../support/nats.rs"]
mod nats;
mod players;
