//! The components that both ends have.

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;

/// On the server, it makes an entity exist for clients, with its `Transform`, its `ChildOf` and its registered components. Removing it
/// is like despawning. On a client it marks the copies, and is added once they have their components.
///
/// Its parent, if it has one, must be replicated too. The engine leaves `Transform::scale` out when it places children.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(Transform)]
pub struct Replicated;

/// A root whose descendants see no other map's. Other roots are on one map that needs no entity. Spawn it together with [`Replicated`].
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Map;

/// A ship or a station, which costs nothing to move whatever is aboard. It is a root or a child of a [`Map`]. Spawn it together with [`Replicated`].
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Grid;

/// The engine's handle for a [`Replicated`] entity, which is the same at both ends. Use it to name an entity in a message.
///
/// The server adds it in the entity's first tick.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[component(immutable)]
pub struct PurviewId(pub(crate) purview::Entity);

impl PurviewId {
    /// The handle.
    pub fn get(self) -> purview::Entity {
        self.0
    }
}
