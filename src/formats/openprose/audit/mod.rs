//! OpenProse's contracts: which roots and packages they make, and the checks of each role.

mod contracts;
mod locked;
mod pinned;
mod root;
mod versions;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::files::root::ProseRoot;
use super::names::{ATTACHED_ROOT, FORMAT, LOCK, is_contract};
use super::resolve::snapshot::is_scanned;
use crate::audit::{Audit, Auditable, Audited, PackageFindings, Repository, is_there, read};
use crate::util::disk;
use crate::util::error::Result;

enum Folder {
    Root {
        dir: PathBuf,
        opened: Box<Result<ProseRoot>>,
        /// A lock whose name has other letter case.
        misspelled: Option<PathBuf>,
    },
    Package {
        dir: PathBuf,
        contracts: Vec<PathBuf>,
    },
}

pub fn find(repository: &Repository) -> Vec<Box<dyn Auditable>> {
    let top = &repository.top;
    let attached = top.join(ATTACHED_ROOT);
    let top_root = if !repository.top_was_given && attached.is_dir() {
        attached.as_path()
    } else {
        top
    };
    let locks = repository.named(|name| name.eq_ignore_ascii_case(LOCK));
    let nested: BTreeSet<_> = locks
        .iter()
        .filter_map(|lock| lock.parent())
        .filter(|dir| *dir != top_root)
        .collect();

    let (mut folders, mut claimed) = (Vec::new(), HashSet::new());
    for dir in nested.iter().copied().chain([top_root]) {
        let is_top = dir == top_root || dir == top;
        // With neither lock nor `src/`, a folder would take the contracts of every root below it for its own.
        let mut own_locks = locks.iter().filter(|lock| lock.parent() == Some(dir));
        let has_lock = own_locks.clone().next().is_some() || is_there(&dir.join(LOCK));
        let opened =
            ProseRoot::open_with(dir.to_owned(), |file| has_lock || !claimed.contains(file));
        claimed.extend(
            opened
                .iter()
                .flat_map(|root| &root.sources)
                .map(|source| dir.join(source)),
        );
        let is_empty = !has_lock
            && opened
                .as_ref()
                .is_ok_and(|root| root.sources.is_empty() && root.errors.is_empty());
        if !is_empty && (is_top || !repository.is_excluded(&dir.join(LOCK))) {
            let misspelled = own_locks.find(|lock| !lock.ends_with(LOCK)).cloned();
            folders.push(Folder::Root {
                dir: dir.to_owned(),
                opened: Box::new(opened),
                misspelled,
            });
        }
    }

    let mut packages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for contract in repository.named(is_contract) {
        let name = disk::relative(&contract, top);
        if is_scanned(&name) && !claimed.contains(&contract) && !repository.is_excluded(&contract) {
            let dir = name
                .split_once('/')
                .map_or_else(|| top.clone(), |(folder, _)| top.join(folder));
            packages.entry(dir).or_default().push(contract);
        }
    }
    folders.extend(
        packages
            .into_iter()
            .map(|(dir, contracts)| Folder::Package { dir, contracts }),
    );
    folders
        .into_iter()
        .map(|folder| Box::new(folder) as Box<dyn Auditable>)
        .collect()
}

impl Auditable for Folder {
    fn audit(&self, audit: &Audit<'_>) -> Audited {
        match self {
            Folder::Root {
                dir,
                opened,
                misspelled,
            } => {
                let checks = root::check(
                    audit,
                    dir,
                    opened,
                    misspelled.as_ref().map(|lock| audit.misspelled(lock)),
                );
                Audited::root(
                    audit.repository.name(&dir.join(LOCK)),
                    FORMAT,
                    dir.clone(),
                    checks,
                )
            }
            Folder::Package { dir, contracts } => Audited::package(
                audit.repository.name(dir),
                FORMAT,
                dir.clone(),
                package(audit, dir, contracts),
            ),
        }
    }
}

fn package(audit: &Audit<'_>, dir: &Path, contracts: &[PathBuf]) -> PackageFindings {
    let mut scanned = ProseRoot::empty(dir.to_owned());
    let (mut unreadable, mut reserved) = (Vec::new(), BTreeSet::new());
    for path in contracts {
        let outcome = read(path).and_then(|bytes| scanned.add_source(path, &bytes, &mut reserved));
        unreadable.extend(outcome.err().map(|error| audit.at(path, 1).error(&error)));
    }
    PackageFindings {
        manifest: [unreadable, contracts::faults(audit, &scanned)].concat(),
        declares_dependencies: !scanned.uses.is_empty(),
        carried_lock: None,
        hidden: contracts::hidden(audit, contracts),
        remote: audit
            .online
            .then(|| contracts::prove(audit, dir, &scanned.uses)),
    }
}
