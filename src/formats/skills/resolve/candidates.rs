//! Trying the versions in a history against what is known of each skill.
//!
//! A pass over the trees collects the versions of every skill's folder. Their blobs are then read
//! in rounds, the newest first, so that a repo without blobs needs few requests and an old history
//! is seldom read.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::search::{Evidence, Sought};
use crate::formats::skills::contents::digests::Digests;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::contents::hash::{HashKind, Listing, Locales, PossibleHashes};
use crate::formats::skills::contents::{definition, hash};
use crate::formats::skills::names::{DEFINITION, is_same_name};
use crate::git::{Entry, FolderFilter, MarkedFolder, Objects, Searching};
use crate::install::files::File;
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::sync::Cancel;
use crate::util::{repo_path, sync};

/// How many versions of each skill the first round reads, and by how much each later round reads
/// more.
const GROWTH: usize = 8;
/// How many versions of a skill are tried outside its own folder. A repo may hold a copy of it for
/// each of many agents.
const MOST_ELSEWHERE: usize = 200;
/// Of those, how many from commits that have its own folder too. `npx skills` writes the path that
/// it took, so such a version is seldom the one.
const MOST_BESIDE_ITS_FOLDER: usize = 16;
/// How much of a skill's newest versions is also hashed in the order of other locales, which costs
/// several times as much.
const BYTES_IN_ALL_LOCALES: u64 = 32 << 20;
/// How much is read before it is hashed.
const MOST_BYTES_OF_A_BATCH: u64 = 64 << 20;

pub struct VersionSearch<'a> {
    pub objects: &'a Objects,
    pub tip: &'a CommitId,
    pub cancel: &'a Cancel,
    pub progress: &'a Searching<'a>,
    pub soughts: &'a [&'a Sought],
}

/// A version that a skill may have been installed from.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    skill: &'a MarkedFolder,
    /// The skill's folder, or its definition if that [stands alone](definition::stands_alone).
    path: &'a str,
}

/// The search for one skill.
struct Trial<'a> {
    /// Its place among the skills that are sought.
    index: usize,
    candidates: VecDeque<Candidate<'a>>,
    /// The candidate that was hashed last, which has most of the next one's files.
    previous: Option<Listing>,
    bytes_hashed: u64,
}

/// What is left to do to know whether a candidate is the version.
enum Test<'a> {
    Done(bool),
    Hashing {
        possible: PossibleHashes,
        hash: &'a str,
    },
}

/// Hashing is most of a long search, so a batch is spread over the cores.
fn first_match<'v>(batch: &[(Candidate<'v>, Test<'_>)]) -> Option<Candidate<'v>> {
    let matches = sync::map_in_parallel(batch, sync::cores(), |(candidate, test)| {
        let is_match = match test {
            Test::Done(is_match) => *is_match,
            Test::Hashing { possible, hash } => possible.include(hash),
        };
        is_match.then_some(*candidate)
    });
    matches.into_iter().flatten().next()
}

impl VersionSearch<'_> {
    pub fn run(&self) -> Result<Vec<Option<Version>>> {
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
        self.try_each(&mut found, |sought| Ok(in_own_folder(sought, &versions)))?;
        if found.iter().all(Option::is_some) {
            return Ok(found);
        }
        if known_folders.is_some() {
            versions = self.versions(None)?;
        }
        let names = self.declared_names(&versions)?;
        self.try_each(&mut found, |sought| {
            self.elsewhere(sought, &versions, &names)
        })?;
        Ok(found)
    }

    fn versions(&self, paths: Option<&BTreeSet<String>>) -> Result<Vec<MarkedFolder>> {
        let filter = FolderFilter {
            marker: DEFINITION,
            paths,
        };
        let mut versions = self
            .objects
            .folder_versions(self.tip, filter, self.cancel)?;
        // Of two places with the same files, the one that `skills` would have taken.
        for of_one_commit in versions.chunk_by_mut(|one, next| one.commit == next.commit) {
            of_one_commit.sort_by_key(|version| definition::search_order(&version.path));
        }
        Ok(versions)
    }

    fn declared_names(&self, versions: &[MarkedFolder]) -> Result<Vec<Option<String>>> {
        self.objects
            .prefetch(versions.iter().map(|version| &version.marker))?;
        // Most versions of a folder leave its definition as it was.
        let mut last_read: HashMap<&str, (&Entry, Option<String>)> = HashMap::new();
        let mut names = Vec::new();
        for version in versions {
            let marker = &version.marker;
            let name = match last_read.get(marker.path.as_str()) {
                Some((last, name)) if marker.is_file() && *last == marker => name.clone(),
                _ => definition::declared_name(self.objects, version)?,
            };
            last_read.insert(&marker.path, (marker, name.clone()));
            names.push(name);
        }
        Ok(names)
    }

    /// The versions of the other folders that declare the skill's name, since it may have moved.
    fn elsewhere<'v>(
        &self,
        sought: &Sought,
        versions: &'v [MarkedFolder],
        names: &[Option<String>],
    ) -> Result<Vec<&'v MarkedFolder>> {
        let mut others = Vec::new();
        let mut beside_its_folder = 0;
        for (version, name) in versions.iter().zip(names) {
            let has_its_name = name
                .as_ref()
                .is_some_and(|name| is_same_name(name, &sought.name));
            if !has_its_name || is_own_folder(sought, &version.path) {
                continue;
            }
            if let Some(own) = &sought.folder
                && definition::skill_in(self.objects, &version.commit, own)?.is_some()
            {
                beside_its_folder += 1;
                if beside_its_folder > MOST_BESIDE_ITS_FOLDER {
                    continue;
                }
            }
            others.push(version);
            if others.len() == MOST_ELSEWHERE {
                break;
            }
        }
        Ok(others)
    }

    /// Tries, for each skill that is not found yet, the versions that `versions_of` gives.
    fn try_each<'v>(
        &self,
        found: &mut [Option<Version>],
        versions_of: impl Fn(&Sought) -> Result<Vec<&'v MarkedFolder>>,
    ) -> Result<()> {
        let mut trials = Vec::new();
        for (index, sought) in self.soughts.iter().enumerate() {
            if found[index].is_none() {
                trials.push(Trial {
                    index,
                    candidates: candidates(sought, versions_of(sought)?),
                    previous: None,
                    bytes_hashed: 0,
                });
            }
        }
        let remaining =
            |trials: &[Trial<'_>]| -> usize { trials.iter().map(|one| one.candidates.len()).sum() };
        let total = remaining(&trials);
        let mut round_size = GROWTH;
        while !trials.is_empty() {
            let mut tried = total - remaining(&trials);
            let mut count = |more| {
                tried += more;
                self.progress.show(tried, total);
            };
            count(0);
            let round = trials
                .iter()
                .flat_map(|trial| trial.candidates.iter().take(round_size));
            self.fetch_blobs(round)?;
            for trial in &mut trials {
                if let Some(candidate) = self.try_round(trial, round_size, &mut count)? {
                    found[trial.index] = Some(self.version_for(trial, candidate)?);
                    trial.candidates.clear();
                }
            }
            trials.retain(|trial| !trial.candidates.is_empty());
            round_size = round_size.saturating_mul(GROWTH);
        }
        Ok(())
    }

    fn fetch_blobs<'v>(&self, round: impl Iterator<Item = &'v Candidate<'v>>) -> Result<()> {
        let mut entries = Vec::new();
        for Candidate { skill, path } in round {
            entries.extend(self.objects.entries(&skill.commit, path)?);
            for commit in [&skill.commit, self.tip] {
                entries.extend(hash::attribute_files_above(self.objects, commit, path)?);
            }
        }
        self.objects.prefetch(&entries)
    }

    /// Tries up to `size` of the trial's candidates, and tells `count` how many more it has tried.
    fn try_round<'v>(
        &self,
        trial: &mut Trial<'v>,
        size: usize,
        count: &mut dyn FnMut(usize),
    ) -> Result<Option<Candidate<'v>>> {
        let left = trial.candidates.len().saturating_sub(size);
        let mut batch = self.next_batch(trial, left)?;
        while !batch.is_empty() {
            self.cancel.check()?;
            let (found, next) =
                sync::meanwhile(|| first_match(&batch), || self.next_batch(trial, left));
            if found.is_some() {
                return Ok(found);
            }
            count(batch.len());
            batch = next?;
        }
        Ok(None)
    }

    /// Takes some of the trial's candidates, and leaves at least `left`. The batches start with one
    /// and grow, since the newest version is most often the one.
    fn next_batch<'v>(
        &self,
        trial: &mut Trial<'v>,
        left: usize,
    ) -> Result<Vec<(Candidate<'v>, Test<'_>)>> {
        let most_bytes = trial.bytes_hashed + trial.bytes_hashed.min(MOST_BYTES_OF_A_BATCH);
        let mut batch = Vec::new();
        while trial.candidates.len() > left
            && let Some(candidate) = trial.candidates.pop_front()
        {
            batch.push((candidate, self.test_for(trial, candidate)?));
            if trial.bytes_hashed >= most_bytes {
                break;
            }
        }
        Ok(batch)
    }

    fn test_for(&self, trial: &mut Trial<'_>, candidate: Candidate<'_>) -> Result<Test<'_>> {
        let outcome = match &self.soughts[trial.index].evidence {
            Evidence::Hash(hash) if HashKind::of(hash) == HashKind::Tree => {
                Ok(Test::Done(hash::is_tree_of(candidate.skill, hash)))
            }
            Evidence::Hash(hash) => {
                let possible = self.possible_hashes(trial, candidate);
                possible.map(|possible| Test::Hashing { possible, hash })
            }
            Evidence::Copy(copy) => self.is_installed_as(candidate, copy).map(Test::Done),
        };
        match outcome {
            // A version that is too large could not be installed either, and must not end the
            // search for the repo's other skills.
            Err(_) if !Listing::fits(self.objects, &candidate.skill.commit, candidate.path)? => {
                Ok(Test::Done(false))
            }
            outcome => outcome,
        }
    }

    fn possible_hashes(
        &self,
        trial: &mut Trial<'_>,
        candidate: Candidate<'_>,
    ) -> Result<PossibleHashes> {
        let commit = &candidate.skill.commit;
        let listing = Listing::read_reusing(
            self.objects,
            commit,
            candidate.path,
            trial.previous.as_ref(),
        )?;
        let locales = if trial.bytes_hashed < BYTES_IN_ALL_LOCALES {
            Locales::All
        } else {
            Locales::English
        };
        let possible = listing.possible_hashes(self.objects, self.tip, locales)?;
        trial.bytes_hashed += listing.size();
        trial.previous = Some(listing);
        Ok(possible)
    }

    fn is_installed_as(&self, candidate: Candidate<'_>, copy: &Digests) -> Result<bool> {
        // This one file rules out most versions.
        let Some(file) = definition::file(self.objects, candidate.skill)? else {
            return Ok(false);
        };
        if !copy.has_definition(&File::new(file.kind, self.objects.bytes(&file)?)) {
            return Ok(false);
        }
        Ok(self.version_of(candidate)?.digests.is_installed_as(copy))
    }

    /// A repo may have the same files in several folders, and an older entry does not say which it
    /// is from. One that still exists is preferred, and then the first that `skills` looks in.
    fn version_for(&self, trial: &Trial<'_>, candidate: Candidate<'_>) -> Result<Version> {
        let Candidate { skill, path } = candidate;
        if self.soughts[trial.index].folder.is_some() || skill.path.is_empty() {
            return self.version_of(candidate);
        }
        let mut twins = Vec::new();
        for other in definition::all_in(self.objects, &skill.commit)? {
            if other.has_same_files_as(skill) {
                let is_gone = definition::skill_in(self.objects, self.tip, &other.path)?.is_none();
                twins.push((is_gone, definition::search_order(&other.path), other.path));
            }
        }
        let best = twins.iter().min().map_or(path, |(_, _, twin)| twin);
        Version::read(self.objects, &skill.commit, best)
    }

    fn version_of(&self, candidate: Candidate<'_>) -> Result<Version> {
        let commit = &candidate.skill.commit;
        let mut path = candidate.path;
        // In a repo that has nothing else, the definition is the whole skill.
        if definition::stands_alone(path) && self.objects.entries(commit, "")?.len() == 1 {
            path = "";
        }
        Version::read(self.objects, commit, path)
    }
}

/// Older entries do not give a path. Their own folders are those that are named like the skill.
fn is_own_folder(sought: &Sought, folder: &str) -> bool {
    match &sought.folder {
        Some(own) => own == folder,
        None => is_same_name(repo_path::file_name(folder), &sought.name),
    }
}

/// Where a commit changes several such folders, all but the likeliest come after the rest of the
/// history.
fn in_own_folder<'v>(sought: &Sought, versions: &'v [MarkedFolder]) -> Vec<&'v MarkedFolder> {
    let mut likeliest = Vec::new();
    let mut others = Vec::new();
    for of_one_commit in versions.chunk_by(|one, next| one.commit == next.commit) {
        let mut own = of_one_commit
            .iter()
            .filter(|version| is_own_folder(sought, &version.path));
        likeliest.extend(own.next());
        others.extend(own);
    }
    [likeliest, others].concat()
}

/// Each version, and for a skill at the top of the repo also each version of its definition alone.
fn candidates<'v>(sought: &Sought, mut versions: Vec<&'v MarkedFolder>) -> VecDeque<Candidate<'v>> {
    let mut candidates = VecDeque::new();
    if let Evidence::Hash(hash) = &sought.evidence
        && HashKind::of(hash) == HashKind::Tree
    {
        // The trees tell, so no other version's files are downloaded.
        versions.retain(|skill| hash::is_tree_of(skill, hash));
        for skill in versions {
            let path = &skill.path;
            candidates.push_back(Candidate { skill, path });
        }
        return candidates;
    }
    for with_one_definition in versions.chunk_by(|one, next| one.marker == next.marker) {
        if let Some(oldest) = with_one_definition.last()
            && oldest.path.is_empty()
            && oldest.marker.is_file()
        {
            candidates.push_back(Candidate {
                skill: oldest,
                path: &oldest.marker.path,
            });
        }
        for skill in with_one_definition {
            let path = &skill.path;
            candidates.push_back(Candidate { skill, path });
        }
    }
    candidates
}
