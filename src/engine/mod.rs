//! The one engine behind both front ends. Every call blocks, and none prints.
//!
//! ```text
//! sources + lock ─resolve─▶ Plan ─examine─▶ Examined ─approve─▶ Approved ─apply─▶ files + lock
//! ```

mod decide;
mod plan;
mod query;
mod review;
mod write;

use std::sync::Arc;

pub use self::decide::decisions::{Decisions, Mark};
pub use self::decide::gate::{Approver, approve, calls_for_a_person, has_decisions};
pub use self::decide::unattended::Leaving;
pub use self::plan::examiner::{Examined, Examiner, ExaminerProgress};
pub use self::plan::report::read_files;
pub use self::plan::row::{Row, RowKind};
pub use self::plan::select::{select, update_request};
pub use self::query::conflict::Impact;
pub use self::query::contents::Item;
pub use self::query::status::{Remote, State};
pub use self::review::inspect::try_package;
pub use self::review::{Changes, Range, review};
pub use self::write::ApplyOptions;
use crate::audit::Repository;
use crate::git::{Observer, Settings, Store};
use crate::install::workspace::Workspace;
use crate::model::{FormatId, Goal, Inclusion, Location, labels};
use crate::project::Project;
use crate::util::error::{Result, Warning};
use crate::util::sync::Cancel;
use crate::{audit, formats};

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
pub fn audit(
    location: &Location,
    store: &Arc<Store>,
    options: &audit::Options,
) -> Result<audit::Report> {
    let location = formats::outside_installed(location);
    let layouts: Vec<_> = formats::ALL.iter().map(|format| format.layout()).collect();
    let repository = Repository::open(&location, &layouts, &options.exclude)?;
    let manifests: Vec<_> = formats::ALL
        .iter()
        .flat_map(|format| format.manifests(&repository))
        .collect();
    audit::run(&repository, &manifests, store, options)
}

/// What to do, on opening, about a write that was cut short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// Say so, and change nothing.
    Report,
    /// Finish or reverse it, unless it is another run's and still under way.
    IfIdle,
    /// Wait for any other run, then finish or reverse what is left.
    Wait,
}

/// The projects of one place, one for each format, as their files were when it was opened.
pub struct Engine {
    store: Arc<Store>,
    workspace: Workspace,
    /// In the order of their formats. Empty only at the base of a review.
    projects: Vec<Box<dyn Project>>,
    notices: Vec<Warning>,
}

impl Engine {
    pub fn open(location: &Location, store: Arc<Store>, recovery: Recovery) -> Result<Self> {
        Self::open_including(location, store, recovery, &Inclusion::All)
    }

    pub fn open_including(
        location: &Location,
        store: Arc<Store>,
        recovery: Recovery,
        inclusion: &Inclusion,
    ) -> Result<Self> {
        let location = formats::outside_installed(location);
        let find_roots = || {
            formats::ALL
                .iter()
                .filter_map(|format| Some((format, format.find_root(&location)?)))
        };
        let roots: Vec<_> = find_roots().map(|(_, root)| root).collect();
        let workspace = Workspace::around(&roots, store.settings().cache.dir());
        let mut notices = write::recover(&workspace, &store, recovery)?;

        let mut projects = Vec::new();
        for (format, root) in find_roots() {
            projects.push(format.open(&root)?);
        }
        let existing = projects.iter().filter(|project| project.exists());
        let present: Vec<_> = existing
            .map(|project| formats::get(project.format()).layout().optional())
            .collect();
        let left_out = inclusion.left_out(&present);
        notices.extend(left_out.iter().copied().map(labels::left_out));
        // Where there is no project but an optional one, `add` starts one of the first format.
        let to_start = (!present.contains(&None)).then(|| projects[0].format());
        projects.retain(|project| project.exists() || Some(project.format()) == to_start);
        projects.retain(|project| !left_out.contains(&project.format()));
        projects
            .iter()
            .for_each(|project| project.introduce(&store));
        Ok(Self {
            store,
            workspace,
            projects,
            notices,
        })
    }

    /// For projects in a scratch folder, which are only read.
    fn reading(projects: Vec<Box<dyn Project>>, store: Arc<Store>) -> Self {
        let roots: Vec<_> = projects
            .iter()
            .map(|project| project.root().to_owned())
            .collect();
        let workspace = Workspace::around(&roots, store.settings().cache.dir());
        projects
            .iter()
            .for_each(|project| project.introduce(&store));
        Self {
            store,
            workspace,
            projects,
            notices: Vec::new(),
        }
    }

    /// What became of a write that was found cut short, and which formats were left out.
    pub fn notices(&self) -> &[Warning] {
        &self.notices
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn first_format(&self) -> FormatId {
        self.projects[0].format()
    }

    /// The project of that format, or else the first.
    pub fn project(&self, format: FormatId) -> &dyn Project {
        let found = self
            .projects
            .iter()
            .find(|project| project.format() == format);
        &**found.unwrap_or(&self.projects[0])
    }

    /// Fails if `goal` could be planned but not applied on this machine.
    pub fn can_apply(&self, goal: &Goal) -> Result<()> {
        self.taking_part(goal)
            .iter()
            .try_for_each(|project| project.can_apply())
    }
}
