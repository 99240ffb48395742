//! A game as a list of steps, which can be replayed and shrunk.

use std::collections::BTreeMap;
use std::fmt;

use purview::{Config, Entity, Group, Session, Target, Wall};

use super::{Failure, Run, Success, Weather, conclude};
use crate::call::{Call, EntityCall, GroupCall, Made, SessionCall};
use crate::kit::Weight;
use crate::model::Expansion;

/// One thing that happens in a game.
#[derive(Clone, Debug)]
pub enum Step {
    /// A call on the server.
    Call(Call),
    /// A tick and its packets, whose fates follow from this seed.
    Tick(u16),
    /// A tick in whose last stage a hook panics.
    PanickingTick,
    /// A session's link changes.
    Link(Session, Weather),
    /// A client asks for a new epoch.
    RequestRestart(Session),
    /// What the expand hook does for a session from now on.
    Expand(Session, Option<Expansion>),
    /// What the filter hook vetoes from now on.
    Veto(Option<u64>),
}

/// All that is needed to play a game again.
#[derive(Clone, Debug)]
pub struct Script {
    /// The first settings.
    pub config: Config,
    /// Those of the kinds of component.
    pub weights: Vec<Weight>,
    /// Each step, with the handle that it made.
    pub steps: Vec<(Step, Made)>,
}

impl Script {
    /// Plays the game again. Steps may have been taken out, so each handle is renamed to the one made this time.
    pub fn replay(&self) -> Result<Success, Box<Failure>> {
        conclude(Run::new(self.config.clone(), &self.weights), |run| {
            let mut names = Names(BTreeMap::new());
            for (mut step, name) in self.steps.iter().cloned() {
                names.rename(&mut step);
                names.0.insert(name, run.step(step)?);
            }
            Ok(())
        })
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:?}\nweights: {:?}", self.config, self.weights)?;
        let mut tick = self.config.first_tick - 1;
        self.steps.iter().try_for_each(|step| match step {
            (Step::Call(call), Made::Nothing) => writeln!(f, "  {call:?}"),
            (Step::Call(call), made) => writeln!(f, "  {call:?} -> {made:?}"),
            (step @ (Step::Tick(_) | Step::PanickingTick), _) => {
                tick += 1;
                writeln!(f, "tick {tick}: {step:?}")
            }
            (step, _) => writeln!(f, "  {step:?}"),
        })
    }
}

impl Failure {
    /// Takes steps out, in ever shorter stretches, for as long as the game still fails.
    pub fn shrink(mut self: Box<Self>) -> Box<Self> {
        loop {
            let before = self.script.steps.len();
            let mut stretch = before;
            while stretch > 0 {
                let mut end = self.script.steps.len();
                while end > 0 {
                    let (mut shorter, start) = (self.script.clone(), end.saturating_sub(stretch));
                    shorter.steps.drain(start..end);
                    if let Err(failure) = shorter.replay() {
                        self = failure;
                    }
                    end = start.min(self.script.steps.len());
                }
                stretch /= 2;
            }
            if self.script.steps.len() == before {
                return self;
            }
        }
    }
}

/// From the handles in a script to those of this replay. One that was not made becomes a handle of nothing.
struct Names(BTreeMap<Made, Made>);

macro_rules! renamers {
    ($($method:ident: $handle:ident),*) => {$(
        fn $method(&self, handle: &mut $handle) {
            *handle = match self.0.get(&Made::$handle(*handle)) {
                Some(&Made::$handle(renamed)) => renamed,
                _ => $handle::from_bits(u64::MAX),
            };
        }
    )*};
}

impl Names {
    renamers!(entity: Entity, session: Session, group: Group, wall: Wall);

    fn target(&self, target: &mut Target) {
        match target {
            Target::Session(session) => self.session(session),
            Target::Group(group) => self.group(group),
            _ => {}
        }
    }

    fn rename(&self, step: &mut Step) {
        match step {
            Step::Call(call) => self.rename_call(call),
            Step::Link(session, _) | Step::RequestRestart(session) => self.session(session),
            Step::Expand(session, expansion) => {
                self.session(session);
                expansion.iter_mut().flat_map(|hook| &mut hook.roots).for_each(|(root, _)| self.entity(root));
            }
            Step::Tick(_) | Step::PanickingTick | Step::Veto(_) => {}
        }
    }

    fn rename_call(&self, call: &mut Call) {
        use {EntityCall::*, SessionCall::*};
        match call {
            Call::SpawnGrid(parent, _) | Call::Spawn(parent, _) | Call::AddWall(parent, ..) => {
                self.entity(parent)
            }
            Call::RemoveWall(wall) => self.wall(wall),
            Call::SetPositions(entities, _)
            | Call::SetRotations(entities, _)
            | Call::SetPoses(entities, ..)
            | Call::SetAll(entities, ..) => {
                entities.iter_mut().for_each(|entity| self.entity(entity));
            }
            Call::Entity(entity, call) => {
                self.entity(entity);
                match call {
                    SetParent(Some(parent), _) => self.entity(parent),
                    SetLinks(_, targets) => targets.iter_mut().for_each(|target| self.entity(target)),
                    SetOwner(Some(owner)) => self.session(owner),
                    SetTeam(Some(team)) => self.group(team),
                    Force(to) | Unforce(to) | AddOverride(to) | RemoveOverride(to) => self.target(to),
                    AddLimitedOverride(to, _) | RemoveLimitedOverride(to) => self.target(to),
                    Emit(emission) | EmitAt(.., emission) => {
                        self.target(&mut emission.target);
                        emission.except.iter_mut().for_each(|session| self.session(session));
                    }
                    _ => {}
                }
            }
            Call::Session(session, call) => {
                self.session(session);
                match call {
                    Possess(entity, _) | AddCamera(entity, _) | RemoveCamera(entity) => self.entity(entity),
                    Join(group) | Leave(group) => self.group(group),
                    LendSecrets(borrower) | EndLoan(borrower) => self.session(borrower),
                    _ => {}
                }
            }
            Call::Group(group, call) => {
                self.group(group);
                if let GroupCall::AddViewer(entity, _) | GroupCall::RemoveViewer(entity) = call {
                    self.entity(entity);
                }
            }
            _ => {}
        }
    }
}
