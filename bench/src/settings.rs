//! Changes to the engine's settings, from a TOML file or from `KEY=VALUE`. The keys are the fields of [`Config`].

use crate::{Error, Result, input};
use purview::Config;
use std::{collections::BTreeMap, fmt::Display, path::Path};
use toml::{Spanned, Table, Value};

const MAX_FILE_BYTES: usize = 1 << 20;

/// Short for `tier_ranges` with four equal sides.
const RANGE: &str = "range";

/// The settings that protocol 1 does not have.
const OF_PROTOCOL_2: [&str; 3] = ["angle_step", "rates", "run"];

/// Changes to a [`Config`], in the order given. A later one wins.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    changes: Vec<Setting>,
    /// The `run` of a server that has protocol 2 and is given no other.
    run: u64,
}

#[derive(Clone, Debug)]
struct Setting {
    key: String,
    value: Value,
    origin: String,
    line: Option<usize>,
}

impl Settings {
    /// Reads a TOML file of at most 1 MiB.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &input::read(path, MAX_FILE_BYTES)?)
    }

    /// Reads the bytes of a TOML file. `file` names it in errors.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let text = input::text(file, bytes, MAX_FILE_BYTES)?;
        let line = |offset| input::line_at(text.as_bytes(), offset);
        let table: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|error| {
            Error::at(file, line(error.span().map_or(0, |span| span.start)), error.message())
        })?;
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(key, _)| key.span().start);

        let mut settings = Self::default();
        for (key, value) in entries {
            let line = Some(line(key.span().start));
            settings.push(Setting { key: key.into_inner(), value, origin: file.to_owned(), line })?;
        }
        Ok(settings)
    }

    /// Adds one `KEY=VALUE`. The value is TOML, but a word needs no quotes.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let origin = format!("--set {assignment}");
        let Some((key, value)) = assignment.split_once('=').map(|(key, value)| (key.trim(), value.trim()))
        else {
            return Err(Error::input(origin, "expected KEY=VALUE"));
        };
        let value =
            value.parse().or_else(|_| value.parse().map(Value::Float)).unwrap_or_else(|_| value.into());
        self.push(Setting { key: key.to_owned(), value, origin, line: None })
    }

    /// Makes `run` a random number, if the protocol turns out to be 2 and no change gives another.
    pub fn randomise_run(&mut self) -> Result<()> {
        self.run = getrandom::u64().map_err(|error| Error::input("a random `run`", error))?;
        Ok(())
    }

    fn push(&mut self, setting: Setting) -> Result<()> {
        setting.change(&Config::default())?;
        self.changes.push(setting);
        Ok(())
    }

    /// Makes the changes. Only the result has to make sense; if it does not, the error names the change that broke it.
    ///
    /// A change to protocol 1 drops the `angle_step` and `rates` that `config` came with, but not those that are changed here.
    pub fn apply(&self, mut config: Config) -> Result<Config> {
        let protocol = self.changes.iter().rfind(|setting| setting.key == "protocol");
        if protocol.is_some_and(|setting| setting.value.as_integer() == Some(1)) {
            (config.angle_step, config.rates) = (0.0, Vec::new());
        }
        let mut fault: Option<(String, &Setting)> = None;
        for setting in &self.changes {
            config = setting.change(&config)?;
            fault = config.validate().err().map(|error| error.to_string()).map(|cause| match fault {
                Some(earlier) if earlier.0 == cause => earlier,
                _ => (cause, setting),
            });
        }
        if config.protocol == 2 && config.run == 0 {
            config.run = self.run;
        }
        fault.map_or(Ok(config), |(cause, setting)| Err(setting.error(cause)))
    }
}

impl Setting {
    fn change(&self, config: &Config) -> Result<Config> {
        let mut table = Table::try_from(config).map_err(|error| self.error(error))?;
        if self.key == RANGE {
            table.insert("tier_ranges".into(), vec![self.value.clone(); config.tier_ranges.len()].into());
        } else if let Some(value) = table.get_mut(&self.key) {
            *value = self.value.clone();
        } else {
            let mut keys = Vec::from_iter(table.keys().map(String::as_str).chain([RANGE]));
            keys.retain(|key| !OF_PROTOCOL_2.contains(key));
            keys.sort_unstable();
            return Err(self.error(format!(
                "unknown setting `{}`; the settings are {}, and under protocol 2 also {}",
                self.key,
                keys.join(", "),
                OF_PROTOCOL_2.join(", ")
            )));
        }
        let hint = match self.key.as_str() {
            "protocol" => "; write 1 or 2",
            "rates" => "; write pairs of a distance and a period, such as [[30, 3], [75, 6]], or [] for none",
            _ => "",
        };
        table.try_into().map_err(|error| self.error(format!("`{}`: {}{hint}", self.key, error.message())))
    }

    fn error(&self, cause: impl Display) -> Error {
        Error::Input { origin: self.origin.clone(), line: self.line, cause: cause.to_string() }
    }
}
