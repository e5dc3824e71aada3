//! The cache or `deps/` is damaged, is full, or has local changes.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn cache_files(w: &World) -> Vec<PathBuf> {
    walkdir::WalkDir::new(&w.cache)
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| path.is_file())
        .collect()
}

#[test]
fn a_full_disk_changes_nothing_in_the_cache_or_the_project() {
    let w = World::new();
    let [old] = w.installed([A]);
    let noise: Vec<u8> = (0..100_000u32)
        .flat_map(|n| n.wrapping_mul(2_654_435_761).to_le_bytes())
        .collect();
    let new = w.commit(A, "grow", &[("big", File::Bytes(&noise))]);
    let before = w.files();
    // The first update fails in the cache. The dry run then fills the cache, so that the second
    // fails in the project.
    for _ in 0..2 {
        w.shell("trap '' XFSZ; ulimit -f 64; exec \"$0\" update")
            .exits(1)
            .says(&["[Error]", "File too large"]);
        assert_eq!(w.files(), before);
        w.assert_installed(&[(A, &old)]);
        w.ok(&["update", "--dry-run"]);
    }
    w.ok(&["update"]);
    w.assert_installed(&[(A, &new)]);
}

#[test]
fn an_unwritable_path_is_named_in_the_error() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    fs::write(&w.cache, "").unwrap();
    w.fails(&["install"])
        .says(&["Cannot create", w.cache.to_str().unwrap()]);
    fs::remove_file(&w.cache).unwrap();
    w.write("deps", "");
    let before = w.files();
    w.fails(&["install"])
        .says(&["Cannot create", "project/deps"]);
    assert_eq!(w.files(), before);
}

#[derive(Debug, Clone, Copy)]
enum Damage {
    Delete,
    Empty,
    Truncate,
    FlipBytes,
}

impl Damage {
    fn apply(self, file: &Path) {
        let mut bytes = fs::read(file).unwrap();
        // Removed first, since git's files may be read-only.
        fs::remove_file(file).unwrap();
        match self {
            Self::Delete => return,
            Self::Empty => bytes.clear(),
            Self::Truncate => bytes.truncate(bytes.len() / 2),
            Self::FlipBytes => {
                // The header is left intact.
                for byte in bytes.iter_mut().skip(31).step_by(16) {
                    *byte = !*byte;
                }
            }
        }
        fs::write(file, bytes).unwrap();
    }
}

#[test]
fn a_damaged_cache_is_repaired() {
    for (damage, command) in [
        (Damage::Delete, "install"),
        (Damage::Empty, "update"),
        (Damage::Truncate, "install"),
        (Damage::FlipBytes, "update"),
    ] {
        for suffix in [".pack", ".idx", "HEAD", "config", "/head", ".json", ""] {
            let w = World::new();
            let [mut pin] = w.installed([A]);
            fs::remove_dir_all(w.project.join("deps")).unwrap();
            for file in cache_files(&w) {
                if file.to_str().unwrap().ends_with(suffix) {
                    damage.apply(&file);
                }
            }
            if command == "update" {
                pin = w.package(A, &[]);
            }
            let ran = w.run(&[command]);
            assert_eq!(ran.code, Some(0), "{damage:?} *{suffix}: {}", ran.stderr);
            w.assert_installed(&[(A, &pin)]);
            w.git(&w.clone_of(A), &["fsck", "--full"]);
        }
    }
}

#[test]
fn a_clone_that_git_made_is_adopted_or_repaired() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.package(A, &[]);
    w.needs(&[A]);
    w.write("prose.lock", lock_text(&[(A, &pin)]));
    let clone = format!("git clone -q https://{A}.git deps/{A}");
    for setup in [
        clone.clone(),
        format!("{clone} --depth 1"),
        format!("{clone} -c core.autocrlf=true"),
        format!("mkdir -p deps/{A}/.git"),
        format!("git init -q deps/{A}"),
        format!("\"$0\" install && rm -rf deps/{A}/.git"),
        format!("\"$0\" install && rm -f deps/{A}/.git/objects/pack/*"),
    ] {
        w.shell(&format!("rm -rf deps && {setup}")).exits(0);
        w.ok(&["install"]).never_says("[Warning]");
        w.assert_installed(&[(A, &pin)]);
    }
    for setup in [
        format!("{clone} --no-checkout"),
        format!("\"$0\" install && rm deps/{A}/main.prose.md"),
    ] {
        w.shell(&format!("rm -rf deps && {setup}")).exits(0);
        w.ok(&["install"])
            .says(&["Restoring files", "main.prose.md"]);
        w.assert_installed(&[(A, &pin)]);
    }
    w.shell(&format!(
        "rm -rf deps && {clone} && git -C deps/{A} checkout -q {pin}"
    ))
    .exits(0);
    w.ok(&["install"]).says(&["Nothing to change"]);
}

#[test]
fn no_kind_of_local_change_is_lost_without_force() {
    for (work, expected) in [
        ("echo mine >> main.prose.md", "modified: main.prose.md"),
        ("echo mine > notes", "untracked: notes"),
        (
            "echo mine > notes && echo notes > .git/info/exclude",
            "untracked: notes",
        ),
        (
            "echo mine > notes && git add notes && rm notes",
            "staged: notes",
        ),
        ("git commit -q --allow-empty -m mine", "local commit"),
        (
            "git commit -q --allow-empty -m mine && git checkout -q HEAD~",
            "local commit",
        ),
        (
            "git switch -qc mine && git commit -q --allow-empty -m mine && git checkout -q HEAD~",
            "local commit",
        ),
        ("echo mine >> main.prose.md && git stash -q", "local commit"),
        ("rm -rf .git && echo mine > notes", "untracked: notes"),
    ] {
        let w = World::new();
        w.installed([A, B]);
        w.shell(&format!("cd deps/{B} && {work}")).exits(0);
        let (a, b) = (w.package(A, &[]), w.package(B, &[]));
        let before = w.files();
        w.fails(&["update"]).says(&[B, expected, "--force"]);
        w.needs(&[A]);
        w.fails(&["prune"]).says(&[expected]);
        w.needs(&[A, B]);
        assert_eq!(w.files(), before);
        w.ok(&["update", "--force"]);
        w.assert_installed(&[(A, &a), (B, &b)]);
    }
}

#[test]
fn an_edit_at_the_pin_is_reported_and_kept() {
    let w = World::new();
    let [pin] = w.installed([A]);
    w.write(&format!("deps/{A}/main.prose.md"), "mine");
    w.ok(&["install"])
        .says(&["has local changes, and was left"]);
    w.ok(&["tree"]).says(&["edited"]);
    w.ok(&["install", "--force"]);
    w.assert_installed(&[(A, &pin)]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_cache_may_be_on_another_file_system() {
    let (mut w, elsewhere) = (World::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    w.env.insert(
        "PROSEDEPS_CACHE_DIR".into(),
        elsewhere.path().to_str().unwrap().into(),
    );
    let [pin] = w.installed([A]);
    drop(elsewhere);
    w.assert_installed(&[(A, &pin)]);
    w.git(&w.clone_of(A), &["fsck", "--full"]);
}

#[test]
fn cache_prune_can_keep_recent_repos_and_leaves_other_files_alone() {
    let w = World::new();
    w.installed([A]);
    fs::write(w.cache.join("not-ours"), "").unwrap();
    w.ok(&["cache", "prune", "--older-than", "1d"])
        .says(&["Removed 0 repos"]);
    w.ok(&["cache", "prune"]).says(&["Removed 1 repo"]);
    assert_eq!(w.ok(&["cache", "size", "--json"]).json()["bytes"], 0);
    assert!(w.cache.join("not-ours").exists());
}
