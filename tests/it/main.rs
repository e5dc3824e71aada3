//! The binary, run as a user runs it: against real git repos, with a scratch home and no network.
//! These tests use shell scripts, symlinks and a pseudo-terminal, so they run on Unix alone.
#![cfg(unix)]

mod apm_browse;
mod apm_real;
mod apm_world;
mod apm_write;
mod conflicts;
mod install;
#[allow(dead_code, unused_imports)]
mod support;
