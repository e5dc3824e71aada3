//! Tells an install root from a package, by where its manifest stands.

use std::path::Path;

use super::lock;
use crate::formats::apm::{Environment, MANIFEST, Manifest};
use crate::git::worktree;
use crate::model::Location;

pub fn nearest_install_root(location: &Location) -> Option<&Path> {
    let has_manifest = |dir: &&Path| dir.join(MANIFEST).exists();
    let start = location.dir.as_path();
    if let Some(root) = &location.root {
        return Some(root.as_path()).filter(has_manifest);
    }
    if let Some(top) = worktree::top_level(start) {
        return start
            .ancestors()
            .take_while(|dir| dir.starts_with(top))
            .find(|dir| is_install_root(top, dir));
    }
    // Outside git nothing marks the top, so a manifest further up counts only with a lock.
    let with_lock = start
        .ancestors()
        .filter(has_manifest)
        .find(|dir| lock::exists_in(dir));
    with_lock.or(Some(start).filter(has_manifest))
}

/// Whether the manifest in `dir` is an install root, in the repository whose top is `top`. Both are canonical.
///
/// The top one always is. A nested one is if it has a lock, and no install root above it lists it as a local
/// dependency or a marketplace source. Any other is a package.
pub fn is_install_root(top: &Path, dir: &Path) -> bool {
    let mut folders: Vec<_> = dir
        .ancestors()
        .take_while(|folder| folder.starts_with(top))
        .collect();
    let mut listed = Vec::new();
    while let Some(folder) = folders.pop() {
        let has_own_lock =
            || lock::exists_in(folder) && !listed.iter().any(|package| package == folder);
        let is_root = folder.join(MANIFEST).exists() && (folder == top || has_own_lock());
        if folder == dir {
            return is_root;
        }
        // A manifest that cannot be read lists nothing, so what is below it is not let off as a package.
        if let (true, Ok(Some(manifest))) =
            (is_root, Manifest::read(folder, &Environment::default()))
        {
            listed.extend(
                manifest
                    .local_packages()
                    .filter_map(|path| dunce::canonicalize(folder.join(path)).ok()),
            );
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::apm::LOCK;

    #[test]
    fn a_lock_makes_a_root_unless_a_root_lists_the_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let top = &dunce::canonicalize(scratch.path()).unwrap();
        let cases = [
            (
                "",
                "dependencies: {apm: [./local]}\nmarketplace: {packages: [{source: ./sold/}]}",
                false,
                true,
            ),
            ("bare", "dependencies: {apm: [./own]}", false, false),
            ("bare/own", "", true, true),
            ("local", "", true, false),
            ("sold", "", true, false),
            ("app", "dependencies: {apm: [./part]}", true, true),
            ("app/part", "", true, false),
        ];
        for (dir, manifest, has_lock, _) in cases {
            std::fs::create_dir_all(top.join(dir)).unwrap();
            std::fs::write(top.join(dir).join(MANIFEST), manifest).unwrap();
            if has_lock {
                std::fs::write(top.join(dir).join(LOCK), "").unwrap();
            }
        }
        for (dir, _, _, is_root) in cases {
            assert_eq!(is_install_root(top, &top.join(dir)), is_root, "{dir}");
        }
    }
}
