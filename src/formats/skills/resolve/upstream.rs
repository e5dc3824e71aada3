//! What a skill's repo has on offer.

use crate::formats::skills::contents::folder;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::contents::hash::Listing;
use crate::git::{EntryKind, Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::Query;
use crate::resolve::tags;
use crate::util::error::Result;

/// What default branches are called. The cache knows the default branch's commit, and not its name.
const USUAL_DEFAULTS: [&str; 2] = ["main", "master"];

/// Where an entry goes that follows this tag or branch, or with `None` the default branch.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Follow(pub RepoId, pub Option<String>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    pub commit: CommitId,
    pub of: Line,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    DefaultBranch,
    OtherBranch,
    /// The newest of its series.
    Tag(String),
}

impl Query for Follow {
    type Output = Tip;

    fn run(&self, store: &Store) -> Result<Tip> {
        let Self(repo, followed) = self;
        let Some(name) = followed else {
            return Ok(Tip {
                commit: store.locate(repo, &Rev::Head)?,
                of: Line::DefaultBranch,
            });
        };
        let all_tags = store.tags(repo)?;
        if let Some(current) = all_tags.iter().find(|(tag, _)| tag == name) {
            let (tag, commit) = tags::newest_after(&all_tags, name).unwrap_or(current);
            return Ok(Tip {
                commit: commit.clone(),
                of: Line::Tag(tag.clone()),
            });
        }
        let commit = store.locate(repo, &Rev::Name(name.clone()))?;
        let head = store.locate(repo, &Rev::Head)?;
        let usual_default = USUAL_DEFAULTS
            .iter()
            .find(|usual| store.last_named(repo, usual).as_ref() == Some(&head));
        let is_default = commit == head && usual_default.is_none_or(|usual| usual == name);
        Ok(Tip {
            commit,
            of: if is_default {
                Line::DefaultBranch
            } else {
                Line::OtherBranch
            },
        })
    }
}

/// What a commit has of a skill.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Offer {
    pub repo: RepoId,
    pub name: String,
    pub commit: CommitId,
    pub last_known_folder: String,
    /// A version that would be no news.
    pub known: Option<Version>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Offered {
    /// No folder has its name.
    Nothing,
    Known,
    New {
        folder: String,
        hash: String,
    },
}

impl Query for Offer {
    type Output = Offered;

    fn run(&self, store: &Store) -> Result<Offered> {
        let known_commit = self.known.as_ref().map(|known| &known.commit);
        if known_commit == Some(&self.commit) {
            return Ok(Offered::Known);
        }
        let commits: Vec<_> = known_commit.into_iter().chain([&self.commit]).collect();
        store.read(&self.repo, &commits, |objects| {
            if self.is_known(objects)? {
                return Ok(Offered::Known);
            }
            let Some(folder) =
                folder::find(objects, &self.commit, &self.name, &self.last_known_folder)?
            else {
                return Ok(Offered::Nothing);
            };
            let hash = Listing::of(objects, &self.commit, &folder)?.hash()?;
            Ok(Offered::New { folder, hash })
        })
    }
}

impl Offer {
    fn is_known(&self, objects: &Objects) -> Result<bool> {
        let Some(known) = &self.known else {
            return Ok(false);
        };
        if !objects.is_unchanged(&known.commit, &self.commit, &known.folder)? {
            return Ok(false);
        }
        // What a link leads to can change outside the folder.
        let has_links = objects
            .entries(&self.commit, &known.folder)?
            .iter()
            .any(|entry| entry.kind == EntryKind::Symlink);
        Ok(!has_links
            || Version::read(objects, &self.commit, &known.folder)?.digests == known.digests)
    }
}
