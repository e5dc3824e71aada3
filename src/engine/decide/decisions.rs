//! The user's decisions in a review, and the defaults for the rows without one.

use std::collections::BTreeMap;

use super::skips::Skip;
use crate::engine::Engine;
use crate::engine::plan::examiner::{Examined, Examiner};
use crate::engine::plan::row::{Row, RowKind};
use crate::model::{CommitId, Decision, Flag, FlagKind, Goal, Graph, PackageId, Request};
use crate::util::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Accepted,
    Skipped,
    /// Nothing can be written until the row is accepted or skipped.
    Undecided,
}

/// What a row showed when it was accepted. A different commit or a new flag cancels the acceptance.
#[derive(Debug, Clone, PartialEq, Eq)]
struct AcceptedRow {
    commit: Option<CommitId>,
    flags: Vec<Flag>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decisions {
    request: Request,
    accepted: BTreeMap<PackageId, AcceptedRow>,
    /// The commit that was chosen for each row that is now skipped. Accepting the row restores it.
    chosen: BTreeMap<PackageId, Decision>,
    /// Also accept the rows that first appear in the next plan, unless they are flagged.
    accepting_all: bool,
}

impl Decisions {
    pub fn new(request: Request) -> Self {
        let request = Request {
            reviewed: true,
            ..request
        };
        Self {
            request,
            accepted: BTreeMap::new(),
            chosen: BTreeMap::new(),
            accepting_all: false,
        }
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn mark(&self, row: &Row) -> Mark {
        let has_chosen = self.has_chosen_a_commit(row.package());
        let chose_the_pin = has_chosen && row.change.is_skipped();
        if self.request.skips(row.package()) || (chose_the_pin && row.kind() == RowKind::Bump) {
            return Mark::Skipped;
        }
        if self.has_accepted(row) {
            return Mark::Accepted;
        }
        let needs_a_look = if has_chosen {
            // A user who picks an older commit expects a downgrade, but no other flag.
            !chose_the_pin && !has_only_downgrade_flags(row)
        } else {
            let is_open_conflict = row.kind() == RowKind::Conflict && !self.accepting_all;
            is_open_conflict || !row.flags.is_empty()
        };
        if needs_a_look {
            Mark::Undecided
        } else {
            Mark::Accepted
        }
    }

    fn has_chosen_a_commit(&self, package: &PackageId) -> bool {
        let decision = self.request.decisions.get(package);
        matches!(decision, Some(Decision::Take { .. }))
    }

    fn has_accepted(&self, row: &Row) -> bool {
        self.accepted.get(row.package()).is_some_and(|seen| {
            seen.commit.as_ref() == row.change.target()
                && row.flags.iter().all(|flag| seen.flags.contains(flag))
        })
    }

    pub fn decide(&mut self, package: &PackageId, decision: Decision) {
        self.accepting_all = false;
        self.accepted.remove(package);
        self.request.skipped_automatically.remove(package);
        let is_a_skip = decision == Decision::Skip;
        let earlier = self.request.decisions.insert(package.clone(), decision);
        if !is_a_skip {
            self.request.holds.remove(package);
            self.chosen.remove(package);
        } else if let Some(choice @ Decision::Take { .. }) = earlier {
            self.chosen.insert(package.clone(), choice);
        }
    }

    /// Skips the row, and holds its package in the same write.
    pub fn hold(&mut self, package: &PackageId) {
        self.decide(package, Decision::Skip);
        self.request.holds.insert(package.clone());
    }

    pub fn accept(&mut self, row: &Row) {
        let package = row.package();
        if self.request.skips(package) {
            self.request.decisions.remove(package);
            self.request.holds.remove(package);
            if let Some(choice) = self.chosen.remove(package) {
                self.request.decisions.insert(package.clone(), choice);
            }
        } else if self.mark(row) == Mark::Skipped {
            // The user had chosen the pinned commit.
            self.request.decisions.remove(package);
        }
        let seen = AcceptedRow {
            commit: row.change.target().cloned(),
            flags: row.flags.clone(),
        };
        self.accepted.insert(row.package().clone(), seen);
    }

    pub fn accept_all<'a>(&mut self, rows: impl IntoIterator<Item = &'a Row>) {
        for row in rows {
            self.accept(row);
        }
        self.accepting_all = true;
    }

    /// Skips an accepted row, and accepts any other. Returns the same as [`Self::skip`].
    pub fn toggle(&mut self, row: &Row) -> Result<Vec<PackageId>> {
        if self.mark(row) == Mark::Accepted {
            return self.skip(row);
        }
        self.accept(row);
        Ok(Vec::new())
    }

    /// A new package has no pin to keep, so the bumps that add it are skipped instead, and
    /// returned.
    pub fn skip(&mut self, row: &Row) -> Result<Vec<PackageId>> {
        if !row.change.is_new() {
            self.decide(row.package(), Decision::Skip);
            return Ok(Vec::new());
        }
        if row.kind() == RowKind::Add && !row.brought_by.is_empty() {
            for bump in &row.brought_by {
                self.decide(bump, Decision::Skip);
            }
            return Ok(row.brought_by.clone());
        }
        if row.kind() == RowKind::Add && row.flags.is_empty() {
            let name = row.package().short();
            return Err(Error::new(format!(
                "Your project requires {name}. To skip it, remove the reference to it"
            )));
        }
        self.forget(row.package());
        Ok(Vec::new())
    }

    pub fn forget(&mut self, package: &PackageId) {
        self.accepting_all = false;
        self.accepted.remove(package);
        self.request.decisions.remove(package);
    }

    /// Plans and examines repeatedly, until no more bumps turn up that should start skipped.
    pub fn examine(
        &mut self,
        engine: &Engine,
        examiner: &mut Examiner,
        mut on_progress: impl FnMut(Graph),
    ) -> Result<Examined> {
        // A skip in an earlier update must not override what the sources ask `install` for.
        let earlier_skips = if matches!(self.request.goal, Goal::Update(_)) {
            engine.remembered_skips()
        } else {
            Vec::new()
        };
        loop {
            let examined = examiner.examine(engine, &self.request, &mut on_progress)?;
            let mut to_skip = Vec::new();
            for row in examined.rows() {
                if self.starts_skipped(engine, &examined, row, &earlier_skips) {
                    to_skip.push(row.package().clone());
                }
            }
            if to_skip.is_empty() {
                self.end_accepting_all(examined.rows());
                return Ok(examined);
            }
            for package in to_skip {
                self.request.skip_automatically(package);
            }
        }
    }

    /// A bump without a decision starts skipped if it is flagged, or was skipped last time.
    fn starts_skipped(
        &self,
        engine: &Engine,
        examined: &Examined,
        row: &Row,
        earlier_skips: &[Skip],
    ) -> bool {
        if row.kind() != RowKind::Bump || self.request.decisions.contains_key(row.package()) {
            return false;
        }
        if self.mark(row) == Mark::Undecided {
            return true;
        }
        if self.accepting_all || self.has_accepted(row) || is_required_by_project(examined, row) {
            return false;
        }
        let skip = engine.skip_of(row);
        skip.is_some_and(|skip| earlier_skips.contains(&skip))
    }

    fn end_accepting_all(&mut self, rows: &[Row]) {
        if !self.accepting_all {
            return;
        }
        for row in rows {
            if self.mark(row) == Mark::Accepted {
                self.accept(row);
            }
        }
        self.accepting_all = false;
    }
}

fn has_only_downgrade_flags(row: &Row) -> bool {
    row.flags
        .iter()
        .all(|flag| flag.kind == FlagKind::Downgrade)
}

/// Whether the project's own files require the proposed commit, by its tag.
fn is_required_by_project(examined: &Examined, row: &Row) -> bool {
    let Some(node) = examined.plan().graph.nodes.get(row.package()) else {
        return false;
    };
    if row.change.proposed.is_none() || row.tags.to.is_none() {
        return false;
    }
    node.requirements.iter().any(|requirement| {
        requirement.by.is_project()
            && requirement.commit == row.change.proposed
            && requirement.version == row.tags.to
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats;
    use crate::model::{Change, Conflict, RepoId};

    fn commit(digit: &str) -> CommitId {
        CommitId::parse(&digit.repeat(40)).unwrap()
    }

    /// A bump from commit 1 to `to`.
    fn bump(to: &str, flags: &[FlagKind]) -> Row {
        let repo = RepoId::new("sample.test/acme/kit").unwrap();
        Row {
            change: Change {
                package: PackageId::git(formats::ALL[0].id(), repo, ""),
                from: Some(commit("1")),
                proposed: Some(commit("2")),
                to: Some(commit(to)),
                flags: Vec::new(),
            },
            conflict: None,
            report: Default::default(),
            flags: flags.iter().map(|kind| Flag::new(*kind, "")).collect(),
            tags: Default::default(),
            work: None,
            brought_by: Vec::new(),
        }
    }

    fn conflict(to: &str) -> Row {
        let mut row = bump(to, &[]);
        row.conflict = Some(Conflict {
            package: row.package().clone(),
            candidates: Vec::new(),
            preferred: commit("2"),
            reason: "newer",
        });
        row
    }

    fn nothing_decided() -> Decisions {
        Decisions::new(Request::new(Goal::Update(None)))
    }

    fn mark_after_choosing_its_commit(row: &Row) -> Mark {
        let mut decisions = nothing_decided();
        let commit = row.change.to.clone().unwrap();
        decisions.decide(row.package(), Decision::Take { commit, tag: None });
        decisions.mark(row)
    }

    #[test]
    fn only_a_row_with_no_flag_and_no_conflict_starts_accepted() {
        let decisions = nothing_decided();
        assert_eq!(decisions.mark(&bump("2", &[])), Mark::Accepted);
        assert_eq!(
            decisions.mark(&bump("2", &[FlagKind::Script])),
            Mark::Undecided
        );
        assert_eq!(decisions.mark(&conflict("2")), Mark::Undecided);
    }

    #[test]
    fn accepting_covers_only_the_commit_and_the_flags_that_were_shown() {
        let mut decisions = nothing_decided();
        let shown = bump("2", &[FlagKind::Script]);
        decisions.accept(&shown);
        assert_eq!(decisions.mark(&shown), Mark::Accepted);
        assert_eq!(
            decisions.mark(&bump("3", &[FlagKind::Script])),
            Mark::Undecided
        );
        let with_another_flag = bump("2", &[FlagKind::Script, FlagKind::Hook]);
        assert_eq!(decisions.mark(&with_another_flag), Mark::Undecided);
    }

    #[test]
    fn a_skip_overrides_an_earlier_accept() {
        let mut decisions = nothing_decided();
        let row = bump("2", &[FlagKind::HiddenCharacters]);
        decisions.accept(&row);
        decisions.skip(&row).unwrap();
        assert_eq!(decisions.mark(&row), Mark::Skipped);
    }

    #[test]
    fn choosing_a_commit_accepts_a_downgrade_but_no_other_flag() {
        let mark = |flags| mark_after_choosing_its_commit(&bump("3", flags));
        assert_eq!(mark(&[FlagKind::Downgrade]), Mark::Accepted);
        assert_eq!(mark(&[FlagKind::Script]), Mark::Undecided);
        assert_eq!(mark(&[FlagKind::HiddenCharacters]), Mark::Undecided);
    }

    #[test]
    fn choosing_the_pin_skips_a_bump_and_settles_a_conflict() {
        assert_eq!(
            mark_after_choosing_its_commit(&bump("1", &[])),
            Mark::Skipped
        );
        assert_eq!(
            mark_after_choosing_its_commit(&conflict("1")),
            Mark::Accepted
        );
    }

    #[test]
    fn accepting_all_does_not_cover_a_flag_that_appears_later() {
        let mut decisions = nothing_decided();
        decisions.accept_all([]);
        assert_eq!(decisions.mark(&conflict("2")), Mark::Accepted);
        assert_eq!(
            decisions.mark(&bump("2", &[FlagKind::Hook])),
            Mark::Undecided
        );
    }
}
