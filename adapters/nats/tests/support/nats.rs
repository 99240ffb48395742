//! A real `nats-server` on loopback, with a store of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

pub struct Nats {
    pub process: Child,
    pub port: u16,
    directory: TempDir,
}

impl Nats {
    /// `settings` are lines of its configuration file.
    pub fn start(settings: &str) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("nats.conf"), format!("{settings}\n")).unwrap();
        let (process, port) = launch(directory.path(), "-1");
        Self { process, port, directory }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }

    /// Kills it, and after a pause starts it again with the same port and store.
    #[allow(dead_code, reason = "not every program that includes this file calls it")]
    pub fn restart(&mut self, pause: Duration) {
        self.kill();
        thread::sleep(pause);
        (self.process, _) = launch(self.directory.path(), &self.port.to_string());
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}

#[allow(clippy::zombie_processes, reason = "`Nats` waits for it")]
fn launch(directory: &Path, port: &str) -> (Child, u16) {
    // Debian puts it where only root looks.
    let program = Some(PathBuf::from("/usr/sbin/nats-server")).filter(|path| path.exists());
    let mut process = Command::new(program.unwrap_or("nats-server".into()))
        .args([
            "-c",
            "nats.conf",
            "-a",
            "127.0.0.1",
            "-p",
            port,
            "-js",
            "-sd",
            ".",
            "--ports_file_dir",
            ".",
            "-l",
            "log",
        ])
        .current_dir(directory)
        .stdin(Stdio::null())
        .spawn()
        .expect("these tests need nats-server");
    let (ports, start) = (directory.join(format!("nats-server_{}.ports", process.id())), Instant::now());
    loop {
        if let Ok(ports) = serde_json::from_slice::<serde_json::Value>(&fs::read(&ports).unwrap_or_default())
        {
            return (
                process,
                ports["nats"][0].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap(),
            );
        }
        let is_running = process.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(30);
        assert!(is_running, "{:?}", fs::read_to_string(directory.join("log")));
        thread::sleep(Duration::from_millis(5));
    }
}
