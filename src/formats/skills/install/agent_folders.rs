//! Where in a project the agents keep their skills.
//!
//! ```text
//! .agents/skills/<name>     the copy that `skills` makes first
//! .<agent>/skills/<name>    a link to that, or a further copy
//! ```

use std::path::{Path, PathBuf};

use crate::formats::skills::names::folder_name;
use crate::install::copies::Link;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

const MAIN: &str = ".agents/skills";
const CLAUDE: &str = ".claude";

/// The folders in which `skills` 1.7.4 and its earlier releases keep a `skills` folder. A backup
/// such as `.agents.bak` is none of them. Those that are not hidden are left out, since they cannot
/// be told from the project's own sources.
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

/// The name of the skill's folder that `path`, from the root, is or lies in.
pub fn folder_holding(path: &str) -> Option<&str> {
    let (agent, inside) = path.split_once("/skills/")?;
    if !AGENTS.contains(&agent) {
        return None;
    }
    inside.split('/').next()
}

pub struct AgentFolders {
    root: PathBuf,
    /// Those that exist inside the project, each once and by its real path. The main one is the first.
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

    /// A project's links come from whoever committed them, so none is followed out of it or into git's files.
    fn may_write_in(&self, real: &Path) -> bool {
        let Ok(inside) = real.strip_prefix(&self.root) else {
            return false;
        };
        real != self.root && !inside.iter().any(|part| part.eq_ignore_ascii_case(".git"))
    }

    /// The skill's real folders.
    pub fn copies(&self, name: &str) -> Vec<PathBuf> {
        self.places(name)
            .filter(|place| place.is_dir() && !place.is_symlink())
            .collect()
    }

    /// Whether an agent is sent to a copy that is not there.
    pub fn has_dangling_link(&self, name: &str) -> bool {
        self.places(name)
            .any(|place| place.is_symlink() && !place.exists())
    }

    fn places(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let name = folder_name(name);
        self.folders.iter().map(move |folder| folder.join(&name))
    }

    pub fn main_place(root: &Path, name: &str) -> PathBuf {
        root.join(MAIN).join(folder_name(name))
    }

    /// An agent's place for the skill that leads to a folder which is none of the copies.
    pub fn link_elsewhere(&self, name: &str) -> Option<PathBuf> {
        let copies = self.copies(name);
        let leads_elsewhere = |place: &PathBuf| {
            dunce::canonicalize(place).is_ok_and(|real| real.is_dir() && !copies.contains(&real))
        };
        [Self::main_place(&self.root, name)]
            .into_iter()
            .chain(self.places(name))
            .find(leads_elsewhere)
    }

    /// The real path for a new copy; `None` where the main place holds one.
    pub fn free_main_place(&self, name: &str) -> Result<Option<PathBuf>> {
        let place = Self::main_place(&self.root, name);
        if place.is_dir() {
            return Ok(None);
        }
        let mut existing = place.as_path();
        while !disk::exists(existing)? {
            existing = existing.parent().unwrap_or(&self.root);
        }
        let real = dunce::canonicalize(existing)
            .ok()
            .filter(|real| real.is_dir());
        match real.filter(|real| existing == self.root || self.may_write_in(real)) {
            Some(real) => Ok(Some(real.join(disk::relative(&place, existing)))),
            None => Err(self.in_the_way(existing)),
        }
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

    /// The link that Claude Code needs, where the project has its folder and lacks the link.
    pub fn missing_link(&self, name: &str) -> Result<Option<Link>> {
        let agent = self.root.join(CLAUDE);
        let skills = agent.join("skills");
        let path = skills.join(folder_name(name));
        let is_plain_folder = |path: &Path| path.is_dir() && !path.is_symlink();
        let has_room =
            is_plain_folder(&agent) && (is_plain_folder(&skills) || !disk::exists(&skills)?);
        let is_the_main_folder =
            dunce::canonicalize(self.root.join(MAIN)).is_ok_and(|main| main == skills);
        if !has_room || is_the_main_folder || disk::exists(&path)? {
            return Ok(None);
        }
        Ok(Some(Link {
            path,
            target: format!("../../{MAIN}/{}", folder_name(name)),
        }))
    }
}

/// Whether `path`, from the top of a project or above it, lies in an agent's folder of skills.
pub fn is_installed(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    parts
        .array_windows()
        .any(|[agent, folder]| agent.as_encoded_bytes().starts_with(b".") && *folder == "skills")
}
