//! References to contracts in other repositories.

pub mod lookup;
pub mod reference;
pub mod target;
