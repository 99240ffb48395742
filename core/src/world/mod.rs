//! What exists: the tables that the game writes. A write only sets dirty bits, from which the tick derives the rest.

mod components;
mod events;
mod pins;
mod tree;
mod walls;

use purview_soa::{AHEAD, BitSet, Slots, prefetch_row};

pub(crate) use components::Components;
pub use events::{Emission, Place};
pub(crate) use events::{Events, Source, Spot};
pub(crate) use pins::{Pins, pin};
pub(crate) use tree::Tree;
pub(crate) use walls::{Slice, Tiles, Walls};

use crate::geometry::{Point, Pose, in_one_cell};
use crate::ids::{NONE, Stamp};
use crate::{Audience, Entity, EntityKind, Error, Group, Mask, Result, Session, Signal, Up, limits};

/// An entity's position and rotation within its parent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Placement {
    pub position: Point,
    pub rotation: f32,
}

/// What the game has said of an entity that bears on who may see it. It seldom changes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traits {
    pub mask: Mask,
    pub extent: f32,
    pub owner: Option<Session>,
    pub team: Option<Group>,
    pub audience: Audience,
    pub priority: bool,
    pub anchored: bool,
    pub concealed: bool,
    pub has_signal: bool,
}

/// The entities written since the last tick, by what was written: as bitsets between ticks, and as sorted lists during one.
#[derive(Debug, Default)]
pub(crate) struct Writes<T> {
    /// Their components.
    pub written: T,
    /// Their existence, parent or traits.
    pub touched: T,
    /// Their pins.
    pub repinned: T,
    /// The radii of their signal.
    pub resignalled: T,
    /// Whether walls or settings changed.
    pub reshaped: bool,
}

/// Every column has a row for each slot. A despawned entity's row is not reused until a tick has dealt with it.
#[derive(Debug)]
pub(crate) struct World {
    pub slots: Slots,
    pub kinds: Vec<EntityKind>,
    pub tags: Vec<u64>,
    pub placements: Vec<Placement>,
    pub traits: Vec<Traits>,
    pub signals: Vec<Signal>,
    pub importance: Vec<f32>,
    pub components: Vec<Components>,
    pub tree: Tree,
    pub pins: Pins,
    pub walls: Walls,
    pub events: Events,
    pub dirty: Writes<BitSet>,
    /// The entities whose position or rotation was written since the last tick, and those of them that may have left
    /// their cell. Most of a tick's writes are moves, so these are never listed whole.
    pub moved: BitSet,
    pub strayed: BitSet,
    /// The stamp of the tick under way, or else of the next.
    pub now: Stamp,
    pub up: Up,
    chunk_size: f32,
}

/// Sets a row of a column, which may be the one after its last.
pub(crate) fn put<T>(column: &mut Vec<T>, index: u32, value: T) {
    match column.get_mut(index as usize) {
        Some(row) => *row = value,
        None => column.push(value),
    }
}

impl World {
    pub fn new(up: Up, chunk_size: f32) -> Self {
        Self {
            slots: Slots::new(limits::ENTITIES),
            kinds: Vec::new(),
            tags: Vec::new(),
            placements: Vec::new(),
            traits: Vec::new(),
            signals: Vec::new(),
            importance: Vec::new(),
            components: Vec::new(),
            tree: Tree::default(),
            pins: Pins::default(),
            walls: Walls::default(),
            events: Events::default(),
            dirty: Writes::default(),
            moved: BitSet::default(),
            strayed: BitSet::default(),
            now: 1,
            up,
            chunk_size,
        }
    }

    /// The number of rows, in use or not.
    pub fn rows(&self) -> usize {
        self.kinds.len()
    }

    /// Gives a derived column a row for each slot. It gets spare room when the world's own columns do, or else the first
    /// spawn after a map has loaded would copy it whole.
    #[inline]
    pub fn extend<T: Clone>(&self, column: &mut Vec<T>, fill: T) {
        column.reserve_exact(self.kinds.capacity() - column.len());
        column.resize(self.rows(), fill);
    }

    /// The row of a live entity.
    #[inline]
    pub fn index(&self, entity: Entity) -> Result<u32> {
        if self.slots.contains(entity.0) { Ok(entity.index()) } else { Err(Error::StaleEntity(entity)) }
    }

    /// The present or latest owner of a row.
    #[inline]
    pub fn entity(&self, index: u32) -> Entity {
        Entity(self.slots.key(index))
    }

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
        self.dirty.touched.insert(key.index);
        Ok(Entity(key))
    }

    /// Despawns a subtree, parents first. Its pins are left for the caller, which has viewers to drop with them.
    pub fn despawn(&mut self, root: u32, mut each: impl FnMut(Entity, u64)) {
        for index in self.tree.subtree(root) {
            each(Entity(self.slots.key(index)), self.tags[index as usize]);
            self.slots.remove(index);
            self.components[index as usize] = Components::default();
            if self.kinds[index as usize] != EntityKind::Plain {
                self.walls.remove(&index);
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
            self.dirty.touched.insert(index);
        }
        self.placements[index as usize].position = position;
        self.moved.insert(index);
        self.strayed.insert(index);
        Ok(())
    }

    /// Moves live entities to positions in the game's axes.
    #[inline]
    pub fn place_many<const N: usize>(&mut self, entities: &[Entity], positions: &[[f32; N]]) {
        match self.up {
            Up::Z => self.place_each(entities, positions, |position| Up::Z.point(position)),
            Up::Y => self.place_each(entities, positions, |position| Up::Y.point(position)),
        }
    }

    #[inline(always)]
    fn place_each<P: Copy>(&mut self, entities: &[Entity], positions: &[P], point: impl Fn(P) -> Point) {
        let (placements, strayed, size) = (&mut self.placements[..], &mut self.strayed, self.chunk_size);
        let mut moved = self.moved.batch(entities.iter().map(|entity| entity.index()), placements.len());
        let mut place = |placements: &mut [Placement], entity: &Entity, position: P| {
            let (index, new) = (entity.index(), point(position));
            if !in_one_cell(std::mem::replace(&mut placements[index as usize].position, new), new, size) {
                strayed.insert(index);
            }
            moved.insert(index);
        };
        let later = entities.get(AHEAD..).unwrap_or_default();
        for ((entity, &position), later) in entities.iter().zip(positions).zip(later) {
            prefetch_row(placements, later.index());
            place(placements, entity, position);
        }
        for (entity, &position) in entities.iter().zip(positions).skip(later.len()) {
            place(placements, entity, position);
        }
    }

    pub fn edit(&mut self, index: u32, edit: impl FnOnce(&mut Traits)) {
        let traits = &mut self.traits[index as usize];
        let before = *traits;
        edit(traits);
        if *traits != before {
            self.dirty.touched.insert(index);
        }
    }

    #[inline]
    pub fn position(&self, index: u32) -> Point {
        self.placements[index as usize].position
    }

    #[inline]
    pub fn pose(&self, index: u32) -> Pose {
        let Placement { position, rotation } = self.placements[index as usize];
        Pose::new(position, rotation, self.up)
    }

    /// The map above `frame`, and where a point in `frame`'s coordinates is on it. `None` in null space.
    #[inline]
    pub fn on_map(&self, frame: u32, mut point: Point) -> Option<(u32, Point)> {
        for above in self.tree.lineage(frame) {
            if self.kinds[above as usize] == EntityKind::Map {
                return Some((above, point));
            }
            point = self.pose(above).outward(point);
        }
        None
    }

    /// An entity's map and its true position there.
    #[inline]
    pub fn true_position(&self, index: u32) -> Option<(u32, Point)> {
        match self.tree.parent(index) {
            NONE => self.on_map(index, [0.0; 3]),
            parent => self.on_map(parent, self.position(index)),
        }
    }

    /// The top-level entity that one is located at, or itself if it is an anchor or a root.
    pub fn top_level(&self, index: u32) -> u32 {
        let nested =
            self.tree.lineage(index).take_while(|&above| self.kinds[above as usize] == EntityKind::Plain);
        nested.last().unwrap_or(index)
    }

    pub fn effective_mask(&self, index: u32) -> Mask {
        self.tree.lineage(index).fold(Mask(0), |mask, above| mask | self.traits[above as usize].mask)
    }

    pub fn owner(&self, index: u32) -> Option<Session> {
        self.tree.lineage(index).find_map(|above| self.traits[above as usize].owner)
    }

    pub fn team(&self, index: u32) -> Option<Group> {
        self.tree.lineage(index).find_map(|above| self.traits[above as usize].team)
    }

    pub fn signal(&self, index: u32) -> Option<Signal> {
        self.traits[index as usize].has_signal.then(|| self.signals[index as usize])
    }

    /// Lists the dirty bitsets, for a tick to walk.
    pub fn list_writes(&mut self, lists: &mut Writes<Vec<u32>>) {
        let Writes { written, touched, repinned, resignalled, reshaped } = &mut self.dirty;
        lists.reshaped = std::mem::take(reshaped);
        let died = self.slots.removed();
        died.iter().for_each(|&index| _ = self.moved.remove(index));
        for (set, list) in [
            (written, &mut lists.written),
            (touched, &mut lists.touched),
            (repinned, &mut lists.repinned),
            (resignalled, &mut lists.resignalled),
        ] {
            died.iter().for_each(|&index| _ = set.remove(index));
            list.clear();
            set.list(list);
        }
    }

    /// Frees what only the tick just made needed.
    pub fn end_tick(&mut self) {
        let Writes { written, touched, repinned, resignalled, .. } = &mut self.dirty;
        [&mut self.moved, &mut self.strayed, written, touched, repinned, resignalled]
            .into_iter()
            .for_each(BitSet::clear);
        self.slots.recycle();
        self.events.clear();
        self.now += 1;
    }
}
