//! Finds the chunks in which a viewer senses other signals than before.
//!
//! Whenever a viewer or a signal moves, the kernel must run again, but most of its answers stay the same. So a subscription keeps
//! the lanes that were last sensed in it, and goes stale only if they differ.

use bumpalo::Bump;
use purview_soa::{ones, prefetch};

use super::subscriptions::Subscriptions;
use super::view::View;
use super::window::Window;
use crate::workers::List;

/// Stands for lanes that are not known, or that take more than the 56 bits below the viewer's number.
const UNKNOWN: u64 = u64::MAX;

/// Tests again the signals that a viewer may sense otherwise in this tick. `number` tells it from the other viewers that share
/// the subscriptions.
#[inline]
pub(super) fn retest<W>(view: &View<'_>, number: u8, subscriptions: &mut Subscriptions<W>, arena: &Bump) {
    view.viewer.windows.iter().for_each(|window| retest_window(view, number, window, subscriptions, arena));
}

#[inline]
fn retest_window<W>(
    view: &View<'_>,
    number: u8,
    window: &Window,
    subscriptions: &mut Subscriptions<W>,
    arena: &Bump,
) {
    let (chunks, config) = (view.scene.chunks, view.scene.config);
    let Subscriptions { pages, list, sensed, .. } = subscriptions;
    let mut tests = List::new_in(arena);
    for page in pages.iter_mut().filter(|page| page.set.key.anchor == window.anchor) {
        let due = view.viewer.signals_due(window, &chunks.lattice.pages[page.set.number as usize])
            & page.set.chunks;
        if due == 0 {
            continue;
        }
        // A filter hook is asked only once about each sensing, so that is left to the rules.
        page.stale |= if view.filter.is_some() { due } else { 0 };
        page.subscriptions(due & page.stale).for_each(|at| sensed[at] = UNKNOWN);
        tests.reserve((due & !page.stale).count_ones() as usize);
        for position in ones(due & !page.stale) {
            let at = page.subscription(1 << position);
            let chunk = chunks.get(list[at].chunk);
            prefetch(&chunk.signals);
            tests.push((at, page.set.key.cell(position), chunk));
        }
    }
    for (_, _, chunk) in &tests {
        chunk.signals.blocks.first().inspect(|block| block.prefetch());
    }
    for &(at, cell, chunk) in &tests {
        let (mut lanes, mut shift, mut overflow) = (u64::from(number) << 56, 0, 0);
        view.sense(window, cell, chunk, |_, [near, far]| {
            let (bits, width) = if config.margin > 0.0 {
                (u64::from(near) << 8 | u64::from(far), 16)
            } else {
                (far.into(), 8)
            };
            if shift + width <= 56 {
                (lanes, shift) = (lanes | bits << shift, shift + width);
            } else {
                overflow |= bits;
            }
        });
        let lanes = if overflow == 0 { lanes } else { UNKNOWN };
        if std::mem::replace(&mut sensed[at], lanes) != lanes || lanes == UNKNOWN {
            pages[list[at].page()].stale |= list[at].bit();
        }
    }
}
