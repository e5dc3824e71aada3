//! What the system's git said as it failed, and which fault that amounts to.

use super::fault::Fault;
use super::request::Request;
use crate::text;
use crate::util::error::Error;

const MOST_LINES_SHOWN: usize = 6;

// What git or ssh says, in lower case, for each cause.
pub(super) const NEEDS_A_PERSON: &[&str] = &[
    "could not read username",
    "could not read password",
    "terminal prompts disabled",
    "authentication failed",
    "permission denied (",
    "host key verification failed",
    "too many authentication failures",
];
const FROM_THE_HOST: &[&str] = &["remote:", "remote error:"];
const DISK_IS_FULL: &[&str] = &[
    "no space left",
    "read-only file system",
    "quota exceeded",
    "file too large",
];
const OTHER_HASH: &[&str] = &[
    "mismatched algorithms",
    "does not support this repository's object format",
];
const UNKNOWN_HOST_KEY: &[&str] = &["host key verification failed"];
const NO_SUCH_REPO: &[&str] = &["not found", "does not appear to be a git repository"];
const WEB_PAGE: &[&str] = &[
    "is this a git repository",
    "invalid server response",
    "redirection",
];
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

/// Its lines, less those that show progress.
pub(super) struct Complaint(String);

impl Complaint {
    pub fn new(said: String) -> Self {
        Self(said)
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        mentions(&self.0, phrases)
    }

    /// Whether git says so itself. What it passes on from the host tells nothing about this machine.
    fn mentions_itself(&self, phrases: &[&str]) -> bool {
        self.0
            .lines()
            .any(|line| !mentions(line, FROM_THE_HOST) && mentions(line, phrases))
    }

    /// The 403 of "The requested URL returned error: 403".
    fn http_status(&self) -> Option<u16> {
        let (_, rest) = self.0.split_once("returned error: ")?;
        rest.get(..3)?.parse().ok()
    }

    /// `hash` is that of the local repo.
    pub fn into_fault(self, request: &Request<'_>, hash: gix::hash::Kind) -> Fault {
        let cannot = |why: &str, hint: &str| {
            let lines = self
                .0
                .lines()
                .map(|line| text::redact(line.trim()))
                .take(MOST_LINES_SHOWN);
            Error::cannot_fetch(request.repo, why)
                .details(lines)
                .hint(hint)
        };
        let status = self.http_status();
        if let Some(status @ (429 | 500..)) = status {
            Fault::Busy { status, wait: None }
        } else if self.mentions_itself(DISK_IS_FULL) {
            Fault::Final(cannot(
                "the cache cannot be written",
                "Free some disk space, or set PROSEDEPS_CACHE_DIR.",
            ))
        } else if self.mentions_itself(OTHER_HASH) {
            Fault::Restart(other_hash(hash))
        } else if self.mentions(UNKNOWN_HOST_KEY) {
            let hint = "Run this in a terminal, or connect once with ssh, and check the key.";
            Fault::Denied(cannot("ssh does not trust the host's key", hint))
        } else if self.mentions(NEEDS_A_PERSON) || matches!(status, Some(401 | 403)) {
            let hint = "Check the name. For a private repo, set up a credential helper, ~/.netrc or an ssh key, \
                        as for `git clone`.";
            let error = cannot("it needs credentials, or does not exist", hint);
            // A 403 may also be the answer to one request alone.
            if self.mentions(NEEDS_A_PERSON) {
                Fault::Denied(error)
            } else {
                Fault::GitFailed(error)
            }
        } else if self.mentions(NO_SUCH_REPO) {
            Fault::NoSuchRepo(cannot(
                "there is no such repository",
                "Check the name, and that you have access to it.",
            ))
        } else if self.mentions(WEB_PAGE) {
            Fault::WebPage
        } else if self.mentions(TOO_SLOW) {
            Fault::Silent
        } else if self.mentions_itself(LOCAL_DAMAGE) {
            Fault::Restart(hash)
        } else if self.mentions(CUT_SHORT) {
            Fault::Cut
        } else {
            let hint = format!(
                "Check that `git ls-remote {}` works.",
                text::redact(request.url)
            );
            Fault::GitFailed(cannot("git failed", &hint))
        }
    }
}

fn mentions(said: &str, phrases: &[&str]) -> bool {
    let said = said.to_lowercase();
    phrases.iter().any(|phrase| said.contains(phrase))
}

fn other_hash(hash: gix::hash::Kind) -> gix::hash::Kind {
    match hash {
        gix::hash::Kind::Sha1 => gix::hash::Kind::Sha256,
        _ => gix::hash::Kind::Sha1,
    }
}
