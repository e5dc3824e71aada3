//! APM's format: `apm.yml` and `apm.lock.yaml`.

use crate::{
    error::Result,
    project::{Location, Project},
};

/// The nearest APM install root, if there is one.
pub fn discover(_location: &Location) -> Result<Option<Box<dyn Project>>> {
    Ok(None)
}
