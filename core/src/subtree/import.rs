//! Builds a subtree by the server's own calls, so that it is checked as they check.

use ahash::AHashMap;

use super::{Handles, Imported, Kind, Limit, Node, Pin, Subtree, Turn, Whom};
use crate::{Audience, ComponentKind, Entity, Error, Group, Mask, Result, Server, Session, Signal, Target};

/// The bits of a handle that is never given out.
const NOBODY: u64 = u64::MAX;

/// Moving entities between servers, with the feature `serde`.
impl Server {
    /// Spawns a copy of an [exported](Self::export) subtree under `parent`, at the position that it had in its old one. With `None` a
    /// plain entity goes into null space. A map needs `None`, and a grid needs a map. Kinds of component are matched by name.
    ///
    /// Links within the subtree name the new entities. Whatever else `handles` does not translate names nothing here: such a link is cut,
    /// such an owner or team admits nobody, and such a viewer, force or override is left out. An [`Entity`] in a component's bytes is
    /// copied as it is, so prefer links.
    ///
    /// An import that fails leaves nothing behind. If that is for want of room in this server, some handles will have been used up.
    pub fn import(
        &mut self,
        subtree: &Subtree,
        parent: Option<Entity>,
        handles: &Handles,
    ) -> Result<Imported> {
        let kind = |(name, version): &(String, u32)| {
            let known = self.schema.find_component(name);
            known
                .filter(|kind| self.schema.components[kind.index()].version == *version)
                .ok_or_else(|| Error::OtherKind(name.clone()))
        };
        let kinds = subtree.0.kinds.iter().map(kind).collect::<Result<Vec<_>>>()?;
        handles.entities.values().try_for_each(|&entity| self.world.index(entity).map(drop))?;
        handles.sessions.values().try_for_each(|&session| self.check_target(session.into()))?;
        handles.groups.values().try_for_each(|&group| self.check_target(group.into()))?;

        // A trial in an empty server finds whatever is wrong with the subtree itself.
        let mut trial = Self::new(self.config.clone(), self.schema.clone())?;
        let map = parent.map(|_| trial.spawn_map()).transpose()?;
        Builder::new(&mut trial, &kinds, &Handles::default()).build(&subtree.0.nodes, map)?;

        let mut builder = Builder::new(self, &kinds, handles);
        let (outcome, imported) = (builder.build(&subtree.0.nodes, parent), builder.imported);
        if let (Err(_), Some(&root)) = (&outcome, imported.entities.first()) {
            self.despawn(root)?;
        }
        outcome.map(|()| imported)
    }
}

struct Builder<'a> {
    server: &'a mut Server,
    kinds: &'a [ComponentKind],
    handles: &'a Handles,
    /// By the bits of the old handle.
    new: AHashMap<u64, Entity>,
    imported: Imported,
}

impl<'a> Builder<'a> {
    fn new(server: &'a mut Server, kinds: &'a [ComponentKind], handles: &'a Handles) -> Self {
        let imported = Imported { entities: Vec::new(), cut_links: Vec::new() };
        Self { server, kinds, handles, new: AHashMap::new(), imported }
    }

    fn build(&mut self, nodes: &[Node], parent: Option<Entity>) -> Result<()> {
        for node in nodes {
            let parent = match self.new.is_empty() {
                true => parent,
                false => Some(
                    *self
                        .new
                        .get(&node.parent)
                        .ok_or(Error::BadSubtree("an entity's parent is not in it"))?,
                ),
            };
            let entity = self.spawn(node, parent)?;
            self.imported.entities.push(entity);
            if self.new.insert(node.id, entity).is_some() {
                return Err(Error::BadSubtree("it has an entity twice"));
            }
            self.furnish(node, entity)?;
        }
        let all = Vec::from_iter(nodes.iter().zip(self.imported.entities.iter().copied()));
        all.iter().try_for_each(|&(node, entity)| self.link(node, entity))?;
        // Giving a session its own entity takes another from it, which despawning would not undo. So that comes last.
        let mut pins = Vec::from_iter(
            all.iter().flat_map(|&(node, entity)| node.pins.iter().map(move |pin| (pin, entity))),
        );
        pins.sort_by_key(|(pin, _)| matches!(pin, Pin::Own(..)));
        pins.into_iter().try_for_each(|(pin, entity)| self.pin(pin, entity))
    }

    fn spawn(&mut self, node: &Node, parent: Option<Entity>) -> Result<Entity> {
        match (node.kind, parent) {
            (Kind::Map, None) => self.server.spawn_map(),
            (Kind::Map, Some(_)) => Err(Error::BadSubtree("a map can have no parent")),
            (Kind::Grid, None) => Err(Error::BadSubtree("a grid needs a map for a parent")),
            (Kind::Grid, Some(map)) => self.server.spawn_grid(map, node.position),
            (Kind::Plain, Some(parent)) => self.server.spawn(parent, node.position),
            (Kind::Plain, None) => self.server.spawn_in_null_space(),
        }
    }

    fn furnish(&mut self, node: &Node, entity: Entity) -> Result<()> {
        node.values
            .iter()
            .try_for_each(|(number, value)| self.server.set_bytes(entity, self.kind(*number)?, value))?;
        let owner = node.owner.map(|bits| self.session(bits).unwrap_or(Session::from_bits(NOBODY)));
        let team = node.team.map(|bits| self.group(bits).unwrap_or(Group::from_bits(NOBODY)));
        let server = &mut *self.server;
        server.world.edit(entity.index(), |traits| (traits.owner, traits.team) = (owner, team));
        server.set_tag(entity, node.tag)?;
        server.set_mask(entity, Mask(node.mask))?;
        server.set_importance(entity, node.importance)?;
        let audience = match node.audience {
            Limit::Everyone => Audience::Everyone,
            Limit::Owner => Audience::Owner,
            Limit::Team => Audience::Team,
        };
        server.set_audience(entity, audience)?;
        if node.kind != Kind::Map {
            server.set_position(entity, node.position)?;
            match node.turn {
                Turn::Rotation(angle) => server.set_rotation(entity, angle)?,
                Turn::Orientation(quaternion) => {
                    server.set_orientation(entity, quaternion)?;
                    // That has normalised it again, which can change its last bits.
                    server.world.set_orientation(entity.index(), quaternion);
                }
            }
        }
        if node.kind == Kind::Plain {
            server.set_signal(entity, node.signal.map(Signal))?;
            server.set_extent(entity, node.extent)?;
            server.set_priority(entity, node.priority)?;
            server.set_anchored(entity, node.anchored)?;
            server.set_concealed(entity, node.concealed)?;
            server.set_part(entity, node.part)?;
        }
        node.tiles.iter().try_for_each(|&tile| server.set_opaque(entity, tile, true))?;
        node.boxes.iter().try_for_each(|&[least, most]| server.add_wall(entity, least, most).map(drop))
    }

    fn link(&mut self, node: &Node, holder: Entity) -> Result<()> {
        for (number, old) in &node.links {
            let (kind, mut targets) = (self.kind(*number)?, Vec::new());
            for &bits in old {
                match self.new.get(&bits).or_else(|| self.handles.entities.get(&Entity::from_bits(bits))) {
                    Some(&target) => targets.push(target),
                    None => self.imported.cut_links.push((holder, kind, Entity::from_bits(bits))),
                }
            }
            crate::error::within("links of one kind", old.len(), crate::limits::LINKS)?;
            self.server.set_links(holder, kind, &targets)?;
        }
        Ok(())
    }

    /// A pin that is left out is checked all the same, since the trial leaves out most.
    fn pin(&mut self, pin: &Pin, entity: Entity) -> Result<()> {
        match *pin {
            Pin::Force(whom) => self.target(whom).map_or(Ok(()), |target| self.server.force(entity, target)),
            Pin::Override(whom) => {
                self.target(whom).map_or(Ok(()), |target| self.server.add_override(entity, target))
            }
            Pin::Limited(whom, ref numbers) => {
                let kinds = numbers.iter().map(|&number| self.kind(number)).collect::<Result<Vec<_>>>()?;
                self.target(whom)
                    .map_or(Ok(()), |target| self.server.add_limited_override(entity, target, &kinds))
            }
            Pin::Viewer(whom, viewer) => match self.target(whom) {
                None => viewer.validate(),
                Some(Target::Everyone) => self.server.add_watcher(entity, viewer),
                Some(Target::Session(session)) => self.server.add_camera(session, entity, viewer),
                Some(Target::Group(group)) => self.server.add_group_viewer(group, entity, viewer),
            },
            Pin::Own(session, viewer) => self
                .session(session)
                .map_or(viewer.validate(), |session| self.server.possess(session, entity, viewer)),
        }
    }

    fn kind(&self, number: u16) -> Result<ComponentKind> {
        self.kinds
            .get(usize::from(number))
            .copied()
            .ok_or(Error::BadSubtree("a component's kind is not in it"))
    }

    fn session(&self, bits: u64) -> Option<Session> {
        self.handles.sessions.get(&Session::from_bits(bits)).copied()
    }

    fn group(&self, bits: u64) -> Option<Group> {
        self.handles.groups.get(&Group::from_bits(bits)).copied()
    }

    fn target(&self, whom: Whom) -> Option<Target> {
        match whom {
            Whom::Everyone => Some(Target::Everyone),
            Whom::Session(bits) => self.session(bits).map(Target::Session),
            Whom::Group(bits) => self.group(bits).map(Target::Group),
        }
    }
}
