//! From a reference to the installed file, from the disk alone.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{
    lock::Lock,
    names::{DEPS, LOCK, is_contract},
    reference::{Reference, is_registry_name},
    root::{self, Root},
    target::{candidates, nearest},
};
use crate::{
    disk,
    error::{Error, IoContext, Result},
    model::Location,
    text,
};

/// The absolute path of `name`, from the disk alone. With `from`, a contract beside that file comes first.
pub fn resolve_reference(location: &Location, name: &str, from: Option<&Path>) -> Result<PathBuf> {
    let root = &root::find(location);
    let deps = root.join(DEPS);
    let reference = Reference::parse(name)?;
    if let Some(from) = from {
        let from = dunce::canonicalize(from).doing("read", from)?;
        let folder = from.parent().unwrap_or(&from);
        // What a dependency names stays in its clone.
        let installed = dunce::canonicalize(&deps).is_ok_and(|deps| from.starts_with(deps));
        let fence = crate::git::worktree::top_level(folder).filter(|_| installed);
        let mut siblings = candidates(name).into_iter().filter(|file| is_contract(file)).map(|file| folder.join(file));
        if let Some(sibling) = siblings.find(|file| file.is_file()) {
            return inside(&sibling, fence, name);
        }
        if reference.is_none() && !is_registry_name(name) {
            let error = Error::new(format!("No contract `{}` beside {}", text::redact(name), from.display()));
            return Err(error.hint("Check the name, or write a dependency as `host/owner/repo/path`."));
        }
    }

    let reference = Reference::from_argument(name)?;
    let clone = deps.join(reference.repo.as_str());
    let install = "Run `prosedeps install` to install dependencies.";
    if !clone.join(".git").exists() {
        return Err(Error::new(format!("Dependency not found: {}", reference.repo)).detail(install));
    }
    if let Some(version) = reference.version.as_ref().filter(|version| !is_installed(root, &reference, version)) {
        let error = Error::new(format!("Dependency not found: {}@{version}", reference.repo));
        return Err(error.detail("Another commit of it is installed.").detail(install));
    }
    match candidates(&reference.path).iter().map(|file| clone.join(file)).find(|file| file.is_file()) {
        Some(file) => inside(&file, Some(&clone), name).map(|_| file),
        None => {
            let walk = WalkDir::new(&clone).into_iter().filter_entry(|entry| entry.file_name() != ".git");
            let files: Vec<_> = walk.flatten().map(|entry| disk::relative(entry.path(), &clone)).collect();
            let nearest = nearest(&reference.path, files.iter().map(String::as_str));
            let error = Error::new(format!("{} has no contract `{}`", reference.repo, reference.path));
            Err(error.hint(nearest.map_or("Check the path.".into(), |nearest| format!("The nearest is {nearest}."))))
        }
    }
}

fn is_installed(root: &Path, reference: &Reference, version: &str) -> bool {
    let lock = disk::read(&root.join(LOCK)).ok().flatten().and_then(|bytes| Lock::parse("", &bytes).ok());
    let recorded = lock.and_then(|mut lock| lock.versions.remove(&(reference.repo.clone(), version.to_owned())));
    let head = crate::git::Clone::at(root.join("deps").join(reference.repo.as_str())).head();
    match recorded.or_else(|| crate::model::CommitId::parse(version)) {
        Some(commit) => head.is_some_and(|head| head.same(&commit)),
        // A lock from another tool records no versions, so the sources are asked what they tie the repo to.
        None => Root::open(root.to_owned()).is_ok_and(|root| {
            root.uses
                .iter()
                .any(|found| found.reference.repo == reference.repo && found.reference.version == reference.version)
        }),
    }
}

/// The real path of `file`, unless it leaves `fence` or enters its git folder.
fn inside(file: &Path, fence: Option<&Path>, name: &str) -> Result<PathBuf> {
    let real = dunce::canonicalize(file).doing("read", file)?;
    let fence = fence.map(|fence| dunce::canonicalize(fence).doing("read", fence)).transpose()?;
    match fence {
        Some(fence) if !real.starts_with(&fence) || real.starts_with(fence.join(".git")) => {
            Err(Error::new(format!("`{name}` leads out of its dependency"))
                .hint("A symlink or path that leaves the clone is never followed."))
        }
        _ => Ok(real),
    }
}
