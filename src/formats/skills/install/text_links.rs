//! Symlinks that git has checked out as text files, as it does by default on Windows.
//!
//! An agent finds no skill behind one. They are reported and not replaced, since git tracks them:
//! it would show a junction as a change, and a commit of that would turn the link into a copy for
//! everyone.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::agent_folders::AgentFolders;
use super::agents;
use crate::formats::skills::names::folder_name;
use crate::util::error::Warning;
use crate::util::{disk, repo_path};

const LONGEST_TARGET: u64 = 1024;

pub const FIX: &str = "Run `git config core.symlinks true`, then `git checkout -- PATH`. On \
    Windows, turn on Developer Mode first. Or stop committing the links: delete them, add them to \
    .gitignore, and let `prosedeps install` make them.";

/// Those that stand for an agent's folder or for one of the named skills, by their paths from the
/// root.
pub fn find<'a>(folders: &AgentFolders, skills: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    for folder in agents::project_folders() {
        places.extend(repo_path::with_parents(&folder).map(|above| folders.root().join(above)));
    }
    for name in skills.map(folder_name) {
        places.extend(folders.inside().iter().map(|folder| folder.join(&name)));
    }
    places.retain(|place| is_text_link(place));
    let from_root = |place| disk::relative(place, folders.root());
    places.iter().map(AsRef::as_ref).map(from_root).collect()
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
    // The copy that it leads to may not be installed yet.
    target.starts_with("../") || repo_path::file_name(&target).starts_with('.')
}

pub fn warning(links: &BTreeSet<String>) -> Option<Warning> {
    if links.is_empty() {
        return None;
    }
    let message = "Git checked these symlinks out as text files, so agents find no skill there:";
    Some(
        Warning::new(message)
            .details(links.iter().cloned())
            .hint(FIX),
    )
}
