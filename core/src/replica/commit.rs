//! Applies a frame that has been checked. Nothing here can fail.

use smallvec::SmallVec;

use super::applied::{Change, Phase, Report};
use super::check::{Plan, SlotEdit};
use super::kinds::Kinds;
use super::records::{Node, Record, counted_bytes};
use super::{Epoch, Frame, Store};
use crate::wire::{Fields, Op, Ops, Reader, Transform, Value};
use crate::{Delivery, Entity, Tick, limits};

impl Epoch {
    pub(super) fn commit(&mut self, plan: &Plan, body: Reader<'_>, tick: Tick, report: &mut Report) {
        let Self { kinds, buffers, store } = self;
        let ops = Ops::new(body, &kinds.server, store.format);
        // The check took the buffers as they were before the frame.
        if store.commit(plan, Frame { ops: ops.clone(), tick, kinds, buffers }, report) {
            let mut ops = ops;
            while let Ok(Some(op)) = ops.next() {
                if let Op::Piece(piece) = op {
                    buffers.add(piece, tick);
                }
            }
        }
    }
}

impl Store {
    pub(super) fn node(&self, index: u32) -> Option<Node> {
        self.records.get(index).map(Record::node)
    }

    /// The depth of a child of `parent`. Detached entities keep the parents that they last had, which can form a cycle.
    fn depth_under(&self, parent: Option<Entity>) -> u8 {
        let ancestors = std::iter::successors(parent, |parent| self.node(parent.index())?.parent);
        ancestors.take(limits::DEPTH).count() as u8
    }

    pub(super) fn end_epoch(&self, fresh: &Self, report: &mut Report) {
        for node in self.records.all().iter().map(Record::node) {
            report.change(
                Phase::NewEpoch,
                self.depth_under(node.parent),
                node.id,
                Change::Forgotten(node.id),
            );
        }
        report.events_lost = fresh.next_event.saturating_sub(self.next_event);
    }

    /// Applies all but the frame's pieces, and tells whether it has any.
    fn commit(
        &mut self,
        plan: &Plan,
        Frame { mut ops, tick, kinds, buffers }: Frame<'_>,
        report: &mut Report,
    ) -> bool {
        let edits = || plan.edits.iter().filter(|(_, edit)| edit.before != edit.after);
        for (_, edit) in edits() {
            self.report_departure(edit, report);
            self.count_child(edit.before, -1);
        }
        edits().for_each(|(&index, edit)| self.place(index, edit.after));
        for (_, edit) in edits() {
            self.report_arrival(edit, report);
            self.count_child(edit.after, 1);
        }

        let (mut event_number, mut has_pieces) = (0, false);
        // A move may follow an entry. The entry takes the last transform, so that only a real difference is reported.
        while let Ok(Some(op)) = ops.next()
            && let Ok((op, tick)) = buffers.resolve(op, &ops, tick)
        {
            match op {
                Op::Update { index, returning, mut fields } => {
                    if returning {
                        fields.transform = plan.edits[&index].transform;
                    }
                    self.apply_fields(index, fields, false, kinds, tick, report)
                }
                Op::Whole { entity, mut fields, .. } => {
                    fields.transform = plan.edits[&entity.index()].transform;
                    self.apply_fields(entity.index(), fields, true, kinds, tick, report)
                }
                Op::Sequence(number) => event_number = number,
                Op::Event { kind, origin, payload } => {
                    if kinds.server.events[kind.index()].delivery == Delivery::Reliable {
                        event_number += 1;
                        if event_number <= self.next_event {
                            continue;
                        }
                        self.next_event = event_number;
                    }
                    kinds.event(kind).inspect(|&kind| report.event(kind, origin, payload));
                }
                Op::Piece(_) => has_pieces = true,
                Op::Leave(_) | Op::Despawn(_) | Op::Forget(_) | Op::Assembled(_) => {}
            }
        }
        has_pieces
    }

    fn report_departure(&self, edit: &SlotEdit, report: &mut Report) {
        let Some(before) = edit.before else { return };
        let change = match edit.after.filter(|after| after.id == before.id) {
            Some(after) if before.present && !after.present => Change::Left,
            Some(_) => return,
            None if edit.forgotten => Change::Forgotten,
            None => Change::Despawned,
        };
        report.change(Phase::Depart, self.depth_under(before.parent), before.id, change(before.id));
    }

    fn report_arrival(&self, edit: &SlotEdit, report: &mut Report) {
        let Some(after) = edit.after.filter(|after| after.present) else { return };
        let depth = self.depth_under(after.parent);
        let mut list =
            |change: fn(Entity) -> Change| report.change(Phase::Arrive, depth, after.id, change(after.id));
        let Some(before) = edit.before.filter(|before| before.id == after.id) else {
            return list(Change::Entered);
        };
        if !before.present {
            list(Change::ReEntered);
        }
        if before.parent != after.parent {
            list(Change::Reparented);
        }
    }

    fn count_child(&mut self, child: Option<Node>, change: i32) {
        let parent = child.filter(|child| child.present).and_then(|child| child.parent);
        if let Some(parent) = parent.and_then(|parent| self.records.get_mut(parent.index())) {
            parent.present_children = parent.present_children.wrapping_add_signed(change);
        }
    }

    /// Puts a node in a slot, or empties the slot. An entity that stays in its slot keeps its transform and components.
    fn place(&mut self, index: u32, node: Option<Node>) {
        if let Some(record) = self.records.get_mut(index) {
            if node.is_none_or(|node| node.id != record.node().id) {
                self.bytes -= record.counted_bytes();
                self.records.remove(index);
            } else if record.node().present {
                record.tick = record.tick.max(self.last_complete_tick);
            }
        }
        if let Some(node) = node {
            self.records.set_node(node);
        }
    }

    /// Applies an op's transform and components. If the op holds the `whole` entity, components that it lacks are removed.
    fn apply_fields(
        &mut self,
        index: u32,
        fields: Fields<'_>,
        whole: bool,
        kinds: &Kinds,
        tick: Tick,
        report: &mut Report,
    ) {
        let Some(record) = self.records.get_mut(index).filter(|record| record.node().present) else { return };
        let node = record.node();
        let mut changes = SmallVec::<[Change; 4]>::new();
        let mut list = |change| changes.push(change);
        record.tick = tick;
        // Far from the origin, two rounded positions can decode to the same `f32`.
        let shown =
            |transform: Transform| (self.format.position(transform).map(f32::to_bits), transform.rotation);
        if let Some(transform) = fields.transform.or(whole.then(Default::default))
            && record.transform.replace(transform).is_some_and(|old| shown(old) != shown(transform))
        {
            list(Change::Moved(node.id));
        }

        let known = || {
            fields.components(&kinds.server).filter_map(|(kind, value)| Some((kinds.component(kind)?, value)))
        };
        if whole && !record.components.is_empty() {
            let mut listed = SmallVec::<[_; 16]>::from_iter(known().map(|(kind, _)| kind));
            listed.sort_unstable();
            record.components.retain(|&mut (kind, ref value)| {
                let keep = listed.binary_search(&kind).is_ok();
                if !keep {
                    self.bytes -= counted_bytes(value.len());
                    list(Change::ComponentRemoved(node.id, kind));
                }
                keep
            });
        }
        for (kind, value) in known() {
            let counted =
                |record: &Record| record.component(kind).map_or(0, |value| counted_bytes(value.len()));
            let before = counted(record);
            if record.change(kind, value) {
                self.bytes = self.bytes + counted(record) - before;
                list(if let Value::Removed = value {
                    Change::ComponentRemoved
                } else {
                    Change::ComponentSet
                }(node.id, kind));
            }
        }
        if !changes.is_empty() {
            let depth = self.depth_under(node.parent);
            changes.into_iter().for_each(|change| report.change(Phase::Arrive, depth, node.id, change));
        }
    }
}
