//! The line in `.gitignore` that keeps the clones out of the user's repository.

use super::root::ProseRoot;
use crate::formats::openprose::names::DEPS;
use crate::git::worktree;
use crate::model::RepoId;
use crate::util::error::Result;
use crate::util::{disk, platform};

pub const GITIGNORE: &str = ".gitignore";

/// A line that `.gitignore` needs.
pub struct Rule {
    /// A path that the line ignores, relative to the root, for asking git if it is needed.
    pub probe: String,
    pub line: String,
}

/// Git does not follow a symlink, and a rule that ends in a slash does not match one. So if `deps`
/// is a symlink, it needs one rule for itself, and one for its target if that is in the project.
pub fn rules(root: &ProseRoot, sample: &RepoId) -> Vec<Rule> {
    if !root.deps().is_symlink() {
        return vec![Rule {
            probe: format!("{DEPS}/{sample}"),
            line: format!("{DEPS}/"),
        }];
    }
    let mut rules = vec![Rule {
        probe: DEPS.to_owned(),
        line: format!("/{DEPS}"),
    }];
    // A dangling symlink has no target to ignore.
    if let Ok(target) = platform::canonicalize(root.deps())
        && target.starts_with(&root.dir)
        && target != root.dir
    {
        let folder = disk::relative(&target, &root.dir);
        rules.push(Rule {
            probe: format!("{folder}/{sample}"),
            line: format!("/{}/", globset::escape(&folder)),
        });
    }
    rules
}

/// The new content of `.gitignore`. `None` if git already ignores the clones.
pub fn with_deps(root: &ProseRoot, sample: &RepoId) -> Result<Option<Vec<u8>>> {
    let before = disk::read(&root.dir.join(GITIGNORE))?.unwrap_or_default();
    let text = String::from_utf8_lossy(&before);
    let line_end = if text.contains('\r') { "\r\n" } else { "\n" };
    let mut after = before.clone();
    for Rule { probe, line } in rules(root, sample) {
        let wanted = line.trim_start_matches('/');
        let covers = |listed: &str| listed == wanted || Some(listed) == wanted.strip_suffix('/');
        let is_listed = text
            .lines()
            .any(|listed| covers(listed.trim_end().trim_start_matches('/')));
        if is_listed || worktree::is_ignored(&root.dir, &probe) == Some(true) {
            continue;
        }
        if !after.is_empty() && !after.ends_with(b"\n") {
            after.extend(line_end.bytes());
        }
        after.extend(format!("{line}{line_end}").bytes());
    }
    if after == before {
        return Ok(None);
    }
    Ok(Some(after))
}
