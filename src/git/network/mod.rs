//! One fetch into a local repo. The built-in client is the fast way; whatever it cannot do is left
//! to the system's git, so anything that `git clone` can reach works here too.

mod builtin;
mod config;
mod credential;
mod credential_helper;
mod fault;
mod fetch;
mod git_stderr;
mod http;
mod invocation;
mod keyring;
mod negotiation;
pub mod progress;
mod prompts;
mod protocol;
mod refs;
mod request;
mod shared;
mod system_git;

pub(super) use self::fetch::fetch;
pub(super) use self::request::FetchRequest;
pub(super) use self::shared::Network;
