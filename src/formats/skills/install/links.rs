//! The symlinks for agents that do not read `.agents/skills`, such as Claude Code.

use std::path::{Path, PathBuf};

use super::agent_folders::AgentFolders;
use super::agents::{self, CLAUDE};
use super::broken_links::is_left_by_a_move;
use crate::formats::skills::files::kind::LockKind;
use crate::formats::skills::names::folder_name;
use crate::git::worktree;
use crate::install::copies::Link;
use crate::util::disk;
use crate::util::error::{Result, Warning};

/// The `skills` directories in which a root's skills get a symlink.
#[derive(Debug, Default)]
pub struct LinkFolders {
    pub for_every_skill: Vec<PathBuf>,
    /// An install creates no directory that the project gives no sign of wanting.
    pub for_an_added_skill: Vec<PathBuf>,
    /// The project or the user does use Claude Code, which an install gives no symlinks.
    pub leaves_out_claude: bool,
}

impl LinkFolders {
    pub fn of(root: &Path, kind: LockKind) -> Self {
        if kind == LockKind::User {
            return Self {
                for_every_skill: agents::user_folders_to_link_in(root),
                ..Self::default()
            };
        }
        let mut folders = Self::default();
        let mut has_claude = root.join("CLAUDE.md").exists();
        if let Some(home) = std::env::home_dir() {
            folders.for_an_added_skill = agents::project_folders_to_link_in(root, &home);
            has_claude |= agents::at_home(&home, CLAUDE).is_dir();
        }
        // A fresh clone lacks a directory that git ignores.
        let a_link = format!("{CLAUDE}/skills/name");
        if root.join(CLAUDE).exists() || worktree::is_ignored(root, &a_link) == Some(true) {
            folders
                .for_every_skill
                .push(root.join(CLAUDE).join("skills"));
        } else {
            folders.leaves_out_claude = has_claude;
        }
        folders
    }
}

pub fn no_links_warning() -> Warning {
    Warning::new("Claude Code will not see these skills, because there is no .claude directory")
        .hint("To link them, run `mkdir .claude`, then `prosedeps install`.")
}

/// The symlinks to the skill's main copy that are missing from `link_folders`, and can be created.
pub fn missing<'a>(
    folders: &AgentFolders,
    name: &str,
    link_folders: impl Iterator<Item = &'a PathBuf>,
) -> Result<Vec<Link>> {
    let copy = disk::real_path(&AgentFolders::main_path(folders.root(), name));
    let mut links: Vec<Link> = Vec::new();
    for folder in link_folders {
        let Some(folder) = folders.writable_directory(folder)? else {
            continue;
        };
        let path = folder.join(folder_name(name));
        let is_planned = path == copy || links.iter().any(|link| link.path == path);
        if !is_planned && (!disk::exists(&path)? || is_left_by_a_move(&path, name)) {
            let copy = copy.clone();
            links.push(Link { path, copy });
        }
    }
    Ok(links)
}
