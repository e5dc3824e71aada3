//! Each `@version` against the pin, and against the remote.

use super::root::Locked;
use crate::{
    audit::{Finding, remote},
    error::Result,
    git::Rev,
    model::{CommitId, Node, RepoId, Requirement},
};

pub const INSTALL: &str = "Run `prosedeps install`, and commit prose.lock.";

fn versioned(node: &Node) -> impl Iterator<Item = (&Requirement, &String)> {
    node.requirements.iter().filter_map(|requirement| Some((requirement, requirement.version.as_ref()?)))
}

/// Fails where an install would move the pin. Where the pin stands against a version, by a conflict that was
/// settled or by hand, it warns.
pub fn check(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Vec<Finding> {
    let (store, records) = (locked.audit.store, &locked.lock.versions);
    let recorded = |version: &String| records.get(&(repo.clone(), version.clone()));
    let named = |version: &String| -> Result<CommitId> {
        // A lock from another tool records no versions. Only a tag that disagrees is worth a request.
        let agreeing = || {
            [CommitId::parse(version), store.last_named(repo, version)].into_iter().flatten().find(|id| id.same(pin))
        };
        recorded(version).cloned().or_else(agreeing).map_or_else(|| store.locate(repo, &Rev::Name(version.clone())), Ok)
    };
    let asked: Vec<_> = versioned(node).map(|(requirement, version)| (requirement, version, named(version))).collect();

    let is_wanted = |version: &String| versioned(node).any(|(_, other)| other == version);
    let is_from_a_dropped_version =
        records.iter().any(|((other, version), commit)| other == repo && commit.same(pin) && !is_wanted(version));
    let is_tied_by_the_project = versioned(node).any(|(requirement, _)| requirement.by.is_project());
    let is_required = !is_tied_by_the_project
        || asked.iter().any(|(.., commit)| commit.as_ref().is_ok_and(|commit| commit.same(pin)))
        || node.requirements.iter().any(|other| other.commit.as_ref().is_some_and(|commit| commit.same(pin)));
    let wins_against = |commit: &CommitId| -> Result<bool> {
        let time = |id: &CommitId| {
            let id = store.locate(repo, &Rev::Commit(id.clone()))?;
            store.read(repo, &[&id], |objects| Ok(objects.commit(&id)?.time))
        };
        Ok(is_required && (node.held || time(pin)? >= time(commit)?))
    };

    let finding = |(requirement, version, commit): &(&Requirement, &String, Result<CommitId>)| {
        let (place, detail) = locked.site(&requirement.by, requirement.sites.first()?, repo);
        let stands = |commit| Ok((recorded(version).is_some() && !is_from_a_dropped_version) || wins_against(commit)?);
        let finding = match commit {
            Ok(commit) if commit.same(pin) => return None,
            Ok(commit) => {
                let message = format!("{repo}@{version} is {}, and the lock pins {}", commit.short(), pin.short());
                match stands(commit) {
                    Ok(true) => place.warn(message, "If that was not chosen on purpose, run `prosedeps update`."),
                    Ok(false) => place.fail(message, INSTALL),
                    Err(error) => place.error(&error),
                }
            }
            Err(error) => place.error(error),
        };
        Some(finding.details(detail))
    };
    asked.iter().filter_map(finding).collect()
}

/// `refs-exist`, for the pin and for every version that is asked of the repo.
pub fn prove(locked: &Locked<'_>, repo: &RepoId, node: &Node, pin: &CommitId) -> Vec<Finding> {
    let store = locked.audit.store;
    let mut findings = Vec::from_iter(store.prove(repo, pin).err().map(|error| locked.pin(repo).error(&error)));
    for (requirement, version) in versioned(node) {
        let Some(site) = requirement.sites.first() else { continue };
        let (place, detail) = locked.site(&requirement.by, site, repo);
        let finding = match (
            remote::prove(store, repo, Some(version)),
            locked.lock.versions.get(&(repo.clone(), version.clone())),
        ) {
            (Err(error), _) => place.error(&error),
            (Ok(now), Some(was)) if !now.same(was) => {
                let message = format!("{repo}@{version} has moved from {} to {}", was.short(), now.short());
                place.warn(message, "Review the move with `prosedeps update`.")
            }
            _ => continue,
        };
        findings.push(finding.details(detail));
    }
    findings
}
