//! Where in a project the agents keep their skills.
//!
//! ```text
//! .agents/skills/<name>     the copy that `skills` makes first
//! .<agent>/skills/<name>    a symlink to that, or a further copy
//! skills/<name>             the copy of one of a few agents, or a skill of the project's own
//! ```
//!
//! An agent's path may also be a symlink to another folder of the project, or a folder that holds
//! only symlinks to the skill's files.

use std::fs;
use std::path::{Path, PathBuf};

use super::agents;
use super::broken_links::{self, Breakage};
use crate::formats::skills::files::kind::LockKind;
use crate::formats::skills::names::{DEFINITION, folder_name, is_same_name};
use crate::install::copies::{PlainFolder, Reached};
use crate::install::files;
use crate::text::{self, front_matter};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, platform, repo_path};

pub const MAIN: &str = ".agents/skills";
/// Those of OpenClaw, Eve and AstrBot. A project may keep its own skills there too.
const NOT_HIDDEN: [&str; 3] = ["skills", super::rewritten::FOLDER_OF_EVE, "data/skills"];

/// The skill directory that is or contains `path`. Both are relative to the root.
pub fn folder_holding(path: &str) -> Option<&str> {
    // On many disks a name in another case is the same folder.
    let lower_case = path.to_ascii_lowercase();
    let (agent, inside) = lower_case.split_once("/skills/")?;
    if !agents::in_a_project().any(|known| known.eq_ignore_ascii_case(agent)) {
        return None;
    }
    let name = inside.split('/').next()?;
    Some(&path[..path.len() - inside.len() + name.len()])
}

/// Whether `path` is the directory of an agent's skills, or one above it.
pub fn is_above_skills(path: &str) -> bool {
    agents::in_a_project().any(|agent| {
        let skills = format!("{agent}/skills");
        repo_path::with_parents(&skills).any(|folder| folder.eq_ignore_ascii_case(path))
    })
}

/// The directory whose agents read the skill that `path` belongs to.
pub fn root_holding(path: &Path) -> Option<&Path> {
    let is_an_agent = |folder: &Path, agent: &str| folder.ends_with(agent);
    // The outermost, since an installed skill may have such folders itself.
    let mut found = None;
    for skills in path.ancestors().filter(|folder| folder.ends_with("skills")) {
        let folder = skills.parent()?;
        if let Some(agent) = agents::in_a_project().find(|agent| is_an_agent(folder, agent)) {
            found = folder.ancestors().nth(agent.split('/').count());
        }
    }
    found
}

/// Like [`folder_holding`], for the agents whose folders are not hidden.
pub fn plain_folder_holding(path: &str) -> Option<&str> {
    let mut folders = repo_path::with_parents(path);
    folders.find(|folder| NOT_HIDDEN.contains(&repo_path::parent(folder)))
}

pub struct AgentFolders {
    kind: LockKind,
    root: PathBuf,
    /// The canonical paths of those that exist inside the project, without duplicates. The main one
    /// comes first.
    folders: Vec<PathBuf>,
    outside: Vec<(PathBuf, PathBuf)>,
}

impl AgentFolders {
    pub fn of(root: &Path, kind: LockKind) -> Result<Self> {
        let candidates = match kind {
            LockKind::Project => agents::project_folders()
                .map(|folder| root.join(folder))
                .collect(),
            LockKind::User => agents::user_folders(root),
        };
        let mut found = Self {
            kind,
            root: platform::canonicalize(root).doing("open", root)?,
            folders: Vec::new(),
            outside: Vec::new(),
        };
        for candidate in candidates
            .into_iter()
            .filter(|candidate| candidate.is_dir())
        {
            let real = platform::canonicalize(&candidate).doing("open", &candidate)?;
            if !found.may_write_in(&real) {
                found.outside.push((candidate, real));
            } else if !found.folders.contains(&real) {
                found.folders.push(real);
            }
        }
        Ok(found)
    }

    /// Canonical.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Anyone can commit a symlink, so none is followed out of a project or into `.git`. Those in a
    /// home directory are the user's own.
    fn may_write_in(&self, real: &Path) -> bool {
        let inside = match real.strip_prefix(&self.root) {
            Ok(inside) => inside,
            Err(_) if self.kind == LockKind::User => real,
            Err(_) => return false,
        };
        real != self.root && !inside.iter().any(|part| part.eq_ignore_ascii_case(".git"))
    }

    /// The real path of a directory that exists or can be created, if it may be written in.
    pub fn writable_directory(&self, path: &Path) -> Result<Option<PathBuf>> {
        let existing = disk::nearest_existing(path)?;
        let real = disk::real_path(path);
        if existing.is_dir() && self.may_write_in(&real) {
            return Ok(Some(real));
        }
        Ok(None)
    }

    /// The agents' folders, by their real paths.
    pub fn inside(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The agents' folders that are symlinks out of the project, each with its target.
    pub fn outside(&self) -> &[(PathBuf, PathBuf)] {
        &self.outside
    }

    /// Where the agents whose folders are not hidden would find the skill.
    fn plain_paths(&self, name: &str) -> Vec<PathBuf> {
        let path_in = |folder| self.root.join(folder).join(folder_name(name));
        match self.kind {
            LockKind::Project => NOT_HIDDEN.map(path_in).into(),
            LockKind::User => Vec::new(),
        }
    }

    /// The skill's directories in the agents' folders, other than those that only point elsewhere.
    pub fn copies(&self, name: &str) -> Vec<PathBuf> {
        self.paths(name)
            .filter(|path| path.is_dir() && link_in_place_of(path).is_none())
            .collect()
    }

    /// The project's other directories that hold a skill of this name, and that an agent reads.
    pub fn plain_folders(&self, name: &str) -> Vec<PlainFolder> {
        let linked = self.link_targets(name).into_iter();
        let linked = linked.map(|(_link, target)| (target, Reached::ThroughLink));
        let direct = self
            .plain_paths(name)
            .into_iter()
            .filter_map(|path| destination(&path))
            .map(|real| (real, Reached::Directly));

        let mut known = self.copies(name);
        let mut found = Vec::new();
        for (path, reached) in linked.chain(direct) {
            if !known.contains(&path) && self.may_hold(&path, name) {
                known.push(path.clone());
                found.push(PlainFolder { path, reached });
            }
        }
        found
    }

    fn may_hold(&self, real: &Path, name: &str) -> bool {
        let inside = real.strip_prefix(&self.root).unwrap_or(real);
        self.may_write_in(real)
            && !inside.iter().any(files::is_generated)
            && declared_name(real).is_some_and(|declared| is_same_name(&declared, name))
    }

    /// The copies, and the plain folders that an agent's symlink leads to.
    pub fn read_by_agents(&self, name: &str) -> Vec<PathBuf> {
        let mut folders = self.copies(name);
        for plain in self.plain_folders(name) {
            if plain.reached == Reached::ThroughLink {
                folders.push(plain.path);
            }
        }
        folders
    }

    /// The name that the first copy in the skill's folder gives itself.
    pub fn installed_name(&self, name: &str) -> Option<String> {
        declared_name(self.copies(name).first()?)
    }

    /// Whether an agent's symlink for the skill points to nothing.
    pub fn has_dangling_link(&self, name: &str) -> bool {
        self.paths(name)
            .filter_map(|path| link_in_place_of(&path))
            .any(|link| !link.exists())
    }

    fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let name = folder_name(name);
        self.folders.iter().map(move |folder| {
            let path = folder.join(&name);
            if path.is_symlink() {
                return path;
            }
            // On a disk that ignores case, it may be spelled otherwise. It need not exist.
            platform::canonicalize(&path).unwrap_or(path)
        })
    }

    /// Where any agent would look for the skill.
    pub fn all_paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.paths(name).chain(self.plain_paths(name))
    }

    pub fn main_path(root: &Path, name: &str) -> PathBuf {
        root.join(MAIN).join(folder_name(name))
    }

    /// Each agent's path for the skill that exists, with the directory that it resolves to.
    fn link_targets(&self, name: &str) -> Vec<(PathBuf, PathBuf)> {
        // The main folder itself may be a symlink out of the project.
        let paths = std::iter::once(Self::main_path(&self.root, name)).chain(self.paths(name));
        let with_target = |path: PathBuf| Some((path.clone(), destination(&path)?));
        paths.filter_map(with_target).collect()
    }

    /// The agents' paths for the skill that resolve to a directory other than one of `copies`, each
    /// with that directory.
    pub fn links_elsewhere(&self, name: &str, copies: &[PathBuf]) -> Vec<(PathBuf, PathBuf)> {
        let mut links = self.link_targets(name);
        links.retain(|(_link, target)| !copies.contains(target));
        links.dedup();
        links
    }

    /// The agents' paths for the skill that only point to one of `copies`, or to nothing.
    pub fn links_to(&self, name: &str, copies: &[PathBuf]) -> Vec<PathBuf> {
        let mut links = Vec::new();
        for path in self.all_paths(name) {
            let is_ours = match destination(&path) {
                Some(target) => copies.contains(&target),
                None => self.paths(name).any(|hidden| hidden == path),
            };
            let is_in_a_real_folder = path.parent().is_some_and(|up| disk::real_path(up) == up);
            if link_in_place_of(&path).is_some() && is_ours && is_in_a_real_folder {
                links.push(path);
            }
        }
        links
    }

    /// The canonical path for a new copy. `None` if the main path already has one.
    pub fn free_main_path(&self, name: &str) -> Result<Option<PathBuf>> {
        let path = Self::main_path(&self.root, name);
        if path.is_dir() {
            return Ok(None);
        }
        match self.writable_directory(&path)? {
            Some(real) => Ok(Some(real)),
            None => Err(self.in_the_way(disk::nearest_existing(&path)?)),
        }
    }

    pub fn in_the_way(&self, path: &Path) -> Error {
        let name = disk::relative(path, &self.root);
        if broken_links::is_text_link(path) {
            let breakage = Breakage::CheckedOutAsText;
            return Error::new(format!("{name} {}", breakage.problem())).hint(breakage.fix());
        }
        let problem = if link_in_place_of(path).is_some() {
            "is a symlink that points somewhere other than an installed copy in this project"
        } else {
            "is not a directory"
        };
        Error::new(format!("{name} {problem}"))
            .hint("Nothing was written. Remove it, then try again.")
    }
}

/// The symlink that stands for a copy at `path`: the path itself, or the definition in a folder
/// that holds nothing but symlinks.
fn link_in_place_of(path: &Path) -> Option<PathBuf> {
    if path.is_symlink() {
        return Some(path.to_owned());
    }
    let definition = definition_in(path)?;
    let is_link_or_junk = |entry: fs::DirEntry| {
        entry.path().is_symlink() || disk::is_junk(Path::new(&entry.file_name()))
    };
    // A folder that cannot be listed counts as a copy, and reading that reports the fault.
    let mut entries = fs::read_dir(path).ok()?;
    if entries.all(|entry| entry.is_ok_and(is_link_or_junk)) {
        return Some(definition);
    }
    None
}

/// The real directory in which an agent that looks at `path` finds the skill, if there is one.
pub fn destination(path: &Path) -> Option<PathBuf> {
    let real = platform::canonicalize(path).ok()?;
    if !real.is_dir() {
        return None;
    }
    let Some(link) = link_in_place_of(&real) else {
        return Some(real);
    };
    let definition = platform::canonicalize(link).ok()?;
    definition.parent().map(Path::to_owned)
}

pub fn definition_in(folder: &Path) -> Option<PathBuf> {
    let exact = folder.join(DEFINITION);
    if exact.symlink_metadata().is_ok() {
        return Some(exact);
    }
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    let entry = entries.find(|entry| entry.file_name().eq_ignore_ascii_case(DEFINITION))?;
    Some(entry.path())
}

/// `None` also for a definition that cannot be read, which proves no folder to be the skill's.
pub fn declared_name(folder: &Path) -> Option<String> {
    let bytes = disk::read(&definition_in(folder)?).ok()??;
    front_matter::field(&text::decode(&bytes), "name")
}

/// Whether `path` is inside an agent's skills directory. It may start above the project's root.
pub fn is_installed(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    parts
        .array_windows()
        .any(|[agent, folder]| agent.as_encoded_bytes().starts_with(b".") && *folder == "skills")
}
