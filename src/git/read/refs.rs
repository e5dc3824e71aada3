//! The branches and tags of a local repository.

use super::objects::{Objects, object_id};
use crate::git::cache::want;
use crate::git::damaged;
use crate::model::CommitId;
use crate::util::error::Result;

impl Objects {
    /// The commit that a ref leads to, through any tags. `None` also for a damaged ref;
    /// [`Self::has_ref`] checks that.
    pub(in crate::git) fn peel(&self, name: &str) -> Option<CommitId> {
        let mut reference = self.repository.try_find_reference(name).ok()??;
        let commit = reference.peel_to_commit().ok()?;
        Some(CommitId::from_digest(commit.id.as_bytes()))
    }

    pub(in crate::git) fn has_ref(&self, name: &str) -> bool {
        matches!(self.repository.try_find_reference(name), Ok(Some(_)))
    }

    pub(in crate::git) fn has_refs_below(&self, prefix: &str) -> bool {
        // Refs that cannot be read are reported by whoever needs them.
        match self.refs(prefix) {
            Ok(refs) => !refs.is_empty(),
            Err(_) => true,
        }
    }

    /// Whether a branch or tag of the last fetch leads to the commit.
    pub(in crate::git) fn is_on_a_fetched_ref(&self, id: &CommitId) -> Result<bool> {
        let mut tips = Vec::new();
        if let Some(head) = self.peel(want::HEAD_REF) {
            tips.push(head);
        }
        for prefix in [want::TAGS, want::BRANCHES] {
            tips.extend(self.refs(prefix)?.into_iter().map(|(_, tip)| tip));
        }
        if tips.contains(id) {
            return Ok(true);
        }
        let wanted = object_id(id)?;
        let tips = tips.iter().map(object_id).collect::<Result<Vec<_>>>()?;
        for commit in self.repository.rev_walk(tips).all().map_err(damaged)? {
            self.cancel().check()?;
            if commit.map_err(damaged)?.id == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The tags that were last fetched, with their commits.
    pub(in crate::git) fn tags(&self) -> Result<Vec<(String, CommitId)>> {
        self.refs(want::TAGS)
    }

    /// The refs below `prefix` that lead to a commit, each named without the prefix.
    fn refs(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let references = self.repository.references().map_err(damaged)?;
        let mut found = Vec::new();
        for reference in references.prefixed(prefix).map_err(damaged)? {
            let mut reference = reference.map_err(damaged)?;
            let name = reference
                .name()
                .as_bstr()
                .to_string()
                .split_off(prefix.len());
            let id = reference.peel_to_id().map_err(damaged)?;
            // A tag may name a tree or a blob, such as a signing key.
            if id.header().map_err(damaged)?.kind().is_commit() {
                found.push((name, CommitId::from_digest(id.as_bytes())));
            }
        }
        Ok(found)
    }
}
