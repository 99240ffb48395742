//! The engine's API as data, so that a run can be recorded, replayed, cut down and printed.
//!
//! Each variant stands for the `Server` method of its name, and holds that method's arguments.
#![allow(missing_docs)]

use purview::{
    Audience, Budget, ComponentKind, Config, Emission, Entity, EventKind, Group, Mask, Place, Sense, Server,
    Session, Signal, Target, Viewer, Wall,
};

#[derive(Clone, Debug)]
pub enum Call {
    SpawnMap,
    SpawnGrid(Entity, Position),
    Spawn(Entity, Position),
    SpawnInNullSpace,
    Connect,
    CreateGroup,
    SetConfig(Box<Config>),
    SetPositions(Vec<Entity>, Vec<[f32; 3]>),
    SetRotations(Vec<Entity>, Vec<f32>),
    SetPoses(Vec<Entity>, Vec<[f32; 3]>, Vec<[f32; 4]>),
    AddWall(Entity, [f32; 3], [f32; 3]),
    RemoveWall(Wall),
    SetAll(Vec<Entity>, purview::Component<u32>, Vec<u32>),
    Entity(Entity, EntityCall),
    Session(Session, SessionCall),
    Group(Group, GroupCall),
}

#[derive(Clone, Debug)]
pub enum EntityCall {
    Despawn,
    SetParent(Option<Entity>, Position),
    SetPosition(Position),
    SetRotation(f32),
    SetOrientation([f32; 4]),
    SetTag(u64),
    SetPriority(bool),
    SetAnchored(bool),
    SetMask(Mask),
    SetSignal(Option<Signal>),
    SetExtent(f32),
    SetConcealed(bool),
    SetPart(bool),
    SetImportance(f32),
    SetOwner(Option<Session>),
    SetTeam(Option<Group>),
    SetAudience(Audience),
    SetBytes(ComponentKind, Payload),
    SetLinks(ComponentKind, Vec<Entity>),
    Remove(ComponentKind),
    SetOpaque([i32; 2], bool),
    Force(Target),
    Unforce(Target),
    AddOverride(Target),
    RemoveOverride(Target),
    AddLimitedOverride(Target, Vec<ComponentKind>),
    RemoveLimitedOverride(Target),
    AddWatcher(ViewerSpec),
    RemoveWatcher,
    Emit(EmissionSpec),
    EmitAt(Position, Signal, Mask, EmissionSpec),
}

#[derive(Clone, Debug)]
pub enum SessionCall {
    Disconnect,
    SetBudget(Option<Budget>),
    SetNote(Payload),
    Possess(Entity, ViewerSpec),
    Unpossess,
    AddCamera(Entity, ViewerSpec),
    RemoveCamera(Entity),
    Join(Group),
    Leave(Group),
    LendSecrets(Session),
    EndLoan(Session),
}

#[derive(Clone, Debug)]
pub enum GroupCall {
    Remove,
    AddViewer(Entity, ViewerSpec),
    RemoveViewer(Entity),
}

/// What a call gave back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Made {
    Nothing,
    Refusal,
    Entity(Entity),
    Session(Session),
    Group(Group),
    Wall(Wall),
}

/// A position in either form that the API takes.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Ground([f32; 2]),
    Full([f32; 3]),
}

/// Bytes that print short: `length` of them, made from `seed`. Those of an even seed compress well. The high 16 bits
/// of the seed only alter, insert or remove a few of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Payload {
    pub seed: u32,
    pub length: usize,
}

impl Payload {
    pub fn bytes(self) -> Vec<u8> {
        let (base, edit) = (self.seed & 0xffff, self.seed as usize >> 16);
        let mut bytes: Vec<u8> = base.to_le_bytes().into_iter().cycle().take(self.length).collect();
        if base % 2 == 1 {
            fastrand::Rng::with_seed(base.into()).fill(&mut bytes);
        }
        bytes.iter_mut().skip(edit * 37 % self.length.max(1)).take(edit % 4).for_each(|byte| *byte ^= 0x55);
        let (at, count) = (edit * 11 % self.length.max(1), edit / 32 % 4);
        match edit / 128 {
            0 => {}
            1 => drop(bytes.splice(at..at, vec![edit as u8; count])),
            _ => drop(bytes.drain(at..self.length.min(at + count))),
        }
        bytes
    }
}

/// What a `Viewer` is built from. The model reads this, as a `Viewer`'s getters are the engine's arithmetic.
#[derive(Clone, Debug)]
pub struct ViewerSpec {
    pub mask: Mask,
    pub offset: [f32; 3],
    pub scale: f32,
    pub vertical_range: Option<[f32; 2]>,
    /// At most one for each sense, as are `strengths`.
    pub radii: Vec<(Sense, f32)>,
    pub strengths: Vec<(Sense, f32)>,
}

impl Default for ViewerSpec {
    fn default() -> Self {
        Self {
            mask: Mask(1),
            offset: [0.0; 3],
            scale: 1.0,
            vertical_range: None,
            radii: Vec::new(),
            strengths: Vec::new(),
        }
    }
}

impl ViewerSpec {
    pub(crate) fn build(&self) -> Viewer {
        let viewer = Viewer::default().with_mask(self.mask).with_offset(self.offset).with_scale(self.scale);
        let viewer =
            self.vertical_range.map_or(viewer, |[below, above]| viewer.with_vertical_range(below, above));
        let viewer =
            self.radii.iter().fold(viewer, |viewer, &(sense, radius)| viewer.with_sense(sense, radius));
        self.strengths.iter().fold(viewer, |viewer, &(sense, strength)| viewer.with_strength(sense, strength))
    }
}

/// What an `Emission` is built from, and its payload.
#[derive(Clone, Copy, Debug)]
pub struct EmissionSpec {
    pub kind: EventKind,
    pub target: Target,
    pub except: Option<Session>,
    pub payload: Payload,
}

impl EmissionSpec {
    fn build(self) -> Emission {
        let emission = self.kind.to(self.target);
        self.except.map_or(emission, |session| emission.except(session))
    }
}

/// Evaluates `$body` with `$array` bound to whichever array a [`Position`] holds.
macro_rules! with_array {
    ($position:expr, |$array:ident| $body:expr) => {
        match $position {
            Position::Ground($array) => $body,
            Position::Full($array) => $body,
        }
    };
}

impl Call {
    /// Makes this call on the engine.
    pub fn make(&self, server: &mut Server) -> purview::Result<Made> {
        match *self {
            Self::SpawnMap => return server.spawn_map().map(Made::Entity),
            Self::SpawnGrid(map, at) => {
                return with_array!(at, |at| server.spawn_grid(map, at)).map(Made::Entity);
            }
            Self::Spawn(parent, at) => {
                return with_array!(at, |at| server.spawn(parent, at)).map(Made::Entity);
            }
            Self::SpawnInNullSpace => return server.spawn_in_null_space().map(Made::Entity),
            Self::Connect => return server.connect().map(Made::Session),
            Self::CreateGroup => return server.create_group().map(Made::Group),
            Self::AddWall(anchor, min, max) => return server.add_wall(anchor, min, max).map(Made::Wall),
            Self::RemoveWall(wall) => server.remove_wall(wall),
            Self::SetRotations(ref entities, ref rotations) => server.set_rotations(entities, rotations),
            Self::SetPoses(ref entities, ref positions, ref orientations) => {
                server.set_poses(entities, positions, orientations)
            }
            Self::SetConfig(ref config) => server.set_config(Config::clone(config)),
            Self::SetPositions(ref entities, ref positions) => server.set_positions(entities, positions),
            Self::SetAll(ref entities, component, ref values) => server.set_many(entities, component, values),
            Self::Entity(entity, ref call) => call.make(server, entity),
            Self::Session(session, ref call) => call.make(server, session),
            Self::Group(group, GroupCall::Remove) => server.remove_group(group),
            Self::Group(group, GroupCall::AddViewer(entity, ref viewer)) => {
                server.add_group_viewer(group, entity, viewer.build())
            }
            Self::Group(group, GroupCall::RemoveViewer(entity)) => server.remove_group_viewer(group, entity),
        }
        .map(|()| Made::Nothing)
    }
}

impl EntityCall {
    fn make(&self, server: &mut Server, entity: Entity) -> purview::Result<()> {
        match *self {
            Self::Despawn => server.despawn(entity).map(drop),
            Self::SetParent(parent, at) => with_array!(at, |at| server.set_parent(entity, parent, at)),
            Self::SetPosition(at) => with_array!(at, |at| server.set_position(entity, at)),
            Self::SetRotation(rotation) => server.set_rotation(entity, rotation),
            Self::SetOrientation(orientation) => server.set_orientation(entity, orientation),
            Self::SetTag(tag) => server.set_tag(entity, tag),
            Self::SetPriority(priority) => server.set_priority(entity, priority),
            Self::SetAnchored(anchored) => server.set_anchored(entity, anchored),
            Self::SetMask(mask) => server.set_mask(entity, mask),
            Self::SetSignal(signal) => server.set_signal(entity, signal),
            Self::SetExtent(extent) => server.set_extent(entity, extent),
            Self::SetConcealed(concealed) => server.set_concealed(entity, concealed),
            Self::SetImportance(importance) => server.set_importance(entity, importance),
            Self::SetOwner(owner) => server.set_owner(entity, owner),
            Self::SetTeam(team) => server.set_team(entity, team),
            Self::SetAudience(audience) => server.set_audience(entity, audience),
            Self::SetBytes(kind, value) => server.set_bytes(entity, kind, &value.bytes()),
            Self::SetPart(is_part) => server.set_part(entity, is_part),
            Self::SetLinks(kind, ref targets) => server.set_links(entity, kind, targets),
            Self::Remove(kind) => server.remove_component(entity, kind),
            Self::SetOpaque(tile, opaque) => server.set_opaque(entity, tile, opaque),
            Self::Force(target) => server.force(entity, target),
            Self::Unforce(target) => server.unforce(entity, target),
            Self::AddOverride(target) => server.add_override(entity, target),
            Self::RemoveOverride(target) => server.remove_override(entity, target),
            Self::AddLimitedOverride(target, ref kinds) => server.add_limited_override(entity, target, kinds),
            Self::RemoveLimitedOverride(target) => server.remove_limited_override(entity, target),
            Self::AddWatcher(ref viewer) => server.add_watcher(entity, viewer.build()),
            Self::RemoveWatcher => server.remove_watcher(entity),
            Self::Emit(emission) => server.emit(entity, emission.build(), &emission.payload.bytes()),
            Self::EmitAt(at, signal, mask, emission) => {
                let place = with_array!(at, |at| Place::new(entity, at, signal)).with_mask(mask);
                server.emit_at(place, emission.build(), &emission.payload.bytes())
            }
        }
    }
}

impl SessionCall {
    fn make(&self, server: &mut Server, session: Session) -> purview::Result<()> {
        match *self {
            Self::Disconnect => server.disconnect(session),
            Self::SetBudget(budget) => server.set_budget(session, budget),
            Self::SetNote(note) => server.set_note(session, &note.bytes()),
            Self::Possess(entity, ref viewer) => server.possess(session, entity, viewer.build()),
            Self::Unpossess => server.unpossess(session),
            Self::AddCamera(entity, ref viewer) => server.add_camera(session, entity, viewer.build()),
            Self::RemoveCamera(entity) => server.remove_camera(session, entity),
            Self::Join(group) => server.join(session, group),
            Self::Leave(group) => server.leave(session, group),
            Self::LendSecrets(borrower) => server.lend_secrets(session, borrower),
            Self::EndLoan(borrower) => server.end_loan(session, borrower),
        }
    }
}
