//! What the page learns about entities and sessions.

use std::time::Duration;

use purview::{Audience, Config, Entity, Mask, Replica, Schema, Signal, Target};
use serde_json::{Value, json};

use crate::harness::{Game, options};

fn describe(game: &mut Game, entity: Entity) -> Value {
    game.ask(&format!("/api/entity?id={entity}&session={}", game.alice))
}

#[test]
fn a_hidden_entity_is_described_with_the_engines_reason() {
    let mut schema = Schema::new();
    let ghosts = schema.layer("ghosts").unwrap();
    let mut game = Game::with(Config::default(), schema, options());
    let ghost = game.spawn("ghost", [3.0, 4.0]);
    game.server.set_mask(ghost, Mask::DEFAULT | ghosts).unwrap();
    game.server.set_signal(ghost, Some(Signal::sight(9.0))).unwrap();
    game.server.add_override(ghost, Target::Everyone).unwrap();
    game.tick();

    let described = describe(&mut game, ghost);
    assert_eq!(described["name"], "ghost");
    assert_eq!(described["parents"], json!([{ "id": game.map.to_string(), "name": "map" }]));
    assert_eq!(described["mask"], json!(["default", "ghosts"]));
    assert_eq!(described["signal"][0], 9.0);
    assert_eq!(described["overriddenFor"]["first"], json!(["everyone"]));
    assert_eq!(described["holders"]["total"], 0);
    assert_eq!(described["verdict"]["state"], "hidden");
    let reason = game.server.explain(game.alice, ghost).unwrap().reason;
    assert_eq!(described["verdict"]["reason"], reason.to_string());
    assert_eq!(described["verdict"]["phrase"], json!(["the viewer lacks its layer ", "ghosts", ""]));
}

#[test]
fn the_verdict_names_the_wall_in_the_way() {
    let mut game = Game::new();
    let thief = game.spawn("thief", [8.0, 0.5]);
    game.server.set_signal(thief, Some(Signal::sight(20.0))).unwrap();
    for y in -5..5 {
        game.server.set_opaque(game.map, [4, y], true).unwrap();
    }
    game.tick();
    let verdict = &describe(&mut game, thief)["verdict"];
    assert_eq!(verdict["viewer"], game.hero.index());
    assert_eq!(verdict["wall"][0], game.map.index());
    assert_eq!(verdict["wall"][1][0], 4);
}

#[test]
fn a_stale_id_does_not_reach_the_slots_next_owner() {
    let mut game = Game::new();
    let old = game.spawn("old", [1.0, 1.0]);
    game.server.despawn(old).unwrap();
    game.tick();
    let new = game.spawn("new", [1.0, 1.0]);
    game.tick();
    assert_eq!(new.index(), old.index());
    assert_eq!(describe(&mut game, old), Value::Null);
    assert_eq!(describe(&mut game, new)["holders"]["first"][0]["name"], "Alice");
}

#[test]
fn search_finds_ids_and_tags_and_puts_whole_names_first() {
    let mut game = Game::new();
    for _ in 0..60 {
        game.spawn("Door frame", [0.0, 0.0]);
    }
    let door = game.spawn("Door", [0.0, 0.0]);
    game.server.set_tag(door, u64::MAX).unwrap();
    game.tick();

    for (text, total) in [("dOOr".to_owned(), 61), (door.to_string(), 1), (u64::MAX.to_string(), 1)] {
        let found = game.ask(&format!("/api/search?text={text}"));
        assert_eq!((&found["first"][0]["id"], &found["total"]), (&json!(door.to_string()), &json!(total)));
    }
    assert_eq!(game.ask("/api/search?text=door+frame")["first"].as_array().unwrap().len(), 50);
}

#[test]
fn a_name_arrives_as_it_is_up_to_a_length() {
    let mut game = Game::new();
    let odd = "</script>\"\\\n\u{202e}<b>";
    let (odd_one, long_one) = (game.spawn(odd, [0.0, 0.0]), game.spawn(&"é".repeat(1000), [0.0, 0.0]));
    game.tick();
    assert_eq!(describe(&mut game, odd_one)["name"], odd);
    assert_eq!(describe(&mut game, long_one)["name"], "é".repeat(120));
}

#[test]
fn the_report_accounts_for_every_byte_and_times_every_tick() {
    let mut schema = Schema::new();
    let cargo = schema.bytes_component("cargo", Audience::Everyone).unwrap();
    let mut game = Game::with(Config::default(), schema, options());
    game.tick();
    game.server.set_bytes(game.hero, cargo, &[7; 500]).unwrap();
    game.tick();

    let report = game.ask("/api/report");
    let stats = game.server.session(game.alice).unwrap().stats();
    assert_eq!(report["sessions"][0]["name"], "Alice");
    assert_eq!(report["sessions"][0]["bytes"], stats.bytes);
    assert_eq!(report["sessions"][0]["ackDelay"], 0);
    let parts = report["bytes"].as_array().unwrap();
    let bytes = |part: &Value| part["bytes"].as_f64().unwrap();
    assert_eq!(parts.iter().map(bytes).sum::<f64>(), stats.raw_bytes as f64);
    assert!(bytes(parts.iter().find(|part| part["name"] == "cargo").unwrap()) >= 500.0);
    let stages = report["stages"].as_array().unwrap();
    assert!(
        stages.len() > 1 && stages.iter().all(|stage| stage["milliseconds"].as_array().unwrap().len() == 2)
    );
}

#[test]
fn a_games_own_stages_line_up_over_the_last_300_ticks() {
    let mut game = Game::new();
    let second = Duration::from_secs(1);
    (0..400).for_each(|_| game.inspector.record([("physics", second)]));
    game.inspector.record([("saving", second), ("saving", second)]);

    let times = |before, last| [vec![before; 299], vec![last]].concat();
    let expected = json!([
        { "name": "physics", "milliseconds": times(1000.0, 0.0) },
        { "name": "saving", "milliseconds": times(0.0, 2000.0) },
    ]);
    assert_eq!(game.ask("/api/report")["stages"], expected);
}

#[test]
fn the_verdict_gives_the_period_of_a_present_entity_under_rates() {
    let mut game = Game::with(Config::open_world(), Schema::new(), options());
    let things = [1.0, 70.0, 900.0].map(|x| game.spawn("thing", [x, 0.0]));
    game.tick();
    let periods = things.map(|thing| describe(&mut game, thing)["verdict"]["period"].clone());
    assert_eq!(periods, [json!(1), json!(3), Value::Null]);
}

#[test]
fn the_report_weighs_pieces() {
    let (mut config, mut schema) = (Config::station(), Schema::new());
    config.frame_bytes = 300;
    let cargo = schema.bytes_component("cargo", Audience::Everyone).unwrap();
    let mut game = Game::with(config, schema, options());
    let wagon = game.spawn("wagon", [1.0, 1.0]);
    game.server.set_bytes(wagon, cargo, &[7; 5000]).unwrap();
    (0..3).for_each(|_| game.tick());

    let report = game.ask("/api/report");
    let pieces = report["bytes"].as_array().unwrap().iter().find(|part| part["name"] == "pieces").unwrap();
    assert!((200.0..300.0).contains(&pieces["bytes"].as_f64().unwrap()), "{report}");
}

#[test]
fn the_report_gives_a_sessions_loss_and_repeats() {
    let mut game = Game::with(Config::station(), Schema::new(), options());
    let mut replica = Replica::new(Schema::new());
    for tick in 1..100 {
        game.server
            .tick()
            .filter(|_| tick % 10 != 0)
            .for_each(|(_, frame)| _ = replica.apply(frame).unwrap());
        game.server.receive(game.alice, &replica.ack()).unwrap();
    }

    let (report, stats) = (game.ask("/api/report"), game.server.session(game.alice).unwrap().stats());
    assert!(stats.loss_per_thousand > 0 && stats.repeats > 0, "{stats:?}");
    let row = &report["sessions"][0];
    assert_eq!(
        [&report["protocol"], &row["lossPerThousand"], &row["repeats"]],
        [2, stats.loss_per_thousand, stats.repeats]
    );
}

#[test]
fn bytes_are_the_mean_of_every_tick_since_a_page_asked() {
    let mut schema = Schema::new();
    let cargo = schema.bytes_component("cargo", Audience::Everyone).unwrap();
    let mut game = Game::with(Config::default(), schema, options());
    let (target, mut lengths) = (format!("/api/report?session={}", game.alice), Vec::new());
    for tick in 0..40 {
        game.server.set_bytes(game.hero, cargo, &[tick / 10; 400]).unwrap();
        game.tick();
        game.ask(&target);
        lengths.push(game.server.session(game.alice).unwrap().stats().bytes);
    }
    let report = game.ask(&target);
    let cargo = report["bytes"].as_array().unwrap().iter().find(|part| part["name"] == "cargo").unwrap();
    assert_eq!(
        (&report["picked"]["bytes"], &cargo["bytes"]),
        (&json!(lengths.iter().sum::<usize>() / 40), &json!(40.0))
    );
}

#[test]
fn a_value_is_shown_by_its_description_or_its_type_or_else_as_bytes() {
    let mut schema = Schema::new();
    let place = schema.component::<[[f32; 1]; 2]>("place", Audience::Everyone).unwrap();
    let name = schema.typed_component::<String>("name", Audience::Everyone).unwrap();
    let pack = schema.typed_component::<Vec<Option<u32>>>("pack", Audience::Everyone).unwrap();
    let count = schema.typed_component::<u16>("count", Audience::Everyone).unwrap();
    let essay = schema.bytes_component("essay", Audience::Everyone).unwrap();
    schema.describe_typed_component(pack).unwrap();
    let mut game = Game::with(Config::default(), schema, options());
    let (server, hero) = (&mut game.server, game.hero);
    server.set(hero, place, &[[1.5], [-2.0]]).unwrap();
    server.set_typed(hero, name, &"Ada\n".into()).unwrap();
    server.set_typed(hero, pack, &vec![None, Some(700)]).unwrap();
    server.set_typed(hero, count, &700).unwrap();
    server.set_bytes(hero, essay, "é".repeat(500).as_bytes()).unwrap();
    game.tick();

    let described = describe(&mut game, hero);
    let values =
        described["components"]["first"].as_array().unwrap().iter().map(|each| each[2][0].as_str().unwrap());
    let essay = format!("\"{}…", "é".repeat(399));
    assert_eq!(Vec::from_iter(values), ["1.5, -2", r#""Ada\n""#, "[None, Some(700)]", "bc 05", &essay]);
}
