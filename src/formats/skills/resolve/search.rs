//! Searching a repo's history for the versions of many skills at once. The answers are kept in the
//! cache.
//!
//! A pass over the trees collects the versions of every skill's folder. Their blobs are then read
//! in rounds, the newest first, so that a repo without blobs needs few requests and an old history
//! is seldom read.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::formats::skills::contents::digests::Digests;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::contents::hash::Listing;
use crate::formats::skills::contents::{folder, hash};
use crate::formats::skills::names::DEFINITION;
use crate::git::{FolderFilter, MarkedFolder, Objects, Rev, Store};
use crate::install::files::File;
use crate::model::{CommitId, RepoId};
use crate::util::error::{ErrorKind, Result};
use crate::util::sync::Cancel;
use crate::util::{disk, repo_path};

/// How many versions of each skill the first round reads, and by how much each later round reads
/// more.
const GROWTH: usize = 8;
/// How many versions of a skill are tried outside its own folder. A repo may hold a copy of it for
/// each of many agents.
const MOST_ELSEWHERE: usize = 200;

/// A version of a skill to search for. Its serialized form names the note in the cache, so renaming
/// a field loses the notes.
#[derive(Debug, Clone, Serialize)]
pub struct Sought {
    pub name: String,
    /// The folder that it was probably in.
    pub folder: Option<String>,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Serialize)]
pub enum Evidence {
    Hash(String),
    /// An installed copy.
    Copy(Digests),
}

/// One line of history: that of a tag or a branch, or with `None` of the default branch.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub store: &'a Store,
    pub repo: &'a RepoId,
    pub followed: Option<&'a str>,
}

/// The result of a search, as the cache stores it.
#[derive(Serialize, Deserialize)]
pub enum SearchNote {
    Found(Version),
    /// Not in the history of this commit.
    NotUpTo(CommitId),
}

/// The name of the cache's note on a question.
pub fn note_name(question: &impl Serialize) -> String {
    let json = serde_json::to_vec(question).expect("a question is made of strings");
    format!("skill-v1-{}.json", disk::hex(&Sha256::digest(json)[..16]))
}

impl History<'_> {
    /// The result of an earlier search. Never uses the network.
    pub fn recall(&self, sought: &Sought) -> Option<SearchNote> {
        self.store
            .settings()
            .cache
            .recall(self.repo, &self.note_name(sought))
    }

    /// The version of each skill, in the same order. `None` where the history does not have it.
    pub fn search(&self, soughts: &[Sought]) -> Result<Vec<Option<Version>>> {
        let mut versions = vec![None; soughts.len()];
        // The index of each skill that is still to be found, and the tip at which it last was not.
        let mut missing = Vec::new();
        for (index, sought) in soughts.iter().enumerate() {
            match self.recall(sought) {
                Some(SearchNote::Found(version)) => versions[index] = Some(version),
                Some(SearchNote::NotUpTo(tip)) => missing.push((index, Some(tip))),
                None => missing.push((index, None)),
            }
        }
        if missing.is_empty() {
            return Ok(versions);
        }

        let tip = self.tip()?;
        missing.retain(|(_, searched_up_to)| searched_up_to.as_ref() != Some(&tip));
        let to_search: Vec<_> = missing.iter().map(|(index, _)| &soughts[*index]).collect();
        let found = self.store.read(self.repo, &[&tip], |objects| {
            let search = VersionSearch {
                objects,
                tip: &tip,
                cancel: self.store.cancel(),
                soughts: &to_search,
            };
            search.run()
        })?;
        for ((index, _), version) in missing.into_iter().zip(found) {
            let note = match &version {
                Some(version) => SearchNote::Found(version.clone()),
                None => SearchNote::NotUpTo(tip.clone()),
            };
            let name = self.note_name(&soughts[index]);
            self.store
                .settings()
                .cache
                .remember(self.repo, &name, &note);
            versions[index] = version;
        }
        Ok(versions)
    }

    fn note_name(&self, sought: &Sought) -> String {
        note_name(&(self.followed, sought))
    }

    fn tip(&self) -> Result<CommitId> {
        let Some(name) = self.followed else {
            return self.store.locate(self.repo, &Rev::Head);
        };
        match self.store.locate(self.repo, &Rev::Name(name.to_owned())) {
            // A deleted branch has usually been merged.
            Err(error) if error.kind == ErrorKind::Absent => {
                self.store.locate(self.repo, &Rev::Head)
            }
            tip => tip,
        }
    }
}

struct VersionSearch<'a> {
    objects: &'a Objects,
    tip: &'a CommitId,
    cancel: &'a Cancel,
    soughts: &'a [&'a Sought],
}

impl VersionSearch<'_> {
    fn run(&self) -> Result<Vec<Option<Version>>> {
        let mut found = vec![None; self.soughts.len()];
        if found.is_empty() {
            return Ok(found);
        }
        // Where every folder is known, the pass need not open any other tree.
        let known_folders: Option<BTreeSet<_>> = self
            .soughts
            .iter()
            .map(|sought| sought.folder.clone())
            .collect();
        let mut versions = self.versions(known_folders.as_ref())?;
        let is_likely = |sought: &Sought, version: &MarkedFolder| match &sought.folder {
            Some(folder) => *folder == version.path,
            None => folder::is_same_name(repo_path::file_name(&version.path), &sought.name),
        };
        self.try_versions(&versions, &mut found, usize::MAX, |sought, index| {
            is_likely(sought, &versions[index])
        })?;
        if found.iter().all(Option::is_some) {
            return Ok(found);
        }

        // The rest may have moved, so try every other folder that declares their name.
        if known_folders.is_some() {
            versions = self.versions(None)?;
        }
        let names = self.declared_names(&versions)?;
        self.try_versions(&versions, &mut found, MOST_ELSEWHERE, |sought, index| {
            let has_its_name = names[index]
                .as_ref()
                .is_some_and(|name| folder::is_same_name(name, &sought.name));
            has_its_name && !is_likely(sought, &versions[index])
        })?;
        Ok(found)
    }

    fn versions(&self, paths: Option<&BTreeSet<String>>) -> Result<Vec<MarkedFolder>> {
        let mut versions = self.objects.folder_versions(
            self.tip,
            FolderFilter {
                marker: DEFINITION,
                paths,
            },
            self.cancel,
        )?;
        // Of two places with the same files, the one that `skills` would have taken.
        for of_one_commit in versions.chunk_by_mut(|one, next| one.commit == next.commit) {
            of_one_commit.sort_by_key(|version| folder::unlikeliness(&version.path));
        }
        Ok(versions)
    }

    fn declared_names(&self, versions: &[MarkedFolder]) -> Result<Vec<Option<String>>> {
        self.objects
            .prefetch(versions.iter().map(|version| &version.marker))?;
        versions
            .iter()
            .map(|version| folder::declared_name(self.objects, &version.marker))
            .collect()
    }

    /// Tries, for each skill that is not found yet, the first `limit` versions whose indices
    /// `is_candidate` admits.
    fn try_versions(
        &self,
        versions: &[MarkedFolder],
        found: &mut [Option<Version>],
        limit: usize,
        is_candidate: impl Fn(&Sought, usize) -> bool,
    ) -> Result<()> {
        // For each skill, its index and the versions that are still to be tried.
        let mut queues: Vec<(usize, VecDeque<&MarkedFolder>)> = Vec::new();
        for (index, sought) in self.soughts.iter().enumerate() {
            if found[index].is_some() {
                continue;
            }
            let candidates = (0..versions.len())
                .filter(|version| is_candidate(sought, *version))
                .take(limit)
                .map(|version| &versions[version]);
            queues.push((index, candidates.collect()));
        }

        let mut round_size = GROWTH;
        while !queues.is_empty() {
            let mut round = Vec::new();
            for (index, queue) in &mut queues {
                let count = round_size.min(queue.len());
                round.extend(queue.drain(..count).map(|version| (*index, version)));
            }
            self.fetch_blobs(round.iter().map(|(_, version)| *version))?;
            for (index, version) in round {
                self.cancel.check()?;
                if found[index].is_none() {
                    found[index] = self.try_version(&self.soughts[index].evidence, version)?;
                }
            }
            queues.retain(|(index, queue)| found[*index].is_none() && !queue.is_empty());
            round_size = round_size.saturating_mul(GROWTH);
        }
        Ok(())
    }

    fn fetch_blobs<'v>(&self, versions: impl Iterator<Item = &'v MarkedFolder>) -> Result<()> {
        let mut entries = Vec::new();
        for version in versions {
            entries.extend(self.objects.entries(&version.commit, &version.path)?);
            for commit in [&version.commit, self.tip] {
                entries.extend(hash::attribute_files_above(
                    self.objects,
                    commit,
                    &version.path,
                )?);
            }
        }
        self.objects.prefetch(&entries)
    }

    fn try_version(
        &self,
        evidence: &Evidence,
        candidate: &MarkedFolder,
    ) -> Result<Option<Version>> {
        let MarkedFolder { commit, path, .. } = candidate;
        match evidence {
            Evidence::Hash(hash) => {
                let hashes = Listing::of(self.objects, commit, path)?.possible_hashes(self.tip)?;
                if !hashes.contains(hash) {
                    return Ok(None);
                }
                Version::read(self.objects, commit, path).map(Some)
            }
            Evidence::Copy(copy) => {
                // This one file rules out most versions.
                let bytes = self.objects.bytes(&candidate.marker)?;
                if !copy.has(DEFINITION, &File::new(candidate.marker.kind, bytes)) {
                    return Ok(None);
                }
                let version = Version::read(self.objects, commit, path)?;
                Ok(version.digests.is_installed_as(copy).then_some(version))
            }
        }
    }
}
