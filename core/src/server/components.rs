//! The calls that write components.

use bytemuck::Pod;

use super::Server;
use crate::error::same_length;
use crate::{Component, ComponentKind, Entity, Result};

/// Components.
impl Server {
    /// Sets a component. An equal value is no change, and sends nothing.
    #[inline]
    pub fn set<T: Pod>(&mut self, entity: Entity, component: Component<T>, value: &T) -> Result<()> {
        self.set_bytes(entity, component.kind(), bytemuck::bytes_of(value))
    }

    /// Sets a component of many entities, or on an error of none.
    pub fn set_many<T: Pod>(
        &mut self,
        entities: &[Entity],
        component: Component<T>,
        values: &[T],
    ) -> Result<()> {
        let kind = component.kind();
        same_length(entities.len(), values.len())?;
        self.schema.accepts(kind, size_of::<T>())?;
        for &entity in entities {
            self.world.components[self.world.index(entity)? as usize].has_room(kind, size_of::<T>())?;
        }
        entities
            .iter()
            .zip(values)
            .for_each(|(entity, value)| self.write(entity.index(), kind, Some(bytemuck::bytes_of(value))));
        Ok(())
    }

    /// Sets a component from its bytes.
    pub fn set_bytes(&mut self, entity: Entity, kind: ComponentKind, value: &[u8]) -> Result<()> {
        let index = self.world.index(entity)?;
        self.schema.accepts(kind, value.len())?;
        self.world.components[index as usize].has_room(kind, value.len())?;
        self.write(index, kind, Some(value));
        Ok(())
    }

    /// Removes a component, if the entity has it.
    pub fn remove_component(&mut self, entity: Entity, kind: impl Into<ComponentKind>) -> Result<()> {
        let (index, kind) = (self.world.index(entity)?, kind.into());
        self.schema.component_info(kind)?;
        self.write(index, kind, None);
        Ok(())
    }

    #[inline]
    fn write(&mut self, index: u32, kind: ComponentKind, value: Option<&[u8]>) {
        self.world.set_component(index, kind, self.schema.components[kind.index()].audience, value);
    }
}
