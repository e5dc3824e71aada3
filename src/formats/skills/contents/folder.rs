//! A skill in one commit: where its directory is, and which of its files are installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::digests::Digests;
use super::hash;
use crate::examine::Delivery;
use crate::formats::skills::files::lock::Skill;
use crate::formats::skills::names::{DEFINITION, folder_name};
use crate::git::{Attributes, Entry, FolderFilter, Objects, ToCrlf};
use crate::install::files::{File, FileSet, SizeLimit};
use crate::model::CommitId;
use crate::text::front_matter;
use crate::util::disk::MAX_FILE_BYTES;
use crate::util::error::{Error, Result};
use crate::util::repo_path;

const FOLDERS_LEFT_OUT: [&str; 3] = [".git", "__pycache__", "__pypackages__"];
const FILE_LEFT_OUT: &str = "metadata.json";

/// A skill's folder at a commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    pub commit: CommitId,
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

/// The directory of the skill called `name`: `last_known` if the skill is still there, or else the
/// likeliest one with that name.
pub fn find(
    objects: &Objects,
    commit: &CommitId,
    name: &str,
    last_known: &str,
) -> Result<Option<String>> {
    if let Some(definition) = definition(objects, commit, last_known)?
        && declared_name(objects, &definition)?.is_none_or(|declared| is_same_name(&declared, name))
    {
        return Ok(Some(last_known.to_owned()));
    }
    Ok(all_named(objects, commit, name)?.into_iter().next())
}

/// The folder's `SKILL.md`.
pub fn definition(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Option<Entry>> {
    let Some(path) = repo_path::join(folder, DEFINITION) else {
        return Ok(None);
    };
    Ok(objects.entry(commit, &path)?.filter(Entry::is_file))
}

/// Each folder whose front matter has that name, the likeliest first.
pub fn all_named(objects: &Objects, commit: &CommitId, name: &str) -> Result<Vec<String>> {
    let skills = objects.marked_folders(
        commit,
        FolderFilter {
            marker: DEFINITION,
            paths: None,
        },
    )?;
    objects.prefetch(skills.iter().map(|skill| &skill.marker))?;
    let mut folders = Vec::new();
    for skill in skills {
        if declared_name(objects, &skill.marker)?
            .is_some_and(|declared| is_same_name(&declared, name))
        {
            folders.push(skill.path);
        }
    }
    folders.sort_by_key(|folder| unlikeliness(folder));
    Ok(folders)
}

/// A sort key, for a repo that has a skill several times. `npx skills` looks near the top and in
/// `skills/` first, and a hidden directory usually holds a copy for one agent.
pub fn unlikeliness(folder: &str) -> (bool, bool, usize) {
    let is_hidden = folder.starts_with('.');
    let depth = folder.matches('/').count();
    let is_off_the_usual_places = depth > 0 && !folder.starts_with("skills/");
    (is_off_the_usual_places, is_hidden, depth)
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    folder_name(one) == folder_name(other)
}

/// The `name` in the front matter of a `SKILL.md`.
pub fn declared_name(objects: &Objects, definition: &Entry) -> Result<Option<String>> {
    if objects.size(definition)? > MAX_FILE_BYTES {
        return Ok(None);
    }
    Ok(front_matter::field(&objects.text(definition)?, "name"))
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
    if definition(objects, commit, folder)?.is_none() {
        delivery.missing.extend(repo_path::join(folder, DEFINITION));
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
    for (name, entry) in delivery.files() {
        limit.add(
            objects.size(entry)?,
            format_args!("{folder} at {}", commit.short()),
        )?;
        let Some(inside) = repo_path::below(name, folder).filter(|inside| is_safe(inside)) else {
            return Err(Error::new(format!(
                "Commit {} holds the unsafe path {name}",
                commit.short()
            )));
        };
        let blob = objects.bytes(entry)?;
        let bytes =
            hash::checked_out(&blob, attributes.to_crlf(&entry.path, ToCrlf::Never)).into_owned();
        files.insert(inside.into(), File::new(entry.kind, bytes));
    }
    Ok(files)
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
    let is_special_here = |part: &str| cfg!(windows) && part.contains(['\\', ':']);
    let is_bad = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
    !path
        .split('/')
        .any(|part| is_bad(part) || is_special_here(part))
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
