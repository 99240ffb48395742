//! Writes the inputs that the fuzzers start from, a folder for each target, under the folder that it is given.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use purview::Ack;
use purview_replay::{Options, Ring, Source};
use purview_tests::forgery::pack;
use purview_tests::sim::{PROFILES, Run, Script, Step, simulate_seed};

const SETTINGS: [&str; 3] = [
    "protocol = 2\nrun = 7\nangle_step = 0.01\nrates = [[1, 3], [75.5, 6]]\nframe_bytes = 200\n",
    "range = 20\nmargin = 1.5\nup = \"y\"\nframe_bytes = 1200\nwalls_block = [0, 1]\nculling = true\n",
    "chunk_size = 4.0\nposition_step = 0.01\npriority_range = 40.0\ntier_ranges = [30, 20, 20, 10]\npeek = 0.25\n\
     tile_size = 2.0\nenter_budget = 3\nnew_budget = 1\ndetached_cap = 0\nsilence_limit = 1\nrestart_cooldown = 1\n\
     compress_above = 1\nforce_grids = false\nfirst_tick = 4294967295\n",
];

fn main() -> Result<(), Box<dyn Error>> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: fuzz_seeds FOLDER")?);
    for (index, profile) in PROFILES.iter().enumerate() {
        for seed in 0..4 {
            let name = format!("{}-{seed}", profile.name);
            let script = simulate_seed(profile, seed)?.script;
            let (frames, replays) = first_ticks(script)?;
            for (source, file) in ["world", "session"].into_iter().zip(replays) {
                write(&corpus, "replay", &format!("{name}-{source}"), pack(&blocks(&file)?))?;
                write(&corpus, "replay", &format!("{name}-{source}-file"), file)?;
            }
            write(&corpus, "frames", &name, pack(&frames))?;

            let acks = frames.iter().map(|frame| Ack::of(frame).map(|ack| [Vec::new(), ack.to_vec()]));
            write(&corpus, "acks", &name, pack(&acks.collect::<Result<Vec<_>, _>>()?.concat()))?;

            let mut dice = vec![0; 1_000];
            fastrand::Rng::with_seed(seed << 8 | index as u64).fill(&mut dice);
            dice[0] = index as u8;
            write(&corpus, "calls", &name, dice)?;
        }
    }
    for format in 3..=7 {
        write(&corpus, "map", &format!("format-{format}"), map(format))?;
    }
    SETTINGS
        .iter()
        .enumerate()
        .try_for_each(|(index, text)| write(&corpus, "settings", &index.to_string(), text))
}

fn write(corpus: &Path, target: &str, name: &str, bytes: impl AsRef<[u8]>) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(corpus.join(target))?;
    Ok(fs::write(corpus.join(target).join(name), bytes)?)
}

type Bytes = Vec<u8>;
type Packets = Vec<Vec<u8>>;

/// The first frames that a game sends its first session, and short replays of its world and of that session.
fn first_ticks(script: Script) -> Result<(Packets, [Bytes; 2]), Box<dyn Error>> {
    let (mut run, mut frames) = (Run::new(script.config, &script.weights), Vec::new());
    let ring = |source| Ring::new(Duration::from_millis(200), source, Options::default());
    let (mut world, mut session) =
        (ring(Source::world(run.server_mut()))?, ring(Source::session(run.server()))?);
    for (step, _) in script.steps {
        let is_tick = matches!(step, Step::Tick(_));
        run.step(step)?;
        if let Some((_, frame)) = run.server().frames().next().filter(|_| is_tick && frames.len() < 16) {
            // The first session may be another by now, whose frames are refused.
            _ = session.record_frame(frame);
            frames.push(frame.to_vec());
            world.record_world(run.server_mut(), |entity| Some(entity.id().to_string()))?;
        }
    }
    Ok((frames, [world, session].map(|ring| ring.to_bytes().unwrap_or_default())))
}

/// A replay's blocks in the form that its fuzz target takes.
fn blocks(file: &[u8]) -> Result<Packets, Box<dyn Error>> {
    let (mut rest, mut blocks) = (file.get(12..).unwrap_or_default(), Vec::new());
    while let Some((head, after)) = rest.split_first_chunk::<21>() {
        let stored;
        (stored, rest) = after.split_at(u32::from_le_bytes(head[9..13].try_into()?) as usize);
        blocks.push([&head[..2], &lz4_flex::decompress_size_prepended(stored)?, &[0; 4]].concat());
    }
    Ok(blocks)
}

/// A map with a grid, a player, and a locker with something in it.
fn map(format: u32) -> String {
    let entities = [
        ("\"\"", "{type: Map}"),
        ("\"\"", "{type: MapGrid}, {type: Transform, parent: 1, pos: \"0.5,-2\", rot: 1.57 rad}"),
        ("MobHuman", "{type: Transform, parent: 2, pos: \"1.5,2.5\", rot: 90}"),
        ("LockerSteel", "{type: Transform, parent: 2, pos: \"3.5,2.5\", anchored: True}"),
        ("Crowbar", "{type: Transform, parent: 4}"),
        ("WallSolid", "{type: Transform, parent: invalid}"),
    ];
    let mut text = format!("meta:\n  format: {format}\n");
    if format == 7 {
        text += "  entityCount: 6\nmaps:\n- 1\ngrids: [2]\norphans: []\n";
    }
    text += "entities:\n";
    for (uid, (prototype, components)) in (1..).zip(entities) {
        text += &match format {
            3 => format!("- uid: {uid}\n  type: {prototype}\n  components: [{components}]\n"),
            _ => {
                format!("- proto: {prototype}\n  entities:\n  - uid: {uid}\n    components: [{components}]\n")
            }
        };
    }
    text
}
