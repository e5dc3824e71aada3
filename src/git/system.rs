//! The system's git: for ssh, credentials, proxies and whatever else only it can reach.

use std::process::{Command, Stdio};

use super::fetch::{Fault, Fetch};
use crate::{
    error::{Error, Result},
    process::{self, Ending},
    text,
};

/// Inside a hook, these point at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
];

/// What git or ssh says where a person could have helped.
const NEEDS_A_PERSON: [&str; 7] = [
    "could not read username",
    "could not read password",
    "terminal prompts disabled",
    "authentication failed",
    "permission denied (",
    "host key verification failed",
    "too many authentication failures",
];

/// A program that runs git on other repositories than the user's.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}

pub(super) fn git() -> Command {
    let mut git = command("git");
    // Its messages are matched below.
    git.env("LC_ALL", "C").stdin(Stdio::null());
    git
}

pub(super) fn cannot_start(cause: std::io::Error) -> Error {
    Error::new(format!("Cannot run git: {cause}")).hint("Install git, and put it on the PATH.")
}

/// Tries without any prompt first. If a person is needed and there is a terminal, tries again on it.
pub(super) fn fetch(job: &Fetch<'_>, hash: gix::hash::Kind) -> Result<(), Fault> {
    let mut said = {
        let _turn = job.store.system_git_turn();
        run(job, false)?
    };
    let needs_a_person = |said: &str| NEEDS_A_PERSON.iter().any(|words| said.to_lowercase().contains(words));
    let prompts_allowed =
        std::env::var("GIT_TERMINAL_PROMPT").ok().is_none_or(|value| !matches!(&*value, "0" | "false"));
    if prompts_allowed && said.as_deref().is_some_and(needs_a_person) {
        let mut again = None;
        job.transfer.enter("waiting for the terminal");
        job.store.lend_terminal(job.repo, &mut || again = Some(run(job, true)));
        said = again.transpose()?.unwrap_or(said);
    }
    let Some(said) = said else { return Ok(()) };

    let lower = said.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let status = lower.split_once("returned error: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
    let cannot = |why: &str, hint: &str| {
        let lines = said.lines().map(|line| text::redact(line.trim())).filter(|line| !line.is_empty()).take(6);
        Fault::Final(Error::new(format!("Cannot fetch {}: {why}", job.repo)).details(lines).hint(hint))
    };
    Err(match status {
        Some(status @ (429 | 500..)) => Fault::Busy { status, wait: None },
        _ if has(&["not our ref", "unadvertised object", "couldn't find remote ref", "no such remote ref"]) => {
            job.absent().into()
        }
        _ if has(&["no space left", "read-only file system", "quota exceeded", "file too large"]) => {
            cannot("the cache cannot be written", "Free some disk space, or set PROSEDEPS_CACHE_DIR.")
        }
        _ if has(&["mismatched algorithms"]) => Fault::Restart(match hash {
            gix::hash::Kind::Sha1 => gix::hash::Kind::Sha256,
            _ => gix::hash::Kind::Sha1,
        }),
        _ if has(&["host key verification failed"]) => cannot(
            "ssh does not trust the host's key",
            "Run this in a terminal, or connect once with ssh, and check the key.",
        ),
        _ if needs_a_person(&said) || matches!(status, Some(401 | 403)) => cannot(
            "it needs credentials, or does not exist",
            "Check the name. For a private repo, set up a credential helper, ~/.netrc or an ssh key, as for `git clone`.",
        ),
        _ if has(&["not found", "does not appear to be a git repository"]) => {
            cannot("there is no such repository", "Check the name, and that you have access to it.")
        }
        _ if has(&["is this a git repository", "invalid server response", "redirection"]) => Fault::WebPage,
        _ if has(&["operation too slow"]) => Fault::Silent,
        _ if has(&[
            "bad object",
            "objects/pack/",
            "corrupt",
            "packfile",
            "cannot lock ref",
            "did not send all necessary",
            "unresolved delta",
            "not a git repository",
        ]) =>
        {
            Fault::Restart(hash)
        }
        _ if has(&["early eof", "unexpected disconnect", "transfer closed"]) => Fault::Cut,
        _ => cannot("git failed", &format!("Check that `git ls-remote {}` works.", text::redact(job.url))),
    })
}

/// `None` on success, else what git said.
fn run(job: &Fetch<'_>, on_terminal: bool) -> Result<Option<String>, Fault> {
    let mut git = git();
    git.arg("--git-dir").arg(job.dir);
    // Packs can be hard-linked; and nothing may repack them, or run a hook, behind our back.
    let ours = [
        "fetch.unpackLimit=1",
        "gc.auto=0",
        "maintenance.auto=false",
        "fetch.writeCommitGraph=false",
        "core.hooksPath=/dev/null",
    ];
    for setting in job.store.config()?.overrides.iter().map(String::as_str).chain(ours) {
        git.args(["-c", setting]);
    }
    // git applies `insteadOf` itself, so a token in it is on no command line.
    git.args([
        "fetch",
        "--progress",
        "--no-tags",
        "--prune",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        "--",
        job.url,
    ]);
    git.args(job.want.refspecs());
    if !on_terminal {
        git.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        if std::env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
            git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
    }

    let mut said = String::new();
    let hear = |line: &str| {
        if !job.transfer.read_git_line(line) && said.len() < 1 << 16 {
            said.extend([line, "\n"]);
        }
    };
    let longest_silence = (!on_terminal).then_some(job.store.settings().silence);
    match process::run(git, job.store.cancel(), longest_silence, hear).map_err(cannot_start)? {
        Ending::Exited(status) if status.success() => Ok(None),
        Ending::Exited(_) => Ok(Some(said)),
        Ending::Cancelled | Ending::Silent => Err(Fault::Silent),
    }
}
