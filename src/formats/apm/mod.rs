//! APM's format: `apm.yml` and `apm.lock.yaml`. Pins are read, reviewed and written here; apm deploys them.
//!
//! ```text
//! manifest, lock ──walk, choose──▶ Plan ──edit──▶ new pins ──handover──▶ apm install ──verify──▶ done
//!                     ▲ remote                                                           └──▶ snapshot
//! ```

mod apply;
mod audit;
mod backstop;
mod choose;
mod conflict;
mod converted;
mod cooldown;
mod copy;
mod deliver;
mod deploy;
mod document;
mod edit;
mod edits;
mod emoji;
mod environment;
mod gone;
mod handover;
mod hash;
mod installed;
mod lock;
mod manifest;
mod origin;
mod project;
mod reference;
mod remote;
mod replace;
mod resolve;
mod role;
mod root;
#[cfg(test)]
mod sample;
mod snapshot;
mod take_back;
mod token;
mod trial;
mod verify;
mod version;
mod visit;
mod walk;

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use document::Problem;
use environment::Environment;
use lock::{Deployed, Lock, Locked, deployed_path};
use manifest::{Dependency, Manifest};
use origin::{GitOrigin, Origin, is_single_file};
use root::Root;
use version::Spec;

use crate::{
    audit::{Auditable, Auditor, Layout, Repository},
    error::{Result, Warning},
    examine::{Delivery, Usage},
    git::{Objects, Store},
    model::{CommitId, Flag, FormatId, FormatNames, Location, PackageId},
    project::{Address, DeployedFile, Format, Project, SourceFile, transaction::Reversal},
};

const FORMAT: FormatId = FormatId(&FormatNames {
    rank: 1,
    key: "apm",
    title: "APM",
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
        Ok(Box::new(Root::open(root)?))
    }

    fn locks(&self) -> &'static [&'static str] {
        &[LOCK, LEGACY_LOCK]
    }

    /// A local package has a manifest too.
    fn reads(&self, path: &str) -> bool {
        crate::repo_path::file_name(path) == MANIFEST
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

    fn override_advice(&self) -> &'static str {
        "name the ref that you want in apm.yml"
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
