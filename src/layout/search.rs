//! The walk from the working directory up to a project's root.
//!
//! The walk ends at the top of the git repository, or outside git at the top of the file system.

use std::path::{Path, PathBuf};

use super::FormatLayout;
use crate::git::worktree;
use crate::model::Location;
use crate::util::platform;

/// A directory that may be a root. The format says whether it is one.
pub struct RootCandidate<'a> {
    pub dir: &'a Path,
    pub stage: SearchStage,
    search: &'a UpwardSearch<'a>,
}

/// How the search came to a directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchStage {
    /// `--root` or `--global` names it, so there is no walk.
    Named,
    /// It is the working directory, or above it.
    Walking,
    /// The walk found nothing. It is the top of the repository, or outside git the working
    /// directory.
    Fallback,
}

impl RootCandidate<'_> {
    /// `None` outside git.
    pub fn repository_top(&self) -> Option<&Path> {
        self.search.repository_top
    }

    /// Whether the walk started below the home directory and has come up to it, or past it.
    pub fn has_reached_home(&self) -> bool {
        let Some(home) = &self.search.home else {
            return false;
        };
        let started_below = self.search.start != home && self.search.start.starts_with(home);
        started_below && home.starts_with(self.dir)
    }
}

/// The nearest root of one format.
pub fn find_root(
    location: &Location,
    layout: &FormatLayout,
    is_root: impl Fn(&RootCandidate<'_>) -> bool,
) -> Option<PathBuf> {
    let search = &UpwardSearch::starting_at(location.root.as_ref().unwrap_or(&location.dir));
    let accept = |dir: &Path, stage| {
        let candidate = RootCandidate { dir, stage, search };
        if !is_root(&candidate) {
            return None;
        }
        Some(dir.to_owned())
    };
    if let Some(named) = &location.root {
        return accept(named, SearchStage::Named);
    }
    for dir in search.upwards() {
        if let Some(attached) = attached_root_in(dir, layout) {
            // The user's own root is not that of every directory below the home directory.
            if !search.is_home(dir) || search.start.starts_with(&attached) {
                return Some(attached);
            }
        }
        if let Some(root) = accept(dir, SearchStage::Walking) {
            return Some(root);
        }
    }
    let fallback = search.repository_top.unwrap_or(search.start);
    accept(fallback, SearchStage::Fallback)
}

/// The directory that holds all the projects around `start`: the top of the repository.
///
/// Outside git it is the nearest directory with a lockfile or an attached root. An optional format
/// does not count, since adding one to a project must not change what a command covers.
pub fn find_top(start: &Path, layouts: &[&FormatLayout]) -> PathBuf {
    let search = UpwardSearch::starting_at(start);
    if let Some(top) = search.repository_top {
        return top.to_owned();
    }
    for dir in search.upwards() {
        for layout in layouts.iter().filter(|layout| !layout.is_optional) {
            let has_attached_root = attached_root_in(dir, layout).is_some() && !search.is_home(dir);
            if has_attached_root || layout.has_lock_in(dir) {
                return dir.to_owned();
            }
        }
    }
    start.to_owned()
}

fn attached_root_in(dir: &Path, layout: &FormatLayout) -> Option<PathBuf> {
    let attached = dir.join(layout.attached_root?);
    attached.is_dir().then_some(attached)
}

/// All paths are canonical.
struct UpwardSearch<'a> {
    start: &'a Path,
    repository_top: Option<&'a Path>,
    home: Option<PathBuf>,
}

impl<'a> UpwardSearch<'a> {
    fn starting_at(start: &'a Path) -> Self {
        Self {
            start,
            repository_top: worktree::top_level(start),
            // A home directory that cannot be opened is not on the way up.
            home: std::env::home_dir().and_then(|home| platform::canonicalize(home).ok()),
        }
    }

    fn upwards(&self) -> impl Iterator<Item = &'a Path> {
        let top = self.repository_top;
        self.start
            .ancestors()
            .take_while(move |dir| top.is_none_or(|top| dir.starts_with(top)))
    }

    fn is_home(&self, dir: &Path) -> bool {
        self.home.as_deref() == Some(dir)
    }
}
