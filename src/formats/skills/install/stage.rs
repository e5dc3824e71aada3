//! Taking the steps of a write: each new copy is built in a staging folder, and the transaction swaps it in.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::merge::Merged;
use crate::formats::skills::contents::digests::{File, Files};
use crate::formats::skills::contents::folder;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::files::lock::Skill;
use crate::formats::skills::names::FORMAT;
use crate::git::{EntryKind, Store};
use crate::install::transaction::{Holds, Occupant, Replacement, Transaction};
use crate::project::{Fate, Prepared, Standing, Work, WriteContext};
use crate::util::error::{IoContext, Result, Warning};
use crate::util::{disk, failpoint, sync};

/// What is to stand at a path.
pub enum Content {
    Version(Version),
    Files(Files),
    /// A copy that an earlier write replaced, and an undo brings back from there.
    Kept(PathBuf),
    Link(PathBuf),
}

struct Job {
    skill: Skill,
    path: PathBuf,
    old: Option<Occupant>,
    content: Content,
}

/// The steps of one write, and what there is to say about them.
pub struct Steps<'a> {
    root: &'a Path,
    context: WriteContext<'a>,
    jobs: Vec<Job>,
    prepared: Prepared<'a>,
}

impl<'a> Steps<'a> {
    pub fn new(root: &'a Path, context: WriteContext<'a>) -> Self {
        Self {
            root,
            context,
            jobs: Vec::new(),
            prepared: Prepared::default(),
        }
    }

    pub fn put(&mut self, skill: &Skill, path: &Path, old: Option<Occupant>, content: Content) {
        if !self.prepared.outcome.installed.contains(&skill.id()) {
            self.prepared.outcome.installed.push(skill.id());
        }
        self.jobs.push(Job {
            skill: skill.clone(),
            path: path.to_owned(),
            old,
            content,
        });
    }

    /// Replaces a copy whose edits do not all come along, unless the rule for the user's work forbids it.
    pub fn put_over_work(
        &mut self,
        skill: &Skill,
        path: &Path,
        old: Occupant,
        content: Content,
        (standing, pieces): (Standing, Vec<String>),
    ) {
        let work = Work {
            place: disk::relative(path, self.root),
            pieces,
            files: Vec::new(),
        };
        match self.context.fate_of_work(standing) {
            Fate::Stays => self.warn(work.stays()),
            Fate::Blocks => self.prepared.blocking.push(work),
            Fate::Replaced => {
                self.warn_of_replacing(path, work.listed());
                self.put(
                    skill,
                    path,
                    Some(Occupant {
                        holds: Holds::MaybeWork,
                        ..old
                    }),
                    content,
                );
            }
        }
    }

    pub fn put_merged(&mut self, skill: &Skill, path: &Path, old: Occupant, merged: Merged) {
        let Merged {
            files,
            carried,
            collisions,
        } = merged;
        let place = disk::relative(path, self.root);
        if !carried.is_empty() {
            let work = Work {
                place,
                pieces: carried,
                files: Vec::new(),
            };
            self.warn(
                Warning::new(format!("Your edits in {} are carried over", work.place))
                    .details(work.listed()),
            );
        }
        if collisions.is_empty() {
            return self.put(
                skill,
                path,
                Some(Occupant {
                    holds: Holds::MaybeWork,
                    ..old
                }),
                Content::Files(files),
            );
        }
        let pieces = collisions
            .iter()
            .map(|file| format!("{file}: your edit collides with the other version's"));
        self.put_over_work(
            skill,
            path,
            old,
            Content::Files(files),
            (Standing::Moves, pieces.collect()),
        );
    }

    pub fn warn_of_replacing(&mut self, path: &Path, details: Vec<String>) {
        let warning = Warning::new(format!(
            "Work of yours in {} is replaced",
            disk::relative(path, self.root)
        ));
        self.warn(
            warning
                .details(details)
                .hint("`prosedeps undo` brings it back."),
        );
    }

    pub fn warn(&mut self, warning: Warning) {
        self.prepared.outcome.warnings.push(warning);
    }

    pub fn prepared(self) -> Prepared<'a> {
        let Self {
            root,
            context,
            jobs,
            mut prepared,
        } = self;
        if !jobs.is_empty() {
            prepared.perform = Some(Box::new(move |transaction| {
                perform(root, jobs, context.store, transaction)
            }));
        }
        prepared
    }
}

fn perform(
    root: &Path,
    jobs: Vec<Job>,
    store: &Store,
    transaction: &mut Transaction<'_>,
) -> Result<Vec<Warning>> {
    // Outside the agents' folders, where a half-built skill could be loaded.
    let (staging, leftover) = transaction.staging(root)?;
    let numbered = jobs.into_iter().enumerate();
    let jobs: Vec<_> = numbered
        .map(|(number, job)| (job, staging.join(format!("new-{number}"))))
        .collect();
    let mut warnings = Vec::from_iter(leftover);
    for built in sync::map_in_parallel(&jobs, sync::cores(), |(job, target)| {
        build(job, target, store)
    }) {
        warnings.extend(built?);
    }
    warnings.dedup();
    store.cancel().check()?;

    let replacement = |(job, built): (Job, PathBuf)| Replacement {
        path: job.path,
        old: job.old,
        new: Some(built),
    };
    let replacements: Vec<_> = jobs.into_iter().map(replacement).collect();
    transaction.replace(&transaction.owner(FORMAT, root), &staging, &replacements)?;
    Ok(warnings)
}

fn build(job: &Job, target: &Path, store: &Store) -> Result<Option<Warning>> {
    failpoint::step("build a copy")?;
    match &job.content {
        Content::Files(files) => write(files, target)?,
        Content::Kept(kept) => disk::copy(kept, target)?,
        Content::Link(says) => disk::link(says, target).doing("make the link", &job.path)?,
        Content::Version(Version { commit, folder, .. }) => {
            let (files, dead_links) = store.read(&job.skill.repo, &[commit], |objects| {
                Ok((
                    folder::files(objects, commit, folder)?,
                    folder::dead_links(objects, commit, folder)?,
                ))
            })?;
            write(&files, target)?;
            if !dead_links.is_empty() {
                let message = format!(
                    "Links of {} lead to no file of its repo, and are left out",
                    job.skill.name
                );
                return Ok(Some(Warning::new(message).details(dead_links)));
            }
        }
    }
    Ok(None)
}

fn write(files: &Files, folder: &Path) -> Result<()> {
    fs::create_dir(folder).doing("create", folder)?;
    // Links come last, so that nothing is written through one whose name differs only in letter case.
    let (links, plain): (Vec<_>, Vec<_>) = files.iter().partition(|(_, file)| file.is_link());
    for (path, file) in plain.into_iter().chain(links) {
        let path = folder.join(path);
        disk::create_parent(&path)?;
        write_one(file, &path).doing("write", &path)?;
    }
    Ok(())
}

fn write_one(file: &File, path: &Path) -> std::io::Result<()> {
    if file.is_link() {
        let says = str::from_utf8(&file.bytes).map_err(std::io::Error::other)?;
        return disk::link(Path::new(says), path);
    }
    let mut options = fs::File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if file.kind == EntryKind::Executable {
            0o777
        } else {
            0o666
        },
    );
    let mut written = options.open(path)?;
    if let Some(permissions) = &file.permissions {
        written.set_permissions(permissions.clone())?;
    }
    written.write_all(&file.bytes)
}
