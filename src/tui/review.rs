//! The review's state: a plan, its rows, and what the user has decided so far.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::picker::Cursor;
use crate::{
    engine::Engine,
    error::{Error, Kind, Result},
    examine::{Reviewer, Row, RowKind},
    model::{Branch, CommitId, Decision, Goal, Graph, PackageId, Plan, Request},
    project::chains,
    sync::Unpoisoned,
    text,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Accepted,
    Skipped,
    Undecided,
}

#[derive(Clone)]
pub struct Decisions {
    pub request: Request,
    /// What was on offer when the user accepted it. If the offer changes, the word no longer holds.
    accepted: BTreeMap<PackageId, Option<CommitId>>,
    /// Accept also the rows that the next plan brings to light.
    accepting_all: bool,
}

impl Decisions {
    pub fn new(goal: Goal) -> Self {
        Self { request: Request::new(goal), accepted: BTreeMap::new(), accepting_all: false }
    }

    fn has_accepted(&self, row: &Row) -> bool {
        self.accepting_all || self.accepted.get(row.package()) == Some(&row.change.proposed)
    }

    pub fn mark(&self, row: &Row) -> Mark {
        match self.request.decisions.get(row.package()) {
            Some(Decision::Skip) => Mark::Skipped,
            None if row.kind() == RowKind::Conflict && !self.has_accepted(row) => Mark::Undecided,
            _ => Mark::Accepted,
        }
    }

    pub fn decide(&mut self, package: &PackageId, decision: Decision) {
        self.accepting_all = false;
        self.accepted.remove(package);
        self.request.decisions.insert(package.clone(), decision);
    }

    fn accept(&mut self, row: &Row) {
        self.request.decisions.remove(row.package());
        self.accepted.insert(row.package().clone(), row.change.proposed.clone());
    }
}

/// One plan with all that the screen shows of it.
pub struct Planned {
    pub engine: Arc<Engine>,
    pub reviewer: Arc<Mutex<Reviewer>>,
    pub decisions: Decisions,
    pub plan: Plan,
    pub rows: Vec<Row>,
    /// The packages that could not be fetched or read. They are listed above the rows.
    pub failures: Vec<(PackageId, Error)>,
    /// The tree, cut down to the rows and the way to them: each package after its connecting lines.
    pub outline: Vec<(String, PackageId)>,
    /// A person must see it before it is written.
    pub needs_review: bool,
}

impl Planned {
    /// Plans, and again for as long as that shows flagged bumps on which nobody has decided: they start
    /// skipped. Runs git.
    pub fn make(
        engine: Arc<Engine>,
        reviewer: Arc<Mutex<Reviewer>>,
        mut decisions: Decisions,
        mut growing: impl FnMut(Graph),
    ) -> Result<Self> {
        let is_update = matches!(decisions.request.goal, Goal::Update(_));
        loop {
            let plan = engine.plan(&decisions.request, &mut growing)?;
            if !decisions.request.reviewed && plan.errors.iter().any(|error| error.kind == Kind::Merged) {
                decisions.request.reviewed = true;
                continue;
            }
            let settling = plan.errors.is_empty() && !plan.conflicts.is_empty();
            let needs_review = decisions.request.reviewed
                || settling
                || (is_update && !(plan.changes.is_empty() && plan.conflicts.is_empty()));
            let rows = reviewer.locked().rows(&engine, &plan, |_| needs_review);
            let unheard = |row: &&Row| {
                row.kind() == RowKind::Bump
                    && !decisions.has_accepted(row)
                    && !decisions.request.decisions.contains_key(row.package())
            };
            let risky: Vec<_> = rows.iter().filter(unheard).filter(|row| !row.flags.is_empty()).collect();
            if !risky.is_empty() {
                risky.iter().for_each(|row| decisions.decide(row.package(), Decision::Skip));
                continue;
            }
            if std::mem::take(&mut decisions.accepting_all) {
                decisions.accepted.extend(rows.iter().map(|row| (row.package().clone(), row.change.proposed.clone())));
            }
            decisions.request.reviewed = needs_review;
            let failures = plan
                .graph
                .nodes
                .iter()
                .filter_map(|(id, node)| {
                    Some((id.clone(), node.error.clone()?.details(chains::origin(&plan.graph, id))))
                })
                .collect();
            return Ok(Self {
                outline: outline(&plan.graph, &rows),
                engine,
                reviewer,
                decisions,
                plan,
                rows,
                failures,
                needs_review,
            });
        }
    }
}

fn outline(graph: &Graph, rows: &[Row]) -> Vec<(String, PackageId)> {
    let wanted = graph.ancestors(rows.iter().map(Row::package));
    let nodes = graph.nodes.iter().filter(|(id, _)| wanted.contains(id)).map(|(id, node)| (id.clone(), node.clone()));
    let outline = Graph { nodes: nodes.collect() }.outline(false);
    Branch::rows(&outline).into_iter().map(|(lead, _, branch)| (lead, branch.package.clone())).collect()
}

pub enum Entry<'a> {
    Failure(&'a PackageId, &'a Error),
    Row(&'a Row),
}

impl Entry<'_> {
    pub fn package(&self) -> &PackageId {
        match self {
            Self::Failure(package, _) => package,
            Self::Row(row) => row.package(),
        }
    }
}

pub struct Review {
    pub planned: Arc<Planned>,
    /// Ahead of `planned` while a plan is being made.
    pub decisions: Decisions,
    pub cursor: Cursor,
    /// Why the last write failed.
    pub refusal: Option<Error>,
}

impl Review {
    pub fn new(planned: Arc<Planned>) -> Self {
        Self { decisions: planned.decisions.clone(), planned, cursor: Cursor::default(), refusal: None }
    }

    /// Takes a newer plan, with the cursor on the same package.
    pub fn replace(&mut self, planned: Arc<Planned>) {
        let before = self.selected().map(|entry| entry.package().clone());
        (self.decisions, self.planned, self.refusal) = (planned.decisions.clone(), planned, None);
        let same =
            (0..self.len()).find(|at| self.entry(*at).is_some_and(|entry| Some(entry.package()) == before.as_ref()));
        self.cursor.at = same.unwrap_or(self.cursor.at);
        self.cursor.step(0, self.len());
    }

    pub fn len(&self) -> usize {
        self.planned.failures.len() + self.planned.rows.len()
    }

    pub fn entry(&self, at: usize) -> Option<Entry<'_>> {
        match self.planned.failures.get(at) {
            Some((package, error)) => Some(Entry::Failure(package, error)),
            None => self.planned.rows.get(at - self.planned.failures.len()).map(Entry::Row),
        }
    }

    pub fn selected(&self) -> Option<Entry<'_>> {
        self.entry(self.cursor.at)
    }

    pub fn row(&self) -> Option<&Row> {
        self.planned.rows.get(self.cursor.at.checked_sub(self.planned.failures.len())?)
    }

    pub fn count(&self, mark: Mark) -> usize {
        self.planned.rows.iter().filter(|row| self.decisions.mark(row) == mark).count()
    }

    /// Accepts or skips the row under the cursor. Gives what there is to say about that, or why not.
    pub fn toggle(&mut self) -> Result<String, String> {
        let planned = self.planned.clone();
        if let Some((package, _)) = planned.failures.get(self.cursor.at) {
            if planned.plan.graph.nodes.get(package).is_none_or(|node| node.pinned.is_none()) {
                return Err(format!("{} has no pin to stay on; skip the bump that brings it", package.short()));
            }
            self.decisions.decide(package, Decision::Skip);
            return Ok(format!("{} stays on its pin", package.short()));
        }
        let row = self.row().cloned().ok_or("There is nothing to decide")?;
        match (self.decisions.mark(&row), row.kind()) {
            (Mark::Skipped | Mark::Undecided, _) => self.decisions.accept(&row),
            (_, RowKind::Add) if row.brought_by.is_empty() => {
                return Err(format!(
                    "Your sources need {}; remove the reference to leave it out",
                    row.package().short()
                ));
            }
            (_, RowKind::Add) => {
                row.brought_by.iter().for_each(|bump| self.decisions.decide(bump, Decision::Skip));
                return Ok(format!(
                    "Skipped {}, which would bring it",
                    row.brought_by.iter().map(PackageId::short).collect::<Vec<_>>().join(" and ")
                ));
            }
            (_, RowKind::Conflict) if row.change.from.is_none() => {
                self.decisions.accepted.remove(row.package());
                self.decisions.request.decisions.remove(row.package());
            }
            _ => self.decisions.decide(row.package(), Decision::Skip),
        }
        Ok(String::new())
    }

    pub fn accept_all(&mut self) {
        for row in &self.planned.rows {
            if self.decisions.mark(row) == Mark::Skipped {
                self.decisions.accept(row);
            }
        }
        self.decisions.accepting_all = true;
    }

    /// Forgets that failures were skipped, so that they are tried again.
    pub fn retry(&mut self) {
        self.decisions
            .request
            .decisions
            .retain(|package, _| self.planned.rows.iter().any(|row| row.package() == package));
    }

    pub fn cannot_write(&self) -> Option<String> {
        match (self.count(Mark::Undecided), self.planned.plan.errors.first()) {
            (_, Some(error)) => Some(format!("Cannot write: {}", error.message)),
            (0, None) => None,
            (open, None) => {
                Some(format!("Not written: {} undecided. Space accepts, c chooses", text::count(open, "conflict")))
            }
        }
    }
}
