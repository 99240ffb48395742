//! Whole apps with no window, on a clock that the tests turn.

mod bad_input;
mod game;
mod quic;
mod random_worlds;
mod scenarios;
