//! `drift`: the lock's `content_hash`, the copy in `apm_modules` and the deployed files, against the pinned commit in git.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::provenance::Provenance;
use super::{Root, provenance};
use crate::audit::{Finding, Place, characters, read, shortened};
use crate::formats::apm::contents::{copy, deliver, emoji, hash};
use crate::formats::apm::files::replace::Replacement;
use crate::formats::apm::{GitOrigin, LOCK, LockEntry, MANIFEST, MODULES, Origin, is_single_file};
use crate::git::{Difference, Entry, Objects, Rev};
use crate::model::CommitId;
use crate::util::disk;
use crate::util::error::Result;

#[derive(Default)]
pub struct Found {
    pub drift: Vec<Finding>,
    pub hidden: Vec<Finding>,
    deployed: provenance::Verdicts,
}

impl Found {
    fn drift(drift: Vec<Finding>) -> Self {
        Self {
            drift,
            ..Self::default()
        }
    }
}

pub fn check(root: &Root<'_>) -> Found {
    let copies: Vec<_> = root
        .lock
        .packages
        .iter()
        .map(|entry| entry.directory(root.dir))
        .collect();
    let mut all = Found::default();
    let mut verdicts = Vec::new();
    for found in root
        .audit
        .each(&root.lock.packages, |entry| package(root, entry, &copies))
    {
        all.drift.extend(found.drift);
        all.hidden.extend(found.hidden);
        verdicts.push(found.deployed);
    }
    all.drift.extend(provenance::findings(root, &verdicts));
    all
}

fn package(root: &Root<'_>, entry: &LockEntry, copies: &[PathBuf]) -> Found {
    let place = root.pin(entry);
    let copy = entry.directory(root.dir);
    let Some(git) = entry.source() else {
        return Found::drift(outside_git(root, entry, &copy));
    };
    let Some(pin) = &entry.commit else {
        let message = format!(
            "{} has no `resolved_commit` to be compared with",
            entry.origin.id()
        );
        let unchecked = place.unchecked(
            message,
            format!("Run `apm install --update`, and commit {LOCK}."),
        );
        return Found {
            hidden: vec![unchecked.clone()],
            ..Found::drift(vec![unchecked])
        };
    };

    let nested: Vec<_> = copies
        .iter()
        .filter(|other| **other != copy && other.starts_with(&copy))
        .collect();
    let stands_alone = nested.is_empty();
    let store = root.audit.store;
    let full_id = if pin.is_full() {
        Ok(pin.clone())
    } else {
        store.locate(&git.repo, &Rev::Commit(pin.clone()))
    };
    let outcome = full_id.and_then(|commit| {
        let label = format!("{} at {}", entry.origin.id(), commit.short());
        let pinned = Pinned {
            root,
            entry,
            git,
            commit: &commit,
            label,
            place: &place,
            copy: &copy,
            nested,
        };
        store.read(&git.repo, &[&commit], |objects| pinned.check(objects))
    });
    outcome.unwrap_or_else(|error| {
        let mut drift = vec![place.error(&error)];
        // Without the commit, the copy can still be held against the lock.
        if stands_alone {
            drift.extend(place.or_error(against_the_lock(root, entry, &copy).map(Vec::from_iter)));
        }
        Found {
            hidden: vec![place.error(&error)],
            ..Found::drift(drift)
        }
    })
}

/// The drift of a local package, or of one from a registry.
fn outside_git(root: &Root<'_>, entry: &LockEntry, copy: &Path) -> Vec<Finding> {
    let place = root.pin(entry);
    match (&entry.origin, &entry.replacement) {
        (Origin::Local(path), _) | (_, Some(Replacement::Local(path))) => {
            Vec::from_iter(super::refs::local(root.dir, path, &place))
        }
        _ if entry.content_hash.is_none() || !copy.is_dir() => {
            vec![nothing_to_compare(entry, &place)]
        }
        _ => place.or_error(against_the_lock(root, entry, copy).map(Vec::from_iter)),
    }
}

/// A check that compared nothing does not pass.
fn nothing_to_compare(entry: &LockEntry, place: &Place) -> Finding {
    let lacking = if entry.content_hash.is_none() {
        "no `content_hash` in the lock"
    } else {
        "no copy in apm_modules"
    };
    let message = format!(
        "Nothing of {} was compared with its pin: it has {lacking}",
        entry.origin.id()
    );
    place.warn(message, format!("Run `apm install`, and commit {LOCK}."))
}

fn reinstall(root: &Root<'_>, copy: &Path) -> String {
    format!(
        "Delete {}, then run `apm install`.",
        root.audit.repository.name(copy)
    )
}

/// For a copy whose content does not follow from git alone.
fn against_the_lock(root: &Root<'_>, entry: &LockEntry, copy: &Path) -> Result<Option<Finding>> {
    let Some(recorded) = entry.content_hash.as_ref().filter(|_| copy.is_dir()) else {
        return Ok(None);
    };
    let message = format!(
        "The copy of {} in {MODULES} does not have the lock's `content_hash`",
        entry.origin.id()
    );
    Ok((hash::of_folder(copy)? != *recorded)
        .then(|| root.pin(entry).fail(message, reinstall(root, copy))))
}

struct Pinned<'a> {
    root: &'a Root<'a>,
    entry: &'a LockEntry,
    git: &'a GitOrigin,
    commit: &'a CommitId,
    label: String,
    place: &'a Place,
    copy: &'a Path,
    /// The copies of other packages that lie inside this one's. Each is checked against its own pin.
    nested: Vec<&'a PathBuf>,
}

impl Pinned<'_> {
    fn check(&self, objects: &Objects) -> Result<Found> {
        let files = objects.entries(self.commit, &self.git.path)?;
        if files.is_empty() && !self.git.path.is_empty() {
            let message = format!(
                "{} has no `{}` at {}",
                self.git.repo,
                self.git.path,
                self.commit.short()
            );
            let fix = "Restore the lock from git, or run `prosedeps update`.";
            return Ok(Found::drift(vec![self.place.fail(message, fix)]));
        }
        let is_installed = self.copy.is_dir();
        let mut drift = if is_installed {
            self.differences(objects, &files)?
        } else {
            Vec::new()
        };
        let is_true_copy = is_installed && drift.is_empty();
        let hash_is_right = self.hash_is_right(objects, &files, is_true_copy)?;
        match hash_is_right {
            Some(false) => {
                let message = format!("The lock's `content_hash` is not that of {}", self.label);
                drift.push(self.place.fail(
                    message,
                    "Restore the lock from git, and move pins with `prosedeps update`.",
                ));
            }
            None if is_true_copy && self.nested.is_empty() => {
                drift.extend(against_the_lock(self.root, self.entry, self.copy)?);
            }
            Some(true) | None => {}
        }

        let deployed = provenance::trace(
            self.root,
            self.entry,
            objects,
            self.commit,
            &self.git.path,
            &files,
        )?;
        let has_traced = deployed
            .values()
            .any(|verdict| *verdict != Provenance::Unknown);
        if !is_installed && hash_is_right.is_none() && !has_traced {
            drift.push(nothing_to_compare(self.entry, self.place));
        }

        let delivery = deliver::delivery(
            objects,
            self.commit,
            &self.git.path,
            &deliver::usage(&self.entry.skills),
        )?;
        let mut hidden = characters::in_delivery(objects, &delivery, &self.label, self.place)?;
        for flag in emoji::flags(objects, None, &delivery)? {
            hidden.push(
                self.place
                    .warn(flag.message, "Ask its author to take the emoji out."),
            );
        }
        Ok(Found {
            drift,
            hidden,
            deployed,
        })
    }

    /// Whether `content_hash` is that of the commit. `None` where there is none, or it does not follow from git.
    fn hash_is_right(
        &self,
        objects: &Objects,
        files: &[Entry],
        is_true_copy: bool,
    ) -> Result<Option<bool>> {
        let Some(recorded) = &self.entry.content_hash else {
            return Ok(None);
        };
        if !copy::is_as_committed(self.entry, files, &self.git.path) {
            return Ok(None);
        }
        if copy::has_hash(objects, self.commit, &self.git.path, files, recorded)? {
            return Ok(Some(true));
        }
        if is_true_copy && *recorded == hash::of_folder(self.copy)? {
            return Ok(Some(true));
        }
        Ok(if copy::is_filtered(objects, self.commit, files)? {
            None
        } else {
            Some(false)
        })
    }

    fn differences(&self, objects: &Objects, files: &[Entry]) -> Result<Vec<Finding>> {
        let differences = match files {
            [file] if is_single_file(&self.git.path) => {
                Vec::from_iter(self.single_file(objects, file)?)
            }
            _ => copy::differences(objects, self.commit, &self.git.path, files, self.copy)?,
        };
        let is_as_committed = copy::is_as_committed(self.entry, files, &self.git.path);
        let finding = |difference: &Difference| {
            let (path, what) = match difference {
                // For a plugin apm writes a manifest and `.apm/` of its own.
                Difference::Modified(path) if !is_as_committed && path == MANIFEST => return None,
                Difference::Untracked(path) if !is_as_committed && is_generated(path) => {
                    return None;
                }
                Difference::Modified(path) => (path, "differs from that of"),
                Difference::Untracked(path) => (path, "is no part of"),
                Difference::Deleted(path) => (path, "is missing from the copy of"),
            };
            let file = self.copy.join(path);
            let is_nested = self.nested.iter().any(|other| file.starts_with(other));
            let place = self.root.audit.at(&file, 1).about(self.entry.origin.id());
            (!is_nested).then(|| {
                place.fail(
                    format!("The file {what} {}", self.label),
                    reinstall(self.root, self.copy),
                )
            })
        };
        Ok(shortened(differences.iter().filter_map(finding).collect()))
    }

    /// apm puts the file into the folder of `.apm/` for its kind.
    fn single_file(&self, objects: &Objects, file: &Entry) -> Result<Option<Difference>> {
        let name = file.path.rsplit('/').next().unwrap_or_default();
        let Some(copy) = WalkDir::new(self.copy)
            .into_iter()
            .flatten()
            .find(|entry| entry.file_name() == name)
        else {
            return Ok(Some(Difference::Deleted(name.to_owned())));
        };
        let is_same = hash::of_file(&read(copy.path())?) == hash::of_file(&objects.bytes(file)?);
        Ok((!is_same).then(|| Difference::Modified(disk::relative(copy.path(), self.copy))))
    }
}

fn is_generated(path: &str) -> bool {
    path == MANIFEST || path.starts_with(".apm")
}
