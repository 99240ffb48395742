//! Makes up a game, step by step, from the model's state and the dice.

use purview::{Audience, Entity, EntityKind, Mask, Session, Target, limits};

use super::profile::Theme;
use super::{Dice, Fault, Lane, Profile, Run, Step, Weather};
use crate::call::EntityCall::*;
use crate::call::SessionCall::*;
use crate::call::{Call, EntityCall, GroupCall, Made, Payload, Position, SessionCall};
use crate::model::Expansion;

/// The themes that give a new entity its character.
const TRAITS: &[Theme] = &[
    Theme::Tiers,
    Theme::Components,
    Theme::Masks,
    Theme::Signals,
    Theme::Audiences,
    Theme::Concealment,
    Theme::Parts,
];

pub(super) struct Director<'a> {
    pub run: &'a mut Run,
    pub profile: &'a Profile,
    pub dice: Dice<'a>,
    /// The entity that was last used.
    pub focus: Entity,
    themes: Vec<Theme>,
    /// How far things stroll in a tick, and a number that decides which do and which way.
    pub stroll: Option<(f32, u32)>,
}

pub(super) type Outcome = Result<(), Fault>;

pub(super) fn direct(run: &mut Run, profile: &Profile, mut dice: Dice) -> Outcome {
    let themes = profile.themes(&mut dice);
    let mut director =
        Director { run, profile, dice, focus: Entity::from_bits(u64::MAX), themes, stroll: None };
    director.set_the_scene()?;
    for _ in 0..profile.ticks {
        if director.dice.is_spent() || director.run.is_over() {
            break;
        }
        for _ in 0..director.dice.below(profile.pace + 1) {
            let theme = director.dice.pick(&director.themes);
            director.play(theme)?;
        }
        director.stroll()?;
        let seed = director.dice.below(1 << 16) as u16;
        director.step(Step::Tick(seed))?;
    }
    Ok(())
}

impl Director<'_> {
    fn step(&mut self, step: Step) -> Outcome {
        self.run.step(step).map(drop)
    }

    pub fn call(&mut self, call: Call) -> Outcome {
        self.step(Step::Call(call))
    }

    pub fn on_entity(&mut self, entity: Entity, call: EntityCall) -> Outcome {
        self.call(Call::Entity(entity, call))
    }

    fn on_session(&mut self, call: SessionCall) -> Outcome {
        let session = self.session();
        self.call(Call::Session(session, call))
    }

    fn set_the_scene(&mut self) -> Outcome {
        self.call(Call::CreateGroup)?;
        (0..self.profile.entities * 2 / 3).try_for_each(|_| self.spawn())?;
        (0..self.profile.sessions).try_for_each(|_| self.connect())?;
        self.profile.stress.repeat(8).into_iter().try_for_each(|theme| self.play(theme))
    }

    fn play(&mut self, theme: Theme) -> Outcome {
        match theme {
            Theme::Spawns => self.spawn_or_despawn(),
            Theme::Moves => self.move_something(),
            Theme::Strolls => {
                self.stroll = Some((self.dice.pick(&[0.003, 0.02, 0.15, 0.5]), self.dice.below(256) as u32));
                Ok(())
            }
            Theme::Parents => self.reparent(),
            Theme::Masks | Theme::Audiences | Theme::Concealment if self.dice.one_in(3) => self.unveil(),
            Theme::Components if self.dice.one_in(8) => self.set_in_bulk(),
            Theme::Patches => self.change_part_of_a_value(),
            Theme::Rates => self.change_rates_or_importance(),
            Theme::Tiers
            | Theme::Components
            | Theme::Masks
            | Theme::Signals
            | Theme::Audiences
            | Theme::Concealment
            | Theme::Parts => {
                let entity = self.plain();
                self.change_trait(entity, theme)
            }
            Theme::Walls => self.build_or_open_a_wall(),
            Theme::Boxes => self.add_or_remove_a_box(),
            Theme::Tilts => self.tilt(),
            Theme::Links => self.link(),
            Theme::Grades if self.dice.one_in(2) => self.change_a_viewer(),
            Theme::Grades => self.limit_an_override(),
            Theme::Overrides if self.dice.one_in(6) => self.limit_an_override(),
            Theme::Loans => {
                let borrower = self.session();
                let call = if self.dice.one_in(2) { LendSecrets(borrower) } else { EndLoan(borrower) };
                self.on_session(call)
            }
            Theme::Forcing | Theme::Overrides => self.force_or_override(theme),
            Theme::Hooks => self.change_a_hook(),
            Theme::Viewers => self.change_a_viewer(),
            Theme::Sessions => self.change_a_session(),
            Theme::Groups => self.change_a_group(),
            Theme::Watchers => self.change_a_watcher(),
            Theme::Events => self.emit(),
            Theme::Settings => {
                let config = self.config();
                self.call(Call::SetConfig(config))
            }
            Theme::Budgets | Theme::Bytes => self.change_a_budget(theme),
            Theme::Weather | Theme::Delays => {
                let session = self.session();
                // Long delays need time to play out.
                let odds = if self.profile.stresses(Theme::Delays) { 8 } else { 1 };
                if self.dice.one_in(odds) { self.change_the_weather(session) } else { Ok(()) }
            }
            Theme::Congestion => self.congest(),
            Theme::Restarts => {
                let session = self.session();
                if self.dice.one_in(4) { self.step(Step::RequestRestart(session)) } else { Ok(()) }
            }
        }
    }

    fn count(&self, kind: EntityKind) -> usize {
        self.run.model.nodes.values().filter(|node| node.kind == kind).count()
    }

    fn parent(&mut self) -> Entity {
        let nests = self.dice.one_in(3) != self.profile.stresses(Theme::Parents);
        if !nests || self.count(EntityKind::Plain) == 0 {
            self.anchor()
        } else {
            self.entity_of(&[EntityKind::Plain])
        }
    }

    fn spawn(&mut self) -> Outcome {
        let call = match self.dice.below(30) {
            _ if self.count(EntityKind::Map) == 0 => Call::SpawnMap,
            29 if self.count(EntityKind::Map) == 1 && self.dice.one_in(2) => Call::SpawnMap,
            28 => Call::SpawnInNullSpace,
            24.. => {
                let map = self.entity_of(&[EntityKind::Map]);
                Call::SpawnGrid(map, self.position_on(Some(map)))
            }
            _ => {
                let parent = self.parent();
                Call::Spawn(parent, self.position_on(Some(parent)))
            }
        };
        let is_plain = matches!(call, Call::Spawn(..));
        if let Made::Entity(entity) = self.run.step(Step::Call(call))? {
            self.focus = entity;
            for _ in 0..if is_plain { 6 } else { 0 } {
                let theme = self.dice.pick(&self.themes);
                if TRAITS.contains(&theme) {
                    self.change_trait(entity, theme)?;
                }
            }
        }
        Ok(())
    }

    fn spawn_or_despawn(&mut self) -> Outcome {
        let count = self.run.model.nodes.len();
        if count < self.profile.entities && (count < self.profile.entities * 2 / 3 || !self.dice.one_in(4)) {
            return self.spawn();
        }
        let entity = self.plain();
        if self.themes.contains(&Theme::Events) && self.dice.one_in(3) {
            let last_words = Emit(self.emission());
            self.on_entity(entity, last_words)?;
        }
        self.on_entity(entity, Despawn)?;
        // Most sessions get a new body, or games would soon be played blind.
        let bodiless = self.run.model.sessions.iter().filter(|(_, state)| state.own.is_none());
        for session in Vec::from_iter(bodiless.map(|(&session, _)| session)) {
            if !self.dice.one_in(3) {
                self.possess(session)?;
            }
        }
        Ok(())
    }

    fn reparent(&mut self) -> Outcome {
        let entity = self.entity();
        let node = self.run.model.nodes.get(&entity).map(|node| (node.kind, node.position));
        let parent = match node {
            _ if self.dice.one_in(25) => None,
            Some((EntityKind::Grid, _)) => Some(self.entity_of(&[EntityKind::Map])),
            _ => Some(self.parent()),
        };
        let position = match node {
            Some((_, position)) if self.dice.one_in(3) => Position::Full(position),
            _ => self.position_on(parent),
        };
        self.on_entity(entity, SetParent(parent, position))
    }

    fn change_trait(&mut self, entity: Entity, theme: Theme) -> Outcome {
        let call = match (theme, self.dice.below(6)) {
            (Theme::Tiers, 0 | 1) => SetPriority(self.dice.one_in(2)),
            (Theme::Tiers, 2) => SetAnchored(self.dice.one_in(2)),
            (Theme::Tiers, 3) => SetTag(self.dice.below(256) as u64),
            (Theme::Tiers, _) => SetExtent(self.length(&[0.0, 0.0, 1.0, 4.0, 9.5, 60.0])),
            (Theme::Masks, _) => SetMask(self.mask()),
            (Theme::Signals, roll) if roll < if self.profile.stresses(theme) { 1 } else { 3 } => {
                SetSignal(None)
            }
            (Theme::Signals, _) => SetSignal(Some(self.signal())),
            (Theme::Audiences, 0 | 1) => SetOwner((!self.dice.one_in(4)).then(|| self.session())),
            (Theme::Audiences, 2 | 3) => SetTeam((!self.dice.one_in(4)).then(|| self.group())),
            (Theme::Audiences, _) => SetAudience(self.dice.pick(&[
                Audience::Everyone,
                Audience::Everyone,
                Audience::Owner,
                Audience::Team,
            ])),
            (Theme::Parts, roll) => SetPart(roll > 0),
            (Theme::Concealment, roll) => SetConcealed(roll < 2),
            (_, 0) => Remove(self.dice.pick(&self.run.model.kit.components).kind),
            _ => {
                let spec = self.dice.pick(&self.run.model.kit.components);
                let value = match spec.length {
                    Some(length) => self.payload(&[length], length),
                    None => self.payload(&[3, 3, 0, 17, 40, 300], 5000),
                };
                SetBytes(spec.kind, value)
            }
        };
        self.on_entity(entity, call)
    }

    fn link(&mut self) -> Outcome {
        let (holder, kit) = (self.entity(), &self.run.model.kit);
        let (label, kind) = (kit.label, self.dice.pick(&[kit.target, kit.target, kit.friends]));
        let count = if self.slips() { limits::LINKS + 1 } else { self.dice.pick(&[1, 1, 1, 0, 2, 5]) };
        let targets = Vec::from_iter((0..count).map(|_| self.entity()));
        let call = match self.dice.below(40) {
            37 => SetBytes(kind, Payload::default()),
            38 => SetLinks(label, targets),
            39 => Remove(kind),
            _ => SetLinks(kind, targets),
        };
        self.on_entity(holder, call)
    }

    /// Takes back one way of hiding, or soon there would be nothing left to see.
    fn unveil(&mut self) -> Outcome {
        let cures = self.run.model.nodes.iter().filter_map(|(&entity, node)| match node {
            _ if node.mask != Mask::DEFAULT => Some((entity, SetMask(Mask::DEFAULT))),
            _ if node.audience != Audience::Everyone => Some((entity, SetAudience(Audience::Everyone))),
            _ => node.concealed.then_some((entity, SetConcealed(false))),
        });
        self.dice.choose(cures).map_or(Ok(()), |(entity, cure)| self.on_entity(entity, cure))
    }

    /// Moves everything, which is more than a byte budget has room for.
    fn stampede(&mut self) -> Outcome {
        let movable = self.run.model.nodes.iter().filter(|(_, node)| node.kind != EntityKind::Map);
        let entities = Vec::from_iter(movable.map(|(&entity, _)| entity));
        let positions = entities.iter().map(|&entity| self.near(entity, 0.3)).collect();
        self.call(Call::SetPositions(entities, positions))
    }

    /// An entity keeps to one value, but for a few bytes and now and then its length.
    fn change_part_of_a_value(&mut self) -> Outcome {
        let (entity, kit) = (self.plain(), &self.run.model.kit);
        let kind = self.dice.pick(&[kit.label, kit.label, kit.orders]);
        let length = [16, 40, 90, 300][entity.index() as usize % 4] + self.dice.pick(&[0, 0, 0, 0, 1, 9]);
        let edits = self.dice.pick(&[24, 384]);
        let seed = (self.dice.below(edits) as u32) << 16 | (entity.index() % 3);
        self.on_entity(entity, SetBytes(kind, Payload { seed, length }))
    }

    fn change_rates_or_importance(&mut self) -> Outcome {
        if self.dice.one_in(12) {
            let mut config = Box::new(self.run.model.config.clone());
            self.profile.set_rates(&mut config, &mut self.dice);
            return self.call(Call::SetConfig(config));
        }
        let (entity, importance) = (self.entity(), self.dice.pick(&[1.0, 1.0, 1.0, 0.25, 0.5, 2.0]));
        self.on_entity(entity, SetImportance(importance))
    }

    fn set_in_bulk(&mut self) -> Outcome {
        let entities = Vec::from_iter((0..self.dice.below(8)).map(|_| self.entity()));
        let count = entities.len() + usize::from(self.slips());
        let values = Vec::from_iter((0..count).map(|_| self.dice.below(3) as u32));
        let component = self.dice.pick(&[self.run.model.kit.health, self.run.model.kit.gold]);
        self.call(Call::SetAll(entities, component, values))
    }

    fn force_or_override(&mut self, theme: Theme) -> Outcome {
        let is_forcing = theme == Theme::Forcing;
        let standing = self.run.model.nodes.iter().flat_map(|(&entity, node)| {
            (if is_forcing { &node.forced } else { &node.overridden })
                .iter()
                .map(move |&target| (entity, target))
        });
        let withdraws = self.dice.below(4) < standing.clone().count() || self.dice.one_in(10);
        let standing: Option<(Entity, Target)> = self.dice.choose(standing).filter(|_| withdraws);
        let (entity, target) =
            standing.filter(|_| !self.slips()).unwrap_or_else(|| (self.entity(), self.target()));
        let call = match (is_forcing, withdraws) {
            (true, false) => Force,
            (true, true) => Unforce,
            (false, false) => AddOverride,
            (false, true) => RemoveOverride,
        };
        self.on_entity(entity, call(target))
    }

    fn limit_an_override(&mut self) -> Outcome {
        let standing = self
            .run
            .model
            .nodes
            .iter()
            .flat_map(|(&entity, node)| node.limited.keys().map(move |&target| (entity, target)));
        let is_new = self.dice.below(4) >= standing.clone().count();
        let standing = self.dice.choose(standing).filter(|_| !is_new);
        let (entity, target) = standing.unwrap_or_else(|| (self.entity(), self.target()));
        if !is_new && !self.dice.one_in(4) {
            return self.on_entity(entity, RemoveLimitedOverride(target));
        }
        let kinds = self.run.model.kit.schema.components().map(|(kind, _)| kind);
        let kinds = kinds.filter(|_| self.dice.one_in(3)).collect();
        self.on_entity(entity, AddLimitedOverride(target, kinds))
    }

    fn change_a_hook(&mut self) -> Outcome {
        let step = match self.dice.below(6) {
            0 if self.dice.one_in(6) => Step::PanickingTick,
            0 => Step::Veto(None),
            1 => Step::Veto(Some(self.dice.below(256) as u64)),
            2 | 3 => Step::Expand(self.session(), None),
            _ => {
                let roots = (0..self.dice.below(3)).map(|_| (self.entity(), self.dice.one_in(2))).collect();
                let mask = self.dice.one_in(3).then(|| self.viewer_mask());
                Step::Expand(self.session(), Some(Expansion { roots, mask }))
            }
        };
        self.step(step)
    }

    fn possess(&mut self, session: Session) -> Outcome {
        let call = Possess(self.plain(), self.viewer());
        self.call(Call::Session(session, call))
    }

    fn change_a_viewer(&mut self) -> Outcome {
        let session = self.session();
        let cameras = self.run.model.sessions.get(&session).map_or(&[][..], |state| &state.cameras);
        let (camera, is_full) = (self.dice.choose(cameras.iter()).map(|camera| camera.0), cameras.len() >= 2);
        let call = match (self.dice.below(12), camera) {
            (0..4, _) => return self.possess(session),
            (4, _) => Unpossess,
            (5, Some(camera)) => AddCamera(camera, self.viewer()),
            (6, _) => RemoveCamera(self.entity()),
            (roll, Some(camera)) if is_full || roll < 11 => RemoveCamera(camera),
            _ => AddCamera(self.entity(), self.viewer()),
        };
        self.call(Call::Session(session, call))
    }

    fn connect(&mut self) -> Outcome {
        let Made::Session(session) = self.run.step(Step::Call(Call::Connect))? else { return Ok(()) };
        self.possess(session)?;
        if self.themes.contains(&Theme::Groups) {
            let call = Join(self.group());
            self.call(Call::Session(session, call))?;
        }
        self.change_the_weather(session)
    }

    fn change_a_session(&mut self) -> Outcome {
        if self.run.model.sessions.len() < self.profile.sessions {
            return self.connect();
        }
        if self.dice.one_in(8) {
            self.on_session(Disconnect)?;
            return if self.dice.one_in(2) { self.connect() } else { Ok(()) };
        }
        let note = self.payload(&[0, 1, 4, limits::NOTE_BYTES], limits::NOTE_BYTES);
        self.on_session(SetNote(note))
    }

    fn change_a_group(&mut self) -> Outcome {
        let (group, count) = (self.group(), self.run.model.groups.len());
        let viewers = self.run.model.groups.get(&group).into_iter().flat_map(|viewers| viewers.keys());
        let (is_full, viewer) = (
            self.dice.below(2 * self.profile.sessions) < viewers.clone().count(),
            self.dice.choose(viewers).copied(),
        );
        let call = match (self.dice.below(20), viewer) {
            (roll, _) if count == 0 || (roll == 0 && count < 3) => return self.call(Call::CreateGroup),
            (1, _) => GroupCall::Remove,
            (2..7, _) => return self.on_session(Join(group)),
            (7..10, _) => return self.on_session(Leave(group)),
            (10, _) => GroupCall::RemoveViewer(self.entity()),
            (11 | 12, Some(viewer)) => GroupCall::AddViewer(viewer, self.viewer()),
            (_, Some(viewer)) if is_full => GroupCall::RemoveViewer(viewer),
            _ => GroupCall::AddViewer(self.plain(), self.viewer()),
        };
        self.call(Call::Group(group, call))
    }

    fn change_a_watcher(&mut self) -> Outcome {
        let watchers = self.run.model.watchers.keys();
        let (is_full, watcher) = (
            self.dice.below(2 * self.profile.sessions) < watchers.len(),
            self.dice.choose(watchers).copied(),
        );
        let (entity, call) = match (self.dice.below(8), watcher) {
            (0, _) => (self.entity(), RemoveWatcher),
            (1 | 2, Some(watcher)) => (watcher, AddWatcher(self.viewer())),
            (_, Some(watcher)) if is_full => (watcher, RemoveWatcher),
            _ => (self.entity(), AddWatcher(self.viewer())),
        };
        self.on_entity(entity, call)
    }

    fn emit(&mut self) -> Outcome {
        let is_at_a_place = self.dice.one_in(3);
        let entity = if is_at_a_place { self.anchor() } else { self.entity() };
        let call = match is_at_a_place {
            true => EmitAt(self.position_on(Some(entity)), self.signal(), self.mask(), self.emission()),
            false => Emit(self.emission()),
        };
        self.on_entity(entity, call)
    }

    fn change_a_budget(&mut self, theme: Theme) -> Outcome {
        if theme == Theme::Bytes && self.dice.one_in(2) {
            return self.stampede();
        }
        if theme == Theme::Bytes && !self.dice.one_in(4) {
            let (entity, importance) = (self.entity(), self.length(&[1.0, 1.0 / 16.0, 16.0, 3.0, 17.0]));
            return self.on_entity(entity, SetImportance(importance));
        }
        let frame_bytes: &[u32] =
            if self.profile.stresses(Theme::Bytes) { &[128, 160, 500, 0] } else { &[0] };
        let budget = self.dice.one_in(2).then(|| self.budget(frame_bytes));
        self.on_session(SetBudget(budget))
    }

    /// Makes an entity large or, now and then, blocks or clears a session's frames while all its acks get through.
    fn congest(&mut self) -> Outcome {
        if self.dice.one_in(8) {
            let frames = Lane { loss: self.dice.pick(&[100, 100, 90, 0]), ..Lane::default() };
            let session = self.session();
            return self.step(Step::Link(session, Weather { frames, ..Weather::default() }));
        }
        let (entity, value) = (self.plain(), self.payload(&[400, 700, 1500], 5000));
        self.on_entity(entity, SetBytes(self.run.model.kit.label, value))
    }

    fn change_the_weather(&mut self, session: Session) -> Outcome {
        let delays: &[usize] =
            if self.profile.stresses(Theme::Delays) { &[0, 5, 20, 35, 70, 100] } else { &[0, 0, 1, 3] };
        let weather = self.weather(delays);
        self.step(Step::Link(session, weather))
    }
}
