//! Runs apm, and passes on what it says.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::Stdio,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use crate::{
    error::{Error, IoContext, Result},
    git::{self, Event, Store},
    text,
};

/// How many of apm's last lines an error repeats.
const LAST_LINES: usize = 8;

pub fn find_apm() -> Result<PathBuf> {
    which::which("apm").map_err(|_| {
        Error::new("apm is not on the PATH, and only apm can deploy APM packages")
            .hint("Install APM (`apm-cli`). `tree`, `why`, `outdated`, `diff` and `audit` work without it.")
    })
}

/// Never give it `--force`, which would also override apm's security findings.
pub fn run(root: &Path, arguments: &[&str], store: &Store) -> Result<()> {
    let apm = find_apm()?;
    let start = || {
        let (output, input) = io::pipe()?;
        let mut command = git::command(&apm);
        command.args(arguments).current_dir(root);
        // apm wraps its lines at the width it assumes, which could cut a URL from its credentials.
        command.env("COLUMNS", "1000").env("NO_COLOR", "1").env("PYTHONUNBUFFERED", "1");
        Ok((command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).spawn()?, output))
    };
    let (mut child, output) = start().doing("run", &apm)?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).split(b'\n').map_while(io::Result::ok).try_for_each(|line| sender.send(line))
    });

    let (mut last, pause) = (VecDeque::new(), Duration::from_millis(50));
    let status = loop {
        if store.cancel().is_cancelled() {
            child.kill().and_then(|()| child.wait()).ok();
            return Err(Error::cancelled());
        }
        // Asked before the pipe is read, so that no last line is missed. A child of apm's may keep the pipe open.
        let status = child.try_wait().doing("wait for", &apm)?;
        match (lines.recv_timeout(pause), status) {
            (Ok(line), _) => {
                let line = text::visible(&text::redact(String::from_utf8_lossy(&line).trim_end())).into_owned();
                store.report(Event::Output(line.clone()));
                last.push_back(line);
                last.drain(..last.len().saturating_sub(LAST_LINES));
            }
            (Err(_), Some(status)) => break status,
            (Err(RecvTimeoutError::Disconnected), None) => std::thread::sleep(pause / 10),
            (Err(RecvTimeoutError::Timeout), None) => {}
        }
    };
    store.check_cancelled()?;
    match status.success() {
        true => Ok(()),
        false => Err(Error::new(format!("`apm {}` failed ({status})", arguments.join(" ")))
            .details(last.into_iter().filter(|line| !line.is_empty()))),
    }
}
