//! Where a skill's files are installed, and which files those are.

pub mod agent_folders;
pub mod agents;
pub mod broken_links;
pub mod links;
pub mod listing;
mod rewritten;

use std::path::{Path, PathBuf};

use self::agent_folders::AgentFolders;
use self::links::LinkFolders;
use super::contents::hash::Listing;
use super::contents::{digests, folder, moves, service};
use super::files::lock::SkillRef;
use super::files::root::SkillsRoot;
use super::names::folder_name;
use super::resolve::recover::{self, Proof};
use crate::git::{Objects, Store};
use crate::install::Copies;
use crate::install::bases::Base;
use crate::install::copies::{Placement, PlainFolder};
use crate::install::files::FileSet;
use crate::model::{CommitId, PackageId};
use crate::util::error::{Error, Result, Warning};
use crate::util::repo_path;

fn name_of(package: &PackageId) -> &str {
    package.name().unwrap_or_default()
}

impl Copies for SkillsRoot {
    fn copies(&self, package: &PackageId) -> Result<Vec<PathBuf>> {
        if self.is_set_aside(package) {
            return Ok(Vec::new());
        }
        Ok(self.folders()?.copies(name_of(package)))
    }

    fn copy_holding<'p>(&self, path: &'p str) -> Option<&'p str> {
        agent_folders::folder_holding(path)
    }

    fn plain_folder_holding<'p>(&self, path: &'p str) -> Option<&'p str> {
        agent_folders::plain_folder_holding(path)
    }

    fn is_above_copies(&self, path: &str) -> bool {
        agent_folders::is_above_skills(path)
    }

    fn package_in(&self, copy: &str) -> Option<PackageId> {
        let name = repo_path::file_name(copy);
        // The plan reports a lockfile that cannot be read.
        let mut skills = self.contents().ok()?.lock.skills.iter();
        let skill = skills.find(|skill| folder_name(&skill.name).eq_ignore_ascii_case(name))?;
        Some(skill.id())
    }

    fn plain_folders(&self, package: &PackageId) -> Result<Vec<PlainFolder>> {
        // The source of a local skill is such a folder.
        if package.repo().is_none() {
            return Ok(Vec::new());
        }
        Ok(self.folders()?.plain_folders(name_of(package)))
    }

    fn placement(&self, package: &PackageId, copies: &[PathBuf]) -> Result<Placement> {
        let folders = self.folders()?;
        let name = name_of(package);
        let mut placement = Placement::default();
        if let Some((link, _target)) = folders.links_elsewhere(name, copies).first() {
            placement.obstacle = Some(folders.in_the_way(link));
        }
        let is_being_added = self.entry(package).is_err();
        if copies.is_empty() || is_being_added || folders.has_dangling_link(name) {
            placement.new_copy = folders.free_main_path(name)?;
        }
        if placement.new_copy.is_none() && !AgentFolders::main_path(&self.dir, name).is_dir() {
            return Ok(placement);
        }
        let link_folders = self
            .link_folders
            .get_or_init(|| LinkFolders::of(folders.root(), self.kind));
        let mut wanted: Vec<_> = link_folders.for_every_skill.iter().collect();
        if is_being_added {
            wanted.extend(&link_folders.for_an_added_skill);
        }
        placement.missing_links = links::missing(&folders, name, wanted.into_iter())?;
        let is_unlinked = placement.new_copy.is_some() && placement.missing_links.is_empty();
        if is_unlinked && link_folders.leaves_out_claude {
            placement.advice = Some(links::no_links_warning());
        }
        Ok(placement)
    }

    fn links(&self, package: &PackageId, copies: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if self.is_set_aside(package) {
            return Ok(Vec::new());
        }
        let folders = self.folders()?;
        let name = name_of(package);
        if package.repo().is_some() {
            let mut links = folders.links_to(name, copies);
            links.extend(broken_links::text_links_to(&folders, name, copies));
            return Ok(links);
        }
        // A local skill is installed as symlinks to its source.
        let targets = folders.links_elsewhere(name, copies).into_iter();
        let targets: Vec<_> = targets
            .map(|(_link, target)| target)
            .chain(copies.to_vec())
            .collect();
        Ok(folders.links_to(name, &targets))
    }

    fn folder_name(&self, package: &PackageId) -> String {
        folder_name(name_of(package))
    }

    fn locate(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        last_known: &str,
    ) -> Result<Option<String>> {
        moves::find(objects, commit, name_of(package), last_known)
    }

    fn contradiction(&self, package: &PackageId, store: &Store) -> Result<Option<Error>> {
        let Some(locked) = self
            .contents()?
            .entries
            .iter()
            .find(|one| one.skill.id() == *package)
        else {
            return Ok(None);
        };
        let skill = &locked.skill;
        if !matches!(skill.reference, SkillRef::Commit(_)) || skill.hash.is_empty() {
            return Ok(None);
        }
        for pin in recover::all(store, [locked.clone()]).into_values() {
            if pin?.is_some_and(|pin| pin.proof == Proof::RefAlone) {
                let message = format!(
                    "Refusing to install {}: its `ref` does not match its `{}`",
                    skill.name,
                    skill.lock.hash_key()
                );
                let hint = format!(
                    "Nothing was written. Restore the entry from git, or review a newer version \
                     with `prosedeps update {package}`."
                );
                return Ok(Some(skill.locate(Error::new(message)).hint(hint)));
            }
        }
        Ok(None)
    }

    fn files(&self, objects: &Objects, version: &Base) -> Result<FileSet> {
        folder::files(objects, &version.commit, &version.folder)
    }

    fn extra_files(&self, objects: &Objects, version: &Base) -> Result<FileSet> {
        folder::files_of_the_service(objects, &version.commit, &version.folder)
    }

    fn remarks(&self, objects: &Objects, version: &Base) -> Result<Vec<Warning>> {
        let dead_links = folder::dead_links(objects, &version.commit, &version.folder)?;
        if dead_links.is_empty() {
            return Ok(Vec::new());
        }
        let message = format!(
            "Skipping symlinks that point to no file in {}",
            version.repo
        );
        Ok(vec![Warning::new(message).details(dead_links)])
    }

    /// The hash leaves out symlinks and `node_modules`, and that of the download service more. A
    /// commit in `ref` covers everything.
    fn unhashed(&self, objects: &Objects, package: &PackageId, pin: &Base) -> Result<Vec<PathBuf>> {
        let skill = &self.entry(package)?.skill;
        if skill.reference == SkillRef::Commit(pin.commit.clone()) {
            return Ok(Vec::new());
        }
        let mut unhashed = folder::unhashed_files(objects, &pin.commit, &pin.folder)?;
        let listing = Listing::read(objects, &pin.commit, &pin.folder)?;
        for path in listing
            .left_out_by_the_service(&skill.hash)
            .unwrap_or_default()
        {
            unhashed.push(path.into());
        }
        Ok(unhashed)
    }

    fn may_be_omitted(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        digests::may_be_left_out(&path) || service::is_media(&path)
    }

    fn is_converted(&self, path: &Path, own: &[u8], original: &[u8]) -> bool {
        rewritten::is_rewritten_definition(path, own, original)
    }
}
