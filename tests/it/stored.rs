//! What a release stored opens whole.

use crate::apm_world::*;
use crate::support::*;

const FIRST: &str = "97169bcabb0f408c795d8e13af32674d2cdc660f";
const SECOND: &str = "3c029e9779c2dacd3c5ac8e7e78f7b3d06e5bef4";
const BETA: &str = "86bddab46cbf36d975b131ab1165df02c1211745";

/// The cache and the project as commit 1487731 left them after `install`, `hold beta`, an edit in alpha's clone, and
/// `update --force`. There are no remotes.
fn left_by_the_first_release() -> World {
    let w = World::new();
    let archive = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/stored/1487731.tar.gz"
    );
    Ran::from(
        w.program("tar")
            .args(["-xzf", archive, "-C"])
            .arg(&w.top)
            .output()
            .unwrap(),
    )
    .exits(0);
    w
}

#[test]
fn its_clones_and_its_lock_need_no_change() {
    let w = left_by_the_first_release();
    let before = w.files();
    w.ok(&["install", "--locked", "--offline"])
        .says(&["Nothing to change"])
        .never_says("[Warning]");
    w.ok(&["tree", "--offline"]).says(&["(@v1, held)"]);
    assert_eq!(w.files(), before);
}

#[test]
fn its_cache_serves_an_install() {
    let w = left_by_the_first_release();
    std::fs::remove_dir_all(w.project.join("deps")).unwrap();
    w.ok(&["install", "--locked", "--offline"]);
    w.assert_installed(&[(A, SECOND), (B, BETA)]);
    w.git(&w.clone_of(A), &["fsck", "--full"]);
}

#[test]
fn its_last_write_is_undone_with_the_clone_that_it_kept() {
    let w = left_by_the_first_release();
    std::fs::remove_dir_all(&w.cache).unwrap();
    w.ok(&["undo", "--offline"]);
    assert_eq!(w.pins()[A], FIRST);
    assert_eq!(w.read(&format!("deps/{A}/main.prose.md")), "my own work\n");
    w.ok(&["undo", "--offline", "--force"]);
    w.assert_installed(&[(A, SECOND), (B, BETA)]);
}

#[test]
fn its_holds_file_still_holds() {
    let w = World::new();
    let pin = w.apm_skill(A, "one");
    w.apm_skill(A, "two");
    w.apm_project(&[A], &[entry(A, &pin, &[])]);
    w.write(
        ".prosedeps-holds",
        format!("# APM packages that `prosedeps update` leaves at their pins.\n{A}\n"),
    );
    w.assert_proposes(&[]);
}
