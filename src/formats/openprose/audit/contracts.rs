//! The checks of contract files, which are the same for install roots and packages.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::audit::pin::find_on_remote;
use crate::audit::{Audit, Finding, characters};
use crate::formats::openprose::contents::scan::Use;
use crate::formats::openprose::files::root::ProseRoot;
use crate::formats::openprose::names::{is_contract, package};
use crate::util::{disk, repo_path};

/// `manifest-parse`: the errors and warnings from scanning the contracts.
pub fn parse_problems(audit: &Audit<'_>, root: &ProseRoot) -> Vec<Finding> {
    let mut findings = Vec::new();
    for error in &root.errors {
        findings.push(audit.locate(error, &root.dir, &root.dir));
    }
    for warning in &root.warnings {
        findings.push(audit.locate(warning, &root.dir, &root.dir).into_warning());
    }
    findings
}

/// Searches the contracts, and the Markdown files beside and below them, which a contract may tell
/// an agent to read.
pub fn hidden_characters(audit: &Audit<'_>, contracts: &[PathBuf]) -> Vec<Finding> {
    let repository = audit.repository;
    // An excluded contract gets here only if it belongs to the top-level root, which is never
    // excluded. The files beside it are then not excluded either.
    let ignores_exclusions = contracts
        .iter()
        .any(|contract| repository.is_excluded(contract));
    let directories: BTreeSet<_> = contracts.iter().filter_map(|path| path.parent()).collect();

    let mut files: BTreeSet<_> = contracts.iter().map(PathBuf::as_path).collect();
    for dir in directories {
        for file in repository.below(dir) {
            if is_supporting_markdown(&disk::relative(file, dir))
                && !repository.is_installed(file)
                && (ignores_exclusions || !repository.is_excluded(file))
            {
                files.insert(file);
            }
        }
    }
    files
        .into_iter()
        .flat_map(|file| characters::in_file(audit, file))
        .collect()
}

/// `path` is relative to the directory of a contract.
fn is_supporting_markdown(path: &str) -> bool {
    let is_markdown = matches!(&*repo_path::extension(path), "md" | "mdc" | "markdown");
    let is_generated = path
        .split('/')
        .any(|part| matches!(part, "runs" | "node_modules"));
    is_markdown && !is_contract(path) && !is_generated
}

/// `refs-exist`, for the references in the contracts below `dir`.
pub fn check_on_remote(audit: &Audit<'_>, dir: &Path, uses: &[Use]) -> Vec<Finding> {
    let mut first_uses = BTreeMap::new();
    for used in uses {
        let key = (&used.reference.repo, &used.reference.version);
        first_uses.entry(key).or_insert(used);
    }
    let first_uses: Vec<_> = first_uses.into_values().collect();
    let findings = audit.each(&first_uses, |used| {
        let repo = &used.reference.repo;
        let place = audit
            .at(&dir.join(&used.file), used.line)
            .about(package(repo));
        match find_on_remote(audit.store, repo, used.reference.version.as_deref()) {
            Ok(_) => Vec::new(),
            Err(error) => vec![place.error(&error)],
        }
    });
    findings.concat()
}
