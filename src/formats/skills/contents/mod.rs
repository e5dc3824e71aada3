//! The files of a skill at one commit, and their hash.

pub mod digests;
pub mod folder;
pub mod hash;
