//! One fetch into a local repo. The built-in client is the fast way; whatever it cannot do is left to the system's
//! git, so that all that `git clone` reaches is reached.

mod builtin;
mod complaint;
mod config;
mod credential;
mod credential_helper;
mod fault;
mod fetch;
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
pub(super) use self::request::Request;
pub(super) use self::shared::Network;
