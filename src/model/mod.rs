//! What both formats and both front ends speak of. No I/O.

mod graph;
mod id;
mod outline;
mod plan;

pub use graph::{Graph, MAX_DEPTH, MAX_PACKAGES, Node, Requirement, STANDARD_LIBRARY, Site};
pub use id::{CommitId, Format, PackageId, RepoId, Source};
pub use outline::Branch;
pub use plan::{Candidate, Change, Conflict, Decision, FileEdit, Flag, FlagKind, Goal, Plan, Request};
