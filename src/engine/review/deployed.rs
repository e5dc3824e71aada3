//! Committed copies of a package's files that changed in a way that its pin does not explain.
//!
//! A lock's hashes prove nothing here, since whoever changed a copy could change them too. So each changed copy is
//! compared with what the package delivers at its pin.

use std::collections::{BTreeMap, BTreeSet};

use super::files_below;
use crate::engine::Engine;
use crate::engine::plan::report::delivery;
use crate::examine::Usage;
use crate::git::worktree::version::ProjectVersion;
use crate::model::{Change, CommitId, Flag, FlagKind, PackageId, Plan};
use crate::project::{DeployedFile, Project, SourceFile};
use crate::util::error::Result;
use crate::util::repo_path;
use crate::{formats, text};

pub struct ChangedFile {
    owner: PackageId,
    /// From the install root.
    path: String,
    before: Option<Vec<u8>>,
    after: After,
}

enum After {
    Content(Vec<u8>),
    /// One that leads out of the package's own copies.
    StrayLink,
    /// Though the lock still has it.
    Deleted,
}

/// The files below `root` that differ, and that either lock gives to a package.
pub fn changed(
    root: &str,
    versions: [&ProjectVersion; 2],
    projects: [&dyn Project; 2],
) -> Result<Vec<ChangedFile>> {
    let ([base, head], [before, after]) = (versions, projects);
    let paths: BTreeSet<_> = files_below(base, root)
        .chain(files_below(head, root))
        .collect();
    let mut owned = Vec::new();
    for (path, inside) in paths
        .into_iter()
        .filter(|(path, _)| head.may_differ(base, path))
    {
        // A local package is the project's own, so its claim must not hide that of a package from git.
        let owner = [after, before]
            .into_iter()
            .filter_map(|project| project.owner_of(inside))
            .min_by_key(PackageId::is_local);
        owned.extend(owner.map(|owner| (path, inside, owner)));
    }
    let mut old_contents = base.read(owned.iter().map(|(path, ..)| *path))?;
    let mut new_contents = head.read(owned.iter().map(|(path, ..)| *path))?;

    // A link that is a package's own is judged for itself.
    let is_a_stray_folder = |folder: &str| {
        head.is_link(folder)
            && repo_path::below(folder, root).is_some_and(|inside| after.owner_of(inside).is_none())
    };
    let mut files = Vec::new();
    for (path, inside, owner) in owned {
        let (old, new) = (old_contents.remove(path), new_contents.remove(path));
        let is_same = old
            .as_ref()
            .zip(new.as_ref())
            .is_some_and(|(old, new)| text::with_lf(old) == text::with_lf(new));
        if is_same && base.is_link(path) == head.is_link(path) {
            continue;
        }
        let state = match new {
            Some(target) if head.is_link(path) => {
                let leads_to =
                    repo_path::join(repo_path::parent(inside), &String::from_utf8_lossy(&target));
                if leads_to.and_then(|place| after.owner_of(&place)).as_ref() == Some(&owner) {
                    continue;
                }
                After::StrayLink
            }
            Some(content) => After::Content(content),
            None if path
                .match_indices('/')
                .any(|(end, _)| is_a_stray_folder(&path[..end])) =>
            {
                After::StrayLink
            }
            None if after.owner_of(inside).is_some() && !base.is_link(path) => After::Deleted,
            None => continue,
        };
        files.push(ChangedFile {
            owner,
            path: inside.to_owned(),
            before: old,
            after: state,
        });
    }
    Ok(files)
}

/// A package that stays on its pin gets a row for this.
pub fn flag_unexplained(plan: &mut Plan, engine: &Engine, files: &[ChangedFile]) {
    let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
    files
        .iter()
        .for_each(|file| by_owner.entry(&file.owner).or_default().push(file));
    for (owner, files) in by_owner {
        let Some(node) = plan.graph.nodes.get(owner).filter(|_| !owner.is_local()) else {
            continue;
        };
        let (pin, moves) = (node.commit.clone(), node.commit != node.pinned);
        let sources = pin
            .as_ref()
            .map(|pin| sources(engine, owner, node.folder_of(owner), pin));
        let flags = match sources {
            Some(Ok(sources)) => files
                .iter()
                .filter_map(|file| unexplained(file, &sources, moves))
                .collect(),
            Some(Err(error)) => vec![uncompared(&files, &error.message)],
            None => vec![uncompared(&files, "the lock has no commit for it")],
        };
        match plan
            .changes
            .iter_mut()
            .find(|change| change.package == *owner)
        {
            Some(change) => change.flags.extend(flags),
            None if flags.is_empty() => {}
            None => plan.changes.push(Change {
                flags,
                ..Change::nowhere(owner.clone(), pin)
            }),
        }
    }
}

/// The content of each file that the package delivers.
fn sources(
    engine: &Engine,
    package: &PackageId,
    folder: &str,
    pin: &CommitId,
) -> Result<Vec<SourceFile>> {
    let Some(repo) = package.repo() else {
        return Ok(Vec::new());
    };
    engine.store().read(repo, &[pin], |objects| {
        let delivery = delivery(
            objects,
            &PackageId::git(package.format, repo.clone(), folder),
            pin,
            &Usage::Whole,
        )?;
        objects.prefetch(delivery.files().values())?;
        let read = |(path, entry): (&String, _)| {
            Ok(SourceFile {
                path: path.clone(),
                content: objects.bytes(entry)?,
            })
        };
        delivery.files().iter().map(read).collect()
    })
}

fn uncompared(files: &[&ChangedFile], why: &str) -> Flag {
    let changed = text::count(files.len(), "deployed file");
    Flag::new(
        FlagKind::UnexplainedFile,
        format!("{changed} changed, and cannot be compared with the package: {why}"),
    )
}

fn unexplained(file: &ChangedFile, sources: &[SourceFile], pin_moves: bool) -> Option<Flag> {
    let what = match &file.after {
        After::Deleted if pin_moves => return None,
        After::Deleted => "was deleted, and the pin is the same".to_owned(),
        After::StrayLink => "is now behind a link that leads out of the package".to_owned(),
        After::Content(content) => {
            let deployed = DeployedFile {
                path: &file.path,
                content,
                earlier: file.before.as_deref(),
            };
            let mut namesakes = sources
                .iter()
                .filter(|source| deployed.is_named_after(source));
            let is_a_copy =
                namesakes.any(|source| text::with_lf(&source.content) == text::with_lf(content));
            let installer = formats::get(file.owner.format).extensions().installer;
            if is_a_copy || installer.is_some_and(|tool| tool.is_converted_from(&deployed, sources))
            {
                return None;
            }
            match first_foreign_line(&deployed, sources) {
                Some(line) => format!("has a line that the pinned commit lacks: {line}"),
                None => "is no copy of a file of the pinned commit".to_owned(),
            }
        }
    };
    Some(Flag::new(
        FlagKind::UnexplainedFile,
        format!("The deployed {} {what}", file.path),
    ))
}

fn first_foreign_line(file: &DeployedFile<'_>, sources: &[SourceFile]) -> Option<String> {
    const LONGEST: usize = 200;
    if text::is_binary(file.content) {
        return None;
    }
    let known = sources
        .iter()
        .map(|source| &source.content[..])
        .chain(file.earlier)
        .map(text::decode)
        .collect::<Vec<_>>();
    let known: BTreeSet<_> = known
        .iter()
        .flat_map(|text| text.lines())
        .map(str::trim)
        .collect();
    let content = text::decode(file.content);
    let line = content
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !known.contains(line))?;
    Some(line.chars().take(LONGEST).collect())
}
