//! From a plan to its rows: every change of a pin is examined, whichever command or key made it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::report::Transition;
use super::row::Row;
use super::tags;
use super::usages::{Taken, Usages};
use crate::engine::Engine;
use crate::examine::{Detail, Report};
use crate::install::Work;
use crate::model::{
    Change, CommitId, Decision, Flag, FlagKind, Goal, Graph, LeftOut, PackageId, Plan, Request,
    labels,
};
use crate::text;
use crate::util::error::{Result, Warning};
use crate::util::sync;
use crate::util::sync::map_in_parallel;

/// A plan and its rows. Only an [`Examiner`] makes one.
#[derive(Debug)]
pub struct Examined {
    request: Request,
    plan: Plan,
    rows: Vec<Row>,
}

impl Examined {
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Conflicts first, then bumps, adds and drops.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// What the update had on offer and did not take, other than by a person's word.
    pub fn left_out(&self) -> Vec<&LeftOut> {
        let is_still_skipped =
            |one: &&LeftOut| self.request.decisions.get(&one.package) == Some(&Decision::Skip);
        self.request
            .left_out
            .iter()
            .filter(is_still_skipped)
            .chain(&self.plan.left_out)
            .collect()
    }

    /// The plan's own warnings, and one for each update that was left out.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.plan.warnings.clone();
        warnings.extend(self.left_out().into_iter().map(labels::left_out_warning));
        warnings
    }

    pub fn row(&self, package: &PackageId) -> Option<&Row> {
        self.rows.iter().find(|row| row.package() == package)
    }
}

impl Engine {
    /// The report on moving one package of `graph`, with the rest where they are.
    pub fn report(
        &self,
        graph: &Graph,
        package: &PackageId,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> Result<Report> {
        Usages::of(self, graph)
            .transition(package, from, to)
            .report(&self.store, Detail::Full)
    }
}

/// How far an examination has come. Another thread may read it.
#[derive(Debug, Default)]
pub struct ExaminerProgress {
    done: AtomicUsize,
    total: AtomicUsize,
}

impl ExaminerProgress {
    /// How many changes are examined, of how many; `None` while none is under way.
    pub fn sample(&self) -> Option<(usize, usize)> {
        let (done, total) = (
            self.done.load(Ordering::Relaxed),
            self.total.load(Ordering::Relaxed),
        );
        (done < total).then_some((done, total))
    }
}

/// Remembers what it has examined, so that planning again is quick.
#[derive(Default)]
pub struct Examiner {
    min_age: Option<Duration>,
    detail: Detail,
    progress: Arc<ExaminerProgress>,
    reports: HashMap<Transition, Arc<Report>>,
    /// The tags of each package's repo.
    tags: HashMap<PackageId, Vec<(String, CommitId)>>,
    /// The user's work in each package, as it would fare in a move to a commit.
    work: HashMap<(PackageId, Option<CommitId>), Option<Work>>,
    /// Whether to look for work even though nobody will review the rows.
    pub(in crate::engine) always_finds_work: bool,
    /// What a bump does to other packages can be seen only while it is accepted, and still counts once it is not.
    side_effects: HashMap<(PackageId, Option<CommitId>), BTreeSet<Flag>>,
}

impl Examiner {
    pub fn reporting_to(self, progress: Arc<ExaminerProgress>) -> Self {
        Self { progress, ..self }
    }

    pub fn new(min_age: Option<Duration>, detail: Detail) -> Self {
        Self {
            min_age,
            detail,
            ..Self::default()
        }
    }

    /// Plans `request`, and examines the plan. `partial` sees the graph as it grows.
    pub fn examine(
        &mut self,
        engine: &Engine,
        request: &Request,
        partial: impl FnMut(Graph),
    ) -> Result<Examined> {
        let plan = engine.plan(request, partial)?;
        // An undo goes back to what was in place, and a plan with errors is of use only to someone who can mend it.
        let is_worth_it = plan.errors.is_empty() || self.detail == Detail::Full;
        let rows = match request.goal {
            Goal::Undo(_) => Vec::new(),
            _ if is_worth_it => self.rows(engine, request, &plan),
            _ => Vec::new(),
        };
        engine.store().cancel().check()?;
        Ok(Examined {
            request: request.clone(),
            plan,
            rows,
        })
    }

    /// Examines a plan that was made elsewhere, and can never be approved. `before` is how much was taken of each
    /// package at the old pins.
    pub(in crate::engine) fn examine_to_read(
        &mut self,
        engine: &Engine,
        plan: Plan,
        before: Taken,
    ) -> Result<Examined> {
        let request = Request::new(Goal::Inspect);
        let usages = Usages::between(before, Taken::as_locked(engine, &plan.graph), &plan.graph);
        let mut changes = changes_and_conflicts(&plan);
        // A lock can take more of a package and leave its pin alone.
        let staying = plan
            .graph
            .packages()
            .filter(|(id, node)| node.commit.is_some() && plan.change(id).is_none());
        let widened = staying.filter(|(id, node)| {
            node.commit
                .as_ref()
                .is_some_and(|pin| usages.differ(id, pin))
        });
        changes.extend(widened.map(|(id, node)| Change::nowhere(id.clone(), node.commit.clone())));
        let mut rows = self.rows_of(engine, &request, &plan, changes, &usages);
        rows.retain(|row| {
            !row.change.is_skipped()
                || !row.flags.is_empty()
                || !row.report.newly_used.is_empty()
                || !row.report.files.is_empty()
        });
        engine.store().cancel().check()?;
        Ok(Examined {
            request,
            plan,
            rows,
        })
    }

    fn rows(&mut self, engine: &Engine, request: &Request, plan: &Plan) -> Vec<Row> {
        let changes = changes_and_conflicts(plan);
        if changes.is_empty() {
            return Vec::new();
        }
        self.rows_of(
            engine,
            request,
            plan,
            changes,
            &Usages::of(engine, &plan.graph),
        )
    }

    fn rows_of(
        &mut self,
        engine: &Engine,
        request: &Request,
        plan: &Plan,
        changes: Vec<Change>,
        usages: &Usages,
    ) -> Vec<Row> {
        let transition = |change: &Change| {
            usages.transition(&change.package, change.from.as_ref(), change.target())
        };
        let transitions: Vec<_> = changes.iter().map(transition).collect();
        let reports = self.reports(engine, &transitions);
        self.note_newly_used(engine, plan, usages);
        self.find_tags(engine, &changes);
        if request.reviewed || self.always_finds_work {
            self.find_work(engine, &plan.graph, &changes);
        }

        let by_package: BTreeMap<_, _> = plan
            .changes
            .iter()
            .map(|change| (&change.package, change))
            .collect();
        let mut rows = Vec::new();
        for (change, report) in changes.into_iter().zip(reports) {
            let brought_by = bringers(&plan.graph, &by_package, &change);
            for bump in &brought_by {
                let flag = Flag::new(
                    FlagKind::NewDependency,
                    format!("Adds a new dependency: {}", change.package),
                );
                self.note_side_effect(by_package[bump], flag);
            }
            let conflict = plan.conflict(&change.package).cloned();
            let tags = self.tags(&plan.graph, &change);
            let work = self.work.get(&move_of(&change)).cloned().flatten();
            rows.push(Row {
                change,
                conflict,
                report,
                flags: Vec::new(),
                tags,
                work,
                brought_by,
            });
        }
        for row in &mut rows {
            row.flags = self.flags(row, request);
        }
        rows.sort_by(|a, b| (a.kind(), a.package()).cmp(&(b.kind(), b.package())));
        rows
    }

    fn reports(&mut self, engine: &Engine, transitions: &[Transition]) -> Vec<Arc<Report>> {
        let store = engine.store();
        let threads = store.settings().jobs.min(4 * sync::cores());
        transitions
            .iter()
            .for_each(|transition| transition.expect_files(store));
        self.progress.done.store(0, Ordering::Relaxed);
        self.progress
            .total
            .store(transitions.len(), Ordering::Relaxed);
        let outcomes = map_in_parallel(transitions, threads, |transition| {
            let outcome = match self.reports.get(transition) {
                Some(known) => Ok(known.clone()),
                None => store
                    .cancel()
                    .check()
                    .and_then(|()| transition.report(store, self.detail))
                    .map(Arc::new),
            };
            self.progress.done.fetch_add(1, Ordering::Relaxed);
            outcome
        });
        let mut reports = Vec::new();
        for (transition, outcome) in transitions.iter().zip(outcomes) {
            reports.push(match outcome {
                Ok(report) => self
                    .reports
                    .entry(transition.clone())
                    .or_insert(report)
                    .clone(),
                Err(error) => Arc::new(transition.unreadable(&error.message)),
            });
        }
        reports
    }

    fn find_tags(&mut self, engine: &Engine, changes: &[Change]) {
        let store = engine.store();
        let mut unseen = Vec::new();
        for change in changes {
            let moves_a_pin = change.from.is_some() && change.target().is_some();
            if moves_a_pin && !self.tags.contains_key(&change.package) {
                unseen.push(change.package.clone());
            }
        }
        let found = map_in_parallel(&unseen, store.settings().jobs, |package| {
            let Some(repo) = package.repo() else {
                return Vec::new();
            };
            // A row without its tags shows commit ids.
            store.tags_without_a_prompt(repo).unwrap_or_default()
        });
        self.tags.extend(unseen.into_iter().zip(found));
    }

    fn find_work(&mut self, engine: &Engine, graph: &Graph, changes: &[Change]) {
        let mut unseen = Vec::new();
        for change in changes {
            if change.from.is_some() && !self.work.contains_key(&move_of(change)) {
                unseen.push(change);
            }
        }
        let found = map_in_parallel(&unseen, engine.store().settings().jobs, |change| {
            // A package that is being removed may no longer be in the graph.
            let mut node = graph
                .nodes
                .get(&change.package)
                .cloned()
                .unwrap_or_default();
            node.pinned.clone_from(&change.from);
            engine.work_in(&change.package, &node, change.target())
        });
        self.work.extend(unseen.into_iter().map(move_of).zip(found));
    }

    fn tags(&self, graph: &Graph, change: &Change) -> [Option<String>; 2] {
        let known = self
            .tags
            .get(&change.package)
            .map_or(&[][..], Vec::as_slice);
        let asked = graph
            .nodes
            .get(&change.package)
            .and_then(|node| node.version.as_deref());
        [change.from.as_ref(), change.target()]
            .map(|commit| tags::best(known, commit?, &change.package, asked).map(str::to_owned))
    }

    /// A package that comes or moves may lead the agent to more files of one that stays on its pin.
    fn note_newly_used(&mut self, engine: &Engine, plan: &Plan, usages: &Usages) {
        let staying = plan
            .graph
            .packages()
            .filter(|(_, node)| node.pinned.is_some() && node.pinned == node.commit);
        let widened = staying.filter(|(id, node)| {
            node.commit
                .as_ref()
                .is_some_and(|pin| usages.differ(id, pin))
        });
        let transitions: Vec<_> = widened
            .map(|(id, node)| usages.transition(id, node.pinned.as_ref(), node.commit.as_ref()))
            .collect();
        for (transition, report) in transitions.iter().zip(self.reports(engine, &transitions)) {
            let above = plan
                .graph
                .ancestors(plan.graph.parents(&transition.package));
            let causes = plan
                .changes
                .iter()
                .filter(|change| !change.is_skipped() && above.contains(&change.package));
            for cause in causes {
                for flag in &report.flags {
                    let message = format!(
                        "Uses more files of {}: {}",
                        transition.package, flag.message
                    );
                    self.note_side_effect(
                        cause,
                        Flag {
                            message,
                            file: None,
                            line: None,
                            ..flag.clone()
                        },
                    );
                }
            }
        }
    }

    fn note_side_effect(&mut self, cause: &Change, flag: Flag) {
        self.side_effects
            .entry((cause.package.clone(), cause.to.clone()))
            .or_default()
            .insert(flag);
    }

    fn flags(&self, row: &Row, request: &Request) -> Vec<Flag> {
        let mut flags = [&row.change.flags[..], &row.report.flags].concat();
        let key = (row.package().clone(), row.change.target().cloned());
        flags.extend(self.side_effects.get(&key).into_iter().flatten().cloned());
        flags.extend(
            self.too_young(row)
                .or_else(|| past_the_cutoff(row, request)),
        );
        flags.sort();
        flags
    }

    fn too_young(&self, row: &Row) -> Option<Flag> {
        let (tip, least) = row.report.tip.as_ref().zip(self.min_age)?;
        let moves = row.change.from.as_ref() != row.change.target();
        let age = text::now().saturating_sub(tip.time);
        let is_young = age < least.as_secs().try_into().unwrap_or(i64::MAX);
        let least = humantime::format_duration(least);
        let message = format!(
            "Committed on {}, so younger than --min-age {least}",
            text::date(tip.time)
        );
        (moves && is_young).then(|| Flag::new(FlagKind::TooYoung, message))
    }
}

/// `--cooldown` cannot hold back a new package, or a commit that a requirer names.
fn past_the_cutoff(row: &Row, request: &Request) -> Option<Flag> {
    let (tip, cutoff) = row.report.tip.as_ref().zip(request.cutoff)?;
    let moves = row.change.from.as_ref() != row.change.target();
    let message = format!(
        "Committed on {}, so younger than the cooldown",
        text::date(tip.time)
    );
    (moves && tip.time > cutoff).then(|| Flag::new(FlagKind::TooYoung, message))
}

fn move_of(change: &Change) -> (PackageId, Option<CommitId>) {
    (change.package.clone(), change.target().cloned())
}

/// The plan's changes, and for each conflict that leaves its pin where it is, a change that goes nowhere.
fn changes_and_conflicts(plan: &Plan) -> Vec<Change> {
    let mut changes = plan.changes.clone();
    for conflict in plan
        .conflicts
        .iter()
        .filter(|conflict| plan.change(&conflict.package).is_none())
    {
        let package = conflict.package.clone();
        let pin = plan
            .graph
            .nodes
            .get(&package)
            .and_then(|node| node.commit.clone());
        changes.push(Change::nowhere(package, pin));
    }
    changes
}

/// Follows a new package's requirers, through other new ones, up to the pins that moved.
fn bringers(
    graph: &Graph,
    changes: &BTreeMap<&PackageId, &Change>,
    new: &Change,
) -> Vec<PackageId> {
    let mut open = graph.parents(&new.package);
    let has_a_bump = || changes.values().any(|change| change.from.is_some());
    if new.from.is_some() || open.iter().any(|parent| parent.is_project()) || !has_a_bump() {
        return Vec::new();
    }
    let mut bumps = BTreeSet::new();
    let mut seen = BTreeSet::new();
    while let Some(id) = open.pop() {
        match changes.get(id).filter(|_| seen.insert(id)) {
            Some(Change { from: None, .. }) => open.extend(graph.parents(id)),
            Some(bump) if !bump.is_skipped() => _ = bumps.insert(id.clone()),
            _ => {}
        }
    }
    bumps.into_iter().collect()
}
