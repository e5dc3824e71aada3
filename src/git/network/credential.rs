//! A credential as `git credential fill` gives it. Nothing here implements `Debug`, so none can be
//! printed.

use std::sync::atomic::{AtomicBool, Ordering};

/// What goes into the `Authorization` header.
#[derive(Clone)]
pub(super) enum Authorization {
    Basic {
        username: String,
        password: String,
    },
    /// A scheme and a value that the helper encoded itself, such as `Bearer …`.
    Encoded(String),
}

pub(super) struct Credential {
    pub authorization: Authorization,
    /// git's whole answer, which `git credential approve` wants back.
    pub description: String,
    accepted: AtomicBool,
}

impl Credential {
    /// `None` where the description has no complete credential.
    pub fn parse(description: String) -> Option<Self> {
        let value = |key| value_of(&description, key);
        let authorization = match (value("authtype"), value("credential")) {
            (Some(scheme), Some(encoded)) => Authorization::Encoded(format!("{scheme} {encoded}")),
            _ => Authorization::Basic {
                username: value("username")?.into(),
                password: value("password")?.into(),
            },
        };
        Some(Self {
            authorization,
            description,
            accepted: AtomicBool::new(false),
        })
    }

    /// git keeps the path in its answer only under `credential.useHttpPath`.
    pub fn is_for_one_repo(&self) -> bool {
        value_of(&self.description, "path").is_some()
    }

    pub fn was_accepted(&self) -> bool {
        self.accepted.load(Ordering::SeqCst)
    }

    /// Notes that the host has accepted it. True the first time.
    pub fn mark_accepted(&self) -> bool {
        !self.accepted.swap(true, Ordering::SeqCst)
    }
}

fn value_of<'a>(description: &'a str, key: &str) -> Option<&'a str> {
    description
        .split('\n')
        .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
}
