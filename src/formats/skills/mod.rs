//! The format of `npx skills`: `skills-lock.json`, and a copy of each skill in the agents' folders.
//!
//! The lock has a hash of each skill's folder and no commit, so the commit is recovered from the repo's history.
//!
//! ```text
//! lock ──recover (search, hash)──▶ pins ──resolve (upstream)──▶ Plan ──install (merge)──▶ copies + lock
//! ```

mod audit;
mod contents;
mod files;
mod install;
mod names;
mod project;
mod resolve;
#[cfg(test)]
mod sample;

use std::path::{Path, PathBuf};

use self::contents::folder;
use self::files::root;
use self::install::copies;
use self::names::FORMAT;
use crate::audit::{Auditable, Auditor, Layout, Repository};
use crate::examine::{Delivery, Usage};
use crate::git::Objects;
use crate::model::{CommitId, FormatId, Location, PackageId};
use crate::project::{Format, Project};
use crate::util::error::Result;
use crate::util::repo_path;

pub struct Skills;

impl Format for Skills {
    fn id(&self) -> FormatId {
        FORMAT
    }

    fn find_root(&self, location: &Location) -> Option<PathBuf> {
        root::find(location)
    }

    fn open(&self, root: &Path) -> Result<Box<dyn Project>> {
        Ok(Box::new(root::SkillsRoot::open(root)))
    }

    fn locks(&self) -> &'static [&'static str] {
        &[names::LOCK]
    }

    /// A skill whose hash is of no commit may be known by its copy.
    fn reads(&self, path: &str) -> bool {
        copies::folder_holding(path).is_some()
    }

    fn locate(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        last_known: &str,
    ) -> Result<String> {
        let found = folder::find(
            objects,
            commit,
            package.name().unwrap_or_default(),
            last_known,
        )?;
        Ok(found.unwrap_or_else(|| last_known.to_owned()))
    }

    fn delivery(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        _usage: &Usage,
    ) -> Result<Delivery> {
        folder::delivery(objects, commit, package.path())
    }

    fn is_content(&self, path: &str) -> bool {
        repo_path::ending(path) == "md"
    }

    #[cfg(test)]
    fn sample(&self) -> crate::project::Sample {
        sample::three_behind()
    }
}

/// The agents' folders also hold the project's own files, and those of other formats. So no folder is set apart.
impl Layout for Skills {
    fn install_folder(&self) -> Option<&'static str> {
        None
    }

    fn marks_top(&self, _dir: &Path) -> bool {
        false
    }
}

impl Auditor for Skills {
    fn optional(&self) -> Option<FormatId> {
        Some(FORMAT)
    }

    fn manifests(&self, repository: &Repository) -> Vec<Box<dyn Auditable>> {
        audit::find(repository)
    }
}
