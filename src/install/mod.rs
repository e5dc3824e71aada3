//! The installed files: comparing them with the lock, and changing them safely.

pub mod record;
pub mod transaction;
pub mod workspace;
pub mod write;
