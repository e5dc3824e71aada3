//! The folder that holds a `skills-lock.json`, as it is on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::edit::{EntryEdit, LockEditor};
use super::kind::LockKind;
use super::lock::{Lock, Other, Skill};
use crate::formats::skills::install::agent_folders::AgentFolders;
use crate::formats::skills::install::broken_links::{self, BrokenLinks};
use crate::formats::skills::install::links::LinkFolders;
use crate::formats::skills::install::listing;
use crate::formats::skills::names::{DEFINITION, FORMAT, folder_name};
use crate::formats::skills::resolve::recover::LockedSkill;
use crate::git::{Store, worktree};
use crate::lock_merge::Overlay;
use crate::model::{FileEdit, PackageId};
use crate::resolve::holds;
use crate::resolve::holds::{HoldAction, Holds};
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::{disk, platform, repo_path};

/// What cannot be read is kept as an error, since the other formats of the folder must still open.
pub struct SkillsRoot {
    pub dir: PathBuf,
    pub kind: LockKind,
    pub contents: Result<Contents>,
    /// Found when it is first needed, since that runs git.
    pub link_folders: OnceLock<LinkFolders>,
}

pub struct Contents {
    /// From the root.
    lock_path: PathBuf,
    /// `None` if there is no lockfile yet.
    lock_bytes: Option<Vec<u8>>,
    editor: LockEditor,
    pub lock: Lock,
    holds_bytes: Option<Vec<u8>>,
    pub holds: Holds,
    /// The lock's skills from git, with their copies.
    pub entries: Vec<LockedSkill>,
    /// The names of the lock's other entries that have a copy.
    pub installed_others: BTreeSet<String>,
    /// The skills that agents find and the lock does not name, each with its first copy. One that is
    /// only a symlink out of the project has none.
    pub unmanaged: BTreeMap<String, Option<PathBuf>>,
    pub broken_links: BrokenLinks,
}

impl SkillsRoot {
    pub fn open(dir: &Path) -> Self {
        Self::open_with(LockKind::Project, dir, &Overlay::default())
    }

    pub fn of_user(home: &Path) -> Self {
        Self::open_with(LockKind::User, home, &Overlay::default())
    }

    pub fn open_with(kind: LockKind, dir: &Path, overlay: &Overlay) -> Self {
        Self {
            dir: dir.to_owned(),
            kind,
            contents: Contents::read(kind, dir, overlay),
            link_folders: OnceLock::new(),
        }
    }

    pub fn folders(&self) -> Result<AgentFolders> {
        AgentFolders::of(&self.dir, self.kind)
    }

    /// A dangling symlink counts too, so that it is reported.
    pub fn has_lock(&self) -> bool {
        let path = self.dir.join(self.kind.path(&self.dir));
        path.symlink_metadata().is_ok()
    }

    pub fn contents(&self) -> Result<&Contents> {
        self.contents.as_ref().map_err(Error::clone)
    }

    pub fn entry(&self, package: &PackageId) -> Result<&LockedSkill> {
        let contents = self.contents()?;
        let name = contents.lock.skill(package).map(|skill| &skill.name);
        let entry = contents
            .entries
            .iter()
            .find(|locked| Some(&locked.skill.name) == name);
        entry.ok_or_else(|| Error::new(format!("The lockfile does not have {package}")))
    }

    /// Whether the package's folder belongs to another entry, whose name gives the same one.
    pub fn is_set_aside(&self, package: &PackageId) -> bool {
        let (Ok(contents), Some(name)) = (&self.contents, package.name()) else {
            return false;
        };
        package.repo().is_none() && contents.lock.owner_of_folder(name) != Some(name)
    }

    /// Fails if `file` is a symlink that points outside the repository, or into `.git`. Anyone who
    /// can commit could otherwise have a write land elsewhere.
    pub fn reject_outside_symlink(&self, file: &Path) -> Result<()> {
        // The symlinks in a home directory are the user's own, and often lead to their dotfiles.
        if self.kind == LockKind::User {
            return Ok(());
        }
        let path = self.dir.join(file);
        let top = worktree::top_level(&self.dir).unwrap_or(&self.dir);
        let is_inside =
            |real: PathBuf| real.starts_with(top) && !real.starts_with(top.join(".git"));
        if path.is_symlink() && !platform::canonicalize(&path).is_ok_and(is_inside) {
            let error = Error::new(format!(
                "{} is a symlink that points outside the project",
                file.display()
            ));
            return Err(error.hint("Nothing was written. Replace the symlink with a regular file."));
        }
        Ok(())
    }

    /// Gives the store each skill's URL and path, before anything is fetched.
    pub fn register_repos(&self, store: &Store) {
        let Ok(contents) = &self.contents else {
            return;
        };
        for skill in &contents.lock.skills {
            store.use_url(&skill.repo, &skill.url);
            // A skill whose entry has no path is seldom a whole repo.
            store.use_path(&skill.repo, skill.folder.as_deref().unwrap_or(DEFINITION));
        }
    }
}

impl Contents {
    /// Where the lockfile was looked for, if there is none.
    pub fn missing_lock(&self) -> Option<&Path> {
        self.lock_bytes.is_none().then_some(&self.lock_path)
    }

    fn read(kind: LockKind, dir: &Path, overlay: &Overlay) -> Result<Self> {
        let lock_path = kind.path(dir);
        let lock_bytes = match kind {
            LockKind::Project => overlay.read(dir, kind.file_name())?,
            LockKind::User => disk::read(&dir.join(&lock_path))?,
        };
        if lock_bytes.is_none() && dir.join(&lock_path).is_symlink() {
            let name = lock_path.display();
            return Err(Error::new(format!(
                "{name} not found: it is a dangling symlink"
            )));
        }
        let text = lock_bytes.as_deref().unwrap_or(kind.empty().as_bytes());
        let mut lock = Lock::parse_as(kind, text)?;
        let holds_bytes = disk::read(&dir.join(lock_path.with_file_name(holds::FILE)))?;
        let holds = Holds::parse(&text::decode(holds_bytes.as_deref().unwrap_or_default()));
        let folders = AgentFolders::of(dir, kind)?;
        set_aside_those_without_a_folder(&mut lock, &folders);
        let with_copies = |skill: &Skill| LockedSkill {
            skill: skill.clone(),
            copies: folders.read_by_agents(&skill.name),
        };
        let entries = lock.skills.iter().map(with_copies).collect();
        let mut installed_others = BTreeSet::new();
        for Other { name, .. } in &lock.others {
            let shares_a_folder = |skill: &Skill| folder_name(&skill.name) == folder_name(name);
            if !folders.read_by_agents(name).is_empty() && !lock.skills.iter().any(shares_a_folder)
            {
                installed_others.insert(name.clone());
            }
        }
        let locked: BTreeSet<_> = lock.names().map(folder_name).collect();
        let mut unmanaged = BTreeMap::new();
        for (name, directories) in listing::all_skills(&folders)? {
            if locked.contains(&name) {
                continue;
            }
            let copies = folders.read_by_agents(&name);
            // On a disk that ignores case, `PDF` is the copy of `pdf`.
            let is_locked_in_another_case = locked.contains(&name.to_lowercase())
                && directories.iter().all(|found| copies.contains(found));
            if !is_locked_in_another_case {
                unmanaged.insert(name, copies.into_iter().next());
            }
        }
        Ok(Self {
            broken_links: broken_links::find(&folders, lock.names()),
            unmanaged,
            installed_others,
            lock_path,
            editor: LockEditor::new(kind),
            lock_bytes,
            lock,
            holds_bytes,
            holds,
            entries,
        })
    }

    pub fn lock_edit(&self, edits: &[EntryEdit]) -> Result<FileEdit> {
        let mut edit = FileEdit::unchanged(FORMAT, &self.lock_path, self.lock_bytes.clone());
        if !edits.is_empty() {
            let empty = self.lock.kind.empty().as_bytes();
            let before = self.lock_bytes.as_deref().unwrap_or(empty);
            edit.after = Some(self.editor.apply(before, edits)?);
        }
        Ok(edit)
    }

    pub fn holds_edit(&self, packages: &[PackageId], action: HoldAction) -> Result<FileEdit> {
        let unchanged = FileEdit::unchanged(FORMAT, self.holds_path(), self.holds_bytes.clone());
        holds::edit(unchanged, packages, action)
    }

    /// From the root.
    pub fn holds_path(&self) -> PathBuf {
        self.lock_path.with_file_name(holds::FILE)
    }

    /// Whether the lock or an agent has a skill that is called so.
    pub fn has_skill(&self, name: &str) -> bool {
        let wanted = folder_name(name);
        let mut source_folders = self
            .lock
            .skills
            .iter()
            .filter_map(|skill| skill.folder.as_ref());
        self.unmanaged.contains_key(&wanted)
            || self.lock.owner_of_folder(name).is_some()
            || source_folders.any(|folder| repo_path::file_name(folder) == wanted)
    }
}

/// Several names can give one folder: all that have no ASCII in them do. It belongs to the skill
/// that is installed there, or else to the first.
fn set_aside_those_without_a_folder(lock: &mut Lock, folders: &AgentFolders) {
    let skills = lock.skills.iter().map(|skill| (skill.line, &skill.name));
    let others = lock.others.iter().map(|other| (other.line, &other.name));
    let mut in_order: Vec<_> = skills.chain(others).collect();
    in_order.sort();
    let mut owners: BTreeMap<String, String> = BTreeMap::new();
    for (_line, name) in in_order {
        let folder = folder_name(name);
        if !owners.contains_key(&folder) || folders.installed_name(name).as_ref() == Some(name) {
            owners.insert(folder, name.clone());
        }
    }
    for skill in std::mem::take(&mut lock.skills) {
        let folder = folder_name(&skill.name);
        let owner = &owners[&folder];
        if *owner == skill.name {
            lock.skills.push(skill);
            continue;
        }
        let fault = Error::new(format!(
            "`{}` would be installed in the same directory as `{owner}`, {folder}",
            skill.name
        ));
        let fault = fault.hint("Remove one of the two from the lockfile.");
        lock.others.push(skill.into_unusable(fault));
    }
}
