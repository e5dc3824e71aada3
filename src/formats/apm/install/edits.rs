//! The user's edits in a package's deployed files, for the review to show.

use super::installed;
use super::installed::Condition;
use crate::formats::apm::ApmRoot;
use crate::git::Store;
use crate::model::PackageId;
use crate::project::{EditedFile, Work};
use crate::util::error::Result;

pub fn work_in(root: &ApmRoot, package: &PackageId, store: &Store) -> Option<Work> {
    let place = format!("the files of {package}");
    match edited_files(root, package, store) {
        Ok(files) if files.is_empty() => None,
        Ok(files) => {
            let (pieces, files) = files
                .into_iter()
                .map(|(name, file)| (format!("edited by hand: {name}"), file))
                .unzip();
            Some(Work {
                place,
                pieces,
                files,
            })
        }
        Err(error) => Some(Work {
            place,
            pieces: vec![error.message],
            files: Vec::new(),
        }),
    }
}

fn edited_files(
    root: &ApmRoot,
    package: &PackageId,
    store: &Store,
) -> Result<Vec<(String, EditedFile)>> {
    let Some(entry) = root.entry(package) else {
        return Ok(Vec::new());
    };
    let mut files = installed::survey(&root.deploy_dir, &root.lock)?;
    files.retain(|_, file| {
        file.condition == Condition::Edited && file.owner == Some(entry.origin.key())
    });
    let Some((repo, pin)) = package
        .repo()
        .zip(entry.commit.as_ref())
        .filter(|_| !files.is_empty())
    else {
        return Ok(Vec::new());
    };
    // Without the pinned commit an edit is still shown, as a whole file.
    let pinned = store
        .read(repo, &[pin], |objects| objects.entries(pin, package.path()))
        .unwrap_or_default();
    let edited = |name: String| {
        // apm keeps the end of a file's path, and puts its own folders before it.
        let shared_parts = |path: &str| {
            path.rsplit('/')
                .zip(name.rsplit('/'))
                .take_while(|(a, b)| a == b)
                .count()
        };
        let candidates = pinned
            .iter()
            .map(|file| &file.path)
            .filter(|path| shared_parts(path) > 0);
        let original = candidates
            .max_by_key(|path| shared_parts(path))
            .filter(|_| entry.deployed.hashes.contains_key(&name));
        let file = EditedFile {
            path: root.deploy_dir.join(&name),
            original: original.cloned(),
        };
        (name, file)
    };
    Ok(files.into_keys().map(edited).collect())
}
