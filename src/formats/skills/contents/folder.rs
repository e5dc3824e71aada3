//! Which files of a skill's folder are installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::digests::Digests;
use super::{definition, hash};
use crate::examine::Delivery;
use crate::formats::skills::files::lock::Skill;
use crate::formats::skills::names::DEFINITION;
use crate::git::{Attributes, EntryKind, Objects, ToCrlf};
use crate::install::files::{File, FileSet, SizeLimit};
use crate::model::CommitId;
use crate::util::error::{Error, Result};
use crate::util::{platform, repo_path};

const FOLDERS_LEFT_OUT: [&str; 3] = [".git", "__pycache__", "__pypackages__"];
/// Only the download service installs it.
pub const FILE_LEFT_OUT: &str = "metadata.json";

/// A skill's folder at a commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    pub commit: CommitId,
    /// Or the definition, if that [stands alone](definition::stands_alone).
    pub folder: String,
    /// Of the files that are installed.
    pub digests: Digests,
}

impl Version {
    pub fn read(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Self> {
        let digests = Digests::of(&files(objects, commit, folder)?);
        Ok(Self {
            commit: commit.clone(),
            folder: folder.to_owned(),
            digests,
        })
    }
}

pub fn not_in(skill: &Skill, commit: &CommitId) -> Error {
    let problem = format!("has no skill `{}` at {}", skill.name, commit.short());
    Error::about_repo(&skill.repo, problem)
}

/// The whole directory, except what `npx skills` leaves out. Symlinks are followed inside the repo.
pub fn delivery(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Delivery> {
    let mut delivery = Delivery::default();
    for entry in objects.entries(commit, folder)? {
        let inside = entry.path_in(folder);
        let is_in_excluded_directory = repo_path::parent(inside)
            .split('/')
            .any(|name| FOLDERS_LEFT_OUT.contains(&name));
        if !is_in_excluded_directory && repo_path::file_name(inside) != FILE_LEFT_OUT {
            delivery.add(objects, commit, &entry)?;
        }
    }
    let skill = definition::skill_in(objects, commit, folder)?;
    if !skill.is_some_and(|skill| delivery.files().contains_key(&skill.marker.path)) {
        let directory = definition::directory_of(folder);
        delivery
            .missing
            .extend(repo_path::join(directory, DEFINITION));
    }
    Ok(delivery)
}

/// What is installed, as `skills` installs it on Linux and macOS.
pub fn files(objects: &Objects, commit: &CommitId, folder: &str) -> Result<FileSet> {
    let delivery = delivery(objects, commit, folder)?;
    if let Some((path, why)) = delivery.unreadable.first_key_value() {
        return Err(Error::new(format!(
            "Cannot read {path} at {}: {why}",
            commit.short()
        )));
    }
    let mut attribute_files = hash::attribute_files_above(objects, commit, folder)?;
    attribute_files.extend(delivery.files().values().cloned());
    let attributes = Attributes::among(objects, attribute_files)?;

    let mut files = FileSet::new();
    let mut limit = SizeLimit::default();
    let directory = definition::directory_of(folder);
    for (name, entry) in delivery.files() {
        limit.add(
            objects.size(entry)?,
            format_args!("{folder} at {}", commit.short()),
        )?;
        let Some(inside) = repo_path::below(name, directory).filter(|inside| is_safe(inside))
        else {
            return Err(Error::new(format!(
                "Commit {} holds the unsafe path {name}",
                commit.short()
            )));
        };
        // These would make a path that leads elsewhere. Other names are checked before a write.
        if platform::IS_WINDOWS && inside.contains(['\\', ':']) {
            return Err(Error::new(format!(
                "Windows does not allow the name {name}, which is in commit {}",
                commit.short()
            )));
        }
        let blob = objects.bytes(entry)?;
        let bytes =
            hash::checked_out(&blob, attributes.to_crlf(&entry.path, ToCrlf::Never)).into_owned();
        files.insert(inside.into(), File::new(entry.kind, bytes));
    }
    Ok(files)
}

/// The files that `npx skills` installs only when it uses its download service.
pub fn files_of_the_service(objects: &Objects, commit: &CommitId, folder: &str) -> Result<FileSet> {
    let mut files = FileSet::new();
    for entry in objects.entries(commit, folder)? {
        if entry.is_file() && repo_path::file_name(&entry.path) == FILE_LEFT_OUT {
            SizeLimit::default().add(objects.size(&entry)?, &entry.path)?;
            let file = File::new(EntryKind::File, objects.bytes(&entry)?);
            files.insert(entry.path_in(folder).into(), file);
        }
    }
    Ok(files)
}

/// The paths of the folder's submodules, relative to it. Their files are never installed.
pub fn submodules(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Vec<String>> {
    let mut entries = objects.entries(commit, folder)?;
    entries.retain(|entry| entry.kind == EntryKind::Submodule);
    Ok(entries
        .iter()
        .map(|entry| entry.path_in(folder).to_owned())
        .collect())
}

/// The installed files that the hash does not cover.
pub fn unhashed_files(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Vec<PathBuf>> {
    let mut unhashed = Vec::new();
    for (name, entry) in delivery(objects, commit, folder)?.files() {
        let Some(inside) = repo_path::below(name, folder) else {
            continue;
        };
        let is_behind_a_link = *name != entry.path;
        if is_behind_a_link || hash::is_in_a_skipped_folder(inside) {
            unhashed.push(inside.into());
        }
    }
    Ok(unhashed)
}

/// Whether the path stays inside the folder that it is written to, and makes no repository there.
fn is_safe(path: &str) -> bool {
    let is_bad = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
    !path.split('/').any(is_bad)
}

/// The symlinks in `folder` that point outside the repo or to nothing, with their targets. They are
/// not installed.
pub fn dead_links(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Vec<String>> {
    let delivery = delivery(objects, commit, folder)?;
    let mut reached = BTreeSet::new();
    for name in delivery.files().keys() {
        reached.extend(Path::new(name).ancestors());
    }
    let mut dead = Vec::new();
    for (link, target) in delivery.links() {
        if repo_path::below(link, folder).is_some() && !reached.contains(Path::new(link)) {
            dead.push(format!("{link} → {target}"));
        }
    }
    Ok(dead)
}
