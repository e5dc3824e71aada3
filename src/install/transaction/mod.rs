//! One write, in every format that it touches, all or nothing.
//!
//! Each step is put in a journal before it is taken, and the locks are rewritten last. A write that fails is
//! reversed from the journal. One that is killed leaves the journal, and the next run [concludes](conclude) it.

mod conclude;
mod journal;

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};

pub use self::conclude::{Reversal, TakeBack, When, recover};
pub use self::journal::Holds;
use self::journal::{Commit, Journal, Keep, Rewrite, Step};
use super::record;
use super::record::{Edit, Owner, Record, Replaced};
use super::workspace::{Workspace, WriteId};
use crate::model::{CommitId, FormatId};
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::util::{disk, failpoint, sync};

/// Beside what it will replace, so that each move is a rename.
pub const STAGING: &str = ".prosedeps-staging";

/// What stands at a path, as it was when it was searched for the user's work.
#[derive(Debug, Clone)]
pub struct Occupant {
    /// Taken before the search.
    pub fingerprint: String,
    pub holds: Holds,
    /// What its package is pinned at.
    pub pin: Option<CommitId>,
}

pub struct Replacement {
    pub path: PathBuf,
    pub old: Option<Occupant>,
    /// In a staging folder. `None` removes the old one.
    pub new: Option<PathBuf>,
}

/// What the record of a write says of it.
pub struct Summary {
    pub command: &'static str,
    pub changes: Vec<String>,
    /// Record it even if it changes no file and replaces no work.
    pub is_undo: bool,
}

pub struct Transaction<'a> {
    workspace: &'a Workspace,
    run_lock: &'a File,
    id: WriteId,
    journal: Journal,
    replaced: Vec<(Replaced, Keep)>,
}

impl<'a> Transaction<'a> {
    /// The caller holds `run_lock`, and has concluded any earlier journal.
    pub fn begin(workspace: &'a Workspace, run_lock: &'a File) -> Result<Self> {
        failpoint::step("begin")?;
        // Later than the last write, whatever the clock says.
        let last = record::ids(workspace)?.first().map_or(0, |last| last.0);
        let id = WriteId(jiff::Timestamp::now().as_microsecond().max(last + 1));
        let mut journal = Journal::create(workspace.journal())?;
        journal.append([Step::Begin(id)])?;
        Ok(Self {
            workspace,
            run_lock,
            id,
            journal,
            replaced: Vec::new(),
        })
    }

    pub fn owner(&self, format: FormatId, root: &Path) -> Owner {
        Owner {
            format: format.key().to_owned(),
            root: self.workspace.store(root),
        }
    }

    /// For a child process to hold, so that the next run waits for it if this one is killed.
    pub fn run_lock(&self) -> &File {
        self.run_lock
    }

    /// Where what may hold the user's work is kept once it is replaced.
    pub fn kept_folder(&self) -> PathBuf {
        self.workspace.kept_by(self.id)
    }

    /// Makes an empty staging folder in `parent`. Gives a warning if one was there, which no journal told of.
    pub fn staging(&mut self, parent: &Path) -> Result<(PathBuf, Option<Warning>)> {
        let dir = parent.join(STAGING);
        let mut warning = None;
        if disk::exists(&dir)? {
            let kept = self.kept_folder().join(self.workspace.store(&dir).name());
            disk::move_to(&dir, &kept)?;
            let leftover = Warning::new(format!("An earlier run left {} behind", dir.display()));
            warning = Some(leftover.hint(format!("It is now in {}", kept.display())));
        }
        let made_from = dir
            .ancestors()
            .take_while(|folder| !folder.exists())
            .last()
            .unwrap_or(&dir);
        let made_from = self.workspace.store(made_from);
        self.journal.append([Step::Staging {
            dir: self.workspace.store(&dir),
            made_from,
        }])?;
        fs::create_dir_all(&dir).doing("create", &dir)?;
        Ok((dir, warning))
    }

    /// Moves each old one into `staging` and each new one into its place. Fails if an old one that was found free of
    /// work has changed since.
    pub fn replace(
        &mut self,
        owner: &Owner,
        staging: &Path,
        replacements: &[Replacement],
    ) -> Result<()> {
        let aside = |number: usize| staging.join(format!("old-{number}"));
        let fingerprint = |replacement: &Replacement| {
            replacement
                .new
                .as_deref()
                .map(disk::fingerprint)
                .transpose()
        };
        let fingerprints = sync::map_in_parallel(replacements, sync::cores(), fingerprint);
        let mut steps = Vec::new();
        for (number, (Replacement { path, old, new }, fingerprint)) in
            replacements.iter().zip(fingerprints).enumerate()
        {
            let path = self.workspace.store(path);
            if old.is_some() {
                steps.push(Step::SetAside {
                    path: path.clone(),
                    staged: self.workspace.store(&aside(number)),
                });
            }
            if let Some((new, fingerprint)) = new.as_ref().zip(fingerprint?) {
                steps.push(Step::PutInPlace {
                    staged: self.workspace.store(new),
                    path,
                    fingerprint,
                });
            }
        }
        self.journal.append(steps)?;

        for (number, Replacement { path, old, new }) in replacements.iter().enumerate() {
            if let Some(old) = old {
                failpoint::step("set a folder aside")?;
                fs::rename(path, aside(number)).doing("move", path)?;
                if old.holds == Holds::NoWork
                    && disk::fingerprint(&aside(number))? != old.fingerprint
                {
                    return Err(changed_meanwhile(path));
                }
                self.keep(owner, path, &aside(number), old.holds, old.pin.clone());
            }
            if let Some(new) = new {
                failpoint::step("put a folder in place")?;
                if disk::exists(path)? {
                    return Err(changed_meanwhile(path));
                }
                disk::create_parent(path)?;
                fs::rename(new, path).doing("move a folder to", path)?;
            }
        }
        Ok(())
    }

    /// Keeps `copy`, which is what stood at `path`, once the write has taken place.
    pub fn keep(
        &mut self,
        owner: &Owner,
        path: &Path,
        copy: &Path,
        holds: Holds,
        pin: Option<CommitId>,
    ) {
        let path = self.workspace.store(path);
        let to = self.workspace.store(&match holds {
            Holds::MaybeWork => self.kept_folder().join(path.name()),
            Holds::NoWork => self
                .workspace
                .folder_of(self.id)
                .join(self.replaced.len().to_string()),
        });
        let replaced = Replaced {
            owner: owner.clone(),
            path,
            kept_at: to.clone(),
            pin,
        };
        self.replaced.push((
            replaced,
            Keep {
                from: self.workspace.store(copy),
                to,
                holds,
            },
        ));
    }

    /// Rewrites a small file that an undo need not restore.
    pub fn rewrite(&mut self, path: &Path, after: Vec<u8>) -> Result<()> {
        let rewrite = Rewrite {
            path: self.workspace.store(path),
            before: disk::read(path)?,
            after: Some(after.clone()),
        };
        self.journal.append([Step::Rewrite(rewrite)])?;
        failpoint::step("rewrite a file")?;
        disk::replace(path, Some(&after))
    }

    /// An empty folder for what the format needs in order to take a hand-over back.
    pub fn notes(&self, owner: &Owner) -> PathBuf {
        conclude::notes(self.workspace, self.id, owner)
    }

    /// Says that another program is about to change the project. The notes must be on disk by now. The format then
    /// writes the files that the program reads.
    pub fn hand_over(&mut self, owner: &Owner) -> Result<()> {
        self.journal.append([Step::HandOver(owner.clone())])
    }

    /// Rewrites the locks, and with that the write has taken place.
    pub fn commit(
        &mut self,
        summary: Summary,
        mut edits: Vec<Edit>,
        owners: Vec<Owner>,
    ) -> Result<()> {
        let is_planned = edits.iter().any(|edit| edit.before != edit.after);
        let mut rewrites = Vec::new();
        for edit in &mut edits {
            let path = self.workspace.path(&edit.owner.root).join(&edit.path);
            let on_disk = disk::read(&path)?;
            let is_handed_over = self
                .journal
                .steps()
                .iter()
                .any(|step| matches!(step, Step::HandOver(owner) if *owner == edit.owner));
            if is_handed_over && on_disk != edit.before {
                // The other program may have rewritten it, so the disk has the last word.
                edit.after = on_disk;
            } else if edit.before != edit.after {
                if on_disk != edit.before {
                    return Err(changed_meanwhile(&path));
                }
                rewrites.push(Rewrite {
                    path: self.workspace.store(&path),
                    before: on_disk,
                    after: edit.after.clone(),
                });
            }
        }

        let (replaced, mut to_keep): (Vec<_>, Vec<_>) = self.replaced.drain(..).unzip();
        let replaces_work = to_keep.iter().any(|keep| keep.holds == Holds::MaybeWork);
        let Summary {
            command,
            changes,
            is_undo,
        } = summary;
        let record = Record {
            id: self.id,
            command: command.to_owned(),
            changes,
            owners,
            edits,
            replaced,
        };
        let record = (is_planned || replaces_work || is_undo).then_some(record);
        if record.is_none() {
            to_keep.clear();
        }
        failpoint::step("commit")?;
        self.journal.append([Step::Commit(Box::new(Commit {
            rewrites: rewrites.clone(),
            to_keep,
            record,
        }))])?;
        for Rewrite { path, after, .. } in rewrites {
            failpoint::step("write a lock")?;
            disk::replace(&self.workspace.path(&path), after.as_deref())?;
        }
        Ok(())
    }

    /// Tidies up after a [commit](Self::commit).
    pub fn finish(mut self) -> Result<()> {
        self.journal.append([Step::Finish])?;
        conclude::finish(self.workspace, self.journal.steps())
    }

    /// Puts everything back.
    pub fn reverse(self, take_back: TakeBack<'_>) -> Result<Vec<Warning>> {
        conclude::reverse(
            self.workspace,
            self.journal.steps(),
            When::SameRun,
            take_back,
        )
    }
}

pub fn changed_meanwhile(path: &Path) -> Error {
    Error::new(format!(
        "{} changed on disk while the write was being prepared",
        path.display()
    ))
    .hint("Nothing was written. Run the command again.")
}
