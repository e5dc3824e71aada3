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
    // A named remote is what `includeIf "hasconfig:…"` looks at. git applies `insteadOf` itself, so a token in
    // that is on no command line.
    git.args([
        "-c",
        &format!("remote.{REMOTE}.url={}", attempt.request.url),
    ]);
    prompts.apply_to(&mut git);
    // While a person may be typing, git's silence means nothing. So git is told to watch the host's.
    if prompts != Prompts::Off && env::var_os("GIT_HTTP_LOW_SPEED_TIME").is_none() {
        let seconds = attempt.network.settings.silence.as_secs().max(1);
        git.env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", seconds.to_string());
    }
    git
}

/// Runs `run` with as many prompts as there are means for. `None` where nobody can be asked.
pub(super) fn with_a_person<T>(attempt: &Attempt<'_>, run: impl Fn(Prompts) -> T) -> Option<T> {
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
    attempt.config.has_askpass.then(|| run(Prompts::Askpass))
}
