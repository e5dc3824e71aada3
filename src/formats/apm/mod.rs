//! APM's format: `apm.yml` and `apm.lock.yaml`. Pins are read, reviewed and written here; apm deploys them.
//!
//! ```text
//! manifest, lock ──walk, choose──▶ Plan ──edit──▶ new pins ──handover──▶ apm install ──verify──▶ done
//!                     ▲ remote                                                           └──▶ snapshot
//! ```

mod apply;
pub mod audit;
mod choose;
pub mod copy;
mod deploy;
mod document;
mod edit;
mod handover;
pub mod hash;
mod holds;
mod installed;
mod lock;
mod manifest;
mod origin;
mod reference;
mod remote;
mod resolve;
mod risks;
mod role;
mod root;
mod snapshot;
mod verify;
mod version;
mod visit;
mod walk;

pub use document::Problem;
pub use lock::{Deployed, Lock, Locked, deployed_path};
pub use manifest::{Dependency, Manifest};
pub use origin::{GitOrigin, Origin, is_single_file};
pub use role::is_install_root;
use root::Root;
pub use version::{Spec, best_in_range};

use crate::{
    error::Result,
    git::worktree,
    project::{Location, Project},
};

pub const MANIFEST: &str = "apm.yml";
pub const LOCK: &str = "apm.lock.yaml";
/// Where apm installs packages, in the install root.
pub const MODULES: &str = "apm_modules";

/// The nearest APM install root, if there is one.
pub fn discover(location: &Location) -> Result<Option<Box<dyn Project>>> {
    let has_manifest = |dir: &&std::path::Path| dir.join(MANIFEST).exists();
    // An installed package may bring a manifest and a lock of its own.
    let start = location.dir.ancestors().filter(|dir| dir.ends_with(MODULES)).last().unwrap_or(&location.dir);
    let found = match (&location.root, worktree::top_level(start)) {
        (Some(root), _) => Some(root.as_path()).filter(has_manifest),
        (None, Some(top)) => {
            start.ancestors().take_while(|dir| dir.starts_with(top)).find(|dir| is_install_root(top, dir))
        }
        // Outside git nothing marks the top, so a manifest further up counts only with a lock.
        (None, None) => {
            let mut folders = start.ancestors().filter(has_manifest);
            folders.clone().find(|dir| dir.join(LOCK).exists()).or(folders.find(|dir| *dir == start))
        }
    };
    Ok(found.map(Root::open).transpose()?.map(|root| Box::new(root) as Box<dyn Project>))
}
