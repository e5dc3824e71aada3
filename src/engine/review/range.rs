//! From `--base` and `--head` to two versions of the project.

use std::path::Path;

use super::BaseAndHead;
use crate::git::worktree::version::{self, ProjectVersion};
use crate::model::CommitId;
use crate::util::error::{Error, Result};

const HEAD: &str = "HEAD";

#[derive(Debug, Clone, Default)]
pub struct Range {
    /// `None` is `HEAD`.
    pub base: Option<String>,
    /// `None` is the work tree.
    pub head: Option<String>,
}

impl Range {
    pub(super) fn title(&self) -> String {
        let base = self.base.as_deref().unwrap_or(HEAD);
        let head = self.head.as_deref().unwrap_or("the work tree");
        format!("{base} → {head}")
    }

    /// As in `git diff BASE...HEAD`, the base is the commit at which the two forked.
    pub(super) fn versions(&self, top: &Path) -> Result<BaseAndHead<ProjectVersion>> {
        let is_default = self.base.is_none() && self.head.is_none();
        if is_default && version::find_commit(top, HEAD)?.is_none() {
            // The repository has no commit yet.
            return Ok(BaseAndHead {
                base: ProjectVersion::empty(top),
                head: ProjectVersion::in_work_tree(top)?,
            });
        }

        let base_name = self.base.as_deref().unwrap_or(HEAD);
        let head_name = self.head.as_deref().unwrap_or(HEAD);
        let base = find_commit(top, base_name)?;
        let head = find_commit(top, head_name)?;
        let Some(fork) = version::merge_base(top, &base, &head)? else {
            let error = Error::new(format!(
                "`{base_name}` and `{head_name}` have no merge base"
            ));
            let hint = if version::is_shallow(top)? {
                unshallow_hint("`git fetch --unshallow`")
            } else {
                "Pass a --base that shares history with the head.".to_owned()
            };
            return Err(error.hint(hint));
        };
        let head = match self.head {
            Some(_) => ProjectVersion::at_commit(top, &head)?,
            None => ProjectVersion::in_work_tree(top)?,
        };
        Ok(BaseAndHead {
            base: ProjectVersion::at_commit(top, &fork)?,
            head,
        })
    }
}

fn find_commit(top: &Path, rev: &str) -> Result<CommitId> {
    if let Some(commit) = version::find_commit(top, rev)? {
        return Ok(commit);
    }
    let is_shallow = version::is_shallow(top)?;
    // `main~3` cannot be fetched by that name.
    let is_relative = rev.contains(['~', '^']);
    let hint = if is_shallow && is_relative {
        unshallow_hint("`git fetch --unshallow`")
    } else if is_shallow {
        unshallow_hint(&how_to_fetch("git fetch --unshallow", rev))
    } else if is_relative {
        "Check the revision with `git log`.".to_owned()
    } else {
        format!(
            "If the remote has it, run {}.",
            how_to_fetch("git fetch", rev)
        )
    };
    Err(Error::new(format!("This repository has no commit `{rev}`")).hint(hint))
}

fn unshallow_hint(command: &str) -> String {
    format!("This is a shallow clone. Run {command}; with actions/checkout, set `fetch-depth: 0`.")
}

fn how_to_fetch(fetch: &str, rev: &str) -> String {
    let name = rev.strip_prefix("origin/").unwrap_or(rev);
    if CommitId::parse(name).is_some() {
        return format!("`{fetch} origin {name}`");
    }
    let refspec = format!("{name}:refs/remotes/origin/{name}");
    format!(
        "`{fetch} origin {}`, then pass origin/{name}",
        shell_words::quote(&refspec)
    )
}
