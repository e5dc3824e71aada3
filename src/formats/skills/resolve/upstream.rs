//! The updates that a skill's repo has.

use super::recover::{self, LockedSkill};
use crate::formats::skills::contents::folder::{self, Version};
use crate::formats::skills::contents::hash::Listing;
use crate::formats::skills::files::lock::Skill;
use crate::git::{EntryKind, Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::{Query, Upstream};
use crate::resolve::tags;
use crate::util::error::Result;

/// What default branches are called. The cache knows the default branch's commit, but not its name.
const USUAL_DEFAULTS: [&str; 2] = ["main", "master"];

/// What `outdated` shows for a skill that was last known to be in `folder`.
pub fn status(locked: &LockedSkill, folder: &str, store: &Store) -> Result<Upstream> {
    let skill = &locked.skill;
    let tip = FindTip::of(skill).run(store)?;
    let query = FindSkill {
        repo: skill.repo.clone(),
        name: skill.name.clone(),
        commit: tip.commit.clone(),
        last_known_folder: folder.to_owned(),
        known: recover::version_of(store, locked)?,
    };
    let mut upstream = Upstream::at(tip.commit.clone());
    upstream.tag = tip.tag().map(str::to_owned);
    if query.run(store)? == SkillAtCommit::Missing {
        upstream.gone = Some(gone(skill));
        // No update can clear it, and scripts rely on it not failing them.
        upstream.ignored_by_exit_code = true;
    }
    Ok(upstream)
}

/// The newest commit of what an entry follows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FindTip {
    repo: RepoId,
    /// A tag or a branch. `None` is the default branch.
    followed: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    pub commit: CommitId,
    pub of: FollowedRef,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FollowedRef {
    DefaultBranch,
    OtherBranch,
    /// The newest of its series.
    Tag(String),
}

impl Tip {
    pub fn tag(&self) -> Option<&str> {
        match &self.of {
            FollowedRef::Tag(tag) => Some(tag),
            FollowedRef::DefaultBranch | FollowedRef::OtherBranch => None,
        }
    }
}

impl FindTip {
    pub fn of(skill: &Skill) -> Self {
        Self {
            repo: skill.repo.clone(),
            followed: skill.followed().map(str::to_owned),
        }
    }

    fn is_default_branch(&self, name: &str, commit: &CommitId, store: &Store) -> Result<bool> {
        let head = store.locate(&self.repo, &Rev::Head)?;
        let usual_default = USUAL_DEFAULTS
            .into_iter()
            .find(|usual| store.last_named(&self.repo, usual).as_ref() == Some(&head));
        Ok(*commit == head && usual_default.is_none_or(|usual| usual == name))
    }
}

impl Query for FindTip {
    type Output = Tip;

    fn run(&self, store: &Store) -> Result<Tip> {
        let Some(name) = &self.followed else {
            return Ok(Tip {
                commit: store.locate(&self.repo, &Rev::Head)?,
                of: FollowedRef::DefaultBranch,
            });
        };
        let all_tags = store.tags(&self.repo)?;
        if let Some(current) = all_tags.iter().find(|(tag, _)| tag == name) {
            let (tag, commit) = tags::newest_after(&all_tags, name).unwrap_or(current);
            return Ok(Tip {
                commit: commit.clone(),
                of: FollowedRef::Tag(tag.clone()),
            });
        }
        let commit = store.locate(&self.repo, &Rev::Name(name.clone()))?;
        let of = if self.is_default_branch(name, &commit, store)? {
            FollowedRef::DefaultBranch
        } else {
            FollowedRef::OtherBranch
        };
        Ok(Tip { commit, of })
    }
}

/// Looks for a skill in one commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FindSkill {
    pub repo: RepoId,
    pub name: String,
    pub commit: CommitId,
    pub last_known_folder: String,
    /// The version to compare with. Without one, any version is new.
    pub known: Option<Version>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkillAtCommit {
    /// No folder has a skill of that name.
    Missing,
    Unchanged,
    New {
        folder: String,
        hash: String,
    },
}

/// What to say of a skill that is [missing](SkillAtCommit::Missing) from the tip.
pub fn gone(skill: &Skill) -> String {
    format!("{} no longer has the skill {}", skill.repo, skill.name)
}

impl Query for FindSkill {
    type Output = SkillAtCommit;

    fn run(&self, store: &Store) -> Result<SkillAtCommit> {
        let known_commit = self.known.as_ref().map(|known| &known.commit);
        if known_commit == Some(&self.commit) {
            return Ok(SkillAtCommit::Unchanged);
        }
        let commits: Vec<_> = known_commit.into_iter().chain([&self.commit]).collect();
        store.read(&self.repo, &commits, |objects| {
            if self.is_unchanged(objects)? {
                return Ok(SkillAtCommit::Unchanged);
            }
            let found = folder::find(objects, &self.commit, &self.name, &self.last_known_folder)?;
            let Some(folder) = found else {
                return Ok(SkillAtCommit::Missing);
            };
            let hash = Listing::of(objects, &self.commit, &folder)?.hash()?;
            Ok(SkillAtCommit::New { folder, hash })
        })
    }
}

impl FindSkill {
    fn is_unchanged(&self, objects: &Objects) -> Result<bool> {
        let Some(known) = &self.known else {
            return Ok(false);
        };
        if !objects.is_unchanged(&known.commit, &self.commit, &known.folder)? {
            return Ok(false);
        }
        let entries = objects.entries(&self.commit, &known.folder)?;
        if !entries.iter().any(|entry| entry.kind == EntryKind::Symlink) {
            return Ok(true);
        }
        // A symlink's target can change outside the folder.
        let now = Version::read(objects, &self.commit, &known.folder)?;
        Ok(now.digests == known.digests)
    }
}
