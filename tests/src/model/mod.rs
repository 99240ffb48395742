//! The reference model: `docs/rules.md` in its plainest form.
//!
//! It works everything out afresh each tick, one entity at a time, and shares no logic with the engine. Ties in the
//! rules go by slot index, so it uses the handles that the engine gave out.

mod basis;
pub mod boxes;
mod calls;
mod despawned;
mod events;
mod geometry;
mod grades;
mod orientation;
mod presence;
mod rates;
pub mod walls;
mod wants;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::successors;
use std::rc::Rc;

use purview::{
    Audience, Budget, ComponentKind, Config, Entity, EntityKind, Group, Mask, Observer, Sense, Senses,
    Session, Signal, Target, Wall,
};

use crate::call::{Payload, ViewerSpec};
use crate::kit::{COMPONENTS, Kit};
pub use events::Event;
use grades::Percept;
pub use presence::{Ack, Restart};

/// The state of a server, as the rules see it.
pub struct Model {
    pub(crate) kit: Kit,
    pub(crate) config: Config,
    /// The last tick.
    pub(crate) now: u64,
    pub(crate) nodes: BTreeMap<Entity, Node>,
    pub(crate) sessions: BTreeMap<Session, SessionState>,
    pub(crate) groups: BTreeMap<Group, BTreeMap<Entity, Lookout>>,
    pub(crate) watchers: BTreeMap<Entity, Lookout>,
    /// Each with its anchor, and its corners on the game's axes.
    pub(crate) boxes: BTreeMap<Wall, (Entity, [[f32; 3]; 2])>,
    pub(crate) script: HookScript,
    /// Set once a wall was within rounding of deciding something, after which the engine may rightly differ.
    pub(crate) in_doubt: Cell<bool>,
    emitted: Vec<events::Emitted>,
    /// Every event of the last tick, the reliable ones first.
    pub(crate) all_events: Vec<Event>,
    /// Every list of kinds that a limited override has had.
    lists: BTreeSet<BTreeSet<ComponentKind>>,
}

/// A value for each component kind that is set.
pub type Components = [Option<Rc<[u8]>>; COMPONENTS];

/// The entities that each kind of link holds, if it holds any.
pub type Links = BTreeMap<ComponentKind, Vec<Entity>>;

/// An entity.
#[derive(Clone)]
pub(crate) struct Node {
    pub kind: EntityKind,
    pub parent: Option<Entity>,
    /// On the game's axes.
    pub position: [f32; 3],
    pub rotation: f32,
    /// It counts instead of the rotation.
    pub orientation: Option<[f32; 4]>,
    pub tag: u64,
    pub priority: bool,
    pub anchored: bool,
    pub mask: Mask,
    pub signal: Option<Signal>,
    pub extent: f32,
    pub concealed: bool,
    pub part: bool,
    pub importance: f32,
    pub owner: Option<Session>,
    pub team: Option<Group>,
    pub audience: Audience,
    pub components: Components,
    pub links: Links,
    pub forced: Vec<Target>,
    pub overridden: Vec<Target>,
    pub limited: BTreeMap<Target, BTreeSet<ComponentKind>>,
    /// In a copy that an event keeps, the sessions whose own entity it was.
    pub own_of: Vec<Session>,
    pub walls: BTreeSet<[i32; 2]>,
}

/// A group viewer or a watcher.
#[derive(Default)]
pub(crate) struct Lookout {
    pub viewer: ViewerSpec,
    pub seen: BTreeSet<Entity>,
    pub seen_before: BTreeSet<Entity>,
    percepts: BTreeMap<Entity, Percept>,
}

#[derive(Default)]
pub(crate) struct SessionState {
    pub own: Option<(Entity, ViewerSpec)>,
    /// The entities that have despawned since the last tick while they were its own.
    pub late_own: Vec<Entity>,
    /// What it had vaguely after the last tick, and by which senses.
    pub last_vague: BTreeMap<Entity, purview::Senses>,
    pub cameras: Vec<(Entity, ViewerSpec)>,
    pub groups: BTreeSet<Group>,
    pub lenders: BTreeSet<Session>,
    pub budget: Option<Budget>,
    pub note: Payload,

    pub epoch: u64,
    pub opened: u64,
    pub acknowledged: Option<u64>,
    /// The last tick after which an ack showed progress, or else `opened`.
    pub progress: u64,
    /// Whether an ack has come since the last tick, and whether one has shown progress.
    pub has_ack: bool,
    pub has_progress: bool,
    /// In how many ticks acks have come without progress, since the last progress or congestion.
    pub stalled: u32,
    /// Whether the link has been congested in this epoch.
    pub was_congested: bool,
    pub repair: basis::Repair,
    /// Whether the last frame has been reported as unsent.
    pub has_unsent: bool,
    /// Whether an outage has been reported since the last tick, and for how many ticks one has been since `progress`.
    pub is_down: bool,
    pub outage: u64,
    /// What the transport says that the link carries.
    pub frame_limit: Option<u32>,
    pub asked: bool,
    pub hook_panicked: bool,
    pub inbox: VecDeque<Ack>,
    /// The tick and the counted size of each reliable event that is not acknowledged.
    pub unacknowledged: Vec<(u64, usize)>,
    /// The tick of each leave and despawn that is not acknowledged.
    pub removals: Vec<u64>,

    pub forced: BTreeSet<Entity>,
    pub wanted: BTreeSet<Entity>,
    /// Those of the wanted that are read in full, and how its viewers have each that is in view.
    in_full: BTreeSet<Entity>,
    percepts: BTreeMap<Entity, Percept>,
    pub present: BTreeSet<Entity>,
    /// The tick at which each present entity entered.
    pub entered_at: BTreeMap<Entity, u64>,
    /// The waiting entities that the session has taken note of, and when it did.
    pub noted: BTreeSet<Entity>,
    pub noted_at: u64,
    pub overdue_went_first: bool,
    /// The waiting entities that may be travelling in pieces.
    pub in_pieces: BTreeSet<Entity>,
    /// With the tick at which each left.
    pub detached: BTreeMap<Entity, u64>,
    pub last: Outcome,
}

/// What the last tick did for a session.
#[derive(Default)]
pub(crate) struct Outcome {
    pub restart: Option<Restart>,
    pub entered: usize,
    pub forgotten: usize,
    pub events: Vec<Event>,
    pub events_dropped: usize,
    /// The entities that entered free, as the new ancestors of one that was present.
    pub adopting: usize,
    /// The parts that entered past a budget.
    pub parts: usize,
    /// Whether the byte budget ended admission.
    pub out_of_bytes: bool,
    pub is_congested: bool,
    pub went_back: bool,
    pub withdrawn: usize,
    pub overdue_admitted: usize,
    /// The entities that entered free, as the sources of reliable events.
    pub speakers: usize,
    /// The events that it got from despawned sources that it never had.
    pub events_of_strangers: usize,
}

/// What the game's hooks answer.
#[derive(Default)]
pub struct HookScript {
    /// What the expand hook does for each session.
    pub expansions: BTreeMap<Session, Expansion>,
    /// Picks the sensings that the filter hook vetoes. With none there is no such hook.
    pub veto: Option<u64>,
}

/// What the expand hook does for one session.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// Each with whether its descendants are asked for.
    pub roots: Vec<(Entity, bool)>,
    /// Replaces the mask of the session's viewers.
    pub mask: Option<Mask>,
}

impl HookScript {
    /// The filter hook. It vetoes one sensing in three, and every argument has a say in which.
    pub fn allows(&self, observer: Observer, viewer: Entity, entity: Entity, sense: Sense) -> bool {
        let observer = match observer {
            Observer::Session(session) => 2 * session.index() + 1,
            Observer::Group(group) => 2 * group.index() + 2,
            _ => 0,
        };
        let key = [observer, viewer.index(), entity.index(), sense.index() as u32];
        let key = key.into_iter().fold(0, |key, part| (key << 16) ^ u64::from(part));
        self.veto.is_none_or(|salt| fastrand::Rng::with_seed(key ^ salt).u8(..3) != 0)
    }
}

/// An entity as one session's replica should hold it.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub(crate) kind: EntityKind,
    pub(crate) parent: Option<Entity>,
    pub(crate) is_part: bool,
    /// The senses that are reported, and whether it is vague.
    pub(crate) sensed: (Option<Senses>, bool),
    pub(crate) transform: Transform,
    pub(crate) components: Components,
}

/// A position, and a rotation both as an angle and as a quaternion. They travel bit for bit, so 0 and -0 differ.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transform(pub [f32; 3], pub f32, pub [f32; 4]);

impl PartialEq for Transform {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(f32::to_bits) == other.0.map(f32::to_bits)
            && self.1.to_bits() == other.1.to_bits()
            && self.2.map(f32::to_bits) == other.2.map(f32::to_bits)
    }
}

impl State {
    /// The components that it has, by the index of their kind.
    pub(crate) fn set_components(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.components.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_deref()?)))
    }
}

impl Model {
    /// An empty world.
    pub fn new(config: Config, kit: Kit) -> Self {
        Self {
            kit,
            now: config.first_tick - 1,
            config,
            nodes: BTreeMap::new(),
            sessions: BTreeMap::new(),
            groups: BTreeMap::new(),
            watchers: BTreeMap::new(),
            boxes: BTreeMap::new(),
            script: HookScript::default(),
            in_doubt: Cell::new(false),
            emitted: Vec::new(),
            all_events: Vec::new(),
            lists: BTreeSet::new(),
        }
    }

    /// The entity, then its ancestors upward.
    pub(crate) fn lineage(&self, entity: Entity) -> impl Iterator<Item = (Entity, &Node)> {
        let with_node = |entity| (entity, &self.nodes[&entity]);
        successors(Some(with_node(entity)), move |(_, node)| node.parent.map(with_node))
    }

    pub(crate) fn depth(&self, entity: Entity) -> usize {
        self.lineage(entity).count() - 1
    }

    pub(crate) fn mask(&self, entity: Entity) -> Mask {
        Mask(self.lineage(entity).fold(0, |mask, (_, node)| mask | node.mask.0))
    }

    pub(crate) fn owner(&self, entity: Entity) -> Option<Session> {
        self.lineage(entity).find_map(|(_, node)| node.owner)
    }

    pub(crate) fn team(&self, entity: Entity) -> Option<Group> {
        self.lineage(entity).find_map(|(_, node)| node.team)
    }

    /// The nearest anchor, which for an anchor is itself. None in null space.
    fn anchor(&self, entity: Entity) -> Option<Entity> {
        self.lineage(entity).find(|(_, node)| node.kind != EntityKind::Plain).map(|(anchor, _)| anchor)
    }

    /// The entity and its ancestors below the anchor: the last is the top-level one.
    fn nest(&self, entity: Entity) -> impl Iterator<Item = (Entity, &Node)> {
        self.lineage(entity).take_while(|(_, node)| node.kind == EntityKind::Plain)
    }

    /// None for anchors and in null space.
    pub(crate) fn tier(&self, entity: Entity) -> Option<usize> {
        self.anchor(entity)?;
        Some(self.nest(entity).count())
            .filter(|&level| level > 0)
            .map(|level| tier_of(&self.nodes[&entity], level))
    }

    fn includes(&self, target: Target, session: Session) -> bool {
        match target {
            Target::Session(only) => only == session,
            Target::Group(group) => self.sessions[&session].groups.contains(&group),
            _ => true,
        }
    }

    /// Whether the session is in this audience of the entity.
    fn is_in(&self, audience: Audience, entity: Entity, session: Session) -> bool {
        match audience {
            Audience::Owner => self.counts_as(self.owner(entity), session),
            Audience::Team => {
                self.team(entity).is_some_and(|team| self.includes(Target::Group(team), session))
            }
            _ => true,
        }
    }

    fn counts_as(&self, owner: Option<Session>, session: Session) -> bool {
        owner.is_some_and(|owner| owner == session || self.sessions[&session].lenders.contains(&owner))
    }

    fn admits(&self, entity: Entity, session: Session) -> bool {
        self.lineage(entity).all(|(link, node)| self.is_in(node.audience, link, session))
    }

    pub(crate) fn budget(&self, session: Session) -> Budget {
        let mut budget = Budget::default();
        budget.enter = self.config.enter_budget;
        budget.new = self.config.new_budget;
        budget.frame_bytes = self.config.frame_bytes;
        self.sessions[&session].budget.unwrap_or(budget)
    }

    /// The same, within what its link carries.
    pub(crate) fn budget_of_tick(&self, session: Session) -> Budget {
        let mut budget = self.budget(session);
        let link = self.sessions[&session]
            .frame_limit
            .filter(|_| self.config.protocol == 2)
            .map(|bytes| bytes.max(128));
        budget.frame_bytes =
            link.into_iter().chain([budget.frame_bytes]).filter(|&bytes| bytes > 0).min().unwrap_or(0);
        budget
    }

    /// For each component kind, whether the session may read it on this entity.
    pub(crate) fn readable(&self, session: Session, entity: Entity) -> [bool; COMPONENTS] {
        self.kit.components.each_ref().map(|spec| self.reads(session, entity, spec.kind))
    }

    /// The entity as the session's replica should hold it, if it is present.
    pub fn state(&self, session: Session, entity: Entity) -> State {
        let (mut state, vague_sense) = (self.true_state(entity), self.vague_sense(session, entity));
        for (value, is_read) in state.components.iter_mut().zip(self.readable(session, entity)) {
            value.take_if(|_| !is_read);
        }
        if let Some(sense) = vague_sense {
            let position =
                self.swap_axes(self.as_sensed(sense, self.swap_axes(self.nodes[&entity].position)));
            state.transform = self.as_sent(position, 0.0, None);
        }
        State { sensed: (self.senses(session, entity), vague_sense.is_some()), ..state }
    }

    /// The entity as the frames of the whole world give it.
    pub(crate) fn true_state(&self, entity: Entity) -> State {
        let node = &self.nodes[&entity];
        State {
            kind: node.kind,
            parent: node.parent,
            is_part: self.is_part(entity),
            sensed: (None, false),
            transform: self.as_sent(node.position, node.rotation, node.orientation),
            components: node.components.clone(),
        }
    }

    fn as_sent(&self, position: [f32; 3], rotation: f32, orientation: Option<[f32; 4]>) -> Transform {
        let (rotation, orientation) =
            self.both_forms(self.rounded_angle(rotation), orientation.map(|q| self.rounded_orientation(q)));
        Transform(position.map(|value| self.rounded(value)), rotation, orientation)
    }

    /// The links of a present entity that the session reads.
    pub(crate) fn links(&self, session: Session, entity: Entity) -> Links {
        let mut links = self.nodes[&entity].links.clone();
        links.retain(|&kind, targets| {
            targets.retain(|target| self.sessions[&session].present.contains(target));
            !targets.is_empty() && self.reads(session, entity, kind)
        });
        links
    }

    pub(crate) fn is_part(&self, entity: Entity) -> bool {
        let node = &self.nodes[&entity];
        node.part && node.parent.is_some_and(|parent| self.is(parent, EntityKind::Plain))
    }
}

/// `level` is 1 for a top-level entity, 2 for its children, and so on.
fn tier_of(node: &Node, level: usize) -> usize {
    match level {
        1 if node.priority => 0,
        1 if node.anchored => 1,
        1 => 2,
        2 => 3,
        _ => 4,
    }
}

fn passes(viewer: Mask, entity: Mask) -> bool {
    viewer.0 & entity.0 == entity.0
}
