//! Which folders of the repository are install roots at the two revisions.

use std::collections::BTreeSet;

use super::{BaseAndHead, files_below};
use crate::formats;
use crate::git::worktree::version::ProjectVersion;
use crate::project::Format;
use crate::text;
use crate::util::error::{Result, Warning};
use crate::util::repo_path;

fn locks<'a>(version: &'a ProjectVersion, format: &dyn Format) -> BTreeSet<&'a str> {
    let is_a_lock = |path: &&str| format.layout().locks.contains(&repo_path::file_name(path));
    version.paths().filter(is_a_lock).collect()
}

pub fn folders_with_a_lock<'a>(
    version: &'a ProjectVersion,
    format: &dyn Format,
) -> BTreeSet<&'a str> {
    let locks = locks(version, format).into_iter();
    locks.map(repo_path::parent).collect()
}

/// Each folder that has a lock at either revision, with the format of that lock.
pub fn locked_folders(
    versions: &BaseAndHead<ProjectVersion>,
) -> Vec<(&'static dyn Format, String)> {
    let mut found = Vec::new();
    for &format in formats::ALL {
        let mut folders = folders_with_a_lock(&versions.base, format);
        folders.extend(folders_with_a_lock(&versions.head, format));
        found.extend(folders.into_iter().map(|at| (format, at.to_owned())));
    }
    found
}

/// Gives a root that was renamed its new name at the base, so that it is compared with itself.
pub fn follow_renames(versions: &mut BaseAndHead<ProjectVersion>) -> Result<()> {
    for &format in formats::ALL {
        while let Some((old, new)) = find_rename(versions, format)? {
            versions.base.move_folder(&old, &new);
        }
    }
    Ok(())
}

/// A folder that is gone, and a new one that has the same lock.
fn find_rename(
    versions: &BaseAndHead<ProjectVersion>,
    format: &dyn Format,
) -> Result<Option<(String, String)>> {
    let BaseAndHead { base, head } = versions;
    let only_in = |version, other: &ProjectVersion| {
        let mut locks = locks(version, format);
        locks.retain(|lock| {
            let folder = repo_path::parent(lock);
            !folder.is_empty() && files_below(other, folder).next().is_none()
        });
        version.read(locks)
    };
    let (gone, new) = (only_in(base, head)?, only_in(head, base)?);
    for (old_lock, content) in &gone {
        // `core.autocrlf` gives the work tree other line ends.
        let is_same = |other: &[u8]| text::with_lf(other) == text::with_lf(content);
        let Some((new_lock, _)) = new.iter().find(|(_, other)| is_same(other)) else {
            continue;
        };
        let (old, new) = (repo_path::parent(old_lock), repo_path::parent(new_lock));
        // From another parent, a symlink that leaves the folder would lead to other files.
        if repo_path::parent(old) == repo_path::parent(new) || !has_a_link_out_of(base, old)? {
            return Ok(Some((old.to_owned(), new.to_owned())));
        }
    }
    Ok(None)
}

fn has_a_link_out_of(version: &ProjectVersion, folder: &str) -> Result<bool> {
    Ok(version.links()?.iter().any(|(link, target)| {
        repo_path::below(link, folder)
            .is_some_and(|link| repo_path::join(repo_path::parent(link), target).is_none())
    }))
}

/// A manifest with no lock is a package's as often as a project's, so it is not flagged.
pub fn warn_of_unlocked_manifests(versions: &BaseAndHead<ProjectVersion>) -> Result<Vec<Warning>> {
    let BaseAndHead { base, head } = versions;
    let locked = locked_folders(versions);
    let mut warnings = Vec::new();
    for &format in formats::ALL {
        let is_unlocked_manifest = |path: &&str| {
            let folder = repo_path::parent(path);
            let mut locked = locked.iter();
            format.is_manifest(path)
                && !locked.any(|(other, at)| other.id() == format.id() && at == folder)
                && head.may_differ(base, path)
        };
        let paths: Vec<_> = head.paths().filter(is_unlocked_manifest).collect();
        let before = base.read(paths.iter().copied())?;
        for (path, content) in head.read(paths)? {
            let had_some = before
                .get(&path)
                .is_some_and(|old| format.has_dependencies(old));
            if format.has_dependencies(&content) && !had_some {
                let message =
                    format!("{path} has dependencies and no lockfile, so they were not reviewed");
                let hint = "If it is a project and not a package, commit its lockfile.";
                warnings.push(Warning::new(message).hint(hint));
            }
        }
    }
    Ok(warnings)
}
