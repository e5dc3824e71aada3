//! What a change of a package does: its commits, its files, and the reasons to look twice. It knows no format.
//!
//! A format says which files a commit [delivers](Delivery). [`Comparison::report`] does the rest.

mod compare;
pub mod content;
mod delivery;
pub mod diff;
mod powers;
mod report;

pub use compare::{Basis, Comparison, Detail, Side};
pub use delivery::{Delivery, Usage, referred_paths};
pub use report::{ContractChange, FileReport, FileStatus, InterfaceChange, ItemChange, Report};
