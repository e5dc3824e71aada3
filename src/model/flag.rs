//! Reasons to stop and look at a change.

use serde::Serialize;

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    HiddenCharacters,
    /// The change, or a file of it, could not be examined.
    Unreadable,
    /// The commit that the package is to leave cannot be told.
    UnknownVersion,
    ZeroWidth,
    FileGone,
    Rewritten,
    Downgrade,
    TagMoved,
    NewDependency,
    Executable,
    Symlink,
    TooYoung,
    Script,
    Hook,
    McpServer,
    AllowedTools,
    Skills,
}

/// What a flag does to a write that nobody reviews.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Stops,
    Warns,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Flag {
    pub kind: FlagKind,
    /// Complete without `file` and `line`.
    pub message: String,
    /// Relative to the package's repo.
    pub file: Option<String>,
    pub line: Option<usize>,
    #[serde(skip)]
    pub effect: Effect,
}

impl Flag {
    pub fn new(kind: FlagKind, message: impl Into<String>) -> Self {
        let effect = match kind {
            FlagKind::HiddenCharacters | FlagKind::Unreadable | FlagKind::UnknownVersion => Effect::Stops,
            _ => Effect::Warns,
        };
        Self { kind, message: message.into(), file: None, line: None, effect }
    }

    pub fn in_file(self, file: &str) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    pub fn at(self, file: &str, line: usize) -> Self {
        Self { line: Some(line), ..self.in_file(file) }
    }

    pub fn only_warning(self) -> Self {
        Self { effect: Effect::Warns, ..self }
    }

    pub fn stops(&self) -> bool {
        self.effect == Effect::Stops
    }
}
