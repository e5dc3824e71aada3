//! What the resolver asks of git. It is a trait so that tests can answer from a made-up world.

use std::sync::Arc;

use super::snapshot::{ScanCommit, ScannedCommit};
use crate::git::{Commit, Rev};
use crate::model::{CommitId, RepoId};
use crate::project::{Answer, Facts, IsAncestor, Locate};
use crate::resolve::cooldown::CooldownFacts;
use crate::resolve::tags::Tags;

pub trait GitFacts: CooldownFacts {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>>;
    fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<ScannedCommit>>;
    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool>;
    fn is_a_tag(&self, repo: &RepoId, name: &str) -> Answer<bool>;
    /// The repo's HEAD will probably be asked for.
    fn expect_head(&self, _repo: &RepoId) {}
}

impl GitFacts for Facts {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>> {
        self.ask(Locate(repo.clone(), rev))
    }

    fn snapshot(&self, repo: &RepoId, commit: &CommitId) -> Answer<Arc<ScannedCommit>> {
        self.ask(ScanCommit(repo.clone(), commit.clone()))
    }

    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool> {
        Ok(*self.ask(IsAncestor(repo.clone(), ancestor.clone(), of.clone()))?)
    }

    fn is_a_tag(&self, repo: &RepoId, name: &str) -> Answer<bool> {
        let tags = self.ask(Tags(repo.clone()))?;
        Ok(tags.iter().any(|(tag, _)| tag == name))
    }

    fn expect_head(&self, repo: &RepoId) {
        self.prefetch(Locate(repo.clone(), Rev::Head));
    }
}
