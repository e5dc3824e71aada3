//! The review's state: a plan, the rows that are listed, and what the user has decided so far.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cursor::Cursor;
use super::pager::Direction;
use super::planned::Planned;
use crate::engine;
use crate::engine::{Approver, Decisions, Mark, Row};
use crate::model::{CommitId, Decision, PackageId};
use crate::util::error::Error;

/// A line of the list, as an index into the plan's failures or rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Failure(usize),
    Row(usize),
}

pub struct Review {
    pub planned: Arc<Planned>,
    /// Ahead of `planned` while a plan is being made. `None` where there is nothing to decide.
    pub decisions: Option<Decisions>,
    /// Says what is shown where there is nothing to decide.
    pub title: String,
    /// Leaving would lose something that the user has decided.
    pub has_decided: bool,
    /// Those that the filter leaves.
    pub entries: Vec<Entry>,
    pub query: String,
    pub cursor: Cursor,
    /// The rows whose diff has been opened, with the commit that it led to.
    viewed: BTreeSet<(PackageId, Option<CommitId>)>,
    /// Why the last write failed.
    pub refusal: Option<Error>,
}

impl Review {
    pub fn new(planned: Arc<Planned>, decisions: Option<Decisions>) -> Self {
        let mut review = Self {
            planned,
            decisions,
            title: String::new(),
            has_decided: false,
            entries: Vec::new(),
            query: String::new(),
            cursor: Cursor::default(),
            viewed: BTreeSet::new(),
            refusal: None,
        };
        review.list(None);
        review
    }

    /// Takes a newer plan, with the cursor on the same package.
    pub fn replace(&mut self, planned: Arc<Planned>, decisions: Decisions) {
        let before = self.package().cloned();
        self.planned = planned;
        self.decisions = Some(decisions);
        self.refusal = None;
        self.list(before.as_ref());
    }

    /// Puts the cursor on the first match; with no query, leaves it on its package.
    pub fn filter(&mut self, query: String) {
        let stays_on = self.package().cloned().filter(|_| query.is_empty());
        self.query = query;
        self.cursor.at = 0;
        self.list(stays_on.as_ref());
    }

    pub fn list(&mut self, cursor_on: Option<&PackageId>) {
        let query = self.query.to_lowercase();
        let failures = (0..self.planned.failures.len()).map(Entry::Failure);
        let all = failures.chain((0..self.planned.rows().len()).map(Entry::Row));
        self.entries = all
            .filter(|entry| {
                self.package_of(*entry)
                    .to_string()
                    .to_lowercase()
                    .contains(&query)
            })
            .collect();
        let same = self
            .entries
            .iter()
            .position(|entry| Some(self.package_of(*entry)) == cursor_on);
        self.cursor.at = same.unwrap_or(self.cursor.at);
        self.cursor.step(0, self.entries.len());
    }

    fn package_of(&self, entry: Entry) -> &PackageId {
        match entry {
            Entry::Failure(at) => &self.planned.failures[at].0,
            Entry::Row(at) => self.planned.rows()[at].package(),
        }
    }

    pub fn selected(&self) -> Option<Entry> {
        self.entries.get(self.cursor.at).copied()
    }

    pub fn package(&self) -> Option<&PackageId> {
        Some(self.package_of(self.selected()?))
    }

    /// The index of the row under the cursor.
    pub fn row_index(&self) -> Option<usize> {
        match self.selected()? {
            Entry::Row(at) => Some(at),
            Entry::Failure(_) => None,
        }
    }

    pub fn row(&self) -> Option<&Row> {
        self.planned.rows().get(self.row_index()?)
    }

    pub fn mark(&self, row: &Row) -> Option<Mark> {
        self.decisions.as_ref().map(|decisions| decisions.mark(row))
    }

    pub fn is_held(&self, row: &Row) -> bool {
        self.decisions
            .as_ref()
            .is_some_and(|decisions| decisions.request().holds.contains(row.package()))
    }

    pub fn count(&self, mark: Mark) -> usize {
        self.planned
            .rows()
            .iter()
            .filter(|row| self.mark(row) == Some(mark))
            .count()
    }

    pub fn note_viewed(&mut self) {
        let viewed = self
            .row()
            .map(|row| (row.package().clone(), row.change.target().cloned()));
        self.viewed.extend(viewed);
    }

    pub fn was_viewed(&self, row: &Row) -> bool {
        self.viewed
            .contains(&(row.package().clone(), row.change.target().cloned()))
    }

    /// Moves to the next entry that has failed, is flagged or is undecided, round the end. False if there is none.
    pub fn go_to_open(&mut self, direction: Direction) -> bool {
        let count = self.entries.len();
        let is_open = |at: &usize| match self.entries[*at] {
            Entry::Failure(_) => true,
            Entry::Row(at) => {
                let row = &self.planned.rows()[at];
                !row.flags.is_empty() || self.mark(row) == Some(Mark::Undecided)
            }
        };
        let place = |step: usize| match direction {
            Direction::Forward => (self.cursor.at + step) % count,
            Direction::Back => (self.cursor.at + count - step) % count,
        };
        let found = (1..=count).map(place).find(is_open);
        found.inspect(|at| self.cursor.at = *at).is_some()
    }

    /// The decisions, in order to change them.
    pub fn deciding(&mut self) -> Result<&mut Decisions, String> {
        self.has_decided = true;
        self.decisions
            .as_mut()
            .ok_or_else(|| "There is nothing to decide".into())
    }

    /// Gives the entry under the cursor that mark; with `None`, the one it does not have. Says what came of it.
    pub fn decide(&mut self, mark: Option<Mark>) -> Result<Option<String>, String> {
        let planned = self.planned.clone();
        let row = match self.selected().ok_or("There is nothing to decide")? {
            Entry::Row(at) => &planned.rows()[at],
            Entry::Failure(at) => return self.leave_on_pin(&planned.failures[at].0).map(Some),
        };
        let decisions = self.deciding()?;
        let skipped_instead = match mark {
            Some(Mark::Accepted) => {
                decisions.accept(row);
                Ok(Vec::new())
            }
            Some(Mark::Skipped | Mark::Undecided) => decisions.skip(row),
            None => decisions.toggle(row),
        };
        let names: Vec<_> = skipped_instead
            .map_err(|error| error.message)?
            .iter()
            .map(PackageId::short)
            .collect();
        Ok((!names.is_empty())
            .then(|| format!("Skipped {}, which would bring it", names.join(" and "))))
    }

    fn leave_on_pin(&mut self, package: &PackageId) -> Result<String, String> {
        if self
            .planned
            .plan()
            .graph
            .nodes
            .get(package)
            .is_none_or(|node| !node.is_locked())
        {
            return Err(format!(
                "{} has no pin to stay on; skip the bump that brings it",
                package.short()
            ));
        }
        self.deciding()?.decide(package, Decision::Skip);
        Ok(format!("{} stays on its pin", package.short()))
    }

    /// Gives every row that is listed that mark, as far as it can have it.
    pub fn decide_all(&mut self, mark: Mark) -> Result<(), String> {
        let planned = self.planned.clone();
        let row_of = |entry: &Entry| match entry {
            Entry::Row(at) => Some(&planned.rows()[*at]),
            Entry::Failure(_) => None,
        };
        let rows: Vec<_> = self.entries.iter().filter_map(row_of).collect();
        let is_filtered = !self.query.is_empty();
        let decisions = self.deciding()?;
        match mark {
            Mark::Accepted if is_filtered => rows.iter().for_each(|row| decisions.accept(row)),
            Mark::Accepted => decisions.accept_all(rows),
            Mark::Skipped | Mark::Undecided => {
                let pinned = rows
                    .iter()
                    .filter(|row| !row.change.is_new() && row.change.proposed.is_some());
                pinned.for_each(|row| decisions.decide(row.package(), Decision::Skip));
            }
        }
        Ok(())
    }

    /// Forgets that failures were skipped, so that they are tried again.
    pub fn retry(&mut self) {
        let Some(decisions) = &mut self.decisions else {
            return;
        };
        let skipped = decisions
            .request()
            .decisions
            .iter()
            .filter(|(_, decision)| **decision == Decision::Skip);
        let without_a_row: Vec<_> = skipped
            .map(|(package, _)| package.clone())
            .filter(|package| self.planned.examined.row(package).is_none())
            .collect();
        without_a_row
            .iter()
            .for_each(|package| decisions.forget(package));
    }

    pub fn cannot_write(&self) -> Option<String> {
        let Some(decisions) = &self.decisions else {
            return Some("There is nothing to write".into());
        };
        let refusal = engine::approve(&self.planned.examined, Approver::Person(decisions))
            .err()?
            .swap_remove(0);
        Some(match self.planned.plan().errors.is_empty() {
            true => format!("Not written: {refusal}. Space accepts, c chooses"),
            false => format!("Cannot write: {refusal}"),
        })
    }
}
