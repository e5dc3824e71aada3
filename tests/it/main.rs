//! The binary, run as a user runs it: against real git repos, with a scratch home and no network.
//! These tests use shell scripts, symlinks and a pseudo-terminal, so they run on Unix alone.
#![cfg(unix)]

mod apm_browse;
mod apm_delivery;
mod apm_locks;
mod apm_real;
mod apm_sign_in;
mod apm_world;
mod apm_write;
mod audit;
mod audit_apm;
mod audit_prose;
mod audit_real;
mod cache;
mod conflicts;
mod credentials;
mod disk_faults;
mod folders;
mod gate;
mod history;
mod hostile_input;
mod hosts;
mod install;
mod network;
mod powers;
mod process_faults;
mod remote_faults;
mod review;
mod skills_real;
mod skills_recover;
mod skills_tui;
mod skills_world;
mod skills_write;
mod stored;
mod support;
mod transaction;
mod tui;
mod tui_review;
mod undo;
mod verdicts;
mod work;
