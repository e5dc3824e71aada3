//! Runs apm, and forwards its output.

use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::git::{Event, Store};
use crate::util::error::{Error, IoContext, Result};
use crate::util::process;
use crate::util::process::Ending;
use crate::{git, text};

/// How many of apm's last lines an error repeats.
const LAST_LINES: usize = 8;

pub fn find_apm() -> Result<PathBuf> {
    which::which("apm").map_err(|_| {
        Error::new("apm is not on the PATH, and only apm can deploy APM packages").hint(
            "Install APM (`apm-cli`). `tree`, `why`, `outdated`, `diff` and `audit` work \
                 without it.",
        )
    })
}

/// How apm is run in one write.
pub struct ApmRunner<'a> {
    pub store: &'a Store,
    pub run_lock: &'a File,
    /// `--locked`: apm must not change the lockfile either.
    pub frozen: bool,
}

impl ApmRunner<'_> {
    /// Never pass `--force`, which would also override apm's security findings.
    pub fn run(&self, root: &Path, arguments: &[&str]) -> Result<()> {
        let store = self.store;
        let apm = find_apm()?;
        let mut command = git::command(&apm);
        command.args(arguments).current_dir(root);
        // The run lock is an empty file. Passing it as stdin keeps it locked until apm exits, even
        // if prosedeps is killed.
        command.stdin(self.run_lock.try_clone().doing("run", &apm)?);
        // apm wraps long lines, which could split a URL so that its password is not redacted.
        command
            .env("COLUMNS", "1000")
            .env("NO_COLOR", "1")
            .env("PYTHONUNBUFFERED", "1");

        let mut last_lines = VecDeque::new();
        let on_line = |line: &str| {
            let line = text::visible(&text::redact(line)).into_owned();
            store.report(Event::Output(line.clone()));
            last_lines.push_back(line);
            if last_lines.len() > LAST_LINES {
                last_lines.pop_front();
            }
        };
        let ending = process::run(command, store.cancel(), None, on_line).doing("run", &apm)?;
        store.cancel().check()?;
        match ending {
            Ending::Exited(status) if status.success() => Ok(()),
            Ending::Exited(status) => {
                let message = format!("`apm {}` failed ({status})", arguments.join(" "));
                Err(Error::new(message).details(last_lines))
            }
            Ending::Cancelled | Ending::Silent => Err(Error::cancelled()),
        }
    }
}
