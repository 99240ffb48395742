//! Finds entities, and says all there is to know of one.

use std::iter;

use purview::{
    Audience, ComponentKind, Entity, EntityRef, Mask, Presence, Reason, Sense, Session, SessionRef, Target,
};
use serde::Serialize;

use crate::scene::{Link, Scene, handle_bits};

/// A list gives this many, and counts the rest.
const MAX_LISTED: usize = 50;

#[derive(Serialize)]
pub(crate) struct List<T> {
    first: Vec<T>,
    total: usize,
}

impl<T> List<T> {
    fn new<I>(items: impl IntoIterator<Item = I>, show: impl FnMut(I) -> T) -> Self {
        let mut items = items.into_iter().fuse();
        let first: Vec<T> = items.by_ref().take(MAX_LISTED).map(show).collect();
        Self { total: first.len() + items.count(), first }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Description {
    #[serde(flatten)]
    link: Link,
    /// As text, since JavaScript would round a `u64`.
    tag: String,
    /// Nearest first.
    parents: Vec<Link>,
    children: List<Link>,
    /// On its map.
    position: Option<[f32; 3]>,
    tier: Option<usize>,
    /// The layers of its effective mask.
    mask: Vec<String>,
    /// By sense.
    signal: Option<Vec<f32>>,
    extent: f32,
    concealed: bool,
    limited_to: Option<&'static str>,
    owner: Option<Link>,
    team: Option<String>,
    forced_for: List<Recipient>,
    overridden_for: List<Recipient>,
    limited_overrides: List<Recipient>,
    viewer_of: List<Link>,
    holders: List<Link>,
    /// Names and sizes in bytes.
    components: List<(String, usize)>,
    /// `None` unless a session is picked and still connected.
    verdict: Option<Verdict>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Recipient {
    Session(Link),
    Other(String),
}

#[derive(Serialize)]
struct Verdict {
    session: Link,
    state: &'static str,
    /// A clause, with no capital and no full stop.
    reason: String,
    /// How many ticks lie between its updates. `None` unless it is present and there are rates.
    period: Option<u32>,
    /// The slot of the viewer that the reason is about.
    viewer: Option<u32>,
    /// The anchor's slot and the tile of the wall that is in the way.
    wall: Option<(u32, [i32; 2])>,
    /// The numbers of the senses by which the session has it, if it is present and those are reported.
    senses: Option<Vec<usize>>,
    /// Where its client has it within its parent, if only vague senses find it.
    #[serde(rename = "vaguePosition")]
    vague_position: Option<[f32; 3]>,
    /// One for each of its components, if it is present.
    readings: List<Reading>,
}

#[derive(Serialize)]
struct Reading {
    name: String,
    read: bool,
    /// A clause, like that of a verdict.
    reason: String,
}

/// The kinds of component that an entity has, each with its name and size.
fn components<'a>(
    scene: &Scene<'a>,
    entity: EntityRef<'a>,
) -> impl Iterator<Item = (ComponentKind, &'a str, usize)> + use<'a> {
    scene.server.schema().components().filter_map(move |(kind, name)| {
        let links = Some(size_of_val(entity.links(kind))).filter(|&bytes| bytes > 0);
        Some((kind, name, entity.bytes(kind).map(<[u8]>::len).or(links)?))
    })
}

/// `None` if it has despawned.
pub(crate) fn describe(scene: &Scene<'_>, id: Entity, session: Option<Session>) -> Option<Description> {
    let server = scene.server;
    let entity = server.entity(id).ok()?;
    let parent = |child: &EntityRef<'_>| server.entity(child.parent()?).ok();
    let recipient = |target| match target {
        Target::Session(session) => Recipient::Session(scene.session_link(session)),
        Target::Group(group) => Recipient::Other(format!("group {group}")),
        _ => Recipient::Other("everyone".to_owned()),
    };
    let sees_through_it = |session: &SessionRef<'_>| {
        session.own().into_iter().chain(session.cameras()).any(|(viewer, _)| viewer == id)
    };
    Some(Description {
        link: scene.link(entity),
        tag: entity.tag().to_string(),
        parents: iter::successors(parent(&entity), parent).map(|parent| scene.link(parent)).collect(),
        children: List::new(entity.children().filter_map(|child| server.entity(child).ok()), |child| {
            scene.link(child)
        }),
        position: entity.map_position().map(|(_, position)| position),
        tier: entity.tier(),
        mask: layer_names(scene, entity.effective_mask()),
        signal: entity.signal().map(|signal| Sense::all().map(|sense| signal.radius(sense)).collect()),
        extent: entity.extent(),
        concealed: entity.is_concealed(),
        limited_to: match entity.audience() {
            Audience::Owner => Some("its owner"),
            Audience::Team => Some("its team"),
            _ => None,
        },
        owner: entity.owner().map(|owner| scene.session_link(owner)),
        team: entity.team().map(|team| format!("group {team}")),
        forced_for: List::new(entity.forced_for(), recipient),
        overridden_for: List::new(entity.overridden_for(), recipient),
        limited_overrides: List::new(entity.limited_overrides(), recipient),
        viewer_of: List::new(server.sessions().filter(sees_through_it), |session| {
            scene.session_link(session.id())
        }),
        holders: List::new(server.holders(id).ok()?, |session| scene.session_link(session)),
        components: List::new(components(scene, entity), |(_, name, bytes)| (name.to_owned(), bytes)),
        verdict: session.and_then(|session| verdict(scene, session, id)),
    })
}

fn layer_names(scene: &Scene<'_>, mask: Mask) -> Vec<String> {
    let name = |bit: u32| {
        let named = scene.server.schema().layers().find(|&(layer, _)| layer == Mask(1 << bit));
        named.map_or_else(|| format!("layer {bit}"), |(_, name)| name.to_owned())
    };
    (0..u32::BITS).filter(|bit| mask.0 >> bit & 1 == 1).map(name).collect()
}

fn verdict(scene: &Scene<'_>, session: Session, entity: Entity) -> Option<Verdict> {
    let explanation = scene.server.explain(session, entity).ok()?;
    let state = match explanation.presence {
        Presence::Present => "present",
        _ if explanation.reason.shows() => "waiting",
        Presence::Detached => "detached",
        Presence::Unknown => "hidden",
    };
    let (viewer, wall) = match explanation.reason {
        Reason::Wall { viewer, anchor, tile, .. } => (Some(viewer), Some((anchor.index(), tile))),
        Reason::Sensed { viewer, .. }
        | Reason::TooFaint { viewer, .. }
        | Reason::Occluded { viewer, .. }
        | Reason::Filtered { viewer, .. } => (Some(viewer), None),
        _ => (None, None),
    };
    let reason = match explanation.reason {
        // The engine gives masks as bits.
        Reason::Masked { viewer_mask, mask, .. } => {
            format!(
                "{} ({})",
                explanation.reason,
                layer_names(scene, Mask(mask.0 & !viewer_mask.0)).join(", ")
            )
        }
        other => other.to_string(),
    };
    let view = scene.server.session(session).ok()?;
    let kinds = components(scene, scene.server.entity(entity).ok()?)
        .filter(|_| explanation.presence == Presence::Present);
    let readings = kinds.filter_map(|(kind, ..)| scene.server.explain_component(session, entity, kind).ok());
    Some(Verdict {
        session: scene.session_link(session),
        state,
        reason,
        period: view.period(entity).filter(|_| !scene.server.config().rates.is_empty()),
        senses: view.senses(entity).map(|senses| senses.iter().map(Sense::index).collect()),
        vague_position: view.vague_position(entity),
        readings: List::new(readings, |each| Reading {
            read: each.reason.reads(),
            reason: each.reason.to_string(),
            name: each.name,
        }),
        viewer: viewer.map(Entity::index),
        wall,
    })
}

/// The entities whose id or tag is `text`, then those whose name is, then those whose name holds it, in any case.
pub(crate) fn search(scene: &Scene<'_>, text: &str) -> List<Link> {
    let text = text.trim().to_lowercase();
    let (id, tag) = (handle_bits(&text).map(Entity::from_bits), text.parse::<u64>().ok());
    let mut ranks = [Vec::new(), Vec::new(), Vec::new()];
    for entity in scene.server.entities() {
        if id == Some(entity.id()) || tag == Some(entity.tag()) {
            ranks[0].push(entity);
        } else if let Some(name) = (scene.name)(entity).map(|name| name.to_lowercase())
            && name.contains(&text)
        {
            ranks[if name == text { 1 } else { 2 }].push(entity);
        }
    }
    List::new(ranks.into_iter().flatten(), |entity| scene.link(entity))
}
