//! Bringing the copies to the versions in a plan.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::base::{self, Comparer, Comparison, Lookup};
use super::carry::Carried;
use super::git_merge::{self, Unmixed};
use super::rename::{self, Rename};
use super::{Copies, Link, links, remove, unhashed};
use crate::install::bases::Base;
use crate::install::changeset::{self, Changeset};
use crate::install::compare::{Disk, OnDisk};
use crate::install::files::{self, FileSet};
use crate::install::work::{Fate, Handling, Standing};
use crate::install::{Installation, Order, Work, merge};
use crate::model::{CommitId, Node, PackageId};
use crate::util::error::{Result, Warning};
use crate::util::{disk, file_names, sync};

pub fn prepare<'a>(
    layout: &dyn Copies,
    installation: Installation<'_>,
    order: Order<'_>,
) -> Result<Changeset<'a>> {
    let mut packages: Vec<_> = order.plan.graph.packages().collect();
    packages.retain(|(package, _)| package.format == installation.format);
    let parts = sync::map_in_parallel(&packages, sync::cores(), |(package, node)| {
        if node.is_removed {
            return remove::prepare(layout, installation, order, package, node);
        }
        let Some(commit) = &node.commit else {
            if node.pin_is_unknown && order.repairs() {
                return links::to_unknown_version(layout, installation, package, node);
            }
            return Ok(Changeset::default());
        };
        let mut changeset = prepare_package(layout, installation, order, package, node, commit)?;
        if let Some(new_name) = node.new_name() {
            let found = super::find(layout, installation, package, node)?;
            let rename = Rename::new(layout, package, new_name, &found.copies);
            rename.move_links(installation, &mut changeset)?;
        }
        Ok(changeset)
    });
    let mut all = Changeset::default();
    for part in parts {
        all.absorb(part?);
    }
    Ok(all)
}

fn prepare_package<'a>(
    layout: &dyn Copies,
    installation: Installation<'_>,
    order: Order<'_>,
    package: &PackageId,
    node: &Node,
    commit: &CommitId,
) -> Result<Changeset<'a>> {
    let moves = node.pinned.as_ref() != Some(commit);
    let found = super::find(layout, installation, package, node)?;
    let mut placement = layout.placement(package, &found.copies)?;
    let mut new_folder_name = None;
    if let Some(new_name) = node.new_name() {
        let rename = Rename::new(layout, package, new_name, &found.copies);
        placement = rename.placement(installation, placement)?;
        new_folder_name = Some(rename.folder_name());
    }
    if !moves && !order.repairs() && placement.new_copy.is_none() {
        return Ok(Changeset::default());
    }
    if moves && let Some(obstacle) = placement.obstacle {
        return Err(obstacle);
    }
    let contradiction = layout.contradiction(package, installation.store)?;
    let is_contradicted = contradiction.is_some();
    if !moves && let Some(error) = contradiction {
        return Changeset::without(package, error, order);
    }
    let comparer = super::pin_of(package, node)
        .map(|pin| Comparer::new(layout, installation, package, pin, Lookup::Thorough))
        .transpose()?;
    let (version, wanted) = match &comparer {
        Some(comparer) if !moves => (comparer.pin.clone(), comparer.pinned_files.clone()),
        _ => {
            let version = base::version_at(layout, installation, package, node, commit)?;
            let wanted = base::read_files(layout, installation, &version)?;
            (version, wanted)
        }
    };
    let mut merged_versions = Vec::new();
    if let Some(pins) = order.plan.merged.get(package) {
        for side in [&pins.theirs, &pins.ours] {
            if side != commit {
                let version = base::version_at(layout, installation, package, node, side)?;
                merged_versions.push(base::read_files(layout, installation, &version)?);
            }
        }
    }
    let mut job = PackageWrite {
        installation,
        order,
        package,
        moves,
        new_folder_name,
        version,
        wanted,
        merged_versions,
        written: BTreeSet::new(),
        changeset: Changeset::default(),
    };
    if moves || order.repairs() {
        for copy in &found.copies {
            match &comparer {
                Some(comparer) => job.update_copy(copy, &comparer.compare(copy, &job.wanted)?)?,
                None if node.is_locked() => job.replace_unknown_version(copy)?,
                None => job.replace_unmanaged(copy)?,
            }
        }
        if node.is_locked() {
            job.warn_of_namesakes(&found.namesakes);
        }
    }
    if let Some(copy) = &placement.new_copy {
        job.fill(copy, &Disk::default())?;
        if let Some(advice) = placement.advice {
            job.changeset.warn(advice);
        }
    }
    if placement.new_copy.is_some() || order.repairs() {
        for link in placement.missing_links {
            job.add_link(link)?;
        }
    }
    if !job.changeset.swaps.is_empty() {
        job.changeset.outcome.installed.push(package.clone());
        if !job.changeset.replaces_files && placement.new_copy.is_some() {
            job.changeset.created.insert(package.clone());
        }
    }
    if !job.written.is_empty() {
        job.add_remarks(layout)?;
        if let Some(comparer) = &comparer {
            let unhashed = if is_contradicted {
                comparer.pinned_files.keys().cloned().collect()
            } else {
                unhashed::files_of(layout, installation, package, &comparer.pin)?
            };
            job.note_unhashed(unhashed, comparer);
        }
    }
    Ok(job.changeset)
}

/// One package's part of a write.
struct PackageWrite<'a, 'c> {
    installation: Installation<'a>,
    order: Order<'a>,
    package: &'a PackageId,
    /// Whether its pin changes.
    moves: bool,
    /// What its copies are to be called, if it is renamed.
    new_folder_name: Option<String>,
    version: Base,
    wanted: FileSet,
    /// The sides of a git merge that are not wanted, theirs first.
    merged_versions: Vec<FileSet>,
    /// The files that get new content in some copy.
    written: BTreeSet<PathBuf>,
    changeset: Changeset<'c>,
}

impl PackageWrite<'_, '_> {
    fn place(&self, copy: &Path) -> String {
        disk::relative(copy, self.installation.root)
    }

    fn update_copy(&mut self, copy: &Path, comparison: &Comparison) -> Result<()> {
        if comparison.disk.is_vacant() {
            return self.fill(copy, &comparison.disk);
        }
        if let Some(unmixed) = self.unmix(copy, comparison)? {
            return self.write_unmixed(copy, &unmixed);
        }
        let local = Work::new(self.place(copy), &comparison.changes);
        if !self.moves && self.order.overrides.replaces_edits() {
            let mut after = comparison.disk.clone();
            let discarded = merge::reset(&mut after, &self.wanted);
            self.changeset.tell(Handling::Replaced, local);
            return self.change(copy, &comparison.disk, &after, &discarded);
        }
        if self.moves || comparison.is_off_pin {
            return self.merge_copy(copy, comparison);
        }
        self.changeset.tell(Handling::LeftAlone, local);
        let is_exact = comparison.disk.changes_from(&self.wanted).is_empty();
        let is_news = self.installation.bases.get(copy) != Some(&self.version);
        if is_news && (is_exact || comparison.is_recorded) {
            self.record_base(copy);
        }
        Ok(())
    }

    /// `None` unless git has mixed two versions in the copy, or left conflict markers in it.
    fn unmix(&self, copy: &Path, comparison: &Comparison) -> Result<Option<Unmixed>> {
        if comparison.changes.is_empty() {
            return Ok(None);
        }
        if !self.merged_versions.is_empty() {
            let versions: Vec<_> = self.merged_versions.iter().collect();
            return git_merge::unmix(copy, &versions, &self.wanted).map(Some);
        }
        let marked = git_merge::marked_files(&comparison.disk, &[&comparison.base, &self.wanted]);
        // That flag discards the other local changes too.
        if marked.is_empty() || self.order.overrides.replaces_edits() {
            return Ok(None);
        }
        let unmixed = git_merge::unmix(copy, &[&comparison.base], &self.wanted)?;
        // Any other conflict is between the user and upstream, and follows the usual rule.
        Ok(unmixed.conflicts.is_empty().then_some(unmixed))
    }

    fn write_unmixed(&mut self, copy: &Path, unmixed: &Unmixed) -> Result<()> {
        let place = self.place(copy);
        let names = |paths: &BTreeSet<PathBuf>| {
            Work::new(
                place.clone(),
                paths.iter().map(|path| disk::with_slashes(path)),
            )
        };
        self.changeset
            .tell(Handling::HadMarkers, names(&unmixed.marked));
        self.changeset
            .tell(Handling::MixedByGit, names(&unmixed.conflicts));
        let remaining = unmixed.after.changes_from(&self.wanted);
        self.changeset
            .tell(Handling::Kept, Work::new(place, remaining));
        let to_keep = &unmixed.marked | &unmixed.conflicts;
        self.change(copy, &unmixed.before, &unmixed.after, &to_keep)
    }

    fn merge_copy(&mut self, copy: &Path, comparison: &Comparison) -> Result<()> {
        let mut carried = comparison.carry_over_to(&self.wanted);
        let standing = if self.moves {
            Standing::Moves
        } else {
            Standing::OffPin
        };
        let may_replace = self.order.fate_of_work(self.package, standing) == Fate::Replaced;
        if !carried.conflicts.is_empty() && !may_replace {
            let conflicts = self.conflicts_in(copy, &carried.conflicts);
            self.changeset.block(self.order, self.package, conflicts);
            return Ok(());
        }
        self.resolve_conflicts(copy, comparison, &mut carried);
        let marked = self.replace_marked_files(copy, comparison, &mut carried);

        let mut reformatted = Work::none_yet(self.place(copy));
        let mut kept = reformatted.clone();
        for change in &comparison.changes {
            if carried.reformatted.contains(&change.path) {
                reformatted.changes.push(change.to_string());
            } else if !carried.conflicts.contains(&change.path) && !marked.contains(&change.path) {
                kept.changes.push(change.to_string());
            }
        }
        self.changeset.tell(Handling::Reformatted, reformatted);
        self.changeset.tell(Handling::Kept, kept);
        self.warn_of_restored_files(copy, comparison);

        let mut to_keep = &carried.conflicts | &carried.reformatted;
        to_keep.extend(marked);
        if self.may_be_a_revert(copy, comparison) {
            let message = format!(
                "{} is based on upstream's {}, not the pinned version, so it is being replaced",
                self.place(copy),
                comparison.version.commit.short()
            );
            self.changeset.warn(Warning::new(message));
            to_keep.extend(comparison.disk.0.keys().cloned());
        }
        self.change(copy, &comparison.disk, &carried.disk, &to_keep)
    }

    /// Git's conflict markers merge like any local change, but must not be carried over.
    fn replace_marked_files(
        &mut self,
        copy: &Path,
        comparison: &Comparison,
        carried: &mut Carried,
    ) -> BTreeSet<PathBuf> {
        let marked = git_merge::marked_files(&comparison.disk, &[&comparison.base, &self.wanted]);
        let marked = &marked - &carried.conflicts;
        git_merge::replace(&mut carried.disk, &marked, &self.wanted);
        let work = Work::new(
            self.place(copy),
            marked.iter().map(|name| disk::with_slashes(name)),
        );
        self.changeset.tell(Handling::HadMarkers, work);
        marked
    }

    /// Puts in the files that the user merged by hand. The other conflicts stay upstream's.
    fn resolve_conflicts(&mut self, copy: &Path, comparison: &Comparison, carried: &mut Carried) {
        let resolution = self.order.edit_resolution(self.package);
        let mut by_hand = BTreeSet::new();
        for name in &carried.conflicts {
            if let Some(resolution) = resolution
                && let Some(bytes) = resolution.merged.get(&copy.join(name))
                && let Some(file) = comparison.merged_by_hand(name, &self.wanted, bytes)
            {
                carried.disk.0.insert(name.clone(), OnDisk::File(file));
                by_hand.insert(name.clone());
            }
        }
        let replaced = self.conflicts_in(copy, &(&carried.conflicts - &by_hand));
        self.changeset.tell(Handling::Replaced, replaced);
        let merged = Work::new(
            self.place(copy),
            by_hand.iter().map(|name| disk::with_slashes(name)),
        );
        self.changeset.tell(Handling::MergedByHand, merged);
    }

    fn conflicts_in(&self, copy: &Path, names: &BTreeSet<PathBuf>) -> Work {
        let line =
            |name: &PathBuf| format!("conflicts with upstream: {}", disk::with_slashes(name));
        Work::new(self.place(copy), names.iter().map(line))
    }

    /// A copy at an older version looks exactly like one in which the user has reverted upstream's
    /// last change. Only one that is untouched since it was installed is known to be the former.
    fn may_be_a_revert(&self, copy: &Path, comparison: &Comparison) -> bool {
        if !comparison.is_off_pin {
            return false;
        }
        let recorded_at = self.installation.bases.recorded_at(copy);
        let Some(recorded_at) = recorded_at.filter(|_| comparison.is_recorded) else {
            return true;
        };
        let is_untouched = |name: &Path| {
            let modified = copy
                .join(name)
                .metadata()
                .and_then(|found| found.modified());
            modified.is_ok_and(|modified| modified <= recorded_at)
        };
        let base = &comparison.base;
        let paths = base.keys().chain(self.wanted.keys());
        let changed_upstream = paths.filter(|path| base.get(*path) != self.wanted.get(*path));
        // Deleting a file touches the nearest folder that is left.
        let mut witnesses = changed_upstream
            .filter_map(|path| path.ancestors().find(|name| copy.join(name).exists()));
        !witnesses.all(is_untouched)
    }

    fn warn_of_namesakes(&mut self, namesakes: &[PathBuf]) {
        for folder in namesakes {
            let place = self.place(folder);
            let message = format!(
                "{place} was left alone: it has the name of {}, but not its locked files",
                self.package
            );
            let hint = "If it is an installed copy, an agent may be reading an old version. \
                        Replace it with a symlink to the copy that prosedeps keeps up to date.";
            self.changeset.warn(Warning::new(message).hint(hint));
        }
    }

    fn warn_of_restored_files(&mut self, copy: &Path, comparison: &Comparison) {
        let restored: Vec<_> = comparison
            .omitted
            .iter()
            .filter(|path| self.wanted.contains_key(*path))
            .map(|path| disk::with_slashes(path))
            .collect();
        if restored.is_empty() {
            return;
        }
        let hint = "If you had deleted them, delete them again. Later updates will respect that.";
        let warning = Work::new(self.place(copy), restored).restored();
        self.changeset.warn(warning.hint(hint));
    }

    /// The gate has made sure that a person saw what is replaced, or passed `--force`.
    fn replace_unknown_version(&mut self, copy: &Path) -> Result<()> {
        let installed = files::read_all(copy)?;
        let before = Disk::read(copy, installed.keys().chain(self.wanted.keys()))?;
        let mut after = before.clone();
        let discarded = merge::reset(&mut after, &self.wanted);
        if !discarded.is_empty() {
            let message = format!(
                "Replacing {}, whose version is unknown and which may have local changes",
                self.place(copy)
            );
            self.changeset.warn(Warning::new(message));
        }
        self.change(copy, &before, &after, &discarded)
    }

    /// A folder with the name of a package that is being added may be the project's own work. So
    /// it stops the write, unless it has the same files or the user lets it be replaced.
    fn replace_unmanaged(&mut self, copy: &Path) -> Result<()> {
        let before = Disk::read(copy, self.wanted.keys())?;
        if before.is_vacant() {
            return self.fill(copy, &before);
        }
        let mut after = before.clone();
        let discarded = merge::reset(&mut after, &self.wanted);
        if self.order.overrides.replaces_edits() {
            let work = Work::new(self.place(copy), before.changes_from(&self.wanted));
            self.changeset.tell(Handling::Replaced, work);
        } else if !discarded.is_empty() {
            let why = "it is in no lockfile; `prosedeps adopt` gives it an entry as it is";
            self.changeset
                .blocking
                .push(Work::new(self.place(copy), [why]));
        }
        self.change(copy, &before, &after, &discarded)
    }

    /// Where the disk has no links, the agent gets a copy of its own.
    fn add_link(&mut self, link: Link) -> Result<()> {
        if !link.can_be_made()? {
            return self.fill(&link.path, &Disk::default());
        }
        self.changeset.swaps.push(link.into_swap()?);
        Ok(())
    }

    /// Installs into a folder that is missing or vacant.
    fn fill(&mut self, copy: &Path, before: &Disk) -> Result<()> {
        let mut after = before.clone();
        let discarded = merge::reset(&mut after, &self.wanted);
        let in_the_way = discarded
            .into_iter()
            .filter(|path| before.0.contains_key(path));
        self.add_swaps(copy, before, &after, &in_the_way.collect())
    }

    fn change(
        &mut self,
        copy: &Path,
        before: &Disk,
        after: &Disk,
        work: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        self.changeset.replaces_files |= before != after;
        self.add_swaps(copy, before, after, work)
    }

    fn add_swaps(
        &mut self,
        copy: &Path,
        before: &Disk,
        after: &Disk,
        work: &BTreeSet<PathBuf>,
    ) -> Result<()> {
        if before != after || self.new_folder_name.is_some() {
            self.check_names(copy, after)?;
        }
        if let Some(name) = &self.new_folder_name
            && !copy.ends_with(name)
        {
            let destination = copy.with_file_name(name);
            rename::move_copy(
                &mut self.changeset,
                copy,
                &destination,
                [before, after],
                work,
            )?;
            self.changeset.replaces_files = true;
            self.record_base(&destination);
            return Ok(());
        }
        for swap in changeset::swaps_between(copy, before, after, work)? {
            if swap.new.is_some() {
                let name = swap.path.strip_prefix(copy).unwrap_or(&swap.path);
                self.written.insert(name.to_owned());
            } else {
                self.changeset.prune_above(&swap.path, copy);
            }
            self.changeset.swaps.push(swap);
        }
        self.record_base(copy);
        Ok(())
    }

    fn check_names(&self, copy: &Path, files: &Disk) -> Result<()> {
        let folder = match &self.new_folder_name {
            Some(name) => Path::new(name),
            None => Path::new(copy.file_name().unwrap_or_default()),
        };
        let mut paths = Vec::new();
        for (name, on_disk) in &files.0 {
            if *on_disk != OnDisk::Ignored {
                paths.push(folder.join(name));
            }
        }
        file_names::check(self.package, copy, paths.iter().map(PathBuf::as_path))
    }

    fn record_base(&mut self, copy: &Path) {
        let version = Some(self.version.clone());
        self.changeset.bases.insert(copy.to_owned(), version);
    }

    fn add_remarks(&mut self, layout: &dyn Copies) -> Result<()> {
        let Base { repo, commit, .. } = &self.version;
        let store = self.installation.store;
        let remarks = store.read(repo, &[commit], |objects| {
            layout.remarks(objects, &self.version)
        })?;
        self.changeset.outcome.warnings.extend(remarks);
        Ok(())
    }

    /// Of those files, only the ones that are written as the pin has them escape the review.
    fn note_unhashed(&mut self, mut files: Vec<PathBuf>, comparer: &Comparer<'_>) {
        files.retain(|path| {
            self.written.contains(path) && self.wanted.get(path) == comparer.pinned_files.get(path)
        });
        unhashed::note(&mut self.changeset, self.package, &comparer.pin, &files);
    }
}
