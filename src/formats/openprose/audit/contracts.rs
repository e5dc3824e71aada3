//! The checks of contracts, whether they are a root's or a package's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::audit::{Audit, Finding, characters, remote};
use crate::formats::openprose::contents::scan::Use;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{is_contract, package};
use crate::util::disk;

/// `manifest-parse`: what the scanner said of the contracts.
pub fn faults(audit: &Audit<'_>, root: &ProseRoot) -> Vec<Finding> {
    let locate = |error| audit.locate(error, &root.dir, &root.dir);
    root.errors
        .iter()
        .map(locate)
        .chain(
            root.warnings
                .iter()
                .map(|warning| locate(warning).into_warning()),
        )
        .collect()
}

/// In the contracts, and in the Markdown beside and below them, which they may tell an agent to read.
pub fn hidden(audit: &Audit<'_>, contracts: &[PathBuf]) -> Vec<Finding> {
    let repository = audit.repository;
    let is_companion = |folder: &Path, file: &Path| {
        let name = disk::relative(file, folder);
        characters::is_markdown(file)
            && !is_contract(&name)
            && !name
                .split('/')
                .any(|part| matches!(part, "runs" | "node_modules"))
            && !repository.is_installed(file)
    };
    let mut files: BTreeSet<_> = contracts.iter().map(PathBuf::as_path).collect();
    // Contracts that are here although they are excluded are those of the top-level root, which is never left out.
    let is_protected = contracts
        .iter()
        .any(|contract| repository.is_excluded(contract));
    for folder in contracts
        .iter()
        .filter_map(|contract| contract.parent())
        .collect::<BTreeSet<_>>()
    {
        let companions = repository
            .below(folder)
            .filter(|file| is_companion(folder, file));
        files.extend(companions.filter(|file| is_protected || !repository.is_excluded(file)));
    }
    files
        .into_iter()
        .flat_map(|file| characters::in_file(audit, file))
        .collect()
}

/// `refs-exist`, for references in the contracts below `dir`.
pub fn prove(audit: &Audit<'_>, dir: &Path, uses: &[Use]) -> Vec<Finding> {
    let mut asked = BTreeMap::new();
    for found in uses {
        asked
            .entry((&found.reference.repo, &found.reference.version))
            .or_insert(found);
    }
    let check = |found: &&Use| {
        let Use {
            file,
            line,
            reference,
        } = found;
        let error =
            remote::prove(audit.store, &reference.repo, reference.version.as_deref()).err()?;
        Some(
            audit
                .at(&dir.join(file), *line)
                .about(package(&reference.repo))
                .error(&error),
        )
    };
    audit
        .each(&Vec::from_iter(asked.into_values()), check)
        .into_iter()
        .flatten()
        .collect()
}
