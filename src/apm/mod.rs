//! APM's format: `apm.yml` and `apm.lock.yaml`.

mod document;
pub mod hash;
mod lock;
mod manifest;
mod origin;
mod reference;
mod role;
mod version;

pub use document::Problem;
pub use lock::{Deployed, Lock, Locked, deployed_path};
pub use manifest::{Dependency, Manifest};
pub use origin::{GitOrigin, Origin};
pub use role::is_install_root;
pub use version::{Spec, best_in_range};

use crate::{
    error::Result,
    project::{Location, Project},
};

pub const MANIFEST: &str = "apm.yml";
pub const LOCK: &str = "apm.lock.yaml";
/// Where apm installs packages, in the install root.
pub const MODULES: &str = "apm_modules";

/// The nearest APM install root, if there is one.
pub fn discover(_location: &Location) -> Result<Option<Box<dyn Project>>> {
    Ok(None)
}
