//! Requirers that ask for different refs of one package, and what apm makes of that.

use super::choose::Choice;
use super::remote::Named;
use super::visit::{Edge, Visit};
use super::walk::Walk;
use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::{GitOrigin, Spec};
use crate::git::Rev;
use crate::model::{Candidate, Conflict};
use crate::project::{Answer, Facts, Locate, Unknown};

pub enum Disagreement {
    /// The refs differ in name only.
    None,
    /// apm takes one ref and says nothing. Holds a conflict where that is new in this run.
    Settled(Option<Conflict>),
    /// apm fails. Holds a line for each requirer.
    Refused(Vec<String>),
}

/// A requirement, and where its ref leads.
type Wish<'a> = (&'a Edge, PinTarget);

pub fn disagreement(
    visit: &Visit<'_>,
    choice: &Choice,
    old: &Walk<'_>,
    facts: &Facts,
) -> Answer<Disagreement> {
    let Some(origin) = visit.git() else {
        return Ok(Disagreement::None);
    };
    if !has_news(visit, choice, old) {
        return match refusal(visit, origin, choice, facts) {
            Ok(Some(lines)) => Ok(Disagreement::Refused(lines)),
            Err(Unknown::Pending) => Err(Unknown::Pending),
            // What the lock already has needs no remote, so one that is out of reach stops nothing.
            Ok(None) | Err(Unknown::Failed(_)) => Ok(Disagreement::Settled(None)),
        };
    }
    if let Some(lines) = refusal(visit, origin, choice, facts)? {
        return Ok(Disagreement::Refused(lines));
    }

    // A decision must not make its own conflict vanish from the review.
    let mut wishes = vec![(visit.winner(), choice.proposed.clone())];
    for edge in visit.overruled() {
        wishes.push(wish(edge, origin, facts)?);
    }
    if wishes
        .iter()
        .all(|(_, target)| target.commit == choice.proposed.commit)
    {
        return Ok(Disagreement::None);
    }
    let mut candidates = Vec::new();
    for (edge, target) in &wishes {
        let time = facts
            .ask(Locate(
                origin.repo.clone(),
                Rev::Commit(target.commit.clone()),
            ))?
            .time;
        candidates.push(Candidate {
            by: edge.by.clone(),
            via: via(target),
            commit: target.commit.clone(),
            time,
            is_required: true,
        });
    }
    let reason = if visit.winner().by.is_project() {
        "the project's ref"
    } else {
        "apm's choice"
    };
    let preferred = choice.proposed.commit.clone();
    Ok(Disagreement::Settled(Some(Conflict {
        package: visit.id.clone(),
        candidates,
        preferred,
        reason,
    })))
}

/// Whether a requirement, or the ref in use, is new in this run.
fn has_news(visit: &Visit<'_>, choice: &Choice, old: &Walk<'_>) -> bool {
    let Some(before) = visit
        .locked
        .and_then(|entry| old.visits.get(&entry.origin.key()))
    else {
        return true;
    };
    let is_known = |edge: &Edge| {
        before
            .edges
            .iter()
            .any(|old| old.by == edge.by && old.version() == edge.version())
    };
    let keeps_its_ref = visit
        .pin()
        .is_some_and(|pin| pin.version == choice.taken.version);
    !(keeps_its_ref && visit.edges.iter().all(is_known))
}

fn wish<'a>(edge: &'a Edge, origin: &GitOrigin, facts: &Facts) -> Answer<Wish<'a>> {
    let target = facts.ask(Named(origin.clone(), edge.dependency.version.clone()))?;
    Ok((edge, (*target).clone()))
}

/// A line for each requirer of a tag or a commit, if those are not all one commit.
fn refusal(
    visit: &Visit<'_>,
    origin: &GitOrigin,
    choice: &Choice,
    facts: &Facts,
) -> Answer<Option<Vec<String>>> {
    let may_be_fixed = |version| matches!(Spec::of(version), Spec::Commit(_) | Spec::Name(_));
    let others: Vec<_> = visit
        .overruled()
        .filter(|edge| may_be_fixed(edge.version()))
        .collect();
    let mut wishes = Vec::new();
    if may_be_fixed(choice.taken.version.as_deref()) {
        wishes.push((visit.winner(), choice.taken.clone()));
    }
    if wishes.len() + others.len() < 2 {
        return Ok(None);
    }
    for edge in others {
        wishes.push(wish(edge, origin, facts)?);
    }

    let mut fixed = Vec::new();
    for (edge, target) in wishes {
        let is_a_commit = matches!(Spec::of(target.version.as_deref()), Spec::Commit(_));
        if is_a_commit
            || facts
                .ask(Named(origin.clone(), target.version.clone()))?
                .tag
                .is_some()
        {
            fixed.push((edge, target));
        }
    }
    if fixed
        .iter()
        .all(|(_, target)| target.commit.same(&fixed[0].1.commit))
    {
        return Ok(None);
    }
    let line =
        |(edge, target): &Wish<'_>| format!("Required by: {} ({})", edge.by.short(), via(target));
    Ok(Some(fixed.iter().map(line).collect()))
}

fn via(target: &PinTarget) -> String {
    target
        .version
        .as_ref()
        .map_or_else(|| "HEAD".to_owned(), |version| format!("#{version}"))
}
