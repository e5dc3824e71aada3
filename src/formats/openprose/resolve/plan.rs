//! From a resolution to a plan: the graph, the changes, the warnings and the next lock.

use super::choose::{Chooser, Need};
use super::git_facts::GitFacts;
use super::{Resolution, Resolved};
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{FORMAT, LOCK, package, project};
use crate::formats::openprose::resolve;
use crate::formats::openprose::source::contract_path;
use crate::formats::openprose::source::reference::Reference;
use crate::git::Rev;
use crate::model::{FileEdit, Goal, Node, Plan, RepoId, Request, Requirement, labels};
use crate::resolve::pins::Pins;
use crate::resolve::{chains, pins};
use crate::text;
use crate::util::error::{Error, ErrorKind, Result, Warning};

pub fn make(root: &ProseRoot, request: &Request, facts: &dyn GitFacts) -> Plan {
    let mut plan = Plan::default();
    plan.graph.nodes.insert(project(), Node::default());
    let outcome = match &request.goal {
        Goal::Restore(undo) => restore(root, &undo.edits, facts, &mut plan),
        _ => fill(root, request, facts, &mut plan),
    };
    plan.errors.extend(outcome.err());
    chains::collect_node_errors(&mut plan);
    plan
}

fn fill(root: &ProseRoot, request: &Request, facts: &dyn GitFacts, plan: &mut Plan) -> Result<()> {
    plan.warnings.clone_from(&root.warnings);
    plan.errors.clone_from(&root.errors);
    let lock = root.lock.as_ref().map_err(Clone::clone)?;
    if let Some(merge) = &lock.merge {
        let needs_no_choice = merge.has_base && merge.conflicts.is_empty();
        let can_end_it = !request.locked
            && request.goal != Goal::Inspect
            && (request.reviewed || needs_no_choice);
        plan.is_merge = true;
        plan.warnings
            .extend(taken_from_theirs(lock).filter(|_| can_end_it));
        plan.errors
            .extend(lock.merge_error(LOCK).filter(|_| !can_end_it));
    }
    if !plan.errors.is_empty() && request.goal != Goal::Inspect {
        return Ok(());
    }
    let added = match &request.goal {
        Goal::Add(text) => {
            let Reference { repo, version, .. } = Reference::from_argument(text)?;
            let requirement = Requirement {
                by: project(),
                version,
                commit: None,
                sites: Vec::new(),
            };
            Some((
                repo,
                Need {
                    requirement,
                    moved: false,
                },
            ))
        }
        _ => None,
    };
    let resolution = resolve::resolve(
        &root.uses,
        added,
        &Chooser {
            lock,
            request,
            facts,
        },
    );
    let complete = resolution
        .repos
        .values()
        .all(|resolved| resolved.choice.is_ok() && !matches!(resolved.snapshot, Some(Err(_))));
    for (repo, resolved) in &resolution.repos {
        let node = node(lock, repo, resolved, complete);
        if let Ok(choice) = &resolved.choice {
            plan.conflicts.extend(choice.conflict.clone());
            choice.outcome.report(plan);
            plan.warnings.extend(choice.warnings.iter().cloned());
            // Spared by a decision, where the plan would drop it.
            let is_dropped = resolved.needs.is_empty() && !resolution.kept.contains(repo);
            let in_full = |commit| {
                node.commit
                    .as_ref()
                    .filter(|full| full.same(commit))
                    .unwrap_or(commit)
            };
            let proposed = choice
                .outcome
                .proposed_commit()
                .filter(|_| !is_dropped)
                .map(in_full);
            if let Some(mut change) = pins::offered(
                &package(repo),
                node.pinned.as_ref(),
                proposed,
                node.commit.as_ref(),
            ) {
                change.flags.clone_from(&choice.flags);
                plan.changes.push(change);
            }
        }
        if complete && !request.does_without(&package(repo)) {
            plan.warnings.extend(warnings(repo, resolved));
        }
        plan.graph.nodes.insert(package(repo), node);
    }
    plan.errors
        .extend(clash(resolution.repos.keys()).map(|(error, repos)| {
            error.details(
                repos
                    .iter()
                    .flat_map(|repo| chains::origin(&plan.graph, &package(repo))),
            )
        }));
    plan.errors.extend(resolution.error.clone());
    if !complete || !plan.errors.is_empty() || request.goal == Goal::Inspect {
        return Ok(());
    }
    if let Goal::Add(text) = &request.goal {
        let reference = Reference::from_argument(text)?;
        plan.warnings.extend(
            resolution
                .repos
                .get(&reference.repo)
                .and_then(|added| missing_file(&reference, added, 0)),
        );
    }
    let mut next = next_lock(lock, &resolution);
    if lock
        .pins
        .keys()
        .any(|repo| request.does_without(&package(repo)))
    {
        // A repo that could not be read may be the one that asks for a recorded version.
        let stays = |repo: &RepoId| next.pins.get(repo) == lock.pins.get(repo);
        let recorded: Vec<_> = lock
            .versions
            .clone()
            .into_iter()
            .filter(|((repo, _), _)| stays(repo))
            .collect();
        next.versions.extend(recorded);
    }
    let held = request
        .holds
        .iter()
        .filter(|package| package.format == FORMAT)
        .filter_map(|package| package.repo());
    next.holds.extend(held.cloned());
    for (repo, pin) in lock
        .pins
        .iter()
        .filter(|(repo, _)| !next.pins.contains_key(repo))
    {
        plan.changes.push(pins::dropped(&package(repo), pin));
    }
    plan.edits.push(root.lock_edit(&next)?);
    Ok(())
}

/// The pins that the other side of a merge alone moved. The lock has them already, so they are not examined.
fn taken_from_theirs(lock: &Lock) -> Option<Warning> {
    let ours = &lock.merge.as_ref()?.ours.pins;
    let theirs = lock
        .pins
        .iter()
        .filter(|(repo, pin)| ours.get(*repo).is_none_or(|own| !own.same(pin)));
    let lines: Vec<_> = theirs
        .map(|(repo, pin)| format!("{repo} {}", labels::movement(ours.get(repo), Some(pin))))
        .collect();
    let warning = Warning::new(format!(
        "The merge brings {} from the other side",
        text::count(lines.len(), "pin")
    ));
    (!lines.is_empty()).then(|| {
        warning
            .details(lines)
            .hint("`prosedeps review` shows what they bring.")
    })
}

fn node(lock: &Lock, repo: &RepoId, resolved: &Resolved, complete: bool) -> Node {
    let choice = resolved.choice.as_ref().ok();
    let snapshot = resolved
        .snapshot
        .as_ref()
        .and_then(|snapshot| snapshot.as_ref().ok());
    let commit = snapshot
        .map(|snapshot| snapshot.commit.clone())
        .or_else(|| choice?.commit.clone());
    let mut requirements: Vec<_> = resolved
        .needs
        .iter()
        .map(|need| need.requirement.clone())
        .collect();
    for requirement in &mut requirements {
        if let Some(version) = &requirement.version {
            requirement.commit = choice.and_then(|choice| choice.versions.get(version).cloned());
        }
    }
    let in_force = |requirement: &&Requirement| {
        requirement
            .commit
            .as_ref()
            .zip(commit.as_ref())
            .is_none_or(|(asked, got)| asked.same(got))
    };
    Node {
        folder: None,
        pin_is_unknown: false,
        pinned: lock.pins.get(repo).map(|pin| {
            commit
                .as_ref()
                .filter(|full| full.same(pin))
                .unwrap_or(pin)
                .clone()
        }),
        version: requirements
            .iter()
            .filter(in_force)
            .find_map(|requirement| requirement.version.clone()),
        held: lock.holds.contains(repo),
        unreferenced: complete
            && requirements
                .iter()
                .all(|requirement| requirement.sites.is_empty()),
        conflict: choice.is_some_and(|choice| choice.disputed),
        notes: Vec::new(),
        error: resolved.error().cloned(),
        requirements,
        commit,
    }
}

pub fn next_lock(lock: &Lock, resolution: &Resolution) -> Lock {
    let mut next = lock.clone();
    next.pins.clear();
    next.versions.clear();
    next.settled.clear();
    next.merge = None;
    for (repo, resolved) in &resolution.repos {
        let (Ok(choice), Some(Ok(snapshot))) = (&resolved.choice, &resolved.snapshot) else {
            continue;
        };
        next.pins.insert(repo.clone(), snapshot.commit.clone());
        next.settled.extend(
            choice
                .settlement
                .clone()
                .map(|settlement| (repo.clone(), settlement)),
        );
        // A version that only `add` gave ties nothing later, so it is not recorded.
        let written = resolved
            .needs
            .iter()
            .map(|need| &need.requirement)
            .filter(|requirement| !requirement.sites.is_empty());
        let versions = written
            .filter_map(|requirement| choice.versions.get_key_value(requirement.version.as_ref()?));
        next.versions.extend(
            versions.map(|(version, commit)| ((repo.clone(), version.clone()), commit.clone())),
        );
    }
    next.holds = lock
        .holds
        .iter()
        .filter(|repo| next.pins.contains_key(repo))
        .cloned()
        .collect();
    next
}

/// What the dependency's own files gave cause for, and each reference to a file that it lacks.
fn warnings(repo: &RepoId, resolved: &Resolved) -> Vec<Warning> {
    let Some(Ok(snapshot)) = &resolved.snapshot else {
        return Vec::new();
    };
    let mut warnings: Vec<_> = snapshot
        .warnings
        .iter()
        .map(|message| Warning::new(format!("In {repo}, {message}")))
        .collect();
    for Requirement { by, sites, .. } in resolved.needs.iter().map(|need| &need.requirement) {
        for site in sites {
            let Ok(Some(reference)) = Reference::parse(&site.reference) else {
                continue;
            };
            let Some(warning) = missing_file(
                &reference,
                resolved,
                warnings.len() - snapshot.warnings.len(),
            ) else {
                continue;
            };
            warnings.push(
                warning
                    .details((!by.is_project()).then(|| format!("In {by}")))
                    .at(&site.file, site.line),
            );
        }
    }
    warnings
}

/// `earlier` counts the references to that repo that were found dead before this one.
fn missing_file(reference: &Reference, resolved: &Resolved, earlier: usize) -> Option<Warning> {
    let Some(Ok(snapshot)) = &resolved.snapshot else {
        return None;
    };
    if contract_path::exists(&reference.path, &snapshot.files) {
        return None;
    }
    let message = format!(
        "`{}` does not exist in {} at {}",
        reference.text,
        reference.repo,
        snapshot.commit.short()
    );
    let files = snapshot.files.iter().map(String::as_str);
    let nearest = if earlier < contract_path::MAX_SEARCHES {
        contract_path::nearest(&reference.path, files)
    } else {
        None
    };
    Some(Warning {
        hint: nearest.map(|nearest| format!("The nearest is {nearest}.")),
        ..Warning::new(message).kind(ErrorKind::Absent)
    })
}

/// Two repos that cannot both have a folder in `deps/` on every file system.
fn clash<'a>(repos: impl Iterator<Item = &'a RepoId>) -> Option<(Error, [&'a RepoId; 2])> {
    let mut folders: Vec<_> = repos
        .map(|repo| (format!("{repo}/").to_lowercase(), repo))
        .collect();
    folders.sort();
    let [(outer, a), (inner, b)] = folders
        .array_windows()
        .find(|[(outer, _), (inner, _)]| inner.starts_with(outer))?;
    let error = if outer == inner {
        Error::new(format!("{a} and {b} differ only in letter case"))
            .hint("Spell the name one way, in the sources and in the lock.")
    } else {
        Error::new(format!("{b} would be installed inside {a}"))
            .hint("End a repo in a subgroup with `.git` in every reference to it.")
    };
    Some((error, [a, b]))
}

/// Installs what an earlier lock says, whatever the sources say now.
fn restore(
    root: &ProseRoot,
    edits: &[FileEdit],
    facts: &dyn GitFacts,
    plan: &mut Plan,
) -> Result<()> {
    plan.edits
        .extend(edits.iter().filter(|edit| edit.format == FORMAT).cloned());
    let bytes = plan
        .edits
        .first()
        .map_or(&root.lock_bytes, |edit| &edit.after);
    let restored = Lock::parse(LOCK, bytes.as_deref().unwrap_or_default())?;
    // An undo is also the way out of a lock that cannot be read.
    let now = root.lock.clone().unwrap_or_default();
    let before: Pins = now
        .pins
        .iter()
        .map(|(repo, pin)| (package(repo), pin.clone()))
        .collect();
    let mut after = Pins::new();
    for (repo, pin) in &restored.pins {
        let located = facts.locate(repo, Rev::Commit(pin.clone()));
        let commit = located.as_ref().map_or(pin, |commit| &commit.id).clone();
        let node = Node {
            pinned: now.pins.get(repo).cloned(),
            commit: Some(commit.clone()),
            error: located.err().and_then(|unknown| unknown.error().cloned()),
            ..Node::default()
        };
        plan.graph.nodes.insert(package(repo), node);
        after.insert(package(repo), commit);
    }
    plan.changes = pins::between(&before, &after);
    Ok(())
}
