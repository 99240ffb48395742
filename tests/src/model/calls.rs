//! Which calls are valid, and what a valid one changes.

use std::collections::BTreeSet;

use purview::{
    Audience, Budget, Config, Entity, EntityKind, Mask, Sense, Senses, Session, Signal, Target, limits,
};

use super::geometry::Spot;
use super::{Model, Node, orientation};
use crate::call::{Call, EmissionSpec, EntityCall, GroupCall, Made, Position, SessionCall, ViewerSpec};
use crate::kit::COMPONENTS;

impl Model {
    /// Whether the engine should accept the call. The limits on counts and depth are not modelled.
    pub fn accepts(&self, call: &Call) -> bool {
        let exists = |entity: &Entity| self.nodes.contains_key(entity);
        match call {
            Call::SpawnMap | Call::SpawnInNullSpace | Call::Connect | Call::CreateGroup => true,
            Call::SpawnGrid(map, at) => self.is(*map, EntityKind::Map) && self.is_position(*at),
            Call::Spawn(parent, at) => exists(parent) && self.is_position(*at),
            Call::SetConfig(config) => self.is_next_config(config),
            Call::SetPositions(..) | Call::SetRotations(..) | Call::SetPoses(..) => {
                (self.config.protocol == 2 || !matches!(call, Call::SetPoses(..)))
                    && one_by_one(call).is_some_and(|calls| calls.iter().all(|call| self.accepts(call)))
            }
            &Call::AddWall(anchor, min, max) => {
                exists(&anchor)
                    && !self.is(anchor, EntityKind::Plain)
                    && [min, max].into_iter().all(|corner| self.is_position(Position::Full(corner)))
                    && (0..3).all(|axis| min[axis] <= max[axis])
            }
            Call::RemoveWall(wall) => self.boxes.contains_key(wall),
            Call::SetAll(entities, _, values) => {
                entities.len() == values.len() && entities.iter().all(exists)
            }
            Call::Entity(entity, call) => exists(entity) && self.accepts_on_entity(*entity, call),
            Call::Session(session, call) => {
                self.sessions.contains_key(session) && self.accepts_on_session(call)
            }
            Call::Group(group, call) => {
                self.groups.contains_key(group)
                    && match call {
                        GroupCall::Remove => true,
                        GroupCall::AddViewer(entity, viewer) => exists(entity) && is_viewer(viewer),
                        GroupCall::RemoveViewer(entity) => exists(entity),
                    }
            }
        }
    }

    fn accepts_on_entity(&self, entity: Entity, call: &EntityCall) -> bool {
        use EntityCall::*;
        let kind = self.nodes[&entity].kind;
        let is_plain = kind == EntityKind::Plain;
        match *call {
            Despawn | SetTag(_) | SetMask(_) | SetAudience(_) | Remove(_) | RemoveWatcher => true,
            SetParent(parent, at) => self.may_adopt(parent, entity) && self.is_position(at),
            SetPosition(at) => kind != EntityKind::Map && self.is_position(at),
            SetRotation(rotation) => kind != EntityKind::Map && rotation.is_finite(),
            SetOrientation(quaternion) => {
                kind != EntityKind::Map
                    && self.config.protocol == 2
                    && (orientation::length(quaternion) - 1.0).abs() <= 0.01
            }
            SetPriority(_) | SetAnchored(_) | SetConcealed(_) => is_plain,
            SetSignal(signal) => is_plain && signal.is_none_or(is_signal),
            SetExtent(extent) => {
                is_plain && (0.0..=limits::EXTENT_CHUNKS as f32 * self.config.chunk_size).contains(&extent)
            }
            SetImportance(importance) => (1.0 / 16.0..=16.0).contains(&importance),
            SetOwner(owner) => owner.is_none_or(|owner| self.sessions.contains_key(&owner)),
            SetTeam(team) => team.is_none_or(|team| self.groups.contains_key(&team)),
            SetPart(is_part) => is_plain && (!is_part || self.config.protocol == 2),
            SetLinks(kind, ref targets) => {
                self.config.protocol == 2
                    && kind.index() >= COMPONENTS
                    && targets.len() <= limits::LINKS
                    && targets.iter().all(|target| self.nodes.contains_key(target))
            }
            SetBytes(kind, _) if kind.index() >= COMPONENTS => false,
            SetBytes(kind, value) => match self.kit.components[kind.index()].length {
                Some(length) => value.length == length,
                None => value.length <= limits::COMPONENT_BYTES,
            },
            SetOpaque(tile, _) => !is_plain && tile.iter().all(|index| index.unsigned_abs() <= 1 << 24),
            Force(target)
            | Unforce(target)
            | AddOverride(target)
            | RemoveOverride(target)
            | RemoveLimitedOverride(target) => self.is_target(target),
            AddLimitedOverride(target, ref kinds) => {
                let is_known = self.lists.contains(&kinds.iter().copied().collect());
                self.is_target(target) && (is_known || self.kit_grades() + self.lists.len() < limits::CLASSES)
            }
            AddWatcher(ref viewer) => is_viewer(viewer),
            Emit(emission) => self.is_emission(emission),
            EmitAt(at, signal, _, emission) => {
                !is_plain && self.is_position(at) && is_signal(signal) && self.is_emission(emission)
            }
        }
    }

    fn accepts_on_session(&self, call: &SessionCall) -> bool {
        use SessionCall::*;
        match call {
            Disconnect | Unpossess => true,
            SetBudget(budget) => {
                budget.is_none_or(|Budget { enter, new, frame_bytes, .. }| is_budget(enter, new, frame_bytes))
            }
            SetNote(note) => note.length <= limits::NOTE_BYTES,
            Possess(entity, viewer) | AddCamera(entity, viewer) => {
                self.nodes.contains_key(entity) && is_viewer(viewer)
            }
            RemoveCamera(entity) => self.nodes.contains_key(entity),
            Join(group) | Leave(group) => self.groups.contains_key(group),
            LendSecrets(borrower) | EndLoan(borrower) => self.sessions.contains_key(borrower),
        }
    }

    /// How many classes of access the weights take.
    fn kit_grades(&self) -> usize {
        let weights =
            self.kit.weights.iter().filter(|&&(_, weight, senses)| (weight, senses) != (1.0, Senses::ALL));
        // Each kind of link is the only one with its audience.
        let sort = |kind: usize| self.kit.components.get(kind).map_or(kind, |spec| spec.audience as usize);
        BTreeSet::from_iter(weights.map(|&(kind, weight, senses)| (sort(kind), weight.to_bits(), senses.0)))
            .len()
    }

    pub(crate) fn is(&self, entity: Entity, kind: EntityKind) -> bool {
        self.nodes.get(&entity).is_some_and(|node| node.kind == kind)
    }

    fn may_adopt(&self, parent: Option<Entity>, child: Entity) -> bool {
        match self.nodes[&child].kind {
            EntityKind::Map => false,
            EntityKind::Grid => parent.is_some_and(|parent| self.is(parent, EntityKind::Map)),
            EntityKind::Plain => parent.is_none_or(|parent| {
                self.nodes.contains_key(&parent) && self.lineage(parent).all(|(link, _)| link != child)
            }),
        }
    }

    fn is_position(&self, position: Position) -> bool {
        let step = self.config.position_step;
        let fits =
            |value: f32| is_length(value.abs()) && (step == 0.0 || value.abs() <= step * (1 << 30) as f32);
        self.on_game_axes(position).into_iter().all(fits)
    }

    fn is_target(&self, target: Target) -> bool {
        match target {
            Target::Session(session) => self.sessions.contains_key(&session),
            Target::Group(group) => self.groups.contains_key(&group),
            _ => true,
        }
    }

    fn is_emission(&self, emission: EmissionSpec) -> bool {
        self.is_target(emission.target)
            && emission.except.is_none_or(|session| self.sessions.contains_key(&session))
            && emission.payload.length <= limits::EVENT_BYTES
    }

    fn is_next_config(&self, next: &Config) -> bool {
        let fixed = |config: &Config| {
            (
                config.protocol,
                config.run,
                config.chunk_size,
                config.up,
                config.position_step,
                config.angle_step,
                config.first_tick,
                config.vague_senses.clone(),
                config.report_senses,
            )
        };
        let is_rate =
            |&(distance, period): &(f32, u32)| is_length(distance) && (1..=limits::PERIOD).contains(&period);
        let [a, b, c, d] = next.tier_ranges;
        let ranges = [next.priority_range, a, b, c, d];
        fixed(next) == fixed(&self.config)
            && ranges.into_iter().chain([next.margin, next.peek, next.tile_size]).all(is_length)
            && ranges.is_sorted_by(|earlier, later| earlier >= later)
            && next.tile_size > 0.0
            && next.rates.len() <= if next.protocol == 2 { limits::RATES } else { 0 }
            && next.rates.iter().all(is_rate)
            && next.rates.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1)
            && is_budget(next.enter_budget, next.new_budget, next.frame_bytes)
            && next.silence_limit >= 1
            && next.restart_cooldown >= 1
    }

    /// Makes a call that it accepts. `made` is what the engine gave back for it.
    pub fn apply(&mut self, call: &Call, made: Made) {
        let origin = Position::Full([0.0; 3]);
        match (call, made) {
            (Call::SpawnMap, Made::Entity(new)) => self.spawn(new, EntityKind::Map, None, origin),
            (&Call::SpawnGrid(map, at), Made::Entity(new)) => {
                self.spawn(new, EntityKind::Grid, Some(map), at)
            }
            (&Call::Spawn(parent, at), Made::Entity(new)) => {
                self.spawn(new, EntityKind::Plain, Some(parent), at)
            }
            (Call::SpawnInNullSpace, Made::Entity(new)) => self.spawn(new, EntityKind::Plain, None, origin),
            (Call::Connect, Made::Session(new)) => _ = self.sessions.insert(new, Default::default()),
            (Call::CreateGroup, Made::Group(new)) => _ = self.groups.insert(new, Default::default()),
            (Call::SetConfig(config), _) => self.config = Config::clone(config),
            (Call::SetPositions(..) | Call::SetRotations(..) | Call::SetPoses(..), _) => {
                one_by_one(call).iter().flatten().for_each(|call| self.apply(call, made));
            }
            (&Call::AddWall(anchor, min, max), Made::Wall(new)) => {
                _ = self.boxes.insert(new, (anchor, [min, max]))
            }
            (Call::RemoveWall(wall), _) => _ = self.boxes.remove(wall),
            (Call::SetAll(entities, component, values), _) => {
                for (&entity, value) in entities.iter().zip(values) {
                    self.node_mut(entity).components[component.kind().index()] =
                        Some(value.to_ne_bytes().into());
                }
            }
            (Call::Entity(entity, call), _) => self.apply_to_entity(*entity, call),
            (Call::Session(session, call), _) => self.apply_to_session(*session, call),
            (Call::Group(group, GroupCall::Remove), _) => {
                self.groups.remove(group);
                self.sessions.values_mut().for_each(|state| _ = state.groups.remove(group));
                self.drop_target(Target::Group(*group));
            }
            (Call::Group(group, GroupCall::AddViewer(entity, viewer)), _) => {
                self.groups.entry(*group).or_default().entry(*entity).or_default().viewer = viewer.clone();
            }
            (Call::Group(group, GroupCall::RemoveViewer(entity)), _) => {
                self.groups.entry(*group).or_default().remove(entity);
            }
            _ => unreachable!("{call:?} cannot make {made:?}"),
        }
    }

    fn apply_to_entity(&mut self, entity: Entity, call: &EntityCall) {
        use EntityCall::*;
        match *call {
            Despawn => self.despawn(entity),
            SetParent(parent, at) => {
                self.node_mut(entity).parent = parent;
                self.node_mut(entity).position = self.on_game_axes(at);
            }
            SetPosition(at) => self.node_mut(entity).position = self.on_game_axes(at),
            SetRotation(rotation) => {
                self.node_mut(entity).rotation = rotation;
                self.node_mut(entity).orientation = None;
            }
            SetOrientation(quaternion) => {
                self.node_mut(entity).orientation = Some(orientation::unit(quaternion))
            }
            SetTag(tag) => self.node_mut(entity).tag = tag,
            SetPriority(priority) => self.node_mut(entity).priority = priority,
            SetAnchored(anchored) => self.node_mut(entity).anchored = anchored,
            SetMask(mask) => self.node_mut(entity).mask = mask,
            SetSignal(signal) => self.node_mut(entity).signal = signal,
            SetExtent(extent) => self.node_mut(entity).extent = extent,
            SetConcealed(concealed) => self.node_mut(entity).concealed = concealed,
            SetImportance(importance) => self.node_mut(entity).importance = importance,
            SetOwner(owner) => self.node_mut(entity).owner = owner,
            SetTeam(team) => self.node_mut(entity).team = team,
            SetAudience(audience) => self.node_mut(entity).audience = audience,
            SetBytes(kind, value) => {
                self.node_mut(entity).components[kind.index()] = Some(value.bytes().into())
            }
            SetPart(is_part) => self.node_mut(entity).part = is_part,
            SetLinks(kind, ref targets) => _ = self.node_mut(entity).links.insert(kind, targets.clone()),
            Remove(kind) if kind.index() >= COMPONENTS => _ = self.node_mut(entity).links.remove(&kind),
            Remove(kind) => self.node_mut(entity).components[kind.index()] = None,
            SetOpaque(tile, true) => _ = self.node_mut(entity).walls.insert(tile),
            SetOpaque(tile, false) => _ = self.node_mut(entity).walls.remove(&tile),
            Force(target) => self.node_mut(entity).forced.push(target),
            Unforce(target) => self.node_mut(entity).forced.retain(|&other| other != target),
            AddOverride(target) => self.node_mut(entity).overridden.push(target),
            RemoveOverride(target) => self.node_mut(entity).overridden.retain(|&other| other != target),
            AddLimitedOverride(target, ref kinds) => {
                self.lists.insert(kinds.iter().copied().collect());
                self.node_mut(entity).limited.insert(target, kinds.iter().copied().collect());
            }
            RemoveLimitedOverride(target) => _ = self.node_mut(entity).limited.remove(&target),
            AddWatcher(ref viewer) => self.watchers.entry(entity).or_default().viewer = viewer.clone(),
            RemoveWatcher => _ = self.watchers.remove(&entity),
            Emit(emission) => self.emit(entity, emission),
            EmitAt(at, signal, mask, emission) => {
                let point = self.swap_axes(self.on_game_axes(at));
                let spot = self.on_map(entity, point).expect("an anchor is on a map");
                self.emit_at(Spot { aboard: Some(point), ..spot }, signal, mask, emission);
            }
        }
    }

    fn apply_to_session(&mut self, session: Session, call: &SessionCall) {
        use SessionCall::*;
        let state = self.session_mut(session);
        match *call {
            Disconnect => {
                self.sessions.remove(&session);
                self.sessions.values_mut().for_each(|state| _ = state.lenders.remove(&session));
                self.drop_target(Target::Session(session));
            }
            SetBudget(budget) => state.budget = budget,
            SetNote(note) => state.note = note,
            Possess(entity, ref viewer) => state.own = Some((entity, viewer.clone())),
            Unpossess => state.own = None,
            AddCamera(entity, ref viewer) => match state.cameras.iter_mut().find(|camera| camera.0 == entity)
            {
                Some(camera) => camera.1 = viewer.clone(),
                None => state.cameras.push((entity, viewer.clone())),
            },
            RemoveCamera(entity) => state.cameras.retain(|camera| camera.0 != entity),
            Join(group) => _ = state.groups.insert(group),
            Leave(group) => _ = state.groups.remove(&group),
            LendSecrets(borrower) => _ = self.session_mut(borrower).lenders.insert(session),
            EndLoan(borrower) => _ = self.session_mut(borrower).lenders.remove(&session),
        }
    }

    fn spawn(&mut self, entity: Entity, kind: EntityKind, parent: Option<Entity>, at: Position) {
        let node = Node {
            kind,
            parent,
            position: self.on_game_axes(at),
            rotation: 0.0,
            orientation: None,
            tag: 0,
            priority: false,
            anchored: false,
            mask: Mask(1),
            signal: None,
            extent: 0.0,
            concealed: false,
            part: false,
            importance: 1.0,
            owner: None,
            team: None,
            audience: Audience::Everyone,
            components: Default::default(),
            links: Default::default(),
            forced: Vec::new(),
            overridden: Vec::new(),
            limited: Default::default(),
            own_of: Vec::new(),
            walls: BTreeSet::new(),
        };
        self.nodes.insert(entity, node);
    }

    fn despawn(&mut self, root: Entity) {
        let is_below = |&entity: &Entity| self.lineage(entity).any(|(link, _)| link == root);
        for entity in Vec::from_iter(self.nodes.keys().copied().filter(is_below)) {
            self.nodes.remove(&entity);
            let lists = self.nodes.values_mut().flat_map(|node| node.links.values_mut());
            lists.for_each(|targets| targets.retain(|&target| target != entity));
            self.boxes.retain(|_, (anchor, _)| *anchor != entity);
            self.watchers.remove(&entity);
            self.groups.values_mut().for_each(|lookouts| _ = lookouts.remove(&entity));
            for state in self.sessions.values_mut() {
                state.late_own.extend(state.own.take_if(|own| own.0 == entity).map(|_| entity));
                state.cameras.retain(|camera| camera.0 != entity);
            }
        }
    }

    fn drop_target(&mut self, target: Target) {
        for node in self.nodes.values_mut() {
            node.forced.retain(|&other| other != target);
            node.overridden.retain(|&other| other != target);
            node.limited.remove(&target);
        }
    }

    fn node_mut(&mut self, entity: Entity) -> &mut Node {
        self.nodes.get_mut(&entity).expect("the entity exists")
    }
}

/// The calls on single entities that a bulk call stands for, unless its lists differ in length.
fn one_by_one(call: &Call) -> Option<Vec<Call>> {
    fn each<T: Copy>(entities: &[Entity], values: &[T], call: fn(T) -> EntityCall) -> Option<Vec<Call>> {
        let calls = entities.iter().zip(values).map(|(&entity, &value)| Call::Entity(entity, call(value)));
        (entities.len() == values.len()).then(|| calls.collect())
    }
    let move_to = |position| EntityCall::SetPosition(Position::Full(position));
    match call {
        Call::SetPositions(entities, positions) => each(entities, positions, move_to),
        Call::SetRotations(entities, rotations) => each(entities, rotations, EntityCall::SetRotation),
        Call::SetPoses(entities, positions, orientations) => Some(
            [each(entities, positions, move_to)?, each(entities, orientations, EntityCall::SetOrientation)?]
                .concat(),
        ),
        _ => None,
    }
}

fn is_length(value: f32) -> bool {
    (0.0..=limits::COORDINATE).contains(&value)
}

fn is_signal(signal: Signal) -> bool {
    Sense::all().all(|sense| is_length(signal.radius(sense)))
}

fn is_viewer(viewer: &ViewerSpec) -> bool {
    let per_sense = viewer.radii.iter().chain(&viewer.strengths).map(|&(_, value)| value);
    per_sense
        .chain(viewer.offset.map(f32::abs))
        .chain([viewer.scale])
        .chain(viewer.vertical_range.into_iter().flatten())
        .all(is_length)
}

fn is_budget(enter: u32, new: u32, frame_bytes: u32) -> bool {
    enter >= 1 && new >= 1 && (frame_bytes == 0 || frame_bytes >= 128)
}
