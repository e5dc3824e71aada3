//! Where a package comes from: its URL, its ref and its credentials.

pub mod environment;
pub mod origin;
pub mod reference;
pub mod token;
pub mod version;
