//! One thing to decide.

use std::sync::Arc;

use crate::{
    examine::Report,
    model::{Change, Conflict, Flag, PackageId},
};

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

    /// The flag that stops a write of this row which nobody has reviewed.
    pub fn stopping_flag(&self) -> Option<&Flag> {
        self.flags.iter().find(|flag| flag.stops()).filter(|_| !self.change.is_skipped())
    }
}
