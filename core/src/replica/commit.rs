//! Applies a frame that has been checked. Nothing here can fail.

use smallvec::SmallVec;

use super::applied::{Change, Phase, Report};
use super::check::{Plan, SlotEdit};
use super::components::Writer;
use super::kinds::Kinds;
use super::records::{Node, Record};
use super::{Epoch, Frame, Store};
use crate::wire::{Format, Op, Ops, Reader, SentPose};
use crate::{Delivery, Entity, Tick, Up, limits};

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
    pub(super) fn depth_under(&self, parent: Option<Entity>) -> u8 {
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
            edit.before.inspect(|&before| self.share_tick(before, None));
        }
        edits().for_each(|(&index, edit)| self.place(index, edit.after));
        for (_, edit) in edits() {
            self.report_arrival(edit, report);
            self.count_child(edit.after, 1);
        }

        let (mut event_number, mut has_pieces) = (0, false);
        // A move may follow an entry. The entry takes the last pose, so that only a real difference is reported.
        while let Ok(Some(op)) = ops.next()
            && let Ok((resolved, made, _)) = buffers.resolve(op, &ops, tick)
        {
            match resolved {
                Op::Update { index, returning, fields } => {
                    let pose = if returning { plan.edits[&index].pose } else { fields.pose };
                    self.write(index, (pose, made), kinds, report, |writer| writer.update(fields));
                    if returning {
                        self.drop_links(index, plan, report);
                    }
                }
                Op::Whole { entity, fields, .. } => {
                    let pose = plan.edits[&entity.index()].pose.or(Some(SentPose::default()));
                    let update =
                        matches!(op, Op::Assembled(..)).then(|| ops.next_update_of(entity.index())).flatten();
                    self.write(entity.index(), (pose, tick), kinds, report, |writer| match update {
                        Some(update) => writer.replace_and_update(fields, update),
                        None => writer.replace(fields),
                    });
                    self.drop_links(entity.index(), plan, report);
                }
                Op::Links { holder, kind, targets } => {
                    let targets = SmallVec::<[_; 8]>::from_iter(
                        targets.iter().filter_map(|target| Some(self.node(target)?.id)),
                    );
                    kinds.component(kind).inspect(|&kind| self.set_links(holder, kind, &targets, report));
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
                Op::Leave(_) | Op::Despawn(_) | Op::Forget(_) | Op::Senses(_) | Op::Assembled(..) => {}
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
        if (before.parent, before.is_part) != (after.parent, after.is_part) {
            list(Change::Reparented);
        }
        if before.sensed != after.sensed {
            list(Change::SensesChanged);
        }
    }

    /// Gives a present part and the entity that it is a part of the same tick, which is at least `tick`.
    #[inline]
    fn share_tick(&mut self, node: Node, tick: Option<Tick>) {
        let Some(part) = (node.is_part && node.present).then(|| self.records.get(node.id.index())).flatten()
        else {
            return;
        };
        let root = self.records.root_of(part);
        let tick = root.tick.max(tick.unwrap_or_default());
        for index in [root.node().id, node.id].map(Entity::index) {
            self.records.get_mut(index).into_iter().for_each(|record| record.tick = tick);
        }
    }

    pub(super) fn count_child(&mut self, child: Option<Node>, change: i32) {
        let parent = child.filter(|child| child.present).and_then(|child| child.parent);
        if let Some(parent) = parent.and_then(|parent| self.records.get_mut(parent.index())) {
            parent.present_children = parent.present_children.wrapping_add_signed(change);
        }
    }

    /// Puts a node in a slot, or empties the slot. An entity that stays in its slot keeps its pose and components.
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

    /// Gives a present entity an op's pose, the tick of its state and its `components`, and reports what differs.
    fn write(
        &mut self,
        index: u32,
        (pose, tick): (Option<SentPose>, Tick),
        kinds: &Kinds,
        report: &mut Report,
        components: impl FnOnce(&mut Writer<'_>),
    ) {
        let Some(record) = self.records.get_mut(index).filter(|record| record.node().present) else { return };
        let (node, mut changes) = (record.node(), SmallVec::new());
        record.tick = tick;
        if let Some(pose) = pose
            && record.pose.replace(pose).is_some_and(|old| looks_different([old, pose], self.format, self.up))
        {
            changes.push(Change::Moved(node.id));
        }
        components(&mut Writer { record, kinds, bytes: &mut self.bytes, changes: &mut changes });
        self.share_tick(node, Some(tick));
        if !changes.is_empty() {
            let depth = self.depth_under(node.parent);
            changes.into_iter().for_each(|change| report.change(Phase::Arrive, depth, node.id, change));
        }
    }
}

/// Two poses that travel differently can read the same, as two rounded positions do far from the origin.
#[inline]
fn looks_different(poses @ [old, new]: [SentPose; 2], format: Format, up: Up) -> bool {
    let [from, to] = poses.map(|pose| format.position(pose.transform).map(f32::to_bits));
    if from != to || !(old.transform.is_oriented() || new.transform.is_oriented()) {
        return from != to || old.transform.rotation != new.transform.rotation;
    }
    let [from, to] = poses
        .map(|pose| format.rotation(pose))
        .map(|rotation| (rotation.yaw(up).to_bits(), rotation.quaternion(up).map(f32::to_bits)));
    from != to
}
