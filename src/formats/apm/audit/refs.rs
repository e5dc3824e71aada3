//! `refs-exist`: asks the remotes for every ref in a manifest and every commit in a lockfile.

use std::path::Path;

use super::declaration;
use super::root::AuditedRoot;
use crate::audit::pin::{PinAudit, find_on_remote_with, version_moved};
use crate::audit::{Audit, Finding, Place};
use crate::formats::apm::files::replace::Replacement;
use crate::formats::apm::resolve::remote::ResolveRef;
use crate::formats::apm::source::origin;
use crate::formats::apm::{Dependency, GitOrigin, Lock, LockEntry, MANIFEST, Origin};
use crate::git::Store;
use crate::model::CommitId;
use crate::project::Query;
use crate::util::error::{Error, Result};

pub fn declared(
    audit: &Audit<'_>,
    dir: &Path,
    dependencies: &[Dependency],
    lock: &Lock,
) -> Vec<Finding> {
    let check = |dependency: &Dependency| {
        let place = declaration(audit, dir, dependency, lock);
        let entry = lock.get(&dependency.origin);
        place.or_error(check_dependency(audit, dir, dependency, entry, &place))
    };
    audit.each(dependencies, check).concat()
}

fn check_dependency(
    audit: &Audit<'_>,
    dir: &Path,
    dependency: &Dependency,
    entry: Option<&LockEntry>,
    place: &Place,
) -> Result<Vec<Finding>> {
    match &dependency.origin {
        Origin::Mcp(_) | Origin::Lsp(_) => {}
        Origin::Local(path) => return Ok(local(dir, path, place)),
        Origin::Parent(path) => {
            if !audit.repository.base().join(path).exists() {
                let fix = "Use a path that is relative to the top of the repository.";
                return Ok(vec![
                    place.fail(format!("This repository has no `{path}`"), fix),
                ]);
            }
        }
        Origin::Git(git) if !entry.is_some_and(LockEntry::is_replaced) => {
            let commit = find_on_remote(audit.store, git, dependency.version.as_deref())?;
            // A pinned package is installed from its pin, even if its directory has gone since.
            if entry.is_none() {
                require_path(audit.store, git, &commit)?;
            }
        }
        // The lockfile's entry is checked by `pinned`.
        _ if entry.is_some() => {}
        other => return Ok(vec![not_in_git(place, other)]),
    }
    Ok(Vec::new())
}

pub fn pinned(root: &AuditedRoot<'_>) -> Vec<Finding> {
    let check = |entry: &LockEntry| {
        let place = root.pin(entry);
        match (entry.source(), &entry.origin) {
            (Some(git), _) => place.or_error(check_entry(root.audit, git, entry, &place)),
            // `drift` checks that a local package or a local replacement exists.
            (None, Origin::Local(_) | Origin::Git(_)) => Vec::new(),
            (None, other) => vec![not_in_git(&place, other)],
        }
    };
    root.audit.each(&root.lock.packages, check).concat()
}

fn check_entry(
    audit: &Audit<'_>,
    git: &GitOrigin,
    entry: &LockEntry,
    place: &Place,
) -> Result<Vec<Finding>> {
    let store = audit.store;
    let tags = store.tags(&git.repo)?;
    let mut findings = Vec::new();
    if let Some(commit) = &entry.commit {
        let pin = PinAudit {
            audit,
            name: entry.origin.id().to_string(),
            repo: &git.repo,
            commit,
            place,
        };
        findings = pin.check_on_remote();
        let locked_tag = tags
            .iter()
            .find(|(tag, _)| entry.resolved_ref.as_ref() == Some(tag));
        // If a branch has the same name, the pin may have come from the branch.
        if let Some((tag, current)) = locked_tag
            && !current.same(commit)
            && store.branch(&git.repo, tag)?.is_none()
        {
            findings.push(version_moved(place, &git.repo, tag, commit, current));
        }
    }

    let version = match &entry.replacement {
        Some(Replacement::Git { version, .. }) => Some(version.as_str()),
        // The ref of a direct dependency is checked by `declared`.
        _ if entry.is_direct() => return Ok(findings),
        _ => entry.asked(),
    };
    if let Err(error) = find_on_remote(store, git, version) {
        findings.push(place.error(&error));
    }
    Ok(findings)
}

fn not_in_git(place: &Place, origin: &Origin) -> Finding {
    let id = origin.id();
    place.unchecked(
        format!("{id} comes from a registry or a marketplace, which only apm can query"),
        "Check it with `apm install`, and run this audit without --online or without --ci.",
    )
}

pub fn local(dir: &Path, path: &str, place: &Place) -> Vec<Finding> {
    if origin::local_directory(dir, path).is_dir() {
        return Vec::new();
    }
    let fix = format!("Restore the directory, or correct the path in {MANIFEST}.");
    vec![place.fail(format!("The local package {path} does not exist"), fix)]
}

fn find_on_remote(store: &Store, git: &GitOrigin, version: Option<&str>) -> Result<CommitId> {
    store.use_url(&git.repo, &git.url);
    store.use_path(&git.repo, &git.path);
    find_on_remote_with(store, &git.repo, || {
        let named = ResolveRef(git.clone(), version.map(Into::into)).run(store)?;
        Ok(named.commit)
    })
}

/// Fails unless the commit has the package's directory or file.
fn require_path(store: &Store, git: &GitOrigin, commit: &CommitId) -> Result<()> {
    let GitOrigin { repo, path, .. } = git;
    if path.is_empty() {
        return Ok(());
    }
    let entries = store.read(repo, &[commit], |objects| objects.entries(commit, path))?;
    if entries.is_empty() {
        let error = Error::new(format!("{repo} has no `{path}` at {}", commit.short()));
        return Err(error.hint("Correct the path, or use a ref that has it."));
    }
    Ok(())
}
