//! Works out from the rules which events a session should get, and holds a replica to that.

use crate::{
    Result, Workload,
    axes::distance,
    workload::{Emitted, shot_signal},
};
use purview::{Delivery, Entity, Event, Mask, Origin, Presence, Sense, Session, Signal, Tick, Viewer};
use std::collections::VecDeque;

/// Within this share of the edge of a sense, rounding may decide either way.
const EDGE: f32 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Arrives {
    Never,
    /// At the edge of a sense, within a step of that of a vague one, or where a wall may be in the way.
    Perhaps,
    Surely,
}

/// An event that may be in a frame.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    event: Emitted,
    arrives: Arrives,
}

impl Due {
    fn is(&self, got: &Event) -> bool {
        let Emitted { spec, origin, payload } = &self.event;
        (got.kind, got.origin, got.payload) == (spec.kind, *origin, payload)
    }
}

/// The reliable events that one client is owed, oldest first.
#[derive(Default)]
pub struct Ledger(VecDeque<(Tick, Due)>);

impl Ledger {
    /// Books the last tick's reliable events, and returns its unreliable ones.
    pub fn expect(&mut self, workload: &Workload, session: Session) -> Result<Vec<Due>> {
        let server = workload.server();
        let view = server.session(session)?;
        let viewers = Vec::from_iter(view.own().into_iter().chain(view.cameras()));
        let mut unreliable = Vec::new();
        for &event in workload.events() {
            let arrives = match event.origin {
                Origin::Entity(source) if view.own().is_some_and(|(own, _)| own == source) => Arrives::Surely,
                Origin::Entity(source) => {
                    let heard = match event.spec.weight {
                        1.0.. => Arrives::Surely,
                        weight => {
                            let source = server.entity(source)?;
                            let (mask, signal) = (source.effective_mask(), source.signal());
                            let Some((map, position)) = source.map_position() else { continue };
                            Sound { map, position, mask, signal, weight }.reaches(workload, &viewers)?
                        }
                    };
                    // A reliable event brings in a source that is wanted, whatever the budget.
                    let has_source = view.presence(source) == Presence::Present
                        || (event.spec.delivery == Delivery::Reliable
                            && heard != Arrives::Never
                            && server.explain(session, source)?.reason.shows());
                    if has_source { heard } else { Arrives::Never }
                }
                Origin::Place { map, position } => {
                    Sound { map, position, mask: Mask::DEFAULT, signal: Some(shot_signal()), weight: 1.0 }
                        .reaches(workload, &viewers)?
                }
            };
            match (arrives, event.spec.delivery) {
                (Arrives::Never, _) => {}
                (_, Delivery::Reliable) => self.0.push_back((server.last_tick(), Due { event, arrives })),
                _ => unreliable.push(Due { event, arrives }),
            }
        }
        Ok(unreliable)
    }

    /// Checks the events of the frame of `tick`, and counts them. The reliable ones must be all that are owed up to that
    /// tick, less the `lost` oldest; the others must be those that are due, in order.
    pub fn settle<'a>(
        &mut self,
        tick: Tick,
        unreliable: &[Due],
        lost: u64,
        events: impl Iterator<Item = Event<'a>>,
    ) -> Result<usize, String> {
        let owed = self.0.partition_point(|&(emitted, _)| emitted <= tick);
        let reliable = Vec::from_iter(self.0.drain(..owed).map(|(_, due)| due));
        if lost > owed as u64 {
            return Err(format!("{lost} reliable events are reported lost, but only {owed} were owed"));
        }
        let (mut events, mut count) = (events.peekable(), 0);
        // Those before the first that came were lost or never sent. At least `lost` are, and no more than `lost` of them
        // can be ones that were sure to be sent.
        let (mut first, mut sure) = (0, 0);
        while let Some(due) = reliable.get(first) {
            sure += u64::from(due.arrives == Arrives::Surely);
            if first as u64 >= lost && (sure > lost || events.peek().is_some_and(|got| due.is(got))) {
                break;
            }
            first += 1;
        }
        for due in reliable[first..].iter().chain(unreliable) {
            match events.next_if(|got| due.is(got)) {
                Some(_) => count += 1,
                None if due.arrives == Arrives::Surely => {
                    return Err(format!("expected {:?}, got {:?}", due.event, events.peek()));
                }
                None => {}
            }
        }
        events.next().map_or(Ok(count), |extra| Err(format!("got {extra:?}, which was not due")))
    }
}

/// An event that has to be sensed.
struct Sound {
    map: Entity,
    position: [f32; 3],
    mask: Mask,
    signal: Option<Signal>,
    weight: f32,
}

impl Sound {
    fn reaches(&self, workload: &Workload, viewers: &[(Entity, Viewer)]) -> Result<Arrives> {
        let (server, mut best) = (workload.server(), Arrives::Never);
        let config = server.config();
        for (entity, viewer) in viewers.iter().filter(|(_, viewer)| viewer.mask().passes(self.mask)) {
            let Some((_, eye)) = server.entity(*entity)?.map_position().filter(|&(map, _)| map == self.map)
            else {
                continue;
            };
            let distance = distance(eye, self.position);
            for sense in Sense::all() {
                let signal = self.signal.unwrap_or(Signal::sight(f32::MAX)).radius(sense);
                let reach = self.weight * viewer.radius(sense, config).min(signal);
                let walled =
                    workload.options().walls && self.signal.is_some() && config.walls_block.contains(&sense);
                // A vague sense moves it by at most half the diagonal of a step.
                let step =
                    config.vague_senses.iter().find(|vague| vague.0 == sense).map_or(0.0, |vague| vague.1);
                let doubt = reach * EDGE + step * 0.87;
                best = best.max(match distance {
                    _ if reach == 0.0 || distance > reach + doubt => Arrives::Never,
                    _ if walled || distance > reach - doubt => Arrives::Perhaps,
                    _ => Arrives::Surely,
                });
            }
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::{Arrives::*, *};
    use crate::workload::Kinds;
    use purview::{Config, Replica, Server};

    /// Whether a ledger that is owed three reliable events accepts a frame with those numbered `got`.
    fn accepts(owed: [Arrives; 3], lost: u64, got: &[u8]) -> bool {
        let (schema, Kinds { speech: spec, .. }) = Kinds::register().unwrap();
        let mut server = Server::new(Config::default(), schema.clone()).unwrap();
        let (session, own) = (server.connect().unwrap(), server.spawn_in_null_space().unwrap());
        server.possess(session, own, Viewer::default()).unwrap();
        got.iter().for_each(|&number| server.emit(own, spec.kind, &[number]).unwrap());
        let mut replica = Replica::new(schema);
        let applied = replica.apply(server.tick().next().unwrap().1).unwrap();

        let event = |number: u8| Emitted { spec, origin: Origin::Entity(own), payload: [number].into() };
        let owed = (0..).zip(owed).map(|(number, arrives)| (Tick(1), Due { event: event(number), arrives }));
        Ledger(owed.collect()).settle(Tick(1), &[], lost, applied.events()).is_ok()
    }

    #[test]
    fn exactly_the_oldest_reliable_events_may_be_lost() {
        assert!(accepts([Surely; 3], 0, &[0, 1, 2]) && accepts([Surely; 3], 1, &[1, 2]));
        for (lost, got) in
            [(0, &[1, 2][..]), (1, &[0, 1, 2]), (1, &[2]), (1, &[0, 2]), (0, &[1, 0, 2]), (4, &[])]
        {
            assert!(!accepts([Surely; 3], lost, got), "{lost} lost, and {got:?}");
        }
    }

    #[test]
    fn a_reliable_event_that_is_in_doubt_may_come_be_lost_or_stay_away() {
        let owed = [Perhaps, Surely, Surely];
        for (lost, got) in [(0, &[0, 1, 2][..]), (0, &[1, 2]), (1, &[1, 2]), (1, &[2]), (2, &[2]), (2, &[])] {
            assert!(accepts(owed, lost, got), "{lost} lost, and {got:?}");
        }
        for (lost, got) in [(0, &[2][..]), (0, &[0, 2]), (1, &[]), (1, &[0, 1, 2]), (2, &[1, 2])] {
            assert!(!accepts(owed, lost, got), "{lost} lost, and {got:?}");
        }
    }
}
