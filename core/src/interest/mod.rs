//! Who may know what: the rules of `docs/rules.md`, and the chunks that each observer subscribes to.
//!
//! `pins` decides forces and overrides, `view` what a viewer has in view, `perception` how well, and `identity` the audiences. A session joins their
//! answers in `session::presence`.
//!
//! The rules answer for a whole chunk at a time, as a bit mask over its slots. They are asked again only for a chunk that is
//! *stale*: one that was edited, that a viewer's square has moved over, or whose signals may be sensed otherwise. Marking too
//! many costs time. Marking too few keeps an old answer, which the reference model's tests look for.

mod beam;
mod descendants;
mod groups;
mod hooks;
mod identity;
mod occluders;
mod perception;
mod pins;
mod planes;
mod radar;
mod roots;
mod scene;
mod session;
mod shared;
mod subscriptions;
mod table;
mod tiles;
mod view;
mod viewer;
mod walls;
mod window;

pub(crate) use groups::Groups;
pub(crate) use hooks::Guarded;
pub use hooks::{Expansion, Hooks, Observer, Sensing, Stage};
pub(crate) use perception::{Perceived, Perception};
pub(crate) use roots::Pinned;
pub(crate) use scene::Scene;
pub(crate) use session::{Advance, Interest};
pub use shared::Watch;
pub(crate) use subscriptions::{Departed, PageSet, Row, SubscribedPage, Subscription, Subscriptions};
pub(crate) use table::SharedViewers;
pub(crate) use view::{Filter, View};
pub(crate) use viewer::ActiveViewer;
pub(crate) use walls::Obstacle;
pub(crate) use window::Window;
