//! Applying a plan to `deps/` and the lock, all or nothing.
//!
//! Every new clone is built in `deps/.prosedeps-staging`, then moved into place; the lock is replaced last.
//! A failure moves everything back. After a kill the lock is the old or the new one, and since each clone is
//! whole and says which commit it is, the next run has only to replace those that differ.

use std::{
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{
    names::{FORMAT, package},
    reference::repo_id,
    root::Root,
};
use crate::{
    disk,
    error::{Error, IoContext, Result, Warning},
    failpoint,
    git::{self, Difference, EntryKind, Objects, worktree},
    model::{CommitId, Plan, RepoId},
    project::{Applied, ApplyContext},
    sync, text,
};

const STAGING: &str = ".prosedeps-staging";

/// A folder of `deps/` to fill, replace or, with no commit, remove.
struct Job {
    repo: RepoId,
    commit: Option<CommitId>,
}

/// Where the clone that the last write replaced waits for an undo.
pub fn displaced(state: &Path, repo: &RepoId) -> PathBuf {
    state.join("displaced").join(disk::folder_name(repo.as_str()))
}

pub fn apply(root: &Root, plan: &Plan, context: &ApplyContext<'_>) -> Result<Applied> {
    let mut applied = Applied::default();
    let jobs = jobs(root, plan, context, &mut applied.warnings)?;
    for job in &jobs {
        if job.commit.is_some() { &mut applied.installed } else { &mut applied.removed }.push(package(&job.repo));
    }
    let staging = root.deps().join(STAGING);
    let first = plan.graph.packages().filter(|(id, _)| id.format == FORMAT).find_map(|(id, _)| id.repo());
    let gitignore = first.map(|repo| ignoring_deps(root, repo)).transpose()?.flatten();
    applied.tidied = gitignore.is_some() || staging.exists();
    if context.dry_run {
        return Ok(applied);
    }

    let is_first_install =
        !jobs.is_empty() && jobs.iter().all(|job| !root.clone_dir(&job.repo).exists()) && strays(root).is_empty();
    let had_deps = root.deps().exists();
    let lock = plan.edits.iter().find(|edit| edit.format == FORMAT && edit.changes());
    let mut moves = Moves::default();
    let mut ignore_before = None;
    let outcome = (|| {
        disk::remove(&staging)?;
        applied.warnings.extend(stage(&jobs, &staging, context)?);
        context.store.cancel().check()?;
        for (number, job) in jobs.iter().enumerate() {
            let (home, kept) = (root.clone_dir(&job.repo), displaced(context.state, &job.repo));
            if home.symlink_metadata().is_ok() {
                moves.make(&home, &staging.join(format!("old-{number}")))?;
            }
            if job.commit.is_some() {
                moves.make(
                    &if can_take_back(job, context) { kept } else { staging.join(format!("new-{number}")) },
                    &home,
                )?;
            }
        }
        if let Some(bytes) = &gitignore {
            failpoint::step("write .gitignore")?;
            ignore_before = Some(disk::read(&root.dir.join(".gitignore"))?);
            disk::replace(&root.dir.join(".gitignore"), Some(bytes))?;
        }
        failpoint::step("write the lock")?;
        lock.map_or(Ok(()), |lock| disk::replace(&root.dir.join(&lock.path), lock.after.as_deref()))
    })();

    // From here on nothing can be refused: what fails to be tidied is tidied by the next run.
    if outcome.is_err() {
        moves.take_back();
        ignore_before.map(|bytes| disk::replace(&root.dir.join(".gitignore"), bytes.as_deref()));
    } else if lock.is_some() && failpoint::step("keep the old clones").is_ok() {
        keep_for_undo(&jobs, &staging, context.state);
    }
    disk::remove(&staging).ok();
    for job in &jobs {
        let home = root.clone_dir(&job.repo);
        home.ancestors().skip(1).take_while(|folder| *folder != root.deps()).try_for_each(fs::remove_dir).ok();
    }
    if !had_deps {
        fs::remove_dir(root.deps()).ok();
    }
    if is_first_install && root.dir.join("reactor.yml").exists() {
        let warning =
            Warning::new("Reactor's loader walks `deps/` too, and would load your dependencies' contracts as your own");
        applied.warnings.push(warning.hint("Point Reactor at `src/`."));
    }
    outcome.map(|()| applied)
}

fn jobs(root: &Root, plan: &Plan, context: &ApplyContext<'_>, warnings: &mut Vec<Warning>) -> Result<Vec<Job>> {
    let own = plan.graph.packages().filter(|(id, _)| id.format == FORMAT);
    let mut wanted: std::collections::BTreeMap<_, _> =
        own.filter_map(|(id, node)| Some((id.repo()?.clone(), node.commit.clone()))).collect();
    let dropped =
        plan.changes.iter().filter(|change| change.package.format == FORMAT).filter_map(|change| change.package.repo());
    for repo in dropped {
        wanted.entry(repo.clone()).or_default();
    }

    let (mut jobs, mut refusals) = (Vec::new(), Vec::new());
    for repo in strays(root).into_iter().filter(|repo| !wanted.contains_key(repo)) {
        let job = Job { repo, commit: None };
        if edits(root, &job, context).is_empty() {
            jobs.push(job);
        }
    }
    for (repo, commit) in wanted {
        let (home, job) = (root.clone_dir(&repo), Job { repo, commit });
        let clone = git::Clone::at(home.clone());
        if job
            .commit
            .as_ref()
            .map_or(home.symlink_metadata().is_err(), |commit| !context.force && clone.is_untouched_at(commit))
        {
            continue;
        }
        let mut folders = home.ancestors().skip(1).take_while(|folder| *folder != root.deps());
        if let Some(link) = folders.find(|folder| folder.is_symlink()) {
            return Err(Error::new(format!("{} is a symlink, and nothing is installed through one", link.display()))
                .hint("Remove the link."));
        }
        let status = clone.status().filter(|(head, _)| Some(head) == job.commit.as_ref());
        if status.as_ref().is_some_and(|(_, differences)| differences.is_empty()) && clone.is_detached() {
            continue;
        }
        let edits = edits(root, &job, context);
        let listed =
            || edits.iter().take(5).cloned().chain((edits.len() > 5).then(|| format!("and {} more", edits.len() - 5)));
        if edits.is_empty() || context.force {
            jobs.push(job);
        } else if status.is_some() {
            let warning = Warning::new(format!("deps/{} is edited, and stays as it is", job.repo)).details(listed());
            warnings.push(warning.hint("`prosedeps install --force` replaces it."));
        } else {
            refusals.push((job.repo, listed().collect::<Vec<_>>()));
        }
    }
    if refusals.is_empty() {
        return Ok(jobs);
    }
    let names: Vec<_> = refusals.iter().map(|(repo, _)| format!("deps/{repo}")).collect();
    let error = Error::new(format!("Work in {} would be lost", names.join(", ")))
        .details(refusals.into_iter().flat_map(|(_, edits)| edits));
    Err(error.hint("Save it elsewhere, or pass --force to replace the folder."))
}

/// The work that replacing the job's folder would destroy. A deleted file is none.
fn edits(root: &Root, job: &Job, context: &ApplyContext<'_>) -> Vec<String> {
    let home = root.clone_dir(&job.repo);
    match home.symlink_metadata() {
        Err(_) => return Vec::new(),
        Ok(metadata) if !metadata.is_dir() => return vec!["it is a file or a symlink, not a clone".into()],
        Ok(_) => {}
    }
    let clone = git::Clone::at(home.clone());
    let pin = root.lock.as_ref().ok().and_then(|lock| lock.pins.get(&job.repo));
    let lost = |differences: Vec<Difference>| {
        differences
            .iter()
            .filter(|difference| !matches!(difference, Difference::Deleted(_)))
            .map(ToString::to_string)
            .collect::<Vec<_>>()
    };
    // With no usable git folder, its files may still be those of a commit that we know.
    let against = |commit: &CommitId| {
        let entries = context.store.read(&job.repo, &[commit], |objects| {
            objects.entries(&objects.find(commit)?.unwrap_or(commit.clone()), "")
        });
        git::compare_folder(&home, &entries.unwrap_or_default(), "").map_or_else(|error| vec![error.message], lost)
    };
    let mut edits = match clone.status() {
        Some((_, differences)) => lost(differences),
        None => job
            .commit
            .iter()
            .chain(pin)
            .map(against)
            .min_by_key(Vec::len)
            .unwrap_or_else(|| vec!["its git folder is damaged".into()]),
    };
    edits.extend(
        clone.unpublished(|commit| {
            pin.is_some_and(|pin| pin.same(commit)) || context.store.is_cached(&job.repo, commit)
        }),
    );
    edits
}

/// The clones in `deps/` that prosedeps made, pinned or not.
pub fn strays(root: &Root) -> Vec<RepoId> {
    let (deps, mut found) = (root.deps(), Vec::new());
    let mut walk = WalkDir::new(&deps).min_depth(1).max_depth(12).into_iter();
    while let Some(Ok(entry)) = walk.next() {
        let is_clone = entry.file_type().is_dir() && entry.depth() >= 3 && entry.path().join(".git").exists();
        if is_clone && git::Clone::at(entry.path().to_owned()).is_ours() {
            found.extend(repo_id(&disk::relative(entry.path(), &deps)));
        }
        if is_clone || (entry.file_type().is_dir() && entry.file_name() == STAGING) {
            walk.skip_current_dir();
        }
    }
    found
}

/// The next `.gitignore`, unless git ignores the clones already.
fn ignoring_deps(root: &Root, sample: &RepoId) -> Result<Option<Vec<u8>>> {
    let mut bytes = disk::read(&root.dir.join(".gitignore"))?.unwrap_or_default();
    let listed = String::from_utf8_lossy(&bytes)
        .lines()
        .any(|line| matches!(line.trim_end(), "deps" | "deps/" | "/deps" | "/deps/"));
    if listed || worktree::is_ignored(&root.dir, &format!("deps/{sample}")) == Some(true) {
        return Ok(None);
    }
    let end = if bytes.contains(&b'\r') { "\r\n" } else { "\n" };
    let start = if bytes.is_empty() || bytes.ends_with(b"\n") { "" } else { end };
    bytes.extend(format!("{start}deps/{end}").bytes());
    Ok(Some(bytes))
}

fn can_take_back(job: &Job, context: &ApplyContext<'_>) -> bool {
    context.undoing && job.commit.is_some() && git::Clone::at(displaced(context.state, &job.repo)).head() == job.commit
}

/// Builds every new clone, on all cores.
fn stage(jobs: &[Job], staging: &Path, context: &ApplyContext<'_>) -> Result<Vec<Warning>> {
    let to_build: Vec<_> = jobs.iter().enumerate().filter(|(_, job)| !can_take_back(job, context)).collect();
    let built = sync::map_in_parallel(&to_build, sync::cores(), |(number, job)| {
        let Some(commit) = &job.commit else { return Ok(Vec::new()) };
        failpoint::step("stage a clone")?;
        context.store.read(&job.repo, &[commit], |objects| {
            let target = staging.join(format!("new-{number}"));
            objects.check_out(&job.repo, commit, &target, context.store.cancel().flag())?;
            not_fetched(&job.repo, commit, objects)
        })
    });
    let mut warnings = built.into_iter().collect::<Result<Vec<_>>>()?.concat();
    warnings.sort_by(|a, b| a.message.cmp(&b.message));
    Ok(warnings)
}

fn not_fetched(repo: &RepoId, commit: &CommitId, objects: &Objects) -> Result<Vec<Warning>> {
    let entries = objects.entries(commit, "")?;
    let submodules = entries.iter().filter(|entry| entry.kind == EntryKind::Submodule).count();
    let attributes = git::Attributes::of(objects, commit)?;
    let lfs = entries.iter().any(|entry| attributes.has(&entry.path, "filter", "lfs"));
    let submodules = (submodules > 0)
        .then(|| format!("{repo} has {}; submodules are not fetched", text::count(submodules, "submodule")));
    let lfs = lfs.then(|| format!("{repo} uses Git LFS; that content is not fetched, and its files hold pointers"));
    Ok(submodules.into_iter().chain(lfs).map(Warning::new).collect())
}

/// Best effort: where the clones cannot be moved there, an undo builds them from the cache.
fn keep_for_undo(jobs: &[Job], staging: &Path, state: &Path) {
    disk::remove(&state.join("displaced")).ok();
    for (number, job) in jobs.iter().enumerate() {
        let (old, kept) = (staging.join(format!("old-{number}")), displaced(state, &job.repo));
        if old.exists() && disk::create_parent(&kept).is_ok() {
            fs::rename(old, kept).ok();
        }
    }
}

/// Renames that can be taken back.
#[derive(Default)]
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn make(&mut self, from: &Path, to: &Path) -> Result<()> {
        failpoint::step("move a clone")?;
        disk::create_parent(to)?;
        fs::rename(from, to).doing("move a clone to", to)?;
        self.0.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    fn take_back(self) {
        for (from, to) in self.0.into_iter().rev() {
            fs::rename(to, from).ok();
        }
    }
}
