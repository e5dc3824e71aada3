//! One thing to decide.

use std::sync::Arc;

use crate::examine::Report;
use crate::install::Work;
use crate::model::{Change, CommitId, Conflict, Flag, PackageId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowKind {
    Conflict,
    Bump,
    Add,
    Drop,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub change: Change,
    pub conflict: Option<Conflict>,
    pub report: Arc<Report>,
    /// Worst first.
    pub flags: Vec<Flag>,
    /// The tags at the pin and at the commit on offer.
    pub tags: [Option<String>; 2],
    /// The user's edits in the package. Looked for only in a review.
    pub work: Option<Work>,
    /// For a new package, the bumps without which it would not come.
    pub brought_by: Vec<PackageId>,
}

impl Row {
    pub fn package(&self) -> &PackageId {
        &self.change.package
    }

    pub fn kind(&self) -> RowKind {
        match (&self.conflict, self.change.is_new(), self.change.target()) {
            (Some(_), ..) => RowKind::Conflict,
            (_, true, _) => RowKind::Add,
            (.., None) => RowKind::Drop,
            _ => RowKind::Bump,
        }
    }

    pub fn has_tags(&self) -> bool {
        self.tags.iter().any(Option::is_some)
    }

    /// `v1.0.0 → v2.0.0`, with an id for an end that has no tag.
    pub fn movement(&self) -> String {
        match self.ends() {
            [None, None] => "no commit".to_owned(),
            [from, to] => format!("{} → {}", from.unwrap_or("new"), to.unwrap_or("dropped")),
        }
    }

    pub fn ends(&self) -> [Option<&str>; 2] {
        let [from, to] = [self.change.from.as_ref(), self.change.target()]
            .map(|commit| commit.map(CommitId::short));
        let from = from.or(self.change.leaves_an_unknown_pin().then_some("unknown"));
        [
            self.tags[0].as_deref().or(from),
            self.tags[1].as_deref().or(to),
        ]
    }

    /// The flag that stops a write of this row which nobody has reviewed.
    pub fn stopping_flag(&self) -> Option<&Flag> {
        self.flags
            .iter()
            .find(|flag| flag.stops())
            .filter(|_| !self.change.is_skipped())
    }
}
