//! What every format's resolver shares: facts from git, tags, holds and the cooldown.

pub mod chains;
pub mod cooldown;
pub mod facts;
pub mod holds;
pub mod pins;
pub mod tags;
