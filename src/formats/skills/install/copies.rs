//! Where in a project the agents keep their skills.
//!
//! ```text
//! .agents/skills/<name>     the copy that `skills` makes first
//! .<agent>/skills/<name>    a link to that, or a further copy
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::skills::names::folder_name;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

const MAIN: &str = ".agents/skills";
const CLAUDE: &str = ".claude";
/// The agents' folders that are not `.<agent>/skills`. Those that are not hidden, such as `skills/`, are left out:
/// there they cannot be told from the project's own sources.
const DEEPER: [&str; 2] = [".posit/assistant/skills", ".tabnine/agent/skills"];

/// The name of the skill's folder that `path`, from the root, is or lies in.
pub fn folder_holding(path: &str) -> Option<&str> {
    let in_the_usual_place = || {
        path.strip_prefix('.')?
            .split_once('/')?
            .1
            .strip_prefix("skills/")
    };
    let in_a_deeper_one = || {
        DEEPER
            .iter()
            .find_map(|folder| path.strip_prefix(folder)?.strip_prefix('/'))
    };
    in_the_usual_place()
        .or_else(in_a_deeper_one)?
        .split('/')
        .next()
}

pub struct AgentFolders {
    root: PathBuf,
    /// Those that exist inside the project, each once and by its real path. The main one is the first.
    folders: Vec<PathBuf>,
}

pub struct Link {
    pub path: PathBuf,
    pub target: PathBuf,
}

impl AgentFolders {
    pub fn of(root: &Path) -> Result<Self> {
        let mut candidates = Vec::from(DEEPER.map(|folder| root.join(folder)));
        for entry in fs::read_dir(root).doing("read", root)? {
            let entry = entry.doing("read", root)?;
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                candidates.push(entry.path().join("skills"));
            }
        }
        candidates.sort();
        candidates.insert(0, root.join(MAIN));

        let mut found = Self {
            root: dunce::canonicalize(root).doing("open", root)?,
            folders: Vec::new(),
        };
        for candidate in candidates.iter().filter(|candidate| candidate.is_dir()) {
            let real = dunce::canonicalize(candidate).doing("open", candidate)?;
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
        let error = Error::new(format!(
            "{} is no folder of the project's own",
            disk::relative(path, &self.root)
        ));
        error.hint(
            "Nothing is installed through a link that leads elsewhere, or over a file. Remove it.",
        )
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
            target: Self::main_place(Path::new("../.."), name),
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
