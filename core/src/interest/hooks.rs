//! The game's say within a tick.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::world::{World, pin};
use crate::{Entity, Group, Mask, Result, Sense, Session};

type Expand<'a> = dyn Fn(Session, &mut Expansion<'_>) + Sync + 'a;

/// Functions of the game's that [`Server::tick_with`](crate::Server::tick_with) calls. They may borrow the game's state.
///
/// ```
/// # use purview::*;
/// # let mut server = Server::new(Config::default(), Schema::new())?;
/// # let quest_marker = server.spawn_in_null_space()?;
/// # let on_a_quest = |_: Session| true;
/// # let in_brush = |_: Entity| false;
/// let expand = |session: Session, extra: &mut Expansion<'_>| {
///     if on_a_quest(session) {
///         extra.add(quest_marker).expect("the marker is never despawned");
///     }
/// };
/// let filter = |sensing: Sensing| sensing.sense != Sense::SIGHT || !in_brush(sensing.entity);
/// server.tick_with(Hooks::new().expand(&expand).filter(&filter));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    expand: Option<&'a Expand<'a>>,
    filter: Option<&'a (dyn Fn(Sensing) -> bool + Sync)>,
    stage: Option<&'a (dyn Fn(Stage) + Sync)>,
}

impl<'a> Hooks<'a> {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Called once for each session, in parallel, to override entities for this tick alone. They cost their number on every
    /// tick, so prefer [`add_override`](crate::Server::add_override) for what lasts.
    #[must_use]
    pub fn expand(self, hook: &'a (dyn Fn(Session, &mut Expansion<'_>) + Sync)) -> Self {
        Self { expand: Some(hook), ..self }
    }

    /// Called, in parallel, when a viewer is about to sense an entity with a signal. `false` vetoes that.
    #[must_use]
    pub fn filter(self, hook: &'a (dyn Fn(Sensing) -> bool + Sync)) -> Self {
        Self { filter: Some(hook), ..self }
    }

    /// Called on the caller's thread as each stage begins. The engine has no clock, so this is how to time it.
    #[must_use]
    pub fn stage(self, hook: &'a (dyn Fn(Stage) + Sync)) -> Self {
        Self { stage: Some(hook), ..self }
    }
}

impl fmt::Debug for Hooks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}

/// What the expand hook adds for one session in one tick.
pub struct Expansion<'a> {
    world: &'a World,
    roots: &'a mut Vec<(u32, u32)>,
    mask: Option<Mask>,
}

impl Expansion<'_> {
    /// Overrides an entity, with its ancestors.
    pub fn add(&mut self, entity: Entity) -> Result<()> {
        self.world.index(entity).map(|index| self.roots.push((index, pin::EXPANDED)))
    }

    /// Overrides an entity, with its ancestors and its descendants.
    pub fn add_subtree(&mut self, entity: Entity) -> Result<()> {
        self.world.index(entity).map(|index| self.roots.push((index, pin::EXPANDED_SUBTREE)))
    }

    /// Gives the session's own viewer and its cameras this mask.
    pub fn replace_mask(&mut self, mask: Mask) {
        self.mask = Some(mask);
    }
}

impl fmt::Debug for Expansion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Expansion").finish_non_exhaustive()
    }
}

/// What the filter hook is asked about.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sensing {
    /// Whom the viewer works for.
    pub observer: Observer,
    /// The viewer's entity.
    pub viewer: Entity,
    /// The entity with the signal.
    pub entity: Entity,
    /// The sense that reaches it.
    pub sense: Sense,
}

/// Whom a viewer works for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Observer {
    /// It is this session's own viewer, or one of its cameras.
    Session(Session),
    /// It is one of this group's viewers.
    Group(Group),
    /// It is a watcher.
    Watcher,
}

/// The stages of a tick, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// Reading the inboxes, and opening epochs.
    Acks,
    /// Finding where the written entities are.
    Chunks,
    /// Encoding the changes.
    Changes,
    /// Group viewers and watchers.
    SharedSight,
    /// Making each session's frame.
    Sessions,
    /// Tidying up.
    Finish,
}

impl Stage {
    /// Its name in snake case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Acks => "acks",
            Self::Chunks => "chunks",
            Self::Changes => "changes",
            Self::SharedSight => "shared_sight",
            Self::Sessions => "sessions",
            Self::Finish => "finish",
        }
    }
}

/// Hooks whose first panic is kept for later, so that a tick always runs to its end and leaves no table half updated.
pub(crate) struct Guarded<'a> {
    hooks: Hooks<'a>,
    /// The mutex is never locked: it only makes the payload `Sync`.
    panic: OnceLock<Mutex<Box<dyn Any + Send>>>,
}

impl<'a> Guarded<'a> {
    pub fn new(hooks: Hooks<'a>) -> Self {
        Self { hooks, panic: OnceLock::new() }
    }

    fn call<T>(&self, hook: impl FnOnce() -> T) -> Option<T> {
        if self.panic.get().is_some() {
            return None;
        }
        catch_unwind(AssertUnwindSafe(hook)).map_err(|payload| self.panic.set(Mutex::new(payload))).ok()
    }

    /// Adds a session's roots for this tick, and gives the mask that replaces its viewers'.
    #[inline]
    pub fn expand(&self, session: Session, world: &World, roots: &mut Vec<(u32, u32)>) -> Option<Mask> {
        let (hook, mut expansion) = (self.hooks.expand?, Expansion { world, roots, mask: None });
        self.call(|| hook(session, &mut expansion));
        expansion.mask
    }

    #[inline]
    pub fn filters(&self) -> bool {
        self.hooks.filter.is_some()
    }

    pub fn allows(&self, sensing: Sensing) -> bool {
        self.hooks.filter.is_none_or(|hook| self.call(|| hook(sensing)).unwrap_or(false))
    }

    pub fn begin(&self, stage: Stage) {
        self.hooks.stage.and_then(|hook| self.call(|| hook(stage)));
    }

    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.panic.into_inner().map(|payload| payload.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
