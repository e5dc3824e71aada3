//! Starting the system's git for one repo, with the settings that a clone of it would have.

use std::env;
use std::process::Command;

use super::config::REMOTE;
use super::prompts;
use super::prompts::Prompts;
use super::request::Attempt;
use crate::git::system;

/// git, up to its subcommand.
pub(super) fn git(attempt: &Attempt<'_>, prompts: Prompts) -> Command {
    let mut git = system::git();
    git.arg("--git-dir").arg(attempt.request.dir);
    for setting in &attempt.config.overrides {
        git.args(["-c", setting]);
    }
    // A named remote is what `includeIf "hasconfig:…"` looks at. git applies `insteadOf` itself, so
    // a token in that is on no command line.
    git.args([
        "-c",
        &format!("remote.{REMOTE}.url={}", attempt.request.url),
    ]);
    prompts.apply_to(&mut git);
    // git is silent while the user types, so it cannot be timed from outside. It is told to time
    // the host itself.
    if prompts != Prompts::Off && env::var_os("GIT_HTTP_LOW_SPEED_TIME").is_none() {
        let seconds = attempt.network.settings.silence.as_secs().max(1);
        git.env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", seconds.to_string());
    }
    git
}

/// Calls `run` with the terminal if there is one, or else with the user's askpass program. Returns
/// `None` if there is no way to prompt.
pub(super) fn with_prompts<T>(attempt: &Attempt<'_>, run: impl Fn(Prompts) -> T) -> Option<T> {
    let network = attempt.network;
    if !network.may_prompt() {
        return None;
    }
    attempt.transfer.enter("waiting to sign in");
    if prompts::terminal_is_allowed()
        && let Some(answer) = network.with_terminal(attempt.request.repo, || run(Prompts::Terminal))
    {
        return Some(answer);
    }
    if attempt.config.has_askpass {
        return Some(run(Prompts::Askpass));
    }
    None
}
