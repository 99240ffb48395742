//! `purview serve` and `purview join`, as two processes on loopback.

#![cfg(unix)]

use serde_json::Value;
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

fn purview(args: &str, invite: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purview"));
    command.args(args.split(' ')).arg("--invite").arg(invite);
    command
}

/// The exit status, standard output and standard error.
fn run(args: &str, invite: &Path) -> (i32, String, String) {
    let output = purview(args, invite).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.invite"))
}

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    invite: PathBuf,
}

impl Server {
    /// Returns once the invite is there.
    fn start(invite: PathBuf, flags: &str) -> Self {
        Self::run(&mut purview(&format!("serve {flags}"), &invite), invite)
    }

    fn run(command: &mut Command, invite: PathBuf) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { output: BufReader::new(process.stdout.take().unwrap()), process, invite };
        let mut greeting = String::new();
        server.output.read_line(&mut greeting).unwrap();
        assert!(greeting.contains("on 127.0.0.1:"), "{greeting}");
        server
    }

    fn read_invite(&self) -> Value {
        serde_json::from_slice(&fs::read(&self.invite).unwrap()).unwrap()
    }

    /// Plays for longer and longer until digests have been compared, so that a slow machine passes too.
    #[track_caller]
    fn assert_serves(&self, clients: usize) {
        for seconds in [2, 8, 32] {
            let flags = format!("join --clients {clients} --seconds {seconds} --verify --json");
            let (status, out, err) = run(&flags, &self.invite);
            let report: Value = serde_json::from_str(&out).unwrap();
            assert_eq!([&report["connected"], &report["mismatches"]], [clients, 0], "{err}");
            if report["verified_frames"] != 0 {
                assert_eq!(status, 0, "{err}");
                assert!(report["frames_per_second"].as_f64() > Some(0.0), "{report}");
                assert!(report["present_per_client"].as_f64() > Some(20.0), "{report}");
                return;
            }
        }
        panic!("no frame was verified");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn clients_join_by_a_private_invite_and_ctrl_c_stops_the_server() {
    let invite = scratch("private");
    fs::write(&invite, "an old file that all can read").unwrap();
    fs::set_permissions(&invite, fs::Permissions::from_mode(0o644)).unwrap();
    let mut server = Server::start(invite.clone(), "--entities 600");
    assert_eq!(invite.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    server.assert_serves(40);

    let interrupt = format!("kill -INT {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    let mut rest = String::new();
    server.output.read_to_string(&mut rest).unwrap();
    assert!(server.process.wait().unwrap().success());
    assert!(rest.contains("joined") && rest.contains("Stopped after"), "{rest}");
    assert!(!invite.exists());
}

#[test]
fn replicas_verify_under_a_byte_budget() {
    Server::start(scratch("budget"), "crowd --entities 200 --set frame_bytes=600").assert_serves(2);
}

#[test]
fn the_invite_to_realm_names_its_schema_and_clients_verify_with_it() {
    let server = Server::start(scratch("realm"), "realm --entities 600");
    assert_eq!(server.read_invite()["schema"], "realm");
    server.assert_serves(3);
}

#[test]
fn a_wrong_token_or_certificate_fails_with_the_cause() {
    let [server, other] = ["real", "other"].map(|name| Server::start(scratch(name), "--entities 600"));

    for (key, cause) in [("token", "refused: wrong token"), ("certificate", "invalid peer certificate")] {
        let (mut invite, path) = (server.read_invite(), scratch(key));
        invite[key] = other.read_invite()[key].clone();
        fs::write(&path, invite.to_string()).unwrap();

        let (status, out, err) = run("join --clients 2", &path);

        assert_eq!(status, 1);
        assert!(out.contains("0 of 2 clients connected") && err.contains(cause), "{out}{err}");
    }
}

#[test]
fn bad_flags_and_invites_are_refused_with_the_cause() {
    let path = scratch("bad");
    for (text, cause) in [
        ("", "bad.invite:1: not an invite"),
        ("{\n\"address\": \"nowhere\"}", "bad.invite:2: not an invite: invalid socket address"),
        (r#"{"address": "127.0.0.1:0", "certificate": "00"}"#, "missing field `token`"),
        (r#"{"address": "127.0.0.1:0", "certificate": "00", "token": ""}"#, "unusable certificate"),
        (r#"{"schema": "moon"}"#, "unknown variant `moon`"),
    ] {
        fs::write(&path, text).unwrap();
        let (status, _, err) = run("join", &path);
        assert!(status == 2 && err.contains(cause), "{err}");
    }

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    for (args, invite, cause) in [
        ("join", &*folder.join("missing"), "missing"),
        ("join --clients 0", &path, "--clients"),
        ("serve --listen nowhere", &path, "--listen"),
        ("serve --entities 600", folder, "not a regular file"),
        ("serve --entities 600", &folder.join("missing/invite"), "missing/invite"),
    ] {
        let (status, _, err) = run(args, invite);
        assert!(status == 2 && err.contains(cause), "{args}: {err}");
    }
}

#[test]
fn metrics_are_served_on_loopback_and_cover_the_tick_and_each_client() {
    let mut command = purview(
        "serve field --entities 3000 --set protocol=2 --metrics 0 --grace 5 --network-threads 2",
        &scratch("metrics"),
    );
    let mut server = Server::run(command.stderr(Stdio::piped()), scratch("metrics"));
    let mut notice = String::new();
    BufReader::new(server.process.stderr.as_mut().unwrap()).read_line(&mut notice).unwrap();
    let address = notice.split('/').nth(2).unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{notice}");

    server.assert_serves(2);

    let (mut stream, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    let value =
        |name: &str| page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok());
    for name in [
        "purview_ticks_total",
        "purview_entities",
        r#"purview_stage_seconds_count{stage="sessions"}"#,
        r#"purview_client_sent_bytes_total{session="1"}"#,
    ] {
        assert!(value(name) > Some(0.0), "{name} in {page}");
    }
    for name in ["loss_ratio", "frame_budget_bytes"] {
        assert!(value(&format!(r#"purview_client_{name}{{session="1"}}"#)).is_some(), "{name} in {page}");
    }

    let (status, _, err) =
        run(&format!("serve field --entities 100 --metrics {address}"), &scratch("metrics-taken"));
    assert!(status == 2 && err.contains("--metrics"), "{err}");
}
