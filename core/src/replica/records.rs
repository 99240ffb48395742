//! Where a replica keeps its entities.

use ahash::AHashMap;
use purview_soa::prefetch_slice;
use smallvec::SmallVec;

use crate::link_lists::LinkLists;
use crate::wire::{Sensed, SentPose};
use crate::{ComponentKind, Entity, EntityKind, Tick, limits};

/// An entity's place in the tree, and how the session has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Node {
    pub id: Entity,
    pub kind: EntityKind,
    pub present: bool,
    pub parent: Option<Entity>,
    pub is_part: bool,
    pub sensed: Sensed,
}

/// All that a replica knows of one entity.
#[derive(Clone, Debug)]
pub(super) struct Record {
    /// Only [`Records::set_node`] changes this, because it decides where the record is stored.
    node: Node,
    pub present_children: u32,
    /// `None` only while the entity's first frame is being applied.
    pub pose: Option<SentPose>,
    /// The tick of the last frame that named the entity. While the entity is present, its state is also correct for any
    /// later frame that held no update back. A present part counts as named with its parent, and the other way round.
    pub tick: Tick,
    /// Sorted by kind.
    pub components: SmallVec<[(ComponentKind, SmallVec<[u8; 16]>); 1]>,
    pub links: LinkLists,
}

/// How many bytes a component of some length counts for against [`REPLICA_BYTES`](crate::limits::REPLICA_BYTES).
pub(super) fn counted_bytes(length: usize) -> usize {
    length + 32
}

impl Record {
    pub fn node(&self) -> Node {
        self.node
    }

    pub fn counted_bytes(&self) -> usize {
        let links = self.links.iter().map(|(_, targets)| size_of_val(targets));
        self.components.iter().map(|(_, value)| value.len()).chain(links).map(counted_bytes).sum()
    }

    pub fn component(&self, kind: ComponentKind) -> Option<&[u8]> {
        self.find(kind).ok().map(|at| &self.components[at].1[..])
    }

    /// Where a component is in `components`, or else where it would be inserted.
    pub fn find(&self, kind: ComponentKind) -> Result<usize, usize> {
        self.components.binary_search_by_key(&kind, |&(kind, _)| kind)
    }
}

/// The records, found by the index of their entity. The present ones are stored together, so that listing them never
/// visits a detached one.
#[derive(Clone, Debug, Default)]
pub(super) struct Records {
    /// The present entities, then the detached ones.
    rows: Vec<Record>,
    present_count: usize,
    row_of_index: AHashMap<u32, u32>,
}

impl Records {
    pub fn all(&self) -> &[Record] {
        &self.rows
    }

    pub fn present(&self) -> &[Record] {
        &self.rows[..self.present_count]
    }

    pub fn detached(&self) -> &[Record] {
        &self.rows[self.present_count..]
    }

    pub fn get(&self, index: u32) -> Option<&Record> {
        self.row(index).map(|row| &self.rows[row])
    }

    /// Starts loading the records of these indices. A game's own work evicts them between frames, and fetching them one by one
    /// would take most of a frame's time.
    pub fn prefetch(&self, indices: &[u32]) {
        for row in indices.iter().filter_map(|&index| self.row(index)) {
            prefetch_slice(&self.rows[row..=row]);
        }
    }

    /// The record that has the tick of a present entity: its own, or for a part that of its nearest ancestor which is none.
    pub fn root_of<'a>(&'a self, record: &'a Record) -> &'a Record {
        let parent = |below: &&Record| self.get(below.node.parent.filter(|_| below.node.is_part)?.index());
        std::iter::successors(Some(record), parent).take(limits::DEPTH + 1).last().unwrap_or(record)
    }

    pub fn get_mut(&mut self, index: u32) -> Option<&mut Record> {
        self.row(index).map(|row| &mut self.rows[row])
    }

    /// Gives a node to the record with the same index. If there is none, this adds one with no pose or components.
    pub fn set_node(&mut self, node: Node) -> &mut Record {
        let row = *self.row_of_index.entry(node.id.index()).or_insert_with(|| {
            let (components, links) = Default::default();
            self.rows.push(Record {
                node,
                present_children: 0,
                pose: None,
                tick: Tick(0),
                components,
                links,
            });
            self.rows.len() as u32 - 1
        }) as usize;
        self.rows[row].node = node;
        let row = self.set_present(row, node.present);
        &mut self.rows[row]
    }

    pub fn remove(&mut self, index: u32) {
        let Some(row) = self.row(index) else { return };
        let row = self.set_present(row, false);
        self.swap(row, self.rows.len() - 1);
        self.row_of_index.remove(&index);
        self.rows.pop();
    }

    fn row(&self, index: u32) -> Option<usize> {
        self.row_of_index.get(&index).map(|&row| row as usize)
    }

    /// Moves a record among the present or the detached, unless it is there already. Returns its new row.
    fn set_present(&mut self, row: usize, present: bool) -> usize {
        if present == (row < self.present_count) {
            return row;
        }
        let boundary = if present { self.present_count } else { self.present_count - 1 };
        self.present_count = boundary + usize::from(present);
        self.swap(row, boundary);
        boundary
    }

    fn swap(&mut self, a: usize, b: usize) {
        if a != b {
            self.rows.swap(a, b);
            for row in [a, b] {
                self.row_of_index.insert(self.rows[row].node.id.index(), row as u32);
            }
        }
    }
}
