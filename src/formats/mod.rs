//! One folder for each format of lock. The rest of the program knows them only through this list.

mod apm;
mod openprose;
mod skills;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use crate::git::Store;
use crate::model::{FormatId, Location, RepoId};
use crate::project::Format;
use crate::util::error::{Result, Warning};

/// In the order of their ranks. A folder with no project at all is an empty one of the first.
pub static ALL: &[&dyn Format] = &[&openprose::OpenProse, &apm::Apm, &skills::Skills];

pub fn get(id: FormatId) -> &'static dyn Format {
    by_key(id.key()).expect("every format's id comes from the list")
}

pub fn by_key(key: &str) -> Option<&'static dyn Format> {
    ALL.iter().copied().find(|format| format.id().key() == key)
}

/// The formats that `--include` can name.
pub fn optional() -> impl Iterator<Item = FormatId> {
    ALL.iter().filter_map(|format| format.optional())
}

/// Whether any format installs its packages in `dir`.
fn is_install_folder(dir: &Path) -> bool {
    ALL.iter().any(|format| format.is_install_folder(dir))
}

/// `location`, moved out of any folder that packages are installed in. An installed package may have a git folder,
/// a manifest and a lock of its own, but it is no project.
pub fn outside_installed(location: &Location) -> Location {
    let outermost = location
        .dir
        .ancestors()
        .filter(|dir| is_install_folder(dir))
        .last();
    let dir = outermost.and_then(Path::parent).unwrap_or(&location.dir);
    Location {
        dir: dir.to_owned(),
        root: location.root.clone(),
    }
}

/// The root that `--global` stands for.
pub fn user_root(home: &Path) -> PathBuf {
    home.join(openprose::ATTACHED_ROOT)
}

/// The installed file that a reference names, and any doubt about it. With `from`, a file beside that one comes first.
pub fn resolve_reference(
    location: &Location,
    reference: &str,
    from: Option<&Path>,
    store: &Store,
) -> Result<(PathBuf, Option<Warning>)> {
    openprose::resolve_reference(&outside_installed(location), reference, from, store)
}

/// The repo, path and version in `host/owner/repo/path@version`, or in a shorthand for that.
pub fn parse_reference(reference: &str) -> Result<(RepoId, String, Option<String>)> {
    openprose::parse_reference(reference)
}
