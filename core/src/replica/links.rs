//! Applies a frame's links.

use smallvec::SmallVec;

use super::Store;
use super::applied::{Change, Phase, Report};
use super::check::Plan;
use super::records::counted_bytes;
use crate::{ComponentKind, Entity};

impl Store {
    pub(super) fn set_links(
        &mut self,
        holder: u32,
        kind: ComponentKind,
        targets: &[Entity],
        report: &mut Report,
    ) {
        let Some(record) = self.records.get_mut(holder).filter(|record| record.links.get(kind) != targets)
        else {
            return;
        };
        let counted =
            |targets: &[Entity]| if targets.is_empty() { 0 } else { counted_bytes(size_of_val(targets)) };
        self.bytes = self.bytes + counted(targets) - counted(record.links.get(kind));
        record.links.set(kind, targets);
        let node = record.node();
        report.change(Phase::Arrive, self.depth_under(node.parent), node.id, Change::Relinked(node.id, kind));
    }

    /// An entity that enters has only the links that the same frame gives it.
    pub(super) fn drop_links(&mut self, holder: u32, plan: &Plan, report: &mut Report) {
        let held = self.records.get(holder).into_iter().flat_map(|record| record.links.iter());
        let dropped = held.map(|(kind, _)| kind).filter(|&kind| !plan.linked.contains(&(holder, kind)));
        for kind in SmallVec::<[_; 8]>::from_iter(dropped) {
            self.set_links(holder, kind, &[], report);
        }
    }
}
