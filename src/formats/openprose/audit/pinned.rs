//! The checks of each pinned repo: the referenced files, their content, and the installed clone.

use super::locked::Locked;
use super::versions;
use crate::audit::pin::PinAudit;
use crate::audit::{CheckId, CheckResults, Finding, shortened};
use crate::examine::Usage;
use crate::formats::openprose::contents::reach;
use crate::formats::openprose::contents::reach::Followed;
use crate::formats::openprose::names::package;
use crate::formats::openprose::resolve::snapshot::ScanCommit;
use crate::formats::openprose::source::contract_path;
use crate::formats::openprose::source::reference::Reference;
use crate::git;
use crate::git::{Difference, Rev, compare_folder};
use crate::model::{CommitId, Node, RepoId};
use crate::project::Query;
use crate::util::error::Result;

pub fn check(locked: &Locked<'_>) -> CheckResults {
    let store = locked.audit.store;
    let usages = reach::usages(locked.root, locked.graph, &Followed::default(), store);
    let packages: Vec<_> = locked.graph.packages().collect();
    locked.audit.check_each(&packages, |(id, node)| {
        let (Some(repo), Some(pin)) = (id.repo(), &node.pinned) else {
            return CheckResults::default();
        };
        let usage = usages.get(&package(repo)).unwrap_or(&Usage::Whole);
        check_pin(locked, usage, repo, node, pin)
    })
}

fn check_pin(
    locked: &Locked<'_>,
    usage: &Usage,
    repo: &RepoId,
    node: &Node,
    pin: &CommitId,
) -> CheckResults {
    let place = locked.pin(repo);
    let pin_audit = PinAudit {
        audit: locked.audit,
        name: repo.to_string(),
        repo,
        commit: pin,
        place: &place,
    };
    let mut results = CheckResults::default();
    if locked.audit.online {
        results.add_all(CheckId::RefsExist, pin_audit.check_on_remote());
        results.add_all(
            CheckId::RefsExist,
            versions::check_on_remote(locked, repo, node),
        );
    }
    results.add_all(
        CheckId::RefConsistency,
        versions::check(locked, repo, node, pin),
    );
    // The caller reports a pin that could not be read, in every check that needs the graph.
    if node.error.is_none() {
        let missing = place.or_error(missing_targets(locked, repo, node, pin));
        results.add_all(CheckId::TargetsExist, missing);
        let hidden = pin_audit.check_hidden_characters(|objects, commit| {
            reach::delivery(objects, repo, commit, usage)
        });
        results.add_all(CheckId::HiddenCharacters, hidden);
    }
    results.add_all(CheckId::Drift, place.or_error(drift(locked, repo, pin)));
    results
}

fn missing_targets(
    locked: &Locked<'_>,
    repo: &RepoId,
    node: &Node,
    pin: &CommitId,
) -> Result<Vec<Finding>> {
    let files = ScanCommit(repo.clone(), pin.clone())
        .run(locked.audit.store)?
        .files;
    let mut findings = Vec::new();
    for requirement in &node.requirements {
        for site in &requirement.sites {
            let Ok(Some(Reference { path, .. })) = Reference::parse(&site.reference) else {
                continue;
            };
            if contract_path::exists(&path, &files) {
                continue;
            }
            let mut fix = "Correct the reference, or pin a commit that has the file.".to_owned();
            if findings.len() < contract_path::MAX_SEARCHES
                && let Some(nearest) =
                    contract_path::nearest(&path, files.iter().map(String::as_str))
            {
                fix = format!("The nearest is {nearest}. {fix}");
            }
            let message = format!(
                "`{}` does not exist in {repo} at {}",
                site.reference,
                pin.short()
            );
            let (place, detail) = locked.site(&requirement.by, site, repo);
            if requirement.by.is_project() {
                findings.push(place.fail(message, fix));
            } else {
                // The project cannot correct a dependency's contract, and may never run it.
                findings.push(place.warn(message, fix).details(detail));
            }
        }
    }
    Ok(findings)
}

/// By content: sizes and times, which `install` goes by, can be put back after an edit.
fn drift(locked: &Locked<'_>, repo: &RepoId, pin: &CommitId) -> Result<Vec<Finding>> {
    let (dir, store) = (locked.root.clone_dir(repo), locked.audit.store);
    if dir.symlink_metadata().is_err()
        || dir
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        return Ok(Vec::new());
    }
    let at = |path: &std::path::Path| locked.audit.at(path, 1).about(package(repo));
    let replace = "Run `prosedeps install --replace-edits`, which replaces it and keeps a copy.";
    match git::Checkout::at(&dir).head() {
        Some(head) if head.same(pin) => {}
        Some(head) => {
            let message = format!(
                "{repo} is installed at {}, and pinned at {}",
                head.short(),
                pin.short()
            );
            return Ok(vec![
                locked.pin(repo).fail(message, "Run `prosedeps install`."),
            ]);
        }
        None => {
            return Ok(vec![at(&dir).fail(
                format!("What is installed as {repo} is not a git clone"),
                replace,
            )]);
        }
    }
    let pin = &store.locate(repo, &Rev::Commit(pin.clone()))?;
    let entries = store.read(repo, &[pin], |objects| objects.entries(pin, ""))?;
    let finding = |difference: Difference| {
        let (path, what) = match difference {
            Difference::Modified(path) => (path, "differs from that of"),
            Difference::Untracked(path) => (path, "is not part of"),
            Difference::Deleted(path) => (path, "is missing from the clone of"),
        };
        at(&dir.join(path)).fail(
            format!("The file {what} {repo} at {}", pin.short()),
            replace,
        )
    };
    Ok(shortened(
        compare_folder(&dir, &entries, "")?
            .into_iter()
            .map(finding)
            .collect(),
    ))
}
