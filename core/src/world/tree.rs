//! The hierarchy, as links within one column: any move takes constant time, and any walk takes no memory.

use std::iter::successors;

use crate::column::put;
use crate::error::within;
use crate::ids::NONE;
use crate::{Result, limits};

#[derive(Clone, Copy, Debug)]
struct Links {
    first_child: u32,
    next: u32,
    previous: u32,
}

/// Parents and children by row. No chain is longer than [`limits::DEPTH`].
#[derive(Debug, Default)]
pub(crate) struct Tree {
    parents: Vec<u32>,
    links: Vec<Links>,
}

#[inline]
fn some(index: u32) -> Option<u32> {
    (index != NONE).then_some(index)
}

impl Tree {
    #[inline]
    pub fn parent(&self, index: u32) -> u32 {
        self.parents[index as usize]
    }

    /// An entity, then its ancestors. Nothing for [`NONE`].
    #[inline]
    pub fn lineage(&self, index: u32) -> impl Iterator<Item = u32> + '_ {
        successors(some(index), |&below| some(self.parent(below)))
    }

    pub fn children(&self, index: u32) -> impl Iterator<Item = u32> + '_ {
        successors(some(self.links[index as usize].first_child), |&child| {
            some(self.links[child as usize].next)
        })
    }

    /// An entity and its descendants, parents first.
    #[inline]
    pub fn subtree(&self, root: u32) -> impl Iterator<Item = u32> + '_ {
        successors(Some(root), move |&index| {
            some(self.links[index as usize].first_child).or_else(|| {
                let inside = self.lineage(index).take_while(|&above| above != root);
                inside.into_iter().find_map(|above| some(self.links[above as usize].next))
            })
        })
    }

    /// Checks that an entity with `height` generations below it may be a child of `parent`.
    pub(super) fn room_under(&self, parent: u32, height: usize) -> Result<()> {
        within("ancestors of one entity", self.lineage(parent).count() + height, limits::DEPTH)
    }

    fn height(&self, index: u32) -> usize {
        self.children(index).map(|child| 1 + self.height(child)).max().unwrap_or(0)
    }

    pub(super) fn insert(&mut self, index: u32, parent: u32) {
        put(&mut self.parents, index, NONE);
        put(&mut self.links, index, Links { first_child: NONE, next: NONE, previous: NONE });
        self.attach(index, parent);
    }

    /// Moves an entity under a parent outside its subtree.
    pub(super) fn reparent(&mut self, index: u32, parent: u32) -> Result<()> {
        if self.lineage(parent).count() >= self.lineage(index).count() {
            self.room_under(parent, self.height(index))?;
        }
        self.detach(index);
        self.attach(index, parent);
        Ok(())
    }

    fn attach(&mut self, index: u32, parent: u32) {
        let Some(parent) = some(parent) else { return };
        self.parents[index as usize] = parent;
        let next = std::mem::replace(&mut self.links[parent as usize].first_child, index);
        self.links[index as usize].next = next;
        if next != NONE {
            self.links[next as usize].previous = index;
        }
    }

    pub(super) fn detach(&mut self, index: u32) {
        let Some(parent) = some(std::mem::replace(&mut self.parents[index as usize], NONE)) else { return };
        let Links { first_child, next, previous } = self.links[index as usize];
        self.links[index as usize] = Links { first_child, next: NONE, previous: NONE };
        match previous {
            NONE => self.links[parent as usize].first_child = next,
            _ => self.links[previous as usize].next = next,
        }
        if next != NONE {
            self.links[next as usize].previous = previous;
        }
    }
}
