//! From a reference to the installed file.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::contract_path::{candidates, nearest};
use super::reference::{Reference, is_registry_name};
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{DEPS, LOCK, is_contract};
use crate::git::{Rev, Store};
use crate::lock_merge::Overlay;
use crate::model::{CommitId, RepoId};
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::util::{disk, platform};
use crate::{git, text};

const INSTALL_ADVICE: &str = "Run `prosedeps install` to install dependencies.";

/// The absolute path of `name`, and a warning if its clone is not at the pin. With `from`, a
/// contract beside that file comes first.
///
/// The remote is asked only about a version that the lockfile, the cache and the sources do not
/// know.
pub fn resolve_reference(
    root: &Path,
    name: &str,
    from: Option<&Path>,
    store: &Store,
) -> Result<(PathBuf, Option<Warning>)> {
    let is_dependency = Reference::parse(name)?.is_some() || is_registry_name(name);
    if let Some(from) = from {
        let from = platform::canonicalize(from).doing("read", from)?;
        if let Some(sibling) = find_sibling(root, name, &from)? {
            return Ok((sibling, None));
        }
        if !is_dependency {
            let message = format!(
                "No contract `{}` beside {}",
                text::redact(name),
                from.display()
            );
            return Err(Error::new(message)
                .hint("Check the name, or write a dependency as `host/owner/repo/path`."));
        }
    }

    let reference = Reference::from_argument(name)?;
    let repo = &reference.repo;
    let clone = root.join(DEPS).join(repo.as_str());
    if !clone.join(".git").exists() {
        return Err(Error::new(format!("Dependency not found: {repo}")).detail(INSTALL_ADVICE));
    }
    let lock = read_lock(root);
    let head = git::Checkout::at(&clone).head();
    let version_warning =
        check_version(root, &reference, head.as_ref(), lock.as_ref().ok(), store)?;
    let warning = match lock {
        Ok(lock) => check_pin(repo, head.as_ref(), &lock).or(version_warning),
        Err(error) => Some(error),
    };
    let file = find_in_clone(&clone, &reference)?;
    real_path_inside(&file, &clone, name)?;
    // On Windows this gives the whole path one kind of separator.
    Ok((file.components().collect(), warning))
}

fn read_lock(root: &Path) -> Result<Lock> {
    let bytes = disk::read(&root.join(LOCK))?;
    Lock::parse(LOCK, &bytes.unwrap_or_default())
}

/// The real path of the contract `name` in the directory of the file `from`.
fn find_sibling(root: &Path, name: &str, from: &Path) -> Result<Option<PathBuf>> {
    let folder = from.parent().unwrap_or(from);
    let sibling = candidates(name)
        .into_iter()
        .filter(|file| is_contract(file))
        .map(|file| folder.join(file))
        .find(|file| file.is_file());
    let Some(sibling) = sibling else {
        return Ok(None);
    };
    // A dependency may only refer to files in its own clone.
    let is_installed =
        platform::canonicalize(root.join(DEPS)).is_ok_and(|deps| from.starts_with(deps));
    if is_installed && let Some(clone) = git::worktree::top_level(folder) {
        return real_path_inside(&sibling, clone, name).map(Some);
    }
    platform::canonicalize(&sibling)
        .doing("read", &sibling)
        .map(Some)
}

/// Fails if the reference asks for a version other than the installed commit `head`. That is only a
/// warning if the user chose `head` over it in a version conflict.
fn check_version(
    root: &Path,
    reference: &Reference,
    head: Option<&CommitId>,
    lock: Option<&Lock>,
    store: &Store,
) -> Result<Option<Warning>> {
    let Some(version) = &reference.version else {
        return Ok(None);
    };
    let repo = &reference.repo;
    let not_found = Error::new(format!("Dependency not found: {repo}@{version}"));
    let wanted = match commit_of(root, reference, version, lock, store) {
        Ok(Some(wanted)) => wanted,
        Ok(None) => return Ok(None),
        Err(cause) => {
            let mut error = not_found.detail(cause.message);
            error.hint = cause.hint;
            return Err(error);
        }
    };
    if let Some(head) = head {
        if head.same(&wanted) {
            return Ok(None);
        }
        let settlement = lock.and_then(|lock| lock.settled.get(repo));
        if settlement.is_some_and(|settlement| settlement.covers(head, [&wanted].into_iter())) {
            let message = format!(
                "{repo} is not at `{version}`: another commit was chosen in a version conflict"
            );
            return Ok(Some(Warning::new(message)));
        }
    }
    Err(not_found
        .detail("Another commit of it is installed.")
        .detail(INSTALL_ADVICE))
}

/// A warning unless the installed commit `head` is the pinned one.
fn check_pin(repo: &RepoId, head: Option<&CommitId>, lock: &Lock) -> Option<Warning> {
    let message = match lock.pins.get(repo) {
        Some(pin) if head.is_some_and(|head| head.same(pin)) => return None,
        Some(pin) => {
            let installed = head.map_or("an unknown commit", CommitId::short);
            format!(
                "{repo} is installed at {installed}, and pinned at {}",
                pin.short()
            )
        }
        None => format!("{repo} is installed, and not in the lockfile"),
    };
    Some(Warning::new(message).hint(INSTALL_ADVICE))
}

fn find_in_clone(clone: &Path, reference: &Reference) -> Result<PathBuf> {
    for candidate in candidates(&reference.path) {
        let file = clone.join(candidate);
        if file.is_file() {
            return Ok(file);
        }
    }
    // The list only serves the hint, so entries that cannot be read are skipped.
    let files: Vec<_> = WalkDir::new(clone)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
        .map(|entry| disk::relative(entry.path(), clone))
        .collect();
    let hint = match nearest(&reference.path, files.iter().map(String::as_str)) {
        Some(nearest) => format!("The nearest is {nearest}."),
        None => "Check the path.".to_owned(),
    };
    let problem = format!("has no contract `{}`", reference.path);
    Err(Error::about_repo(&reference.repo, problem).hint(hint))
}

/// The commit that `version` names. `None` if it is whichever commit is pinned.
fn commit_of(
    root: &Path,
    reference: &Reference,
    version: &str,
    lock: Option<&Lock>,
    store: &Store,
) -> Result<Option<CommitId>> {
    let repo = &reference.repo;
    let recorded = lock.and_then(|lock| lock.versions.get(&(repo.clone(), version.to_owned())));
    let known = recorded
        .cloned()
        .or_else(|| store.last_named(repo, version))
        .or_else(|| CommitId::parse(version));
    if known.is_some() {
        return Ok(known);
    }
    // Another tool's lockfile records no versions. If a source asks for this one, the pin is for
    // it.
    let sources = ProseRoot::open(root.to_owned(), &Overlay::default(), |_| true)?.uses;
    if sources
        .iter()
        .any(|found| found.reference.repo == *repo && found.reference.version == reference.version)
    {
        return Ok(None);
    }
    store.locate(repo, &Rev::Name(version.to_owned())).map(Some)
}

/// The real path of `file`. Fails if that is outside `clone`, or inside its `.git`.
fn real_path_inside(file: &Path, clone: &Path, name: &str) -> Result<PathBuf> {
    let real = platform::canonicalize(file).doing("read", file)?;
    let clone = platform::canonicalize(clone).doing("read", clone)?;
    if !real.starts_with(&clone) || real.starts_with(clone.join(".git")) {
        return Err(
            Error::new(format!("`{name}` points outside its dependency"))
                .hint("A symlink or path that leaves the clone is never followed."),
        );
    }
    Ok(real)
}
