//! A fetch with the system's git: for ssh, credentials, proxies and whatever else only it can reach.

use std::{env, process::Command};

use super::{fault::Fault, request::Request, shared::Network};
use crate::{
    error::{Error, Result},
    git::system::{cannot_start, git},
    process::{self, Ending},
    text,
};

/// Packs can be hard-linked; and nothing may repack them, or run a hook, behind our back.
const OUR_SETTINGS: [&str; 5] = [
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
    "core.hooksPath=/dev/null",
];

/// How much of what git says is kept.
const MOST_BYTES_HEARD: usize = 1 << 16;

// What git or ssh says, in lower case, for each cause.
const NEEDS_A_PERSON: &[&str] = &[
    "could not read username",
    "could not read password",
    "terminal prompts disabled",
    "authentication failed",
    "permission denied (",
    "host key verification failed",
    "too many authentication failures",
];
const NOT_ON_THE_REMOTE: &[&str] =
    &["not our ref", "unadvertised object", "couldn't find remote ref", "no such remote ref"];
const DISK_IS_FULL: &[&str] = &["no space left", "read-only file system", "quota exceeded", "file too large"];
const OTHER_HASH: &[&str] = &["mismatched algorithms"];
const UNKNOWN_HOST_KEY: &[&str] = &["host key verification failed"];
const NO_SUCH_REPO: &[&str] = &["not found", "does not appear to be a git repository"];
const WEB_PAGE: &[&str] = &["is this a git repository", "invalid server response", "redirection"];
const TOO_SLOW: &[&str] = &["operation too slow"];
const LOCAL_DAMAGE: &[&str] = &[
    "bad object",
    "objects/pack/",
    "corrupt",
    "packfile",
    "cannot lock ref",
    "did not send all necessary",
    "unresolved delta",
    "not a git repository",
];
const CUT_SHORT: &[&str] = &["early eof", "unexpected disconnect", "transfer closed"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Prompts {
    Off,
    OnTheTerminal,
}

/// What git said as it failed, less its progress.
struct Complaint(String);

/// Tries without any prompt first. If a person is needed and there is a terminal, tries again on it.
pub(super) fn fetch(network: &Network, request: &Request<'_>, hash: gix::hash::Kind) -> Result<(), Fault> {
    let turn = network.system_git_turn()?;
    let Some(mut complaint) = run(network, request, Prompts::Off)? else { return Ok(()) };
    drop(turn);

    if complaint.mentions(NEEDS_A_PERSON) && terminal_prompts_are_allowed() {
        request.transfer.enter("waiting for the terminal");
        if let Some(second_try) = network.with_terminal(request.repo, || run(network, request, Prompts::OnTheTerminal))
        {
            let Some(second_complaint) = second_try? else { return Ok(()) };
            complaint = second_complaint;
        }
    }
    Err(complaint.into_fault(request, hash))
}

fn terminal_prompts_are_allowed() -> bool {
    !matches!(env::var("GIT_TERMINAL_PROMPT").as_deref(), Ok("0" | "false"))
}

/// `None` on success.
fn run(network: &Network, request: &Request<'_>, prompts: Prompts) -> Result<Option<Complaint>, Fault> {
    let mut said = String::new();
    let hear = |line: &str| {
        if !request.transfer.read_git_line(line) && said.len() < MOST_BYTES_HEARD {
            said.extend([line, "\n"]);
        }
    };
    let longest_silence = (prompts == Prompts::Off).then_some(network.settings.silence);
    let command = fetch_command(network, request, prompts)?;
    match process::run(command, &network.cancel, longest_silence, hear).map_err(cannot_start)? {
        Ending::Exited(status) if status.success() => Ok(None),
        Ending::Exited(_) => Ok(Some(Complaint(said))),
        Ending::Cancelled => Err(Error::cancelled().into()),
        Ending::Silent => Err(Fault::Silent),
    }
}

fn fetch_command(network: &Network, request: &Request<'_>, prompts: Prompts) -> Result<Command> {
    let mut git = git();
    git.arg("--git-dir").arg(request.dir);
    for setting in network.config()?.overrides.iter().map(String::as_str).chain(OUR_SETTINGS) {
        git.args(["-c", setting]);
    }
    git.args(["fetch", "--progress", "--no-tags", "--prune", "--no-write-fetch-head", "--no-recurse-submodules"]);
    // git applies `insteadOf` itself, so a token in it is on no command line.
    git.args(["--", request.url]).args(request.want.refspecs());
    if prompts == Prompts::Off {
        git.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        if env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
            git.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
    }
    Ok(git)
}

impl Complaint {
    fn mentions(&self, phrases: &[&str]) -> bool {
        let said = self.0.to_lowercase();
        phrases.iter().any(|phrase| said.contains(phrase))
    }

    /// The 403 of "The requested URL returned error: 403".
    fn http_status(&self) -> Option<u16> {
        let (_, rest) = self.0.split_once("returned error: ")?;
        rest.get(..3)?.parse().ok()
    }

    /// `hash` is that of the local repo.
    fn into_fault(self, request: &Request<'_>, hash: gix::hash::Kind) -> Fault {
        let cannot = |why: &str, hint: &str| {
            let lines = self.0.lines().map(|line| text::redact(line.trim())).take(6);
            Fault::Final(Error::new(format!("Cannot fetch {}: {why}", request.repo)).details(lines).hint(hint))
        };
        let status = self.http_status();
        if let Some(status @ (429 | 500..)) = status {
            Fault::Busy { status, wait: None }
        } else if self.mentions(NOT_ON_THE_REMOTE) {
            request.absent()
        } else if self.mentions(DISK_IS_FULL) {
            cannot("the cache cannot be written", "Free some disk space, or set PROSEDEPS_CACHE_DIR.")
        } else if self.mentions(OTHER_HASH) {
            Fault::Restart(other_hash(hash))
        } else if self.mentions(UNKNOWN_HOST_KEY) {
            let hint = "Run this in a terminal, or connect once with ssh, and check the key.";
            cannot("ssh does not trust the host's key", hint)
        } else if self.mentions(NEEDS_A_PERSON) || matches!(status, Some(401 | 403)) {
            let hint = "Check the name. For a private repo, set up a credential helper, ~/.netrc or an ssh key, \
                        as for `git clone`.";
            cannot("it needs credentials, or does not exist", hint)
        } else if self.mentions(NO_SUCH_REPO) {
            cannot("there is no such repository", "Check the name, and that you have access to it.")
        } else if self.mentions(WEB_PAGE) {
            Fault::WebPage
        } else if self.mentions(TOO_SLOW) {
            Fault::Silent
        } else if self.mentions(LOCAL_DAMAGE) {
            Fault::Restart(hash)
        } else if self.mentions(CUT_SHORT) {
            Fault::Cut
        } else {
            cannot("git failed", &format!("Check that `git ls-remote {}` works.", text::redact(request.url)))
        }
    }
}

fn other_hash(hash: gix::hash::Kind) -> gix::hash::Kind {
    match hash {
        gix::hash::Kind::Sha1 => gix::hash::Kind::Sha256,
        _ => gix::hash::Kind::Sha1,
    }
}
