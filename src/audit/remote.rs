//! What `--online` asks of a remote, in either format.

use crate::git::{Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::util::error::Result;

/// The commit that a tag, a branch or an id names on the remote now; with none, the default branch's.
pub fn prove(store: &Store, repo: &RepoId, version: Option<&str>) -> Result<CommitId> {
    // All refs come in one fetch, which then serves every other question about the repo.
    store.tags(repo)?;
    let commit = store.locate(
        repo,
        &version.map_or(Rev::Head, |name| Rev::Name(name.to_owned())),
    )?;
    // An id may have been answered by the cache.
    store.prove(repo, &commit)?;
    Ok(commit)
}
