//! The cache loses a part of a repo, fills up with packs, or is pruned while it is in use.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn packs(dir: &std::path::Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(dir)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    files
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "pack")
        })
        .collect()
}

/// Installs three versions of A in turn. Returns the last commit, and the name of the pack that
/// holds the first.
fn three_versions(w: &World) -> (String, PathBuf) {
    w.installed([A]);
    let first_pack = packs(&w.cache).remove(0);
    w.package(A, &[]);
    w.ok(&["update"]);
    let pin = w.package(A, &[]);
    w.ok(&["update"]);
    (pin, first_pack)
}

#[track_caller]
fn assert_whole(w: &World, pin: &str) {
    w.assert_installed(&[(A, pin)]);
    w.git(&w.clone_of(A), &["fsck", "--full"]);
    assert_eq!(w.git(&w.clone_of(A), &["rev-list", "--count", "HEAD"]), "3");
}

#[test]
fn a_cache_that_lost_an_old_pack_is_fetched_again_for_a_clone() {
    let w = World::new();
    let (pin, first_pack) = three_versions(&w);
    fs::remove_dir_all(w.project.join("deps")).unwrap();
    fs::remove_file(first_pack).unwrap();

    w.fails(&["install", "--offline"])
        .says(&["is damaged", "without --offline"]);
    assert!(!w.clone_of(A).exists());
    w.ok(&["install"]);
    assert_whole(&w, &pin);
}

#[test]
fn a_spare_clone_that_lost_an_old_pack_is_not_copied() {
    let w = World::new();
    let (pin, first_pack) = three_versions(&w);
    w.ok(&["cache", "prune"]);
    fs::remove_file(
        w.clone_of(A)
            .join(".git/objects/pack")
            .join(first_pack.file_name().unwrap()),
    )
    .unwrap();
    w.write(&format!("deps/{A}/main.prose.md"), "edited");

    w.ok(&["install", "--force"]);
    assert_whole(&w, &pin);
}

#[test]
fn offline_an_intact_spare_clone_is_used_instead_of_a_damaged_cache() {
    let w = World::new();
    let (pin, first_pack) = three_versions(&w);
    fs::remove_file(first_pack).unwrap();
    w.write(&format!("deps/{A}/main.prose.md"), "edited");

    w.ok(&["install", "--force", "--offline"]);
    assert_whole(&w, &pin);
}

#[test]
fn pruning_keeps_the_repos_that_a_running_command_uses() {
    let w = World::new();
    w.installed([A, B]);
    w.shell("rm -r deps prose.lock").exits(0);
    w.installed([A]);
    let new = w.package(A, &[]);

    // The review has fetched the new commit, and holds no lock on the repo while it waits for a
    // key.
    let mut review = w.terminal(&["update"]);
    review.shows(&["[x]"]);
    w.ok(&["cache", "prune"]).says(&["Removed 1 repo"]);
    fs::remove_dir_all(w.remote(A)).unwrap();
    review.write().exits(0);
    w.assert_installed(&[(A, &new)]);

    w.ok(&["cache", "prune"]).says(&["Removed 1 repo"]);
}

#[test]
fn a_tag_whose_commit_was_lost_is_fetched_again() {
    let w = World::new();
    let tagged = w.package(A, &[]);
    w.git(&w.remote(A), &["tag", "v1"]);
    w.needs(&[&format!("{A}@v1")]);
    w.ok(&["install"]);
    for pack in packs(&w.cache) {
        fs::remove_file(pack).unwrap();
    }
    w.shell("rm -r deps prose.lock").exits(0);

    w.ok(&["install"]);
    w.assert_installed(&[(A, &tagged)]);
}

#[test]
fn packs_are_merged_and_no_old_pin_is_lost() {
    let w = World::new();
    let [first] = w.installed([A]);
    // After this no ref of the remote leads to the first pin, and none of the cache does.
    fs::remove_dir_all(w.remote(A)).unwrap();
    for _ in 0..20 {
        w.package(A, &[]);
        w.ok(&["update"]);
    }
    assert!(packs(&w.cache).len() <= 16, "{:?}", packs(&w.cache));
    w.git(&w.clone_of(A), &["fsck", "--full"]);

    w.shell("rm -r deps .git/prosedeps").exits(0);
    w.write("prose.lock", lock_text(&[(A, &first)]));
    w.ok(&["install", "--offline"]);
    w.assert_installed(&[(A, &first)]);
}
