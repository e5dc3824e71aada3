//! APM's format: `apm.yml` and `apm.lock.yaml`. Pins are read, reviewed and written here; apm deploys them.
//!
//! ```text
//! manifest, lock ──walk, choose──▶ Plan ──edit──▶ new pins ──handover──▶ apm install ──verify──▶ done
//!                     ▲ remote                                                           └──▶ snapshot
//! ```

mod audit;
mod contents;
mod files;
mod install;
mod project;
mod resolve;
#[cfg(test)]
mod sample;
mod source;
mod trial;

use std::fs::File;
use std::path::{Path, PathBuf};

use self::contents::{converted, deliver, emoji};
use self::files::document::Problem;
use self::files::lock::{Deployed, Lock, LockEntry, deployed_path};
use self::files::manifest::{Dependency, Manifest};
use self::files::root::ApmRoot;
use self::files::{lock, role};
use self::install::{handover, take_back};
use self::source::environment::Environment;
use self::source::origin::{GitOrigin, Origin, is_single_file};
use self::source::version::Spec;
use crate::audit::{Auditable, Auditor, Layout, Repository};
use crate::examine::{Delivery, Usage};
use crate::git::{Objects, Store};
use crate::install::transaction::Reversal;
use crate::model::{CommitId, Flag, FormatId, FormatNames, Location, PackageId};
use crate::project::{Address, DeployedFile, Format, Project, SourceFile};
use crate::util::error::{Result, Warning};

const FORMAT: FormatId = FormatId(&FormatNames {
    rank: 1,
    key: "apm",
    title: "APM",
    override_advice: "name the ref that you want in apm.yml",
});

const MANIFEST: &str = "apm.yml";
const LOCK: &str = "apm.lock.yaml";
/// The lock's older name. apm still reads it, and renames it when it installs.
const LEGACY_LOCK: &str = "apm.lock";
/// Where apm installs packages, in the install root.
const MODULES: &str = "apm_modules";

pub struct Apm;

impl Format for Apm {
    fn id(&self) -> FormatId {
        FORMAT
    }

    fn find_root(&self, location: &Location) -> Option<PathBuf> {
        role::nearest_install_root(location).map(Path::to_owned)
    }

    fn open(&self, root: &Path) -> Result<Box<dyn Project>> {
        Ok(Box::new(ApmRoot::open(root)?))
    }

    fn locks(&self) -> &'static [&'static str] {
        &[LOCK, LEGACY_LOCK]
    }

    /// A local package has a manifest too.
    fn reads(&self, path: &str) -> bool {
        crate::util::repo_path::file_name(path) == MANIFEST
    }

    fn project_requiring(
        &self,
        objects: &Objects,
        address: &Address,
    ) -> Result<Option<(&'static str, String)>> {
        Ok(trial::manifest(objects, address)?.map(|text| (MANIFEST, text)))
    }

    fn is_converted_from(&self, file: &DeployedFile<'_>, sources: &[SourceFile]) -> bool {
        converted::is_converted_from(file, sources)
    }

    fn delivery(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        usage: &Usage,
    ) -> Result<Delivery> {
        deliver::delivery(objects, commit, package.path(), usage)
    }

    fn objections(
        &self,
        objects: &Objects,
        old: Option<&Delivery>,
        new: &Delivery,
    ) -> Result<Vec<Flag>> {
        emoji::flags(objects, old, new)
    }

    fn take_back(
        &self,
        reversal: &Reversal<'_>,
        store: &Store,
        run_lock: &File,
    ) -> Result<Vec<Warning>> {
        take_back::take_back(
            reversal,
            &handover::Apm {
                store,
                run_lock,
                frozen: false,
            },
        )
    }

    fn is_content(&self, path: &str) -> bool {
        let is_listed_folder = |folder: &str| matches!(folder, "agents" | "commands");
        let is_agent_or_command =
            path.ends_with(".md") && path.rsplit('/').nth(1).is_some_and(is_listed_folder);
        deliver::skill_folder(path).is_some() || is_single_file(path) || is_agent_or_command
    }

    #[cfg(test)]
    fn sample(&self) -> crate::project::Sample {
        sample::diamond()
    }
}

impl Layout for Apm {
    fn install_folder(&self) -> Option<&'static str> {
        Some(MODULES)
    }

    fn marks_top(&self, dir: &Path) -> bool {
        lock::exists_in(dir)
    }
}

impl Auditor for Apm {
    fn manifests(&self, repository: &Repository) -> Vec<Box<dyn Auditable>> {
        audit::find(repository)
    }
}
