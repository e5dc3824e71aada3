//! The command line: arguments in, text and an exit code out.

mod args;
mod audit;
mod browse;
mod console;
pub mod demo;
mod history;
mod outcome;
mod remote;
mod review;
mod summary;
mod to_json;
mod write;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::{ColorChoice, CommandFactory, Parser};
use serde_json::json;

use self::args::{CacheCommand, Cli, Command, Global, ReviewArgs};
use self::console::{Console, PLAIN};
use crate::engine::{Engine, Operation, Session, WriteOptions};
use crate::git::{Cache, Settings};
use crate::install::workspace;
use crate::model::{FormatId, Goal, Location};
use crate::resolve::holds::HoldAction;
use crate::util::error::{Error, IoContext, Result};
use crate::util::sync::{Cancel, RUNTIME};
use crate::{formats, text, tui};

const INTERRUPTED: u8 = 130;

/// Runs the `prosedeps` command with these arguments, of which the first is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments).and_then(Cli::reconciled) {
        Ok(cli) => cli,
        Err(usage) => {
            usage.print().ok();
            return ExitCode::from(usage.exit_code() as u8);
        }
    };
    match cli.global.color {
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        ColorChoice::Auto => {}
    }
    let (console, cancel) = (
        Console::new(cli.global.json, cli.global.quiet),
        Cancel::default(),
    );
    cancel_on_interrupt(cancel.clone());
    let included = cli.global.include.clone();
    let outcome = session(&cli.global, &cancel)
        .map_err(Failure::from)
        .and_then(|session| {
            dispatch(
                cli.command,
                Context {
                    session,
                    console: console.clone(),
                    included,
                },
            )
        });
    console.stop_bars();
    match outcome {
        Ok(()) if console.lost_output() => {
            console.error(&Error::new("Cannot write to standard output"))
        }
        Ok(()) => return ExitCode::SUCCESS,
        Err(_) if cancel.is_cancelled() => return ExitCode::from(INTERRUPTED),
        Err(Failure(errors)) => {
            errors.iter().for_each(|error| console.error(error));
            if console.json && !errors.is_empty() {
                console.print_json(&json!({ "errors": errors }));
            }
        }
    }
    ExitCode::FAILURE
}

/// Exit 1, after printing these. There are none where the result has said it all.
struct Failure(Vec<Error>);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}

type Outcome<T = ()> = Result<T, Failure>;

fn fail_on(errors: &[Error]) -> Outcome {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure(errors.to_vec()))
    }
}

struct Context {
    session: Session,
    console: Arc<Console>,
    /// The optional formats that `--include` names.
    included: Vec<FormatId>,
}

impl Context {
    fn store(&self) -> Arc<crate::git::Store> {
        let store = self.session.store(self.console.clone());
        self.console.watch(&store);
        store
    }

    fn engine(&self, operation: Operation, options: &WriteOptions) -> Result<Arc<Engine>> {
        let location = &self.session.location;
        let engine = Engine::open_for(location, self.store(), operation, options, &self.included)?;
        for notice in engine.notices() {
            self.console.warning(notice);
        }
        Ok(Arc::new(engine))
    }

    /// Whether a person is there to look at a screen.
    fn is_interactive(&self) -> bool {
        let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        capable
            && !self.console.json
            && std::io::stdin().is_terminal()
            && std::io::stdout().is_terminal()
    }

    fn write_summary(&self, given: &Path, markdown: &str) -> Result<()> {
        let path = self.path(given);
        crate::util::disk::create_parent(&path)?;
        // In place, since it may be a pipe or a file that CI holds open.
        std::fs::write(&path, markdown).doing("write", &path)
    }

    /// A path from the command line, which is relative to `-C`.
    fn path(&self, given: &Path) -> PathBuf {
        self.session.location.dir.join(given)
    }
}

fn dispatch(command: Option<Command>, context: Context) -> Outcome {
    let console = &context.console;
    match command {
        None if context.is_interactive() => write::in_tui(&context, tui::Start::default(), None),
        None => browse::tree(&context, false, None),
        Some(Command::Install {
            update: None,
            write,
            review,
        }) => write::run(&context, Goal::Install, write, &review),
        Some(
            Command::Install {
                update: Some(repos),
                write,
                review,
            }
            | Command::Update {
                repos,
                write,
                review,
            },
        ) => write::update(&context, &repos, write, &review),
        Some(Command::Add { reference, write }) => write::run(
            &context,
            Goal::Add(reference),
            write,
            &ReviewArgs::default(),
        ),
        Some(Command::Prune(write)) => {
            write::run(&context, Goal::Prune, write, &ReviewArgs::default())
        }
        Some(Command::Pin { dry_run }) => write::pin(&context, dry_run),
        Some(Command::Undo { list: true, .. }) => history::list(&context),
        Some(Command::Undo { steps, write, .. }) => write::undo(&context, steps.get(), write),
        Some(Command::Hold { repos }) => write::hold(&context, &repos, HoldAction::Hold),
        Some(Command::Unhold { repos }) => write::hold(&context, &repos, HoldAction::Release),
        Some(Command::Tree { invert, depth }) => browse::tree(&context, invert, depth),
        Some(Command::Why { repo }) => browse::why(&context, &repo),
        Some(Command::Outdated { exit_code }) => remote::outdated(&context, exit_code),
        Some(Command::Diff { repos, used }) => remote::diff(
            &context,
            &repos,
            if used {
                remote::Shown::Used
            } else {
                remote::Shown::All
            },
        ),
        Some(Command::Review(args)) => review::review(&context, &args),
        Some(Command::Inspect(args)) => review::inspect(&context, &args),
        Some(Command::Audit(args)) => audit::run(&context, args),
        Some(Command::Resolve { reference, from }) => {
            let from = from.map(|from| context.path(&from));
            let (path, doubt) = formats::references().installed_file(
                &formats::outside_installed(&context.session.location),
                &reference,
                from.as_deref(),
                &context.store(),
            )?;
            doubt.iter().for_each(|doubt| console.warning(doubt));
            print_value(console, "path", &path.to_string_lossy())
        }
        Some(Command::Demo { dir }) => {
            let scratch = dir
                .is_none()
                .then(|| tempfile::tempdir().doing("write in", &std::env::temp_dir()))
                .transpose()?;
            let dir = scratch.as_ref().map_or_else(
                || context.path(&dir.unwrap_or_default()),
                |scratch| scratch.path().to_owned(),
            );
            let session = demo::open(&dir, context.session.clone(), Console::new(false, true))?;
            dispatch(None, Context { session, ..context })
        }
        Some(Command::Cache(command)) => cache(console, &context.session.settings.cache, command),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "prosedeps", &mut script);
            console.raw(&String::from_utf8_lossy(&script));
            Ok(())
        }
    }
}

fn print_value(console: &Console, key: &str, value: &str) -> Outcome {
    if console.json {
        console.print_json(&json!({ key: value }))
    } else {
        console.line(&[(PLAIN, value)])
    }
    Ok(())
}

fn cache(console: &Console, cache: &Cache, command: CacheCommand) -> Outcome {
    match command {
        CacheCommand::Dir => return print_value(console, "path", &cache.dir().to_string_lossy()),
        CacheCommand::Size if console.json => console.print_json(&json!({ "bytes": cache.size() })),
        CacheCommand::Size => console.line(&[(PLAIN, &text::size(cache.size()))]),
        CacheCommand::Prune { older_than } => match cache.prune(older_than)? {
            (repos, bytes) if console.json => {
                console.print_json(&json!({ "repos": repos, "bytes": bytes }))
            }
            (repos, bytes) => console.summary(&[(
                PLAIN,
                &format!(
                    "Removed {} ({})",
                    text::count(repos, "repo"),
                    text::size(bytes)
                ),
            )]),
        },
    }
    Ok(())
}

fn session(global: &Global, cancel: &Cancel) -> Result<Session> {
    let folder = |path: &Path| match dunce::canonicalize(path).doing("open", path)? {
        found if found.is_dir() => Ok(found),
        _ => Err(Error::new(format!("{} is not a directory", path.display()))),
    };
    let dir = folder(global.dir.as_deref().unwrap_or(Path::new(".")))?;
    let in_home = global
        .global
        .then(|| formats::user_root(&std::env::home_dir().unwrap_or_default()));
    let root = global
        .root
        .as_ref()
        .or(in_home.as_ref())
        .map(|root| folder(&dir.join(root)))
        .transpose()?;

    let seconds = std::env::var("PROSEDEPS_HTTP_TIMEOUT")
        .ok()
        .filter(|text| !text.trim().is_empty())
        .map_or(Some(30.0), |text| text.trim().parse().ok());
    let silence = seconds
        .filter(|seconds| (0.001..=86_400.0).contains(seconds))
        .map(Duration::from_secs_f64);
    let silence = silence.ok_or_else(|| {
        Error::new("PROSEDEPS_HTTP_TIMEOUT must be a number of seconds between 0.001 and 86400")
    })?;
    let project = root.clone().unwrap_or_else(|| dir.clone());
    let cache = Cache::of_user()?;
    let settings = Settings {
        // Without a home directory, the cache is the only place that the user has named.
        state_dir: workspace::user_state_dir().unwrap_or_else(|| cache.dir().to_owned()),
        cache,
        offline: global.offline,
        jobs: global.jobs.get().min(256),
        silence,
        project,
        git_config: Vec::new(),
    };
    Ok(Session {
        location: Location { dir, root },
        settings,
        cancel: cancel.clone(),
    })
}

/// The first Ctrl-C lets the work stop tidily. A second one does not wait.
fn cancel_on_interrupt(cancel: Cancel) {
    // So that `kill`, and a terminal that is closed, leave the project in order too.
    #[cfg(unix)]
    for kind in [
        tokio::signal::unix::SignalKind::terminate(),
        tokio::signal::unix::SignalKind::hangup(),
    ] {
        // `nohup` ignores a hang-up, and is used away from a terminal. The journal then covers one that does come.
        if kind == tokio::signal::unix::SignalKind::hangup() && !std::io::stdout().is_terminal() {
            continue;
        }
        let cancel = cancel.clone();
        RUNTIME.spawn(async move {
            tokio::signal::unix::signal(kind)
                .ok()?
                .recv()
                .await
                .map(|()| cancel.cancel())
        });
    }
    RUNTIME.spawn(async move {
        tokio::signal::ctrl_c().await.ok()?;
        cancel.cancel();
        tokio::signal::ctrl_c()
            .await
            .ok()
            .map(|()| std::process::exit(INTERRUPTED.into()))
    });
}
