//! The present entities whose changes reach a session one by one, because they are not among the shared ops that it reads.

use purview_soa::Words;

use crate::changes::{Access, Recent};
use crate::workers::List;

#[derive(Debug, Default)]
pub(crate) struct Loose {
    /// Those that the shared ops leave out altogether.
    pub all: Words,
    /// Those of them that have changed of late, so that a tick need not look at the rest.
    pub recent: Words,
    /// Those whose secrets the session may read.
    pub confided: Words,
}

impl Loose {
    /// Catches up with this tick's recent entities.
    #[inline]
    pub fn follow(&mut self, recent: &Recent, arena: &bumpalo::Bump) {
        if recent.thinned {
            self.recent.keep_within(&recent.set);
        }
        let mut woken = List::new_in(arena);
        self.all.common(&recent.woken, &recent.woken_list, |index| woken.push(index));
        edit(&mut self.recent, &woken, |index| recent.contains(index));
    }

    /// Files some entities anew, and empties their list. `share` gives the [`Access`] bits of what the shared ops do not carry.
    pub fn refile(&mut self, refitted: &mut List<'_, u32>, recent: &Recent, share: impl Fn(u32) -> u8) {
        refitted.sort_unstable();
        refitted.dedup();
        let is_loose = |index: u32| share(index) & Access::PUBLIC.0 != 0;
        edit(&mut self.all, refitted, is_loose);
        edit(&mut self.confided, refitted, |index| share(index) & Access::SECRETS.0 != 0);
        refitted.retain(|&index| recent.contains(index));
        edit(&mut self.recent, refitted, is_loose);
        refitted.clear();
    }
}

fn edit(set: &mut Words, indices: &List<'_, u32>, member: impl Fn(u32) -> bool) {
    if indices.is_empty() {
        return;
    }
    let (arena, room) = (indices.bump(), indices.len());
    set.edit(indices, member, arena.alloc_slice_fill_default(room), arena.alloc_slice_fill_default(room));
}
