//! What the server says of itself straight after a tick, against the model.

use std::collections::BTreeSet;

use purview::{Entity, Presence, Server, Session, Target};

use super::{Coverage, Fault, Path};
use crate::model::{Model, Restart};

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items
}

fn ensure_same_set<'a>(
    what: &str,
    expected: impl Iterator<Item = &'a Entity> + Clone,
    found: &[Entity],
) -> Result<(), Fault> {
    let missing = expected.clone().filter(|entity| !found.contains(entity));
    let extra = found.iter().filter(|&entity| expected.clone().all(|other| other != entity));
    ensure!(
        expected.clone().eq(found),
        "{what} lacks {:?} and should not have {:?}\n  expected {:?}\n  found    {found:?}",
        Vec::from_iter(missing),
        Vec::from_iter(extra),
        Vec::from_iter(expected.clone())
    );
    Ok(())
}

/// A session's epoch, sets and counts.
pub(super) fn check_session(
    server: &Server,
    model: &Model,
    id: Session,
    coverage: &mut Coverage,
) -> Result<(), Fault> {
    let (state, session) = (&model.sessions[&id], server.session(id).map_err(|error| error.to_string())?);
    let (last, stats) = (&state.last, session.stats());
    ensure_eq!(state.epoch, session.epoch(), "the epoch (the model's cause to open one: {:?})", last.restart);
    ensure_eq!(last.restart.is_some(), stats.restarted, "whether the tick opened an epoch");
    ensure_eq!(state.acknowledged, session.acknowledged().map(|tick| tick.0), "the acknowledged tick");
    ensure_same_set("the present set", state.present.iter(), &sorted(session.present()))?;
    ensure_same_set("the detached set", state.detached.keys(), &sorted(session.detached()))?;
    ensure_eq!(
        [
            state.present.len(),
            state.detached.len(),
            last.entered,
            last.forgotten,
            last.events.len(),
            last.events_dropped
        ],
        [stats.present, stats.detached, stats.entered, stats.forgotten, stats.events, stats.events_dropped],
        "the counts of present, detached, entered, forgotten, events and dropped events"
    );
    coverage.add(Path::WaitingForBudget, state.wanted.len() - state.present.len());
    ensure_eq!(state.wanted.len() - state.present.len(), stats.waiting, "the number waiting");
    let waited = if state.noted.is_empty() { 0 } else { model.now - state.noted_at + 1 };
    let longest = u64::from(stats.longest_wait);
    ensure!(
        longest == waited || (longest > waited && stats.held_back > 0),
        "the longest wait is {longest}, not {waited}"
    );
    let repeats = if model.config.protocol == 2 { state.repair.repeats() } else { 0 };
    ensure_eq!(
        (last.went_back, repeats),
        (stats.went_back, stats.repeats),
        "whether it went back, and the repeats"
    );
    ensure_eq!(model.budget_of_tick(id).frame_bytes, stats.frame_budget, "the frame's budget");
    coverage.add(Path::WentBack, stats.went_back);
    coverage.add(Path::Repeated, stats.repeats > 0);
    coverage.add(Path::PieceSent, stats.transfers);
    coverage.add(Path::EntryInPieces, stats.transfers > 0 && !state.in_pieces.is_empty());
    coverage.add(Path::PartPastBudget, last.parts);
    coverage.add(Path::OverdueAdmitted, last.overdue_admitted);
    coverage.add(Path::EntryWithdrawn, last.withdrawn);
    coverage.add(Path::SourceEnteredFree, last.speakers);
    coverage.add(Path::EventOfStranger, last.events_of_strangers);
    coverage.add(Path::AdoptedByWaitingParent, last.adopting);
    coverage.add(Path::ForgottenPastCap, last.forgotten);
    coverage.add(Path::AdmissionOutOfBytes, last.out_of_bytes);
    coverage.add(Path::EpochAsked, last.restart == Some(Restart::Asked));
    coverage.add(Path::EpochAfterSilence, last.restart == Some(Restart::Silent));
    coverage.add(Path::EpochAfterPanic, last.restart == Some(Restart::Panic));
    coverage.add(Path::FrameCompressed, stats.bytes < stats.raw_bytes);
    Ok(())
}

pub(super) fn check_watchers(server: &Server, model: &Model, coverage: &mut Coverage) -> Result<(), Fault> {
    ensure_same_set(
        "the list of watchers",
        model.watchers.keys(),
        &sorted(server.watchers().map(|(id, _)| id)),
    )?;
    for (&id, lookout) in &model.watchers {
        let watch = server.watcher(id).map_err(|error| error.to_string())?;
        let (now, before) = (&lookout.seen, &lookout.seen_before);
        ensure_same_set("the current set", now.iter(), watch.current())
            .and_then(|()| ensure_same_set("the entered set", now.difference(before), watch.entered()))
            .and_then(|()| ensure_same_set("the left set", before.difference(now), watch.left()))
            .map_err(|fault| format!("watcher {id}: {fault}"))?;
        coverage.add(Path::WatcherEntered, watch.entered().len());
        coverage.add(Path::WatcherLeft, watch.left().len());
    }
    Ok(())
}

/// Every query about every entity and session, `explain` among them.
pub(super) fn check_queries(server: &Server, model: &Model, coverage: &mut Coverage) -> Result<(), Fault> {
    ensure_same_set("the list of entities", model.nodes.keys(), &sorted(server.entities().map(|e| e.id())))?;
    for &entity in model.nodes.keys() {
        check_entity(server, model, entity).map_err(|fault| format!("entity {entity}: {fault}"))?;
    }
    let in_chunks = model.nodes.keys().filter(|&&entity| model.tier(entity).is_some()).count();
    ensure_eq!(
        in_chunks,
        server.chunks().map(|chunk| chunk.entities).sum::<usize>(),
        "the entities in chunks"
    );
    for &session in model.sessions.keys() {
        check_view(server, model, session, coverage)
            .map_err(|fault| format!("session {session}: {fault}"))?;
    }
    Ok(())
}

fn check_entity(server: &Server, model: &Model, id: Entity) -> Result<(), Fault> {
    let (node, entity) = (&model.nodes[&id], server.entity(id).map_err(|error| error.to_string())?);
    ensure_eq!(
        (
            node.kind,
            node.parent,
            node.position,
            model.both_forms(node.rotation, node.orientation),
            node.tag,
            node.signal,
            node.extent,
            node.concealed
        ),
        (
            entity.kind(),
            entity.parent(),
            entity.position(),
            (entity.rotation(), entity.orientation()),
            entity.tag(),
            entity.signal(),
            entity.extent(),
            entity.is_concealed()
        ),
        "kind, parent, position, rotation, tag, signal, extent and concealment"
    );
    ensure_eq!(
        (node.mask, model.mask(id), node.audience, model.owner(id), model.team(id), model.tier(id)),
        (
            entity.mask(),
            entity.effective_mask(),
            entity.audience(),
            entity.owner(),
            entity.team(),
            entity.tier()
        ),
        "mask, effective mask, audience, owner, team and tier"
    );
    ensure_eq!(node.part, entity.is_part(), "the mark of a part");
    for kind in [model.kit.target, model.kit.friends] {
        ensure_eq!(
            node.links.get(&kind).map_or(&[][..], Vec::as_slice),
            entity.links(kind),
            "the links of {kind:?}"
        );
    }
    let spot = model.on_map(id, [0.0; 3]).map(|spot| (spot.map, model.swap_axes(spot.point)));
    ensure_eq!(spot, entity.map_position(), "the position on the map");
    let children = model.nodes.iter().filter(|(_, node)| node.parent == Some(id)).map(|(child, _)| child);
    ensure_same_set("the list of children", children, &sorted(entity.children()))?;

    let covers = |a: &[Target], b: &[Target]| a.iter().all(|target| b.contains(target));
    for (expected, found) in [
        (&node.forced, entity.forced_for()),
        (&node.overridden, entity.overridden_for()),
        (&node.limited.keys().copied().collect(), entity.limited_overrides()),
    ] {
        ensure!(
            covers(expected, &found) && covers(&found, expected),
            "targets {found:?} should be {expected:?}"
        );
    }
    let holders =
        model.sessions.iter().filter(|(_, state)| state.present.contains(&id)).map(|(&holder, _)| holder);
    ensure_eq!(Ok(Vec::from_iter(holders)), server.holders(id).map(sorted), "the holders");
    let lookouts =
        || model.groups.iter().flat_map(|(&group, all)| all.iter().map(move |(&at, one)| (group, at, one)));
    let viewer_for = lookouts().filter(|&(_, viewer, _)| viewer == id).map(|(group, ..)| group);
    ensure_eq!(Vec::from_iter(viewer_for), entity.viewer_for(), "the groups that it sees for");
    let seen_by = lookouts().filter(|(.., lookout)| lookout.seen.contains(&id) && model.tier(id).is_some());
    ensure_eq!(
        Vec::from_iter(seen_by.map(|(group, viewer, _)| (group, viewer))),
        entity.seen_by(),
        "the group viewers that see it"
    );
    let boxes = model.boxes.iter().filter(|(_, (anchor, _))| *anchor == id);
    let mut found = server.boxes(id).map_err(|error| error.to_string())?;
    found.sort_by_key(|&(wall, _)| wall);
    ensure_eq!(Vec::from_iter(boxes.map(|(&wall, &(_, corners))| (wall, corners))), found, "the boxes");
    if !node.walls.is_empty() {
        ensure_eq!(Ok(&node.walls), server.walls(id).map(BTreeSet::from_iter).as_ref(), "the walls");
    }
    Ok(())
}

fn check_view(server: &Server, model: &Model, id: Session, coverage: &mut Coverage) -> Result<(), Fault> {
    let (state, session) = (&model.sessions[&id], server.session(id).map_err(|error| error.to_string())?);
    ensure_eq!(model.budget(id), session.budget(), "the budget");
    ensure_eq!(Vec::from_iter(state.groups.iter().copied()), sorted(session.groups()), "the groups");
    ensure_eq!(Vec::from_iter(state.lenders.iter().copied()), session.lenders(), "the lenders");
    let viewers = session.own().into_iter().chain(session.cameras()).map(|(entity, _)| entity);
    let expected = state.own.iter().chain(&state.cameras).map(|&(entity, _)| entity);
    ensure_eq!(Vec::from_iter(expected), Vec::from_iter(viewers), "the viewers");
    for &entity in model.nodes.keys() {
        let explanation = server.explain(id, entity).map_err(|error| error.to_string())?;
        let presence = match (state.present.contains(&entity), state.detached.contains_key(&entity)) {
            (true, _) => Presence::Present,
            (_, true) => Presence::Detached,
            _ => Presence::Unknown,
        };
        ensure_eq!(
            (state.wanted.contains(&entity), presence),
            (explanation.reason.shows(), explanation.presence),
            "whether {entity} is wanted, and its presence, by {explanation:?}"
        );
        coverage.hit_reason(&explanation.reason);
        for (kind, _) in model.kit.schema.components() {
            let explanation =
                server.explain_component(id, entity, kind).map_err(|error| error.to_string())?;
            let reads = presence == Presence::Present && model.reads(id, entity, kind);
            ensure_eq!(
                reads,
                explanation.reason.reads(),
                "whether it reads that of {entity}, by {explanation:?}"
            );
            coverage.hit_component_reason(&explanation.reason);
        }
        if presence == Presence::Present {
            ensure_eq!(Some(model.period(id, entity)), explanation.period, "the period of {entity}");
            for (&kind, all) in &model.nodes[&entity].links {
                let read = model.links(id, entity).remove(&kind).unwrap_or_default();
                ensure_eq!(read, Vec::from_iter(session.links(entity, kind)), "the links of {entity}");
                coverage.add(Path::LinkHidden, read.len() < all.len());
            }
            let expected = model.state(id, entity);
            let vague = expected.sensed.1.then_some(expected.transform.0);
            ensure_eq!(
                (expected.sensed.0, vague),
                (session.senses(entity), session.vague_position(entity)),
                "the senses of {entity}"
            );
            let found = session.components(entity).map(|(kind, bytes)| (kind.index(), bytes));
            ensure!(found.eq(expected.set_components()), "the components of {entity} should be {expected:?}");
        }
    }
    ensure_same_set("the waiting set", state.wanted.difference(&state.present), &sorted(session.waiting()))
}
