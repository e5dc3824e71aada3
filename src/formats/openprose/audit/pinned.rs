//! What is asked of each pinned repo: its targets, its clone, and the files that the project reaches.

use super::locked::Locked;
use super::versions;
use crate::audit::{Finding, characters, shortened};
use crate::examine::Usage;
use crate::formats::openprose::contents::reach;
use crate::formats::openprose::contents::reach::Followed;
use crate::formats::openprose::names::package;
use crate::formats::openprose::resolve::snapshot::Scan;
use crate::formats::openprose::source::reference::Reference;
use crate::formats::openprose::source::target;
use crate::git;
use crate::git::{Difference, Rev, compare_folder};
use crate::model::{CommitId, Node, RepoId};
use crate::project::Query;
use crate::util::error::Result;

#[derive(Default)]
pub struct Found {
    pub versions: Vec<Finding>,
    pub targets: Vec<Finding>,
    pub drift: Vec<Finding>,
    pub hidden: Vec<Finding>,
    pub remote: Vec<Finding>,
}

pub fn check(locked: &Locked<'_>) -> Found {
    let pins = locked
        .graph
        .packages()
        .filter_map(|(id, node)| Some((id.repo()?, node, node.pinned.as_ref()?)));
    let usages = reach::usages(
        locked.root,
        locked.graph,
        &Followed::default(),
        locked.audit.store,
    );
    let mut all = Found::default();
    for found in locked
        .audit
        .each(&Vec::from_iter(pins), |(repo, node, pin)| {
            one(
                locked,
                usages.get(&package(repo)).unwrap_or(&Usage::Whole),
                repo,
                node,
                pin,
            )
        })
    {
        all.versions.extend(found.versions);
        all.targets.extend(found.targets);
        all.drift.extend(found.drift);
        all.hidden.extend(found.hidden);
        all.remote.extend(found.remote);
    }
    all
}

fn one(locked: &Locked<'_>, usage: &Usage, repo: &RepoId, node: &Node, pin: &CommitId) -> Found {
    let place = locked.pin(repo);
    // The caller reports a pin that could not be read, in every check that needs the graph.
    let if_readable = |check: &dyn Fn() -> Result<Vec<Finding>>| match node.error {
        Some(_) => Vec::new(),
        None => place.or_error(check()),
    };
    Found {
        remote: if locked.audit.online {
            versions::prove(locked, repo, node, pin)
        } else {
            Vec::new()
        },
        versions: versions::check(locked, repo, node, pin),
        targets: if_readable(&|| targets(locked, repo, node, pin)),
        hidden: if_readable(&|| hidden(locked, usage, repo, pin)),
        drift: place.or_error(drift(locked, repo, pin)),
    }
}

fn targets(
    locked: &Locked<'_>,
    repo: &RepoId,
    node: &Node,
    pin: &CommitId,
) -> Result<Vec<Finding>> {
    let files = Scan(repo.clone(), pin.clone())
        .run(locked.audit.store)?
        .files;
    let mut findings = Vec::new();
    for requirement in &node.requirements {
        for site in &requirement.sites {
            let Ok(Some(Reference { path, .. })) = Reference::parse(&site.reference) else {
                continue;
            };
            if target::exists(&path, &files) {
                continue;
            }
            let may_search = findings.len() < target::MOST_SEARCHES;
            let fix = match may_search
                .then(|| target::nearest(&path, files.iter().map(String::as_str)))
                .flatten()
            {
                Some(nearest) => {
                    format!(
                        "The nearest is {nearest}. Correct the reference, or pin a commit that has the file."
                    )
                }
                None => "Correct the reference, or pin a commit that has the file.".to_owned(),
            };
            let (place, detail) = locked.site(&requirement.by, site, repo);
            let finding = place.fail(
                format!(
                    "`{}` does not exist in {repo} at {}",
                    site.reference,
                    pin.short()
                ),
                fix,
            );
            // The project may never run that contract of its dependency, and cannot correct it.
            findings.push(if requirement.by.is_project() {
                finding
            } else {
                finding.into_warning().details(detail)
            });
        }
    }
    Ok(findings)
}

fn hidden(
    locked: &Locked<'_>,
    usage: &Usage,
    repo: &RepoId,
    pin: &CommitId,
) -> Result<Vec<Finding>> {
    let store = locked.audit.store;
    let pin = &store.locate(repo, &Rev::Commit(pin.clone()))?;
    let label = format!("{repo} at {}", pin.short());
    store.read(repo, &[pin], |objects| {
        let delivery = reach::delivery(objects, repo, pin, usage)?;
        characters::in_delivery(objects, &delivery, &label, &locked.pin(repo))
    })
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
    let replace = "Run `prosedeps install --force`, which discards the change.";
    match git::Clone::at(dir.clone()).head() {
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
            Difference::Untracked(path) => (path, "is no part of"),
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
