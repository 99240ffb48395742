// The replica of `engine`. This file is included once for each engine, after `game.rs`.

pub struct Reader(engine::Replica, Kinds);

impl plain::Client for Reader {
    fn new() -> Self {
        let (schema, kinds) = schema().unwrap();
        Self(engine::Replica::new(schema), kinds)
    }

    fn apply(&mut self, frame: &[u8]) -> plain::Outcome {
        let Self(replica, kinds) = self;
        let applied = replica.apply(frame).expect("the replica reads every frame");
        let events = applied.events().map(|event| {
            let (origin, place) = match event.origin {
                engine::Origin::Entity(source) => (source, None),
                engine::Origin::Place { map, position } => (map, Some(position)),
            };
            let (_, kind) = kinds.events[event.kind.index()];
            plain::Event { kind, origin: origin.to_bits(), place, payload: event.payload.to_vec() }
        });
        let describe = |entity: engine::ReplicaEntity| {
            let pose = (entity.position(), entity.rotation());
            let state = state(entity.kind(), entity.parent(), pose, entity.components());
            (entity.id().to_bits(), (entity.tick().0, state))
        };
        plain::Outcome {
            is_stale: applied.is_stale(),
            changes: applied.changes().iter().map(|change| format!("{change:?}")).collect(),
            events: events.collect(),
            events_lost: applied.events_lost(),
            epoch: replica.epoch(),
            tick: replica.tick().expect("a frame has been applied").0,
            note: replica.note().to_vec(),
            ack: replica.ack().to_vec(),
            present: replica.present().map(describe).collect(),
            detached: replica.detached().map(describe).collect(),
        }
    }

    fn ack(&self) -> Vec<u8> {
        self.0.ack().to_vec()
    }

    fn request_restart(&mut self) {
        self.0.request_restart();
    }
}
