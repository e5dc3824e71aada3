//! How git and ssh may prompt for a password, a passphrase or a host key.

use std::env;
use std::process::Command;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Prompts {
    /// Only what needs no person: helpers, keys and agents.
    Off,
    /// Also the user's askpass program, which may be a script or a dialog.
    Askpass,
    /// Also the terminal.
    Terminal,
}

impl Prompts {
    pub fn apply_to(self, git: &mut Command) {
        if self == Self::Terminal {
            return;
        }
        git.env("GIT_TERMINAL_PROMPT", "0")
            .env("GCM_INTERACTIVE", "never");
        if self == Self::Off {
            // An empty one also keeps git from `core.askPass` and SSH_ASKPASS.
            git.env("GIT_ASKPASS", "");
        }
        // ssh has no switch for its prompts, but it can be made to ask a program that always fails.
        if env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
            git.env("SSH_ASKPASS_REQUIRE", "force");
            if self == Self::Off || env::var_os("SSH_ASKPASS").is_none() {
                git.env("SSH_ASKPASS", "false");
            }
        }
    }

    /// There is no limit while the user may be typing.
    pub fn longest_silence(self, limit: Duration) -> Option<Duration> {
        if self != Self::Off {
            return None;
        }
        Some(limit)
    }
}

pub(super) fn terminal_is_allowed() -> bool {
    let setting = env::var_os("GIT_TERMINAL_PROMPT").map(gix::config::Boolean::try_from);
    // git itself reports a value that is not a boolean.
    !matches!(setting, Some(Ok(gix::config::Boolean(false))))
}
