//! The questions that a page can ask, of a running server or of a replay.

use purview::{Entity, Session, Tick};

use crate::description::Description;
use crate::picture::Picture;
use crate::report::Report;
use crate::search::Search;

/// What a page is looking at.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Focus {
    pub(crate) session: Option<Session>,
    /// In a replay. `None` is wherever that is.
    pub(crate) tick: Option<Tick>,
}

pub(crate) trait Source {
    fn picture(&mut self, focus: Focus) -> Picture;

    fn report(&mut self, focus: Focus) -> Report;

    /// Each list gives up to `limit` items. `None` if the entity does not exist, and nothing else is known of it.
    fn describe(&mut self, focus: Focus, entity: Entity, limit: usize) -> Option<Description>;

    /// Offers every session and entity to a search.
    fn search(&mut self, focus: Focus, search: &mut Search);
}
