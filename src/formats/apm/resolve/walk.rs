//! Follows requirements level by level, as apm does.
//!
//! Of several requirements for one package apm uses the nearest to the project, and among those the ref that
//! sorts first, with no ref before any. Only that one's commit is read for further requirements.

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

pub struct Walk<'a> {
    root: &'a ApmRoot,
    facts: &'a Facts,
    /// By [`Origin::key`].
    pub visits: BTreeMap<String, Visit<'a>>,
    /// Edges from the lock, for the packages that no manifest at hand names.
    implied: Vec<Edge>,
    /// The packages whose implied edges only stand in for a manifest that could not be read.
    unread: BTreeSet<PackageId>,
    pub warnings: Vec<Warning>,
    /// An answer is still to come, so the walk is not whole.
    pub is_pending: bool,
}

impl<'a> Walk<'a> {
    /// Every package at its pin. What cannot be read is filled in from the lock.
    pub fn pinned(root: &'a ApmRoot, facts: &'a Facts) -> Self {
        let mut walk = Self::new(root, facts, Vec::new());
        walk.follow(walk.own_edges(), 1, &mut |visit| Ok(visit.pin()));
        let mut rest: Vec<_> = root.lock.packages.iter().collect();
        rest.sort_by_key(|entry| entry.depth);
        for entry in rest {
            if !walk.visits.contains_key(&entry.origin.key()) {
                let edge = Edge::from_lock(
                    walk.parent_in_lock(entry).unwrap_or_else(project),
                    entry,
                    root.lock_name(),
                );
                let mut parents = walk
                    .visits
                    .values()
                    .filter(|visit| edge.by.is_project() || visit.id == edge.by);
                let may_be_required = !entry.is_direct() && parents.any(Visit::may_require_more);
                walk.follow(
                    vec![edge.clone()],
                    entry.depth,
                    &mut |visit| Ok(visit.pin()),
                );
                walk.implied.extend(may_be_required.then_some(edge));
            }
        }
        for (origin, line) in root
            .lock
            .servers
            .iter()
            .filter(|(origin, _)| origin.is_server())
        {
            if !walk.visits.contains_key(&origin.key()) {
                let dependency = Dependency {
                    line: *line,
                    ..Dependency::on(origin.clone())
                };
                walk.follow(
                    vec![Edge {
                        by: project(),
                        dependency,
                        file: root.lock_name(),
                    }],
                    1,
                    &mut |_| Ok(None),
                );
            }
        }
        walk
    }

    /// Every package where `choose` puts it. Packages that only the lock tells of stay with their parents.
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
        let placeless = walk.implied.iter().filter(|edge| {
            edge.by.is_project() && !walk.visits.contains_key(&edge.dependency.origin.key())
        });
        walk.follow(placeless.cloned().collect(), 2, &mut choose);
        walk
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

    fn follow(
        &mut self,
        mut level: Vec<Edge>,
        first_depth: usize,
        choose: &mut dyn FnMut(&Visit<'a>) -> Answer<Option<PinTarget>>,
    ) {
        for depth in first_depth.min(MAX_DEPTH).. {
            level.sort_by(|a, b| a.dependency.version.cmp(&b.dependency.version));
            let mut fresh = Vec::new();
            for edge in level.drain(..) {
                let locked = self.lock().get(&edge.dependency.origin);
                let origin = locked.map_or(&edge.dependency.origin, |entry| &entry.origin);
                let (key, id) = (origin.key(), origin.id());
                let visit = self.visits.entry(key.clone()).or_insert_with(|| {
                    fresh.push(key);
                    Visit {
                        id,
                        locked,
                        edges: Vec::new(),
                        depth,
                        target: None,
                        is_read: false,
                        error: None,
                    }
                });
                visit.edges.push(edge);
            }
            if fresh.is_empty() {
                return;
            }
            let is_past_limit = depth > MAX_DEPTH || self.visits.len() > MAX_PACKAGES;
            for key in fresh {
                let Some(mut visit) = self.visits.remove(&key) else {
                    continue;
                };
                if let Some(git) = visit.git() {
                    self.facts.tell_url(&git.repo, &git.url);
                    self.facts.tell_path(&git.repo, &git.path);
                }
                let step = match is_past_limit {
                    true => Err(Error::new(format!(
                        "The graph is past the limit of {MAX_PACKAGES} packages, or {MAX_DEPTH} levels"
                    ))
                    .into()),
                    false => choose(&visit).and_then(|target| {
                        visit.target = target;
                        self.requirements_of(&mut visit)
                    }),
                };
                match step {
                    Ok(edges) => level.extend(edges),
                    Err(Unknown::Pending) => self.is_pending = true,
                    Err(Unknown::Failed(error)) => visit.error = Some(error),
                }
                if !(visit.is_read && self.unread.contains(&visit.id)) {
                    level.extend(
                        self.implied
                            .iter()
                            .filter(|edge| edge.by == visit.id)
                            .cloned(),
                    );
                }
                self.visits.insert(key, visit);
            }
        }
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
        for dependency in manifest
            .dependencies
            .iter()
            .filter(|dependency| !dependency.dev)
        {
            match self.anchor(dependency, visit) {
                Some(dependency) => edges.push(Edge {
                    by: visit.id.clone(),
                    dependency,
                    file: MANIFEST,
                }),
                None => self.warnings.push(
                    Warning::new("The path leads out of the package's repository, and is left out")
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
        // Neither has a manifest, so neither is worth a fetch.
        if origin::is_single_file(&git.path)
            || entry.is_some_and(|entry| entry.package_type.as_deref() == Some("claude_skill"))
        {
            return Ok(Some(Arc::default()));
        }
        let query = ManifestAt(git.clone(), target.commit.clone(), self.root.env.clone());
        self.facts
            .expect_to_read(&git.repo, &target.commit, &query.path());
        match self.facts.ask(query) {
            // The lock tells what a pin requires, so a remote that is out of reach stops nothing.
            Err(Unknown::Failed(error)) if error.kind != ErrorKind::Absent && entry.is_some() => {
                let warning = error.detail("What its packages require is taken from the lock");
                if warning.kind != ErrorKind::Offline && !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// `dependency` as seen from the project. In a git package a local path is a folder of the same repo.
    fn anchor(&self, dependency: &Dependency, parent: &Visit<'_>) -> Option<Dependency> {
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
                // Older locks have such a path as its manifest wrote it.
                let anchored = Origin::Local(origin::local_path(base, path));
                let as_written = self
                    .lock()
                    .get(&dependency.origin)
                    .filter(|entry| entry.depth > 1 && self.lock().get(&anchored).is_none());
                (
                    as_written.map_or(anchored, |entry| entry.origin.clone()),
                    None,
                )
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
        match (&unread[..], &read[..]) {
            ([only], _) | ([], [only]) => Some(only.id.clone()),
            _ => None,
        }
    }
}

pub fn project() -> PackageId {
    PackageId::project(FORMAT)
}
