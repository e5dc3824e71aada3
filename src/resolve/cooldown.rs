//! `--cooldown`: the newest commit or tag that is old enough. A tag is as old as its commit.

use std::collections::BTreeMap;

use super::tags;
use super::tags::Tag;
use crate::git::{Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::Query;
use crate::util::error::{ErrorKind, Result};

/// A commit, and the tag by which it is taken.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Point {
    pub commit: CommitId,
    pub tag: Option<String>,
}

/// Where a package goes in place of `offer`; `None` where it stays on its pin.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct OldEnough {
    pub repo: RepoId,
    /// The package's folder or file.
    pub path: String,
    pub pin: Option<Point>,
    pub offer: Point,
    /// The latest time that is old enough, in seconds since the epoch.
    pub cutoff: i64,
}

impl Query for OldEnough {
    type Output = Option<Point>;

    fn run(&self, store: &Store) -> Result<Option<Point>> {
        let locate = |pin: &Point| store.locate(&self.repo, &Rev::Commit(pin.commit.clone()));
        let pin = match self.pin.as_ref().map(locate).transpose() {
            // An update is the way off a pin that the remote has lost.
            Err(error) if error.kind == ErrorKind::Absent => None,
            pin => pin?,
        };
        let tags = if self.offer.tag.is_some() {
            store.tags(&self.repo)?
        } else {
            Vec::new()
        };
        let commits: Vec<_> = pin.iter().chain([&self.offer.commit]).collect();
        store.read(&self.repo, &commits, |objects| {
            let found = match &self.offer.tag {
                Some(offered) => self.among_tags(objects, offered, &tags)?,
                None => self.along_branch(objects, pin.as_ref())?,
            };
            match (found, &pin) {
                (Some(found), Some(pin))
                    if found != self.offer && !self.is_a_step(objects, pin, &found.commit)? =>
                {
                    Ok(None)
                }
                (found, _) => Ok(found),
            }
        })
    }
}

impl OldEnough {
    /// The highest tag up to the one on offer, and above the pin's.
    fn among_tags(&self, objects: &Objects, offered: &str, tags: &[Tag]) -> Result<Option<Point>> {
        let is_old_enough = |commit| {
            objects
                .commit(commit)
                .map(|commit| commit.time <= self.cutoff)
        };
        if is_old_enough(&self.offer.commit)? {
            return Ok(Some(self.offer.clone()));
        }
        let own_tag = self.pin.as_ref().and_then(|pin| pin.tag.as_deref());
        for (tag, commit) in tags::leading_up_to(tags, offered, own_tag) {
            if is_old_enough(commit)? {
                return Ok(Some(Point {
                    commit: commit.clone(),
                    tag: Some(tag.clone()),
                }));
            }
        }
        Ok(None)
    }

    /// Goes from the pin towards the tip, by first parents, and stops before the first commit that is too young. So
    /// an old date on the tip does not bring what lies below it.
    fn along_branch(&self, objects: &Objects, pin: Option<&CommitId>) -> Result<Option<Point>> {
        let new = objects.log(&self.offer.commit, pin, "", usize::MAX)?;
        if new.is_empty() {
            return Ok(None);
        }
        let times: BTreeMap<_, _> = new.iter().map(|commit| (&commit.id, commit.time)).collect();
        let mut line = Vec::new();
        let mut next = Some(self.offer.commit.clone());
        while let Some(commit) = next.filter(|commit| times.contains_key(commit)) {
            next = objects.first_parent(&commit)?;
            line.push(commit);
        }
        let newest = line
            .into_iter()
            .rev()
            .take_while(|commit| times[commit] <= self.cutoff)
            .last();
        Ok(newest.map(|commit| Point { commit, tag: None }))
    }

    /// Whether `commit` loses nothing of the pin that the offer keeps, and changes the package.
    fn is_a_step(&self, objects: &Objects, pin: &CommitId, commit: &CommitId) -> Result<bool> {
        let is_behind = objects.is_ancestor(commit, pin)?;
        let is_beside =
            objects.is_ancestor(pin, &self.offer.commit)? && !objects.is_ancestor(pin, commit)?;
        let changes_nothing =
            !self.path.is_empty() && objects.is_unchanged(pin, commit, &self.path)?;
        Ok(!is_behind && !is_beside && !changes_nothing)
    }
}
