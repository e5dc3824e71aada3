//! Updates that were available and were not taken.

use serde::Serialize;

use super::{CommitId, PackageId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Newer than `--cooldown` allows. The package may still move to an older commit.
    TooYoung,
    Flagged,
    Conflict,
    Breaking,
    MajorVersion,
    /// It cannot move without another package that was left out.
    Requires,
    Unreachable,
    /// Local changes conflict with it.
    Edits,
    /// Upstream no longer has the package, or a skill that is taken from it. The details give the
    /// new name.
    Gone,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    pub package: PackageId,
    pub reason: Reason,
    /// The commit that was not taken, where that is known.
    pub offered: Option<CommitId>,
    pub details: Vec<String>,
}

impl LeftOut {
    pub fn new(package: &PackageId, reason: Reason, offered: Option<CommitId>) -> Self {
        Self {
            package: package.clone(),
            reason,
            offered,
            details: Vec::new(),
        }
    }

    pub fn because(self, details: impl IntoIterator<Item = String>) -> Self {
        Self {
            details: details.into_iter().collect(),
            ..self
        }
    }
}
