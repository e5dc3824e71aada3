//! What is in a contract, and which other files it leads to.

pub mod interface;
pub mod reach;
pub mod scan;
pub mod script;
