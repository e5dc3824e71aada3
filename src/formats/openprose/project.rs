//! An OpenProse install root, as the engine sees it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    install, lock,
    names::{FORMAT, LOCK, package, repo_of},
    plan,
    reach::{self, Followed},
    root::Root,
};
use crate::{
    error::Result,
    examine::Usage,
    git::{self, Rev, Store},
    model::{FileEdit, FormatId, Graph, Node, PackageId, Plan, Request},
    project::{Applied, ApplyContext, Facts, Presence, Project, Upstream},
};

pub struct OpenProject {
    root: Root,
    followed: Followed,
}

impl OpenProject {
    pub fn new(root: Root) -> Self {
        Self { root, followed: Followed::default() }
    }
}

impl Project for OpenProject {
    fn format(&self) -> FormatId {
        FORMAT
    }

    fn root(&self) -> &Path {
        &self.root.dir
    }

    fn exists(&self) -> bool {
        self.root.is_in_use()
    }

    fn introduce(&self, store: &Store) {
        self.root.offer_clones(store);
    }

    fn resolve(&self, request: &Request, facts: &Facts) -> Plan {
        plan::make(&self.root, request, facts)
    }

    fn prepare_undo(&self, edits: &[FileEdit], state: &Path, store: &Store) {
        let locks = edits.iter().filter(|edit| edit.format == FORMAT).filter_map(|edit| edit.after.as_deref());
        for repo in locks.flat_map(|bytes| lock::Lock::parse(LOCK, bytes)).flat_map(|lock| lock.pins.into_keys()) {
            store.add_spare(&repo, install::displaced(state, &repo));
        }
    }

    fn apply(&self, plan: &Plan, context: &ApplyContext<'_>) -> Result<Applied> {
        install::apply(&self.root, plan, context)
    }

    fn hold(&self, packages: &[PackageId], held: bool) -> Result<FileEdit> {
        let lock = self.root.lock.as_ref().map_err(Clone::clone)?;
        let mut next = lock.clone();
        next.holds.retain(|repo| !packages.contains(&package(repo)));
        next.holds.extend(packages.iter().filter(|_| held).filter_map(PackageId::repo).cloned());
        self.root.lock_edit(&next)
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        let tied =
            node.requirements.iter().any(|requirement| requirement.by.is_project() && requirement.version.is_some());
        Ok(Upstream { commit: store.locate(repo_of(package)?, &Rev::Head)?, tag: None, tied })
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        package.repo().map_or_else(|| self.root.dir.clone(), |repo| self.root.clone_dir(repo))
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

    fn usages(&self, graph: &Graph, store: &Store) -> BTreeMap<PackageId, Usage> {
        reach::usages(&self.root, graph, &self.followed, store)
    }
}
