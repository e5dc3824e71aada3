//! Agents' links behind which an agent finds no skill.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::agent_folders::AgentFolders;
use super::agents;
use crate::formats::skills::names::DEFINITION;
use crate::util::error::Warning;
use crate::util::{disk, repo_path};

const LONGEST_TARGET: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breakage {
    /// As git does by default on Windows. The file is not replaced, since git tracks it: a junction
    /// would show as a change, and a commit of that would turn the link into a copy for everyone.
    CheckedOutAsText,
    /// A junction has an absolute target, so it leads nowhere once the project has been moved.
    LeftByAMove,
}

impl Breakage {
    /// Completes a sentence that starts with the link's name.
    pub fn problem(self) -> &'static str {
        match self {
            Self::CheckedOutAsText => "is a symlink that git checked out as a text file",
            Self::LeftByAMove => "points to where the project was before it was moved",
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::CheckedOutAsText => {
                "Run `git config core.symlinks true`, then `git checkout -- PATH`. On Windows, \
                 turn on Developer Mode first. Or stop committing the links: delete them, add \
                 them to .gitignore, and let `prosedeps install` make them."
            }
            Self::LeftByAMove => "Run `prosedeps install`.",
        }
    }

    /// The same for any number of links.
    pub fn warning(self, links: &BTreeSet<String>) -> Warning {
        let message = format!("Agents find no skill here, since each {}:", self.problem());
        let warning = Warning::new(message).details(links.iter().cloned());
        warning.hint(self.fix())
    }
}

/// The paths are from the root.
pub type BrokenLinks = BTreeMap<Breakage, BTreeSet<String>>;

/// Those that stand for an agent's folder, or for one of the named skills.
pub fn find<'a>(folders: &AgentFolders, skills: impl Iterator<Item = &'a str>) -> BrokenLinks {
    let mut broken = BrokenLinks::new();
    let mut add = |breakage, path: &Path| {
        let name = disk::relative(path, folders.root());
        broken.entry(breakage).or_default().insert(name);
    };
    let mut places = BTreeSet::new();
    for folder in agents::project_folders() {
        places.extend(repo_path::with_parents(&folder).map(|above| folders.root().join(above)));
    }
    for name in skills {
        for path in folders.all_paths(name) {
            if is_left_by_a_move(&path, name) {
                add(Breakage::LeftByAMove, &path);
            }
            places.extend([path.join(DEFINITION), path]);
        }
    }
    for place in places.iter().filter(|place| is_text_link(place)) {
        add(Breakage::CheckedOutAsText, place);
    }
    broken
}

/// Whether `path` is a file that holds only a relative path, with no line end.
pub fn is_text_link(path: &Path) -> bool {
    let is_small_file = |found: fs::Metadata| found.is_file() && found.len() <= LONGEST_TARGET;
    if !fs::symlink_metadata(path).is_ok_and(is_small_file) {
        return false;
    }
    // What cannot be read is not known to be a link.
    let Ok(target) = fs::read_to_string(path) else {
        return false;
    };
    if target.is_empty() || target.contains(char::is_control) {
        return false;
    }
    // On Windows, even a check that an absolute path exists can connect to another machine.
    let may_be_absolute = target.starts_with('/') || target.contains(['\\', ':']);
    if may_be_absolute {
        return false;
    }
    // The copy that it leads to may not be installed yet.
    target.starts_with('.') || path.with_file_name(&target).exists()
}

/// The text links that stand for a link to one of the skill's `copies`.
pub fn text_links_to(folders: &AgentFolders, name: &str, copies: &[PathBuf]) -> Vec<PathBuf> {
    let leads_to_a_copy = |link: &PathBuf| {
        let target = fs::read_to_string(link).map(|target| link.with_file_name(target));
        target.is_ok_and(|target| copies.contains(&disk::real_path(&target)))
    };
    let mut links: Vec<_> = folders.all_paths(name).collect();
    let is_behind_no_symlink = |link: &Path| disk::real_path(link) == link;
    links.retain(|link| is_text_link(link) && is_behind_no_symlink(link));
    links.retain(leads_to_a_copy);
    links
}

/// Whether `link` has an absolute target that was the main copy of the skill, and is gone.
pub fn is_left_by_a_move(link: &Path, name: &str) -> bool {
    let Ok(target) = fs::read_link(link) else {
        return false;
    };
    let main_copy = AgentFolders::main_path(Path::new(""), name);
    target.is_absolute() && target.ends_with(main_copy) && disk::exists(&target) == Ok(false)
}
