//! A root whose lock could be read, and what the graph alone shows of it.

use crate::audit::{Audit, Finding, Place};
use crate::formats::openprose::clones;
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{LOCK, package};
use crate::model::{Graph, PackageId, RepoId, Site};

pub const INSTALL: &str = "Run `prosedeps install`, and commit prose.lock.";

pub struct Locked<'a> {
    pub audit: &'a Audit<'a>,
    pub root: &'a ProseRoot,
    pub lock: &'a Lock,
    pub graph: &'a Graph,
}

impl Locked<'_> {
    pub fn pin(&self, repo: &RepoId) -> Place {
        self.audit
            .at(&self.root.dir.join(LOCK), self.lock.line_of(repo))
            .about(package(repo))
    }

    /// Where `by` names `repo`. A dependency's file is not in the project, so there it is the line that pins
    /// that dependency, and a detail names the file.
    pub fn site(&self, by: &PackageId, site: &Site, repo: &RepoId) -> (Place, Option<String>) {
        let (place, detail) = match by.repo() {
            None => (
                self.audit.at(&self.root.dir.join(&site.file), site.line),
                None,
            ),
            Some(parent) => (
                self.pin(parent),
                Some(format!("Required by {by} ({}:{})", site.file, site.line)),
            ),
        };
        (place.about(package(repo)), detail)
    }

    /// The pins that could not be read, and that leave the graph open.
    pub fn gaps(&self) -> Vec<Finding> {
        let errors = self
            .graph
            .packages()
            .filter_map(|(id, node)| Some((id.repo()?, node.error.as_ref()?)));
        errors
            .map(|(repo, error)| self.pin(repo).error(error))
            .collect()
    }

    pub fn unpinned(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, node) in self
            .graph
            .packages()
            .filter(|(_, node)| node.pinned.is_none())
        {
            for requirement in &node.requirements {
                let Some((repo, site)) = id.repo().zip(requirement.sites.first()) else {
                    continue;
                };
                let (place, detail) = self.site(&requirement.by, site, repo);
                findings.push(
                    place
                        .fail(format!("{repo} is not in the lock"), INSTALL)
                        .details(detail),
                );
            }
        }
        findings
    }

    pub fn orphans(&self, gaps: &[Finding]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, node) in self.graph.packages() {
            let is_named = node
                .requirements
                .iter()
                .any(|requirement| !requirement.sites.is_empty());
            match id.repo().filter(|_| !is_named) {
                Some(repo) if gaps.is_empty() => {
                    let fix = "If it is not pinned on purpose, run `prosedeps prune`.";
                    findings.push(self.pin(repo).warn(
                        format!("{repo} is pinned, and no contract refers to it"),
                        fix,
                    ));
                }
                // A pin that could not be read may be what names it.
                Some(_) => findings.extend_from_slice(gaps),
                None => {}
            }
        }
        let is_asked_for = |repo: &RepoId, version: &String| {
            let mut requirements = self
                .graph
                .nodes
                .get(&package(repo))
                .into_iter()
                .flat_map(|node| &node.requirements);
            requirements.any(|requirement| requirement.version.as_ref() == Some(version))
        };
        for (repo, version) in self
            .lock
            .versions
            .keys()
            .filter(|(repo, version)| gaps.is_empty() && !is_asked_for(repo, version))
        {
            let message =
                format!("The lock records {repo}@{version}, and no contract asks for that version");
            findings.push(self.pin(repo).warn(message, INSTALL));
        }
        for repo in clones::ours(self.root)
            .iter()
            .filter(|repo| !self.lock.pins.contains_key(repo))
        {
            let place = self
                .audit
                .at(&self.root.clone_dir(repo), 1)
                .about(package(repo));
            findings.push(place.warn(
                format!("{repo} is installed, and not in the lock"),
                "Run `prosedeps install`.",
            ));
        }
        findings
    }
}
