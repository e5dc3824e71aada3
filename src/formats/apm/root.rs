//! An APM install root, as the engine sees it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    GitOrigin, LOCK, Lock, Locked, MANIFEST, MODULES, Manifest, Origin, apply,
    edit::Target,
    handover,
    holds::{self, Holds},
    installed,
    remote::Offer,
    resolve, risks,
};
use crate::{
    disk,
    error::{Error, Result},
    git::{FileChange, Objects, Store},
    model::{CommitId, FileEdit, Flag, Format, Graph, Node, PackageId, Plan, Request, Source},
    project::{Applied, ApplyContext, Facts, Presence, Project, Query, Reach, Upstream},
    text,
};

pub struct Root {
    pub dir: PathBuf,
    /// The manifest, the lock and the holds, as far as they exist.
    files: BTreeMap<&'static str, Vec<u8>>,
    pub manifest: Manifest,
    pub lock: Lock,
    pub holds: Holds,
}

const FILES: [&str; 3] = [MANIFEST, LOCK, holds::FILE];

impl Root {
    pub fn open(dir: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        for name in FILES {
            files.extend(disk::read(&dir.join(name))?.map(|bytes| (name, bytes)));
        }
        Ok(Self::of(dir, files))
    }

    fn of(dir: &Path, files: BTreeMap<&'static str, Vec<u8>>) -> Self {
        let text = |name| files.get(name).map(|bytes| text::decode(bytes));
        Self {
            dir: dir.to_owned(),
            manifest: text(MANIFEST).map(|text| Manifest::parse(&text)).unwrap_or_default(),
            lock: text(LOCK).map(|text| Lock::parse(&text)).unwrap_or_default(),
            holds: text(holds::FILE).map(|text| Holds::parse(&text)).unwrap_or_default(),
            files,
        }
    }

    /// The root as it would be after those of `edits` that are APM's.
    pub fn with_edits(&self, edits: &[FileEdit]) -> Self {
        let after = |name: &'static str| match edits
            .iter()
            .find(|edit| edit.format == Format::Apm && edit.path == Path::new(name))
        {
            Some(edit) => Some((name, edit.after.clone()?)),
            None => Some((name, self.bytes(name)?.to_vec())),
        };
        Self::of(&self.dir, FILES.into_iter().filter_map(after).collect())
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    pub fn unchanged(&self, name: &str) -> FileEdit {
        let bytes = self.files.get(name).cloned();
        FileEdit { format: Format::Apm, path: name.into(), before: bytes.clone(), after: bytes }
    }

    /// Makes the files on disk those of `self`, the lock last.
    pub fn write(&self) -> Result<()> {
        for name in [holds::FILE, MANIFEST, LOCK] {
            let path = self.dir.join(name);
            if !disk::read(&path).is_ok_and(|now| now.as_deref() == self.bytes(name)) {
                disk::replace(&path, self.bytes(name))?;
            }
        }
        Ok(())
    }

    /// What is wrong with the manifest and the lock.
    pub fn problems(&self) -> Vec<Error> {
        let parents =
            self.manifest.dependencies.iter().filter(|dependency| matches!(dependency.origin, Origin::Parent(_)));
        let parents = parents.map(|dependency| {
            Error::new("`git: parent` means nothing in an install root").at(MANIFEST, dependency.line)
        });
        let manifest = self.manifest.problems.iter().map(|problem| problem.in_file(MANIFEST)).chain(parents);
        let lock = self
            .lock
            .problems
            .iter()
            .map(|problem| problem.in_file(LOCK).hint("Mend that line, or restore the lock from git."));
        manifest.map(|error| error.hint("Mend that line.")).chain(lock).collect()
    }

    /// Whether there is anything for apm to install or to remove.
    pub fn is_in_use(&self) -> bool {
        !self.manifest.dependencies.is_empty() || !self.lock.packages.is_empty()
    }

    pub fn local_directory(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.dir.join(path.trim_start_matches("./")),
        }
    }

    fn entry(&self, package: &PackageId) -> Option<&Locked> {
        self.lock.packages.iter().find(|entry| entry.origin.id() == *package)
    }

    /// The skills that the project takes from the package; empty for all.
    fn skills(&self, package: &PackageId) -> &[String] {
        let declared = self.manifest.dependencies.iter().find(|dependency| dependency.origin.id() == *package);
        declared
            .map(|dependency| &dependency.skills)
            .or(self.entry(package).map(|entry| &entry.skills))
            .map_or(&[], Vec::as_slice)
    }
}

impl Project for Root {
    fn format(&self) -> Format {
        Format::Apm
    }

    fn root(&self) -> &Path {
        &self.dir
    }

    fn resolve(&self, request: &Request, facts: &Facts) -> Plan {
        resolve::resolve(self, request, facts)
    }

    fn can_apply(&self) -> Result<()> {
        if self.is_in_use() { handover::find_apm().map(drop) } else { Ok(()) }
    }

    fn apply(&self, plan: &Plan, context: &ApplyContext<'_>) -> Result<Applied> {
        apply::apply(self, &self.with_edits(&plan.edits), context)
    }

    fn hold(&self, packages: &[PackageId], held: bool) -> Result<FileEdit> {
        let text = self.bytes(holds::FILE).map(text::decode);
        Ok(FileEdit {
            after: holds::edit(text.as_deref(), packages, held).map(String::into_bytes),
            ..self.unchanged(holds::FILE)
        })
    }

    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream> {
        let not_pinned = || Error::new(format!("{package} is not pinned in git"));
        let entry = self.entry(package).ok_or_else(not_pinned)?;
        let (origin, commit): (&GitOrigin, _) = entry.origin.git().zip(entry.commit.clone()).ok_or_else(not_pinned)?;
        if entry.replaced || entry.plugin.is_some() {
            return Ok(Upstream { commit, tag: None, tied: true });
        }
        let pin = Target { commit, version: node.version.clone(), tag: entry.resolved_ref.clone() };
        let may_change_ref = node
            .requirements
            .first()
            .is_some_and(|first| first.by.is_project() && first.sites.iter().any(|site| site.file == MANIFEST));
        let offered = Offer { origin: origin.clone(), pin, may_change_ref }.run(store)?;
        Ok(Upstream { tied: offered.is_tied, commit: offered.newest.commit, tag: offered.newest.tag })
    }

    fn directory(&self, package: &PackageId) -> PathBuf {
        match (&package.source, self.entry(package)) {
            (Source::Local(path), _) => self.local_directory(path),
            (_, Some(entry)) => entry.directory(&self.dir),
            (Source::Git { repo, path }, None) => self.dir.join(MODULES).join(repo.path()).join(&**path),
            _ => self.dir.clone(),
        }
    }

    fn presence(&self, package: &PackageId, _node: &Node, _store: &Store) -> Presence {
        match (self.entry(package), &package.source) {
            (Some(entry), _) => installed::presence(&self.dir, entry),
            (None, Source::Project | Source::Other { kind: "mcp" | "lsp", .. }) => Presence::Installed,
            (None, _) => Presence::Missing,
        }
    }

    fn reach(&self, _graph: &Graph, package: &PackageId, commit: &CommitId, store: &Store) -> Result<Reach> {
        let Some(repo) = package.repo() else { return Ok(Reach::default()) };
        let entries = store.read(repo, &[commit], |objects| objects.entries(commit, package.path()))?;
        Ok(risks::reach(package.path(), &entries, self.skills(package)))
    }

    fn flags(&self, package: &PackageId, files: &[FileChange], objects: &Objects) -> Result<Vec<Flag>> {
        risks::flags(package.path(), files, objects)
    }
}
