//! The inspector's page, with entities by their `Name`.

use bevy_ecs::prelude::*;
use bevy_platform::cell::SyncCell;
use purview_inspector::{Error, Inspector, Options};

use super::PurviewServer;

/// While the server has this resource, it serves a page of what each client sees and why.
#[derive(Resource)]
pub struct PurviewInspector(SyncCell<Inspector>);

impl From<Inspector> for PurviewInspector {
    fn from(inspector: Inspector) -> Self {
        Self(SyncCell::new(inspector))
    }
}

impl PurviewInspector {
    /// Starts it on loopback, and logs where.
    pub fn start() -> Result<Self, Error> {
        let inspector = Inspector::start(Options::default())?;
        log::info!("The inspector is at {}", inspector.url());
        Ok(inspector.into())
    }
}

/// Runs the tick if there is an inspector, and returns whether there is.
pub(super) fn tick(world: &mut World) -> bool {
    let ticked = world.try_resource_scope(|world, mut inspector: Mut<PurviewInspector>| {
        inspector.0.get().time(|hooks| _ = world.resource_mut::<PurviewServer>().tick_with(hooks));
        let server = world.resource::<PurviewServer>();
        inspector
            .0
            .get()
            .answer(server, |entity| Some(world.get::<Name>(server.entity_of(entity.id())?)?.to_string()));
    });
    ticked.is_some()
}
