//! What every command needs first: a session from the options and the environment, and signal
//! handlers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::INTERRUPTED;
use super::args::Global;
use crate::engine::{self, Session};
use crate::git::{Cache, Settings};
use crate::install::workspace;
use crate::model::{Location, Scope};
use crate::util::error::{Error, IoContext, Result};
use crate::util::sync::{Cancel, RUNTIME};
use crate::util::{disk, platform};

const DEFAULT_HTTP_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_JOBS: usize = 256;

pub fn session(options: &Global, cancel: &Cancel) -> Result<Session> {
    let location = location(options)?;
    let silence = http_timeout()?;
    let cache = Cache::of_user()?;
    let settings = Settings {
        // Without a home directory, the cache is the only place that the user has named.
        state_dir: workspace::user_state_dir().unwrap_or_else(|| cache.dir().to_owned()),
        cache,
        offline: options.offline,
        jobs: options.jobs.get().min(MAX_JOBS),
        silence,
        project: project_directory(&location)?,
        git_config: Vec::new(),
    };
    Ok(Session {
        location,
        settings,
        cancel: cancel.clone(),
    })
}

fn location(options: &Global) -> Result<Location> {
    let dir = canonical_directory(options.dir.as_deref().unwrap_or(Path::new(".")))?;
    if options.global {
        return engine::user_location(dir);
    }
    let mut root = None;
    if let Some(given) = &options.root {
        root = Some(canonical_directory(&dir.join(given))?);
    }
    let scope = if options.all {
        Scope::All
    } else {
        Scope::Nearest
    };
    Ok(Location {
        root,
        scope,
        ..Location::at(dir)
    })
}

/// Where git's configuration is looked up.
pub fn project_directory(location: &Location) -> Result<PathBuf> {
    match &location.root {
        Some(root) if root.is_dir() => Ok(root.clone()),
        Some(_) => disk::home(),
        None => Ok(location.dir.clone()),
    }
}

fn canonical_directory(path: &Path) -> Result<PathBuf> {
    let canonical = platform::canonicalize(path).doing("open", path)?;
    if !canonical.is_dir() {
        return Err(Error::new(format!("{} is not a directory", path.display())));
    }
    Ok(canonical)
}

fn http_timeout() -> Result<Duration> {
    let value = std::env::var("PROSEDEPS_HTTP_TIMEOUT").unwrap_or_default();
    let value = value.trim();
    if value.is_empty() {
        return Ok(DEFAULT_HTTP_TIMEOUT);
    }
    match value.parse() {
        Ok(seconds @ 0.001..=86_400.0) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(Error::new(
            "PROSEDEPS_HTTP_TIMEOUT must be a number of seconds between 0.001 and 86400",
        )),
    }
}

/// The first Ctrl-C cancels the run and lets it clean up. A second one exits immediately.
///
/// If a handler cannot be installed, its signal kills the process. The next run then recovers from
/// the journal.
pub fn cancel_on_signals(cancel: Cancel) {
    platform::cancel_on_termination(&cancel);
    RUNTIME.spawn(async move {
        if tokio::signal::ctrl_c().await.is_err() {
            return;
        }
        cancel.cancel();
        if tokio::signal::ctrl_c().await.is_ok() {
            std::process::exit(INTERRUPTED.into());
        }
    });
}
