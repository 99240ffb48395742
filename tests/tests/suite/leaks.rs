//! Two worlds that differ only in what is hidden from a session send that session the same bytes.

use std::collections::BTreeSet;

use purview::{Audience, Entity, Hooks, Place, Reason, Sense, Sensing, Session, Signal, Target, Viewer};
use purview_tests::call::{Call, EntityCall, GroupCall, Made, Payload};
use purview_tests::sim::{Dice, PROFILES, Run, Script, Step, simulate_seed};

use crate::game::*;
use crate::orientation::any_orientation;

/// Why a secret is hidden.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Veil {
    Distance,
    OtherMap,
    NullSpace,
    Mask,
    Signal,
    Wall,
    Filter,
    Owner,
    Team,
    Concealment,
    Floor,
    Height,
}

const VEILS: [Veil; 12] = {
    use Veil::*;
    [Distance, OtherMap, NullSpace, Mask, Signal, Wall, Filter, Owner, Team, Concealment, Floor, Height]
};

/// A world with a public life, which the spy sees over a lossy link, and a secret one, which an insider may see.
struct World {
    game: Game,
    spy: Player,
    insider: Player,
    other_map: Entity,
    /// These exist in both worlds before any secret does, since ids are shared and would show the difference.
    public: Vec<Entity>,
    secrets: Vec<Entity>,
}

/// Somewhere on the spy's side of the wall, and at least 2 m from where the spy walks.
fn in_the_open(dice: &mut Dice) -> [f32; 2] {
    [dice.real(-12.0..10.0), dice.real(3.0..14.0)]
}

/// A value that differs from the others of its length in a byte or two, so that it can be a patch.
fn edited(length: usize, dice: &mut Dice) -> Vec<u8> {
    let mut value = Payload { seed: 1, length }.bytes();
    value[dice.below(length)] = dice.below(256) as u8;
    value
}

impl World {
    fn new(protocol: u8, dice: &mut Dice) -> Outcome<Self> {
        let mut game = Game::with(|config| {
            config.frame_bytes = dice.pick(&[0, 0, 200]);
            config.enter_budget = dice.pick(&[200, 2]);
            config.compress_above = dice.pick(&[0, 1]);
            config.position_step = dice.pick(&[0.0, 1.0 / 256.0]);
            config.detached_cap = dice.pick(&[100, 2]);
            config.margin = dice.pick(&[0.0, 0.5]);
            config.protocol = protocol;
            if protocol == 2 {
                config.angle_step = dice.pick(&[0.0, 0.01]);
                config.rates = dice.pick(&[&[][..], &[(2.0, 2), (6.0, 5)], &[(0.0, 3)]]).into();
            }
        });
        // The insider has the lower slot, so that whatever sessions share is first made for it.
        let insider = game.join_with(HERE, ghost_eyes().with_strength(Sense::SIGHT, 100.0));
        let spy = game.join_with([0.0, 0.0], Viewer::default().with_vertical_range(3.0, 3.0));
        let other_map = game.server.spawn_map()?;
        game.server.add_wall(game.map, [-99.0, -99.0, -1.0], [99.0, 99.0, -1.0])?;
        (-60..60).try_for_each(|y| game.server.set_opaque(game.map, [12, y], true))?;
        let public = Vec::from_iter((0..16).map(|_| game.put(in_the_open(dice))));
        public[..4].iter().try_for_each(|&mob| game.server.set_signal(mob, Some(Signal::sight(12.0))))?;
        game.server.add_override(public[4], Target::Everyone)?;
        for (&part, &parent) in public[13..].iter().zip(&[public[0], public[5], public[14]]) {
            game.server.set_parent(part, Some(parent), ON_IT)?;
            game.server.set_part(part, protocol == 2)?;
        }
        Ok(Self { game, spy, insider, other_map, public, secrets: Vec::new() })
    }

    fn live_in_public(&mut self, dice: &mut Dice) -> Outcome {
        let game = &mut self.game;
        game.server.set_position(self.spy.body, [dice.real(-8.0..8.0), 0.0])?;
        for _ in 0..dice.below(8) {
            let entity = dice.pick(&self.public);
            match dice.below(if game.server.config().protocol == 2 { 9 } else { 7 }) {
                8 => game.server.set_orientation(entity, any_orientation(dice))?,
                7 => game.server.set_links(entity, game.kit.target, &[dice.pick(&self.public)])?,
                6 => game.set_label(entity, &edited(dice.pick(&[40, 40, 300]), dice)),
                0 => game.server.set_position(entity, FAR)?,
                1 | 2 => game.server.set_position(entity, in_the_open(dice))?,
                3 => game.server.emit(entity, dice.pick(&game.kit.events).kind, b"in public")?,
                _ => game.set_health(entity, dice.below(4) as u32),
            }
        }
        Ok(())
    }

    fn hide_something(&mut self, veil: Veil, dice: &mut Dice) -> Outcome {
        let Self { game, insider, .. } = self;
        let secret = game.put(in_the_open(dice));
        let server = &mut game.server;
        // What a mask, an audience or a pocket hides can also be on something that the spy sees.
        if matches!(veil, Veil::Mask | Veil::Owner | Veil::Team | Veil::Concealment) && dice.one_in(2) {
            server.set_parent(secret, Some(dice.pick(&self.public[5..])), ON_IT)?;
            server.set_part(secret, server.config().protocol == 2 && dice.one_in(2))?;
        }
        match veil {
            Veil::Distance => server.set_position(secret, [dice.real(40.0..90.0), 0.0])?,
            Veil::OtherMap => server.set_parent(secret, Some(self.other_map), HERE)?,
            Veil::NullSpace => server.set_parent(secret, None, HERE)?,
            Veil::Mask => server.set_mask(secret, GHOST)?,
            Veil::Signal => server.set_signal(secret, Some(Signal::sight(dice.real(0.0..2.0))))?,
            Veil::Wall => {
                server.set_position(secret, [13.5, dice.real(-2.0..2.0)])?;
                server.set_signal(secret, Some(Signal::sight(100.0)))?;
            }
            Veil::Filter => {
                server.set_position(secret, [0.0, 3.0])?;
                server.set_signal(secret, Some(Signal::sight(100.0)))?;
            }
            Veil::Owner => {
                server.set_owner(secret, Some(insider.session))?;
                server.set_audience(secret, Audience::Owner)?;
            }
            Veil::Team => {
                let team = server.create_group()?;
                server.join(insider.session, team)?;
                server.set_team(secret, Some(team))?;
                server.set_audience(secret, Audience::Team)?;
            }
            Veil::Concealment => server.set_concealed(secret, true)?,
            Veil::Floor => {
                server.set_position(secret, [dice.real(-4.0..4.0), 3.0, -2.0])?;
                server.set_signal(secret, Some(Signal::sight(100.0)))?;
            }
            Veil::Height => server.set_position(secret, [dice.real(-4.0..4.0), 3.0, dice.real(4.0..9.0)])?,
        }
        self.secrets.push(secret);
        Ok(())
    }

    fn live_in_secret(&mut self, veil: Veil, dice: &mut Dice) -> Outcome {
        self.hide_something(veil, dice)?;
        let Self { game, insider, secrets, .. } = self;
        for _ in 0..dice.below(8) {
            let (secret, event) = (dice.pick(secrets), dice.pick(&game.kit.events).kind);
            let bytes = Payload { seed: dice.below(99) as u32, length: dice.below(200) }.bytes();
            let whisper = Place::new(game.map, [0.0, 3.0], Signal::sight(2.0));
            let ghostly = Place::new(game.map, [0.0, 3.0], Signal::sight(50.0)).with_mask(GHOST);
            let walled_off = Place::new(game.map, [13.5, 0.0], Signal::sight(50.0));
            match dice.below(if game.server.config().protocol == 2 { 16 } else { 12 }) {
                15 => game.server.set_orientation(secret, any_orientation(dice))?,
                14 => game.server.set_links(secret, game.kit.target, &[dice.pick(&self.public), secret])?,
                13 => game.server.set_links(
                    dice.pick(&self.public),
                    game.kit.friends,
                    &[dice.pick(&self.public)],
                )?,
                12 => {
                    // A public list keeps its public targets, and gains or loses some secret ones.
                    let holder = dice.pick(&self.public);
                    let mut targets = game.server.entity(holder)?.links(game.kit.target).to_vec();
                    targets.retain(|target| self.public.contains(target));
                    targets.splice(..0, vec![secret; dice.below(3)]);
                    game.server.set_links(holder, game.kit.target, &targets)?;
                }
                10 => game.server.set_importance(secret, dice.pick(&[0.1, 9.0]))?,
                11 => game.set_label(secret, &edited(40, dice)),
                0 => secrets.push(game.put_on(secret)),
                1 => game.server.set_rotation(secret, dice.real(0.0..6.0))?,
                2 => game.server.set_bytes(secret, game.kit.label, &bytes)?,
                3 => game.server.emit(secret, event, &bytes)?,
                4 => game.server.emit_at(dice.pick(&[whisper, ghostly, walled_off]), event, &bytes)?,
                5 => game.server.emit(dice.pick(&self.public), event.to(insider.session), &bytes)?,
                6 => game.server.set_bytes(dice.pick(&self.public), game.kit.orders, &bytes)?,
                7 => game.server.set(dice.pick(&self.public), game.kit.gold, &(dice.below(9) as u32))?,
                8 => game.server.force(secret, insider.session)?,
                _ => game.server.add_camera(insider.session, secret, Viewer::default())?,
            }
        }
        if dice.one_in(2) {
            let gone = game.server.despawn(dice.pick(secrets))?;
            secrets.retain(|&secret| gone.iter().all(|gone| gone.entity != secret));
        }
        Ok(())
    }
}

/// The spy's frames in the world with this public life, and with this secret one if any.
fn frames_for_the_spy(protocol: u8, public_seed: u64, secret: Option<(Veil, u64)>) -> Outcome<Vec<Vec<u8>>> {
    let mut public = Dice::seeded(public_seed);
    let mut secret = secret.map(|(veil, seed)| (veil, Dice::seeded(seed)));
    let mut world = World::new(protocol, &mut public)?;
    let (spy, mut frames) = (world.spy, Vec::new());
    for _ in 0..60 {
        world.live_in_public(&mut public)?;
        if let Some((veil, dice)) = &mut secret {
            world.live_in_secret(*veil, dice)?;
        }
        let in_the_brush = secret.as_ref().is_some_and(|&(veil, _)| veil == Veil::Filter);
        let filter = |sensing: Sensing| {
            !(in_the_brush && sensing.viewer == spy.body && world.secrets.contains(&sensing.entity))
        };
        world.game.server.tick_with(Hooks::new().filter(&filter));
        let link = public.pick(&[Link::Good, Link::Good, Link::LosesFrames, Link::LosesAcks]);
        // How the insider's link behaves is a secret too.
        let insider_link = secret
            .as_mut()
            .map_or(Link::Good, |(_, dice)| dice.pick(&[Link::Good, Link::LosesFrames, Link::LosesAcks]));
        world.game.deliver(|session| if session == spy.session { link } else { insider_link });
        frames.push(world.game.client(spy).frame.clone());
    }
    if let Some((veil, _)) = secret {
        let reasons = world
            .secrets
            .iter()
            .map(|&secret| world.game.server.explain(spy.session, secret).unwrap().reason);
        let reasons = Vec::from_iter(reasons);
        assert!(
            reasons.iter().any(|reason| is_because_of(veil, reason)),
            "{veil:?} hid nothing: {reasons:?}"
        );
    }
    Ok(frames)
}

fn is_because_of(veil: Veil, reason: &Reason) -> bool {
    matches!(
        (veil, reason),
        (Veil::Distance, Reason::OutOfSquare { .. })
            | (Veil::OtherMap, Reason::OtherMap)
            | (Veil::NullSpace, Reason::NullSpace)
            | (Veil::Mask, Reason::Masked { .. })
            | (Veil::Signal, Reason::TooFaint { .. })
            | (Veil::Wall, Reason::Wall { .. })
            | (Veil::Filter, Reason::Filtered { .. })
            | (Veil::Owner | Veil::Team, Reason::Audience { .. })
            | (Veil::Concealment, Reason::Concealed { .. })
            | (Veil::Floor, Reason::Occluded { .. })
            | (Veil::Height, Reason::OutOfVerticalRange { .. })
    )
}

#[test]
fn a_busy_secret_life_changes_no_byte_whatever_hides_it() -> Outcome {
    for (protocol, seed) in (0..12).map(|seed| (1, seed)).chain((12..36).map(|seed| (2, seed))) {
        let without_secrets = frames_for_the_spy(protocol, seed, None)?;
        for veil in VEILS {
            let with_secrets = frames_for_the_spy(protocol, seed, Some((veil, seed + 1_000)))?;
            let first_leak = without_secrets.iter().zip(&with_secrets).position(|(a, b)| a != b);
            assert_eq!(first_leak, None, "seed {seed}: what {veil:?} hides shows in the frame of this index");
        }
    }
    Ok(())
}

/// A crowd makes the lists of changes and the stretches long, so that they are read in batches and copied in runs. The
/// ghosts shift where those begin, and the other players' acks decide which updates are encoded once for all.
#[test]
fn ghosts_in_a_crowd_and_the_links_of_others_change_no_byte() -> Outcome {
    // Each with a protocol, rates and a byte budget.
    let settings = [
        (1, vec![], 0),
        (2, vec![], 0),
        (2, vec![(3.0, 2), (8.0, 4)], 0),
        (2, vec![(3.0, 2), (8.0, 4)], 600),
    ];
    let cases =
        settings.iter().flat_map(|settings| [(1, 3.0), (2, 7.0), (3, 15.0)].map(|case| (settings, case)));
    for ((protocol, rates, frame_bytes), (seed, side)) in cases {
        assert_same_bytes(|is_haunted| {
            let (mut public, mut secret) = (Dice::seeded(seed), Dice::seeded(seed + 100));
            let mut game = Game::with(|config| {
                (config.position_step, config.new_budget) = (1.0 / 256.0, 200);
                (config.protocol, config.rates, config.frame_bytes) =
                    (*protocol, rates.clone(), *frame_bytes);
            });
            let players = Vec::from_iter((0..20).map(|_| game.join([0.0, 0.0])));
            let pairs = Vec::from_iter((0..200).map(|_| [game.put(HERE), game.put(FAR)]));
            pairs.iter().try_for_each(|&[_, ghost]| game.server.set_mask(ghost, GHOST))?;
            let stir = |game: &mut Game, entity: Entity, dice: &mut Dice| {
                match dice.below(8) {
                    0 => game.set_health(entity, dice.below(99) as u32),
                    1 => game.set_label(entity, &edited(24, dice)),
                    2 => game.server.set_rotation(entity, dice.pick(&[0.0, 0.0, 1.0]))?,
                    _ => {}
                }
                let to = [dice.real(-side..side), dice.real(-side..side)];
                if dice.one_in(3) { Ok(()) } else { game.server.set_position(entity, to) }
            };
            let (spy, mut frames) = (players[0], Vec::new());
            for _ in 0..40 {
                for &[person, ghost] in &pairs {
                    stir(&mut game, person, &mut public)?;
                    if is_haunted {
                        stir(&mut game, ghost, &mut secret)?;
                    }
                }
                game.server.tick();
                let link = public.pick(&[Link::Good, Link::LosesAcks, Link::LosesAcks]);
                let others = if is_haunted { Link::LosesAcks } else { Link::Good };
                game.deliver(|session| if session == spy.session { link } else { others });
                assert!(game.is_exact(spy) || !rates.is_empty());
                frames.push(game.client(spy).frame.clone());
            }
            assert!(pairs.iter().all(|&[person, ghost]| game.sees(spy, person) && !game.sees(spy, ghost)));
            Ok(frames)
        })?;
    }
    Ok(())
}

/// What the model let a session know at each tick of a game, and the frame that it was sent.
fn watch(script: &Script, session: Session) -> Vec<(BTreeSet<Entity>, String, Vec<u8>)> {
    let (mut run, mut ticks) = (Run::new(script.config.clone(), &script.weights), Vec::new());
    for (step, _) in &script.steps {
        run.step(step.clone()).unwrap_or_else(|fault| panic!("{fault}"));
        if let (Step::Tick(_), false, Some((wanted, events))) = (step, run.is_over(), run.knowledge(session))
        {
            let (_, frame) = run.server().frames().find(|&(of, _)| of == session).unwrap();
            ticks.push((wanted.clone(), format!("{events:?}"), frame.to_vec()));
        }
    }
    ticks
}

#[test]
fn in_random_games_what_is_done_to_entities_that_a_session_never_wants_changes_no_byte() {
    let (mut compared, mut dropped) = (0, 0);
    for (profile, seed) in PROFILES.iter().flat_map(|profile| (300..302).map(move |seed| (profile, seed))) {
        let mut script = simulate_seed(profile, seed).unwrap_or_else(|report| panic!("{report}")).script;
        script.steps.truncate(400);
        let first_session =
            |(_, made): &(Step, Made)| if let Made::Session(id) = *made { Some(id) } else { None };
        let Some(session) = script.steps.iter().find_map(first_session) else { continue };
        let original = watch(&script, session);

        // Where a group viewer stands orders what is sent, even if it is hidden itself.
        let mut known = BTreeSet::from_iter(original.iter().flat_map(|(wanted, ..)| wanted).copied());
        known.extend(script.steps.iter().filter_map(|(step, _)| match step {
            Step::Call(Call::Group(_, GroupCall::AddViewer(viewer, _))) => Some(*viewer),
            _ => None,
        }));
        let before = script.steps.len();
        script.steps.retain(|(step, _)| match step {
            // These two decide which slots later spawns get.
            Step::Call(Call::Entity(_, EntityCall::Despawn | EntityCall::SetParent(..))) => true,
            Step::Call(Call::Entity(entity, _)) => known.contains(entity),
            Step::Link(other, _) | Step::RequestRestart(other) => *other == session,
            _ => true,
        });
        dropped += before - script.steps.len();

        // Without those calls something may come to light, and from then on the worlds may differ.
        let pairs = original.into_iter().zip(watch(&script, session));
        for (index, (a, b)) in pairs.take_while(|(a, b)| (&a.0, &a.1) == (&b.0, &b.1)).enumerate() {
            assert_eq!(a.2, b.2, "{} {seed}: frame {index} of {session}", profile.name);
            compared += 1;
        }
    }
    assert!(compared > 1_000 && dropped > 1_000, "{compared} frames compared, {dropped} steps dropped");
}

#[test]
fn a_frame_goes_with_its_session_and_not_to_the_next_in_its_slot() -> Outcome {
    let mut game = Game::new();
    let (leaver, stayer) = (game.join(HERE), game.join(FAR));
    game.tick();

    game.server.disconnect(leaver.session)?;
    let newcomer = game.server.connect()?;

    assert_eq!(newcomer.index(), leaver.session.index());
    assert_eq!(Vec::from_iter(game.server.frames().map(|(session, _)| session)), [stayer.session]);
    assert_eq!(game.server.frame(stayer.session)?, Some(&game.client(stayer).frame[..]));
    assert_eq!(game.server.frame(newcomer)?, None);
    assert!(game.server.frame(leaver.session).is_err());
    Ok(())
}
