//! Opening an engine: which projects a command covers.

pub(super) mod discover;
mod project;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use self::discover::FoundRoot;
pub use self::project::{OpenMerge, OpenProject};
use super::{Engine, Recovery, write};
use crate::formats;
use crate::git::{Store, worktree};
use crate::install::bases::Bases;
use crate::install::workspace::Workspace;
use crate::model::{Inclusion, Location, PackageId, RootName, Scope, labels};
use crate::project::Project;
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

pub(super) fn workspace_at(location: &Location, store: &Store) -> Workspace {
    // All of the user's own projects share one history, whichever of them exist.
    if let (Scope::User, Some(root)) = (location.scope, &location.root) {
        return Workspace::around(std::slice::from_ref(root), store.settings());
    }
    let roots = discover::nearest(location).into_iter();
    let dirs: Vec<_> = roots.map(|root| root.dir).collect();
    Workspace::around(&dirs, store.settings())
}

impl Engine {
    /// For the TUI: with every format, and where there is no project with every root.
    pub fn open(location: &Location, store: Arc<Store>, recovery: Recovery) -> Result<Self> {
        let mut location = location.clone();
        if location.scope == Scope::Nearest {
            location.scope = Scope::NearestOrAll;
        }
        Self::open_including(&location, store, recovery, &Inclusion::All)
    }

    pub(super) fn open_including(
        location: &Location,
        store: Arc<Store>,
        recovery: Recovery,
        inclusion: &Inclusion,
    ) -> Result<Self> {
        let mut location = formats::outside_installed(location);
        if location.scope == Scope::All {
            location.dir = discover::top_of(&location);
        }
        let workspace = workspace_at(&location, &store);
        let notices = write::recover(&workspace, store.cancel(), recovery)?;
        let mut engine = Self {
            bases: Bases::load(&workspace)?,
            store,
            workspace,
            projects: Vec::new(),
            other_roots: BTreeSet::new(),
            covers_all: false,
            scope: location.scope,
            notices,
        };
        // Searched again, since a rollback may have removed a lock or brought one back.
        engine.add_projects(discover::nearest(&location))?;
        if location.scope == Scope::User {
            engine.add_user_project(&location)?;
        } else {
            engine.refuse_to_start_at_home(&location)?;
        }
        engine.look_for_other_roots(&location)?;
        if !engine.covers_all {
            engine.leave_out_optional_formats(inclusion);
        }
        engine.drop_empty_project(&location);
        engine.point_to_user_skills(&location);
        for project in &engine.projects {
            project.configure_store(&engine.store);
        }
        Ok(engine)
    }

    fn add_projects(&mut self, roots: Vec<FoundRoot>) -> Result<()> {
        for FoundRoot { name, format, dir } in roots {
            let project = OpenProject::open(formats::get(format), &name, &dir);
            self.projects
                .push(project.map_err(|error| name.mention_in(error))?);
        }
        Ok(())
    }

    /// Such a project would share its installed files with the user's own lockfile.
    fn refuse_to_start_at_home(&self, location: &Location) -> Result<()> {
        let mut projects = self.projects.iter();
        let is_new =
            |project: &&OpenProject| location.starts == Some(project.format()) && !project.exists();
        if let Some(new) = projects.find(is_new)
            && disk::home().is_ok_and(|home| home == new.root())
        {
            let error = Error::new("This would start a project in your home directory");
            return Err(error.hint("For skills that all of your projects use, pass --global."));
        }
        Ok(())
    }

    fn point_to_user_skills(&mut self, location: &Location) {
        let finds_no_project = location.scope == Scope::Nearest
            && location.starts.is_none()
            && !self.has_project()
            && self.other_roots.is_empty();
        if finds_no_project && user_has_skills() {
            let notice = Warning::new("There is no project here, and your own skills are left out");
            self.notices
                .push(notice.hint("Pass --global to work on them."));
        }
    }

    fn add_user_project(&mut self, location: &Location) -> Result<()> {
        let (format, directories) = formats::with_agent_directories();
        let project = directories.user_project(&disk::home()?);
        if project.exists() || location.starts == Some(format) || self.projects.is_empty() {
            self.projects.push(OpenProject::here(project));
        }
        Ok(())
    }

    fn look_for_other_roots(&mut self, location: &Location) -> Result<()> {
        let has_project = self.has_project();
        let wants_all = match location.scope {
            Scope::Nearest | Scope::User => false,
            Scope::NearestOrAll => !has_project && location.dir == discover::top_of(location),
            Scope::All => true,
        };
        // Outside git there is no repository, and a search may have to walk a whole home directory.
        let is_in_git = worktree::top_level(&location.dir).is_some();
        if location.root.is_some() || (!is_in_git && location.scope != Scope::All) {
            return Ok(());
        }
        let mut others = match discover::with_a_lock(location) {
            Ok(roots) => roots,
            Err(error) if location.scope == Scope::All => return Err(error),
            // The command can still do its work in the project that is here.
            Err(_) if has_project => return Ok(()),
            Err(error) => {
                let warning = Warning::new("Cannot look for other install roots");
                self.notices.push(warning.detail(error.message));
                return Ok(());
            }
        };
        others.retain(|root| !self.has_opened(root));
        if wants_all {
            self.covers_all = location.scope == Scope::All || !others.is_empty();
            return self.add_projects(others.into_iter().collect());
        }
        self.other_roots = others.into_iter().map(|root| root.name).collect();
        Ok(())
    }

    fn has_opened(&self, root: &FoundRoot) -> bool {
        let mut projects = self.projects.iter();
        projects.any(|project| project.format() == root.format && project.root() == root.dir)
    }

    fn has_main_format(&self) -> bool {
        let mut projects = self.projects.iter();
        projects.any(|project| project.exists() && !project.is_optional())
    }

    fn leave_out_optional_formats(&mut self, inclusion: &Inclusion) {
        if !self.has_main_format() {
            return;
        }
        let is_left_out = |project: &mut OpenProject| {
            project.is_optional() && !inclusion.includes(project.format())
        };
        for project in self.projects.extract_if(.., is_left_out) {
            self.notices.push(labels::left_out(project.format()));
        }
    }

    /// Unless there is a main format, the first format's empty project is kept, so that `add` can
    /// create it.
    fn drop_empty_project(&mut self, location: &Location) {
        if self.has_main_format() || (self.covers_all && self.has_project()) {
            self.projects
                .retain(|project| project.exists() || location.starts == Some(project.format()));
        }
    }

    /// At the top of the repository, an undo takes back all of a write that was made with `--all`.
    /// The other roots are only opened for that; their own writes are not in the history.
    pub fn open_for_undo(&mut self, location: &Location) -> Result<()> {
        self.open_emptied_project(location)?;
        let top = discover::top_of(location);
        if self.covers_all || location.root.is_some() || location.dir != top {
            return Ok(());
        }
        let mut roots = BTreeSet::new();
        for write in self.history()? {
            for owner in &write.record.owners {
                let dir = self.workspace.path(&owner.root);
                if let Some(format) = formats::by_key(&owner.format)
                    && dir != top
                    && self.project_of(owner).is_err()
                {
                    roots.insert(FoundRoot::below(&top, format.id(), dir));
                }
            }
        }
        self.add_projects(roots.into_iter().collect())
    }

    /// Undoing the first `add` removes the lockfile, and that undo can be undone in turn.
    fn open_emptied_project(&mut self, location: &Location) -> Result<()> {
        let (format, _) = formats::with_catalogs();
        let id = PackageId::project(format);
        if self.projects.iter().any(|project| project.id == id) {
            return Ok(());
        }
        let project = if location.scope == Scope::User {
            let (_, directories) = formats::with_agent_directories();
            directories.user_project(&disk::home()?)
        } else {
            formats::get(format).open(&discover::place_to_start(location))?
        };
        self.projects.push(OpenProject::here(project));
        Ok(())
    }

    /// For projects in a temporary directory, which are never written to.
    pub(super) fn reading(projects: Vec<Box<dyn Project>>, store: Arc<Store>) -> Self {
        let roots: Vec<_> = projects
            .iter()
            .map(|project| project.root().to_owned())
            .collect();
        let workspace = Workspace::around(&roots, store.settings());
        for project in &projects {
            project.configure_store(&store);
        }
        Self {
            store,
            workspace,
            projects: projects.into_iter().map(OpenProject::here).collect(),
            other_roots: BTreeSet::new(),
            covers_all: false,
            scope: Scope::Nearest,
            bases: Bases::default(),
            notices: Vec::new(),
        }
    }

    /// False if the command runs where a project could only be created.
    pub fn has_project(&self) -> bool {
        self.projects.iter().any(|project| project.exists())
    }

    /// The install roots of the repository that the command does not cover.
    pub fn other_roots(&self) -> &BTreeSet<RootName> {
        &self.other_roots
    }

    pub fn notice_of_other_roots(&self) -> Option<Warning> {
        if self.other_roots.is_empty() {
            return None;
        }
        Some(discover::notice_of_others(&self.other_roots))
    }
}

fn user_has_skills() -> bool {
    let (_, directories) = formats::with_agent_directories();
    disk::home().is_ok_and(|home| !directories.user_project(&home).entries().is_empty())
}

/// The location that `--global` stands for.
pub fn user_location(dir: PathBuf) -> Result<Location> {
    Ok(Location {
        root: Some(disk::real_path(&formats::user_root(&disk::home()?))),
        scope: Scope::User,
        ..Location::at(dir)
    })
}

/// Where `prosedeps` with no command opens, if that is not `location`: outside any project, on the
/// user's own skills.
pub fn fallback_location(location: &Location, store: Arc<Store>) -> Result<Option<Location>> {
    let (_, directories) = formats::with_agent_directories();
    let Ok(home) = disk::home() else {
        return Ok(None);
    };
    let is_chosen = location.scope != Scope::Nearest || location.root.is_some();
    if is_chosen || !user_has_skills() {
        return Ok(None);
    }
    // The command itself reports a project that cannot be opened.
    let Ok(here) = Engine::open(location, store, Recovery::Report) else {
        return Ok(None);
    };
    let place = discover::top_of(location);
    let has_own_skills = place != home && !directories.unlocked(&place, location.scope)?.is_empty();
    if here.has_project() || !here.other_roots.is_empty() || has_own_skills {
        return Ok(None);
    }
    user_location(location.dir.clone()).map(Some)
}
