//! An OpenProse install root, as the engine sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::contents::reach;
use super::contents::reach::Followed;
use super::files::lock::Lock;
use super::files::root::ProseRoot;
use super::names::{FORMAT, LOCK, repo_of};
use super::resolve::plan;
use super::source::reference::repo_id;
use super::{clones, install};
use crate::examine::Usage;
use crate::git;
use crate::git::{Difference, Rev, Store};
use crate::model::{FileEdit, FormatId, Graph, Node, PackageId, Plan, RepoId, Request};
use crate::project::{
    Absence, EditedFile, Facts, Kept, Prepared, Presence, Project, Upstream, Work, WriteContext,
};
use crate::resolve::holds::HoldAction;
use crate::util::disk;
use crate::util::error::Result;

pub struct OpenProject {
    root: ProseRoot,
    followed: Followed,
}

impl OpenProject {
    pub fn new(root: ProseRoot) -> Self {
        Self {
            root,
            followed: Followed::default(),
        }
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

    fn prepare<'a>(&'a self, plan: &'a Plan, context: WriteContext<'a>) -> Result<Prepared<'a>> {
        install::prepare(&self.root, plan, context)
    }

    fn introduce_kept(&self, kept: &[Kept], store: &Store) {
        for Kept { path, kept_at, .. } in kept {
            if let Ok(repo) = repo_id(&disk::relative(path, &self.root.deps())) {
                store.add_spare(&repo, kept_at.clone());
            }
        }
    }

    fn kept_in_format_1(&self, lock: &[u8], state: &Path) -> Vec<Kept> {
        // A lock that cannot be read pinned nothing that could have been replaced.
        let pins = Lock::parse(LOCK, lock).unwrap_or_default().pins.clone();
        let kept = |(repo, pin): (RepoId, _)| Kept {
            path: self.root.clone_dir(&repo),
            kept_at: state
                .join("displaced")
                .join(disk::folder_name(repo.as_str())),
            pin: Some(pin),
        };
        pins.into_iter().map(kept).collect()
    }

    fn hold(&self, packages: &[PackageId], action: HoldAction) -> Result<FileEdit> {
        let lock = self.root.lock.as_ref().map_err(Clone::clone)?;
        let mut next = lock.clone();
        for repo in packages.iter().filter_map(PackageId::repo) {
            match action {
                HoldAction::Hold => next.holds.insert(repo.clone()),
                HoldAction::Release => next.holds.remove(repo),
            };
        }
        self.root.lock_edit(&next)
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        let tied = node
            .requirements
            .iter()
            .any(|requirement| requirement.by.is_project() && requirement.version.is_some());
        Ok(Upstream {
            tied,
            ..Upstream::at(store.locate(repo_of(package)?, &Rev::Head)?)
        })
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        package
            .repo()
            .map_or_else(|| self.root.dir.clone(), |repo| self.root.clone_dir(repo))
    }

    fn presence(&self, package: &PackageId, node: &Node, _store: &Store) -> Presence {
        let clone = git::Clone::at(self.directory(package));
        let Some(pin) = &node.pinned else {
            return Presence::Missing;
        };
        if clone.is_untouched_at(pin) {
            return Presence::Installed;
        }
        match clone.status() {
            Some((_, differences)) if !differences.is_empty() => Presence::Edited,
            Some((head, _)) if head.same(pin) => Presence::Installed,
            _ => Presence::Missing,
        }
    }

    fn absence(&self, package: &PackageId, node: &Node) -> Absence {
        match (&node.pinned, git::Clone::at(self.directory(package)).head()) {
            (None, _) => Absence::NotPinned,
            (_, Some(head)) => Absence::OtherCommit(head),
            (_, None) => Absence::NotInstalled,
        }
    }

    fn work_in(&self, package: &PackageId, store: &Store) -> Option<Work> {
        let repo = package.repo()?;
        let dir = self.root.clone_dir(repo);
        let pin = self.root.lock.as_ref().ok()?.pins.get(repo)?;
        let pieces = if dir.symlink_metadata().is_ok() {
            clones::work_in(&dir, repo, &[pin], store)
        } else {
            Vec::new()
        };
        if pieces.is_empty() {
            return None;
        }
        let differences = git::Clone::at(dir.clone())
            .status()
            .map(|(_, differences)| differences)
            .unwrap_or_default();
        let file = |path: &str| EditedFile {
            path: dir.join(path),
            original: Some(path.to_owned()),
        };
        let files = differences
            .iter()
            .filter(|one| !matches!(one, Difference::Deleted(_)))
            .map(|one| file(one.path()))
            .collect();
        Some(Work {
            place: disk::relative(&dir, &self.root.dir),
            pieces,
            files,
        })
    }

    fn usages(&self, graph: &Graph, store: &Store) -> BTreeMap<PackageId, Usage> {
        reach::usages(&self.root, graph, &self.followed, store)
    }
}
