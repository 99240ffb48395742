//! Recording and playing, through the public API.

mod damage;
mod disks;
mod game;
mod golden;
mod playing;
