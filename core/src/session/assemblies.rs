//! An *assembly* is an entity that is no part, its *root*, with its parts and theirs. They are all in one chunk.
//!
//! A frame that names one present member brings them all up to date. A chunk's turn does that by itself. So either no member
//! has a [debt](super::debts) or all have, and then their debts are paid together. A part that is hidden counts for nothing.

use bumpalo::Bump;

use super::context::Context;
use super::ledger::Ledger;
use super::rows::Rows;
use crate::chunks::is;
use crate::interest::{Row, Scene};
use crate::workers::List;

#[inline]
pub(super) fn root(scene: Scene<'_>, index: u32) -> u32 {
    if !scene.chunks.assembled.contains(index) {
        return index;
    }
    scene.chunks.lineage(index).find(|(_, above)| !above.is(is::PART)).map_or(index, |(root, _)| root)
}

/// An entity's parts and theirs, as far as they are in a set of the session's rows. Parents come first, then low indices.
#[inline]
pub(super) fn parts<'a>(
    scene: Scene<'_>,
    rows: &Rows,
    index: u32,
    set: &[u64],
    arena: &'a Bump,
) -> List<'a, (u32, Row)> {
    let mut parts = List::new_in(arena);
    if scene.chunks.assembled.contains(index) {
        add_parts(scene, rows, index, set, &mut parts);
    }
    parts
}

fn add_parts(scene: Scene<'_>, rows: &Rows, parent: u32, set: &[u64], parts: &mut List<'_, (u32, Row)>) {
    let (chunks, start) = (scene.chunks, parts.len());
    let all = scene.world.tree.children(parent).filter(|&child| chunks.derived(child).is(is::PART));
    parts.extend(all.filter_map(|part| Some((part, rows.of(chunks, part).filter(|row| row.is_in(set))?))));
    parts[start..].sort_unstable_by_key(|&(part, _)| part);
    (start..parts.len()).for_each(|at| add_parts(scene, rows, parts[at].0, set, parts));
}

/// The present members of an assembly, or none if there is only its root.
pub(super) fn members<'a>(scene: Scene<'_>, rows: &Rows, root: u32, arena: &'a Bump) -> List<'a, (u32, Row)> {
    let mut members = parts(scene, rows, root, &rows.held, arena);
    if !members.is_empty() {
        members.extend(rows.of(scene.chunks, root).map(|row| (root, row)));
    }
    members
}

/// The roots of the assemblies in which a frame names some members whatever the rates and the budget, and not all: those that
/// have an entry in flight, and those of the `free` entities that have a new parent.
pub(super) fn incomplete<'a>(context: &Context<'_>, ledger: &Ledger, free: &List<'a, u32>) -> List<'a, u32> {
    let (Context { scene, encoder, .. }, arena) = (*context, free.bump());
    let is_assembled = |index: &u32| scene.chunks.assembled.contains(*index);
    let entering = ledger.entries.in_flight().map(|(entry, _)| entry.index);
    let mut entering = List::from_iter_in(entering.filter(is_assembled), arena);
    entering.sort_unstable();
    let reparented = free
        .iter()
        .copied()
        .filter(is_assembled)
        .filter(|&index| encoder.record(index).reparented == ledger.now);
    let mut roots =
        List::from_iter_in(entering.iter().copied().chain(reparented).map(|index| root(scene, index)), arena);
    roots.sort_unstable();
    roots.dedup();
    roots.retain(|&root| {
        members(scene, &ledger.rows, root, arena)
            .iter()
            .any(|(member, _)| entering.binary_search(member).is_err())
    });
    roots
}
