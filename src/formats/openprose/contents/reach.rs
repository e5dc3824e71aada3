//! Which files of a dependency the project's references lead to, through any number of contracts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use percent_encoding::percent_decode_str;

use super::scan;
use crate::examine::{Delivery, Usage, referred_paths};
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{EXTENSION, FORMAT, is_contract, package};
use crate::formats::openprose::resolve::snapshot::is_scanned;
use crate::formats::openprose::source::target;
use crate::git::{Entry, Objects, Store};
use crate::model::{CommitId, Graph, PackageId, RepoId};
use crate::util::error::Result;
use crate::util::repo_path::join;
use crate::util::sync::Unpoisoned;
use crate::util::{repo_path, sync};

/// A path in another repo that a contract refers to.
type Reference = (RepoId, String);

/// Where the references into a repo have led out of it. A review asks again after each decision.
#[derive(Default)]
pub struct Followed(Mutex<HashMap<(RepoId, CommitId, Usage), Vec<Reference>>>);

impl Followed {
    fn references(
        &self,
        repo: &RepoId,
        commit: &CommitId,
        usage: &Usage,
        store: &Store,
    ) -> Result<Vec<Reference>> {
        let key = (repo.clone(), commit.clone(), usage.clone());
        if let Some(references) = self.0.locked().get(&key) {
            return Ok(references.clone());
        }
        let walk = store.read(repo, &[commit], |objects| {
            let commit = objects.find(commit)?.unwrap_or_else(|| commit.clone());
            Ok(Walk::through(objects, repo, &commit, usage)?.outward)
        })?;
        self.0.locked().insert(key, walk.clone());
        Ok(walk)
    }
}

/// The paths at which references enter each repo of `graph`.
pub fn usages(
    root: &ProseRoot,
    graph: &Graph,
    followed: &Followed,
    store: &Store,
) -> BTreeMap<PackageId, Usage> {
    let children = graph.children();
    let packages = || graph.packages().filter(|(id, _)| id.format == FORMAT);
    let mut usages: BTreeMap<_, _> = packages()
        .map(|(id, _)| (id.clone(), Usage::Parts(BTreeSet::new())))
        .collect();

    // Nothing says how a pin without a reference is used, so all of it counts.
    let unreferenced = packages().filter(|(_, node)| node.unreferenced);
    let mut open: Vec<_> = unreferenced.map(|(id, _)| (id.clone(), None)).collect();
    open.extend(root.uses.iter().map(|found| {
        (
            package(&found.reference.repo),
            Some(found.reference.path.clone()),
        )
    }));
    while !open.is_empty() {
        let mut news = BTreeMap::new();
        for (id, path) in open.drain(..) {
            let is_news = usages
                .get_mut(&id)
                .is_some_and(|usage| widen(usage, path.clone()));
            if is_news && children.contains_key(&id) {
                widen(
                    news.entry(id).or_insert(Usage::Parts(BTreeSet::new())),
                    path,
                );
            }
        }
        let news = Vec::from_iter(news);
        let outcomes = sync::map_in_parallel(&news, sync::cores(), |(id, usage)| {
            let (repo, commit) = id.repo().zip(graph.nodes[id].commit.as_ref())?;
            Some(followed.references(repo, commit, usage, store))
        });
        for ((id, _), outcome) in news.iter().zip(outcomes) {
            match outcome {
                Some(Ok(references)) => open.extend(
                    references
                        .into_iter()
                        .map(|(repo, path)| (package(&repo), Some(path))),
                ),
                // A repo that cannot be read may lead anywhere in those that it requires.
                Some(Err(_)) => {
                    open.extend(children[id].iter().map(|child| ((*child).clone(), None)))
                }
                None => {}
            }
        }
    }
    usages
}

/// Adds `path`, or with `None` everything. False if the usage had it already.
fn widen(usage: &mut Usage, path: Option<String>) -> bool {
    match (&mut *usage, path) {
        (Usage::Whole, _) => false,
        (Usage::Parts(paths), Some(path)) => paths.insert(path),
        (Usage::Parts(_), None) => {
            *usage = Usage::Whole;
            true
        }
    }
}

pub fn delivery(
    objects: &Objects,
    repo: &RepoId,
    commit: &CommitId,
    usage: &Usage,
) -> Result<Delivery> {
    Ok(Walk::through(objects, repo, commit, usage)?.delivery)
}

/// What some references lead to inside one repo, and where they lead out of it.
struct Walk<'a> {
    repo: &'a RepoId,
    entries: BTreeMap<String, Entry>,
    /// What is delivered, and is still to be read.
    open: Vec<Entry>,
    delivery: Delivery,
    outward: Vec<Reference>,
}

impl<'a> Walk<'a> {
    fn through(
        objects: &Objects,
        repo: &'a RepoId,
        commit: &CommitId,
        usage: &Usage,
    ) -> Result<Self> {
        let entries = objects
            .entries(commit, "")?
            .into_iter()
            .map(|entry| (entry.path.clone(), entry))
            .collect();
        let mut walk = Self {
            repo,
            entries,
            open: Vec::new(),
            delivery: Delivery::default(),
            outward: Vec::new(),
        };
        match usage {
            Usage::Whole => walk.open.extend(walk.entries.values().cloned()),
            Usage::Parts(paths) => paths.iter().for_each(|path| walk.enter(path)),
        }
        while let Some(entry) = walk.open.pop() {
            for (name, file) in walk.delivery.add(objects, commit, &entry)? {
                // Where everything is delivered, only the ways out are still to be found.
                if *usage == Usage::Whole && !is_scanned(&name) {
                    continue;
                }
                if let Some(text) = Delivery::text_of(objects, &name, &file)? {
                    walk.read(&name, &file, &text);
                }
            }
        }
        Ok(walk)
    }

    /// Follows a reference to `path` of this repo.
    fn enter(&mut self, path: &str) {
        let candidates = target::candidates(path);
        let contract = candidates.iter().find_map(|file| self.entries.get(file));
        let mut folders = path
            .match_indices('/')
            .filter_map(|(end, _)| self.entries.get(&path[..end]));
        match contract.or_else(|| folders.find(|link| !link.is_file())) {
            Some(entry) => self.open.push(entry.clone()),
            None if path.is_empty() => self.open.extend(self.entries.values().cloned()),
            None => self.delivery.missing.extend(candidates),
        }
    }

    fn read(&mut self, name: &str, file: &Entry, text: &str) {
        let mut named = referred_paths(text, &file.path, "");
        let is_a_contract = is_contract(name) || is_contract(&file.path);
        if is_a_contract && !self.delivery.is_too_large(file, text) {
            named.extend(self.read_contract(file, text));
        }
        self.open.extend(
            named
                .iter()
                .filter_map(|path| self.entries.get(path))
                .cloned(),
        );
    }

    /// Follows its references. Gives the paths that its links and inline code may name, spaces and all.
    fn read_contract(&mut self, file: &Entry, text: &str) -> Vec<String> {
        let folder = repo_path::parent(&file.path);
        let found = scan::scan(&file.path, text);
        for reference in found.uses.into_iter().map(|found| found.reference) {
            match reference.repo == *self.repo {
                true => self.enter(&reference.path),
                false => self.outward.push((reference.repo, reference.path)),
            }
        }
        for path in found
            .locals
            .iter()
            .filter_map(|name| join(folder, name))
            .filter(|path| path != folder)
        {
            self.enter(&path);
        }
        // A system that is a folder brings its scripts and data along.
        if repo_path::file_name(&file.path) == format!("index{EXTENSION}") {
            let from_there = self
                .entries
                .range(folder.to_owned()..)
                .take_while(|(path, _)| path.starts_with(folder));
            let inside = from_there
                .filter(|(path, _)| repo_path::below(path, folder).is_some() && !is_contract(path));
            self.open.extend(inside.map(|(_, entry)| entry.clone()));
        }
        let paths = found
            .mentions
            .iter()
            .filter_map(|mention| mention.split('#').next());
        let spellings =
            paths.flat_map(|path| [path.into(), percent_decode_str(path).decode_utf8_lossy()]);
        spellings.filter_map(|path| join(folder, &path)).collect()
    }
}
