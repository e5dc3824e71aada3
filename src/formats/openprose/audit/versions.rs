//! Each `@version` against the pin, and against the remote.

use super::locked::{INSTALL, Locked};
use crate::audit::{Finding, remote};
use crate::formats::openprose::resolve::choose::{Chooser, Need};
use crate::git::Rev;
use crate::model::{CommitId, Goal, Node, RepoId, Request, Requirement};
use crate::project::Unknown;
use crate::resolve::facts;
use crate::util::error::{Error, Result};

fn versioned(node: &Node) -> impl Iterator<Item = (&Requirement, &String)> {
    node.requirements
        .iter()
        .filter_map(|requirement| Some((requirement, requirement.version.as_ref()?)))
}

/// Fails where an install would move the pin. Where the pin stands against a version and nobody has settled that,
/// it warns.
pub fn check(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Vec<Finding> {
    let settlement = locked.lock.settled.get(repo);
    let is_settled = |asked: &CommitId| {
        settlement.is_some_and(|settlement| settlement.covers(pin, [asked].into_iter()))
    };
    let mut findings = Vec::new();
    for (requirement, version) in versioned(node) {
        let Some(site) = requirement.sites.first() else {
            continue;
        };
        let (place, detail) = locked.site(&requirement.by, site, repo);
        let finding = match commit_of(locked, repo, version, pin) {
            Err(error) => place.error(&error),
            Ok(commit) if commit.same(pin) => continue,
            Ok(commit) => {
                let message = format!(
                    "{repo}@{version} is {}, and the lock pins {}",
                    commit.short(),
                    pin.short()
                );
                match install_keeps(locked, repo, node, pin) {
                    Ok(true) if is_settled(&commit) => continue,
                    Ok(true) => place.warn(
                        message,
                        format!("Settle it with `prosedeps update {repo}@VERSION`."),
                    ),
                    Ok(false) => place.fail(message, INSTALL),
                    Err(error) => place.error(&error),
                }
            }
        };
        findings.push(finding.details(detail));
    }
    findings
}

/// A lock from another tool records no versions. Only a tag that disagrees with the pin is then worth a request.
fn commit_of(
    locked: &Locked<'_>,
    repo: &RepoId,
    version: &str,
    pin: &CommitId,
) -> Result<CommitId> {
    let store = locked.audit.store;
    if let Some(recorded) = locked
        .lock
        .versions
        .get(&(repo.clone(), version.to_owned()))
    {
        return Ok(recorded.clone());
    }
    let at_hand = [CommitId::parse(version), store.last_named(repo, version)];
    match at_hand
        .into_iter()
        .flatten()
        .find(|commit| commit.same(pin))
    {
        Some(agreeing) => Ok(agreeing),
        None => store.locate(repo, &Rev::Name(version.to_owned())),
    }
}

/// Asks the resolver what `install` would make of this repo.
fn install_keeps(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Result<bool> {
    let need = |requirement: &Requirement| Need {
        requirement: requirement.clone(),
        moved: false,
    };
    let needs: Vec<_> = node.requirements.iter().map(need).collect();
    let request = &Request::new(Goal::Install);
    let choose = |facts: &facts::Facts| {
        Chooser {
            lock: locked.lock,
            request,
            facts,
        }
        .choose(repo, &needs)
    };
    match facts::settle(locked.audit.store, choose, drop)? {
        Ok(choice) => Ok(choice.commit.is_some_and(|commit| commit.same(pin))),
        Err(Unknown::Failed(error)) => Err(error),
        Err(Unknown::Pending) => Err(Error::new(format!(
            "The versions of {repo} could not be settled"
        ))),
    }
}

/// `refs-exist`, for the pin and for every version that is asked of the repo.
pub fn prove(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Vec<Finding> {
    let store = locked.audit.store;
    let mut findings = Vec::from_iter(
        store
            .prove(repo, pin)
            .err()
            .map(|error| locked.pin(repo).error(&error)),
    );
    for (requirement, version) in versioned(node) {
        let Some(site) = requirement.sites.first() else {
            continue;
        };
        let (place, detail) = locked.site(&requirement.by, site, repo);
        let finding = match (
            remote::prove(store, repo, Some(version)),
            locked.lock.versions.get(&(repo.clone(), version.clone())),
        ) {
            (Err(error), _) => place.error(&error),
            (Ok(now), Some(was)) if !now.same(was) => {
                let message = format!(
                    "{repo}@{version} has moved from {} to {}",
                    was.short(),
                    now.short()
                );
                place.warn(message, "Review the move with `prosedeps update`.")
            }
            _ => continue,
        };
        findings.push(finding.details(detail));
    }
    findings
}
