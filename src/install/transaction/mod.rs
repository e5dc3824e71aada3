//! One write, in every format that it touches, all or nothing.
//!
//! Each step is put in a journal before it is taken. A write that fails is rolled back from the
//! journal. One that is killed leaves the journal behind, and the next write [recovers](recover).

mod commit;
mod journal;
mod recovery;
pub mod snapshot;
mod swap;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

pub use self::commit::Conclusion;
use self::journal::{Journal, Keep, Step};
pub use self::recovery::{OpenDeployer, recover};
use self::snapshot::When;
use super::changeset::Contains;
use super::files::File;
use super::history::{self, Owner, Placed};
use super::workspace::{StoredPath, Workspace, WriteId};
use crate::git::Store;
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::util::{disk, failpoint};

/// Made beside what it will replace, so that each move is a rename.
pub const STAGING: &str = ".prosedeps-staging";

pub struct Transaction<'a> {
    workspace: &'a Workspace,
    store: &'a Store,
    run_lock: &'a fs::File,
    id: WriteId,
    journal: Journal,
    /// The staging folders that have been made.
    stagings: BTreeSet<PathBuf>,
    /// How many names have been given out for staged things.
    names: usize,
    /// What has been moved out of the way, and must stay as it was seen.
    set_aside: Vec<swap::SetAside>,
    to_keep: Vec<Keep>,
    files: BTreeMap<PathBuf, Swapped<File, File>>,
    folders: BTreeMap<PathBuf, Swapped<(StoredPath, Contains), Placed>>,
    created_folders: Vec<PathBuf>,
    /// The permissions of folders that were removed to make way for the other program.
    folder_modes: BTreeMap<PathBuf, u32>,
    pub warnings: Vec<Warning>,
}

/// What was at a path before the write, and what is there now.
struct Swapped<Before, After> {
    area: PathBuf,
    before: Option<Before>,
    after: Option<After>,
}

impl<Before, After> Swapped<Before, After> {
    fn at<'m>(all: &'m mut BTreeMap<PathBuf, Self>, path: &Path, area: &Path) -> &'m mut Self {
        all.entry(path.to_owned()).or_insert_with(|| Self {
            area: area.to_owned(),
            before: None,
            after: None,
        })
    }
}

impl<'a> Transaction<'a> {
    /// The caller holds `run_lock`, and has recovered from any earlier journal.
    pub fn begin(
        workspace: &'a Workspace,
        store: &'a Store,
        run_lock: &'a fs::File,
    ) -> Result<Self> {
        failpoint::step("begin")?;
        // Later than the last write, whatever the clock says.
        let last = history::ids(workspace)?.first().map_or(0, |last| last.0);
        let id = WriteId(jiff::Timestamp::now().as_microsecond().max(last + 1));
        let mut journal = Journal::create(workspace.journal())?;
        journal.append(vec![Step::Begin(id)])?;
        Ok(Self {
            workspace,
            store,
            run_lock,
            id,
            journal,
            stagings: BTreeSet::new(),
            names: 0,
            set_aside: Vec::new(),
            to_keep: Vec::new(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            created_folders: Vec::new(),
            folder_modes: BTreeMap::new(),
            warnings: Vec::new(),
        })
    }

    pub fn workspace(&self) -> &'a Workspace {
        self.workspace
    }

    /// For a child process to hold, so that the next run waits for it if this one is killed.
    pub fn run_lock(&self) -> &fs::File {
        self.run_lock
    }

    /// The write's own folder, outside the project.
    pub fn folder(&self) -> PathBuf {
        self.workspace.folder_of(self.id)
    }

    /// The staging folder in `area`. One that no journal accounts for is moved to `kept/` first.
    pub fn staging(&mut self, area: &Path) -> Result<PathBuf> {
        let dir = area.join(STAGING);
        if self.stagings.contains(&dir) {
            return Ok(dir);
        }
        if disk::exists(&dir)? {
            let kept = self.kept_path(&dir);
            disk::move_to(&dir, &kept)?;
            let message = format!("An earlier run left {} behind", dir.display());
            let hint = format!("It was moved to {}", kept.display());
            self.warnings.push(Warning::new(message).hint(hint));
        }
        self.create_folders([area], &BTreeMap::new())?;
        self.journal.append(vec![Step::Staging {
            dir: self.workspace.store(&dir),
            made_from: self.workspace.store(&dir),
        }])?;
        fs::create_dir(&dir).doing("create", &dir)?;
        // Keeps `git add` and `git clean` away from it, if this run is killed.
        let gitignore = dir.join(".gitignore");
        fs::write(&gitignore, "*\n").doing("write", &gitignore)?;
        self.stagings.insert(dir.clone());
        Ok(dir)
    }

    /// A new path in the staging folder of `area`. Its name is one that no agent would load.
    fn staged_path(&mut self, area: &Path, purpose: &str) -> Result<PathBuf> {
        self.names += 1;
        Ok(self
            .staging(area)?
            .join(format!("{purpose}-{}", self.names)))
    }

    fn kept_path(&self, path: &Path) -> PathBuf {
        let name = self.workspace.store(path).name();
        self.workspace.kept_by(self.id).join(name)
    }

    /// Creates those of `folders` and their parents that are missing.
    fn create_folders<'p>(
        &mut self,
        folders: impl IntoIterator<Item = &'p Path>,
        modes: &BTreeMap<PathBuf, u32>,
    ) -> Result<()> {
        let mut missing = BTreeSet::new();
        for folder in BTreeSet::from_iter(folders) {
            for folder in folder.ancestors() {
                if missing.contains(folder) || disk::exists(folder)? {
                    break;
                }
                missing.insert(folder);
            }
        }
        let steps = missing
            .iter()
            .map(|folder| Step::CreateFolder(self.workspace.store(folder)));
        self.journal.append(steps.collect())?;
        for folder in missing {
            // On a disk that ignores case, it may just have been created in another spelling.
            if folder.is_dir() {
                continue;
            }
            fs::create_dir(folder).doing("create", folder)?;
            disk::set_mode(folder, modes.get(folder).copied())?;
            self.created_folders.push(folder.to_owned());
        }
        Ok(())
    }

    /// Once the write has taken place, moves `copy` to `kept/` as what was at `path`.
    pub fn keep_work(&mut self, path: &Path, copy: &Path) -> StoredPath {
        let to = self.workspace.store(&self.kept_path(path));
        self.to_keep.push(Keep {
            from: self.workspace.store(copy),
            to: to.clone(),
            holds: Contains::MaybeWork,
        });
        to
    }

    /// Once the write has taken place, moves `copy` to the write's own folder.
    fn keep_in_history(&mut self, copy: &Path) -> StoredPath {
        let name = self.to_keep.len().to_string();
        let to = self.workspace.store(&self.folder().join(name));
        self.to_keep.push(Keep {
            from: self.workspace.store(copy),
            to: to.clone(),
            holds: Contains::NoWork,
        });
        to
    }

    /// Says that another program is about to change the project. Its snapshot must be on disk.
    pub fn begin_deploy(&mut self, owner: &Owner) -> Result<()> {
        self.journal.append(vec![Step::Deploy(owner.clone())])
    }

    /// Records a file that the other program changed, for an undo.
    pub fn record_file(&mut self, path: &Path, area: &Path, old: Option<File>, new: Option<File>) {
        let swapped = Swapped::at(&mut self.files, path, area);
        swapped.before = swapped.before.take().or(old);
        swapped.after = new;
    }

    /// Records a folder that the other program downloaded, for an undo.
    pub fn record_download(&mut self, path: &Path) -> Result<()> {
        let placed = Placed::Download(disk::content_digest(path)?);
        let area = path.parent().unwrap_or(path);
        Swapped::at(&mut self.folders, path, area).after = Some(placed);
        Ok(())
    }

    /// Records one of the other program's own records, for an undo. `old` is a copy of it.
    pub fn record_bookkeeping(&mut self, path: &Path, old: Option<&PathBuf>) {
        let before = old.map(|old| (self.keep_in_history(old), Contains::NoWork));
        let swapped = Swapped::at(&mut self.folders, path, path.parent().unwrap_or(path));
        swapped.before = before;
        swapped.after = Some(Placed::Bookkeeping);
    }

    /// Records a folder that the other program created, for an undo.
    pub fn record_created_folder(&mut self, path: PathBuf) {
        self.created_folders.push(path);
    }

    pub fn record_folder_modes(&mut self, modes: BTreeMap<PathBuf, u32>) {
        self.folder_modes.extend(modes);
    }

    /// Puts everything back.
    pub fn roll_back(self, open: OpenDeployer<'_>) -> Result<Vec<Warning>> {
        recovery::roll_back(self.workspace, self.journal.steps(), When::SameRun, open)
    }
}

pub fn changed_meanwhile(path: &Path) -> Error {
    let message = format!(
        "{} changed on disk while the write was being prepared",
        path.display()
    );
    Error::new(message).hint("Nothing was written. Run the command again.")
}
