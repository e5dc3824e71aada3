//! A folder with a `skills-lock.json`, as the engine sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::root::SkillsRoot;
use super::install::agent_folders;
use super::install::agent_folders::AgentFolders;
use super::names::{FORMAT, folder_name};
use super::resolve;
use crate::examine::Usage;
use crate::git::Store;
use crate::install::Installer;
use crate::model::{FileEdit, FormatId, Graph, Node, PackageId, Plan, Request};
use crate::project::{Facts, Project, Upstream};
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
        let make_plan = || {
            let plan = resolve::resolve(self.contents()?, request, facts)?;
            for edit in plan.edits.iter().filter(|edit| edit.changes()) {
                self.refuse_a_link_out(&edit.path)?;
            }
            Ok(plan)
        };
        make_plan().unwrap_or_else(|error| Plan {
            errors: vec![error],
            ..resolve::empty_plan()
        })
    }

    fn may_lack_commits(&self) -> bool {
        true
    }

    fn installer(&self) -> Installer<'_> {
        Installer::Copies(self)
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
        let folder = agent_folders::folder_holding(path)?;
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

    fn usages(&self, _graph: &Graph, _store: &Store) -> BTreeMap<PackageId, Usage> {
        BTreeMap::new()
    }
}
