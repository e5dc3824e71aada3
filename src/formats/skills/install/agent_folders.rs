//! Where in a project the agents keep their skills.
//!
//! ```text
//! .agents/skills/<name>     the copy that `skills` makes first
//! .<agent>/skills/<name>    a symlink to that, or a further copy
//! ```

use std::path::{Path, PathBuf};

use crate::formats::skills::names::folder_name;
use crate::install::copies::Link;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

const MAIN: &str = ".agents/skills";
const CLAUDE: &str = ".claude";

/// The directories in which `skills` 1.7.4 and earlier keep a `skills` directory. They are listed
/// by name so that a backup such as `.agents.bak` does not match. Those that are not hidden are
/// omitted, since they look the same as the project's own sources.
const AGENTS: &[&str] = &[
    ".agents",
    ".adal",
    ".agent",
    ".aider-desk",
    ".augment",
    ".autohand",
    ".bob",
    ".claude",
    ".cline",
    ".codeartsdoer",
    ".codebuddy",
    ".codemaker",
    ".codestudio",
    ".codex",
    ".commandcode",
    ".continue",
    ".copilot",
    ".cortex",
    ".crush",
    ".cursor",
    ".devin",
    ".factory",
    ".firebender",
    ".forge",
    ".gemini",
    ".github",
    ".goose",
    ".grok",
    ".hermes",
    ".iflow",
    ".inferencesh",
    ".jazz",
    ".junie",
    ".kilo",
    ".kilocode",
    ".kimchi",
    ".kiro",
    ".kode",
    ".lingma",
    ".mcpjam",
    ".minimax",
    ".moxby",
    ".mux",
    ".neovate",
    ".ona",
    ".opencode",
    ".openhands",
    ".pi",
    ".pochi",
    ".posit/assistant",
    ".qoder",
    ".qoder-cn",
    ".qwen",
    ".reasonix",
    ".roo",
    ".rovodev",
    ".tabnine/agent",
    ".terramind",
    ".tinycloud",
    ".trae",
    ".trae-cn",
    ".vibe",
    ".windsurf",
    ".zcode",
    ".zencoder",
];

/// The name of the skill directory that is or contains `path`, which is relative to the root.
pub fn folder_holding(path: &str) -> Option<&str> {
    let (agent, inside) = path.split_once("/skills/")?;
    if !AGENTS.contains(&agent) {
        return None;
    }
    inside.split('/').next()
}

pub struct AgentFolders {
    root: PathBuf,
    /// The canonical paths of those that exist inside the project, without duplicates. The main one
    /// comes first.
    folders: Vec<PathBuf>,
}

impl AgentFolders {
    pub fn of(root: &Path) -> Result<Self> {
        let candidates = AGENTS.iter().map(|agent| root.join(agent).join("skills"));

        let mut found = Self {
            root: dunce::canonicalize(root).doing("open", root)?,
            folders: Vec::new(),
        };
        for candidate in candidates.filter(|candidate| candidate.is_dir()) {
            let real = dunce::canonicalize(&candidate).doing("open", &candidate)?;
            if found.may_write_in(&real) && !found.folders.contains(&real) {
                found.folders.push(real);
            }
        }
        Ok(found)
    }

    /// Anyone can commit a symlink, so none is followed out of the project or into `.git`.
    fn may_write_in(&self, real: &Path) -> bool {
        let Ok(inside) = real.strip_prefix(&self.root) else {
            return false;
        };
        real != self.root && !inside.iter().any(|part| part.eq_ignore_ascii_case(".git"))
    }

    /// The skill's directories that are not symlinks.
    pub fn copies(&self, name: &str) -> Vec<PathBuf> {
        self.paths(name)
            .filter(|path| path.is_dir() && !path.is_symlink())
            .collect()
    }

    /// Whether an agent's symlink for the skill points to nothing.
    pub fn has_dangling_link(&self, name: &str) -> bool {
        self.paths(name)
            .any(|path| path.is_symlink() && !path.exists())
    }

    fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let name = folder_name(name);
        self.folders.iter().map(move |folder| folder.join(&name))
    }

    pub fn main_path(root: &Path, name: &str) -> PathBuf {
        root.join(MAIN).join(folder_name(name))
    }

    /// An agent's path for the skill that resolves to a directory other than one of the copies.
    pub fn link_elsewhere(&self, name: &str) -> Option<PathBuf> {
        let copies = self.copies(name);
        let leads_elsewhere = |path: &PathBuf| {
            dunce::canonicalize(path).is_ok_and(|real| real.is_dir() && !copies.contains(&real))
        };
        std::iter::once(Self::main_path(&self.root, name))
            .chain(self.paths(name))
            .find(leads_elsewhere)
    }

    /// The canonical path for a new copy. `None` if the main path already has one.
    pub fn free_main_path(&self, name: &str) -> Result<Option<PathBuf>> {
        let path = Self::main_path(&self.root, name);
        if path.is_dir() {
            return Ok(None);
        }
        let mut existing = path.as_path();
        while !disk::exists(existing)? {
            existing = existing.parent().unwrap_or(&self.root);
        }
        if let Ok(real) = dunce::canonicalize(existing)
            && real.is_dir()
            && (existing == self.root || self.may_write_in(&real))
        {
            return Ok(Some(real.join(disk::relative(&path, existing))));
        }
        Err(self.in_the_way(existing))
    }

    pub fn in_the_way(&self, path: &Path) -> Error {
        let name = disk::relative(path, &self.root);
        let problem = if path.is_symlink() {
            "is a symlink that points somewhere other than an installed copy in this project"
        } else {
            "is not a directory"
        };
        Error::new(format!("{name} {problem}"))
            .hint("Nothing was written. Remove it, then try again.")
    }

    /// The symlink that Claude Code needs, if the project has a `.claude` directory but no symlink.
    pub fn missing_link(&self, name: &str) -> Result<Option<Link>> {
        let agent = self.root.join(CLAUDE);
        let skills = agent.join("skills");
        let path = skills.join(folder_name(name));
        let is_plain_folder = |path: &Path| path.is_dir() && !path.is_symlink();
        let can_create =
            is_plain_folder(&agent) && (is_plain_folder(&skills) || !disk::exists(&skills)?);
        let is_the_main_folder =
            dunce::canonicalize(self.root.join(MAIN)).is_ok_and(|main| main == skills);
        if !can_create || is_the_main_folder || disk::exists(&path)? {
            return Ok(None);
        }
        Ok(Some(Link {
            path,
            target: format!("../../{MAIN}/{}", folder_name(name)),
        }))
    }
}

/// Whether `path` is inside an agent's skills directory. It may start above the project's root.
pub fn is_installed(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    parts
        .array_windows()
        .any(|[agent, folder]| agent.as_encoded_bytes().starts_with(b".") && *folder == "skills")
}
