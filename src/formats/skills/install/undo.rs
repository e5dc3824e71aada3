//! Taking writes back: the earlier lock, and each copy as it was, with any edits that were made since.

use std::path::Path;

use super::copies::AgentFolders;
use super::merge::merge;
use super::stage::{Content, Steps};
use crate::formats::skills::contents::digests;
use crate::formats::skills::contents::digests::Digests;
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::files::lock::{Lock, Skill};
use crate::formats::skills::files::root::SkillsRoot;
use crate::formats::skills::names::{FORMAT, LOCK, folder_name};
use crate::formats::skills::resolve;
use crate::formats::skills::resolve::recover;
use crate::formats::skills::resolve::recover::LockedSkill;
use crate::install::transaction::{Holds, Occupant};
use crate::model::{FileEdit, Plan};
use crate::project::{Facts, Kept, Prepared, Unknown, WriteContext};
use crate::resolve::pins;
use crate::util::disk;
use crate::util::error::Result;

/// The lock as the undo leaves it.
fn restored_lock(root: &SkillsRoot, edits: &[FileEdit]) -> Result<Lock> {
    match edits
        .iter()
        .find(|edit| edit.format == FORMAT && edit.path == Path::new(LOCK))
    {
        Some(FileEdit {
            after: Some(bytes), ..
        }) => Lock::parse(bytes),
        Some(_) => Ok(Lock::default()),
        None => Ok(root.contents()?.lock.clone()),
    }
}

/// `None` also where the present lock cannot be read, which a forced undo puts right.
fn present_entry<'a>(root: &'a SkillsRoot, restored: &Skill) -> Option<&'a LockedSkill> {
    root.entry(&restored.id()).ok()
}

fn is_rewritten(root: &SkillsRoot, restored: &Skill) -> bool {
    present_entry(root, restored).is_none_or(|present| !present.skill.says_the_same_as(restored))
}

pub fn resolve(root: &SkillsRoot, edits: &[FileEdit], facts: &Facts) -> Result<Plan> {
    let mut plan = resolve::empty_plan();
    plan.edits
        .extend(edits.iter().filter(|edit| edit.format == FORMAT).cloned());
    let mut rewritten = restored_lock(root, edits)?.skills;
    rewritten.retain(|skill| is_rewritten(root, skill));

    let present = rewritten
        .iter()
        .filter_map(|skill| present_entry(root, skill).cloned())
        .collect();
    let present = resolve::with_pins(present, facts);
    // The copies on disk are of the later version, so they tell nothing of the earlier.
    let restored = rewritten
        .into_iter()
        .map(|skill| LockedSkill {
            skill,
            copies: Vec::new(),
        })
        .collect();
    for (LockedSkill { skill, .. }, pin) in resolve::with_pins(restored, facts) {
        let present_pin = present
            .iter()
            .find(|(locked, _)| locked.skill.name == skill.name);
        let from = present_pin
            .and_then(|(_, pin)| Some(pin.as_ref().ok()?.as_ref()?.version.commit.clone()));
        let node = resolve::draw(&mut plan, &skill, &pin);
        node.pinned.clone_from(&from);
        match pin {
            Ok(Some(pin)) => {
                let to = Some(&pin.version.commit);
                plan.changes
                    .extend(pins::offered(&skill.id(), from.as_ref(), to, to));
            }
            Ok(None) | Err(Unknown::Pending) => {}
            Err(Unknown::Failed(error)) => resolve::tell_once(&mut plan.errors, error),
        }
    }
    Ok(plan)
}

pub fn prepare<'a>(
    root: &'a SkillsRoot,
    plan: &'a Plan,
    context: WriteContext<'a>,
) -> Result<Prepared<'a>> {
    let folders = AgentFolders::of(&root.dir)?;
    let kept_of = |skill: &Skill| {
        let name = folder_name(&skill.name);
        context
            .kept
            .iter()
            .filter(move |kept| kept.path.ends_with(&name) && kept.kept_at.is_dir())
    };
    let mut concerned = restored_lock(root, &plan.edits)?.skills;
    concerned.retain(|skill| is_rewritten(root, skill) || kept_of(skill).next().is_some());

    let present = recover::all(
        context.store,
        concerned
            .iter()
            .filter_map(|skill| present_entry(root, skill).cloned()),
    );
    let with_kept_copies = |skill: &Skill| LockedSkill {
        skill: skill.clone(),
        copies: kept_of(skill).map(|kept| kept.kept_at.clone()).collect(),
    };
    let restored = recover::all(context.store, concerned.iter().map(with_kept_copies));

    let mut steps = Steps::new(&root.dir, context);
    for skill in &concerned {
        let version_in = |pins: &std::collections::BTreeMap<_, recover::Recovered>| -> Result<_> {
            Ok(pins
                .get(&skill.name)
                .cloned()
                .transpose()?
                .flatten()
                .map(|pin| pin.version))
        };
        let reversal = Reversal {
            skill,
            present: version_in(&present)?,
            restored: version_in(&restored)?,
            context,
        };
        let kept: Vec<_> = kept_of(skill)
            .filter(|kept| reversal.brings_back(kept))
            .collect();
        let copies = folders.copies(&skill.name);
        for copy in &copies {
            reversal.copy(
                copy,
                kept.iter().copied().find(|kept| kept.path == *copy),
                &mut steps,
            )?;
        }
        if copies.is_empty()
            && reversal.present != reversal.restored
            && let Some(content) = reversal.earlier_content(kept.first().copied())
            && let Some(place) = folders.free_main_place(&skill.name)?
        {
            steps.put(skill, &place, None, content);
        }
    }
    Ok(steps.prepared())
}

/// One skill's part in an undo. A version that is `None` is unknown.
struct Reversal<'a> {
    skill: &'a Skill,
    present: Option<Version>,
    restored: Option<Version>,
    context: WriteContext<'a>,
}

impl Reversal<'_> {
    /// An undo of several writes also has the copies that stood in between.
    fn brings_back(&self, kept: &Kept) -> bool {
        kept.pin.as_ref() == self.restored.as_ref().map(|version| &version.commit)
    }

    fn earlier_content(&self, kept: Option<&Kept>) -> Option<Content> {
        let kept = kept.map(|kept| Content::Kept(kept.kept_at.clone()));
        kept.or_else(|| self.restored.clone().map(Content::Version))
    }

    fn copy(&self, path: &Path, kept: Option<&Kept>, steps: &mut Steps<'_>) -> Result<()> {
        let Self {
            skill,
            present,
            restored,
            context,
        } = self;
        let Some(earlier) = self
            .earlier_content(kept)
            .filter(|_| kept.is_some() || present != restored)
        else {
            return Ok(());
        };
        let pin = present.as_ref().map(|version| version.commit.clone());
        let occupant = Occupant {
            fingerprint: disk::fingerprint(path)?,
            holds: Holds::MaybeWork,
            pin,
        };
        let on_disk = digests::read(path)?;
        let Some(present) = present else {
            steps.warn_of_replacing(path, Vec::new());
            steps.put(skill, path, Some(occupant), earlier);
            return Ok(());
        };
        if present.digests.is_installed_as(&Digests::of(&on_disk)) {
            steps.put(
                skill,
                path,
                Some(Occupant {
                    holds: Holds::NoWork,
                    ..occupant
                }),
                earlier,
            );
            return Ok(());
        }

        // The write left the present version, with the edits that it carried over. Anything else came later.
        let restored_files = restored
            .as_ref()
            .map(|version| version.files(context.store, &skill.repo))
            .transpose()?;
        let kept_files = kept.map(|kept| digests::read(&kept.kept_at)).transpose()?;
        let mut as_written = present.files(context.store, &skill.repo)?;
        if let (Some(base), Some(edited)) = (&restored_files, &kept_files)
            && restored.as_ref() != Some(present)
        {
            as_written = merge(base, edited, &as_written).files;
        }
        if Digests::of(&as_written) == Digests::of(&on_disk) {
            steps.put(skill, path, Some(occupant), earlier);
        } else {
            let earlier_files = kept_files.or(restored_files).unwrap_or_default();
            steps.put_merged(
                skill,
                path,
                occupant,
                merge(&as_written, &on_disk, &earlier_files),
            );
        }
        Ok(())
    }
}
