//! Distinguishes an install root from a package, by the location of its manifest.

use std::path::Path;

use super::lock;
use crate::formats::apm::{Environment, MANIFEST, Manifest};
use crate::layout::{RootCandidate, SearchStage};
use crate::util::platform;

pub fn is_root(candidate: &RootCandidate<'_>) -> bool {
    let dir = candidate.dir;
    if !dir.join(MANIFEST).exists() {
        return false;
    }
    match (candidate.stage, candidate.repository_top()) {
        (SearchStage::Named | SearchStage::Fallback, _) => true,
        (SearchStage::Walking, Some(top)) => is_install_root(top, dir),
        // Outside git nothing marks the top, so a manifest further up counts only with a lock.
        (SearchStage::Walking, None) => lock::exists_in(dir),
    }
}

/// Whether the manifest in `dir` is an install root, in the repository whose top is `top`. Both are
/// canonical.
///
/// The top one always is. A nested one is if it has a lock, and no install root above it lists it
/// as a local dependency or a marketplace source. Any other is a package.
pub fn is_install_root(top: &Path, dir: &Path) -> bool {
    let upwards: Vec<_> = dir
        .ancestors()
        .take_while(|folder| folder.starts_with(top))
        .collect();
    let mut listed = Vec::new();
    for folder in upwards.into_iter().rev() {
        let is_listed = listed.iter().any(|package| package == folder);
        let is_root = folder.join(MANIFEST).exists()
            && (folder == top || (lock::exists_in(folder) && !is_listed));
        if folder == dir {
            return is_root;
        }
        // A manifest that cannot be read lists nothing, so what is below it still counts as a root.
        if is_root && let Ok(Some(manifest)) = Manifest::read(folder, &Environment::default()) {
            listed.extend(
                manifest
                    .local_packages()
                    .filter_map(|path| platform::canonicalize(folder.join(path)).ok()),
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
        let top = &platform::canonicalize(scratch.path()).unwrap();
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
