//! OpenProse's contracts: which roots and packages they make, and the checks of each role.

mod pinned;
mod root;
mod versions;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use crate::{
    audit::{Audit, Audited, Finding, PackageFindings, Repository, characters, read, remote, repository::is_there},
    disk,
    error::Result,
    formats::openprose::{self, LOCK, Root, is_contract, scan::Use, snapshot::is_scanned},
    model::Format,
};

pub enum Subject {
    Root {
        dir: PathBuf,
        opened: Box<Result<Root>>,
        /// A lock whose name has other letter case.
        misspelled: Option<PathBuf>,
    },
    Package {
        dir: PathBuf,
        contracts: Vec<PathBuf>,
    },
}

pub fn find(repository: &Repository) -> Vec<Subject> {
    let (top, top_root) = (&repository.top, repository.prose_top.as_path());
    let locks = repository.named(|name| name.eq_ignore_ascii_case(LOCK));
    let nested: BTreeSet<_> = locks.iter().filter_map(|lock| lock.parent()).filter(|dir| *dir != top_root).collect();

    let (mut subjects, mut claimed) = (Vec::new(), HashSet::new());
    for dir in nested.iter().copied().chain([top_root]) {
        let is_top = dir == top_root || dir == top;
        // With neither lock nor `src/`, a folder would take the contracts of every root below it for its own.
        let mut own_locks = locks.iter().filter(|lock| lock.parent() == Some(dir));
        let has_lock = own_locks.clone().next().is_some() || is_there(&dir.join(LOCK));
        let opened = Root::open_with(dir.to_owned(), |file| has_lock || !claimed.contains(file));
        claimed.extend(opened.iter().flat_map(|root| &root.sources).map(|source| dir.join(source)));
        let is_empty = !has_lock && opened.as_ref().is_ok_and(|root| root.sources.is_empty() && root.errors.is_empty());
        if !is_empty && (is_top || !repository.is_excluded(&dir.join(LOCK))) {
            let misspelled = own_locks.find(|lock| !lock.ends_with(LOCK)).cloned();
            subjects.push(Subject::Root { dir: dir.to_owned(), opened: Box::new(opened), misspelled });
        }
    }

    let mut packages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for contract in repository.named(is_contract) {
        let name = disk::relative(&contract, top);
        if is_scanned(&name) && !claimed.contains(&contract) && !repository.is_excluded(&contract) {
            let dir = name.split_once('/').map_or_else(|| top.clone(), |(folder, _)| top.join(folder));
            packages.entry(dir).or_default().push(contract);
        }
    }
    subjects.extend(packages.into_iter().map(|(dir, contracts)| Subject::Package { dir, contracts }));
    subjects
}

pub fn audit(audit: &Audit<'_>, subject: &Subject) -> Audited {
    match subject {
        Subject::Root { dir, opened, misspelled } => {
            let checks = root::check(audit, dir, opened, misspelled.as_ref().map(|lock| audit.misspelled(lock)));
            Audited::root(audit.repository.name(&dir.join(LOCK)), Format::OpenProse, dir.clone(), checks)
        }
        Subject::Package { dir, contracts } => {
            Audited::package(audit.repository.name(dir), Format::OpenProse, dir.clone(), package(audit, dir, contracts))
        }
    }
}

fn package(audit: &Audit<'_>, dir: &Path, contracts: &[PathBuf]) -> PackageFindings {
    let mut scanned = Root::empty(dir.to_owned());
    let (mut unreadable, mut reserved) = (Vec::new(), BTreeSet::new());
    for path in contracts {
        let outcome = read(path).and_then(|bytes| scanned.add_source(path, &bytes, &mut reserved));
        unreadable.extend(outcome.err().map(|error| audit.at(path, 1).error(&error)));
    }
    PackageFindings {
        manifest: [unreadable, faults(audit, &scanned)].concat(),
        declares_dependencies: !scanned.uses.is_empty(),
        carried_lock: None,
        hidden: hidden(audit, contracts),
        remote: audit.online.then(|| prove(audit, dir, &scanned.uses)),
    }
}

/// `manifest-parse`: what the scanner said of the contracts.
fn faults(audit: &Audit<'_>, root: &Root) -> Vec<Finding> {
    let locate = |error| audit.locate(error, &root.dir, &root.dir);
    root.errors.iter().map(locate).chain(root.warnings.iter().map(|warning| locate(warning).into_warning())).collect()
}

/// In the contracts, and in the Markdown beside and below them, which they may tell an agent to read.
fn hidden(audit: &Audit<'_>, contracts: &[PathBuf]) -> Vec<Finding> {
    let repository = audit.repository;
    let is_companion = |folder: &Path, file: &Path| {
        let name = disk::relative(file, folder);
        characters::is_markdown(file)
            && !is_contract(&name)
            && !name.split('/').any(|part| matches!(part, "runs" | "node_modules"))
            && !repository.is_installed(file)
            && !repository.is_excluded(file)
    };
    let mut files: BTreeSet<_> = contracts.iter().map(PathBuf::as_path).collect();
    for folder in contracts.iter().filter_map(|contract| contract.parent()).collect::<BTreeSet<_>>() {
        files.extend(repository.below(folder).filter(|file| is_companion(folder, file)));
    }
    files.into_iter().flat_map(|file| characters::in_file(audit, file)).collect()
}

/// `refs-exist`, for references in the contracts below `dir`.
fn prove(audit: &Audit<'_>, dir: &Path, uses: &[Use]) -> Vec<Finding> {
    let mut asked = BTreeMap::new();
    for found in uses {
        asked.entry((&found.reference.repo, &found.reference.version)).or_insert(found);
    }
    let check = |found: &&Use| {
        let Use { file, line, reference } = found;
        let error = remote::prove(audit.store, &reference.repo, reference.version.as_deref()).err()?;
        Some(audit.at(&dir.join(file), *line).about(openprose::package(&reference.repo)).error(&error))
    };
    audit.each(&Vec::from_iter(asked.into_values()), check).into_iter().flatten().collect()
}
