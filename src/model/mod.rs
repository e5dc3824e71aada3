//! What every format and both front ends speak of. No I/O.

mod flag;
mod format;
mod graph;
mod id;
mod left_out;
mod outline;
mod plan;

pub use flag::{Flag, FlagKind, Note, NoteKind, Rewording};
pub use format::{FormatId, FormatNames, Inclusion};
pub use graph::{Graph, MAX_DEPTH, MAX_PACKAGES, Node, Requirement, Site};
pub use id::{CommitId, PackageId, RepoId, Source};
pub use left_out::{LeftOut, Reason};
pub use outline::Branch;
pub use plan::{
    Candidate, Change, Conflict, Decision, FileEdit, Goal, Location, Plan, Request, Restore,
};
