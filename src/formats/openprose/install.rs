//! Bringing `deps/` to a plan: which folders to replace, and the clones that take their places.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::clones;
use super::files::ignore;
use super::files::ignore::GITIGNORE;
use super::files::root::ProseRoot;
use super::names::{DEPS, FORMAT, package};
use crate::git::{EntryKind, Objects, Store};
use crate::install::transaction::{Holds, Occupant, Replacement, STAGING, Transaction};
use crate::model::{CommitId, Plan, RepoId};
use crate::project::{Fate, Prepared, Standing, Work, WriteContext};
use crate::util::error::{Error, Result, Warning};
use crate::util::{disk, failpoint, sync};
use crate::{git, text};

/// What a folder of `deps/` is to hold.
#[derive(Clone)]
enum Wanted {
    Nothing,
    Clone(CommitId),
    /// A clone with the user's work, which an earlier write replaced and an undo brings back from there.
    Kept(PathBuf),
}

struct Job {
    repo: RepoId,
    old: Option<Occupant>,
    wanted: Wanted,
}

enum Verdict {
    Leave,
    Replace(Job),
    Stays(Work),
    Blocks(Work),
}

struct Installer<'a> {
    root: &'a ProseRoot,
    plan: &'a Plan,
    context: WriteContext<'a>,
}

pub fn prepare<'a>(
    root: &'a ProseRoot,
    plan: &'a Plan,
    context: WriteContext<'a>,
) -> Result<Prepared<'a>> {
    let installer = Installer {
        root,
        plan,
        context,
    };
    let commits = Vec::from_iter(installer.commits());
    let verdicts = sync::map_in_parallel(&commits, sync::cores(), |(repo, commit)| {
        installer.judge(repo, commit.as_ref())
    });

    let mut prepared = Prepared::default();
    let mut jobs = Vec::new();
    for verdict in verdicts {
        match verdict? {
            Verdict::Leave => {}
            Verdict::Replace(job) => jobs.push(job),
            Verdict::Stays(work) => prepared.outcome.warnings.push(work.stays()),
            Verdict::Blocks(work) => prepared.blocking.push(work),
        }
    }
    for job in &jobs {
        match job.wanted {
            Wanted::Nothing => prepared.outcome.removed.push(package(&job.repo)),
            Wanted::Clone(_) | Wanted::Kept(_) => {
                prepared.outcome.installed.push(package(&job.repo))
            }
        }
    }

    let sample = commits
        .into_iter()
        .find(|(_, commit)| commit.is_some())
        .map(|(repo, _)| repo);
    let gitignore = sample
        .as_ref()
        .map(|sample| ignore::with_deps(root, sample))
        .transpose()?
        .flatten();
    let has_leftovers = root.deps().join(STAGING).exists();
    if !jobs.is_empty() || has_leftovers || gitignore.is_some() {
        prepared.perform = Some(Box::new(move |transaction| {
            installer.perform(jobs, sample, transaction)
        }));
    }
    Ok(prepared)
}

impl Installer<'_> {
    /// Each folder that the write is concerned with, and its commit; `None` for one that is to go.
    fn commits(&self) -> BTreeMap<RepoId, Option<CommitId>> {
        let mut commits: BTreeMap<_, _> = clones::ours(self.root)
            .into_iter()
            .map(|repo| (repo, None))
            .collect();
        for change in self
            .plan
            .changes
            .iter()
            .filter(|change| change.package.format == FORMAT)
        {
            commits.extend(change.package.repo().map(|repo| (repo.clone(), None)));
        }
        for (id, node) in self
            .plan
            .graph
            .packages()
            .filter(|(id, _)| id.format == FORMAT)
        {
            commits.extend(id.repo().map(|repo| (repo.clone(), node.commit.clone())));
        }
        commits.retain(|repo, _| !self.context.request.does_without(&package(repo)));
        commits
    }

    fn pin(&self, repo: &RepoId) -> Option<&CommitId> {
        self.root.lock.as_ref().ok()?.pins.get(repo)
    }

    fn wanted(&self, repo: &RepoId, commit: Option<&CommitId>) -> Wanted {
        let home = self.root.clone_dir(repo);
        for kept in self
            .context
            .kept
            .iter()
            .filter(|kept| kept.path == home && kept.kept_at.symlink_metadata().is_ok())
        {
            let stood_there = match (&kept.pin, commit) {
                (Some(pin), Some(commit)) => pin.same(commit),
                (pin, commit) => pin.is_none() && commit.is_none(),
            };
            if stood_there
                && !clones::work_in(
                    &kept.kept_at,
                    repo,
                    &Vec::from_iter(commit),
                    self.context.store,
                )
                .is_empty()
            {
                return Wanted::Kept(kept.kept_at.clone());
            }
        }
        commit.map_or(Wanted::Nothing, |commit| Wanted::Clone(commit.clone()))
    }

    fn judge(&self, repo: &RepoId, commit: Option<&CommitId>) -> Result<Verdict> {
        let home = self.root.clone_dir(repo);
        let clone = git::Clone::at(home.clone());
        let wanted = self.wanted(repo, commit);
        // Sizes and times can be put back after an edit, so `--force` goes by content.
        if matches!(&wanted, Wanted::Clone(commit) if !self.context.force && clone.is_untouched_at(commit))
        {
            return Ok(Verdict::Leave);
        }
        let is_occupied = disk::exists(&home)?;
        if matches!(wanted, Wanted::Nothing) && !is_occupied {
            return Ok(Verdict::Leave);
        }
        self.refuse_links_above(&home)?;
        if !is_occupied {
            return Ok(Verdict::Replace(Job {
                repo: repo.clone(),
                old: None,
                wanted,
            }));
        }

        let fingerprint = disk::fingerprint(&home)?;
        let differences = clone
            .status()
            .filter(|(head, _)| Some(head) == commit)
            .map(|(_, differences)| differences);
        let is_as_wanted = differences.as_ref().is_some_and(Vec::is_empty) && clone.is_detached();
        if is_as_wanted && matches!(wanted, Wanted::Clone(_)) {
            return Ok(Verdict::Leave);
        }
        let pin = self.pin(repo);
        let pieces = clones::work_in(
            &home,
            repo,
            &Vec::from_iter(commit.into_iter().chain(pin)),
            self.context.store,
        );
        let replace = |holds| {
            let old = Some(Occupant {
                fingerprint,
                holds,
                pin: pin.cloned(),
            });
            Verdict::Replace(Job {
                repo: repo.clone(),
                old,
                wanted,
            })
        };
        if pieces.is_empty() {
            return Ok(replace(Holds::NoWork));
        }
        // Nobody asked for a clone to go that the lock has not pinned.
        if pin.is_none() && commit.is_none() {
            return Ok(Verdict::Leave);
        }
        let standing = match self.plan.change(&package(repo)) {
            _ if differences.is_some() => Standing::OnItsPin,
            Some(change) if !change.is_skipped() => Standing::Moves,
            _ => Standing::OffItsPin,
        };
        let work = Work {
            place: format!("{DEPS}/{repo}"),
            pieces,
            files: Vec::new(),
        };
        Ok(match self.context.fate_of_work(standing) {
            Fate::Replaced => replace(Holds::MaybeWork),
            Fate::Stays => Verdict::Stays(work),
            Fate::Blocks => Verdict::Blocks(work),
        })
    }

    fn refuse_links_above(&self, home: &Path) -> Result<()> {
        let mut folders = home
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.root.deps());
        match folders.find(|folder| folder.is_symlink()) {
            Some(link) => {
                let error = Error::new(format!(
                    "{} is a symlink, and nothing is installed through one",
                    link.display()
                ));
                Err(error.hint("Remove the link."))
            }
            None => Ok(()),
        }
    }

    fn perform(
        self,
        jobs: Vec<Job>,
        sample: Option<RepoId>,
        transaction: &mut Transaction<'_>,
    ) -> Result<Vec<Warning>> {
        let Self { root, context, .. } = self;
        let is_first_install = !jobs.is_empty()
            && jobs.iter().all(|job| job.old.is_none())
            && clones::ours(root).is_empty();
        let (staging, leftover) = transaction.staging(&root.deps())?;
        let mut warnings = Vec::from_iter(leftover);

        let numbered = jobs.into_iter().enumerate();
        let jobs: Vec<_> = numbered
            .map(|(number, job)| (job, staging.join(format!("new-{number}"))))
            .collect();
        for built in sync::map_in_parallel(&jobs, sync::cores(), |(job, target)| {
            build(job, target, context.store)
        }) {
            warnings.extend(built?);
        }
        context.store.cancel().check()?;

        let mut replacements = Vec::new();
        for (Job { repo, old, wanted }, built) in jobs {
            if old
                .as_ref()
                .is_some_and(|old| old.holds == Holds::MaybeWork)
            {
                let warning =
                    Warning::new(format!("Replaced {DEPS}/{repo}, which held work of yours"));
                let kept = transaction.kept_folder();
                warnings.push(warning.hint(format!(
                    "`prosedeps undo` brings it back. A copy stays in {}",
                    kept.display()
                )));
            }
            let new = (!matches!(wanted, Wanted::Nothing)).then_some(built);
            replacements.push(Replacement {
                path: root.clone_dir(&repo),
                old,
                new,
            });
        }
        transaction.replace(
            &transaction.owner(FORMAT, &root.dir),
            &staging,
            &replacements,
        )?;
        // Read afresh, since it may have been saved while the clones were built.
        if let Some(gitignore) = sample
            .map(|sample| ignore::with_deps(root, &sample))
            .transpose()?
            .flatten()
        {
            transaction.rewrite(&root.dir.join(GITIGNORE), gitignore)?;
        }
        if is_first_install && root.dir.join("reactor.yml").exists() {
            let message = "Reactor reads `deps/` too, and would load your dependencies' contracts as your own";
            warnings.push(Warning::new(message).hint("Point Reactor at `src/`."));
        }
        Ok(warnings)
    }
}

fn build(job: &Job, target: &Path, store: &Store) -> Result<Vec<Warning>> {
    match &job.wanted {
        Wanted::Nothing => Ok(Vec::new()),
        Wanted::Kept(kept) => disk::copy(kept, target).map(|()| Vec::new()),
        Wanted::Clone(commit) => {
            failpoint::step("build a clone")?;
            store.read(&job.repo, &[commit], |objects| {
                objects.check_out(&job.repo, commit, target, store.cancel().flag())?;
                not_fetched(&job.repo, commit, objects)
            })
        }
    }
}

fn not_fetched(repo: &RepoId, commit: &CommitId, objects: &Objects) -> Result<Vec<Warning>> {
    let entries = objects.entries(commit, "")?;
    let mut warnings = Vec::new();
    let submodules = entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::Submodule)
        .count();
    if submodules > 0 {
        let submodules = text::count(submodules, "submodule");
        warnings.push(Warning::new(format!(
            "{repo} has {submodules}; submodules are not fetched"
        )));
    }
    let attributes = git::Attributes::of(objects, commit)?;
    if entries
        .iter()
        .any(|entry| attributes.has(&entry.path, "filter", "lfs"))
    {
        let message = format!(
            "{repo} uses Git LFS; that content is not fetched, and its files hold pointers"
        );
        warnings.push(Warning::new(message));
    }
    Ok(warnings)
}
