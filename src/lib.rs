//! Installs git-pinned packages of agent instructions, and shows what will change before the lockfile does.
//!
//! The command line is the interface: see the README. This crate's only public item runs it.

mod disk;
mod error;
mod failpoint;
mod git;
mod hidden;
mod model;
mod project;
mod sync;
mod text;
mod yaml;
