//! The review's state: a plan, its list of entries, and what the user has decided so far.

mod entries;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::entries::ReviewEntry;
use super::cursor::Cursor;
use super::groups::{Group, Likeness};
use super::plan_view::PlanView;
use crate::engine;
use crate::engine::{Approver, Decisions, Mark, Question, Row};
use crate::install::MergeDraft;
use crate::model::{CommitId, Decision, PackageId};
use crate::util::error::Error;

/// What a key does to the selected row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowAction {
    Accept,
    Skip,
    Toggle,
}

/// A row's package, and the commit that it leads to.
type Destination = (PackageId, Option<CommitId>);

fn destination(row: &Row) -> Destination {
    (row.package().clone(), row.change.target().cloned())
}

pub struct ReviewScreen {
    pub plan_view: Arc<PlanView>,
    /// Newer than `planned` while a plan is being made. `None` for changes that are only to be
    /// read.
    pub decisions: Option<Decisions>,
    /// The header of changes that are only to be read.
    pub title: String,
    /// Leaving would lose something that the user has decided.
    pub has_decided: bool,
    /// The entries that match the filter.
    pub entries: Vec<ReviewEntry>,
    pub query: String,
    pub cursor: Cursor,
    /// The groups whose rows are listed.
    unfolded: BTreeSet<Likeness>,
    /// The rows whose diff has been opened.
    viewed: BTreeSet<Destination>,
    /// The merges that the user has worked on in the editor.
    drafts: BTreeMap<Destination, Vec<MergeDraft>>,
    /// Why the last plan or write failed.
    pub error: Option<Error>,
}

impl ReviewScreen {
    pub fn new(plan_view: Arc<PlanView>, decisions: Option<Decisions>) -> Self {
        let mut review = Self {
            plan_view,
            decisions,
            title: String::new(),
            has_decided: false,
            entries: Vec::new(),
            query: String::new(),
            cursor: Cursor::default(),
            unfolded: BTreeSet::new(),
            viewed: BTreeSet::new(),
            drafts: BTreeMap::new(),
            error: None,
        };
        review.list(None);
        if review.plan_view.failures.is_empty() {
            review.go_to_undecided();
        }
        review
    }

    /// Takes a newer plan, with the cursor on the same package or group.
    pub fn replace(&mut self, plan_view: Arc<PlanView>, decisions: Decisions) {
        let before = self.subject();
        self.plan_view = plan_view;
        self.decisions = Some(decisions);
        self.error = None;
        self.list(before);
    }

    pub fn row(&self) -> Option<&Row> {
        self.plan_view.rows().get(self.row_index()?)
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
        self.plan_view
            .rows()
            .iter()
            .filter(|row| self.mark(row) == Some(mark))
            .count()
    }

    pub fn note_viewed(&mut self) {
        for at in self.selected_rows() {
            self.viewed.insert(destination(&self.plan_view.rows()[at]));
        }
    }

    pub fn was_viewed(&self, row: &Row) -> bool {
        self.viewed.contains(&destination(row))
    }

    pub fn keep_drafts(&mut self, row: &Row, drafts: Vec<MergeDraft>) {
        self.has_decided = true;
        self.drafts.insert(destination(row), drafts);
    }

    pub fn edited_drafts(&self, row: &Row) -> Option<&[MergeDraft]> {
        self.drafts.get(&destination(row)).map(Vec::as_slice)
    }

    pub fn question(&self, row: &Row) -> Option<Question> {
        self.decisions.as_ref()?.question(row)
    }

    /// The commit that the row takes. After a key, this is known before the new plan is.
    pub fn marked_commit<'a>(&'a self, row: &'a Row) -> Option<&'a CommitId> {
        let decisions = self.decisions.as_ref();
        let chosen = decisions.and_then(|decisions| decisions.chosen_commit(row.package()));
        chosen.or(row.change.to.as_ref())
    }

    /// The decisions, for changing them. From now on, leaving the review asks for confirmation.
    pub fn deciding(&mut self) -> Result<&mut Decisions, String> {
        self.has_decided = true;
        self.decisions
            .as_mut()
            .ok_or_else(|| "There is nothing to decide".into())
    }

    /// Accepts or skips the selected entry. Returns a message if the effect is not obvious from the
    /// list.
    pub fn decide(&mut self, action: RowAction) -> Result<Option<String>, String> {
        let plan_view = self.plan_view.clone();
        let row = match self.selected().ok_or("There is nothing to decide")? {
            ReviewEntry::Row(at) => &plan_view.rows()[at],
            ReviewEntry::Failure(at) => {
                return self.leave_on_pin(&plan_view.failures[at].package).map(Some);
            }
            ReviewEntry::Group(at) => {
                self.decide_group(&plan_view.groups[at], action)?;
                return Ok(None);
            }
        };
        let decisions = self.deciding()?;
        let skipped_instead = match action {
            RowAction::Accept => {
                decisions.accept(row);
                return Ok(None);
            }
            RowAction::Skip => decisions.skip(row),
            RowAction::Toggle => decisions.toggle(row),
        };
        let skipped_instead = skipped_instead.map_err(|error| error.message)?;
        if skipped_instead.is_empty() {
            return Ok(None);
        }
        let names: Vec<_> = skipped_instead.iter().map(PackageId::short).collect();
        Ok(Some(format!(
            "Skipped {}, which would add this package",
            names.join(" and ")
        )))
    }

    /// A toggle skips the rows if all are accepted, and otherwise accepts them.
    fn decide_group(&mut self, group: &Group, action: RowAction) -> Result<(), String> {
        let plan_view = self.plan_view.clone();
        let rows: Vec<_> = group.rows.iter().map(|at| &plan_view.rows()[*at]).collect();
        let decisions = self.deciding()?;
        let accepts = match action {
            RowAction::Accept => true,
            RowAction::Skip => false,
            RowAction::Toggle => rows.iter().any(|row| decisions.mark(row) != Mark::Accepted),
        };
        for row in rows {
            if accepts {
                decisions.accept(row);
            } else {
                decisions.decide(row.package(), Decision::Skip);
            }
        }
        Ok(())
    }

    fn leave_on_pin(&mut self, package: &PackageId) -> Result<String, String> {
        let name = package.short();
        let node = self.plan_view.plan().graph.nodes.get(package);
        // A skill is in the lockfile even if its repo, and so its commit, cannot be found.
        let is_a_skill = package.group().is_some();
        if !is_a_skill && !node.is_some_and(|node| node.is_locked()) {
            return Err(format!(
                "{name} is new. To leave it out, skip the update that adds it"
            ));
        }
        self.deciding()?.decide(package, Decision::Skip);
        Ok(format!("{name} keeps its current pin"))
    }

    /// Accepts the rows that are listed.
    pub fn accept_all(&mut self) -> Result<(), String> {
        let plan_view = self.plan_view.clone();
        let rows = self.listed_rows(&plan_view);
        if self.query.is_empty() {
            self.deciding()?.accept_all(rows);
            return Ok(());
        }
        let decisions = self.deciding()?;
        for row in rows {
            decisions.accept(row);
        }
        Ok(())
    }

    /// Skips the listed rows that move a pin or offer a package. Other additions and removals
    /// follow from those.
    pub fn skip_all(&mut self) -> Result<(), String> {
        let plan_view = self.plan_view.clone();
        let rows = self.listed_rows(&plan_view);
        let decisions = self.deciding()?;
        for row in rows {
            let moves_a_pin = !row.change.is_new() && row.change.proposed.is_some();
            if moves_a_pin || row.is_an_offered_addition() {
                decisions.decide(row.package(), Decision::Skip);
            }
        }
        Ok(())
    }

    /// Forgets that failed packages were skipped, so that they are tried again.
    pub fn retry(&mut self) {
        let Some(decisions) = &mut self.decisions else {
            return;
        };
        for (package, decision) in decisions.request().decisions.clone() {
            let has_row = self.plan_view.examined.row(&package).is_some();
            if decision == Decision::Skip && !has_row {
                decisions.forget(&package);
            }
        }
    }

    /// The decisions, if the gate lets them be written. The error is for the status line.
    pub fn decisions_to_write(&self) -> Result<Decisions, String> {
        let decisions = self.decisions.as_ref().ok_or("There is nothing to write")?;
        let Err(refusals) = engine::approve(&self.plan_view.examined, Approver::Person(decisions))
        else {
            return Ok(decisions.clone());
        };
        let refusal = &refusals[0];
        if !self.plan_view.plan().errors.is_empty() {
            return Err(format!("Cannot write: {refusal}"));
        }
        let next_step = match self.row().and_then(|row| self.question(row)) {
            Some(Question::Candidate) => "Press space to choose ●, or ← → to move it",
            Some(Question::Flags) => "It is flagged: press space to accept that",
            Some(Question::Edits) => "Your edits collide: see the keys above",
            Some(Question::Refused) | None => "",
        };
        Err(format!("Not written: {refusal}. {next_step}"))
    }
}
