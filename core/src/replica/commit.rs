//! Applies a frame that has been checked. Nothing here can fail.

use smallvec::SmallVec;

use super::Store;
use super::applied::{Change, Phase, Report};
use super::check::{Draft, Plan};
use super::held::{Held, Node, cost};
use crate::wire::{Fields, Op, Ops, Transform};
use crate::{Delivery, Entity, Schema, Tick, limits};

impl Store {
    pub(super) fn node(&self, index: u32) -> Option<Node> {
        self.entities.get(&index).map(|held| held.node)
    }

    /// The depth of a child of `parent`. Detached entities keep the parents that they last had, which can form a cycle.
    fn depth_under(&self, parent: Option<Entity>) -> u8 {
        let ancestors = std::iter::successors(parent, |parent| self.node(parent.index())?.parent);
        ancestors.take(limits::DEPTH).count() as u8
    }

    pub(super) fn begin_epoch(&mut self, fresh: Self, report: &mut Report) {
        for &Held { node, .. } in self.entities.values() {
            report.change(Phase::Wipe, self.depth_under(node.parent), node.id, Change::Forgotten(node.id));
        }
        report.events_lost = fresh.next_event.saturating_sub(self.next_event);
        *self = fresh;
    }

    pub(super) fn commit(
        &mut self,
        plan: &Plan,
        schema: &Schema,
        mut ops: Ops<'_, '_>,
        tick: Tick,
        report: &mut Report,
    ) {
        let drafts = || plan.drafts.iter().filter(|(_, draft)| draft.before != draft.after);
        for (_, draft) in drafts() {
            self.report_departure(draft, report);
            self.count_child(draft.before, -1);
        }
        drafts().for_each(|(&index, draft)| self.place(index, draft.after));
        for (_, draft) in drafts() {
            self.report_arrival(draft, report);
            self.count_child(draft.after, 1);
        }

        let mut event_number = 0;
        // A move may follow an entry. That goes straight to the last transform, so that only a real difference is reported.
        while let Ok(Some(op)) = ops.next() {
            match op {
                Op::Update { index, returning, mut fields } => {
                    if returning {
                        fields.transform = plan.drafts[&index].transform;
                    }
                    self.fill(index, fields, false, schema, tick, report)
                }
                Op::Whole { entity, mut fields, .. } => {
                    fields.transform = plan.drafts[&entity.index()].transform;
                    self.fill(entity.index(), fields, true, schema, tick, report)
                }
                Op::Sequence(number) => event_number = number,
                Op::Event { kind, origin, payload } => {
                    if schema.events[kind.index()].delivery == Delivery::Reliable {
                        event_number += 1;
                        if event_number <= self.next_event {
                            continue;
                        }
                        self.next_event = event_number;
                    }
                    report.event(kind, origin, payload);
                }
                Op::Leave(_) | Op::Despawn(_) | Op::Forget(_) => {}
            }
        }
    }

    fn report_departure(&self, draft: &Draft, report: &mut Report) {
        let Some(before) = draft.before else { return };
        let change = match draft.after.filter(|after| after.id == before.id) {
            Some(after) if before.present && !after.present => Change::Left,
            Some(_) => return,
            None if draft.forgotten => Change::Forgotten,
            None => Change::Despawned,
        };
        report.change(Phase::Depart, self.depth_under(before.parent), before.id, change(before.id));
    }

    fn report_arrival(&self, draft: &Draft, report: &mut Report) {
        let Some(after) = draft.after.filter(|after| after.present) else { return };
        let depth = self.depth_under(after.parent);
        let mut say =
            |change: fn(Entity) -> Change| report.change(Phase::Arrive, depth, after.id, change(after.id));
        let Some(before) = draft.before.filter(|before| before.id == after.id) else {
            return say(Change::Entered);
        };
        if !before.present {
            say(Change::ReEntered);
        }
        if before.parent != after.parent {
            say(Change::Reparented);
        }
    }

    fn count_child(&mut self, child: Option<Node>, change: i32) {
        let parent = child.filter(|child| child.present).and_then(|child| child.parent);
        if let Some(parent) = parent.and_then(|parent| self.entities.get_mut(&parent.index())) {
            parent.present_children = parent.present_children.wrapping_add_signed(change);
        }
    }

    fn place(&mut self, index: u32, node: Option<Node>) {
        let old = match (self.entities.get_mut(&index), node) {
            (Some(held), Some(node)) if held.node.id == node.id => {
                if held.node.present {
                    held.tick = held.tick.max(self.exact);
                }
                held.node = node;
                None
            }
            (_, Some(node)) => self.entities.insert(index, Held::new(node)),
            (_, None) => self.entities.remove(&index),
        };
        self.bytes -= old.map_or(0, |held| held.cost());
    }

    /// Applies an op's transform and components. For a `whole` entity, what the op lacks is taken away.
    fn fill(
        &mut self,
        index: u32,
        fields: Fields<'_>,
        whole: bool,
        schema: &Schema,
        tick: Tick,
        report: &mut Report,
    ) {
        let Some(node) = self.node(index).filter(|node| node.present) else { return };
        let Some(held) = self.entities.get_mut(&index) else { return };
        let mut changes = SmallVec::<[Change; 4]>::new();
        let mut say = |change| changes.push(change);
        held.tick = tick;
        // Far from the origin, two counts of steps can give one `f32`.
        let shown = |transform: Transform| {
            (self.hello.step.decode(transform.position).map(f32::to_bits), transform.rotation)
        };
        if let Some(transform) = fields.transform.or(whole.then(Default::default))
            && held.transform.replace(transform).is_some_and(|old| shown(old) != shown(transform))
        {
            say(Change::Moved(node.id));
        }

        if whole {
            let mut listed = fields.components(schema).map(|(kind, _)| kind).peekable();
            held.components.retain(|&mut (kind, ref value)| {
                while listed.next_if(|&other| other < kind).is_some() {}
                let keep = listed.peek() == Some(&kind);
                if !keep {
                    self.bytes -= cost(value);
                    say(Change::ComponentRemoved(node.id, kind));
                }
                keep
            });
        }
        for (kind, value) in fields.components(schema) {
            let old = match (held.find(kind), value) {
                (Ok(at), Some(value)) if held.components[at].1[..] == *value => continue,
                (Ok(at), Some(value)) => Some(std::mem::replace(&mut held.components[at].1, value.into())),
                (Err(at), Some(value)) => {
                    held.components.insert(at, (kind, value.into()));
                    None
                }
                (Ok(at), None) => Some(held.components.remove(at).1),
                (Err(_), None) => continue,
            };
            self.bytes = self.bytes + value.map_or(0, cost) - old.as_deref().map_or(0, cost);
            say(if value.is_some() { Change::ComponentSet } else { Change::ComponentRemoved }(node.id, kind));
        }
        if !changes.is_empty() {
            let depth = self.depth_under(node.parent);
            changes.into_iter().for_each(|change| report.change(Phase::Arrive, depth, node.id, change));
        }
    }
}
