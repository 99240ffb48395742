//! Logs each kind of problem once, since most would come again in every tick.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

use bevy_ecs::prelude::*;
use disqualified::ShortName;

/// It takes `&self`, so that systems which may have problems can still run side by side.
#[derive(Resource, Default)]
pub(crate) struct Problems(Mutex<HashSet<(&'static str, &'static str)>>);

impl Problems {
    /// `what` goes on from the name of the type, as in "Health could not be sent".
    pub fn report<T: ?Sized>(&self, what: &'static str, cause: impl Display) {
        let name = std::any::type_name::<T>();
        if self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((name, what)) {
            log::error!(
                "{} {what}: {}. This is logged only once.",
                ShortName(name),
                cause.to_string().replace(char::is_control, "?")
            );
        }
    }

    pub fn check<T: ?Sized, V>(&self, what: &'static str, result: Result<V, impl Display>) -> Option<V> {
        result.map_err(|cause| self.report::<T>(what, cause)).ok()
    }
}
