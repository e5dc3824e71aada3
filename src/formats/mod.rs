//! One folder for each format of lock.

pub mod apm;
pub mod openprose;
