//! OpenProse's format: references in `*.prose.md`, pins in `prose.lock`, clones in `deps/`.

mod audit;
mod clones;
mod contents;
mod files;
mod install;
mod names;
mod project;
mod resolve;
#[cfg(test)]
mod sample;
mod source;
mod trial;

use std::path::{Path, PathBuf};

use self::contents::{interface, reach};
use self::files::root;
pub use self::names::ATTACHED_ROOT;
use self::names::{DEPS, FORMAT, LOCK, STANDARD_LIBRARY, is_contract};
pub use self::source::lookup::resolve_reference;
use self::source::{reference, target};
use crate::audit::{Auditable, Auditor, Layout, Repository};
use crate::examine::{Contract, Delivery, InterfaceChange, Usage};
use crate::git::Objects;
use crate::model::{CommitId, FormatId, Location, PackageId, RepoId, Site};
use crate::project::{Address, Format, Project};
use crate::util::error::Result;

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
        Ok(Box::new(project::OpenProject::new(root::ProseRoot::open(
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
