//! What someone else changed: the locks at two revisions in the project's own history.
//!
//! ```text
//! base, head ──scratch copies──▶ two graphs ──pins, deployed──▶ Plan ──examine──▶ Examined
//! ```

pub mod address;
mod deployed;
pub mod inspect;
mod pins;
mod range;
mod root;
mod scratch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::range::Range;
use self::root::RootReview;
use self::scratch::ScratchCopy;
use super::{Engine, Examined};
use crate::formats;
use crate::git::worktree::version::ProjectVersion;
use crate::git::{Store, worktree};
use crate::model::Location;
use crate::project::Format;
use crate::util::error::{Error, Result};
use crate::util::{disk, repo_path};

/// One value for each of the two revisions that are compared.
#[derive(Clone, Copy)]
struct BaseAndHead<T> {
    base: T,
    head: T,
}

/// Changes that are only to be read, with the engine that can show more of them.
#[derive(Clone)]
pub struct Changes {
    /// The install root, from the top of the repository.
    pub root: String,
    pub engine: Arc<Engine>,
    pub examined: Arc<Examined>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.examined.rows().is_empty()
    }

    /// Whether `--exit-code` fails on these changes.
    pub fn is_flagged(&self) -> bool {
        self.examined.rows().iter().any(|row| !row.flags.is_empty())
    }
}

pub struct RepositoryReview {
    /// `main → the work tree`.
    pub title: String,
    pub roots: Vec<Changes>,
    /// Why a root could not be reviewed.
    pub errors: Vec<Error>,
    /// The engines read from it, so it must live as long as they do.
    _head: ScratchCopy,
}

impl RepositoryReview {
    /// Whether `review --exit-code` fails.
    pub fn is_flagged(&self) -> bool {
        self.roots.iter().any(Changes::is_flagged)
    }
}

/// Reviews every install root of the repository that holds `location`, or the one that it names.
pub fn review(location: &Location, range: &Range, store: &Arc<Store>) -> Result<RepositoryReview> {
    let location = formats::outside_installed(location);
    let start = location.root.as_ref().unwrap_or(&location.dir);
    let Some(top) = worktree::top_level(start) else {
        let error = Error::new(format!("Not a git repository: {}", start.display()));
        return Err(error.hint("`review` compares two git revisions. Run it inside a repository."));
    };
    let versions = range.versions(top)?;
    let copies = BaseAndHead {
        base: ScratchCopy::of(versions.base)?,
        head: ScratchCopy::of(versions.head)?,
    };
    let mut formats_by_root = roots_of(&copies);
    if let Some(only) = &location.root {
        let only = disk::relative(only, top);
        formats_by_root.retain(|root, _| *root == only);
    }

    let mut roots = Vec::new();
    let mut errors = Vec::new();
    for (root, formats) in &formats_by_root {
        let review = RootReview {
            root,
            copies: &copies,
            store,
        };
        match review.run(formats) {
            Ok(Some(changes)) => roots.push(changes),
            Ok(None) => {}
            Err(error) if root.is_empty() => errors.push(error),
            Err(error) => errors.push(error.detail(format!("In {root}"))),
        }
        store.cancel().check()?;
    }
    Ok(RepositoryReview {
        title: range.title(),
        roots,
        errors,
        _head: copies.head,
    })
}

/// Each directory that has a lock at either revision, with the formats of its locks.
fn roots_of(copies: &BaseAndHead<ScratchCopy>) -> BTreeMap<String, Vec<&'static dyn Format>> {
    let mut roots: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &format in formats::ALL {
        let mut folders = BTreeSet::new();
        folders.extend(copies.base.roots_of(format));
        folders.extend(copies.head.roots_of(format));
        for folder in folders {
            roots.entry(folder).or_default().push(format);
        }
    }
    roots
}

/// The files of `version` below `root`, each with its path from there.
fn files_below<'a>(
    version: &'a ProjectVersion,
    root: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    version
        .paths()
        .filter_map(move |path| Some((path, repo_path::below(path, root)?)))
}
