//! From a request to a plan: the graph, its changes and conflicts, and the edits of the lock and the manifest.

pub mod choose;
pub mod conflict;
pub mod cooldown;
pub mod gone;
pub mod remote;
pub mod visit;
pub mod walk;

use std::collections::{BTreeMap, BTreeSet};

use self::choose::{Choice, Chooser};
use self::conflict::{Disagreement, disagreement};
use self::visit::Visit;
use self::walk::Walk;
use super::files::edit;
use super::files::edit::{NewRef, Pin};
use super::{ApmRoot, LEGACY_LOCK, LOCK, MANIFEST, Origin};
use crate::model::{Decision, FileEdit, Goal, LeftOut, Node, PackageId, Plan, Reason, Request};
use crate::project::Facts;
use crate::resolve::{chains, pins};
use crate::util::error::{Error, Result, Warning};

pub fn resolve(root: &ApmRoot, request: &Request, facts: &Facts) -> Plan {
    let left_to_apm = |what: &str, command: &str| {
        let error = Error::new(format!("In an APM project, {what} is left to apm"))
            .hint(format!("Run `{command}`."));
        Plan {
            errors: vec![error],
            ..Plan::default()
        }
    };
    match &request.goal {
        Goal::Add(_) => left_to_apm("adding a package", "apm install PACKAGE"),
        Goal::Prune => left_to_apm("pruning", "apm prune"),
        Goal::Restore(undo) => restore(root, &undo.edits, facts),
        Goal::Install | Goal::Update(_) if root.problems().is_empty() => {
            advance(root, request, facts)
        }
        _ => inspect(root, facts),
    }
}

fn drawn(root: &ApmRoot, walk: &Walk<'_>) -> Plan {
    let mut plan = Plan {
        errors: root.problems(),
        warnings: walk.warnings.clone(),
        ..Plan::default()
    };
    plan.graph.nodes.insert(walk::project(), Node::default());
    plan.graph.nodes.extend(
        walk.visits
            .values()
            .map(|visit| (visit.id.clone(), visit.node(root))),
    );
    plan
}

fn inspect(root: &ApmRoot, facts: &Facts) -> Plan {
    let mut walk = Walk::pinned(root, facts);
    for visit in walk.visits.values() {
        let winner = visit.winner();
        if let Some(entry) = visit
            .locked
            .filter(|entry| visit.git().is_some() && !entry.answers(winner.version()))
        {
            let (asked, locked) = (
                winner.dependency.label(),
                entry.asked().unwrap_or("the default branch"),
            );
            let warning = Warning::new(format!(
                "{} requires {asked}, but the pin was made for {locked}",
                winner.by
            ));
            walk.warnings.push(
                warning
                    .at(root.lock_name(), entry.line)
                    .hint("Run `prosedeps install`."),
            );
        }
    }
    let mut plan = drawn(root, &walk);
    chains::collect_node_errors(&mut plan);
    plan
}

fn restore(root: &ApmRoot, edits: &[FileEdit], facts: &Facts) -> Plan {
    let restored = root.with_edits(edits);
    let mut plan = inspect(&restored, facts);
    let pins_of = |root: &ApmRoot| -> pins::Pins {
        root.lock
            .packages
            .iter()
            .filter_map(|entry| Some((entry.origin.id(), entry.commit.clone()?)))
            .collect()
    };
    let (before, after) = (pins_of(root), pins_of(&restored));
    for package in before.keys().chain(after.keys()) {
        plan.graph.nodes.entry(package.clone()).or_default().pinned = before.get(package).cloned();
    }
    plan.changes = pins::between(&before, &after);
    plan.edits = edits
        .iter()
        .filter(|edit| edit.format == walk::project().format)
        .cloned()
        .collect();
    plan
}

fn advance(root: &ApmRoot, request: &Request, facts: &Facts) -> Plan {
    let old = Walk::pinned(root, facts);
    let (mut tied, mut warnings) = (BTreeSet::new(), Vec::new());
    loop {
        let chooser = Chooser {
            root,
            request,
            facts,
            tied: &tied,
        };
        let mut choices = BTreeMap::new();
        let new = Walk::moved(&old, |visit| {
            // Only a plugin's marketplace knows where it should go.
            let Some(origin) = visit
                .git()
                .filter(|_| visit.locked.is_none_or(|entry| entry.plugin.is_none()))
            else {
                return Ok(visit.pin());
            };
            let choice = chooser.choose(visit, origin)?;
            Ok(Some(
                choices
                    .entry(visit.id.clone())
                    .insert_entry(choice)
                    .get()
                    .taken
                    .clone(),
            ))
        });
        let mut plan = drawn(root, &new);
        if old.is_pending || new.is_pending {
            return plan;
        }

        let known = tied.len();
        for visit in new
            .visits
            .values()
            .filter(|visit| visit.overruled().next().is_some())
        {
            let Some(choice) = choices.get(&visit.id) else {
                continue;
            };
            match disagreement(visit, choice, &old, facts) {
                Ok(Disagreement::Settled(conflict)) => plan.conflicts.extend(conflict),
                Ok(Disagreement::None) => {
                    plan.graph
                        .nodes
                        .entry(visit.id.clone())
                        .or_default()
                        .conflict = false
                }
                Ok(Disagreement::Refused(lines)) => {
                    let is_our_doing = visit.version() != visit.winner().version()
                        && !request.decisions.contains_key(&visit.id);
                    if is_our_doing && tied.insert(visit.id.clone()) {
                        let message = format!(
                            "{} keeps its ref: apm refuses two tags or commits for one package",
                            visit.id
                        );
                        warnings.push(Warning::new(message).details(lines));
                    } else {
                        let error =
                            Error::new(format!("apm refuses two tags or commits for {}", visit.id))
                                .details(lines);
                        plan.errors.push(error.hint(
                            "Skip the update that brings one of them, or make the refs agree.",
                        ));
                    }
                }
                // The package's node reports this error.
                Err(unknown) if unknown.error() == visit.error.as_ref() => {}
                Err(unknown) => plan.errors.extend(unknown.error().cloned()),
            }
        }
        if tied.len() > known {
            continue;
        }
        plan.warnings.extend(warnings);
        plan.errors.extend(unrecorded_rules(root, &new));
        chains::collect_node_errors(&mut plan);
        record_changes(&mut plan, &new, choices);
        if plan.errors.is_empty() {
            let dropped = record_drops(&mut plan, root, request, &old, &new);
            match edits(root, &new, &dropped) {
                Ok(edits) => plan.edits = edits,
                Err(error) => plan.errors.push(error),
            }
        }
        return plan;
    }
}

/// Only apm can follow a `replace` rule to its source, so the lock must have every rule that applies.
fn unrecorded_rules(root: &ApmRoot, walk: &Walk<'_>) -> Vec<Error> {
    let mut errors = Vec::new();
    for visit in walk.visits.values() {
        let rule = root.manifest.replace.get(&visit.winner().dependency.origin);
        if rule != visit.locked.and_then(|entry| entry.replacement.as_ref()) {
            let error = Error::new(format!(
                "{MANIFEST} and the lock differ on the `replace` rule for {}",
                visit.id
            ));
            errors.push(error.hint("Run `apm install`, which alone follows such a rule."));
        }
    }
    errors
}

fn record_changes(plan: &mut Plan, new: &Walk<'_>, mut choices: BTreeMap<PackageId, Choice>) {
    for visit in new.visits.values() {
        let Some(Choice {
            proposed,
            taken,
            flags,
            gone,
            too_young,
            refusal,
        }) = choices.remove(&visit.id)
        else {
            continue;
        };
        // A person may have chosen another commit all the same.
        if let Some(gone) = gone.filter(|_| taken == proposed) {
            plan.left_out
                .push(LeftOut::new(&visit.id, Reason::Gone, None).because([gone]));
        }
        let too_young = too_young.filter(|offer| *offer != taken.commit);
        plan.left_out
            .extend(too_young.map(|offer| LeftOut::new(&visit.id, Reason::TooYoung, Some(offer))));
        plan.errors.extend(refusal);
        if let Some(mut change) = pins::offered(
            &visit.id,
            visit.pinned(),
            Some(&proposed.commit),
            Some(&taken.commit),
        ) {
            change.flags = flags;
            plan.changes.push(change);
        }
    }
    plan.changes.sort_by(|a, b| a.package.cmp(&b.package));
}

/// Gives the keys of the entries that nothing requires any more.
fn record_drops(
    plan: &mut Plan,
    root: &ApmRoot,
    request: &Request,
    old: &Walk<'_>,
    new: &Walk<'_>,
) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, visit) in old
        .visits
        .iter()
        .filter(|(key, visit)| visit.locked.is_some() && !new.visits.contains_key(*key))
    {
        keys.push(key.clone());
        let Some(from) = visit.pinned().cloned() else {
            continue;
        };
        plan.graph.nodes.insert(
            visit.id.clone(),
            Node {
                commit: None,
                conflict: false,
                error: None,
                ..visit.node(root)
            },
        );
        plan.changes.push(pins::dropped(&visit.id, &from));
        if request.decisions.get(&visit.id) == Some(&Decision::Skip) {
            let warning = Warning::new(format!(
                "{} goes all the same: apm removes a package that nothing requires",
                visit.id
            ));
            plan.warnings
                .push(warning.hint(format!("To keep it, add it to {MANIFEST}.")));
        }
    }
    keys
}

fn edits(root: &ApmRoot, new: &Walk<'_>, dropped: &[String]) -> Result<Vec<FileEdit>> {
    let mut pins = Vec::new();
    let mut refs = Vec::new();
    for (key, visit) in new
        .visits
        .iter()
        .filter(|(_, visit)| visit.target != visit.pin())
    {
        let Some((origin, target)) = visit.git().zip(visit.target.clone()) else {
            continue;
        };
        let winner = visit.winner();
        if let (Some(old), Some(new)) = (&winner.dependency.version, &target.version)
            && old != new
        {
            refs.push(NewRef {
                key: key.clone(),
                old: old.clone(),
                new: new.clone(),
                tag: target.tag.clone(),
            });
        }
        let parent = new.visits.values().find(|parent| parent.id == winner.by);
        pins.push(Pin {
            origin: origin.clone(),
            target,
            depth: visit.depth,
            resolved_by: parent.map(|parent| name_as_parent(root, parent)),
            alias: winner.dependency.alias.clone(),
        });
    }

    let mut manifest = root.unchanged(MANIFEST);
    if !refs.is_empty() {
        manifest.after = Some(edit::manifest(
            root.bytes(MANIFEST).unwrap_or_default(),
            &refs,
            &root.env,
        )?);
    }
    let mut lock = root.unchanged(LOCK);
    let mut legacy_lock = root.unchanged(LEGACY_LOCK);
    if !pins.is_empty() || !dropped.is_empty() {
        let before = root.lock_bytes().unwrap_or(edit::EMPTY_LOCK.as_bytes());
        lock.after = Some(edit::lock(before, &pins, dropped, &root.env)?);
        // apm would rename it anyway.
        if root.lock_name() == LEGACY_LOCK {
            legacy_lock.after = None;
        }
    }
    Ok(vec![manifest, lock, legacy_lock])
}

/// What `resolved_by` says in the entries of the packages that `parent` requires.
fn name_as_parent(root: &ApmRoot, parent: &Visit<'_>) -> String {
    match &parent.winner().dependency.origin {
        origin if root.lock.names_parents_by_key => origin.key(),
        Origin::Git(git) => git.spelled.clone(),
        other => format!(
            "_local/{}",
            other.key().rsplit('/').next().unwrap_or_default()
        ),
    }
}
