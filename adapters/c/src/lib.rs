//! Purview as a C library. `include/purview.h` is generated from these files, and opens with the contract that a caller must keep.
//!
//! That contract is the whole safety argument: each `unsafe` block outside `pointers` hands one of the caller's pointers to a function
//! there, which says what it relies on.

#![allow(unsafe_code, reason = "this is a foreign boundary")]

mod client;
mod config;
mod entities;
mod handles;
mod host;
mod interpolation;
mod network;
mod pointers;
mod replica;
mod schema;
mod server;
mod sessions;
mod status;
mod values;
mod viewers;
mod writes;

const _: () = assert!(cfg!(target_endian = "little"), "arrays of uint64_t are read as arrays of handles");
