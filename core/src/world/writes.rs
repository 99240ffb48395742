//! The writes to a world. Their arguments have been checked, and each marks what it changes as dirty.

use purview_soa::Aabb;

use super::{Components, Placement, Traits, World};
use crate::access::Access;
use crate::column::put;
use crate::geometry::{Cell, Point, in_one_cell};
use crate::pose::Quaternion;
use crate::{ComponentKind, Entity, EntityKind, Error, Result, Signal, Target, Wall, limits};

impl World {
    pub fn spawn(&mut self, kind: EntityKind, parent: u32, position: Point) -> Result<Entity> {
        self.tree.room_under(parent, 0)?;
        let key = self.slots.insert().ok_or(Error::Limit { what: "entities", limit: limits::ENTITIES })?;
        put(&mut self.kinds, key.index, kind);
        put(&mut self.tags, key.index, 0);
        put(&mut self.placements, key.index, Placement { position, rotation: 0.0 });
        put(&mut self.traits, key.index, Traits::default());
        put(&mut self.signals, key.index, Signal::default());
        put(&mut self.importance, key.index, 1.0);
        put(&mut self.components, key.index, Components::default());
        self.tree.insert(key.index, parent);
        self.dirty.edited.insert(key.index);
        Ok(Entity(key))
    }

    /// Despawns a subtree, parents first. Its pins are left for the caller, which has viewers to drop with them.
    pub fn despawn(&mut self, root: u32, mut each: impl FnMut(Entity, u64)) {
        for index in self.tree.subtree(root) {
            each(Entity(self.slots.key(index)), self.tags[index as usize]);
            self.slots.remove(index);
            self.components[index as usize] = Components::default();
            if self.links.involve(index) {
                self.links.remove(index, &mut self.dirty.links);
            }
            if self.kinds[index as usize] != EntityKind::Plain {
                self.dirty.walls |= self.walls.remove(&index).is_some() | self.boxes.remove_all(index);
            }
        }
        self.tree.detach(root);
    }

    pub fn reparent(&mut self, index: u32, parent: u32, position: Point) -> Result<()> {
        if parent != self.tree.parent(index) {
            if self.tree.lineage(parent).any(|above| above == index) {
                return Err(Error::ParentCycle { entity: self.entity(index), parent: self.entity(parent) });
            }
            self.tree.reparent(index, parent)?;
            self.dirty.edited.insert(index);
        }
        self.set_position(index, position);
        Ok(())
    }

    #[inline]
    pub fn set_position(&mut self, index: u32, position: Point) {
        let old = std::mem::replace(&mut self.placements[index as usize].position, position);
        if !in_one_cell(old, position, self.chunk_size) {
            self.dirty.crossed.insert(index);
        }
        self.dirty.moved.insert(index);
    }

    /// Takes positions on the game's axes.
    #[inline]
    pub fn set_positions<const N: usize>(&mut self, entities: &[Entity], positions: &[[f32; N]]) {
        for (entity, &position) in entities.iter().zip(positions) {
            self.set_position(entity.index(), self.up.point(position));
        }
    }

    #[inline]
    pub fn set_rotation(&mut self, index: u32, rotation: f32) {
        self.placements[index as usize].rotation = rotation;
        self.dirty.moved.insert(index);
    }

    #[inline]
    pub fn set_orientation(&mut self, index: u32, orientation: Quaternion) {
        self.orientations.resize(self.orientations.len().max(index as usize + 1), [0.0; 4]);
        self.orientations[index as usize] = orientation;
        self.uses_heights |= self.kinds[index as usize] == EntityKind::Grid;
        self.set_rotation(index, f32::NAN);
    }

    pub fn set_tag(&mut self, index: u32, tag: u64) {
        self.tags[index as usize] = tag;
    }

    /// Sets or removes a component.
    #[inline]
    pub fn set_component(&mut self, index: u32, kind: ComponentKind, value: Option<&[u8]>) {
        if self.components[index as usize].set(kind, value, self.now, self.keeps_edits) {
            let is_public = self.classes.reads(Access::PUBLIC, kind);
            if is_public { &mut self.dirty.written } else { &mut self.dirty.secrets }.insert(index);
        }
    }

    pub fn set_links(&mut self, holder: u32, kind: ComponentKind, targets: &[Entity]) {
        self.links.set(holder, kind, targets, &mut self.dirty.links);
    }

    pub fn edit(&mut self, index: u32, edit: impl FnOnce(&mut Traits)) {
        let traits = &mut self.traits[index as usize];
        let before = *traits;
        edit(traits);
        if *traits != before {
            self.dirty.edited.insert(index);
        }
    }

    pub fn set_signal(&mut self, index: u32, signal: Option<Signal>) {
        if let Some(signal) = signal
            && std::mem::replace(&mut self.signals[index as usize], signal) != signal
        {
            self.dirty.signals.insert(index);
        }
        self.edit(index, |traits| traits.has_signal = signal.is_some());
    }

    pub fn set_importance(&mut self, index: u32, importance: f32) {
        self.importance[index as usize] = importance;
        self.edit(index, |traits| {
            (traits.important, traits.unimportant) = (importance > 1.0, importance < 1.0)
        });
    }

    pub fn set_opaque(&mut self, anchor: u32, tile: Cell, opaque: bool) {
        if opaque || self.walls.contains_key(&anchor) {
            let tiles = self.walls.entry(anchor).or_default();
            let (count, bounds) = (tiles.count, tiles.bounds);
            tiles.set(tile, opaque);
            self.dirty.walls |= tiles.count != count;
            self.dirty.wall_bounds |= tiles.bounds != bounds;
        }
    }

    pub fn add_wall(&mut self, anchor: u32, aabb: Aabb) -> Result<Wall> {
        let (wall, has_grown) = self.boxes.add(anchor, aabb)?;
        self.dirty.walls = true;
        self.dirty.wall_bounds |= has_grown;
        Ok(wall)
    }

    pub fn remove_wall(&mut self, wall: Wall) -> Result<()> {
        self.boxes.remove(wall).map(|()| self.dirty.walls = true)
    }

    pub fn pin(&mut self, target: Target, index: u32, sort: u32) {
        self.pins.add(target, index, sort, &mut self.dirty.pins);
    }

    /// Takes some sorts of pin away, and gives those of them that were there.
    pub fn unpin(&mut self, target: Target, index: u32, sorts: u32) -> u32 {
        self.pins.remove(target, index, sorts, &mut self.dirty.pins)
    }

    pub fn unpin_all(&mut self, target: Target) {
        self.pins.remove_target(target, &mut self.dirty.pins);
    }
}
