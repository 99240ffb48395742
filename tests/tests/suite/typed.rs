//! Components and events of a game's own types.

use std::collections::BTreeMap;

use purview::{
    Audience, Config, Delivery, Entity, Error, Place, Replica, Schema, Server, Session, Signal,
    TypedComponent, Viewer, limits,
};
use purview_tests::sim::Dice;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::game::Outcome;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Stance {
    Idle,
    Aiming(f32, f32),
    Hiding { behind: u16 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sheet {
    name: String,
    experience: u64,
    debt: i64,
    stance: Stance,
    mount: Option<u32>,
    skills: [f64; 22],
    level: u32,
}

/// One entity with one typed component, and a client that has it. Its index takes three bytes, as most do in a large world.
struct Pair<T> {
    server: Server,
    replica: Replica,
    session: Session,
    hero: Entity,
    component: TypedComponent<T>,
}

impl<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug> Pair<T> {
    fn new() -> Outcome<Self> {
        let mut schema = Schema::new();
        let component = schema.typed_component("value", Audience::Everyone)?;
        let mut server = Server::new(Config::station(), schema.clone())?;
        (0..5_000).try_for_each(|_| server.spawn_in_null_space().map(drop))?;
        let (hero, session) = (server.spawn_in_null_space()?, server.connect()?);
        server.possess(session, hero, Viewer::default())?;
        Ok(Self { server, replica: Replica::new(schema), session, hero, component })
    }

    fn tick(&mut self) -> Outcome<usize> {
        self.server.tick();
        let frame = self.server.frame(self.session)?.unwrap();
        self.replica.apply(frame)?;
        let length = self.server.schema().weigh(frame)?.total;
        self.server.receive(self.session, &self.replica.ack())?;
        Ok(length)
    }

    /// How many bytes a write adds to a frame.
    fn cost(&mut self, value: &T) -> Outcome<usize> {
        self.server.set_typed(self.hero, self.component, value)?;
        let length = self.tick()?;
        assert_eq!(self.read()?.as_ref(), Some(value));
        Ok(length - self.tick()?)
    }

    fn read(&self) -> purview::Result<Option<T>> {
        self.replica.get(self.hero).unwrap().decode(self.component)
    }

    /// What the client makes of some bytes.
    fn read_forged(&mut self, bytes: &[u8]) -> Outcome<purview::Result<Option<T>>> {
        self.server.set_bytes(self.hero, self.component.kind(), bytes)?;
        self.tick()?;
        Ok(self.read())
    }
}

/// A number of any width.
fn number(dice: &mut Dice) -> u64 {
    (0..4).fold(0, |number, _| number << 16 | dice.below(1 << 16) as u64) >> dice.below(64)
}

#[test]
fn one_field_of_a_large_struct_costs_at_most_20_bytes_whatever_its_value() -> Outcome {
    let (mut pair, dice) = (Pair::new()?, &mut Dice::seeded(1));
    let skills = std::array::from_fn(|_| number(dice) as f64 / 7.0);
    let mut sheet = Sheet {
        name: "Ada of the Northern Reaches".into(),
        experience: 0,
        debt: 0,
        stance: Stance::Idle,
        mount: None,
        skills,
        level: 1,
    };
    assert!(pair.cost(&sheet)? > 200);
    assert_eq!(pair.cost(&sheet.clone())?, 0);

    for _ in 0..3_000 {
        match dice.below(7) {
            0 => sheet.name = "Beatrice"[..dice.below(9)].into(),
            1 => sheet.experience = number(dice),
            2 => sheet.debt = number(dice) as i64 ^ dice.pick(&[0, -1]),
            3 => {
                sheet.stance = match dice.below(3) {
                    0 => Stance::Idle,
                    1 => Stance::Aiming(dice.real(0.0..1.0), dice.real(0.0..1.0)),
                    _ => Stance::Hiding { behind: number(dice) as u16 },
                }
            }
            4 => sheet.mount = dice.one_in(2).then(|| number(dice) as u32),
            5 => sheet.skills[dice.below(22)] = number(dice) as f64 / 7.0,
            _ => sheet.level = number(dice) as u32,
        }
        let cost = pair.cost(&sheet)?;
        assert!(cost <= 20, "{cost} bytes for {sheet:?}");
    }
    Ok(())
}

#[test]
fn one_slot_of_a_list_of_40_costs_at_most_20_bytes_and_one_more_or_less_adds_only_the_count() -> Outcome {
    for odds_of_an_item in [1, 2, 20] {
        let (mut pair, dice) = (Pair::new()?, &mut Dice::seeded(2));
        let item = |dice: &mut Dice| {
            dice.one_in(odds_of_an_item).then(|| (number(dice) as u32, number(dice) as u16))
        };
        let mut bag = ("Ada's bag".to_owned(), Vec::from_iter((0..40).map(|_| item(dice))), 7u8);
        pair.cost(&bag)?;
        for _ in 0..1_500 {
            let (slot, is_resized) = (dice.below(40), dice.one_in(8));
            match (is_resized, bag.1.len()) {
                (true, 40) => bag.1.push(item(dice)),
                (true, _) => drop(bag.1.remove(slot)),
                (false, _) => bag.1[slot] = item(dice),
            }
            let cost = pair.cost(&bag)?;
            assert!(cost <= if is_resized { 23 } else { 20 }, "{cost} bytes for slot {slot} of {bag:?}");
        }
    }
    Ok(())
}

#[test]
fn typed_events_come_from_entities_and_places_to_those_whom_they_are_for() -> Outcome {
    let mut schema = Schema::new();
    let stance = schema.typed_event::<Stance>("stance", Delivery::Reliable, 1.0)?;
    let tally = schema.typed_event::<BTreeMap<&str, u8>>("tally", Delivery::Unreliable, 1.0)?;
    let (mut server, mut replica) = (Server::new(Config::default(), schema.clone())?, Replica::new(schema));
    let (map, alice, bob) = (server.spawn_map()?, server.connect()?, server.connect()?);
    let hero = server.spawn(map, [0.0, 0.0])?;
    server.possess(alice, hero, Viewer::default())?;

    server.emit_typed(hero, stance.except(alice), &Stance::Idle)?;
    server.emit_typed(hero, stance.to(bob), &Stance::Idle)?;
    server.emit_typed(hero, stance, &Stance::Hiding { behind: 3 })?;
    server.emit_typed_at(Place::new(map, [1.0, 1.0], Signal::sight(9.0)), tally, &[("red", 2)].into())?;
    server.tick();

    let events = Vec::from_iter(replica.apply(server.frame(alice)?.unwrap())?.events());
    assert_eq!(events.len(), 2);
    assert_eq!(
        (events[0].decode(stance)?, events[0].decode(tally)?),
        (Some(Stance::Hiding { behind: 3 }), None)
    );
    assert_eq!(events[1].decode(tally)?, Some([("red", 2)].into()));
    Ok(())
}

#[test]
fn a_value_that_does_not_encode_is_refused_and_changes_nothing() -> Outcome {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Awkward {
        Text(String),
        #[serde(skip)]
        Skipped,
    }
    let mut pair = Pair::new()?;
    pair.cost(&Awkward::Text("kept".into()))?;

    let error = pair.server.set_typed(pair.hero, pair.component, &Awkward::Skipped).unwrap_err();
    assert!(matches!(error, Error::Encode { .. }) && error.to_string().contains("Awkward"), "{error}");
    let long = Awkward::Text("x".repeat(limits::COMPONENT_BYTES));
    assert!(matches!(pair.server.set_typed(pair.hero, pair.component, &long), Err(Error::Limit { .. })));

    assert_eq!(pair.server.entity(pair.hero)?.decode(pair.component)?, Some(Awkward::Text("kept".into())));
    assert_eq!(pair.cost(&Awkward::Text("kept".into()))?, 0);
    Ok(())
}

#[test]
fn bytes_of_another_type_are_an_error_at_the_reader() -> Outcome {
    let mut pair = Pair::<(String, Stance)>::new()?;
    assert_eq!(pair.read_forged(&[1, b'a', 0])?, Ok(Some(("a".into(), Stance::Idle))));
    let endless = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    for bytes in [&[][..], &[1, b'a'], &[1, 0xff, 0], &[1, b'a', 9], &[1, b'a', 0, 0], &endless] {
        let error = pair.read_forged(bytes)?.unwrap_err();
        assert!(matches!(error, Error::Decode { .. }) && error.to_string().contains("Stance"), "{error}");
    }
    Ok(())
}

#[test]
fn a_forged_value_neither_overflows_the_stack_nor_fills_the_memory() -> Outcome {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Boxed(Box<Tree>),
        Listed(u8, Vec<Tree>),
        Named { children: BTreeMap<u8, Option<Tree>> },
    }
    let mut pair = Pair::<Tree>::new()?;
    for level in [&[1][..], &[2, 0, 1], &[3, 1, 0, 1]] {
        assert!(pair.read_forged(&[level.repeat(40), vec![0]].concat())?.is_ok());
        let error = pair.read_forged(&level.repeat(200_000))?.unwrap_err();
        assert_eq!(error.to_string(), "too many levels in a typed value: the limit is 128");
    }

    // Each of these zeros stands for an option of 8 KiB.
    let mut pair = Pair::<Vec<Option<[[u64; 32]; 32]>>>::new()?;
    let error = pair.read_forged(&[&[0xa0, 0x8d, 0x06][..], &[0; 100_000]].concat())?.unwrap_err();
    assert!(matches!(error, Error::Limit { limit: limits::VALUE_BYTES, .. }), "{error}");
    Ok(())
}
