//! Two worlds that differ only in what a session may not read of the entities that it has send it the same bytes.
//!
//! The first world is played with no secrets, and notes what the spy reads in each tick. The second makes up all else.

use std::collections::BTreeSet;

use purview::{ComponentReason, Entity, Place, Presence, Sense, Senses, Signal, Viewer};
use purview_tests::call::Payload;
use purview_tests::sim::Dice;

use crate::game::*;
use crate::orientation::any_orientation;

const STEP: f32 = 4.0;
const SEEDS: u64 = 200;

/// What everyone may know of one character.
#[derive(Clone, Copy)]
struct Character {
    entity: Entity,
    gear: Entity,
    position: [f32; 3],
    rotation: f32,
    is_sneaking: bool,
    /// Its health and its label, each made from a seed.
    values: [Option<u32>; 2],
    /// Whether the spy had its true place when it last had it at all.
    was_exact: bool,
}

/// What the spy did not read in one tick: pairs of a character and a value, and the characters whose true place it lacked.
#[derive(Default)]
struct Unread {
    values: BTreeSet<(usize, usize)>,
    places: BTreeSet<usize>,
}

struct World {
    game: Game,
    spy: Player,
    characters: Vec<Character>,
}

impl World {
    fn new(dice: &mut Dice) -> Outcome<Self> {
        // The label and the links have a weight, and the health has none.
        let weights = [(1, 0.4, Sense::SIGHT.into()), (5, 0.5, Senses::ALL)];
        let mut game = Game::weighted(&weights, |config| {
            (config.protocol, config.vague_senses) = (2, vec![(Sense::HEARING, STEP)]);
            config.frame_bytes = dice.pick(&[0, 0, 260]);
            config.enter_budget = dice.pick(&[200, 2]);
            config.compress_above = dice.pick(&[0, 1]);
            config.position_step = dice.pick(&[0.0, 1.0 / 256.0]);
            config.margin = dice.pick(&[0.0, 0.5]);
            config.rates = dice.pick(&[&[][..], &[(2.0, 2), (6.0, 5)], &[(0.0, 3)]]).into();
            config.walls_block = dice.pick(&[&[][..], &[Sense::HEARING]]).into();
        });
        let spy = game.join_with([0.0, 0.0], Viewer::default().with_sense(Sense::HEARING, 13.0));
        (3..6).try_for_each(|x| game.server.set_opaque(game.map, [x, 4], true))?;
        let characters = Vec::from_iter((0..14).map(|_| {
            let entity = game.put(FAR);
            let (gear, position) = (game.put_on(entity), [0.0; 3]);
            Character {
                entity,
                gear,
                position,
                rotation: 0.0,
                is_sneaking: dice.one_in(2),
                values: [None; 2],
                was_exact: false,
            }
        }));
        for friend in &characters[..3] {
            game.server.add_limited_override(
                friend.entity,
                spy.session,
                dice.pick(&[&[][..], &[game.kit.label]]),
            )?;
        }
        let mut world = Self { game, spy, characters };
        world.characters.iter_mut().for_each(|character| character.position = anywhere(dice));
        Ok(world)
    }

    fn live_in_public(&mut self, dice: &mut Dice) -> Outcome {
        self.game.server.set_position(self.spy.body, [dice.real(-3.0..3.0), 0.0])?;
        for _ in 0..dice.below(10) {
            let character = &mut self.characters[dice.below(14)];
            match dice.below(8) {
                0 => character.position = anywhere(dice),
                1 => character.is_sneaking ^= true,
                2 => character.rotation = dice.real(0.0..6.0),
                3 | 4 => character.position[0] += dice.real(-2.0..2.0),
                _ => character.values[dice.below(2)] = (!dice.one_in(4)).then(|| dice.below(99) as u32),
            }
        }
        Ok(())
    }

    /// Writes every character, with secrets in place of what the spy does not read.
    fn write(&mut self, public: &mut Dice, mut secret: Option<(&Unread, &mut Dice)>) -> Outcome {
        let Game { server, kit, map, .. } = &mut self.game;
        for (number, &Character { entity, gear, mut position, rotation, is_sneaking, mut values, .. }) in
            self.characters.iter().enumerate()
        {
            let heard = Signal::default().with(Sense::HEARING, 20.0);
            server
                .set_signal(entity, Some(if is_sneaking { heard } else { heard.with(Sense::SIGHT, 16.0) }))?;
            server.set_rotation(entity, rotation)?;
            if let Some((unread, dice)) = &mut secret {
                if unread.places.contains(&number) {
                    position = within_its_step(position, dice);
                    if dice.one_in(2) {
                        server.set_orientation(entity, any_orientation(dice))?
                    } else {
                        server.set_rotation(entity, 1.0)?
                    }
                    server.emit(gear, kit.say, b"a clink")?;
                }
                for (_, value) in
                    values.iter_mut().enumerate().filter(|&(kind, _)| unread.values.contains(&(number, kind)))
                {
                    *value = dice.one_in(2).then(|| dice.below(99) as u32);
                }
            }
            server.set_position(entity, position)?;
            for ((kind, length), value) in [(kit.health.kind(), 4), (kit.label, 14)].into_iter().zip(values) {
                match value {
                    Some(seed) => server.set_bytes(
                        entity,
                        kind,
                        &Payload { seed: seed << 16 | (seed % 2), length }.bytes(),
                    )?,
                    None => server.remove_component(entity, kind)?,
                }
            }
            match public.below(30) {
                0 => server.emit(entity, public.pick(&kit.events).kind, b"a cough")?,
                1 => server.emit_at(
                    Place::new(*map, position, heard),
                    public.pick(&kit.events).kind,
                    b"a step",
                )?,
                2 => server.set_links(entity, kit.target, &[self.characters[public.below(14)].entity])?,
                _ => {}
            }
        }
        Ok(())
    }

    fn unread(&mut self) -> Outcome<Unread> {
        let (Game { server, kit, .. }, mut unread) = (&self.game, Unread::default());
        let view = server.session(self.spy.session)?;
        for (number, character) in self.characters.iter_mut().enumerate() {
            if view.presence(character.entity) == Presence::Present {
                character.was_exact = view.vague_position(character.entity).is_none();
            }
            // A re-entry may show that a place has changed since it was last known, and a party member's is never a secret.
            unread
                .places
                .extend((character.is_sneaking && !character.was_exact && number >= 3).then_some(number));
            for (value, kind) in [kit.health.kind(), kit.label].into_iter().enumerate() {
                let reason = server.explain_component(self.spy.session, character.entity, kind)?.reason;
                unread.values.extend(
                    (!reason.reads() && reason != ComponentReason::Absent).then_some((number, value)),
                );
            }
        }
        Ok(unread)
    }
}

fn anywhere(dice: &mut Dice) -> [f32; 3] {
    [dice.real(-20.0..20.0), dice.real(-14.0..14.0), dice.pick(&[0.0, 0.0, 3.0])]
}

fn within_its_step([x, y, height]: [f32; 3], dice: &mut Dice) -> [f32; 3] {
    let [x, y] = [x, y].map(|value| ((value / STEP).floor() + dice.real(0.0..0.999)) * STEP);
    [x, y, ((height / STEP).round() + dice.real(-0.499..0.499)) * STEP]
}

/// The spy's frame in each tick, and what it did not read. With `secrets`, that differs from what is public.
fn play(seed: u64, secrets: Option<&[Unread]>) -> Outcome<(Vec<Vec<u8>>, Vec<Unread>)> {
    let (mut public, mut secret) = (Dice::seeded(seed), Dice::seeded(seed + 1_000));
    let (mut world, mut story) = (World::new(&mut public)?, (Vec::new(), Vec::new()));
    for tick in 0..120 {
        world.live_in_public(&mut public)?;
        world.write(&mut public, secrets.map(|all| (&all[tick], &mut secret)))?;
        world.game.tick_over(public.pick(&[
            Link::Good,
            Link::Good,
            Link::RoundTrip(4),
            Link::LosesFrames,
            Link::LosesAcks,
        ]));
        story.0.push(world.game.client(world.spy).frame.clone());
        story.1.push(world.unread()?);
    }
    Ok(story)
}

#[test]
fn a_value_out_of_range_and_a_place_within_its_step_change_no_byte_even_as_grades_change() -> Outcome {
    let (mut values, mut places) = (0, 0);
    for seed in 0..SEEDS {
        let (frames, unread) = play(seed, None)?;
        let (with_secrets, _) = play(seed, Some(&unread))?;
        let first_leak = frames.iter().zip(&with_secrets).position(|(a, b)| a != b);
        assert_eq!(first_leak, None, "seed {seed}: a secret shows in the frame of this index");
        for [before, after] in unread.array_windows() {
            (values, places) = (
                values + (&before.values ^ &after.values).len(),
                places + (&before.places ^ &after.places).len(),
            );
        }
    }
    assert!(
        values > 5_000 && places > 1_000,
        "values and places became secret or ceased to {values} and {places} times"
    );
    Ok(())
}
