//! Digests of what a session holds, made the same way from the server's view and from a replica.
//!
//! A digest is the sum of one hash for each present entity, so the order of the entities plays no part.

use crate::Result;
use purview::{
    Audience, ComponentKind, Config, Entity, EntityKind, EntityRef, Presence, Replica, ReplicaEntity, Schema,
    Senses, Server, Session, SessionRef,
};
use std::{num::NonZeroU64, sync::OnceLock};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How much of an entity a hash covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What neither rates nor a byte budget hold back: its id, its kind, its parent, its senses, its links and which components it has.
    Structure,
    Values,
}

impl Depth {
    /// How much of every entity a frame brings up to its own tick.
    pub fn of_frames(config: &Config) -> Self {
        if config.frame_bytes == 0 && config.rates.is_empty() { Self::Values } else { Self::Structure }
    }
}

/// An entity without its components.
#[derive(Clone, Copy, Debug)]
pub struct Body {
    id: Entity,
    kind: EntityKind,
    parent: Option<Entity>,
    position: [f32; 3],
    rotation: f32,
    orientation: [f32; 4],
    /// If they are reported, with whether it is vague.
    senses: Option<(Senses, bool)>,
}

impl From<EntityRef<'_>> for Body {
    fn from(e: EntityRef<'_>) -> Self {
        Self {
            position: e.sent_position(),
            rotation: e.sent_rotation(),
            orientation: e.sent_orientation(),
            ..Self::structure(e.id(), e.kind(), e.parent())
        }
    }
}

impl From<ReplicaEntity<'_>> for Body {
    fn from(e: ReplicaEntity<'_>) -> Self {
        Self::in_replica(e, Depth::Values)
    }
}

impl Body {
    /// Without a pose, which takes longer to read than all the rest.
    fn structure(id: Entity, kind: EntityKind, parent: Option<Entity>) -> Self {
        Self {
            id,
            kind,
            parent,
            position: [0.0; 3],
            rotation: 0.0,
            orientation: [0.0, 0.0, 0.0, 1.0],
            senses: None,
        }
    }

    fn in_replica(e: ReplicaEntity<'_>, depth: Depth) -> Self {
        let body = Self {
            senses: e.senses().map(|senses| (senses, e.is_vague())),
            ..Self::structure(e.id(), e.kind(), e.parent())
        };
        match depth {
            Depth::Structure => body,
            Depth::Values => {
                Self { position: e.position(), rotation: e.rotation(), orientation: e.orientation(), ..body }
            }
        }
    }

    fn on_server(e: EntityRef<'_>, depth: Depth) -> Self {
        match depth {
            Depth::Structure => Self::structure(e.id(), e.kind(), e.parent()),
            Depth::Values => Self::from(e),
        }
    }

    fn in_view(server: &Server, view: SessionRef<'_>, id: Entity, depth: Depth) -> Result<Self> {
        let (body, vague) = (Self::on_server(server.entity(id)?, depth), view.vague_position(id));
        let body = vague.map_or(body, |position| body.at(position));
        Ok(Self { senses: view.senses(id).map(|senses| (senses, vague.is_some())), ..body })
    }

    /// The same as a vague sense has it.
    fn at(self, position: [f32; 3]) -> Self {
        Self { position, rotation: 0.0, orientation: [0.0, 0.0, 0.0, 1.0], ..self }
    }

    /// Whether a replica's copy is this one of the server. If that is vague, it may be off by up to half of `step` each way.
    pub fn is_copied_by(self, copy: Self, step: f32) -> bool {
        let hash = |body: Self| Self { senses: None, ..body }.hash(std::iter::empty(), Depth::Values);
        match copy.senses {
            Some((_, true)) => {
                let is_near = self
                    .position
                    .iter()
                    .zip(copy.position)
                    .all(|(own, other)| (own - other).abs() <= step * 0.501);
                is_near && hash(self.at(copy.position)) == hash(copy)
            }
            _ => hash(self) == hash(copy),
        }
    }

    pub fn hash<'a>(self, components: impl Iterator<Item = (ComponentKind, &'a [u8])>, depth: Depth) -> u64 {
        let has_values = depth == Depth::Values;
        let [x, y, z] = self.position;
        // Adding zero makes the two zeros one.
        let transform =
            if has_values { [x, y, z, self.rotation].map(|v| (v + 0.0).to_le_bytes()) } else { [[0; 4]; 4] };
        let ids = [self.id.to_bits(), self.parent.map_or(u64::MAX, Entity::to_bits)].map(u64::to_le_bytes);
        let hash = xxh3_64_with_seed(
            transform.as_flattened(),
            xxh3_64_with_seed(ids.as_flattened(), self.kind as u64),
        );
        // Released clients make digests too, so a level entity's must stay as it is.
        let is_tilted = self.orientation.iter().filter(|&&part| part == 0.0).count() < 2;
        let hash = match has_values && is_tilted {
            true => xxh3_64_with_seed(self.orientation.map(|v| (v + 0.0).to_le_bytes()).as_flattened(), hash),
            false => hash,
        };
        let hash = self
            .senses
            .map_or(hash, |(senses, is_vague)| xxh3_64_with_seed(&[senses.0, is_vague.into()], hash));
        components.fold(hash, |hash, (kind, value)| {
            xxh3_64_with_seed(if has_values { value } else { &[] }, hash ^ kind.index() as u64)
        })
    }
}

fn link_kinds(schema: &Schema) -> Vec<ComponentKind> {
    let kinds = schema.components().map(|(kind, _)| kind);
    kinds.filter(|&kind| schema.component_info(kind).is_ok_and(|info| info.holds_links)).collect()
}

/// Adds an entity's links to its hash.
fn with_links<T: Iterator<Item = Entity>>(
    hash: u64,
    kinds: &[ComponentKind],
    targets: impl Fn(ComponentKind) -> T,
) -> u64 {
    let links = kinds.iter().flat_map(|&kind| targets(kind).map(move |target| (kind, target)));
    links.fold(hash, |hash, (kind, target)| {
        xxh3_64_with_seed(&target.to_bits().to_le_bytes(), hash ^ kind.index() as u64)
    })
}

fn hash_in_view(
    server: &Server,
    view: SessionRef<'_>,
    id: Entity,
    links: &[ComponentKind],
    depth: Depth,
) -> Result<u64> {
    Ok(with_links(Body::in_view(server, view, id, depth)?.hash(view.components(id), depth), links, |kind| {
        view.links(id, kind)
    }))
}

fn hash_in_replica(entity: ReplicaEntity<'_>, links: &[ComponentKind], depth: Depth) -> u64 {
    with_links(Body::in_replica(entity, depth).hash(entity.components(), depth), links, |kind| {
        entity.links(kind).iter().copied()
    })
}

pub fn of_view(server: &Server, session: Session, depth: Depth) -> Result<u64> {
    let (view, links) = (server.session(session)?, link_kinds(server.schema()));
    view.present()
        .try_fold(0u64, |sum, id| Ok(sum.wrapping_add(hash_in_view(server, view, id, &links, depth)?)))
}

/// Digests many views of one tick. An entity that looks the same to all who have it is hashed once.
pub struct Views<'a> {
    server: &'a Server,
    links: Vec<ComponentKind>,
    /// For each depth, by index, the hashes of the entities that have only public components.
    public: [OnceLock<Vec<Option<NonZeroU64>>>; 2],
}

impl<'a> Views<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self { server, links: link_kinds(server.schema()), public: Default::default() }
    }

    /// The same as [`of_view`].
    pub fn digest(&self, session: Session, depth: Depth) -> Result<u64> {
        let (view, public) = (
            self.server.session(session)?,
            self.public[depth as usize].get_or_init(|| self.hash_public(depth)),
        );
        view.present().try_fold(0u64, |sum, id| {
            let shared =
                public[id.index() as usize].filter(|_| self.links.is_empty() && view.senses(id).is_none());
            let hash = shared.map_or_else(
                || hash_in_view(self.server, view, id, &self.links, depth),
                |hash| Ok(hash.get()),
            )?;
            Ok(sum.wrapping_add(hash))
        })
    }

    fn hash_public(&self, depth: Depth) -> Vec<Option<NonZeroU64>> {
        let (schema, mut hashes) = (self.server.schema(), Vec::new());
        let is_public = |(kind, _)| {
            schema
                .component_info(kind)
                .is_ok_and(|info| info.audience == Audience::Everyone && info.weight >= 1.0)
        };
        let is_public = Vec::from_iter(schema.components().map(is_public));
        for entity in self.server.entities() {
            let index = entity.id().index() as usize;
            hashes.resize(hashes.len().max(index + 1), None);
            if entity.components().all(|(kind, _)| is_public[kind.index()]) {
                hashes[index] =
                    NonZeroU64::new(Body::on_server(entity, depth).hash(entity.components(), depth));
            }
        }
        hashes
    }
}

pub fn of_replica(replica: &Replica, depth: Depth) -> u64 {
    let links = link_kinds(replica.schema());
    replica.present().map(|entity| hash_in_replica(entity, &links, depth)).fold(0, u64::wrapping_add)
}

/// The hash of all that a session may read of one entity, but for its links.
pub fn of_entity_in_view(server: &Server, session: Session, id: Entity) -> Result<u64> {
    let view = server.session(session)?;
    Ok(Body::in_view(server, view, id, Depth::Values)?.hash(view.components(id), Depth::Values))
}

/// The hash of all that a replica has of one entity, but for its links.
pub fn of_entity(entity: ReplicaEntity<'_>) -> u64 {
    Body::from(entity).hash(entity.components(), Depth::Values)
}

/// The entities in which a replica differs from the view of the last tick.
pub fn differences(
    server: &Server,
    session: Session,
    replica: &Replica,
    depth: Depth,
) -> Result<Vec<Entity>> {
    let view = server.session(session)?;
    let extra =
        replica.present().map(|entity| entity.id()).filter(|&id| view.presence(id) != Presence::Present);
    let (mut found, links) = (Vec::from_iter(extra), link_kinds(server.schema()));
    for id in view.present() {
        let meant = hash_in_view(server, view, id, &links, depth)?;
        let copy = replica.get(id).filter(ReplicaEntity::is_present);
        if copy.is_none_or(|copy| hash_in_replica(copy, &links, depth) != meant) {
            found.push(id);
        }
    }
    Ok(found)
}

/// Says how one of the [`differences`] differs.
pub fn describe(server: &Server, session: Session, replica: &Replica, id: Entity) -> Result<String> {
    let view = server.session(session)?;
    let Some(copy) = replica.get(id).filter(ReplicaEntity::is_present) else {
        return Ok(format!("entity {id} is missing from the replica"));
    };
    if view.presence(id) != Presence::Present {
        return Ok(format!("entity {id} is present only in the replica"));
    }
    for kind in link_kinds(server.schema()) {
        let (meant, held) = (Vec::from_iter(view.links(id, kind)), copy.links(kind));
        if meant != held {
            return Ok(format!(
                "entity {id} links to {meant:?} on the server, and to {held:?} in the replica"
            ));
        }
    }
    let (meant, held) = (Body::in_view(server, view, id, Depth::Values)?, Body::from(copy));
    let (meant_values, held_values) =
        (Vec::from_iter(view.components(id)), Vec::from_iter(copy.components()));
    Ok(format!(
        "the server has {meant:?} with {meant_values:?}, and the replica {held:?} with {held_values:?}"
    ))
}
