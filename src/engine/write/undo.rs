//! Undoing the last writes.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::parts::Orders;
use crate::engine::{Engine, OpenProject};
use crate::install::bases::Bases;
use crate::install::history::{
    self, Effects, FilesEffect, LockEdit, Owner, PackageEffect, Record, WRITES_KEPT,
};
use crate::install::undo::Undo;
use crate::install::workspace::Workspace;
use crate::install::{Changeset, Overrides};
use crate::model::{CommitId, FileEdit, Goal, Node, PackageId, Plan, RootName, Source, UndoGoal};
use crate::resolve::pins;
use crate::util::disk;
use crate::util::error::{Error, Result};
use crate::{formats, text};

/// A write that can be undone.
pub struct PastWrite {
    pub record: Record,
    /// The one that its record's paths belong to.
    pub(super) workspace: Workspace,
}

/// What undoing one or more writes does to a package.
struct PackageUndo {
    from: Option<CommitId>,
    to: Option<CommitId>,
    files: FilesEffect,
}

impl Engine {
    /// The writes that can be undone, newest first.
    pub fn history(&self) -> Result<Vec<PastWrite>> {
        let mut owners = Vec::new();
        for project in &self.projects {
            if self.covers_all || project.id.root == RootName::HERE {
                owners.push(self.owner(project));
            }
        }
        let mut writes = Vec::new();
        for workspace in self.workspace.with_former() {
            for id in history::ids(&workspace)? {
                if let Some(record) = history::load(&workspace, id)?
                    && record.concerns(&owners)
                {
                    let workspace = workspace.clone();
                    writes.push(PastWrite { record, workspace });
                }
            }
        }
        writes.extend(self.last_write_of_first_release()?);
        writes.sort_by_key(|write| std::cmp::Reverse(write.record.id));
        writes.truncate(WRITES_KEPT);
        Ok(writes)
    }

    fn last_writes(&self, count: usize) -> Result<Vec<PastWrite>> {
        let mut writes = self.history()?;
        if writes.is_empty() {
            return Err(Error::new("There is nothing to undo"));
        }
        if count > writes.len() {
            let message = format!("Only {} can be undone", text::count(writes.len(), "write"));
            return Err(Error::new(message).hint("`prosedeps undo --list` shows them."));
        }
        writes.truncate(count);
        Ok(writes)
    }

    /// The goal that undoes the last `count` writes.
    pub fn undo_goal(&self, count: usize, overrides: Overrides) -> Result<Goal> {
        let mut goal = UndoGoal {
            writes: Vec::new(),
            is_a_redo: false,
            projects: BTreeSet::new(),
            edits: Vec::new(),
            overwritten: Vec::new(),
        };
        for PastWrite { record, .. } in self.last_writes(count)? {
            goal.writes.push(record.id.0);
            goal.is_a_redo = count == 1 && record.command == UndoGoal::COMMAND;
            for owner in &record.owners {
                goal.projects.insert(self.project_of(owner)?.id.clone());
            }
            for edit in record.edits {
                // An earlier release's write is undone by installing from the locks of that time.
                if edit.before != edit.after || record.effects.is_none() {
                    self.revert_edit(&mut goal, edit, overrides)?;
                }
            }
        }
        Ok(Goal::Undo(Box::new(goal)))
    }

    fn revert_edit(&self, goal: &mut UndoGoal, edit: LockEdit, overrides: Overrides) -> Result<()> {
        let project = self.project_of(&edit.owner)?;
        let path = project.root().join(&edit.path);
        let is_same_file = |other: &FileEdit| self.path_of(other).is_ok_and(|other| other == path);
        let index = if let Some(index) = goal.edits.iter().position(is_same_file) {
            index
        } else {
            let now = disk::read(&path)?;
            goal.edits.push(FileEdit {
                root: project.id.root.clone(),
                ..FileEdit::unchanged(project.format(), &edit.path, now)
            });
            goal.edits.len() - 1
        };
        let so_far = std::mem::replace(&mut goal.edits[index].after, edit.before);
        if so_far == edit.after {
            return Ok(());
        }
        if !overrides.replaces_edits() {
            let name = goal.edits[index].name();
            let message = format!("{name} has changed since prosedeps last wrote it");
            return Err(Error::new(message).hint(
                "Nothing was written. To undo anyway and keep a copy of it, pass --replace-edits \
                 (--force does so too).",
            ));
        }
        let is_kept_already = goal.overwritten.iter().any(|(other, _)| *other == path);
        if let Some(content) = so_far.filter(|_| !is_kept_already) {
            goal.overwritten.push((path, content));
        }
        Ok(())
    }

    pub(in crate::engine) fn path_of(&self, edit: &FileEdit) -> Result<std::path::PathBuf> {
        Ok(self.project(&edit.its_project())?.root().join(&edit.path))
    }

    pub(in crate::engine) fn project_of(&self, owner: &Owner) -> Result<&OpenProject> {
        let mut projects = self.projects.iter();
        let found = projects.find(|project| self.owner(project) == *owner);
        found.ok_or_else(|| {
            let root = self.workspace.path(&owner.root);
            let message = format!("That write also changed the project in {}", root.display());
            Error::new(message).hint("Nothing was written. Run `prosedeps undo --all`.")
        })
    }

    /// Fails if another write has been made since the goal was worked out.
    fn writes_of(&self, goal: &UndoGoal) -> Result<Vec<PastWrite>> {
        let writes = self.last_writes(goal.writes.len())?;
        let ids: Vec<_> = writes.iter().map(|write| write.record.id.0).collect();
        if ids != goal.writes {
            let error = Error::new("Another write was made while the undo was being prepared");
            return Err(error.hint("Nothing was written. Check `prosedeps undo --list`."));
        }
        Ok(writes)
    }

    pub(in crate::engine) fn plan_undo(&self, goal: &UndoGoal) -> Result<Plan> {
        let writes = self.writes_of(goal)?;
        let Some(effects) = effects_of(&writes) else {
            return self.plan_undo_of_earlier_release(goal, &writes);
        };
        let mut plan = Plan {
            edits: goal.edits.clone(),
            ..Plan::default()
        };
        for id in self.project_ids() {
            plan.graph.nodes.insert(id.clone(), Node::default());
        }
        for (package, PackageUndo { from, to, .. }) in self.packages_of(&effects) {
            let change = pins::offered(&package, from.as_ref(), to.as_ref(), to.as_ref());
            plan.changes.extend(change);
            let node = Node {
                pinned: from,
                commit: to,
                ..Node::default()
            };
            plan.graph.nodes.insert(package, node);
        }
        Ok(plan)
    }

    pub(super) fn prepare_undo<'a>(
        &'a self,
        goal: &UndoGoal,
        orders: Orders<'a>,
        bases: &'a Bases,
    ) -> Result<Changeset<'a>> {
        let order = orders.whole;
        let writes = self.writes_of(goal)?;
        let Some(effects) = effects_of(&writes) else {
            let mut changeset = self.prepare_installs(orders, bases)?;
            self.bring_back_work(&writes, order.plan, &mut changeset)?;
            return Ok(changeset);
        };
        let packages = self.packages_of(&effects);
        let projects = self.projects.iter();
        let undo = Undo {
            workspace: &self.workspace,
            store: &self.store,
            overrides: order.overrides,
            roots: projects.map(|project| project.root().to_owned()).collect(),
            writes: effects,
        };
        let mut changeset = undo.prepare()?;
        for (package, PackageUndo { files, .. }) in packages {
            if files == FilesEffect::Created {
                changeset.created.insert(package.clone());
            }
            match files {
                FilesEffect::Untouched => {}
                FilesEffect::Removed => changeset.outcome.removed.push(package),
                FilesEffect::Created | FilesEffect::Replaced => {
                    changeset.outcome.installed.push(package);
                }
            }
        }
        Ok(changeset)
    }
}

/// `None` if any of the writes was made by an earlier release, which did not record them.
fn effects_of(writes: &[PastWrite]) -> Option<Vec<&Effects>> {
    let records = writes.iter().map(|write| &write.record);
    records.map(|record| record.effects.as_ref()).collect()
}

impl Engine {
    /// `writes` is newest first.
    fn packages_of(&self, writes: &[&Effects]) -> BTreeMap<PackageId, PackageUndo> {
        let mut packages = BTreeMap::new();
        for effect in writes.iter().flat_map(|write| &write.packages) {
            let Some(id) = self.package_id(effect) else {
                continue;
            };
            let files = match effect.files {
                FilesEffect::Created => FilesEffect::Removed,
                FilesEffect::Removed => FilesEffect::Created,
                same => same,
            };
            match packages.entry(id) {
                Entry::Vacant(newest) => {
                    newest.insert(PackageUndo {
                        from: effect.to.clone(),
                        to: effect.from.clone(),
                        files,
                    });
                }
                Entry::Occupied(mut later) => {
                    // Git may have changed a pin between two writes that left it alone. That stays.
                    if effect.from != effect.to {
                        later.get_mut().to.clone_from(&effect.from);
                    }
                    if files != FilesEffect::Untouched {
                        later.get_mut().files = files;
                    }
                }
            }
        }
        packages
    }

    /// `None` for a format that only a later release knows.
    fn package_id(&self, effect: &PackageEffect) -> Option<PackageId> {
        let format = formats::by_key(&effect.format)?.id();
        let repo = effect.repo.clone();
        let package = match &effect.name {
            Some(name) => {
                let name = name.as_str().into();
                PackageId::new(format, Source::Named { repo, name })
            }
            None => PackageId::git(format, repo, &effect.path),
        };
        let Some(root) = effect.root.clone() else {
            return Some(package);
        };
        let format = effect.format.clone();
        let project = self.project_of(&Owner { format, root }).ok()?;
        Some(package.in_root(&project.id.root))
    }
}
