//! The one engine behind both front ends: plan, then apply. Every call blocks, and none prints.

mod conflict;
mod decisions;
mod examiner;
mod gate;
mod report;
mod row;
mod select;
mod status;
mod undo;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

pub use conflict::Impact;
pub use decisions::{Decisions, Mark};
pub use examiner::{Examined, Examiner};
pub use gate::{Approved, Approver, approve, calls_for_a_person, has_decisions};
pub use report::read_files;
pub use row::{Row, RowKind};
pub use select::select;
pub use status::{Remote, State};

use crate::{
    audit::{self, Auditor},
    disk,
    error::{Error, Result},
    examine::{Detail, Report, Usage},
    formats,
    git::{Observer, Settings, Store, worktree},
    model::{Change, CommitId, FileEdit, FormatId, Goal, Graph, Location, PackageId, Plan, Request},
    project::{Applied, ApplyContext, Facts, Project, facts},
    sync::Cancel,
    words,
};

#[derive(Debug, Clone, Copy, Default)]
pub struct ApplyOptions {
    pub force: bool,
    pub dry_run: bool,
}

/// All that a front end needs to open an engine, and to open it afresh after a write.
#[derive(Clone)]
pub struct Session {
    pub location: Location,
    pub settings: Settings,
    pub cancel: Cancel,
}

impl Session {
    pub fn store(&self, observer: Arc<dyn Observer>) -> Arc<Store> {
        Store::new(self.settings.clone(), observer, self.cancel.clone())
    }
}

/// Audits the repository that holds `location`, in every format.
pub fn audit(location: &Location, store: &Arc<Store>, options: &audit::Options) -> Result<audit::Report> {
    let auditors: Vec<&dyn Auditor> = formats::ALL.iter().map(|format| *format as &dyn Auditor).collect();
    audit::run(&auditors, &formats::outside_installed(location), store, options)
}

/// The projects of one place, one for each format, as their files were when it was opened.
pub struct Engine {
    store: Arc<Store>,
    /// APM comes first: its apply is the one that another program can make fail.
    projects: Vec<Box<dyn Project>>,
}

impl Engine {
    pub fn open(location: &Location, store: Arc<Store>) -> Result<Self> {
        let location = formats::outside_installed(location);
        let mut projects = Vec::new();
        for format in formats::ALL.iter().rev() {
            let Some(root) = format.find_root(&location) else { continue };
            let project = format.open(&root)?;
            if project.exists() || projects.is_empty() {
                project.introduce(&store);
                projects.push(project);
            }
        }
        Ok(Self { store, projects })
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn project(&self, format: FormatId) -> &dyn Project {
        let found = self.projects.iter().find(|project| project.format() == format);
        &**found.unwrap_or(&self.projects[0])
    }

    /// Changes nothing in the project. `partial` sees the graph as it grows.
    fn plan(&self, request: &Request, mut partial: impl FnMut(Graph)) -> Result<Plan> {
        if let Goal::Hold(packages) | Goal::Unhold(packages) = &request.goal {
            return self.plan_holds(packages, matches!(request.goal, Goal::Hold(_)));
        }
        let attempt = |facts: &Facts| {
            let mut plan = Plan::default();
            for project in self.projects.iter().filter(|project| self.takes_part(project.format(), &request.goal)) {
                plan.absorb(project.resolve(request, facts));
            }
            plan
        };
        let mut plan = facts::settle(&self.store, attempt, |plan| partial(plan.graph))?;
        if request.locked {
            keep_lock(&mut plan);
        }
        Ok(plan)
    }

    /// A hold rewrites the lock, so the lock must be whole: one side of a merge would be lost.
    fn plan_holds(&self, packages: &BTreeSet<PackageId>, held: bool) -> Result<Plan> {
        let pinned = self.inspect()?;
        let mut plan = Plan { errors: pinned.own_errors(), graph: pinned.graph, ..Plan::default() };
        for package in packages.iter().filter(|id| plan.graph.nodes.get(id).is_none_or(|node| node.pinned.is_none())) {
            plan.errors
                .push(Error::new(format!("{package} has no pin to hold")).hint("Run `prosedeps install` first."));
        }
        for project in self.projects.iter().filter(|_| plan.errors.is_empty()) {
            let own: Vec<_> = packages.iter().filter(|package| package.format == project.format()).cloned().collect();
            if !own.is_empty() {
                plan.edits.push(project.hold(&own, held)?);
            }
        }
        Ok(plan)
    }

    fn usages(&self, graph: &Graph) -> BTreeMap<PackageId, Usage> {
        self.projects.iter().flat_map(|project| project.usages(graph, &self.store)).collect()
    }

    /// The report on moving one package of `graph`, with the rest where they are.
    pub fn report(
        &self,
        graph: &Graph,
        package: &PackageId,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> Result<Report> {
        examiner::Usages::of(self, graph).transition(package, from, to).report(&self.store, Detail::Full)
    }

    fn takes_part(&self, format: FormatId, goal: &Goal) -> bool {
        match goal {
            Goal::Restore(edits) => edits.iter().any(|edit| edit.format == format),
            Goal::Update(Some(named)) | Goal::Hold(named) | Goal::Unhold(named) => {
                named.iter().any(|package| package.format == format)
            }
            Goal::Add(_) | Goal::Prune => self.projects.iter().all(|project| project.format() >= format),
            Goal::Inspect | Goal::Install | Goal::Update(None) => true,
        }
    }

    /// The graph as it is pinned.
    pub fn inspect(&self) -> Result<Plan> {
        self.plan(&Request::new(Goal::Inspect), drop)
    }

    /// Fails if `goal` could be planned but not applied on this machine.
    pub fn can_apply(&self, goal: &Goal) -> Result<()> {
        self.projects
            .iter()
            .filter(|project| self.takes_part(project.format(), goal))
            .try_for_each(|project| project.can_apply())
    }

    pub fn apply(&self, approved: Approved<'_>, options: ApplyOptions) -> Result<Applied> {
        let (Request { goal, locked, .. }, plan) = (approved.examined().request(), approved.examined().plan());
        let locked = *locked;
        if matches!(goal, Goal::Hold(_) | Goal::Unhold(_)) {
            return self.write_holds(plan);
        }
        let projects: Vec<_> = self
            .projects
            .iter()
            .map(|project| &**project)
            .filter(|project| self.takes_part(project.format(), goal))
            .collect();
        let (undoing, installing) = (matches!(goal, Goal::Restore(_)), *goal == Goal::Install);
        let (store, ApplyOptions { force, .. }) = (&*self.store, options);
        let run = |project: &dyn Project, dry_run| {
            let state = &self.state_dir(project);
            project.apply(plan, &ApplyContext { store, force, dry_run, undoing, installing, locked, state })
        };
        let rehearse = || merged(projects.iter().map(|project| run(*project, true)));

        let rehearsal = rehearse();
        if options.dry_run
            || (rehearsal.as_ref().is_ok_and(Applied::is_idle) && !plan.edits.iter().any(FileEdit::changes))
        {
            return rehearsal;
        }
        let _locks = projects.iter().map(|project| self.lock(*project)).collect::<Result<Vec<_>>>()?;
        self.check_unchanged(&plan.edits)?;
        if projects.len() > 1 {
            rehearse()?;
        }
        let write = undo::Write::now();
        merged(projects.iter().map(|project| {
            let edits = self.edits_of(*project, &plan.edits);
            write.record(&self.state_dir(*project), project.root(), edits, || run(*project, false))
        }))
    }

    fn write_holds(&self, plan: &Plan) -> Result<Applied> {
        let write = undo::Write::now();
        for edit in plan.edits.iter().filter(|edit| edit.changes()) {
            let project = self.project(edit.format);
            let _lock = self.lock(project)?;
            self.check_unchanged(std::slice::from_ref(edit))?;
            let path = project.root().join(&edit.path);
            write.record(&self.state_dir(project), project.root(), vec![edit.clone()], || {
                disk::replace(&path, edit.after.as_deref())
            })?;
        }
        Ok(Applied::default())
    }

    /// The goal that takes back the last write. With `force`, edits made since then go too.
    pub fn undo_goal(&self, force: bool) -> Result<Goal> {
        let mut records = Vec::new();
        for project in &self.projects {
            records.extend(undo::load(&self.state_dir(&**project), |edit| {
                self.on_disk(edit).is_ok_and(|now| now == edit.after)
            })?);
        }
        let last =
            records.iter().map(|record| record.write).max().ok_or_else(|| Error::new("There is nothing to undo"))?;
        let mut edits = Vec::new();
        for edit in records.into_iter().filter(|record| record.write == last).flat_map(|record| record.edits) {
            let now = self.on_disk(&edit)?;
            if now != edit.after && !force {
                let error = Error::new(format!("{} has changed since prosedeps last wrote it", edit.path.display()));
                return Err(error.hint("Undoing would lose that change. Pass --force to undo all the same."));
            }
            edits.push(FileEdit { before: now, ..edit.reversed() });
        }
        self.projects.iter().for_each(|project| project.prepare_undo(&edits, &self.state_dir(&**project), &self.store));
        Ok(Goal::Restore(edits))
    }

    fn edits_of(&self, project: &dyn Project, edits: &[FileEdit]) -> Vec<FileEdit> {
        let mut own: Vec<_> = edits.iter().filter(|edit| edit.format == project.format()).cloned().collect();
        // Another run may have made this very write; its record then stands.
        if !own.iter().any(|edit| self.on_disk(edit).is_ok_and(|now| now != edit.after)) {
            own.clear();
        }
        own
    }

    fn on_disk(&self, edit: &FileEdit) -> Result<Option<Vec<u8>>> {
        disk::read(&self.project(edit.format).root().join(&edit.path))
    }

    fn check_unchanged(&self, edits: &[FileEdit]) -> Result<()> {
        for edit in edits {
            let now = self.on_disk(edit)?;
            if now != edit.before && now != edit.after {
                let error = Error::new(format!("{} changed on disk after the plan was made", edit.path.display()));
                return Err(error.hint("Nothing was written. Run the command again."));
            }
        }
        Ok(())
    }

    fn lock(&self, project: &dyn Project) -> Result<std::fs::File> {
        disk::wait_for_lock(&self.state_dir(project).join("run.lock"), self.store.cancel())
    }

    /// In the git folder, where it moves with the project and no agent reads it; else in the cache.
    fn state_dir(&self, project: &dyn Project) -> PathBuf {
        let root = project.root();
        let (base, key) = match worktree::git_dir(root).zip(worktree::top_level(root)) {
            Some((git_dir, top)) => (git_dir.join("prosedeps"), disk::relative(root, top)),
            None => (self.store.settings().cache.dir().join("projects"), root.display().to_string()),
        };
        base.join(format!("{}-{}", project.format().key(), disk::folder_name(key)))
    }
}

/// `--locked`: a pin may not change, and what else could be recorded is left unwritten.
fn keep_lock(plan: &mut Plan) {
    if plan.errors.is_empty() && !plan.changes.is_empty() {
        let line = |change: &Change| {
            format!("{}: {}", change.package, words::movement(change.from.as_ref(), change.to.as_ref()))
        };
        let error = Error::new("The lock would have to change, and --locked was given");
        let hint = "Run the command without --locked, and commit the lock.";
        plan.errors.push(error.details(plan.changes.iter().map(line)).hint(hint));
    }
    for edit in &mut plan.edits {
        edit.after.clone_from(&edit.before);
    }
}

/// Stops at the first error.
fn merged(parts: impl Iterator<Item = Result<Applied>>) -> Result<Applied> {
    let mut all = Applied::default();
    for part in parts {
        let part = part?;
        all.installed.extend(part.installed);
        all.removed.extend(part.removed);
        all.warnings.extend(part.warnings);
        all.tidied |= part.tidied;
    }
    Ok(all)
}
