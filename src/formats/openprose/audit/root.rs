//! The checks of an OpenProse install root.

use std::path::Path;

use super::locked::{INSTALL, Locked};
use super::{contracts, pinned};
use crate::audit::{Audit, Check, CheckId, Finding, characters, is_there};
use crate::formats::openprose::files::ignore;
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{LOCK, package};
use crate::formats::openprose::resolve::plan;
use crate::git::worktree;
use crate::model::{Goal, PackageId, Plan, Request};
use crate::resolve::facts;
use crate::util::error::{Error, ErrorKind, ErrorScope, Result};

/// The checks that cannot be made without the lock.
const OF_THE_LOCK: [CheckId; 5] = [
    CheckId::RefConsistency,
    CheckId::NoOrphanedPackages,
    CheckId::TargetsExist,
    CheckId::NoCycles,
    CheckId::Drift,
];

pub fn check(
    audit: &Audit<'_>,
    dir: &Path,
    opened: &Result<ProseRoot>,
    misspelled: Option<Finding>,
) -> Vec<Check> {
    let path = dir.join(LOCK);
    let root = match opened {
        Ok(root) => root,
        Err(error) => {
            return vec![Check::new(
                CheckId::LockfileExists,
                [audit.at(&path, 1).error(error)],
            )];
        }
    };
    let sources: Vec<_> = root.sources.iter().map(|source| dir.join(source)).collect();
    let mut hidden = [
        contracts::hidden(audit, &sources),
        characters::in_file(audit, &path),
    ]
    .concat();
    let mut remote = if audit.online {
        contracts::prove(audit, dir, &root.uses)
    } else {
        Vec::new()
    };
    let mut checks = vec![
        Check::new(
            CheckId::ManifestParse,
            contracts::faults(audit, root).into_iter().chain(misspelled),
        ),
        Check::new(CheckId::DepsIgnored, deps_ignored(audit, root)),
    ];
    match whole_lock(audit, root) {
        Ok(lock) => {
            checks.push(Check::new(
                CheckId::LockfileExists,
                audit.ignored_lock(&path),
            ));
            checks.extend(of_the_lock(audit, root, lock, &mut hidden, &mut remote));
        }
        Err(fault) => {
            let waiting = audit.at(&path, 1).unchecked(
                "This check needs the whole lock",
                "Make `lockfile-exists` pass.",
            );
            checks.push(Check::new(CheckId::LockfileExists, [*fault]));
            checks.extend(OF_THE_LOCK.map(|id| Check::new(id, [waiting.clone()])));
            remote.push(waiting);
        }
    }
    checks.push(Check::new(CheckId::HiddenCharacters, hidden));
    checks.extend(audit.online.then(|| Check::new(CheckId::RefsExist, remote)));
    checks
}

fn whole_lock<'a>(audit: &Audit<'_>, root: &'a ProseRoot) -> Result<&'a Lock, Box<Finding>> {
    let path = root.dir.join(LOCK);
    let locate = |error: &Error| Box::new(audit.locate(error, &root.dir, &path));
    let lock = root.lock.as_ref().map_err(locate)?;
    match (lock.merge_error(LOCK), &root.lock_bytes, root.uses.first()) {
        (Some(error), ..) => Err(locate(&error)),
        (_, None, _) if is_there(&path) => Err(Box::new(
            audit
                .at(&path, 1)
                .fail("The lock is a link to nothing", "Restore what it led to."),
        )),
        (_, None, Some(first)) => {
            let message = format!(
                "The install root refers to {}, and has no {LOCK}",
                first.reference.repo
            );
            Err(Box::new(
                audit
                    .at(&root.dir.join(&first.file), first.line)
                    .fail(message, INSTALL),
            ))
        }
        _ => Ok(lock),
    }
}

fn of_the_lock(
    audit: &Audit<'_>,
    root: &ProseRoot,
    lock: &Lock,
    hidden: &mut Vec<Finding>,
    remote: &mut Vec<Finding>,
) -> [Check; 5] {
    let request = Request::new(Goal::Inspect);
    root.offer_clones(audit.store);
    let settled = facts::settle(audit.store, |facts| plan::make(root, &request, facts), drop);
    let Plan { graph, errors, .. } = &settled.unwrap_or_else(|error| Plan {
        errors: vec![error],
        ..Plan::default()
    });
    let locked = Locked {
        audit,
        root,
        lock,
        graph,
    };

    let is_told_elsewhere =
        |error: &&Error| error.scope == ErrorScope::Package || root.errors.contains(error);
    let (cycles, others): (Vec<_>, Vec<_>) = errors
        .iter()
        .filter(|error| !is_told_elsewhere(error))
        .partition(|error| error.kind == ErrorKind::Cycle);
    let whole = audit.at(&root.dir.join(LOCK), 1);
    let gaps = [
        locked.gaps(),
        others.iter().map(|error| whole.error(error)).collect(),
    ]
    .concat();
    let on_a_cycle = |id: &&PackageId| graph.ancestors(graph.parents(id)).contains(id);
    let cycles = cycles.iter().map(|error| {
        let first = graph
            .nodes
            .keys()
            .find(on_a_cycle)
            .and_then(PackageId::repo);
        first
            .map_or_else(|| whole.clone(), |repo| locked.pin(repo))
            .error(error)
    });

    let found = pinned::check(&locked);
    hidden.extend(found.hidden.into_iter().chain(gaps.iter().cloned()));
    remote.extend(found.remote);
    let with_gaps = |id, findings: Vec<Finding>| {
        Check::new(id, findings.into_iter().chain(gaps.iter().cloned()))
    };
    [
        with_gaps(
            CheckId::RefConsistency,
            [locked.unpinned(), found.versions].concat(),
        ),
        Check::new(CheckId::NoOrphanedPackages, locked.orphans(&gaps)),
        with_gaps(CheckId::TargetsExist, found.targets),
        with_gaps(CheckId::NoCycles, cycles.collect()),
        Check::new(CheckId::Drift, found.drift),
    ]
}

fn deps_ignored(audit: &Audit<'_>, root: &ProseRoot) -> Vec<Finding> {
    let pinned = root.lock.iter().flat_map(|lock| lock.pins.keys());
    let mut repos = pinned
        .clone()
        .chain(root.uses.iter().map(|found| &found.reference.repo));
    let Some(sample) = repos.next().filter(|_| audit.repository.is_git()) else {
        return Vec::new();
    };
    let gitignore = root.dir.join(ignore::GITIGNORE);
    let mut findings = Vec::new();
    for rule in ignore::rules(root, sample) {
        if worktree::is_ignored(&root.dir, &rule.probe) != Some(true) {
            let fix = format!(
                "Add the line `{}` to {}.",
                rule.line,
                audit.repository.name(&gitignore)
            );
            findings.push(
                audit
                    .at(&gitignore, 1)
                    .fail("Git does not ignore deps/", fix),
            );
        }
    }
    for repo in pinned.filter(|repo| {
        audit
            .repository
            .tracked_below(&root.clone_dir(repo))
            .next()
            .is_some()
    }) {
        let place = audit.at(&root.clone_dir(repo), 1).about(package(repo));
        findings.push(place.fail(
            format!("Git tracks the clone of {repo}"),
            format!("Run `git rm -r --cached {}`.", place.file),
        ));
    }
    findings
}
