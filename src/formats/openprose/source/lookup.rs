//! From a reference to the installed file.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::reference::{Reference, is_registry_name};
use super::target::{candidates, nearest};
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{DEPS, LOCK, is_contract};
use crate::git::{Rev, Store};
use crate::model::CommitId;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::{git, text};

/// The absolute path of `name`, and a warning if its clone is not at the pin. With `from`, a contract beside that file
/// comes first. Only a version that nothing on the disk explains is asked of the remote.
pub fn resolve_reference(
    root: &Path,
    name: &str,
    from: Option<&Path>,
    store: &Store,
) -> Result<(PathBuf, Option<Warning>)> {
    let deps = root.join(DEPS);
    let reference = Reference::parse(name)?;
    if let Some(from) = from {
        let from = dunce::canonicalize(from).doing("read", from)?;
        let folder = from.parent().unwrap_or(&from);
        // What a dependency names stays in its clone.
        let installed = dunce::canonicalize(&deps).is_ok_and(|deps| from.starts_with(deps));
        let fence = git::worktree::top_level(folder).filter(|_| installed);
        let mut siblings = candidates(name)
            .into_iter()
            .filter(|file| is_contract(file))
            .map(|file| folder.join(file));
        if let Some(sibling) = siblings.find(|file| file.is_file()) {
            return Ok((inside(&sibling, fence, name)?, None));
        }
        if reference.is_none() && !is_registry_name(name) {
            let error = Error::new(format!(
                "No contract `{}` beside {}",
                text::redact(name),
                from.display()
            ));
            return Err(
                error.hint("Check the name, or write a dependency as `host/owner/repo/path`.")
            );
        }
    }

    let reference = Reference::from_argument(name)?;
    let clone = deps.join(reference.repo.as_str());
    let install = "Run `prosedeps install` to install dependencies.";
    if !clone.join(".git").exists() {
        return Err(
            Error::new(format!("Dependency not found: {}", reference.repo)).detail(install),
        );
    }
    let lock = disk::read(&root.join(LOCK))
        .and_then(|bytes| Lock::parse(LOCK, &bytes.unwrap_or_default()));
    let head = git::Clone::at(clone.clone()).head();
    let is_settled_against = |wanted: &CommitId| {
        let settlement = lock
            .as_ref()
            .ok()
            .and_then(|lock| lock.settled.get(&reference.repo));
        settlement
            .zip(head.as_ref())
            .is_some_and(|(settlement, head)| settlement.covers(head, [wanted].into_iter()))
    };
    let mut overruled = None;
    if let Some(version) = &reference.version {
        let not_found = || {
            Error::new(format!(
                "Dependency not found: {}@{version}",
                reference.repo
            ))
        };
        match commit_of(root, &reference, version, lock.as_ref().ok(), store) {
            Ok(None) => {}
            Ok(Some(wanted)) if head.as_ref().is_some_and(|head| head.same(&wanted)) => {}
            Ok(Some(wanted)) if is_settled_against(&wanted) => {
                let message = format!(
                    "{} is settled at another commit than `{version}`",
                    reference.repo
                );
                overruled = Some(Warning::new(message));
            }
            Ok(Some(_)) => {
                return Err(not_found()
                    .detail("Another commit of it is installed.")
                    .detail(install));
            }
            Err(error) => {
                return Err(Error {
                    hint: error.hint,
                    ..not_found().detail(error.message)
                });
            }
        }
    }
    let warning = match lock.map(|lock| lock.pins.get(&reference.repo).cloned()) {
        Ok(Some(pin)) if head.as_ref().is_some_and(|head| head.same(&pin)) => overruled,
        Ok(Some(pin)) => {
            let installed = head.as_ref().map_or("an unknown commit", CommitId::short);
            Some(
                Warning::new(format!(
                    "{} is installed at {installed}, and pinned at {}",
                    reference.repo,
                    pin.short()
                ))
                .hint(install),
            )
        }
        Ok(None) => Some(
            Warning::new(format!(
                "{} is installed, and not in the lock",
                reference.repo
            ))
            .hint(install),
        ),
        Err(error) => Some(error),
    };
    match candidates(&reference.path)
        .iter()
        .map(|file| clone.join(file))
        .find(|file| file.is_file())
    {
        Some(file) => inside(&file, Some(&clone), name).map(|_| (file, warning)),
        None => {
            let walk = WalkDir::new(&clone)
                .into_iter()
                .filter_entry(|entry| entry.file_name() != ".git");
            let files: Vec<_> = walk
                .flatten()
                .map(|entry| disk::relative(entry.path(), &clone))
                .collect();
            let nearest = nearest(&reference.path, files.iter().map(String::as_str));
            let error = Error::new(format!(
                "{} has no contract `{}`",
                reference.repo, reference.path
            ));
            Err(
                error.hint(nearest.map_or("Check the path.".into(), |nearest| {
                    format!("The nearest is {nearest}.")
                })),
            )
        }
    }
}

/// The commit that `version` names. `None` where it is whatever is pinned.
fn commit_of(
    root: &Path,
    reference: &Reference,
    version: &str,
    lock: Option<&Lock>,
    store: &Store,
) -> Result<Option<CommitId>> {
    let repo = &reference.repo;
    let recorded = lock.and_then(|lock| {
        lock.versions
            .get(&(repo.clone(), version.to_owned()))
            .cloned()
    });
    if let Some(known) = recorded
        .or_else(|| store.last_named(repo, version))
        .or_else(|| CommitId::parse(version))
    {
        return Ok(Some(known));
    }
    // A lock from another tool records no versions, so the sources are asked what they tie the repo to.
    let sources = ProseRoot::open(root.to_owned())?.uses;
    if sources
        .iter()
        .any(|found| found.reference.repo == *repo && found.reference.version == reference.version)
    {
        return Ok(None);
    }
    store.locate(repo, &Rev::Name(version.to_owned())).map(Some)
}

/// The real path of `file`, unless it leaves `fence` or enters its git folder.
fn inside(file: &Path, fence: Option<&Path>, name: &str) -> Result<PathBuf> {
    let real = dunce::canonicalize(file).doing("read", file)?;
    let fence = fence
        .map(|fence| dunce::canonicalize(fence).doing("read", fence))
        .transpose()?;
    match fence {
        Some(fence) if !real.starts_with(&fence) || real.starts_with(fence.join(".git")) => {
            Err(Error::new(format!("`{name}` leads out of its dependency"))
                .hint("A symlink or path that leaves the clone is never followed."))
        }
        _ => Ok(real),
    }
}
