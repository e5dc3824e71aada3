//! What someone else changed: the locks at two points of the project's own history.
//!
//! ```text
//! base, head ──scratch copies──▶ two graphs ──pins, deployed──▶ Plan ──examine──▶ Examined
//! ```

pub mod address;
mod deployed;
pub mod inspect;
mod pins;
pub mod range;
pub mod scratch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::range::Range;
use self::scratch::ScratchCopy;
use super::plan::usages::Taken;
use super::{Engine, Examined, Examiner};
use crate::examine::Detail;
use crate::formats;
use crate::git::worktree::version::ProjectVersion;
use crate::git::{Store, worktree};
use crate::model::Location;
use crate::project::{Format, Project};
use crate::util::error::{Error, Result};
use crate::util::{disk, repo_path};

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

pub struct Review {
    /// `main → the work tree`.
    pub title: String,
    pub roots: Vec<Changes>,
    /// Why a root could not be reviewed.
    pub errors: Vec<Error>,
    /// The engines read from it.
    _head: ScratchCopy,
}

impl Review {
    /// Whether `review --exit-code` fails.
    pub fn is_flagged(&self) -> bool {
        self.roots.iter().any(Changes::is_flagged)
    }
}

/// Reviews every install root of the repository that holds `location`, or the one that it names.
pub fn review(location: &Location, range: &Range, store: &Arc<Store>) -> Result<Review> {
    let location = formats::outside_installed(location);
    let top = worktree::top_level(location.root.as_ref().unwrap_or(&location.dir))
        .ok_or_else(|| Error::new("There is no history to review: this is no git repository"))?;
    let points = range.find(top)?;
    let (base, head) = (ScratchCopy::of(points.base)?, ScratchCopy::of(points.head)?);

    let (mut roots, mut errors) = (Vec::new(), Vec::new());
    for (root, formats) in roots_of([&base, &head]) {
        if location
            .root
            .as_ref()
            .is_some_and(|only| disk::relative(only, top) != root)
        {
            continue;
        }
        match (Root {
            name: &root,
            base: &base,
            head: &head,
            store,
        })
        .review(&formats)
        {
            Ok(changes) => roots.extend(changes),
            Err(error) if root.is_empty() => errors.push(error),
            Err(error) => errors.push(error.detail(format!("In {root}"))),
        }
        store.cancel().check()?;
    }
    Ok(Review {
        title: points.title,
        roots,
        errors,
        _head: head,
    })
}

/// Each folder that has a lock at either point, with the formats of its locks.
fn roots_of(copies: [&ScratchCopy; 2]) -> BTreeMap<String, Vec<&'static dyn Format>> {
    let mut roots: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for format in formats::ALL {
        let folders: BTreeSet<_> = copies
            .iter()
            .flat_map(|copy| copy.roots_of(*format))
            .collect();
        for folder in folders {
            roots.entry(folder).or_default().push(*format);
        }
    }
    roots
}

struct Root<'a> {
    name: &'a str,
    base: &'a ScratchCopy,
    head: &'a ScratchCopy,
    store: &'a Arc<Store>,
}

impl Root<'_> {
    /// `None` where nothing changed.
    fn review(&self, formats: &[&'static dyn Format]) -> Result<Option<Changes>> {
        let changed = self.open_what_changed(formats)?;
        if changed.after.is_empty() {
            return Ok(None);
        }
        let entries = [&changed.before, &changed.after].map(|projects| {
            pins::Entries::from_iter(
                projects
                    .iter()
                    .flat_map(|project| project.entries_without_a_commit()),
            )
        });
        let before = Engine::reading(changed.before, self.store.clone());
        let after = Engine::reading(changed.after, self.store.clone());
        let old = before.inspect()?;
        // With its lock gone a project pins nothing, whatever its other files say.
        let new =
            after.inspect_only(|format| self.head.has_lock(formats::get(format), self.name))?;
        if let Some(error) = new.own_errors().into_iter().next() {
            return Err(error);
        }

        let mut plan = pins::plan([&old.graph, &new.graph], &entries, self.store);
        plan.warnings.extend(
            new.warnings
                .iter()
                .filter(|warning| !old.warnings.contains(warning))
                .cloned(),
        );
        let as_warning = |error: Error| {
            error.hint("That is at the base. What it hides there is reviewed as new.")
        };
        plan.warnings
            .extend(old.own_errors().into_iter().map(as_warning));
        deployed::flag_unexplained(&mut plan, &after, &changed.files);
        let examined = Examiner::new(None, Detail::Full).examine_to_read(
            &after,
            plan,
            Taken::as_locked(&before, &old.graph),
        )?;
        Ok(Some(Changes {
            root: self.name.to_owned(),
            engine: Arc::new(after),
            examined: Arc::new(examined),
        }))
    }

    fn open_what_changed(&self, formats: &[&'static dyn Format]) -> Result<Changed> {
        let mut changed = Changed::default();
        for format in formats {
            let before = self.base.open(*format, self.name)?;
            let after = self.head.open(*format, self.name)?;
            let files = deployed::changed(
                self.name,
                [self.base.version(), self.head.version()],
                [&*before, &*after],
            )?;
            if files.is_empty() && !self.has_changed_lock(*format)? {
                continue;
            }
            changed.files.extend(files);
            changed
                .before
                .extend(self.base.has_lock(*format, self.name).then_some(before));
            changed.after.push(after);
        }
        Ok(changed)
    }

    fn has_changed_lock(&self, format: &dyn Format) -> Result<bool> {
        for lock in format.layout().locks {
            let read = |copy: &ScratchCopy| disk::read(&copy.folder(self.name).join(lock));
            if read(self.base)? != read(self.head)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The projects of one root in which something changed.
#[derive(Default)]
struct Changed {
    before: Vec<Box<dyn Project>>,
    after: Vec<Box<dyn Project>>,
    files: Vec<deployed::ChangedFile>,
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
