//! Finds the chunks in which a viewer may sense other signals than before.
//!
//! Suppose that when the rules last ran, every signal in a chunk was at least 20 m from the edge of what the viewer senses. Then
//! the answer stands until the viewer and the signals have moved by 20 m between them. A subscription keeps what is left of that
//! distance, its *clearance*, and goes stale when it is used up.

use super::scene::Scene;
use super::subscriptions::Subscriptions;
use super::viewer::ActiveViewer;

/// Takes a little more off a clearance than rounding could leave on it.
const ROUNDING: f32 = 1.0 - 1e-6;

/// Takes this tick's moves of a viewer and of the signals round it off the clearances.
pub(super) fn spend_clearances<W>(
    scene: Scene<'_>,
    viewer: &ActiveViewer,
    subscriptions: &mut Subscriptions<W>,
) {
    let Subscriptions { pages, list, clearances, .. } = subscriptions;
    for page in pages {
        let shared = &scene.chunks.lattice.pages[page.set.number as usize];
        if shared.with_signals == 0 {
            continue;
        }
        let Some(window) = viewer.window(page.set.key.anchor) else { continue };
        let moved = if window.travel > 0.0 { shared.with_signals } else { shared.signals_moved };
        let due = moved & page.set.chunks & page.set.key.within(window.sensed);
        if due == 0 {
            continue;
        }
        let mut spent = 0;
        for (subscription, clearance) in list[page.all()].iter().zip(&mut clearances[page.all()]) {
            let position = subscription.position();
            *clearance = (*clearance - (window.travel + shared.signal_travel[position])) * ROUNDING;
            spent |= u64::from(*clearance < 0.0) << position;
        }
        page.stale |= spent & due;
    }
}
