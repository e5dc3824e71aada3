//! Reasons to stop and look at a change.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    /// The only kind that stops an update that nobody reviews.
    HiddenCharacters,
    ZeroWidth,
    FileGone,
    Rewritten,
    Downgrade,
    TagMoved,
    NewDependency,
    Executable,
    Symlink,
    TooYoung,
    /// The change could not be examined.
    Unreadable,
    Script,
    Hook,
    McpServer,
    AllowedTools,
    Skills,
}

/// A reason to look twice at a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub message: String,
}

impl Flag {
    pub fn new(kind: FlagKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
