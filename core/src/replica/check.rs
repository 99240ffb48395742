//! Works out the tree that a frame would leave, and refuses the frame unless that tree is sound.

use ahash::AHashMap;

use super::Store;
use super::held::{Node, cost};
use crate::FrameError::{self, Inconsistent};
use crate::ids::NONE;
use crate::wire::{Op, Ops, Transform};
use crate::{Delivery, Entity, Schema, limits};

/// What a frame makes of one slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Draft {
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// Whether what was there before, if it is gone, was forgotten and not despawned.
    pub forgotten: bool,
    /// A parent that the frame names by index. It may come later in the frame, so it is looked up at the end.
    parent: Option<u32>,
    /// The last that the frame gives.
    pub transform: Option<Transform>,
}

/// The slots whose place in the tree a frame speaks of.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub drafts: AHashMap<u32, Draft>,
    /// How many present children each entity loses.
    orphaned: AHashMap<Entity, u32>,
    adopted: Vec<(u32, Option<Entity>)>,
}

impl Plan {
    pub fn check(&mut self, store: &Store, schema: &Schema, mut ops: Ops<'_, '_>) -> Result<(), FrameError> {
        // Walking a map costs its capacity, so one large frame must not slow all those after it.
        let room = self.drafts.len() * 2;
        self.drafts.clear();
        self.drafts.shrink_to(room.max(256));
        self.orphaned.clear();

        let (mut bytes, mut count, mut next_event) = (store.bytes, 0, None);
        while let Some(op) = ops.next()? {
            count += usize::from(matches!(op, Op::Update { .. } | Op::Whole { .. } | Op::Event { .. }));
            if count > limits::FRAME_OPS {
                return Err(FrameError::Limit { what: "ops in a frame", limit: limits::FRAME_OPS });
            }
            match op {
                Op::Update { fields, .. } | Op::Whole { fields, .. } => {
                    bytes +=
                        fields.components(schema).filter_map(|(_, value)| value).map(cost).sum::<usize>();
                    if bytes > limits::REPLICA_BYTES {
                        return Err(FrameError::Limit {
                            what: "bytes in a replica",
                            limit: limits::REPLICA_BYTES,
                        });
                    }
                }
                Op::Sequence(number) if number <= store.next_event => next_event = Some(number),
                Op::Sequence(_) => return Err(Inconsistent("it skips reliable events")),
                Op::Event { kind, .. } if schema.events[kind.index()].delivery == Delivery::Reliable => {
                    let next = next_event.and_then(|number: u64| number.checked_add(1));
                    next_event = Some(next.ok_or(FrameError::Malformed("a reliable event has no number"))?);
                }
                _ => {}
            }
            self.draft(store, op)?;
        }
        self.resolve_parents(store)?;
        self.check_tree(store)
    }

    /// What a slot holds after the ops so far.
    fn node(&self, store: &Store, index: u32) -> Option<Node> {
        self.drafts.get(&index).map_or_else(|| store.node(index), |draft| draft.after)
    }

    fn set(&mut self, store: &Store, index: u32, after: Option<Node>) -> &mut Draft {
        let fresh =
            || Draft { before: store.node(index), after, forgotten: false, parent: None, transform: None };
        let draft = self.drafts.entry(index).or_insert_with(fresh);
        draft.after = after;
        draft
    }

    fn draft(&mut self, store: &Store, op: Op<'_>) -> Result<(), FrameError> {
        match op {
            Op::Update { index, returning, fields } => {
                let node = self.node(store, index).filter(|node| node.present || returning);
                let node = node.ok_or(Inconsistent("it updates an entity that is not here"))?;
                if returning || fields.parent.is_some() {
                    let draft = self.set(store, index, Some(Node { present: true, ..node }));
                    draft.parent = fields.parent.or(draft.parent);
                }
                if let Some(draft) = self.drafts.get_mut(&index) {
                    draft.transform = fields.transform.or(draft.transform);
                }
            }
            Op::Whole { entity, kind, fields } => {
                let reborn = |node: Node| node.id > entity || (node.id == entity && node.kind != kind);
                if store.node(entity.index()).is_some_and(reborn) {
                    return Err(Inconsistent("it contradicts what an entity's slot holds"));
                }
                let node = Node { id: entity, kind, present: true, parent: None };
                let draft = self.set(store, entity.index(), Some(node));
                (draft.parent, draft.transform) = (fields.parent, fields.transform);
            }
            // The frames that brought an entity may all have been lost, so what is not here is passed over.
            Op::Leave(index) => {
                if let Some(node) = self.node(store, index).filter(|node| node.present) {
                    self.set(store, index, Some(Node { present: false, ..node }));
                }
            }
            Op::Despawn(entity) | Op::Forget(entity) => {
                if self.node(store, entity.index()).is_some_and(|node| node.id == entity) {
                    self.set(store, entity.index(), None).forgotten = matches!(op, Op::Forget(_));
                }
            }
            Op::Sequence(_) | Op::Event { .. } => {}
        }
        Ok(())
    }

    fn resolve_parents(&mut self, store: &Store) -> Result<(), FrameError> {
        self.adopted.clear();
        for (&index, draft) in &self.drafts {
            let parent = match draft.parent {
                None => continue,
                Some(NONE) => None,
                Some(parent) => Some(self.node(store, parent).ok_or(NO_PARENT)?.id),
            };
            self.adopted.push((index, parent));
        }
        for &(index, parent) in &self.adopted {
            if let Some(node) = self.drafts.get_mut(&index).and_then(|draft| draft.after.as_mut()) {
                node.parent = parent;
            }
        }
        Ok(())
    }

    fn check_tree(&mut self, store: &Store) -> Result<(), FrameError> {
        let present = |node: Option<Node>| node.filter(|node| node.present);
        for draft in self.drafts.values().filter(|draft| draft.before != draft.after) {
            if let Some(parent) = present(draft.before).and_then(|node| node.parent) {
                *self.orphaned.entry(parent).or_default() += 1;
            }
            let mut above = present(draft.after).and_then(|node| node.parent);
            for _ in 0..limits::DEPTH {
                let Some(parent) = above else { break };
                above = present(self.node(store, parent.index()))
                    .filter(|node| node.id == parent)
                    .ok_or(NO_PARENT)?
                    .parent;
            }
            if above.is_some() {
                return Err(Inconsistent("its parents form a cycle, or too long a chain"));
            }
        }
        for (index, draft) in &self.drafts {
            let Some(before) = present(draft.before) else { continue };
            let stays = present(draft.after).is_some_and(|after| after.id == before.id);
            if !stays
                && store.entities[index].present_children
                    != self.orphaned.get(&before.id).copied().unwrap_or(0)
            {
                return Err(NO_PARENT);
            }
        }
        Ok(())
    }
}

const NO_PARENT: FrameError = Inconsistent("an entity would be present without its parent");
