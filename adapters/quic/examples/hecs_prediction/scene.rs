//! The client's own `hecs` world, which follows the changes of its replica.

use std::collections::HashMap;

use purview::{Applied, Change, ComponentKind};

use crate::shared::{Name, Result};

pub struct Scene {
    pub world: hecs::World,
    pub mirrored: HashMap<purview::Entity, hecs::Entity>,
    name: ComponentKind,
}

impl Scene {
    pub fn new(name: ComponentKind) -> Self {
        Self { world: hecs::World::new(), mirrored: HashMap::new(), name }
    }

    /// Copies the changes of one frame into the world, but for positions, which are interpolated.
    pub fn mirror(&mut self, applied: Applied<'_>) -> Result<()> {
        for change in applied.scene_changes() {
            match change {
                Change::Entered(id)
                | Change::ReEntered(id)
                | Change::ComponentSet(id, _)
                | Change::ComponentRemoved(id, _) => {
                    let source =
                        applied.replica().get(id).ok_or("the replica lacks an entity that changed")?;
                    let entity = *self.mirrored.entry(id).or_insert_with(|| self.world.spawn(()));

                    match source.bytes(self.name) {
                        Some(name) => self.world.insert_one(entity, Name(str::from_utf8(name)?.into()))?,
                        None => drop(self.world.remove_one::<Name>(entity)),
                    }
                }
                // The replica keeps what has left, so the world need not.
                Change::Left(id) | Change::Despawned(id) | Change::Forgotten(id) => {
                    if let Some(entity) = self.mirrored.remove(&id) {
                        self.world.despawn(entity)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
