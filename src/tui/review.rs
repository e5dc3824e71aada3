//! The review's state: a plan, its rows, and what the user has decided so far.

use std::sync::{Arc, Mutex};

use super::picker::Cursor;
use crate::{
    engine::{self, Approver, Decisions, Engine, Examined, Examiner, Mark, Row},
    error::{Error, Result},
    model::{Branch, Decision, Graph, PackageId, Plan},
    project::chains,
    sync::Unpoisoned,
};

/// One plan with all that the screen shows of it.
pub struct Planned {
    pub engine: Arc<Engine>,
    pub examiner: Arc<Mutex<Examiner>>,
    pub decisions: Decisions,
    pub examined: Arc<Examined>,
    /// The packages that could not be fetched or read. They are listed above the rows.
    pub failures: Vec<(PackageId, Error)>,
    /// The tree, cut down to the rows and the way to them: each package after its connecting lines.
    pub outline: Vec<(String, PackageId)>,
}

impl Planned {
    /// Runs git.
    pub fn make(
        engine: Arc<Engine>,
        examiner: Arc<Mutex<Examiner>>,
        mut decisions: Decisions,
        growing: impl FnMut(Graph),
    ) -> Result<Self> {
        let examined = Arc::new(decisions.examine(&engine, &mut examiner.locked(), growing)?);
        let graph = &examined.plan().graph;
        let mut failures = Vec::new();
        for (id, node) in &graph.nodes {
            failures.extend(node.error.clone().map(|error| (id.clone(), error.details(chains::origin(graph, id)))));
        }
        let outline = outline(graph, examined.rows());
        Ok(Self { engine, examiner, decisions, examined, failures, outline })
    }

    pub fn plan(&self) -> &Plan {
        self.examined.plan()
    }

    pub fn rows(&self) -> &[Row] {
        self.examined.rows()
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
        self.planned.failures.len() + self.planned.rows().len()
    }

    pub fn entry(&self, at: usize) -> Option<Entry<'_>> {
        match self.planned.failures.get(at) {
            Some((package, error)) => Some(Entry::Failure(package, error)),
            None => self.planned.rows().get(at - self.planned.failures.len()).map(Entry::Row),
        }
    }

    pub fn selected(&self) -> Option<Entry<'_>> {
        self.entry(self.cursor.at)
    }

    pub fn row(&self) -> Option<&Row> {
        self.planned.rows().get(self.cursor.at.checked_sub(self.planned.failures.len())?)
    }

    pub fn count(&self, mark: Mark) -> usize {
        self.planned.rows().iter().filter(|row| self.decisions.mark(row) == mark).count()
    }

    /// Accepts or skips the row under the cursor. Gives what there is to say about that, or why not.
    pub fn toggle(&mut self) -> Result<String, String> {
        let planned = self.planned.clone();
        if let Some((package, _)) = planned.failures.get(self.cursor.at) {
            if planned.plan().graph.nodes.get(package).is_none_or(|node| node.pinned.is_none()) {
                return Err(format!("{} has no pin to stay on; skip the bump that brings it", package.short()));
            }
            self.decisions.decide(package, Decision::Skip);
            return Ok(format!("{} stays on its pin", package.short()));
        }
        let row = self.row().cloned().ok_or("There is nothing to decide")?;
        let skipped = self.decisions.toggle(&row).map_err(|error| error.message)?;
        if skipped.is_empty() {
            return Ok(String::new());
        }
        let names: Vec<_> = skipped.iter().map(PackageId::short).collect();
        Ok(format!("Skipped {}, which would bring it", names.join(" and ")))
    }

    pub fn accept_all(&mut self) {
        self.decisions.accept_all(self.planned.rows());
    }

    /// Forgets that failures were skipped, so that they are tried again.
    pub fn retry(&mut self) {
        let decided: Vec<_> = self.decisions.request().decisions.keys().cloned().collect();
        for package in decided.iter().filter(|package| self.planned.examined.row(package).is_none()) {
            self.decisions.forget(package);
        }
    }

    pub fn cannot_write(&self) -> Option<String> {
        let refusal = engine::approve(&self.planned.examined, Approver::Person(&self.decisions)).err()?.swap_remove(0);
        Some(match self.planned.plan().errors.is_empty() {
            true => format!("Not written: {refusal}. Space accepts, c chooses"),
            false => format!("Cannot write: {refusal}"),
        })
    }
}
