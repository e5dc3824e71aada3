//! Commits, their messages, and logs.

use std::cmp::Reverse;
use std::collections::HashSet;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::revision::walk::Sorting;
use serde::Serialize;

use super::history::CommitRange;
use super::objects::{Objects, object_id};
use crate::git::damaged;
use crate::model::CommitId;
use crate::text;
use crate::util::error::Result;
use crate::util::sync::Unpoisoned;

// Longer ones are truncated.
const MAX_SUBJECT_CHARS: usize = 300;
const MAX_MESSAGE_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Commit {
    pub id: CommitId,
    /// Committer time, in seconds since the epoch.
    pub time: i64,
    pub author: String,
    pub subject: String,
    /// Marked as a breaking change, in the style of Conventional Commits.
    pub breaking: bool,
}

pub struct CommitDetails {
    /// The message without its subject.
    pub body: String,
    pub first_parent: Option<CommitId>,
}

impl Objects {
    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let commit = self
            .repository
            .find_commit(object_id(id)?)
            .map_err(damaged)?;
        let message = commit.message_raw_sloppy().to_str_lossy();
        let first_line = message.trim_start().lines().next().unwrap_or_default();
        let subject: String = first_line.chars().take(MAX_SUBJECT_CHARS).collect();
        // Old tools wrote dates and names that do not parse, and git shows those commits too.
        Ok(Commit {
            id: id.clone(),
            time: commit.time().map_or(0, |time| time.seconds),
            author: commit
                .author()
                .map(|author| author.name.to_string())
                .unwrap_or_default(),
            breaking: subject
                .split_once(':')
                .is_some_and(|(kind, _)| kind.ends_with('!'))
                || message.contains("\nBREAKING CHANGE"),
            subject,
        })
    }

    pub fn details(&self, id: &CommitId) -> Result<CommitDetails> {
        let commit = self
            .repository
            .find_commit(object_id(id)?)
            .map_err(damaged)?;
        let message = commit.message_raw_sloppy();
        let message = text::decode(&message[..message.len().min(MAX_MESSAGE_BYTES)]);
        let (_subject, body) = message.trim().split_once('\n').unwrap_or_default();
        Ok(CommitDetails {
            body: body.trim_matches('\n').to_owned(),
            first_parent: self.first_parent(id)?,
        })
    }

    pub fn first_parent(&self, id: &CommitId) -> Result<Option<CommitId>> {
        let commit = self
            .repository
            .find_commit(object_id(id)?)
            .map_err(damaged)?;
        Ok(commit
            .parent_ids()
            .next()
            .map(|parent| CommitId::from_digest(parent.as_bytes())))
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        let (ancestor, of) = (object_id(ancestor)?, object_id(of)?);
        // If it is an ancestor, one of the commits that it lacks is its child.
        Ok(ancestor == of || self.range(of, Some(ancestor))?.has_child_of(ancestor))
    }

    /// The commits of `tip` that `known` lacks, newest first. With a `path`, those that `git log --
    /// path` lists.
    pub fn log(
        &self,
        tip: &CommitId,
        known: Option<&CommitId>,
        path: &str,
        limit: usize,
    ) -> Result<Vec<Commit>> {
        let tip = object_id(tip)?;
        let known = known.map(object_id).transpose()?;
        let ids = if !path.is_empty() {
            let range = self.range(tip, known)?;
            // One thread compares the trees, and the others reuse its result.
            let _turn = self.history.locked();
            range.touching(&self.repository, path, self.cancel())?
        } else if known.is_some() {
            self.range(tip, known)?.ids()
        } else {
            self.newest(tip, limit)?
        };
        ids.iter()
            .take(limit)
            .map(|id| self.commit(&CommitId::from_digest(id.as_bytes())))
            .collect()
    }

    /// Reads only as much history as it returns.
    fn newest(&self, tip: ObjectId, limit: usize) -> Result<Vec<ObjectId>> {
        let walk = self
            .repository
            .rev_walk([tip])
            .sorting(Sorting::ByCommitTime(Default::default()));
        let mut ids = Vec::new();
        for commit in walk.all().map_err(damaged)?.take(limit) {
            self.cancel().check()?;
            ids.push(commit.map_err(damaged)?.id);
        }
        Ok(ids)
    }

    fn range(&self, tip: ObjectId, known: Option<ObjectId>) -> Result<CommitRange> {
        self.history
            .locked()
            .range(&self.repository, tip, known, self.cancel())
    }

    /// Those of [`Self::log`] for any of `paths`, newest first.
    pub fn log_of_paths(
        &self,
        tip: &CommitId,
        known: &CommitId,
        paths: &[&str],
    ) -> Result<Vec<Commit>> {
        let mut commits = Vec::new();
        for path in paths {
            commits.extend(self.log(tip, Some(known), path, usize::MAX)?);
        }
        if paths.len() > 1 {
            let mut seen = HashSet::new();
            commits.retain(|commit| seen.insert(commit.id.clone()));
            commits.sort_by_key(|commit| Reverse(commit.time));
        }
        Ok(commits)
    }
}
