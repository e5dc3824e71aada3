//! Plumbing that every other module uses: errors, files, processes and threads.

pub mod disk;
pub mod error;
pub mod failpoint;
pub mod file_names;
pub mod platform;
pub mod process;
pub mod repo_path;
pub mod sync;
