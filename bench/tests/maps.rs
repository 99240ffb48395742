//! The map loader and the settings reader, on bytes.

use purview::{Config, Up};
use purview_bench::{Map, Settings, look};

const OUTPOST: &str = include_str!("maps/outpost.yml");

fn parse(text: &str) -> Map {
    Map::parse("test.yml", text.as_bytes()).unwrap()
}

fn seen_from(map: &Map, uid: u32) -> Vec<u32> {
    look(map, &Settings::default(), uid, None).unwrap().present
}

/// A map of format 3 whose entities, one to a line, start on line 3.
fn listing(entities: &[&str]) -> String {
    entities
        .iter()
        .fold("meta: {format: 3}\nentities:\n".to_owned(), |text, entity| text + "- " + entity + "\n")
}

fn child(uid: u32, parent: u32, transform: &str) -> String {
    format!("{{uid: {uid}, components: [{{parent: {parent}, {transform} type: Transform}}]}}")
}

const GRID: &str = "{uid: 1, components: [{type: MapGrid}]}";

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, start: &str) {
    let outcome =
        Map::parse("test.yml", bytes.as_ref()).and_then(|map| look(&map, &Settings::default(), 1, None));
    let message = outcome.unwrap_err().to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn a_viewer_sees_walls_farther_than_things_and_a_turned_grid_where_it_lies() {
    let map = parse(OUTPOST);
    assert_eq!((map.entity_count(), map.warnings()), (14, &[][..]));
    assert_eq!(seen_from(&map, 0), [0, 1, 2, 11, 12, 20, 21, 24, 30, 31]);
}

#[test]
fn a_map_looks_the_same_whichever_axis_is_up() {
    let (map, mut settings) = (parse(OUTPOST), Settings::default());
    settings.set("up=y").unwrap();
    assert_eq!(look(&map, &settings, 0, None).unwrap().present, seen_from(&map, 0));
}

#[test]
fn a_bom_and_crlf_make_no_difference() {
    let windows = format!("\u{feff}{}", OUTPOST.replace('\n', "\r\n"));
    assert_eq!(seen_from(&parse(&windows), 0), seen_from(&parse(OUTPOST), 0));
    assert_refused(windows.replace("4.5,0.5", "4.5"), "test.yml:73: expected a position");
}

#[test]
fn an_angle_without_a_unit_is_in_degrees() {
    let degrees = OUTPOST.replace("1.5707963267948966 rad", "90");
    assert_eq!(seen_from(&parse(&degrees), 0), seen_from(&parse(OUTPOST), 0));
}

#[test]
fn format_3_names_the_prototype_beside_the_uid_and_a_lone_grid_is_given_a_map() {
    let wall = "{type: WallSolid, uid: 3, components: [{pos: '17,0', parent: 1, type: Transform}]}";
    let map = parse(&listing(&[wall, &child(2, 1, ""), &child(4, 1, "pos: '17,0',"), GRID]));
    assert_eq!(seen_from(&map, 2), [1, 2, 3]);
}

#[test]
fn an_entity_that_is_both_map_and_grid_is_a_map() {
    let both = "{uid: 1, components: [{type: MapGrid}, {type: Map}]}";
    let grid = "{uid: 2, components: [{type: MapGrid}, {type: Transform, parent: 1}]}";
    assert_eq!(
        seen_from(&parse(&listing(&[both, grid, &child(3, 1, ""), &child(4, 2, "")])), 3),
        [1, 2, 3, 4]
    );
}

#[test]
fn orphans_share_the_supplied_map_and_other_parentless_entities_are_nowhere() {
    let text = listing(&["{uid: 1}", "{uid: 2}", "{uid: 3}"]) + "orphans: [1, 2]";
    assert_eq!(seen_from(&parse(&text), 1), [1, 2]);
}

#[test]
fn an_unknown_parent_and_a_wrong_count_are_warnings() {
    let map =
        parse(&listing(&[GRID, &child(2, 1, ""), &child(3, 77, "")]).replace("3}", "3, entityCount: 9}"));
    let warnings = Vec::from_iter(map.warnings().iter().map(ToString::to_string));
    assert!(warnings[0].starts_with("test.yml:1: `entityCount` is 9, but the file holds 3"), "{warnings:?}");
    assert_eq!(warnings[1], "test.yml:5: the parent of 3, 77, is not in the file");
    assert_eq!(seen_from(&map, 2), [1, 2]);
}

#[test]
fn a_file_that_is_no_map_is_refused_with_its_line_and_cause() {
    assert_refused("", "test.yml:1: the file is empty");
    assert_refused("- a\n- list", "test.yml:1: expected a map file");
    assert_refused("entities: []", "test.yml:1: not a map");
    assert_refused("meta:\n  format: 7\n", "test.yml:2: the file ends with no `entities`");
    assert_refused("\u{feff}meta:\n  format: 2\nentities: 1", "test.yml:2: map format 2 is not supported");
    assert_refused("meta:\n  format: 8", "test.yml:2: map format 8 is not supported");
    assert_refused(listing(&[GRID]) + "---\na: b", "test.yml:4: a second YAML document");
    assert_refused(listing(&[GRID, "{uid: 2]"]), "test.yml:4: ");
    assert_refused(b"meta:\n  name: \xff", "test.yml:2: the text is not UTF-8");
    assert_refused(listing(&[GRID]) + "\0- {uid: 2}", "test.yml:4: a NUL byte");
}

#[test]
fn a_broken_entity_is_refused_with_its_line_and_cause() {
    let refused =
        |entity: &str, cause: &str| assert_refused(listing(&[GRID, entity]), &format!("test.yml:4: {cause}"));
    refused("{components: []}", "an entity has no `uid`");
    refused("{uid: -2}", "expected a uid");
    refused("{uid: 1}", "uid 1 is already used on line 3");
    refused("{uid: 2, uid: 3}", "`uid` is given twice");
    refused("{uid: 2, components: 5}", "`components` must be a list");
    refused(
        "{a: &two 2, uid: *two}",
        "expected a uid from 0 to 2147483647, found a list, a mapping or an alias",
    );
    refused(&child(2, 2, ""), "entity 2 is its own ancestor");
    refused(&child(2, 1, "pos: 'NaN,0',"), "expected a position");
    refused(&child(2, 1, "pos: '1e30,0',"), "entity 2: ");
    refused(&child(2, 1, "rot: 1 turn,"), "expected an angle");
    refused(&child(2, 1, "anchored: \"\\e[2J\","), "expected `True` or `False`, found `\\u{1b}[2J`");
    refused(
        "{uid: 2, components: [{type: MapGrid}, {type: Transform, parent: 1}]}",
        "the parent of grid 2 is not a map",
    );
}

#[test]
fn limits_on_size_nesting_and_depth_are_named() {
    assert_refused(vec![b' '; (64 << 20) + 1], "test.yml: the file is larger than the limit of 64 MiB");
    assert_refused(
        format!("junk:\n{}", "- ".repeat(100_000)),
        "test.yml:2: nested deeper than the limit of 64",
    );
    let chain = (2..1_000).fold(listing(&[GRID]), |text, uid| text + "- " + &child(uid, uid - 1, "") + "\n");
    let last = purview::limits::DEPTH + 1;
    assert_refused(chain, &format!("test.yml:{}: entity {last}: ", last + 2));
}

#[test]
fn a_map_cut_at_any_byte_is_refused_or_warned_of_until_its_last_entity() {
    for end in 0..OUTPOST.find("- uid: 32").unwrap() {
        let outcome = Map::parse("test.yml", &OUTPOST.as_bytes()[..end]);
        assert!(outcome.map_or(true, |map| !map.warnings().is_empty()), "cut at {end}");
    }
}

fn configure(file: &str, assignments: &[&str]) -> Result<Config, String> {
    let config = Settings::parse("test.toml", file.as_bytes()).and_then(|mut settings| {
        assignments.iter().try_for_each(|assignment| settings.set(assignment))?;
        settings.apply(Config::default())
    });
    config.map_err(|error| error.to_string())
}

#[test]
fn later_settings_win_and_only_the_result_has_to_make_sense() {
    let config =
        configure("\u{feff}range = 40\r\nmargin = 1\r\n", &["priority_range=50.5", "margin = .5", "up=y"])
            .unwrap();
    assert_eq!(
        (config.tier_ranges, config.priority_range, config.margin, config.up),
        ([40.0; 4], 50.5, 0.5, Up::Y)
    );
}

#[test]
fn a_bad_setting_is_refused_with_its_place_and_cause() {
    for (file, assignments, start) in [
        (
            "margin = 1\nrnage = 2",
            &[][..],
            "test.toml:2: unknown setting `rnage`; the settings are chunk_size, ",
        ),
        ("\nmargin = ", &[], "test.toml:2: "),
        ("\n\nculling = 3", &[], "test.toml:3: `culling`: invalid type"),
        ("peek = 1\nmargin = -1\nnew_budget = 5", &[], "test.toml:2: "),
        ("margin = 1", &["chunk_size=nan", "peek=1"], "--set chunk_size=nan: "),
        ("", &["margin"], "--set margin: expected KEY=VALUE"),
    ] {
        let message = configure(file, assignments).unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_file_can_choose_the_protocol_and_one_that_does_not_keeps_the_presets() {
    let onto_preset = |file: &str| Settings::parse("test.toml", file.as_bytes())?.apply(Config::open_world());
    let config = configure("rates = [[30, 3], [75.5, 6]]\nangle_step = 0.5\nprotocol = 2", &[]).unwrap();
    assert_eq!((config.protocol, config.angle_step, config.rates), (2, 0.5, vec![(30.0, 3), (75.5, 6)]));

    assert_eq!(onto_preset("chunk_size = 32.0\nframe_bytes = 0"), Ok(Config::open_world()));
    assert_eq!(onto_preset("protocol = 2"), Ok(Config::open_world()));
    let first = onto_preset("protocol = 1").unwrap();
    assert_eq!((first.protocol, first.angle_step, first.rates.len(), first.chunk_size), (1, 0.0, 0, 32.0));
}

#[test]
fn a_random_run_yields_to_protocol_1_and_to_a_given_one() {
    let run = |assignment| {
        let mut settings = Settings::default();
        settings.set(assignment).and_then(|()| settings.randomise_run()).unwrap();
        settings.apply(Config::open_world()).unwrap().run
    };
    assert_ne!(run("margin=1"), run("margin=1"));
    assert_eq!([run("protocol=1"), run("run=7")], [0, 7]);
}
