//! OpenProse's format: references in `*.prose.md`, pins in `prose.lock`, clones in `deps/`.

mod audit;
mod choose;
mod clones;
mod entries;
mod ignore;
mod install;
mod installed;
mod interface;
mod lock;
mod names;
mod plan;
mod project;
mod reach;
mod reference;
mod resolve;
mod root;
#[cfg(test)]
mod sample;
mod scan;
mod script;
mod snapshot;
mod target;
mod trial;

use std::path::{Path, PathBuf};

pub use installed::resolve_reference;
pub use names::ATTACHED_ROOT;
use names::{DEPS, FORMAT, LOCK, STANDARD_LIBRARY, is_contract};

use crate::{
    audit::{Auditable, Auditor, Layout, Repository},
    error::Result,
    examine::{Contract, Delivery, InterfaceChange, Usage},
    git::Objects,
    model::{CommitId, FormatId, Location, PackageId, RepoId, Site},
    project::{Address, Format, Project},
};

pub fn parse_reference(text: &str) -> Result<(RepoId, String, Option<String>)> {
    let reference = reference::Reference::from_argument(text)?;
    Ok((reference.repo, reference.path, reference.version))
}

pub struct OpenProse;

impl Format for OpenProse {
    fn id(&self) -> FormatId {
        FORMAT
    }

    fn find_root(&self, location: &Location) -> Option<PathBuf> {
        Some(root::find(location))
    }

    fn open(&self, root: &Path) -> Result<Box<dyn Project>> {
        Ok(Box::new(project::OpenProject::new(root::Root::open(
            root.to_owned(),
        )?)))
    }

    fn locks(&self) -> &'static [&'static str] {
        &[LOCK]
    }

    fn reads(&self, path: &str) -> bool {
        is_contract(path)
    }

    fn project_requiring(
        &self,
        objects: &Objects,
        address: &Address,
    ) -> Result<Option<(&'static str, String)>> {
        Ok(trial::source(objects, address)?.map(|text| (trial::SOURCE, text)))
    }

    fn delivery(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        usage: &Usage,
    ) -> Result<Delivery> {
        reach::delivery(objects, names::repo_of(package)?, commit, usage)
    }

    fn usage_at(&self, site: &Site) -> Usage {
        match reference::Reference::parse(&site.reference) {
            Ok(Some(reference)) => Usage::Parts([reference.path].into()),
            _ => Usage::Whole,
        }
    }

    fn reference_to(&self, package: &PackageId, file: &str) -> String {
        let path = target::stem(file);
        match path
            .strip_prefix("packages/")
            .filter(|_| package.to_string() == STANDARD_LIBRARY)
        {
            Some(short) if short.starts_with("std/") || short.starts_with("co/") => {
                short.to_owned()
            }
            _ => format!("{package}/{path}"),
        }
    }

    fn library(&self) -> Option<PackageId> {
        reference::repo_id(STANDARD_LIBRARY)
            .ok()
            .map(|repo| names::package(&repo))
    }

    fn full_name(&self, shorthand: &str) -> Option<&'static str> {
        matches!(shorthand, "std" | "co").then_some(STANDARD_LIBRARY)
    }

    fn override_advice(&self) -> &'static str {
        "manually edit prose.lock if needed"
    }

    fn is_content(&self, path: &str) -> bool {
        is_contract(path)
    }

    fn contract(&self, path: &str, text: &str) -> Option<Contract> {
        is_contract(path).then(|| interface::describe(path, text))
    }

    fn interface_changes(&self, path: &str, old: &str, new: &str) -> InterfaceChange {
        if is_contract(path) {
            interface::changes(path, old, new)
        } else {
            InterfaceChange::default()
        }
    }

    #[cfg(test)]
    fn sample(&self) -> crate::project::Sample {
        sample::diamond()
    }
}

impl Layout for OpenProse {
    fn install_folder(&self) -> Option<&'static str> {
        Some(DEPS)
    }

    fn is_install_folder(&self, dir: &Path) -> bool {
        dir.ends_with(DEPS) && dir.with_file_name(LOCK).is_file()
    }

    fn marks_top(&self, dir: &Path) -> bool {
        dir.join(LOCK).exists() || (dir.join(ATTACHED_ROOT).is_dir() && !root::is_home(dir))
    }
}

impl Auditor for OpenProse {
    fn manifests(&self, repository: &Repository) -> Vec<Box<dyn Auditable>> {
        audit::find(repository)
    }
}
