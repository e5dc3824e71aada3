//! Follows requirements level by level, as apm does.
//!
//! Of several requirements for one package apm uses the nearest to the project, and among those the
//! ref that sorts first, with no ref before any. Only that one's commit is read for further
//! requirements.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::remote::{LocalManifest, ManifestAt};
use super::visit::{Edge, Visit};
use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::source::origin;
use crate::formats::apm::{
    ApmRoot, Dependency, FORMAT, Lock, LockEntry, MANIFEST, Manifest, Origin,
};
use crate::model::{MAX_DEPTH, MAX_PACKAGES, PackageId};
use crate::project::{Answer, Facts, Unknown};
use crate::util::error::{Error, ErrorKind, Warning};

pub struct GraphWalk<'a> {
    root: &'a ApmRoot,
    facts: &'a Facts,
    /// By [`Origin::key`].
    pub visits: BTreeMap<String, Visit<'a>>,
    /// Edges from the lock, for the packages that no manifest at hand names.
    implied: Vec<Edge>,
    /// The packages whose implied edges are a fallback for a manifest that could not be read.
    unread: BTreeSet<PackageId>,
    pub warnings: Vec<Warning>,
    /// An answer is still to come, so the walk is incomplete.
    pub is_pending: bool,
}

/// Says where a package goes. `None` is for one that has no commit.
type ChooseTarget<'f, 'a> = &'f mut dyn FnMut(&Visit<'a>) -> Answer<Option<PinTarget>>;

impl<'a> GraphWalk<'a> {
    /// Every package at its pin. What cannot be read is filled in from the lock.
    pub fn pinned(root: &'a ApmRoot, facts: &'a Facts) -> Self {
        let mut walk = Self::new(root, facts, Vec::new());
        walk.follow(walk.own_edges(), 1, &mut at_its_pin);
        let mut entries: Vec<_> = root.lock.packages.iter().collect();
        entries.sort_by_key(|entry| entry.depth);
        for entry in entries {
            if !walk.has_visited(&entry.origin) {
                walk.follow_lock_entry(entry);
            }
        }
        for (origin, line) in &root.lock.servers {
            if origin.is_server() && !walk.has_visited(origin) {
                let edge = Edge {
                    by: project(),
                    dependency: Dependency {
                        line: *line,
                        ..Dependency::on(origin.clone())
                    },
                    file: root.lock_name(),
                };
                walk.follow(vec![edge], 1, &mut |_| Ok(None));
            }
        }
        walk
    }

    /// Adds a package that the lock has, and that no manifest at hand names.
    fn follow_lock_entry(&mut self, entry: &LockEntry) {
        let parent = self.parent_in_lock(entry).unwrap_or_else(project);
        // If the lock does not name the parent, any package may be it.
        let may_be_parent = |visit: &&Visit<'_>| parent.is_project() || visit.id == parent;
        let may_be_required = !entry.is_direct()
            && self
                .visits
                .values()
                .filter(may_be_parent)
                .any(Visit::may_require_more);
        let edge = Edge::from_lock(parent, entry, self.root.lock_name());
        self.follow(vec![edge.clone()], entry.depth, &mut at_its_pin);
        if may_be_required {
            self.implied.push(edge);
        }
    }

    /// Every package where `choose` puts it. One that only the lock names stays with its parent.
    pub fn moved(
        pinned: &Self,
        mut choose: impl FnMut(&Visit<'a>) -> Answer<Option<PinTarget>>,
    ) -> Self {
        let mut walk = Self::new(pinned.root, pinned.facts, pinned.implied.clone());
        walk.unread = pinned
            .visits
            .values()
            .filter(|visit| !visit.is_read)
            .map(|visit| visit.id.clone())
            .collect();
        walk.follow(walk.own_edges(), 1, &mut choose);
        let with_unknown_parent = walk
            .implied
            .iter()
            .filter(|edge| edge.by.is_project() && !walk.has_visited(&edge.dependency.origin));
        walk.follow(with_unknown_parent.cloned().collect(), 2, &mut choose);
        walk
    }

    fn has_visited(&self, origin: &Origin) -> bool {
        self.visits.contains_key(&origin.key())
    }

    fn new(root: &'a ApmRoot, facts: &'a Facts, implied: Vec<Edge>) -> Self {
        Self {
            root,
            facts,
            visits: BTreeMap::new(),
            implied,
            unread: BTreeSet::new(),
            warnings: Vec::new(),
            is_pending: false,
        }
    }

    fn lock(&self) -> &'a Lock {
        &self.root.lock
    }

    fn own_edges(&self) -> Vec<Edge> {
        let declared = self
            .root
            .manifest
            .dependencies
            .iter()
            .filter(|dependency| !matches!(dependency.origin, Origin::Parent(_)));
        declared
            .map(|dependency| Edge {
                by: project(),
                dependency: dependency.clone(),
                file: MANIFEST,
            })
            .collect()
    }

    fn follow(&mut self, mut level: Vec<Edge>, first_depth: usize, choose: ChooseTarget<'_, 'a>) {
        for depth in first_depth.min(MAX_DEPTH).. {
            level.sort_by(|a, b| a.dependency.version.cmp(&b.dependency.version));
            let new_keys = self.add_edges(std::mem::take(&mut level), depth);
            if new_keys.is_empty() {
                return;
            }
            let is_past_limit = depth > MAX_DEPTH || self.visits.len() > MAX_PACKAGES;
            for key in new_keys {
                // It is taken out while the rest of the walk is changed.
                let Some(mut visit) = self.visits.remove(&key) else {
                    continue;
                };
                if is_past_limit {
                    visit.error = Some(Error::new(format!(
                        "The graph is past the limit of {MAX_PACKAGES} packages, or \
                         {MAX_DEPTH} levels"
                    )));
                } else {
                    match self.visit(&mut visit, choose) {
                        Ok(edges) => level.extend(edges),
                        Err(Unknown::Pending) => self.is_pending = true,
                        Err(Unknown::Failed(error)) => visit.error = Some(error),
                    }
                }
                level.extend(self.implied_by(&visit));
                self.visits.insert(key, visit);
            }
        }
    }

    /// Returns the keys of the packages that are reached for the first time.
    fn add_edges(&mut self, edges: Vec<Edge>, depth: usize) -> Vec<String> {
        let mut new_keys = Vec::new();
        for edge in edges {
            let locked = self.lock().get(&edge.dependency.origin);
            let origin = locked.map_or(&edge.dependency.origin, |entry| &entry.origin);
            let key = origin.key();
            if let Some(visit) = self.visits.get_mut(&key) {
                visit.edges.push(edge);
                continue;
            }
            let visit = Visit {
                id: origin.id(),
                locked,
                edges: vec![edge],
                depth,
                target: None,
                is_read: false,
                error: None,
            };
            self.visits.insert(key.clone(), visit);
            new_keys.push(key);
        }
        new_keys
    }

    /// Chooses the package's commit, and returns what it requires there.
    fn visit(&mut self, visit: &mut Visit<'a>, choose: ChooseTarget<'_, 'a>) -> Answer<Vec<Edge>> {
        if let Some(git) = visit.git() {
            self.facts.tell_url(&git.repo, &git.url);
            self.facts.tell_path(&git.repo, &git.path);
        }
        visit.target = choose(visit)?;
        self.requirements_of(visit)
    }

    /// What only the lock says that the package requires.
    fn implied_by(&self, visit: &Visit<'_>) -> Vec<Edge> {
        // Those edges were a fallback for a manifest that has now been read.
        if visit.is_read && self.unread.contains(&visit.id) {
            return Vec::new();
        }
        let edges = self.implied.iter().filter(|edge| edge.by == visit.id);
        edges.cloned().collect()
    }

    fn requirements_of(&mut self, visit: &mut Visit<'a>) -> Answer<Vec<Edge>> {
        let Some(manifest) = self.manifest_of(visit)? else {
            return Ok(Vec::new());
        };
        visit.is_read = true;
        let file = format!("{}/{MANIFEST}", visit.id);
        self.warnings.extend(
            manifest
                .problems
                .iter()
                .map(|problem| problem.in_file(&file)),
        );
        let mut edges = Vec::new();
        for dependency in &manifest.dependencies {
            if dependency.dev {
                continue;
            }
            match self.seen_from_project(dependency, visit) {
                Some(dependency) => edges.push(Edge {
                    by: visit.id.clone(),
                    dependency,
                    file: MANIFEST,
                }),
                None => self.warnings.push(
                    Warning::new(
                        "Ignoring a dependency whose path is outside the package's repository",
                    )
                    .at(&file, dependency.line),
                ),
            }
        }
        Ok(edges)
    }

    fn manifest_of(&mut self, visit: &Visit<'_>) -> Answer<Option<Arc<Manifest>>> {
        if let Origin::Local(path) = &visit.winner().dependency.origin {
            let query = LocalManifest {
                root: self.root.dir.clone(),
                path: path.clone(),
                env: self.root.env.clone(),
            };
            let manifest = self.facts.ask(query)?;
            return Ok((*manifest).clone().map(Arc::new));
        }
        let Some((git, target)) = visit.git().zip(visit.target.as_ref()) else {
            return Ok(None);
        };
        let entry = visit
            .locked
            .filter(|entry| entry.commit.as_ref() == Some(&target.commit));
        let is_plain_skill =
            entry.is_some_and(|entry| entry.package_type.as_deref() == Some("claude_skill"));
        // Neither has a manifest, so neither is worth a fetch.
        if origin::is_single_file(&git.path) || is_plain_skill {
            return Ok(Some(Arc::default()));
        }
        let query = ManifestAt {
            origin: git.clone(),
            commit: target.commit.clone(),
            env: self.root.env.clone(),
        };
        self.facts
            .expect_to_read(&git.repo, &target.commit, &query.path());
        match self.facts.ask(query) {
            // The lockfile has the requirements, so an unreachable remote is not fatal.
            Err(Unknown::Failed(error)) if error.kind != ErrorKind::Absent && entry.is_some() => {
                let warning =
                    error.detail("The dependencies of its packages are taken from the lockfile");
                if warning.kind != ErrorKind::Offline && !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// `dependency` as seen from the project. In a git package a local path is a folder of the same
    /// repo.
    fn seen_from_project(&self, dependency: &Dependency, parent: &Visit<'_>) -> Option<Dependency> {
        let inherited = parent.version().map(Into::into);
        let (origin, version) = match (&dependency.origin, &parent.winner().dependency.origin) {
            (Origin::Parent(path), Origin::Git(git)) => (
                Origin::Git(git.sibling(path.clone())),
                dependency.version.clone().or(inherited),
            ),
            (Origin::Local(path), Origin::Git(git)) => {
                let inside = origin::local_path(&format!("./{}", git.path), path)
                    .strip_prefix("./")?
                    .to_owned();
                (Origin::Git(git.sibling(inside)), inherited)
            }
            (Origin::Local(path), Origin::Local(base)) => {
                let anchored = Origin::Local(origin::local_path(base, path));
                // Older locks have such a path as its manifest wrote it.
                match self.lock().get(&dependency.origin) {
                    Some(entry) if entry.depth > 1 && self.lock().get(&anchored).is_none() => {
                        (entry.origin.clone(), None)
                    }
                    _ => (anchored, None),
                }
            }
            (Origin::Parent(_) | Origin::Local(_), _) => return None,
            (other, _) => (other.clone(), dependency.version.clone()),
        };
        Some(Dependency {
            origin,
            version,
            dev: parent.edges.iter().all(|edge| edge.dependency.dev),
            ..dependency.clone()
        })
    }

    /// `None` where the lock could mean several packages.
    fn parent_in_lock(&self, entry: &LockEntry) -> Option<PackageId> {
        let fits = |visit: &&Visit<'_>| {
            visit
                .locked
                .is_some_and(|parent| self.lock().may_be_parent(parent, entry))
        };
        let (read, unread): (Vec<_>, Vec<_>) = self
            .visits
            .values()
            .filter(fits)
            .partition(|visit| visit.is_read);
        // A manifest that was read would have named it, so the others come first.
        match (&unread[..], &read[..]) {
            ([only], _) | ([], [only]) => Some(only.id.clone()),
            _ => None,
        }
    }
}

fn at_its_pin(visit: &Visit<'_>) -> Answer<Option<PinTarget>> {
    Ok(visit.pin())
}

pub fn project() -> PackageId {
    PackageId::project(FORMAT)
}
