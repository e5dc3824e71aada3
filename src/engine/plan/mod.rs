//! From a request to a plan, over every project that takes part. It changes nothing in them.

pub mod examiner;
pub mod report;
pub mod row;
pub mod select;
pub mod tags;
pub mod usages;

use std::collections::{BTreeMap, BTreeSet};

use super::Engine;
use crate::examine::Usage;
use crate::model::{Change, FileEdit, FormatId, Goal, Graph, PackageId, Plan, Request, labels};
use crate::project::{Facts, Project};
use crate::resolve::facts;
use crate::resolve::holds::{self, HoldAction};
use crate::util::error::{Error, Result};

impl Engine {
    /// The graph as it is pinned.
    pub fn inspect(&self) -> Result<Plan> {
        self.inspect_showing(drop)
    }

    /// The same. `partial` sees the graph as it grows.
    pub fn inspect_showing(&self, partial: impl FnMut(Graph)) -> Result<Plan> {
        self.plan(&Request::new(Goal::Inspect), partial)
    }

    /// The same for the projects of some formats.
    pub(super) fn inspect_only(&self, is_wanted: impl Fn(FormatId) -> bool) -> Result<Plan> {
        let projects = self
            .projects
            .iter()
            .map(|project| &**project)
            .filter(|project| is_wanted(project.format()));
        self.resolve(
            &Vec::from_iter(projects),
            &Request::new(Goal::Inspect),
            drop,
        )
    }

    fn resolve(
        &self,
        projects: &[&dyn Project],
        request: &Request,
        mut partial: impl FnMut(Graph),
    ) -> Result<Plan> {
        let attempt = |facts: &Facts| {
            let mut plan = Plan::default();
            for project in projects {
                plan.absorb(project.resolve(request, facts));
            }
            plan
        };
        facts::settle(&self.store, attempt, |plan| partial(plan.graph))
    }

    /// `partial` sees the graph as it grows.
    pub(super) fn plan(&self, request: &Request, partial: impl FnMut(Graph)) -> Result<Plan> {
        let mut plan = match &request.goal {
            Goal::Hold(packages) => return self.plan_holds(packages, HoldAction::Hold),
            Goal::Unhold(packages) => return self.plan_holds(packages, HoldAction::Release),
            Goal::Undo(undo) => self.plan_undo(undo)?,
            goal => self.resolve(&self.taking_part(goal), request, partial)?,
        };
        self.add_holds(&mut plan, &request.holds, HoldAction::Hold)?;
        if request.locked {
            keep_lock(&mut plan);
        }
        Ok(plan)
    }

    /// A hold rewrites the lock, so the lock must be whole: one side of a merge would be lost.
    fn plan_holds(&self, packages: &BTreeSet<PackageId>, action: HoldAction) -> Result<Plan> {
        let pinned = self.inspect()?;
        let mut plan = Plan {
            errors: pinned.own_errors(),
            graph: pinned.graph,
            ..Plan::default()
        };
        for package in packages.iter().filter(|id| {
            plan.graph
                .nodes
                .get(id)
                .is_none_or(|node| !node.is_locked())
        }) {
            plan.errors.push(
                Error::new(format!("{package} is not in the lockfile yet"))
                    .hint("Run `prosedeps install` first."),
            );
        }
        self.add_holds(&mut plan, packages, action)?;
        Ok(plan)
    }

    fn add_holds(
        &self,
        plan: &mut Plan,
        packages: &BTreeSet<PackageId>,
        action: HoldAction,
    ) -> Result<()> {
        if !plan.errors.is_empty() {
            return Ok(());
        }
        for project in &self.projects {
            let own: Vec<_> = packages
                .iter()
                .filter(|package| package.format == project.format())
                .cloned()
                .collect();
            if own.is_empty() {
                continue;
            }
            let edit = project.hold(&own, action)?;
            let path = self.path_of(&edit)?;
            let is_same_file =
                |other: &&mut FileEdit| self.path_of(other).is_ok_and(|other| other == path);
            match plan.edits.iter_mut().find(is_same_file) {
                // Two formats in one root share the file of holds.
                Some(earlier) if earlier.path.ends_with(holds::FILE) => {
                    *earlier = holds::edit(earlier.clone(), &own, action)?;
                }
                // A format that keeps its holds in its lock has put them into that edit itself.
                Some(_) => {}
                None => plan.edits.push(edit),
            }
        }
        Ok(())
    }

    pub(super) fn usages(&self, graph: &Graph) -> BTreeMap<PackageId, Usage> {
        self.projects
            .iter()
            .flat_map(|project| project.usages(graph, &self.store))
            .collect()
    }

    pub(super) fn taking_part(&self, goal: &Goal) -> Vec<&dyn Project> {
        let takes_part = |project: &&dyn Project| match goal {
            Goal::Undo(undo) => undo.formats.contains(&project.format()),
            Goal::Update(Some(named)) | Goal::Hold(named) | Goal::Unhold(named) => named
                .iter()
                .any(|package| package.format == project.format()),
            Goal::Add(_) | Goal::Prune => project.format() == self.first_format(),
            Goal::Pin => project.may_lack_commits(),
            Goal::Inspect | Goal::Install | Goal::Update(None) => {
                self.projects.len() == 1 || project.exists()
            }
        };
        let projects = self.projects.iter().map(|project| &**project);
        projects.filter(takes_part).collect()
    }
}

/// `--locked`: a pin may not change, and what else could be recorded is left unwritten.
fn keep_lock(plan: &mut Plan) {
    if plan.errors.is_empty() && !plan.changes.is_empty() {
        let line = |change: &Change| {
            format!(
                "{}: {}",
                change.package,
                labels::movement(change.from.as_ref(), change.to.as_ref())
            )
        };
        let error = Error::new("The lockfile needs to be updated, but --locked was passed");
        let hint = "Run the command without --locked, and commit the lockfile.";
        plan.errors
            .push(error.details(plan.changes.iter().map(line)).hint(hint));
    }
    for edit in &mut plan.edits {
        edit.after.clone_from(&edit.before);
    }
}
