//! OpenProse's format: references in `*.prose.md`, pins in `prose.lock`, clones in `deps/`.

pub mod audit;
mod choose;
mod install;
pub mod interface;
pub mod lock;
mod plan;
pub mod reach;
pub mod reference;
mod resolve;
mod root;
pub mod scan;
mod script;
pub mod snapshot;
pub mod target;

use std::path::{Path, PathBuf};

pub use install::strays;
pub use root::{ATTACHED_ROOT, Root, find_root, is_contract, outside_deps};

use crate::{
    error::{Error, Result},
    git::{self, Rev, Store},
    model::{CommitId, FileEdit, Format, Graph, Node, PackageId, Plan, RepoId, Request, Site},
    project::{Applied, ApplyContext, Facts, Presence, Project, Reach, Upstream},
};

pub const EXTENSION: &str = ".prose.md";
pub const LOCK: &str = "prose.lock";

pub fn package(repo: &RepoId) -> PackageId {
    PackageId::git(Format::OpenProse, repo.clone(), "")
}

fn repo_of(package: &PackageId) -> Result<&RepoId> {
    package.repo().ok_or_else(|| Error::new(format!("{package} is not a git repository")))
}

impl Project for Root {
    fn format(&self) -> Format {
        Format::OpenProse
    }

    fn root(&self) -> &Path {
        &self.dir
    }

    fn resolve(&self, request: &Request, facts: &Facts) -> Plan {
        for repo in self.lock.iter().flat_map(|lock| lock.pins.keys()) {
            facts.store().add_spare(repo, self.clone_dir(repo));
        }
        plan::make(self, request, facts)
    }

    fn prepare_undo(&self, edits: &[FileEdit], state: &Path, store: &Store) {
        let locks =
            edits.iter().filter(|edit| edit.format == Format::OpenProse).filter_map(|edit| edit.after.as_deref());
        for repo in locks.flat_map(|bytes| lock::Lock::parse(LOCK, bytes)).flat_map(|lock| lock.pins.into_keys()) {
            store.add_spare(&repo, install::displaced(state, &repo));
        }
    }

    fn apply(&self, plan: &Plan, context: &ApplyContext<'_>) -> Result<Applied> {
        install::apply(self, plan, context)
    }

    fn hold(&self, packages: &[PackageId], held: bool) -> Result<FileEdit> {
        let lock = self.lock.as_ref().map_err(Clone::clone)?;
        let mut next = lock.clone();
        next.holds.retain(|repo| !packages.contains(&package(repo)));
        next.holds.extend(packages.iter().filter(|_| held).filter_map(PackageId::repo).cloned());
        self.lock_edit(&next)
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        let tied =
            node.requirements.iter().any(|requirement| requirement.by.is_project() && requirement.version.is_some());
        Ok(Upstream { commit: store.locate(repo_of(package)?, &Rev::Head)?, tag: None, tied })
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        package.repo().map_or_else(|| self.dir.clone(), |repo| self.clone_dir(repo))
    }

    fn presence(&self, package: &PackageId, node: &Node, _store: &Store) -> Presence {
        let clone = git::Clone::at(self.directory(package));
        let Some(pin) = &node.pinned else { return Presence::Missing };
        if clone.is_untouched_at(pin) {
            return Presence::Installed;
        }
        match clone.status() {
            Some((_, differences)) if !differences.is_empty() => Presence::Edited,
            Some((head, _)) if head.same(pin) => Presence::Installed,
            _ => Presence::Missing,
        }
    }

    fn reach(&self, graph: &Graph, package: &PackageId, commit: &CommitId, store: &Store) -> Result<Reach> {
        reach::Entered::walk(self, graph, &[package], store)?.reach(package, commit, store)
    }

    fn reach_from(&self, site: &Site, package: &PackageId, commit: &CommitId, store: &Store) -> Result<Reach> {
        let entrance = reference::Reference::from_argument(&site.reference)?.path;
        reach::within(repo_of(package)?, commit, &[Some(entrance)].into(), store)
    }
}
