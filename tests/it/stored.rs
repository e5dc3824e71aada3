//! What a release stored opens whole.

use crate::apm_world::*;
use crate::skills_world::{DEFINITION, definition};
use crate::support::*;

const FIRST: &str = "97169bcabb0f408c795d8e13af32674d2cdc660f";
const SECOND: &str = "3c029e9779c2dacd3c5ac8e7e78f7b3d06e5bef4";
const BETA: &str = "86bddab46cbf36d975b131ab1165df02c1211745";

/// The cache and the project as commit 1487731 left them after `install`, `hold beta`, an edit in alpha's clone, and
/// `update --force`. There are no remotes.
fn left_by_the_first_release() -> World {
    unpack("1487731.tar.gz")
}

fn unpack(archive: &str) -> World {
    let w = World::new();
    let archive = format!("{}/tests/it/stored/{archive}", env!("CARGO_MANIFEST_DIR"));
    let mut tar = w.program("tar");
    tar.args(["-xzf", &archive, "-C"]).arg(&w.top);
    Ran::from(tar.output().unwrap()).exits(0);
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

/// Commit 25c7493 ran `install`, then `update --force` over an edit, then `hold`.
#[test]
fn the_second_releases_writes_are_undone_with_the_edit_that_they_replaced() {
    let w = unpack("25c7493-skills.tar.gz");
    w.ok(&["install", "--locked", "--offline"])
        .says(&["Nothing to change"]);
    let before = w.files();
    w.ok(&["undo", "--steps", "2", "--offline"]);
    assert_eq!(w.read(DEFINITION), definition("one", "our wording"));
    assert!(!w.exists(".prosedeps-holds"));
    w.ok(&["undo", "--offline"]);
    assert_eq!(w.files(), before);
}

/// Commit 25c7493 was killed after apm had deployed a new version, and overwritten an edit.
#[test]
fn the_second_releases_interrupted_write_is_rolled_back() {
    let w = unpack("25c7493-killed.tar.gz");
    let (moved, edited) = (
        ".claude/skills/toolkit/SKILL.md",
        ".claude/skills/utils/SKILL.md",
    );
    assert!(w.read(moved).contains("second") && w.read(edited).contains("first"));
    let lock = w.read("apm.lock.yaml");
    w.ok(&["pin", "--offline"]).says(&["has been rolled back"]);
    assert!(w.read(moved).contains("first"));
    assert_eq!(w.read(edited), "my wording");
    assert_ne!(w.read("apm.lock.yaml"), lock);
}
