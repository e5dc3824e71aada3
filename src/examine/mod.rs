//! The facts about a plan that a person needs in order to decide on it. The screen, `diff`, `--summary` and
//! `--json` all show these.

pub mod conflict;
pub mod diff;
pub mod hidden;
mod report;
pub mod summary;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

pub use report::{FileReport, Report, Subject};
use serde::Serialize;

use crate::{
    engine::Engine,
    model::{Change, CommitId, Conflict, Flag, FlagKind, PackageId, Plan},
    sync::map_in_parallel,
    text,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RowKind {
    Conflict,
    Bump,
    Add,
    Drop,
}

/// One thing to decide.
#[derive(Debug, Clone)]
pub struct Row {
    pub change: Change,
    pub conflict: Option<Conflict>,
    pub report: Arc<Report>,
    pub flags: Vec<Flag>,
    /// For a new package, the bumps without which it would not come.
    pub brought_by: Vec<PackageId>,
}

impl Row {
    pub fn package(&self) -> &PackageId {
        &self.change.package
    }

    pub fn kind(&self) -> RowKind {
        match (&self.conflict, &self.change.from, self.change.target()) {
            (Some(_), ..) => RowKind::Conflict,
            (_, None, _) => RowKind::Add,
            (.., None) => RowKind::Drop,
            _ => RowKind::Bump,
        }
    }
}

/// Makes rows from plans, and remembers what it has examined, so that planning again is quick.
#[derive(Default)]
pub struct Reviewer {
    min_age: Option<Duration>,
    reports: HashMap<Subject, Arc<Report>>,
    /// What a bump brings can be seen only while it is accepted.
    brings: HashMap<(PackageId, Option<CommitId>), BTreeSet<PackageId>>,
}

impl Reviewer {
    pub fn new(min_age: Option<Duration>) -> Self {
        Self { min_age, ..Self::default() }
    }

    /// Conflicts first, then bumps, adds and drops. Changes for which `wanted` is false are left out.
    pub fn rows(&mut self, engine: &Arc<Engine>, plan: &Plan, wanted: impl Fn(&Change) -> bool) -> Vec<Row> {
        let staying =
            plan.conflicts.iter().filter(|conflict| plan.change(&conflict.package).is_none()).map(|conflict| {
                let pin = plan.graph.nodes.get(&conflict.package).and_then(|node| node.commit.clone());
                Change {
                    package: conflict.package.clone(),
                    from: pin.clone(),
                    proposed: pin.clone(),
                    to: pin,
                    flags: Vec::new(),
                }
            });
        let changes: Vec<_> = plan.changes.iter().cloned().chain(staying).filter(wanted).collect();
        let subjects: Vec<_> = changes
            .iter()
            .map(|change| Subject::new(&plan.graph, &change.package, change.from.as_ref(), change.target()))
            .collect();
        if subjects.is_empty() {
            return Vec::new();
        }
        let unseen: Vec<_> = subjects.iter().filter(|subject| !self.reports.contains_key(subject)).collect();
        let jobs = engine.store().settings().jobs;
        let reports = map_in_parallel(&unseen, jobs, |subject| Report::of(engine, &plan.graph, subject));
        let mut failed = HashMap::new();
        for (subject, report) in unseen.into_iter().cloned().zip(reports) {
            match report {
                Ok(report) => _ = self.reports.insert(subject, Arc::new(report)),
                Err(error) => _ = failed.insert(subject, error.message),
            }
        }

        let mut rows = Vec::new();
        for (change, subject) in changes.into_iter().zip(subjects) {
            let brought_by = bringers(plan, &change);
            for bump in brought_by.iter().filter_map(|bump| plan.change(bump)) {
                self.brings.entry((bump.package.clone(), bump.to.clone())).or_default().insert(change.package.clone());
            }
            let why = failed.remove(&subject).unwrap_or_else(|| "an internal error".into());
            let report =
                self.reports.get(&subject).cloned().unwrap_or_else(|| Arc::new(Report::unreadable(subject, &why)));
            rows.push(Row {
                conflict: plan.conflict(&change.package).cloned(),
                change,
                report,
                flags: Vec::new(),
                brought_by,
            });
        }
        for row in &mut rows {
            row.flags = self.flags(row);
        }
        rows.sort_by(|a, b| (a.kind(), a.package()).cmp(&(b.kind(), b.package())));
        rows
    }

    fn flags(&self, row: &Row) -> Vec<Flag> {
        let mut flags = [&row.change.flags[..], &row.report.flags].concat();
        let brought = self.brings.get(&(row.package().clone(), row.change.target().cloned())).into_iter().flatten();
        flags.extend(brought.map(|new| Flag::new(FlagKind::NewDependency, format!("Brings a new dependency: {new}"))));
        if let Some((tip, least)) =
            row.report.tip.as_ref().zip(self.min_age).filter(|_| row.change.from.as_ref() != row.change.target())
            && text::now().saturating_sub(tip.time) < least.as_secs().try_into().unwrap_or(i64::MAX)
        {
            let message = format!(
                "Committed on {}, so younger than --min-age {}",
                text::date(tip.time),
                humantime::format_duration(least)
            );
            flags.push(Flag::new(FlagKind::TooYoung, message));
        }
        flags.sort();
        flags
    }
}

/// Follows a new package's requirers, through other new ones, up to the pins that moved.
fn bringers(plan: &Plan, change: &Change) -> Vec<PackageId> {
    if change.from.is_some() || plan.graph.parents(&change.package).iter().any(|parent| parent.is_project()) {
        return Vec::new();
    }
    let (mut bumps, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), plan.graph.parents(&change.package));
    while let Some(id) = open.pop() {
        match plan.change(id).filter(|_| seen.insert(id)) {
            Some(Change { from: None, .. }) => open.extend(plan.graph.parents(id)),
            Some(bump) if !bump.is_skipped() => _ = bumps.insert(id.clone()),
            _ => {}
        }
    }
    bumps.into_iter().collect()
}
