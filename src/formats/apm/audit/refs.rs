//! `refs-exist`: what a manifest asks for and what a lock pins, against the remotes as they are now.

use std::path::Path;

use super::{Root, declaration};
use crate::audit::{Audit, Finding, Place};
use crate::formats::apm::files::replace::Replacement;
use crate::formats::apm::resolve::remote::Named;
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
        match &dependency.origin {
            Origin::Mcp(_) | Origin::Lsp(_) => None,
            Origin::Local(path) => local(dir, path, &place),
            Origin::Parent(path) => (!audit.repository.base().join(path).exists()).then(|| {
                place.fail(
                    format!("This repository has no `{path}`"),
                    "Give the path from its top.",
                )
            }),
            Origin::Git(git) if !entry.is_some_and(LockEntry::is_replaced) => {
                let found = prove(audit.store, git, dependency.version.as_deref());
                // A pinned package is installed from its pin, whatever has become of its folder since.
                let whole = found.and_then(|commit| {
                    entry.map_or_else(|| has_path(audit.store, git, &commit), |_| Ok(()))
                });
                whole.err().map(|error| place.error(&error))
            }
            _ if entry.is_some() => None,
            _ => Some(not_in_git(&place, &dependency.origin)),
        }
    };
    audit
        .each(dependencies, check)
        .into_iter()
        .flatten()
        .collect()
}

pub fn pinned(root: &Root<'_>) -> Vec<Finding> {
    let check = |entry: &LockEntry| {
        let place = root.pin(entry);
        match (entry.source(), &entry.origin) {
            (Some(git), _) => place.or_error(pin(root.audit.store, git, entry, &place)),
            // `drift` looks for the folder of a local package, and of a local replacement.
            (None, Origin::Local(_) | Origin::Git(_)) => Vec::new(),
            (None, other) => vec![not_in_git(&place, other)],
        }
    };
    root.audit.each(&root.lock.packages, check).concat()
}

fn pin(store: &Store, git: &GitOrigin, entry: &LockEntry, place: &Place) -> Result<Vec<Finding>> {
    let tags = store.tags(&git.repo)?;
    let mut findings = Vec::new();
    if let Some(pin) = &entry.commit {
        findings.extend(
            store
                .prove(&git.repo, pin)
                .err()
                .map(|error| place.error(&error)),
        );
        let moved = tags
            .iter()
            .find(|(tag, commit)| entry.resolved_ref.as_ref() == Some(tag) && !commit.same(pin));
        let is_a_branch_too = match moved {
            Some((name, _)) => store.branch(&git.repo, name)?.is_some(),
            None => false,
        };
        findings.extend(moved.filter(|_| !is_a_branch_too).map(|(tag, now)| {
            let message = format!(
                "The tag {tag} of {} is at {}, and the pin at {}",
                git.repo,
                now.short(),
                pin.short()
            );
            place.warn(message, "Review the move with `prosedeps update`.")
        }));
    }
    // The ref of a direct dependency is proved where the manifest gives it.
    if let Some(Replacement::Git { version, .. }) = &entry.replacement {
        findings.extend(
            prove(store, git, Some(version))
                .err()
                .map(|error| place.error(&error)),
        );
    } else if !entry.is_direct() {
        findings.extend(
            prove(store, git, entry.asked())
                .err()
                .map(|error| place.error(&error)),
        );
    }
    Ok(findings)
}

fn not_in_git(place: &Place, origin: &Origin) -> Finding {
    let message = format!(
        "{} comes from a registry or a marketplace, which only apm asks",
        origin.id()
    );
    place.unchecked(
        message,
        "Prove it with `apm install`, and run this audit without --online or without --ci.",
    )
}

pub fn local(dir: &Path, path: &str, place: &Place) -> Option<Finding> {
    let folder = origin::local_directory(dir, path);
    let fix = format!("Restore the folder, or correct the path in {MANIFEST}.");
    (!folder.is_dir()).then(|| place.fail(format!("The local package {path} does not exist"), fix))
}

fn prove(store: &Store, git: &GitOrigin, version: Option<&str>) -> Result<CommitId> {
    store.use_url(&git.repo, &git.url);
    store.use_path(&git.repo, &git.path);
    // All refs come in one fetch, which then serves every other question about the repo.
    store.tags(&git.repo)?;
    let commit = Named(git.clone(), version.map(Into::into))
        .run(store)?
        .commit;
    // An id may have been answered by the cache.
    store.prove(&git.repo, &commit)?;
    Ok(commit)
}

fn has_path(store: &Store, git: &GitOrigin, commit: &CommitId) -> Result<()> {
    if git.path.is_empty()
        || !store
            .read(&git.repo, &[commit], |objects| {
                objects.entries(commit, &git.path)
            })?
            .is_empty()
    {
        return Ok(());
    }
    let error = Error::new(format!(
        "{} has no `{}` at {}",
        git.repo,
        git.path,
        commit.short()
    ));
    Err(error.hint("Correct the path, or name a ref that has it."))
}
