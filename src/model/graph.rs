//! Who requires what, and at which commit.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;

use super::{CommitId, PackageId};
use crate::error::{Error, Result};

/// The longest chain of requirements. Real ones are under ten long.
pub const MAX_DEPTH: usize = 256;
pub const MAX_PACKAGES: usize = 5_000;

/// Where a requirement is written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Site {
    /// Relative to the requirer's root.
    pub file: String,
    pub line: usize,
    /// The reference as it is written, less any credentials.
    pub reference: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Requirement {
    pub by: PackageId,
    /// The tag, branch, range or id that is asked for.
    pub version: Option<String>,
    /// The commit that the requirer ties the package to, if it does.
    pub commit: Option<CommitId>,
    /// Empty where the requirer names the package nowhere and only pins it.
    pub sites: Vec<Site>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Node {
    /// What the lock on disk says.
    pub pinned: Option<CommitId>,
    /// What the lock will say once the plan is applied.
    pub commit: Option<CommitId>,
    /// The tag, branch or range in force.
    pub version: Option<String>,
    pub requirements: Vec<Requirement>,
    pub held: bool,
    /// Pinned, though no source names it.
    pub unreferenced: bool,
    /// Its requirers disagree on the commit.
    pub conflict: bool,
    /// Short remarks for the package's row: `dev`, `skills: a, b`, `mcp`.
    pub notes: Vec<String>,
    /// Why the package could not be fetched or read.
    pub error: Option<Error>,
}

impl Node {
    /// What is worth saying beside its name.
    pub fn remarks(&self) -> Vec<String> {
        let marks = [(self.held, "held"), (self.unreferenced, "unreferenced")].into_iter().filter(|(set, _)| *set);
        let version = self.version.iter().map(|version| {
            CommitId::parse(version)
                .filter(CommitId::is_full)
                .map_or(format!("@{version}"), |id| format!("@{}", id.short()))
        });
        version.chain(self.notes.iter().cloned()).chain(marks.map(|(_, mark)| mark.to_owned())).collect()
    }
}

/// Holds a node for each project too. Edges are the `requirements` of the node they point to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Graph {
    pub nodes: BTreeMap<PackageId, Node>,
}

impl Graph {
    pub fn projects(&self) -> impl Iterator<Item = &PackageId> {
        self.nodes.keys().filter(|id| id.is_project())
    }

    /// Every node but the projects.
    pub fn packages(&self) -> impl Iterator<Item = (&PackageId, &Node)> {
        self.nodes.iter().filter(|(id, _)| !id.is_project())
    }

    /// Those who name `id`. A package that nobody names hangs from its project.
    pub fn parents(&self, id: &PackageId) -> Vec<&PackageId> {
        let requirements = self.nodes.get(id).map_or(&[][..], |node| &node.requirements);
        let named = requirements.iter().any(|requirement| !requirement.sites.is_empty());
        let counts =
            |requirement: &&Requirement| !named || !requirement.sites.is_empty() || !requirement.by.is_project();
        let mut parents: BTreeSet<_> = requirements.iter().filter(counts).map(|requirement| &requirement.by).collect();
        if !id.is_project() && (parents.is_empty() || self.nodes.get(id).is_some_and(|node| node.unreferenced)) {
            parents.extend(self.nodes.get_key_value(&PackageId::project(id.format)).map(|(project, _)| project));
        }
        parents.into_iter().collect()
    }

    /// What each node requires, in order of name.
    pub fn children(&self) -> BTreeMap<&PackageId, Vec<&PackageId>> {
        let mut children: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in self.nodes.keys() {
            for parent in self.parents(id) {
                children.entry(parent).or_default().push(id);
            }
        }
        children
    }

    /// `ids` and everyone who requires them, at any distance.
    pub fn ancestors<'a>(&'a self, ids: impl IntoIterator<Item = &'a PackageId>) -> BTreeSet<&'a PackageId> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(ids));
        while let Some(id) = open.pop() {
            if found.insert(id) {
                open.extend(self.parents(id));
            }
        }
        found
    }

    /// A shortest chain from the project to `id`, as lines for an error: `Required by X (file:line)`.
    pub fn origin(&self, id: &PackageId) -> Vec<String> {
        let mut queue = VecDeque::from([(id, Vec::new())]);
        let mut seen = BTreeSet::from([id]);
        while let Some((package, lines)) = queue.pop_front() {
            if package.is_project() {
                return lines;
            }
            for parent in self.parents(package).into_iter().filter(|parent| seen.insert(parent)) {
                let line = match self.sites(parent, package).next() {
                    Some(site) => format!("Required by {parent} ({}:{})", site.file, site.line),
                    None => format!("Pinned in the lock of {parent}"),
                };
                queue.push_back((parent, [lines.clone(), vec![line]].concat()));
            }
        }
        Vec::new()
    }

    /// Where `parent` names `child`.
    pub fn sites<'a>(&'a self, parent: &'a PackageId, child: &PackageId) -> impl Iterator<Item = &'a Site> + use<'a> {
        let requirements = self.nodes.get(child).into_iter().flat_map(|node| &node.requirements);
        requirements.filter(move |requirement| requirement.by == *parent).flat_map(|requirement| &requirement.sites)
    }

    /// The packages that a name on the command line stands for: a full name, or its last parts, or a repo.
    pub fn select(&self, name: &str) -> Result<Vec<PackageId>> {
        let wanted = name.trim().trim_start_matches("https://").trim_end_matches('/').to_lowercase();
        let wanted = match wanted.as_str() {
            "std" | "co" => STANDARD_LIBRARY,
            other => other.trim_end_matches(".git"),
        };
        let key = |name: &dyn ToString| name.to_string().to_lowercase().trim_end_matches(".git").to_owned();
        let ends = |name: String| format!("/{name}").ends_with(&format!("/{wanted}"));
        let rules: [&dyn Fn(&PackageId) -> bool; 4] = [
            &|id| key(id) == wanted,
            &|id| id.repo().is_some_and(|repo| ends(key(repo))),
            &|id| ends(key(id)),
            &|id| wanted.starts_with(&format!("{}/", key(id))),
        ];
        for rule in rules {
            let found: Vec<_> = self.packages().map(|(id, _)| id).filter(|id| rule(id)).cloned().collect();
            if found.iter().map(PackageId::repo).collect::<BTreeSet<_>>().len() > 1 {
                let error = Error::new(format!("`{name}` fits more than one repository"));
                return Err(error.details(found.iter().map(ToString::to_string)).hint("Give the full name."));
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let names: Vec<_> = self.packages().map(|(id, _)| id.to_string()).collect();
        let nearest = crate::text::nearest(name, names.iter().map(String::as_str));
        let error = Error::new(format!("`{}` is not a dependency of this project", crate::text::redact(name)));
        Err(error.details(nearest.map(|name| format!("The nearest is {name}"))).hint("`prosedeps tree` lists them."))
    }
}

/// The repo behind OpenProse's `std/` and `co/`.
pub const STANDARD_LIBRARY: &str = "github.com/openprose/prose";
