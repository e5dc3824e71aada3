//! From the entries of the lock to their commits.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::search;
use super::search::{Evidence, History, SearchNote, Sought};
use crate::formats::skills::contents::digests::Digests;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::contents::hash::{self, HashKind, Listing, Locales};
use crate::formats::skills::contents::{definition, folder};
use crate::formats::skills::files::lock::{Skill, SkillRef};
use crate::git::{Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::Query;
use crate::resolve::links;
use crate::util::error::{ErrorKind, Result};
use crate::util::sync;

/// An entry of the lock, and the folders that it is installed in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LockedSkill {
    pub skill: Skill,
    pub copies: Vec<PathBuf>,
}

/// The version that an entry refers to. The cache stores it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub version: Version,
    pub proof: Proof,
}

/// How an entry was matched to its version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    /// The version gives the entry's hash.
    Hash,
    /// The hash matches nothing, and an installed copy does.
    Copy,
    /// `ref` names the commit, which does not give the hash.
    RefAlone,
}

impl Pin {
    fn new(version: Version, proof: Proof) -> Self {
        Self { version, proof }
    }
}

/// `None` where the version is unknown.
pub type Recovered = Result<Option<Pin>>;

/// The pins of entries that all come from one repo, in their order.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Recover(pub Vec<LockedSkill>);

impl Query for Recover {
    type Output = Vec<Recovered>;

    fn run(&self, store: &Store) -> Result<Vec<Recovered>> {
        Ok(of_one_repo(store, &self.0))
    }
}

/// The version that an entry would be matched to if it had only its hash, and no commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FindByHash {
    pub repo: RepoId,
    pub followed: Option<String>,
    pub name: String,
    pub folder: Option<String>,
    pub hash: String,
}

impl Query for FindByHash {
    type Output = Option<Version>;

    fn run(&self, store: &Store) -> Result<Option<Version>> {
        let history = History {
            store,
            repo: &self.repo,
            followed: self.followed.as_deref(),
        };
        let sought = Sought {
            name: self.name.clone(),
            folder: self.folder.clone(),
            evidence: Evidence::Hash(self.hash.clone()),
        };
        Ok(history.search(&[sought])?.swap_remove(0))
    }
}

pub fn by_repo(entries: impl IntoIterator<Item = LockedSkill>) -> Vec<Vec<LockedSkill>> {
    let mut repos: BTreeMap<RepoId, Vec<LockedSkill>> = BTreeMap::new();
    for locked in entries {
        repos
            .entry(locked.skill.repo.clone())
            .or_default()
            .push(locked);
    }
    repos.into_values().collect()
}

/// The pins of entries from any repos, by the skills' names.
pub fn all(
    store: &Store,
    entries: impl IntoIterator<Item = LockedSkill>,
) -> BTreeMap<String, Recovered> {
    let repos = by_repo(entries);
    let pins = sync::map_in_parallel(&repos, store.settings().jobs, |entries| {
        of_one_repo(store, entries)
    });
    let names = repos.into_iter().flatten().map(|locked| locked.skill.name);
    names.zip(pins.into_iter().flatten()).collect()
}

/// The version of one entry; `None` where it is unknown.
pub fn version_of(store: &Store, locked: &LockedSkill) -> Result<Option<Version>> {
    let pin = of_one_repo(store, std::slice::from_ref(locked)).swap_remove(0)?;
    Ok(pin.map(|pin| pin.version))
}

/// The pin according to the cache's notes. Never uses the network.
fn recall(store: &Store, locked: &LockedSkill) -> Option<Pin> {
    let LockedSkill { skill, copies } = locked;
    if let SkillRef::Commit(commit) = &skill.reference {
        return store
            .settings()
            .cache
            .recall(&skill.repo, &note_on_commit(skill, commit));
    }
    let history = History {
        store,
        repo: &skill.repo,
        followed: skill.followed(),
    };
    let SearchNote::Found(version) = history.recall(&by_hash(skill))? else {
        return recall_by_copy(history, skill, copies);
    };
    Some(Pin::new(version, Proof::Hash))
}

fn recall_by_copy(history: History<'_>, skill: &Skill, copies: &[PathBuf]) -> Option<Pin> {
    for sought in by_copies(skill, copies) {
        if let Some(SearchNote::Found(version)) = history.recall(&sought) {
            return Some(Pin::new(version, Proof::Copy));
        }
    }
    None
}

/// Each entry is looked for in the cache's notes, then at the commit that it names, and last in
/// the history.
fn of_one_repo(store: &Store, entries: &[LockedSkill]) -> Vec<Recovered> {
    let mut pins: Vec<Recovered> = entries
        .iter()
        .map(|locked| Ok(recall(store, locked)))
        .collect();
    for LockedSkill { skill, .. } in entries {
        if let (SkillRef::Commit(commit), Some(folder)) = (&skill.reference, &skill.folder) {
            store.expect(&skill.repo, commit, folder);
        }
    }
    // The indices of the entries that follow each branch or tag.
    let mut to_search: BTreeMap<Option<&str>, Vec<usize>> = BTreeMap::new();
    for (index, LockedSkill { skill, .. }) in entries.iter().enumerate() {
        if let (Ok(None), SkillRef::Commit(commit)) = (&pins[index], &skill.reference) {
            pins[index] = at_commit(store, skill, commit);
        }
        if pins[index] == Ok(None) {
            to_search.entry(skill.followed()).or_default().push(index);
        }
    }
    for (followed, indices) in to_search {
        let group: Vec<_> = indices.iter().map(|index| &entries[*index]).collect();
        let repo = &group[0].skill.repo;
        let found = in_history(
            History {
                store,
                repo,
                followed,
            },
            &group,
        );
        for (position, index) in indices.into_iter().enumerate() {
            pins[index] = match &found {
                Ok(found) => Ok(found[position].clone()),
                Err(error) => Err(error.clone()),
            };
        }
    }
    for (locked, pin) in entries.iter().zip(&mut pins) {
        // The version that the hash gives is a true answer too, so an error changes nothing.
        if let Ok(Some(pin)) = pin
            && let Ok(Some(later)) = with_installed_link_targets(store, locked, pin)
        {
            pin.version = later;
        }
    }
    pins
}

/// The hash leaves out symlinks, so it stays the same while the files that they point to change.
/// Of the commits that give it, this finds the one that an installed copy is from.
fn with_installed_link_targets(
    store: &Store,
    locked: &LockedSkill,
    pin: &Pin,
) -> Result<Option<Version>> {
    let LockedSkill { skill, copies } = locked;
    let Version { commit, folder, .. } = &pin.version;
    let is_by_hash =
        pin.proof == Proof::Hash && skill.reference != SkillRef::Commit(commit.clone());
    let Some(copy) = copies.first() else {
        return Ok(None);
    };
    if !is_by_hash {
        return Ok(None);
    }
    let followed_tip = skill
        .followed()
        .and_then(|name| store.last_named(&skill.repo, name));
    store.read(&skill.repo, &[commit], |objects| {
        let Some(tip) = followed_tip.clone().or(objects.cached_head()) else {
            return Ok(None);
        };
        let targets = links::targets_outside(objects, &[commit], folder)?;
        if targets.is_empty() {
            return Ok(None);
        }
        let installed = Digests::of_copy(copy)?;
        if pin.version.digests.is_installed_as(&installed) {
            return Ok(None);
        }
        let targets: Vec<_> = targets.iter().map(String::as_str).collect();
        for later in objects.log_of_paths(&tip, commit, &targets)? {
            if !objects.is_unchanged(commit, &later.id, folder)? {
                continue;
            }
            let version = Version::read(objects, &later.id, folder)?;
            if version.digests.is_installed_as(&installed) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    })
}

/// Searches by the entries' hashes, and for the rest by their installed files.
fn in_history(history: History<'_>, entries: &[&LockedSkill]) -> Result<Vec<Option<Pin>>> {
    let hashes: Vec<_> = entries
        .iter()
        .map(|locked| by_hash(&locked.skill))
        .collect();
    let mut pins = Vec::new();
    for version in history.search(&hashes)? {
        pins.push(version.map(|version| Pin::new(version, Proof::Hash)));
    }

    // An entry may have several copies, so `owners` has the index of the entry of each.
    let mut copies = Vec::new();
    let mut owners = Vec::new();
    for (index, locked) in entries.iter().enumerate() {
        if pins[index].is_some() {
            continue;
        }
        for copy in by_copies(&locked.skill, &locked.copies) {
            copies.push(copy);
            owners.push(index);
        }
    }
    for (index, version) in owners.into_iter().zip(history.search(&copies)?) {
        if pins[index].is_none() {
            pins[index] = version.map(|version| Pin::new(version, Proof::Copy));
        }
    }
    Ok(pins)
}

fn by_hash(skill: &Skill) -> Sought {
    Sought {
        name: skill.name.clone(),
        folder: skill.folder.clone(),
        evidence: Evidence::Hash(skill.hash.clone()),
    }
}

fn by_copy(skill: &Skill, copy: Digests) -> Sought {
    Sought {
        evidence: Evidence::Copy(copy),
        ..by_hash(skill)
    }
}

fn by_copies(skill: &Skill, copies: &[PathBuf]) -> Vec<Sought> {
    // A copy that cannot be read proves nothing. Whatever would replace it reports the fault.
    let readable = copies.iter().filter_map(|copy| Digests::of_copy(copy).ok());
    readable.map(|digests| by_copy(skill, digests)).collect()
}

fn note_on_commit(skill: &Skill, commit: &CommitId) -> String {
    search::note_name(&(commit, by_hash(skill)))
}

/// `None` where the remote no longer has the commit.
fn at_commit(store: &Store, skill: &Skill, commit: &CommitId) -> Recovered {
    let commit = match store.locate(&skill.repo, &Rev::Commit(commit.clone())) {
        Err(error) if error.kind == ErrorKind::Absent => return Ok(None),
        located => located?,
    };
    let pin = store.read(&skill.repo, &[&commit], |objects| {
        in_commit(objects, skill, &commit)
    })?;
    let pin =
        pin.ok_or_else(|| folder::not_in(skill, &commit).hint("Correct the entry's `ref`."))?;
    store
        .settings()
        .cache
        .remember(&skill.repo, &note_on_commit(skill, &commit), &pin);
    Ok(Some(pin))
}

/// The skill in that very commit, and whether it gives the hash.
pub fn in_commit(objects: &Objects, skill: &Skill, commit: &CommitId) -> Result<Option<Pin>> {
    let folders = match &skill.folder {
        Some(folder) if definition::skill_in(objects, commit, folder)?.is_some() => {
            vec![folder.clone()]
        }
        _ => definition::all_named(objects, commit, &skill.name)?,
    };
    let mut paths = folders.clone();
    if folders.iter().any(String::is_empty)
        && let Some(at_the_top) = definition::skill_in(objects, commit, "")?
        && objects.entries(commit, "")?.len() > 1
    {
        // First, since the whole repo may be large.
        paths.insert(0, at_the_top.marker.path);
    }
    for path in &paths {
        if gives_hash(objects, skill, commit, path)? {
            let version = Version::read(objects, commit, path)?;
            return Ok(Some(Pin::new(version, Proof::Hash)));
        }
    }
    let Some(likeliest) = folders.first() else {
        return Ok(None);
    };
    let version = Version::read(objects, commit, likeliest)?;
    Ok(Some(Pin::new(version, Proof::RefAlone)))
}

fn gives_hash(objects: &Objects, skill: &Skill, commit: &CommitId, path: &str) -> Result<bool> {
    if skill.hash_kind == HashKind::Content {
        let listing = Listing::read(objects, commit, path)?;
        let hashes = listing.possible_hashes(objects, commit, Locales::All)?;
        return Ok(hashes.include(&skill.hash));
    }
    let found = definition::skill_in(objects, commit, path)?;
    let has_the_tree = found.is_some_and(|found| hash::is_tree_of(&found, &skill.hash));
    Ok(has_the_tree && !definition::stands_alone(path))
}

/// What is wrong with an entry whose `ref` is a commit, if anything is.
pub fn fault_of_ref(skill: &Skill, pin: Option<&Pin>) -> Option<String> {
    let SkillRef::Commit(commit) = &skill.reference else {
        return None;
    };
    match pin {
        Some(pin) if pin.proof == Proof::RefAlone => Some(format!(
            "The `ref` of {}, {}, does not give its `{}`",
            skill.name,
            commit.short(),
            skill.lock.hash_key()
        )),
        Some(pin) if pin.version.commit == *commit => None,
        _ => Some(format!(
            "The `ref` of {}, {}, was not found in {}",
            skill.name,
            commit.short(),
            skill.repo
        )),
    }
}
