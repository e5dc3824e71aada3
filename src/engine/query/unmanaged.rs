//! The skills that agents read and that no lockfile names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::engine::Engine;
use crate::examine::{Basis, Comparison, Delivery, Detail, InterfaceChange, Side};
use crate::formats;
use crate::git::{EntryKind, ScratchObjects};
use crate::install::Installer;
use crate::install::files::{self, File, FileSet};
use crate::model::{Flag, FlagKind, Graph, Node, PackageId, Requirement, Scope, Source};
use crate::project::{self, UnlockedPackage};
use crate::util::disk;
use crate::util::error::{Error, Result};

const KIND: &str = "unmanaged";

pub struct Unmanaged {
    pub package: UnlockedPackage,
    /// The install root, or the directory, whose agents read it.
    pub root: PathBuf,
    scope: Scope,
}

/// Those of one root. The skills that another format's tool deployed there are not among them.
pub fn in_root(root: &Path, scope: Scope) -> Result<Vec<Unmanaged>> {
    let (_, directories) = formats::with_agent_directories();
    let mut packages = directories.unlocked(root, scope)?;
    if !packages.is_empty() {
        let deployed = deployed_folders(root)?;
        for package in &mut packages {
            package.folders.retain(|folder| !deployed.contains(folder));
        }
        packages.retain(|package| !package.folders.is_empty());
    }
    let unmanaged = packages.into_iter().map(|package| Unmanaged {
        package,
        root: root.to_owned(),
        scope,
    });
    Ok(unmanaged.collect())
}

/// Every folder that holds a file which a lock in `root` lists.
fn deployed_folders(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut folders = BTreeSet::new();
    for format in formats::ALL {
        if !format.layout().has_lock_in(root) {
            continue;
        }
        let project = format.open(root)?;
        if let Installer::Deployed(deployer) = project.installer() {
            for package in deployer.packages() {
                for name in package.listed {
                    let path = disk::real_path(&package.dir.join(name));
                    folders.extend(path.ancestors().map(Path::to_owned));
                }
            }
        }
    }
    Ok(folders)
}

impl Unmanaged {
    pub fn may_read(&self, real: &Path) -> bool {
        project::may_read(&self.root, self.scope, real)
    }

    /// Its directories, from its root.
    pub fn places(&self) -> Vec<String> {
        let folders = self.package.folders.iter();
        folders
            .map(|folder| disk::relative(folder, &self.root))
            .collect()
    }

    /// The files of all of its directories, by their paths from its root.
    pub fn files(&self) -> Result<FileSet> {
        let mut all = FileSet::new();
        for folder in &self.package.folders {
            let place = PathBuf::from(disk::relative(folder, &self.root));
            for (name, file) in self.files_in(folder)? {
                all.insert(place.join(name), file);
            }
        }
        Ok(all)
    }

    fn files_in(&self, folder: &Path) -> Result<FileSet> {
        if !self.may_read(folder) {
            let name = &self.package.name;
            return Err(Error::new(format!(
                "{name} is a symlink that points outside the repository"
            )));
        }
        let mut files = files::read_all(folder)?;
        for (name, file) in &mut files {
            let real = disk::real_path(&folder.join(name));
            if file.is_link()
                && real.is_file()
                && self.may_read(&real)
                && let Some(target) = File::read(&real)?
            {
                *file = target;
            }
        }
        Ok(files)
    }

    /// What a review would flag if it were a new package.
    pub fn flags(&self) -> Vec<Flag> {
        self.examine().unwrap_or_else(|error| {
            let message = format!("Could not be examined: {}", error.message);
            vec![Flag::new(FlagKind::Unreadable, message)]
        })
    }

    fn examine(&self) -> Result<Vec<Flag>> {
        let scratch = ScratchObjects::new()?;
        let (objects, commit) = (&scratch.objects, &scratch.empty_commit);
        let side = |delivery| Side {
            commit: commit.clone(),
            delivery,
        };
        let mut flags = Vec::new();
        let mut examined = Vec::new();
        for (folder, place) in self.package.folders.iter().zip(self.places()) {
            let files = self.files_in(folder)?;
            if examined.contains(&files) {
                continue;
            }
            let place = place.trim_start_matches('/');
            let mut delivery = Delivery::default();
            for (name, file) in &files {
                let path = format!("{place}/{}", disk::with_slashes(name));
                if file.kind == EntryKind::Symlink {
                    let message = format!("{path} is a symlink, which was not followed");
                    flags.push(Flag::new(FlagKind::Symlink, message).in_file(&path));
                    continue;
                }
                let entry = objects.entry_of(path, file.kind, file.bytes.clone())?;
                delivery.add(objects, commit, &entry)?;
            }
            let comparison = Comparison {
                objects,
                folder: place,
                old: Some(&side(Delivery::default())),
                new: Some(&side(delivery)),
                basis: Basis::Deliveries,
                is_bump: true,
                detail: Detail::Verdict,
                interface_changes: &|_, _, _| InterfaceChange::default(),
                contract: &|_, _| None,
            };
            flags.extend(comparison.report()?.flags);
            examined.push(files);
        }
        flags.sort();
        Ok(flags)
    }
}

impl Engine {
    /// Those of every root that the engine covers, and adds a node for each to `graph`.
    pub fn add_unmanaged(&self, graph: &mut Graph) -> Result<BTreeMap<PackageId, Unmanaged>> {
        let (format, _) = formats::with_agent_directories();
        let mut searched = BTreeSet::new();
        let mut found = BTreeMap::new();
        let mut projects: Vec<_> = graph.projects().cloned().collect();
        // They are shown under the project that could adopt them, if there is one.
        projects.sort_by_key(|project| project.format != format);
        for project in projects {
            let root = self.holder_of(&project)?;
            if !searched.insert(root.clone()) {
                continue;
            }
            for unmanaged in in_root(&root, self.scope)? {
                if !self.project(&project)?.exists() && self.scope != Scope::User {
                    graph.nodes.entry(project.clone()).or_default().title = Some("no lockfile");
                }
                let name = unmanaged.package.name.as_str().into();
                let id = PackageId::new(format, Source::Other { kind: KIND, name });
                let id = id.in_root(&project.root);
                graph
                    .nodes
                    .insert(id.clone(), node_under(&project, &unmanaged));
                found.insert(id, unmanaged);
            }
        }
        Ok(found)
    }

    /// The directory that has a project's agents' directories.
    fn holder_of(&self, project: &PackageId) -> Result<PathBuf> {
        if self.scope == Scope::User {
            return disk::home();
        }
        let mut root = self.directory(project)?;
        if let Some(attached) = formats::get(project.format).layout().attached_root
            && root.ends_with(attached)
        {
            for _ in Path::new(attached) {
                root.pop();
            }
        }
        Ok(root)
    }
}

fn node_under(project: &PackageId, unmanaged: &Unmanaged) -> Node {
    let requirement = Requirement {
        by: project.clone(),
        version: None,
        commit: None,
        sites: Vec::new(),
    };
    Node {
        requirements: vec![requirement],
        cost: Some(unmanaged.package.cost),
        notes: vec![KIND.to_owned()],
        ..Node::default()
    }
}
