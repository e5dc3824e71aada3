//! Which files of a dependency the project's references lead to, through any number of contracts.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Mutex,
};

use super::{
    names::{EXTENSION, is_contract, package, repo_of},
    root::Root,
    scan,
    snapshot::is_scanned,
    target,
};
use crate::{
    error::Result,
    git::{Entry, EntryKind, Objects, Store},
    model::{CommitId, Graph, PackageId, RepoId},
    project::Reach,
    repo_path::join,
    sync::Unpoisoned,
};

/// Where a walk enters a repo: at paths, or with `None` at every contract.
type Entrances = BTreeSet<Option<String>>;

/// An entrance to another repo.
type Lead = (RepoId, Option<String>);

/// Where entrances have led. A review walks once for each row, and mostly through the same repos.
#[derive(Default)]
pub struct Followed(Mutex<HashMap<(RepoId, CommitId, Entrances), Vec<Lead>>>);

impl Followed {
    fn leads(&self, repo: RepoId, commit: &CommitId, entrances: Entrances, store: &Store) -> Result<Vec<Lead>> {
        let key = (repo, commit.clone(), entrances);
        if let Some(leads) = self.0.locked().get(&key) {
            return Ok(leads.clone());
        }
        let (_, leads) = store.read(&key.0, &[commit], |objects| follow(&key.0, commit, &key.2, objects))?;
        self.0.locked().insert(key, leads.clone());
        Ok(leads)
    }
}

/// Where the project's references enter some repos. One walk serves them all.
pub struct Entered<'a> {
    graph: &'a Graph,
    entrances: BTreeMap<RepoId, Entrances>,
}

impl<'a> Entered<'a> {
    pub fn walk(
        root: &Root,
        followed: &Followed,
        graph: &'a Graph,
        targets: &[&'a PackageId],
        store: &Store,
    ) -> Result<Self> {
        let parents = targets.iter().flat_map(|target| graph.parents(target));
        let on_the_way: BTreeSet<_> = graph.ancestors(parents).into_iter().filter_map(PackageId::repo).collect();
        let node = |repo: &RepoId| graph.nodes.get(&package(repo));

        let unreferenced = on_the_way.iter().filter(|repo| node(repo).is_some_and(|node| node.unreferenced));
        let mut leads: Vec<_> = unreferenced.map(|repo| ((*repo).clone(), None)).collect();
        leads.extend(root.uses.iter().map(|found| (found.reference.repo.clone(), Some(found.reference.path.clone()))));
        let mut entrances: BTreeMap<RepoId, Entrances> = BTreeMap::new();
        while !leads.is_empty() {
            let mut fresh: BTreeMap<RepoId, Entrances> = BTreeMap::new();
            for (repo, path) in leads.drain(..) {
                if entrances.entry(repo.clone()).or_default().insert(path.clone()) && on_the_way.contains(&repo) {
                    fresh.entry(repo).or_default().insert(path);
                }
            }
            for (repo, fresh) in fresh {
                if let Some(commit) = node(&repo).and_then(|node| node.commit.as_ref()) {
                    leads.extend(followed.leads(repo, commit, fresh, store)?);
                }
            }
        }
        Ok(Self { graph, entrances })
    }

    /// For one of the walk's targets.
    pub fn reach(&self, target: &PackageId, commit: &CommitId, store: &Store) -> Result<Reach> {
        let repo = repo_of(target)?;
        // Nothing says how a pin without a reference is used, so all of it counts.
        if self.graph.nodes.get(target).is_none_or(|node| node.unreferenced) {
            return Ok(Reach::default());
        }
        within(repo, commit, self.entrances.get(repo).unwrap_or(&Entrances::new()), store)
    }
}

pub fn within(repo: &RepoId, commit: &CommitId, entrances: &Entrances, store: &Store) -> Result<Reach> {
    Ok(store.read(repo, &[commit], |objects| follow(repo, commit, entrances, objects))?.0)
}

/// What the entrances lead to inside one repo, and where they lead out of it.
fn follow(repo: &RepoId, commit: &CommitId, entrances: &Entrances, objects: &Objects) -> Result<(Reach, Vec<Lead>)> {
    let entries = objects.entries(commit, "")?;
    let by_path: BTreeMap<&str, &Entry> = entries.iter().map(|entry| (entry.path.as_str(), entry)).collect();
    let below = |folder: &str| {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from_there = &entries[entries.partition_point(|entry| entry.path < prefix)..];
        from_there.iter().take_while(|entry| entry.path.starts_with(&prefix)).collect::<Vec<_>>()
    };
    let (mut files, mut missing, mut leads) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let mut find = |path: &str| {
        let candidates = target::candidates(path);
        let found = candidates.iter().find_map(|file| by_path.get(file.as_str()).copied());
        // A folder on the way may be a symlink.
        let found = found.or_else(|| {
            path.match_indices('/')
                .find_map(|(at, _)| by_path.get(&path[..at]).copied().filter(|entry| !entry.is_file()))
        });
        missing.extend(candidates.into_iter().filter(|_| found.is_none()));
        found
    };

    let mut open = Vec::new();
    for entrance in entrances {
        match entrance.as_deref() {
            Some("") if !by_path.contains_key("index.prose.md") => open.extend(&entries),
            Some(path) => open.extend(find(path)),
            None => open.extend(entries.iter().filter(|entry| is_scanned(&entry.path))),
        }
    }
    while let Some(entry) = open.pop() {
        if !files.insert(entry.path.clone()) {
            continue;
        }
        let (folder, name) = entry.path.rsplit_once('/').unwrap_or(("", &entry.path));
        if entry.kind == EntryKind::Symlink {
            let target = join(folder, &objects.text(entry)?);
            open.extend(
                target.iter().flat_map(|target| below(target).into_iter().chain(by_path.get(target.as_str()).copied())),
            );
        } else if entry.is_file() && is_contract(name) {
            let found = scan::scan(&entry.path, &objects.text(entry)?);
            for reference in found.uses.into_iter().map(|found| found.reference) {
                if reference.repo == *repo {
                    open.extend(find(&reference.path))
                } else {
                    leads.push((reference.repo, Some(reference.path)))
                }
            }
            open.extend(
                found.locals.iter().filter_map(|name| find(&join(folder, name).filter(|path| path != folder)?)),
            );
            for word in found
                .mentions
                .iter()
                .flat_map(|mention| mention.split([' ', '#']))
                .filter(|word| word.contains(['.', '/']))
            {
                let from_the_top = join("", word).filter(|_| word.contains('/'));
                open.extend(
                    [join(folder, word), from_the_top].iter().flatten().find_map(|path| by_path.get(path.as_str())),
                );
            }
            // A system that is a folder brings its scripts and data along.
            if name == format!("index{EXTENSION}") {
                open.extend(below(folder).into_iter().filter(|entry| !is_contract(&entry.path)));
            }
        }
    }
    Ok((Reach { files: Some(files), missing }, leads))
}
