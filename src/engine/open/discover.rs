//! Finding every install root of a repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::audit::Repository;
use crate::formats;
use crate::model::{FormatId, Location, RootName, Scope};
use crate::project::Format;
use crate::util::disk;
use crate::util::error::{Result, Warning};

/// How many other roots a notice names.
const MOST_NAMED: usize = 8;
/// If their names take more characters than this, each gets a line.
const LONGEST_LIST: usize = 40;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FoundRoot {
    pub name: RootName,
    pub format: FormatId,
    pub dir: PathBuf,
}

impl FoundRoot {
    pub fn below(top: &Path, format: FormatId, dir: PathBuf) -> Self {
        let name = RootName::new(&disk::relative(&dir, top));
        Self { name, format, dir }
    }
}

/// For each format, the root that a command at `location` works in.
pub fn nearest(location: &Location) -> Vec<FoundRoot> {
    let mut roots = Vec::new();
    for format in formats::ALL {
        if let Some(dir) = root_of(*format, location) {
            roots.push(FoundRoot {
                name: RootName::HERE,
                format: format.id(),
                dir,
            });
        }
    }
    roots
}

fn root_of(format: &dyn Format, location: &Location) -> Option<PathBuf> {
    if location.scope == Scope::User {
        // The user's own skills are not in that root, and are opened apart.
        let has_its_own_place = format.extensions().agent_folders.is_some();
        let root_exists = location.root.as_ref().is_some_and(|root| root.is_dir());
        if has_its_own_place || !root_exists {
            return None;
        }
    }
    let found = format.find_root(location);
    if found.is_none() && location.starts == Some(format.id()) {
        return Some(place_to_start(location));
    }
    found
}

/// Where a new project's lockfile goes.
pub fn place_to_start(location: &Location) -> PathBuf {
    location.root.clone().unwrap_or_else(|| top_of(location))
}

pub fn top_of(location: &Location) -> PathBuf {
    crate::layout::find_top(&location.dir, &formats::layouts())
}

/// The roots that have a lockfile. As in the audit, that leaves out packages, and what git ignores
/// or `.prosedeps-exclude` names.
pub fn with_a_lock(location: &Location) -> Result<BTreeSet<FoundRoot>> {
    let repository = Repository::of_lockfiles(location, &formats::layouts())?;
    let top = &repository.top;
    let mut roots = BTreeSet::new();
    for format in formats::ALL {
        for lock in repository.named(|name| format.layout().locks.contains(&name)) {
            let Some(dir) = lock.parent() else { continue };
            let is_installed = formats::ALL
                .iter()
                .any(|other| other.is_installed_copy(top, dir));
            let belongs_to_a_tool = repository.is_in_a_tool_directory(dir);
            if is_installed || belongs_to_a_tool || (dir != top && repository.is_excluded(&lock)) {
                continue;
            }
            // For a package with a lockfile of its own, the search goes on to the root above.
            let found = format.find_root(&Location::at(dir.to_owned()));
            if found.as_deref() == Some(dir) {
                roots.insert(FoundRoot::below(top, format.id(), dir.to_owned()));
            }
        }
    }
    Ok(roots)
}

pub fn notice_of_others(others: &BTreeSet<RootName>) -> Warning {
    let mut names: Vec<_> = others.iter().map(ToString::to_string).collect();
    let hint = "Pass --all to cover every root of the repository.";
    let in_one_line = names.join(", ");
    if in_one_line.len() <= LONGEST_LIST {
        return Warning::new(format!("Other install roots are left out: {in_one_line}")).hint(hint);
    }
    if names.len() > MOST_NAMED {
        let more = names.split_off(MOST_NAMED).len();
        names.push(format!("and {more} more"));
    }
    let warning = Warning::new("Other install roots are left out:");
    warning.details(names).hint(hint)
}
