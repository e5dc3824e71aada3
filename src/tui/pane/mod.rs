//! What the panes and pages say, as documents.

pub mod diff;
pub mod help;
pub mod markdown;
pub mod package;
pub mod report;
pub mod row;

/// Of any one list. The diff and the list of commits have the rest.
const LISTED: usize = 40;
