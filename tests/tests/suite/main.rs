//! The engine's behaviour, through its public API. One binary, as each costs a link.

mod admission;
mod bad_input;
mod bandwidth;
mod capped;
mod chunk_borders;
mod crowds;
mod events;
mod explanations;
mod forged_frames;
mod game;
mod hierarchy;
mod hooks;
mod hostile;
mod leaks;
mod limits;
mod loss;
mod movement;
mod radar;
mod replica;
mod secrets;
mod simulation;
mod slow_links;
mod visibility;
mod walls;
