//! What exists: the tables that the game writes. A write only sets dirty bits, from which the tick derives the rest.

mod boxes;
mod components;
mod edits;
mod events;
mod links;
mod pins;
mod tree;
mod walls;
mod writes;

use purview_soa::{BitSet, Slots};

pub(crate) use boxes::{Boxes, BoxesOn, Placed};
pub(crate) use components::{Components, Stored};
pub use events::{Emission, Place};
pub(crate) use events::{Emitted, Emitter, Events, Snapshot};
pub(crate) use links::Links;
pub(crate) use pins::{Pins, pin};
pub(crate) use tree::Tree;
pub(crate) use walls::{Slice, Tiles, Walls};

use crate::access::Classes;
use crate::geometry::Point;
use crate::ids::{NONE, Stamp};
use crate::pose::{Pose, Quaternion, Rotation};
use crate::{
    Audience, Config, Entity, EntityKind, Error, Group, Mask, Result, Schema, Session, Signal, Up, limits,
};

/// An entity's position and rotation within its parent.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Placement {
    pub position: Point,
    /// An angle about the up axis, or NaN if the entity has an orientation.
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
    pub part: bool,
    pub has_signal: bool,
    /// Whether its importance is above 1, and whether it is below.
    pub important: bool,
    pub unimportant: bool,
}

/// What has been written since the last tick. The sets hold entities.
#[derive(Debug, Default)]
pub(crate) struct Dirty {
    /// Their position or rotation.
    pub moved: BitSet,
    /// Those of `moved` that may have left their cell.
    pub crossed: BitSet,
    /// A component that everyone reads.
    pub written: BitSet,
    /// Any other component.
    pub secrets: BitSet,
    pub links: BitSet,
    /// Their existence, parent or traits.
    pub edited: BitSet,
    pub pins: BitSet,
    /// The radii of their signal.
    pub signals: BitSet,
    /// Whether any wall has changed.
    pub walls: bool,
    /// Whether the area that some grid's walls cover may have changed.
    pub wall_bounds: bool,
}

impl Dirty {
    fn sets(&mut self) -> [&mut BitSet; 8] {
        let Self { moved, crossed, written, secrets, links, edited, pins, signals, .. } = self;
        [moved, crossed, written, secrets, links, edited, pins, signals]
    }
}

/// Every column has a row for each slot. A despawned entity's row is not reused until a tick has dealt with it.
#[derive(Debug)]
pub(crate) struct World {
    pub slots: Slots,
    pub kinds: Vec<EntityKind>,
    pub tags: Vec<u64>,
    pub placements: Vec<Placement>,
    /// It reaches only as far as the last entity that has had one.
    pub orientations: Vec<Quaternion>,
    pub traits: Vec<Traits>,
    pub signals: Vec<Signal>,
    pub importance: Vec<f32>,
    pub components: Vec<Components>,
    pub classes: Classes,
    pub links: Links,
    pub tree: Tree,
    pub pins: Pins,
    pub walls: Walls,
    pub boxes: Boxes,
    pub events: Events,
    pub dirty: Dirty,
    /// The stamp of the tick under way, or else of the next.
    pub now: Stamp,
    pub up: Up,
    /// Whether any view has had a vertical range, or any grid an orientation. Until then squares ignore heights.
    pub uses_heights: bool,
    chunk_size: f32,
    /// Whether components note which of their bytes change.
    keeps_edits: bool,
}

impl World {
    pub fn new(config: &Config, schema: &Schema) -> Self {
        Self {
            slots: Slots::new(limits::ENTITIES),
            kinds: Vec::new(),
            tags: Vec::new(),
            placements: Vec::new(),
            orientations: Vec::new(),
            traits: Vec::new(),
            signals: Vec::new(),
            importance: Vec::new(),
            components: Vec::new(),
            classes: Classes::new(schema, config),
            links: Links::default(),
            tree: Tree::default(),
            pins: Pins::default(),
            walls: Walls::default(),
            boxes: Boxes::default(),
            events: Events::default(),
            dirty: Dirty::default(),
            now: 1,
            up: config.up,
            uses_heights: false,
            chunk_size: config.chunk_size,
            keeps_edits: config.has_protocol_2(),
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

    #[inline]
    pub fn position(&self, index: u32) -> Point {
        self.placements[index as usize].position
    }

    #[inline]
    pub fn rotation(&self, index: u32) -> Rotation {
        match self.placements[index as usize].rotation {
            angle if angle.is_nan() => Rotation::Full(self.orientations[index as usize]),
            angle => Rotation::Yaw(angle),
        }
    }

    #[inline]
    pub fn pose(&self, index: u32) -> Pose {
        Pose::new(self.position(index), self.rotation(index), self.up)
    }

    /// Whether there may be any wall, of either sort.
    #[inline]
    pub fn has_walls(&self) -> bool {
        !(self.walls.is_empty() && self.boxes.is_empty())
    }

    /// The map above `parent`, and where a point in `parent`'s coordinates is on it. `None` in null space.
    #[inline]
    pub fn on_map(&self, parent: u32, mut point: Point) -> Option<(u32, Point)> {
        for above in self.tree.lineage(parent) {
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

    /// Drops the writes to entities that have despawned since, indexes the new walls, and locates the events.
    pub fn begin_tick(&mut self) {
        for set in self.dirty.sets() {
            self.slots.removed().iter().for_each(|&index| _ = set.remove(index));
        }
        self.boxes.rebuild_trees();
        self.locate_events();
    }

    /// Frees what only the tick just made needed.
    pub fn end_tick(&mut self) {
        self.dirty.sets().into_iter().for_each(BitSet::clear);
        (self.dirty.walls, self.dirty.wall_bounds) = (false, false);
        self.slots.recycle();
        self.events.clear();
        self.now += 1;
    }

    /// Starts the stamps again from 1, and drops all that were given out.
    pub fn reset_stamps(&mut self) {
        self.now = 1;
        self.components.iter_mut().for_each(Components::reset_stamps);
    }
}
