//! The `purview` command, run as a user runs it.

use serde_json::{Value, json};
use std::process::Command;

const OUTPOST: &str = "tests/maps/outpost.yml";
const SMALL: &str = "--entities 600 --clients 8 --ticks 20";

/// The exit status, standard output and standard error.
fn purview(args: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purview"));
    let output = command.args(args.split(' ')).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

#[track_caller]
fn report(args: &str) -> Value {
    let (status, out, err) = purview(&format!("{args} --json"));
    assert_eq!((status, err.as_str()), (0, ""), "{args}");
    serde_json::from_str(&out).unwrap()
}

#[track_caller]
fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap_or_else(|| panic!("no number for {key} in {report}"))
}

#[test]
fn every_workload_verifies_over_a_bad_link() {
    for world in purview_bench::World::BUILT_IN {
        let report = report(&format!("sim {} {SMALL} --verify --loss 0.2", world.name()));
        assert_eq!(
            [&report["entities"], &report["clients"], &report["ticks"], &report["mismatches"]],
            [600, 8, 20, 0]
        );
        assert!((700.0..8.0 * 140.0).contains(&number(&report, "verified_frames")), "{report}");
        let has_events = ["frontier", "station"].contains(&world.name());
        assert_eq!(number(&report, "events_delivered") > 0.0, has_events);
        assert_eq!(number(&report, "verified_events") > 0.0, has_events);
    }
}

#[test]
fn every_workload_verifies_under_protocol_2_with_rates_over_a_bad_link() {
    for world in purview_bench::World::BUILT_IN {
        let settings =
            "--set protocol=2 --set angle_step=0.01 --set chunk_size=4 --set rates=[[0.5,3],[8,7]]";
        let report = report(&format!("sim {} {SMALL} --verify --loss 0.2 {settings}", world.name()));
        assert_eq!([&report["protocol"], &report["mismatches"]], [2, 0]);
        assert!(number(&report, "verified_frames") > 600.0, "{report}");
        assert!(
            number(&report, "slowed_by_rates") > 0.0 && number(&report, "repeats_per_frame") > 0.0,
            "{report}"
        );
    }
}

#[test]
fn a_round_verifies_on_a_map_file_and_with_other_settings() {
    for args in [
        format!("{OUTPOST} --clients 8 --ticks 20"),
        format!("{SMALL} --set up=y --set position_step=0 --set margin=2 --walls"),
        format!("{SMALL} --set silence_limit=7 --set detached_cap=5"),
    ] {
        assert_eq!(report(&format!("sim {args} --verify --loss 0.3"))["mismatches"], 0);
    }
}

#[test]
fn realm_verifies_over_a_bad_link_and_with_other_settings() {
    for flags in [
        "--loss 0.2",
        "--set frame_bytes=600",
        "--set up=y --set position_step=0 --set margin=2",
        "--loss 0.2 --set new_budget=2 --set silence_limit=30",
    ]
    .into_iter()
    .flat_map(|flags| [1, 2].map(|protocol| format!("{flags} --set protocol={protocol}")))
    {
        let report = report(&format!("sim realm --entities 600 --clients 12 --ticks 20 --verify {flags}"));
        assert_eq!(report["mismatches"], 0, "{flags}");
        assert!(
            number(&report, "verified_frames") > 300.0 && number(&report, "verified_events") > 100.0,
            "{report}"
        );
    }
}

#[test]
fn skies_verifies_over_a_bad_link_and_with_other_settings() {
    for flags in
        ["--loss 0.2", "--loss 0.2 --set frame_bytes=200", "--set up=y --set angle_step=0 --set margin=2"]
    {
        let report = report(&format!("sim skies --entities 2000 --clients 12 --ticks 20 --verify {flags}"));
        assert_eq!(report["mismatches"], 0, "{flags}");
        assert!(
            number(&report, "verified_frames") > 300.0 && number(&report, "verified_events") > 50.0,
            "{report}"
        );
    }
}

#[test]
fn realm_has_the_open_world_preset_unless_told_otherwise() {
    let run = |flags| report(&format!("sim realm {SMALL} --verify{flags}"));
    let [usual, unslowed, first] = ["", " --set rates=[]", " --set protocol=1"].map(run);
    assert_eq!([&usual["protocol"], &unslowed["protocol"], &first["protocol"]], [2, 2, 1]);
    assert!(
        [&usual, &unslowed, &first]
            .map(|report| number(report, "bytes_per_frame"))
            .is_sorted_by(|a, b| a < b)
    );
    assert!(number(&usual, "slowed_by_rates") > 0.0 && number(&usual, "ticks_to_settle") <= 12.0, "{usual}");
    assert!(number(&usual, "measured_loss") > 0.0, "{usual}");
    assert!(unslowed["slowed_by_rates"].is_null() && first["measured_loss"].is_null());
}

#[test]
fn an_entity_too_large_for_the_budget_travels_in_pieces_and_verifies() {
    let report = report(&format!("sim realm {SMALL} --verify --loss 0.1 --set frame_bytes=128"));
    assert_eq!(report["mismatches"], 0);
    assert!(number(&report, "transfers_per_client") > 0.0, "{report}");
}

#[test]
fn realm_loses_one_packet_in_fifty_unless_told_otherwise() {
    let run = |flags| report(&format!("sim realm {SMALL} --verify{flags}"));
    let (usual, clean) = (run(""), run(" --loss 0"));
    assert_eq!(usual["frames_digest"], run(" --loss 0.02")["frames_digest"]);
    assert_eq!(clean["verified_frames"], 8 * 140);
    assert!(number(&usual, "verified_frames") < 8.0 * 140.0, "{usual}");
}

#[test]
fn frames_depend_on_the_seed_and_not_on_threads_or_replicas() {
    for world in ["field", "frontier", "fog", "station", "realm", "skies"] {
        let digest =
            |flags| report(&format!("sim {world} {SMALL} --loss 0.1 {flags}"))["frames_digest"].clone();
        let alone = digest("--threads 1");
        assert_eq!(alone, digest("--threads 2"));
        assert_eq!(alone, digest("--replicas 0"));
        assert_ne!(alone, digest("--seed 1"));
    }
}

#[test]
fn exact_positions_take_more_bytes_than_rounded_ones() {
    let bytes = |flags| number(&report(&format!("sim swarm {SMALL} {flags}")), "bytes_per_frame");
    assert!(bytes("--set position_step=0") > bytes("--verify"));
}

#[test]
fn a_byte_budget_holds_updates_back_and_the_states_are_still_real() {
    let report = report(&format!("sim swarm {SMALL} --set frame_bytes=1000 --loss 0.1 --verify"));
    assert_eq!(report["mismatches"], 0);
    assert!(
        number(&report, "max_wait_ticks") > 0.0 && number(&report, "frames_over_budget") < 0.5,
        "{report}"
    );
}

#[test]
fn walls_hide_some_of_the_players_in_range() {
    let share = number(&report(&format!("sim {SMALL} --walls")), "hidden_by_walls");
    assert!(share > 0.0 && share < 1.0, "{share}");
}

#[test]
fn the_report_for_people_speaks_of_time_bytes_and_the_machine() {
    let (status, out, _) = purview(&format!("sim {SMALL} --threads 1"));
    assert_eq!(status, 0);
    for words in
        ["station: 600 entities, 8 clients, 20 ticks", "of the 33 ms", "sending everything", "1 thread,"]
    {
        assert!(out.contains(words), "{out}");
    }
}

#[test]
fn a_check_that_could_check_nothing_fails() {
    let (status, _, err) = purview(&format!("sim still {SMALL} --verify --loss 1"));
    assert_eq!((status, err.as_str()), (1, "check failed: no frame arrived, so nothing was checked\n"));
}

#[test]
fn look_lists_what_is_present_and_explains_by_the_maps_own_names() {
    let look = report(&format!("look {OUTPOST} --from 0 --why 21 --set range=4 --set priority_range=12"));
    assert_eq!(
        (&look["entities"], &look["present"]),
        (&json!(14), &json!([0, 1, 2, 11, 12, 20, 24, 30, 31]))
    );
    let why = look["why"].as_str().unwrap();
    assert!(why.starts_with("WallSolid #21: ") && why.contains("SpawnPointPilot #0"), "{why}");

    let (_, out, _) = purview(&format!("look {OUTPOST} --from 0"));
    assert!(
        out.starts_with("SpawnPointPilot #0 sees 10 of the map's 14 entities") && out.contains("guessed"),
        "{out}"
    );
}

#[test]
fn bad_input_gives_status_2_and_names_its_cause() {
    for (args, cause) in [
        ("sim feild", "feild: no such file or workload; the workloads are field, still"),
        ("sim Cargo.toml", "Cargo.toml:"),
        ("sim tests", "tests: "),
        ("sim --config missing.toml", "missing.toml: "),
        ("sim --config Cargo.toml", "Cargo.toml:1: unknown setting `package`"),
        ("sim --set speed=3", "the settings are chunk_size"),
        ("sim --set chunk_size=0", "--set chunk_size=0: "),
        ("sim --set protocol=3", "--set protocol=3: protocol is 3, and must be from 1 to 2"),
        ("sim --set protocol=two", "write 1 or 2"),
        ("sim --set angle_step=0.1", "--set angle_step=0.1: angle_step needs protocol 2"),
        ("sim realm --set angle_step=-1", "--set angle_step=-1: angle_step"),
        ("sim realm --set rates=[[9,2]] --set protocol=1", "rates needs protocol 2"),
        ("sim realm --set protocol=1 --set rates=[[9,2]]", "--set rates=[[9,2]]: rates needs protocol 2"),
        ("sim realm --set rates=[30,3]", "pairs of a distance and a period"),
        ("sim realm --set rates=[[30,3,1]]", "pairs of a distance and a period"),
        ("sim realm --set rates=[[30,-3]]", "pairs of a distance and a period"),
        ("sim realm --set rates=[[30,0]]", "a period in rates"),
        ("sim realm --set rates=[[75,3],[30,6]]", "a distance in rates, which must ascend"),
        ("sim --loss 20", "--loss: expected a share from 0 to 1"),
        ("sim --loss NaN", "--loss: expected a share from 0 to 1"),
        ("sim --ticks 0", "--ticks"),
        ("sim --threads 0", "--threads"),
        ("sim --clients 70000", "--clients"),
        ("sim --entities 10", "`station` takes 500 to 4000000 entities"),
        ("sim field --entities 99999999999", "`field` takes 1 to"),
        ("sim field --walls", "only `station` and map files have walls"),
        ("sim realm --walls", "only `station` and map files have walls"),
        ("sim realm --entities 0", "`realm` takes 1 to"),
        ("sim skies --set protocol=1", "needs protocol 2"),
        ("sim relm", "station, realm"),
        ("sim --inspect somewhere", "expected a port"),
        ("sim --inspect 0 --ticks 5", "cannot be used with"),
        ("serve --zone 1/2", "not provided:\n  --nats <URL>\n\n"),
        ("serve nowhere --invite unused --zone 1/2", "cannot be used with"),
        ("serve nowhere --invite unused --nats-name game", "cannot be used with"),
        ("serve nowhere --zone 1/2 --listen 127.0.0.1:0", "cannot be used with"),
        ("serve nowhere --zone 1/2 --network-threads 2", "cannot be used with"),
        ("sim --verify --replicas 0", "no replica to check"),
        (&format!("sim {OUTPOST} --entities 9"), "a map file has only one size"),
        (&format!("look {OUTPOST} --from 500"), "no entity has uid 500"),
        (&format!("look {OUTPOST}"), "--from"),
    ] {
        let (status, out, err) = purview(args);
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{args}: status {status}, {err}");
    }
}

#[test]
fn a_run_is_recorded_and_replayed_and_no_file_is_replaced_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("round").display().to_string();
    let run = report(&format!("sim {SMALL} --record {file}"));
    let replay = report(&format!("replay {file}"));
    assert_eq!(
        [&replay["ticks"], &replay["entities"], &replay["sessions"], &replay["truncated"]],
        [&json!(140), &run["live_entities"], &json!(8), &json!(false)]
    );
    let kinds = &replay["bytes_by_kind"];
    assert!(number(kinds, "transforms") > 0.0 && number(kinds, "events") > 0.0, "{kinds}");
    assert_eq!(kinds["components"]["secret"], 8 * 16);
    assert_eq!(run["frames_digest"], report(&format!("sim {SMALL}"))["frames_digest"]);

    let before = std::fs::read(&file).unwrap();
    for (args, cause) in [
        (format!("sim {SMALL} --record {file}"), "--overwrite"),
        (format!("serve --invite {file}.invite --record {file}"), "--overwrite"),
        (format!("sim nowhere --record {file} --overwrite"), "no such file or workload"),
        (format!("sim {SMALL} --record {} --overwrite", folder.path().display()), "not a regular file"),
        (format!("replay {OUTPOST}"), "not a Purview replay"),
    ] {
        let (status, _, error) = purview(&args);
        assert!(status == 2 && error.contains(cause), "{args}: {error}");
    }
    assert!(std::fs::read(&file).unwrap() == before);

    report(&format!("sim field --entities 10 --clients 1 --ticks 1 --record {file} --overwrite"));
    assert_eq!(report(&format!("replay {file}"))["ticks"], 121);
}

#[test]
fn a_recorder_that_is_killed_leaves_a_file_that_opens() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(0));
    for round in 0..5 {
        let (file, length) = (folder.path().join(round.to_string()), round * rng.u64(..100_000));
        let args = "sim --entities 600 --clients 8 --ticks 10000000 --record".split(' ');
        let mut sim = Command::new(env!("CARGO_BIN_EXE_purview")).args(args).arg(&file).spawn().unwrap();
        while !file.metadata().is_ok_and(|found| found.len() >= length) {
            assert!(sim.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        sim.kill().and_then(|()| sim.wait()).unwrap();
        let replay = report(&format!("replay {}", file.display()));
        assert!(
            replay["truncated"] == true && (length < 50_000 || number(&replay, "ticks") > 0.0),
            "{replay}"
        );
    }
}
