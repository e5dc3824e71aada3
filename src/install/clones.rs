//! Packages that are installed as git clones. Git tells what the user has changed in one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::changeset::{Changeset, Contains, New, Old, Seen, Swap};
use super::files::File;
use super::transaction::STAGING;
use super::work::{Fate, Handling, Standing};
use super::{Absence, Carry, EditedFile, Installation, Order, Status, Work};
use crate::git::{self, Difference, EntryKind, Objects, Store};
use crate::model::{CommitId, Node, PackageId, RepoId};
use crate::text;
use crate::util::error::{Error, Result, Warning};
use crate::util::{disk, file_names, platform, sync};

/// A repository's name has at least a host, an owner and its own.
const SHALLOWEST: usize = 3;
const DEEPEST: usize = 12;

/// What a format says about its clones.
pub trait Clones: Sync {
    /// Each clone is at `<this folder>/<repo>`.
    fn clones_dir(&self) -> PathBuf;

    /// The pinned package whose clone is or holds `path`, with that clone. Both are from the root.
    fn clone_holding<'p>(&self, path: &'p str) -> Option<(PackageId, &'p str)>;

    /// The commit in the lock on disk.
    fn pin(&self, repo: &RepoId) -> Option<&CommitId>;

    /// The new text of the project's `.gitignore`, unless git already ignores this clone.
    fn gitignore(&self, repo: &RepoId) -> Result<Option<Vec<u8>>>;

    /// What the user should hear when the first clones are installed.
    fn first_install_warning(&self) -> Option<Warning>;
}

/// The clones in `dir` that prosedeps made, pinned or not.
pub fn made_by_us(dir: &Path) -> Vec<RepoId> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(dir)
        .min_depth(1)
        .max_depth(DEEPEST)
        .into_iter();
    while let Some(entry) = walk.next() {
        // What cannot be read is not known to be ours, and so is left alone.
        let Ok(entry) = entry else { continue };
        if !entry.file_type().is_dir() {
            continue;
        }
        let is_clone = entry.depth() >= SHALLOWEST && entry.path().join(".git").exists();
        if is_clone
            && git::Checkout::at(entry.path()).is_ours()
            && let Ok(repo) = RepoId::new(&disk::relative(entry.path(), dir))
        {
            found.push(repo);
        }
        if is_clone || entry.file_name() == STAGING {
            walk.skip_current_dir();
        }
    }
    found
}

pub fn status(layout: &dyn Clones, package: &PackageId, node: &Node) -> Status {
    let (Some(repo), Some(pin)) = (package.repo(), &node.pinned) else {
        return Status::Missing(Absence::NotPinned);
    };
    let clone = git::Checkout::at(&layout.clones_dir().join(repo.as_str()));
    if clone.is_untouched_at(pin) {
        return Status::Installed;
    }
    match clone.status() {
        Some((_, differences)) if !differences.is_empty() => Status::Edited,
        Some((head, _)) if head.same(pin) => Status::Installed,
        Some((head, _)) => Status::Missing(Absence::OtherCommit(head)),
        None => Status::Missing(Absence::NotInstalled),
    }
}

pub fn work(
    layout: &dyn Clones,
    installation: Installation<'_>,
    package: &PackageId,
) -> Option<Work> {
    let repo = package.repo()?;
    let pin = layout.pin(repo)?;
    let dir = layout.clones_dir().join(repo.as_str());
    if disk::exists(&dir) == Ok(false) {
        return None;
    }
    let changes = work_in(&dir, repo, &[pin], installation.store);
    if changes.is_empty() {
        return None;
    }
    let mut work = Work::new(disk::relative(&dir, installation.root), changes);
    let differences = git::Checkout::at(&dir).status().map(|(_, found)| found);
    for difference in differences.unwrap_or_default() {
        if matches!(difference, Difference::Deleted(_)) {
            continue;
        }
        work.files.push(EditedFile {
            path: dir.join(difference.path()),
            name: format!("{}/{}", work.place, difference.path()),
            original: super::work::original(installation.store, repo, pin, difference.path()),
        });
    }
    // Anything else, such as a stash or a local commit, is a change that has no file.
    let has_only_files = work.files.len() == work.changes.len();
    if has_only_files && work.files.iter().all(EditedFile::is_only_reformatted) {
        work.carry = Carry::Reformatted;
    }
    Some(work)
}

/// What replacing the clone in `dir` would destroy, one line for each thing. If its git folder is
/// damaged, its files are compared with each of `commits` instead.
pub fn work_in(dir: &Path, repo: &RepoId, commits: &[&CommitId], store: &Store) -> Vec<String> {
    if dir.is_symlink() || !dir.is_dir() {
        return vec!["it is a file or a symlink, not a clone".into()];
    }
    let clone = git::Checkout::at(dir);
    let mut work = if let Some((_, differences)) = clone.status() {
        describe(&differences)
    } else {
        let against_each = commits
            .iter()
            .map(|commit| compare_with_commit(dir, repo, commit, store));
        against_each
            .min_by_key(Vec::len)
            .unwrap_or_else(|| vec!["its .git directory is damaged".into()])
    };
    work.extend(clone.work_in_git_folder(|commit| store.is_cached(repo, commit)));
    work
}

fn compare_with_commit(dir: &Path, repo: &RepoId, commit: &CommitId, store: &Store) -> Vec<String> {
    let compared = store.read(repo, &[commit], |objects| {
        let commit = objects.find(commit)?.unwrap_or_else(|| commit.clone());
        git::compare_folder(dir, &objects.entries(&commit, "")?, "")
    });
    match compared {
        Ok(differences) => describe(&differences),
        Err(error) => vec![format!("it cannot be compared: {}", error.message)],
    }
}

/// A deleted file holds nothing that could be lost.
fn describe(differences: &[Difference]) -> Vec<String> {
    differences
        .iter()
        .filter(|difference| !matches!(difference, Difference::Deleted(_)))
        .map(ToString::to_string)
        .collect()
}

pub fn prepare<'a>(
    layout: &dyn Clones,
    installation: Installation<'_>,
    order: Order<'_>,
) -> Result<Changeset<'a>> {
    let write = ClonesWrite {
        layout,
        installation,
        order,
        dir: layout.clones_dir(),
    };
    let existing = made_by_us(&write.dir);
    let wanted = Vec::from_iter(write.wanted_commits(&existing));
    check_places(&write.dir, &wanted)?;
    let parts = sync::map_in_parallel(&wanted, sync::cores(), |(repo, commit)| {
        write.prepare_clone(repo, commit.as_ref())
    });
    let mut changeset = Changeset::default();
    for part in parts {
        changeset.absorb(part?);
    }
    let is_first_install =
        existing.is_empty() && !changeset.swaps.is_empty() && !changeset.replaces_files;
    if is_first_install && let Some(warning) = layout.first_install_warning() {
        changeset.warn(warning);
    }
    if let Some((repo, _)) = wanted.iter().find(|(_, commit)| commit.is_some())
        && let Some(text) = layout.gitignore(repo)?
    {
        if installation.root.join(".gitignore").is_symlink() {
            let dir = disk::relative(&write.dir, installation.root);
            let message = format!("Not adding {dir}/ to .gitignore, which is a symlink");
            let hint = "Git does not read such a .gitignore. Replace it with a file.";
            changeset.warn(Warning::new(message).hint(hint));
        } else {
            let swap = gitignore_swap(installation.root, text)?;
            changeset.swaps.push(swap);
        }
    }
    if disk::exists(&write.dir.join(STAGING))? {
        changeset.leftovers.push(write.dir.clone());
    }
    Ok(changeset)
}

/// `Acme/a` and `acme/b` can share a directory. `Acme/a` and `acme/a` cannot.
fn check_places(dir: &Path, wanted: &[(RepoId, Option<CommitId>)]) -> Result<()> {
    let mut spellings = BTreeMap::<_, Vec<_>>::new();
    for (repo, commit) in wanted {
        if commit.is_some() {
            let of_this_name = spellings.entry(repo.as_str().to_lowercase()).or_default();
            of_this_name.push(Path::new(repo.as_str()));
        }
    }
    for places in spellings.into_values() {
        file_names::check(disk::with_slashes(places[0]), dir, places)?;
    }
    Ok(())
}

fn gitignore_swap(root: &Path, text: Vec<u8>) -> Result<Swap> {
    let path = root.join(".gitignore");
    let old = File::read(&path)?;
    let new = File::new(EntryKind::File, text).with_mode(old.as_ref().and_then(|old| old.mode));
    Ok(Swap {
        area: root.to_owned(),
        path,
        old: old.map(|file| Old {
            seen: Seen::File(file),
            holds: Contains::NoWork,
        }),
        new: Some(New::File(new)),
    })
}

struct ClonesWrite<'a> {
    layout: &'a dyn Clones,
    installation: Installation<'a>,
    order: Order<'a>,
    dir: PathBuf,
}

impl ClonesWrite<'_> {
    fn package(&self, repo: &RepoId) -> PackageId {
        PackageId::git(self.installation.format, repo.clone(), "")
    }

    /// The commit that each clone should be at; `None` for one that should be removed.
    fn wanted_commits(&self, existing: &[RepoId]) -> BTreeMap<RepoId, Option<CommitId>> {
        let Order { plan, request, .. } = self.order;
        let mut commits: BTreeMap<_, _> =
            existing.iter().map(|repo| (repo.clone(), None)).collect();
        let changed = plan.changes.iter().map(|change| (&change.package, None));
        let resolved = plan
            .graph
            .packages()
            .map(|(package, node)| (package, node.commit.clone()));
        for (package, commit) in changed.chain(resolved) {
            if package.format == self.installation.format
                && let Some(repo) = package.repo()
            {
                commits.insert(repo.clone(), commit);
            }
        }
        if commits.values().any(Option::is_none) {
            // On a disk that ignores case, the clone of `Acme/kit` is also that of `acme/kit`.
            let place_of = |repo: &RepoId| disk::real_path(&self.dir.join(repo.as_str()));
            let staying = commits.iter().filter(|(_, commit)| commit.is_some());
            let in_use: BTreeSet<_> = staying.map(|(repo, _)| place_of(repo)).collect();
            commits.retain(|repo, commit| commit.is_some() || !in_use.contains(&place_of(repo)));
        }
        commits.retain(|repo, _| !request.skips_unreachable(&self.package(repo)));
        commits
    }

    fn prepare_clone<'c>(&self, repo: &RepoId, wanted: Option<&CommitId>) -> Result<Changeset<'c>> {
        let path = self.dir.join(repo.as_str());
        let clone = git::Checkout::at(&path);
        let mut changeset = Changeset::default();
        // Sizes and times can be reset after an edit, so a repair goes by content.
        let trusts_times = !self.order.overrides.replaces_edits();
        if trusts_times && wanted.is_some_and(|commit| clone.is_untouched_at(commit)) {
            return Ok(changeset);
        }
        let exists = disk::exists(&path)?;
        if !exists && wanted.is_none() {
            return Ok(changeset);
        }
        self.refuse_links_above(&path)?;
        if !exists {
            return Ok(self.replace(repo, None, wanted));
        }

        // Taken first, so that any later change is noticed.
        let mut old = Old::unread(&path, Contains::NoWork)?;
        let (head, differences) = clone.status().unzip();
        let differences = differences.unwrap_or_default();
        let is_at_wanted = head.is_some() && head.as_ref() == wanted;
        if is_at_wanted && differences.is_empty() && clone.is_detached() {
            return Ok(changeset);
        }
        let pin = self.layout.pin(repo);
        let commits: Vec<_> = wanted.into_iter().chain(pin).collect();
        let changes = work_in(&path, repo, &commits, self.installation.store);
        if changes.is_empty() {
            changeset = self.replace(repo, Some(old), wanted);
            // With no work in the clone, every difference is a deleted file.
            if wanted.is_some() && !differences.is_empty() {
                let place = disk::relative(&path, self.installation.root);
                let names = differences.iter().map(Difference::path);
                changeset.warn(Work::new(place, names).restored());
            }
            return Ok(changeset);
        }
        // The lock never had this clone, so nobody has asked for it to be removed.
        if commits.is_empty() {
            return Ok(changeset);
        }

        let package = self.package(repo);
        let change = self.order.plan.change(&package);
        let standing = if is_at_wanted {
            Standing::OnPin
        } else if change.is_some_and(|change| !change.is_skipped()) {
            Standing::Moves
        } else {
            Standing::OffPin
        };
        let is_reformatted = standing == Standing::Moves
            && work(self.layout, self.installation, &package)
                .is_some_and(|work| work.carry == Carry::Reformatted);
        let work = Work::new(disk::relative(&path, self.installation.root), changes);
        let handling = match self.order.fate_of_work(&package, standing) {
            _ if is_reformatted => Handling::Reformatted,
            Fate::Replaced => Handling::Replaced,
            Fate::Stays => Handling::LeftAlone,
            Fate::Blocks => {
                changeset.block(self.order, &package, work);
                return Ok(changeset);
            }
        };
        if handling != Handling::LeftAlone {
            old.holds = Contains::MaybeWork;
            changeset = self.replace(repo, Some(old), wanted);
        }
        changeset.tell(handling, work);
        Ok(changeset)
    }

    fn replace<'c>(
        &self,
        repo: &RepoId,
        old: Option<Old>,
        wanted: Option<&CommitId>,
    ) -> Changeset<'c> {
        let path = self.dir.join(repo.as_str());
        let mut changeset = Changeset {
            replaces_files: old.is_some(),
            ..Changeset::default()
        };
        if wanted.is_some() {
            changeset.outcome.installed.push(self.package(repo));
            if old.is_none() {
                changeset.created.insert(self.package(repo));
            }
        } else {
            changeset.outcome.removed.push(self.package(repo));
            changeset.prune_above(&path, &self.dir);
        }
        changeset.swaps.push(Swap {
            path,
            area: self.dir.clone(),
            old,
            new: wanted.map(|commit| New::Clone {
                repo: repo.clone(),
                commit: commit.clone(),
            }),
        });
        changeset
    }

    fn refuse_links_above(&self, path: &Path) -> Result<()> {
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.dir);
        let Some(link) = folders.find(|folder| folder.is_symlink()) else {
            return Ok(());
        };
        let message = format!("Refusing to install through the symlink {}", link.display());
        Err(Error::new(message).hint("Nothing was written. Remove the symlink."))
    }
}

/// Makes a clone in `target`, and says what of the commit it lacks.
pub fn build(
    store: &Store,
    repo: &RepoId,
    commit: &CommitId,
    target: &Path,
) -> Result<Vec<Warning>> {
    store.read(repo, &[commit], |objects| {
        objects.check_out(repo, commit, target, store.cancel().flag())?;
        not_fetched(repo, commit, objects)
    })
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
        let message = format!("{repo} has {submodules}; submodules are not fetched");
        warnings.push(Warning::new(message));
    }
    let mut symlinks = entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::Symlink);
    if platform::IS_WINDOWS
        && let Some(first) = symlinks.next()
    {
        let message = format!(
            "{repo} has symlinks such as {}; on Windows each is a file that holds its target",
            first.path
        );
        warnings.push(Warning::new(message));
    }
    let attributes = git::Attributes::of(objects, commit)?;
    let uses_lfs = entries
        .iter()
        .any(|entry| attributes.has(&entry.path, "filter", "lfs"));
    if uses_lfs {
        let message = format!(
            "{repo} uses Git LFS; that content is not fetched, and its files hold pointers"
        );
        warnings.push(Warning::new(message));
    }
    Ok(warnings)
}
