//! Works out the tree that a frame would leave, and refuses the frame unless that tree is sound.

use ahash::{AHashMap, AHashSet};

use super::kinds::Kinds;
use super::records::{Node, counted_bytes};
use super::{Frame, Store};
use crate::FrameError::{self, Inconsistent};
use crate::ids::NONE;
use crate::wire::{Fields, Op, Ops, Sensed, SentPose, Value};
use crate::{ComponentKind, Delivery, Entity, limits};

/// More records than this would push each other out of the cache.
const MOST_PREFETCHED: usize = 2048;

/// How a frame changes one slot.
#[derive(Clone, Copy, Debug)]
pub(super) struct SlotEdit {
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// If the entity that was in the slot is gone: whether it was forgotten, as opposed to despawned.
    pub forgotten: bool,
    /// A parent that the frame names by index. It may come later in the frame, so it is looked up at the end.
    parent: Option<u32>,
    /// The last pose that the frame gives the entity.
    pub pose: Option<SentPose>,
    /// Whether the frame has the whole entity.
    is_whole: bool,
}

/// The changes that a frame would make to the tree, by slot.
#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub edits: AHashMap<u32, SlotEdit>,
    /// How many present children each entity loses.
    children_lost: AHashMap<Entity, u32>,
    /// The parent that the frame gives each slot, once its index has been looked up.
    new_parents: Vec<(u32, Option<Entity>)>,
    /// The holders and kinds whose links the frame gives, and the indices at both ends of those.
    pub linked: AHashSet<(u32, ComponentKind)>,
    link_ends: Vec<u32>,
    /// The indices of the entities that the frame updates, or that leave.
    named: Vec<u32>,
}

impl Plan {
    pub fn check(&mut self, store: &Store, mut frame: Frame<'_>) -> Result<(), FrameError> {
        // Walking a map costs its capacity, so one large frame must not slow all those after it.
        let room = self.edits.len() * 2;
        self.edits.clear();
        self.edits.shrink_to(room.max(256));
        self.children_lost.clear();
        self.linked.clear();
        self.link_ends.clear();
        self.prefetch(store, frame.ops.clone());

        let (mut bytes, mut count, mut next_event) = (store.bytes, 0, None);
        let (mut progress, mut applied) = ([None; limits::TRANSFERS], [0; limits::TRANSFERS]);
        let (mut assembled, mut sensed) = (None, Sensed::default());
        while let Some(op) = frame.ops.next()? {
            let (is_transfer, before) = (matches!(op, Op::Assembled(..)), assembled.take());
            let (resolved, _, length) = frame.buffers.resolve(op, &frame.ops, frame.tick)?;
            if let Op::Assembled(id, _) = op {
                applied[usize::from(id.buffer)] += length;
                if applied[usize::from(id.buffer)] > frame.buffers.progress(id).total {
                    return Err(FrameError::Malformed("it applies more of a transfer than there is"));
                }
            }
            let op = resolved;
            count += usize::from(matches!(
                op,
                Op::Update { .. } | Op::Whole { .. } | Op::Event { .. } | Op::Links { .. }
            ));
            if count > limits::FRAME_OPS {
                return Err(FrameError::Limit { what: "ops in a frame", limit: limits::FRAME_OPS });
            }
            match op {
                Op::Update { index, fields, .. } => {
                    let held = |kind| match before {
                        Some((entity, whole)) if entity == index => length_in(frame.kinds, whole, kind),
                        _ if self.edits.get(&index).is_some_and(|edit| edit.is_whole) => None,
                        _ => store.records.get(index)?.component(kind).map(<[u8]>::len),
                    };
                    bytes += check_values(frame.kinds, fields, held)?;
                }
                Op::Whole { entity, fields, .. } => {
                    bytes += check_values(frame.kinds, fields, |_| None)?;
                    assembled = is_transfer.then_some((entity.index(), fields));
                }
                Op::Links { holder, kind, targets } => {
                    self.linked.extend(frame.kinds.component(kind).map(|kind| (holder, kind)));
                    self.link_ends.extend(targets.iter().chain([holder]));
                    bytes += counted_bytes(targets.iter().count() * size_of::<Entity>());
                }
                Op::Piece(piece) => {
                    let progress = &mut progress[usize::from(piece.id.buffer)];
                    *progress =
                        Some(progress.unwrap_or(frame.buffers.progress(piece.id)).after(piece, frame.tick)?);
                }
                Op::Sequence(number) if number <= store.next_event => next_event = Some(number),
                Op::Sequence(_) => return Err(Inconsistent("it skips reliable events")),
                Op::Event { kind, .. }
                    if frame.kinds.server.events[kind.index()].delivery == Delivery::Reliable =>
                {
                    let next = next_event.and_then(|number: u64| number.checked_add(1));
                    next_event = Some(next.ok_or(FrameError::Malformed("a reliable event has no number"))?);
                }
                _ => {}
            }
            if bytes > limits::REPLICA_BYTES {
                return Err(FrameError::Limit { what: "bytes in a replica", limit: limits::REPLICA_BYTES });
            }
            self.add_op(store, op, sensed)?;
            sensed = if let Op::Senses(next) = op { next } else { Sensed::default() };
        }
        if !self.link_ends.iter().all(|&index| self.node(store, index).is_some_and(|node| node.present)) {
            return Err(Inconsistent("it links an entity that is not present"));
        }
        self.resolve_parents(store)?;
        self.check_tree(store)
    }

    fn prefetch(&mut self, store: &Store, mut ops: Ops<'_, '_>) {
        self.named.clear();
        while self.named.len() < MOST_PREFETCHED
            && let Ok(Some(op)) = ops.next()
        {
            if let Op::Update { index, .. } | Op::Leave(index) = op {
                self.named.push(index);
            }
        }
        store.records.prefetch(&self.named);
    }

    /// What a slot holds after the ops so far.
    fn node(&self, store: &Store, index: u32) -> Option<Node> {
        self.edits.get(&index).map_or_else(|| store.node(index), |edit| edit.after)
    }

    fn set(&mut self, store: &Store, index: u32, after: Option<Node>) -> &mut SlotEdit {
        let fresh = || SlotEdit {
            before: store.node(index),
            after,
            forgotten: false,
            parent: None,
            pose: None,
            is_whole: false,
        };
        let edit = self.edits.entry(index).or_insert_with(fresh);
        edit.after = after;
        edit
    }

    /// `sensed` counts if the op is an entry.
    fn add_op(&mut self, store: &Store, op: Op<'_>, sensed: Sensed) -> Result<(), FrameError> {
        match op {
            Op::Update { index, returning, fields } => {
                let node = self.node(store, index).filter(|node| node.present || returning);
                let node = node.ok_or(Inconsistent("it updates an entity that is not here"))?;
                if returning || fields.parent.is_some() {
                    let is_part = fields.parent.map_or(node.is_part, |_| fields.is_part);
                    let sensed = if returning { sensed } else { node.sensed };
                    let edit = self.set(store, index, Some(Node { present: true, is_part, sensed, ..node }));
                    edit.parent = fields.parent.or(edit.parent);
                }
                if let Some(edit) = self.edits.get_mut(&index) {
                    edit.pose = fields.pose.or(edit.pose);
                }
            }
            Op::Whole { entity, kind, fields } => {
                let contradicts = |node: Node| node.id > entity || (node.id == entity && node.kind != kind);
                if store.node(entity.index()).is_some_and(contradicts) {
                    return Err(Inconsistent("it contradicts what an entity's slot holds"));
                }
                let node =
                    Node { id: entity, kind, present: true, parent: None, is_part: fields.is_part, sensed };
                let edit = self.set(store, entity.index(), Some(node));
                (edit.parent, edit.pose, edit.is_whole) = (fields.parent, fields.pose, true);
            }
            // The frames that brought an entity may all have been lost, so an entity that is not here is ignored.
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
            Op::Sequence(_)
            | Op::Senses(_)
            | Op::Event { .. }
            | Op::Piece(_)
            | Op::Assembled(..)
            | Op::Links { .. } => {}
        }
        Ok(())
    }

    fn resolve_parents(&mut self, store: &Store) -> Result<(), FrameError> {
        self.new_parents.clear();
        for (&index, edit) in &self.edits {
            let parent = match edit.parent {
                None => continue,
                Some(NONE) => None,
                Some(parent) => Some(self.node(store, parent).ok_or(NO_PARENT)?.id),
            };
            self.new_parents.push((index, parent));
        }
        for &(index, parent) in &self.new_parents {
            if let Some(node) = self.edits.get_mut(&index).and_then(|edit| edit.after.as_mut()) {
                node.parent = parent;
            }
        }
        Ok(())
    }

    fn check_tree(&mut self, store: &Store) -> Result<(), FrameError> {
        let present = |node: Option<Node>| node.filter(|node| node.present);
        for edit in self.edits.values().filter(|edit| edit.before != edit.after) {
            if let Some(parent) = present(edit.before).and_then(|node| node.parent) {
                *self.children_lost.entry(parent).or_default() += 1;
            }
            if let Some(node) = present(edit.after) {
                check_ancestors(node, |index| self.node(store, index))?;
            }
        }
        for (&index, edit) in &self.edits {
            let Some(before) = present(edit.before) else { continue };
            let stays = present(edit.after).is_some_and(|after| after.id == before.id);
            if !stays
                && store.records.get(index).map_or(0, |record| record.present_children)
                    != self.children_lost.get(&before.id).copied().unwrap_or(0)
            {
                return Err(NO_PARENT);
            }
        }
        Ok(())
    }
}

/// Checks that all the ancestors of an entity are present, and are not too many. `node` gives what is in a slot.
pub(super) fn check_ancestors(of: Node, node: impl Fn(u32) -> Option<Node>) -> Result<(), FrameError> {
    let mut above = of.parent;
    for _ in 0..limits::DEPTH {
        let Some(parent) = above else { break };
        above =
            node(parent.index()).filter(|node| node.present && node.id == parent).ok_or(NO_PARENT)?.parent;
    }
    above.map_or(Ok(()), |_| Err(Inconsistent("its parents form a cycle, or too long a chain")))
}

/// Checks that each patch has a value to build on, whose length `held` gives. Gives how many bytes the components count for.
fn check_values(
    kinds: &Kinds,
    fields: Fields<'_>,
    held: impl Fn(ComponentKind) -> Option<usize>,
) -> Result<usize, FrameError> {
    let counted = |(kind, value)| match value {
        Value::Removed => Ok(0),
        Value::Whole(value) => Ok(counted_bytes(value.len())),
        Value::Patch(patch) if held(kind).is_some_and(|held| patch.fits(held)) => {
            Ok(counted_bytes(patch.length))
        }
        Value::Patch(_) => Err(Inconsistent("a patch builds on a value that is not here")),
    };
    kinds.known(fields).map(counted).sum()
}

/// The length of a component's value in a whole entity.
fn length_in(kinds: &Kinds, whole: Fields<'_>, kind: ComponentKind) -> Option<usize> {
    kinds.known(whole).find_map(|(other, value)| match value {
        Value::Whole(value) if other == kind => Some(value.len()),
        _ => None,
    })
}

const NO_PARENT: FrameError = Inconsistent("an entity would be present without its parent");
