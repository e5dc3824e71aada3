//! Compares each requested `@version` with the pinned commit, and with the remote.

use super::locked::{INSTALL, Locked};
use crate::audit::Finding;
use crate::audit::pin::{find_on_remote, version_moved};
use crate::formats::openprose::resolve::choose::{Need, RepoChooser};
use crate::git::Rev;
use crate::model::{CommitId, Goal, Node, RepoId, Request, Requirement};
use crate::project::Unknown;
use crate::resolve::facts;
use crate::util::error::{Error, Result};

/// The requirements that ask for a version, each with that version.
fn versioned(node: &Node) -> impl Iterator<Item = (&Requirement, &String)> {
    node.requirements
        .iter()
        .filter_map(|requirement| Some((requirement, requirement.version.as_ref()?)))
}

/// Fails if `install` would move the pin. Warns if the pin differs from a requested version, and
/// nobody has resolved that conflict.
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
                    "{repo}@{version} is {}, but the lockfile pins {}",
                    commit.short(),
                    pin.short()
                );
                match install_keeps(locked, repo, node, pin) {
                    Ok(true) if is_settled(&commit) => continue,
                    Ok(true) => place.warn(
                        message,
                        format!("Choose a version with `prosedeps update {repo}@VERSION`."),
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

/// The commit that `version` names. A lockfile from another tool records no versions, and then the
/// remote is asked only if the cache does not agree with the pin.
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
    let known_offline = [CommitId::parse(version), store.last_named(repo, version)];
    for commit in known_offline.into_iter().flatten() {
        if commit.same(pin) {
            return Ok(commit);
        }
    }
    store.locate(repo, &Rev::Name(version.to_owned()))
}

/// Asks the resolver whether `install` would keep this pin.
fn install_keeps(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Result<bool> {
    let need = |requirement: &Requirement| Need {
        requirement: requirement.clone(),
        moved: false,
    };
    let needs: Vec<_> = node.requirements.iter().map(need).collect();
    let request = &Request::new(Goal::Install);
    let choose = |facts: &facts::Facts| {
        RepoChooser {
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
            "Could not resolve the versions of {repo}"
        ))),
    }
}

/// `refs-exist`, for every version of the repo that a contract asks for.
pub fn check_on_remote(locked: &Locked<'_>, repo: &RepoId, node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (requirement, version) in versioned(node) {
        let Some(site) = requirement.sites.first() else {
            continue;
        };
        let (place, detail) = locked.site(&requirement.by, site, repo);
        let recorded = locked.lock.versions.get(&(repo.clone(), version.clone()));
        match find_on_remote(locked.audit.store, repo, Some(version)) {
            Err(error) => findings.push(place.error(&error).details(detail)),
            Ok(current) => {
                if let Some(recorded) = recorded
                    && !current.same(recorded)
                {
                    let warning = version_moved(&place, repo, version, recorded, &current);
                    findings.push(warning.details(detail));
                }
            }
        }
    }
    findings
}
