//! Installs git-pinned packages of agent instructions, and shows what will change before the lockfile does.
//!
//! The command line is the interface: see the README. This crate's only public item runs it.

mod audit;
mod cli;
mod demo;
mod disk;
mod engine;
mod error;
mod examine;
mod failpoint;
mod formats;
mod git;
mod hidden;
mod model;
mod process;
mod project;
mod repo_path;
mod sync;
mod text;
mod tui;
mod words;
mod yaml;

pub use cli::run;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
