//! What brings the installed copies to a plan.

pub mod copies;
pub mod edits;
pub mod merge;
pub mod stage;
pub mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use self::copies::AgentFolders;
use self::stage::{Content, Steps};
use super::contents::digests::{Digests, Edit};
use super::contents::folder::Version;
use super::contents::{digests, folder};
use super::files::lock::Skill;
use super::files::root::SkillsRoot;
use super::resolve::recover;
use super::resolve::recover::LockedSkill;
use crate::git::Store;
use crate::install::transaction::{Holds, Occupant};
use crate::model::{Goal, Plan};
use crate::project::{Prepared, Standing, WriteContext};
use crate::util::error::{Error, Result};
use crate::util::{disk, sync};

/// One skill's part in the write.
struct Task<'a> {
    skill: &'a Skill,
    /// `None` where it is unknown.
    old: Option<Version>,
    new: Version,
    /// Those that the write is concerned with.
    copies: Vec<Copy>,
}

struct Copy {
    path: PathBuf,
    /// Taken before the files were read.
    fingerprint: String,
    digests: Digests,
}

impl Task<'_> {
    fn moves(&self) -> bool {
        self.old.as_ref() != Some(&self.new)
    }

    fn is_unedited(&self, copy: &Copy) -> bool {
        self.old
            .iter()
            .chain([&self.new])
            .any(|version| version.digests.is_installed_as(&copy.digests))
    }
}

pub fn prepare<'a>(
    root: &'a SkillsRoot,
    plan: &'a Plan,
    context: WriteContext<'a>,
) -> Result<Prepared<'a>> {
    let folders = AgentFolders::of(&root.dir)?;
    let is_install = context.request.goal == Goal::Install;
    let tasks = tasks(root, plan, &folders, context)?;
    let other_versions = copies_of_other_versions(&tasks, context.store)?;

    let mut steps = Steps::new(&root.dir, context);
    for task in &tasks {
        let name = &task.skill.name;
        let main_place = AgentFolders::main_place(&root.dir, name);
        if let Some(link) = folders.link_elsewhere(name).filter(|_| task.moves()) {
            return Err(folders.in_the_way(&link));
        }
        for copy in &task.copies {
            let is_free_of_work = task.is_unedited(copy) || other_versions.contains(&copy.path);
            bring_copy(task, copy, is_free_of_work, context, &mut steps)?;
        }

        let is_missing = folders.copies(name).is_empty() || folders.has_dangling_link(name);
        let new_place = if is_missing {
            folders.free_main_place(name)?
        } else {
            None
        };
        if let Some(place) = &new_place {
            steps.put(task.skill, place, None, Content::Version(task.new.clone()));
        }
        if (new_place.is_some() || (is_install && main_place.is_dir()))
            && let Some(link) = folders.missing_link(name)?
        {
            steps.put(task.skill, &link.path, None, Content::Link(link.target));
        }
    }
    Ok(steps.prepared())
}

/// One for each skill that the plan leaves at a known commit.
fn tasks<'a>(
    root: &'a SkillsRoot,
    plan: &Plan,
    folders: &AgentFolders,
    context: WriteContext<'_>,
) -> Result<Vec<Task<'a>>> {
    let mut wanted = Vec::new();
    for locked in &root.contents()?.entries {
        let node = plan.graph.nodes.get(&locked.skill.id());
        wanted.extend(node.and_then(|node| Some((locked, node, node.commit.as_ref()?))));
    }
    let pinned = wanted.iter().filter(|(_, node, _)| node.pinned.is_some());
    let pins = recover::all(
        context.store,
        pinned.map(|(locked, ..)| LockedSkill::clone(locked)),
    );

    let tasks = sync::map_in_parallel(
        &wanted,
        sync::cores(),
        |&(LockedSkill { skill, .. }, node, commit)| {
            let old = pins
                .get(&skill.name)
                .cloned()
                .transpose()?
                .flatten()
                .map(|pin| pin.version);
            if old.as_ref().map(|old| &old.commit) != node.pinned.as_ref() {
                let error = Error::new(format!(
                    "{} changed on disk after the plan was made",
                    skill.name
                ));
                return Err(error.hint("Nothing was written. Run the command again."));
            }
            let new = match &old {
                Some(old) if old.commit == *commit => old.clone(),
                _ => folder::version_at(
                    context.store,
                    skill,
                    commit,
                    node.folder.as_deref().unwrap_or_default(),
                )?,
            };
            let mut task = Task {
                skill,
                old,
                new,
                copies: Vec::new(),
            };
            // Only `install` is there to put right what no plan shows.
            if task.moves() || context.request.goal == Goal::Install {
                task.copies = folders
                    .copies(&skill.name)
                    .into_iter()
                    .map(read_copy)
                    .collect::<Result<_>>()?;
            }
            Ok(task)
        },
    );
    tasks.into_iter().collect()
}

fn read_copy(path: PathBuf) -> Result<Copy> {
    let fingerprint = disk::fingerprint(&path)?;
    let digests = Digests::of(&digests::read(&path)?);
    Ok(Copy {
        path,
        fingerprint,
        digests,
    })
}

/// The copies that differ from the pin only by being another of upstream's versions, as after a pull of the lock.
fn copies_of_other_versions(tasks: &[Task<'_>], store: &Store) -> Result<BTreeSet<PathBuf>> {
    let mut by_repo: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for task in tasks.iter().filter(|task| task.old.is_some()) {
        for copy in task.copies.iter().filter(|copy| !task.is_unedited(copy)) {
            by_repo
                .entry(&task.skill.repo)
                .or_default()
                .push((task.skill, copy));
        }
    }
    let repos = Vec::from_iter(by_repo.into_values());
    let found = sync::map_in_parallel(&repos, store.settings().jobs, |copies| {
        let questions: Vec<_> = copies
            .iter()
            .map(|(skill, copy)| (*skill, &copy.digests))
            .collect();
        let matched = copies
            .iter()
            .zip(edits::are_upstreams(store, &questions))
            .filter(|(_, is)| *is);
        Vec::from_iter(matched.map(|((_, copy), _)| copy.path.clone()))
    });
    store.cancel().check()?;
    Ok(found.into_iter().flatten().collect())
}

fn bring_copy(
    task: &Task<'_>,
    copy: &Copy,
    is_free_of_work: bool,
    context: WriteContext<'_>,
    steps: &mut Steps<'_>,
) -> Result<()> {
    let Task {
        skill, old, new, ..
    } = task;
    let is_as_wanted = if context.force {
        new.digests == copy.digests
    } else {
        task.is_unedited(copy)
    };
    if !task.moves() && is_as_wanted {
        return Ok(());
    }
    let pin = old.as_ref().map(|old| old.commit.clone());
    let occupant = Occupant {
        fingerprint: copy.fingerprint.clone(),
        holds: Holds::NoWork,
        pin,
    };
    let upstreams = Content::Version(new.clone());
    let differences = old
        .as_ref()
        .map(|old| old.digests.edits_in(&copy.digests))
        .unwrap_or_default();
    let only_lacks_files = !differences.is_empty()
        && differences
            .iter()
            .all(|edit| matches!(edit, Edit::Deleted(_)));
    match old {
        // It is an earlier version, or the user deleted what came since. Nothing tells which.
        _ if is_free_of_work && only_lacks_files && !task.is_unedited(copy) => {
            steps.warn_of_replacing(
                &copy.path,
                differences.iter().map(ToString::to_string).collect(),
            );
            steps.put(
                skill,
                &copy.path,
                Some(Occupant {
                    holds: Holds::MaybeWork,
                    ..occupant
                }),
                upstreams,
            );
        }
        _ if is_free_of_work => steps.put(skill, &copy.path, Some(occupant), upstreams),
        // The gate has made sure that a person saw what goes, or gave --force.
        None => {
            steps.warn_of_replacing(
                &copy.path,
                vec!["Its version is unknown, so edits cannot be told from it".into()],
            );
            steps.put(
                skill,
                &copy.path,
                Some(Occupant {
                    holds: Holds::MaybeWork,
                    ..occupant
                }),
                upstreams,
            );
        }
        Some(old) if task.moves() => {
            let other = new.files(context.store, &skill.repo)?;
            let merged = edits::merge_onto(context.store, skill, old, &copy.path, &other)?;
            steps.put_merged(skill, &copy.path, occupant, merged);
        }
        Some(old) => {
            let edits = old
                .digests
                .edits_in(&copy.digests)
                .iter()
                .map(ToString::to_string)
                .collect();
            steps.put_over_work(
                skill,
                &copy.path,
                occupant,
                upstreams,
                (Standing::OnItsPin, edits),
            );
        }
    }
    Ok(())
}
