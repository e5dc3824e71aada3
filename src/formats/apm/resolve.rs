//! From a request to a plan: the graph, its changes and conflicts, and the edits of the lock and the manifest.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    LOCK, MANIFEST, Origin, Root, Spec,
    choose::{Choice, Chooser},
    edit::{self, Pin, Target},
    remote::Named,
    visit::{Edge, Visit},
    walk::{self, Walk},
};
use crate::{
    error::{Error, Result, Warning},
    git::Rev,
    model::{Candidate, Conflict, Decision, FileEdit, Goal, Node, PackageId, Plan, Request},
    project::{Answer, Facts, Locate, chains, pins},
};

pub fn resolve(root: &Root, request: &Request, facts: &Facts) -> Plan {
    let left_to_apm = |what: &str, command: &str| {
        let error = Error::new(format!("In an APM project, {what} is left to apm")).hint(format!("Run `{command}`."));
        Plan { errors: vec![error], ..Plan::default() }
    };
    match &request.goal {
        Goal::Add(_) => left_to_apm("adding a package", "apm install PACKAGE"),
        Goal::Prune => left_to_apm("pruning", "apm prune"),
        Goal::Restore(undo) => restore(root, &undo.edits, facts),
        Goal::Install | Goal::Update(_) if root.problems().is_empty() => advance(root, request, facts),
        _ => inspect(root, facts),
    }
}

fn drawn(root: &Root, walk: &Walk<'_>) -> Plan {
    let mut plan = Plan { errors: root.problems(), warnings: walk.warnings.clone(), ..Plan::default() };
    plan.graph.nodes.insert(walk::project(), Node::default());
    plan.graph.nodes.extend(walk.visits.values().map(|visit| (visit.id.clone(), visit.node(root))));
    plan
}

fn inspect(root: &Root, facts: &Facts) -> Plan {
    let mut walk = Walk::pinned(root, facts);
    for visit in walk.visits.values() {
        let winner = visit.winner();
        if let Some(entry) = visit.locked.filter(|entry| visit.git().is_some() && !entry.answers(winner.version())) {
            let (asked, locked) = (winner.dependency.label(), entry.asked().unwrap_or("the default branch"));
            let warning = Warning::new(format!("{} requires {asked}, but the pin was made for {locked}", winner.by));
            walk.warnings.push(warning.at(LOCK, entry.line).hint("Run `prosedeps install`."));
        }
    }
    let mut plan = drawn(root, &walk);
    chains::collect_node_errors(&mut plan);
    plan
}

fn restore(root: &Root, edits: &[FileEdit], facts: &Facts) -> Plan {
    let restored = root.with_edits(edits);
    let mut plan = inspect(&restored, facts);
    let pins_of = |root: &Root| -> pins::Pins {
        root.lock.packages.iter().filter_map(|entry| Some((entry.origin.id(), entry.commit.clone()?))).collect()
    };
    let (before, after) = (pins_of(root), pins_of(&restored));
    for package in before.keys().chain(after.keys()) {
        plan.graph.nodes.entry(package.clone()).or_default().pinned = before.get(package).cloned();
    }
    plan.changes = pins::between(&before, &after);
    plan.edits = edits.iter().filter(|edit| edit.format == walk::project().format).cloned().collect();
    plan
}

fn advance(root: &Root, request: &Request, facts: &Facts) -> Plan {
    let old = Walk::pinned(root, facts);
    let (mut tied, mut warnings) = (BTreeSet::new(), Vec::new());
    loop {
        let chooser = Chooser { root, request, facts, tied: &tied };
        let mut choices = BTreeMap::new();
        let new = Walk::moved(&old, |visit| {
            // Only a plugin's marketplace knows where it should go.
            let Some(origin) = visit.git().filter(|_| visit.locked.is_none_or(|entry| entry.plugin.is_none())) else {
                return Ok(visit.pin());
            };
            let choice = chooser.choose(visit, origin)?;
            Ok(Some(choices.entry(visit.id.clone()).insert_entry(choice).get().taken.clone()))
        });
        let mut plan = drawn(root, &new);
        if old.is_pending || new.is_pending {
            return plan;
        }

        let known = tied.len();
        for visit in new.visits.values().filter(|visit| visit.overruled().next().is_some()) {
            let Some(choice) = choices.get(&visit.id) else { continue };
            match disagreement(visit, choice, &old, facts) {
                Ok(Disagreement::Settled(conflict)) => plan.conflicts.extend(conflict),
                Ok(Disagreement::None) => plan.graph.nodes.entry(visit.id.clone()).or_default().conflict = false,
                Ok(Disagreement::Refused(lines)) => {
                    let is_our_doing =
                        visit.version() != visit.winner().version() && !request.decisions.contains_key(&visit.id);
                    if is_our_doing && tied.insert(visit.id.clone()) {
                        let message =
                            format!("{} keeps its ref: apm refuses two tags or commits for one package", visit.id);
                        warnings.push(Warning::new(message).details(lines));
                    } else {
                        let error =
                            Error::new(format!("apm refuses two tags or commits for {}", visit.id)).details(lines);
                        plan.errors
                            .push(error.hint("Skip the update that brings one of them, or make the refs agree."));
                    }
                }
                Err(unknown) => plan.errors.extend(unknown.error().cloned()),
            }
        }
        if tied.len() > known {
            continue;
        }
        plan.warnings.extend(warnings);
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

enum Disagreement {
    /// The refs differ in name only.
    None,
    /// apm takes one ref and says nothing. Holds a conflict where that is new in this run.
    Settled(Option<Conflict>),
    /// apm fails. Holds a line for each requirer.
    Refused(Vec<String>),
}

fn disagreement(visit: &Visit<'_>, choice: &Choice, old: &Walk<'_>, facts: &Facts) -> Answer<Disagreement> {
    let Some(origin) = visit.git() else { return Ok(Disagreement::None) };
    let before =
        visit.locked.and_then(|entry| old.visits.get(&entry.origin.key())).map_or(&[][..], |visit| &visit.edges);
    let is_new = |edge: &Edge| !before.iter().any(|old| old.by == edge.by && old.version() == edge.version());
    let ref_changes = Some(&choice.taken.version) != visit.pin().as_ref().map(|pin| &pin.version);
    let has_news = visit.edges.iter().any(is_new) || visit.overruled().next().is_some_and(|_| ref_changes);
    if !has_news {
        return Ok(Disagreement::Settled(None));
    }
    let mut wishes = vec![(visit.winner(), choice.taken.clone())];
    for edge in visit.overruled() {
        wishes.push((edge, (*facts.ask(Named(origin.clone(), edge.dependency.version.clone()))?).clone()));
    }
    let mut fixed = Vec::new();
    for (edge, target) in &wishes {
        let is_fixed = match Spec::of(target.version.as_deref()) {
            Spec::Commit(_) => true,
            Spec::Name(_) => facts.ask(Named(origin.clone(), target.version.clone()))?.tag.is_some(),
            _ => false,
        };
        fixed.extend(is_fixed.then_some((edge, target)));
    }
    let via =
        |target: &Target| target.version.as_ref().map_or_else(|| "HEAD".to_owned(), |version| format!("#{version}"));
    if fixed.iter().any(|(_, target)| target.commit != fixed[0].1.commit) {
        return Ok(Disagreement::Refused(
            fixed.iter().map(|(edge, target)| format!("Required by: {} ({})", edge.by.short(), via(target))).collect(),
        ));
    }
    // A decision must not make its own conflict vanish from the review.
    wishes[0].1 = choice.proposed.clone();
    if wishes.iter().all(|(_, target)| target.commit == choice.proposed.commit) {
        return Ok(Disagreement::None);
    }
    let mut candidates = Vec::new();
    for (edge, target) in &wishes {
        let time = facts.ask(Locate(origin.repo.clone(), Rev::Commit(target.commit.clone())))?.time;
        candidates.push(Candidate {
            by: edge.by.clone(),
            via: via(target),
            commit: target.commit.clone(),
            time,
            is_required: true,
        });
    }
    let reason = if visit.winner().by.is_project() { "the project's ref" } else { "apm's choice" };
    Ok(Disagreement::Settled(Some(Conflict {
        package: visit.id.clone(),
        candidates,
        preferred: choice.proposed.commit.clone(),
        reason,
    })))
}

fn record_changes(plan: &mut Plan, new: &Walk<'_>, mut choices: BTreeMap<PackageId, Choice>) {
    for visit in new.visits.values() {
        let Some(Choice { proposed, taken, flags, warning, refusal }) = choices.remove(&visit.id) else { continue };
        plan.warnings.extend(warning);
        plan.errors.extend(refusal);
        if let Some(mut change) = pins::offered(&visit.id, visit.pinned(), Some(&proposed.commit), Some(&taken.commit))
        {
            change.flags = flags;
            plan.changes.push(change);
        }
    }
    plan.changes.sort_by(|a, b| a.package.cmp(&b.package));
}

/// Gives the keys of the entries that nothing requires any more.
fn record_drops(plan: &mut Plan, root: &Root, request: &Request, old: &Walk<'_>, new: &Walk<'_>) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, visit) in
        old.visits.iter().filter(|(key, visit)| visit.locked.is_some() && !new.visits.contains_key(*key))
    {
        keys.push(key.clone());
        let Some(from) = visit.pinned().cloned() else { continue };
        plan.graph
            .nodes
            .insert(visit.id.clone(), Node { commit: None, conflict: false, error: None, ..visit.node(root) });
        plan.changes.push(pins::dropped(&visit.id, &from));
        if request.decisions.get(&visit.id) == Some(&Decision::Skip) {
            let warning =
                Warning::new(format!("{} goes all the same: apm removes a package that nothing requires", visit.id));
            plan.warnings.push(warning.hint(format!("To keep it, add it to {MANIFEST}.")));
        }
    }
    keys
}

fn edits(root: &Root, new: &Walk<'_>, dropped: &[String]) -> Result<Vec<FileEdit>> {
    let (mut pins, mut refs) = (Vec::new(), Vec::new());
    for (key, visit) in &new.visits {
        let Some((origin, target)) = visit.git().zip(visit.target.clone()).filter(|_| visit.target != visit.pin())
        else {
            continue;
        };
        let winner = visit.winner();
        if let Some((old, new)) =
            winner.dependency.version.clone().zip(target.version.clone()).filter(|(old, new)| old != new)
        {
            refs.push((key.clone(), old, new));
        }
        let parent = new.visits.values().find(|parent| parent.id == winner.by);
        let resolved_by = parent.map(|parent| match &parent.winner().dependency.origin {
            Origin::Git(git) => git.spelled.clone(),
            other => format!("_local/{}", other.key().rsplit('/').next().unwrap_or_default()),
        });
        pins.push(Pin {
            origin: origin.clone(),
            target,
            depth: visit.depth,
            resolved_by,
            alias: winner.dependency.alias.clone(),
        });
    }
    let (mut manifest, mut lock) = (root.unchanged(MANIFEST), root.unchanged(LOCK));
    if !refs.is_empty() {
        manifest.after = Some(edit::manifest(manifest.before.as_deref().unwrap_or_default(), &refs)?);
    }
    if !pins.is_empty() || !dropped.is_empty() {
        lock.after = Some(edit::lock(lock.before.as_deref().unwrap_or(edit::EMPTY_LOCK.as_bytes()), &pins, dropped)?);
    }
    Ok(vec![manifest, lock])
}
