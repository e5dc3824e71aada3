//! The review of one install root.

use std::sync::Arc;

use super::deployed::{self, ChangedFile};
use super::pins::{self, CommitlessEntries, LockedState};
use super::scratch::ScratchCopy;
use super::{BaseAndHead, Changes};
use crate::engine::plan::usages::UsageSnapshot;
use crate::engine::{Engine, Examiner};
use crate::examine::Detail;
use crate::formats;
use crate::git::Store;
use crate::project::{Format, Project};
use crate::util::disk;
use crate::util::error::Result;

pub struct RootReview<'a> {
    /// From the top of the repository.
    pub root: &'a str,
    pub copies: &'a BaseAndHead<ScratchCopy>,
    pub store: &'a Arc<Store>,
}

/// The projects of the formats in which something changed.
#[derive(Default)]
struct ChangedProjects {
    /// Only those that have a lock there.
    at_base: Vec<Box<dyn Project>>,
    at_head: Vec<Box<dyn Project>>,
    files: Vec<ChangedFile>,
}

impl RootReview<'_> {
    /// `None` where nothing changed.
    pub fn run(&self, formats: &[&'static dyn Format]) -> Result<Option<Changes>> {
        let changed = self.open_what_changed(formats)?;
        if changed.at_head.is_empty() {
            return Ok(None);
        }
        let old_entries = commitless_entries(&changed.at_base);
        let new_entries = commitless_entries(&changed.at_head);
        let base = Engine::reading(changed.at_base, self.store.clone());
        let head = Engine::reading(changed.at_head, self.store.clone());
        let old = base.inspect()?;
        // With its lock gone a project pins nothing, whatever its other files say.
        let new =
            head.inspect_only(|format| self.copies.head.has_lock(formats::get(format), self.root))?;
        if let Some(error) = new.project_errors().into_iter().next() {
            return Err(error);
        }

        let locks = BaseAndHead {
            base: LockedState {
                graph: &old.graph,
                entries: old_entries,
            },
            head: LockedState {
                graph: &new.graph,
                entries: new_entries,
            },
        };
        let mut plan = pins::plan(&locks, self.store);
        for warning in &new.warnings {
            if !old.warnings.contains(warning) {
                plan.warnings.push(warning.clone());
            }
        }
        for error in old.project_errors() {
            let hint = "This error is in the base revision. Packages that could not be read there \
                        are reviewed as new.";
            plan.warnings.push(error.hint(hint));
        }
        deployed::flag_unexplained(&mut plan, &head, &changed.files);
        let used_at_base = UsageSnapshot::as_locked(&base, &old.graph);
        let examined =
            Examiner::new(None, Detail::Full).examine_read_only(&head, plan, used_at_base)?;
        Ok(Some(Changes {
            root: self.root.to_owned(),
            engine: Arc::new(head),
            examined: Arc::new(examined),
        }))
    }

    fn open_what_changed(&self, formats: &[&'static dyn Format]) -> Result<ChangedProjects> {
        let BaseAndHead { base, head } = self.copies;
        let versions = BaseAndHead {
            base: base.version(),
            head: head.version(),
        };
        let mut changed = ChangedProjects::default();
        for &format in formats {
            let at_base = base.open(format, self.root)?;
            let at_head = head.open(format, self.root)?;
            let projects = BaseAndHead {
                base: &*at_base,
                head: &*at_head,
            };
            let files = deployed::changed(self.root, versions, projects)?;
            if files.is_empty() && !self.has_changed_lock(format)? {
                continue;
            }
            changed.files.extend(files);
            if base.has_lock(format, self.root) {
                changed.at_base.push(at_base);
            }
            changed.at_head.push(at_head);
        }
        Ok(changed)
    }

    fn has_changed_lock(&self, format: &dyn Format) -> Result<bool> {
        for lock in format.layout().locks {
            let read = |copy: &ScratchCopy| disk::read(&copy.folder(self.root).join(lock));
            if read(&self.copies.base)? != read(&self.copies.head)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn commitless_entries(projects: &[Box<dyn Project>]) -> CommitlessEntries {
    projects
        .iter()
        .flat_map(|project| project.entries_without_a_commit())
        .collect()
}
