//! A fetch with the system's git: for ssh, proxies, redirects and whatever else only it can reach.

use std::process::Command;

use gix::url::Scheme;

use super::config::REMOTE;
use super::fault::Fault;
use super::git_stderr::GitStderr;
use super::invocation;
use super::prompts::Prompts;
use super::request::{Attempt, FetchRequest};
use crate::git::cache::want;
use crate::git::cache::want::{Extent, NO_BLOBS, Want};
use crate::git::read::objects::Objects;
use crate::git::system;
use crate::util::error::{Error, Result};
use crate::util::process;
use crate::util::process::Ending;

/// Packs can be hard-linked; and nothing may repack them, run a hook, or bring more refs than were
/// asked for.
const OUR_SETTINGS: [&str; 6] = [
    "fetch.pruneTags=false",
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
    "core.hooksPath=/dev/null",
];

const OUR_OPTIONS: [&str; 4] = [
    "--progress",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
];

/// How much of git's output is kept.
const MAX_OUTPUT_BYTES: usize = 1 << 16;

/// git's exit status for an option that it does not know.
const BAD_USAGE: i32 = 129;

enum GitOutcome {
    Success,
    Failure(GitStderr),
}

impl GitOutcome {
    fn is_success(&self) -> bool {
        matches!(self, Self::Success)
    }

    fn needs_sign_in(&self) -> bool {
        matches!(self, Self::Failure(stderr) if stderr.needs_sign_in())
    }
}

/// Tries without prompts first. If git needs to sign in, tries a token, and then prompts the user.
pub(super) fn fetch(attempt: &Attempt<'_>, hash: gix::hash::Kind) -> Result<(), Fault> {
    let mut outcome = run(attempt, Prompts::Off)?;
    if outcome.needs_sign_in() {
        if succeeds_with_token(attempt)? {
            outcome = GitOutcome::Success;
        } else if let Some(retry) =
            invocation::with_prompts(attempt, |prompts| run(attempt, prompts))
        {
            outcome = retry?;
        }
    }
    match outcome {
        GitOutcome::Failure(stderr) => Err(stderr.into_fault(&attempt.request, hash)),
        GitOutcome::Success if !remote_was_empty(&attempt.request) => Ok(()),
        GitOutcome::Success if answers_with_a_page(attempt)? => Err(Fault::WebPage),
        GitOutcome::Success => Err(attempt.request.absent()),
    }
}

/// git takes a web page, which lists no refs, for an empty repo. Only its trace has the difference.
fn answers_with_a_page(attempt: &Attempt<'_>) -> Result<bool, Fault> {
    let network = attempt.network;
    let url = attempt.config.effective_url(attempt.request.url);
    if !url.is_some_and(|url| matches!(url.scheme, Scheme::Http | Scheme::Https)) {
        return Ok(false);
    }
    let mut git = invocation::git(attempt, Prompts::Off);
    git.args(["ls-remote", REMOTE]);
    git.env("GIT_TRACE_CURL", "1")
        .env("GIT_TRACE_CURL_NO_DATA", "1");
    let mut asks_for_refs = false;
    let mut is_a_page = false;
    // The last such reply counts, since a challenge or a redirect may come with a page too.
    let on_line = |line: &str| {
        let line = line.to_lowercase();
        if let Some((_, request)) = line.split_once("send header: get ") {
            asks_for_refs = request.contains("/info/refs");
        } else if asks_for_refs
            && let Some((_, kind)) = line.split_once("recv header: content-type:")
        {
            is_a_page = kind.trim().starts_with("text/html");
        }
    };
    let _turn = network.system_git_turn()?;
    let longest_silence = Prompts::Off.longest_silence(network.settings.silence);
    let ending = process::run(git, &network.cancel, longest_silence, on_line);
    let ending = ending.map_err(|cause| Fault::GitFailed(system::cannot_start(cause)))?;
    Ok(is_a_page && matches!(ending, Ending::Exited(status) if status.success()))
}

/// git succeeds even if a pattern matches no ref.
fn remote_was_empty(request: &FetchRequest<'_>) -> bool {
    // A repo that does not open is reported by whoever reads it next.
    let Ok(objects) = Objects::open(request.dir) else {
        return false;
    };
    match request.want {
        Want::Head => !objects.has_ref(want::HEAD_REF),
        Want::Refs => {
            !objects.has_refs_below(want::BRANCHES)
                && !objects.has_refs_below(want::TAGS)
                && !objects.has_ref(want::HEAD_REF)
        }
        Want::Commit(_) | Want::Blobs(_) => false,
    }
}

/// Fetches with the format's token for the host. Returns false if that fails, or there is no token.
///
/// The user's credential helpers would store the token, so for this host they are replaced by one
/// that reads it from the environment.
fn succeeds_with_token(attempt: &Attempt<'_>) -> Result<bool, Fault> {
    const HELPER: &str =
        r#"!f() { printf 'username=%s\npassword=%s\n' "$PROSEDEPS_USER" "$PROSEDEPS_TOKEN"; }; f"#;
    let Some(url) = attempt.config.effective_url(attempt.request.url) else {
        return Ok(false);
    };
    let Some((token, host)) = attempt.network.token(&url).zip(url.host()) else {
        return Ok(false);
    };
    let port = url.port.map(|port| format!(":{port}")).unwrap_or_default();
    let key = format!("credential.https://{host}{port}.helper");

    let mut git = invocation::git(attempt, Prompts::Off);
    git.args(["-c", &format!("{key}="), "-c", &format!("{key}={HELPER}")]);
    git.env("PROSEDEPS_USER", token.username)
        .env("PROSEDEPS_TOKEN", token.secret);
    Ok(run_as(git, attempt, Prompts::Off)?.is_success())
}

fn run(attempt: &Attempt<'_>, prompts: Prompts) -> Result<GitOutcome, Fault> {
    run_as(invocation::git(attempt, prompts), attempt, prompts)
}

fn run_as(git: Command, attempt: &Attempt<'_>, prompts: Prompts) -> Result<GitOutcome, Fault> {
    let network = attempt.network;
    // Runs on the terminal take turns anyway.
    let _turn = if prompts == Prompts::Terminal {
        None
    } else {
        Some(network.system_git_turn()?)
    };
    let mut stderr = String::new();
    let on_line = |line: &str| {
        if !attempt.transfer.read_git_line(line) && stderr.len() < MAX_OUTPUT_BYTES {
            stderr.push_str(line);
            stderr.push('\n');
        }
    };
    let longest_silence = prompts.longest_silence(network.settings.silence);
    let ending = process::run(
        fetch_command(git, attempt)?,
        &network.cancel,
        longest_silence,
        on_line,
    );
    match ending.map_err(|cause| Fault::GitFailed(system::cannot_start(cause)))? {
        Ending::Exited(status) if status.success() => Ok(GitOutcome::Success),
        Ending::Exited(status) => {
            if status.code() == Some(BAD_USAGE) {
                system::check_version().map_err(Fault::GitFailed)?;
            }
            Ok(GitOutcome::Failure(GitStderr(stderr)))
        }
        Ending::Cancelled => Err(Error::cancelled().into()),
        Ending::Silent => Err(Fault::TimedOut),
    }
}

fn fetch_command(mut git: Command, attempt: &Attempt<'_>) -> Result<Command> {
    let request = &attempt.request;
    let mut settings = Vec::from(OUR_SETTINGS.map(str::to_owned));
    let mut options = Vec::from(OUR_OPTIONS.map(str::to_owned));
    if request.extent == Extent::Partial {
        settings.push(format!("remote.{REMOTE}.promisor=true"));
        settings.push(format!("remote.{REMOTE}.partialCloneFilter={NO_BLOBS}"));
        options.push(format!("--filter={NO_BLOBS}"));
        // Against a sign-in page, git would lazily fetch the missing commit again, without end.
        git.env("GIT_NO_LAZY_FETCH", "1");
    }
    if let Want::Blobs(ids) = request.want {
        // This is how git fills a partial clone of its own.
        settings.push("fetch.negotiationAlgorithm=noop".to_owned());
        options.push("--stdin".to_owned());
        git.stdin(system::ids_as_input(ids)?);
    } else {
        options.push("--prune".to_owned());
    }
    for setting in &settings {
        git.args(["-c", setting]);
    }
    git.arg("fetch").args(options).arg(REMOTE);
    for refspec in request.want.refspecs() {
        git.arg(with_optional_head(&refspec));
    }
    Ok(git)
}

/// git fails on a plain `HEAD` that names no branch, though a pin may be there. As a pattern, it
/// may match nothing.
fn with_optional_head(refspec: &str) -> String {
    match refspec.strip_prefix("+HEAD:") {
        Some(local) => format!("+HEAD*:{local}*"),
        None => refspec.to_owned(),
    }
}
