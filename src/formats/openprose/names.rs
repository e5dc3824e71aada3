//! The names of OpenProse's files and packages.

use crate::model::{FormatId, FormatNames, PackageId, RepoId};
use crate::util::error::{Error, Result};

pub const FORMAT: FormatId = FormatId(&FormatNames {
    rank: 0,
    key: "openprose",
    title: "OpenProse",
    override_advice: "manually edit prose.lock if needed",
});

pub const EXTENSION: &str = ".prose.md";
pub const LOCK: &str = "prose.lock";
/// Where the clones are, in the install root.
pub const DEPS: &str = "deps";
/// The root of a project that is attached to another kind of repository.
pub const ATTACHED_ROOT: &str = ".agents/prose";
/// The repo behind `std/` and `co/`.
pub const STANDARD_LIBRARY: &str = "github.com/openprose/prose";

pub fn project() -> PackageId {
    PackageId::project(FORMAT)
}

pub fn package(repo: &RepoId) -> PackageId {
    PackageId::git(FORMAT, repo.clone(), "")
}

pub fn repo_of(package: &PackageId) -> Result<&RepoId> {
    package
        .repo()
        .ok_or_else(|| Error::new(format!("{package} is not a git repository")))
}

pub fn is_contract(path: &str) -> bool {
    let ending = path
        .len()
        .checked_sub(EXTENSION.len())
        .and_then(|start| path.get(start..));
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case(EXTENSION))
}
