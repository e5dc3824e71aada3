//! Reading and editing `skills-lock.json`.

pub mod lock;
pub mod root;
pub mod source;
