//! Asking `git credential`, which runs the user's helpers and prompts by git's own rules.
//!
//! A failure here is never reported. The system's git then runs the fetch, meets the same failure,
//! and says why.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::{env, fs};

use super::credential::Credential;
use super::invocation;
use super::prompts::Prompts;
use super::request::Attempt;
use crate::util::sync::RUNTIME;

/// Whether git would answer these `WWW-Authenticate` challenges as the built-in client can.
pub(super) fn can_answer(url: &gix::Url, challenges: &[String]) -> bool {
    let names_known_scheme = |challenge: &String| {
        let scheme = challenge.split_whitespace().next().unwrap_or_default();
        scheme.eq_ignore_ascii_case("basic") || scheme.eq_ignore_ascii_case("bearer")
    };
    url.scheme == gix::url::Scheme::Https
        && challenges.iter().any(names_known_scheme)
        && !netrc_may_apply(url.host().unwrap_or_default())
}

/// git tries `.netrc` before any helper.
fn netrc_may_apply(host: &str) -> bool {
    // Like git, this prefers $HOME on Windows too.
    let in_home = gix::path::env::home_dir()
        .into_iter()
        .flat_map(|home| [home.join(".netrc"), home.join("_netrc")]);
    let files = in_home.chain(env::var_os("NETRC").map(PathBuf::from));
    // A file that cannot be read gives git nothing either.
    files.filter_map(|path| fs::read(path).ok()).any(|bytes| {
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        text.contains(&host.to_lowercase()) || text.contains("default")
    })
}

/// The credential for `url`: from a helper, or else from a prompt.
pub(super) fn fill(
    attempt: &Attempt<'_>,
    url: &gix::Url,
    challenges: &[String],
) -> Option<Credential> {
    let address = url.to_bstring().to_string();
    if address.contains(char::is_control) {
        return None;
    }
    // A header's value holds no line break.
    let challenges: String = challenges
        .iter()
        .map(|challenge| format!("wwwauth[]={challenge}\n"))
        .collect();
    let question = format!("capability[]=authtype\nurl={address}\n{challenges}\n");
    let ask = |prompts| Credential::parse(run(attempt, "fill", &question, prompts)?);
    if let Some(credential) = ask(Prompts::Off) {
        return Some(credential);
    }
    invocation::with_prompts(attempt, ask).flatten()
}

/// Lets the helpers store a credential that the host has accepted.
pub(super) fn approve_once(attempt: &Attempt<'_>, credential: &Credential) {
    if credential.mark_accepted() {
        run(attempt, "approve", &credential.description, Prompts::Off);
    }
}

/// What `git credential ACTION` prints. `None` if it fails, is cancelled, or times out.
fn run(attempt: &Attempt<'_>, action: &str, input: &str, prompts: Prompts) -> Option<String> {
    let mut git = invocation::git(attempt, prompts);
    // A helper may show a code to type in elsewhere.
    let messages = if prompts == Prompts::Terminal {
        Stdio::inherit()
    } else {
        Stdio::null()
    };
    git.args(["credential", action])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(messages);
    let mut child = git.spawn().ok()?;
    let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take())?;

    let input = input.to_owned();
    let exchange = RUNTIME.spawn_blocking(move || {
        stdin.write_all(input.as_bytes())?;
        drop(stdin);
        let mut output = String::new();
        stdout.read_to_string(&mut output).map(|_| output)
    });
    let timeout = prompts
        .longest_silence(attempt.network.settings.silence)
        .unwrap_or(std::time::Duration::MAX);
    let ended = attempt
        .network
        .cancel
        .block_on(async { tokio::time::timeout(timeout, exchange).await });
    // From the outside in: not cancelled, not timed out, no panic, and no I/O error.
    let Some(Ok(Ok(Ok(output)))) = ended else {
        // This fails only if git has exited already.
        child.kill().and_then(|()| child.wait()).ok();
        return None;
    };
    let status = child.wait().ok()?;
    status.success().then_some(output)
}
