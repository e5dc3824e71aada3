//! Who may approve a plan, and what was decided about each row.

pub mod decisions;
pub mod gate;
mod major_version;
pub mod skips;
pub mod unattended;
