//! References to contracts in other repositories.

pub mod contract_path;
pub mod lookup;
pub mod reference;
