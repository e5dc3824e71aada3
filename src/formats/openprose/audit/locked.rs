//! An install root with a valid lockfile, and the checks that need only its dependency graph.

use crate::audit::{Audit, Finding, Place};
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{LOCK, package};
use crate::install::clones;
use crate::model::{Graph, PackageId, RepoId, Site};

pub const INSTALL: &str = "Run `prosedeps install`, and commit prose.lock.";

pub struct Locked<'a> {
    pub audit: &'a Audit<'a>,
    pub root: &'a ProseRoot,
    pub lock: &'a Lock,
    pub graph: &'a Graph,
}

impl Locked<'_> {
    /// The repo's line in the lockfile.
    pub fn pin(&self, repo: &RepoId) -> Place {
        self.audit
            .at(&self.root.dir.join(LOCK), self.lock.line_of(repo))
            .about(package(repo))
    }

    /// Where to report a reference from `by` to `repo`. A dependency's files are not in the
    /// project, so for those it is the dependency's line in the lockfile, with a detail line that
    /// names the file.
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

    /// The pins that could not be read, so that their own dependencies are unknown.
    pub fn unreadable_pins(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, node) in self.graph.packages() {
            if let (Some(repo), Some(error)) = (id.repo(), &node.error) {
                findings.push(self.pin(repo).error(error));
            }
        }
        findings
    }

    pub fn unpinned(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, node) in self.graph.packages() {
            let (Some(repo), None) = (id.repo(), &node.pinned) else {
                continue;
            };
            for requirement in &node.requirements {
                let Some(site) = requirement.sites.first() else {
                    continue;
                };
                let (place, detail) = self.site(&requirement.by, site, repo);
                let message = format!("{repo} is not in the lockfile");
                findings.push(place.fail(message, INSTALL).details(detail));
            }
        }
        findings
    }

    /// Pins, versions and clones that nothing uses. `unreadable` has the findings for the parts of
    /// the graph that could not be read.
    pub fn orphans(&self, unreadable: &[Finding]) -> Vec<Finding> {
        let mut findings = self.unused_pins();
        if unreadable.is_empty() {
            findings.extend(self.unused_versions());
        } else if !findings.is_empty() {
            // A package that could not be read may be what uses them.
            findings = unreadable.to_vec();
        }
        findings.extend(self.unpinned_clones());
        findings
    }

    fn unused_pins(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, node) in self.graph.packages() {
            let is_used = node
                .requirements
                .iter()
                .any(|requirement| !requirement.sites.is_empty());
            if !is_used && let Some(repo) = id.repo() {
                findings.push(self.pin(repo).warn(
                    format!("{repo} is pinned, but no contract refers to it"),
                    "If it is not pinned on purpose, run `prosedeps prune`.",
                ));
            }
        }
        findings
    }

    fn unused_versions(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (repo, version) in self.lock.versions.keys() {
            let is_requested = self.graph.nodes.get(&package(repo)).is_some_and(|node| {
                let mut requirements = node.requirements.iter();
                requirements.any(|requirement| requirement.version.as_ref() == Some(version))
            });
            if !is_requested {
                let message =
                    format!("The lockfile records {repo}@{version}, but no contract asks for it");
                findings.push(self.pin(repo).warn(message, INSTALL));
            }
        }
        findings
    }

    fn unpinned_clones(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for repo in &clones::made_by_us(&self.root.deps()) {
            if !self.lock.pins.contains_key(repo) {
                let place = self
                    .audit
                    .at(&self.root.clone_dir(repo), 1)
                    .about(package(repo));
                let message = format!("{repo} is installed, but is not in the lockfile");
                findings.push(place.warn(message, "Run `prosedeps install`."));
            }
        }
        findings
    }
}
