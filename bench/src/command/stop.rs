//! Lets Ctrl-C end a run in good order.

use purview_bench::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn on_signal() -> Result<Self> {
        let flag = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, flag.clone())
                .map_err(|error| Error::input("Ctrl-C", error))?;
        }
        Ok(Self(flag))
    }

    pub fn is_asked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
