//! Taking back the last writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::engine::Engine;
use crate::git::worktree;
use crate::install::record;
use crate::install::record::{Edit, Owner, Record, Replaced, WRITES_KEPT};
use crate::install::workspace::WriteId;
use crate::model::{FileEdit, Goal, Restore};
use crate::project::{Kept, Project};
use crate::util::disk;
use crate::util::error::{Error, Result};
use crate::{formats, text};

impl Engine {
    /// The writes that can be undone, newest first.
    pub fn history(&self) -> Result<Vec<Record>> {
        let owners: Vec<_> = self
            .projects
            .iter()
            .map(|project| self.owner(&**project))
            .collect();
        let mut records = Vec::new();
        for id in record::ids(&self.workspace)? {
            records.extend(
                record::load(&self.workspace, id)?.filter(|record| record.concerns(&owners)),
            );
        }
        records.extend(self.last_write_in_format_1()?);
        records.sort_by_key(|record| std::cmp::Reverse(record.id));
        records.truncate(WRITES_KEPT);
        Ok(records)
    }

    /// The last `steps` writes, newest first.
    fn last_writes(&self, steps: usize) -> Result<Vec<Record>> {
        let mut records = self.history()?;
        if records.is_empty() {
            return Err(Error::new("There is nothing to undo"));
        }
        if steps > records.len() {
            let error = Error::new(format!(
                "Only {} can be undone",
                text::count(records.len(), "write")
            ));
            return Err(error.hint("`prosedeps undo --list` shows them."));
        }
        records.truncate(steps);
        Ok(records)
    }

    /// The goal that takes back the last `steps` writes. With `force`, edits made since or between them go too.
    pub fn undo_goal(&self, steps: usize, force: bool) -> Result<Goal> {
        let mut formats = BTreeSet::new();
        let mut edits: Vec<FileEdit> = Vec::new();
        for record in self.last_writes(steps)? {
            for owner in &record.owners {
                formats.insert(self.project_of(owner)?.format());
            }
            for Edit {
                owner,
                path,
                before,
                after,
            } in record.edits
            {
                let project = self.project_of(&owner)?;
                let known = edits
                    .iter()
                    .position(|edit| edit.format == project.format() && edit.path == path);
                let index = match known {
                    Some(index) => index,
                    None => {
                        let now = disk::read(&project.root().join(&path))?;
                        edits.push(FileEdit {
                            format: project.format(),
                            path,
                            before: now.clone(),
                            after: now,
                        });
                        edits.len() - 1
                    }
                };
                if edits[index].after != after && !force {
                    let name = edits[index].path.display();
                    let error =
                        Error::new(format!("{name} has changed since prosedeps last wrote it"));
                    return Err(error.hint(
                        "Undoing would lose that change. Pass --force to undo all the same.",
                    ));
                }
                edits[index].after = before;
            }
        }
        let goal = Goal::Restore(Restore {
            steps,
            formats,
            edits,
        });
        for project in self.taking_part(&goal) {
            project.introduce_kept(&self.kept_for(project, &goal)?, &self.store);
        }
        Ok(goal)
    }

    /// For an undo, what the writes that it takes back had replaced in `project`, oldest first.
    pub(in crate::engine) fn kept_for(
        &self,
        project: &dyn Project,
        goal: &Goal,
    ) -> Result<Vec<Kept>> {
        let Goal::Restore(undo) = goal else {
            return Ok(Vec::new());
        };
        let owner = self.owner(project);
        let replaced = self
            .last_writes(undo.steps)?
            .into_iter()
            .rev()
            .flat_map(|record| record.replaced);
        let kept = |Replaced {
                        path, kept_at, pin, ..
                    }| Kept {
            path: self.workspace.path(&path),
            kept_at: self.workspace.path(&kept_at),
            pin,
        };
        Ok(replaced
            .filter(|replaced| replaced.owner == owner)
            .map(kept)
            .collect())
    }

    fn project_of(&self, owner: &Owner) -> Result<&dyn Project> {
        let found = self
            .projects
            .iter()
            .map(|project| &**project)
            .find(|project| self.owner(*project) == *owner);
        found.ok_or_else(|| {
            let root = self.workspace.path(&owner.root);
            let hint = match formats::optional().find(|format| format.key() == owner.format) {
                Some(format) => format!("Run the undo there, with `--include {}`.", format.key()),
                None => "Run the undo there.".to_owned(),
            };
            Error::new(format!(
                "That write also changed the project in {}",
                root.display()
            ))
            .hint(hint)
        })
    }

    /// The first release kept one record for each project, in a folder of its own. They are read where they lie.
    fn last_write_in_format_1(&self) -> Result<Option<Record>> {
        let mut found = Vec::new();
        for project in &self.projects {
            let state = self.folder_in_format_1(&**project);
            found.extend(
                read_format_1(&state, project.root())?.map(|record| (&**project, state, record)),
            );
        }
        let Some(id) = found.iter().map(|(.., record)| record.write).max() else {
            return Ok(None);
        };
        let mut record = Record {
            id,
            command: "write".into(),
            changes: Vec::new(),
            owners: Vec::new(),
            edits: Vec::new(),
            replaced: Vec::new(),
        };
        for (project, state, old) in found.into_iter().filter(|(.., old)| old.write == id) {
            let owner = self.owner(project);
            for EditInFormat1 {
                path,
                before,
                after,
            } in old.edits
            {
                for kept in project.kept_in_format_1(before.as_deref().unwrap_or_default(), &state)
                {
                    let (path, kept_at) = (
                        self.workspace.store(&kept.path),
                        self.workspace.store(&kept.kept_at),
                    );
                    record.replaced.push(Replaced {
                        owner: owner.clone(),
                        path,
                        kept_at,
                        pin: kept.pin,
                    });
                }
                record.edits.push(Edit {
                    owner: owner.clone(),
                    path,
                    before,
                    after,
                });
            }
            record.owners.push(owner);
        }
        Ok(Some(record))
    }

    fn folder_in_format_1(&self, project: &dyn Project) -> PathBuf {
        let root = project.root();
        let (base, key) = match worktree::git_dir(root).zip(worktree::top_level(root)) {
            Some((git_dir, top)) => (git_dir.join("prosedeps"), disk::relative(root, top)),
            None => (
                self.store.settings().cache.dir().join("projects"),
                root.display().to_string(),
            ),
        };
        base.join(format!(
            "{}-{}",
            project.format().key(),
            disk::folder_name(key)
        ))
    }
}

#[derive(Deserialize)]
struct RecordInFormat1 {
    write: WriteId,
    edits: Vec<EditInFormat1>,
}

#[derive(Deserialize)]
struct EditInFormat1 {
    path: PathBuf,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

fn read_format_1(state: &Path, root: &Path) -> Result<Option<RecordInFormat1>> {
    // A pending record was written before the lock. If it is cut short, or the files do not match it, that write
    // never took place.
    if let Ok(Some(pending)) =
        record::read_json::<RecordInFormat1>(&state.join("undo-v1.pending.json"))
    {
        let was_made = |edit: &EditInFormat1| {
            disk::read(&root.join(&edit.path)).is_ok_and(|now| now == edit.after)
        };
        if pending.edits.iter().all(was_made) {
            return Ok(Some(pending));
        }
    }
    record::read_json(&state.join("undo-v1.json"))
}
