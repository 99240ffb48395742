//! Every root of the world goes by export and import into another server, which must then be as the model says.

use std::collections::BTreeMap;

use purview::{Entity, Handles, Presence, Server, Subtree, Target};

use super::Fault;
use crate::model::{Model, Node};

pub(super) fn check_move(server: &Server, model: &Model) -> Result<(), Fault> {
    let (copy, handles) = moved(server, model).map_err(|error| format!("moving the world: {error}"))?;
    for (old, node) in &model.nodes {
        check_entity(&copy, &handles, node, handles.entities[old])
            .map_err(|fault| format!("{old}, moved: {fault}"))?;
    }
    for (old, state) in &model.sessions {
        let session = copy.session(handles.sessions[old]).map_err(|error| error.to_string())?;
        let moved = |viewers: &mut dyn Iterator<Item = &(Entity, crate::call::ViewerSpec)>| {
            BTreeMap::from_iter(viewers.map(|(entity, viewer)| (handles.entities[entity], viewer.build())))
        };
        ensure_eq!(
            moved(&mut state.own.iter()),
            BTreeMap::from_iter(session.own()),
            "the own viewer of {old}"
        );
        ensure_eq!(
            moved(&mut state.cameras.iter()),
            BTreeMap::from_iter(session.cameras()),
            "the cameras of {old}"
        );

        // What else a session wants depends on the past, or on the hooks.
        if model.config.margin == 0.0 && model.script.expansions.is_empty() && model.script.veto.is_none() {
            for (entity, &new) in &handles.entities {
                let explanation = copy.explain(session.id(), new).map_err(|error| error.to_string())?;
                let is_wanted = explanation.presence == Presence::Present || explanation.reason.shows();
                ensure_eq!(
                    state.wanted.contains(entity),
                    is_wanted,
                    "whether {old} wants {entity} once moved: {explanation}"
                );
            }
        }
    }
    ensure_eq!(model.watchers.len(), copy.watchers().count(), "the watchers that were moved");
    Ok(())
}

/// No handle of the copy is that of the same thing in the server.
fn moved(server: &Server, model: &Model) -> purview::Result<(Server, Handles)> {
    let (mut copy, mut handles) =
        (Server::new(model.config.clone(), model.kit.schema.clone())?, Handles::default());
    let (stranger, _, _) = (copy.spawn_in_null_space()?, copy.connect()?, copy.create_group()?);
    for &group in model.groups.keys().rev() {
        handles.groups.insert(group, copy.create_group()?);
    }
    for &session in model.sessions.keys().rev() {
        handles.sessions.insert(session, copy.connect()?);
    }
    for (old, state) in &model.sessions {
        state.groups.iter().try_for_each(|group| copy.join(handles.sessions[old], handles.groups[group]))?;
        state
            .lenders
            .iter()
            .try_for_each(|lender| copy.lend_secrets(handles.sessions[lender], handles.sessions[old]))?;
    }
    let mut cut = Vec::new();
    for (&root, _) in model.nodes.iter().filter(|(_, node)| node.parent.is_none()) {
        let subtree = Subtree::from_bytes(&server.export(root)?.to_bytes())?;
        let imported = copy.import(&subtree, None, &handles)?;
        handles.entities.extend(subtree.entities().zip(imported.entities));
        cut.extend(imported.cut_links);
    }
    // A link to a root that came later was cut. Put back at the end of its list, it only changes the order.
    for (holder, kind, target) in cut {
        let targets = [copy.entity(holder)?.links(kind), &[handles.entities[&target]]].concat();
        copy.set_links(holder, kind, &targets)?;
    }
    copy.despawn(stranger)?;
    copy.tick();
    Ok((copy, handles))
}

fn check_entity(copy: &Server, handles: &Handles, node: &Node, id: Entity) -> Result<(), Fault> {
    let entity = copy.entity(id).map_err(|error| error.to_string())?;
    ensure_eq!(
        (node.kind, node.parent.map(|parent| handles.entities[&parent]), node.position, node.tag, node.mask),
        (entity.kind(), entity.parent(), entity.position(), entity.tag(), entity.mask()),
        "kind, parent, position, tag and mask"
    );
    ensure_eq!(
        (node.signal, node.extent, node.concealed, node.part, node.audience),
        (entity.signal(), entity.extent(), entity.is_concealed(), entity.is_part(), entity.audience()),
        "signal, extent, concealment, part and audience"
    );
    match node.orientation {
        Some(orientation) => ensure_eq!(orientation, entity.orientation(), "the orientation"),
        None => ensure_eq!(node.rotation, entity.rotation(), "the rotation"),
    }
    let values =
        node.components.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_deref()?)));
    ensure!(
        values.eq(entity.components().map(|(kind, value)| (kind.index(), value))),
        "the components differ"
    );
    for (&kind, targets) in &node.links {
        let mut lists = [
            Vec::from_iter(targets.iter().map(|target| handles.entities[target])),
            entity.links(kind).into(),
        ];
        lists.iter_mut().for_each(|list| list.sort_unstable());
        ensure_eq!(lists[0], lists[1], "the links");
    }
    let translated = |targets: &mut dyn Iterator<Item = &Target>| {
        let mut targets = Vec::from_iter(targets.map(|target| match target {
            Target::Session(session) => handles.sessions[session].into(),
            Target::Group(group) => handles.groups[group].into(),
            &everyone => everyone,
        }));
        targets.sort_unstable();
        targets.dedup();
        targets
    };
    ensure_eq!(
        [
            translated(&mut node.forced.iter()),
            translated(&mut node.overridden.iter()),
            translated(&mut node.limited.keys())
        ],
        [entity.forced_for(), entity.overridden_for(), entity.limited_overrides()],
        "forces and overrides"
    );
    Ok(())
}
