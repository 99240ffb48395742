//! An entity is in view only if its ancestors in the chunk are.

use purview_soa::ones;

use super::scene::Scene;
use crate::chunks::{Chunk, word_and_bit};

/// Following one parent down the tree costs about as much as testing so many nested entities in order.
const PARENT_COST: u32 = 8;

/// The most words for which there is room to do that.
const WORDS: usize = 128;

/// Takes out of a set whatever has an ancestor in the chunk that is not in it.
#[inline(never)]
pub(super) fn hide_descendants(scene: Scene<'_>, chunk: &Chunk, set: &mut [u64]) {
    let parents = chunk.words.iter().zip(&*set).filter(|(word, _)| word.parents != 0);
    let (all, shown) = parents.fold((0, 0), |(all, shown), (word, bits)| {
        (all + word.parents.count_ones(), shown + (word.parents & bits).count_ones())
    });
    if shown == all {
        return;
    }
    if shown * PARENT_COST >= all || set.len() > WORDS {
        for (slot, parent) in chunk.nested() {
            let is_hidden = !set[parent as usize / 64] >> (parent % 64) & 1;
            set[slot as usize / 64] &= !(is_hidden << (slot % 64));
        }
        return;
    }
    // Nearly all are hidden, as by walls, so it is quicker to put back what is under the others.
    if shown == 0 {
        return chunk.words.iter().zip(set).for_each(|(word, bits)| *bits &= !word.nested);
    }
    let mut passed = [0; WORDS];
    for ((word, bits), passed) in chunk.words.iter().zip(&mut *set).zip(&mut passed) {
        *passed = std::mem::replace(bits, *bits & !word.nested);
    }
    for (at, word) in chunk.words.iter().enumerate() {
        for bit in ones(word.parents & !word.nested & passed[at]) {
            add_descendants(scene, chunk.members[at * 64 + bit].index(), &passed, set);
        }
    }
}

fn add_descendants(scene: Scene<'_>, parent: u32, passed: &[u64], set: &mut [u64]) {
    for child in scene.world.tree.children(parent) {
        let derived = scene.chunks.derived(child);
        let (at, bit) = word_and_bit(derived.address.slot);
        // Between ticks the tree may be newer than the chunks.
        if derived.parent == parent && passed[at] & bit != 0 {
            set[at] |= bit;
            add_descendants(scene, child, passed, set);
        }
    }
}
