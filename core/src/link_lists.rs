//! One entity's links, as both the world and a replica keep them.

use smallvec::SmallVec;

use crate::{ComponentKind, Entity};

/// The entities that one entity links to, by kind. No list is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct LinkLists(Vec<(ComponentKind, SmallVec<[Entity; 2]>)>);

impl LinkLists {
    pub fn iter(&self) -> impl Iterator<Item = (ComponentKind, &[Entity])> {
        self.0.iter().map(|(kind, targets)| (*kind, &targets[..]))
    }

    pub fn get(&self, kind: ComponentKind) -> &[Entity] {
        self.find(kind).map_or(&[], |at| &self.0[at].1)
    }

    pub fn set(&mut self, kind: ComponentKind, targets: &[Entity]) {
        match (self.find(kind), targets) {
            (Err(_), []) => {}
            (Ok(at), []) => drop(self.0.remove(at)),
            (Ok(at), _) => self.0[at].1 = targets.into(),
            (Err(at), _) => {
                self.0.reserve_exact(1);
                self.0.insert(at, (kind, targets.into()));
            }
        }
    }

    /// Takes the entity with some index out of one list.
    pub fn remove(&mut self, kind: ComponentKind, index: u32) {
        let Ok(at) = self.find(kind) else { return };
        self.0[at].1.retain(|target| target.index() != index);
        if self.0[at].1.is_empty() {
            self.0.remove(at);
        }
    }

    fn find(&self, kind: ComponentKind) -> Result<usize, usize> {
        self.0.binary_search_by_key(&kind, |&(kind, _)| kind)
    }
}
