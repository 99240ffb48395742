//! The calls that write components.

use bytemuck::Pod;

use super::Server;
use crate::error::{same_length, within};
use crate::{Component, ComponentKind, Entity, Result, limits};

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
        same_length(entities.len(), values.len())?;
        self.set_many_bytes(entities, component.kind(), size_of::<T>(), bytemuck::cast_slice(values))
    }

    /// The same from bytes: `values` has `size` of them for each entity in turn.
    #[inline]
    pub fn set_many_bytes(
        &mut self,
        entities: &[Entity],
        kind: ComponentKind,
        size: usize,
        values: &[u8],
    ) -> Result<()> {
        same_length(entities.len().saturating_mul(size), values.len())?;
        self.schema.accepts(kind, size)?;
        for &entity in entities {
            self.world.components[self.world.index(entity)? as usize].has_room(kind, size)?;
        }
        for (place, entity) in entities.iter().enumerate() {
            self.world.set_component(entity.index(), kind, Some(&values[place * size..][..size]));
        }
        Ok(())
    }

    /// Sets a component from its bytes.
    pub fn set_bytes(&mut self, entity: Entity, kind: ComponentKind, value: &[u8]) -> Result<()> {
        let index = self.world.index(entity)?;
        self.schema.accepts(kind, value.len())?;
        self.world.components[index as usize].has_room(kind, value.len())?;
        self.world.set_component(index, kind, Some(value));
        Ok(())
    }

    /// Sets the entities that a [kind of link](crate::Schema::link_component) holds. A session reads those that are present for
    /// it, in this order, and one that despawns is taken out. No rate or budget holds a link back. It needs protocol 2.
    ///
    /// ```
    /// # use purview::*;
    /// let mut schema = Schema::new();
    /// let target = schema.link_component("target", Audience::Everyone)?;
    /// # let (mut server, mut replica) = (Server::new(Config::station(), schema.clone())?, Replica::new(schema));
    /// # let (map, alice) = (server.spawn_map()?, server.connect()?);
    /// # let guard = server.spawn(map, [0.0, 0.0])?;
    /// # server.possess(alice, guard, Viewer::default())?;
    /// let (dog, thief) = (server.spawn(map, [3.0, 0.0])?, server.spawn(map, [5.0, 0.0])?);
    /// server.set_signal(thief, Some(Signal::sight(2.0)))?;
    /// server.set_links(dog, target, &[thief])?;
    ///
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(replica.get(dog).unwrap().links(target), []);
    ///
    /// server.set_position(guard, [4.0, 0.0])?;
    /// replica.apply(server.tick().next().unwrap().1)?;
    /// assert_eq!(replica.get(dog).unwrap().links(target), [thief]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_links(&mut self, entity: Entity, kind: ComponentKind, targets: &[Entity]) -> Result<()> {
        let index = self.world.index(entity)?;
        self.schema.holding(kind, true)?;
        self.config.needs_protocol_2("a link", true)?;
        within("links of one kind", targets.len(), limits::LINKS)?;
        targets.iter().try_for_each(|&target| self.world.index(target).map(drop))?;
        self.world.set_links(index, kind, targets);
        Ok(())
    }

    /// Removes a component, if the entity has it.
    pub fn remove_component(&mut self, entity: Entity, kind: impl Into<ComponentKind>) -> Result<()> {
        let (index, kind) = (self.world.index(entity)?, kind.into());
        match self.schema.component_info(kind)?.holds_links {
            true => self.world.set_links(index, kind, &[]),
            false => self.world.set_component(index, kind, None),
        }
        Ok(())
    }
}
