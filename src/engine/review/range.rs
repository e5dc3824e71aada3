//! From `--base` and `--head` to two versions of the project.

use std::path::Path;

use crate::git::worktree::version;
use crate::git::worktree::version::ProjectVersion;
use crate::model::CommitId;
use crate::util::error::{Error, Result};

const HEAD: &str = "HEAD";
const FETCH_HISTORY: &str =
    "Run `git fetch --unshallow`; with actions/checkout, set `fetch-depth: 0`.";

#[derive(Debug, Clone, Default)]
pub struct Range {
    /// `None` is `HEAD`.
    pub base: Option<String>,
    /// `None` is the work tree.
    pub head: Option<String>,
}

pub struct Points {
    pub base: ProjectVersion,
    pub head: ProjectVersion,
    pub title: String,
}

impl Range {
    pub(super) fn find(&self, top: &Path) -> Result<Points> {
        let (base_name, head_name) = (
            self.base.as_deref().unwrap_or(HEAD),
            self.head.as_deref().unwrap_or(HEAD),
        );
        let title = format!(
            "{base_name} → {}",
            self.head.as_deref().unwrap_or("the work tree")
        );
        let has_no_commit_yet = self.base.is_none()
            && self.head.is_none()
            && version::find_commit(top, HEAD)?.is_none();
        if has_no_commit_yet {
            return Ok(Points {
                base: ProjectVersion::empty(top),
                head: ProjectVersion::in_work_tree(top)?,
                title,
            });
        }

        let (base, head) = (commit(top, base_name)?, commit(top, head_name)?);
        let Some(fork) = version::merge_base(top, &base, &head)? else {
            let error = Error::new(format!(
                "`{base_name}` and `{head_name}` have no commit in common here"
            ));
            return Err(if version::is_shallow(top)? {
                error.hint(FETCH_HISTORY)
            } else {
                error
            });
        };
        let head = match self.head {
            Some(_) => ProjectVersion::at_commit(top, &head)?,
            None => ProjectVersion::in_work_tree(top)?,
        };
        Ok(Points {
            base: ProjectVersion::at_commit(top, &fork)?,
            head,
            title,
        })
    }
}

fn commit(top: &Path, rev: &str) -> Result<CommitId> {
    if let Some(commit) = version::find_commit(top, rev)? {
        return Ok(commit);
    }
    let error = Error::new(format!("This repository has no commit `{rev}`"));
    let name = rev.strip_prefix("origin/").unwrap_or(rev);
    let (refspec, then) = match CommitId::parse(name) {
        Some(_) => (name.to_owned(), String::new()),
        None => (
            format!("{name}:refs/remotes/origin/{name}"),
            format!(" and name it origin/{name}"),
        ),
    };
    let refspec = shell_words::quote(&refspec);
    let is_relative = rev.contains(['~', '^']);
    Err(match version::is_shallow(top)? {
        true if is_relative => error.hint(format!("The checkout is shallow. {FETCH_HISTORY}")),
        true => error.hint(format!(
            "The checkout is shallow. Run `git fetch --unshallow origin {refspec}`{then}; with actions/checkout, set \
             `fetch-depth: 0`."
        )),
        false if is_relative => error,
        false => error.hint(format!("If the remote has it, run `git fetch origin {refspec}`{then}.")),
    })
}
