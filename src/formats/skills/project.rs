//! A folder with a `skills-lock.json`, as the engine sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::contents::digests;
use super::contents::digests::Digests;
use super::files::root::SkillsRoot;
use super::install::copies::AgentFolders;
use super::install::{copies, edits, undo};
use super::names::{FORMAT, folder_name};
use super::resolve::recover;
use super::{install, resolve};
use crate::examine::Usage;
use crate::git::Store;
use crate::model::{CommitId, FileEdit, FormatId, Goal, Graph, Node, PackageId, Plan, Request};
use crate::project::{
    Carry, Facts, InstalledFile, Prepared, Presence, Project, Upstream, Work, WriteContext,
};
use crate::resolve::holds::{self, HoldAction};
use crate::util::error::Result;

impl Project for SkillsRoot {
    fn format(&self) -> FormatId {
        FORMAT
    }

    fn introduce(&self, store: &Store) {
        self.tell_of_repos(store);
    }

    fn root(&self) -> &Path {
        &self.dir
    }

    fn resolve(&self, request: &Request, facts: &Facts) -> Plan {
        let plan = match &request.goal {
            Goal::Restore(restore) => undo::resolve(self, &restore.edits, facts),
            _ => self
                .contents()
                .and_then(|contents| resolve::resolve(contents, request, facts)),
        };
        plan.unwrap_or_else(|error| Plan {
            errors: vec![error],
            ..resolve::empty_plan()
        })
    }

    fn may_lack_commits(&self) -> bool {
        true
    }

    fn prepare<'a>(&'a self, plan: &'a Plan, context: WriteContext<'a>) -> Result<Prepared<'a>> {
        for edit in plan
            .edits
            .iter()
            .filter(|edit| edit.format == FORMAT && edit.changes())
        {
            self.refuse_a_link_out(&edit.path)?;
        }
        match context.request.goal {
            Goal::Pin => Ok(Prepared::default()),
            Goal::Restore(_) => undo::prepare(self, plan, context),
            _ => install::prepare(self, plan, context),
        }
    }

    fn hold(&self, packages: &[PackageId], action: HoldAction) -> Result<FileEdit> {
        self.refuse_a_link_out(holds::FILE.as_ref())?;
        let bytes = &self.contents()?.holds_bytes;
        let unchanged = FileEdit {
            format: FORMAT,
            path: holds::FILE.into(),
            before: bytes.clone(),
            after: bytes.clone(),
        };
        holds::edit(unchanged, packages, action)
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        resolve::upstream::status(self.entry(package)?, node.folder_of(package), store)
    }

    fn entries_without_a_commit(&self) -> BTreeMap<PackageId, String> {
        let others = self
            .contents
            .iter()
            .flat_map(|contents| &contents.lock.others);
        others
            .filter(|other| other.kind != "local")
            .map(|other| (other.id(), other.content.clone()))
            .collect()
    }

    fn owner_of(&self, path: &str) -> Option<PackageId> {
        let folder = copies::folder_holding(path)?;
        // A lock that cannot be read is an error of the plan.
        let skills = &self.contents().ok()?.lock.skills;
        skills
            .iter()
            .find(|skill| folder_name(&skill.name) == folder)
            .map(|skill| skill.id())
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        let first_copy = self
            .entry(package)
            .ok()
            .and_then(|locked| locked.copies.first().cloned());
        match package.name() {
            Some(name) => first_copy.unwrap_or_else(|| AgentFolders::main_place(&self.dir, name)),
            None => self.dir.clone(),
        }
    }

    fn presence(&self, package: &PackageId, node: &Node, store: &Store) -> Presence {
        if !self.directory(package).is_dir() {
            return Presence::Missing;
        }
        // With no version to compare the copies with, the node says why there is none.
        let (Ok(locked), Some(_)) = (self.entry(package), &node.pinned) else {
            return Presence::Installed;
        };
        // It has been recovered, so all that this reads is in the cache.
        let Ok(Some(version)) = recover::version_of(store, locked) else {
            return Presence::Edited;
        };
        let is_unedited = |copy: &PathBuf| {
            digests::read(copy)
                .is_ok_and(|files| version.digests.is_installed_as(&Digests::of(&files)))
        };
        if locked.copies.iter().all(is_unedited) {
            Presence::Installed
        } else {
            Presence::Edited
        }
    }

    fn work_in(&self, package: &PackageId, store: &Store) -> Option<Work> {
        edits::work_in(store, &self.dir, self.entry(package).ok()?)
    }

    fn carry(&self, package: &PackageId, commit: &CommitId, store: &Store) -> Result<Carry> {
        edits::carry(store, self.entry(package)?, commit)
    }

    fn installed_files(&self, package: &PackageId) -> Result<Vec<InstalledFile>> {
        let Some(copy) = self.entry(package)?.copies.first() else {
            return Ok(Vec::new());
        };
        let installed = |(path, file): (String, digests::File)| InstalledFile {
            path,
            kind: file.kind,
            bytes: file.with_lf().into(),
        };
        Ok(digests::read(copy)?.into_iter().map(installed).collect())
    }

    fn usages(&self, _graph: &Graph, _store: &Store) -> BTreeMap<PackageId, Usage> {
        BTreeMap::new()
    }
}
