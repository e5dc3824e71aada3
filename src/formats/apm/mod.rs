//! APM's format: `apm.yml` and `apm.lock.yaml`. Pins are read, reviewed and written here; apm
//! deploys them.
//!
//! ```text
//! manifest, lockfile ─resolve─▶ Plan ─edit─▶ new pins ─apm install─▶ deployed files ─verify─▶ done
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

use std::path::Path;

use self::contents::{deliver, emoji};
use self::files::dependency::Dependency;
use self::files::lock::{Lock, deployed_path};
use self::files::lock_entry::{Deployed, LockEntry};
use self::files::manifest::Manifest;
use self::files::role;
use self::files::root::ApmRoot;
use self::source::environment::Environment;
use self::source::origin::{GitOrigin, Origin, is_single_file};
use self::source::version::Spec;
use crate::audit::{Auditable, Repository};
use crate::examine::{Delivery, Usage};
use crate::git::Objects;
use crate::layout::{FormatLayout, InstallFolder, RootCandidate};
use crate::lock_merge::{Mergeable, Overlay};
use crate::model::{CommitId, Flag, FormatId, FormatNames, PackageId};
use crate::project::{Address, DeployRules, Extensions, Format, Project, TrialFile, Trials};
use crate::util::error::Result;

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

const LAYOUT: FormatLayout = FormatLayout {
    id: FORMAT,
    locks: &[LOCK, LEGACY_LOCK],
    install_folder: Some(InstallFolder {
        name: MODULES,
        needs_lock: false,
    }),
    attached_root: None,
    is_optional: false,
    may_lack_commits: false,
    lock_is_the_manifest: false,
};

pub struct Apm;

impl Format for Apm {
    fn layout(&self) -> &'static FormatLayout {
        &LAYOUT
    }

    fn extensions(&self) -> Extensions {
        Extensions {
            deploy_rules: Some(&Self),
            trials: Some(&Self),
            ..Extensions::default()
        }
    }

    fn is_root(&self, candidate: &RootCandidate<'_>) -> bool {
        role::is_root(candidate)
    }

    fn mergeable_files(&self) -> &'static [Mergeable] {
        files::merge::FILES
    }

    fn open_with(&self, root: &Path, overlay: &Overlay) -> Result<Box<dyn Project>> {
        Ok(Box::new(ApmRoot::open_with(root, overlay)?))
    }

    /// A local package has a manifest too. The project's instructions may import a package's files.
    fn reads(&self, path: &str) -> bool {
        crate::util::repo_path::file_name(path) == MANIFEST
            || contents::imports::INSTRUCTION_FILES.contains(&path)
    }

    fn also_reads(&self, path: &str, content: &[u8]) -> Vec<String> {
        if crate::util::repo_path::extension(path) != "md" {
            return Vec::new();
        }
        let text = String::from_utf8_lossy(content);
        Vec::from_iter(contents::imports::imported_files(path, &text))
    }

    fn is_manifest(&self, path: &str) -> bool {
        // An installed or deployed package may have one too.
        let is_installed = |name| name == MODULES || (name == "skills" && path.starts_with('.'));
        crate::util::repo_path::file_name(path) == MANIFEST && !path.split('/').any(is_installed)
    }

    fn has_dependencies(&self, manifest: &[u8]) -> bool {
        let manifest = Manifest::parse(&crate::text::decode(manifest), &Environment::default());
        !manifest.dependencies.is_empty()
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

    fn is_content(&self, path: &str) -> bool {
        let is_listed_folder = |folder: &str| matches!(folder, "agents" | "commands");
        let is_agent_or_command =
            path.ends_with(".md") && path.rsplit('/').nth(1).is_some_and(is_listed_folder);
        deliver::skill_folder(path).is_some() || is_single_file(path) || is_agent_or_command
    }

    fn manifests(&self, repository: &Repository) -> Vec<Box<dyn Auditable>> {
        audit::find(repository)
    }

    #[cfg(test)]
    fn sample(&self) -> crate::project::Sample {
        sample::diamond()
    }
}

impl DeployRules for Apm {
    fn refusals(
        &self,
        objects: &Objects,
        old: Option<&Delivery>,
        new: &Delivery,
    ) -> Result<Vec<Flag>> {
        emoji::flags(objects, old, new)
    }
}

impl Trials for Apm {
    fn project_requiring(&self, objects: &Objects, address: &Address) -> Result<Option<TrialFile>> {
        let manifest = trial::manifest(objects, address)?;
        Ok(manifest.map(|text| TrialFile {
            name: MANIFEST,
            text,
        }))
    }
}
