//! Where the clones go: `deps/<repo>`, which git must ignore.

use std::path::PathBuf;

use super::files::ignore;
use super::files::root::ProseRoot;
use crate::install::Clones;
use crate::model::{CommitId, RepoId};
use crate::util::error::{Result, Warning};

impl Clones for ProseRoot {
    fn clones_dir(&self) -> PathBuf {
        self.deps()
    }

    fn pin(&self, repo: &RepoId) -> Option<&CommitId> {
        self.lock.as_ref().ok()?.pins.get(repo)
    }

    fn gitignore(&self, repo: &RepoId) -> Result<Option<Vec<u8>>> {
        ignore::with_deps(self, repo)
    }

    fn first_install_warning(&self) -> Option<Warning> {
        if !self.dir.join("reactor.yml").exists() {
            return None;
        }
        let message =
            "Reactor reads `deps/` too, and would load your dependencies' contracts as your own";
        Some(Warning::new(message).hint("Point Reactor at `src/`."))
    }
}
