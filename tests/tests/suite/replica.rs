//! How a game reads a replica and mirrors its changes.

use crate::game::Player;
use std::collections::{BTreeMap, HashSet};
use std::hint::black_box;

use purview::{Applied, Change, Entity, Replica};

use crate::capped::capped_tests;
use crate::game::{FAR, Game, HERE, NEAR, Outcome};

capped_tests! {
    listing_the_present_does_not_visit_the_detached: 512,
}

fn listing_the_present_does_not_visit_the_detached() -> Outcome {
    let mut game = Game::with(|config| (config.enter_budget, config.new_budget) = (50_000, 50_000));
    let alice = game.join(HERE);
    (0..18).for_each(|_| _ = game.put(NEAR));
    game.tick();

    let crowd = Vec::from_iter((0..30_000).map(|_| game.put(NEAR)));
    game.tick();
    crowd.iter().try_for_each(|&entity| game.server.set_position(entity, FAR))?;
    game.tick();

    let replica = game.replica(alice);
    assert_eq!((replica.present().count(), replica.detached().count()), (20, 30_000));
    // Visiting the detached as well would take 30 billion steps, which is past the cap.
    let listed = (0..1_000_000).map(|_| black_box(&*replica).present().map(black_box).count());
    assert_eq!(listed.sum::<usize>(), 20_000_000);
    Ok(())
}

#[test]
fn values_can_be_read_while_going_through_the_changes_and_after_a_stale_frame() -> Outcome {
    let mut game = Game::new();
    let alice = game.join(HERE);
    game.tick();
    game.set_health(alice.body, 7);
    let (mut replica, health) = (game.replica(alice).clone(), game.kit.health);
    let (_, frame) = game.server.tick().next().unwrap();

    let applied = replica.apply(frame)?;
    let values = applied.scene_changes().map(|change| match change {
        Change::ComponentSet(id, _) => applied.replica().get(id)?.get(health),
        _ => None,
    });
    assert_eq!(Vec::from_iter(values), [Some(7)]);

    let again = replica.apply(frame)?;
    assert_eq!((again.is_stale(), again.scene_changes().count()), (true, 0));
    assert_eq!(again.replica().get(alice.body).unwrap().get(health), Some(7));
    Ok(())
}

/// A game's scene tree, which would destroy the children of any node that it removed.
#[derive(Default)]
struct Scene {
    parents: BTreeMap<Entity, Option<Entity>>,
    /// The nodes that have been taken out of the tree and kept.
    detached: HashSet<Entity>,
}

impl Scene {
    fn mirror(&mut self, applied: Applied) {
        for change in applied.scene_changes() {
            match change {
                Change::Entered(id) | Change::ReEntered(id) | Change::Reparented(id) => {
                    assert_eq!(self.detached.remove(&id), change == Change::ReEntered(id));
                    let parent = applied.replica().get(id).unwrap().parent();
                    assert!(parent.is_none_or(|parent| self.parents.contains_key(&parent)), "{change:?}");
                    self.parents.insert(id, parent);
                }
                Change::Left(id) | Change::Despawned(id) | Change::Forgotten(id) => {
                    assert!(
                        self.parents.values().all(|&parent| parent != Some(id)),
                        "{change:?} has children"
                    );
                    assert!(self.parents.remove(&id).is_some() || self.detached.remove(&id), "{change:?}");
                    self.detached.extend((change == Change::Left(id)).then_some(id));
                }
                _ => {}
            }
        }
        let replica = applied.replica();
        assert_eq!(self.parents, replica.present().map(|entity| (entity.id(), entity.parent())).collect());
        assert_eq!(self.detached, replica.detached().map(|entity| entity.id()).collect());
    }
}

#[test]
fn a_scene_tree_never_loses_a_child_before_its_report() -> Outcome {
    let mut game = Game::with(|config| config.detached_cap = 8);
    let alice = game.join(HERE);
    let (mut replica, mut scene) = (Replica::new(game.kit.schema.clone()), Scene::default());
    let (mut rng, mut things) = (fastrand::Rng::with_seed(1), Vec::new());
    let (mut kinds_seen, mut reordered) = (HashSet::new(), 0);

    for tick in 1..=1_000 {
        while things.len() < 40 {
            let parent = rng.choice(&things).copied().filter(|_| rng.u32(..4) > 0);
            things.push(game.server.spawn(parent.unwrap_or(game.map), NEAR)?);
        }
        let [a, b, c, d] = [(); 4].map(|()| things[rng.usize(..things.len())]);
        game.server.set_parent(a, Some(game.map), if rng.bool() { NEAR } else { FAR })?;
        if !std::iter::successors(Some(c), |&id| game.server.entity(id).ok()?.parent()).any(|id| id == b) {
            game.server.set_parent(b, Some(c), HERE)?;
        }
        let gone = game.server.despawn(d)?;
        things.retain(|&thing| gone.iter().all(|gone| gone.entity != thing));
        if tick % 100 == 0 {
            replica.request_restart();
        }

        let (_, frame) = game.server.tick().next().unwrap();
        if rng.u32(..3) > 0 {
            let applied = replica.apply(frame)?;
            scene.mirror(applied);
            let changes = Vec::from_iter(applied.scene_changes());
            assert_eq!(changes.len(), applied.changes().len());
            assert!(applied.changes().iter().all(|change| changes.contains(change)));
            kinds_seen.extend(changes.iter().map(std::mem::discriminant));
            reordered += usize::from(changes != applied.changes());
            game.server.receive(alice.session, &replica.ack())?;
        }
    }
    // All kinds of change but the two for components.
    assert_eq!(kinds_seen.len(), 7);
    assert!(reordered > 100 && replica.epoch() > 5);
    Ok(())
}

/// A replica with a present and a detached entity, components and a link.
fn furnished() -> Outcome<(Game, Player)> {
    let mut game = Game::second(|_| {});
    let (alice, wolf) = (game.join(HERE), game.put(NEAR));
    game.set_health(alice.body, 7);
    game.set_label(alice.body, &[1; 40]);
    game.server.set_links(alice.body, game.kit.target, &[game.map])?;
    game.server.set_orientation(wolf, [0.6, 0.0, 0.0, 0.8])?;
    game.tick();
    game.server.set_position(wolf, FAR)?;
    game.tick();
    Ok((game, alice))
}

#[test]
fn bytes_that_are_no_saved_replica_are_refused_and_change_nothing() -> Outcome {
    let (mut game, alice) = furnished()?;
    let saved = game.replica(alice).save();
    let mut refusal = |bytes: &[u8]| game.replica(alice).restore(bytes).unwrap_err().to_string();
    assert!(refusal(b"hello").ends_with("these bytes are something else"));
    assert!(refusal(b"PVRS\x02").ends_with("it is from a newer version of Purview"));
    (5..saved.len()).for_each(|length| assert!(refusal(&saved[..length]).contains("checksum")));
    assert_eq!(game.replica(alice).save(), saved);

    let mut refused = 0;
    for (at, flip) in (0..saved.len() - 4).flat_map(|at| [1, 4, 0x80].map(|flip| (at, flip))) {
        let (mut forged, mut replica) = (saved.clone(), game.replica(alice).clone());
        forged[at] ^= flip;
        purview_tests::forgery::reseal(&mut forged);
        if replica.restore(&forged).is_err() {
            assert_eq!(replica.save(), saved);
            refused += 1;
        }
        purview_tests::forgery::assert_is_tree(&replica);
    }
    assert!(refused > 100);
    Ok(())
}

#[test]
fn a_kind_that_the_saved_replica_lacked_stays_unread_and_its_patches_do_no_harm() -> Outcome {
    let mut game = Game::second(|_| {});
    let alice = game.join(HERE);
    *game.replica(alice) = purview::Replica::new(purview::Schema::new());
    game.set_label(alice.body, &[1; 40]);
    game.tick();

    let (saved, mut richer) = (game.replica(alice).save(), purview::Replica::new(game.kit.schema.clone()));
    richer.restore(&saved)?;
    *game.replica(alice) = richer;
    game.set_label(alice.body, &[&[1; 39][..], &[2]].concat());
    game.tick();
    assert_eq!((game.sees(alice, alice.body), game.label(alice, alice.body)), (true, None));
    Ok(())
}
