//! An APM install root, as the engine sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::contents::deliver;
use super::files::edit::PinTarget;
use super::resolve::offer::FindUpdate;
use super::source::{origin, token};
use super::{ApmRoot, FORMAT, GitOrigin, MANIFEST, MODULES, resolve};
use crate::examine::Usage;
use crate::git::Store;
use crate::install::Installer;
use crate::model::{FileEdit, FormatId, Graph, Node, PackageId, Plan, Request, Source};
use crate::project::{Facts, Project, Query, Upstream};
use crate::resolve::choose::UpdateOffer;
use crate::resolve::holds::{self, HoldAction};
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::repo_path;

impl Project for ApmRoot {
    fn format(&self) -> FormatId {
        FORMAT
    }

    fn root(&self) -> &Path {
        &self.dir
    }

    fn introduce(&self, store: &Store) {
        token::offer_to(store, self.env.clone());
    }

    fn resolve(&self, request: &Request, facts: &Facts) -> Plan {
        resolve::resolve(self, request, facts)
    }

    fn installer(&self) -> Installer<'_> {
        Installer::Deployed(self)
    }

    fn hold(&self, packages: &[PackageId], action: HoldAction) -> Result<FileEdit> {
        holds::edit(self.unchanged(holds::FILE), packages, action)
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        let not_pinned = || Error::new(format!("{package} has no git commit in the lockfile"));
        let entry = self.entry(package).ok_or_else(not_pinned)?;
        let (origin, commit): (&GitOrigin, _) = entry
            .origin
            .git()
            .zip(entry.commit.clone())
            .ok_or_else(not_pinned)?;
        if entry.is_replaced() || entry.plugin.is_some() {
            return Ok(Upstream {
                tied: true,
                ..Upstream::at(commit)
            });
        }
        let pin = PinTarget {
            commit,
            version: node.version.clone(),
            tag: entry.resolved_ref.clone(),
        };
        let may_change_ref = node.requirements.first().is_some_and(|first| {
            first.by.is_project() && first.sites.iter().any(|site| site.file == MANIFEST)
        });
        let declared = self
            .manifest
            .dependencies
            .iter()
            .find(|dependency| dependency.origin.key() == entry.origin.key());
        let release = declared
            .and_then(|dependency| dependency.release.as_ref())
            .map(|release| release.tag.clone());
        let chosen =
            deliver::usage(declared.map_or(&entry.skills, |dependency| &dependency.skills));
        let found = FindUpdate {
            origin: origin.clone(),
            pin,
            may_change_ref,
            release,
            chosen,
        }
        .run(store)?;
        let gone = match found.offer {
            UpdateOffer::Gone(what) => Some(what),
            UpdateOffer::Nothing | UpdateOffer::Version(_) => None,
        };
        Ok(Upstream {
            tied: found.is_tied,
            tag: found.newest.tag,
            gone,
            ..Upstream::at(found.newest.commit)
        })
    }

    fn entries_without_a_commit(&self) -> BTreeMap<PackageId, String> {
        let mut entries = BTreeMap::new();
        for entry in self
            .lock
            .packages
            .iter()
            .filter(|entry| entry.commit.is_none() && !entry.origin.id().is_local())
        {
            entries.insert(
                entry.origin.id(),
                format!("{:?}", (&entry.version, entry.asked(), &entry.content_hash)),
            );
        }
        let source = text::decode(self.lock_bytes().unwrap_or_default());
        let lock = crate::text::yaml::parse::<serde_json::Value>(&source).ok();
        for (server, _) in &self.lock.servers {
            let id = server.id();
            let name = id.name().unwrap_or_default();
            let settings = |lock: &serde_json::Value| {
                format!(
                    "{} {}",
                    lock["mcp_configs"][name], lock["lsp_configs"][name]
                )
            };
            // Where its own settings cannot be told, any change of the lock may be one of them.
            let settings = lock.as_ref().map_or_else(|| source.to_string(), settings);
            entries.insert(id, settings);
        }
        entries
    }

    fn owner_of(&self, path: &str) -> Option<PackageId> {
        let holds = |listed: &String| {
            let listed = repo_path::join("", listed).filter(|listed| !listed.is_empty());
            listed.is_some_and(|listed| repo_path::below(path, &listed).is_some())
        };
        let lists = |entry: &&super::LockEntry| {
            entry.deployed.hashes.contains_key(path) || entry.deployed.files.iter().any(holds)
        };
        // A local package is the project's own, so its claim on a file must not hide that of a package from git.
        let owners = self
            .lock
            .packages
            .iter()
            .filter(lists)
            .map(|entry| entry.origin.id());
        owners.min_by_key(PackageId::is_local)
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        match (&package.source, self.entry(package)) {
            (Source::Local(path), _) => origin::local_directory(&self.dir, path),
            (_, Some(entry)) => entry.directory(&self.dir),
            (Source::Git { repo, path }, None) => {
                self.dir.join(MODULES).join(repo.path()).join(&**path)
            }
            _ => self.dir.clone(),
        }
    }

    fn usages(&self, graph: &Graph, _store: &Store) -> BTreeMap<PackageId, Usage> {
        // What the lock records is the union of every requirer's list, and the manifest may since have added to it.
        let mut lists: BTreeMap<PackageId, Vec<&[String]>> = BTreeMap::new();
        for entry in &self.lock.packages {
            lists
                .entry(entry.origin.id())
                .or_default()
                .push(&entry.skills);
        }
        for dependency in &self.manifest.dependencies {
            lists
                .entry(dependency.origin.id())
                .or_default()
                .push(&dependency.skills);
        }
        // Another package's list can change with that package.
        lists.retain(|id, _| graph.parents(id).iter().all(|parent| parent.is_project()));
        let union = |lists: Vec<&[String]>| match lists.iter().any(|list| list.is_empty()) {
            true => Usage::Whole,
            false => deliver::usage(&lists.concat()),
        };
        lists
            .into_iter()
            .map(|(id, lists)| (id, union(lists)))
            .collect()
    }
}
